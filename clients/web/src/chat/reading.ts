// The read marker. The server keeps one for each room; the line above new messages stays where it was when the reader arrived.

import { signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Room } from "../api/types.ts";
import { pause } from "../durations.ts";
import { markRead } from "../state/rooms.ts";
import { address } from "../state/router.ts";
import { connection } from "../state/stream.ts";
import { UNMEASURED, type View } from "./scrolling.ts";

const MARK_EVERY_MS = 300;

const isAttending = () => !document.hidden && document.hasFocus();

const attending = signal(isAttending());
for (const type of ["focus", "blur", "visibilitychange"]) {
  addEventListener(type, () => {
    attending.value = isAttending();
  });
}

/** Whether the person is looking at an element: at this tab, and with no panel covering it. */
export function useLooking(element: RefObject<HTMLElement | null>) {
  const [uncovered, setUncovered] = useState(false);
  // Panels come and go with the address, and the style sheet decides by the width whether one covers.
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setUncovered(getComputedStyle(entry.target).visibility === "visible"));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [address.value]);
  return attending.value && uncovered;
}

/** How far each thread has been read in this tab. */
export const threadsSeen = signal<ReadonlyMap<string, number>>(new Map());

export function noteThreadSeen(thread: string, seq: number) {
  if (seq > (threadsSeen.peek().get(thread) ?? 0)) threadsSeen.value = new Map(threadsSeen.peek()).set(thread, seq);
}

/** Moves the marker to `seenSeq`, while the person is looking. */
export function useReadMarker(room: Room, seenSeq: number, looking: boolean) {
  const [latest] = useState({ seq: 0 });
  const [attempts, setAttempts] = useState(0);
  const due = looking && connection.value === "online" && room.membership === "joined" && seenSeq > room.read_seq;
  if (due) latest.seq = Math.max(latest.seq, seenSeq);
  useEffect(() => {
    if (!due) return;
    // The timer outlives the room's screen: a glance is enough to read the last message.
    const mark = () => markRead(room.room_id, latest.seq).catch(() => pause(10 * MARK_EVERY_MS));
    setTimeout(() => mark().then(() => setAttempts((count) => count + 1)), MARK_EVERY_MS);
  }, [due, attempts]);
}

type Line = { after: number; count: number; offerJump: boolean };

/** Where the line above new messages goes. What arrives while the reader is elsewhere gets it; what they watch arrive does not. */
export function useUnreadLine({ read_seq, unread }: Room, loaded: boolean, view: View, looking: boolean) {
  const [state] = useState({ arrived: false, readSeq: read_seq, line: undefined as Line | undefined });
  const [, redraw] = useState({});
  const atMarker = unread ? { after: read_seq, count: unread, offerJump: true } : undefined;
  const away = view !== UNMEASURED && !(looking && view.atEnd);

  // Until the first page is here, the room may be the one that was kept from the last visit.
  if (!state.arrived) Object.assign(state, { arrived: loaded, readSeq: read_seq, line: atMarker });
  else if (state.line?.after === read_seq) state.line.count = unread;
  else if (away && atMarker && !state.line?.offerJump && (!state.line || !looking)) state.line = atMarker;

  const setLine = (line?: Line) => {
    state.line = line;
    redraw({});
  };
  const dismissJump = () => state.line?.offerJump && setLine({ ...state.line, offerJump: false });
  return { readSeq: state.readSeq, line: state.line, dismissJump, clearLine: () => setLine() };
}
