// Measures the client in Chromium, against a demo of its own. It prints a JSON line for each figure, with whether its target is met.

import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import type { Page } from "playwright-core";
import { faults, launch, signIn } from "../test/rig/browser.ts";
import { demo, Server } from "../test/rig/server.ts";

const ROOMS = 15;
const MESSAGES_PER_ROOM = 200;
const SCROLL = { frames: 600, pixelsPerFrame: 80 };

const { values } = parseArgs({ options: { messages: { type: "string", default: "100000" } } });

const TARGETS = {
  "web-script": { unit: "KB", atMost: 150 },
  "web-open-room": { unit: "ms", atMost: 100 },
  "web-scroll": { unit: "frames/s", atLeast: 55 },
  "web-scroll-heap": { unit: "MiB", atMost: 32 },
};

const rounded = (value: number) => Math.round(value * 10) / 10;

function report(workload: keyof typeof TARGETS, value: number, details = {}) {
  const goal = TARGETS[workload];
  const [target, met] = "atMost" in goal ? [`<= ${goal.atMost}`, value <= goal.atMost] : [`>= ${goal.atLeast}`, value >= goal.atLeast];
  console.log(JSON.stringify({ workload, subject: "parley-sqlite", value: rounded(value), unit: goal.unit, target, met, ...details }));
}

const words = "the deploy **failed** after review so `retry` with a smaller batch and tell @alice when the queue is empty again".split(" ");
const text = (number: number) =>
  `No. ${number}: ${Array.from({ length: 4 + ((number * 7) % 37) }, (_, at) => words[(number + at) % words.length]).join(" ")}`;

async function fill(server: Server, name: string, messages: number) {
  const room = await server.room(name, "bob", "alice");
  const lines = Array.from({ length: messages }, (_, index) => text(index + 1));
  assert.equal((await server.cli("bob", ["send", room, "--lines"], lines.join("\n"))).length, messages);
  return room;
}

/** From the click on a room that this tab has not opened, to the frame after its last message is in view. */
const open = (page: Page, room: string, messages: number) =>
  page.evaluate(
    async ({ room, last }) => {
      const started = performance.now();
      document.querySelector<HTMLElement>(`a[href="/rooms/${room}"]`)?.click();
      for (let inView = false; !inView; ) {
        await new Promise(requestAnimationFrame);
        const row = [...document.querySelectorAll(".markdown")].find(({ textContent }) => textContent?.startsWith(last));
        inView = Boolean(row?.checkVisibility({ visibilityProperty: true }) && row.getBoundingClientRect().bottom < innerHeight);
      }
      await new Promise((resolve) => setTimeout(resolve));
      return performance.now() - started;
    },
    { room, last: `No. ${messages}:` },
  );

/** Frames a second in a fast scroll upward. A frame that waits at the top for a page does not count. */
const scroll = (page: Page) =>
  page.getByRole("region", { name: "Messages" }).evaluate(async (list, { frames, pixelsPerFrame }) => {
    const started = performance.now();
    for (let moved = 0; moved < frames && !list.querySelector(".start"); await new Promise(requestAnimationFrame)) {
      if (list.scrollTop > 0) moved++;
      list.scrollTop -= pixelsPerFrame;
    }
    return (frames * 1000) / (performance.now() - started);
  }, SCROLL);

/** Pages back to the first message, and returns the script heap's size there. */
async function heapAfterWholeHistory(page: Page) {
  await page.getByRole("region", { name: "Messages" }).evaluate(async (list) => {
    for (; !list.querySelector(".start"); await new Promise(requestAnimationFrame)) list.scrollTop = 0;
  });
  const session = await page.context().newCDPSession(page);
  await session.send("HeapProfiler.collectGarbage");
  return (await session.send("Runtime.getHeapUsage")).usedSize;
}

const server = await new Server(demo("alice,bob")).start();
const browser = await launch();
try {
  const messages = Number(values.messages);
  assert(messages >= 3000, "--messages must be at least 3000, for there to be enough to scroll");
  const long = await fill(server, "long", messages);
  const rooms = [];
  for (let number = 1; number <= ROOMS; number++) rooms.push(await fill(server, `room-${number}`, MESSAGES_PER_ROOM + number));

  const page = await signIn(browser, server, "alice", { serviceWorkers: "block" });
  const times = [];
  for (const [index, room] of rooms.entries()) times.push(await open(page, room, MESSAGES_PER_ROOM + index + 1));
  const scriptBytes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter(({ name }) => name.endsWith(".js"))
      .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
  );
  report("web-script", scriptBytes / 1000);
  report("web-open-room", times.sort((a, b) => a - b)[ROOMS >> 1] ?? Number.NaN, { slowest: rounded(Math.max(...times)) });
  await open(page, long, messages);
  report("web-scroll", await scroll(page));
  report("web-scroll-heap", (await heapAfterWholeHistory(page)) / 2 ** 20);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
  await server.close();
}
