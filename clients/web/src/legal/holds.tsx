import { Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, newKey } from "../api/client.ts";
import type { Profile, Schemas } from "../api/types.ts";
import { Facts } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { navigate } from "../state/router.ts";
import { formatDateTime, visibleText } from "../text/plain.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { useOptions } from "../ui/options.tsx";
import { Section } from "../ui/page.tsx";
import { Name, PersonLabel } from "../ui/person.tsx";
import { PersonPicker } from "../ui/person-picker.tsx";
import type { MatterProps } from "./matter.tsx";
import { localZone, PeriodFields, periodOf, periodText } from "./period.tsx";

type RoomLabel = Schemas["RoomLabel"];

export function Holds(props: MatterProps) {
  const place = (
    <Button small icon={Plus} onClick={() => openNewHold(props)}>
      Place a hold
    </Button>
  );
  return (
    <Section
      title="Holds"
      description="What a hold covers survives deletion and retention. Custodians are not told, and see no difference."
      actions={place}
    >
      {props.matter.holds.toReversed().map((hold) => (
        <HoldCard key={hold.hold_id} hold={hold} reload={props.reload} />
      ))}
    </Section>
  );
}

function HoldCard({ hold, reload }: { hold: Schemas["Hold"]; reload: () => void }) {
  const facts = {
    Custodians:
      hold.custodians.length > 0 &&
      hold.custodians.map((person) => (
        <div key={person.person_id}>
          <PersonLabel person={person} />
        </div>
      )),
    Rooms:
      hold.rooms.length > 0 &&
      hold.rooms.map((room) => (
        <div key={room.room_id}>
          <Name>{room.name}</Name>
        </div>
      )),
    Dates: periodText(hold),
    Basis: <bdi>{visibleText(hold.basis)}</bdi>,
    Placed: formatDateTime(hold.placed_at),
    Released: hold.released_at && formatDateTime(hold.released_at),
    "Locked until": hold.locked_until && formatDateTime(hold.locked_until),
  };
  const release = (close: () => void) => (field: Fields) =>
    withApproval(() => api.post("/v1/legal/holds/{id}/release", { id: hold.hold_id, body: { reason: field("reason") } }))
      .then(reload)
      .then(close);
  const askWhy = () =>
    openDialog((close) => (
      <Dialog title="Release this hold?" onClose={close}>
        <Form submitLabel="Release" danger onCancel={close} onSubmit={release(close)}>
          <p class="muted">What was deleted or has expired under it, and no other hold covers, is erased for good.</p>
          <Field label="Reason">
            <input name="reason" required autocomplete="off" />
          </Field>
        </Form>
      </Dialog>
    ));
  return (
    <div class="card stack hold">
      <div class="cluster">
        <span class={`badge ${hold.released_at ? "" : "accent"}`}>{hold.released_at ? "Released" : "Active"}</span>
        <code class="grow">{hold.hold_id}</code>
        {!hold.released_at && (
          <Button small onClick={askWhy}>
            Release…
          </Button>
        )}
      </div>
      <Facts of={facts} />
    </div>
  );
}

/** Without a matter, it opens one. */
export const openNewHold = (of?: MatterProps) => openDialog((close) => <NewHold of={of} onClose={close} />);

function NewHold({ of, onClose }: { of?: MatterProps; onClose: () => void }) {
  const [custodians, setCustodians] = useState<Profile[]>([]);
  const [rooms, setRooms] = useState<RoomLabel[]>([]);
  const [key] = useState(newKey);
  const place = async (field: Fields) => {
    const body = {
      key,
      matter: of?.matter.matter_id ?? field("matter"),
      basis: field("basis"),
      custodians: custodians.map((person) => person.person_id),
      rooms: rooms.map((room) => room.room_id),
      ...periodOf(field, localZone),
    };
    const { matter_id } = await api.post("/v1/legal/holds", { body });
    onClose();
    of?.reload();
    navigate(`/legal/${matter_id}`);
  };
  return (
    <Dialog title={of ? "Place a hold" : "New matter"} onClose={onClose}>
      <Form submitLabel="Place the hold" onCancel={onClose} onSubmit={place}>
        {!of && (
          <Field label="Matter">
            <input name="matter" required autocomplete="off" placeholder="Acme v. Example" />
          </Field>
        )}
        <Field label="Authority basis">
          <input name="basis" required autocomplete="off" placeholder="Subpoena, court order, anticipated litigation…" />
        </Field>
        <PersonPicker label="Custodians" value={custodians} onChange={setCustodians} />
        <RoomPicker value={rooms} onChange={setRooms} />
        <PeriodFields />
        <p class="hint">It covers all that the custodians and their agents could read, and all of the rooms. Dates are in {localZone}.</p>
      </Form>
    </Dialog>
  );
}

function RoomPicker({ value, onChange }: { value: RoomLabel[]; onChange: (rooms: RoomLabel[]) => void }) {
  const [text, setText] = useState("");
  const q = text.trim().replace(/^#/, "");
  const found = useLoad(async () => (q ? (await api.get("/v1/legal/rooms", { q, limit: 20 })).rooms : []), [q], { debounceMs: 120 });
  const offered = q ? (found.data ?? []).filter((room) => !value.some((other) => other.room_id === room.room_id)) : [];
  const { list, combobox, handleKey } = useOptions(
    "Rooms",
    offered.map((room) => ({
      id: room.room_id,
      content: (
        <>
          <Name>{room.name}</Name> <span class="hint">{room.room_id}</span>
        </>
      ),
      choose: () => {
        onChange([...value, room]);
        setText("");
      },
    })),
  );
  const onKeyDown = (event: KeyboardEvent) => handleKey(event) || (event.key === "Enter" && text && event.preventDefault());
  return (
    <div class="stack tight">
      <Field label="Whole rooms (optional)">
        <input
          {...combobox}
          placeholder="Name"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </Field>
      {value.length > 0 && (
        <ul class="cluster">
          {value.map((room) => (
            <li key={room.room_id} class="chip">
              <Name>{room.name}</Name>
              <IconButton icon={X} label={`Remove ${room.name}`} onClick={() => onChange(value.filter((other) => other !== room))} />
            </li>
          ))}
        </ul>
      )}
      {list}
    </div>
  );
}
