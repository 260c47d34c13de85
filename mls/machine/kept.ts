// What a device keeps of a room. A message's key works once, so its plaintext is stored, and
// with it what the server would work out in a managed room: its latest edit, reactions and mentions.

import { bodyOf, isReaction, isSpoken, namesIn, resolve } from "./content.ts";
import { addressOf, type Content, type RoomEvent, seqOf } from "./host.ts";
import type { RoomContext } from "./keys.ts";
import { isMinuted } from "./minuted.ts";
import { keyAt } from "./records.ts";

const MAX_REACTIONS = 50;

export interface Kept {
  /** As it was said. */
  event: RoomEvent;
  /** For a contribution that the server withholds: the epoch whose keys are reserved for it. */
  reserved?: number;
  edits?: number[];
  latest?: Pick<RoomEvent, "seq" | "time" | "content" | "mentions" | "mentions_room">;
  /** The last word of each person on each emoji. */
  reactions?: { person: string; emoji: string; seq: number; given: boolean }[];
}

export const eventKey = (room: string, seq: number) => keyAt("event", room, seq);

/** What is signed or fixed of an event. A server that shows it otherwise later is not believed. */
export const fingerprint = (e: RoomEvent) => [e.event_id, e.type, addressOf(e.sender), e.thread, e.reply_to, e.target].join();

/** The event as its readers see it now. */
export function present({ event, latest, reactions = [] }: Kept): RoomEvent {
  if (event.deleted) return { ...event, content: undefined, mentions: undefined, mentions_room: undefined, unreadable: undefined };
  const shown = { ...event };
  if (latest) {
    const { content, mentions, mentions_room, time } = latest;
    Object.assign(shown, { content, mentions, mentions_room, edited_at: time, unreadable: undefined });
  }
  for (const { emoji, person } of reactions.filter(({ given }) => given).sort((a, b) => a.seq - b.seq)) {
    shown.reactions ??= [];
    const reaction = shown.reactions.find((other) => other.emoji === emoji);
    if (reaction) reaction.people.push(person);
    else shown.reactions.push({ emoji, people: [person] });
  }
  return shown;
}

export class KeptEvents {
  constructor(private readonly room: RoomContext) {}

  get(seq: number) {
    return this.room.records.get<Kept>(eventKey(this.room.id, seq));
  }

  getAll(seqs: number[]) {
    return this.room.records.getAll<Kept>(seqs.map((seq) => eventKey(this.room.id, seq)));
  }

  /** Visits the events before a seq, the newest first. */
  scan(before: number, visit: (kept: Kept) => boolean | Promise<boolean>) {
    return this.room.records.scan<Kept>(eventKey(this.room.id, 0), eventKey(this.room.id, before), visit);
  }

  put(kept: Kept) {
    this.room.records.set(eventKey(this.room.id, kept.event.seq), kept);
  }

  /** Gives an event its plaintext, and applies it. History that is passed on comes late, so the order does not matter. */
  async read(kept: Kept, content: Content) {
    const { event } = kept;
    const names = isMinuted(event.type) ? [] : namesIn(bodyOf(content));
    const people = names.length > 0 ? await this.room.roster.joined() : {};
    const mentions = resolve(names, addressOf(event.sender), Object.keys(people)).map((address) => people[address] as string);
    event.mentions = mentions.length > 0 ? mentions : undefined;
    Object.assign(event, { content, mentions_room: names.includes("room") || undefined, unreadable: undefined });
    this.put(kept);
    if (event.type === "message") return names.length > 0 ? this.indexMention(kept) : undefined;
    if (isMinuted(event.type)) return;

    const target = await this.get(seqOf(event.target));
    if (!target || target.event.event_id !== event.target) return;
    if (isReaction(event.type)) react(target, event);
    else if (target.event.deleted) this.hide(kept);
    else if (addressOf(target.event.sender) !== addressOf(event.sender))
      Object.assign(event, { content: undefined, unreadable: "invalid" });
    else await this.edit(target, event);
    this.put(target);
  }

  private async edit(target: Kept, { seq, time, content, mentions, mentions_room }: RoomEvent) {
    target.edits = [...(target.edits ?? []), seq];
    if (seq > (target.latest?.seq ?? 0)) target.latest = { seq, time, content, mentions, mentions_room };
    await this.indexMention(target);
  }

  /** Erases a message with all its versions. */
  async erase(seq: number) {
    const kept = await this.get(seq);
    if (!kept || kept.event.deleted || !isSpoken(kept.event.type)) return; // No server can take back the news of a new device.
    for (const version of [kept, ...(await this.getAll(kept.edits ?? []))]) if (version) this.hide(version);
    this.room.records.delete(keyAt("mention", this.room.id, seq));
  }

  private hide(kept: Kept) {
    const content = this.room.device.archive ? kept.event.content : undefined;
    Object.assign(kept, { event: { ...kept.event, deleted: true, content }, latest: undefined, reactions: undefined });
    this.put(kept);
  }

  private async indexMention(kept: Kept) {
    const { host, records, roster, id } = this.room;
    const { mentions = [], mentions_room } = kept.latest ?? kept.event;
    const own = mentions.length > 0 && (await roster.joined())[host.self.address];
    if (mentions_room || (own && mentions.includes(own))) records.set(keyAt("mention", id, kept.event.seq), true);
    else records.delete(keyAt("mention", id, kept.event.seq));
  }

  async countMentions(after: number) {
    let count = 0;
    const { records, id } = this.room;
    await records.scan(keyAt("mention", id, after + 1), keyAt("mention", id, Number.MAX_SAFE_INTEGER), () => ++count > 0);
    return count;
  }
}

function react(target: Kept, { seq, type, sender, content }: RoomEvent) {
  const [person, emoji, given] = [sender.person_id ?? "", String(content?.emoji), type === "reaction.add"];
  const reactions = target.reactions ?? [];
  const earlier = reactions.find((other) => other.person === person && other.emoji === emoji);
  if (target.event.deleted || (earlier && earlier.seq > seq)) return;
  if (earlier) Object.assign(earlier, { seq, given });
  else if (reactions.filter((other) => other.person === person).length < 4 * MAX_REACTIONS) reactions.push({ person, emoji, seq, given });
  target.reactions = reactions;
}

/** Says why a person's reaction would be refused in a managed room, if it would. */
export function refuseReaction(target: Kept | undefined, person: string | undefined, type: string, emoji: unknown) {
  const given = target?.reactions?.filter((other) => other.person === person && other.given) ?? [];
  const adding = type === "reaction.add";
  if (!target || target.event.deleted || (target.event.unreadable && !adding)) return undefined;
  if (given.some((other) => other.emoji === emoji) === adding) return { code: "no_change", message: "your reaction is already as you ask" };
  if (adding && given.length >= MAX_REACTIONS)
    return { code: "too_large", message: `one person can give a message ${MAX_REACTIONS} reactions` };
  return undefined;
}
