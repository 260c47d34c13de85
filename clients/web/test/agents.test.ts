// An agent behind a real supervisor, as its owner, a colleague and an administrator see it.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  actOn,
  choose,
  composer,
  confirm,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  openRoom,
  press,
  refusal,
  say,
  startDemo,
} from "./rig/index.ts";

const HARNESS = `#!/bin/bash
read -r turn
case "\${turn%%\\"earlier\\"*}" in
  *ponder*) sleep 600 ;;
  *stumble*) exit 1 ;;
esac
broker=\${ANTHROPIC_BASE_URL#http://}
exec 3<>"/dev/tcp/\${broker/://}"
if [[ \${turn%%\\"earlier\\"*} == *splurge* ]]; then
  ask='{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}'
  printf 'POST /v1/messages HTTP/1.0\\r\\nX-Api-Key: %s\\r\\nContent-Length: %d\\r\\n\\r\\n%s' "$ANTHROPIC_API_KEY" \${#ask} "$ask" >&3
  read -r status <&3
  exit 1
fi
printf 'POST /v1/subagents HTTP/1.0\\r\\nX-Api-Key: %s\\r\\nContent-Length: 17\\r\\n\\r\\n{"name":"linter"}' "$ANTHROPIC_API_KEY" >&3
read -r status <&3
echo '{"body": "Looks safe to me.", "subagent": "linter"}'
`;

// Alice administers the domain and owns the rooms. The agent is Bob's.
const { server, signIn } = await startDemo("alice", "bob");
const alice = await signIn("alice");
const bob = await signIn("bob");
const room = await server.room("backend", "alice", "bob");
const otherRoom = await server.room("releases", "alice", "bob");

const card = bob.getByRole("article", { name: "@bob/reviewer" });
const grant = card.getByRole("region", { name: "in backend" });
const grants = async () => (await server.cli("bob", ["agent", "status", "reviewer"]))[0].grants;
const mention = (text: string) => server.send("alice", room, `@bob/reviewer ${text}`);

async function explain(event: string, explanation: string) {
  await bob.getByLabel("Link to the message").fill(` ${server.url}/rooms/${room}?at=${encodeURIComponent(event)} `);
  await press(bob, "Explain");
  await explained(explanation);
}

const explained = (text: string) => bob.getByRole("list", { name: "Answer for @bob/reviewer" }).getByText(text).waitFor();

test("an agent added from a terminal replaces the empty page, and comes online with its supervisor", async () => {
  await bob.goto("/settings/agents");
  await bob.getByText("parley agent add reviewer").waitFor();
  await inspect(bob, "agents-empty");
  // A subagent needs a model to be configured. This one is never called.
  const model = ["--provider-url", server.url, "--model", "unused", "--key-stdin"];
  await server.addAgent("bob", "reviewer", HARNESS, model, "key");
  await card.getByText("Offline").waitFor();
  await card.getByText("its key is in a file").waitFor();
  server.supervise("bob");
  await card.getByText("Online").waitFor();
});

test("a mention says so if no supervisor runs its agent", async () => {
  const quiet = await server.room("quiet", "alice");
  await server.run("alice", "agent", "add", "idle", "--harness", "exec", "--", "/bin/true");
  await server.run("alice", "agent", "allow", "idle", "--room", quiet);
  await openRoom(alice, quiet);
  await say(alice, "@alice/idle are you there?");
  const hint = alice.getByText("@alice/idle is offline. It gets this when you start parley supervisor.");
  await hint.waitFor();
  await inspect(alice, "agents-offline");
  await say(alice, "never mind");
  await gone(hint);
});

test("the form's defaults are the server's, and a grant is changed without losing its other terms", async () => {
  await press(card, "Allow in a room");
  await dialog(bob).getByRole("combobox", { name: "Room" }).selectOption({ label: "backend" });
  await confirm(bob, "Allow");
  await server.run("bob", "agent", "allow", "reviewer", "--room", otherRoom);
  const [first, usual] = await grants();
  assert.deepEqual([first.room_id, first.budget, first.actions], [room, usual.budget, usual.actions]);

  await press(grant, "Change");
  await bob.getByLabel("Only those that I choose").check();
  await bob.getByLabel("Spend, in US dollars").fill("2.5");
  await press(bob, "Replace the grant");
  await refusal(bob, "at least one member");
  await bob.getByRole("checkbox", { name: "@bob" }).check();
  await bob.getByRole("checkbox", { name: "releases" }).check();
  await bob.getByLabel("Write without being mentioned").check();
  await inspect(bob, "agents-allow");
  await confirm(bob, "Replace the grant");
  await grant.getByText("of US$2.50").waitFor();
  await grant.getByText("@bob", { exact: true }).waitFor();
  await explain(await mention("may I?"), "does not let this sender wake it");

  await press(grant, "Change");
  await bob.getByRole("checkbox", { name: "@alice" }).check();
  await confirm(bob, "Replace the grant");
  const [{ budget, senders, sinks, actions, expires_at }] = await grants();
  assert.deepEqual(
    [budget, senders.length, sinks, actions, expires_at],
    [{ ...first.budget, spend_micros: 2_500_000 }, 2, [otherRoom], ["wake", "speak"], first.expires_at],
  );
});

test("a mention typed in the browser is answered in its thread, plainly by an agent", async () => {
  await openRoom(alice, room);
  await composer(alice).pressSequentially("@bob/r");
  await alice.getByRole("option", { name: "@bob/reviewer" }).click();
  await say(alice, `${await composer(alice).inputValue()}is this migration safe?`);
  await message(alice, "migration").getByRole("link", { name: "1 reply" }).click();
  const label = message(alice.getByRole("complementary", { name: "Thread" }), "Looks safe").locator(".message-label");
  assert.match(await label.innerText(), /Agent\s+owned by Bob\s+bob\/reviewer@.*Sandboxed.*subagent linter/s);
  const failed = await mention("stumble");
  const link = alice.locator(".notice", { hasText: "did not answer: its harness failed" }).getByRole("link");
  assert.equal(new URL((await link.getAttribute("href")) ?? "", server.url).searchParams.get("at"), failed);
  await inspect(alice, "agents-thread");
});

test("a running turn is canceled, and the latest turns lead to their messages", async () => {
  await mention("ponder this");
  const running = card.getByRole("list", { name: "Running turns" });
  await running.getByText("ponder this").waitFor();
  await card.getByText("Latest turns").click();
  const latest = card.getByRole("list", { name: "Latest turns" });
  await latest.getByText("The agent answered.").waitFor();
  await grant.getByText("3 of 2,000").waitFor();
  await card.getByRole("heading", { name: "reviewer" }).scrollIntoViewIfNeeded();
  await inspect(bob, "agents-page");
  await press(running, "Cancel");
  await latest.getByText("its owner canceled the turn").waitFor();
  await gone(running);
  await latest.getByRole("link", { name: "migration" }).click();
  await actOn(message(bob, "stumble"), "Why did it not wake?");
  await explained("its harness failed");
  await bob.getByLabel("Link to the message").fill(`${server.url}/rooms/${room}`);
  await press(bob, "Explain");
  await refusal(bob, "not the link of a message");
  await inspect(bob, "agents-why");
});

test("a mention waits while the owner has paused the agent or an administrator has stopped them all", async () => {
  await press(card, "Pause");
  await card.getByText("Paused", { exact: true }).waitFor();
  await explain(await mention("while paused"), "its owner has paused it");
  await press(card, "Resume");
  await explained("The agent answered.");

  await alice.goto("/admin/agents");
  await press(alice, "Stop all");
  await confirm(alice, "Stop all agents");
  await alice.getByText("All agents are stopped").waitFor();
  await inspect(alice, "agents-admin");
  await explain(await mention("while stopped"), "an administrator has stopped all agents");
  const banner = bob.getByText("Mentions wait until they are resumed");
  await banner.scrollIntoViewIfNeeded();
  await inspect(bob, "agents-stopped");
  await press(alice, "Resume");
  await explained("The agent answered.");
  await gone(banner);
});

test("in a meeting it raises its hand and answers with the floor, and is not offered as chair or guest", async () => {
  const [{ room_id: meeting }] = await server.cli("bob", ["meeting", "create", "Review", "--floor", "chaired"]);
  await server.run("bob", "agent", "allow", "reviewer", "--room", meeting);
  await openRoom(bob, meeting);
  await say(bob, "@bob/reviewer your view?");
  await bob.getByRole("img", { name: "Hand raised" }).waitFor();
  await inspect(bob, "agents-meeting");
  await press(bob, "Give the floor to @bob/reviewer");
  await message(bob, "your view").getByRole("link", { name: "1 reply" }).waitFor();
  await choose(bob, "Manage the meeting", "Pass the chair on");
  await dialog(bob).getByText("Nobody else is in the meeting yet").waitFor();
  await confirm(bob, "Cancel");
  await choose(bob, "Manage the meeting", "Invite people");
  await dialog(bob).getByRole("option", { name: "@alice" }).waitFor();
  assert.equal(await dialog(bob).getByRole("option").count(), 1);
});

test("a grant with too little left for a turn says so", async () => {
  await server.run("bob", "agent", "allow", "reviewer", "--room", otherRoom, "--tokens", "1");
  await bob.goto("/settings/agents");
  await card.getByText(/0 of 1$/).waitFor();
  assert.equal(await card.getByText("too little for a turn").count(), 0);
  await server.run("alice", "send", otherRoom, "@bob/reviewer splurge");
  await card.getByText("too little for a turn").waitFor();
});

test("it leaves by a room owner's ban, a revoked grant, or its removal", async () => {
  await bob.goto("/settings/devices");
  await bob.getByRole("listitem").filter({ hasText: "reviewer" }).getByText("Agent", { exact: true }).waitFor();
  await bob.goto("/settings/agents");
  await grant.waitFor();
  await alice.goto(`/rooms/${room}/settings/members`);
  await alice.getByRole("listitem").filter({ hasText: "@bob/reviewer" }).getByText("owned by @bob").waitFor();
  await inspect(alice, "agents-roster");
  await press(alice, "Manage @bob/reviewer");
  await eventually(() => alice.getByRole("menuitem").allInnerTexts(), ["Remove", "Ban"]);
  await alice.getByRole("menuitem", { name: "Ban" }).click();
  await confirm(alice, "Ban");
  await gone(grant);

  const other = card.getByRole("region", { name: "in releases" });
  await press(other, "Revoke");
  await confirm(bob, "Revoke");
  await gone(other);
  assert.equal((await grants()).length, 1);
  await press(card, "Remove");
  await confirm(bob, "Remove");
  await bob.getByText("You have no agents yet").waitFor();
});
