// A brainstorm round. The server withholds other people's ideas until it closes.

import { EyeOff, Lightbulb, Trash2 } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { newKey, submit } from "../api/client.ts";
import type { Room, Schemas } from "../api/types.ts";
import { conversationId, draftOf, saveDraft } from "../state/drafts.ts";
import { canModerate } from "../state/rooms.ts";
import { myId } from "../state/session.ts";
import { plural } from "../text/plain.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Field, wrappingOf } from "../ui/form.tsx";
import { useAction } from "../ui/hooks.ts";
import { Markdown } from "../ui/markdown.tsx";
import { SenderLabel } from "../ui/person.tsx";
import { Alert } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import { confirmStrike } from "./dialogs.tsx";
import { act, canRun } from "./state.ts";

type RoundProps = { room: Room; round: Schemas["Round"] };

export function RoundCard({ room, round, children }: RoundProps & { children?: ComponentChildren }) {
  return (
    <div class="card meeting-card round">
      <p class="meeting-card-kind">
        <Lightbulb /> Brainstorm <span class={`badge ${round.open ? "success" : ""}`}>{round.open ? "Open" : "Closed"}</span>
      </p>
      <Markdown text={round.prompt} />
      <p class="hint round-count" role="status">
        {round.open && <EyeOff />} {plural(round.count, "idea")}
        {round.open && " so far, hidden until the round closes"}
      </p>
      {children}
      {round.open && canRun(room) && (
        <Button small onClick={act(room, { type: "round.close", target: round.event_id })}>
          Close and reveal
        </Button>
      )}
    </div>
  );
}

export function Ideas({ room, round }: RoundProps) {
  if (!round.contributions.length) return null;
  return (
    <ul class="ideas">
      {round.contributions.map(({ event_id, sender, body }) => (
        <li key={event_id}>
          <div class="grow">
            {round.open ? <span class="hint">Only you see this</span> : <SenderLabel sender={sender} />}
            <Markdown text={body} />
          </div>
          {(canModerate(room) || sender.person_id === myId()) && (
            <IconButton icon={Trash2} label="Delete this idea" onClick={() => confirmStrike(room, event_id, "idea")} />
          )}
        </li>
      ))}
    </ul>
  );
}

/** It outlasts its round while it holds text, so that closing the round loses nobody's words. */
export function IdeaForm({ room, round }: RoundProps) {
  const id = conversationId(room.room_id, round.event_id);
  const text = draftOf(id);
  const key = useMemo(newKey, [text]);
  const write = (next: string) => void attempt(saveDraft(id, next));
  const add = useAction(async () => {
    await submit(room.room_id, { key, type: "round.contribution", target: round.event_id, content: { body: text.trim() } });
    write(draftOf(id).startsWith(text) ? draftOf(id).slice(text.length) : draftOf(id));
  });
  const form = useRef<HTMLDivElement>(null);
  // A long agenda would otherwise hide that there is something to answer.
  useEffect(() => void form.current?.scrollIntoView({ block: "nearest" }), []);
  if (!round.open && !text) return null;
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    void add.run();
  };
  return (
    <div class="stack tight" ref={form}>
      <Field label="Your idea" hint={!round.open && "The round closed before you added this."}>
        <textarea
          class={wrappingOf(text)}
          rows={2}
          dir="auto"
          value={text}
          onInput={(event) => write(event.currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </Field>
      <Alert>{add.error}</Alert>
      <Button small variant={round.open ? "primary" : undefined} busy={add.busy} onClick={() => (round.open ? add.run() : write(""))}>
        {round.open ? "Add idea" : "Discard"}
      </Button>
    </div>
  );
}
