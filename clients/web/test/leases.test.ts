// A lease in its person's browser: what it asks for, why a call was allowed, and its end.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MARKUP, OVERRIDE, staysText } from "./rig/hostile.ts";
import { approve, choose, confirm, dialog, eventually, gone, inspect, press, startDemo } from "./rig/index.ts";

const { server, signIn } = await startDemo("alice");
const alice = await signIn("alice");

const mission = {
  objective: "Book a call with the sender of this thread",
  allow: [{ action: "mail:read", resource: { thread: "t1" } }, { action: "calendar:invite" }, { action: "mail:send" }],
  deny: [{ action: "mail:delete" }],
  require_approval: [{ action: "mail:send" }],
  bind: [{ action: "calendar:invite", field: "attendee", from: { action: "mail:read", pointer: "/from" } }],
};

const start = async (objective: string): Promise<string> =>
  (await server.cli("alice", ["lease", "start", "-"], JSON.stringify({ ...mission, objective })))[0].lease_id;

/** Makes a call, and returns its exit code: 0 if it ran, 1 if it was denied, 3 if it asked. */
const call = (lease: string, action: string, resource: object, result = "") =>
  server.run("alice", "lease", "run", lease, action, "--resource", JSON.stringify(resource), "--", "echo", result).then(
    () => 0,
    (error) => error.code,
  );

async function end(button: string, state: string) {
  await press(alice, button);
  await confirm(alice, button);
  await alice.getByRole("region", { name: "Summary" }).getByText(state, { exact: true }).waitFor();
}

test("a person answers a lease's requests, traces a call to their approval, and ends the lease", async () => {
  const [lease, other] = [await start(mission.objective), await start("Tidy the calendar")];
  const invite = (attendee: string) => call(lease, "calendar:invite", { attendee });
  const letter = { to: `eve${OVERRIDE}@example.net`, text: MARKUP };
  assert.equal(await call(lease, "mail:read", { thread: "t1" }, '{"from": "dana@example.com"}'), 0);
  assert.deepEqual(
    [await invite("dana@example.com"), await invite("frank@example.org"), await call(lease, "mail:send", letter)],
    [0, 3, 3],
  );

  await alice.getByRole("link", { name: "Leases 2 waiting on you" }).waitFor();
  await choose(alice, /^Account of/, "Leases");
  await alice.getByText("2 requests").waitFor();
  await inspect(alice, "leases");
  await alice.getByRole("link", { name: mission.objective }).click();
  const delta = alice.getByRole("article", { name: "Request for calendar:invite" });
  const once = alice.getByRole("article", { name: "Request for mail:send" });
  await eventually(() => delta.getByRole("listitem").allInnerTexts(), ['attendee = "frank@example.org"']);
  await alice.getByRole("list", { name: "Calls" }).waitFor();
  await staysText(alice, once);
  await inspect(alice, "lease");

  await press(once, "Decline");
  await gone(once);
  await press(delta, "Approve");
  await approve(alice, "frank@example.org");
  await gone(dialog(alice));
  await gone(delta);
  await gone(alice.getByRole("link", { name: /^Leases.*waiting on you/ }));
  assert.deepEqual([await invite("frank@example.org"), await call(lease, "mail:send", letter)], [0, 1]);

  const calls = alice.getByRole("list", { name: "Calls" }).getByRole("listitem");
  await eventually(() => calls.count(), 6);
  await calls.filter({ hasText: "dana@example.com" }).getByRole("link", { name: "Why?" }).click();
  const lineage = alice.getByRole("list", { name: "Lineage" });
  await eventually(
    () => lineage.getByRole("heading").allInnerTexts(),
    ["The call", "A result gave calendar:invite its resource", "You approved the mission"],
  );
  await lineage.getByText(mission.objective).first().waitFor();
  await inspect(alice, "lease-why");

  await alice.getByRole("link", { name: "Back to the lease" }).click();
  await end("Complete", "completed");
  await alice.goto(`/leases/${other}`);
  await end("Revoke", "revoked");
  assert.deepEqual([await invite("dana@example.com"), await call(other, "mail:read", { thread: "t1" })], [1, 1]);
});
