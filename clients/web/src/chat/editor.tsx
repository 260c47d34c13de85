// The text box in which a message is written or edited, with mention completion.

import { Megaphone } from "lucide-preact";
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import { addressOf, type Member, type RoomEvent } from "../api/types.ts";
import { isShared } from "../sharing/marks.tsx";
import { rooms } from "../state/rooms.ts";
import { myId } from "../state/session.ts";
import { wrappingOf } from "../ui/form.tsx";
import { onTouchScreen, useLoad } from "../ui/hooks.ts";
import { type Option, useOptions } from "../ui/options.tsx";
import { matchesPerson, personOption } from "../ui/person-picker.tsx";

/** spec.MaxBodyBytes. Checking here keeps a message that is too long in the box, where it can be shortened. */
const MAX_BODY_BYTES = 128 << 10;
const SUGGESTIONS = 6;
const MENTION_BEING_TYPED = /(?<![\p{L}\p{N}@/\\`])@([\p{L}\p{N}._/-]{0,65}(?:@[\w.-]{0,253})?)$/u;

export function checkBody(text: string) {
  const bytes = new TextEncoder().encode(text).length;
  if (bytes > MAX_BODY_BYTES)
    throw new Error(`the message is ${bytes.toLocaleString()} bytes; the limit is ${MAX_BODY_BYTES.toLocaleString()}`);
  return text.toWellFormed();
}

/** Replaces the selection, or the text from `from` to the caret, as typing would: it can be undone. */
export function insertText(box: HTMLTextAreaElement, text: string, from = box.selectionStart) {
  box.focus();
  box.selectionStart = from;
  document.execCommand("insertText", false, text);
}

export function wrapSelection(box: HTMLTextAreaElement, mark: string) {
  const { selectionStart: start, selectionEnd: end } = box;
  const selected = box.value.slice(start, end);
  const [open, close] = mark === "`" && selected.includes("\n") ? ["```\n", "\n```"] : [mark, mark];
  insertText(box, open + selected + close);
  box.setSelectionRange(start + open.length, end + open.length);
}

type EditorProps = {
  roomId: string;
  label: string;
  box: RefObject<HTMLTextAreaElement | null>;
  value: string;
  onInput: (text: string) => void;
  onSubmit: () => void;
  /** Gets the keys that the editor has no use for. */
  onKeyDown: (event: KeyboardEvent) => void;
};

export function Editor({ roomId, label, box, value, onInput, onSubmit, onKeyDown }: EditorProps) {
  const [caret, setCaret] = useState(0);
  const typed = MENTION_BEING_TYPED.exec(value.slice(Math.max(0, caret - 330), caret))?.[1];
  const complete = (handle: string) => box.current && insertText(box.current, `@${handle} `, caret - (typed ?? "").length - 1);
  const { list, control, handleKey } = useOptions("Mention", useMentions(roomId, typed, complete));

  useLayoutEffect(() => {
    const frame = box.current?.parentElement;
    if (!box.current || !frame) return;
    // The frame keeps its height meanwhile, or the list above would grow for an instant and lose its place.
    if (value) frame.style.height = `${frame.offsetHeight}px`;
    box.current.style.height = "0";
    box.current.style.height = `${box.current.scrollHeight}px`;
    frame.style.height = "";
  }, [value]);

  const handleKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || (!event.altKey && !event.shiftKey && handleKey(event, ["Enter", "Tab"]))) return;
    const command = event.ctrlKey || event.metaKey;
    const mark = command && !event.shiftKey && { b: "**", i: "_", e: "`" }[event.key];
    // On a phone, and inside an open block of code, Enter is a new line.
    const inCode = value.slice(0, box.current?.selectionStart).split(/^```/m).length % 2 === 0;
    if (event.key === "Escape" && list) setCaret(0);
    else if (mark && box.current) wrapSelection(box.current, mark);
    else if (event.key === "Enter" && (command || !(event.shiftKey || inCode || onTouchScreen()))) onSubmit();
    else return onKeyDown(event);
    event.preventDefault();
  };

  return (
    <div class="editor suggestions">
      {list}
      <textarea
        {...control}
        ref={box}
        class={wrappingOf(value)}
        rows={1}
        dir="auto"
        aria-label={label}
        placeholder={label}
        value={value}
        // The browser lays out what is pasted before it reports the input.
        onBeforeInput={({ currentTarget, data }) => {
          currentTarget.className ||= wrappingOf(data ?? "");
        }}
        onInput={({ currentTarget }) => {
          setCaret(currentTarget.selectionStart);
          onInput(currentTarget.value);
        }}
        onKeyUp={({ key, currentTarget }) => /^(Arrow(Left|Right)|Home|End)$/.test(key) && setCaret(currentTarget.selectionStart)}
        onKeyDown={handleKeyDown}
        onClick={() => setCaret(0)}
        onBlur={() => setCaret(0)}
      />
    </div>
  );
}

async function allMembers(room: string, after?: string): Promise<Member[]> {
  const { members, next } = await api.get("/v1/rooms/{room}/members", { room, after, limit: 1000 });
  return next ? [...members, ...(await allMembers(room, next))] : members;
}

function useMentions(room: string, typed: string | undefined, complete: (handle: string) => void): Option[] {
  // In an encrypted room, the server must learn neither the name that is typed nor that one is.
  const encrypted = isEncrypted(room);
  const q = encrypted ? undefined : typed?.split("@")[0];
  const find = async () => (q === undefined ? [] : (await api.get("/v1/rooms/{room}/members", { room, q, limit: 30 })).members);
  const reloadOn = (event: RoomEvent) => encrypted && event.room_id === room && event.type.startsWith("member.");
  const { data = [] } = useLoad(encrypted ? () => allMembers(room) : find, [room, q], { debounceMs: 60, reloadOn });
  if (typed === undefined) return [];
  // A whole address reads the same in every domain.
  const shared = isShared(rooms.value.get(room));
  const options = data
    .filter((member) => member.membership === "joined" && member.person_id !== myId() && matchesPerson(member, typed))
    .sort((a, b) => Number(b.handle.startsWith(typed)) - Number(a.handle.startsWith(typed)))
    .slice(0, SUGGESTIONS)
    .map((member) => personOption(member, () => complete(shared ? addressOf(member) : member.handle)));
  const content = (
    <>
      <span class="room-icon">
        <Megaphone />
      </span>
      <span class="name">@room</span>
      <span class="handle">Everyone here</span>
    </>
  );
  return "room".startsWith(typed) ? [...options, { id: "room", content, choose: () => complete("room") }] : options;
}
