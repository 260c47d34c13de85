// What a Chromium test needs: a server, a browser, and words for what people do in a room.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import type { BrowserContextOptions, Locator, Page } from "playwright-core";
import { connected, faults, launch, signIn } from "./browser.ts";
import { choose, confirm, dialog, pageOf, press } from "./controls.ts";
import { demo, Server } from "./server.ts";

export * from "./browser.ts";
export * from "./controls.ts";

/** Starts a browser for one file's tests, each of which fails if a page had a fault. */
export async function startBrowser() {
  const browser = await launch();
  after(() => browser.close());
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  return browser;
}

/** Starts a server and a browser for one file's tests. */
export async function startRig(server: Server) {
  const browser = await startBrowser();
  after(() => server.close());
  // No hook runs if a file fails before its first test.
  await server.start().catch((error) => Promise.all([browser.close(), server.close()]).then(() => Promise.reject(error)));
  return { server, browser, signIn: (name: string, options?: BrowserContextOptions) => signIn(browser, server, name, options) };
}

/** The first person administers the domain. */
export const startDemo = (...people: string[]) => startRig(new Server(demo(people.join(","))));

export async function visit(page: Page, path: string) {
  await page.goto(path);
  await connected(page);
}

export const messageList = (page: Page) => page.getByRole("region", { name: "Messages" });

export async function openRoom(page: Page, roomId: string) {
  await visit(page, `/rooms/${roomId}`);
  await messageList(page).waitFor();
}

/** Creates a room by the dialog, and returns its ID. */
export async function createRoom(page: Page, name: string, protection?: "Sealed" | "Restricted") {
  await press(page, "New room");
  await dialog(page).getByLabel("Name", { exact: true }).fill(name);
  if (protection) await page.getByRole("radio", { name: new RegExp(`^${protection}`) }).check();
  await confirm(page, "Create room");
  await page.getByRole("heading", { level: 1, name }).waitFor();
  return new URL(page.url()).pathname.slice("/rooms/".length);
}

export const composer = (scope: Page | Locator) => scope.getByRole("textbox", { name: /^(Message|Reply)/ }).first();

export async function say(scope: Page | Locator, text: string) {
  // Without the space, Enter would choose from the list that completes a mention, if that had come by then.
  await composer(scope).fill(text.replace(/@[\w@./-]*$/, "$& "));
  await composer(scope).press("Enter");
}

/** A message that the server has accepted. */
export const message = (scope: Page | Locator, text: string | RegExp) =>
  scope.locator(".message:not(.pending)").filter({ has: pageOf(scope).locator(".markdown", { hasText: text }) });

/** The texts of the accepted messages on screen, in order. */
export const texts = (scope: Page | Locator) => scope.locator(".message:not(.pending) .markdown").allInnerTexts();

export async function actOn(message: Locator, item: string) {
  await message.hover();
  await choose(message, "More actions", item);
}

export const roomLink = (page: Page, name: string) => page.getByRole("navigation", { name: "Rooms" }).getByRole("link", { name });

/** What the sidebar says of a room, such as ["1 mention", "3 unread"]. */
export const counts = (page: Page, name: string) =>
  roomLink(page, name)
    .locator(".count")
    .evaluateAll((badges) => badges.map((badge) => badge.ariaLabel));

/** Everything that the client keeps in this browser's databases and local storage. */
export const stored = async (page: Page) => JSON.stringify(await page.context().storageState({ indexedDB: true }));

/** It takes the client's lock, because Chromium forgets a notification if it is asked for the list while showing it. */
export const notices = (page: Page) =>
  page.evaluate(async () => {
    const registration = await navigator.serviceWorker.ready;
    const shown = await navigator.locks.request("parley-notices", () => registration.getNotifications());
    return shown.map(({ title, body }) => `${title}: ${body}`);
  });

export async function preferNotices(page: Page, label: RegExp) {
  await choose(page, /^Account of/, "Theme and notifications");
  await page.getByRole("radio", { name: label }).click();
  await page.getByRole("radio", { name: label, checked: true }).waitFor();
  await press(page, "Close");
}

export async function signOut(page: Page) {
  await choose(page, /^Account of/, "Sign out");
  await press(dialog(page), "Sign out");
  await page.waitForURL(/\/signin/);
}
