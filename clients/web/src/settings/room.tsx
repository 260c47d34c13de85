// A room's settings. The server decides what is allowed; this leaves out what its default policy refuses.

import { Archive, ArchiveRestore, Trash2 } from "lucide-preact";
import { submit } from "../api/client.ts";
import type { Room } from "../api/types.ts";
import { RoomRetention } from "../legal/retention.tsx";
import { roomPath } from "../routes.ts";
import { Sharing } from "../sharing/settings.tsx";
import { Ownership } from "../sharing/transfer.tsx";
import { refreshRoom, titleOf } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { Button } from "../ui/button.tsx";
import { confirmAction, Dialog, openDialog } from "../ui/dialog.tsx";
import { Field, type Fields, Form } from "../ui/form.tsx";
import { Section } from "../ui/page.tsx";
import { protectionOf } from "../ui/protection.tsx";
import { attempt } from "../ui/toast.tsx";
import { Facts, Item, PersonById, TabbedPage } from "./layout.tsx";
import { General } from "./room-general.tsx";
import { Members } from "./room-members.tsx";

export function RoomSettings({ room, path }: { room: Room; path: string[] }) {
  const general = (
    <>
      <General room={room} />
      <RoomRetention room={room} />
      {room.role === "owner" && <Lifecycle room={room} />}
    </>
  );
  const tabs = [
    { name: "", label: "General", content: general },
    { name: "members", label: "Members", count: room.member_count, content: <Members room={room} /> },
    { name: "sharing", label: "Sharing", content: <Sharing room={room} /> },
    {
      name: "governance",
      label: "Governance",
      content: (
        <>
          <Governance room={room} />
          <Ownership room={room} />
        </>
      ),
    },
  ];
  const back = (
    <a class="button small" href={roomPath(room.room_id)}>
      Back to the {room.kind === "meeting" ? "meeting" : "room"}
    </a>
  );
  return (
    <TabbedPage title={`Settings of ${titleOf(room)}`} base={`${roomPath(room.room_id)}/settings`} path={path} tabs={tabs} actions={back} />
  );
}

function Governance({ room }: { room: Room }) {
  const { approvers, recoverers, transfer_threshold, recovery_threshold } = room.governance;
  const facts = {
    Approvers: approvers.map((id) => <PersonById key={id} id={id} />),
    "To transfer it": `${transfer_threshold} of ${approvers.length} must agree`,
    "To recover it": recoverers && `${recovery_threshold} of ${recoverers.length} must agree`,
    "Hosted by": room.owner_domain,
    Protection: `${protectionOf(room).label}. ${protectionOf(room).hint}`,
    ID: <code>{room.room_id}</code>,
  };
  return (
    <Section
      title="Governance"
      description="Who must agree to move the room to another domain, or to recover it. It is set when the room is created, and anew when it moves."
    >
      <div class="card">
        <Facts of={facts} />
      </div>
    </Section>
  );
}

function Lifecycle({ room }: { room: Room }) {
  const archived = room.state === "archived";
  const archive = () =>
    confirmAction({
      title: `Archive ${room.name}?`,
      body: "Members can still read and search it, but nobody can write. An owner can unarchive it.",
      label: "Archive",
      action: () => submit(room.room_id, { type: "room.archive" }),
    });
  const toggle = (
    <Button small onClick={archived ? () => attempt(submit(room.room_id, { type: "room.unarchive" })) : archive}>
      {archived ? "Unarchive" : "Archive"}
    </Button>
  );
  const remove = (
    <Button small variant="danger" onClick={() => openDialog((close) => <DeleteRoom room={room} onClose={close} />)}>
      Delete
    </Button>
  );
  return (
    <Section title="Archive or delete">
      <ul class="rows">
        <Item icon={archived ? ArchiveRestore : Archive} title={archived ? "Unarchive it" : "Archive it"} actions={toggle}>
          {archived ? "Members can write again. An expiry that has passed is removed." : "It becomes read-only. Nothing is lost."}
        </Item>
        <Item icon={Trash2} title="Delete it" actions={remove}>
          Every message is erased, for everyone.
        </Item>
      </ul>
    </Section>
  );
}

function DeleteRoom({ room, onClose }: { room: Room; onClose: () => void }) {
  const remove = async (field: Fields) => {
    if (field("word").toLowerCase() !== "delete") throw new Error("type the word “delete” to go ahead");
    await submit(room.room_id, { type: "room.delete" });
    onClose();
    navigate("/");
    await refreshRoom(room.room_id);
  };
  return (
    <Dialog title={`Delete ${room.name}?`} onClose={onClose}>
      <Form submitLabel="Delete for everyone" danger onSubmit={remove} onCancel={onClose}>
        <p class="muted">Every message is erased. This cannot be undone, and it cannot reach backups or copies that people have made.</p>
        <Field label="Type “delete” to confirm">
          <input name="word" required autocomplete="off" />
        </Field>
      </Form>
    </Dialog>
  );
}
