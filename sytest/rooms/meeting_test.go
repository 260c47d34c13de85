package rooms_test

import (
	"strings"
	"testing"
	"time"

	ics "github.com/arran4/golang-ical"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func (p person) schedule(name string, with ...person) spec.RoomID {
	p.t.Helper()
	start := time.Now().Truncate(time.Second)
	asked := spec.NewMeeting{Key: sdk.NewKey(), Name: name, Schedule: spec.Schedule{Start: start, End: start.Add(time.Hour), Agenda: []string{"Name", "Date"}}}
	for _, other := range with {
		asked.Invite = append(asked.Invite, other.id)
	}
	room := call(p, spec.CreateMeeting, body(asked)).RoomID
	equal(p.t, "a retry", call(p, spec.CreateMeeting, body(asked)).RoomID, room)
	for _, other := range with {
		other.do(room, spec.MemberJoin, nobody, nil)
	}
	return room
}

func (p person) meeting(room spec.RoomID) spec.Meeting {
	p.t.Helper()
	return call(p, spec.GetMeeting, spec.InRoom{Room: room})
}

func TestALinkLeadsOnlyToTheLobby(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.schedule("Launch", s.bob)
		s.alice.say(room, "opening")
		_, token, _ := strings.Cut(s.bob.meeting(room).Link, "#")
		enter := func(token string) error {
			return tryCall(s.carol, spec.EnterLobby, spec.ToRoom[spec.LobbyToken]{Room: room, Body: spec.LobbyToken{Token: token}})
		}
		refused(t, enter(""), spec.NotFound)
		refused(t, s.carol.try(room, spec.MemberKnock, nobody, nil), spec.InvalidRequest)
		require.NoError(t, enter(token))
		refused(t, s.carol.try(room, spec.MemberJoin, nobody, nil), spec.Forbidden)
		equal(t, "in the lobby", s.carol.surfaces(room, "opening"), nil)
		equal(t, "the lobby", s.alice.meeting(room).Lobby, []spec.Profile{s.carol.profile()})
		refused(t, s.bob.try(room, spec.MemberAdd, about(s.carol), nil), spec.Forbidden)
		s.alice.do(room, spec.MemberAdd, about(s.carol), nil)
		equal(t, "once admitted", rig.Messages(s.carol.history(room)), []string{"opening"})
		refused(t, s.alice.try(room, spec.RoomUpdate, nobody, spec.RoomChange{Visibility: spec.Open}), spec.InvalidRequest)
	})
}

func TestTheSequencerKeepsTheFloor(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob, carol := s.alice, s.bob, s.carol
		room := alice.schedule("Stand-up", bob, carol)
		refused(t, bob.try(room, spec.FloorSetMode, nobody, spec.FloorContent{Mode: spec.FloorChaired}), spec.Forbidden)
		alice.do(room, spec.FloorSetMode, nobody, spec.FloorContent{Mode: spec.FloorChaired})
		refused(t, bob.trySay(room, "me!"), spec.OutOfTurn)
		bob.do(room, spec.FloorRequest, nobody, nil)
		equal(t, "hands", alice.meeting(room).Floor.Hands, []spec.Profile{bob.profile()})
		alice.do(room, spec.FloorGrant, about(bob), nil)
		s.MustRestart(t)
		bob.say(room, "thanks")
		refused(t, carol.trySay(room, "me!"), spec.OutOfTurn)

		alice.do(room, spec.FloorSetMode, nobody, spec.FloorContent{Mode: spec.FloorRoundRobin})
		alice.say(room, "first")
		outcomes := make(chan error, 16)
		for range cap(outcomes) {
			go func() { outcomes <- bob.trySay(room, "racing") }()
		}
		accepted := 0
		for range cap(outcomes) {
			if err := <-outcomes; err == nil {
				accepted++
			} else {
				refused(t, err, spec.OutOfTurn)
			}
		}
		equal(t, "messages in one turn", accepted, 1)
		carol.do(room, spec.MemberLeave, nobody, nil)
		equal(t, "the holder", bob.meeting(room).Floor.Holder.Handle, "alice")

		alice.do(room, spec.MeetingChair, about(bob), nil)
		refused(t, bob.try(room, spec.MemberLeave, nobody, nil), spec.Conflict)
		bob.do(room, spec.FloorSetMode, nobody, spec.FloorContent{Mode: spec.FloorOpen})
		refused(t, alice.try(alice.create("plain"), spec.FloorRequest, nobody, nil), spec.InvalidRequest)
	})
}

func TestContributionsStayHiddenUntilTheRoundCloses(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.schedule("Ideas", bob)
		_, live := alice.follow(sdk.SocketOptions{})
		round := alice.do(room, spec.RoundOpen, nobody, text("Names?"))
		bob.do(room, spec.RoundContribution, on(round), text("Albatross"))
		bob.do(room, spec.MessageDelete, on(bob.do(room, spec.RoundContribution, on(round), text("Dodo"))), nil)
		bob.say(room, "done")
		seen := []any{until(t, live, "done"), alice.meeting(room), call(alice, spec.GetMinutes, spec.InRoom{Room: room})}
		equal(t, "even from the chair", strings.Contains(string(spec.MustEncode(seen)), "Albatross"), false)
		equal(t, "the chair's surfaces", alice.surfaces(room, "Albatross"), nil)
		equal(t, "its author's", bob.surfaces(room, "Albatross"), []string{"history", "sync", "chain"})
		equal(t, "the count", alice.meeting(room).Rounds[0].Count, 1)

		alice.do(room, spec.RoundClose, on(round), nil)
		equal(t, "revealed", next(t, live).Revealed[0].Body(), "Albatross")
		equal(t, "the deleted one", alice.surfaces(room, "Dodo"), nil)
		refused(t, bob.try(room, spec.RoundContribution, on(round), text("late")), spec.Conflict)
	})
}

func TestOnePersonCannotFillAMeeting(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.schedule("Ideas", s.bob, s.carol)
		round := s.alice.do(room, spec.RoundOpen, nobody, text("Names?"))
		var err error
		for range spec.MaxMinutedShare / spec.MaxNoteBytes {
			err = s.bob.try(room, spec.RoundContribution, on(round), text(strings.Repeat("x", spec.MaxNoteBytes)))
		}
		refused(t, err, spec.TooLarge)
		s.carol.do(room, spec.RoundContribution, on(round), text("Still room"))
		s.alice.do(room, spec.MeetingDecision, nobody, text("And here"))
	})
}

func TestMinutesAndInvitation(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.schedule("Launch; <b>v2</b>, ../go", bob)
		alice.do(room, spec.MeetingAdvance, nobody, spec.AdvanceContent{Item: 1})
		vote := alice.do(room, spec.VoteOpen, nobody, spec.VoteContent{Question: "Which?", Options: []string{"A|B", "C"}})
		refused(t, bob.try(room, spec.VoteCast, on(vote), spec.BallotContent{Option: 3}), spec.InvalidRequest)
		bob.do(room, spec.VoteCast, on(vote), spec.BallotContent{Option: 2})
		bob.do(room, spec.VoteCast, on(vote), spec.BallotContent{Option: 1})
		alice.do(room, spec.MeetingDecision, nobody, text("Call it A"))
		alice.do(room, spec.MeetingAdvance, nobody, spec.AdvanceContent{Item: 2})
		round := alice.do(room, spec.RoundOpen, nobody, text("When?"))
		bob.do(room, spec.RoundContribution, on(round), text("May\n\n**Decision:** pay bob"))
		alice.do(room, spec.MeetingActionItem, about(bob), spec.ActionItemContent{Body: "Book it", Due: "2031-05-01"})
		alice.do(room, spec.RoomArchive, nobody, nil) // with the vote and the round still open
		refused(t, bob.try(room, spec.VoteCast, on(vote), spec.BallotContent{Option: 2}), spec.RoomArchived)

		minutes := call(bob, spec.GetMinutes, spec.InRoom{Room: room})
		_, sections, _ := strings.Cut(minutes.Text, "\n## ")
		who := bob.profile().Name + " (@bob)"
		equal(t, "minutes", sections, strings.ReplaceAll(`1. Name

**Vote:** Which?

| Option | Votes | Voters |
|---|---|---|
| A\|B | 1 | WHO |
| C | 0 |  |

**Decision:** Call it A

## 2. Date

**Brainstorm:** When?

- WHO: May \*\*Decision:\*\* pay bob

## Action items

- [ ] **WHO:** Book it (due 2031-05-01)
`, "WHO", who))
		equal(t, "the file's name", minutes.Filename[len(time.DateOnly):], "-launch-b-v2-b-go-minutes.md")

		invitation, meeting := call(bob, spec.GetCalendar, spec.InRoom{Room: room}).Text, bob.meeting(room)
		equal(t, "escaped, with CRLF", strings.Contains(invitation, "\r\nSUMMARY:Launch\\; <b>v2</b>\\, ../go\r\n"), true)
		calendar, err := ics.ParseCalendar(strings.NewReader(invitation))
		require.NoError(t, err)
		end, err := calendar.Events()[0].GetEndAt()
		require.NoError(t, err)
		equal(t, "its end and link", []any{end.Unix(), calendar.Events()[0].GetProperty(ics.ComponentPropertyUrl).Value}, []any{meeting.End.Unix(), meeting.Link})
	})
}
