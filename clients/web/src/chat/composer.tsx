import { Bold, Code, Italic, ListChecks, Paperclip, SendHorizontal, X } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { reasonOf } from "../api/client.ts";
import { bodyOf } from "../api/types.ts";
import { pastedFiles, stage, stagedIn, useDrop } from "../files/staged.ts";
import { openAssign, StagedFiles } from "../screens.tsx";
import { Audience } from "../sharing/marks.tsx";
import { conversationId, draftOf, saveDraft } from "../state/drafts.ts";
import { enqueue } from "../state/outbox.ts";
import { announceTyping, typingIn } from "../state/presence.ts";
import { myId } from "../state/session.ts";
import { listOf } from "../text/plain.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Field, wrappingOf } from "../ui/form.tsx";
import { onTouchScreen } from "../ui/hooks.ts";
import { Alert } from "../ui/states.tsx";
import { attempt, copyText } from "../ui/toast.tsx";
import type { Conversation } from "./conversation.ts";
import { checkBody, Editor, insertText, wrapSelection } from "./editor.tsx";
import { Quote } from "./quote.tsx";
import { EmojiButton } from "./reactions.tsx";

export function Composer({ conversation, label }: { conversation: Conversation; label: string }) {
  const { timeline, editing, quoting } = conversation;
  const { roomId, thread } = timeline;
  const id = conversationId(roomId, thread);
  const box = useRef<HTMLTextAreaElement>(null);
  const text = draftOf(id);
  const [error, setError] = useState("");

  const frame = useRef<HTMLDivElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const staged = stagedIn(id);
  const [sendWhenStored, setSendWhenStored] = useState(false);

  const focusUnlessTouch = () => {
    if (!onTouchScreen()) box.current?.focus();
  };
  useLayoutEffect(() => {
    conversation.focusComposer = () => box.current?.focus();
    box.current?.setSelectionRange(text.length, text.length);
    focusUnlessTouch();
  }, []);
  // A dialog that led here still held the focus the first time.
  useEffect(focusUnlessTouch, []);

  const write = (next: string) => {
    setError("");
    void attempt(saveDraft(id, next));
  };

  const queue = async (typed: string) => {
    const quoted = quoting.value;
    const attached = staged.value;
    const files = attached.length ? { files: attached.map(({ attachment }) => attachment) } : {};
    const stored = enqueue(roomId, { content: { body: checkBody(typed.trimEnd()), ...files }, thread, reply_to: quoted });
    write("");
    staged.value = [];
    quoting.value = undefined;
    conversation.showLatest();
    await stored.catch((failure) => {
      write([typed, draftOf(id)].filter(Boolean).join("\n"));
      quoting.value ??= quoted;
      staged.value = [...attached, ...staged.value];
      throw new Error(`this browser could not store the message, so it was not sent. ${failure.message || "The disk may be full"}`);
    });
  };

  const send = () => {
    const failed = staged.value.some(({ failure }) => failure);
    const uploading = !failed && staged.value.some(({ attachment }) => !attachment);
    setSendWhenStored(uploading);
    if (failed) setError("A file was not uploaded. Try it again or remove it, and then send.");
    else if (!uploading && (draftOf(id).trim() || staged.value.length)) queue(draftOf(id)).catch((failure) => setError(reasonOf(failure)));
  };
  useEffect(() => {
    // Removing the last file calls the message off.
    if (sendWhenStored) staged.value.length ? send() : setSendWhenStored(false);
  }, [staged.value]);

  const attach = (files: File[]) => {
    try {
      stage(staged, roomId, files);
      setError("");
      focusUnlessTouch();
    } catch (failure) {
      setError(reasonOf(failure));
    }
  };
  const dropping = useDrop(frame, attach);
  const onPaste = (event: ClipboardEvent) => {
    const files = pastedFiles(event);
    if (!files.length) return;
    event.preventDefault();
    attach(files);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Escape" && quoting.value) {
      event.preventDefault();
      quoting.value = undefined;
    }
    if (event.key !== "ArrowUp" || event.altKey || text) return;
    const last = timeline.window.value?.events.findLast(
      (message) => message.type === "message" && message.thread === thread && !message.deleted && message.sender.person_id === myId(),
    );
    if (!last || last.unreadable) return;
    event.preventDefault();
    editing.value = { id: last.event_id, text: bodyOf(last) };
  };

  const format = (mark: string) => () => box.current && wrapSelection(box.current, mark);
  const stopQuoting = () => {
    quoting.value = undefined;
  };

  return (
    <div class="composer" ref={frame} onPaste={onPaste}>
      <Alert>{error}</Alert>
      <div class={`composer-box ${dropping ? "dropping" : ""}`}>
        <Audience roomId={roomId} />
        {quoting.value && (
          <div class="composer-quote">
            <Quote key={quoting.value} conversation={conversation} id={quoting.value} />
            <IconButton icon={X} label="Do not quote" onClick={stopQuoting} />
          </div>
        )}
        {staged.value.length > 0 && <StagedFiles room={roomId} staged={staged} />}
        <Editor
          {...{ roomId, label, box, onKeyDown }}
          value={text}
          onSubmit={send}
          onInput={(next) => {
            write(next);
            if (next) announceTyping(roomId, thread);
          }}
        />
        <div class="composer-tools">
          <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
          <input
            type="file"
            multiple
            hidden
            ref={picker}
            onChange={({ currentTarget }) => {
              attach([...(currentTarget.files ?? [])]);
              currentTarget.value = "";
            }}
          />
          <IconButton icon={Bold} label="Bold" onClick={format("**")} />
          <IconButton icon={Italic} label="Italic" onClick={format("_")} />
          <IconButton icon={Code} label="Code" onClick={format("`")} />
          <EmojiButton label="Insert an emoji" onPick={(emoji) => box.current && insertText(box.current, emoji)} />
          {!thread && <IconButton icon={ListChecks} label="Assign a task" onClick={() => openAssign({ room: roomId })} />}
          <IconButton
            class="icon-button send"
            icon={SendHorizontal}
            label="Send"
            disabled={!text.trim() && !staged.value.length}
            onMouseDown={(event) => event.preventDefault()}
            onClick={send}
          />
        </div>
      </div>
      {sendWhenStored ? <p class="typing">Sending once the files are uploaded…</p> : <Typing conversation={id} />}
    </div>
  );
}

/** What was being typed when the room stopped taking messages. */
export function StrandedDraft({ conversation: { timeline } }: { conversation: Conversation }) {
  const id = conversationId(timeline.roomId, timeline.thread);
  const text = draftOf(id);
  if (!text.trim()) return null;
  return (
    <section class="stack tight stranded" aria-label="Unsent draft">
      <Field label="You had not sent this">
        <textarea class={wrappingOf(text)} readOnly rows={3} dir="auto" value={text} />
      </Field>
      <div class="cluster">
        <Button small onClick={() => copyText(text)}>
          Copy text
        </Button>
        <Button small onClick={() => attempt(saveDraft(id, ""))}>
          Discard
        </Button>
      </div>
    </section>
  );
}

function Typing({ conversation }: { conversation: string }) {
  const handles = typingIn(conversation).map(({ handle }) => `@${handle}`);
  const who = handles.length > 3 ? "Several people" : listOf(handles);
  return <p class="typing truncate">{who && `${who} ${handles.length > 1 ? "are" : "is"} typing…`}</p>;
}
