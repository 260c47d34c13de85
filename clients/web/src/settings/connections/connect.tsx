// Connecting an account: choosing its access, approving that, and consenting at the provider.

import { ExternalLink } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { api, reasonOf } from "../../api/client.ts";
import type { Schemas } from "../../api/types.ts";
import { pause } from "../../durations.ts";
import { Dialog } from "../../ui/dialog.tsx";
import { Check, Choices, Field, type Fields, Form } from "../../ui/form.tsx";
import { Alert } from "../../ui/states.tsx";
import { toast } from "../../ui/toast.tsx";
import { Facts } from "../layout.tsx";
import { withApproval } from "../step-up.tsx";

type Method = Schemas["Connection"]["method"];
type Attempt = Schemas["ConnectionAttempt"];

export const METHODS: Record<Method, { label: string; hint: string }> = {
  oauth: { label: "Sign-in", hint: "You go to the provider, and come back here." },
  device: { label: "Device code", hint: "You type a code at the provider, on any machine." },
  api_key: { label: "API key", hint: "You paste a key that you have made there." },
};

/** The page at /connect/PROVIDER adds the address that the provider came back with. */
const KEY = "parley-connecting";
const SLOW_DOWN_MS = 5000;

async function finish(body: Schemas["ConnectionAnswer"]) {
  const progress = await api.post("/v1/connections", { body });
  if (progress.connection) toast(`Connected ${progress.connection.account}`);
  return progress;
}

export async function finishAfterRedirect() {
  const { ticket, redirect } = JSON.parse(sessionStorage.getItem(KEY) ?? "{}") as Partial<Schemas["ConnectionAnswer"]>;
  sessionStorage.removeItem(KEY);
  if (ticket && redirect) await finish({ ticket, redirect });
}

type ConnectProps = { provider: Schemas["Provider"]; connection?: Schemas["Connection"]; onConnected: () => void; onClose: () => void };

export function Connect({ provider, connection, onConnected, onClose }: ConnectProps) {
  const methods = provider.methods as Method[];
  const [method, setMethod] = useState(methods.find((offered) => offered === connection?.method) ?? methods[0] ?? "oauth");
  const [device, setDevice] = useState<Attempt>();
  const wanted = provider.actions.filter(({ action }) => connection?.method === "api_key" || !connection?.actions.includes(action));
  const done = () => {
    onConnected();
    onClose();
  };
  const start = async (field: Fields) => {
    const actions = wanted.map(({ action }) => action).filter(field);
    const body = { provider: provider.provider, method, actions, connection_id: connection?.connection_id };
    const attempt = await withApproval(() => api.post("/v1/connection-attempts", { body }));
    if (method === "device") return setDevice(attempt);
    if (method === "api_key") return finish({ ticket: attempt.ticket, api_key: field("key") }).then(done);
    const url = new URL(attempt.url ?? "");
    sessionStorage.setItem(KEY, JSON.stringify({ ticket: attempt.ticket, state: url.searchParams.get("state") }));
    location.assign(url);
  };
  return (
    <Dialog title={connection ? `${provider.title} · ${connection.account}` : `Connect ${provider.title}`} onClose={onClose}>
      {device ? (
        <DeviceCode attempt={device} service={provider.title} onConnected={done} />
      ) : (
        <Form submitLabel="Continue" onSubmit={start} onCancel={onClose}>
          {methods.length > 1 && (
            <Choices
              label="Connect by"
              value={method}
              onChange={setMethod}
              options={methods.map((value) => ({ value, ...METHODS[value] }))}
            />
          )}
          {method === "api_key" ? (
            <Field label="API key" hint="Give it only the access that your tasks need. It is never shown again.">
              <input name="key" type="password" autoComplete="off" required />
            </Field>
          ) : (
            wanted.length > 0 && (
              <fieldset class="choices">
                <legend class="field-label">What tasks will need to do</legend>
                {wanted.map(({ action, summary }) => (
                  <Check key={action} name={action}>
                    {summary}
                  </Check>
                ))}
                <p class="hint">
                  {provider.title} may grant more than you tick. Each task still needs your approval, and you can add access later.
                </p>
              </fieldset>
            )
          )}
        </Form>
      )}
    </Dialog>
  );
}

function DeviceCode({ attempt, service, onConnected }: { attempt: Attempt; service: string; onConnected: () => void }) {
  const [error, setError] = useState("");
  useEffect(() => {
    let interval = attempt.interval_ms ?? SLOW_DOWN_MS;
    let open = true;
    const poll = async () => {
      for (;;) {
        await pause(interval);
        if (!open) return;
        const progress = await finish({ ticket: attempt.ticket });
        if (progress.connection) return onConnected();
        if (progress.slow_down) interval += SLOW_DOWN_MS;
      }
    };
    poll().catch((failure) => setError(reasonOf(failure)));
    return () => {
      open = false;
    };
  }, [attempt]);
  return (
    <div class="form">
      <p>Type this code at {service}. This carries on by itself once you have.</p>
      <Facts of={{ Code: <code>{attempt.user_code}</code>, Page: attempt.url }} />
      <Alert>{error}</Alert>
      <div class="form-actions">
        <a class="button primary" href={attempt.url} target="_blank" rel="noreferrer">
          <ExternalLink />
          Open {service}
        </a>
      </div>
    </div>
  );
}
