// Chromium, with a separate profile for each person.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { jitter } from "./jitter.ts";
import type { Server } from "./server.ts";

const PATIENCE_MS = 30_000;
const WIDE = { width: 1280, height: 800 };
export const NARROW = { width: 390, height: 780 };

/** Chromium heeds only its last such list, so this repeats Playwright's. */
const UNWANTED_FEATURES = [
  "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose",
  "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints",
  "PaintHolding,PreconnectToSearch,SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning",
  "WebUIOmniboxAimPopup,WebUIOmniboxPopup", // Each window would load these as pages, which cost more than the client.
].join();

export function launch() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const executablePath = candidates.find(existsSync);
  assert(executablePath, "these tests need chromium on the PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", `--disable-features=${UNWANTED_FEATURES}`] });
}

/** Uncaught errors and breaches of the content security policy, from every page. */
export const faults: string[] = [];

/** A browser that nobody has signed in to. */
export async function newDevice(browser: Browser, server: Server, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ baseURL: server.url, viewport: WIDE, locale: "en-GB", reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  if (process.env.PARLEY_JITTER) await context.addInitScript(jitter(Number(process.env.PARLEY_JITTER)));
  context.on("weberror", (error) => faults.push(String(error.error().stack)));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
  return context.newPage();
}

/** Signs a new browser in by the link that a demo printed. */
export async function signIn(browser: Browser, server: Server, name: string, options?: BrowserContextOptions) {
  const page = await newDevice(browser, server, options);
  await page.goto(server.links.get(name) ?? assert.fail(`the demo has nobody called ${name}`));
  await connected(page);
  return page;
}

export const connected = (page: Page) => page.locator('[data-connection="online"]').waitFor();

/** Gives a page an authenticator that makes and uses passkeys without being touched. */
export async function addAuthenticator(page: Page) {
  const session = await page.context().newCDPSession(page);
  await session.send("WebAuthn.enable");
  const authenticator = await session.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
  });
  return { session, authenticator };
}

/** Calls the API as a page's device, past the client, so the answer is what the server sent. */
export const askAs = <T>(page: Page, method: string, path: string, body?: object) =>
  page.evaluate<T>(
    `import("/pages/device.js").then(({ request }) => request(...${JSON.stringify([method, path, ...(body ? [body] : [])])}))`,
  );

/** Waits until `read` returns what is expected. */
export async function eventually<T>(read: () => Promise<T> | T, expected: T) {
  for (const deadline = Date.now() + PATIENCE_MS; ; ) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  }
}

export const gone = (locator: Locator) => locator.waitFor({ state: "hidden" });

/**
 * Fails on a serious or critical accessibility violation in either theme.
 * With PARLEY_SCREENSHOTS set to a folder, it also saves the screen there, wide and narrow.
 */
export async function inspect(page: Page, name: string) {
  const folder = process.env.PARLEY_SCREENSHOTS;
  const size = page.viewportSize() ?? WIDE;
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const only = colorScheme === "dark" ? { runOnly: ["color-contrast", "link-in-text-block"] } : {};
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run(${JSON.stringify({ ...only, resultTypes: ["violations"] })})`);
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    const found = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 200)}\n${node.failureSummary}`));
    assert.deepEqual(found, [], `${name}, ${colorScheme}:\n${found.join("\n")}`);
    if (!folder) continue;
    for (const viewport of [NARROW, size]) {
      await page.setViewportSize(viewport);
      await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${viewport.width}.png`) });
    }
  }
}
