// One person's account, and what an administrator can do to it.

import { ChevronLeft, LifeBuoy, Mail, ScrollText, Shield, UserX } from "lucide-preact";
import { api } from "../api/client.ts";
import { AccountFacts, DOMAIN_ROLES, type Person } from "../settings/account.tsx";
import { Devices } from "../settings/devices.tsx";
import { Item, Note, SecretLink } from "../settings/layout.tsx";
import { withApproval } from "../settings/step-up.tsx";
import { myId, refreshSelf } from "../state/session.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction, Dialog, openDialog } from "../ui/dialog.tsx";
import { Check, Field, type Fields, Form } from "../ui/form.tsx";
import { useAction, useLoad } from "../ui/hooks.ts";
import { Section } from "../ui/page.tsx";
import { Avatar, PersonLabel } from "../ui/person.tsx";
import { Alert, Loaded } from "../ui/states.tsx";
import { Readmit } from "./readmit.tsx";

type ChangeProps = { person: Person; onChanged: () => void };

async function findPerson(handle: string, after?: string): Promise<Person> {
  const { people, next } = await api.get("/v1/admin/people", { q: handle, after });
  const found = people.find((person) => person.handle === handle);
  if (!found && !next) throw new Error("nobody has that handle");
  return found ?? findPerson(handle, next);
}

export function PersonPage({ handle }: { handle: string }) {
  const found = useLoad(() => findPerson(handle), [handle]);
  return (
    <Loaded of={found}>
      {(person) => (
        <>
          <div class="stack">
            <div class="person-header">
              <a class="icon-button" href="/admin" aria-label="All people">
                <ChevronLeft />
              </a>
              <Avatar person={person} size="large" />
              <h2 class="grow">
                <PersonLabel person={person} /> {person.offboarded_at && <span class="badge danger">Offboarded</span>}
              </h2>
              <a class="button small" href={`/admin/audit?person=${handle}`}>
                <ScrollText />
                Activity
              </a>
            </div>
            <AccountFacts person={person} />
          </div>
          {!person.offboarded_at && (
            <Actions person={person} onChanged={person.person_id === myId() ? () => refreshSelf().then(found.reload) : found.reload} />
          )}
          <Devices
            key={person.offboarded_at}
            title="Devices"
            load={() => api.get("/v1/admin/people/{person}/harnesses", { person: person.person_id })}
          >
            Revoking one signs it out at once.
          </Devices>
        </>
      )}
    </Loaded>
  );
}

function Actions({ person, onChanged }: ChangeProps) {
  const id = { person: person.person_id };
  const recover = useAction(async () => {
    const link = await withApproval(() => api.post("/v1/admin/people/{person}/recovery", id));
    openDialog((close) => (
      <Dialog title={`Recovery link for @${person.handle}`} onClose={close}>
        <div class="form">
          <SecretLink {...link} />
          <Note tone="warning">Whoever opens it can take over this account, so make sure who is asking. Its use is in the audit log.</Note>
        </div>
      </Dialog>
    ));
  });
  const offboard = () =>
    confirmAction({
      title: `Offboard @${person.handle}?`,
      body: "Their devices, passkeys, roles and memberships end at once. What they wrote stays. This cannot be undone, and the handle is never reused.",
      label: "Offboard",
      action: () => withApproval(() => api.post("/v1/admin/people/{person}/offboard", id)).then(onChanged),
    });
  const opens = (label: string, Change: typeof Roles) => (
    <Button small onClick={() => openDialog((close) => <Change person={person} onChanged={onChanged} onClose={close} />)}>
      {label}
    </Button>
  );
  const recoverButton = (
    <Button small busy={recover.busy} onClick={() => recover.run()}>
      Make a link
    </Button>
  );
  const offboardButton = (
    <Button small variant="danger" onClick={offboard}>
      Offboard
    </Button>
  );
  const builtIn = person.sign_in === "passkey";
  return (
    <Section title="Manage">
      <Alert>{recover.error}</Alert>
      <ul class="rows">
        {person.awaits_readmission && <Readmit person={person} onDone={onChanged} />}
        <Item icon={Shield} title="Roles" actions={opens("Change roles", Roles)}>
          Needs your passkey.
        </Item>
        <Item icon={Mail} title="E-mail" actions={builtIn && opens("Change address", Email)}>
          {builtIn ? "An address is a label, and opens nothing." : "It comes from the company’s provider. Change it there."}
        </Item>
        <Item icon={LifeBuoy} title="Recovery" actions={recoverButton}>
          For someone who has lost every passkey. Using the link replaces them, and signs out all their devices.
        </Item>
        <Item icon={UserX} title="Offboarding" actions={offboardButton}>
          Ends their access for good.
        </Item>
      </ul>
    </Section>
  );
}

function Roles({ person, onChanged, onClose }: ChangeProps & { onClose: () => void }) {
  const all = Object.keys(DOMAIN_ROLES) as Person["roles"];
  const save = async (field: Fields) => {
    const roles = all.filter((role) => field(role));
    if (all.some((role) => roles.includes(role) !== person.roles.includes(role))) {
      await withApproval(() => api.put("/v1/admin/people/{person}/roles", { person: person.person_id, body: { roles } }));
    }
    onClose();
    onChanged();
  };
  return (
    <Dialog title={`Roles of @${person.handle}`} onClose={onClose}>
      <Form submitLabel="Save" onSubmit={save} onCancel={onClose}>
        <p class="muted">Only the legal role gives access to messages, and only by an export.</p>
        <fieldset aria-label="Roles">
          {all.map((role) => (
            <Check key={role} name={role} checked={person.roles.includes(role)}>
              {DOMAIN_ROLES[role].label}
              <span class="hint">{DOMAIN_ROLES[role].hint}</span>
            </Check>
          ))}
        </fieldset>
      </Form>
    </Dialog>
  );
}

function Email({ person, onChanged, onClose }: ChangeProps & { onClose: () => void }) {
  const save = async (field: Fields) => {
    await api.put("/v1/admin/people/{person}/email", { person: person.person_id, body: { email: field("email") } });
    onClose();
    onChanged();
  };
  return (
    <Dialog title={`E-mail of @${person.handle}`} onClose={onClose}>
      <Form submitLabel="Save" onSubmit={save} onCancel={onClose}>
        <Field label="New address" hint="The old one stays in their history.">
          <input name="email" type="email" required autocomplete="off" />
        </Field>
      </Form>
    </Dialog>
  );
}
