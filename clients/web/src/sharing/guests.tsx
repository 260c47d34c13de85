// A room's guests at its host: who sponsors each, and until when.

import { CalendarPlus, Handshake, KeyRound, UserPlus } from "lucide-preact";
import { api, submit } from "../api/client.ts";
import { domainOf, isAgent, type Profile, type Room, type Schemas } from "../api/types.ts";
import { canAddPeople, MessageButton } from "../chat/panels.tsx";
import { DAY_MS } from "../durations.ts";
import { SecretLink } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { canWrite } from "../state/rooms.ts";
import { myId } from "../state/session.ts";
import { formatDate, listOf } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { Menu, type MenuItem } from "../ui/menu.tsx";
import { Avatar, PersonLabel } from "../ui/person.tsx";
import { matchesPerson } from "../ui/person-picker.tsx";
import { Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import { isShared } from "./marks.tsx";
import { usePartnersFor, useSharing } from "./state.ts";

type Guest = Schemas["Guest"];

const TERMS_IN_DAYS = [1, 7, 30, 90, 180];
/** spec.DefaultGuestLifetime */
const USUAL_TERM = 90;

export function Guests({ room, filter = "" }: { room: Room; filter?: string }) {
  const sharing = useSharing(room);
  const partners = usePartnersFor(room) ?? [];
  const domains = partners.map(({ domain }) => domain);
  const canInvite = canAddPeople(room) && domains.length > 0;
  if (!canInvite && !isShared(room)) return null;
  const actionsOn = (guest: Guest): (MenuItem | false)[] => {
    const own = guest.sponsor.person_id === myId();
    const sponsor = () => openDialog((close) => <Sponsor room={room} guest={guest} onSponsored={sharing.reload} onClose={close} />);
    const reproves = partners.some(({ domain, reproof }) => reproof && domain === domainOf(guest.person_id));
    return [
      { label: own ? "Renew or shorten" : "Take over sponsorship", icon: own ? CalendarPlus : Handshake, onSelect: sponsor },
      own && reproves && { label: "Get their passkey link", icon: KeyRound, onSelect: () => attempt(showPasskeyLink(room, guest)) },
    ];
  };
  return (
    <section class="stack" aria-label="Guests">
      <div class="cluster">
        <h3 class="grow">Guests</h3>
        {canInvite && (
          <Button
            small
            icon={UserPlus}
            onClick={() => openDialog((close) => <Invite room={room} partners={domains} onSponsored={sharing.reload} onClose={close} />)}
          >
            Invite a guest
          </Button>
        )}
      </div>
      <Loaded of={sharing}>
        {({ guests }) =>
          guests.length ? (
            <ul class="members guests">
              {guests
                .filter((guest) => !isAgent(guest) && matchesPerson(guest, filter))
                .map((guest) => (
                  <li key={guest.person_id}>
                    <Avatar person={guest} />
                    <Terms guest={guest} />
                    <MessageButton person={guest} protection={room.class} />
                    {canWrite(room) && room.kind !== "dm" && <Menu label={`Access of @${guest.handle}`} items={actionsOn(guest)} />}
                  </li>
                ))}
            </ul>
          ) : (
            <p class="hint">There are none. People at {listOf(domains)} can take part from their own server.</p>
          )
        }
      </Loaded>
    </section>
  );
}

function Terms({ guest }: { guest: Guest }) {
  const { sponsor, membership, unsponsored, expires_at } = guest;
  const by = `${membership === "invited" ? "Invited" : "Sponsored"} by ${sponsor.person_id === myId() ? "you" : `@${sponsor.handle}`}`;
  return (
    <div class="guest-terms">
      <PersonLabel person={guest} />
      {unsponsored ? (
        <span class="hint peer-warning">Cannot write until someone sponsors them</span>
      ) : (
        <span class="hint">
          {by}, {Date.parse(expires_at) > Date.now() ? "until" : "ended on"} {formatDate(expires_at)}
        </span>
      )}
    </div>
  );
}

async function showPasskeyLink({ room_id: room }: Room, { person_id: person, handle }: Guest) {
  const link = await withApproval(() => api.post("/v1/rooms/{room}/guests/{person}/passkey-link", { room, person }));
  openDialog((close) => (
    <Dialog title={`Passkey link for @${handle}`} onClose={close}>
      <div class="form">
        <p class="muted">
          They need a passkey here before they can take part. Do not send this in a message: their server must not see it.
        </p>
        <SecretLink {...link} />
      </div>
    </Dialog>
  ));
}

const after = (days: number) => new Date(Date.now() + days * DAY_MS).toISOString();

const setTerm = ({ room_id: room }: Room, { person_id: person }: Profile, days: number) =>
  api.put("/v1/rooms/{room}/guests/{person}", { room, person, body: { expires_at: after(days) } });

function Term() {
  return (
    <Field label="Access ends" hint="Any member can renew it.">
      <select name="days">
        {TERMS_IN_DAYS.map((days) => (
          <option key={days} value={days} selected={days === USUAL_TERM}>
            {days === 1 ? "Tomorrow" : `In ${days} days`}
          </option>
        ))}
      </select>
    </Field>
  );
}

type DialogProps = { room: Room; onSponsored: () => void; onClose: () => void };

function Invite({ room, partners, onSponsored, onClose }: DialogProps & { partners: string[] }) {
  const invite = async (field: Fields) => {
    const address = field("address").toLowerCase().replace(/^@/, "");
    if (!partners.includes(address.split("@")[1] ?? ""))
      throw new Error(`type an address such as name@${partners[0]}. This room can be shared with ${listOf(partners)}`);
    const person = await api.get("/v1/people/{person}", { person: address });
    await submit(room.room_id, { type: "member.invite", subject: person.person_id });
    const days = Number(field("days"));
    if (days !== USUAL_TERM) await setTerm(room, person, days).then(onSponsored);
    onClose();
  };
  return (
    <Dialog title={`Invite a guest to ${room.name}`} onClose={onClose}>
      <Form submitLabel="Invite" onSubmit={invite} onCancel={onClose}>
        <Field label="Their address" hint={`Their handle, then @ and ${listOf(partners, "disjunction")}.`}>
          <input name="address" required autocomplete="off" autocapitalize="off" spellcheck={false} placeholder={`name@${partners[0]}`} />
        </Field>
        <Term />
        <p class="muted">
          You are their sponsor. They read from when they accept, and their server keeps a copy of that. They cannot invite anyone.
        </p>
      </Form>
    </Dialog>
  );
}

function Sponsor({ room, guest, onSponsored, onClose }: DialogProps & { guest: Guest }) {
  const sponsor = async (field: Fields) => {
    await setTerm(room, guest, Number(field("days")));
    onSponsored();
    onClose();
  };
  return (
    <Dialog title={`Sponsor @${guest.handle}`} onClose={onClose}>
      <Form submitLabel="Sponsor" onSubmit={sponsor} onCancel={onClose}>
        <p class="muted">You answer for them in this room. If you leave it, they cannot write until someone else takes over.</p>
        <Term />
      </Form>
    </Dialog>
  );
}
