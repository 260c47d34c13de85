// An encrypted room's panel: what its class protects and, if it is sealed, every device that holds its keys.

import { useState } from "preact/hooks";
import type { Keyholders } from "../../../../mls/machine/host.ts";
import { submit } from "../api/client.ts";
import { classOf, withMember } from "../api/sealing.ts";
import type { Room, RoomEvent } from "../api/types.ts";
import { describeProvider } from "../chat/encrypted.tsx";
import { Note } from "../settings/layout.tsx";
import { canWrite } from "../state/rooms.ts";
import { plural, visibleText } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Check, Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Panel } from "../ui/page.tsx";
import { protectionOf } from "../ui/protection.tsx";
import { Loaded } from "../ui/states.tsx";
import { Device, SafetyNumber } from "./device.tsx";

const LOCAL = "local";

export function EncryptionPanel({ room, onClose }: { room: Room; onClose: () => void }) {
  const { Icon, label, hint } = protectionOf(room);
  return (
    <Panel title="Encryption" onClose={onClose}>
      <div class="panel-body encryption">
        <Note icon={Icon}>
          <strong>{label}.</strong> {hint}
        </Note>
        {classOf(room.room_id) === "c3" && <Keys room={room} />}
        <section>
          <h3>What servers still see</h3>
          <p class="hint">
            The room’s name, topic and members. Who types, writes and reads, when, and roughly how much. Which message is answered, edited,
            reacted to, pinned or deleted, and which agents are called on.
          </p>
          <p class="hint">
            This page comes from your server, so you trust whoever runs it not to alter the page. The command line does not.
          </p>
        </section>
      </div>
    </Panel>
  );
}

function Keys({ room }: { room: Room }) {
  const { room_id } = room;
  const load = () =>
    withMember(async (member) => {
      // The list then shows who would read the next message. If the room refuses a change, it still shows who holds keys.
      if (canWrite(room)) await member.settle(room_id).catch(() => {});
      return member.keyholders(room_id);
    });
  const reloadOn = (event: RoomEvent) => event.room_id === room_id && /^(sealed|member)\./.test(event.type);
  return <Loaded of={useLoad(load, [room_id], { reloadOn })}>{(keys) => <Holders room={room} keys={keys} />}</Loaded>;
}

function Holders({ room, keys: { devices, own, providers, room_number } }: { room: Room; keys: Keyholders }) {
  const change = () => openDialog((close) => <AgentRule room={room} providers={providers} onClose={close} />);
  return (
    <>
      <section>
        <h3>{plural(devices.length, "device holds", "devices hold")} the keys</h3>
        <p class="hint">
          To be sure that a device is someone’s, have them read you its safety number from their own screen, in person or on a call.
        </p>
        {[...Map.groupBy(devices, ({ address }) => address)].map(([address, theirs]) => (
          <div key={address} class="keyholder">
            <h4>{visibleText(address)}</h4>
            <ul class="rows" aria-label={`Devices of ${address}`}>
              {theirs.map((device) => (
                <Device key={device.device_id} device={device} own={device.device_id === own} />
              ))}
            </ul>
          </div>
        ))}
      </section>
      {room_number && (
        <section>
          <h3>The room’s number</h3>
          <p class="hint">Members who see the same number see the same devices. It changes whenever the keys do.</p>
          <SafetyNumber label="Room number" digits={room_number} />
        </section>
      )}
      <section>
        <div class="cluster">
          <h3 class="grow">Agents</h3>
          {(room.role === "owner" || room.kind === "dm") && canWrite(room) && (
            <Button small onClick={change}>
              Change the rule
            </Button>
          )}
        </div>
        <p class="hint">
          {providers.length ? `Only agents that use ${providers.map(describeProvider).join(" or ")}.` : "People only: no agent can join."}
        </p>
      </section>
    </>
  );
}

function AgentRule({ room, providers, onClose }: { room: Room; providers: string[]; onClose: () => void }) {
  const hosts = providers.filter((provider) => provider !== LOCAL);
  const [rule, setRule] = useState(hosts.length ? "named" : providers.length ? LOCAL : "people");
  const save = async (field: Fields) => {
    const named = field("hosts")
      .toLowerCase()
      .split(/[\s,;]+/)
      .filter(Boolean);
    if (rule === "named" && !named.length) throw new Error("name at least one provider");
    const allowed = rule === "people" ? [] : rule === LOCAL || field(LOCAL) ? [...named, LOCAL] : named;
    await submit(room.room_id, { type: "sealed.agents", content: { providers: [...new Set(allowed)] } });
    onClose();
  };
  return (
    <Dialog title="Agents in this room" onClose={onClose}>
      <Form submitLabel="Save" onSubmit={save} onCancel={onClose}>
        <p class="muted">An agent shows what it reads to its model’s provider. Every member is told of a change to this rule.</p>
        <Choices
          label="Who can be a member"
          value={rule}
          onChange={setRule}
          options={[
            { value: "people", label: "People only" },
            { value: LOCAL, label: "Also agents with local models", hint: "The model runs on the agent’s own machine." },
            { value: "named", label: "Also agents of named providers" },
          ]}
        />
        {rule === "named" && (
          <>
            <Field label="Providers" hint="The host names of their APIs, separated by commas.">
              <input name="hosts" autocomplete="off" spellcheck={false} placeholder="api.example.com" defaultValue={hosts.join(", ")} />
            </Field>
            <Check name={LOCAL} checked={providers.includes(LOCAL)}>
              Local models too
            </Check>
          </>
        )}
      </Form>
    </Dialog>
  );
}
