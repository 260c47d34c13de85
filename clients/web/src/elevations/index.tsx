// Rights that are borrowed for a while: asking, approving, using and reviewing.

import { KeyRound, Plus } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { Facts, Note, usePolled } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { self } from "../state/session.ts";
import { formatDateTime, listOf, visibleText } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Name } from "../ui/person.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import type { Elevation } from "./notice.tsx";
import { openRequest } from "./request.tsx";
import { openUse } from "./use.tsx";
import "./elevations.css";

const RISKS = { ordinary: "", high_impact: "High impact", break_glass: "Break-glass" };
const TONES: Partial<Record<Elevation["state"], string>> = { active: "success", pending: "warning" };

export function Elevations() {
  const list = usePolled(() => api.get("/v1/elevations"));
  const ask = (
    <Button variant="primary" icon={Plus} disabled={!list.data} onClick={() => openRequest(list.data?.actions ?? [])}>
      Ask
    </Button>
  );
  return (
    <Section
      title="Elevations"
      description="Exact rights for one device, for a while and a number of uses. Others approve them."
      actions={ask}
    >
      <Loaded of={list}>
        {({ elevations }) =>
          elevations.length ? (
            elevations.map((elevation) => <Card key={elevation.elevation_id} of={elevation} onChange={list.reload} />)
          ) : (
            <Empty icon={KeyRound} title="No elevation concerns you">
              Yours appear here, and so do those that you could approve.
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

function Card({ of: e, onChange }: { of: Elevation; onChange: () => void }) {
  const { elevation_id: id, transaction_digest, may = [], review } = e;
  const title = visibleText(`Let @${e.beneficiary.handle} ${listOf(e.summaries)}`);
  const here = e.harness_id === self.value.harness.harness_id;
  const approve = () => withApproval(() => api.post("/v1/elevations/{id}/approve", { id, body: { transaction_digest } }));
  const approvers = e.approvals.map(({ approver }) => `@${approver.handle}`);
  return (
    <article class="card stack" aria-label={title}>
      <div class="cluster">
        <h3 class="item-title grow">{title}</h3>
        {RISKS[e.risk] && <span class="badge danger">{RISKS[e.risk]}</span>}
        <span class={`badge standing ${TONES[e.state] ?? ""}`}>{e.state.replace("_", " ")}</span>
      </div>
      {e.needs_review && <Note tone="warning">Until this has ended and been reviewed, the glass cannot be broken for them again.</Note>}
      <Facts
        of={{
          Reason: <Name>{e.reason}</Name>,
          "Asked by": `@${e.requester.handle}, ${formatDateTime(e.requested_at)}`,
          Device: here ? "This one" : <Name>{e.harness_name}</Name>,
          Approvals: `${approvers.length} of ${e.required_approvals}${approvers.length ? `: ${listOf(approvers)}` : ""}`,
          Uses: `${e.uses} of ${e.max_uses}`,
          Expires: formatDateTime(e.expires_at),
          Review:
            review && visibleText(`${review.justified ? "Justified" : "Not justified"}, says @${review.reviewer.handle}: ${review.note}`),
        }}
      />
      {may.length > 0 && (
        <div class="cluster">
          {may.includes("approve") && (
            <Button small variant="primary" onClick={() => attempt(approve().finally(onChange))}>
              Approve
            </Button>
          )}
          {here &&
            e.state === "active" &&
            e.rights.map((right, at) => (
              <Button key={right} small variant="primary" onClick={() => openUse({ right, summary: e.summaries[at] ?? "" })}>
                {visibleText(`Use it to ${e.summaries[at]}`)}
              </Button>
            ))}
          {may.includes("review") && (
            <Button small variant="primary" onClick={() => openDialog((close) => <Review of={e} onClose={close} />)}>
              Review
            </Button>
          )}
          {may.includes("revoke") && (
            <Button small onClick={() => attempt(api.post("/v1/elevations/{id}/revoke", { id }).finally(onChange))}>
              {e.state === "active" ? "End now" : e.requester.person_id === self.value.person.person_id ? "Withdraw" : "Decline"}
            </Button>
          )}
        </div>
      )}
    </article>
  );
}

const FINDINGS = [
  { value: "yes", label: "It was justified" },
  { value: "no", label: "It was not justified" },
];

function Review({ of: e, onClose }: { of: Elevation; onClose: () => void }) {
  const id = e.elevation_id;
  const [finding, setFinding] = useState("");
  const whole = useLoad(() => api.get("/v1/elevations/{id}", { id }), [id]);
  const record = async (field: Fields) => {
    if (!finding) throw new Error("say whether it was justified");
    await withApproval(() => api.post("/v1/elevations/{id}/review", { id, body: { justified: finding === "yes", note: field("note") } }));
    onClose();
  };
  const summaryOf = (action: string, resource?: string) =>
    visibleText(e.summaries[e.rights.findIndex((right) => right.action === action && right.resource === resource)] ?? action);
  return (
    <Dialog title={`Review breaking the glass for @${e.beneficiary.handle}`} onClose={onClose}>
      <Form submitLabel="Record the review" onSubmit={record} onCancel={onClose}>
        <Loaded of={whole}>
          {({ used }) => (
            <ul class="muted" aria-label="Uses">
              {used?.map((use) => (
                <li key={use}>{`${formatDateTime(use.used_at)}: used to ${summaryOf(use.action, use.resource)}`}</li>
              )) ?? <li>It was never used.</li>}
            </ul>
          )}
        </Loaded>
        <Choices label="Your finding" value={finding} options={FINDINGS} onChange={setFinding} />
        <Field label="Note" hint="It is kept in the audit log.">
          <input name="note" required maxLength={1000} />
        </Field>
      </Form>
    </Dialog>
  );
}
