// Moving a room to a partner, and naming who may recover it. Both take the passkeys of its approvers.

import { Circle, CircleCheck, CircleDot, Vote } from "lucide-preact";
import { useState } from "preact/hooks";
import { api } from "../api/client.ts";
import { domainOf, isAgent, type Room, type Schemas } from "../api/types.ts";
import { Item } from "../settings/layout.tsx";
import { canWrite, isRemote, refreshRoom } from "../state/rooms.ts";
import { myId, self } from "../state/session.ts";
import { formatDateTime, listOf, visibleText } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction, Dialog, openDialog } from "../ui/dialog.tsx";
import { Check, Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { PersonLabel } from "../ui/person.tsx";
import { Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import { AnswerOffer, RecoverButton, SucceedButton, vote } from "./ownership.tsx";
import { usePartnersFor, useSharing } from "./state.ts";

export function Ownership({ room }: { room: Room }) {
  const sharing = useSharing(room);
  const linked = usePartnersFor(room)?.map(({ domain }) => domain);
  const partners = room.partners?.filter((domain) => linked?.includes(domain)) ?? [];
  const hostIsLost = isRemote(room) && linked?.includes(room.owner_domain) === false && room.standing !== "tombstoned";
  const decides = canWrite(room) && !isRemote(room) && room.governance.approvers.includes(myId());
  const closing = (close: () => void) => () => {
    close();
    sharing.reload();
  };
  const move = decides && !room.transfer && partners.length > 0 && (
    <Button onClick={() => openDialog((close) => <Move room={room} partners={partners} onClose={closing(close)} />)}>Move the room</Button>
  );
  return (
    <Loaded of={sharing}>
      {({ motions, guests, recoverers }) => {
        const candidates = guests.filter((guest) => guest.membership === "joined" && !isAgent(guest));
        const name = decides && candidates.length + recoverers.length > 0 && (
          <Button onClick={() => openDialog((close) => <Recoverers room={room} guests={candidates} onClose={closing(close)} />)}>
            Name recoverers
          </Button>
        );
        return (
          <>
            {motions.length > 0 && (
              <Motions motions={motions} withdraw={decides && !room.transfer && (() => attempt(callOff(room).then(sharing.reload)))} />
            )}
            <Section
              title="Move to a partner"
              description="The room keeps its address, its members and its record, and a partner that has guests in it becomes its host."
              actions={move}
            >
              {room.transfer && <Progress room={room} transfer={room.transfer} decides={decides} />}
            </Section>
            <Section
              title="Recovery"
              description={`Guests from one partner may take the room over if ${room.owner_domain} is lost for good. Without them, members can only start a successor.`}
              actions={name}
            >
              {recoverers.length > 0 && (
                <ul class="rows" aria-label="Recoverers">
                  {recoverers.map((person) => (
                    <li key={person.person_id}>
                      <PersonLabel person={person} />
                    </li>
                  ))}
                </ul>
              )}
              {hostIsLost && (
                <div class="cluster">
                  <RecoverButton room={room} />
                  <SucceedButton room={room} />
                </div>
              )}
            </Section>
          </>
        );
      }}
    </Loaded>
  );
}

const callOff = ({ room_id: room }: Room) => api.delete("/v1/rooms/{room}/transfer", { room }).then(() => refreshRoom(room));

function Motions({ motions, withdraw }: { motions: Schemas["Motion"][]; withdraw: false | (() => void) }) {
  return (
    <Section
      title="Waiting for approvals"
      description="Another approver agrees by asking for exactly the same below."
      actions={withdraw && <Button onClick={withdraw}>Withdraw</Button>}
    >
      <ul class="rows">
        {motions.map(({ summary, approvals, needed, expires_at }) => (
          <Item key={summary} icon={Vote} title={<bdi>{visibleText(summary)}</bdi>}>
            {approvals.length} of {needed}: {listOf(approvals.map(({ handle }) => `@${handle}`))}.{" "}
            {expires_at && `It lapses on ${formatDateTime(expires_at)}.`}
          </Item>
        ))}
      </ul>
    </Section>
  );
}

function Progress({ room, transfer, decides }: { room: Room; transfer: Schemas["Transfer"]; decides: boolean }) {
  const { to, history, consented, phase } = transfer;
  const steps = [
    `The approvers agree to move it to ${to}, ${history ? "with its whole history" : "without its earlier history"}`,
    `Someone at ${to} accepts it`,
    `${to} copies and verifies it`,
    "It pauses for a moment, and changes hands",
  ];
  const current = phase !== "proposed" ? 3 : consented ? 2 : 1;
  const askToCallOff = () =>
    confirmAction({
      title: "Call off the move?",
      body: `The room stays here. ${to} keeps any history that has reached it.`,
      label: "Call it off",
      action: () => callOff(room),
    });
  return (
    <div class="card stack">
      <ol class="stack tight steps" aria-label="Progress">
        {steps.map((step, index) => (
          <li key={step} aria-current={index === current ? "step" : undefined}>
            {index < current ? <CircleCheck role="img" aria-label="Done" /> : index === current ? <CircleDot /> : <Circle />}
            {step}
          </li>
        ))}
      </ol>
      {decides && (
        <div>
          <Button small onClick={askToCallOff}>
            Call off
          </Button>
        </div>
      )}
      {to === self.value.domain && !consented && (
        <div class="cluster">
          <AnswerOffer offer={{ ...room, transfer }} />
        </div>
      )}
    </div>
  );
}

function Move({ room, partners, onClose }: { room: Room; partners: string[]; onClose: () => void }) {
  const [history, setHistory] = useState<"seen" | "whole">("seen");
  const propose = (field: Fields) => {
    const body = { to: field("to"), history: history === "whole" };
    return vote(room, () => api.post("/v1/rooms/{room}/transfer", { room: room.room_id, body })).then(onClose);
  };
  return (
    <Dialog title={`Move ${room.name} to a partner`} onClose={onClose}>
      <Form submitLabel="Agree to move it" onSubmit={propose} onCancel={onClose}>
        <Field label="New host">
          <select name="to">
            {partners.map((domain) => (
              <option key={domain}>{domain}</option>
            ))}
          </select>
        </Field>
        <Choices
          label="What it gets"
          value={history}
          onChange={setHistory}
          options={[
            { value: "seen", label: "Only what its members have seen" },
            { value: "whole", label: "The whole history", hint: "Also what was said before its people joined. This cannot be taken back." },
          ]}
        />
        <p class="muted">
          Once it accepts, its policies rule the room, and everyone from {room.owner_domain} is a guest there, with no role. Nothing is
          deleted here.
        </p>
      </Form>
    </Dialog>
  );
}

function Recoverers({ room, guests, onClose }: { room: Room; guests: Schemas["Guest"][]; onClose: () => void }) {
  const name = async (field: Fields) => {
    const recoverers = guests.map(({ person_id }) => person_id).filter(field);
    if (new Set(recoverers.map(domainOf)).size > 1) throw new Error("choose guests from one partner");
    await vote(room, () => api.post("/v1/rooms/{room}/heir", { room: room.room_id, body: { recoverers } }));
    onClose();
  };
  return (
    <Dialog title="Name recoverers" onClose={onClose}>
      <Form submitLabel="Agree to these" onSubmit={name} onCancel={onClose}>
        <fieldset>
          <legend class="field-label">Guests, all from one partner</legend>
          {guests.map((guest) => (
            <Check key={guest.person_id} name={guest.person_id} checked={room.governance.recoverers?.includes(guest.person_id)}>
              <PersonLabel person={guest} />
            </Check>
          ))}
        </fieldset>
        <p class="muted">
          If {room.governance.recovery_threshold} of them agree, their domain becomes the host without {room.owner_domain}. Choose nobody to
          withdraw that.
        </p>
      </Form>
    </Dialog>
  );
}
