// What is shared with one partner: names and numbers, and nothing that anyone wrote.

import { CalendarClock, Hash, MessageSquare } from "lucide-preact";
import { api } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { Item, usePolled } from "../../settings/layout.tsx";
import { withApproval } from "../../settings/step-up.tsx";
import { plural } from "../../text/plain.ts";
import { Button } from "../../ui/button.tsx";
import { confirmAction } from "../../ui/dialog.tsx";
import { Section } from "../../ui/page.tsx";
import { Avatar, Name, PersonLabel } from "../../ui/person.tsx";
import { classLabel } from "../../ui/protection.tsx";
import { Loaded } from "../../ui/states.tsx";
import { attempt } from "../../ui/toast.tsx";

const ICONS = { room: Hash, dm: MessageSquare, meeting: CalendarClock };

export function SharedRooms({ peer: { domain, traffic } }: { peer: Schemas["Peer"] }) {
  return (
    <Section title="Shared rooms" description={!traffic.rooms?.length && "There are none."}>
      {!!traffic.rooms?.length && (
        <ul class="rows" aria-label="Shared rooms">
          {traffic.rooms.map((room) => (
            <Item
              key={room.room_id}
              icon={ICONS[room.kind]}
              title={room.kind === "dm" ? "A direct conversation" : <Name>{room.name}</Name>}
              actions={room.standing && <span class="badge standing warning">{room.standing}</span>}
            >
              Hosted by {room.owner_domain} · {classLabel(room.class)} · {plural(room.ours, "member")} from here, {room.theirs} from{" "}
              {domain}
            </Item>
          ))}
        </ul>
      )}
    </Section>
  );
}

export function PeerGuests({ domain }: { domain: string }) {
  const list = usePolled(() => api.get("/v1/admin/peers/{domain}/guests", { domain }));
  const setBlocked = (person: string, blocked: boolean) =>
    withApproval(() => api.put("/v1/admin/guests/{person}/blocked", { person, body: { blocked } })).then(list.reload);
  const toggle = ({ person_id, handle, blocked }: Schemas["KnownGuest"]) =>
    blocked
      ? attempt(setBlocked(person_id, false))
      : confirmAction({
          title: `Block @${handle}?`,
          body: "They and their agents leave every room that is hosted here, at once, and cannot be invited until you lift this.",
          label: "Block",
          action: () => setBlocked(person_id, true),
        });
  return (
    <Loaded of={list}>
      {({ guests }) => (
        <Section title="Guests" description={!guests.length && "None of its people has been invited here."}>
          {guests.length > 0 && (
            <ul class="rows" aria-label="Guests">
              {guests.map((guest) => (
                <li key={guest.person_id}>
                  <Avatar person={guest} size="large" />
                  <span class="grow">
                    <PersonLabel person={guest} /> {guest.blocked && <span class="badge danger">Blocked</span>}
                    <span class="hint">
                      {plural(guest.rooms, "room")} · {plural(guest.keys, "device key")}
                    </span>
                  </span>
                  <Button small aria-label={`${guest.blocked ? "Unblock" : "Block"} @${guest.handle}`} onClick={() => toggle(guest)}>
                    {guest.blocked ? "Unblock" : "Block"}
                  </Button>
                </li>
              ))}
            </ul>
          )}
        </Section>
      )}
    </Loaded>
  );
}
