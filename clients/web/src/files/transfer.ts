// Moves a file's bytes. They pass through streams and blobs, which the browser keeps on disk if they are large.

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { transfer } from "../../../../homeserver/pages/static/device.js";
import { api, hasCode, newKey } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import type { Attachment } from "../api/types.ts";
import { pause } from "../durations.ts";

/** spec.FilePartBytes. */
const PART_BYTES = 4 << 20;
const PARTS_IN_FLIGHT = 3;
const MAX_ATTEMPTS = 8;

type Watcher = { signal: AbortSignal; onProgress: (share: number) => void };

/** Stores a file, encrypted first if its room is, and returns what a message needs to carry it. */
export async function upload(room: string, file: File, watcher: Watcher): Promise<Attachment> {
  const { signal } = watcher;
  const described = { name: file.name.toWellFormed(), media_type: file.type.split(";")[0] || undefined };
  const start = file.slice(0, 1).arrayBuffer();
  await start.catch(() => Promise.reject(new Error("it cannot be read. To send a folder, zip it first")));
  const { content, manifest, secrets } = await prepare(file, isEncrypted(room), signal);
  const body = { key: newKey(), ...manifest, ...(secrets ? {} : described) };
  let status = await persist(signal, () => api.post("/v1/rooms/{room}/uploads", { room, body }));
  const artifact = status.artifact_id;
  const cancel = () => void api.delete("/v1/uploads/{artifact}", { artifact }).catch(() => {}); // Otherwise it expires.
  signal.addEventListener("abort", cancel);
  try {
    signal.throwIfAborted();
    await sendParts(artifact, content, status.missing, watcher);
    do status = await persist(signal, () => api.put("/v1/uploads/{artifact}/verified", { artifact }));
    while (status.state === "uploading");
    if (status.state === "held") throw new Error(status.explanation);
  } catch (error) {
    cancel();
    throw error;
  }
  return { artifact_id: artifact, ...manifest, ...described, ...secrets };
}

async function prepare(file: File, encrypted: boolean, signal: AbortSignal) {
  const digest = digesting();
  if (!encrypted) {
    await file.stream().pipeThrough(digest.through).pipeTo(new WritableStream(), { signal });
    return { content: file, manifest: { size: file.size, sha256: digest.hex() } };
  }
  const age = await import("age-encryption");
  const key = await age.generateX25519Identity();
  const encrypter = new age.Encrypter();
  encrypter.addRecipient(await age.identityToRecipient(key));
  const content = await new Response((await encrypter.encrypt(file.stream())).pipeThrough(digest.through, { signal })).blob();
  return { content, manifest: { size: content.size, sha256: digest.hex() }, secrets: { key, plain_size: file.size } };
}

async function sendParts(artifact: string, content: Blob, parts: number[], { signal, onProgress }: Watcher) {
  const waiting = parts.values();
  let sent = 0;
  const work = async () => {
    for (const part of waiting) {
      const bytes = content.slice(part * PART_BYTES, (part + 1) * PART_BYTES);
      await persist(signal, () => transfer("PUT", `/v1/uploads/${encodeURIComponent(artifact)}/parts/${part}`, signal, bytes));
      onProgress(++sent / parts.length);
    }
  };
  await Promise.all(Array.from({ length: PARTS_IN_FLIGHT }, work));
}

/** Returns a released file once all of it has arrived and is what its message names. */
export async function download(room: string, file: Attachment, type: string, watcher: Watcher) {
  const digest = digesting();
  let content = resuming(file, watcher).pipeThrough(digest.through);
  if (isEncrypted(room)) {
    const decrypter = new (await import("age-encryption")).Decrypter();
    decrypter.addIdentity(file.key ?? "");
    content = await decrypter.decrypt(content);
  }
  // A blob's reader reports any failure of its stream as one of the network.
  const { readable, writable } = new TransformStream();
  const blob = new Response(readable, { headers: { "Content-Type": type } }).blob();
  blob.catch(() => {});
  await content.pipeTo(writable);
  if (digest.hex() !== file.sha256) throw new Error("the file's bytes are not those that its message names");
  return blob;
}

/** Reads a file with as many tickets as it takes. */
function resuming({ artifact_id: artifact, size }: Attachment, { signal, onProgress }: Watcher) {
  let from = 0;
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const read = async () => {
    if (!reader) {
      const { ticket } = await api.post("/v1/files/{artifact}/downloads", { artifact, from });
      reader = (await transfer("GET", `/v1/downloads/${ticket}`, signal)).body?.getReader();
    }
    const value = (await reader?.read().catch(() => undefined))?.value;
    if (value) return value;
    reader = undefined;
    throw new Interrupted("the download was interrupted");
  };
  return new ReadableStream<Uint8Array>({
    async pull(controller) {
      if (from >= size) return controller.close();
      const bytes = await persist(signal, read);
      from += bytes.length;
      onProgress(from / size);
      controller.enqueue(bytes);
    },
  });
}

class Interrupted extends Error {}

function digesting() {
  const sum = sha256.create();
  const through = new TransformStream<Uint8Array, Uint8Array>({
    transform(bytes, controller) {
      sum.update(bytes);
      controller.enqueue(bytes);
    },
  });
  return { through, hex: () => bytesToHex(sum.digest()) };
}

/** Repeats a step through an outage of about a minute. */
async function persist<T>(signal: AbortSignal, step: () => Promise<T>) {
  for (let attempt = 1; ; attempt++) {
    signal.throwIfAborted();
    try {
      return await step();
    } catch (error) {
      if (attempt === MAX_ATTEMPTS || !(error instanceof Interrupted || hasCode(error, "unavailable", "rate_limited"))) throw error;
    }
    await pause(250 * 2 ** attempt);
  }
}
