// Sending. A ciphertext is stored before it leaves, so no key is used twice after a crash,
// a retry repeats the same bytes, and the device knows its own message when it comes back.

import { bind, bodyOf, type Ciphertext, check, filesInClear, isReaction, isSpoken, namesIn, pad, resolve, toHash } from "./content.ts";
import { hexOf } from "./credential.ts";
import {
  type Content,
  codeOf,
  isAgent,
  type Outcome,
  type Refusal,
  type RoomEvent,
  type Routing,
  type Submission,
  seqOf,
  utf8,
} from "./host.ts";
import { refuseReaction } from "./kept.ts";
import { isMinuted, itemsIn } from "./minuted.ts";
import type { Room } from "./room.ts";

const BATCH = 128;
const MAX_RESEALS = 30;
/** After these, the server is known not to hold the event. */
const FINAL = [
  "stale_epoch",
  "invalid_request",
  "too_large",
  "forbidden",
  "not_found",
  "conflict",
  "room_archived",
  "out_of_turn",
  "idempotency_conflict",
];

interface Sent {
  sealed: Ciphertext;
  /** Until it is seen in the log. */
  plain?: Submission;
  seq?: number;
}

interface Forwarded {
  id: string;
  room_id: string;
  type: string;
  key: string;
  state: string;
  error?: Refusal;
}

const refusalOf = (error: unknown): Refusal => {
  if (!codeOf(error)) throw error;
  return { code: codeOf(error) as string, message: (error as Error).message };
};

export class Outbox {
  constructor(private readonly room: Room) {}

  private async keyOf({ type, key }: Routing) {
    return `sent/${this.room.id}/${hexOf(await this.room.host.primitives.suite.hash.digest(utf8(`${type} ${key}`)))}`;
  }

  async send(submissions: Submission[]) {
    if (!this.room.followed || submissions.some(({ type }) => isReaction(type))) await this.room.catchUp();
    await this.maintain();
    return this.sendAll(submissions);
  }

  private async sendAll(submissions: Submission[]) {
    const outcomes: Outcome[] = [];
    for (let i = 0; i < submissions.length; i += BATCH) outcomes.push(...(await this.sendBatch(submissions.slice(i, i + BATCH))));
    return outcomes;
  }

  private async sendBatch(batch: Submission[]) {
    const outcomes: Outcome[] = [];
    let waiting = [...batch.entries()];
    let stale: number | undefined;
    for (let round = 0; waiting.length > 0; round++) {
      try {
        if (round > 0) await this.room.catchUp();
        const epoch = await this.room.keys.prepare(stale);
        await this.sendOnce(epoch, waiting, outcomes);
        waiting = round < MAX_RESEALS ? waiting.filter(([i]) => outcomes[i]?.error?.code === "stale_epoch") : [];
        stale = epoch;
      } catch (error) {
        if (round === 0) throw error;
        for (const [i] of waiting) outcomes[i] = { error: refusalOf(error) }; // The others have receipts to report.
        break;
      }
    }
    return outcomes;
  }

  private async sendOnce(epoch: number, waiting: [number, Submission][], outcomes: Outcome[]) {
    const { host, records, id } = this.room;
    const ready: { at: number; key: string; submission: Submission }[] = [];
    for (const [at, plain] of waiting) {
      const key = await this.keyOf(plain);
      const earlier = await records.get<Sent>(key);
      const error = await this.refuse(plain, earlier);
      if (error) {
        outcomes[at] = { error };
        continue;
      }
      const sealed = earlier?.sealed ?? (await this.seal(epoch, plain));
      if (!earlier) records.set(key, { sealed, plain } satisfies Sent);
      ready.push({ at, key, submission: { ...plain, content: { ...sealed } } });
    }
    await records.flush();
    const results = await host.server.submit(
      id,
      ready.map(({ submission }) => submission),
    );
    for (const [i, { at, key }] of ready.entries()) {
      const { receipt, error } = results[i] as Outcome;
      outcomes[at] = results[i] as Outcome;
      if (receipt?.state === "queued") records.set(`sent/${id}/queued`, true);
      if (error && FINAL.includes(error.code) && (await records.get<Sent>(key))?.plain) records.delete(key);
    }
  }

  private async refuse(plain: Submission, earlier: Sent | undefined): Promise<Refusal | undefined> {
    const { host, kept, roster, id } = this.room;
    const { type, content = {} } = plain;
    if (!isSpoken(type)) return { code: "invalid_request", message: `${type} is not encrypted; submit it as it is` };
    try {
      check(host.primitives, type, content);
    } catch (error) {
      return refusalOf(error);
    }
    if (earlier) {
      const before = earlier.plain?.content ?? (await kept.get(earlier.seq ?? 0))?.event.content ?? content;
      const binding = toHash(host.primitives, await bind(host.primitives, id, host.self.address, plain, earlier.sealed));
      const same = binding === earlier.sealed.binding && JSON.stringify(before) === JSON.stringify(content);
      return same ? undefined : { code: "idempotency_conflict", message: "this key was already used for something else" };
    }
    if (!isReaction(type)) return undefined;
    return refuseReaction(await kept.get(seqOf(plain.target)), (await roster.joined())[host.self.address], type, content.emoji);
  }

  private async seal(epoch: number, plain: Submission): Promise<Ciphertext> {
    const { host, keys, roster, id } = this.room;
    const content = plain.content as Content;
    const agents = isMinuted(plain.type) ? [] : namesIn(bodyOf(content)).filter(isAgent);
    const wake = agents.length > 0 ? resolve(agents, host.self.address, Object.keys(await roster.joined())) : undefined;
    const clear = { epoch, commit: keys.commit, wake, files: filesInClear(content), items: itemsIn(plain.type, content) };
    const binding = await bind(host.primitives, id, host.self.address, plain, clear);
    const ciphertext = host.primitives.toBase64(await keys.encrypt(binding, pad(content)));
    return { ciphertext, binding: toHash(host.primitives, binding), ...clear };
  }

  async unsent(sent: Routing) {
    return (await this.room.records.get<Sent>(await this.keyOf(sent)))?.plain?.content;
  }

  /** Returns an event's plaintext if this device sent exactly it. */
  async echo(event: RoomEvent, binding: Uint8Array) {
    const { host, records } = this.room;
    const key = await this.keyOf(event);
    const sent = await records.get<Sent>(key);
    if (!sent?.plain || sent.sealed.ciphertext !== event.content?.ciphertext || sent.sealed.binding !== toHash(host.primitives, binding))
      return undefined;
    records.set(key, { sealed: sent.sealed, seq: event.seq } satisfies Sent);
    return sent.plain.content;
  }

  /** For an own message that was deleted before it came back. */
  async dropText(event: RoomEvent) {
    const key = await this.keyOf(event);
    const sent = await this.room.records.get<Sent>(key);
    if (sent?.plain) this.room.records.set(key, { sealed: sent.sealed, seq: event.seq } satisfies Sent);
  }

  /** Sends again what waited at home while the room's owner was away, and then proved to be of a past epoch. */
  async maintain() {
    const { host, records, id } = this.room;
    if (!(await records.get(`sent/${id}/queued`))) return;
    const stale: { entry: string; plain: Submission }[] = [];
    for (let after: string | undefined = ""; after !== undefined; ) {
      const page: { entries: Forwarded[]; next?: string } = await host.server.request(
        "GET",
        `/v1/outbox?after=${encodeURIComponent(after)}`,
      );
      for (const entry of page.entries.filter(({ room_id }) => room_id === id)) {
        if (entry.state === "queued") return;
        const sent = entry.error?.code === "stale_epoch" ? await records.get<Sent>(await this.keyOf(entry)) : undefined;
        if (sent?.plain) stale.push({ entry: entry.id, plain: sent.plain });
      }
      after = page.next;
    }
    // Sent as they were, they are refused once more, and go the way of any stale message.
    const outcomes = await this.sendAll(stale.map(({ plain }) => plain)).catch((error) => [{ error: refusalOf(error) } as Outcome]);
    for (const [i, { entry }] of stale.entries()) {
      if (outcomes[i]?.receipt) await host.server.request("DELETE", `/v1/outbox/${encodeURIComponent(entry)}`).catch(refusalOf);
    }
    if (outcomes.every(({ receipt }) => receipt && receipt.state !== "queued")) records.delete(`sent/${id}/queued`);
  }
}
