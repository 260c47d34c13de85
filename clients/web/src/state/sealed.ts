// What this device does for encrypted rooms unasked: it offers itself to them, counts the mentions that the server
// cannot see, and erases those that its person is no longer in.

import { effect } from "@preact/signals";
import { api } from "../api/client.ts";
import { isEncrypted, withKeys, withMember } from "../api/sealing.ts";
import { DAY_MS } from "../durations.ts";
import { mentions } from "./counts.ts";
import { channel, local } from "./local.ts";
import { rooms, setMentions } from "./rooms.ts";
import { myId } from "./session.ts";
import { connection, onChanged, onConnect, onEvent } from "./stream.ts";
import { reloadTimelines } from "./timeline.ts";

const RETRY_MS = 4000;
/** Someone who is removed by mistake, and added again within this time, still has their history. */
const DEPARTED_MS = 7 * DAY_MS;

/** For each room, the read marker that its count was asked for at. */
const countedFrom = new Map<string, number>();
const due = new Set<string>();
let counting = false;
let otherTabs: BroadcastChannel;

export function startSealed() {
  otherTabs = channel("history");
  otherTabs.onmessage = showHistory;
  onConnect(() => {
    void publish();
    eraseDeparted().catch(() => {}); // The next connection tries again.
    // Counting catches up, which also erases what was deleted while this device was away.
    for (const roomId of countedFrom.keys()) recount(roomId);
  });
  // A message that waited for the room's host may have to be sealed again, which catching up does too.
  onChanged((roomId) => countedFrom.has(roomId) && recount(roomId));
  onEvent((event) => {
    const changes = mentions(event, myId()) || /^message\.(edit|delete)$/.test(event.type);
    if (changes && countedFrom.has(event.room_id)) recount(event.room_id);
  });
  effect(() => {
    for (const roomId of countedFrom.keys()) {
      if (rooms.value.get(roomId)?.membership === "joined") continue;
      countedFrom.delete(roomId);
      void local.put("departed", Date.now(), roomId);
    }
    for (const { room_id, membership, read_seq, unread } of rooms.value.values()) {
      if (!isEncrypted(room_id) || membership !== "joined" || countedFrom.get(room_id) === read_seq) continue;
      const known = countedFrom.has(room_id);
      // A browser may clear a site's storage to make room, and no server has a copy of this.
      if (countedFrom.size === 0) void navigator.storage.persist();
      countedFrom.set(room_id, read_seq);
      if (unread > 0 || !known) recount(room_id);
      else setMentions(room_id, 0);
    }
  });
}

/** Has every tab show the history that another device has passed to this one. */
export function announceHistory() {
  otherTabs.postMessage(null);
  showHistory();
}

function showHistory() {
  reloadTimelines();
  for (const roomId of countedFrom.keys()) recount(roomId);
}

/** Once it has, someone can add this device while it is away, and the member need not be loaded until someone does. */
async function publish() {
  try {
    if (await local.get("done", "publish")) return;
    await (await import("../sealed/host.ts")).publishDevice();
    await local.put("done", true, "publish");
  } catch {
    setTimeout(() => connection.value === "online" && publish(), RETRY_MS);
  }
}

/** A room that was deleted while this device was away cannot be told from one that its person was removed from. */
async function eraseDeparted() {
  for (const roomId of await local.getAllKeys("departed")) {
    if (Date.now() - ((await local.get("departed", roomId)) ?? 0) < DEPARTED_MS) continue;
    await withMember(async (member) => {
      // Asked now, and under the lock, so that no tab has just been given the room's keys again.
      const { rooms } = await api.get("/v1/rooms");
      if (!rooms.some((room) => room.room_id === roomId && room.membership === "joined")) await member.forget(roomId);
    });
    await local.delete("departed", roomId);
  }
}

function recount(roomId: string) {
  due.add(roomId);
  if (!counting && connection.peek() === "online") void countDue();
}

/** One room at a time, so that the room on screen never waits behind them all. */
async function countDue() {
  counting = true;
  for (const roomId of due) {
    due.delete(roomId);
    const from = countedFrom.get(roomId) ?? 0;
    try {
      const count = await withKeys(roomId, (member) => member.countMentions(roomId, from));
      if (countedFrom.get(roomId) === from) setMentions(roomId, count);
    } catch {
      setTimeout(recount, RETRY_MS, roomId);
    }
  }
  counting = false;
}
