// After a restore, nobody signs in until an administrator has readmitted them.

import { UserCheck } from "lucide-preact";
import { api } from "../api/client.ts";
import type { Person } from "../settings/account.tsx";
import { Item } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { Button } from "../ui/button.tsx";
import { attempt } from "../ui/toast.tsx";

export const AwaitingBadge = ({ person }: { person: Person }) =>
  person.awaits_readmission ? <span class="badge warning">Awaits readmission</span> : null;

/** Readmits one person or, without one, everyone who has no role. */
export function Readmit({ person, onDone }: { person?: Person; onDone: () => void }) {
  const body = person ? { people: [person.person_id] } : { all: true };
  const button = (
    <Button small onClick={() => attempt(withApproval(() => api.post("/v1/admin/readmissions", { body })).then(onDone))}>
      {person ? "Readmit" : "Readmit all without a role"}
    </Button>
  );
  return (
    <Item icon={UserCheck} title="The server was restored from a backup" actions={button}>
      {person
        ? "They cannot sign in until you readmit them. If they have lost a passkey since, make a recovery link instead."
        : "It does not know who has left since. Offboard those again, and then readmit the others."}
    </Item>
  );
}
