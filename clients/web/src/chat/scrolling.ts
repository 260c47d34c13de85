// Where a list is scrolled to: it follows the newest row, goes to a seq, and loads more near either end.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { VirtualizerHandle } from "virtua";
import type { Timeline } from "../state/timeline.ts";
import type { Row } from "./rows.ts";

const LOAD_WITHIN_ROWS = 25;
const END_SLACK_PX = 24;
const DRAWN_AHEAD_PX = 400;

type Target = { seq: number; align: "start" | "center" | "nearest"; focus?: boolean };

/** The seqs of the first and last rows in the viewport, and whether the list is following the present. */
export type View = { firstSeq: number; lastSeq: number; atEnd: boolean };

export const UNMEASURED: View = { firstSeq: Number.POSITIVE_INFINITY, lastSeq: 0, atEnd: false };

export function useScrolling(timeline: Timeline, rows: Row[], setView: (next: (view: View) => View) => void) {
  const handle = useRef<VirtualizerHandle>(null);
  const element = useRef<HTMLElement>(null);
  const [state] = useState({
    rows,
    following: true,
    moving: false,
    /** The index of the row that a scroll has been asked to go to, until it has begun. */
    aim: undefined as number | undefined,
    offset: 0,
    height: 0,
    viewport: 0,
    target: undefined as Target | undefined,
  });
  const [, redraw] = useState({});
  // Rows out of view would delay the first paint, so they wait until the list has come to rest.
  const [bufferSize, setBufferSize] = useState(0);

  // Rows that came or went at the top must not move what is being read.
  const shift = rows !== state.rows && rows[0]?.key !== state.rows[0]?.key && rows.at(-1)?.key === state.rows.at(-1)?.key;
  state.rows = rows;

  const measure = () => {
    const [list, window, { rows }] = [handle.current, timeline.window.peek(), state];
    if (!list?.viewportSize || !window || state.target) return;
    // The list's own offset lags after a page is added at the top, and would call for another.
    const offset = element.current?.scrollTop ?? 0;
    const first = list.findItemIndex(offset);
    const last = list.findItemIndex(offset + list.viewportSize);
    if (state.aim !== undefined && (state.aim < first || state.aim > last)) return;
    state.aim = undefined;
    // Until the scroll to the end has happened, which in a hidden tab it never does, where the list is means nothing.
    if (state.following && last < rows.length - 1) return timeline.shed("older");
    const next = { firstSeq: rows[first]?.seq ?? 0, lastSeq: rows[last]?.seq ?? 0, atEnd: state.following && !window.hasNewer };
    // Redrawing on every frame of a scroll would slow it, so the rows in view are reported when it stops.
    const hurried = state.moving && !state.following;
    setView((view) => ((hurried ? !view.atEnd : JSON.stringify(view) === JSON.stringify(next)) ? view : next));
    if (first < LOAD_WITHIN_ROWS && window.hasOlder) timeline.extend("older");
    else if (last >= rows.length - LOAD_WITHIN_ROWS && window.hasNewer) timeline.extend("newer");
    else timeline.shed(first > rows.length / 2 ? "older" : "newer");
  };

  const follow = (box: HTMLElement, nearEnough = false) => {
    if (!state.following) return;
    if (!nearEnough) box.scrollTop = box.scrollHeight;
    Object.assign(state, { offset: box.scrollTop, height: box.scrollHeight, viewport: box.clientHeight });
  };

  const onScroll = (offset: number) => {
    const box = element.current;
    if (!box || state.target) return;
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < END_SLACK_PX && !timeline.window.peek()?.hasNewer;
    // Rows that grow move the end away, and rows that shrink or a viewport that changes pull the offset up. Anything else is the reader.
    const readerWentUp = offset < state.offset && box.scrollHeight >= state.height && box.clientHeight === state.viewport;
    state.following = atEnd || (state.following && !readerWentUp);
    follow(box, atEnd);
    Object.assign(state, { moving: true, aim: undefined });
    measure();
  };

  const onScrollEnd = () => {
    state.moving = false;
    setBufferSize(DRAWN_AHEAD_PX);
    measure();
  };

  useLayoutEffect(() => {
    const { target } = state;
    if (!target || !timeline.window.peek() || !handle.current) return;
    const found = rows.findIndex((row) => row.seq >= target.seq || (target.align === "start" && row.firstUnread));
    const index = found < 0 ? rows.length - 1 : found;
    Object.assign(state, { target: undefined, aim: index });
    handle.current.scrollToIndex(index, { align: target.align });
    if (target.focus)
      element.current?.querySelector<HTMLElement>(`[data-key="${rows[index]?.key}"] .message`)?.focus({ preventScroll: true });
  });

  // A scroll holds on to its index for a while, which is no longer the last once a row arrives above a pending one.
  useLayoutEffect(() => {
    if (state.following) handle.current?.scrollToIndex(rows.length - 1, { align: "end" });
  }, [rows.at(-1)?.key, rows.length, Boolean(timeline.window.peek())]);
  useLayoutEffect(measure, [rows, timeline.error.value]);

  /** With no target, goes to the present and follows it. */
  const goTo = (target?: Target) => {
    Object.assign(state, { target, following: !target, aim: undefined });
    timeline.show(target?.seq);
    if (!target) handle.current?.scrollToIndex(state.rows.length - 1, { align: "end" });
    redraw({});
  };

  const onResize = () => {
    const [box, list] = [element.current, handle.current];
    if (list && list.scrollSize <= list.viewportSize && !state.target && !timeline.window.peek()?.hasNewer) state.following = true;
    if (box) follow(box);
    measure();
  };

  return { goTo, viewport: { ref: element }, virtualizer: { ref: handle, shift, onScroll, onScrollEnd, onResize, bufferSize } };
}
