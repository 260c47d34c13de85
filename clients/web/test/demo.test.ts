// The demo's own page, which stands in for a passkey prompt.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, press, startDemo } from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob");

test("a demo's browser approves a terminal's sign-in with the software passkey", async () => {
  const page = await signIn("bob");
  await server.login("second", ["--no-browser"], async (link) => {
    await page.goto(link);
    await page.getByText("@bob").waitFor();
    await inspect(page, "demo-approve");
    await press(page, "Approve");
    return page.getByRole("status", { name: "One-time code" }).textContent();
  });
  assert.match((await server.run("second", "whoami")).stdout, /bob/);
});

test("a mistyped sign-in link says so", async () => {
  const page = await signIn("alice");
  await page.goto(`${server.links.get("bob")}x`);
  await page.getByText("not one of the demo's sign-in links").waitFor();
});
