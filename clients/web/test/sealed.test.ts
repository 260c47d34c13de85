// Sealed and restricted rooms in one domain, as people use them and as a listener on the wire sees them.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import {
  askAs,
  choose,
  composer,
  counts,
  createRoom,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  notices,
  openRoom,
  preferNotices,
  press,
  roomLink,
  say,
  startDemo,
  stored,
  texts,
} from "./rig/index.ts";
import { holds, keysIn, keysPanel, published, tap } from "./rig/sealed.ts";

/** Nearly everything that is said, drafted or searched for in an encrypted room here has it. */
const CANARY = "zqxcanaryword";
const TWIN = "zqxmanagedtwin";

const { server, signIn } = await startDemo("alice", "bob", "carol");
const alice = await signIn("alice");
const bob = await signIn("bob", { permissions: ["notifications"] });
const taps = [alice, bob].map((page) => tap(page.context()));
await Promise.all([alice.reload(), bob.reload()]);
const managed = await server.room("lobby", "alice", "bob");
let room = "";

const said = (text: string) => `${text} ${CANARY}`;
const results = (page: Page) => texts(page.getByRole("list", { name: "Results" }));

const draftsOnDisk = (page: Page) => keysIn(page, "drafts").then((ids) => ids.length);

async function exchange(from: Page, to: Page, text: string) {
  await say(from, said(text));
  for (const page of [from, to]) await message(page, said(text)).waitFor();
}

async function search(page: Page, words: string) {
  await page.getByLabel("Words to find").fill(words);
  await press(page, "Search");
}

test("someone who is added while away reads all that was said since", async () => {
  await published(bob);
  await bob.goto("about:blank");
  await press(alice, "New room");
  await alice.getByRole("radio", { name: /^Sealed/ }).check();
  await inspect(alice, "sealed-new-room");
  await press(alice, "Cancel");
  room = await createRoom(alice, "merger", "Sealed");
  await exchange(alice, alice, "before Bob");
  await server.cli("alice", ["room", "add", room, "bob"]);
  await exchange(alice, alice, "@bob the price is agreed");

  await bob.goto("/");
  await eventually(() => counts(bob, "merger"), ["1 mention", "1 unread"]);
  await roomLink(bob, "merger").click();
  await eventually(() => texts(bob), [said("@bob the price is agreed")]);
  await eventually(() => counts(bob, "merger"), []);
  await messageList(alice)
    .getByText(/Reading from here: bob@/)
    .waitFor();
});

test("a name that is typed after @ is completed without the server, which a managed room asks", async () => {
  const asked = new Set<string>();
  bob.on("request", (request) => asked.add(/rooms\/([^%]*).*members\?q=/.exec(request.url())?.[1] ?? ""));
  for (const name of ["lobby", "merger"]) {
    await roomLink(bob, name).click();
    await bob.getByRole("textbox", { name: `Message ${name}` }).pressSequentially("@ali");
    await bob.getByRole("option", { name: /@alice/ }).click();
    await eventually(() => composer(bob).inputValue(), "@alice ");
    await composer(bob).fill("");
  }
  assert.deepEqual([...asked].filter(Boolean), [managed.split(":")[0]]);
});

test("threads, quotes, edits, reactions, pins and deletion work, live and after a reload", async () => {
  await exchange(bob, alice, "sign on Friday");
  await message(bob, "sign on Friday").press("e");
  await bob.getByRole("textbox", { name: "Edit the message" }).fill(said("sign on Monday"));
  await bob.keyboard.press("Enter");
  const edited = message(messageList(alice), "sign on Monday");
  await edited.focus();
  await press(edited, "React with 👍");
  await bob.getByRole("button", { name: "👍 1" }).waitFor();
  await edited.press("p");
  await edited.getByText("Pinned").waitFor();
  await edited.press("t");
  await say(alice.getByRole("complementary"), said("at noon"));
  await bob.getByRole("link", { name: "1 reply" }).waitFor();
  await message(bob, "the price is agreed").press("q");
  await exchange(bob, alice, "good news");
  await exchange(bob, alice, "a mistake");
  await message(bob, "a mistake").press("Delete");
  await press(dialog(bob), "Delete");
  await messageList(alice).getByText("This message was deleted.").waitFor();
  await inspect(alice, "sealed-room");

  await openRoom(bob, room);
  await eventually(() => texts(bob), ["@bob the price is agreed", "sign on Monday", "good news"].map(said));
  await bob.getByRole("button", { name: "👍 1" }).waitFor();
  await bob.locator(".quote", { hasText: "the price is agreed" }).waitFor();
  await bob.getByRole("link", { name: "1 reply" }).click();
  await eventually(() => texts(bob.getByRole("complementary")), ["sign on Monday", "at noon"].map(said));
  await press(bob, "Pinned messages");
  await eventually(() => texts(bob.getByRole("complementary", { name: "Pinned messages" })), [said("sign on Monday")]);
  for (const page of [alice, bob]) await openRoom(page, room);
});

test("two tabs are one device: both read everything, and both can send at once", async () => {
  const other = await alice.context().newPage();
  await openRoom(other, room);
  const sent = [1, 2, 3].flatMap((n) => [`bob ${n}`, `tab ${n}`]);
  for (const n of [1, 2, 3]) {
    await Promise.all([say(n % 2 ? alice : other, `tab ${n}`), say(bob, `bob ${n}`)]);
    // The tabs share a draft, so the next is typed only once this one has left both.
    for (const tab of [alice, other]) await tab.locator(".message", { hasText: `tab ${n}` }).waitFor();
    for (const tab of [alice, other]) await eventually(() => composer(tab).inputValue(), "");
  }
  for (const page of [alice, other, bob]) await eventually(async () => (await texts(page)).slice(-6).sort(), [...sent].sort());
  // An edit goes by no queue, so these two really race for the member.
  for (const [tab, text] of [
    [alice, "tab 1"],
    [other, "tab 2"],
  ] as const) {
    await message(tab, text).press("e");
    await tab.getByRole("textbox", { name: "Edit the message" }).fill(`${text}!`);
  }
  await Promise.all([alice, other].map((tab) => tab.keyboard.press("Enter")));
  const expected = sent.map((text) => text.replace(/tab [12]/, "$&!")).sort();
  for (const page of [alice, other, bob]) await eventually(async () => (await texts(page)).slice(-6).sort(), expected);
  await other.close();
});

test("a draft and an unsent message survive a reload, encrypted, and the message goes out once though the keys have changed", async () => {
  await roomLink(bob, "lobby").click();
  await composer(bob).fill(TWIN);
  await roomLink(bob, "merger").click();
  await bob.route("**/events", (route) => route.abort());
  await say(bob, said("written in a tunnel"));
  await bob.getByText("Sending…").waitFor();
  await composer(bob).fill(said("half a thought"));
  await eventually(() => draftsOnDisk(bob), 2);
  await bob.reload();
  await bob.locator(".pending", { hasText: said("written in a tunnel") }).waitFor();
  await eventually(() => composer(bob).inputValue(), said("half a thought"));
  assert.deepEqual([holds(await stored(bob), TWIN), holds(await stored(bob), CANARY)], [true, false]);

  await server.cli("alice", ["room", "add", room, "carol"]);
  await exchange(alice, bob, "Carol is here");
  await bob.unrouteAll();
  for (const page of [alice, bob])
    await eventually(async () => (await texts(page)).slice(-2), ["Carol is here", "written in a tunnel"].map(said));
  await composer(bob).fill("");
});

test("a mention is counted and announced, without its words", async () => {
  await roomLink(bob, "lobby").click();
  await preferNotices(bob, /preview/);
  await exchange(alice, alice, "nothing for you");
  await exchange(alice, alice, "@bob look");
  await eventually(() => counts(bob, "merger"), ["1 mention", "2 unread"]);
  await eventually(() => notices(bob), ["Alice (@alice): Sent an encrypted message."]);
  await message(alice, "@bob look").press("Delete");
  await press(dialog(alice), "Delete");
  await eventually(() => counts(bob, "merger"), ["1 unread"]);
  await eventually(() => notices(bob), []);
});

test("search merges the device's results with the server's, and one that starts in a sealed room stays on the device", async () => {
  await server.send("alice", managed, `lunch on Monday ${TWIN}`);
  await roomLink(bob, "merger").click();
  await bob.getByRole("link", { name: "Search messages" }).click();
  await search(bob, `MONDAY ${CANARY}`);
  await eventually(() => results(bob), [said("sign on Monday")]);
  await bob.reload();
  await eventually(() => results(bob), [said("sign on Monday")]);
  for (const words of ["Friday", "mistake"]) {
    await search(bob, words);
    await bob.getByText("No message matches").waitFor();
  }
  await search(bob, "monday");
  await bob.getByRole("combobox", { name: "In", exact: true }).selectOption({ label: "Any room" });
  await eventually(() => results(bob), [`lunch on Monday ${TWIN}`, said("sign on Monday")]);
  await inspect(bob, "sealed-search");
});

test("a message that cannot be decrypted is put down to its sender, and the room carries on", async () => {
  await openRoom(bob, room);
  await bob.route("**/events", (route) => {
    const body = route.request().postDataJSON();
    if (body.type === "message") body.content.ciphertext = Buffer.from(body.content.ciphertext, "base64").reverse().toString("base64");
    return route.continue({ postData: JSON.stringify(body) });
  });
  await say(bob, said("spoilt on the way"));
  await alice.locator(".message", { hasText: "sent something invalid" }).getByText(/^bob@/).waitFor();
  await bob.unrouteAll();
  await exchange(bob, alice, "whole again");
});

test("a new device reads from when it signs in, and gets the rest from the old one, once their numbers are compared", async () => {
  const laptop = await signIn("bob");
  taps.push(tap(laptop.context()));
  await published(laptop);
  await exchange(alice, alice, "for both devices");
  await openRoom(laptop, room);
  await eventually(() => texts(laptop), [said("for both devices")]);
  await inspect(laptop, "sealed-new-device");
  await laptop.getByRole("link", { name: "Get history from your other device" }).first().click();
  const number = await laptop.locator(".item", { hasText: "This device" }).locator(".safety-number").textContent();
  assert.match(number ?? "", /(\d{5} ){7}\d{5}$/);

  await press(alice, "Sealed");
  await keysPanel(alice)
    .getByRole("list", { name: /^Devices of bob@/ })
    .locator(".item", { hasText: number ?? "" })
    .waitFor();
  await press(alice, "Close encryption");
  await bob.goto("/settings/encryption");
  await press(bob.locator(".item", { hasText: number ?? "" }), /^Send history/);
  await bob
    .getByRole("dialog")
    .locator(".safety-number", { hasText: number ?? "" })
    .waitFor();
  await inspect(bob, "sealed-send-history");
  await press(bob, "The numbers match");
  await laptop.getByText("History has arrived").waitFor();
  await inspect(laptop, "sealed-own-devices");
  await roomLink(laptop, "merger").click();
  await message(laptop, "written in a tunnel").waitFor();
  await choose(laptop, "Room menu", "Search here");
  await search(laptop, "monday");
  await eventually(() => results(laptop), [said("sign on Monday")]);

  await choose(laptop, /^Account of/, "Sign out");
  await dialog(laptop).getByText("sealed rooms").waitFor();
  await press(dialog(laptop), "Sign out");
  await laptop.waitForURL(/signin/);
  await exchange(alice, alice, "after it signed out");
  await messageList(alice)
    .getByText(/No longer reading: bob@/)
    .waitFor();
});

test("a device that has lost its state comes back by itself", async () => {
  const before = await published(bob);
  await bob.goto("/icon.svg");
  await bob.evaluate(async () => {
    for (const { name = "" } of await indexedDB.databases()) {
      if (name.startsWith("parley-web-")) await new Promise((onsuccess) => Object.assign(indexedDB.deleteDatabase(name), { onsuccess }));
    }
  });
  await openRoom(bob, room);
  await published(bob, before);
  await exchange(bob, alice, "back again");
  await exchange(alice, bob, "welcome back");
  assert.deepEqual(await texts(bob), ["back again", "welcome back"].map(said));
});

test("a new device does not page through all that it cannot read, unless it is asked to", async () => {
  const long = await createRoom(alice, "long", "Sealed");
  await server.cli("alice", ["room", "add", long, "carol"]);
  await server.cli("alice", ["send", long, "--lines"], Array.from({ length: 300 }, (_, i) => `line ${i + 1}`).join("\n"));
  await message(alice, "line 300").waitFor();
  const carol = await signIn("carol");
  await openRoom(carol, long);
  await carol.getByText("260 messages were sent when this device").waitFor();
  await press(carol, "Look further back");
  await carol.getByText("300 messages were sent when this device").waitFor();
  await carol.context().close();
});

test("a sealed conversation stands beside a managed one with the same person", async () => {
  const [{ room_id: plain }] = await server.cli("alice", ["dm", "bob"]);
  await press(alice, "New direct message");
  await alice.getByRole("combobox", { name: "To" }).fill("bob");
  await alice.getByRole("option", { name: /@bob/ }).click();
  await alice.getByRole("radio", { name: /^Sealed/ }).check();
  await press(alice, "Start conversation");
  await alice.getByRole("textbox", { name: "Message @bob" }).waitFor();
  assert(!alice.url().includes(plain));
  await say(alice, said("between us"));
  await roomLink(bob, "@alice Sealed").click();
  await message(bob, said("between us")).waitFor();
});

test("a restricted room works alike, and while its keys are out of reach it waits and holds up no other", async () => {
  const restricted = await createRoom(alice, "payroll", "Restricted");
  await server.cli("alice", ["room", "add", restricted, "bob"]);
  await openRoom(bob, restricted);
  await exchange(alice, bob, "the figures");
  await exchange(bob, alice, "received");

  await bob.route("**/keys**", (route) =>
    route.fulfill({ status: 503, json: { code: "unavailable", message: "the enclave is not answering" } }),
  );
  await server.cli("alice", ["room", "add", restricted, "carol"]);
  await exchange(alice, alice, "under a new key");
  await bob.getByText("Waiting for this room’s keys. The enclave is not answering.").waitFor();
  await say(bob, said("when you can"));
  await inspect(bob, "restricted-held");
  await roomLink(bob, "merger").click();
  await roomLink(alice, "merger").click();
  await exchange(bob, alice, "still here");
  await roomLink(bob, "payroll").click();
  await bob.unrouteAll();
  await eventually(() => texts(bob), ["the figures", "received", "under a new key", "when you can"].map(said));
  await gone(bob.getByText("Waiting for this room’s keys"));
});

test("a room that was deleted while the device was away is erased from it a week later", async () => {
  const doomed = await createRoom(alice, "doomed", "Sealed");
  await server.cli("alice", ["room", "add", doomed, "bob"]);
  await openRoom(bob, doomed);
  await exchange(alice, bob, "short-lived");
  const kept = async (id: string) => (await keysIn(bob, "member")).some((key) => key.includes(id));
  await eventually(async () => (await stored(bob)).includes("doomed"), true);
  await bob.goto("/icon.svg");
  await askAs(alice, "POST", `/v1/rooms/${doomed}/events`, { type: "room.delete", key: "the-end" });
  await bob.goto("/");
  await eventually(() => keysIn(bob, "departed"), [doomed]);
  await eventually(async () => (await stored(bob)).includes("doomed"), false);
  assert(await kept(doomed));

  await bob.clock.setSystemTime(Date.now() + 8 * 86_400_000);
  await bob.reload();
  await eventually(() => kept(doomed), false);
  assert(await kept(room));
});

test("none of that was on the wire or is on the disk, where a managed room's words are found", async () => {
  await openRoom(alice, managed);
  await message(alice, TWIN).waitFor();
  assert.deepEqual(await Promise.all(taps.map((heard) => heard(CANARY))), [false, false, false]);
  for (const heard of taps.slice(0, 2)) await eventually(() => heard(TWIN), true);
  for (const page of [alice, bob]) assert(!holds(await stored(page), CANARY));
});
