// One relationship: its terms, and what can be done about it.

import { api, hasCode } from "../api/client.ts";
import { domainOf, ownerOf } from "../api/types.ts";
import { formatUsage } from "../settings/agents/usage.ts";
import { ApproveLink } from "../settings/approvals.tsx";
import { Facts, Note } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { handleOf, isMine, myDomain } from "../state/addresses.ts";
import { formatDate, formatDateTime, plural, visibleText } from "../text/plain.ts";
import { formatDuration } from "../text/time.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, Form } from "../ui/form.tsx";
import { attempt } from "../ui/toast.tsx";
import { isOpen, type Relationship } from "./graph.ts";
import { openProposal } from "./propose.tsx";

const TONES: Partial<Record<Relationship["state"], string>> = { active: "success", proposed: "warning" };

type CardProps = { of: Relationship; entitlements: string[]; onChange: () => void; onPoint: (id: string) => void };

export function Card({ of: r, entitlements, onChange, onPoint }: CardProps) {
  const { relationship_id, transaction_digest, revision, lifecycle_revision } = r;
  const expected = { transaction_digest, revision, lifecycle_revision };
  const [from, to] = [handleOf(r.administrator.address), handleOf(r.subordinate.address)];
  const [above, below, proposed] = [isMine(r.administrator.address), isMine(r.subordinate.address), r.state === "proposed"];
  const title = `${from} ${r.kind} ${to}`;
  const exception = r.policy_exceptions?.at(-1);

  const accept = () => api.post("/v1/relationships/{relationship_id}/accept", { relationship_id, body: expected });
  const consent = () => (domainOf(relationship_id) === myDomain() ? withApproval(accept) : consentAtHost(accept, onChange));
  const activate = (exception_id: string) =>
    api.post("/v1/relationships/{relationship_id}/policy-exceptions/activate", { relationship_id, body: { ...expected, exception_id } });
  const except = (reason: string) =>
    api.post("/v1/relationships/{relationship_id}/policy-exceptions", { relationship_id, body: { ...expected, reason } });
  const revoke = (reason: string) =>
    api.post("/v1/relationships/{relationship_id}/revoke", {
      relationship_id,
      body: { lifecycle_revision, proposal_only: proposed, reason },
    });
  const ask = (label: string, consequence: string, step: (reason: string) => Promise<unknown>) =>
    openDialog((close) => (
      <Dialog title={`${label}: ${title}`} onClose={close}>
        <Form
          danger
          submitLabel={label}
          onCancel={close}
          onSubmit={(field) =>
            withApproval(() => step(field("reason")))
              .then(close)
              .finally(onChange)
          }
        >
          <p class="muted">{consequence}</p>
          <Field label={above || below ? "Reason, if you like" : "Reason"} hint="Both ends and the auditors see it.">
            <input name="reason" maxLength={1000} required={!above && !below} />
          </Field>
        </Form>
      </Dialog>
    ));
  const ending = proposed ? (below ? "Decline" : "Withdraw") : below ? "Leave" : "Revoke";
  const consequence = proposed
    ? "The proposal can no longer be accepted. A relationship that it would have renewed goes on."
    : `From now on, tasks from ${from} wait for confirmation. Any proposal to renew this ends too.`;

  return (
    <li class="card stack" aria-label={title} onPointerEnter={() => onPoint(relationship_id)} onFocusIn={() => onPoint(relationship_id)}>
      <div class="cluster">
        <h3 class="item-title grow">{title}</h3>
        <span class={`badge standing ${TONES[r.state] ?? ""}`}>{proposed && r.renews ? "renewal proposed" : r.state}</span>
      </div>
      {exception && (
        <Note tone="warning">
          {handleOf(exception.signer)} signed an exception, which {r.basis === "policy_exception" ? "stood" : "can stand"} in for consent:{" "}
          {visibleText(exception.reason)}
        </Note>
      )}
      {isOpen(r) ? <Terms of={r} /> : <p class="hint">{`${formatDateTime(r.ended_at ?? "")}. ${visibleText(r.ending ?? "")}`}</p>}
      {isOpen(r) && (
        <div class="cluster">
          {proposed && below && (
            <Button small variant="primary" onClick={() => attempt(consent().finally(onChange))}>
              Accept
            </Button>
          )}
          {above && (
            <Button small onClick={() => openProposal({ renews: r, onChange })}>
              {proposed ? "Change" : "Renew"}
            </Button>
          )}
          {proposed && exception && !below && (
            <Button small onClick={() => attempt(activate(exception.exception_id).finally(onChange))}>
              Activate by the exception
            </Button>
          )}
          {proposed && !above && !below && entitlements.includes("policy_exception") && (
            <Button small onClick={() => ask("Sign an exception", `It can then be activated without the consent of ${to}.`, except)}>
              Sign an exception
            </Button>
          )}
          {(above || below || entitlements.includes("admin_revoke")) && (
            <Button small onClick={() => ask(ending, consequence, revoke)}>
              {ending}
            </Button>
          )}
        </div>
      )}
    </li>
  );
}

function Terms({ of: r }: { of: Relationship }) {
  const scope = r.may_assign;
  const host = domainOf(r.relationship_id);
  const budget = formatUsage({ tokens: scope?.max_tokens ?? 0, spend_micros: scope?.max_spend_micros ?? 0 });
  return (
    <Facts
      of={{
        "Without asking": scope
          ? `${plural(scope.max_concurrent ?? 0, "task")} at a time: ${scope.task_types?.join(", ")}`
          : "No tasks: it only records who answers to whom",
        Resources: scope?.resources?.join(", "),
        Tools: scope?.tools?.join(", "),
        "Each task": scope && `${budget}, due within ${formatDuration((scope.max_duration_seconds ?? 0) * 1000)}`,
        Rooms: `${scope ? scope.data_classes?.join(", ").toUpperCase() : "All"} at ${host}`,
        Until: formatDateTime(r.expires_at ?? ""),
        "Assigns until": scope?.expires_at !== r.expires_at && scope?.expires_at && formatDateTime(scope.expires_at),
        "Waits for": r.state === "proposed" && `${handleOf(ownerOf(r.subordinate.address))}, until ${formatDate(r.proposal_expires_at)}`,
      }}
    />
  );
}

/** A guest's consent is given on the host's page, with the passkey that they made there. */
async function consentAtHost(accept: () => Promise<unknown>, onChange: () => void) {
  try {
    await accept();
  } catch (error) {
    if (!hasCode(error, "approval_pending")) throw error;
    openDialog((close) => (
      <Dialog title={`Approve at ${error.ownerDomain}`} onClose={close}>
        <Form submitLabel="I have approved it" onCancel={close} onSubmit={() => accept().then(close).finally(onChange)}>
          <p class="muted">
            The page is at {new URL(error.approvalUrl).host}. Check the terms that it shows, and use the passkey that you made there.
          </p>
          <ApproveLink url={error.approvalUrl} />
        </Form>
      </Dialog>
    ));
  }
}
