// The dialogs that schedule a meeting and reschedule it.

import { useState } from "preact/hooks";
import { checkMinuted } from "../../../../mls/machine/minuted.ts";
import { api, newKey, submit } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import type { Profile, Room, Schemas } from "../api/types.ts";
import { MINUTE_MS } from "../durations.ts";
import { asAsked, enterRoom } from "../shell/create.tsx";
import { fromLocalInput, timeZone, toLocalInput } from "../text/time.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { PersonPicker } from "../ui/person-picker.tsx";
import { ProtectionChoice } from "../ui/protection.tsx";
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
  const [protection, setProtection] = useState<Room["class"]>("c1");
  const [suggested] = useState(nextHalfHour);
  const create = async (field: Fields) => {
    const invite = people.map((person) => person.person_id);
    const [schedule, secret] = partsOf(scheduleOf(field, suggested), suggested, protection !== "c1");
    const body = { key, name: field("name"), ...schedule, class: protection, floor, invite };
    const room = asAsked(await api.post("/v1/meetings", { body }), protection);
    if (secret) await submit(room.room_id, { key, ...secret });
    onClose();
    enterRoom(room);
  };
  return (
    <Dialog title="New meeting" wide onClose={onClose}>
      <Form submitLabel="Schedule" onSubmit={create} onCancel={onClose}>
        <div class="field-pair">
          <Field label="Name" hint={protection !== "c1" && "The server sees the name, the times, who takes part, and how each votes."}>
            <input name="name" required autocomplete="off" dir="auto" placeholder="Weekly planning" />
          </Field>
          <ProtectionChoice value={protection} onChange={setProtection} />
        </div>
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
    event: (field) => {
      const [content, secret] = partsOf(scheduleOf(field, meeting), meeting, isEncrypted(room.room_id));
      return [{ type: "meeting.schedule", content }, secret ?? []].flat();
    },
  });

/** An encrypted meeting's agenda is an event of its own. It is sent only if it was changed, since this device may not have read it. */
function partsOf(schedule: Schedule, before: Schedule, encrypted: boolean) {
  if (!encrypted) return [schedule] as const;
  const secret = { type: "meeting.agenda", content: { agenda: schedule.agenda } } as const;
  checkMinuted(secret.type, secret.content); // Before the times are sent, so that a refusal changes nothing.
  const times: Schedule = { ...schedule, agenda: [] };
  return [times, schedule.agenda.join("\n") === before.agenda.join("\n") ? undefined : secret] as const;
}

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
