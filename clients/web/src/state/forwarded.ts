// What this person's own server holds for partners that are away, and what they rejected. It is the same on every device.

import { signal } from "@preact/signals";
import { api, hasCode, nullIfMissing } from "../api/client.ts";
import { isEncrypted, withMember } from "../api/sealing.ts";
import type { Schemas } from "../api/types.ts";
import { myId } from "./session.ts";
import { connection, onChanged, onConnect, onEvent } from "./stream.ts";

export type Forwarded = Schemas["OutboxEntry"];

const RETRY_MS = 2000;
/** Later ones come into view as these land. */
const MAX_SHOWN = 1000;

export const forwarded = signal<Forwarded[]>([]);
let latest = Promise.resolve();
let waiting = false;

export function followForwarded() {
  onConnect(reloadForwarded);
  onChanged(reloadForwarded);
  onEvent(({ key }) => forwarded.peek().some((entry) => entry.key === key) && reloadForwarded());
}

/** Ends once a list that was asked for after the call is in. Calls made during one request share the next. */
export function reloadForwarded() {
  if (!waiting) latest = latest.then(load);
  waiting = true;
  return latest;
}

async function load() {
  waiting = false;
  try {
    const entries: Forwarded[] = [];
    for (let after: string | undefined = ""; after !== undefined && entries.length < MAX_SHOWN; ) {
      const page: Schemas["Outbox"] = await api.get("/v1/outbox", { after });
      entries.push(...page.entries.filter(({ sender }) => sender === myId()));
      after = page.next;
    }
    if (entries.length || forwarded.peek().length) forwarded.value = await Promise.all(entries.map(legible));
  } catch (error) {
    if (hasCode(error, "unavailable", "rate_limited")) setTimeout(() => connection.value === "online" && reloadForwarded(), RETRY_MS);
  }
}

/** Until it lands, only the device that encrypted a send can read it. */
async function legible(entry: Forwarded): Promise<Forwarded> {
  if (!isEncrypted(entry.room_id) || !entry.content?.ciphertext) return entry;
  const content = await withMember((member) => member.unsent(entry.room_id, entry)).catch(() => undefined);
  return content ? { ...entry, content: { ...content } } : entry;
}

/** Forgets that a send was rejected, which frees its key to be sent again. */
export async function dismiss(key: string) {
  const entry = forwarded.peek().find((entry) => entry.key === key && entry.state === "rejected");
  if (!entry) return;
  await api.delete("/v1/outbox/{id}", { id: entry.id }).catch(nullIfMissing);
  await reloadForwarded();
}
