// One lease: what it asks for, what it may do, what it has learnt and what it has done.

import { api } from "../api/client.ts";
import { leasePath } from "../routes.ts";
import { Facts, usePolled } from "../settings/layout.tsx";
import { formatDateTime } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction } from "../ui/dialog.tsx";
import { Page, Section } from "../ui/page.tsx";
import { Name, PersonLabel } from "../ui/person.tsx";
import { Loaded } from "../ui/states.tsx";
import { Ask } from "./ask.tsx";
import { Calls } from "./calls.tsx";
import { Mission } from "./mission.tsx";
import { FactBadges, type Lease, pendingAsks, StateBadge, Values } from "./parts.tsx";

export function LeasePage({ id }: { id: string }) {
  const lease = usePolled(() => api.get("/v1/leases/{lease}", { lease: id }));
  return (
    <Page title="Lease" actions={<a href="/leases">All leases</a>}>
      <Loaded of={lease}>{(data) => <Details lease={data} onChange={lease.reload} />}</Loaded>
    </Page>
  );
}

type Props = { lease: Lease; onChange: () => void };

function Details({ lease, onChange }: Props) {
  const asks = pendingAsks(lease);
  const learnt = lease.facts?.filter(({ origin }) => origin !== "mission") ?? [];
  return (
    <>
      <Summary lease={lease} onChange={onChange} />
      {asks.length > 0 && (
        <Section title="Waiting for you" description="Approve only what the task needs. Nothing but what is shown is added.">
          {asks.map((ask) => (
            <Ask key={ask.ask_id} lease={lease} ask={ask} onChange={onChange} />
          ))}
        </Section>
      )}
      <Mission mission={lease.mission} />
      {learnt.length > 0 && (
        <Section title="Facts" description="The resources that it has come to reach since it started.">
          <ul class="rows" aria-label="Facts">
            {learnt.map((fact) => (
              <li key={fact.fact_id}>
                <div class="grow">
                  <strong>{fact.action}</strong> <FactBadges fact={fact} />
                  <Values of={fact.values} />
                </div>
                {fact.call_id ? (
                  <a href={leasePath(lease.lease_id, fact.call_id)}>From a result</a>
                ) : (
                  <span class="hint">You approved it</span>
                )}
              </li>
            ))}
          </ul>
        </Section>
      )}
      <Calls lease={lease.lease_id} />
    </>
  );
}

function Summary({ lease, onChange }: Props) {
  const { lease_id, mission, parent, uses, max_uses, used, max_spend_micros } = lease;
  const end = (label: string, action: () => Promise<unknown>, danger: boolean) =>
    confirmAction({
      title: `${label} this lease?`,
      body: "Every later call is denied, also under the leases that it delegated. This cannot be undone.",
      label,
      danger,
      action: () => action().then(onChange),
    });
  const active = lease.state === "active";
  const facts = {
    "Held by": <PersonLabel person={lease.held_by} />,
    Task: mission.task && <code>{mission.task}</code>,
    "Delegated by": parent && <a href={leasePath(parent)}>Another lease</a>,
    Calls: `${uses.toLocaleString()}${max_uses ? ` of ${max_uses.toLocaleString()}` : ""}`,
    Spend: max_spend_micros ? `${(used.spend_micros ?? 0) / 1e6} of ${max_spend_micros / 1e6}` : undefined,
    [active ? "Expires" : "Ended"]: formatDateTime(lease.ended_at ?? lease.expires_at),
  };
  return (
    <section class="stack" aria-label="Summary">
      <div class="cluster">
        <h2 class="objective">
          <Name>{mission.objective}</Name> <StateBadge lease={lease} />
        </h2>
        {active && (
          <>
            <Button onClick={() => end("Complete", () => api.put("/v1/leases/{lease}/completion", { lease: lease_id }), false)}>
              Complete
            </Button>
            <Button onClick={() => end("Revoke", () => api.delete("/v1/leases/{lease}", { lease: lease_id }), true)}>Revoke</Button>
          </>
        )}
      </div>
      <Facts of={facts} />
    </section>
  );
}
