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

async function said(room: Room, seq: number) {
  const event = (await room.kept.get(seq))?.event;
  return event?.deleted ? undefined : event;
}

/** Takes no word from the server, which so cannot write a decision, or pass an idea off as one. */
export async function openMeeting<M extends Meeting>(room: Room, meeting: M) {
  await room.refresh();
  const wordsOf = async (type: string, { event_id, sender }: { event_id: string; sender?: Profile }): Promise<Words> => {
    const event = await said(room, seqOf(event_id));
    const believed = event?.event_id === event_id && event.type === type && (!sender || addressOf(sender) === addressOf(event.sender));
    return (believed && event.content) || {};
  };
  const written = (await said(room, room.agenda.seq))?.content;
  meeting.agenda = (written as Words | undefined)?.agenda ?? meeting.agenda.map(() => UNREADABLE);
  for (const round of meeting.rounds) {
    round.prompt = (await wordsOf("round.open", round)).body ?? UNREADABLE;
    for (const idea of round.contributions) idea.body = (await wordsOf("round.contribution", idea)).body ?? UNREADABLE;
  }
  for (const vote of meeting.votes) {
    const { question = UNREADABLE, options = [] } = await wordsOf("vote.open", vote);
    vote.question = question;
    for (const [i, option] of vote.options.entries()) option.text = options[i] ?? UNREADABLE;
  }
  for (const decision of meeting.decisions) decision.body = (await wordsOf("meeting.decision", decision)).body ?? UNREADABLE;
  for (const item of meeting.action_items) {
    const { body = UNREADABLE, due } = await wordsOf("meeting.action_item", item);
    Object.assign(item, { body, due });
  }
  if (written && !meeting.ended && addressOf(meeting.chair) === room.host.self.address) await restate(room, written);
  return meeting;
}

/** Whoever has come since the agenda was written has no key to it, so the chair says it again. A refusal leaves that for next time. */
async function restate(room: Room, content: Content) {
  const { seq, lastArrival } = room.agenda;
  if (lastArrival < seq) return;
  const again = { type: "meeting.agenda", key: `after-${lastArrival}`, content };
  await room.outbox.send([again]).catch((error) => codeOf(error) || Promise.reject(error));
}

/** Names in the minutes have their angle brackets escaped, so nothing else looks like this. */
const BLANK = /<(\d+)(?:\.(\d+))?>/g;

export async function openMinutes(room: Room, minutes: string) {
  await room.refresh();
  const words = new Map<string, Words | undefined>();
  for (const [, seq = ""] of minutes.matchAll(BLANK)) if (!words.has(seq)) words.set(seq, (await said(room, Number(seq)))?.content);
  return minutes.replace(BLANK, (_, seq: string, item?: string) => {
    const { body, due, question, options, agenda } = words.get(seq) ?? {};
    const text = item ? (options ?? agenda)?.[Number(item) - 1] : (body ?? question);
    return plain(text ?? UNREADABLE) + (due ? ` (due ${due})` : "");
  });
}
