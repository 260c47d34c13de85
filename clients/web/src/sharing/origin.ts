// A guest's own signature on a submission, as spec/origin.go defines it. Their home can forward one, and cannot make one.

import { base64url } from "../../../../homeserver/pages/static/device.js";
import type { Submission } from "../api/types.ts";
import { madeOnce } from "../state/local.ts";
import { toBase64 } from "../text/base64.ts";

const SALT_BYTES = 32;

const utf8 = (text: string) => new TextEncoder().encode(text);
const hash = async (...parts: BlobPart[]) => base64url(await crypto.subtle.digest("SHA-256", await new Blob(parts).arrayBuffer()));

/** How a host names this browser's key. */
export const fingerprintFor = async (host: string) =>
  hash("parley/origin-key/v1\n", await crypto.subtle.exportKey("raw", (await keysFor(host)).publicKey));

export async function signFor(room: string, audience: string, submission: Submission): Promise<Submission> {
  const { type, key, thread, reply_to, target, content = {} } = submission;
  const keys = await keysFor(audience);
  const salt = crypto.getRandomValues(new Uint8Array(SALT_BYTES));
  // The request's body is written by JSON.stringify too, so these are the very bytes that are sent.
  const digest = await hash("parley/payload/v1\n", salt, JSON.stringify(content));
  const preimage = ["parley/origin/v1", room, audience, type, key, thread, reply_to, target, digest, ""].join("\n");
  const [signature, point] = await Promise.all([
    crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, keys.privateKey, utf8(preimage)),
    crypto.subtle.exportKey("raw", keys.publicKey),
  ]);
  return {
    ...submission,
    salt: toBase64(salt),
    origin: { audience, key: toBase64(new Uint8Array(point)), signature: toBase64(new Uint8Array(signature)) },
  };
}

/** One key for each host, so that no two hosts can tell that they see the same device. */
const keysFor = (host: string) =>
  madeOnce("origins", host, () => crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]));
