// The server goes away and comes back, answers are lost, and a device is signed out.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  actOn,
  composer,
  connected,
  counts,
  eventually,
  gone,
  inspect,
  message,
  openRoom,
  press,
  refusal,
  roomLink,
  say,
  signOut,
  startDemo,
  stored,
  texts,
} from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob", "carol");
const [alice, bob] = [await signIn("alice"), await signIn("bob")];
const otherTab = await alice.context().newPage();

const history = (room: string) => server.history("bob", room);
const pending = (page: typeof alice) => page.locator(".pending .markdown").allInnerTexts();

test("a restart in mid-conversation loses and repeats nothing", async () => {
  const [room, quiet] = [await server.room("talk", "alice", "bob"), await server.room("quiet", "alice", "bob")];
  for (const page of [alice, otherTab, bob]) await openRoom(page, room);
  await say(bob, "before");
  await message(alice, "before").waitFor();
  await say(alice, "as it dies");
  await server.kill();
  await say(alice, "while it is down");
  await server.start();
  await server.send("bob", quiet, "missed, perhaps");
  await message(bob, "while it is down").waitFor();
  await say(bob, "after");

  const all = ["before", "as it dies", "while it is down", "after"];
  for (const page of [alice, otherTab, bob]) await eventually(() => texts(page), all);
  for (const page of [alice, otherTab]) await eventually(() => counts(page, "quiet"), ["1 unread"]);
  assert.deepEqual(await history(room), all);
});

test("messages typed offline in two tabs survive a reload, and are sent once and in order", async () => {
  const room = await server.room("tunnel", "alice", "bob");
  for (const page of [alice, otherTab, bob]) await openRoom(page, room);
  await alice.waitForFunction(() => navigator.serviceWorker.controller);
  await eventually(async () => (await stored(alice)).includes("tunnel"), true);
  await server.kill();

  const all = ["one", "two", "three"];
  for (const [index, text] of all.entries()) {
    await say(index === 1 ? otherTab : alice, text);
    for (const page of [alice, otherTab]) await eventually(() => pending(page), all.slice(0, index + 1));
  }
  await alice.reload();
  await eventually(() => pending(alice), all);
  await alice.getByText("Offline.").waitFor();
  await roomLink(alice, "talk").waitFor();
  await inspect(alice, "offline");

  await server.start();
  for (const page of [alice, otherTab, bob]) {
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await eventually(() => texts(page), all);
    await eventually(() => pending(page), []);
  }
  assert.deepEqual(await history(room), all);
  await otherTab.close();
});

test("a message whose acknowledgement is lost is sent again, and stored once", async () => {
  const room = await server.room("lossy", "alice", "bob");
  await openRoom(alice, room);
  let sends = 0;
  await alice.context().route("**/events", async (route) => {
    const response = await route.fetch();
    await (++sends === 1 ? route.abort() : route.fulfill({ response }));
  });
  await say(alice, "once");
  await say(alice, "and the next");
  await eventually(() => history(room), ["once", "and the next"]);
  await eventually(() => texts(alice), ["once", "and the next"]);
  assert.equal(sends, 3);
  await alice.context().unrouteAll({ behavior: "wait" });
});

test("a message that is deleted before its acknowledgement comes is not kept", async () => {
  const room = await server.room("regret", "alice", "bob");
  await openRoom(alice, room);
  await alice.route("**/events", (route) => route.fetch().then(() => route.abort()));
  await say(alice, "regretted");
  await message(alice, "regretted").waitFor();
  await server.cli("alice", ["delete", room, (await server.cli("alice", ["history", room])).at(-1).event_id]);
  assert.match(await stored(alice), /regretted/);
  await alice.unrouteAll({ behavior: "wait" });
  await eventually(async () => (await stored(alice)).includes("regretted"), false);
});

test("a message that the disk has no space for stays in the composer", async () => {
  const room = await server.room("full", "alice", "bob");
  await openRoom(alice, room);
  // As on a full disk, the outbox's next put succeeds and its commit fails.
  await alice.evaluate(`{
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (...values) {
      const request = put.apply(this, values);
      if (this.name !== "outbox") return request;
      IDBObjectStore.prototype.put = put;
      request.addEventListener("success", () => this.transaction.abort());
      return request;
    };
  }`);
  await say(alice, "precious");
  await refusal(alice, "could not store the message");
  assert.equal(await composer(alice).inputValue(), "precious");
  await composer(alice).press("Enter");
  await eventually(() => history(room), ["precious"]);
});

test("a deleted message leaves the pins even if they cannot be loaded again", async () => {
  const room = await server.room("pinned", "bob", "alice");
  const id = await server.send("bob", room, "pinned by mistake");
  await openRoom(alice, `${room}?panel=pins`);
  await actOn(message(alice, "pinned by mistake"), "Pin");
  await message(alice.getByRole("complementary"), "pinned by mistake").waitFor();
  await alice.route("**/pins", (route) => route.abort());
  await server.cli("bob", ["delete", room, id]);
  await alice.getByText("This did not load").waitFor();
  assert.deepEqual(await texts(alice), []);
  await alice.unrouteAll();
});

test("a message that is refused on reconnection says why, and can be sent again", async () => {
  const room = await server.room("closing", "bob", "alice");
  await openRoom(alice, room);
  await alice.context().setOffline(true);
  await say(alice, "too late");
  await alice.getByText("waiting for a connection").waitFor();
  await server.cli("bob", ["room", "archive", room]);
  await alice.context().setOffline(false);
  await alice
    .getByRole("alert")
    .getByText(/Not sent.*archived/)
    .waitFor();
  await roomLink(alice, "1 message not sent").waitFor();
  await inspect(alice, "refused");
  await server.cli("bob", ["room", "unarchive", room]);
  await press(alice, "Send again");
  await message(alice, "too late").waitFor();
  await gone(alice.getByRole("alert"));
});

test("a socket renews its token, and one that has gone silent is replaced", async () => {
  const room = await server.room("idle", "bob", "carol");
  const carol = await signIn("carol");
  const sockets: { silent: boolean; sent: string[] }[] = [];
  await carol.routeWebSocket("**/v1/socket", (page) => {
    const socket = { silent: false, sent: [] as string[] };
    const upstream = page.connectToServer();
    sockets.push(socket);
    upstream.onMessage((frame) => socket.silent || page.send(frame));
    page.onMessage((frame) => {
      socket.sent.push(...Object.keys(JSON.parse(String(frame))));
      upstream.send(frame);
    });
  });
  await carol.clock.install();
  await openRoom(carol, room);

  await carol.clock.fastForward("14:00");
  await eventually(() => sockets[0]?.sent.includes("renew"), true);
  await server.send("bob", room, "after the renewal");
  await message(carol, "after the renewal").waitFor();
  await eventually(() => counts(carol, "idle"), []);
  assert.equal(sockets.length, 1);

  for (const socket of sockets) socket.silent = true;
  await server.send("bob", room, "into the silence");
  // This also leaves the clock too far ahead for the next socket's first proof.
  await carol.clock.fastForward(45_000);
  await carol.clock.runFor(31_000);
  await eventually(() => texts(carol), ["after the renewal", "into the silence"]);
  await carol.context().close();
});

test("the device's key cannot be exported", async () => {
  const outcome = await alice.evaluate(`(async () => {
    const answer = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await answer(indexedDB.open("parley-device"));
    const { keys } = await answer(database.transaction("device").objectStore("device").get("device"));
    database.close();
    return Promise.all([keys.publicKey, keys.privateKey].map((key) => crypto.subtle.exportKey("jwk", key).then(() => true, () => false)));
  })()`);
  assert.deepEqual(outcome, [true, false]);
});

test("no message is kept in the browser, and signing out or revocation erases the rest", async () => {
  const room = await server.room("leaving", "alice", "bob");
  for (const page of [alice, bob]) await openRoom(page, room);
  await say(alice, "a sent secret");
  for (const page of [alice, bob]) {
    await message(page, "a sent secret").waitFor();
    await composer(page).fill("a drafted secret");
    await eventually(async () => (await stored(page)).match(/\w+ secret/g), ["drafted secret"]);
  }

  await signOut(alice);
  await connected(bob);
  const browser = (await server.cli("bob", ["device", "list"])).find(({ kind }) => kind === "browser");
  await server.cli("bob", ["device", "revoke", browser.harness_id]);
  for (const page of [alice, bob]) {
    await page.waitForURL(/\/signin/);
    assert.equal((await stored(page)).match(/drafted secret|leaving|accessToken/g), null);
  }
});
