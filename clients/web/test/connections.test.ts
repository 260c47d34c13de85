// Connecting outside accounts, and settling a call whose answer was lost.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { MARKUP, OVERRIDE, staysText } from "./rig/hostile.ts";
import { approve, gone, inspect, press, startRig, visit } from "./rig/index.ts";
import { demo, Server } from "./rig/server.ts";

// The service of the template profile. It consents to anything, and never answers a note.
let notes = 0;
let codeTyped = false;
const crm = createServer(async (request, response) => {
  const url = new URL(request.url ?? "", origin);
  const form = new URLSearchParams(await text(request));
  const answer = (body: object) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
  if (url.pathname === "/oauth/authorize") {
    const query = new URLSearchParams({ code: "dana", state: url.searchParams.get("state") ?? "" });
    return response.writeHead(302, { Location: `${url.searchParams.get("redirect_uri")}?${query}` }).end();
  }
  if (url.pathname === "/oauth/device")
    return answer({ device_code: "kim", user_code: "WDJB-MJHT", verification_uri: origin, interval: 1 });
  if (form.has("device_code") && !codeTyped) return answer({ error: "authorization_pending" });
  if (url.pathname === "/oauth/token") return answer({ access_token: `token-of-${form.get("code") ?? form.get("device_code")}` });
  if (url.pathname === "/me") return answer({ email: `${request.headers.authorization?.split("-").at(-1)}@example.com` });
  if (request.method === "GET" || url.pathname === "/oauth/revoke") return answer({});
  notes++;
  return request.socket.destroy();
}).listen(0, "127.0.0.1");
await once(crm, "listening");
after(() => crm.close().closeAllConnections());
const origin: string = `http://127.0.0.1:${(crm.address() as AddressInfo).port}`;

const settings = `[providers.crm]\nprofile = "template"\nclient_id = "parley"\napi_url = "${origin}"\noauth_origin = "${origin}"`;
const { server, signIn } = await startRig(new Server(demo("alice"), settings));
const alice = await signIn("alice");
const dialog = alice.getByRole("dialog");
const accounts = alice.getByRole("list", { name: "Connected accounts" });

test("an account is connected by signing in, and then given more access", async () => {
  await visit(alice, "/settings/connections");
  await press(alice, "Connect Example CRM");
  await inspect(alice, "connections-connect");
  await press(dialog, "Continue");
  await approve(alice);
  await accounts.getByText("Has access for crm:contact.read", { exact: true }).waitFor();

  await press(alice, "Add access: crm/dana@example.com");
  await dialog.getByLabel("Add a note").check();
  await press(dialog, "Continue");
  await approve(alice);
  await accounts.getByText("Has access for crm:contact.read, crm:note.add").waitFor();
});

test("a call whose answer was lost is shown as text, and settled with a passkey", async () => {
  const mission = JSON.stringify({ objective: "Take notes", allow: [{ action: "crm:note.add" }] });
  const [{ lease_id }] = await server.cli("alice", ["lease", "start", "-"], mission);
  const resource = JSON.stringify({ contact: "c42", text: `Wants a demo ${MARKUP}${OVERRIDE}` });
  await assert.rejects(server.cli("alice", ["lease", "call", lease_id, "crm:note.add", "--resource", resource]), /effect_unknown/);
  const unknown = alice.getByRole("list", { name: "Unknown calls" });
  await unknown.getByText("Wants a demo").waitFor();
  await staysText(alice, unknown);
  await inspect(alice, "connections-unknown");

  await press(unknown, "It happened");
  await approve(alice);
  await alice.getByRole("list", { name: "Recent calls" }).getByText("You settled it.").waitFor();
  await gone(unknown);
  await gone(dialog);
  assert.equal(notes, 1);
});

test("more accounts come by a device code and by a key, and one is disconnected", async () => {
  await press(alice, "Connect Example CRM");
  await dialog.getByRole("radio", { name: /^Device code/ }).check();
  await press(dialog, "Continue");
  await approve(alice);
  await dialog.getByText("WDJB-MJHT").waitFor();
  await inspect(alice, "connections-device");
  codeTyped = true;
  await accounts.getByText("kim@example.com").waitFor();
  await gone(dialog);

  await press(alice, "Connect Example CRM");
  await dialog.getByRole("radio", { name: /^API key/ }).check();
  await dialog.locator("input[type=password]").fill("the-key-of-lee");
  await press(dialog, "Continue");
  await approve(alice);
  await accounts.getByText("lee@example.com").waitFor();
  await gone(dialog);
  await inspect(alice, "connections");

  await press(alice, "Disconnect crm/lee@example.com");
  await press(dialog, "Disconnect");
  await alice.getByText("may still accept it").waitFor();
  await gone(accounts.getByText("lee@example.com"));
});

test("a consent that this tab did not start only shows the address to paste", async () => {
  const address = `${server.url}/connect/crm?code=dana&state=elsewhere`;
  await alice.goto(address);
  await alice.getByRole("button", { name: "Copy the address" }).waitFor();
  assert.equal(await alice.getByLabel("Address", { exact: true }).inputValue(), address);
  await inspect(alice, "connections-paste");
});
