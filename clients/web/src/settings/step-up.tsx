// The one way in which an action waits for its person's passkey.

import { useEffect, useRef } from "preact/hooks";
import { api, hasCode, nullIfMissing } from "../api/client.ts";
import { pause } from "../durations.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Loaded } from "../ui/states.tsx";
import { ApproveLink, Transaction } from "./approvals.tsx";

const POLL_MS = 700;

/** Makes a call. If it needs approval, shows the transaction and repeats the call until it succeeds, is declined or expires. */
export async function withApproval<T>(call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (hasCode(error, "approval_pending") && error.approvalUrl) return awaitApproval(call, error.approvalUrl);
    throw error;
  }
}

async function awaitApproval<T>(call: () => Promise<T>, url: string): Promise<T> {
  let cancelled = false;
  let close = () => {};
  openDialog((closeDialog) => {
    close = closeDialog;
    const cancel = () => {
      cancelled = true;
      close();
    };
    return <Waiting url={url} onCancel={cancel} />;
  });
  try {
    for (;;) {
      await pause(POLL_MS);
      const declining = cancelled;
      // The call that follows collects the refusal, which would otherwise greet the next attempt.
      if (declining) await api.delete("/v1/me/approvals/{id}", { id: new URL(url).hash.slice(1) }).catch(nullIfMissing);
      try {
        return await call();
      } catch (error) {
        const askedAnew = hasCode(error, "approval_pending") && error.approvalUrl !== url;
        if (askedAnew || hasCode(error, "expired")) throw new Error("the approval has expired; try again");
        if (declining || !hasCode(error, "approval_pending", "unavailable", "rate_limited")) throw error;
      }
    }
  } finally {
    close();
  }
}

function Waiting({ url, onCancel }: { url: string; onCancel: () => void }) {
  const inbox = useLoad(() => api.get("/v1/me/approvals"), []);
  const actions = useRef<HTMLDivElement>(null);
  // A dialog focuses its first button, where a second press of Enter would decline.
  useEffect(() => actions.current?.querySelector("a")?.focus(), []);
  return (
    <Dialog title="Approve with your passkey" onClose={onCancel}>
      <div class="form">
        <Loaded of={inbox}>
          {({ approvals }) => approvals.map((approval) => approval.url === url && <Transaction key={approval.id} approval={approval} />)}
        </Loaded>
        <p class="hint">The approval page opens in a new tab. This carries on by itself once you have answered there.</p>
        <div class="form-actions" ref={actions}>
          <Button onClick={onCancel}>Decline</Button>
          <ApproveLink url={url} />
        </div>
      </div>
    </Dialog>
  );
}
