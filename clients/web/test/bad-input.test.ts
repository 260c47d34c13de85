// Whatever people write stays text, and leaves the page usable.

import assert from "node:assert/strict";
import { test } from "node:test";
import { composer, eventually, faults, inspect, message, openRoom, press, refusal, say, startDemo } from "./rig/index.ts";

const { server, signIn } = await startDemo("alice", "bob");
const [alice, bob] = [await signIn("alice"), await signIn("bob")];
const room = await server.room("<img src=/planted>", "alice", "bob");
for (const page of [alice, bob]) await openRoom(page, room);

async function stillUsable(text: string) {
  await say(bob, text);
  for (const page of [alice, bob]) await message(page, text).waitFor();
  const overflowing = await bob
    .locator("html, .list-scroller, .markdown")
    .evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).length);
  assert.equal(overflowing, 0);
}

test("the policy stops an inline script, and the rig notices", async () => {
  await bob.evaluate(`document.body.append(Object.assign(document.createElement("script"), { text: "window.ran = true" }))`);
  await eventually(() => faults.splice(0).length, 1);
  assert.equal(await bob.evaluate("window.ran"), undefined);
});

test("markup, script links and images stay text, and nothing is fetched", async () => {
  const fetched: string[] = [];
  bob.on("request", (request) => request.url().includes("planted") && fetched.push(request.url()));
  await server.cli("alice", ["profile", "name", "<i>Alice</i>"]);
  const image = `${server.url}/planted.png`;
  await say(
    alice,
    `<script>window.ran = true</script> <img src="/planted"> [click](javascript:alert(1)) ![chart](${image})\n\n| a |\n|--:|\n| 1 |`,
  );
  const shown = message(bob, "<script>window.ran = true</script>");
  await shown.getByText("<i>Alice</i>").waitFor();
  assert.deepEqual(await shown.locator(".markdown a").evaluateAll((links) => links.map((link) => link.getAttribute("href"))), [image]);
  assert.equal(await bob.locator("main :is(script, img, i)").count(), 0);
  await bob.getByRole("heading", { name: "<img src=/planted>", level: 1 }).waitFor();
  await bob.evaluate(() => fetch("/planted-on-purpose"));
  await eventually(() => fetched, [`${server.url}/planted-on-purpose`]);
});

test("the browser decodes whole character references, and no others", async () => {
  await say(alice, "&copy; &semi; &NotEqualTilde; &notit; &nonsense; &lt;b&gt;");
  await message(bob, "© ; \u2242\u0338 &notit; &nonsense; <b>").waitFor();
});

test("a direction override reverses nothing, and right-to-left text reads from the right", async () => {
  await say(alice, "open report\u202efdp.exe");
  await message(bob, "open report\ufffdfdp.exe").waitFor();
  await say(alice, "שלום, עולם!");
  assert.equal(
    await message(bob, "שלום")
      .locator("p")
      .evaluate((text) => getComputedStyle(text).direction),
    "rtl",
  );
  await inspect(bob, "bad-input");
});

test("a 64 KB unbroken word is folded, and can be read whole", async () => {
  await say(alice, "W".repeat(64 << 10));
  await message(bob, "WWW").waitFor();
  await stillUsable("after the word");
  await press(bob, "Show all 65,536 characters");
  await eventually(async () => (await message(bob, "WWW").locator(".markdown").innerText()).length, 64 << 10);
  await stillUsable("after unfolding it");
  await composer(alice).fill("ب".repeat(32 << 10));
  assert(await composer(alice).evaluate((box) => box.scrollWidth > box.clientWidth), "wrapping it would take seconds a key");
  await composer(alice).press("Enter");
  await press(bob, "Show all 32,768 characters");
  await stillUsable("after a word whose letters join");
});

test("a thousand mentions, deep nesting and stacked accents leave the page usable", async () => {
  await say(alice, [...Array.from({ length: 999 }, (_, index) => `@user${index}`), "@bob"].join(" "));
  await bob.locator(".mentions-me").getByText("@user1", { exact: true }).waitFor();
  for (const text of [`${">".repeat(2000)} deep`, "[".repeat(3000), "*a ".repeat(1000), `e${"\u0301".repeat(2000)}`])
    await server.send("alice", room, text);
  await stillUsable("after all that");
});

test("a message that is too long, or that the server refuses, says why and is kept", async () => {
  const tooLong = "é".repeat(70_000);
  await say(alice, tooLong);
  await refusal(alice, "140,000 bytes; the limit is 131,072");
  assert.equal(await composer(alice).inputValue(), tooLong);

  await say(alice, Array.from({ length: 2001 }, (_, index) => `@n${index}`).join(" "));
  await alice.locator(".pending", { hasText: "@n0 @n1" }).getByText("the limit is 2000").waitFor();
  await say(alice, "the next one goes");
  await message(bob, "the next one goes").waitFor();
  await press(alice, "Discard");
  await eventually(() => alice.locator(".pending").count(), 0);
});
