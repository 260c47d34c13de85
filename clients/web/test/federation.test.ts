// Two domains, each with its own server and web client, from the exchange of peer files to the end of the link.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import {
  actOn,
  approvalLink,
  approve,
  choose,
  composer,
  dialog,
  download,
  eventually,
  gone,
  inspect,
  message,
  openRoom,
  press,
  roomLink,
  say,
  signIn,
  startBrowser,
  texts,
  visit,
} from "./rig/index.ts";
import { startDomains } from "./rig/partners.ts";
import { Passkeys } from "./rig/passkeys.ts";

const DAY_MS = 86_400_000;

const browser = await startBrowser();
const [a, b] = await startDomains("alice,bob", "bob");

// alice and bob each administer their domain. The bob of a.test is another person.
const [alice, namesake, bob] = await Promise.all([
  signIn(browser, a, "alice"),
  signIn(browser, a, "bob", { serviceWorkers: "block" }),
  signIn(browser, b, "bob"),
]);
const room = await a.room("launch", "alice", "bob");

const banners = (page: Page) => page.getByRole("region", { name: "Sharing" });
const guests = (page: Page) => page.getByRole("region", { name: "Guests" });
const pending = (page: Page, text: string) => page.locator(".message.pending", { hasText: text });
const see = (scope: Page | Locator, text: string | RegExp) => scope.getByText(text).first().waitFor();

/** Ends once the action is done, and its dialogs no longer cover the page. */
async function approveAction(page: Page) {
  await approve(page);
  await gone(approvalLink(page));
  await gone(page.locator("dialog form"));
}

async function pressAndAgree(page: Page, opener: string, label = opener) {
  await press(page, opener);
  await press(dialog(page), label);
}

async function agreeToMove(page: Page, history: string) {
  await press(page, "Move the room");
  await page.getByLabel(history).check();
  await press(page, "Agree to move it");
  await approveAction(page);
}

async function talk(words: string) {
  await Promise.all([openRoom(alice, room), openRoom(bob, room)]);
  await say(alice, `a.test, ${words}`);
  await message(bob, `a.test, ${words}`).waitFor();
  await say(bob, `b.test, ${words}`);
  await message(alice, `b.test, ${words}`).waitFor();
}

async function exportFile(page: Page) {
  await page.goto("/admin/partners");
  await press(page, "Export the peer file");
  const { bytes } = await download(page, "Download");
  const fingerprint = await dialog(page).locator("code").innerText();
  return { text: String(bytes), fingerprint };
}

test("administrators link their domains with a file and a fingerprint", async () => {
  const [ofA, ofB] = [await exportFile(alice), await exportFile(bob)];
  await inspect(alice, "partner-export");
  for (const page of [alice, bob]) {
    await press(page, "Close");
    await press(page, "Add a partner");
  }
  // As Notepad saves "Unicode".
  const buffer = Buffer.from(`\ufeff${ofB.text.replaceAll("\n", "\r\n")}`, "utf16le");
  await alice.getByLabel("Their peer file").setInputFiles({ name: "b.test.peer", mimeType: "text/plain", buffer });
  await eventually(async () => /BEGIN/.test(await alice.getByLabel("Or paste it").inputValue()), true);
  await alice.getByLabel("Their fingerprint").fill(ofA.fingerprint);
  await press(alice, "Add");
  await see(alice.getByRole("alert"), "does not have this fingerprint");
  await alice.getByLabel("Only some classes").check();
  for (const name of ["Managed", "Sealed"]) await alice.getByRole("checkbox", { name }).check();
  await inspect(alice, "partner-add");
  await alice.getByLabel("Their fingerprint").fill(ofB.fingerprint.toUpperCase());
  await press(alice, "Add");
  await approveAction(alice);
  await see(alice, "Managed (C1) and Sealed (C3)");
  await press(alice, "Test the connection");
  await see(alice, "a.test does not reach b.test");

  await bob.getByLabel("Or paste it").fill(ofA.text);
  await bob.getByLabel("Their fingerprint").fill(ofA.fingerprint);
  await press(bob, "Add");
  await approveAction(bob);
  await press(alice, "Test the connection");
  await see(alice, "a.test reaches b.test");
  await see(alice, "b.test reaches a.test");
});

test("a guest is invited, accepts, and is told apart from a namesake", async () => {
  await a.send("alice", room, "said before any guest");
  await openRoom(alice, room);
  await press(alice, "2 members");
  await press(alice, "Invite a guest");
  await alice.getByLabel("Their address").fill("bob@c.test");
  await press(alice, "Invite");
  await see(alice.getByRole("alert"), "can be shared with b.test");
  await alice.getByLabel("Their address").fill("Bob@b.test");
  await alice.getByLabel("Access ends").selectOption("30");
  await inspect(alice, "guest-invite");
  await press(alice, "Invite");
  await see(guests(alice), "Invited by you");

  await roomLink(bob, "launch").click();
  await see(bob, "Hosted by a.test, where you are a guest");
  await inspect(bob, "guest-invitation");
  await press(bob, "Accept");
  await say(bob, 'hello “a.test” <&> \\ "😀", and @bob');
  const hello = message(alice, "hello “a.test” <&>");
  await see(hello, "bob@b.test");
  await see(hello, "External");
  await see(guests(alice), "Sponsored by you");
  await see(alice.locator(".composer"), "Shared with b.test. Hosted here, by a.test.");
  await roomLink(alice, "launch").getByRole("img", { name: "Shared with b.test" }).waitFor();

  await say(alice, "only our own @bob");
  await composer(alice).pressSequentially("@bob@b");
  await eventually(() => alice.getByRole("option").count(), 1);
  await composer(alice).press("Enter");
  await eventually(() => composer(alice).inputValue(), "@bob@b.test ");
  await composer(alice).press("Enter");
  await message(bob, "@bob@b.test").and(bob.locator(".mentions-me")).locator(".mention.mine").waitFor();
  assert.equal(await message(bob, "only our own").locator(".mention:not(.mine)").count(), 1);
  assert.equal(await message(bob, "said before any guest").count(), 0);
  await inspect(alice, "shared-host");

  await press(bob, "3 members");
  await see(bob.getByRole("complementary", { name: "Members" }), "@alice@a.test");
  assert.equal(await bob.getByRole("button", { name: /^(Add people|Invite a guest)$/ }).count(), 0);
  await inspect(bob, "shared-guest");
  await press(bob, "Close members");
});

test("a guest's replies, edits and reactions are signed too, by every tab with one key", async () => {
  const second = await bob.context().newPage();
  await openRoom(second, room);
  await actOn(message(second, "only our own"), "Quote");
  await say(second, "from a second tab");
  await actOn(message(bob, "from a second tab"), "Edit");
  await bob.getByLabel("Edit the message").fill("from the first tab");
  await press(bob, "Save");
  await message(alice, "from the first tab").waitFor();
  await message(second, "from the first tab").hover();
  await press(second, "React with 👍");
  await message(alice, "from the first tab").locator(".reaction").waitFor();
  await second.close();
  const keys = (await a.cli("alice", ["history", room])).filter(({ type }) => type === "guest.key");
  assert.equal(keys.length, 1);
});

test("another member takes over a sponsorship", async () => {
  await namesake.goto(`/rooms/${room}/settings/sharing`);
  await see(guests(namesake), "Sponsored by @alice");
  await inspect(namesake, "room-sharing");
  const term = async () => Date.parse((await guests(namesake).locator(".hint").innerText()).replace(/.* until /, ""));
  const invited = await term();
  assert(invited < Date.now() + 32 * DAY_MS);
  await choose(namesake, "Access of @bob@b.test", "Take over sponsorship");
  await namesake.getByLabel("Access ends").selectOption("180");
  await press(dialog(namesake), "Sponsor");
  await see(guests(namesake), "Sponsored by you");
  assert((await term()) > invited);
});

test("what is sent while the host is away waits on every device, and lands once and in order", async () => {
  const phone = await signIn(browser, b, "bob");
  await openRoom(phone, room);
  const sent = ["first in the outage", "second in the outage"];
  await a.whileStalled(async () => {
    for (const text of sent) await say(bob, text);
    await message(bob, "only our own").hover();
    await press(bob, "React with 👀");
    for (const page of [bob, phone]) for (const text of sent) await see(pending(page, text), "Waiting for a.test");
    await bob.reload();
    for (const text of sent) await see(pending(bob, text), "Waiting for a.test");
    await see(banners(bob), "Waiting for a.test: your reaction.");
    await inspect(bob, "shared-queued");
  });
  for (const page of [alice, bob, phone]) {
    await eventually(async () => (await texts(page)).filter((text) => text.includes("outage")), sent);
    await gone(page.locator(".message.pending"));
    await message(page, "only our own").locator(".reaction").waitFor();
  }
  await gone(banners(bob));
  await phone.context().close();
});

test("a send that the host rejects later says why, and can be sent again or discarded", async () => {
  await alice.goto("/admin/partners?domain=b.test");
  await pressAndAgree(alice, "Suspend");
  await see(alice, "Resume it");
  for (const text of ["too late", "never mind"]) await say(bob, text);
  await see(pending(bob, "never mind"), "Waiting for a.test");
  const admin = await bob.context().newPage();
  await admin.goto("/admin/partners?domain=a.test");
  await see(admin, "2 sends to rooms there");
  await see(admin, "Last error");
  await inspect(admin, "partner-backlog");

  await a.cli("alice", ["room", "archive", room]);
  await press(alice, "Resume");
  await approveAction(alice);
  await press(admin, "Retry now");
  await see(admin, /^Nothing$/);
  await admin.close();
  await see(pending(bob, "never mind"), /Not sent.*(archived|read-only)/);
  await inspect(bob, "shared-rejected");

  await a.cli("alice", ["room", "unarchive", room]);
  await composer(bob).waitFor();
  await press(pending(bob, "never mind"), "Discard");
  await press(pending(bob, "too late"), "Send again");
  await message(bob, "too late").waitFor();
  await gone(bob.locator(".message.pending"));
  await openRoom(alice, room);
  await eventually(async () => (await texts(alice)).filter((text) => /too late|never mind/.test(text)), ["too late"]);
});

test("a sealed room's waiting message is readable on the device that wrote it", async () => {
  const [{ room_id: sealed }] = await a.cli("alice", ["room", "create", "secrets", "--class", "c3"]);
  await a.cli("alice", ["room", "add", sealed, "bob@b.test"]);
  await roomLink(bob, "secrets").click();
  await press(bob, "Accept");
  await say(bob, "sealed at once");
  await message(bob, "sealed at once").waitFor();
  await a.whileStalled(async () => {
    await say(bob, "sealed and kept");
    await see(pending(bob, "sealed and kept"), "Waiting for a.test");
    await bob.reload();
    await see(pending(bob, "sealed and kept"), "Waiting for a.test");
  });
  await roomLink(alice, "secrets").click();
  for (const page of [alice, bob]) await eventually(() => texts(page), ["sealed at once", "sealed and kept"]);
});

test("a DM starts from an address", async () => {
  await press(bob, "New direct message");
  await bob.getByRole("combobox", { name: "To" }).fill("alice@a.test");
  await bob.getByRole("option", { name: "@alice@a.test" }).click();
  await press(bob, "Start conversation");
  await see(bob.locator(".composer"), "Shared with a.test");
  await roomLink(alice, "@bob@b.test").click();
  await see(alice, "You are invited to this conversation");
  await press(alice, "Accept");
  await say(alice, "just between us");
  await message(bob, "just between us").waitFor();
});

test("a guest takes part in a meeting", async () => {
  await press(alice, "New meeting");
  await dialog(alice).getByLabel("Name").fill("kickoff");
  await dialog(alice).getByLabel("Chaired").check();
  await alice.getByRole("combobox", { name: "Invite" }).fill("bob@b.test");
  await alice.getByRole("option", { name: "@bob@b.test" }).click();
  await press(alice, "Schedule");
  await roomLink(bob, "kickoff").click();
  await press(bob, "Accept");
  await press(bob.getByRole("region", { name: "Floor" }), "Raise hand");
  await press(alice, "Give the floor to @bob@b.test");
  await see(bob, "You have the floor");
  await say(bob, "speaking as a guest");
  await message(alice, "speaking as a guest").waitFor();
  await press(alice, "Call a vote");
  await dialog(alice).getByLabel("Question").fill("Ship it?");
  await dialog(alice).getByLabel("Question").press("Enter");
  await bob.getByRole("complementary", { name: "Meeting" }).getByRole("button", { name: /^Yes/ }).click();
  await see(alice.getByRole("complementary", { name: "Meeting" }), "1 vote");
  assert.equal(await bob.getByRole("button", { name: /^(Call a vote|Copy link|Manage the meeting)$/ }).count(), 0);
  await see(bob.getByRole("complementary", { name: "Meeting" }), "You came after it was set up");
  assert.equal(await alice.getByText("You came after it was set up").count(), 0);
  await inspect(bob, "shared-meeting");
});

test("a host that asks for re-proof admits a guest once they approve their key with a passkey", async () => {
  const ofB = await exportFile(bob);
  const renew = async (reproof: boolean) => {
    await alice.goto("/admin/partners?domain=b.test");
    await press(alice, "Add a new file");
    await alice.getByLabel("Or paste it").fill(ofB.text);
    await alice.getByLabel("Their fingerprint").fill(ofB.fingerprint);
    await alice.getByRole("checkbox", { name: "prove a passkey" }).setChecked(reproof);
    await press(alice, "Renew");
    await approveAction(alice);
  };
  await renew(true);
  await openRoom(bob, room);
  await say(bob, "once proved");
  await see(pending(bob, "once proved"), "ask your sponsor");

  await alice.goto(`/rooms/${room}?panel=members`);
  await choose(alice, "Access of @bob@b.test", "Take over sponsorship");
  await press(dialog(alice), "Sponsor");
  await choose(alice, "Access of @bob@b.test", "Get their passkey link");
  await approveAction(alice);
  const link = await alice.getByLabel("One-time link").inputValue();
  const passkeys = new Passkeys();
  const tab = await bob.context().newPage();
  await passkeys.use(tab, async () => {
    await tab.goto(link);
    await press(tab, "Create a passkey");
    await tab.getByRole("heading", { name: "Passkey added" }).waitFor();
  });
  await tab.close();

  await press(pending(bob, "once proved"), "Send again");
  const approval = banners(bob).getByRole("link", { name: /^Approve at/ });
  await banners(bob).locator("code:not(:empty)").waitFor();
  await inspect(bob, "shared-reproof");
  const { fingerprint } = (await a.cli("alice", ["history", room])).find(({ type }) => type === "guest.key").content;
  assert.equal(await banners(bob).locator("code").innerText(), fingerprint);
  await passkeys.answer(approval, "Approve with a passkey", "Approved");
  await press(pending(bob, "once proved"), "Send again");
  await message(alice, "once proved").waitFor();
  await gone(approval);
  await renew(false);
});

test("an invitation is declined and made again, and a move waits for its second approver", async () => {
  const [{ room_id: board }] = await a.cli("alice", ["room", "create", "board", "--approver", "alice", "--approver", "bob"]);
  await a.cli("alice", ["room", "add", board, "bob"]);
  for (const answer of ["Decline", "Accept"]) {
    await a.cli("alice", ["room", "add", board, "bob@b.test"]);
    await roomLink(bob, "board").click();
    await press(bob, answer);
    await gone(bob.getByRole("list", { name: "Invitations" }));
  }
  for (const page of [alice, namesake]) await page.goto(`/rooms/${board}/settings/governance`);
  await agreeToMove(alice, "Only what its members have seen");
  await see(namesake, "1 of 2: @alice");
  await inspect(namesake, "room-motion");
  await agreeToMove(namesake, "Only what its members have seen");
  await see(banners(bob), "a.test offers to move this room to b.test, without its earlier history");
  await pressAndAgree(alice, "Call off", "Call it off");
  await gone(banners(bob));
});

test("a room is offered, declined, called off and then moved, and the talk goes on", async () => {
  const offer = async () => {
    await agreeToMove(alice, "The whole history");
    await see(alice.locator("[aria-current=step]"), "Someone at b.test accepts it");
  };
  await alice.goto(`/rooms/${room}/settings/governance`);
  await offer();
  await inspect(alice, "room-transfer");
  await bob.goto("/admin/partners");
  await see(bob.getByRole("list", { name: "Offered rooms" }), "From a.test, with its earlier history");
  await inspect(bob, "partners");
  await pressAndAgree(bob, "Decline", "Decline the room");

  await offer();
  await openRoom(bob, room);
  await see(banners(bob), "a.test offers to move this room to b.test");
  await pressAndAgree(alice, "Call off", "Call it off");
  await gone(banners(bob));

  await offer();
  await openRoom(alice, room);
  await see(banners(bob), "a.test offers");
  await inspect(bob, "shared-offer");
  // This tab cannot reload the room, so only the refusal of its next send tells it of the new host.
  await openRoom(namesake, room);
  await namesake.route(/\/v1\/rooms(\/[^/]+)?$/, (route) => route.abort());
  await pressAndAgree(bob, "Accept", "Accept the room");
  await approveAction(bob);
  // No page is reloaded: each learns of the new host by itself.
  await say(alice, "while it moves");
  await see(alice.locator(".composer"), "Hosted by b.test, where you are a guest.");
  await see(bob.locator(".composer"), "Shared with a.test. Hosted here, by b.test.");
  await say(bob, "from the new host");
  for (const page of [alice, bob]) for (const text of ["while it moves", "from the new host"]) await message(page, text).waitFor();
  const [refused] = await Promise.all([namesake.waitForResponse(/\/events$/), say(namesake, "signed again")]);
  assert.equal((await refused.json()).code, "room_moved");
  await message(bob, "signed again").waitFor();
  await talk("after the move");
  await inspect(alice, "shared-moved");
});

test("a named recoverer takes the room back when its host is gone, and another room gets a successor", async () => {
  await bob.goto(`/rooms/${room}/settings/governance`);
  await press(bob, "Name recoverers");
  await bob.getByRole("checkbox", { name: "@alice@a.test" }).check();
  await press(bob, "Agree to these");
  await approveAction(bob);
  await see(bob.getByRole("list", { name: "Recoverers" }), "@alice@a.test");
  await talk("before the end");
  await b.room("theirs", "bob", "alice@a.test");
  await roomLink(alice, "theirs").click();
  await press(alice, "Accept");
  await say(alice, "kept in our copy");
  await message(alice, "kept in our copy").waitFor();

  await alice.goto("/admin/partners?domain=b.test");
  await see(alice.getByRole("list", { name: "Shared rooms" }), "launch");
  await pressAndAgree(alice, "Block @bob@b.test", "Block");
  await see(alice.getByRole("list", { name: "Guests" }), "Blocked");
  await gone(roomLink(bob, "kickoff"));
  await inspect(alice, "partner");
  await press(alice, "Unblock @bob@b.test");
  await gone(alice.getByText("Blocked"));
  await pressAndAgree(alice, "Remove");
  await approveAction(alice);

  await openRoom(alice, room);
  await see(banners(alice), "a.test no longer shares it with its host, b.test");
  await gone(composer(alice));
  await inspect(alice, "shared-disconnected");
  await pressAndAgree(alice, "Recover it", "Agree to recover it");
  await approveAction(alice);
  await say(alice, "ours again");
  await message(alice, "ours again").waitFor();

  await roomLink(alice, "theirs").click();
  const closed = alice.url();
  await pressAndAgree(alice, "Start a successor", "Close it and start anew");
  await composer(alice).waitFor();
  await alice.goto(closed);
  await message(alice, "kept in our copy").waitFor();
  await alice.getByRole("link", { name: "Go to its successor" }).click();
  await composer(alice).waitFor();
});

test("the key is rotated, and a workload is revoked", async () => {
  await visit(alice, "/admin/partners");
  const fingerprint = alice.locator(".fingerprint code");
  const before = await fingerprint.innerText();
  await pressAndAgree(alice, "Rotate the key", "Rotate");
  await eventually(async () => (await fingerprint.innerText()) === before, false);
  const [{ thumbprint }] = await a.cli("alice", ["workload", "new", "scanner", a.url, "--out", join(a.folder, "scanner.json")]);
  await a.cli("alice", ["workload", "register", "scanner", "--name", "dmz-1", "--", thumbprint]);
  const scanner = alice.getByRole("list", { name: "Workloads" }).getByRole("listitem").filter({ hasText: "dmz-1" });
  await press(scanner, "Revoke");
  await press(dialog(alice), "Revoke");
  await approveAction(alice);
  await see(scanner, "Revoked");
});
