// Tasks as a list, and as a board with a column for each stage.

import { ListChecks, LockOpen } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { api } from "../api/client.ts";
import { myAddress } from "../state/addresses.ts";
import { Button } from "../ui/button.tsx";
import { useAction } from "../ui/hooks.ts";
import { Paged } from "../ui/paged.tsx";
import { Alert, Empty } from "../ui/states.tsx";
import { gists, openTask } from "./calls.ts";
import { Summary } from "./parts.tsx";
import { type Stage, stageOf, type Task } from "./states.ts";
import { movesTasks } from "./waiting.tsx";

const COLUMNS = { held: "Needs a person", queued: "Queued", working: "In progress", finished: "Finished lately" } satisfies Record<
  Stage,
  string
>;
const PAGE = 100;
const LATELY = 10;

type Query = { waiting?: "me" | "them"; status?: "open" | "finished"; room?: string };
type ListProps = { query: Query; empty: ComponentChildren; children?: (tasks: Task[]) => ComponentChildren };

async function list(query: Query, after?: string, limit = PAGE) {
  const { tasks, next } = await api.get("/v1/tasks", { ...query, after, limit });
  return { items: tasks, next };
}

/** Opens the listed tasks that the reader wrote for others, which is audited and adds no fact, so that each shows its first line. */
function Reveal({ tasks }: { tasks: Task[] }) {
  const closed = tasks.filter(
    ({ task_id, assigner, may_open, branches }) =>
      may_open && assigner === myAddress() && !(task_id in gists.value) && branches.every(({ recipient }) => recipient !== assigner),
  );
  const { run, busy, error } = useAction(async () => {
    const failures: unknown[] = [];
    for (const task of closed) await openTask(task).catch((failure) => failures.push(failure));
    if (failures.length) throw failures[0];
  });
  if (!closed.length) return null;
  return (
    <div class="cluster task-reveal">
      <Button small icon={LockOpen} busy={busy} onClick={run}>
        Open those that I assigned
      </Button>
      <span class="hint">To see what each is about.</span>
      <Alert>{error}</Alert>
    </div>
  );
}

const rows = (tasks: Task[]) => (
  <>
    <Reveal tasks={tasks} />
    <ul class="rows" aria-label="Tasks">
      {tasks.map((task) => (
        <li key={task.task_id} class="task-row">
          <Summary task={task} />
        </li>
      ))}
    </ul>
  </>
);

export function TaskList({ query, empty, children = rows }: ListProps) {
  return (
    <Paged load={(after) => list(query, after)} inputs={[JSON.stringify(query)]} reloadOn={movesTasks} empty={empty}>
      {children}
    </Paged>
  );
}

/** The tasks of the reader and their agents or, with a room, all of that room's. */
export function Board({ room }: { room?: string }) {
  const load = async (after?: string) => {
    const open = await list({ status: "open", room }, after);
    // Asked second, so that a task that finishes meanwhile is in both answers, and not in neither.
    const finished = after ? [] : (await list({ status: "finished", room }, undefined, LATELY)).items;
    return { ...open, items: [...new Map([...open.items, ...finished].map((task) => [task.task_id, task])).values()] };
  };
  const empty = (
    <Empty icon={ListChecks} title="No tasks yet">
      Assign one to a colleague or an agent, and follow it here.
    </Empty>
  );
  return (
    <Paged load={load} inputs={[room]} reloadOn={movesTasks} empty={empty}>
      {(tasks) => (
        <>
          <Reveal tasks={tasks} />
          <div class="task-board">
            {Object.entries(COLUMNS).map(([stage, title]) => {
              const here = tasks.filter((task) => stageOf(task) === stage);
              return (
                <section key={stage} aria-label={title}>
                  <h2>
                    {title} <span class="count">{here.length}</span>
                  </h2>
                  <ul class="stack">
                    {here.map((task) => (
                      <li key={task.task_id} class="card task-card">
                        <Summary task={task} />
                      </li>
                    ))}
                  </ul>
                </section>
              );
            })}
          </div>
        </>
      )}
    </Paged>
  );
}
