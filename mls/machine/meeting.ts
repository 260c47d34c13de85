// An encrypted meeting. The server describes it with blanks for all that people wrote, and this device fills them in.

import { addressOf, type Content, codeOf, type Profile, seqOf } from "./host.ts";
import { plain, UNREADABLE } from "./minuted.ts";
import type { Room } from "./room.ts";

/** As much of the API's Meeting as holds or leads to words. */
export interface Meeting {
  ended: boolean;
  chair: Profile;
  agenda: string[];
  rounds: { event_id: string; prompt: string; contributions: { event_id: string; sender: Profile; body: string }[] }[];
  votes: { event_id: string; question: string; options: { text: string }[] }[];
  decisions: { event_id: string; body: string }[];
  action_items: { event_id: string; body: string; due?: string }[];
}

type Words = { body?: string; due?: string; question?: string; options?: string[]; agenda?: string[] };

/** The server lists only what the reader may see. If the device has passed one of those by, a transfer has released it since. */
async function follow(room: Room, listed: number[]) {
  if (!(await room.refresh())) return;
  if ((await room.kept.getAll(listed)).some((kept) => !kept)) await room.refresh(true);
  await room.dropExpired();
}

/** The events that this device has at some seqs, unless they were deleted. */
async function saidAt(room: Room, seqs: number[]) {
  const kept = await room.kept.getAll([...new Set(seqs)]);
  return new Map(kept.flatMap((one) => (one && !one.event.deleted ? [[one.event.seq, one.event] as const] : [])));
}

/** Takes no word from the server, which so cannot write a decision, or pass an idea off as one. */
export async function openMeeting<M extends Meeting>(room: Room, meeting: M) {
  const { rounds, votes, decisions, action_items } = meeting;
  const parts = [...rounds, ...rounds.flatMap((round) => round.contributions), ...votes, ...decisions, ...action_items];
  const listed = parts.map(({ event_id }) => seqOf(event_id));
  await follow(room, listed);
  const said = await saidAt(room, [room.agenda.seq, ...listed]);
  const wordsOf = (type: string, { event_id, sender }: { event_id: string; sender?: Profile }): Words => {
    const event = said.get(seqOf(event_id));
    const believed = event?.event_id === event_id && event.type === type && (!sender || addressOf(sender) === addressOf(event.sender));
    return (believed && event.content) || {};
  };
  const written = said.get(room.agenda.seq)?.content;
  const chairs = addressOf(meeting.chair) === room.host.self.address;
  const missing = chairs || meeting.ended ? UNREADABLE : "(waiting for the chair's device to share it)";
  meeting.agenda = (written as Words | undefined)?.agenda ?? meeting.agenda.map(() => missing);
  for (const round of rounds) {
    round.prompt = wordsOf("round.open", round).body ?? UNREADABLE;
    for (const idea of round.contributions) idea.body = wordsOf("round.contribution", idea).body ?? UNREADABLE;
  }
  for (const vote of votes) {
    const { question = UNREADABLE, options = [] } = wordsOf("vote.open", vote);
    vote.question = question;
    for (const [i, option] of vote.options.entries()) option.text = options[i] ?? UNREADABLE;
  }
  for (const decision of decisions) decision.body = wordsOf("meeting.decision", decision).body ?? UNREADABLE;
  for (const item of action_items) {
    const { body = UNREADABLE, due } = wordsOf("meeting.action_item", item);
    Object.assign(item, { body, due });
  }
  if (written && chairs && !meeting.ended) await restate(room, written);
  return meeting;
}

/** Whoever has come since the agenda was written has no key to it, so the chair says it again. A refusal leaves that for next time. */
async function restate(room: Room, content: Content) {
  const { seq, lastArrival } = room.agenda;
  if (lastArrival < seq) return;
  const again = { type: "meeting.agenda", key: `after-${lastArrival}`, content };
  await room.outbox.send([again]).catch((error) => codeOf(error) || Promise.reject(error));
}

/** Does the same before anything else is said, since a chair who only talks may never look at the meeting. */
export async function shareAgenda(room: Room) {
  if (!room.followed) await room.catchUp();
  const { seq, lastArrival } = room.agenda;
  const last = seq > 0 && lastArrival > seq ? (await saidAt(room, [seq])).get(seq) : undefined;
  if (!last?.content || addressOf(last.sender) !== room.host.self.address) return;
  await openMeeting(room, await room.host.server.request<Meeting>("GET", `/v1/meetings/${encodeURIComponent(room.id)}`));
}

/** Names in the minutes have their angle brackets escaped, so nothing else looks like this. */
const BLANK = /<(\d+)(?:\.(\d+))?>/g;

export async function openMinutes(room: Room, minutes: string) {
  const blanks = [...minutes.matchAll(BLANK)];
  const seqs = blanks.map(([, seq]) => Number(seq));
  const listed = seqs.filter((_, i) => !blanks[i]?.[2]); // The agenda has its blanks even for someone who came after it.
  await follow(room, listed);
  const said = await saidAt(room, seqs);
  return minutes.replace(BLANK, (_, seq: string, item?: string) => {
    const { body, due, question, options, agenda }: Words = said.get(Number(seq))?.content ?? {};
    const text = item ? (options ?? agenda)?.[Number(item) - 1] : (body ?? question);
    return plain(text ?? UNREADABLE) + (due ? ` (due ${due})` : "");
  });
}
