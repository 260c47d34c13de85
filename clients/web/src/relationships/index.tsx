// Who may assign tasks to whom, in this domain and at the partners whose guest one is.

import { Network, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, reasonOf } from "../api/client.ts";
import { usePolled } from "../settings/layout.tsx";
import { isMine } from "../state/addresses.ts";
import { plural } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Alert, Empty, Loaded } from "../ui/states.tsx";
import { Card } from "./card.tsx";
import { isOpen, type Relationship } from "./graph.ts";
import { Picture } from "./picture.tsx";
import { openProposal } from "./propose.tsx";
import "./relationships.css";

const waitsOnMe = (r: Relationship) => r.state === "proposed" && isMine(r.subordinate.address);

export function Relationships() {
  const [everyone, setEveryone] = useState(false);
  const [lit, setLit] = useState("");
  const own = usePolled(() => api.get("/v1/graph"));
  const { hosts = [], entitlements = [] } = own.data ?? {};
  // These are not polled: each is a call to a partner, or a reading that the audit log records.
  const more = useLoad(
    () =>
      Promise.allSettled((everyone ? [{ all: true }] : hosts.map((domain) => ({ domain }))).map((query) => api.get("/v1/graph", query))),
    [everyone, hosts.join()],
  );
  const onChange = () => [own, more].map(({ reload }) => reload());
  const cards = (relationships: Relationship[]) => (
    <ul class="stack">
      {relationships.map((r) => (
        <Card key={r.relationship_id} of={r} entitlements={entitlements} onChange={onChange} onPoint={setLit} />
      ))}
    </ul>
  );
  const actions = (
    <>
      {entitlements.includes("admin_read") && (
        <Button aria-pressed={everyone} onClick={() => setEveryone(!everyone)}>
          {everyone ? "Show mine" : "Show everyone's"}
        </Button>
      )}
      <Button variant="primary" icon={Plus} onClick={() => openProposal({ hosts, onChange })}>
        Propose
      </Button>
    </>
  );
  return (
    <Section
      title="Relationships"
      description="Who may assign tasks to whom without asking. That gives nobody access to data or tools."
      actions={actions}
    >
      <Alert>{more.data?.flatMap((result) => (result.status === "rejected" ? reasonOf(result.reason) : [])).join(" ")}</Alert>
      <Loaded of={own}>
        {(graph) => {
          const graphs = [
            ...(everyone ? [] : [graph]),
            ...(more.data ?? []).flatMap((result) => (result.status === "fulfilled" ? result.value : [])),
          ];
          const all = graphs.flatMap(({ relationships }) => relationships);
          const [open, ended] = [all.filter(isOpen), all.filter((r) => !isOpen(r))];
          open.sort((a, b) => Number(waitsOnMe(b)) - Number(waitsOnMe(a)));
          return (
            <>
              {open.length ? (
                <div class="relationships">
                  <Picture relationships={open} lit={lit} />
                  {cards(open)}
                </div>
              ) : (
                <Empty icon={Network} title="There are no relationships">
                  Without one, every task from someone else waits until you confirm it.
                </Empty>
              )}
              {graphs.some(({ truncated }) => truncated) && <p class="hint">There are more than can be listed.</p>}
              {ended.length > 0 && (
                <details class="exact">
                  <summary>{plural(ended.length, "relationship")} ended in the last 30 days</summary>
                  {cards(ended)}
                </details>
              )}
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}
