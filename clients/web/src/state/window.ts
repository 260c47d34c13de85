// A stretch of a room's or a thread's history, and what later events make of it. These are pure functions.

import { gistOf, type RoomEvent } from "../api/types.ts";
import { isMeetingRow } from "../meetings/rows.ts";

/** Every event that has a row, from seq `first` to `last`, oldest first. */
export type Window = { events: RoomEvent[]; first: number; last: number; hasOlder: boolean; hasNewer: boolean };

export const hasRow = (event: RoomEvent) =>
  event.type === "sealed.commit"
    ? changesReaders(event)
    : /^(message$|agent\.notice$|task\.assign$|(room|member|guest|transfer|sealed)\.)/.test(event.type) || isMeetingRow(event.type);

/** Most commits only renew keys. */
const changesReaders = ({ content, unreadable }: RoomEvent) =>
  unreadable === "invalid" || [content?.added, content?.removed, content?.left_out].some((list) => Array.isArray(list) && list.length > 0);

/** What a live event makes of an earlier message. `thread` is that of a deleted message, if it is known. */
function amend(message: RoomEvent, event: RoomEvent, thread = event.thread): RoomEvent {
  const counted = event.seq <= (message.as_of ?? 0);
  if (thread === message.event_id && !counted) {
    const change = event.type === "message.delete" ? -1 : event.type === "message" ? 1 : 0;
    return { ...message, replies: Math.max(0, (message.replies ?? 0) + change) };
  }
  if (event.target !== message.event_id || message.deleted) return message;
  switch (event.type) {
    case "message.delete":
      return {
        ...message,
        deleted: true,
        content: undefined,
        unreadable: undefined,
        reactions: [],
        pinned: false,
        mentions: [],
        mentions_room: false,
      };
    case "message.edit":
      if (!gistOf(event)) return message;
      return {
        ...message,
        unreadable: undefined,
        content: event.content,
        edited_at: event.time,
        mentions: event.mentions,
        mentions_room: event.mentions_room,
      };
    case "message.pin":
    case "message.unpin":
      return { ...message, pinned: event.type === "message.pin" };
    case "reaction.add":
    case "reaction.remove":
      return counted ? message : { ...message, reactions: react(message.reactions ?? [], event) };
    default:
      return message;
  }
}

function react(reactions: NonNullable<RoomEvent["reactions"]>, { type, content, sender }: RoomEvent) {
  const emoji = content?.emoji;
  const person = sender.person_id;
  if (typeof emoji !== "string" || !person) return reactions;
  const all = reactions.some((reaction) => reaction.emoji === emoji) ? reactions : [...reactions, { emoji, people: [] }];
  const given = type === "reaction.add" ? [person] : [];
  return all
    .map((reaction) =>
      reaction.emoji === emoji ? { emoji, people: [...reaction.people.filter((id) => id !== person), ...given] } : reaction,
    )
    .filter(({ people }) => people.length > 0);
}

/** Applies a live event. A window that stops short of the present takes no new rows. */
export function apply(window: Window, event: RoomEvent, thread?: string): Window {
  const about = event.type === "message.delete" ? window.events.find(({ event_id }) => event_id === event.target)?.thread : event.thread;
  const events = event.target || about ? window.events.map((message) => amend(message, event, about)) : window.events;
  if (window.hasNewer || event.seq <= window.last) return { ...window, events };
  const belongs = hasRow(event) && (!thread || event.thread === thread);
  return { ...window, events: belongs ? [...events, event] : events, last: event.seq };
}

/** Lets go of one end, so that at most `keep` of the events that `counts` accepts remain. */
export function trim(window: Window, end: "older" | "newer", keep: number, counts: (event: RoomEvent) => boolean): Window {
  const counted = window.events.filter(counts);
  const edge = counted.length > keep ? counted.at(end === "older" ? -keep : keep - 1) : undefined;
  if (!edge) return window;
  return end === "older"
    ? { ...window, events: window.events.filter(({ seq }) => seq >= edge.seq), first: edge.seq, hasOlder: true }
    : { ...window, events: window.events.filter(({ seq }) => seq <= edge.seq), last: edge.seq, hasNewer: true };
}
