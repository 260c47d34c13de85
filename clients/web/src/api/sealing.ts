// The way to this device's member of encrypted rooms, which loads on first use. All the rest of the client sees plaintext.

import { signal } from "@preact/signals";
import { classOf as classInId, codeOf } from "../../../../mls/machine/host.ts";
import type { Member } from "../../../../mls/machine/member.ts";
import type { Room, RoomEvent } from "./types.ts";

/** Whatever still waits for a room's keys tries again sooner than this. */
const HELD_MS = 15_000;

/** A room's ID says so, and no answer of the server's can make it otherwise. */
export const classOf = (roomId: string) => classInId(roomId) as Room["class"];

export const isEncrypted = (roomId: string) => classOf(roomId) !== "c1";

/** Why a room's keys are out of reach for now, by room. Its events and messages wait meanwhile. */
export const held = signal<ReadonlyMap<string, unknown>>(new Map());

/** Runs work while no other tab does any. */
export const withMember = async <T>(work: (member: Member) => Promise<T>) => (await import("../sealed/member.ts")).run(work);

/** Runs work that needs a room's keys, and notes whether they could be had. */
export async function withKeys<T>(roomId: string, work: (member: Member) => Promise<T>) {
  try {
    const result = await withMember(work);
    release(roomId);
    return result;
  } catch (error) {
    if (typeof codeOf(error) !== "string" || codeOf(error) === "unavailable") held.value = new Map(held.peek()).set(roomId, error);
    setTimeout(() => held.peek().get(roomId) === error && release(roomId), HELD_MS);
    throw error;
  }
}

function release(roomId: string) {
  if (held.peek().has(roomId)) held.value = new Map([...held.peek()].filter(([id]) => id !== roomId));
}

/** An encrypted room's events, as a managed room would have given them. One that says it is of another room is not believed. */
export const open = (room_id: string, events: RoomEvent[]) =>
  withKeys(room_id, (member) => member.open(events.map((event) => ({ ...event, room_id })))) as Promise<RoomEvent[]>;
