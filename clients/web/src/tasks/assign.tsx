// The form that assigns a task.

import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { classOf, isEncrypted } from "../api/sealing.ts";
import type { Schemas } from "../api/types.ts";
import { taskPath } from "../routes.ts";
import { Audience } from "../sharing/marks.tsx";
import { sections } from "../shell/sections.ts";
import { canWrite, partnersOf, refreshRoom, rooms } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { fromLocalInput, toLocalInput } from "../text/time.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Check, Field, type Fields, Form } from "../ui/form.tsx";
import { toast } from "../ui/toast.tsx";
import { assign } from "./calls.ts";
import { addressesIn, Body, bodyIn, Recipients, useFiles } from "./fields.tsx";
import { objectIn } from "./json.tsx";

/** What the form starts from. With neither a room nor a source, it offers a choice of rooms. */
export type Draft = { room?: string; to?: string; body?: string; deadline?: string; source?: Schemas["TaskSource"] };

const ACCESSES = { write: "Change it", append: "Add to it", read: "Only read it" };

/** The DM with a recipient, or with its owner. It is as well protected as the room that the task comes from. */
async function directRoom([to = "", ...more]: string[], source?: string) {
  if (more.length) throw new Error("a task for several recipients needs a room that they are all in");
  const wanted = source ? classOf(source) : "c1";
  const { room_id } = await api.post("/v1/task-room", { body: { to, class: wanted } });
  if (classOf(room_id) !== wanted) throw new Error("the server offered a conversation with another protection, so nothing was sent");
  if (!rooms.value.has(room_id)) await refreshRoom(room_id);
  return room_id;
}

export function AssignTask({ draft, onClose }: { draft: Draft; onClose: () => void }) {
  const [place, setPlace] = useState(draft.room ?? "");
  const [obliges, setObliges] = useState(false);
  const files = useFiles();
  const here = rooms.value.get(place);
  const [partner, ...others] = here ? partnersOf(here) : [];
  const initial = draft.to ?? (partner && !others.length ? `@${partner.handle}` : "");

  const submit = async (field: Fields) => {
    const to = addressesIn(field("to"));
    const [body, resource] = [bodyIn(field), field("resource")];
    if (!to.length || !body) throw new Error(to.length ? "say what is to be done" : "say whom the task is for");
    const schema = field("schema") ? objectIn("the schema", field("schema")) : undefined;
    const deadline = field("deadline") ? fromLocalInput(field("deadline")) : undefined;
    if (deadline && Date.parse(deadline) <= Date.now()) throw new Error("the deadline has passed; choose a later one, or none");
    const terms = {
      to,
      deadline,
      type: field("type").toLowerCase() || undefined,
      intents: resource ? [{ resource, access: field("access") as keyof typeof ACCESSES }] : undefined,
      response: obliges ? { schema_id: schema && "answer" } : undefined,
      source: draft.source,
      share_files: Boolean(field("share_files")) || undefined,
    };
    const room = place || (await directRoom(to, draft.source?.room_id));
    const { id, waits } = await assign(room, terms, { body, schema, files: await files.store(room) });
    onClose();
    if ((draft.room || draft.source) && !waits) toast("Task assigned");
    else navigate(taskPath(id));
  };

  return (
    <Dialog wide title="Assign a task" onClose={onClose}>
      <Form submitLabel="Assign" onSubmit={submit} onCancel={onClose}>
        <Recipients label="To" room={place || undefined} initial={initial} />
        <Body
          label="What is to be done"
          initial={draft.body}
          required
          hint="The room sees where it stands. Only its parties can open the text."
        />
        {files.field}
        <div class="field-pair">
          <Field label="Deadline" hint="It expires then. By default, in 30 days or as your relationship says.">
            <input
              name="deadline"
              type="datetime-local"
              min={toLocalInput(Date.now())}
              max="9998-12-31T23:59"
              defaultValue={draft.deadline}
            />
          </Field>
          {!draft.room && !draft.source && (
            <Field label="Where">
              <select value={place} onChange={({ currentTarget }) => setPlace(currentTarget.value)}>
                <option value="">Direct message</option>
                {sections.value.rooms.filter(canWrite).map(({ room_id, name }) => (
                  <option key={room_id} value={room_id}>
                    {name}
                  </option>
                ))}
              </select>
            </Field>
          )}
          <label class="choice task-obliges">
            <input type="checkbox" checked={obliges} onChange={() => setObliges(!obliges)} />
            <span>
              Needs an answer
              <span class="hint">Only the recipient’s answer completes it, and it cannot be handed off.</span>
            </span>
          </label>
        </div>
        {place && <Check name="share_files">An agent may answer with files, although everyone in the room sees them</Check>}
        {obliges && !isEncrypted(place || (draft.source?.room_id ?? "")) && (
          <Field label="JSON Schema of the answer" hint="Optional. An answer that does not fit it is refused.">
            <textarea name="schema" class="task-json" rows={3} spellcheck={false} />
          </Field>
        )}
        <details class="exact">
          <summary>Type and resource</summary>
          <div class="form">
            <Field label="Type" hint="Such as review. Relationships and grants go by it, and the room can read it.">
              <input name="type" placeholder="general" maxLength={64} autoComplete="off" />
            </Field>
            <div class="field-pair">
              <Field label="Resource" hint="Two tasks that would change one resource are both held.">
                <input name="resource" placeholder="repo:parley/main" maxLength={200} autoComplete="off" />
              </Field>
              <Field label="The task will">
                <select name="access">
                  {Object.entries(ACCESSES).map(([value, label]) => (
                    <option key={value} value={value}>
                      {label}
                    </option>
                  ))}
                </select>
              </Field>
            </div>
          </div>
        </details>
        <Audience roomId={place} />
      </Form>
    </Dialog>
  );
}
