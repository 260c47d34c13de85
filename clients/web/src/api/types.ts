// Short names for the types generated from the OpenAPI document.

import type { components } from "./schema";

export type Schemas = components["schemas"];

export type Attachment = Schemas["Attachment"];
export type Member = Schemas["Member"];
export type Profile = Schemas["Profile"];
export type ReadState = Schemas["ReadState"];
export type Room = Schemas["Room"];
export type RoomEvent = Schemas["Event"];
export type Self = Schemas["Self"];
export type Sender = Schemas["Sender"];
export type Submission = Schemas["Submission"];

export const bodyOf = ({ content }: Pick<RoomEvent, "content">) => (typeof content?.body === "string" ? content.body : "");

export const filesOf = ({ content }: Pick<RoomEvent, "content">) => (Array.isArray(content?.files) ? (content.files as Attachment[]) : []);

/** A message's text or, if it has none, the names of its files. */
export const gistOf = (message: Pick<RoomEvent, "content">) =>
  bodyOf(message) ||
  filesOf(message)
    .map(({ name }) => name)
    .join(", ");

/** An event's ID starts with its seq. */
export const seqOf = (eventId: string) => Number(/^e_(\d+)_/.exec(eventId)?.[1] ?? 0);

export const domainOf = (id: string) => id.slice(id.indexOf(":") + 1);

/** The address of an agent's owner, or a person's own. */
export const ownerOf = (address: string) => address.replace(/\/[^@]*/, "");

/** Whether someone has their account at another domain, whose name then ends their handle. */
export const isExternal = ({ handle = "" }: { handle?: string }) => handle.includes("@");

/** The name that someone has in every domain. */
export { addressOf } from "../../../../mls/machine/host.ts";

/** An agent is a member in its own right. Its handle reads "owner/name". */
export const isAgent = (who: Pick<Profile, "person_id"> | Sender) =>
  Boolean(who.person_id?.startsWith("a_")) || ("kind" in who && who.harness_kind === "agent");
