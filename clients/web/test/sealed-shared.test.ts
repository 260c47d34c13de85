// One sealed room across two domains, with browsers, the command line and an agent in it.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  askAs,
  createRoom,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  openRoom,
  press,
  refusal,
  say,
  signIn,
  startBrowser,
  texts,
} from "./rig/index.ts";
import { startPartners } from "./rig/partners.ts";
import { CODENAME_HARNESS, keysPanel, published, tap } from "./rig/sealed.ts";

const CANARY = "zqxcanaryword";

const browser = await startBrowser();
const [a, b] = await startPartners("alice", "bob,dana");

// Alice owns the room and the agent. Bob is at the command line, and Dana in a browser.
const [alice, dana] = await Promise.all([signIn(browser, a, "alice"), signIn(browser, b, "dana")]);
const taps = [alice, dana].map((page) => tap(page.context()));
await Promise.all([alice.reload(), dana.reload()]);
let room = "";

const bobReads = () => b.history("bob", room);
const line = (page: Page, text: string | RegExp) => messageList(page).getByText(text).first().waitFor();

test("browsers and the command line in two domains read one another", async () => {
  for (const page of [alice, dana]) await published(page);
  room = await createRoom(alice, "joint", "Sealed");
  for (const guest of ["bob", "dana"]) await a.cli("alice", ["room", "add", room, `${guest}@b.test`]);
  await eventually(() => b.cli("bob", ["room", "show", room]).then(Boolean), true);
  await b.cli("bob", ["room", "join", room]);
  await dana.getByRole("link", { name: "joint" }).click();
  await press(dana, "Accept");
  await say(dana, `from Dana ${CANARY}`);
  await message(alice, "from Dana").waitFor();
  await say(alice, `from Alice ${CANARY}`);
  await message(dana, "from Alice").waitFor();
  await b.send("bob", room, `from Bob ${CANARY}`);
  const all = ["Dana", "Alice", "Bob"].map((name) => `from ${name} ${CANARY}`);
  for (const read of [() => texts(alice), () => texts(dana), bobReads]) await eventually(read, all);
});

test("an agent joins only once the owner admits its provider, and everyone is shown it", async () => {
  await a.addAgent("alice", "scribe", CODENAME_HARNESS);
  const allow = () => a.cli("alice", ["agent", "allow", "scribe", "--room", room]);
  await assert.rejects(allow(), ({ stdout, stderr }) => /people only/.test(stdout + stderr));

  await press(alice, "Sealed");
  await keysPanel(alice).getByText("People only").waitFor();
  await press(alice, "Change the rule");
  await alice.getByRole("radio", { name: "named providers" }).check();
  await alice.getByLabel("Providers", { exact: true }).fill("https://api.example.com/v1");
  await press(alice, "Save");
  await refusal(alice, "is not a provider");
  await alice.getByLabel("Providers", { exact: true }).fill(" API.example.com, ");
  await alice.getByLabel("Local models too").check();
  await inspect(alice, "sealed-agent-rule");
  await press(alice, "Save");
  await gone(dialog(alice));
  await line(dana, "allowed agents that use api.example.com or a model on its own machine");

  await allow();
  a.supervise("alice");
  await say(alice, `@alice/scribe codename-${CANARY}`);
  for (const page of [alice, dana]) {
    await page.getByRole("link", { name: "1 reply" }).click();
    await message(page, `I read ${CANARY}`).waitFor();
  }
  await eventually(async () => (await bobReads()).at(-1), `I read ${CANARY}`);
  await line(dana, "alice/scribe@a.test (an agent that uses a model on its own machine)");
});

test("both browsers and the command line list the same devices, with the same numbers", async () => {
  await b.cli("bob", ["device", "archive", "on"]);
  await b.send("bob", room, "archiving from here");
  await line(dana, /bob@b\.test \(.*, an archive\)/);
  for (const page of [alice, dana]) await press(page, "Sealed");
  await keysPanel(dana).getByText("Shows what it reads to a model on its own machine").waitFor();
  await keysPanel(dana).getByText("Keeps every version").waitFor();
  assert.equal(await keysPanel(dana).getByRole("button", { name: "Change the rule" }).count(), 0);

  const numbers = (text: string) => text.match(/(\d{5} ){7}\d{5}/g)?.sort() ?? [];
  const listed = numbers((await b.run("bob", "room", "devices", room)).stdout);
  // Two browsers, three terminals, the agent and the room.
  assert.equal(listed.length, 7);
  for (const page of [alice, dana]) await eventually(async () => numbers((await keysPanel(page).textContent()) ?? ""), listed);
  await inspect(alice, "sealed-devices");
});

test("a removed browser that keeps its keys reads nothing later, even when it is handed the ciphertext", async () => {
  const bob = await signIn(browser, b, "bob");
  await published(bob);
  await dana.goto("/icon.svg");
  await say(alice, "while Dana is still in");
  await message(alice, "while Dana is still in").waitFor();
  await a.cli("alice", ["room", "remove", room, "dana@b.test"]);
  await say(alice, "after Dana has gone");
  await eventually(async () => (await bobReads()).at(-1), "after Dana has gone");
  await press(alice, "Close encryption");
  await line(alice, /No longer reading: dana@b\.test/);

  // Her server now answers her as it answers Bob, who is still a member.
  await dana.route(/\/v1\/rooms/, async (route) => {
    const { pathname, search } = new URL(route.request().url());
    if (route.request().method() !== "GET") return route.fallback();
    const answer = await askAs<object>(bob, "GET", pathname + search);
    const own = pathname === "/v1/rooms" ? await (await route.fetch()).json() : {};
    await route.fulfill({ json: { ...answer, cursor: own.cursor } });
  });
  await openRoom(dana, room);
  await message(dana, "while Dana is still in").waitFor();
  await line(dana, "1 message was sent when this device did not have the room’s keys");
  assert.doesNotMatch((await dana.locator("body").textContent()) ?? "", /after Dana has gone/);
  await dana.unrouteAll({ behavior: "wait" });
});

test("the room moves to the other domain, and its keys go on", async () => {
  await a.cli("alice", ["room", "transfer", room, "--to", "b.test"]);
  await eventually(() => b.cli("bob", ["room", "accept-transfer", room]).then(Boolean), true);
  await alice.getByText("Hosted by b.test").first().waitFor();
  await say(alice, `now a guest ${CANARY}`);
  await eventually(async () => (await bobReads()).at(-1), `now a guest ${CANARY}`);
  await b.send("bob", room, `now the host ${CANARY}`);
  await message(alice, "now the host").waitFor();
});

test("neither browser's traffic had those words, though it has those of a managed room", async () => {
  const managed = await a.room("plain", "alice");
  await a.cli("alice", ["room", "add", managed, "dana@b.test"]);
  await dana.goto(`/rooms/${managed}`);
  await press(dana, "Accept");
  // Alice hears it only on her socket.
  await say(dana, "zqxmanagedtwin");
  for (const heard of taps) {
    await eventually(() => heard("zqxmanagedtwin"), true);
    assert.equal(await heard(CANARY), false);
  }
});
