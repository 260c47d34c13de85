// A room's name, topic, visibility, history mode and expiry.

import { useState } from "preact/hooks";
import { submit } from "../api/client.ts";
import type { Room, Schemas } from "../api/types.ts";
import { canWrite, refreshRoom } from "../state/rooms.ts";
import { formatDateTime } from "../text/plain.ts";
import { fromLocalInput, timeZone, toLocalInput } from "../text/time.ts";
import { Button } from "../ui/button.tsx";
import { Choices, Field, Form } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { toast } from "../ui/toast.tsx";
import { Facts } from "./layout.tsx";

const VISIBILITIES: { value: Room["visibility"]; label: string; hint: string }[] = [
  { value: "private", label: "Private", hint: "Only people whom a member adds or invites. Nobody else can tell that it exists." },
  { value: "open", label: "Open", hint: "Anyone in your organisation can find it, join it and then read it." },
];

const HISTORIES: { value: Room["history"]; label: string; hint: string }[] = [
  { value: "from_join", label: "From when they join", hint: "Each member reads only what was said while they were one." },
  {
    value: "shared",
    label: "Shared history",
    hint: "New members read back to when this was switched on. Sharing starts then: what was said before stays hidden.",
  },
];

export function General({ room }: { room: Room }) {
  if (room.role === "owner" && canWrite(room)) return <Editor room={room} />;
  const chosen = (options: { value: string; label: string; hint: string }[], value: string) =>
    options.map(
      (option) =>
        option.value === value && [
          option.label,
          <span key="hint" class="hint">
            {option.hint}
          </span>,
        ],
    );
  const facts = {
    Name: <bdi>{room.name}</bdi>,
    Topic: room.topic && <bdi>{room.topic}</bdi>,
    "Who can join": room.kind === "room" && chosen(VISIBILITIES, room.visibility),
    History: chosen(HISTORIES, room.history),
    Expiry: room.expires_at ? formatDateTime(room.expires_at) : "None",
  };
  return (
    <Section
      title="General"
      description={canWrite(room) ? "Only an owner can change these." : "It is archived, so these cannot be changed."}
    >
      <div class="card">
        <Facts of={facts} />
      </div>
    </Section>
  );
}

type Edits = Pick<Schemas["RoomChange"], "name" | "topic" | "visibility" | "history"> & { expiry?: string };

/** It holds and sends only what was edited, so it cannot undo what another owner changes meanwhile. */
function Editor({ room }: { room: Room }) {
  const [edits, setEdits] = useState<Edits>({});
  const edit = (change: Edits) => setEdits({ ...edits, ...change });
  const stored = { ...room, expiry: room.expires_at ? toLocalInput(room.expires_at) : "" };
  const shown = { ...stored, ...edits };
  const save = async () => {
    const changed = Object.entries(edits).map(([name, value]) => [name, value.trim()]);
    const { expiry, ...content }: Edits & Schemas["RoomChange"] = Object.fromEntries(
      changed.filter(([name, value]) => value !== stored[name as keyof Edits]),
    );
    if (expiry) content.expires_at = fromLocalInput(expiry);
    if (expiry === "") content.no_expiry = true;
    if (Object.keys(content).length) await submit(room.room_id, { type: "room.update", content });
    await refreshRoom(room.room_id);
    setEdits((latest) => (latest === edits ? {} : latest));
    toast("Saved");
  };
  return (
    <Section title="General" description={room.kind === "meeting" && "Its times and agenda are changed in the meeting’s panel."}>
      <Form submitLabel="Save changes" onSubmit={save}>
        <Field label="Name">
          <input required autocomplete="off" dir="auto" value={shown.name} onInput={(event) => edit({ name: event.currentTarget.value })} />
        </Field>
        <Field label="Topic">
          <input autocomplete="off" dir="auto" value={shown.topic} onInput={(event) => edit({ topic: event.currentTarget.value })} />
        </Field>
        {room.kind === "room" && (
          <>
            <Choices label="Who can join" value={shown.visibility} options={VISIBILITIES} onChange={(visibility) => edit({ visibility })} />
            <Choices
              label="What new members can read"
              value={shown.history}
              options={room.class === "c1" ? HISTORIES : HISTORIES.slice(0, 1)}
              onChange={(history) => edit({ history })}
            />
            <div class="expiry">
              <Field label="Expiry (optional)" hint={`The room archives itself then, in ${timeZone} time. Nothing is deleted.`}>
                <input
                  type="datetime-local"
                  max="9998-12-31T23:59"
                  value={shown.expiry}
                  onInput={(event) => edit({ expiry: event.currentTarget.value })}
                />
              </Field>
              {shown.expiry && <Button onClick={() => edit({ expiry: "" })}>No expiry</Button>}
            </div>
          </>
        )}
      </Form>
    </Section>
  );
}
