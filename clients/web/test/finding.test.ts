// Finding one's way: a long history, permalinks, search, the keyboard, notifications, themes and a phone.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Locator, Route } from "playwright-core";
import {
  actOn,
  choose,
  composer,
  counts,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  NARROW,
  notices,
  openRoom,
  preferNotices,
  press,
  roomLink,
  say,
  startDemo,
  texts,
} from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob", "carol");
const alice = await signIn("alice", { permissions: ["clipboard-read", "clipboard-write", "notifications"] });
const bob = await signIn("bob", { viewport: NARROW, hasTouch: true, isMobile: true });

const LINES = 1500;
const long = await server.room("long", "carol", "alice", "bob");
const lines = Array.from({ length: LINES }, (_, index) => `line ${index + 1}`);
await server.cli("carol", ["send", long, "--lines"], lines.join("\n"));
const short = await server.room("short", "alice", "bob", "carol");

const inView = (row: Locator) =>
  eventually(
    () =>
      row.evaluate((element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 8, y + height / 2));
      }),
    true,
  );

/** Scrolls a list, and says where it is some frames later. */
async function scrollAndSettle(box: HTMLElement, top: number) {
  box.scrollTop = top;
  for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame);
  return box.scrollTop;
}

test("a reader jumps to the first unread message, and scrolls through to the last without a gap", { timeout: 120_000 }, async () => {
  await eventually(() => counts(alice, "long"), [`${LINES} unread`]);
  await roomLink(alice, "long").click();
  await inView(message(alice, `line ${LINES}`));
  await inspect(alice, "unread-above");
  await press(alice, "Jump to first unread (1,500 messages)");
  await inView(message(alice, /^line 1\s*$/));
  await alice.getByText("New messages", { exact: true }).waitFor();

  const seen = new Set<string>();
  const list = messageList(alice);
  await alice.setViewportSize({ width: 1280, height: 3000 });
  while (!seen.has(`line ${LINES}`)) {
    const shown = await list.evaluate(async (box) => {
      await new Promise(requestAnimationFrame);
      const rows = [...box.querySelectorAll<HTMLElement>(".markdown")].filter((row) => row.checkVisibility({ visibilityProperty: true }));
      // Steps overlap, since a leap into rows that are not measured yet lands only near its aim.
      rows.at(rows.length / 2)?.scrollIntoView();
      return rows.map((row) => row.textContent.trim());
    });
    assert(shown.length < 200, "only rows near the viewport are in the page");
    const from = lines.indexOf(shown[0] ?? "");
    assert.deepEqual(shown, lines.slice(from, from + shown.length));
    for (const text of shown) seen.add(text);
  }
  assert.deepEqual([...seen], lines);
  await alice.setViewportSize({ width: 1280, height: 800 });
});

test("search filters by room, person and date, and leads to the message", async () => {
  await server.send("bob", short, "a Café on line 700");
  await openRoom(alice, short);
  await alice.keyboard.press("Control+Shift+F");
  await alice.getByLabel("Words to find").fill("line 700");
  await alice.keyboard.press("Enter");
  await eventually(() => texts(alice), ["a Café on line 700", "line 700"]);
  await inspect(alice, "search");
  await alice.getByLabel("On or before").fill("2001-01-01");
  await alice.getByText("No message matches").waitFor();
  await alice.getByLabel("On or before").fill("2999-01-01");
  await alice.getByLabel("From").fill("@bob");
  await alice.keyboard.press("Enter");
  await eventually(() => texts(alice), ["a Café on line 700"]);
  await alice.getByLabel("From").fill("");
  await alice.getByRole("combobox", { name: "In", exact: true }).selectOption({ label: "long" });
  await eventually(() => texts(alice), ["line 700"]);
  await alice.getByRole("link", { name: "Go to message" }).click();
  await messageList(alice).waitFor();
  await inView(message(alice, "line 700"));
});

test("a permalink opens for another member, who keeps their place as older and newer messages come", async () => {
  await actOn(message(alice, "line 700"), "Copy link");
  await bob.goto(await alice.evaluate(() => navigator.clipboard.readText()));
  await inView(message(bob.locator(".linked"), "line 700"));

  const held = new Promise<Route>((resolve) => bob.context().route(/before=\d+&limit=200/, resolve, { times: 1 }));
  const list = messageList(bob);
  // For a moment after a jump, the list returns to its target whenever it measures a row.
  await eventually(() => list.evaluate(scrollAndSettle, 0), 0);
  await inView(message(bob, "line 641"));
  await (await held).continue();
  await eventually(() => list.evaluate((box) => box.scrollTop > 0), true);
  await say(alice, "the newest");
  await inView(message(alice, "the newest"));
  await inView(message(bob, "line 641"));
  await press(bob, /new messages$/);
  await inView(message(bob, "the newest"));
});

test("a phone shows the rooms or one of them, and a thread covers its room", async () => {
  await bob.getByRole("link", { name: "Back to rooms" }).tap();
  await roomLink(bob, "short").tap();
  await gone(roomLink(bob, "short"));
  await composer(bob).fill("from a phone");
  await bob.getByRole("button", { name: "Send" }).tap();
  await message(bob, "from a phone").tap();
  await bob.getByRole("button", { name: "Reply in thread" }).tap();
  await bob.getByRole("complementary", { name: "Thread" }).waitFor();
  await gone(messageList(bob));
  await inspect(bob, "phone-thread");
  assert.equal(await bob.evaluate(() => document.documentElement.scrollWidth), NARROW.width);
});

test("a list follows new messages when the phone is turned, and stops when the reader scrolls up", async () => {
  const room = await server.room("wordy", "carol", "bob");
  await server.cli(
    "carol",
    ["send", room, "--lines"],
    lines
      .slice(0, 50)
      .map((line) => `${line} ${"and so on ".repeat(20)}`)
      .join("\n"),
  );
  await openRoom(bob, room);
  await inView(message(bob, "line 50 "));
  for (const viewport of [{ width: NARROW.height, height: NARROW.width }, NARROW]) {
    await bob.setViewportSize(viewport);
    await server.send("carol", room, `at ${viewport.width}`);
    await inView(message(bob, `at ${viewport.width}`));
  }

  await composer(bob).fill("a\ntall\ndraft");
  await composer(bob).pressSequentially(" grows", { delay: 30 });
  await message(bob, `at ${NARROW.width}`).evaluate(async (row) => {
    await new Promise(requestAnimationFrame);
    document.querySelector("textarea")?.style.setProperty("height", "0");
    row.style.paddingTop = "30px";
  });
  await server.send("carol", room, "after the composer shrank");
  await inView(message(bob, "after the composer shrank"));

  await bob.mouse.move(200, 300);
  await eventually(() => bob.mouse.wheel(0, -300).then(() => bob.getByRole("button", { name: "Jump to latest" }).isVisible()), true);
  await server.send("carol", room, "out of sight");
  await press(bob, "1 new message");
  await inView(message(bob, "out of sight"));
});

test("the keyboard alone switches rooms, starts a DM and acts on messages", async () => {
  const { keyboard } = alice;
  const focused = () =>
    alice.evaluate(() => document.activeElement?.querySelector(".markdown")?.textContent?.trim() ?? document.activeElement?.ariaLabel);
  await keyboard.press("Control+k");
  await alice.getByRole("option", { name: "@carol" }).waitFor();
  await inspect(alice, "switcher");
  await keyboard.type("car");
  await alice.getByRole("option", { name: "@carol", selected: true }).waitFor();
  await keyboard.press("Enter");
  await eventually(focused, "Message @carol");
  await keyboard.type("first\nsecond\n");
  await eventually(() => texts(alice), ["first", "second"]);

  await keyboard.press("Shift+Tab");
  await eventually(focused, "second");
  await keyboard.press("ArrowUp");
  await eventually(focused, "first");
  await keyboard.press("p");
  await message(alice, "first").getByText("Pinned").waitFor();
  await keyboard.press("t");
  await eventually(focused, "Reply in the thread");
  await keyboard.press("Escape");
  await eventually(focused, "Message @carol");

  await keyboard.press("Alt+Shift+ArrowDown");
  await eventually(focused, "Message short");
  await server.send("carol", short, "read me out");
  await alice.locator("[aria-live]").getByText("Carol (@carol): read me out").waitFor({ state: "attached" });
  await keyboard.press("Control+/");
  await alice.getByRole("dialog", { name: "Keyboard shortcuts" }).waitFor();
  await inspect(alice, "shortcuts");
  await keyboard.press("Escape");
  await eventually(focused, "Message short");
});

test("notifications are opt-in, and say nothing of the message unless asked to", async () => {
  const shown = () => notices(alice);
  await openRoom(alice, short);
  await server.send("carol", long, "@alice, while they are off");
  await eventually(() => counts(alice, "long"), ["1 mention", "1 unread"]);
  await preferNotices(alice, /^On Says/);
  assert.deepEqual(await shown(), []);
  await server.send("carol", short, "@alice, in the room that you are reading");
  await server.send("carol", long, "@alice, the password is swordfish");
  await eventually(shown, ["Parley: You have a new message."]);
  await preferNotices(alice, /preview/);
  const last = await server.send("carol", long, "@alice, lunch?");
  await eventually(shown, ["Carol (@carol): @alice, lunch?"]);
  await server.cli("carol", ["edit", long, last, "@alice, dinner?"]);
  await eventually(shown, []);
  const mistake = await server.send("carol", long, "@alice, wrong room");
  await eventually(shown, ["Carol (@carol): @alice, wrong room"]);
  await server.cli("carol", ["delete", long, mistake]);
  await eventually(shown, []);
});

test("a room that a panel covers is not being read", async () => {
  const room = await server.room("covered", "carol", "bob");
  const root = await server.send("carol", room, "a thread starts here");
  await bob.context().grantPermissions(["notifications"]);
  await bob.goto("/");
  await preferNotices(bob, /preview/);
  await openRoom(bob, room);
  await message(bob, "a thread starts here").waitFor();
  const unread = () => bob.locator(".sidebar-link", { hasText: "covered" }).locator(".count").allTextContents();
  await eventually(unread, []);

  await bob.clock.install();
  await bob.goto(`/rooms/${room}?thread=${root}`);
  await message(bob.getByRole("complementary"), "a thread starts here").waitFor();
  await server.send("carol", room, "@bob, behind the panel");
  await eventually(() => notices(bob), ["Carol (@carol): @bob, behind the panel"]);
  await bob.clock.runFor(1000);
  assert.deepEqual(await unread(), ["@1", "1"]);
  await press(bob, "Close thread");
  await eventually(unread, []);
});

test("a chosen theme overrides the system's, and is remembered", async () => {
  const background = () => alice.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await choose(alice, /^Account of/, "Theme and notifications");
  await inspect(alice, "preferences");
  const light = await background();
  await alice.getByLabel("Dark").check();
  await eventually(async () => (await background()) === light, false);
  const dark = await background();
  await alice.reload();
  await eventually(background, dark);
});
