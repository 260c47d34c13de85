// The line above a meeting's composer: whether the reader can speak, and what waits for them.

import { ClipboardList, DoorOpen, Lightbulb, ListOrdered, Mic, MicOff, Vote } from "lucide-preact";
import type { Room } from "../api/types.ts";
import { roomPath } from "../routes.ts";
import { canWrite } from "../state/rooms.ts";
import { excerpt, plural } from "../text/plain.ts";
import { Button } from "../ui/button.tsx";
import { openMinutes } from "./documents.tsx";
import { HandButton } from "./floor.tsx";
import { canRun, type InMeeting, isMe, type Meeting, useFollowedMeeting } from "./state.ts";

export function MeetingNotice({ room }: { room: Room }) {
  const meeting = useFollowedMeeting(room);
  if (!meeting) return null;
  if (!canWrite(room)) {
    return (
      <div class="meeting-cues">
        <Button small icon={ClipboardList} onClick={() => openMinutes(room)}>
          Read the minutes
        </Button>
      </div>
    );
  }
  const { mode, holder } = meeting.floor;
  const speaks = mode === "open" || isMe(holder) || isMe(meeting.chair);
  return (
    <>
      <Cues room={room} meeting={meeting} />
      <div class={mode === "open" ? "visually-hidden" : `floor-notice ${isMe(holder) ? "success" : speaks ? "" : "warning"}`}>
        {speaks ? <Mic /> : <MicOff />}
        <p class="grow" role="status">
          {standing(meeting)}
        </p>
        {mode !== "open" && (isMe(holder) || !speaks) && <HandButton room={room} meeting={meeting} />}
      </div>
    </>
  );
}

function standing({ chair, floor: { mode, holder, hands } }: Meeting) {
  if (mode === "open") return "The floor is open.";
  if (isMe(holder)) return mode === "round_robin" ? "It is your turn. Send one message, or pass." : "You have the floor.";
  const who = holder ? `@${holder.handle}` : "nobody";
  const state = mode === "round_robin" ? `it is ${who}’s turn` : `${who} has the floor`;
  if (isMe(chair)) return `As chair you can always speak; ${state}.${hands.length ? ` ${plural(hands.length, "hand")} raised.` : ""}`;
  const next = mode === "round_robin" ? "Everyone gets one message, in turn." : "The chair decides who speaks.";
  return `You cannot send yet: ${state}. ${hands.some(isMe) ? "Your hand is up." : next}`;
}

/** Leads to the panel, and says what there needs the reader. It is always one line, so the messages above keep their place. */
function Cues({ room, meeting: { lobby, rounds, votes, agenda, item } }: InMeeting) {
  const unanswered = votes.some(({ open, options }) => open && !options.some(({ voters }) => voters.some(isMe)));
  const cues = [
    canRun(room) && lobby.length > 0 && { Icon: DoorOpen, text: `${lobby.length} waiting in the lobby` },
    rounds.at(-1)?.open && { Icon: Lightbulb, text: "A brainstorm is open" },
    unanswered && { Icon: Vote, text: "You have not voted" },
  ].filter((cue) => !!cue);
  if (!cues.length) cues.push({ Icon: ListOrdered, text: item ? `${item}. ${excerpt(agenda[item - 1] ?? "", 32)}` : "Agenda" });
  return (
    <div class="meeting-cues to-panel" aria-live="polite">
      {cues.map(({ Icon, text }) => (
        <a key={text} class="button small" href={roomPath(room.room_id, { panel: "meeting" })}>
          <Icon />
          {text}
        </a>
      ))}
    </div>
  );
}
