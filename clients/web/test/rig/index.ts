// What a Chromium test needs: a server, a browser, and words for what people do in a room.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import type { BrowserContextOptions, Locator, Page } from "playwright-core";
import { connected, faults, launch, signIn } from "./browser.ts";
import { Server } from "./server.ts";

export * from "./browser.ts";

/** Starts a server and a browser for one file's tests, each of which fails if a page had a fault. */
export async function startRig(command: string[]) {
  const server = new Server(command);
  const browser = await launch();
  const close = () => browser.close().then(() => server.close());
  await server.start().catch((error) => close().then(() => Promise.reject(error)));
  after(close);
  afterEach(() => assert.deepEqual(faults.splice(0), []));
  return { server, browser, signIn: (name: string, options?: BrowserContextOptions) => signIn(browser, server, name, options) };
}

/** The first person administers the domain. */
export const startDemo = (...people: string[]) => startRig(["demo", "--empty", "--people", people.join(",")]);

export async function openRoom(page: Page, roomId: string) {
  await page.goto(`/rooms/${roomId}`);
  await connected(page);
  await page.getByRole("region", { name: "Messages" }).waitFor();
}

export const composer = (scope: Page | Locator) => scope.getByRole("textbox", { name: /^(Message|Reply)/ }).first();

export async function say(scope: Page | Locator, text: string) {
  // Without the space, Enter would choose from the list that completes a mention, if that had come by then.
  await composer(scope).fill(text.replace(/@[\w@./-]*$/, "$& "));
  await composer(scope).press("Enter");
}

/** A message that the server has accepted. */
export const message = (scope: Page | Locator, text: string | RegExp) =>
  scope.locator(".message:not(.pending)").filter({ has: ("page" in scope ? scope.page() : scope).locator(".markdown", { hasText: text }) });

/** The texts of the accepted messages on screen, in order. */
export const texts = (scope: Page | Locator) => scope.locator(".message:not(.pending) .markdown").allInnerTexts();

export const press = (scope: Page | Locator, name: string | RegExp) => scope.getByRole("button", { name, exact: true }).click();

/** Chooses an item of the menu that a button opens. */
export async function choose(scope: Page | Locator, menu: string | RegExp, item: string) {
  await press(scope, menu);
  await scope.getByRole("menuitem", { name: item, exact: true }).click();
}

/** Follows the link to a pending approval, and returns the tab that opens. */
export async function openApproval(page: Page) {
  const [tab] = await Promise.all([page.context().waitForEvent("page"), page.getByRole("link", { name: "Review and approve" }).click()]);
  return tab;
}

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
