// What a person does with a task: assign it, open it, and report on it.

import { signal } from "@preact/signals";
import { api, deliver, newKey, nullIfMissing, submit } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import { gistOf, type Schemas, type Submission } from "../api/types.ts";
import { pause } from "../durations.ts";
import { myAddress } from "../state/addresses.ts";
import { dismiss } from "../state/forwarded.ts";
import { excerpt } from "../text/plain.ts";
import { keyOf, newTaskKey, seal, type Text, unseal } from "./sealing.ts";
import type { Task } from "./states.ts";

const ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const ID_LETTERS = 16;
const KEY_PATIENCE_MS = 20_000;
const KEY_RETRY_MS = 1000;

export type Released = Schemas["ReleasedText"] & { unreadable?: boolean };
export type Report = Omit<Schemas["TaskReport"], keyof Text | "sealed">;
export type Terms = Omit<Schemas["Assignment"], keyof Text | "sealed">;

/** A task has no title, so one that was written or opened in this tab goes by the start of its text. Nothing is stored. */
export const gists = signal<Record<string, string>>({});
/** The tasks that the person has chosen to open in this tab. Their later texts are then shown as they come. */
export const opened = signal<string[]>([]);

function remember(task: string, text: Text) {
  const [line = ""] = gistOf({ content: text }).trim().split("\n", 1);
  gists.value = { ...gists.value, [task]: excerpt(line.replace(/^#+ /, ""), 90) };
}

/** spec.TaskIDOf. */
export async function taskIdOf(room: string, assigner: string, key: string) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(["parley/task/v1", room, assigner, key].join("\n")));
  const bits = Array.from(new Uint8Array(digest), (byte) => byte.toString(2).padStart(8, "0")).join("");
  const letters = Array.from({ length: ID_LETTERS }, (_, i) => ID_ALPHABET[Number.parseInt(bits.slice(5 * i, 5 * i + 5), 2)]);
  return `t_${letters.join("")}:${assigner.split("@")[1]}`;
}

async function prepare(room: string, terms: Terms, text: Text) {
  const key = newKey();
  const id = await taskIdOf(room, myAddress(), key);
  const secret = isEncrypted(room) ? newTaskKey() : "";
  const said = secret ? await seal(secret, [id, "task.assign", myAddress()], text) : text;
  const assignment: Submission = { type: "task.assign", key, content: { ...terms, ...said } };
  return { id, secret, assignment };
}

const sentFiles = new Set<string>();

/** A file goes to the room once, also if the text that lists it is refused and sent again. */
async function sendFiles(room: string, text: Text, reply_to?: string) {
  const files = text.files?.filter(({ artifact_id }) => !sentFiles.has(artifact_id)) ?? [];
  if (files.length) await submit(room, { type: "message", reply_to, content: { body: "", files } });
  for (const { artifact_id } of files) sentFiles.add(artifact_id);
}

/** A key that waits for the room's host may prove to be of a past epoch, and an assignment behind it would be refused. */
async function landKey(room: string, announcement: Submission) {
  for (const deadline = Date.now() + KEY_PATIENCE_MS; (await deliver(room, announcement)).state === "queued"; ) {
    if (Date.now() > deadline)
      throw new Error("the room’s host cannot be reached, and an encrypted task needs it. Try again when it is back");
    await pause(KEY_RETRY_MS);
  }
}

/** An assignment that got no answer. Trying it again sends the same bytes, which cannot double it. */
let unanswered: (Awaited<ReturnType<typeof prepare>> & { asked: string }) | undefined;

/** Returns the new task's ID, and whether it waits for a partner that may yet refuse it. */
export async function assign(room: string, terms: Terms, text: Text) {
  const asked = JSON.stringify([room, terms, text]);
  if (unanswered?.asked !== asked) unanswered = { asked, ...(await prepare(room, terms, text)) };
  const { id, secret, assignment } = unanswered;
  if (secret) await landKey(room, { type: "task.key", key: assignment.key, content: { body: secret } });
  await sendFiles(room, text); // First, since an agent may start at once.
  const { state } = await deliver(room, assignment);
  unanswered = undefined;
  remember(id, text);
  return { id, waits: state === "queued" };
}

/** Gets a task's texts, which the room's owner records. */
export async function openTask(task: Task): Promise<Released[]> {
  const id = task.task_id;
  // The key comes first, so that no opening is recorded of what this device cannot read.
  const key = isEncrypted(task.room_id) && (await keyOf(task));
  const release = await api.post("/v1/tasks/{task}/open", { task: id });
  const read = async (text: Released): Promise<Released> => {
    if (!key) return text;
    // Nothing in clear is taken, since the server could have written it.
    const { event_id, type, by, recipient, time } = text;
    return { event_id, type, by, recipient, time, ...((await unseal(key, [id, type, by], text.sealed)) ?? { unreadable: true }) };
  };
  const texts = await Promise.all(release.texts.map(read));
  if (texts[0]) remember(id, texts[0]);
  if (!opened.value.includes(id)) opened.value = [...opened.value, id];
  return texts;
}

export async function report(task: Task, type: string, fields: Report, text: Text = {}) {
  const { room_id: room, event_id: target } = task;
  const seals = isEncrypted(room) && Object.values(text).some(Boolean);
  const said = seals ? await seal(await keyOf(task), [task.task_id, type, myAddress()], text) : text;
  await sendFiles(room, text, target);
  const answers = type === "task.complete" && task.response && { request_digest: task.digest };
  await submit(room, { type, target, content: { ...fields, ...answers, ...said } });
}

/** Returns the fence under which this person can report, having opened and started the task if they had not. */
export async function takeUp(task: Task, intended = "task.complete") {
  const recipient = myAddress();
  const { branches } = await api.get("/v1/tasks/{task}", { task: task.task_id });
  const { actions = [], lease } = branches.find((branch) => branch.recipient === recipient) ?? {};
  const fence = lease?.fence ?? 0;
  // If it can be neither, the report's refusal says why.
  if (lease?.held || (actions.includes(intended) && !actions.includes("task.start"))) return fence;
  await openTask(task);
  // A partner's copy may not show the last start yet, and with this key a second is the same event.
  const key = `start-${task.task_id.slice(2, 2 + ID_LETTERS)}-${fence + 1}`;
  await dismiss(key);
  await submit(task.room_id, { type: "task.start", key, target: task.event_id, content: { recipient, fence: fence + 1 } });
  return fence + 1;
}

/** It is null if there is no such task, or the reader may not see it. */
export const getTask = (task: string) => api.get("/v1/tasks/{task}", { task }).catch(nullIfMissing);
