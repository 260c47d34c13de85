// Between the API's instants and the reader's own clock.

import { MINUTE_MS } from "../durations.ts";
import { formatDateTime, formatTime, plural, sameDay } from "./plain.ts";

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone.replaceAll("_", " ");

/** The value of a datetime-local input. */
export function toLocalInput(time: string | number | Date) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 16);
}

/** An input that still shows `before` means exactly that, with its seconds and its side of a change of clocks. */
export function fromLocalInput(value: string, before?: string) {
  if (before && toLocalInput(before) === value) return before;
  const date = new Date(value);
  if (Number.isNaN(date.getTime())) throw new Error("give a full date and time");
  if (toLocalInput(date) !== value) throw new Error(`there is no ${value.slice(11)} on that day in ${timeZone}: the clocks go forward`);
  return date.toISOString();
}

export const formatSpan = (start: string, end: string) =>
  `${formatDateTime(start)} – ${(sameDay(start, end) ? formatTime : formatDateTime)(end)}`;

export function formatDuration(ms: number) {
  const minutes = Math.max(1, Math.ceil(ms / MINUTE_MS));
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return plural(Math.round(minutes / (24 * 60)), "day");
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}
