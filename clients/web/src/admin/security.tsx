// The company's directory, and the domain's keys.

import { Contact, Copy, KeyRound } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { Facts, Item } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { formatDateTime } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction } from "../ui/dialog.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { attempt, copyText } from "../ui/toast.tsx";

export function Security() {
  return (
    <>
      <Directory />
      <Keys />
    </>
  );
}

function Directory() {
  const state = useLoad(() => api.get("/v1/admin/provisioning"), []);
  const [token, setToken] = useState<string>();
  const show = (issued?: string) => {
    setToken(issued);
    state.reload();
  };
  const start = () => attempt(withApproval(() => api.post("/v1/admin/provisioning")).then((started) => show(started.token)));
  const stop = () =>
    confirmAction({
      title: "End the directory’s token?",
      body: "Nobody’s access changes, and those who leave the company are no longer offboarded.",
      label: "End the token",
      action: () => api.delete("/v1/admin/provisioning").then(() => show()),
    });
  return (
    <Section title="Directory" description="Okta, Entra ID or another SCIM directory can admit and offboard people.">
      <Loaded of={state}>
        {({ on, url, users, accounts, groups }) => {
          const action = (
            <Button small variant={on ? "danger" : "primary"} onClick={on ? stop : start}>
              {on ? "Turn off" : "Make a token"}
            </Button>
          );
          return (
            <>
              <ul class="rows">
                <Item icon={Contact} title={on ? "Provisioning is on" : "Provisioning is off"} actions={action}>
                  People: {users}, of whom {accounts} have an account. Groups: {groups}.
                </Item>
              </ul>
              {on && (
                <div class="card stack">
                  <Facts of={{ "SCIM URL": <code>{url}</code> }} />
                  {token ? (
                    <div class="secret-link">
                      <input readOnly aria-label="SCIM token" value={token} onFocus={(event) => event.currentTarget.select()} />
                      <Button icon={Copy} onClick={() => copyText(token)}>
                        Copy token
                      </Button>
                      <p class="hint">It is not shown again. Whoever holds it can offboard people for good.</p>
                    </div>
                  ) : (
                    <div>
                      <Button small onClick={start}>
                        Replace the token
                      </Button>
                    </div>
                  )}
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}

const KEYS: Record<Schemas["KeyGeneration"]["kind"], string> = {
  domain: "Domain key",
  receipt: "Receipts",
  audit: "Audit checkpoints",
  approval: "Approvals",
  lease: "Leases",
  export: "Exports",
  token: "Tokens",
  room: "Messages and files",
};

function Keys() {
  const list = useLoad(() => api.get("/v1/admin/keys"), []);
  const rotate = (kind: keyof typeof KEYS) =>
    attempt(withApproval(() => api.post("/v1/admin/keys/rotate", { body: { kind } })).then(list.reload));
  return (
    <Section title="Keys" description="A rotation signs nobody out, and what the old key signed before it still verifies.">
      <Loaded of={list}>
        {({ keys, custody }) => (
          <ul class="rows">
            {keys.map(({ kind, rotated_at }) => {
              const action = (
                <Button small onClick={() => rotate(kind)}>
                  Rotate
                </Button>
              );
              return (
                <Item key={kind} icon={KeyRound} title={KEYS[kind]} actions={action}>
                  {rotated_at ? `Rotated ${formatDateTime(rotated_at)}.` : "Never rotated."}
                  {kind === "domain" &&
                    ` It is in ${custody === "kms" ? "a KMS" : "a file"}, and the others rotate with it. Afterwards, copy the key file again for restores.`}
                </Item>
              );
            })}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}
