// Search. The words and filters live in the address, so Back returns to the results.
// Encrypted rooms are searched on this device, and a search of those alone tells the server nothing.

import { SearchX, TextSearch } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api, reasonOf } from "../api/client.ts";
import { classOf, isEncrypted, withMember } from "../api/sealing.ts";
import type { RoomEvent } from "../api/types.ts";
import { FoundMessage } from "../chat/found.tsx";
import { partnersOf, rooms } from "../state/rooms.ts";
import { address, navigate, segments } from "../state/router.ts";
import { plural } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { Paged } from "../ui/paged.tsx";
import { RoomIcon, RoomName } from "../ui/room.tsx";
import { Alert, Empty } from "../ui/states.tsx";
import { mergedPages, written } from "./merge.ts";

type Query = Partial<Record<"q" | "room" | "from" | "since" | "until", string>>;

const PAGE = 25;
/** In place of a room: all that are encrypted. */
const ENCRYPTED = "encrypted";

const staysHere = ({ room = "" }: Query) => room === ENCRYPTED || isEncrypted(room);

/** A reload sends an address to the server, but for its fragment. */
export const searchPath = (query: Query) => `/search${staysHere(query) ? "#" : "?"}${new URLSearchParams(query)}`;

/** Whoever starts a search in an encrypted room may well type its words. */
export function searchFromHere() {
  const [section, id = ""] = segments();
  return section === "rooms" && isEncrypted(id) ? searchPath({ room: ENCRYPTED }) : "/search";
}

const encryptedRooms = () =>
  [...rooms.value.values()].flatMap((room) => (room.membership === "joined" && isEncrypted(room.room_id) ? room.room_id : []));

export function Search() {
  const query: Query = Object.fromEntries(new URLSearchParams(address.value.hash.slice(1) || address.value.search));
  const anyEncrypted = staysHere(query) || encryptedRooms().length > 0;
  const scope = staysHere(query) && !rooms.value.has(query.room ?? "") ? ENCRYPTED : query.room;
  const form = useRef<HTMLFormElement>(null);
  const contacts = useLoad(() => api.get("/v1/contacts"), []);
  useEffect(() => form.current?.querySelector("input")?.focus(), []);

  const search = (event: Event) => {
    event.preventDefault();
    const fields = [...new FormData(form.current ?? undefined)].map(([name, value]) => [name, String(value).trim()]);
    navigate(searchPath(Object.fromEntries(fields.filter(([, value]) => value))), { replace: true });
  };

  return (
    <Page title="Search">
      <form ref={form} class="stack" onSubmit={search}>
        <div class="search-box">
          <input
            type="search"
            name="q"
            aria-label="Words to find"
            placeholder="Words, or a “phrase in quotes”"
            dir="auto"
            autocomplete="off"
            defaultValue={query.q}
          />
          <Button type="submit" variant="primary">
            Search
          </Button>
        </div>
        <div class="side-by-side">
          <Field label="In">
            <select name="room" value={scope ?? ""} onChange={search}>
              <option value="">Any room</option>
              {anyEncrypted && <option value={ENCRYPTED}>Sealed and restricted rooms</option>}
              {[...rooms.value.values()].map((room) => (
                <option key={room.room_id} value={room.room_id}>
                  {room.name || partnersOf(room).map(({ handle }) => `@${handle} `)}
                </option>
              ))}
            </select>
          </Field>
          <Field label="From">
            <input
              name="from"
              list="senders"
              placeholder="Anyone, or a handle"
              autocomplete="off"
              defaultValue={query.from}
              onChange={search}
            />
          </Field>
          <Field label="On or after">
            <input type="date" name="since" defaultValue={query.since} onChange={search} />
          </Field>
          <Field label="On or before">
            <input type="date" name="until" defaultValue={query.until} onChange={search} />
          </Field>
        </div>
        {anyEncrypted && (
          <p class="hint">
            {staysHere(query)
              ? "This search runs on your device. The words do not leave it."
              : "The server sees these words. To keep them on your device, search only in sealed and restricted rooms."}
          </p>
        )}
        <datalist id="senders">
          {contacts.data?.people.map(({ handle, name }) => (
            <option key={handle} value={handle} label={name} />
          ))}
        </datalist>
      </form>
      {query.q ? (
        <Results key={address.value.href} {...query} />
      ) : (
        <Empty icon={TextSearch} title="Search everything that you can read">
          Case and accents do not matter. A message must contain every word.
        </Empty>
      )}
    </Page>
  );
}

/** The start of a day in the reader's time zone, or of one some days after it. */
function midnight(day: string | undefined, daysLater = 0) {
  if (!day) return undefined;
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toISOString();
}

function Results({ q = "", room, from, since, until }: Query) {
  const shown = useRef(new Set<string>());
  const nextPage = useRef<ReturnType<typeof mergedPages>>(undefined);
  const [missed, setMissed] = useState("");
  const wanted = encryptedRooms().filter((id) => !room || room === ENCRYPTED || room === id);

  const start = async () => {
    const sender = from ? await api.get("/v1/people/{person}", { person: from.replace(/^@/, "").toLowerCase() }) : undefined;
    const filters = { room, from: sender?.person_id, after: midnight(since), before: midnight(until, 1) };
    const server = (page?: string) => api.get("/v1/search", { q: q.replace(/[“”„]/g, '"'), page, limit: PAGE, ...filters });
    const [after, before] = [filters.after, filters.before].map((time) => (time ? Date.parse(time) : undefined));
    const device = async (limit: number) => {
      const found: RoomEvent[] = [];
      setMissed("");
      // Restricted rooms are out of reach while their key service is, and the others need not be.
      for (const ids of Map.groupBy(wanted, classOf).values()) {
        await withMember((member) => member.search({ text: q, rooms: ids, from: filters.from, after, before, limit })).then(
          (events) => found.push(...(events as RoomEvent[])),
          (error) => setMissed(`${plural(ids.length, "encrypted room")} could not be searched. ${reasonOf(error)}`),
        );
      }
      return found.sort((a, b) => written(b) - written(a));
    };
    return mergedPages({ server: staysHere({ room }) ? undefined : server, device }, PAGE);
  };
  const load = async (more?: string) => {
    if (!more || !nextPage.current) nextPage.current = await start();
    const page = await nextPage.current();
    for (const event of page.items) shown.current.add(event.event_id);
    return page;
  };
  const reloadOn = ({ type, target = "" }: RoomEvent) => /^message\.(edit|delete)$/.test(type) && shown.current.has(target);
  const empty = (
    <Empty icon={SearchX} title="No message matches">
      <span role="status">Try fewer words, or fewer filters.</span>
    </Empty>
  );
  return (
    <div class="stack">
      <Alert>{missed}</Alert>
      <Paged load={load} inputs={[wanted.length]} reloadOn={reloadOn} empty={empty}>
        {(messages) => {
          const visible = messages.flatMap((message) => {
            const room = rooms.value.get(message.room_id);
            return room ? { message, room } : [];
          });
          return (
            <>
              <p class="hint" role="status">
                Showing {plural(visible.length, "message")}, the newest first
              </p>
              <ul class="stack" aria-label="Results">
                {visible.map(({ message, room }) => (
                  <FoundMessage
                    key={message.event_id}
                    message={message}
                    place={[<RoomIcon key="icon" room={room} />, <RoomName key="name" room={room} />]}
                  />
                ))}
              </ul>
            </>
          );
        }}
      </Paged>
    </div>
  );
}
