// The server's own pages, with an identity provider: signing in, approving another device, and recovery.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import type { Page } from "playwright-core";
import { addAuthenticator, inspect, newDevice, press, refusal, startRig } from "./rig/index.ts";
import { Server } from "./rig/server.ts";

const provider = spawn("node", ["../../sytest/node/provider.js"], { stdio: ["pipe", "pipe", "ignore"] });
const [issuer] = await once(createInterface(provider.stdout), "line");
const settings = `[oidc]\nissuer = "${issuer}"\nclient_id = "parley"\nclient_secret = "client-secret-for-tests"\nemail_domains = ["example.com"]`;
after(() => provider.stdin.end());
const { server, browser } = await startRig(new Server(["serve"], settings));

/** A browser in which the provider knows `handle`, and in which the web client is a blank page. */
async function browserOf(handle: string, domain = "example.com") {
  const page = await newDevice(browser, server);
  const claims = { sub: handle, email: `${handle}@${domain}`, email_verified: true, name: `<b>${handle}</b>` };
  await page.context().addCookies([{ name: "person", value: Buffer.from(JSON.stringify(claims)).toString("base64url"), url: issuer }]);
  await page.route(/:\d+\/(rooms\/1)?$/, (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await addAuthenticator(page);
  return page;
}

/** Calls a function of device.js, and returns its result or its refusal. */
// biome-ignore lint/suspicious/noExplicitAny: each caller knows what its function returns
const device = (page: Page, name: string, ...args: unknown[]): Promise<any> =>
  page.evaluate(`import("/pages/device.js").then((d) => d.${name}(...${JSON.stringify(args)})).catch((error) => ({ ...error }))`);

const handleIn = async (page: Page) => (await device(page, "request", "GET", "/v1/me")).person?.handle;

const owner = await browserOf("owner");
const grace = await browserOf("grace");

test("a refused handle can be corrected, and signing in leads only to this origin", async () => {
  await owner.goto(String(server.links.get("owner")).replace("localhost", "127.0.0.1"));
  await owner.getByLabel("Your name").fill("Owner");
  await owner.getByLabel("E-mail").fill("owner@example.com");
  await owner.getByLabel("Handle").fill("room");
  await press(owner, "Create a passkey");
  await refusal(owner, "reserved");
  await inspect(owner, "sign-up");
  await owner.getByLabel("Handle").fill("owner");
  await press(owner, "Create a passkey");
  await owner.waitForURL("/");

  await device(owner, "signOut");
  await owner.goto("/signin?next=/rooms/1");
  await owner.getByRole("button", { name: "Sign in with a passkey" }).waitFor();
  await inspect(owner, "sign-in");
  await press(owner, "Sign in with a passkey");
  await owner.waitForURL("/rooms/1");
  const elsewhere = new URL(issuer).host;
  for (const next of [`//${elsewhere}/x`, `/\\${elsewhere}/x`, "javascript:0", "http://[", "/signin"]) {
    await owner.goto(`/signin?next=${encodeURIComponent(next)}`);
    await owner.waitForURL("/");
  }
});

test("the first company sign-in makes an account, and later ones need the passkey too", async () => {
  const outsider = await browserOf("eve", "example.org");
  await outsider.goto("/signin");
  await press(outsider, "Use your company account");
  await refusal(outsider, "ask an administrator for an invitation");
  await inspect(outsider, "provider-error");

  await grace.goto("/signin?next=/rooms/1");
  await press(grace, "Use your company account");
  await press(grace, "Create a passkey");
  await grace.waitForURL("/rooms/1");
  await device(grace, "signOut");
  await grace.goto("/signin");
  await press(grace, "Sign in with a passkey");
  await refusal(grace, "as well as a passkey");
  await press(grace, "Use your company account");
  await grace.getByText("Now confirm with your passkey").waitFor();
  await press(grace, "Sign in with a passkey");
  await grace.waitForURL("/");
  assert.equal(await handleIn(grace), "grace");
});

test("a newcomer approves another device, and their own browser stays signed out", async () => {
  const [remote, ada] = [await browserOf("nobody"), await browserOf("ada")];
  await remote.goto("/");
  const enrolment = await device(remote, "startEnrolment");
  await ada.goto(enrolment.approval_url);
  await press(ada, "Use your company account");
  await press(ada, "Create a passkey");
  await ada.getByText("Now confirm with your passkey").waitFor();
  assert.equal(await ada.locator("#exact").textContent(), enrolment.transaction);
  await inspect(ada, "approve");
  await press(ada, "Approve with a passkey");
  await ada.getByText("<b>ada</b> (@ada)").waitFor();
  await inspect(ada, "code");
  await device(remote, "completeEnrolment", enrolment, await ada.getByLabel("One-time code").textContent());
  assert.equal(await handleIn(remote), "ada");
  assert.equal(await device(ada, "loadDevice"), null);
});

test("a recovery link is declined, approved, and then works once", async () => {
  const ask = () => device(owner, "request", "POST", "/v1/admin/people/grace/recovery");
  await owner.goto((await ask()).approvalUrl);
  await press(owner, "Decline");
  await owner.getByText("Nothing was changed").waitFor();
  assert.equal((await ask()).code, "forbidden");
  await owner.goto((await ask()).approvalUrl);
  await press(owner, "Approve with a passkey");
  await owner.getByRole("heading", { name: "Approved" }).waitFor();
  const { url } = await ask();

  const replacement = await browserOf("grace");
  await replacement.goto(url);
  await press(replacement, "Use your company account");
  await replacement.getByText("This gives @grace a new passkey").waitFor();
  await replacement.getByRole("button", { name: "Create a passkey" }).waitFor();
  await inspect(replacement, "recovery");
  await press(replacement, "Create a passkey");
  await replacement.waitForURL("/");
  assert.equal(await handleIn(replacement), "grace");
  assert.equal((await device(grace, "request", "GET", "/v1/me")).code, "revoked");
  assert.equal(await device(grace, "loadDevice"), null);
  await grace.goto(url);
  await refusal(grace, "already used");
});

test("two tabs whose clock is an hour fast refresh once, and carry on", async () => {
  const tabs = [owner, await owner.context().newPage()];
  for (const tab of tabs) await tab.goto("/v1/server");
  let refreshes = 0;
  owner.context().on("response", (response) => response.url().endsWith("/v1/tokens") && response.ok() && refreshes++);
  await owner.clock.setSystemTime(Date.now() + 3_600_000);
  assert.deepEqual(await Promise.all([...tabs, ...tabs].map(handleIn)), Array(4).fill("owner"));
  assert.equal(refreshes, 1);
});

test("a refresh that stalls gives up, and lets the next one through", async () => {
  await owner.clock.setSystemTime(Date.now() + 2 * 3_600_000);
  await owner.route("/v1/tokens", () => {}, { times: 1 });
  const stalled = owner.waitForRequest("/v1/tokens");
  const answer = device(owner, "request", "GET", "/v1/me");
  await stalled;
  await owner.clock.fastForward(30_000);
  assert.equal((await answer).code, "unavailable");
  assert.equal(await handleIn(owner), "owner");
});
