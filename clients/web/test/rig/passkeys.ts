// Passkeys that follow their person into new tabs, as real ones do. A virtual authenticator belongs to one tab.

import type { Locator, Page } from "playwright-core";
import { addAuthenticator, connected, inspect } from "./browser.ts";
import { approvalLink, followInTab } from "./controls.ts";

type Credential = { credentialId: string; isResidentCredential: boolean; privateKey: string; signCount: number };

export class Passkeys {
  private credentials: Credential[] = [];

  /** Runs a ceremony in a tab whose authenticator holds these passkeys, and keeps what it leaves there. */
  async use(page: Page, ceremony: () => Promise<unknown>) {
    const { session, authenticator } = await addAuthenticator(page);
    for (const credential of this.credentials) await session.send("WebAuthn.addCredential", { ...authenticator, credential });
    await ceremony();
    this.credentials = (await session.send("WebAuthn.getCredentials", authenticator)).credentials;
    await session.send("WebAuthn.removeVirtualAuthenticator", authenticator);
  }

  /** Follows a link into a new tab, presses a button there, and closes the tab once it shows `outcome`. With a `screen`, inspects it. */
  async answer(link: Locator, button: string, outcome: string, screen?: string) {
    const tab = await followInTab(link);
    await this.use(tab, async () => {
      await tab.getByRole("button", { name: button }).waitFor();
      if (screen) await inspect(tab, screen);
      await tab.getByRole("button", { name: button }).click();
      await tab.getByRole("heading", { name: outcome }).waitFor();
    });
    await tab.close();
  }

  approve(scope: Page | Locator) {
    return this.answer(approvalLink(scope), "Approve with a passkey", "Approved");
  }

  /** Redeems a sign-up or recovery link, which also signs the browser in. */
  redeem(page: Page, link: string, account: Record<string, string> = {}) {
    return this.use(page, async () => {
      await page.goto(link);
      for (const [label, text] of Object.entries(account)) await page.getByLabel(label).fill(text);
      await page.getByRole("button", { name: "Create a passkey" }).click();
      await connected(page);
    });
  }
}
