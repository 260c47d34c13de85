// The dialogs that schedule a meeting and reschedule it.

import { useState } from "preact/hooks";
import { api, newKey } from "../api/client.ts";
import type { Profile, Schemas } from "../api/types.ts";
import { MINUTE_MS } from "../durations.ts";
import { enterRoom } from "../shell/create.tsx";
import { fromLocalInput, timeZone, toLocalInput } from "../text/time.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { PersonPicker } from "../ui/person-picker.tsx";
import { askFor } from "./dialogs.tsx";
import { FLOOR_MODES, type FloorMode } from "./floor.tsx";
import { agendaOf } from "./lines.ts";
import type { InMeeting } from "./state.ts";

type Schedule = Schemas["Schedule"];

const HALF_HOUR_MS = 30 * MINUTE_MS;

export function NewMeeting({ onClose }: { onClose: () => void }) {
  const [key] = useState(newKey);
  const [floor, setFloor] = useState<FloorMode>("open");
  const [people, setPeople] = useState<Profile[]>([]);
  const [suggested] = useState(nextHalfHour);
  const create = async (field: Fields) => {
    const invite = people.map((person) => person.person_id);
    const room = await api.post("/v1/meetings", { body: { key, name: field("name"), ...scheduleOf(field, suggested), floor, invite } });
    onClose();
    enterRoom(room);
  };
  return (
    <Dialog title="New meeting" wide onClose={onClose}>
      <Form submitLabel="Schedule" onSubmit={create} onCancel={onClose}>
        <Field label="Name" hint="The server runs a meeting, and can read it. Only rooms and direct messages can be encrypted.">
          <input name="name" required autocomplete="off" dir="auto" placeholder="Weekly planning" />
        </Field>
        <ScheduleFields initial={suggested} />
        <div class="field-pair">
          <Choices label="Who can speak" value={floor} onChange={setFloor} options={FLOOR_MODES} />
          <PersonPicker label="Invite (optional)" value={people} onChange={setPeople} />
        </div>
      </Form>
    </Dialog>
  );
}

export const openReschedule = ({ room, meeting }: InMeeting) =>
  askFor(room, {
    title: "Time and agenda",
    label: "Save",
    wide: true,
    fields: <ScheduleFields initial={meeting} />,
    event: (field) => ({ type: "meeting.schedule", content: scheduleOf(field, meeting) }),
  });

function nextHalfHour(): Schedule {
  const start = Math.ceil(Date.now() / HALF_HOUR_MS) * HALF_HOUR_MS;
  return { start: new Date(start).toISOString(), end: new Date(start + 2 * HALF_HOUR_MS).toISOString(), agenda: [] };
}

function scheduleOf(field: Fields, before: Schedule): Schedule {
  const start = fromLocalInput(field("start"), before.start);
  const end = fromLocalInput(field("end"), before.end);
  if (Date.parse(end) <= Date.now()) throw new Error("the end is in the past");
  return { start, end, agenda: agendaOf(field("agenda")) };
}

function ScheduleFields({ initial }: { initial: Schedule }) {
  const [start, setStart] = useState(toLocalInput(initial.start));
  const [end, setEnd] = useState(toLocalInput(initial.end));
  const [lengthMs, setLengthMs] = useState(Date.parse(initial.end) - Date.parse(initial.start));
  // Moving the start keeps the length, as a calendar does.
  const moveStart = (value: string) => {
    setStart(value);
    if (value) setEnd(toLocalInput(Date.parse(value) + lengthMs));
  };
  const moveEnd = (value: string) => {
    setEnd(value);
    if (start && value > start) setLengthMs(Date.parse(value) - Date.parse(start));
  };
  const limits = { type: "datetime-local", required: true, max: "9998-12-31T23:59" } as const;
  return (
    <>
      <div class="field-pair">
        <Field label="Starts" hint={`Your time, ${timeZone}.`}>
          <input name="start" {...limits} value={start} onInput={(event) => moveStart(event.currentTarget.value)} />
        </Field>
        <Field label="Ends" hint="It then archives itself.">
          <input name="end" {...limits} value={end} onInput={(event) => moveEnd(event.currentTarget.value)} />
        </Field>
      </div>
      <Field label="Agenda" hint="One item on each line.">
        <textarea name="agenda" class="agenda-input" rows={4} dir="auto" defaultValue={initial.agenda.join("\n")} />
      </Field>
    </>
  );
}
