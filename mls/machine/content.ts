// What goes inside a ciphertext and what stays beside it. The server cannot
// check the inside, so its sender and each of its readers do.

import { type Content, isControl, type Primitives, type Routing, refusal, textOf, utf8 } from "./host.ts";
import { checkMinuted, isMinuted, itemsIn } from "./minuted.ts";

const MAX_BODY_BYTES = 128 << 10;
const MAX_EMOJI_BYTES = 64;
const MAX_MENTIONS = 2000;
const MAX_NESTED_VALUES = 4000;
const MIN_PADDED_BYTES = 256;

export interface Ciphertext {
  ciphertext: string;
  epoch: number;
  commit?: string;
  binding: string;
  wake?: string[];
  files?: Attachment[];
  items?: number;
}

interface Attachment {
  artifact_id: string;
  size: number;
  sha256: string;
  optional?: boolean;
  lineage?: { parents: unknown };
}

export const isReaction = (type: string) => type === "reaction.add" || type === "reaction.remove";

/** Whether events of this type are encrypted. */
export const isSpoken = (type: string) =>
  type === "message" || type === "message.edit" || type === "task.key" || isReaction(type) || isMinuted(type);

export const bodyOf = (content: Content | undefined) => (typeof content?.body === "string" ? content.body : "");

/** What a search finds a message by: its text, and the names of its files. */
export const searchText = (content: Content | undefined) =>
  [bodyOf(content), ...((content?.files ?? []) as { name?: unknown }[]).map(({ name }) => (typeof name === "string" ? name : ""))].join(
    "\n",
  );

/** What the server is told of the files, which is not their names, types or keys. */
export function filesInClear(content: Content) {
  return (content.files as Attachment[] | undefined)?.map(({ artifact_id, size, sha256, optional, lineage }) => ({
    artifact_id,
    size,
    sha256,
    optional,
    lineage: lineage && { parents: lineage.parents },
  }));
}

export function bind(
  primitives: Primitives,
  room: string,
  sender: string,
  event: Routing,
  clear: Omit<Ciphertext, "ciphertext" | "binding">,
) {
  const refs = [event.thread, event.reply_to, event.target, event.provenance?.cause].map((id) => id ?? "");
  const files = clear.files?.map((file) => file.artifact_id) ?? [];
  const fields = [room, String(clear.epoch), sender, event.type, event.key ?? "", ...refs, clear.wake ?? [], files];
  return primitives.suite.hash.digest(utf8(`parley/binding/v1\n${JSON.stringify(fields)}`));
}

export const toHash = (primitives: Primitives, bytes: Uint8Array) =>
  primitives.toBase64(bytes).slice(0, -1).replaceAll("+", "-").replaceAll("/", "_");

/** Hides a length to within an eighth, and that of all short messages. */
export function pad(content: Content) {
  const bytes = utf8(JSON.stringify(content));
  const step = Math.max(MIN_PADDED_BYTES, 2 ** (28 - Math.clz32(bytes.length)));
  const padded = new Uint8Array(Math.ceil(bytes.length / step) * step).fill(0x20, bytes.length);
  padded.set(bytes);
  return padded;
}

export function unpad(plaintext: Uint8Array): Content {
  const text = textOf(plaintext);
  if (text.length > MAX_NESTED_VALUES && (text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, "").match(/[[{]/g)?.length ?? 0) > MAX_NESTED_VALUES) {
    throw refusal("too_deep", "the content has too many parts");
  }
  return JSON.parse(text);
}

function isAttachment(file: Record<string, unknown> | null) {
  const { artifact_id, size, sha256, name = "", media_type = "", key = "", plain_size = 0 } = file ?? {};
  const isSize = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;
  return [artifact_id, sha256, name, media_type, key].every((value) => typeof value === "string") && [size, plain_size].every(isSize);
}

/** The server's limits, scans and holds apply to the files that it was told of, so readers are shown no others. */
export function checkOutside(type: string, content: Content, sealed: Ciphertext) {
  const idsOf = (files: Attachment[] = []) => files.map((file) => file.artifact_id).join();
  if (idsOf(filesInClear(content)) !== idsOf(sealed.files)) throw new Error("the files inside are not those outside");
  if (itemsIn(type, content) !== sealed.items) throw new Error("the list inside is not as long as was declared");
}

/** Refuses what the server would refuse in a managed room. */
export function check(primitives: Primitives, type: string, content: Content) {
  const invalid = (message: string) => refusal("invalid_request", message);
  if (typeof content !== "object" || content === null || Array.isArray(content)) throw invalid("content must be a JSON object");
  // Only half of a surrogate pair is written as such an escape.
  const json = JSON.stringify(content);
  if (json.includes("\\ud") && json.replaceAll("\\\\", "").includes("\\ud")) throw invalid("the text is not valid Unicode");
  if (isMinuted(type)) return checkMinuted(type, content);
  if (isReaction(type)) {
    const { emoji } = content;
    const single = typeof emoji === "string" && utf8(emoji).length <= MAX_EMOJI_BYTES && primitives.countGraphemes(emoji) === 1;
    if (!single || !emoji.trim() || [...emoji].some(isControl)) throw invalid("a reaction is a single emoji");
    return;
  }
  const { body, files = [] } = content;
  if (typeof body !== "string") throw invalid("the content has no body");
  if (!Array.isArray(files) || !files.every(isAttachment)) throw invalid("files must list attachments");
  const bytes = utf8(body).length;
  if (bytes > MAX_BODY_BYTES) throw refusal("too_large", `the text is ${bytes} bytes; the limit is ${MAX_BODY_BYTES}`);
  if (!body.trim() && files.length === 0) throw invalid("the text is empty");
  const mentions = namesIn(body).length;
  if (mentions > MAX_MENTIONS) throw refusal("too_large", `the message mentions ${mentions} names; the limit is ${MAX_MENTIONS}`);
}

const HANDLE = "[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?";
const CODE = /```[\s\S]*?(?:```|$)|`[^`\n]*`/g;
const MENTION = new RegExp(`(?:^|[^A-Za-z0-9@/\\\\])@(${HANDLE}(?:/${HANDLE})?(?:@${HANDLE})?)([/@][A-Za-z0-9])?`, "g");

/** The handles and addresses that a text mentions, by the server's rules for managed rooms. */
export function namesIn(body: string) {
  if (!body.includes("@")) return [];
  const matches = [...body.replace(CODE, " ").matchAll(MENTION)];
  return [...new Set(matches.flatMap(([, name = "", more]) => (more ? [] : [name.toLowerCase()])))].sort();
}

/** A bare handle is of the sender's own domain or, if no member has it there, of the one member who has it. */
export function resolve(names: string[], sender: string, members: string[]) {
  const home = sender.slice(sender.indexOf("@"));
  const meant = names.flatMap((name) => {
    const address = name.includes("@") ? name : name + home;
    if (members.includes(address)) return [address];
    const namesakes = members.filter((member) => member.startsWith(`${name}@`));
    return namesakes.length === 1 ? namesakes : [];
  });
  return [...new Set(meant)];
}
