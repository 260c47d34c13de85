// What a host gives the member, and the parts of the protocol that the two exchange.
// Bytes are standard base64, as everywhere in the API.

import type { CiphersuiteImpl } from "ts-mls";

/** The member does no I/O of its own. A host runs one call at a time, across all its tabs or processes. */
export interface Host {
  self: Identity;
  primitives: Primitives;
  store: Store;
  server: Server;
  /** Unix milliseconds. */
  now(): number;
  pause(ms: number): Promise<void>;
}

export interface Identity {
  /** The person's or the agent's, as in `bob@example.com`. */
  address: string;
  /** For an agent: the host name of its model's provider, or "local". */
  provider?: string;
  /** The harness's P-256 key, as an uncompressed point. */
  harnessKey: string;
}

export interface Primitives {
  /** MLS_128_DHKEMX25519_AES128GCM_SHA256_Ed25519. */
  suite: CiphersuiteImpl;
  /** ECDSA with SHA-256 by the harness's key, as r and s. */
  signAsHarness(message: Uint8Array): Promise<Uint8Array>;
  /** False for a malformed key or signature too. */
  verifyHarness(key: Uint8Array, message: Uint8Array, signature: Uint8Array): Promise<boolean>;
  toBase64(bytes: Uint8Array): string;
  fromBase64(text: string): Uint8Array;
  countGraphemes(text: string): number;
}

/** Keys are ASCII and hold no content. The host encrypts the values. */
export interface Store {
  get(keys: string[]): Promise<(string | null)[]>;
  /** Up to `limit` entries with `from` <= key < `until`, the greatest key first. */
  scan(from: string, until: string, limit: number): Promise<[string, string][]>;
  /** All or nothing, and on the disk before it resolves. Null deletes. */
  write(changes: [string, string | null][]): Promise<void>;
}

/** A refusal is thrown, or listed, as an error with the API's `code`. */
export interface Server {
  /** Calls the API as the harness. The path has its query. */
  request<T>(method: string, path: string, body?: unknown): Promise<T>;
  /** Submits in order, signing for the room's owner if need be, and gives each submission's outcome. */
  submit(room: string, submissions: Submission[]): Promise<Outcome[]>;
}

export type Outcome = { receipt: Receipt; error?: undefined } | { receipt?: undefined; error: Refusal };

export interface Refusal {
  code: string;
  message: string;
}

/** The member reads no more of a receipt than this, and hands it back as it came. */
export interface Receipt {
  state: string;
}

export type Content = Record<string, unknown>;

export interface Routing {
  type: string;
  key?: string;
  thread?: string;
  reply_to?: string;
  target?: string;
  provenance?: { cause?: string };
}

export interface Submission extends Routing {
  key: string;
  content?: Content;
}

export interface Profile {
  person_id?: string;
  handle?: string;
}

export interface RoomEvent extends Routing {
  event_id: string;
  room_id: string;
  seq: number;
  time: string;
  sender: Profile;
  content?: Content;
  deleted?: boolean;
  quarantined?: boolean;
  /** On the close of a round, the contributions that the server withheld until then. */
  revealed?: RoomEvent[];
  mentions?: string[];
  mentions_room?: boolean;
  edited_at?: string;
  reactions?: { emoji: string; people: string[] }[];
  as_of?: number;
  unreadable?: Unreadable;
}

export type Unreadable = "before_device" | "invalid";

/** A device that holds a room's keys. */
export interface Keyholder {
  device_id: string;
  address: string;
  name: string;
  kind: string;
  provider?: string;
  archive?: boolean;
  safety_number: string;
}

/** Who can read a sealed room, by this device's own copy of its group. */
export interface Keyholders {
  epoch: number;
  /** The same on two devices only if they are in the same group, at the same epoch. */
  room_number: string;
  providers: string[];
  own: string;
  devices: Keyholder[];
}

export interface SearchQuery {
  text: string;
  rooms: string[];
  from?: string;
  /** Unix milliseconds. */
  after?: number;
  before?: number;
  limit: number;
}

export const refusal = (code: string, message: string): Refusal & Error => Object.assign(new Error(message), { code });

export const codeOf = (error: unknown) => (error as Partial<Refusal> | undefined)?.code;

/** Whether the server has said that the room is not this person's to read. */
export const isOutside = (error: unknown) => codeOf(error) === "not_found" || codeOf(error) === "forbidden";

export const addressOf = ({ handle = "", person_id = "" }: Profile) =>
  handle.includes("@") ? handle : `${handle}@${person_id.slice(person_id.indexOf(":") + 1)}`;

export const isAgent = (address: string) => address.includes("/");

export const seqOf = (eventId = "") => Number(eventId.split("_")[1] ?? 0);

/** A room's ID spells out its class, unless that is c1. */
export const classOf = (room: string) => /^r_(c[23])_/.exec(room)?.[1] ?? "c1";

export const roomPath = (room: string, rest: string) => `/v1/rooms/${encodeURIComponent(room)}/${rest}`;

export const utf8 = (text: string) => new TextEncoder().encode(text);

export const textOf = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

export const isControl = (character: string) => {
  const code = character.charCodeAt(0);
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
};
