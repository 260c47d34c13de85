import { LogOut } from "lucide-preact";
import { api } from "../api/client.ts";
import { confirmSignOut } from "../shell/sidebar.tsx";
import { self, setSelf } from "../state/session.ts";
import { Button } from "../ui/button.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { toast } from "../ui/toast.tsx";
import { AccountFacts } from "./account.tsx";

export function Profile() {
  const { person } = self.value;
  const rename = async (field: Fields) => {
    if (field("name") !== person.name) await setSelf(await api.put("/v1/me", { body: { name: field("name") } }));
    toast("Saved");
  };
  const signOut = (
    <Button icon={LogOut} onClick={confirmSignOut}>
      Sign out
    </Button>
  );
  return (
    <>
      <Section title="Profile">
        <Form submitLabel="Save" onSubmit={rename}>
          <Field label="Display name" hint={`It is always shown with your handle, @${person.handle}, which cannot be changed.`}>
            <input name="name" required autocomplete="name" dir="auto" defaultValue={person.name} />
          </Field>
        </Form>
      </Section>
      <Section title="Account" description="An administrator changes your roles and your address." actions={signOut}>
        <AccountFacts person={person} />
      </Section>
    </>
  );
}
