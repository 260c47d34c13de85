// An agent's standing grant for tasks, without which each task from someone else needs its owner's word.

import { ListChecks } from "lucide-preact";
import { api } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { handleOf } from "../../state/addresses.ts";
import { addressesIn, Recipients, wordsIn } from "../../tasks/fields.tsx";
import { formatDateTime, listOf } from "../../text/plain.ts";
import { Button } from "../../ui/button.tsx";
import { confirmAction, Dialog, openDialog } from "../../ui/dialog.tsx";
import { Check, Field, type Fields, Form } from "../../ui/form.tsx";
import { CLASSES, PROTECTIONS } from "../../ui/protection.tsx";
import { Facts, Note } from "../layout.tsx";
import { BoundsFields, boundsIn } from "./allow.tsx";
import { Gauges } from "./grant.tsx";
import type { OfAgent } from "./index.tsx";

type Props = OfAgent & { grant?: Schemas["TaskGrant"] };

const POWERS = { process: "Work on tasks that a relationship queues for it", assign: "Assign tasks to anyone" };

const keysOf = <T extends object>(table: T) => Object.keys(table) as (keyof T & string)[];

export function TaskGrant({ agent, grant, onChange }: Props) {
  const change = () => openDialog((close) => <AllowTasks {...{ agent, grant, onChange }} onClose={close} />);
  const revoke = () =>
    confirmAction({
      title: `End the task grant of @${agent.handle}?`,
      body: "Work that rests on it stops, and each task from someone else needs your word again.",
      label: "Revoke",
      action: () => api.delete("/v1/agents/{agent}/task-grant", { agent: agent.person_id }).then(onChange),
    });
  return (
    <section class="stack" aria-label={`Tasks of @${agent.handle}`}>
      <div class="cluster">
        <h4 class="grow">Tasks</h4>
        <Button small icon={grant ? undefined : ListChecks} onClick={change}>
          {grant ? "Change" : "Allow tasks"}
        </Button>
        {grant && (
          <Button small onClick={revoke}>
            Revoke
          </Button>
        )}
      </div>
      {grant ? <Terms grant={grant} /> : <p class="muted">It works only on the tasks that you assign to it, or accept for it.</p>}
    </section>
  );
}

function Terms({ grant: { terms, used, uses, expires_at } }: { grant: Schemas["TaskGrant"] }) {
  const { senders = [], task_types = [], classes = [] } = terms;
  const facts = {
    "It may": keysOf(POWERS).map((power) => terms[power] && <div key={power}>{POWERS[power]}</div>),
    From: terms.process && (listOf(senders.map(handleOf)) || "Anyone, in this domain’s own rooms"),
    Types: terms.process && (listOf(task_types) || "Any"),
    Rooms: terms.process && listOf(classes.map((name) => PROTECTIONS[name].label)),
    Expires: formatDateTime(expires_at),
  };
  return (
    <div class="stack grant">
      <Gauges budget={terms.budget} used={used} turns={uses} />
      <Facts of={facts} />
    </div>
  );
}

function AllowTasks({ agent, grant, onChange, onClose }: Props & { onClose: () => void }) {
  const terms = grant?.terms ?? { process: true, classes: ["c1"] };
  const allow = async (field: Fields) => {
    const classes = CLASSES.filter(field);
    // The server reads an empty list as its default, which is more than was asked for.
    if (!classes.length) throw new Error("choose at least one kind of room");
    if (!keysOf(POWERS).some(field)) throw new Error("choose at least one thing that it may do");
    const body = {
      process: Boolean(field("process")),
      assign: Boolean(field("assign")),
      senders: addressesIn(field("to")),
      task_types: wordsIn(field("types").toLowerCase()),
      classes,
      ...boundsIn(field, terms),
    };
    await api.put("/v1/agents/{agent}/task-grant", { agent: agent.person_id, body });
    onChange();
    onClose();
  };
  return (
    <Dialog wide title={`Allow tasks for @${agent.handle}`} onClose={onClose}>
      <Form submitLabel={grant ? "Replace the grant" : "Allow"} onSubmit={allow} onCancel={onClose}>
        <Note>
          A task’s text goes to the agent’s model, and each task counts as a turn. This gives it no tools.{" "}
          {grant && "It replaces the whole grant, whose budget starts again from nothing used."}
        </Note>
        <div class="field-pair">
          <fieldset>
            <legend class="field-label">Without asking me, it may</legend>
            {keysOf(POWERS).map((power) => (
              <Check key={power} name={power} checked={terms[power]}>
                {POWERS[power]}
              </Check>
            ))}
          </fieldset>
          <fieldset>
            <legend class="field-label">Tasks in rooms that are</legend>
            {CLASSES.map((name) => (
              <Check key={name} name={name} checked={terms.classes?.includes(name)}>
                {PROTECTIONS[name].label}
              </Check>
            ))}
          </fieldset>
        </div>
        <div class="field-pair">
          <Recipients
            label="Only from"
            optional
            initial={terms.senders?.map(handleOf).join(" ")}
            hint="If empty, anyone in this domain’s own rooms."
          />
          <Field label="Only of these types" hint="If empty, any.">
            <input name="types" defaultValue={terms.task_types?.join(" ")} autoComplete="off" />
          </Field>
        </div>
        <BoundsFields bounds={terms} expiryHint="A grant lasts a year at most." />
      </Form>
    </Dialog>
  );
}
