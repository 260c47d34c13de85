// One task: where it stands for each recipient, its texts on request, and its timeline.

import { Clock, LockOpen, SearchX, Trash2 } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { reasonOf, submit } from "../api/client.ts";
import type { RoomEvent } from "../api/types.ts";
import { roomPath } from "../routes.ts";
import { formatUsage } from "../settings/agents/usage.ts";
import { Facts, Note } from "../settings/layout.tsx";
import { SharedBadge } from "../sharing/marks.tsx";
import { handleOf, isMine, myAddress } from "../state/addresses.ts";
import { dismiss, forwarded } from "../state/forwarded.ts";
import { canWrite, partnersOf, rooms } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { formatDateTime, listOf, visibleText } from "../text/plain.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { confirmAction } from "../ui/dialog.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Page, Section } from "../ui/page.tsx";
import { Alert, Empty, Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import { Actions } from "./actions.tsx";
import { opened, openTask, type Released } from "./calls.ts";
import { nameOf, Party, State, titleOf, useTask } from "./parts.tsx";
import type { Branch, Task } from "./states.ts";
import { TextView, Timeline } from "./timeline.tsx";
import { movesTasks } from "./waiting.tsx";

export function TaskPage({ id }: { id: string }) {
  const about = (event: RoomEvent) => (event.type === "task.fact" ? event.content?.task_id === id : movesTasks(event));
  const load = useTask(() => id, about, [id]);
  const task = load.data;
  return (
    <Page title={task ? titleOf(task) : "Task"} actions={task && <Tools task={task} />}>
      <Loaded of={load}>
        {(task) =>
          task ? (
            <Details task={task} />
          ) : (
            <Empty icon={SearchX} title="You cannot see this task">
              It was deleted, or it is in a room that you have not joined.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Tools({ task }: { task: Task }) {
  const room = rooms.value.get(task.room_id);
  const remove = () =>
    confirmAction({
      title: "Delete this task?",
      body: "Its texts and its timeline disappear for everyone. This cannot be undone.",
      label: "Delete",
      action: () => submit(task.room_id, { type: "message.delete", target: task.event_id }).then(() => navigate("/tasks")),
    });
  return (
    <>
      {room && <SharedBadge room={room} />}
      {task.final && task.event_id && task.assigner === myAddress() && room && canWrite(room) && (
        <IconButton icon={Trash2} label="Delete this task" onClick={remove} />
      )}
    </>
  );
}

/** Nothing is fetched until the reader asks. From then on, each new text is. */
function useTexts(task: Task) {
  const [asked, setAsked] = useState(false);
  const wanted = asked || opened.value.includes(task.task_id);
  const load = useLoad(async () => (wanted ? openTask(task) : undefined), [wanted]);
  const latest = task.facts?.findLast((fact) => fact.text_bytes)?.evidence;
  useEffect(() => load.reload(), [latest]);
  return { ...load, wanted, open: () => (wanted ? load.reload() : setAsked(true)) };
}

function Details({ task }: { task: Task }) {
  const { room_id: room, branches } = task;
  const { data: [request, ...texts] = [], error, wanted, open } = useTexts(task);
  const counts = (text: Released) => branches.some(({ result }) => result === text.event_id);
  const hasResult = branches.some(({ result }) => result);
  const receives = branches.some(({ recipient }) => recipient === myAddress() || (isMine(recipient) && !isMine(task.assigner)));
  return (
    <>
      <div class="stack">
        <ul class="rows task-branches" aria-label="Recipients">
          {branches.map((branch) => (
            <BranchRow key={branch.recipient} task={task} branch={branch} />
          ))}
        </ul>
        <Unsent task={task} />
      </div>
      <Section title="Request">
        {request ? (
          <div class="card stack">
            <TextView room={room} text={request} />
          </div>
        ) : task.may_open ? (
          <div class="card cluster task-closed">
            <p class="muted grow">
              {hasResult ? "Its text and its result stay closed until you open them. " : "Its text stays closed until you open it. "}
              {receives ? "The timeline then shows that you did." : "That is recorded in the audit log."}
            </p>
            <Button icon={LockOpen} busy={wanted && !error} onClick={open}>
              Open
            </Button>
          </div>
        ) : (
          <Note>
            {task.event_id ? "Only its parties can open its text." : "The room’s host has not taken it, so its text cannot be opened."}
          </Note>
        )}
        <Alert>{!!error && reasonOf(error)}</Alert>
        <Terms task={task} />
      </Section>
      {texts.filter(counts).map((text) => (
        <Section key={text.event_id} title={`${task.response ? "Answer" : "Result"} from ${handleOf(text.by)}`}>
          <div class="card stack task-result">
            <TextView room={room} text={text} />
          </div>
        </Section>
      ))}
      <Section title="Timeline">
        <Timeline task={task} texts={texts.filter((text) => !counts(text))} />
      </Section>
    </>
  );
}

function BranchRow({ task, branch }: { task: Task; branch: Branch }) {
  const { recipient, state, explanation, waiting_on, retry_at } = branch;
  return (
    <li>
      <div class="task-standing">
        <p class="cluster">
          <State of={state} /> <Party address={recipient} pictured />
        </p>
        <p class="muted" role="status">
          {explanation} {waiting_on && `Waiting on ${nameOf(waiting_on)}.`} {retry_at && `Not before ${formatDateTime(retry_at)}.`}
        </p>
      </div>
      {state === "conflict_pending" && isMine(recipient) && (
        <a class="button small primary" href="/tasks">
          Choose among them
        </a>
      )}
      <Actions task={task} branch={branch} />
    </li>
  );
}

function Terms({ task }: { task: Task }) {
  const { assigner, type, deadline, response, intents, tools, budget, source } = task;
  const facts = {
    From: <Party address={assigner} />,
    In: <Place room={task.room_id} at={task.event_id} />,
    "Made from": source && <Place room={source.room_id} at={source.event_id} />,
    Deadline: deadline && formatDateTime(deadline),
    Type: type !== "general" && type,
    Needs: response && (response.schema_id ? "An answer that fits its schema" : "An answer"),
    Resources: intents?.map(({ resource, access, exclusive }) => (
      <div key={resource}>
        <code>{visibleText(resource)}</code> ({access}
        {exclusive && ", exclusively"})
      </div>
    )),
    Tools: tools?.length ? visibleText(tools.join(", ")) : undefined,
    Files: task.share_files && task.bystanders && "An agent’s go to the whole room",
    Budget: budget && formatUsage(budget),
    ID: <code>{task.task_id}</code>,
  };
  return <Facts of={facts} />;
}

function Place({ room: id, at }: { room: string; at?: string }) {
  const room = rooms.value.get(id);
  if (!room) return <span class="muted">A room that you are not in</span>;
  const others = listOf(partnersOf(room).map(({ handle }) => `@${handle}`));
  return (
    <a href={roomPath(id, { at })}>
      <bdi>{room.kind === "dm" ? `Direct message with ${others}` : visibleText(room.name)}</bdi>
    </a>
  );
}

/** One's own reports that wait for the room's host, or that it refused once it was back. */
function Unsent({ task }: { task: Task }) {
  return forwarded.value
    .filter(({ target, type }) => target && target === task.event_id && type.startsWith("task."))
    .map(({ key, type, host, error }) => {
      const what = `Your “${type.slice("task.".length).replace("_", " ")}”`;
      return error ? (
        <Alert key={key}>
          {what} was refused by {host}. {reasonOf(error.message)}{" "}
          <button type="button" class="link" onClick={() => attempt(dismiss(key))}>
            Dismiss
          </button>
        </Alert>
      ) : (
        <Note key={key} icon={Clock} tone="warning">
          {what} is waiting for {host}, and does not count until it arrives.
        </Note>
      );
    });
}
