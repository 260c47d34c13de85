// One meeting from its invitation to its minutes, and what can go wrong around it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { MARKUP, OVERRIDE, staysText } from "./rig/hostile.ts";
import {
  askAs,
  choose,
  composer,
  confirm,
  dialog,
  download,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  NARROW,
  newDevice,
  openRoom,
  press,
  refusal,
  roomLink,
  say,
  signOut,
  startDemo,
} from "./rig/index.ts";
import { Passkeys } from "./rig/passkeys.ts";

const { server, browser, signIn } = await startDemo("alice", "bob");
const alice = await signIn("alice", { timezoneId: "America/New_York", permissions: ["clipboard-read", "clipboard-write"] });
const bob = await signIn("bob", { timezoneId: "Asia/Tokyo" });
const carol = await newDevice(browser, server);
let link = "";

const panel = (page: Page) => page.getByRole("complementary", { name: "Meeting" });
const told = (page: Page, text: string) => page.locator(".floor-notice").getByText(text).waitFor();
const tally = (scope: Locator) => scope.locator(".vote-option strong").allInnerTexts();

/** Fills in the open dialog, checks it, and submits it. */
async function complete(page: Page, name: string, fields: Record<string, string>, button: string) {
  for (const [label, text] of Object.entries(fields)) await dialog(page).getByLabel(label).fill(text);
  await inspect(page, `meeting-${name}`);
  await confirm(page, button);
}

async function schedule(name: string, ...flags: string[]) {
  const [{ room_id }] = await server.cli("alice", ["meeting", "create", name, ...flags]);
  return room_id as string;
}

test("a meeting is scheduled in local time, and its invitee reads it in theirs", async () => {
  await press(alice, "New meeting");
  await alice.getByLabel("Name", { exact: true }).fill("Launch review");
  await alice.getByLabel("Agenda").fill("1. Scope\n\n2) Launch\tdate \n");
  await alice.getByRole("combobox", { name: "Invite" }).fill("bob");
  await alice.getByRole("option", { name: "@bob" }).click();
  await alice.getByLabel("Starts").fill("2099-03-08T02:30");
  await press(alice, "Schedule");
  await refusal(alice, "There is no 02:30 on that day in America/New York");
  await alice.getByLabel("Starts").fill("2099-01-15T09:00");
  assert.equal(await alice.getByLabel("Ends").inputValue(), "2099-01-15T10:00");
  await complete(alice, "new", {}, "Schedule");
  await panel(alice).getByText("15 Jan 2099, 09:00 – 10:00").waitFor();
  assert.deepEqual(await panel(alice).locator(".agenda bdi").allInnerTexts(), ["Scope", "Launch date"]);

  await roomLink(bob, "Launch review").click();
  await press(bob, "Accept");
  await panel(bob).getByText("15 Jan 2099, 23:00").waitFor();
  const invitation = await download(panel(bob), "Add to calendar");
  assert.equal(invitation.name, "2099-01-15-launch-review.ics");
  assert.match(String(invitation.bytes), /DTSTART:20990115T140000Z\r\n/);
  assert.equal(
    await panel(bob)
      .getByRole("button", { name: /Manage|Call a vote|Change the floor/ })
      .count(),
    0,
  );

  await choose(panel(alice), "Manage the meeting", "Change time or agenda");
  await complete(
    alice,
    "reschedule",
    { Starts: "2020-01-15T09:00", Ends: "2099-01-15T09:30", Agenda: "Scope\nLaunch date\nOwners" },
    "Save",
  );
  await panel(bob).getByText("Owners").waitFor();
  await panel(bob)
    .getByText(/days left/)
    .waitFor();
  await press(panel(alice), "Copy link");
  await alice.getByText("Link copied").waitFor();
  link = await alice.evaluate(() => navigator.clipboard.readText());
  for (const page of [alice, bob]) await page.goto(`${page.url()}?panel=meeting`);
});

test("the link leads through sign-in to the lobby, where the chair turns away or admits", async () => {
  const passkeys = new Passkeys();
  const [{ url }] = await server.cli("alice", ["admin", "invite", "carol@example.com"]);
  await passkeys.redeem(carol, url, { "Your name": "Carol", Handle: "carol" });
  await signOut(carol);
  await say(alice, "Welcome, everyone");

  await passkeys.use(carol, async () => {
    await carol.goto(link);
    await press(carol, "Sign in with a passkey");
    await carol.getByText("You are in the lobby").waitFor();
  });
  assert.equal(await message(carol, "Welcome, everyone").count(), 0);
  await press(panel(alice), "Turn away @carol");
  await carol.getByText("You cannot see this room").waitFor();

  await carol.goto(link.slice(0, -3));
  await refusal(carol, "check that the whole link was copied");
  await inspect(carol, "meeting-bad-link");
  await carol.goto(link);
  await panel(alice).getByRole("button", { name: "Admit @carol" }).waitFor();
  await inspect(alice, "meeting-lobby");
  await press(panel(alice), "Admit @carol");
  await message(carol, "Welcome, everyone").waitFor();
});

test("out of turn, the composer says why and the message is kept until the floor is given", async () => {
  await press(panel(alice), "Start the first item");
  await panel(bob).locator("[aria-current]", { hasText: "Scope" }).waitFor();
  await choose(panel(alice), "Change the floor", "Switch to chaired");
  await told(bob, "You cannot send yet: nobody has the floor");
  await say(bob, "One thing first");
  await bob.locator(".message.pending", { hasText: "One thing first" }).getByText("You do not have the floor").waitFor();

  await bob.locator(".floor-notice").getByRole("button", { name: "Raise hand" }).press("Enter");
  await told(bob, "Your hand is up");
  await inspect(bob, "meeting-out-of-turn");
  await press(panel(alice), "Give the floor to @bob");
  await told(bob, "You have the floor");
  await told(carol, "@bob has the floor");
  await press(bob, "Send again");
  await message(carol, "One thing first").waitFor();
  await press(bob.locator(".floor-notice"), "Yield the floor");
  await told(carol, "nobody has the floor");

  await choose(panel(alice), "Change the floor", "Switch to round robin");
  await told(alice, "It is your turn");
  await say(alice, "I shall start");
  await told(carol, "it is @bob’s turn");
  await press(bob.locator(".floor-notice"), "Pass");
  await told(carol, "It is your turn");
  await choose(panel(alice), "Change the floor", "Give the floor to…");
  await dialog(alice).getByLabel("Next speaker").selectOption({ label: "@bob · Bob" });
  await complete(alice, "grant", {}, "Give the floor");
  await told(bob, "It is your turn");
  await choose(panel(alice), "Change the floor", "Switch to open floor");
  await gone(carol.locator(".floor-notice"));
});

test("a brainstorm counts its ideas, and shows them only once it closes", async () => {
  await press(panel(alice), "Start a brainstorm");
  await complete(alice, "round-new", { Prompt: "What could we cut?" }, "Start");
  await panel(bob).getByLabel("Your idea").fill("The tutorial");
  await bob.keyboard.press("Enter");
  await panel(bob).locator(".ideas").getByText("The tutorial").waitFor();

  await carol.setViewportSize(NARROW);
  await carol.reload();
  await carol.getByRole("link", { name: "Add an idea" }).waitFor();
  await inspect(carol, "meeting-phone");
  await carol.getByRole("link", { name: "A brainstorm is open" }).click();
  await carol.getByLabel("Your idea").fill("Dark mode");
  await press(carol, "Add idea");
  await panel(alice).getByText("2 ideas so far").waitFor();
  await panel(bob).getByText("2 ideas so far").waitFor();
  assert.doesNotMatch(await alice.content(), /The tutorial|Dark mode/);
  assert.doesNotMatch(await bob.content(), /Dark mode/);
  await inspect(bob, "meeting-round-open");

  await panel(bob).getByLabel("Your idea").fill("Too late");
  await press(panel(alice), "Close and reveal");
  await messageList(alice).locator(".ideas li", { hasText: "carol@" }).getByText("Dark mode").waitFor();
  await panel(carol).getByText("The tutorial").waitFor();
  await panel(bob).getByText("The round closed before you added this").waitFor();
  assert.equal(await panel(bob).getByLabel("Your idea").inputValue(), "Too late");
  await press(panel(bob), "Discard");
  await gone(alice.getByRole("button", { name: "Jump to latest" }));
});

test("a vote's tally is live, and a later ballot replaces an earlier one", async () => {
  await press(panel(alice), "Next item");
  await press(panel(alice), "Call a vote");
  await dialog(alice).getByLabel("Question").fill("When do we launch?");
  await dialog(alice).getByLabel("Options").fill("March");
  await press(alice, "Open the vote");
  await refusal(alice, "at least two options");
  await complete(alice, "vote-new", { Options: "March\nApril" }, "Open the vote");

  await messageList(bob)
    .getByRole("button", { name: /^March/ })
    .click();
  await panel(carol)
    .getByRole("button", { name: /^April/ })
    .press("Space");
  await eventually(() => tally(panel(alice)), ["1", "1"]);
  await panel(bob)
    .getByRole("button", { name: /^April/ })
    .click();
  await eventually(() => tally(messageList(alice)), ["0", "2"]);
  await panel(bob)
    .getByRole("button", { name: /^April/, pressed: true })
    .waitFor();
  await inspect(alice, "meeting-vote");
  await press(panel(alice), "Close the vote");
  await messageList(bob).getByText("came first, with 2 votes").waitFor();
  await panel(bob)
    .getByRole("button", { name: /^March/, disabled: true })
    .waitFor();
});

test("the chair passes on, outcomes are recorded, and the meeting ends in its minutes", async () => {
  await choose(panel(alice), "Manage the meeting", "Pass the chair on");
  await dialog(alice).getByLabel("New chair").selectOption({ label: "@bob · Bob" });
  await complete(alice, "chair", {}, "Pass the chair");
  await press(panel(bob), "Record a decision");
  await complete(bob, "decision", { Decision: "We launch in May" }, "Record");
  await press(panel(bob), "Delete this decision");
  await press(dialog(bob), "Delete");
  await messageList(alice).getByText("since deleted").waitFor();
  await gone(dialog(bob));

  await panel(bob).getByRole("button", { name: "Record a decision" }).press("Enter");
  await dialog(bob).waitFor();
  await bob.keyboard.type("We launch in April");
  for (const key of ["Tab", "Tab", "Enter"]) await bob.keyboard.press(key);
  await panel(carol).getByText("We launch in April").waitFor();
  await bob.locator("button:focus", { hasText: "Record a decision" }).waitFor();

  await press(panel(alice), "Add an action item");
  await dialog(alice).getByLabel("Who").selectOption({ label: "@carol · Carol" });
  await complete(alice, "action-item", { "What is to be done": "Draft the announcement", Due: "2099-02-01" }, "Add");
  await messageList(alice).getByText("Due 1 Feb 2099").waitFor();

  await choose(panel(bob), "Manage the meeting", "End the meeting");
  await complete(bob, "end", {}, "End the meeting");
  await panel(alice).getByText("Ended", { exact: true }).waitFor();
  await gone(composer(alice));
  await inspect(alice, "meeting-ended");
  await press(alice, "Read the minutes");
  await dialog(alice)
    .getByRole("row", { name: /April 2/ })
    .waitFor();
  await inspect(alice, "meeting-minutes");
  const { name, bytes } = await download(dialog(alice), "Download as Markdown");
  const text = String(bytes);
  assert.equal(name, "2020-01-15-launch-review-minutes.md");
  assert.match(text, /## 1\. Scope.*The tutorial.*## 2\. Launch date.*\| April \| 2 .*We launch in April.*@carol.*Draft the announcement/s);
  assert.doesNotMatch(text, /in May|Too late|_Draft/);
});

test("a decision and an idea can be deleted after the meeting", async () => {
  const room = await schedule("Retrospective");
  await server.cli("alice", ["meeting", "decide", room, "A rash decision"]);
  await server.cli("alice", ["meeting", "round", "open", room, "Ideas?"]);
  await server.cli("alice", ["meeting", "round", "add", room, "A rash idea"]);
  await server.cli("alice", ["room", "archive", room]);
  await openRoom(alice, `${room}?panel=meeting`);
  await panel(alice).getByText("Ended", { exact: true }).waitFor();
  for (const what of ["decision", "idea"]) {
    await press(panel(alice), `Delete this ${what}`);
    await press(dialog(alice), "Delete");
    await eventually(() => alice.getByText(`A rash ${what}`).count(), 0);
  }
});

test("a meeting archives itself at its end, and its link then says so", async () => {
  const room = await schedule("Stand-up");
  await openRoom(alice, `${room}?panel=meeting`);
  await composer(alice).waitFor();
  const [{ link }] = await server.cli("alice", ["meeting", "show", room]);
  // A slow machine may deliver the request after the end that it names, which the server refuses.
  await eventually(async () => {
    const content = { start: "2020-01-01T00:00:00Z", end: new Date(Date.now() + 1500), agenda: [] };
    await askAs(alice, "POST", `/v1/rooms/${room}/events`, { type: "meeting.schedule", key: randomUUID(), content });
  }, undefined);
  await panel(alice).getByText("Ended", { exact: true }).waitFor();
  await gone(composer(alice));
  await bob.goto(link);
  await bob.getByText("This meeting has ended").waitFor();
});

test("hostile text stays text, and an override in a one-line field is refused with the reason", async () => {
  const line = `${MARKUP} ${"W".repeat(900)}`;
  const note = `${MARKUP} [x](javascript:alert(3)) ${OVERRIDE}gnp.exe ${"W".repeat(2000)}`;
  const room = await schedule(MARKUP, "--agenda", line);
  await server.cli("alice", ["meeting", "decide", room, note]);
  await server.cli("alice", ["meeting", "round", "open", room, note]);
  await server.cli("alice", ["meeting", "round", "add", room, note]);
  await openRoom(alice, `${room}?panel=meeting`);
  await press(panel(alice), "Call a vote");
  await dialog(alice).getByLabel("Question").fill(`${OVERRIDE}${line}`);
  await dialog(alice).getByLabel("Options").fill(`${line}\nNo`);
  await press(alice, "Open the vote");
  await refusal(alice, "text-direction character");
  await dialog(alice).getByLabel("Question").fill(line);
  await press(alice, "Open the vote");
  await messageList(alice).locator(".vote").waitFor();
  await staysText(alice, alice.getByRole("main"));
  await inspect(alice, "meeting-hostile");
  await press(panel(alice), "Minutes");
  await staysText(alice, dialog(alice));
});

test("in a sealed meeting, a browser and the command line read each other's words", async () => {
  await openRoom(alice, await schedule("Elsewhere"));
  await press(alice, "New meeting");
  await dialog(alice).getByRole("radio", { name: "Sealed" }).check();
  await dialog(alice).getByLabel("Name", { exact: true }).fill("Board");
  await complete(alice, "new-sealed", { Agenda: "The merger" }, "Schedule");
  await panel(alice).getByText("The merger").waitFor();
  const room = decodeURIComponent(/r_c3_[^?/]+/.exec(alice.url())?.[0] ?? "");
  await server.cli("alice", ["meeting", "admit", room, "bob"]);
  await openRoom(bob, `${room}?panel=meeting`);
  await panel(bob).getByText("Chair", { exact: true }).waitFor();

  await server.cli("alice", ["meeting", "round", "open", room, "Which price?"]);
  await panel(bob).getByText("Which price?").waitFor();
  await panel(bob).getByText("The merger").waitFor(); // The chair's browser has said it again.
  await panel(bob).getByLabel("Your idea").fill("Nine million");
  await press(panel(bob), "Add idea");
  await panel(alice).getByText("1 idea so far").waitFor();
  await press(panel(alice), "Close and reveal");
  await panel(alice).getByText("Nine million").waitFor();
  await server.cli("alice", ["meeting", "decide", room, "We offer nine"]);
  await messageList(bob).getByText("We offer nine").waitFor();
  await press(panel(bob), "Minutes");
  await dialog(bob).getByText("Nine million").waitFor();
});
