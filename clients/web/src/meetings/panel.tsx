// The panel beside a meeting's messages.

import {
  Armchair,
  CalendarClock,
  CalendarPlus,
  CircleStop,
  ClipboardList,
  Gavel,
  Lightbulb,
  Link,
  ListTodo,
  UserPlus,
  Vote,
} from "lucide-preact";
import { type Room, seqOf } from "../api/types.ts";
import { openAddPeople } from "../chat/panels.tsx";
import { MINUTE_MS } from "../durations.ts";
import { conversationId, draftOf } from "../state/drafts.ts";
import { canWrite, isRemote } from "../state/rooms.ts";
import { formatDuration, formatSpan } from "../text/time.ts";
import { Button } from "../ui/button.tsx";
import { Menu } from "../ui/menu.tsx";
import { Panel } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { copyText } from "../ui/toast.tsx";
import { confirmEnd, openActionItem, openDecision, openPassChair, openRound, openVote } from "./dialogs.tsx";
import { openMinutes, saveInvitation } from "./documents.tsx";
import { Floor } from "./floor.tsx";
import { Outcome } from "./outcome.tsx";
import { Part, PersonRow } from "./parts.tsx";
import { IdeaForm, Ideas, RoundCard } from "./round.tsx";
import { openReschedule } from "./schedule.tsx";
import { act, canRun, type InMeeting, meetingOf, useNow } from "./state.ts";
import { VoteCard } from "./vote.tsx";

const CLOSING_SOON_MS = 5 * MINUTE_MS;

export function MeetingPanel({ room, onClose }: { room: Room; onClose: () => void }) {
  const load = meetingOf(room);
  return (
    <Panel title="Meeting" onClose={onClose} actions={load.data && canRun(room) && <ChairMenu room={room} meeting={load.data} />}>
      <Loaded of={load}>
        {(meeting) => (
          <>
            <Overview room={room} meeting={meeting} />
            {canWrite(room) && meeting.lobby.length > 0 && <Lobby room={room} meeting={meeting} />}
            <Agenda room={room} meeting={meeting} />
            {canWrite(room) && <Floor room={room} meeting={meeting} />}
            <Questions room={room} meeting={meeting} />
            <Outcomes room={room} meeting={meeting} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function ChairMenu({ room, meeting }: InMeeting) {
  const items = [
    { label: "Invite people", icon: UserPlus, onSelect: () => openAddPeople(room) },
    { label: "Change time or agenda", icon: CalendarClock, onSelect: () => openReschedule({ room, meeting }) },
    { label: "Pass the chair on", icon: Armchair, onSelect: () => openPassChair({ room, meeting }) },
    { label: "End the meeting", icon: CircleStop, danger: true, onSelect: () => confirmEnd(room) },
  ];
  return <Menu label="Manage the meeting" trigger="Manage" triggerClass="button small" items={items} />;
}

function Overview({ room, meeting }: InMeeting) {
  const running = canWrite(room);
  return (
    <div class="meeting-part">
      <div class="cluster">
        <strong class="grow">{formatSpan(meeting.start, meeting.end)}</strong>
        {running ? <Countdown room={room} meeting={meeting} /> : <span class="badge">Ended</span>}
      </div>
      <ul class="meeting-people">
        <PersonRow person={meeting.chair}>
          <span class="badge accent">Chair</span>
        </PersonRow>
      </ul>
      {meeting.since && <p class="hint">You came after it was set up, so earlier brainstorms, votes and decisions are not shown.</p>}
      <div class="cluster">
        {running && (
          <>
            {!isRemote(room) && (
              <Button small icon={Link} onClick={() => copyText(meeting.link, "Link copied. Whoever is not invited waits in the lobby.")}>
                Copy link
              </Button>
            )}
            <Button small icon={CalendarPlus} onClick={() => saveInvitation(room)}>
              Add to calendar
            </Button>
          </>
        )}
        <Button small icon={ClipboardList} variant={running ? undefined : "primary"} onClick={() => openMinutes(room)}>
          Minutes
        </Button>
      </div>
    </div>
  );
}

function Countdown({ room, meeting }: InMeeting) {
  const now = useNow();
  const untilStart = Date.parse(meeting.start) - now;
  if (untilStart > 0) return <span class="badge">Starts in {formatDuration(untilStart)}</span>;
  // A meeting that was reopened after its end has no expiry.
  if (!room.expires_at) return <span class="badge warning">Reopened</span>;
  const left = Date.parse(room.expires_at) - now;
  return <span class={`badge ${left < CLOSING_SOON_MS ? "warning" : "success"}`}>{formatDuration(left)} left</span>;
}

function Lobby({ room, meeting }: InMeeting) {
  return (
    <Part title="Lobby">
      <ul class="meeting-people">
        {meeting.lobby.map((person) => (
          <PersonRow key={person.person_id} person={person}>
            {canRun(room) && (
              <>
                <Button
                  small
                  variant="primary"
                  aria-label={`Admit @${person.handle}`}
                  onClick={act(room, { type: "member.add", subject: person.person_id })}
                >
                  Admit
                </Button>
                <Button
                  small
                  aria-label={`Turn away @${person.handle}`}
                  onClick={act(room, { type: "member.remove", subject: person.person_id })}
                >
                  Turn away
                </Button>
              </>
            )}
          </PersonRow>
        ))}
      </ul>
    </Part>
  );
}

function Agenda({ room, meeting }: InMeeting) {
  const { agenda, item: current } = meeting;
  const runs = canRun(room);
  const moveTo = (item: number) => act(room, { type: "meeting.advance", content: { item } });
  const next = runs && current < agenda.length && (
    <Button small variant="quiet" onClick={moveTo(current + 1)}>
      {current ? "Next item" : "Start the first item"}
    </Button>
  );
  const write = runs && !agenda.length && (
    <Button small variant="quiet" onClick={() => openReschedule({ room, meeting })}>
      Write one
    </Button>
  );
  return (
    <Part title="Agenda" actions={next || write}>
      {!agenda.length && <p class="muted">There is no agenda.</p>}
      <ol class="agenda">
        {agenda.map((title, index) => {
          const line = [
            <span key="number" class="agenda-number">
              {index + 1}
            </span>,
            <bdi key="title">{title}</bdi>,
          ];
          return (
            <li key={index} aria-current={index + 1 === current && canWrite(room) ? "step" : undefined}>
              {runs ? (
                <button type="button" title="Move to this item" onClick={moveTo(index + 1)}>
                  {line}
                </button>
              ) : (
                <div>{line}</div>
              )}
            </li>
          );
        })}
      </ol>
    </Part>
  );
}

/** What is open or holds an unsent idea, and the latest of each kind. The others are in the timeline and the minutes. */
function Questions({ room, meeting }: InMeeting) {
  const votes = meeting.votes.filter((vote) => vote.open || vote === meeting.votes.at(-1));
  const rounds = meeting.rounds.filter((round) => round === meeting.rounds.at(-1) || draftOf(conversationId(room.room_id, round.event_id)));
  const shown = [...rounds, ...votes].sort((a, b) => seqOf(b.event_id) - seqOf(a.event_id));
  if (!shown.length && !canRun(room)) return null;
  return (
    <Part title="Brainstorms and votes">
      {canRun(room) && (
        <div class="cluster">
          <Button small icon={Lightbulb} disabled={meeting.rounds.at(-1)?.open} onClick={() => openRound(room)}>
            Start a brainstorm
          </Button>
          <Button small icon={Vote} onClick={() => openVote(room)}>
            Call a vote
          </Button>
        </div>
      )}
      {shown.map((asked) =>
        "question" in asked ? (
          <VoteCard key={asked.event_id} room={room} vote={asked} />
        ) : (
          <RoundCard key={asked.event_id} room={room} round={asked}>
            <Ideas room={room} round={asked} />
            <IdeaForm room={room} round={asked} />
          </RoundCard>
        ),
      )}
    </Part>
  );
}

function Outcomes({ room, meeting: { decisions, action_items } }: InMeeting) {
  return (
    <Part title="Decisions and action items">
      {canRun(room) && (
        <div class="cluster">
          <Button small icon={Gavel} onClick={() => openDecision(room)}>
            Record a decision
          </Button>
          <Button small icon={ListTodo} onClick={() => openActionItem(room)}>
            Add an action item
          </Button>
        </div>
      )}
      {!canRun(room) && !decisions.length && !action_items.length && <p class="muted">None have been recorded.</p>}
      {decisions.map((decision) => (
        <Outcome key={decision.event_id} room={room} kind="decision" outcome={decision} />
      ))}
      {action_items.map((item) => (
        <Outcome key={item.event_id} room={room} kind="action item" outcome={item} />
      ))}
    </Part>
  );
}
