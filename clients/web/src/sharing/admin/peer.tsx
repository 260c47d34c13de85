// One link: its terms, how delivery is going, and what is shared over it.

import { ChevronLeft, CircleCheck, CircleX, FileKey, Pause, Play, TriangleAlert, Unlink } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { Facts, Item, Note, usePolled } from "../../settings/layout.tsx";
import { withApproval } from "../../settings/step-up.tsx";
import { self } from "../../state/session.ts";
import { excerpt, formatDate, formatDateTime, listOf, plural, visibleText } from "../../text/plain.ts";
import { Button } from "../../ui/button.tsx";
import { confirmAction } from "../../ui/dialog.tsx";
import { useAction } from "../../ui/hooks.ts";
import { Section } from "../../ui/page.tsx";
import { classLabel } from "../../ui/protection.tsx";
import { Alert, Loaded } from "../../ui/states.tsx";
import { attempt, toast } from "../../ui/toast.tsx";
import { PeerGuests, SharedRooms } from "./inventory.tsx";
import { openAddPeer } from "./linking.tsx";

type Peer = Schemas["Peer"];
type PeerProps = { peer: Peer; onChange: () => void };

const TONES = { active: "success", suspended: "warning", expired: "danger", removed: "" };

export const PeerState = ({ peer }: { peer: Peer }) => <span class={`badge standing ${TONES[peer.state]}`}>{peer.state}</span>;

const classNames = (classes: string[]) => listOf(classes.map(classLabel));

export function PeerPage({ domain }: { domain: string }) {
  const loaded = usePolled(() => api.get("/v1/admin/peers/{domain}", { domain }));
  return (
    <Loaded of={loaded}>
      {(peer) => (
        <>
          <div class="stack">
            <div class="person-header">
              <a class="icon-button" href="/admin/partners" aria-label="All partners">
                <ChevronLeft />
              </a>
              <h2>{peer.domain}</h2>
              <PeerState peer={peer} />
            </div>
            {peer.warnings.map((warning) => (
              <Note key={warning} icon={TriangleAlert} tone="warning">
                {warning}
              </Note>
            ))}
            <Terms peer={peer} />
          </div>
          {peer.state !== "removed" && <Delivery peer={peer} onChange={loaded.reload} />}
          <SharedRooms peer={peer} />
          <PeerGuests domain={peer.domain} />
          <Controls peer={peer} onChange={loaded.reload} />
        </>
      )}
    </Loaded>
  );
}

function Terms({ peer }: { peer: Peer }) {
  const facts = {
    Fingerprint: <code>{peer.fingerprint}</code>,
    Gateway: peer.endpoint,
    "Rooms that may be shared": classNames(peer.classes),
    "Its people": peer.reproof ? "Also prove a passkey to this domain" : "Are taken on its word",
    "Incident contact": <bdi>{visibleText(peer.incident_contact)}</bdi>,
    "Revocation contact": <bdi>{visibleText(peer.revocation_contact)}</bdi>,
    Added: formatDate(peer.added_at),
    Expires: formatDate(peer.expires_at),
  };
  return (
    <div class="card">
      <Facts of={facts} />
    </div>
  );
}

function Delivery({ peer: { domain, state, traffic }, onChange }: PeerProps) {
  const [result, setResult] = useState<Schemas["PeerTest"]>();
  const test = useAction(async () => {
    setResult(undefined);
    setResult(await api.post("/v1/admin/peers/{domain}/test", { domain }));
  });
  const retry = () =>
    api
      .post("/v1/admin/peers/{domain}/retry", { domain })
      .then(onChange)
      .then(() => toast(`Trying ${domain} again`));
  const { events_waiting, submissions_waiting, oldest_waiting, last_success, last_error, last_error_at } = traffic;
  const backlog = [
    events_waiting && `${plural(events_waiting, "event")} of rooms here`,
    submissions_waiting && `${plural(submissions_waiting, "send")} to rooms there`,
  ];
  const facts = {
    Waiting: backlog.filter(Boolean).join(", and ") || "Nothing",
    "Waiting since": oldest_waiting && formatDateTime(oldest_waiting),
    "Last delivery": last_success && formatDateTime(last_success),
    "Last error": last_error && (
      <>
        <bdi>{excerpt(last_error, 400)}</bdi>
        {last_error_at && <span class="hint">{formatDateTime(last_error_at)}</span>}
      </>
    ),
  };
  return (
    <Section title="Delivery">
      <div class="card stack">
        <Facts of={facts} />
        {state === "active" && (
          <div class="cluster">
            <Button small busy={test.busy} onClick={() => test.run()}>
              Test the connection
            </Button>
            <Button small onClick={() => attempt(retry())}>
              Retry now
            </Button>
          </div>
        )}
        <Alert>{test.error}</Alert>
        {result && (
          <ul class="stack tight steps" aria-label="Test result" aria-live="polite">
            <Leg from={self.value.domain} to={domain} leg={result.outbound} />
            <Leg from={domain} to={self.value.domain} leg={result.inbound} />
            {result.partner_classes.length > 0 && (
              <li>
                <CircleCheck /> It allows {classNames(result.partner_classes)}
              </li>
            )}
          </ul>
        )}
      </div>
    </Section>
  );
}

function Leg({ from, to, leg }: { from: string; to: string; leg: Schemas["PeerLeg"] }) {
  return (
    <li>
      {leg.ok ? <CircleCheck /> : <CircleX />}
      <span>
        {leg.ok ? `${from} reaches ${to}, in ${leg.round_trip_ms} ms` : `${from} does not reach ${to}: `}
        <bdi>{excerpt(leg.error ?? "", 400)}</bdi>
      </span>
    </li>
  );
}

function Controls({ peer, onChange }: PeerProps) {
  const { domain, state } = peer;
  const suspend = () =>
    confirmAction({
      title: `Suspend ${domain}?`,
      body: "All traffic with it stops at once. What is written meanwhile waits, and is delivered if you resume.",
      label: "Suspend",
      action: () => api.post("/v1/admin/peers/{domain}/suspend", { domain }).then(onChange),
    });
  const resume = () => attempt(withApproval(() => api.post("/v1/admin/peers/{domain}/resume", { domain })).then(onChange));
  const remove = () =>
    confirmAction({
      title: `Remove ${domain}?`,
      body: "Its guests leave your rooms, and the rooms that it hosts become read-only here. Each side keeps what it has.",
      label: "Remove",
      action: () => withApproval(() => api.delete("/v1/admin/peers/{domain}", { domain })).then(onChange),
    });
  const button = (label: string, onClick: () => void, variant?: "danger") => (
    <Button small variant={variant} onClick={onClick}>
      {label}
    </Button>
  );
  return (
    <Section title="The link">
      <ul class="rows">
        <Item
          icon={FileKey}
          title={state === "removed" ? "Link again" : "Renew it"}
          actions={button("Add a new file", () => openAddPeer(peer))}
        >
          A new peer file extends the link, or changes its address, keys or terms.
        </Item>
        {state === "suspended" && (
          <Item icon={Play} title="Resume it" actions={button("Resume", resume)}>
            What has been waiting is delivered.
          </Item>
        )}
        {state === "active" && (
          <Item icon={Pause} title="Suspend it" actions={button("Suspend", suspend)}>
            Stops all traffic, and loses nothing.
          </Item>
        )}
        {state !== "removed" && (
          <Item icon={Unlink} title="Remove it" actions={button("Remove", remove, "danger")}>
            Ends the sharing of every room.
          </Item>
        )}
      </ul>
    </Section>
  );
}
