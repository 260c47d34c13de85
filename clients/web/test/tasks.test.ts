// Tasks between people and agents, in one domain and with a partner.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { MARKUP, staysText } from "./rig/hostile.ts";
import {
  askAs,
  choose,
  confirm,
  createRoom,
  dialog,
  eventually,
  gone,
  inspect,
  messageList,
  openRoom,
  press,
  roomLink,
  signIn,
  startBrowser,
} from "./rig/index.ts";
import { startPartners } from "./rig/partners.ts";
import { CODENAME_HARNESS, published } from "./rig/sealed.ts";

const browser = await startBrowser();
const [a, b] = await startPartners("alice,carol", "bob,dana");
const [alice, carol, bob] = await Promise.all([signIn(browser, a, "alice"), signIn(browser, a, "carol"), signIn(browser, b, "bob")]);
const room = await a.room("launch", "alice", "carol");

const recipients = (page: Page) => page.getByRole("list", { name: "Recipients" });
const stands = (page: Page, state: string) => recipients(page).getByText(state, { exact: true }).waitFor();
const timeline = (page: Page) => page.getByRole("list", { name: "Timeline" });
const deeds = async (page: Page) => (await page.locator(".task-deed").allTextContents()).map((text) => text.replace(/\s+/g, " ").trim());
const inbox = (page: Page, group: string) => page.getByRole("list", { name: group });
const waiting = (page: Page, count: number) =>
  eventually(() => roomLink(page, "Tasks").locator(".count").allTextContents(), count ? [String(count)] : []);

/** Assigns from the command line, and returns the task's ID. */
const assigned = async (...args: string[]): Promise<string> => (await a.cli("alice", ["task", "assign", ...args]))[0].task_id;

test("a task goes from a room to its result, and its text shows only once it is opened", async () => {
  await openRoom(alice, room);
  await press(alice, "Assign a task");
  await dialog(alice).getByRole("combobox", { name: "To" }).fill("car");
  await dialog(alice).getByRole("option", { name: "@carol" }).click();
  await dialog(alice)
    .locator("input[type=file]")
    .setInputFiles({ name: "brief.txt", mimeType: "text/plain", buffer: Buffer.from("brief") });
  await dialog(alice).getByRole("checkbox", { name: "An agent may answer with files" }).check();
  await inspect(alice, "task-assign");
  await confirm(alice, "Assign", { "What is to be done": `Write the notes\n\n${MARKUP}` });
  const card = alice.locator(".task-card");
  await card.getByText("Needs approval").waitFor();

  await waiting(carol, 1);
  await roomLink(carol, "Tasks").click();
  await inbox(carol, "To approve").getByRole("link", { name: "Task from @alice for you" }).click();
  await stands(carol, "Needs approval");
  await carol.getByText("An agent’s go to the whole room").waitFor();
  await inspect(carol, "task-closed");
  assert.equal(await carol.getByText("Write the notes").count(), 0);
  assert.deepEqual(await deeds(carol), ["@alice assigned it to @carol.", "a.test held it until a person accepts it."]);
  await press(carol, "Open");
  await staysText(carol, carol.getByRole("main"));
  await carol.getByRole("button", { name: "Download brief.txt" }).waitFor();
  await press(carol, "Accept");
  await press(carol, "Start");
  await stands(carol, "In progress");
  await choose(carol, "More for @carol", "Ask a question");
  await confirm(carol, "Ask", { Question: "Which version?" });
  await card.getByText("Needs a reply").waitFor();
  await inspect(alice, "task-room");
  assert.equal(await alice.getByText("made a change").count(), 0);

  await card.getByRole("link", { name: "Write the notes" }).click();
  await press(alice, "Reply");
  await confirm(alice, "Reply", { Reply: "The second." });
  await timeline(carol).getByText("The second.").waitFor();
  await press(carol, "Start");
  await press(carol, "Report progress");
  await confirm(carol, "Report progress", { Progress: "Half done." });
  await timeline(alice).getByText("Half done.").waitFor();
  await press(carol, "Complete");
  await dialog(carol)
    .locator("input[type=file]")
    .setInputFiles({ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("notes") });
  await confirm(carol, "Complete", { Result: "Here they are." });
  await alice.locator(".task-result").getByRole("button", { name: "Download notes.txt" }).waitFor();
  await eventually(
    async () => (await deeds(alice)).slice(2),
    [
      "@carol opened it. That is no proof that it was read.",
      "@carol accepted it.",
      "@carol started work.",
      "@carol asked a question.",
      "@alice replied.",
      "@carol started work.",
      "@carol reported progress.",
      "@carol completed it.",
    ],
  );
  await inspect(alice, "task-done");
  await waiting(carol, 0);
});

test("an answer that does not fit its schema is refused with the reason, and one that fits closes the task", async () => {
  await alice.goto("/tasks/board");
  await press(alice, "Assign a task");
  await dialog(alice).getByRole("combobox", { name: "To" }).fill("carol");
  await dialog(alice).getByLabel("Needs an answer").check();
  const schema = { type: "object", properties: { seats: { type: "integer", maximum: 9 } }, required: ["seats"] };
  await confirm(alice, "Assign", { "What is to be done": "How many seats?", "JSON Schema": JSON.stringify(schema) });
  await stands(alice, "Needs approval");

  await carol.goto(alice.url());
  await press(carol, "Accept");
  await press(carol, "Answer");
  await dialog(carol).getByLabel("seats").fill("12");
  await press(dialog(carol), "Complete");
  await dialog(carol).getByRole("alert").getByText("does not fit").waitFor();
  await inspect(carol, "task-answer");
  await confirm(carol, "Complete", { seats: "8" });
  await stands(alice, "Completed");
  await press(alice, "Open");
  await alice.locator(".task-result").getByText('"seats": 8').waitFor();
});

test("a result that its recipient contradicts is stuck until the assigner resolves it", async () => {
  const task = await askAs<{ room_id: string; event_id: string }>(carol, "GET", `/v1${new URL(carol.url()).pathname}`);
  const failure = { type: "task.fail", key: "contradiction", target: task.event_id, content: { fence: 1 } };
  await askAs(carol, "POST", `/v1/rooms/${task.room_id}/events`, failure);
  await waiting(alice, 1);
  await roomLink(alice, "Tasks").click();
  await press(inbox(alice, "Stuck"), "Resolve");
  await dialog(alice).getByLabel("Keep the recipient’s result").check();
  await inspect(alice, "task-resolve");
  await confirm(alice, "Resolve");
  await timeline(carol).getByText("chose to keep the recipient’s result").waitFor();
  await waiting(alice, 0);
});

test("the inbox settles a conflict, and a task is handed off and canceled", async () => {
  const ids = [];
  for (const type of ["deploy", "revert"]) ids.push(await assigned("carol", type, "--room", room, "--type", type, "--write", "repo:main"));
  const [kept, declined] = ids;
  await assigned("carol", "Left waiting");
  await carol.goto("/tasks");
  for (const title of ["Deploy task", "Revert task"])
    await press(inbox(carol, "To approve").getByRole("listitem").filter({ hasText: title }), "Accept");
  const conflict = carol.getByRole("region", { name: "Conflict over repo:main" });
  await conflict.getByLabel(`Release ${declined}`).check();
  await conflict.getByLabel(`Release ${kept}`).check();
  await inspect(carol, "task-inbox");
  await press(conflict, "Release 1 and decline 1");
  await gone(conflict);
  await alice.goto("/tasks/board");
  await alice.getByRole("region", { name: "Finished lately" }).getByText("Declined").waitFor();
  await inspect(alice, "task-board");
  await press(alice, "Open those that I assigned");
  await alice.getByRole("region", { name: "Needs a person" }).getByRole("link", { name: "Left waiting" }).waitFor();

  await inbox(carol, "To do").getByRole("link", { name: "Deploy task" }).click();
  await choose(carol, "More for @carol", "Hand off");
  await dialog(carol).getByRole("combobox", { name: "To" }).fill("alice");
  await confirm(carol, "Hand off");
  await alice.goto(`/tasks/${kept}`);
  await stands(alice, "Handed off");
  await press(alice, "Cancel the task");
  await confirm(alice, "Cancel the task");
  await stands(carol, "Canceled");
});

test("a meeting's action item becomes a task, and shows its state", async () => {
  const [{ room_id }] = await a.cli("alice", ["meeting", "create", "Kickoff", "--invite", "carol"]);
  await a.cli("carol", ["room", "join", room_id]);
  await a.cli("alice", ["meeting", "action", room_id, "Book the hall", "--for", "carol"]);
  await openRoom(alice, room_id);
  const item = messageList(alice).locator(".action-item");
  await press(item, "Make it a task");
  await confirm(alice, "Assign");
  await item.getByText("Needs approval").waitFor();
  await inspect(alice, "task-meeting");
  await carol.goto((await item.getByRole("link").getAttribute("href")) ?? "");
  await press(carol, "Open");
  await carol.locator(".markdown", { hasText: "Book the hall" }).waitFor();
  await press(carol, "Decline");
  await confirm(carol, "Decline");
  await item.getByText("Declined").waitFor();
});

test("in a sealed room at a partner, browsers and the command line read one another's texts", async () => {
  for (const page of [alice, bob]) await published(page);
  const sealed = await createRoom(alice, "joint", "Sealed");
  await a.cli("alice", ["room", "add", sealed, "bob@b.test"]);
  await roomLink(bob, "joint").click();
  await press(bob, "Accept");
  await press(bob, "Assign a task");
  await dialog(bob).getByRole("combobox", { name: "To" }).fill("alice@a.test");
  await confirm(bob, "Assign", { "What is to be done": "Sign the term sheet" });
  await alice.locator(".task-card").getByRole("link").click();
  await press(alice, "Open");
  await alice.locator(".markdown", { hasText: "Sign the term sheet" }).waitFor();

  const id = await assigned("bob@b.test", "Count the shares", "--room", sealed);
  await bob.goto(`/tasks/${id}`);
  await press(bob, "Accept");
  await press(bob, "Complete");
  await confirm(bob, "Complete", { Result: "Ninety." });
  await bob.locator(".markdown", { hasText: "Count the shares" }).waitFor();
  assert.equal((await a.cli("alice", ["task", "wait", id]))[0].result.body, "Ninety.");
});

test("a task for a partner's agent that is offline has one result and its timeline after both sides restart", async () => {
  await b.addAgent("bob", "aide", CODENAME_HARNESS);
  await alice.goto("/tasks");
  await press(alice, "Assign a task");
  await dialog(alice).getByRole("combobox", { name: "To" }).fill("bob/aide@b.test");
  await confirm(alice, "Assign", { "What is to be done": "Review codename-heron" });
  await stands(alice, "Needs approval");
  await bob.goto("/tasks");
  await bob.getByRole("link", { name: "accept their conversation" }).click();
  await press(bob, "Accept");
  await roomLink(bob, "Tasks").click();
  await press(inbox(bob, "To approve"), "Accept for @bob/aide");
  await stands(alice, "Queued");

  await Promise.all([a.kill(), b.kill()]);
  await Promise.all([a.start(), b.start()]);
  b.supervise("bob");
  await alice.reload();
  await stands(alice, "Completed");
  await press(alice, "Open");
  await eventually(() => alice.locator(".task-result").allInnerTexts(), ["I read heron"]);
  await eventually(
    () => deeds(alice),
    [
      "@alice assigned it to @bob/aide@b.test.",
      "a.test held it until a person accepts it.",
      "b.test signed for it. That says nothing of the recipient.",
      "@bob@b.test External accepted it.",
      "@bob/aide@b.test Agent External has it on disk, unread.",
      "a.test released its text to the agent’s supervisor.",
      "@bob/aide@b.test Agent External started work.",
      "@bob/aide@b.test Agent External completed it.",
    ],
  );
  await inspect(alice, "task-partner");
});

test("a task along a relationship is on hold until the agent has a standing grant, which its settings give and revoke", async () => {
  const [{ relationship_id }] = await b.cli("dana", ["relationship", "propose", "bob/aide"]);
  await b.cli("bob", ["relationship", "accept", relationship_id]);
  const [{ task_id }] = await b.cli("dana", ["task", "assign", "bob/aide", "Review codename-ibis"]);
  await bob.goto("/tasks");
  await inbox(bob, "On hold").getByRole("button", { name: "Accept for @bob/aide" }).waitFor();
  await bob.goto("/settings/agents");
  const tasks = bob.getByRole("region", { name: "Tasks of @bob/aide" });
  await press(tasks, "Allow tasks");
  await inspect(bob, "task-allow");
  await confirm(bob, "Allow", { "Only of these types": "general" });
  assert.equal((await b.cli("dana", ["task", "wait", task_id]))[0].result.body, "I read ibis");
  await tasks.getByText("general").waitFor();
  await inspect(bob, "task-grant");
  await press(tasks, "Revoke");
  await confirm(bob, "Revoke");
  await tasks.getByText("It works only on the tasks that you assign").waitFor();
});
