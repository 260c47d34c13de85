// The dialogs that start a room, a DM or a meeting.

import { useState } from "preact/hooks";
import { api, newKey } from "../api/client.ts";
import { classOf } from "../api/sealing.ts";
import type { Profile, Room } from "../api/types.ts";
import { roomPath } from "../routes.ts";
import { NewMeeting } from "../screens.tsx";
import { acceptRoom } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { Choices, Field, type Fields, Form } from "../ui/form.tsx";
import { PersonPicker } from "../ui/person-picker.tsx";
import { ProtectionChoice } from "../ui/protection.tsx";

export const openNewRoom = () => openDialog((close) => <NewRoom onClose={close} />);
export const openNewDM = () => openDialog((close) => <NewDM onClose={close} />);
export const openNewMeeting = () => openDialog((close) => <NewMeeting onClose={close} />);

/** Goes to a room that the server has just described. */
export function enterRoom(room: Room) {
  acceptRoom(room);
  navigate(roomPath(room.room_id));
}

export async function enterDM(people: Profile[], protection: Room["class"] = "c1") {
  const body = { people: people.map((person) => person.person_id), class: protection };
  enterRoom(asAsked(await api.post("/v1/dms", { body }), protection));
}

/** A server could answer with a room that it can read. */
export function asAsked(room: Room, protection: Room["class"]) {
  if (classOf(room.room_id) !== protection) throw new Error("the server did not give the room the protection that you chose");
  return room;
}

function NewRoom({ onClose }: { onClose: () => void }) {
  const [key] = useState(newKey);
  const [visibility, setVisibility] = useState<Room["visibility"]>("private");
  const [history, setHistory] = useState<Room["history"]>("from_join");
  const [protection, setProtection] = useState<Room["class"]>("c1");
  const managed = protection === "c1";
  const create = async (field: Fields) => {
    const body = { key, name: field("name"), topic: field("topic"), class: protection, visibility, history: managed ? history : undefined };
    const room = asAsked(await api.post("/v1/rooms", { body }), protection);
    onClose();
    enterRoom(room);
  };
  return (
    <Dialog title="New room" onClose={onClose}>
      <Form submitLabel="Create room" onSubmit={create} onCancel={onClose}>
        <Field label="Name">
          <input name="name" required autocomplete="off" dir="auto" placeholder="launch-plan" />
        </Field>
        <Field label="Topic (optional)">
          <input name="topic" autocomplete="off" dir="auto" placeholder="What is it for?" />
        </Field>
        <Choices
          label="Who can join"
          value={visibility}
          onChange={setVisibility}
          options={[
            { value: "private", label: "Private", hint: "Only people whom a member adds." },
            { value: "open", label: "Open", hint: "Anyone in your organisation can find and join it." },
          ]}
        />
        <ProtectionChoice value={protection} onChange={setProtection} />
        {managed ? (
          <Choices
            label="What new members can read"
            value={history}
            onChange={setHistory}
            options={[
              { value: "from_join", label: "Messages from when they join" },
              { value: "shared", label: "Earlier messages too" },
            ]}
          />
        ) : (
          <p class="hint">New members read from when they join. The server sees the name, the topic and who is a member.</p>
        )}
      </Form>
    </Dialog>
  );
}

function NewDM({ onClose }: { onClose: () => void }) {
  const [people, setPeople] = useState<Profile[]>([]);
  const [protection, setProtection] = useState<Room["class"]>("c1");
  const start = async () => {
    if (!people.length) throw new Error("choose at least one person");
    await enterDM(people, protection);
    onClose();
  };
  return (
    <Dialog title="New direct message" onClose={onClose}>
      <Form submitLabel="Start conversation" onSubmit={start} onCancel={onClose}>
        <PersonPicker label="To" value={people} onChange={setPeople} />
        <ProtectionChoice value={protection} onChange={setProtection} />
      </Form>
    </Dialog>
  );
}
