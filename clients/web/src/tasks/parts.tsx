// How a task, its state and its parties are shown wherever they are listed.

import { CalendarClock, CircleAlert, CircleCheck, CircleDashed, CircleDot, CircleX, MessageCircleQuestion } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { isAgent, isExternal, type RoomEvent } from "../api/types.ts";
import { taskPath } from "../routes.ts";
import { handleOf, myAddress } from "../state/addresses.ts";
import { onChanged } from "../state/stream.ts";
import { formatDate, formatDateTime, listOf, visibleText } from "../text/plain.ts";
import { useLoad } from "../ui/hooks.ts";
import { Avatar } from "../ui/person.tsx";
import { getTask, gists } from "./calls.ts";
import { describeState, type Task } from "./states.ts";
import "./tasks.css";

const RELAY_POLL_MS = 2000;

/** One task, loaded again after each event that is `about` it. */
export function useTask(id: () => Promise<string> | string, about: (event: RoomEvent) => boolean, inputs: unknown[]) {
  const load = useLoad(async () => getTask(await id()), inputs, { reloadOn: about });
  const task = load.data;
  // How far it has come on its way to a partner is in no event.
  const travels =
    task?.facts?.some(({ state }) => state === "dispatch_attempted" || state === "remote_delayed") || (task && !task.event_id);
  useEffect(() => {
    if (!travels || task?.final) return;
    const timer = setInterval(() => document.hidden || load.reload(), RELAY_POLL_MS);
    return () => clearInterval(timer);
  }, [travels, task?.final]);
  useEffect(() => onChanged((room) => room === task?.room_id && load.reload()), [task?.room_id]);
  return load;
}

/** Enough of its ID to tell it from the others. */
const codeOf = ({ task_id }: Task) => task_id.slice(2, 8).toUpperCase();

export const nameOf = (address: string) => (address === myAddress() ? "you" : handleOf(address));

export function titleOf(task: Task) {
  const { task_id, type = "general", assigner, branches } = task;
  const to = branches.filter(({ state }) => state !== "handed_off").map(({ recipient }) => nameOf(recipient));
  const kind = type === "general" ? "Task" : `${type.replace(/^./, (first) => first.toUpperCase())} task`;
  const recipients = to.length > 3 ? `${to.length} recipients` : listOf(to);
  return gists.value[task_id] || `${kind} ${assigner === myAddress() ? "" : `from ${nameOf(assigner)} `}for ${recipients}`;
}

export function State({ of }: { of: string }) {
  const { label, tone, stage } = describeState(of);
  const Icon = { held: CircleAlert, queued: CircleDashed, working: CircleDot, finished: tone === "success" ? CircleCheck : CircleX }[stage];
  return (
    <span class={`badge task-state ${tone}`}>
      <Icon />
      {label}
    </span>
  );
}

/** Tasks name people and agents by address alone. */
function profileOf(address: string) {
  const handle = handleOf(address).slice(1);
  return { person_id: address.includes("/") ? "a_" : "p_", handle, name: handle };
}

export const Picture = ({ of }: { of: string }) => <Avatar person={profileOf(of)} size="small" />;

export function Party({ address, pictured }: { address: string; pictured?: boolean }) {
  const person = profileOf(address);
  return (
    <span class="task-party">
      {pictured && <Picture of={address} />} <span class="name">@{person.handle}</span>{" "}
      {isAgent(person) && <span class="badge accent">Agent</span>} {isExternal(person) && <span class="badge warning">External</span>}
    </span>
  );
}

/** A link that fills its card or row. */
export function Summary({ task }: { task: Task }) {
  const { task_id, assigner, branches, room_name, deadline, response, final } = task;
  return (
    <div class="task-summary">
      <a class="task-title" href={taskPath(task_id)}>
        <bdi>{titleOf(task)}</bdi>
      </a>
      <State of={task.state} />
      <p class="task-terms hint">
        <code>{codeOf(task)}</code>
        {gists.value[task_id] && (
          <span>
            {handleOf(assigner)} → {branches.map(({ recipient }) => handleOf(recipient)).join(", ")}
          </span>
        )}
        {room_name && <bdi>in {visibleText(room_name)}</bdi>}
        {deadline && !final && (
          <span title={formatDateTime(deadline)}>
            <CalendarClock /> Due {formatDate(deadline)}
          </span>
        )}
        {response && !final && (
          <span>
            <MessageCircleQuestion /> Needs an answer
          </span>
        )}
      </p>
    </div>
  );
}
