// Asking an agent that somebody else runs, and allowing a room to.

import { Globe } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { api, newKey, submit } from "../api/client.ts";
import { isEncrypted } from "../api/sealing.ts";
import type { Attachment, Room, Schemas } from "../api/types.ts";
import { DAY_MS } from "../durations.ts";
import { upload } from "../files/transfer.ts";
import { Note } from "../settings/layout.tsx";
import { canModerate, isRemote } from "../state/rooms.ts";
import { formatDate, visibleText } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Empty, Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import "./a2a.css";

type Offer = Schemas["OutsideOffer"];

/** The question that a follow-up goes on from. */
export type Earlier = { agent: string; continues: string; thread?: string };

type AskProps = { room: Room; earlier?: Earlier; onClose: () => void };

export function AskOutside({ room, earlier, onClose }: AskProps) {
  const offers = useLoad(() => api.get("/v1/rooms/{room}/outside-agents", { room: room.room_id }), []);
  const [chosen, choose] = useState(earlier?.agent);
  const body = ({ agents }: Schemas["OutsideOffers"]) => {
    const offer = chosen ? agents.find(({ name }) => name === chosen) : (agents.find(({ grant }) => grant) ?? agents[0]);
    if (!offer) {
      return (
        <Empty icon={Globe} title="There is none to ask">
          {whyNone(room)}
        </Empty>
      );
    }
    const options = agents.map(({ name, description = "" }) => ({ value: name, label: name, hint: visibleText(description) }));
    return (
      <div class="form">
        {!earlier && <Choices label="Agent" value={offer.name} options={options} onChange={choose} />}
        {offer.grant ? (
          <Question {...{ room, offer, earlier, onClose }} onChange={offers.reload} />
        ) : (
          <Allow room={room} offer={offer} onChange={offers.reload} />
        )}
      </div>
    );
  };
  return (
    <Dialog title={earlier ? `Reply to ${earlier.agent}` : "Ask an outside agent"} onClose={onClose}>
      <Loaded of={offers}>{body}</Loaded>
    </Dialog>
  );
}

function whyNone(room: Room) {
  if (isEncrypted(room.room_id))
    return "An encrypted room cannot ask outside agents, since the server and the agent would read the question.";
  if (isRemote(room)) return `Only the members at ${room.owner_domain}, which owns the room, can ask outside agents from it.`;
  return "An administrator adds the outside agents that rooms can ask.";
}

const mayAllow = (room: Room) => canModerate(room) || room.kind === "dm";

type OfOffer = { room: Room; offer: Offer; onChange: () => void };

function Question({ room, offer: { name, endpoint, grant }, earlier, onChange, onClose }: OfOffer & AskProps) {
  const picker = useRef<HTMLInputElement>(null);
  // After a lost receipt, pressing again must repeat the very same submission.
  const [uploads] = useState(() => new Map<File, Attachment>());
  const [keys] = useState(() => new Map<string, string>());
  const ask = async (field: Fields) => {
    const picked = [...(picker.current?.files ?? [])];
    for (const file of picked) {
      if (!uploads.has(file))
        uploads.set(file, await upload(room.room_id, file, { signal: new AbortController().signal, onProgress() {} }));
    }
    const files = picked.map((file) => uploads.get(file));
    const content = { body: field("question"), ...(files.length ? { files } : {}), ask: { agent: name, continues: earlier?.continues } };
    const key = keys.get(JSON.stringify(content)) ?? newKey();
    keys.set(JSON.stringify(content), key);
    await submit(room.room_id, { type: "message", key, thread: earlier?.thread, content });
    onClose();
  };
  return (
    <Form submitLabel="Ask" onSubmit={ask} onCancel={onClose}>
      <Field label="Question">
        <textarea name="question" rows={4} dir="auto" required />
      </Field>
      <Field label="Files">
        <input type="file" multiple ref={picker} />
      </Field>
      <Note icon={Globe} tone="warning">
        The text and files leave your organisation, for {endpoint}. It learns nothing else about you or this room. Everyone here sees the
        answer.
      </Note>
      {grant && (
        <p class="a2a-grant">
          <span class="hint">
            {grant.uses.toLocaleString()} of {grant.max_uses?.toLocaleString()} questions asked. @{grant.issuer_handle} allowed it until{" "}
            {formatDate(grant.expires_at)}.
          </span>
          {mayAllow(room) && (
            <Button small onClick={() => attempt(api.delete("/v1/ask-grants/{id}", { id: grant.grant_id }).then(onChange))}>
              Disallow
            </Button>
          )}
        </p>
      )}
    </Form>
  );
}

function Allow({ room, offer: { name, endpoint }, onChange }: OfOffer) {
  if (!mayAllow(room)) return <Note>This room may not ask {name} yet. An owner or moderator can allow it.</Note>;
  const allow = async (field: Fields) => {
    const expires_at = new Date(Date.now() + Number(field("days")) * DAY_MS).toISOString();
    const body = { agent: name, questions: Number(field("questions")), per_hour: Number(field("per_hour")), expires_at };
    await api.post("/v1/rooms/{room}/ask-grants", { room: room.room_id, body });
    onChange();
  };
  return (
    <Form submitLabel="Allow" onSubmit={allow}>
      <Note icon={Globe} tone="warning">
        This room may not ask {name} yet. Allowing it lets the people here, but not their agents, send questions to {endpoint}.
      </Note>
      <div class="side-by-side narrow">
        <Field label="Questions in all">
          <input name="questions" type="number" min={1} defaultValue={1000} required />
        </Field>
        <Field label="In one hour">
          <input name="per_hour" type="number" min={1} defaultValue={60} required />
        </Field>
        <Field label="For days">
          <input name="days" type="number" min={1} max={365} defaultValue={30} required />
        </Field>
      </div>
    </Form>
  );
}
