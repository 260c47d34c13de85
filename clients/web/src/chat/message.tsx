import { Clock, MessagesSquare, Pin } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { submit } from "../api/client.ts";
import { bodyOf, filesOf, gistOf, isAgent, isExternal, type Room, type RoomEvent, type Sender } from "../api/types.ts";
import { permalink, roomPath } from "../routes.ts";
import { AgentOffline, Attachments, QuestionStatus } from "../screens.tsx";
import { mentions } from "../state/counts.ts";
import type { Outgoing } from "../state/local.ts";
import { discard, resend } from "../state/outbox.ts";
import { canWrite } from "../state/rooms.ts";
import { myId, self } from "../state/session.ts";
import { connection } from "../state/stream.ts";
import { formatDateTime, formatTime, plural, sameDay } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { useAction } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { Avatar, Provenance, SenderLabel } from "../ui/person.tsx";
import { Alert } from "../ui/states.tsx";
import { attempt, copyText } from "../ui/toast.tsx";
import { actionsOn, Toolbar } from "./actions.tsx";
import type { Conversation } from "./conversation.ts";
import { checkBody, Editor } from "./editor.tsx";
import { NewsBadge } from "./notice.tsx";
import { Quote, whyNoText } from "./quote.tsx";
import { Reactions } from "./reactions.tsx";
import type { ThreadNews } from "./rows.ts";

/** A sender's picture and label, and what they wrote under it. */
export function Attributed({ sender, note, children }: { sender: Sender; note: ComponentChildren; children: ComponentChildren }) {
  return (
    <>
      <Avatar person={sender} size="large" />
      <div class="message-content">
        <div class="message-label">
          <SenderLabel sender={sender} /> {note}
        </div>
        {children}
      </div>
    </>
  );
}

/** When a message was sent, as its permalink. */
export function Sent({ message, dated }: { message: RoomEvent; dated?: boolean }) {
  return (
    <a class="sent" href={permalink(message)} title={formatDateTime(message.time)} tabIndex={-1}>
      <time dateTime={message.time}>{(dated && !sameDay(message.time, new Date()) ? formatDateTime : formatTime)(message.time)}</time>
    </a>
  );
}

type MessageProps = {
  message: RoomEvent;
  room: Room;
  conversation: Conversation;
  continues?: boolean;
  news?: ThreadNews;
  tabIndex?: number;
};

export function Message({ message, room, conversation, continues, news, tabIndex = 0 }: MessageProps) {
  // Only the message in hand has a toolbar, which keeps a row cheap to draw.
  const [hovered, setHovered] = useState(false);
  const [focused, setFocused] = useState(false);
  const { thread } = conversation.timeline;
  const editing = conversation.editing.value?.id === message.event_id && !message.deleted;

  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLElement }) => {
    if (event.target !== event.currentTarget || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionsOn(message, room, conversation)[event.key === "Backspace" ? "Delete" : event.key];
    if (event.key === "r") event.currentTarget.querySelector<HTMLElement>(".emoji-button")?.click();
    else if (action) action.onSelect();
    else return;
    event.preventDefault();
  };

  const content = (
    <>
      {message.reply_to && !message.deleted && <Quote conversation={conversation} id={message.reply_to} />}
      {editing ? <Edit message={message} conversation={conversation} /> : <Body message={message} />}
      {Boolean(message.content?.ask) && <QuestionStatus room={room} message={message} />}
      {awaitedAgents(message, conversation).map((agent) => (
        <AgentOffline key={agent} agent={agent} />
      ))}
      <Reactions message={message} disabled={!canWrite(room)} />
      {!thread && !!message.replies && (
        <a class="replies" href={roomPath(room.room_id, { thread: message.event_id })}>
          <MessagesSquare />
          {plural(message.replies, "reply", "replies")} <NewsBadge news={news} />
        </a>
      )}
    </>
  );
  const note = (
    <>
      {message.provenance && <Provenance {...message.provenance} />} <Sent message={message} dated={Boolean(thread)} />
      {message.pinned && (
        <span class="pinned">
          <Pin /> Pinned
        </span>
      )}
    </>
  );

  return (
    <article
      class={`message ${continues ? "continues" : ""} ${mentions(message, myId()) ? "mentions-me" : ""}`}
      tabIndex={tabIndex}
      onKeyDown={onKeyDown}
      onPointerEnter={({ pointerType }) => setHovered(pointerType !== "touch")}
      onPointerLeave={() => setHovered(false)}
      onFocusIn={() => setFocused(true)}
      onFocusOut={({ currentTarget, relatedTarget }) => setFocused(currentTarget.contains(relatedTarget as Node | null))}
    >
      {continues ? (
        <>
          <Sent message={message} />
          <div class="message-content">
            <span class="visually-hidden">@{message.sender.handle}:</span>
            {content}
          </div>
        </>
      ) : (
        <Attributed sender={message.sender} note={note}>
          {content}
        </Attributed>
      )}
      {(hovered || focused) && !editing && <Toolbar message={message} room={room} conversation={conversation} />}
    </article>
  );
}

/** The agents that one's own message mentions, for as long as nothing has followed it. */
function awaitedAgents(message: RoomEvent, { timeline }: Conversation) {
  const agents = message.mentions?.filter((person_id) => isAgent({ person_id })) ?? [];
  if (!agents.length || message.sender.person_id !== myId() || message.replies || message.deleted) return [];
  const window = timeline.window.value;
  return !window?.hasNewer && window?.events.at(-1)?.event_id === message.event_id ? agents : [];
}

export function Body({ message }: { message: RoomEvent }) {
  if (whyNoText(message)) return <p class="deleted">{whyNoText(message)}</p>;
  const text = (
    <Markdown
      text={bodyOf(message)}
      namesake={(isExternal(message.sender) || !message.sender.person_id) && !message.mentions?.includes(myId())}
    />
  );
  return (
    <>
      {message.edited_at ? (
        <div class="with-edit-note">
          {text}
          <span class="edited" title={formatDateTime(message.edited_at)}>
            (edited)
          </span>
        </div>
      ) : (
        text
      )}
      {filesOf(message).length > 0 && <Attachments message={message} />}
    </>
  );
}

function Edit({ message, conversation }: { message: RoomEvent; conversation: Conversation }) {
  const { editing } = conversation;
  const text = editing.value?.text ?? "";
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(text.length, text.length);
  }, []);
  const finish = () => {
    editing.value = undefined;
    conversation.focusComposer();
  };
  const save = useAction(async () => {
    const body = checkBody(editing.value?.text.trimEnd() ?? "");
    if (body !== bodyOf(message))
      await submit(message.room_id, { type: "message.edit", target: message.event_id, content: { ...message.content, body } });
    finish();
  });
  return (
    <div class="stack tight edit">
      <div class="composer-box">
        <Editor
          roomId={message.room_id}
          label="Edit the message"
          box={box}
          value={text}
          onInput={(next) => {
            editing.value = { id: message.event_id, text: next };
          }}
          onSubmit={save.run}
          onKeyDown={(event) => {
            if (event.key !== "Escape") return;
            event.preventDefault();
            finish();
          }}
        />
      </div>
      <Alert>{save.error}</Alert>
      <div class="cluster">
        <Button small variant="primary" busy={save.busy} onClick={() => save.run()}>
          Save
        </Button>
        <Button small onClick={finish}>
          Cancel
        </Button>
      </div>
    </div>
  );
}

/** A message in the outbox. */
export function Pending({ item }: { item: Outgoing }) {
  const { person, harness } = self.value;
  const sender: Sender = { kind: "person", ...person, harness_kind: harness.kind, harness_name: harness.name };
  const text = gistOf(item.submission);
  const legible = !item.submission.content?.ciphertext;
  const status = connection.value === "online" ? "Sending…" : "Pending: waiting for a connection";
  const note = !item.refusal && (
    <span class="sent">
      <Clock /> {item.waitingFor ? `Waiting for ${item.waitingFor}` : status}
    </span>
  );
  return (
    <article class="message pending">
      <Attributed sender={sender} note={note}>
        {legible ? <Markdown text={text} /> : <p class="deleted">An encrypted message.</p>}
        {item.refusal && (
          <div class="stack tight edit">
            <Alert>Not sent. {item.refusal}</Alert>
            <div class="cluster">
              {legible && (
                <>
                  <Button small onClick={() => attempt(resend(item))}>
                    Send again
                  </Button>
                  <Button small onClick={() => copyText(text)}>
                    Copy text
                  </Button>
                </>
              )}
              <Button small onClick={() => attempt(discard(item))}>
                Discard
              </Button>
            </div>
          </div>
        )}
      </Attributed>
    </article>
  );
}
