// The line above every screen that says why a guest's rooms have gone.

import { History } from "lucide-preact";
import { useState } from "preact/hooks";
import { lostRooms } from "../state/rooms.ts";
import { myId } from "../state/session.ts";
import { plural } from "../text/plain.ts";

export function LostNotice() {
  const key = `parley-lost-${myId()}`;
  const [dismissedUntil, setDismissedUntil] = useState(Number(localStorage.getItem(key)));
  const lost = lostRooms.value.filter(({ time }) => Date.parse(time) > dismissedUntil);
  const latest = lost.at(-1);
  if (!latest) return null;
  const dismiss = () => {
    localStorage.setItem(key, String(Date.parse(latest.time)));
    setDismissedUntil(Date.parse(latest.time));
  };
  const explain = (host: string) =>
    `${host} was restored from a backup, which ended your access to ${plural(lost.filter((room) => room.host === host).length, "room")} there.`;
  return (
    <div class="offline">
      <History />
      <span>{[...new Set(lost.map(({ host }) => host))].map(explain).join(" ")} Ask to be invited again.</span>
      <button type="button" class="link" onClick={dismiss}>
        Dismiss
      </button>
    </div>
  );
}
