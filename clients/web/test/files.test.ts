// Files, as people attach, see and save them, in a browser and from a terminal.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { Locator, Page } from "playwright-core";
import {
  actOn,
  composer,
  createRoom,
  dialog,
  download,
  eventually,
  gone,
  inspect,
  message,
  messageList,
  openRoom,
  press,
  say,
  startDemo,
} from "./rig/index.ts";
import { published, tap } from "./rig/sealed.ts";

const { server, signIn } = await startDemo("alice", "bob");
const [alice, bob] = [await signIn("alice"), await signIn("bob")];
const room = await server.room("general", "alice", "bob");
for (const page of [alice, bob]) await openRoom(page, room);

/** Just too long for one part, and different at every offset. */
const twoParts = Buffer.from(Array.from({ length: 600_000 }, (_, line) => `${line}\r\n`).join(""));

const card = (scope: Page | Locator, name: string) => scope.locator(".file:not(.staged > *)").filter({ hasText: name }).first();
const staged = (page: Page) => page.getByRole("list", { name: "Files to send" });
const attach = (page: Page, name: string, buffer: Buffer) =>
  page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer });

async function save(scope: Page | Locator, name: string) {
  const saved = await download(scope, `Download ${name}`);
  assert.equal(saved.name, name);
  return saved.bytes;
}

/** What a drop or a paste carries. */
const carrying = (page: Page, name: string, type: string, bytes: Buffer, texts: Record<string, string> = {}) =>
  page.evaluateHandle(
    ({ name, type, bytes, texts }) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(bytes)], name, { type }));
      for (const [format, text] of Object.entries(texts)) data.setData(format, text);
      return data;
    },
    { name, type, bytes: [...bytes], texts },
  );

/** Reports whether the browser was left to paste by itself. */
const paste = (page: Page, data: Awaited<ReturnType<typeof carrying>>) =>
  composer(page).evaluate(
    (box, clipboardData) => box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true })),
    data,
  );

const widthOf = (picture: Locator) => picture.evaluate((image: HTMLImageElement) => image.naturalWidth);

test("a message waits for its upload, which shows its progress and outlasts a broken connection", async () => {
  const name = "Résumé 議事録 (2); v=1.txt";
  let open = false;
  await alice.route("**/parts/1", (route) => (open ? route.continue() : route.abort()));
  await attach(alice, name, twoParts);
  await eventually(() => staged(alice).getByRole("progressbar").getAttribute("value"), "0.5");
  await say(alice, "The long one");
  await alice.getByText("Sending once the files are uploaded…").waitFor();
  open = true;
  await message(bob, "The long one").waitFor();
  await gone(staged(alice));
  assert(twoParts.equals(await save(bob, name)));

  await actOn(message(alice, "The long one"), "Edit");
  await alice.getByRole("textbox", { name: "Edit the message" }).fill("The longer one");
  await press(alice, "Save");
  await card(message(bob, "The longer one"), name).waitFor();
});

test("a dropped or pasted picture has a preview, and copied text stays text", async () => {
  const picture = await alice.screenshot({ clip: { x: 0, y: 0, width: 480, height: 240 } });
  const dataTransfer = await carrying(alice, "dropped.png", "image/png", picture);
  await messageList(alice).dispatchEvent("drop", { dataTransfer });
  assert(!(await paste(alice, await carrying(alice, "pasted.png", "image/png", picture))));
  assert(await paste(alice, await carrying(alice, "cells.png", "image/png", picture, { "text/plain": "1\t2", "text/html": "<table>" })));
  await attach(alice, "unwanted.txt", Buffer.from("unwanted"));
  await press(alice, "Remove unwanted.txt");
  await eventually(() => staged(alice).locator(".file-name").allInnerTexts(), ["dropped.png", "pasted.png"]);
  await inspect(alice, "files-staged");
  await press(alice, "Send");
  for (const name of ["dropped.png", "pasted.png"]) await eventually(() => widthOf(bob.getByRole("img", { name })), 480);
});

test("a held file says why and cannot be saved, and no name or picture becomes markup", async () => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>';
  await server.cli("alice", ["file", "send", room, "-", "--name", "<img src=x onerror=alert(1)>.svg"], svg);
  await server.cli("alice", ["file", "send", room, "-", "--name", "invoice.pdf"], "MZ\0\0");
  await card(bob, "invoice.pdf").getByText("Held: it is a program or a web page, named as something else.").waitFor();
  assert.equal(await bob.getByRole("button", { name: "Download invoice.pdf" }).count(), 0);
  const drawing = card(bob, "<img src=x");
  await drawing.getByRole("button", { name: /^Download/ }).waitFor();
  assert.equal(await drawing.locator("img").count(), 0);

  await press(bob, "What was checked of invoice.pdf");
  await bob
    .getByRole("dialog")
    .getByText(/^malware, links/)
    .waitFor();
  await inspect(bob, "files-checks");
  await press(dialog(bob), "Close");
});

test("a room's list follows what is sent and deleted", async () => {
  await press(bob, "Files");
  const panel = bob.getByRole("complementary", { name: "Files" });
  await eventually(() => panel.locator(".file").count(), 5);
  await inspect(bob, "files-list");
  const [{ event_id }] = await server.cli("alice", ["file", "send", room, "-", "--name", "brief.txt"], "brief");
  assert.equal(String(await save(panel, "brief.txt")), "brief");
  await server.cli("alice", ["delete", room, event_id]);
  await gone(bob.getByText("brief.txt").first());
});

test("a sealed room's files pass between browser and terminal, and the server hears no name", async () => {
  await published(alice);
  const heard = tap(alice.context());
  await openRoom(alice, room); // Only a new socket is heard.
  const sealed = await createRoom(alice, "secrets", "Sealed");
  await attach(alice, "zqxbrowser.txt", twoParts);
  await composer(alice).press("Enter");
  await card(alice, "zqxbrowser.txt").getByText("Not scanned").waitFor();
  const [{ artifact_id }] = await server.cli("alice", ["file", "list", sealed]);
  await server.cli("alice", ["file", "get", artifact_id, "--out", server.folder]);
  assert(twoParts.equals(readFileSync(join(server.folder, "zqxbrowser.txt"))));

  await server.cli("alice", ["file", "send", sealed, "-", "--name", "zqxterminal.txt"], String(twoParts));
  await press(alice, "Files");
  assert(twoParts.equals(await save(alice.getByRole("complementary", { name: "Files" }), "zqxterminal.txt")));
  assert.deepEqual(await Promise.all(["zqxbrowser", "zqxterminal", "AGE-SECRET-KEY", artifact_id].map(heard)), [false, false, false, true]);
});
