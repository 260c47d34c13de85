// The form that asks for an elevation.

import { X } from "lucide-preact";
import { useState } from "preact/hooks";
import { api, newKey } from "../api/client.ts";
import type { Schemas } from "../api/types.ts";
import { MINUTE_MS } from "../durations.ts";
import { sections } from "../shell/sections.ts";
import { self } from "../state/session.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";

type Action = Schemas["Elevatable"];

const MAX_RIGHTS = 20;

/** The usual and the longest life of each class, in minutes. */
const LIFETIMES = { ordinary: [480, 10_080], high_impact: [240, 1440], break_glass: [30, 60] } as const;

const URGENCIES = [
  { value: "usual", label: "People who have these rights", hint: "One of them, or two if an action is of high impact." },
  {
    value: "break_glass",
    label: "Break the glass",
    hint: "Two administrators or auditors. All are told at once, and it is reviewed afterwards.",
  },
];

export const openRequest = (actions: Action[]) => openDialog((close) => <Request actions={actions} onClose={close} />);

function Request({ actions, onClose }: { actions: Action[]; onClose: () => void }) {
  const [rights, setRights] = useState([{ key: newKey(), action: "" }]);
  const [urgency, setUrgency] = useState("usual");
  const devices = useLoad(() => api.get("/v1/me/harnesses"), []).data?.harnesses ?? [];
  const known = (action: string) => actions.find((other) => other.action === action);
  const least = rights.some(({ action }) => known(action)?.risk === "high_impact") ? "high_impact" : "ordinary";
  const risk = urgency === "break_glass" ? urgency : least;
  const [usual, longest] = LIFETIMES[risk];

  const request = async (field: Fields) => {
    const minutes = Number(field("minutes"));
    const body = {
      key: newKey(),
      rights: rights.map(({ key, action }) => ({ action, resource: field(key) })),
      reason: field("reason"),
      risk,
      max_uses: Number(field("uses")),
      harness_id: field("device"),
      expires_at: minutes === usual ? undefined : new Date(Date.now() + minutes * MINUTE_MS).toISOString(),
    } as const;
    await api.post("/v1/elevations", { body });
    onClose();
  };

  return (
    <Dialog wide title="Ask for an elevation" onClose={onClose}>
      <Form submitLabel="Ask" onSubmit={request} onCancel={onClose}>
        {rights.map(({ key, action }) => (
          <div key={key} class="wanted">
            <Field label="Action">
              <select
                required
                value={action}
                onChange={({ currentTarget }) =>
                  setRights(rights.map((right) => (right.key === key ? { key, action: currentTarget.value } : right)))
                }
              >
                <option value="">Choose an action</option>
                {actions.map(({ action, summary, on }) => (
                  <option key={action} value={action}>
                    {`${summary.replace(/^./, (first) => first.toUpperCase())} ${on === "domain" ? "the" : "a"} ${on}`}
                  </option>
                ))}
              </select>
            </Field>
            <Resource name={key} on={known(action)?.on} />
            {rights.length > 1 && (
              <IconButton icon={X} label="Leave this out" onClick={() => setRights(rights.filter((right) => right.key !== key))} />
            )}
          </div>
        ))}
        <div>
          <Button small disabled={rights.length >= MAX_RIGHTS} onClick={() => setRights([...rights, { key: newKey(), action: "" }])}>
            Add an action
          </Button>
        </div>
        <Field label="Reason" hint="Approvers and auditors see it.">
          <input name="reason" required maxLength={1000} />
        </Field>
        <Choices label="Who approves" value={urgency} options={URGENCIES} onChange={setUrgency} />
        <div class="wanted">
          <Field label="Uses in all">
            <input name="uses" type="number" required min={1} max={1000} defaultValue={1} />
          </Field>
          <Field label="Minutes from now">
            <input key={risk} name="minutes" type="number" required min={1} max={longest} defaultValue={usual} />
          </Field>
          <Field label="From the device">
            <select name="device">
              <option value="">This one</option>
              {devices
                .filter(
                  ({ harness_id, kind, revoked_at }) => !revoked_at && kind !== "agent" && harness_id !== self.value.harness.harness_id,
                )
                .map(({ harness_id, name }) => (
                  <option key={harness_id} value={harness_id}>
                    {name}
                  </option>
                ))}
            </select>
          </Field>
        </div>
      </Form>
    </Dialog>
  );
}

function Resource({ name, on }: { name: string; on?: Action["on"] }) {
  const { rooms, meetings, archived } = sections.value;
  if (on === "person") {
    return (
      <Field label="Their handle">
        <input name={name} required maxLength={33} autocapitalize="none" />
      </Field>
    );
  }
  return (
    on === "room" && (
      <Field label="Room">
        <select name={name} required>
          <option value="">Choose a room</option>
          {[...rooms, ...meetings, ...archived].map((room) => (
            <option key={room.room_id} value={room.room_id}>
              {room.name}
            </option>
          ))}
        </select>
      </Field>
    )
  );
}
