// The rooms that this person is in, invited to or waiting for, kept current by the stream.

import { batch, computed, signal } from "@preact/signals";
import { api, hasCode, hosts } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import type { Profile, ReadState, Room, RoomEvent, Schemas } from "../api/types.ts";
import { advance, type Tally, tallyOf } from "./counts.ts";
import { local } from "./local.ts";
import { myId, self } from "./session.ts";
import { connection, onChanged, onConnect, onEvent, onRead, onStart } from "./stream.ts";

const RECENT_TALLIES = 200;
const RETRY_MS = 2000;

const known = new Map<string, Room>();
const revision = signal(0);
/** A room's latest events, to bring up to date an answer that they overtook. */
const recent = new Map<string, Tally[]>();
const refreshing = new Map<string, { again: boolean; done: Promise<void> }>();
/** Mentions in encrypted rooms, which only this device can count. */
const mentionsHere = new Map<string, number>();
let savePending = false;

export const rooms = computed<ReadonlyMap<string, Room>>(
  () => new Map(revision.value ? [...known].map(([id, room]) => [id, withMentions(room)]) : []),
);
/** The rooms that a restore of their host has put this person out of. */
export const lostRooms = signal<Schemas["LostRoom"][]>([]);
export const roomsLoaded = computed(() => revision.value > 0);

function withMentions(room: Room) {
  const mentions = isEncrypted(room.room_id) ? Math.min(room.unread, mentionsHere.get(room.room_id) ?? 0) : room.mentions;
  return mentions === room.mentions ? room : { ...room, mentions };
}

export function setMentions(roomId: string, count: number) {
  if (count === (mentionsHere.get(roomId) ?? 0)) return;
  mentionsHere.set(roomId, count);
  revision.value++;
}

/** The other people in a DM, or oneself in a DM with nobody else. */
export function partnersOf(room: Room): Profile[] {
  const everyone = room.participants ?? [];
  return everyone.length > 1 ? everyone.filter((person) => person.person_id !== myId()) : everyone;
}

export function titleOf(room: Room) {
  const names = partnersOf(room).map((person) => person.name);
  return room.kind === "dm" ? names.join(", ") : room.name;
}

/** How many of a room's unread messages are addressed to this person. */
export const directCount = (room: Room) => (room.kind === "dm" && !room.muted ? room.unread : room.mentions);

/** Whether a partner owns the room, which makes this person a guest in it. */
export const isRemote = (room: Room) => room.owner_domain !== self.value.domain;
/** Whether its standing rules out every event. What is sent to a room that is moving only waits. */
export const isHalted = ({ standing }: Room) => Boolean(standing) && standing !== "moving";

export const byRestore = ({ sender }: RoomEvent) => sender.kind === "workload" && sender.name === "restore";

export const canWrite = (room: Room) => room.membership === "joined" && room.state === "active" && !isHalted(room);
export const canModerate = (room: Room) => room.role === "owner" || room.role === "moderator";

export async function restoreRooms() {
  for (const room of (await local.get("rooms", "rooms")) ?? []) keep(room);
  if (known.size) revision.value++;
  onStart(() => recent.clear());
  onEvent(count);
  onChanged(refreshRoom);
  onRead(({ room_id, ...state }) => acceptReadState(room_id, state));
  // Markers and mutes are not in the log, so a socket that was away has missed them.
  onConnect(reloadRooms);
}

function reloadRooms() {
  if (connection.value === "online") loadRooms().catch(() => setTimeout(reloadRooms, RETRY_MS));
}

/** Loads the list, and returns the cursor that follows it. */
export async function loadRooms() {
  const list = await api.get("/v1/rooms");
  const listed = new Set(list.rooms.map((room) => room.room_id));
  // It may have been joined while the list was on its way.
  for (const roomId of known.keys()) if (!listed.has(roomId)) void refreshRoom(roomId);
  batch(() => {
    list.rooms.forEach(acceptRoom);
    lostRooms.value = list.lost ?? [];
    changed();
  });
  return list.cursor;
}

/** Takes in a room as the server described it. */
export function acceptRoom(room: Room) {
  if (room.membership === "none" || room.membership === "banned") return forget(room.room_id);
  const before = known.get(room.room_id);
  if (!before && room.membership === "invited") lostRooms.value = lostRooms.value.filter((lost) => lost.room_id !== room.room_id);
  const { state, exact } = advance(room, (room.membership === "joined" && recent.get(room.room_id)) || []);
  const overtaken = before && room.membership === "joined" && state.read_seq < before.read_seq;
  keep(overtaken ? { ...state, unread: before.unread, mentions: before.mentions } : state);
  changed();
  if (!exact || overtaken) void refreshRoom(room.room_id);
}

function acceptReadState(roomId: string, state: ReadState) {
  const room = known.get(roomId);
  if (room) acceptRoom({ ...room, ...state });
}

/** Asks the server about a room. Calls made meanwhile share one further request. */
export function refreshRoom(roomId: string) {
  const running = refreshing.get(roomId);
  if (running) {
    running.again = true;
    return running.done;
  }
  const refresh = { again: true, done: Promise.resolve() };
  const run = async () => {
    while (refresh.again) {
      refresh.again = false;
      try {
        acceptRoom(await api.get("/v1/rooms/{room}", { room: roomId }));
      } catch (error) {
        if (hasCode(error, "not_found", "forbidden")) forget(roomId);
        else if (connection.value === "online") setTimeout(() => refreshRoom(roomId), RETRY_MS);
      }
    }
    refreshing.delete(roomId);
  };
  refreshing.set(roomId, refresh);
  refresh.done = run();
  return refresh.done;
}

export async function markRead(roomId: string, seq: number) {
  acceptReadState(roomId, await api.put("/v1/rooms/{room}/read", { room: roomId, body: { seq } }));
}

export async function setMuted(roomId: string, muted: boolean) {
  acceptReadState(roomId, await api.put("/v1/rooms/{room}/preferences", { room: roomId, body: { muted } }));
}

function count(event: RoomEvent) {
  const room = known.get(event.room_id);
  if (byRestore(event) && event.subject === myId()) reloadRooms();
  const tally = tallyOf(event, myId());
  recent.set(event.room_id, [...(recent.get(event.room_id) ?? []).slice(1 - RECENT_TALLIES), tally]);
  if (room?.membership !== "joined") return void refreshRoom(event.room_id);
  const { state, exact } = advance(room, [tally]);
  known.set(room.room_id, state);
  changed();
  if (!exact || /^(room|member|meeting|transfer)\./.test(event.type)) void refreshRoom(room.room_id);
}

function keep(room: Room) {
  known.set(room.room_id, room);
  if (isRemote(room)) hosts.set(room.room_id, room.owner_domain);
  else hosts.delete(room.room_id);
}

function forget(roomId: string) {
  recent.delete(roomId);
  if (known.delete(roomId)) changed();
}

function changed() {
  revision.value++;
  if (savePending) return;
  savePending = true;
  setTimeout(() => {
    savePending = false;
    void local.put("rooms", [...known.values()], "rooms");
  }, 200);
}
