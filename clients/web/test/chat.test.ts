// Two people talk in rooms and threads.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  actOn,
  choose,
  composer,
  counts,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  openRoom,
  press,
  refusal,
  roomLink,
  say,
  startDemo,
  texts,
  visit,
} from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob", "carol", "mark", "mark2");
const alice = await signIn("alice", { permissions: ["clipboard-read", "clipboard-write"] });
const bob = await signIn("bob");

async function together(name: string, ...others: string[]) {
  const room = await server.room(name, "alice", "bob", ...others);
  for (const page of [alice, bob]) await openRoom(page, room);
  return room;
}

test("one creates an open room, and the other finds it, joins and leaves", async () => {
  await inspect(alice, "home");
  await press(alice, "New room");
  await alice.getByLabel("Name", { exact: true }).fill("x".repeat(81));
  await alice.getByLabel("Topic").fill("Everything else");
  await alice.getByLabel("Anyone in your organisation").check();
  await press(alice, "Create room");
  await refusal(alice, "longer than 80");
  await inspect(alice, "new-room");
  await alice.getByLabel("Name", { exact: true }).fill("general");
  await press(alice, "Create room");
  await say(alice, "before Bob");
  await message(alice, "before Bob").waitFor();

  await roomLink(bob, "Browse rooms").click();
  await bob.getByText("Everything else").waitFor();
  await inspect(bob, "browse");
  await press(bob, "Join general");
  await say(bob, "hello");
  await message(alice, "hello").waitFor();
  await eventually(() => texts(bob), ["hello"]);
  await choose(bob, "Room menu", "Leave");
  await press(dialog(bob), "Leave");
  await gone(roomLink(bob, "general"));
});

test("a message is formatted, edited, reacted to, pinned, quoted and deleted", async () => {
  const room = await together("review");
  await say(alice, "Use **this**:\n```go\nreturn nil\n```");
  await message(bob, "Use this").locator("pre .hljs-keyword").getByText("return").waitFor();
  assert.match(await message(bob, "Use this").locator(".message-label").innerText(), /Alice alice@localhost\s+Chrome on Linux/);

  await say(alice, "ship on Mondya");
  await message(alice, "Mondya").waitFor();
  await composer(alice).press("ArrowUp");
  await alice.getByRole("textbox", { name: "Edit the message" }).fill("ship on Monday");
  await inspect(alice, "edit");
  await alice.keyboard.press("Enter");
  const theirs = message(bob, "ship on Monday");
  await theirs.getByText("(edited)").waitFor();

  await theirs.hover();
  await press(theirs, "Add a reaction");
  await bob.getByRole("textbox", { name: "Find an emoji" }).waitFor();
  await inspect(bob, "emoji");
  await bob.keyboard.type("rocket\n");
  await press(message(alice, "ship on Monday"), "🚀 1");
  await press(theirs, "🚀 2");
  await alice.getByRole("button", { name: "🚀 1", pressed: true }).waitFor();

  await actOn(theirs, "Pin");
  await actOn(theirs, "Quote");
  await say(bob, "agreed");
  await message(alice, "agreed").locator(".quote").getByText("ship on Monday").waitFor();
  await press(bob, "Pinned messages");
  await message(bob.getByRole("complementary"), "ship on Monday").waitFor();
  await inspect(bob, "pins");

  await actOn(message(alice, "ship on Monday"), "Delete");
  await press(dialog(alice), "Delete");
  await bob.getByText("Nothing is pinned").waitFor();
  for (const page of [alice, bob]) await eventually(() => page.getByText("Monday").count(), 0);
  await openRoom(bob, room);
  await eventually(() => bob.getByText("This message was deleted.").count(), 2);
});

test("unread and mention counts are exact, and the same on each device", async () => {
  const room = await server.room("counted", "alice", "bob");
  const onServer = async () => (await server.cli("bob", ["room", "show", room])).map(({ unread, mentions }) => [unread, mentions]);
  const otherTab = await bob.context().newPage();
  await otherTab.goto("/");
  await openRoom(alice, room);
  await say(alice, "one");
  await composer(alice).pressSequentially("two @b");
  await alice.getByRole("option", { name: "@bob" }).waitFor();
  await inspect(alice, "mention");
  await alice.keyboard.type("\n");
  assert.equal(await composer(alice).inputValue(), "two @bob ");
  await alice.keyboard.type("\n");
  await message(alice, "two").waitFor();
  const third = await server.send("alice", room, "three, @room");
  for (const page of [bob, otherTab]) await eventually(() => counts(page, "counted"), ["2 mentions", "3 unread"]);
  await eventually(async () => (await bob.title()).slice(0, 4), "(2) ");

  await server.cli("alice", ["edit", room, third, "three"]);
  await eventually(() => counts(bob, "counted"), ["1 mention", "3 unread"]);
  await server.cli("alice", ["delete", room, third]);
  await eventually(() => counts(bob, "counted"), ["1 mention", "2 unread"]);
  await server.cli("bob", ["mute", room]);
  await eventually(() => counts(bob, "counted"), ["1 mention"]);
  assert.deepEqual(await onServer(), [[2, 1]]);

  await roomLink(bob, "counted").click();
  await bob.locator(".divider", { hasText: "New messages" }).waitFor();
  await eventually(() => counts(otherTab, "counted"), []);
  await eventually(onServer, [[0, 0]]);
  await choose(bob, "Room menu", "Unmute");
  await gone(roomLink(otherTab, "counted").getByLabel("Muted"));
  await otherTab.close();
});

test("the last reply in a thread is edited; once read, it stays read after a reload", async () => {
  const room = await together("threads");
  await say(alice, "the root");
  await message(bob, "the root").hover();
  await press(bob, "Reply in thread");
  await say(bob.getByRole("complementary"), "first reply");
  await alice.getByRole("link", { name: "1 reply 1 new" }).waitFor();
  await bob.goto("/");

  await alice.getByRole("link", { name: "1 reply" }).click();
  const panel = alice.getByRole("complementary", { name: "Thread" });
  await say(panel, "last repyl");
  await message(panel, "last repyl").waitFor();
  await composer(panel).press("ArrowUp");
  await alice.getByRole("textbox", { name: "Edit the message" }).fill("last reply");
  await alice.keyboard.press("Enter");
  await eventually(() => texts(panel), ["the root", "first reply", "last reply"]);
  assert.deepEqual(await texts(messageList(alice)), ["the root"]);
  await inspect(alice, "thread");

  await eventually(() => counts(bob, "threads"), ["1 unread"]);
  await roomLink(bob, "threads").click();
  await bob.getByRole("link", { name: "2 replies 1 new" }).click();
  await message(bob, "last reply").waitFor();
  await eventually(() => counts(bob, "threads"), []);
  await visit(bob, "/");
  await roomLink(bob, "threads").waitFor();
  assert.deepEqual(await counts(bob, "threads"), []);
  assert.equal((await server.cli("bob", ["room", "show", room]))[0].unread, 0);
});

test("a mention in a thread whose root is hidden can be found", async () => {
  const room = await server.room("late", "alice");
  const root = await server.send("alice", room, "from before Bob");
  await server.cli("alice", ["room", "add", room, "bob"]);
  await server.send("alice", room, "what do you think, @bob?", "--thread", root);
  await roomLink(bob, "late").click();
  await bob.getByText("1 new, mentions you").waitFor();
  await bob.getByRole("link", { name: "replied in a thread" }).click();
  await bob.getByText("starts with a message that you cannot see").waitFor();
  await eventually(() => texts(bob), ["what do you think, @bob?"]);
});

test("two people called Mark are told apart wherever they appear", async () => {
  for (const [handle, name] of [
    ["mark", "Mark"],
    ["mark2", "Мark"],
  ] as const)
    await server.cli(handle, ["profile", "name", name]);
  const room = await together("marks", "mark", "mark2");
  await server.send("mark", room, "in Latin");
  await server.send("mark2", room, "in Cyrillic");
  for (const page of [alice, bob]) {
    await message(page, "in Latin").getByText("mark@localhost").waitFor();
    await message(page, "in Cyrillic").getByText("mark2@localhost").waitFor();
  }
  await press(bob, "4 members");
  await bob.getByRole("complementary").getByText("@mark2").waitFor();
  await bob.getByRole("listitem").filter({ hasText: "@alice" }).getByRole("img", { name: "Online" }).waitFor();
  assert.equal(await bob.getByRole("listitem").filter({ hasText: "@mark2" }).getByRole("img", { name: "Online" }).count(), 0);
  await inspect(bob, "members");
  await press(bob, "Message @mark2");
  await roomLink(bob, "Мark @mark2").waitFor();
});

test("typing shows, and a draft survives a change of room and a reload", async () => {
  await together("drafts");
  await composer(alice).fill("half a thought");
  await bob.getByText("@alice is typing…").waitFor();
  await roomLink(alice, "Browse rooms").click();
  await roomLink(alice, "drafts").getByLabel("Has a draft").click();
  await alice.reload();
  await eventually(() => composer(alice).inputValue(), "half a thought");
  await composer(alice).press("Enter");
  await message(bob, "half a thought").waitFor();
  await gone(bob.getByText("is typing"));
  await alice.reload();
  await eventually(() => composer(alice).inputValue(), "");
});

test("in an archived room, a half-typed message is kept and one's own can be deleted", async () => {
  const room = await server.room("winding-up", "alice", "bob");
  await server.send("alice", room, "by the owner");
  await server.send("bob", room, "by a member");
  await bob.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await openRoom(bob, room);
  await composer(bob).fill("one more thi");
  await server.cli("alice", ["room", "archive", room]);
  const draft = bob.getByRole("region", { name: "Unsent draft" });
  assert.equal(await draft.getByRole("textbox").inputValue(), "one more thi");
  await inspect(bob, "archived-draft");
  await press(draft, "Copy text");
  await eventually(() => bob.evaluate(() => navigator.clipboard.readText()), "one more thi");
  await press(draft, "Discard");
  await gone(draft);

  // This comes before the deletion, which moves the rows under the pointer.
  await message(bob, "by the owner").hover();
  await press(message(bob, "by the owner"), "More actions");
  await eventually(() => bob.getByRole("menuitem").allInnerTexts(), ["Copy link", "Copy text"]);
  await bob.keyboard.press("Escape");
  await actOn(message(bob, "by a member"), "Delete");
  await press(dialog(bob), "Delete");
  await gone(message(bob, "by a member"));
  await gone(dialog(bob));
});

test("an invitation is accepted, and a removed member's screen is cleared", async () => {
  const room = await server.room("inner-circle", "alice");
  await server.cli("alice", ["room", "invite", room, "bob"]);
  await roomLink(bob, "inner-circle").click();
  await bob.getByText("You are invited").waitFor();
  await inspect(bob, "invited");
  await press(bob, "Accept");
  await composer(bob).waitFor();
  await server.send("alice", room, "welcome");
  await message(bob, "welcome").waitFor();
  await server.cli("alice", ["room", "remove", room, "bob"]);
  await bob.getByText("You cannot see this room").waitFor();
  await gone(roomLink(bob, "inner-circle"));
  await server.cli("alice", ["room", "add", room, "bob"]);
  await server.send("alice", room, "welcome back");
  await message(bob, "welcome back").waitFor();
});
