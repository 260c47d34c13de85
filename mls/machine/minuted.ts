// What people write for a meeting's minutes, by the server's rules for managed meetings.

import { type Content, isControl, refusal, utf8 } from "./host.ts";

const MAX_NOTE_BYTES = 8 << 10;
const MAX_LIST_ITEMS = 100;
const MAX_LINE_CHARACTERS = 1000;

export const UNREADABLE = "(not readable on this device)";

/** The fields that each type may have. */
const FIELDS: Record<string, string[] | undefined> = {
  "meeting.agenda": ["agenda"],
  "meeting.decision": ["body"],
  "meeting.action_item": ["body", "due"],
  "round.open": ["body"],
  "round.contribution": ["body"],
  "vote.open": ["question", "options"],
};

export const isMinuted = (type: string) => Array.isArray(FIELDS[type]);

/** How many items an agenda has, or options a vote. The server is told, since it moves through the one and counts the other. */
export const itemsIn = (type: string, content: Content) =>
  (isMinuted(type) && ((content.agenda ?? content.options) as string[] | undefined)?.length) || undefined;

const invalid = (message: string) => refusal("invalid_request", message);

export function checkMinuted(type: string, content: Content) {
  const unknown = Object.keys(content).find((field) => content[field] !== undefined && !FIELDS[type]?.includes(field));
  if (unknown !== undefined) throw invalid(`${type} has no field ${JSON.stringify(unknown.slice(0, 80))}`);
  const { agenda, question, options, body, due = "" } = content;
  if (type === "meeting.agenda") return checkLines("agenda", agenda);
  if (type === "vote.open") {
    if (!Array.isArray(options) || options.length < 2) throw invalid("a vote needs at least two options");
    checkLines("question", [question]);
    return checkLines("options", options);
  }
  if (typeof body !== "string" || !body.trim()) throw invalid("the text is empty");
  const bytes = utf8(body).length;
  if (bytes > MAX_NOTE_BYTES) throw refusal("too_large", `the text is ${bytes} bytes; the minutes take ${MAX_NOTE_BYTES}`);
  if (due !== "" && !isDate(due)) throw invalid("due must be a date such as 2031-12-31");
}

function isDate(text: unknown) {
  return typeof text === "string" && /^\d{4}-\d\d-\d\d$/.test(text) && new Date(`${text}T00:00:00Z`).toJSON()?.startsWith(text);
}

function checkLines(field: string, lines: unknown) {
  if (!Array.isArray(lines)) throw invalid(`${field} must be a list`);
  if (lines.length > MAX_LIST_ITEMS) throw refusal("too_large", `${field} has more than ${MAX_LIST_ITEMS} items`);
  for (const line of lines) {
    if (typeof line !== "string" || !line.trim()) throw invalid(`${field} has an empty item`);
    const characters = [...line];
    if (characters.length > MAX_LINE_CHARACTERS) throw refusal("too_large", `${field} is longer than ${MAX_LINE_CHARACTERS} characters`);
    if (characters.some(isControl)) throw invalid(`${field} contains a control or text-direction character`);
  }
}

const MARKDOWN_SYNTAX = /[\\`*_[\]<>#|~&$]|^[-+=]|^\d+[.)]/g;

/** Keeps someone's text on one line and out of the minutes' structure, as roomserver/meeting does. */
export function plain(text: string) {
  const spaced = Array.from(text, (character) => (isControl(character) ? " " : character)).join("");
  const line = spaced.split(" ").filter(Boolean).join(" ");
  return line.replace(MARKDOWN_SYNTAX, (syntax) => `${syntax.slice(0, -1)}\\${syntax.slice(-1)}`);
}
