// One browser with several tabs, and the people who use it in turn.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  composer,
  connected,
  eventually,
  message,
  notices,
  openRoom,
  preferNotices,
  say,
  signOut,
  startDemo,
  stored,
} from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob");
const room = await server.room("shared", "alice", "bob");
const linkOf = (name: string) => server.links.get(name) ?? "";
const signedInAs = (page: Page, handle: string) => page.getByRole("button", { name: new RegExp(`^Account of.*@${handle}`) }).waitFor();

test("every tab shows the same draft, and none keeps it once it is sent", async () => {
  const first = await signIn("alice");
  const second = await first.context().newPage();
  for (const tab of [first, second]) await openRoom(tab, room);
  await composer(first).fill("begun here");
  await eventually(() => composer(second).inputValue(), "begun here");
  await composer(second).pressSequentially(", ended there");
  await eventually(() => composer(first).inputValue(), "begun here, ended there");
  await composer(first).press("Enter");
  await message(second, "begun here, ended there").waitFor();
  await eventually(() => composer(second).inputValue(), "");
  await first.context().close();
});

test("a tab neither sends as, nor signs out, someone who signs in from another", async () => {
  const alice = await signIn("alice", { serviceWorkers: "block" });
  await openRoom(alice, room);
  await alice.route("**/events", (route) => route.abort());
  await say(alice, "from Alice");
  await alice.getByText("Sending…").waitFor();

  // Unless Alice's device is revoked or Bob's client starts, nothing tells her tab.
  const bob = await alice.context().newPage();
  await bob.route("/v1/harnesses/*", (route) => route.abort());
  await bob.route("/", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await bob.goto(linkOf("bob"));
  await bob.waitForURL("/");
  await alice.unrouteAll();
  await alice.evaluate(() => dispatchEvent(new Event("offline")));

  await signedInAs(alice, "bob");
  await openRoom(alice, room);
  await say(alice, "from Bob");
  await message(alice, "from Bob").waitFor();
  assert.doesNotMatch(JSON.stringify(await server.cli("bob", ["history", room])), /from Alice/);
  await alice.context().close();
});

test("the next person inherits no notification, no choice of previews and no demo secret", async () => {
  const page = await signIn("alice", { permissions: ["notifications"] });
  const leaveTraces = async (from: string, to: string) => {
    await preferNotices(page, /preview/);
    await server.send(from, room, `@${to}, in confidence`);
    await eventually(async () => (await notices(page)).length, 1);
    const traces = new RegExp(`"preview"|${new URL(linkOf(to)).hash.slice(1)}`, "g");
    assert.equal((await stored(page)).match(traces)?.length, 2);
    return () => eventually(async () => [await notices(page), (await stored(page)).match(traces)], [[], null]);
  };

  const aliceIsGone = await leaveTraces("bob", "alice");
  await page.goto(linkOf("bob"));
  await signedInAs(page, "bob");
  await connected(page);
  await aliceIsGone();

  const bobIsGone = await leaveTraces("alice", "bob");
  await signOut(page);
  await bobIsGone();
  await page.goto("/approve#ticket");
  await page.waitForURL("/approve?passkey#ticket");
});
