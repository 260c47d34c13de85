// Calls to the HTTP API, typed by the OpenAPI document and signed by this device.
// What is said in an encrypted room is sealed and opened here, so callers deal only in plaintext.

import { ApiError, request } from "../../../../homeserver/pages/static/device.js";
import { isSpoken } from "../../../../mls/machine/content.ts";
import type { paths } from "./schema";
import { isEncrypted, open, withKeys } from "./sealing.ts";
import type { RoomEvent, Schemas, Submission } from "./types.ts";

export { ApiError, loadDevice, pinDevice, signOut, socketCredentials } from "../../../../homeserver/pages/static/device.js";

type Method = "get" | "post" | "put" | "delete";
type Json<T> = { content: { "application/json": T } };
type PathWith<M extends Method> = { [P in keyof paths]: paths[P][M] extends { responses: unknown } ? P : never }[keyof paths];
type Present<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
type Input<Operation> = (Operation extends { parameters: { path?: infer P; query?: infer Q } } ? Present<P> & Present<Q> : never) &
  (Operation extends { requestBody: Json<infer Body> } ? { body: Body } : unknown);
type Output<Operation> = Operation extends { responses: { 200: Json<infer Body> } | { 201: Json<infer Body> } } ? Body : never;
type Arguments<T> = object extends T ? [input?: T] : [input: T];

function caller<M extends Method>(method: M) {
  return async <P extends PathWith<M>>(template: P, ...[input]: Arguments<Input<paths[P][M]>>): Promise<Output<paths[P][M]>> => {
    const { body, ...parameters } = (input ?? {}) as Record<string, unknown>;
    let path: string = template;
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(parameters)) {
      if (path.includes(`{${name}}`)) path = path.replace(`{${name}}`, encodeURIComponent(String(value)));
      else if (value !== undefined && value !== "") query.set(name, String(value));
    }
    const answer = await request(method.toUpperCase(), query.size ? `${path}?${query}` : path, body);
    const room = String(parameters.room);
    return (method === "get" && isEncrypted(room) ? openAnswer(room, template, answer) : answer) as never;
  };
}

async function openAnswer(room: string, template: keyof paths, answer: unknown) {
  if (template === "/v1/meetings/{room}") return withKeys(room, (member) => member.openMeeting(room, answer as Schemas["Meeting"]));
  if (template === "/v1/meetings/{room}/minutes") {
    const file = answer as Schemas["Document"];
    return { ...file, text: await withKeys(room, (member) => member.openMinutes(room, file.text)) };
  }
  if (template === "/v1/rooms/{room}/events/{event}") return (await open(room, [answer as RoomEvent]))[0];
  if (template !== "/v1/rooms/{room}/events" && template !== "/v1/rooms/{room}/pins") return answer;
  const page = answer as Schemas["EventPage"];
  return { ...page, events: await open(room, page.events) };
}

/** Path and query parameters go side by side, as in `api.get("/v1/rooms/{room}/events", { room, limit: 10 })`. */
export const api = { get: caller("get"), post: caller("post"), put: caller("put"), delete: caller("delete") };

export const hasCode = (error: unknown, ...codes: Schemas["Error"]["code"][]): error is ApiError =>
  error instanceof ApiError && codes.some((code) => code === error.code);

/** Catches the refusal for what does not exist, or may not be seen. */
export const nullIfMissing = (error: unknown) => (hasCode(error, "not_found") ? null : Promise.reject(error));

/** Why something failed, as a sentence. */
export function reasonOf(error: unknown) {
  const text = error instanceof Error ? error.message : String(error);
  // A domain or an address at the start keeps its spelling.
  return text.replace(/^.(?![\w/-]*[.@]\w)/, (first) => first.toUpperCase()) + (/[.?!]$/.test(text) ? "" : ".");
}

/** An idempotency key. The server stores time-ordered ones fastest. */
export const newKey = () => `${Date.now().toString(36)}-${crypto.randomUUID().slice(-12)}`;

/** The owner of each known room that is a partner's. */
export const hosts = new Map<string, string>();

/** Sends a submission, encrypted if its room is. Every event goes through here. */
export async function deliver(room: string, submission: Submission): Promise<Schemas["Receipt"]> {
  if (!isEncrypted(room) || !isSpoken(submission.type)) return postAsIs(room, submission);
  const [outcome] = await withKeys(room, (member) => member.send(room, [submission])).catch((error) => Promise.reject(asApiError(error)));
  if (outcome?.error) throw asApiError(outcome.error);
  return outcome?.receipt as Schemas["Receipt"];
}

/** The member refuses in the server's stead, with the server's codes. */
const asApiError = (error: { code?: unknown; message: string }) =>
  error instanceof ApiError || typeof error.code !== "string" ? error : new ApiError({ code: error.code, message: error.message }, 0);

/** Signs a submission if a partner owns the room, and posts it. Only `deliver` and the member of encrypted rooms call this. */
export async function postAsIs(room: string, submission: Submission): Promise<Schemas["Receipt"]> {
  try {
    if (!hosts.has(room)) return await api.post("/v1/rooms/{room}/events", { room, body: submission });
  } catch (error) {
    if (!hasCode(error, "room_moved", "room_frozen")) throw error;
  }
  return (await import("../sharing/send.ts")).sendShared(room, submission);
}

/** Adds an event to a room. Asking for what is already so succeeds. */
export async function submit(room: string, submission: Omit<Submission, "key"> & { key?: string }) {
  try {
    await deliver(room, { key: newKey(), ...submission });
  } catch (error) {
    if (!hasCode(error, "no_change")) throw error;
  }
}
