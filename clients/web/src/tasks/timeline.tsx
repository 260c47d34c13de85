// A task's facts in order, each with whoever asserted it, and its texts once they are open.

import { CircleHelp, Server } from "lucide-preact";
import { Attached } from "../files/index.tsx";
import { handleOf, myDomain } from "../state/addresses.ts";
import { formatDateTime, visibleText } from "../text/plain.ts";
import { Markdown } from "../ui/markdown.tsx";
import type { Released } from "./calls.ts";
import { Json, SchemaDetails } from "./json.tsx";
import { Party, Picture } from "./parts.tsx";
import { deedOf, type Fact, type Task } from "./states.ts";

const HARNESSES = { browser: "in a browser", cli: "at the command line", sdk: "by a program", agent: "by its supervisor" };

export function TextView({ room, text }: { room: string; text: Released }) {
  const { body, data, schema, files, unreadable, by } = text;
  if (unreadable) return <p class="muted">This text cannot be read: it was not sealed by {by} with the task’s key.</p>;
  return (
    <>
      {body && <Markdown text={body} namesake={!by.endsWith(`@${myDomain()}`)} />}
      {data && <Json of={data} />}
      {schema && <SchemaDetails of={schema} />}
      {!!files?.length && (
        <ul class="files">
          {files.map((file) => (
            <Attached key={file.artifact_id} room={room} file={file} />
          ))}
        </ul>
      )}
    </>
  );
}

/** A lease that is renewed without a word is shown only the last time. */
function linesOf(facts: Fact[]) {
  const lines: { fact: Fact; deed: string }[] = [];
  const branches = new Map<string, Fact[]>();
  for (const fact of facts) {
    const before = branches.get(fact.recipient) ?? [];
    const [deed, last] = [deedOf(fact, before), lines.at(-1)];
    if (
      fact.state === "processing" &&
      !fact.text_bytes &&
      last?.deed === deed &&
      last.fact.fence === fact.fence &&
      last.fact.by === fact.by
    )
      lines.pop();
    lines.push({ fact, deed });
    before.push(fact);
    branches.set(fact.recipient, before);
  }
  return lines;
}

/** `texts` are those that are not shown elsewhere on the page. */
export function Timeline({ task, texts }: { task: Task; texts: Released[] }) {
  const unshown = new Map(texts.map((text) => [text.event_id, text]));
  return (
    <ol class="task-timeline" aria-label="Timeline">
      {linesOf(task.facts ?? []).map(({ fact, deed }) => {
        const { by, domain, state, recipient, reason, time, harness_kind, evidence = "" } = fact;
        const text = unshown.get(evidence);
        unshown.delete(evidence);
        const details = [
          by && harness_kind && HARNESSES[harness_kind],
          by && `recorded by ${domain}`,
          task.branches.length > 1 && state !== "submitted" && `for ${handleOf(recipient)}`,
        ];
        return (
          <li key={fact.event_id ?? `${recipient} ${state}`}>
            <span class="task-mark">{by ? <Picture of={by} /> : <Server />}</span>
            <div class="grow">
              <p class="task-deed">
                {by ? <Party address={by} /> : <span class="name">{domain}</span>} {deed}
                {state === "submitted" && ` to ${handleOf(recipient)}`}.
              </p>
              {reason && <p class="muted">{visibleText(reason)}</p>}
              <p class="hint">
                {time && <time dateTime={time}>{formatDateTime(time)}</time>}
                {details.filter(Boolean).map((detail) => ` · ${detail}`)}
              </p>
              {text && (
                <div class="stack task-note">
                  <TextView room={task.room_id} text={text} />
                </div>
              )}
            </div>
          </li>
        );
      })}
      {!task.final && (
        <li>
          <span class="task-mark">
            <CircleHelp />
          </span>
          <p class="muted">Nothing more has been recorded. Whatever has happened since is unknown.</p>
        </li>
      )}
    </ol>
  );
}
