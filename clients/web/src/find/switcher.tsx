import { TextSearch } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Room } from "../api/types.ts";
import { roomPath } from "../routes.ts";
import { enterDM } from "../shell/create.tsx";
import { byActivity, hasNews } from "../shell/sections.ts";
import { partnersOf, rooms, titleOf } from "../state/rooms.ts";
import { navigate } from "../state/router.ts";
import { myId } from "../state/session.ts";
import { fold } from "../text/plain.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { type Option, useOptions } from "../ui/options.tsx";
import { personOption, usePeople } from "../ui/person-picker.tsx";
import { RoomIcon, RoomName } from "../ui/room.tsx";
import { attempt } from "../ui/toast.tsx";

const MAX_ROOMS = 8;
const MAX_PEOPLE = 4;

export const openSwitcher = () => openDialog((close) => <Switcher onClose={close} />);

/** Names that start with the text come first, then rooms with news, then the most lately active. */
function matchingRooms(text: string) {
  const wanted = fold(text.trim().replace(/^[#@]/, ""));
  const position = (room: Room) => fold([titleOf(room), ...partnersOf(room).map(({ handle }) => handle)].join(" ")).indexOf(wanted);
  const rank = (room: Room) => (position(room) === 0 ? 0 : 2) + (hasNews(room) ? 0 : 1);
  return [...rooms.value.values()].filter((room) => position(room) >= 0).sort((a, b) => rank(a) - rank(b) || byActivity(a, b));
}

function Switcher({ onClose }: { onClose: () => void }) {
  const [text, setText] = useState("");
  const go = (path: string) => () => {
    onClose();
    navigate(path);
  };
  const found = matchingRooms(text).slice(0, MAX_ROOMS);
  const listed = new Set([myId(), ...found.map(partnersOf).flatMap((partners) => (partners.length === 1 ? partners[0]?.person_id : []))]);
  const people = usePeople(text).people.filter((person) => !listed.has(person.person_id));

  const options: Option[] = [
    ...found.map((room) => ({
      id: room.room_id,
      choose: go(roomPath(room.room_id)),
      content: (
        <>
          <RoomIcon room={room} />
          <RoomName room={room} />
          {room.unread > 0 && <span class="count">{room.unread}</span>}
        </>
      ),
    })),
    ...people.slice(0, MAX_PEOPLE).map((person) => personOption(person, () => attempt(enterDM([person]).then(onClose)))),
  ];
  if (text.trim()) {
    const content = (
      <>
        <span class="room-icon">
          <TextSearch />
        </span>
        <span class="truncate">Search messages for “{text}”</span>
      </>
    );
    options.push({ id: "search", choose: go(`/search?${new URLSearchParams({ q: text })}`), content });
  }
  const { list, combobox, handleKey } = useOptions("Matches", options);

  return (
    <Dialog title="Jump to" onClose={onClose}>
      <div class="stack tight">
        <input
          {...combobox}
          aria-label="Room or person"
          placeholder="Room or person"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={handleKey}
        />
        {list}
      </div>
    </Dialog>
  );
}
