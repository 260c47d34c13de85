// A task as it appears in a room: in the timeline, and under the action item that it was made from.

import { ListChecks } from "lucide-preact";
import { api, reasonOf } from "../api/client.ts";
import { addressOf, type Room, type RoomEvent, type Schemas } from "../api/types.ts";
import { Notice } from "../chat/notice.tsx";
import { taskPath } from "../routes.ts";
import { openAssign } from "../screens.tsx";
import { handleOf } from "../state/addresses.ts";
import { Button } from "../ui/button.tsx";
import { useLoad } from "../ui/hooks.ts";
import { taskIdOf } from "./calls.ts";
import { nameOf, State, Summary, useTask } from "./parts.tsx";
import { movesTasks } from "./waiting.tsx";

export function TaskEvent({ event }: { event: RoomEvent }) {
  return (
    <>
      <Notice icon={ListChecks} event={event}>
        assigned a task{event.deleted && ", since deleted"}
      </Notice>
      {!event.deleted && <Card event={event} />}
    </>
  );
}

function Card({ event: { room_id, event_id, sender, key = "" } }: { event: RoomEvent }) {
  const about = ({ type, target }: RoomEvent) => type === "task.fact" && target === event_id;
  const { data: task, error } = useTask(() => taskIdOf(room_id, addressOf(sender), key), about, [event_id]);
  const [only, ...others] = task?.branches.filter(({ state }) => state !== "handed_off") ?? [];
  return (
    <div class="card task-card in-room">
      {task ? (
        <>
          <Summary task={{ ...task, room_name: undefined }} />
          <p class="hint">
            {only && !others.length
              ? `${only.explanation} ${only.waiting_on ? `Waiting on ${nameOf(only.waiting_on)}.` : ""}`
              : `${task.branches.filter(({ final }) => final).length} of ${task.branches.length} have finished.`}
          </p>
        </>
      ) : (
        <p class="muted">{error ? reasonOf(error) : task === null ? "You cannot see this task." : "…"}</p>
      )}
    </div>
  );
}

/** A meeting archives itself, so the task goes in a DM, where only its two sides see it. */
export function ActionItemTask({ room, item }: { room: Room; item: Omit<Schemas["ActionItem"], "item"> }) {
  const { event_id, body, assignee, due } = item;
  const { data } = useLoad(() => api.get("/v1/tasks", { source: event_id }), [event_id], { reloadOn: movesTasks });
  if (!data) return null;
  const deadline = due && Date.parse(`${due}T23:59`) > Date.now() ? `${due}T23:59` : undefined;
  const draft = { to: assignee && `@${assignee.handle}`, body, deadline, source: { room_id: room.room_id, event_id } };
  const standing = data.tasks.some(({ final, branches }) => !final || branches.some(({ result }) => result));
  return (
    <div class="cluster task-links">
      {data.tasks.map(({ task_id, state, branches }) => (
        <span key={task_id} class="cluster">
          <a href={taskPath(task_id)}>Task for {handleOf(branches.at(-1)?.recipient ?? "")}</a>
          <State of={state} />
        </span>
      ))}
      {!standing && (
        <Button small icon={ListChecks} onClick={() => openAssign(draft)}>
          Make it a task
        </Button>
      )}
    </div>
  );
}
