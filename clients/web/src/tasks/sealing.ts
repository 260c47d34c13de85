// A task's texts in an encrypted room, as spec/tasks.go defines them. Members have its key, and the server the ciphertext.

import { api } from "../api/client.ts";
import { type Attachment, addressOf, bodyOf, type Schemas } from "../api/types.ts";
import { fromBase64, toBase64 } from "../text/base64.ts";
import type { Task } from "./states.ts";

const KEY_BYTES = 32;
const NONCE_BYTES = 12;

export type Text = Pick<Schemas["ReleasedText"], "body" | "data" | "schema" | "files">;
type Binding = [task: string, type: string, author: string];

const random = (length: number) => crypto.getRandomValues(new Uint8Array(length));
const imported = (key: string) => crypto.subtle.importKey("raw", fromBase64(key), "AES-GCM", false, ["encrypt", "decrypt"]);

const cipher = (iv: BufferSource, binding: Binding) => ({
  name: "AES-GCM",
  iv,
  additionalData: new TextEncoder().encode(["parley/task-text/v1", ...binding].join("\n")),
});

export const newTaskKey = () => toBase64(random(KEY_BYTES));

/** The key that a task's assigner sent to its room. */
export async function keyOf({ room_id, key_event = "", assigner }: Task) {
  const event = await api.get("/v1/rooms/{room}/events/{event}", { room: room_id, event: key_event });
  if (event.unreadable === "before_device")
    throw new Error("the task is from before this device had the room’s keys. Use another device, or have it send its history here");
  const key = bodyOf(event);
  if (event.type !== "task.key" || addressOf(event.sender) !== assigner || !/^[A-Za-z\d+/]{43}=$/.test(key))
    throw new Error(`the room has no key for this task from ${assigner}`);
  return key;
}

export async function seal(key: string, binding: Binding, text: Text) {
  const nonce = random(NONCE_BYTES);
  const sealed = await crypto.subtle.encrypt(cipher(nonce, binding), await imported(key), new TextEncoder().encode(JSON.stringify(text)));
  return { sealed: toBase64(new Uint8Array(await new Blob([nonce, sealed]).arrayBuffer())) };
}

/** Returns nothing unless its author sealed it for this task. No server has checked what is inside. */
export async function unseal(key: string, binding: Binding, sealed = ""): Promise<Text | undefined> {
  try {
    const bytes = fromBase64(sealed);
    const plain = await crypto.subtle.decrypt(cipher(bytes.slice(0, NONCE_BYTES), binding), await imported(key), bytes.slice(NONCE_BYTES));
    const { body = "", data, files = [] } = JSON.parse(new TextDecoder().decode(plain));
    return typeof body === "string" && files.every((file: Attachment) => typeof file.artifact_id === "string")
      ? { body, data, files }
      : undefined;
  } catch {
    return undefined;
  }
}
