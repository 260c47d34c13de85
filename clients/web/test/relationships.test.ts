// Relationships and elevations, as each of the people involved sees them.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { arrange } from "../src/relationships/graph.ts";
import { approve, confirm, dialog, eventually, gone, inspect, press, startDemo, visit } from "./rig/index.ts";

// Alice administers the domain, and Carol audits it.
const { server, signIn } = await startDemo("alice", "bob", "carol");
await server.cli("alice", ["admin", "roles", "carol", "auditor"]);
const room = await server.room("general", "alice", "bob", "carol");
const [alice, bob] = [await signIn("alice"), await signIn("bob")];

test("the picture gives everyone a place of their own, also in a circle", () => {
  const { places } = arrange(["ab", "ac", "bc", "xy", "yx"].map(([from = "", to = ""]) => ({ from, to })));
  assert.deepEqual(Object.fromEntries([...places].map(([who, { column }]) => [who, column])), { a: 0, b: 1, c: 1, x: 0, y: 1 });
  assert.equal(new Set([...places.values()].map((place) => JSON.stringify(place))).size, 5);
});

test("a relationship is proposed, accepted with a passkey, renewed and left", async () => {
  await server.cli("bob", ["relationship", "propose", "carol", "--type", "review", "--resource", "repo:api/*"]);
  await visit(alice, "/settings/relationships");
  await press(alice, "Propose");
  await dialog(alice).getByRole("combobox", { name: "Who takes the tasks" }).fill("bob");
  await dialog(alice).getByRole("option", { name: /@bob/ }).click();
  await dialog(alice).getByLabel("Types of task").fill("review, triage");
  await inspect(alice, "relationships-propose");
  await confirm(alice, "Propose");

  const card = (page: Page) => page.locator(".relationships").getByRole("listitem", { name: "@alice supervises @bob" });
  await visit(bob, "/settings/relationships");
  await card(bob).getByText("10 tasks at a time: review, triage").waitFor();
  await press(card(bob), "Accept");
  await approve(bob);
  await gone(dialog(bob));
  await press(card(alice), "Renew");
  await dialog(alice).getByLabel("Tasks at a time").fill("3");
  await confirm(alice, "Propose");
  await card(bob).getByText("3 tasks at a time: review, triage").waitFor();
  await bob.getByRole("img", { name: "3 relationships, as in the list" }).waitFor();
  await inspect(bob, "relationships-graph");

  await press(card(bob), "Leave");
  await confirm(bob, "Leave");
  await eventually(() => card(bob).count(), 0);
  await bob.getByText("2 relationships ended in the last 30 days").waitFor();
});

test("breaking the glass is announced, approved by two, used and reviewed", async () => {
  await visit(alice, "/");
  await visit(bob, "/settings/elevations");
  await press(bob, "Ask");
  await dialog(bob).getByRole("combobox", { name: "Action" }).selectOption("room.archive");
  await dialog(bob).getByRole("combobox", { name: "Room" }).selectOption(room);
  await dialog(bob).getByLabel("Reason").fill("Secrets were pasted there");
  await dialog(bob)
    .getByRole("radio", { name: /^Break the glass/ })
    .check();
  await inspect(bob, "elevations-request");
  await confirm(bob, "Ask");

  await alice.getByText("@bob asks to break the glass.").waitFor();
  await alice.getByRole("link", { name: "See elevations" }).click();
  await press(alice, "Approve");
  await approve(alice);
  await gone(dialog(alice));
  const [{ elevation_id }] = await server.cli("carol", ["elevation", "list"]);
  await server.cli("carol", ["elevation", "approve", elevation_id]);
  await alice.getByText("The glass was broken for @bob").waitFor();

  await press(bob, "Use it to archive #general");
  await confirm(bob, "Use it");
  assert.equal((await server.cli("bob", ["room", "show", room]))[0].state, "archived");

  await alice.getByRole("button", { name: "Review", exact: true }).waitFor();
  await inspect(alice, "elevations-list");
  await press(alice, "Review");
  await dialog(alice).getByText("used to archive #general").waitFor();
  await dialog(alice).getByRole("radio", { name: "It was justified" }).check();
  await dialog(alice).getByLabel("Note").fill("The keys were real");
  await press(dialog(alice), "Record the review");
  await approve(alice);
  await gone(dialog(alice));
  await alice.getByText("Justified, says @alice: The keys were real").waitFor();
  await gone(alice.getByText("The glass was broken"));
});
