// The legal console, from a new matter to a download that verifies.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { MARKUP, staysText } from "./rig/hostile.ts";
import { approvalLink, approve, choose, dialog, download, gone, inspect, openTab, press, startDemo } from "./rig/index.ts";

const { server, signIn } = await startDemo("ada", "bob", "legal");
const deal = await server.room(MARKUP, "bob", "ada");
await server.room("board", "ada");
const legal = await signIn("legal", { timezoneId: "America/New_York" });

test("a matter starts with a hold on people and rooms", async () => {
  await choose(legal, /^Account of/, "Legal");
  await legal.getByText("There are no matters").waitFor();
  await inspect(legal, "legal-matters");
  await press(legal, "New matter");
  await dialog(legal).getByLabel("Matter", { exact: true }).fill("Acme v. Us");
  await legal.getByLabel("Authority basis").fill(MARKUP);
  await press(legal, "Place the hold");
  await dialog(legal).getByRole("alert").getByText("custodians and rooms").waitFor();
  await legal.getByLabel("Custodians").fill("bob");
  await legal.getByRole("option", { name: /@bob/ }).click();
  await legal.getByLabel("Whole rooms").fill("boa");
  await legal.getByRole("option", { name: /^board/ }).click();
  await legal.getByLabel("From").fill("2020-03-08");
  await legal.getByLabel("Through").fill("2099-07-31");
  await inspect(legal, "legal-new-matter");
  await press(legal, "Place the hold");
  await legal.getByRole("heading", { name: "Acme v. Us" }).waitFor();
  await staysText(legal, legal.getByRole("main"));
  await inspect(legal, "legal-holds");
  const [hold] = await server.cli("legal", ["legal", "hold", "list", "--matter", "Acme v. Us"]);
  assert.deepEqual([hold.from, hold.until], ["2020-03-08T05:00:00Z", "2099-08-01T04:00:00Z"]);
});

test("an export is previewed, approved and downloaded, and it verifies and reads offline", async () => {
  await server.cli("bob", ["delete", deal, await server.send("bob", deal, `pay them ${MARKUP}`)]);
  await openTab(legal, "Exports");
  await legal.getByLabel("Time zone").selectOption("America/New_York");
  await press(legal, "Preview the counts");
  assert.deepEqual(await legal.locator(".preview tfoot td").nth(1).innerText(), "1");
  await staysText(legal, legal.getByRole("table"));
  await inspect(legal, "legal-preview");
  await press(legal, "Export");
  await legal.getByText('Export the matter "Acme v. Us" as rsmf').first().waitFor();
  await approve(legal);
  await gone(approvalLink(legal));
  await legal.getByRole("button", { name: "Download" }).waitFor();
  await inspect(legal, "legal-exports");
  const { path: zip } = await download(legal, "Download");
  const fingerprint = String((await legal.locator(".verify-command").innerText()).split(" ").at(-1));
  const [verified] = await server.cli("bob", ["verify", zip, "--fingerprint", fingerprint]);
  assert.deepEqual([verified.matter, verified.format, verified.rooms], ["Acme v. Us", "rsmf", 2]);

  const folder = join(server.folder, "unzipped");
  execFileSync("python3", ["-m", "zipfile", "-e", zip, folder]);
  const reader = await legal.context().newPage();
  await reader.goto(pathToFileURL(join(folder, "index.html")).href);
  await reader.locator("h2:has-text('img') ~ p:not(h2:has-text('board') ~ p) a").last().click();
  await reader.getByText("preserved by a hold").waitFor();
  await staysText(reader, reader.locator("article", { hasText: "pay them" }));
  assert.equal(
    await reader
      .locator("article div")
      .last()
      .evaluate((text) => getComputedStyle(text).whiteSpace),
    "pre-wrap",
  );
  await reader.close();
});

test("a release needs a passkey, and the chain of custody has every step", async () => {
  await openTab(legal, "Holds");
  await press(legal, "Release…");
  await legal.getByLabel("Reason").fill("Settled");
  await press(dialog(legal), "Release");
  await approve(legal);
  await gone(approvalLink(legal));
  await legal.locator(".badge", { hasText: "Released" }).waitFor();
  await openTab(legal, "Chain of custody");
  await legal.getByText("Hold released").click();
  assert.deepEqual(await legal.locator(".custody summary > b").allInnerTexts(), [
    "Hold placed",
    "Counts previewed",
    "Export approved",
    "Rooms and ranges fixed",
    "Evidence sealed",
    "Export ready",
    "Download link issued",
    "Download started",
    "Download complete",
    "Hold released",
  ]);
  await inspect(legal, "legal-custody");
});

test("an administrator has no console, and sets retention after a dry run", async () => {
  const ada = await signIn("ada");
  await ada.goto("/legal");
  await ada.getByText("This is for the legal role").waitFor();
  await ada.goto("/admin/retention");
  await ada.getByLabel("Days to keep").fill("90");
  await press(ada, "See what would go");
  await dialog(ada).getByText("0 events in 0 rooms").waitFor();
  await inspect(ada, "retention");
  await press(ada, "Set the limit");
  await approve(ada);
  await gone(approvalLink(ada));
  await ada.getByText("erased after 90 days").waitFor();
  await ada.goto(`/rooms/${deal}/settings`);
  await ada.getByText("erased after 90 days").waitFor();
});
