// The administration of A2A: who outside can call in, whom rooms can call, and how much of each.

import { Bot, Globe, Plus } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { api } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { Gauge } from "../settings/agents/grant.tsx";
import { DEFAULT_BUDGET, formatDollars } from "../settings/agents/usage.ts";
import { Facts, usePolled } from "../settings/layout.tsx";
import { formatDate, formatDateTime, plural, visibleText } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction } from "../ui/dialog.tsx";
import { Section } from "../ui/page.tsx";
import { Name } from "../ui/person.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { openEntry, SCHEMES } from "./entry.tsx";
import { isAnswered, isPaused, isRunning } from "./states.ts";
import "./a2a.css";

export function A2AAdmin() {
  const published = usePolled(() => api.get("/v1/admin/a2a/published"));
  const registry = usePolled(() => api.get("/v1/admin/outside-agents"));
  const add = (
    <Button variant="primary" icon={Plus} onClick={() => openEntry(registry.reload)}>
      Add an agent
    </Button>
  );
  return (
    <>
      <Section title="Published agents" description="Outsiders can call these. What they send is external and unverified.">
        <Loaded of={published}>
          {({ agents }) =>
            agents.length ? (
              agents.map((route) => <Published key={route.route_id} route={route} onChange={published.reload} />)
            ) : (
              <Empty icon={Bot} title="No agent is published">
                An agent’s owner publishes it with <code>parley a2a publish</code>.
              </Empty>
            )
          }
        </Loaded>
      </Section>
      <Section title="Outside agents" description="A room can ask only these, once its owner or a moderator allows it." actions={add}>
        <Loaded of={registry}>
          {({ agents }) =>
            agents.length ? (
              agents.map((agent) => <Outside key={agent.outside_id} agent={agent} onChange={registry.reload} />)
            ) : (
              <Empty icon={Globe} title="There are no outside agents yet" />
            )
          }
        </Loaded>
      </Section>
    </>
  );
}

type RevocationProps = { label: string; title: string; action: () => Promise<unknown>; children: string };

const Revocation = ({ children, ...confirmation }: RevocationProps) => (
  <Button small onClick={() => confirmAction({ ...confirmation, body: children })}>
    {confirmation.label}
  </Button>
);

type CardProps = { name: string; badge: ComponentChildren; actions: ComponentChildren; children: ComponentChildren };

const Card = ({ name, badge, actions, children }: CardProps) => (
  <section class="card stack" aria-label={name}>
    <div class="cluster">
      <h3 class="grow">
        <Name>{name}</Name> {badge}
      </h3>
      {actions}
    </div>
    {children}
  </section>
);

function Published({ route, onChange }: { route: Schemas["Published"]; onChange: () => void }) {
  const { route_id: id, agent, grant, seat, callers } = route;
  const budget = { ...DEFAULT_BUDGET, ...seat.budget };
  const revoke = (
    <Revocation
      label="Revoke"
      title={`Revoke @${agent.handle}?`}
      action={() => api.delete("/v1/admin/a2a/published/{id}", { id }).then(onChange)}
    >
      Its address stops working at once, and for good. Its owner can publish it again at a new one.
    </Revocation>
  );
  const traffic = callers.map(({ name, tasks, last_task_at }) => (
    <div key={name}>
      <bdi>{visibleText(name)}</bdi>: {plural(tasks, "task")}
      {last_task_at && `, the last on ${formatDateTime(last_task_at)}`}
    </div>
  ));
  return (
    <Card name={`@${agent.handle}`} badge={route.open && <span class="badge warning">Open to anyone</span>} actions={revoke}>
      <div class="gauges">
        <Gauge label="Requests" used={grant.uses} limit={grant.max_uses ?? budget.turns} />
        <Gauge label="Spend" used={seat.used.spend_micros} limit={budget.spend_micros} format={formatDollars} />
        <Gauge label="Tokens" used={seat.used.tokens} limit={budget.tokens} />
      </div>
      <Facts
        of={{
          Card: <code>{route.card_url}</code>,
          Callers: traffic.length ? traffic : "None yet",
          Expires: formatDateTime(grant.expires_at),
        }}
      />
    </Card>
  );
}

const STATUSES = {
  active: <span class="badge success">Active</span>,
  suspended: <span class="badge danger">Suspended</span>,
  review_due: <span class="badge warning">Not called until reviewed</span>,
};

function Outside({ agent, onChange }: { agent: Schemas["OutsideStanding"]; onChange: () => void }) {
  const { name, keys = [], status } = agent;
  const actions = (
    <>
      <Button small onClick={() => openEntry(onChange, agent)}>
        {{ active: "Change", suspended: "Resume", review_due: "Review" }[status]}
      </Button>
      {status === "active" && (
        <Revocation
          label="Suspend"
          title={`Suspend ${name}?`}
          action={() => api.put("/v1/admin/outside-agents/{name}/suspended", { name }).then(onChange)}
        >
          Nothing more is sent to it or taken from it, and its open questions end. Rooms keep their grants.
        </Revocation>
      )}
      <Revocation
        label="Remove"
        title={`Remove ${name}?`}
        action={() => api.delete("/v1/admin/outside-agents/{name}", { name }).then(onChange)}
      >
        Its credential is forgotten, and its grants and open questions end. What it has said stays in the rooms.
      </Revocation>
    </>
  );
  const text = (value?: string) => value && <bdi>{visibleText(value)}</bdi>;
  const pinned = keys.map(({ algorithm, thumbprint }) => (
    <div key={thumbprint}>
      {algorithm} <code>{thumbprint}</code>
    </div>
  ));
  const facts = {
    Endpoint: text(agent.endpoint),
    "Card keys": pinned.length ? pinned : "None pinned, so only TLS vouches for its card",
    Credential: SCHEMES[agent.scheme],
    "Run by": text(agent.owner),
    "Incident contact": text(agent.contact),
    "New keys from": text(agent.rollover),
    "Review by": agent.review_by && formatDate(agent.review_by),
    "Last 30 days": trafficOf(agent.traffic),
  };
  return (
    <Card name={name} badge={STATUSES[status]} actions={actions}>
      <Facts of={facts} />
      {agent.grants.map(({ grant_id: id, uses, max_uses = 0, issuer_handle, expires_at }) => (
        <div key={id} class="a2a-grant">
          <Gauge
            label={`Questions from a room that @${issuer_handle} allowed until ${formatDate(expires_at)}`}
            used={uses}
            limit={max_uses}
          />
          <Revocation label="Revoke" title="Revoke this grant?" action={() => api.delete("/v1/ask-grants/{id}", { id }).then(onChange)}>
            That room can no longer ask it, and its open questions end.
          </Revocation>
        </div>
      ))}
    </Card>
  );
}

function trafficOf(traffic: Record<string, number>) {
  const counts = Object.entries(traffic);
  const sum = (wanted: (state: string) => boolean) => counts.reduce((total, [state, count]) => total + (wanted(state) ? count : 0), 0);
  const isOpen = (state: string) => isRunning(state) || isPaused(state);
  const others = counts
    .filter(([state]) => !isOpen(state) && !isAnswered(state))
    .map(([state, count]) => `${count} ${state.replaceAll("_", " ")}`);
  const all = sum(() => true);
  return all
    ? `${plural(all, "question")}: ${[`${sum(isAnswered)} answered`, `${sum(isOpen)} open`, ...others].join(", ")}`
    : "No questions";
}
