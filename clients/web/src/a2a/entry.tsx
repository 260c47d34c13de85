// Adding or changing an entry of the registry.

import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { withApproval } from "../settings/step-up.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";

type Agent = Schemas["OutsideStanding"];
type Scheme = Agent["scheme"];

export const SCHEMES: Record<Scheme, string> = {
  none: "None",
  bearer: "Bearer token",
  api_key: "API key",
  oauth: "OAuth client",
  mtls: "Client certificate",
};

export const openEntry = (onChange: () => void, agent?: Agent) =>
  openDialog((close) => <Entry agent={agent} onChange={onChange} onClose={close} />);

/** Takes one JWK or a set, and lets no private key leave the page. */
function keysIn(text: string) {
  if (!text) return [];
  try {
    const parsed = JSON.parse(text);
    const keys: { kty?: string; d?: string }[] = parsed.keys ?? [parsed];
    if (keys.every(({ kty, d }) => kty && !d)) return keys.map((key) => ({ jwk: JSON.stringify(key) }));
  } catch {}
  throw new Error("the card’s keys must be a public JWK, or a set of them");
}

function Entry({ agent, onChange, onClose }: { agent?: Agent; onChange: () => void; onClose: () => void }) {
  const [scheme, setScheme] = useState<Scheme | "">(agent ? "" : "none");
  const save = async (field: Fields) => {
    const name = agent?.name ?? field("name");
    if (!agent && (await api.get("/v1/admin/outside-agents")).agents.some((other) => other.name === name)) {
      throw new Error(`there is an outside agent named ${name} already`);
    }
    const body = {
      card_url: field("card_url"),
      endpoint: field("endpoint"),
      audience: field("audience"),
      description: field("description"),
      owner: field("owner"),
      contact: field("contact"),
      rollover: field("rollover"),
      review_by: field("review_by") ? new Date(field("review_by")).toISOString() : undefined,
      file_origins: field("file_origins")
        .split(/[\s,]+/)
        .filter(Boolean),
      keys: keysIn(field("keys")),
      credential: scheme ? { scheme, secret: field("secret"), client_id: field("client_id"), token_url: field("token_url") } : undefined,
    };
    await withApproval(() => api.put("/v1/admin/outside-agents/{name}", { name, body }));
    onChange();
    onClose();
  };
  const line = (name: string, label: string, value?: string, hint?: string) => (
    <Field label={label} hint={hint}>
      <input name={name} defaultValue={value} autoComplete="off" />
    </Field>
  );
  const keys = agent?.keys?.length ? `{"keys": [${agent.keys.map(({ jwk }) => jwk).join(",\n")}]}` : "";
  return (
    <Dialog title={agent ? agent.name : "Add an outside agent"} onClose={onClose}>
      <Form submitLabel={agent?.status === "suspended" ? "Resume" : "Save"} onSubmit={save} onCancel={onClose}>
        {!agent && line("name", "Name", "", "What members call it, in lower-case letters and digits.")}
        <Field label="Card URL">
          <input name="card_url" type="url" defaultValue={agent?.card_url} required />
        </Field>
        {line("description", "What it is for", agent?.description)}
        <Field label="Card keys" hint="A public JWK, or a set. Get them from whoever runs it, by another way than its card.">
          <textarea name="keys" rows={2} spellcheck={false} defaultValue={keys} />
        </Field>
        <Field label="Credential">
          <select value={scheme} onChange={({ currentTarget }) => setScheme(currentTarget.value as Scheme)}>
            {agent && <option value="">Keep the present one</option>}
            {Object.entries(SCHEMES).map(([value, label]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        {scheme === "oauth" && [line("client_id", "Client ID"), line("token_url", "Token URL")]}
        {scheme && scheme !== "none" && (
          <Field
            label={scheme === "mtls" ? "Certificate and key, as PEM" : "Secret"}
            hint="It is shown only to the endpoint, and never here again."
          >
            {scheme === "mtls" ? (
              <textarea name="secret" rows={3} spellcheck={false} autoComplete="off" required />
            ) : (
              <input name="secret" type="password" autoComplete="off" required />
            )}
          </Field>
        )}
        <details open={agent?.status === "review_due"}>
          <summary>Contacts, review and origins</summary>
          <div class="form">
            {line("owner", "Run by", agent?.owner)}
            {line("contact", "Incident contact", agent?.contact)}
            {line("rollover", "Who may announce a new key", agent?.rollover)}
            <Field label="Review by" hint="It is not called after this. By default, in a year.">
              <input name="review_by" type="date" defaultValue={agent?.status === "review_due" ? "" : agent?.review_by?.slice(0, 10)} />
            </Field>
            {line("endpoint", "Endpoint", agent?.endpoint, "The one origin that is called. By default, the card’s.")}
            {line("file_origins", "Other origins for its files", agent?.file_origins?.join(" "))}
            {line("audience", "OAuth audience", agent?.audience, "By default, the URL of its interface.")}
          </div>
        </details>
      </Form>
    </Dialog>
  );
}
