// One encrypted room on this device. Its log is followed once, in order; all reading is from what that kept.

import { bind, type Ciphertext, check, checkOutside, isSpoken, unpad } from "./content.ts";
import type { Device } from "./device.ts";
import { addressOf, type Content, classOf, type Host, isOutside, type RoomEvent, refusal, roomPath, seqOf } from "./host.ts";
import { fingerprint, type Kept, KeptEvents, present } from "./kept.ts";
import { blamingSender, type RoomContext, type RoomKeys, Undecryptable } from "./keys.ts";
import { Outbox } from "./outbox.ts";
import type { Records } from "./records.ts";
import { RestrictedKeys } from "./restricted.ts";
import { Roster } from "./roster.ts";
import { SealedKeys } from "./sealed.ts";

const KEYS_BY_CLASS: Record<string, ((room: RoomContext) => Promise<RoomKeys>) | undefined> = {
  c2: RestrictedKeys.load,
  c3: SealedKeys.load,
};

interface Cursor {
  /** The last event that was taken. */
  last?: string;
  /** The greatest seq that ever was. It is further only after the server was restored from a backup. */
  furthest: number;
  /** Nothing before this seq is still kept. */
  retainedFrom?: number;
  /** The next event's plaintext, if its key is spent and a request then failed. */
  opened?: { event_id: string; content: Content };
  /** In a meeting, the seq of the last agenda. */
  agenda?: number;
  /** The seq at which a member or a device last came. */
  lastArrival?: number;
}

interface Page {
  events: RoomEvent[];
  next?: number;
}

export class Room implements RoomContext {
  readonly roster: Roster;
  readonly kept = new KeptEvents(this);
  readonly outbox = new Outbox(this);
  keys!: RoomKeys;
  /** Whether this process has caught up at least once. From then on, the server says when a send is behind. */
  followed = false;
  private cursor: Cursor = { furthest: 0 };

  private constructor(
    readonly id: string,
    readonly host: Host,
    readonly records: Records,
    readonly device: Device,
  ) {
    this.roster = new Roster(host, records, id);
  }

  static async load(id: string, host: Host, records: Records, device: Device) {
    const loadKeys = KEYS_BY_CLASS[classOf(id)];
    if (!loadKeys) throw refusal("invalid_request", `this device holds no keys for rooms of class ${classOf(id)}`);
    const room = new Room(id, host, records, device);
    room.cursor = (await records.get<Cursor>(`cursor/${id}`)) ?? room.cursor;
    room.keys = await loadKeys(room);
    return room;
  }

  private get seq() {
    return seqOf(this.cursor.last);
  }

  get agenda() {
    return { seq: this.cursor.agenda ?? 0, lastArrival: this.cursor.lastArrival ?? 0 };
  }

  /** A log that is not the one that was followed, as after a server's restore, is followed again from its start. */
  async catchUp(forked = false) {
    for (let from: number | undefined = Math.max(this.seq, 1), first = true; from; first = false) {
      const page: Page = await this.host.server.request("GET", roomPath(this.id, `events?from=${from}&limit=500`));
      from = page.next;
      if (first && this.cursor.last && (forked || page.events[0]?.event_id !== this.cursor.last)) {
        [this.cursor.last, this.cursor.retainedFrom, from] = [undefined, undefined, 1];
        this.device.doubtStock();
        continue;
      }
      for (const event of page.events) if (event.seq > this.seq) await this.take(event);
      await this.records.flush();
    }
    this.followed = true;
  }

  /** Catches up, unless this device's person can no longer read the room. */
  async refresh(forked = false) {
    try {
      await this.catchUp(forked);
    } catch (error) {
      if (isOutside(error)) return false;
      throw error;
    }
    await this.keys.maintain();
    await this.outbox.maintain();
    return true;
  }

  /** Returns the events as a managed room would have given them. */
  async open(events: RoomEvent[]) {
    const inOrder = [...events].sort((a, b) => a.seq - b.seq);
    for (const event of inOrder) {
      // The next message under the present keys needs no request.
      if (event.seq !== this.seq + 1 || !isSpoken(event.type) || event.content?.commit !== this.keys.commit) continue;
      // Someone who has been removed since the event was sent is no longer given its key.
      await this.take(event).catch((error) => isOutside(error) || Promise.reject(error));
    }
    const seqs = events.map(({ seq }) => seq);
    let kept = await this.kept.getAll(seqs);
    const forked = events.some(({ seq, type, event_id }, i) => seq <= this.seq && isSpoken(type) && kept[i]?.event.event_id !== event_id);
    // A message is shown with all the edits and reactions that there were when it was read.
    if (forked || events.some(({ seq, as_of = 0 }) => Math.max(seq, as_of) > this.seq)) {
      await this.refresh(forked);
      kept = await this.kept.getAll(seqs);
    } else {
      await this.keys.maintain();
    }
    if (inOrder.at(-1)?.type === "room.delete") await this.forget();
    const opened = [];
    for (const [i, event] of events.entries()) {
      if (event.deleted && kept[i]?.event.deleted !== true) await this.kept.erase(event.seq);
      const revealed = event.revealed && (await this.kept.getAll(event.revealed.map(({ seq }) => seq)));
      opened.push({ ...merge(event, kept[i]), revealed: event.revealed?.map((idea, j) => merge(idea, revealed?.[j])) });
    }
    return opened;
  }

  private async take(event: RoomEvent) {
    const again = event.seq <= this.cursor.furthest && (await this.kept.get(event.seq))?.event.event_id === event.event_id;
    const { event_id, room_id, seq, type, time, sender, key, thread, reply_to, target, provenance } = event;
    const deleted = (isSpoken(type) && event.deleted) || undefined;
    const kept: Kept = { event: { event_id, room_id, seq, type, time, sender, key, thread, reply_to, target, provenance, deleted } };
    if (type.startsWith("member.")) this.roster.forget();
    if (type === "message.delete") await this.kept.erase(seqOf(target));
    if (type === "round.close") await this.reveal(event);
    try {
      if (!isSpoken(type)) kept.event.content = await this.keys.follow(event, again);
      else if (!again && !deleted && type === "round.contribution" && !event.content) kept.reserved = await this.keys.reserve();
      else if (!again && !deleted) await this.kept.read(kept, await this.decryptOnce(event));
      else if (deleted && addressOf(sender) === this.host.self.address) await this.outbox.dropText(event);
    } catch (error) {
      if (!(error instanceof Undecryptable)) throw error;
      kept.event.unreadable = error.reason;
    }
    if (!again && (isSpoken(type) || kept.event.content || kept.event.unreadable)) this.kept.put(kept);
    const added = type === "sealed.commit" && (kept.event.content?.added as unknown[] | undefined)?.length;
    if (added || type === "member.join" || type === "member.add") this.advance({ lastArrival: seq });
    if (type === "meeting.agenda") this.advance({ agenda: seq });
    this.advance({ last: event_id, furthest: Math.max(seq, this.cursor.furthest), opened: undefined });
  }

  /** The keys may have changed since a round's contributions were sent, and their senders said more. */
  private async reveal({ seq, revealed = [] }: RoomEvent) {
    for (const idea of revealed) {
      const kept = await this.kept.get(idea.seq);
      if (kept?.reserved === undefined || kept.event.deleted || !idea.content || fingerprint(idea) !== fingerprint(kept.event)) continue;
      try {
        await this.kept.read(kept, await this.decrypt(idea, kept.reserved));
      } catch (error) {
        if (!(error instanceof Undecryptable)) throw error;
        kept.event.unreadable = error.reason;
      }
      this.kept.put({ ...kept, reserved: undefined });
    }
    if (seq > this.cursor.furthest) this.keys.release(); // When a log is followed again, they may be for a later round.
  }

  private async decryptOnce(event: RoomEvent) {
    const { opened } = this.cursor;
    const content = opened?.event_id === event.event_id ? opened.content : await this.decrypt(event);
    this.advance({ opened: { event_id: event.event_id, content } });
    return content;
  }

  private async decrypt(event: RoomEvent, reserved?: number) {
    const { primitives, self } = this.host;
    const [sealed, sender] = [event.content as unknown as Ciphertext, addressOf(event.sender)];
    const [binding, ciphertext] = await blamingSender(async () => [
      await bind(primitives, this.id, sender, event, sealed),
      primitives.fromBase64(sealed.ciphertext),
    ]);
    const own = sender === self.address && (await this.outbox.echo(event, binding as Uint8Array));
    if (own) return own;
    const plaintext = await this.keys.decrypt(sealed.epoch, sender, binding as Uint8Array, ciphertext as Uint8Array, reserved);
    return blamingSender(() => {
      const content = unpad(plaintext);
      check(primitives, event.type, content);
      checkOutside(event.type, content, sealed);
      return content;
    });
  }

  /** Erases what the room's retention has taken, of which no event tells. It takes the oldest first. */
  async dropExpired() {
    for (let from: number | undefined = this.cursor.retainedFrom ?? 1, limit = 20; from; limit = 500) {
      const page: Page = await this.host.server.request("GET", roomPath(this.id, `events?from=${from}&limit=${limit}`));
      const oldest = page.events.find(({ type, deleted }) => isSpoken(type) && !deleted);
      for (const { seq, deleted } of page.events) if (deleted) await this.kept.erase(seq);
      this.advance({ retainedFrom: oldest?.seq ?? page.events.at(-1)?.seq });
      from = oldest ? undefined : page.next;
    }
  }

  private advance(change: Partial<Cursor>) {
    this.records.set(`cursor/${this.id}`, Object.assign(this.cursor, change));
  }

  /** Erases all that is kept of the room. */
  async forget() {
    if (this.device.archive) return;
    for (const kind of ["event", "mention", "sent", "keys", "roster", "cursor"]) {
      await this.records.scan(`${kind}/${this.id}`, `${kind}/${this.id}0`, (_, key) => {
        this.records.delete(key);
        return true;
      });
    }
    [this.cursor, this.keys] = [{ furthest: 0 }, (await Room.load(this.id, this.host, this.records, this.device)).keys];
  }
}

/** Takes from the server only what it alone knows, such as pins and the sender's present name. */
function merge(event: RoomEvent, kept: Kept | undefined): RoomEvent {
  const believed = kept !== undefined && fingerprint(kept.event) === fingerprint(event);
  if (!isSpoken(event.type) && !believed) return event.type === "sealed.commit" ? { ...event, content: undefined } : event;
  if (event.quarantined && isSpoken(event.type)) return { ...event, content: undefined, mentions: undefined, mentions_room: undefined };
  const shown: Partial<RoomEvent> = believed ? present(kept) : event.deleted ? {} : { unreadable: kept ? "invalid" : "before_device" };
  const { content, mentions, mentions_room, edited_at, reactions, unreadable } = shown;
  const deleted = (isSpoken(event.type) && event.deleted) || shown.deleted; // The news of a new device cannot be deleted.
  return { ...event, content, mentions, mentions_room, edited_at, reactions, unreadable, deleted };
}
