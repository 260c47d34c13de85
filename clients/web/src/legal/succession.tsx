import { api } from "../api/client.ts";
import { withApproval } from "../settings/step-up.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { toast } from "../ui/toast.tsx";

export function Succession() {
  const nominate = async (field: Fields) => {
    const { handle } = await withApproval(() => api.put("/v1/legal/nominees/{person}", { person: field("handle").toLowerCase() }));
    toast(`An administrator can now give @${handle} the legal role`);
  };
  return (
    <Section title="The legal role" description="It takes two to give it to someone else: you nominate, and an administrator appoints.">
      <Form submitLabel="Nominate" onSubmit={nominate}>
        <Field label="Their handle">
          <input name="handle" required autocapitalize="none" autocomplete="off" spellcheck={false} />
        </Field>
      </Form>
    </Section>
  );
}
