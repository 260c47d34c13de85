// The form that proposes a relationship, or its renewal.

import { useState } from "preact/hooks";
import { api, newKey } from "../api/client.ts";
import { addressOf, domainOf, type Profile } from "../api/types.ts";
import { DAY_MS } from "../durations.ts";
import { MICROS_PER_DOLLAR } from "../settings/agents/usage.ts";
import { Note } from "../settings/layout.tsx";
import { handleOf, myDomain } from "../state/addresses.ts";
import { fromLocalInput, toLocalInput } from "../text/time.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Check, Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { PersonPicker } from "../ui/person-picker.tsx";
import { CLASSES, classLabel } from "../ui/protection.tsx";
import type { Relationship } from "./graph.ts";

const DEFAULT_LIFETIME_MS = 90 * DAY_MS;

const LISTS = [
  { name: "task_types", label: "Types of task", usual: "general" },
  { name: "resources", label: "Resources", usual: "" },
  { name: "tools", label: "Tools", usual: "" },
] as const;

/** `unit` is how many of the server's units make one of the form's. */
const LIMITS = [
  { name: "max_concurrent", label: "Tasks at a time", usual: 10, unit: 1, max: 10_000 },
  { name: "max_duration_seconds", label: "Hours to a deadline", usual: 168, unit: 3600, max: 8784 },
  { name: "max_tokens", label: "Tokens for a task", usual: 200_000, unit: 1, max: 1e12 },
  { name: "max_spend_micros", label: "US dollars for a task", usual: 2, unit: MICROS_PER_DOLLAR, max: 1e6 },
] as const;

const POWERS = [
  { value: "assign", label: "Tasks within a scope are queued without asking" },
  { value: "none", label: "Only record who answers to whom" },
];

type ProposalProps = { renews?: Relationship; hosts?: string[]; onChange: () => void };

export const openProposal = (props: ProposalProps) => openDialog((close) => <Proposal {...props} onClose={close} />);

function Proposal({ renews, hosts = [], onChange, onClose }: ProposalProps & { onClose: () => void }) {
  const [chosen, setChosen] = useState<Profile[]>([]);
  const [power, setPower] = useState(renews && !renews.may_assign ? "none" : "assign");
  const agents = useLoad(() => api.get("/v1/agents"), []).data?.agents ?? [];
  const scope = renews?.may_assign;
  const lifetimeMs = renews ? Date.parse(renews.expires_at ?? "") - Date.parse(renews.proposed_at) : DEFAULT_LIFETIME_MS;

  const propose = async (field: Fields) => {
    const agent = field("agent").toLowerCase();
    const person = chosen[0] && addressOf(chosen[0]);
    const subordinate = renews?.subordinate.address ?? (agent ? person?.replace(/(\/[^@]*)?@/, () => `/${agent}@`) : person);
    const names = (name: string) =>
      field(name)
        .split(",")
        .flatMap((part) => part.trim() || []);
    const may_assign = {
      ...Object.fromEntries(LISTS.map(({ name }) => [name, names(name)])),
      ...Object.fromEntries(LIMITS.map(({ name, unit }) => [name, Math.round(Number(field(name)) * unit)])),
      data_classes: CLASSES.filter(field),
    };
    if (!subordinate) throw new Error("choose who is to take the tasks");
    // The server reads an empty list as its default, which is more than was asked for.
    if (power === "assign" && !(may_assign.data_classes.length && names("task_types").length)) {
      throw new Error("name at least one type of task, and one class of room");
    }
    const body = {
      key: newKey(),
      domain: renews ? domainOf(renews.relationship_id) : field("domain"),
      administrator: renews?.administrator.address ?? field("administrator"),
      subordinate,
      kind: renews?.kind,
      may_assign: power === "assign" ? may_assign : undefined,
      expires_at: fromLocalInput(field("expiry")),
    };
    await api.post("/v1/relationships", { body });
    onChange();
    onClose();
  };

  return (
    <Dialog wide title={renews ? `New terms for ${handleOf(renews.subordinate.address)}` : "Propose a relationship"} onClose={onClose}>
      <Form submitLabel="Propose" onSubmit={propose} onCancel={onClose}>
        {renews ? (
          <Note>Nothing changes until the new terms are accepted.</Note>
        ) : (
          <>
            <PersonPicker single label="Who takes the tasks" value={chosen} onChange={setChosen} exclude={[]} />
            <div class="side-by-side narrow">
              <Field label="Or their agent, by name">
                <input name="agent" maxLength={32} autocapitalize="none" />
              </Field>
              <Field label="Who assigns them">
                <select name="administrator">
                  <option value="">You</option>
                  {agents.map(({ handle }) => (
                    <option key={handle}>{handle}</option>
                  ))}
                </select>
              </Field>
              {hosts.length > 0 && (
                <Field label="In the rooms of">
                  <select name="domain">
                    {[myDomain(), ...hosts].map((domain) => (
                      <option key={domain}>{domain}</option>
                    ))}
                  </select>
                </Field>
              )}
            </div>
          </>
        )}
        <Choices label="What it allows" value={power} options={POWERS} onChange={setPower} />
        {power === "assign" && (
          <>
            <div class="side-by-side narrow">
              {LISTS.map(({ name, label, usual }) => (
                <Field key={name} label={label}>
                  <input name={name} autocapitalize="none" defaultValue={scope?.[name]?.join(", ") ?? usual} />
                </Field>
              ))}
            </div>
            <p class="hint">
              What a task may name, with commas between. A final * stands for any ending. Naming something gives nobody access to it.
            </p>
            <fieldset>
              <legend class="field-label">In rooms that are</legend>
              <div class="cluster">
                {CLASSES.map((name) => (
                  <Check key={name} name={name} checked={(scope?.data_classes ?? ["c1"]).includes(name)}>
                    {classLabel(name)}
                  </Check>
                ))}
              </div>
            </fieldset>
            <div class="side-by-side narrow">
              {LIMITS.map(({ name, label, usual, unit, max }) => (
                <Field key={name} label={label}>
                  <input
                    name={name}
                    type="number"
                    required
                    min={1 / unit}
                    max={max}
                    step={unit === 1 ? 1 : "any"}
                    defaultValue={scope?.[name] ? scope[name] / unit : usual}
                  />
                </Field>
              ))}
            </div>
          </>
        )}
        <Field label="Expires" hint="A relationship lasts a year at most. Either end can leave it at any time.">
          <input name="expiry" type="datetime-local" required max="9998-12-31T23:59" defaultValue={toLocalInput(Date.now() + lifetimeMs)} />
        </Field>
      </Form>
    </Dialog>
  );
}
