import { api, reasonOf } from "../api/client.ts";
import { Facts, usePolled } from "../settings/layout.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Alert, Loaded } from "../ui/states.tsx";
import { Activity, Checkup } from "./monitor.tsx";

const WITNESSING = { unwitnessed: "None", witnessed: "Up to date", degraded_audit: "Late", audit_hold: "Sensitive requests are held" };

export function Status() {
  return (
    <>
      <Checkup />
      <Activity />
      <Server />
    </>
  );
}

function Server() {
  const status = usePolled(() => api.get("/v1/admin/status"));
  const audit = usePolled(() => api.get("/v1/audit/witnesses")).data;
  const server = useLoad(() => api.get("/v1/server"), []).data;
  return (
    <Section title="Server" description="As it is running now.">
      <Alert>{status.data && !!status.error && `These figures are out of date. ${reasonOf(status.error)}`}</Alert>
      <Loaded of={status}>
        {(now) => {
          const figures = {
            "Open connections": now.sockets,
            "Entries in the log": now.log_position,
            "Not yet indexed": now.search_backlog,
            "Deletions not yet erased": now.purge_backlog,
          };
          const facts = {
            Domain: server?.domain,
            Address: server?.origin,
            Release: now.release,
            Database: now.database === "sqlite" ? "SQLite" : "PostgreSQL",
            Durability: Object.entries(now.durability)
              .toSorted()
              .map(([name, value]) => (
                <div key={name}>
                  <code>
                    {name} = {value}
                  </code>
                </div>
              )),
            "Sign-in": server && (server.oidc ? "The company’s provider, with passkeys" : "Passkeys"),
            Approvals: server && !server.independent_boundary_proven && "Checked in the server’s own process",
            "Audit witnesses": audit && WITNESSING[audit.state] + (audit.cause ? `: ${audit.cause}` : ""),
            "Policy revision": <code>{now.policy_revision}</code>,
          };
          return (
            <>
              <dl class="side-by-side figures">
                {Object.entries(figures).map(([name, figure]) => (
                  <div key={name} class="card">
                    <dt class="hint">{name}</dt>
                    <dd>{figure.toLocaleString()}</dd>
                  </div>
                ))}
              </dl>
              <div class="card">
                <Facts of={facts} />
              </div>
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}
