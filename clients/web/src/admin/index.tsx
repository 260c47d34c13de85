// Administration. It shows people, devices and decisions, and never what anyone wrote.

import { EyeOff, ShieldOff } from "lucide-preact";
import { DomainRetention } from "../legal/retention.tsx";
import { A2AAdmin } from "../screens.tsx";
import { Note, TabbedPage } from "../settings/layout.tsx";
import { Partners } from "../sharing/admin/index.tsx";
import { refreshSelf, self } from "../state/session.ts";
import { useLoad } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { AgentSwitch } from "./agents.tsx";
import { AuditLog } from "./audit.tsx";
import { Invitations } from "./invitations.tsx";
import { OwnerlessRooms } from "./ownerless.tsx";
import { People } from "./people.tsx";
import { Security } from "./security.tsx";
import { Status } from "./status.tsx";
import "./admin.css";

const TITLE = "Administration";

const noContent = (
  <Note icon={EyeOff}>
    Administering gives no access to content. You read only the rooms that you are a member of, and the audit log holds no message text.
    Taking over an account with a recovery link signs its person out, and is in the log.
  </Note>
);

export function Admin({ path }: { path: string[] }) {
  // Roles change without an event, so the ones that this browser remembers may be out of date.
  const current = useLoad(() => refreshSelf().then(() => true), []);
  const { roles } = self.value.person;
  const audit = { name: "audit", label: "Audit log", content: <AuditLog /> };
  if (roles.includes("admin")) {
    const tabs = [
      { name: "", label: "People", content: <People /> },
      { name: "invitations", label: "Invitations", content: <Invitations /> },
      { name: "rooms", label: "Rooms", content: <OwnerlessRooms /> },
      { name: "agents", label: "Agents", content: <AgentSwitch /> },
      { name: "partners", label: "Partners", content: <Partners /> },
      { name: "a2a", label: "A2A", content: <A2AAdmin /> },
      { name: "retention", label: "Retention", content: <DomainRetention /> },
      { name: "security", label: "Security", content: <Security /> },
      audit,
      { name: "status", label: "Server", content: <Status /> },
    ];
    return <TabbedPage title={TITLE} base="/admin" path={path} tabs={tabs} footer={noContent} />;
  }
  return (
    <Page title={TITLE}>
      {roles.includes("auditor") ? (
        [audit.content, noContent]
      ) : (
        <Loaded of={current}>
          {() => (
            <Empty icon={ShieldOff} title="This is for administrators and auditors">
              You have neither role. An administrator can give you one.
            </Empty>
          )}
        </Loaded>
      )}
    </Page>
  );
}
