// Live events of encrypted rooms, on their way to the listeners. Each room waits by itself, so one that is held delays no other.

import { open } from "../api/sealing.ts";
import type { RoomEvent } from "../api/types.ts";
import { pause } from "../durations.ts";

const BATCH = 200;
const MAX_RETRY_MS = 8000;

const waiting = new Map<string, RoomEvent[]>();

/** Has `tell` called with the event's plaintext, after that of its room's earlier events. */
export function openInOrder(event: RoomEvent, tell: (events: RoomEvent[]) => void) {
  const queue = waiting.get(event.room_id);
  if (queue) return void queue.push(event);
  waiting.set(event.room_id, [event]);
  // The rest of the socket's frame joins the batch.
  queueMicrotask(() => drain(event.room_id, tell).finally(() => waiting.delete(event.room_id)));
}

async function drain(roomId: string, tell: (events: RoomEvent[]) => void) {
  const queue = waiting.get(roomId) ?? [];
  for (let failures = 0; queue.length > 0; ) {
    const opened = await open(roomId, queue.slice(0, BATCH)).catch(() => undefined);
    if (opened) {
      failures = 0;
      queue.splice(0, opened.length);
      tell(opened);
    } else await pause(Math.min(MAX_RETRY_MS, 250 * 2 ** failures++));
  }
}
