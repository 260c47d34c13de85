// The member's cryptography in a browser, which is all WebCrypto's.

import { getCiphersuiteFromName } from "ts-mls/crypto/ciphersuite.js";
import { getCiphersuiteImpl } from "ts-mls/crypto/getCiphersuiteImpl.js";
import { signAsDevice } from "../../../../homeserver/pages/static/device.js";
import type { Primitives } from "../../../../mls/machine/host.ts";
import { fromBase64, toBase64 } from "../text/base64.ts";

export async function loadPrimitives(): Promise<Primitives> {
  const suite = await getCiphersuiteImpl(getCiphersuiteFromName("MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519"));
  // Without these, the member would blame each sender for what this browser cannot do.
  await Promise.all([suite.signature.keygen(), suite.hpke.generateKeyPair()]).catch(() => {
    throw new Error("this browser lacks the Ed25519 and X25519 keys that encrypted rooms need; update it");
  });
  const graphemes = new Intl.Segmenter();
  return {
    suite,
    signAsHarness: (message) => signAsDevice(new Uint8Array(message)),
    verifyHarness: (key, message, signature) => verifyHarness(key, message, signature).catch(() => false),
    toBase64,
    fromBase64,
    countGraphemes: (text) => [...graphemes.segment(text)].length,
  };
}

async function verifyHarness(point: Uint8Array, message: Uint8Array, signature: Uint8Array) {
  const key = await crypto.subtle.importKey("raw", new Uint8Array(point), { name: "ECDSA", namedCurve: "P-256" }, false, ["verify"]);
  return crypto.subtle.verify({ name: "ECDSA", hash: "SHA-256" }, key, new Uint8Array(signature), new Uint8Array(message));
}
