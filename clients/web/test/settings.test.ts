// One's own settings, with real passkeys, and a room's settings as each role sees them.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { MARKUP, OVERRIDE, staysText } from "./rig/hostile.ts";
import {
  approvalLink,
  choose,
  composer,
  confirm,
  dialog,
  eventually,
  gone,
  inspect,
  message,
  newDevice,
  openRoom,
  openTab,
  press,
  refusal,
  roomLink,
  startDemo,
} from "./rig/index.ts";
import { Passkeys } from "./rig/passkeys.ts";

const { server, browser, signIn } = await startDemo("alice", "bob", "carol");
const alice = await signIn("alice");
const bob = await signIn("bob");
const dana = await newDevice(browser, server);
const danasPhone = await newDevice(browser, server);
const first = new Passkeys();
const second = new Passkeys();
const [invitation] = await server.cli("alice", ["admin", "invite", "dana@example.com"]);
await first.redeem(dana, invitation.url, { "Your name": "Dana", Handle: "dana" });
const room = await server.room("design", "alice", "bob", "dana");

const rows = (page: Page) => page.locator(".rows > li:visible");
const row = (page: Page, text: string) => rows(page).filter({ hasText: text });
const shown = async (): Promise<Record<string, string>> => (await server.cli("alice", ["room", "show", room]))[0];

async function offered(page: Page, handle: string) {
  await press(page, `Manage @${handle}`);
  await page.getByRole("menuitem").first().waitFor();
  const items = await page.getByRole("menuitem").allInnerTexts();
  await page.keyboard.press("Escape");
  return items;
}

async function inspectAndConfirm(page: Page, button: string) {
  await dialog(page).waitFor();
  await inspect(page, `settings-confirm-${button.split(" ")[0]?.toLowerCase()}`);
  await confirm(page, button);
}

test("a display name is changed by keyboard, and a refused one is kept with the reason", async () => {
  await choose(dana, /^Account of/, "Settings");
  const name = dana.getByLabel("Display name");
  await name.fill(`Dana${OVERRIDE}nimda`);
  await name.press("Enter");
  await refusal(dana, "text-direction character");
  assert.equal(await name.inputValue(), `Dana${OVERRIDE}nimda`);
  await inspect(dana, "settings-profile");
  await name.fill(MARKUP + "W".repeat(25));
  await name.press("Enter");
  await dana.getByText("Saved").waitFor();
  await bob.goto(`/rooms/${room}/settings/members`);
  await staysText(bob, bob.getByRole("main"));

  await openTab(dana, "Preferences");
  await inspect(dana, "settings-preferences");
  await dana.getByLabel("Dark").check();
  await dana.locator('html[data-theme="dark"]').waitFor();
  await dana.getByLabel("Same as the system").check();
});

test("adding a passkey waits for approval, and can be asked for again after declining", async () => {
  await openTab(dana, "Passkeys");
  await dana.getByText("This is your only passkey").waitFor();
  await press(dana, "Add a passkey");
  await dialog(dana).getByText("Make a link that adds a passkey").first().waitFor();
  await dialog(dana).locator("a:focus", { hasText: "Review and approve" }).waitFor();
  await inspect(dana, "settings-step-up");
  await dana.keyboard.press("Escape");
  await refusal(dana, "declined");

  await press(dana, "Add a passkey");
  await first.approve(dana);
  await dana.getByLabel("One-time link").waitFor();
  await inspect(dana, "settings-new-passkey");
  await second.answer(dana.getByRole("link", { name: "Make it on this device" }), "Create a passkey", "Passkey added", "add-passkey");
  await gone(dialog(dana));
  await eventually(() => rows(dana).count(), 2);
  await inspect(dana, "settings-passkeys");

  await second.use(danasPhone, async () => {
    await danasPhone.goto("/settings/approvals");
    await press(danasPhone, "Sign in with a passkey");
    await danasPhone.getByText("Nothing waits for your approval").waitFor();
  });
});

test("the inbox of another device shows the exact transaction, and declines or approves it", async () => {
  const removeFirst = () => rows(dana).first().getByRole("button", { name: "Remove" }).click();
  await removeFirst();
  const url = await approvalLink(dana).getAttribute("href");
  const viewed = await dana.request.post("/v1/transactions/view", { data: { ticket: url?.split("#")[1] } });
  const { transaction } = await viewed.json();
  assert.match(transaction, /Remove your passkey/);
  assert.equal(await danasPhone.locator("pre").textContent(), transaction);
  await inspect(danasPhone, "settings-approvals");
  await press(danasPhone, "Decline");
  await refusal(dana, "declined");
  await danasPhone.getByText("Nothing waits for your approval").waitFor();
  assert.equal(await rows(dana).count(), 2);

  await removeFirst();
  await second.approve(danasPhone);
  await dana.getByText("This is your only passkey").waitFor();
});

test("an approval that has expired ends the wait, and says so", async () => {
  await press(dana, "Add a passkey");
  await dialog(dana).waitFor();
  // The server's answer after five minutes.
  const expired = { status: 410, json: { code: "expired", message: "the approval has expired; repeat the request to ask again" } };
  await dana
    .context()
    .route("/v1/me/passkeys", (route) => (route.request().method() === "POST" ? route.fulfill(expired) : route.continue()));
  await refusal(dana, "The approval has expired; try again");
  await gone(dialog(dana));
  await dana.context().unrouteAll({ behavior: "ignoreErrors" });
});

test("this device is marked, and revoking another signs it out", async () => {
  await openTab(dana, "Devices");
  await row(dana, "This device").getByRole("button", { name: "Sign out" }).waitFor();
  await dana.getByText("cannot check where a device keeps its key").waitFor();
  await inspect(dana, "settings-devices");
  await dana.getByRole("button", { name: /^Revoke/ }).click();
  await inspectAndConfirm(dana, "Revoke");
  await danasPhone.waitForURL(/signin/);
  await dana.getByText("1 revoked device").waitFor();
  assert.equal(await rows(dana).count(), 1);
});

test("an owner edits a room's settings, which a member can only read", async () => {
  await server.send("alice", room, "said in private");
  await openRoom(alice, room);
  await choose(alice, "Room menu", "Room settings");
  await alice.getByLabel("Name").fill("design-team");
  await alice.getByLabel("Topic").fill(`${MARKUP} ${"W".repeat(900)}`);
  await alice.getByRole("radio", { name: /^Open/ }).check();
  await alice.getByRole("radio", { name: /^Shared history.*before stays hidden/ }).check();
  await alice.getByLabel("Expiry").fill("2020-01-01T10:00");
  await press(alice, "Save changes");
  await refusal(alice, "would have ended already");
  await alice.getByLabel("Expiry").fill("2099-01-01T10:00");
  await press(alice, "Save changes");
  await roomLink(bob, "design-team").waitFor();
  const { visibility, history, expires_at } = await shown();
  assert.deepEqual([visibility, history, Date.parse(String(expires_at))], ["open", "shared", Date.parse("2099-01-01T10:00")]);
  await inspect(alice, "room-settings");

  await openTab(bob, "General");
  await bob.getByText("1 Jan 2099, 10:00").waitFor();
  await staysText(bob, bob.getByRole("main"));
  assert.equal(await bob.getByRole("main").locator("input, button").count(), 0);
  await press(alice, "No expiry");
  await alice.getByLabel("Topic").fill("");
  await press(alice, "Save changes");
  await gone(bob.getByText("1 Jan 2099"));
  await inspect(bob, "room-settings-member");
  await openTab(bob, "Governance");
  await bob.locator(".facts").getByText("@alice").waitFor();
  await inspect(bob, "room-governance");
});

test("each role is offered only what it may do to members", async () => {
  await server.send("alice", room, "said to all");
  await openTab(alice, "Members");
  await openTab(bob, "Members");
  await press(bob, "Invite");
  await bob.getByRole("combobox").fill("carol");
  await bob.getByRole("option", { name: "@carol" }).click();
  await inspectAndConfirm(bob, "Send invitations");
  await row(bob, "@carol").getByText("invited").waitFor();
  assert.equal(await bob.getByRole("button", { name: /^Manage/ }).count(), 0);
  const carol = await signIn("carol");
  await roomLink(carol, "design-team").click();
  await press(carol, "Accept");
  await message(carol, "said to all").waitFor();
  assert.equal(await message(carol, "said in private").count(), 0);

  assert.deepEqual(await offered(alice, "bob"), ["Make owner", "Make moderator", "Remove", "Ban"]);
  await choose(alice, "Manage @bob", "Make moderator");
  assert.deepEqual(await offered(bob, "dana"), ["Remove", "Ban"]);
  assert.equal(await bob.getByRole("button", { name: "Manage @alice" }).count(), 0);
  await choose(bob, "Manage @carol", "Ban");
  await inspectAndConfirm(bob, "Ban");
  await carol.getByText("You cannot see this room").waitFor();
  await row(alice, "@carol").getByText("banned").waitFor();
  await inspect(alice, "room-members");
  await choose(alice, "Manage @carol", "Lift the ban");
  await gone(row(bob, "@carol"));
  await choose(bob, "Manage @dana", "Remove");
  await inspectAndConfirm(bob, "Remove");
  await gone(roomLink(dana, "design-team"));

  await choose(alice, "Manage @alice", "Make member");
  await press(dialog(alice), "Step down");
  await refusal(alice, "without an owner");
  await press(dialog(alice), "Cancel");
});

test("an owner archives, unarchives and deletes a room", async () => {
  await openRoom(bob, room);
  await openTab(alice, "General");
  await press(alice, "Archive");
  await inspectAndConfirm(alice, "Archive");
  await gone(composer(bob));
  await press(alice, "Unarchive");
  await composer(bob).waitFor();

  await press(alice, "Delete");
  await dialog(alice).getByRole("textbox").fill("no");
  await alice.keyboard.press("Enter");
  await refusal(alice, "Type the word");
  await dialog(alice).getByRole("textbox").fill("delete");
  await inspectAndConfirm(alice, "Delete for everyone");
  await bob.getByText("You cannot see this room").waitFor();
  await gone(roomLink(alice, "design-team"));
});

test("a checkpoint copied from the audit log is one that the command line verifies against", async () => {
  await alice.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await alice.goto("/admin/audit");
  await press(alice, "Checkpoint");
  await press(alice, "Copy as JSON");
  await alice.getByText("Copied").waitFor();
  const copied = await alice.evaluate(() => navigator.clipboard.readText());
  const file = join(server.folder, "checkpoint.json");
  writeFileSync(file, copied);
  const [verified] = await server.cli("alice", ["audit", "verify", "--checkpoint", file]);
  assert.equal(verified.extends, JSON.parse(copied).size);
});
