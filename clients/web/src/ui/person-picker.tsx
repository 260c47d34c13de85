import { X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, hasCode, reasonOf } from "../api/client.ts";
import { addressOf, type Profile } from "../api/types.ts";
import { myId } from "../state/session.ts";
import { fold } from "../text/plain.ts";
import { IconButton } from "./button.tsx";
import { Field } from "./form.tsx";
import { useLoad } from "./hooks.ts";
import { type Option, useOptions } from "./options.tsx";
import { Avatar, PersonLabel } from "./person.tsx";

const SUGGESTIONS = 6;

/** Once a domain is being typed, a namesake from another is no match. */
export const matchesPerson = (person: Profile, text: string) =>
  text.includes("@") ? addressOf(person).startsWith(fold(text)) : fold(`${person.name} ${person.handle}`).includes(fold(text));

export const personOption = (person: Profile, choose: () => void): Option => ({
  id: person.person_id,
  choose,
  content: (
    <>
      <Avatar person={person} size="small" />
      <PersonLabel person={person} />
    </>
  ),
});

/** There is no directory: this finds people who share a room with you, and anyone by their exact handle or address. */
export function usePeople(typed: string) {
  const text = typed.trim().replace(/^@/, "").slice(0, 100);
  const [name = ""] = text.split("@");
  const find = async () => {
    const lookUp = () =>
      api.get("/v1/people/{person}", { person: text.toLowerCase() }).catch((error) => {
        if (!hasCode(error, "not_found", "invalid_request", "unknown_peer")) throw error;
      });
    const { people } = await api.get("/v1/contacts", { q: name, limit: 30 });
    const known = people.find((person) => person.handle === text.toLowerCase());
    const exact = known ?? (/^[a-z0-9][\w.@-]*$/i.test(text) ? await lookUp() : undefined);
    return { text, people: exact ? [exact, ...people.filter((person) => person.person_id !== exact.person_id)] : people };
  };
  const { data, error } = useLoad(find, [text], { debounceMs: 120 });
  return { people: data?.people.filter((person) => matchesPerson(person, text)) ?? [], settled: data?.text === text, error };
}

type PickerProps = {
  label: string;
  value: Profile[];
  onChange: (people: Profile[]) => void;
  /** IDs not to offer. By default, one's own. */
  exclude?: string[];
  single?: boolean;
};

export function PersonPicker({ label, value, onChange, exclude = [myId()], single }: PickerProps) {
  const [text, setText] = useState("");
  const { people, settled, error } = usePeople(text);
  const taken = new Set([...exclude, ...value.map((person) => person.person_id)]);
  const offered = text || !value.length ? people.filter((person) => !taken.has(person.person_id)).slice(0, SUGGESTIONS) : [];
  const pick = (person: Profile) => {
    onChange(single ? [person] : [...value, person]);
    setText("");
  };
  const { list, combobox, handleKey } = useOptions(
    "People",
    offered.map((person) => personOption(person, () => pick(person))),
  );
  const onKeyDown = (event: KeyboardEvent) => {
    if (handleKey(event)) return;
    if (event.key === "Enter" && text) event.preventDefault();
    if (event.key === "Backspace" && !text) onChange(value.slice(0, -1));
  };
  return (
    <div class="stack tight">
      <Field label={label}>
        <input
          {...combobox}
          placeholder="Name or handle"
          value={text}
          onInput={(e) => setText(e.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </Field>
      {value.length > 0 && (
        <ul class="cluster">
          {value.map((person) => (
            <li key={person.person_id} class="chip">
              <Avatar person={person} size="small" />
              <PersonLabel person={person} />
              <IconButton icon={X} label={`Remove @${person.handle}`} onClick={() => onChange(value.filter((other) => other !== person))} />
            </li>
          ))}
        </ul>
      )}
      {list}
      <p class="hint" role="status">
        {error
          ? reasonOf(error)
          : !list &&
            settled &&
            (text || !value.length) &&
            "To find someone who shares no room with you, type their exact handle, or name@domain at a partner."}
      </p>
    </div>
  );
}
