// The form that lets an agent into a room, or replaces its grant there.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { api, reasonOf } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { DAY_MS } from "../../durations.ts";
import { sections } from "../../shell/sections.ts";
import { canWrite } from "../../state/rooms.ts";
import { fromLocalInput, toLocalInput } from "../../text/time.ts";
import { Dialog, openDialog } from "../../ui/dialog.tsx";
import { Choices, Field, type Fields, Form, SearchBox } from "../../ui/form.tsx";
import { useLoad } from "../../ui/hooks.ts";
import { PersonLabel } from "../../ui/person.tsx";
import { Alert } from "../../ui/states.tsx";
import { Note, PersonById, RoomById } from "../layout.tsx";
import type { OfAgent } from "./index.tsx";
import { DEFAULT_BUDGET, MICROS_PER_DOLLAR } from "./usage.ts";

const DEFAULT_LIFETIME_MS = 30 * DAY_MS;

export const ACTIONS = { wake: "Answer when mentioned", speak: "Write without being mentioned" };

type Action = keyof typeof ACTIONS;

/** `unit` is how many of the server's units make one of the form's. */
const LIMITS: { name: keyof Schemas["Budget"]; label: string; max: number; unit?: number }[] = [
  { name: "spend_micros", label: "Spend, in US dollars", max: 1e6, unit: MICROS_PER_DOLLAR },
  { name: "tokens", label: "Tokens in all", max: 1e12 },
  { name: "turns", label: "Turns in all", max: 1e9 },
  { name: "turns_per_hour", label: "Turns an hour", max: 1e5 },
  { name: "turn_tokens", label: "Tokens in one turn", max: 1e12 },
  { name: "depth", label: "Answers in a chain", max: 100 },
];

const WAKERS = [
  { value: "everyone", label: "Everyone in the room" },
  { value: "some", label: "Only those that I choose" },
];

type AllowProps = OfAgent & { grant?: Schemas["Grant"] };

export const openAllow = (props: AllowProps) => openDialog((close) => <Allow {...props} onClose={close} />);

function Allow({ agent, grant, onChange, onClose }: AllowProps & { onClose: () => void }) {
  const [room, setRoom] = useState(grant?.room_id ?? "");
  const [actions, setActions] = useState<Action[]>(grant?.actions ?? ["wake"]);
  const [senders, setSenders] = useState(grant?.senders ?? []);
  const [wakers, setWakers] = useState(senders.length ? "some" : "everyone");
  const [sinks, setSinks] = useState(grant?.sinks ?? []);
  const mine = [...sections.value.rooms, ...sections.value.meetings].filter(canWrite);
  const free = mine.filter(({ room_id }) => !agent.grants.some((held) => held.room_id === room_id));
  const others = [...new Set([...(grant?.sinks ?? []), ...mine.map(({ room_id }) => room_id)])].filter((id) => id !== room);

  const allow = async (field: Fields) => {
    // The server reads an empty list as its default, which is more than was asked for.
    if (!actions.length) throw new Error("choose at least one thing that it may do");
    if (wakers === "some" && !senders.length) throw new Error("choose at least one member who may wake it");
    const body = {
      room_id: room,
      actions,
      senders: wakers === "some" ? senders : [],
      sinks: sinks.filter((id) => id !== room),
      ...boundsIn(field, grant),
    };
    await api.post("/v1/agents/{agent}/grants", { agent: agent.person_id, body });
    onChange();
    onClose();
  };

  return (
    <Dialog wide title={`Allow @${agent.handle} in ${grant?.room_name ?? "a room"}`} onClose={onClose}>
      <Form submitLabel={grant ? "Replace the grant" : "Allow"} onSubmit={allow} onCancel={onClose}>
        {grant ? (
          <Note>This replaces the whole grant, and its budget starts again from nothing used.</Note>
        ) : (
          <Field
            label="Room"
            hint={free.length ? "It reads the room, and what it reads goes to its model." : "You are in no room that it could be added to."}
          >
            <select required value={room} onChange={(event) => setRoom(event.currentTarget.value)}>
              <option value="">Choose a room</option>
              {free.map(({ room_id, name }) => (
                <option key={room_id} value={room_id}>
                  {name}
                </option>
              ))}
            </select>
          </Field>
        )}
        <div class="field-pair">
          <Checks label="It may" among={["wake", "speak"]} value={actions} onChange={setActions} show={(action) => ACTIONS[action]} />
          <Choices label="Who may wake it" value={wakers} options={WAKERS} onChange={setWakers} />
        </div>
        {wakers === "some" && room && <Senders room={room} except={agent.person_id} value={senders} onChange={setSenders} />}
        {room && others.length > 0 && (
          <Checks
            label="Other rooms that what it reads here may reach"
            among={others}
            value={sinks}
            onChange={setSinks}
            show={(id) => <RoomById id={id} />}
          />
        )}
        <BoundsFields bounds={grant} expiryHint="It leaves the room then. A grant lasts a year at most." />
      </Form>
    </Dialog>
  );
}

type Bounds = { budget?: Schemas["Budget"]; expires_at?: string };

/** A grant's budget and expiry. */
export function BoundsFields({ bounds, expiryHint }: { bounds?: Bounds; expiryHint: string }) {
  return (
    <>
      <div class="limits">
        {LIMITS.map(({ name, label, max, unit = 1 }) => (
          <Field key={name} label={label}>
            <input
              name={name}
              type="number"
              required
              min={1 / unit}
              step={unit === 1 ? 1 : "any"}
              max={max}
              defaultValue={(bounds?.budget?.[name] ?? DEFAULT_BUDGET[name]) / unit}
            />
          </Field>
        ))}
      </div>
      <Field label="Expires" hint={expiryHint}>
        <input
          name="expiry"
          type="datetime-local"
          required
          max="9998-12-31T23:59"
          defaultValue={toLocalInput(bounds?.expires_at ?? Date.now() + DEFAULT_LIFETIME_MS)}
        />
      </Field>
    </>
  );
}

export const boundsIn = (field: Fields, before?: Bounds) => ({
  budget: Object.fromEntries(LIMITS.map(({ name, unit = 1 }) => [name, Math.round(Number(field(name)) * unit)])),
  expires_at: fromLocalInput(field("expiry"), before?.expires_at),
});

type Chosen<T> = { value: T[]; onChange: (value: T[]) => void };

/** Whoever is chosen stays in the list, even if they have left the room or the search leaves them out. */
function Senders({ room, except, value, onChange }: Chosen<string> & { room: string; except: string }) {
  const [q, setQuery] = useState("");
  const { data, error } = useLoad(() => api.get("/v1/rooms/{room}/members", { room, q, limit: 50 }), [room, q], { debounceMs: 100 });
  const found = new Map(data?.members.filter(({ membership }) => membership === "joined").map((member) => [member.person_id, member]));
  found.delete(except);
  const show = (id: string) => {
    const person = found.get(id);
    return person ? <PersonLabel person={person} /> : <PersonById id={id} />;
  };
  return (
    <Checks label="Members who may wake it" among={[...new Set([...found.keys(), ...value])]} value={value} onChange={onChange} show={show}>
      <SearchBox label="Search members" onSearch={setQuery} />
      <Alert>{!!error && reasonOf(error)}</Alert>
    </Checks>
  );
}

type ChecksProps<T> = Chosen<T> & { label: string; among: T[]; show: (option: T) => ComponentChildren; children?: ComponentChildren };

function Checks<T extends string>({ label, among, value, onChange, show, children }: ChecksProps<T>) {
  const toggle = (option: T) => onChange(value.includes(option) ? value.filter((other) => other !== option) : [...value, option]);
  return (
    // Enter in a search box would otherwise grant what has been chosen so far.
    <fieldset onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}>
      <legend class="field-label">{label}</legend>
      {children}
      <div class="checks">
        {among.map((option) => (
          <label key={option} class="choice">
            <input type="checkbox" checked={value.includes(option)} onChange={() => toggle(option)} />
            {show(option)}
          </label>
        ))}
      </div>
    </fieldset>
  );
}
