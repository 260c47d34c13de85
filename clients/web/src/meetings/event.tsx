// The timeline's rows for a meeting's events.

import { Armchair, CalendarClock, Gavel, Info, Lightbulb, ListOrdered, ListTodo, type LucideIcon, Mic, Vote } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { UNREADABLE } from "../../../../mls/machine/minuted.ts";
import { bodyOf, type Room, type RoomEvent, type Schemas } from "../api/types.ts";
import { Notice } from "../chat/notice.tsx";
import { roomPath } from "../routes.ts";
import { excerpt, plural } from "../text/plain.ts";
import { formatSpan } from "../text/time.ts";
import { PersonLabel } from "../ui/person.tsx";
import { describeMode } from "./floor.tsx";
import { Outcome } from "./outcome.tsx";
import { Ideas, RoundCard } from "./round.tsx";
import { meetingOf } from "./state.ts";
import { leaders, VoteCard } from "./vote.tsx";

type Row = { icon: LucideIcon; words: ComponentChildren; card?: ComponentChildren };

export function MeetingEvent({ room, event }: { room: Room; event: RoomEvent }) {
  const { icon, words, card } = rowOf(room, event);
  return (
    <>
      <Notice icon={icon} event={event}>
        {words}
      </Notice>
      {card && <div class="meeting-row">{card}</div>}
    </>
  );
}

const quoted = (text: string) => <q dir="auto">{excerpt(text, 80)}</q>;

function rowOf(room: Room, event: RoomEvent): Row {
  const { type, event_id, content = {}, subject_profile, deleted } = event;
  const subject = subject_profile ? <PersonLabel person={subject_profile} /> : "someone";
  const body = event.unreadable ? UNREADABLE : bodyOf(event);
  const opening = ({ event_id: id }: { event_id: string }) => id === (event.target ?? event_id);
  switch (type) {
    case "meeting.schedule": {
      const { start, end, agenda } = content as Schemas["Schedule"];
      const items = agenda?.length ? `, with ${plural(agenda.length, "agenda item")}` : "";
      return { icon: CalendarClock, words: `scheduled the meeting for ${formatSpan(start, end)}${items}` };
    }
    case "meeting.chair":
      return { icon: Armchair, words: ["passed the chair to ", subject] };
    case "meeting.advance":
      // The agenda may have been rewritten since, so only the number is certain.
      return { icon: ListOrdered, words: `moved to item ${content.item} of the agenda` };
    case "meeting.decision":
      return {
        icon: Gavel,
        words: `recorded a decision${deleted ? ", since deleted" : ""}`,
        card: !deleted && <Outcome room={room} kind="decision" outcome={{ event_id, body }} />,
      };
    case "meeting.action_item": {
      const outcome = { ...(content as Schemas["ActionItemContent"]), event_id, body, assignee: subject_profile };
      return {
        icon: ListTodo,
        words: `added an action item${deleted ? ", since deleted" : ""}`,
        card: !deleted && <Outcome room={room} kind="action item" outcome={outcome} />,
      };
    }
    case "floor.mode": {
      const mode = describeMode(content.mode);
      return { icon: Mic, words: `switched to ${mode?.label.toLowerCase()}: ${mode?.hint.toLowerCase().slice(0, -1)}` };
    }
    case "floor.grant":
      return { icon: Mic, words: ["gave the floor to ", subject] };
    case "round.open": {
      const round = meetingOf(room).data?.rounds.find(opening);
      const card = round && (
        <RoundCard room={room} round={round}>
          {round.open ? (
            <a class="button small to-panel" href={roomPath(room.room_id, { panel: "meeting" })}>
              Add an idea
            </a>
          ) : (
            <Ideas room={room} round={round} />
          )}
        </RoundCard>
      );
      return { icon: Lightbulb, words: "started a brainstorm", card };
    }
    case "round.close":
      return {
        icon: Lightbulb,
        words: (
          <>
            closed the brainstorm, which <a href={roomPath(room.room_id, { at: event.target })}>revealed its ideas</a>
          </>
        ),
      };
    case "vote.open": {
      const vote = meetingOf(room).data?.votes.find(opening);
      return { icon: Vote, words: "called a vote", card: vote && <VoteCard room={room} vote={vote} /> };
    }
    case "vote.close": {
      const vote = meetingOf(room).data?.votes.find(opening);
      return { icon: Vote, words: ["closed the vote", vote && !vote.open && [" on ", quoted(vote.question), ": ", result(vote)]] };
    }
    default:
      return { icon: Info, words: `made a change (${type})` };
  }
}

function result(vote: Schemas["Vote"]) {
  const [first, ...tied] = leaders(vote);
  if (!first) return "nobody voted";
  return tied.length ? "a tie" : [quoted(first.text), ` came first, with ${plural(first.voters.length, "vote")}`];
}
