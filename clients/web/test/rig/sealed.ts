// What the tests of encrypted rooms share, such as looking for words where they must not be.

import type { BrowserContext, Page } from "playwright-core";
import { askAs, eventually } from "./browser.ts";

/** The script of an agent that answers with a word that it can only have read in the room. */
export const CODENAME_HARNESS = `#!/bin/bash
read -r turn
[[ $turn =~ codename-([a-z]+) ]] && echo "{\\"body\\": \\"I read \${BASH_REMATCH[1]}\\"}"
`;

/** Waits until the server can offer a browser to sealed rooms, and returns its device's ID. */
export async function published(page: Page, besides?: string) {
  const id = async () => (await askAs<{ device_id?: string }>(page, "GET", "/v1/me/device")).device_id;
  await eventually(async () => ![undefined, besides].includes(await id()), true);
  return id();
}

/** The keys of one of the client's object stores. */
export const keysIn = (page: Page, store: string) =>
  page.evaluate(async (store) => {
    const { name = "" } = (await indexedDB.databases()).find(({ name }) => name?.startsWith("parley-web-")) ?? {};
    const opening = indexedDB.open(name);
    await new Promise((onsuccess) => Object.assign(opening, { onsuccess }));
    const reading = opening.result.transaction(store).objectStore(store).getAllKeys();
    await new Promise((onsuccess) => Object.assign(reading, { onsuccess }));
    opening.result.close();
    return reading.result.map(String);
  }, store);

export const keysPanel = (page: Page) => page.getByRole("complementary", { name: "Encryption" });

/** Whether a word is in a text as it is, or in base64 at any of the three offsets. */
export function holds(text: string, word: string) {
  const encodings = [0, 1, 2].map((skip) => btoa(word.slice(skip, skip + 3 * Math.floor((word.length - skip) / 3))));
  return [word, ...encodings].some((form) => text.includes(form));
}

/** Records all that a browser sends to the server, and all that the API and the sockets that open from now on answer. */
export function tap(context: BrowserContext) {
  const heard: (string | Promise<string>)[] = [];
  context.on("request", (request) => heard.push(request.url(), JSON.stringify(request.headers()), request.postData() ?? ""));
  context.on("requestfinished", (request) => {
    // A page that has gone has taken its answers with it.
    const answer = async () => (await (await request.response())?.text()) ?? "";
    if (request.url().includes("/v1/")) heard.push(answer().catch(() => ""));
  });
  const listen = (page: Page) =>
    page.on("websocket", (socket) => {
      socket.on("framesent", ({ payload }) => heard.push(String(payload)));
      socket.on("framereceived", ({ payload }) => heard.push(String(payload)));
    });
  context.pages().forEach(listen);
  context.on("page", listen);
  return async (word: string) => holds((await Promise.all(heard)).join("\n"), word);
}
