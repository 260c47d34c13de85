// Administering a real server from its first run, with real passkeys.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { MARKUP, OVERRIDE, staysText } from "./rig/hostile.ts";
import {
  askAs,
  choose,
  createRoom,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  newDevice,
  openTab,
  press,
  refusal,
  say,
  startRig,
  visit,
} from "./rig/index.ts";
import { Passkeys } from "./rig/passkeys.ts";
import { Server } from "./rig/server.ts";

const SECRET = "the offer is nine million";

const server = new Server(["serve"], 'policy_files = ["ours.cedar"]');
const writePolicy = (reason: string) =>
  writeFileSync(
    join(server.folder, "ours.cedar"),
    `@id("quiet") @reason("${reason}")\nforbid (principal, action == Action::"message", resource) when { resource.name == "quiet" };`,
  );
writePolicy(`${MARKUP} ${OVERRIDE}${"W".repeat(500)}`);
const { browser } = await startRig(server);

const ada = await newDevice(browser, server, { permissions: ["clipboard-read", "clipboard-write"] });
const bob = await newDevice(browser, server);
const cy = await newDevice(browser, server);
const passkeys = new Passkeys();
await passkeys.redeem(ada, String(server.links.get("owner")), { "Your name": "Ada", "E-mail": "ada@example.com", Handle: "ada" });
let deal = "";

const rows = (page: Page) => page.locator(".rows > li");
const row = (text: string) => rows(ada).filter({ hasText: text });
const positions = async (page: Page) => (await page.locator(".audit-position").allTextContents()).map(Number);

async function openPerson(handle: string) {
  await ada.goto(`/admin?person=${handle}`);
  await ada.getByRole("heading", { name: "Devices" }).waitFor();
}

test("a pasted list becomes invitations, whose links work until they are withdrawn", async () => {
  await ada.getByRole("link", { name: "Invite colleagues" }).click();
  const addresses = ada.getByLabel("E-mail addresses");
  await addresses.fill('"Lee, Bob" <bob@example.com>; cy@example.com\r\nnonsense, eve@example.com,');
  await addresses.press("Enter");
  await refusal(ada, "not an e-mail address");
  assert.equal(await addresses.inputValue(), "nonsense");
  await eventually(() => rows(ada).count(), 3);
  await inspect(ada, "admin-invitations");

  const linkOf = (name: string) => row(`${name}@example.com`).getByLabel("One-time link").inputValue();
  const [forCy, forEve] = [await linkOf("cy"), await linkOf("eve")];
  await press(row("bob@"), "Copy link");
  await ada.getByText("Link copied").waitFor();
  const forBob = await ada.evaluate(() => navigator.clipboard.readText());
  await press(ada, "Withdraw the invitation for eve@example.com");
  await inspect(ada, "admin-withdraw");
  await press(dialog(ada), "Withdraw");
  await gone(row("eve@"));
  await cy.goto(forEve);
  await cy
    .getByRole("alert")
    .getByText(/withdrawn|expired/)
    .waitFor();
  await cy.goto("about:blank");

  await new Passkeys().redeem(bob, forBob, { "Your name": "Bob", Handle: "bob" });
  await new Passkeys().redeem(cy, forCy, { "Your name": MARKUP + "W".repeat(25), Handle: "cy" });
  await ada.getByText("There are none").waitFor();
});

test("people are searched, and an address keeps its history", async () => {
  await openTab(ada, "People");
  await staysText(ada, ada.getByRole("main"));
  await inspect(ada, "admin-people");
  await ada.getByRole("searchbox").fill("@Bob");
  await eventually(() => rows(ada).count(), 1);
  for (const key of ["Tab", "Enter"]) await ada.keyboard.press(key);
  await press(ada, "Change address");
  await ada.getByLabel("New address").fill("ada@example.com");
  await press(dialog(ada), "Save");
  await dialog(ada).getByRole("alert").waitFor();
  await inspect(ada, "admin-email");
  await ada.getByLabel("New address").fill("robert@example.com");
  await press(dialog(ada), "Save");
  await ada.locator(".facts > div", { hasText: "Earlier addresses" }).getByText("bob@example.com").waitFor();
  await ada.getByText("robert@example.com").waitFor();
  await inspect(ada, "admin-person");
});

test("a role needs a passkey, and an auditor gets the audit log alone", async () => {
  await cy.goto("/admin");
  await cy.getByText("This is for administrators and auditors").waitFor();
  await inspect(cy, "admin-no-role");
  await openPerson("cy");
  await press(ada, "Change roles");
  await ada.getByRole("checkbox", { name: /^Auditor/ }).check();
  await inspect(ada, "admin-roles");
  await press(dialog(ada), "Save");
  await ada.getByText("Change the roles of @cy from none to auditor.", { exact: true }).waitFor();
  await passkeys.approve(ada);
  await ada.locator(".facts").getByText("Auditor", { exact: true }).waitFor();
  await staysText(ada, ada.getByRole("main"));

  await cy.goto("/admin/invitations");
  await rows(cy).getByText("person.set_roles").waitFor();
  assert.equal(await cy.getByText(/Invite people|Invitations/).count(), 0);
  await inspect(cy, "admin-auditor");

  await openPerson("ada");
  await press(ada, "Change roles");
  await ada.getByRole("checkbox", { name: /^Administrator/ }).uncheck();
  await press(dialog(ada), "Save");
  await refusal(ada, "last administrator");
});

test("administering gives no access to content, and the denial explains itself", async () => {
  deal = `/rooms/${await createRoom(bob, "deal")}`;
  await say(bob, SECRET);
  await message(bob, SECRET).waitFor();
  await choose(bob, "Room menu", "Add people");
  await bob.getByRole("combobox").fill("cy");
  await bob.getByRole("option", { name: "@cy" }).click();
  await press(dialog(bob), "Add");
  await gone(dialog(bob));

  await bob.goto("/search?q=million");
  await bob.getByText(SECRET).waitFor();
  await ada.goto("/search?q=million");
  await ada
    .getByRole("main")
    .locator(".empty", { hasText: /No.* (match|found)/ })
    .waitFor();
  await ada.goto(deal);
  await ada.getByText("You cannot see this room").waitFor();

  await ada.goto("/admin/audit?show=all&person=bob");
  await ada.getByText("Administering gives no access to content").waitFor();
  await row("message").getByRole("button").click();
  await dialog(ada).getByText("Only members read and take part").first().waitFor();
  assert(!(await ada.content()).includes(SECRET));
  await ada.keyboard.press("Escape");

  await press(ada, "Denials");
  await ada.getByText("No entry matches").waitFor();
  await ada.getByRole("searchbox").fill("ada");
  await row("room.see").first().getByRole("button").press("Enter");
  const why = ada.getByRole("dialog", { name: "Why was this denied?" });
  await why.getByText('@id("known-rooms")').waitFor();
  await why.locator(".facts > div", { hasText: "Device" }).first().locator(".name").waitFor();
  assert.match(await why.innerText(), /room\.see.*@ada.*Their membership\s+none.*No policy permitted it/s);
  await inspect(ada, "admin-denial");
});

test("a denial shows the policy that forbade it, and says when the policies have changed since", async () => {
  await createRoom(bob, "quiet");
  await say(bob, "hello");
  await refusal(bob, "Not sent");
  const explain = async () => {
    await cy.goto("/admin/audit?show=denials&person=bob");
    await rows(cy).filter({ hasText: "message" }).getByRole("button").click();
    await dialog(cy).locator("pre", { hasText: '@id("quiet")' }).waitFor();
  };
  await explain();
  await staysText(cy, dialog(cy));
  assert.equal(await cy.getByText("The policies have changed since").count(), 0);

  await server.kill();
  writePolicy("Nobody writes here.");
  await server.start();
  await explain();
  await cy.getByText("The policies have changed since").waitFor();
  await staysText(cy, dialog(cy));
  await inspect(cy, "admin-old-policy");
});

test("the log is paged without a gap, and has a signed checkpoint", async () => {
  await visit(ada, "/admin/audit");
  // Each refused request is an entry, so this fills more than a page.
  await Promise.all(Array.from({ length: 30 }, () => assert.rejects(askAs(bob, "GET", "/v1/admin/status"))));
  await press(ada, "With room events");
  await row("server.inspect").first().waitFor();
  await eventually(async () => (await positions(ada)).length, 50);
  await press(ada, "Show more");
  await eventually(async () => (await positions(ada)).at(-1), 1);
  const all = await positions(ada);
  assert.deepEqual(
    all,
    all.map((_, index) => all.length - index),
  );

  await press(ada, "Checkpoint");
  const [, size, , , signature] = (await dialog(ada).locator("pre").innerText()).split("\n");
  assert(Number(size) >= all.length && signature?.startsWith("— "));
  await inspect(ada, "admin-checkpoint");
  await ada.goto("/admin/audit?person=ada");
  await row("Denied").first().waitFor();
  await inspect(ada, "admin-audit");
  await openTab(ada, "Server");
  await ada.getByText("journal_mode = wal").waitFor();
  await inspect(ada, "admin-status");
});

test("the directory gets a token, and a key is rotated", async () => {
  await openTab(ada, "Security");
  await press(ada, "Make a token");
  await passkeys.approve(ada);
  const headers = { Authorization: `Bearer ${await ada.getByLabel("SCIM token").inputValue()}` };
  const asDirectory = async () => (await fetch(`${server.url}/scim/v2/Users`, { headers })).status;
  assert.equal(await asDirectory(), 200);
  await press(row("Receipts"), "Rotate");
  await passkeys.approve(ada);
  await row("Receipts")
    .getByText(/^Rotated/)
    .waitFor();
  await inspect(ada, "admin-security");
  await press(ada, "Turn off");
  await press(dialog(ada), "End the token");
  await ada.getByText("Provisioning is off").waitFor();
  assert.equal(await asDirectory(), 401);
});

test("offboarding signs a person out, and their room gets a new owner from its members", async () => {
  await openPerson("bob");
  await press(ada, "Offboard");
  await inspect(ada, "admin-offboard");
  await press(dialog(ada), "Offboard");
  await passkeys.approve(ada);
  await ada.getByText("No device is signed in").waitFor();
  await bob.waitForURL(/signin/);

  await openTab(ada, "Rooms");
  const choices = ada.locator("article", { hasText: "deal" }).getByLabel("New owner");
  await choices.selectOption({ index: 1 });
  assert.equal(await choices.locator("option").count(), 2);
  await inspect(ada, "admin-ownerless");
  await press(ada, "Make owner");
  await ada.getByText("Every room has an owner").waitFor();
  await cy.goto(`${deal}/settings`);
  await cy.getByRole("button", { name: "Save changes" }).waitFor();
});

test("someone's device is revoked, and a recovery link brings them back", async () => {
  await openPerson("cy");
  await ada.getByRole("button", { name: /^Revoke/ }).click();
  await press(dialog(ada), "Revoke");
  await cy.waitForURL(/signin/);
  await press(ada, "Make a link");
  await passkeys.approve(ada);
  const link = await ada.getByLabel("One-time link").inputValue();
  await inspect(ada, "admin-recovery");
  await new Passkeys().redeem(cy, link);
  await cy.getByRole("link", { name: "deal" }).waitFor();
});
