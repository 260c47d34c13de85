// Taking an action that an elevation has lent. The usual screens offer it only to those who always may.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { api, submit } from "../api/client.ts";
import type { Profile, Schemas } from "../api/types.ts";
import { withApproval } from "../settings/step-up.tsx";
import { formatDateTime } from "../text/plain.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Check, Field, type Fields, Form } from "../ui/form.tsx";
import { PersonPicker } from "../ui/person-picker.tsx";

type Use = { resource: string; field: Fields; subject: () => string };

/** What an action asks for first, and its one call. One that reads returns the lines to show. */
type Door = { asks?: "member" | ComponentChildren; call: (use: Use) => Promise<unknown> };

const inRoom = (type: string): Door => ({ call: ({ resource }) => submit(resource, { type }) });
const onMember = (type: string): Door => ({
  asks: "member",
  call: ({ resource, subject }) => submit(resource, { type, subject: subject() }),
});

const text = (label: string) => (
  <Field label={label}>
    <input name="text" required />
  </Field>
);

const describeEntry = ({ time, who, decision }: Schemas["AuditEntry"]) =>
  [formatDateTime(time), who && `@${who.handle}`, decision.action, !decision.allowed && "(denied)", decision.resource]
    .filter(Boolean)
    .join("  ");

const DOORS: Record<string, Door> = {
  "audit.read": { call: async () => (await api.get("/v1/audit/entries", { show: "changes", limit: 1000 })).entries.map(describeEntry) },
  "server.inspect": { call: async () => JSON.stringify(await api.get("/v1/admin/status"), null, 2).split("\n") },
  "person.list": {
    call: async () => (await api.get("/v1/admin/people", { limit: 200 })).people.map(({ handle, name }) => `@${handle}  ${name}`),
  },
  "agent.stop_all": {
    asks: <Check name="resume">Resume them, instead of stopping them</Check>,
    call: ({ field }) => api.put("/v1/admin/agents/paused", { body: { paused: !field("resume") } }),
  },
  "harness.revoke": { asks: text("The device's ID"), call: ({ field }) => api.delete("/v1/harnesses/{id}", { id: field("text") }) },
  "person.offboard": { call: ({ resource }) => withApproval(() => api.post("/v1/admin/people/{person}/offboard", { person: resource })) },
  "message.delete": {
    asks: text("Link to the message"),
    call: ({ resource, field }) =>
      submit(resource, { type: "message.delete", target: URL.parse(field("text"))?.searchParams.get("at") ?? field("text") }),
  },
  "member.remove": onMember("member.remove"),
  "member.ban": onMember("member.ban"),
  "member.unban": onMember("member.unban"),
  "room.archive": inRoom("room.archive"),
  "room.unarchive": inRoom("room.unarchive"),
  "room.delete": inRoom("room.delete"),
};

type UseProps = { right: Schemas["Right"]; summary: string };

export const openUse = (props: UseProps) => openDialog((close) => <UseRight {...props} onClose={close} />);

function UseRight({ right: { action, resource = "" }, summary, onClose }: UseProps & { onClose: () => void }) {
  const [members, setMembers] = useState<Profile[]>([]);
  const [lines, setLines] = useState<unknown[]>();
  const door = DOORS[action];
  const subject = () => {
    if (!members[0]) throw new Error("choose a person");
    return members[0].person_id;
  };
  const take = async (field: Fields) => {
    const answer = await door?.call({ resource, field, subject });
    if (Array.isArray(answer)) setLines(answer);
    else onClose();
  };
  return (
    <Dialog wide={Boolean(lines)} title={`Use it to ${summary}`} onClose={onClose}>
      {lines ? (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
        <pre tabIndex={0}>{lines.join("\n")}</pre>
      ) : (
        <Form danger submitLabel="Use it" onSubmit={take} onCancel={onClose}>
          {door?.asks === "member" ? <PersonPicker single label="Who" value={members} onChange={setMembers} /> : door?.asks}
          <p class="muted">This costs one use, and the audit log records it.</p>
        </Form>
      )}
    </Dialog>
  );
}
