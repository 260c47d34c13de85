// The first hour of a new server: the owner makes an account and invites a colleague, and they talk.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  addAuthenticator,
  connected,
  counts,
  createRoom,
  eventually,
  inspect,
  message,
  newDevice,
  press,
  roomLink,
  say,
  startRig,
} from "./rig/index.ts";
import { Server } from "./rig/server.ts";

const { server, browser } = await startRig(new Server(["serve"]));

async function signUp(link: string, fields: Record<string, string>) {
  const page = await newDevice(browser, server);
  await addAuthenticator(page);
  await page.goto(link);
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label).fill(value);
  await press(page, "Create a passkey");
  await connected(page);
  return page;
}

test("the owner invites a colleague, and they talk in a room, a DM and a terminal", async () => {
  const stranger = await newDevice(browser, server);
  await stranger.goto("/search?q=x#secret");
  await stranger.waitForURL("/signin?next=%2Fsearch%3Fq%3Dx#secret");

  const ada = await signUp(String(server.links.get("owner")), { "Your name": "Ada", "E-mail": "ada@example.com", Handle: "ada" });
  await ada.getByRole("link", { name: "Invite colleagues" }).click();
  await ada.getByLabel("E-mail addresses").fill("ben@example.com");
  await press(ada, "Make invitation links");
  const ben = await signUp(await ada.getByLabel("One-time link").inputValue(), { "Your name": "Ben", Handle: "ben" });

  await createRoom(ada, "plans");
  await press(ada, "Add people");
  await ada.getByRole("combobox", { name: "People" }).fill("ben");
  await ada.getByRole("option", { name: "@ben" }).click();
  await inspect(ada, "add-people");
  await press(ada, "Add");
  await roomLink(ben, "plans").click();
  await say(ada, "Welcome, @ben");
  await message(ben, "Welcome, @ben").waitFor();
  await say(ben, "Glad to be here");
  await message(ada, "Glad to be here").waitFor();

  await press(ben, "New direct message");
  await ben.getByRole("option", { name: "@ada" }).click();
  await press(ben, "Start conversation");
  await ben.getByRole("heading", { name: "Ada @ada", level: 1 }).waitFor();
  await say(ben, "Just between us");
  await eventually(() => counts(ada, "Ben @ben"), ["1 unread"]);
  await roomLink(ada, "Ben @ben").click();
  await message(ada, "Just between us").waitFor();

  await server.login("ben", ["--name", "Ben's laptop"], async (link) => {
    await ben.goto(link);
    await press(ben, "Approve with a passkey");
    await ben.getByText("Paste this code").waitFor();
    return ben.getByLabel("One-time code").textContent();
  });

  await server.send("ben", "@ada", "And from my terminal");
  await message(ada, "And from my terminal").getByText("Ben's laptop").waitFor();
  assert.deepEqual(await server.history("ben", "plans"), ["Welcome, @ben", "Glad to be here"]);
});
