// What people do on any screen: buttons, menus, tabs, dialogs and approvals.

import { readFileSync } from "node:fs";
import type { Locator, Page } from "playwright-core";
import { gone } from "./browser.ts";

export const pageOf = (scope: Page | Locator) => ("page" in scope ? scope.page() : scope);

export const press = (scope: Page | Locator, name: string | RegExp) => scope.getByRole("button", { name, exact: true }).click();

/** Chooses an item of the menu that a button opens. */
export async function choose(scope: Page | Locator, menu: string | RegExp, item: string) {
  await press(scope, menu);
  await scope.getByRole("menuitem", { name: item, exact: true }).click();
}

export const openTab = (page: Page, name: string) =>
  page
    .getByRole("navigation", { name: /sections$/ })
    .getByRole("link", { name })
    .click();

export const refusal = (page: Page, text: string) => page.getByRole("alert").getByText(text).waitFor();

/** The topmost. */
export const dialog = (page: Page) => page.getByRole("dialog").last();

/** Fills in the fields whose labels start so, presses a button of the dialog, and waits until no dialog is left. */
export async function confirm(page: Page, button: string, fields: Record<string, string> = {}) {
  for (const [label, text] of Object.entries(fields))
    await dialog(page)
      .getByLabel(new RegExp(`^${label}`))
      .fill(text);
  await press(dialog(page), button);
  await gone(dialog(page));
}

export async function download(scope: Page | Locator, button: string) {
  const [file] = await Promise.all([pageOf(scope).waitForEvent("download"), press(scope, button)]);
  const path = await file.path();
  return { name: file.suggestedFilename(), path, bytes: readFileSync(path) };
}

export const approvalLink = (scope: Page | Locator) => scope.getByRole("link", { name: "Review and approve" });

/** Follows a link, and returns the tab that opens. */
export const followInTab = async (link: Locator) => (await Promise.all([link.page().context().waitForEvent("page"), link.click()]))[0];

/** Approves with a demo's software passkey, once its page shows `shown`. */
export async function approve(page: Page, shown?: string) {
  const tab = await followInTab(approvalLink(page));
  if (shown) await tab.getByText(shown).first().waitFor();
  await press(tab, "Approve");
  await tab.getByRole("heading", { name: "Approved" }).waitFor();
  await tab.close();
}
