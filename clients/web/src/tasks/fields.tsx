// The parts of the forms that assign a task and report on one.

import { Paperclip, X } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { type Attachment, addressOf, type Profile } from "../api/types.ts";
import { checkBody } from "../chat/editor.tsx";
import { FileRow, formatSize } from "../files/card.tsx";
import { MAX_FILES } from "../files/staged.ts";
import { upload } from "../files/transfer.ts";
import { myDomain } from "../state/addresses.ts";
import { self } from "../state/session.ts";
import { visibleText } from "../text/plain.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Field, type Fields, wrappingOf } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { useOptions } from "../ui/options.tsx";
import { matchesPerson, personOption } from "../ui/person-picker.tsx";

const SUGGESTIONS = 5;

export const wordsIn = (text: string) => text.split(/[\s,;]+/).filter(Boolean);

/** The addresses in a list of handles. A bare handle is of one's own domain. */
export function addressesIn(text: string) {
  const handles = wordsIn(text.toLowerCase()).map((word) => word.replace(/^@/, ""));
  return [...new Set(handles.map((handle) => (handle.includes("@") ? handle : `${handle}@${myDomain()}`)))];
}

type RecipientsProps = { label: string; room?: string; initial?: string; optional?: boolean; hint?: string };

/** A field named "to". It suggests a room's members or one's contacts, and one's own agents; anyone else is typed in full. */
export function Recipients({ label, room, initial = "", optional, hint }: RecipientsProps) {
  const [text, setText] = useState(initial);
  const [typing, setTyping] = useState(false);
  const [, before = "", typed = ""] = /^(.*?)@?([^\s,;]*)$/.exec(text) ?? [];
  const q = typed.split("@")[0]?.slice(0, 100);
  const agents = useLoad(() => api.get("/v1/agents"), []).data?.agents ?? [];
  const find = async (): Promise<Profile[]> => {
    if (!room) return (await api.get("/v1/contacts", { q, limit: 30 })).people;
    return (await api.get("/v1/rooms/{room}/members", { room, q, limit: 30 })).members.filter(({ membership }) => membership === "joined");
  };
  const found = useLoad(find, [room, q], { debounceMs: 120 }).data ?? [];
  const known = new Map([...found, ...agents, self.value.person].map((person) => [addressOf(person), person]));
  const chosen = addressesIn(text);
  const complete = typed && known.has(addressesIn(typed)[0] ?? "");
  const offered = [...known].filter(
    ([address, person]) => typing && !complete && !chosen.includes(address) && matchesPerson(person, typed),
  );
  const { list, combobox, handleKey } = useOptions(
    "People and agents",
    offered.slice(0, SUGGESTIONS).map(([, person]) =>
      personOption(person, () => {
        setText(`${before}@${person.handle} `);
        setTyping(false);
      }),
    ),
  );
  return (
    <div class="task-recipients suggestions">
      <Field label={label} hint={hint ?? "A person, or an agent as owner/name. At a partner, add @domain."}>
        <input
          {...combobox}
          name="to"
          required={!optional}
          maxLength={4000}
          autoCapitalize="none"
          spellcheck={false}
          placeholder="Name or handle"
          value={text}
          onInput={({ currentTarget }) => {
            setText(currentTarget.value);
            setTyping(true);
          }}
          onClick={() => setTyping(true)}
          onBlur={() => setTyping(false)}
          onKeyDown={(event) => (event.key === "Tab" ? setTyping(false) : handleKey(event))}
        />
      </Field>
      {list}
    </div>
  );
}

type BodyProps = { label: string; initial?: string; required?: boolean; hint?: string };

/** A field named "body", in Markdown. Ctrl+Enter submits its form. */
export function Body({ label, initial = "", required, hint }: BodyProps) {
  const [text, setText] = useState(initial);
  return (
    <Field label={label} hint={hint}>
      <textarea
        name="body"
        class={wrappingOf(text)}
        rows={4}
        dir="auto"
        required={required}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) =>
          key === "Enter" && (ctrlKey || metaKey) && currentTarget.form?.requestSubmit()
        }
      />
    </Field>
  );
}

export const bodyIn = (field: Fields) => checkBody(field("body")) || undefined;

type Chosen = { file: File; share?: number; stored?: { room: string; attachment: Attachment } };

/** The files of a form. They are uploaded when it is submitted, since only then is their room known. */
export function useFiles() {
  const [chosen, setChosen] = useState<Chosen[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const uploading = useRef<AbortController>(null);
  // Closing the form calls off an upload, and with it whatever was to follow.
  useEffect(() => () => uploading.current?.abort(), []);
  const store = async (room: string) => {
    if (chosen.length > MAX_FILES) throw new Error(`a task takes ${MAX_FILES} files at a time; send more as a zip`);
    const attachments: Attachment[] = [];
    for (const item of chosen) {
      const onProgress = (share: number) => {
        item.share = share;
        setChosen((all) => [...all]);
      };
      if (item.stored?.room !== room) {
        uploading.current = new AbortController();
        item.stored = { room, attachment: await upload(room, item.file, { signal: uploading.current.signal, onProgress }) };
        uploading.current = null; // An abort would delete it, also while its message is on the way.
      }
      attachments.push(item.stored.attachment);
    }
    return attachments.length ? attachments : undefined;
  };
  const field = (
    <div class="stack">
      {chosen.length > 0 && (
        <ul class="files" aria-label="Files to send">
          {chosen.map((item) => {
            const name = visibleText(item.file.name);
            const progress = item.share !== undefined && <progress aria-label={`Uploading ${name}`} value={item.share} />;
            return (
              <li class="file" key={item}>
                <FileRow name={name} note={[formatSize(item.file.size), progress]}>
                  <IconButton icon={X} label={`Remove ${name}`} onClick={() => setChosen(chosen.filter((other) => other !== item))} />
                </FileRow>
              </li>
            );
          })}
        </ul>
      )}
      <div class="cluster">
        <Button small icon={Paperclip} onClick={() => picker.current?.click()}>
          Attach files
        </Button>
        {chosen.length > 0 && <span class="hint grow">Unlike the text, files can be read by everyone in the room.</span>}
      </div>
      <input
        type="file"
        multiple
        hidden
        ref={picker}
        onChange={({ currentTarget }) => {
          setChosen([...chosen, ...Array.from(currentTarget.files ?? [], (file) => ({ file }))]);
          currentTarget.value = "";
        }}
      />
    </div>
  );
  return { field, store };
}
