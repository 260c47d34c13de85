// A room as it looks to someone who is not in it.

import { DoorOpen, Hourglass, Lock, MailOpen } from "lucide-preact";
import { api, nullIfMissing, submit } from "../api/client.ts";
import type { Room } from "../api/types.ts";
import { joinRoom } from "../find/browse.tsx";
import { SharedNotice } from "../screens.tsx";
import { describeSharing } from "../sharing/marks.tsx";
import { outbox } from "../state/outbox.ts";
import { isHalted, isRemote, partnersOf, refreshRoom, titleOf } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { plural } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Page } from "../ui/page.tsx";
import { PersonLabel } from "../ui/person.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { attempt } from "../ui/toast.tsx";
import { Pending } from "./message.tsx";

export async function leaveRoom(roomId: string) {
  await submit(roomId, { type: "member.leave" });
  navigate("/");
  await refreshRoom(roomId);
}

/** `listed` is the room if one is invited to it or waiting for it. */
export function Outside({ roomId, listed }: { roomId: string; listed?: Room }) {
  const describe = () => api.get("/v1/rooms/{room}", { room: roomId }).catch(nullIfMissing);
  const described = useLoad(async () => listed ?? describe(), [listed]);
  const unsent = outbox.value.filter((item) => item.roomId === roomId);
  return (
    <Page title={(described.data && titleOf(described.data)) || "Room"}>
      <Loaded of={described}>
        {(room) =>
          room && room.membership !== "banned" ? (
            <Door room={room} />
          ) : (
            <Empty icon={Lock} title="You cannot see this room">
              You are not a member of it, or it does not exist any more.
            </Empty>
          )
        }
      </Loaded>
      {listed && isRemote(listed) && <SharedNotice room={listed} />}
      {unsent.map((item) => (
        <Pending key={item.submission.key} item={item} />
      ))}
    </Page>
  );
}

function Door({ room }: { room: Room }) {
  const leave = (label: string) => <Button onClick={() => attempt(leaveRoom(room.room_id))}>{label}</Button>;
  if (room.membership === "waiting") {
    return (
      <Empty icon={Hourglass} title="You are in the lobby" actions={leave("Leave the lobby")}>
        The meeting opens here when the chair lets you in.
      </Empty>
    );
  }
  const invited = room.membership === "invited";
  const actions = (
    <>
      <Button variant="primary" onClick={() => attempt(joinRoom(room.room_id))}>
        {invited ? "Accept" : "Join"}
      </Button>
      {invited && leave("Decline")}
    </>
  );
  return (
    <Empty
      icon={invited ? MailOpen : DoorOpen}
      title={invited ? `You are invited to this ${room.kind === "dm" ? "conversation" : room.kind}` : "Join to read and write"}
      actions={!isHalted(room) && actions}
    >
      {room.kind === "dm"
        ? partnersOf(room).map((person) => <PersonLabel key={person.person_id} person={person} />)
        : plural(room.member_count, "member")}
      {room.topic && " · "}
      <bdi>{room.topic}</bdi>
      {room.invited_by && room.kind !== "dm" && (
        <>
          {" · invited by "}
          <PersonLabel person={room.invited_by} />
        </>
      )}
      {isRemote(room) && (
        <span class="banner warning invitation">{describeSharing(room)} What you write is kept there, under its policies.</span>
      )}
    </Empty>
  );
}
