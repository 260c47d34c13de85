// The tasks whose next step is the reader's, by what they ask of them.

import { Inbox as InboxIcon, MailOpen, Network } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, submit } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { roomPath } from "../routes.ts";
import { Note } from "../settings/layout.tsx";
import { sections } from "../shell/sections.ts";
import { isMine, myAddress } from "../state/addresses.ts";
import { partnersOf } from "../state/rooms.ts";
import { listOf, plural, visibleText } from "../text/plain.ts";
import { Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Actions } from "./actions.tsx";
import { TaskList } from "./lists.tsx";
import { nameOf, Summary } from "./parts.tsx";
import type { Branch, Task } from "./states.ts";
import { movesTasks } from "./waiting.tsx";

const GROUPS = {
  "To approve": "Nothing runs until you accept it. You can open it first.",
  "On hold": "Your agent has no grant for these. Accept each, or give it a standing one in its settings.",
  Stuck: "Only a person can say what becomes of these.",
  "Questions for you": "Their recipients wait for your reply.",
  "To do": "",
};

function groupOf({ state, resolutions }: Branch): keyof typeof GROUPS | undefined {
  if (resolutions?.length) return "Stuck";
  if (state === "pending_human") return "To approve";
  if (state === "authorization_hold") return "On hold";
  if (state === "input_required") return "Questions for you";
  return state === "conflict_pending" ? undefined : "To do";
}

export function Inbox() {
  const empty = (
    <Empty icon={InboxIcon} title="Nothing is waiting on you">
      Tasks for you appear here, and so does whatever your agents need you to approve or decide.
    </Empty>
  );
  return (
    <>
      <Elsewhere />
      <Conflicts />
      <TaskList query={{ waiting: "me" }} empty={empty}>
        {(tasks) => Object.entries(GROUPS).map(([title, description]) => <Group key={title} {...{ title, description, tasks }} />)}
      </TaskList>
    </>
  );
}

function Group({ title, description, tasks }: { title: string; description: string; tasks: Task[] }) {
  const rows = tasks.flatMap((task) =>
    task.branches
      .filter((branch) => branch.waiting_on === myAddress() && groupOf(branch) === title)
      .map((branch) => (
        <li key={`${task.task_id} ${branch.recipient}`} class="task-row">
          <Summary task={{ ...task, state: branch.state }} />
          {/* The others need the text, which is on the task's page. */}
          {branch.actions.includes("task.accept") || branch.resolutions?.length ? <Actions task={task} branch={branch} /> : null}
        </li>
      )),
  );
  if (!rows.length) return null;
  return (
    <Section title={title} description={description}>
      <ul class="rows" aria-label={title}>
        {rows}
      </ul>
    </Section>
  );
}

/** What stands between the reader and a task, and is settled on another screen. */
function Elsewhere() {
  const { relationships = [] } = useLoad(() => api.get("/v1/graph"), []).data ?? {};
  const proposals = relationships.filter(({ state, subordinate }) => state === "proposed" && isMine(subordinate.address)).length;
  const invitations = sections.value.invited.filter(({ kind }) => kind === "dm");
  if (!proposals && !invitations.length) return null;
  return (
    <div class="stack">
      {invitations.map((room) => (
        <Note key={room.room_id} icon={MailOpen} tone="warning">
          Any task from {listOf(partnersOf(room).map(({ handle }) => `@${handle}`))} shows once you{" "}
          <a href={roomPath(room.room_id)}>accept their conversation</a>.
        </Note>
      ))}
      {proposals > 0 && (
        <Note icon={Network} tone="accent">
          Waiting for your approval: <a href="/settings/relationships">{plural(proposals, "proposed relationship")}</a>.
        </Note>
      )}
    </div>
  );
}

function Conflicts() {
  const load = useLoad(() => api.get("/v1/task-conflicts"), [], { reloadOn: movesTasks });
  if (!load.error && !load.data?.conflicts.length) return null;
  return (
    <Section title="Conflicts" description="These tasks cannot all go ahead. Tick those that do; the others are declined.">
      <Loaded of={load}>{({ conflicts }) => conflicts.map((conflict) => <Conflict key={conflict.revision} of={conflict} />)}</Loaded>
    </Section>
  );
}

function Conflict({ of: { recipient, resource, revision, tasks, incompatible } }: { of: Schemas["TaskConflict"] }) {
  const [release, setRelease] = useState<string[]>([]);
  const atOdds = (one: string, other: string) => incompatible.some((pair) => pair.includes(one) && pair.includes(other));
  const toggle = (id: string) =>
    setRelease(release.includes(id) ? release.filter((other) => other !== id) : [...release.filter((other) => !atOdds(id, other)), id]);
  const reject = tasks.map(({ task_id }) => task_id).filter((id) => !release.includes(id));
  const decide = async () => {
    const [{ room_id, event_id }] = tasks as [Task];
    await submit(room_id, { type: "task.partition", target: event_id, content: { recipient, resource, revision, release, reject } });
  };
  const label = release.length ? `Release ${release.length} and decline ${reject.length}` : `Decline all ${reject.length}`;
  return (
    <section class="card task-conflict" aria-label={`Conflict over ${resource}`}>
      <Form submitLabel={label} danger={!release.length} onSubmit={decide}>
        <h3>
          <code>{visibleText(resource)}</code>, for {nameOf(recipient)}
        </h3>
        <ul class="rows">
          {tasks.map((task) => {
            const { task_id: id, intents } = task;
            const { access, exclusive } = intents?.find((intent) => intent.resource === resource) ?? {};
            return (
              <li key={id} class="task-row">
                <label class="choice">
                  <input type="checkbox" checked={release.includes(id)} onChange={() => toggle(id)} />
                  <span class="visually-hidden">Release {id}</span>
                </label>
                <Summary task={task} />
                <span class="badge">{exclusive ? `${access}, exclusively` : access}</span>
              </li>
            );
          })}
        </ul>
      </Form>
    </section>
  );
}
