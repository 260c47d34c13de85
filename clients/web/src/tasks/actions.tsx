// What the reader can do about one recipient's branch. The server says which reports it would take.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Audience } from "../sharing/marks.tsx";
import { handleOf, isMine, myAddress } from "../state/addresses.ts";
import { canWrite, rooms } from "../state/rooms.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Choices, type Fields, Form } from "../ui/form.tsx";
import { useAction } from "../ui/hooks.ts";
import { Menu } from "../ui/menu.tsx";
import { attempt } from "../ui/toast.tsx";
import { AnswerFields, answerIn, type Schema } from "./answer.tsx";
import { openTask, type Report, report, takeUp } from "./calls.ts";
import { addressesIn, Body, bodyIn, Recipients, useFiles } from "./fields.tsx";
import { type Branch, RESOLUTIONS, type Task } from "./states.ts";

type OfBranch = { task: Task; branch: Branch };

/** The reports that have a form. One that is `worked` is made under the recipient's lease. */
type Wording = { title: string; label: string; text: string; about?: string; required?: boolean; worked?: boolean; danger?: boolean };

const FORMS = {
  "task.complete": { title: "Complete the task", label: "Complete", text: "Result", worked: true },
  "task.progress": { title: "Report progress", label: "Report progress", text: "Progress", required: true, worked: true },
  "task.ask": {
    title: "Ask the assigner",
    label: "Ask",
    text: "Question",
    about: "The task waits until they reply.",
    required: true,
    worked: true,
  },
  "task.reply": { title: "Reply", label: "Reply", text: "Reply", about: "The task goes back to its recipient’s queue.", required: true },
  "task.hand_off": { title: "Hand the task off", label: "Hand off", text: "Note", about: "They may have to accept it first." },
  "task.resolve": { title: "Decide what becomes of the task", label: "Resolve", text: "Note" },
  "task.decline": { title: "Decline the task?", label: "Decline", text: "Reason", danger: true },
  "task.fail": { title: "Stop without a result?", label: "Stop work", text: "Reason", worked: true, danger: true },
  "task.cancel": {
    title: "Cancel the task?",
    label: "Cancel the task",
    text: "Reason",
    about: "If work has begun this only asks to stop, and a result may still come first.",
    danger: true,
  },
} satisfies Record<string, Wording>;

type Reported = keyof typeof FORMS;

function ReportForm({ task, branch, type, schema, onClose }: OfBranch & { type: Reported; schema?: Schema; onClose: () => void }) {
  const { title, label, text, about, required, worked, danger }: Wording = FORMS[type];
  const { recipient, revision, resolutions = [] } = branch;
  const [state, setState] = useState("");
  const files = useFiles();

  const submit = async (field: Fields) => {
    const fields: Report = { recipient };
    if (type === "task.resolve") {
      if (!state) throw new Error("choose what becomes of it");
      Object.assign(fields, { state, revision });
    } else if (type === "task.hand_off") {
      const [to, ...more] = addressesIn(field("to"));
      if (!to || more.length) throw new Error("name one person or agent");
      fields.to = to;
    }
    const said = { body: bodyIn(field), data: schema && answerIn(schema, field), files: await files.store(task.room_id) };
    if (worked) fields.fence = await takeUp(task, type);
    await report(task, type, fields, said);
    onClose();
  };

  const extra: Partial<Record<Reported, ComponentChildren>> = {
    "task.complete": schema && <AnswerFields schema={schema} />,
    "task.hand_off": <Recipients label="To" room={task.room_id} hint="Someone in the task’s room, or an agent of theirs." />,
    "task.resolve": (
      <Choices
        label={branch.explanation}
        value={state}
        options={resolutions.map((value) => ({ value, ...(RESOLUTIONS[value] ?? { label: value }) }))}
        onChange={setState}
      />
    ),
  };
  const answers = type === "task.complete" && Boolean(task.response) && !schema;
  const needed = required || answers;
  return (
    <Dialog title={title} onClose={onClose}>
      <Form submitLabel={label} danger={danger} onSubmit={submit} onCancel={type === "task.cancel" ? undefined : onClose}>
        {about && <p class="muted">{about}</p>}
        {extra[type]}
        <Body label={answers ? "Answer" : `${schema ? "Note" : text}${needed ? "" : " (optional)"}`} required={needed} />
        {(type === "task.complete" || type === "task.reply") && files.field}
        <Audience roomId={task.room_id} />
      </Form>
    </Dialog>
  );
}

async function openForm(props: OfBranch, type: Reported) {
  // The schema is part of the text, and so is the question that a reply answers.
  const needsText = type === "task.reply" || (type === "task.complete" && props.task.response?.schema_id);
  const [request] = needsText ? await openTask(props.task) : [];
  const schema = type === "task.complete" ? request?.schema : undefined;
  openDialog((close) => <ReportForm {...props} type={type} schema={schema} onClose={close} />);
}

const accept = ({ task, branch: { recipient, revision } }: OfBranch) => report(task, "task.accept", { recipient, revision });

export function Actions({ task, branch }: OfBranch) {
  const { run, busy } = useAction((action: () => Promise<unknown>) => attempt(action()));
  const room = rooms.value.get(task.room_id);
  if (!room || !canWrite(room)) return null;
  const { actions, recipient, state, lease, resolutions } = branch;
  const may = (type: string) => actions?.includes(type);
  const own = recipient === myAddress();
  // Any of these takes the task up, if it has not been.
  const works = (type: Reported) => own && (may(type) || may("task.start"));
  const form = (type: Reported, label: string = FORMS[type].label) => ({
    label,
    danger: "danger" in FORMS[type],
    onSelect: () => openForm({ task, branch }, type),
  });
  const asked = state === "pending_human" || state === "authorization_hold";
  const stopping = state === "cancel_requested";

  const next = [
    may("task.accept") && { label: own ? "Accept" : `Accept for ${handleOf(recipient)}`, onSelect: () => accept({ task, branch }) },
    asked && may("task.decline") && form("task.decline"),
    may("task.reply") && form("task.reply"),
    Boolean(resolutions?.length) && form("task.resolve"),
    own && may("task.start") && !lease.held && { label: "Start", onSelect: () => takeUp(task) },
    stopping && may("task.fail") && form("task.fail"),
    works("task.complete") && form("task.complete", task.response ? "Answer" : undefined),
    own && may("task.progress") && form("task.progress"),
  ].filter((action) => !!action);
  const more = [
    works("task.ask") && form("task.ask", "Ask a question"),
    may("task.hand_off") && form("task.hand_off"),
    own && !stopping && may("task.fail") && form("task.fail"),
    !asked && may("task.decline") && !isMine(task.assigner) && form("task.decline"),
    may("task.cancel") && (isMine(task.assigner) || !own) && form("task.cancel"),
  ].filter((action) => !!action);
  // A menu of one is a button.
  const buttons = more.length === 1 ? [...next, ...more] : next;
  if (!buttons.length && !more.length) return null;
  return (
    <div class="cluster">
      {buttons.map(({ label, onSelect }, index) => (
        <Button key={label} small variant={index === 0 && next.length ? "primary" : undefined} busy={busy} onClick={() => run(onSelect)}>
          {label}
        </Button>
      ))}
      {more.length > 1 && (
        <Menu
          label={`More for ${handleOf(recipient)}`}
          trigger="More"
          triggerClass="button small"
          items={more.map((item) => ({ ...item, onSelect: () => attempt(item.onSelect()) }))}
        />
      )}
    </div>
  );
}
