package sealed_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

const notReadable = "(not readable on this device)"

func newMeeting(class spec.Class, agenda ...string) *spec.WithBody[spec.NewMeeting] {
	start := time.Date(2099, 1, 15, 9, 0, 0, 0, time.UTC)
	return &spec.WithBody[spec.NewMeeting]{Body: spec.NewMeeting{
		Key: sdk.NewKey(), Name: "Board", Class: class, Schedule: spec.Schedule{Start: start, End: start.Add(time.Hour), Agenda: agenda},
	}}
}

func (d *device) act(t *testing.T, room spec.RoomID, eventType spec.EventType, target spec.EventID, content any) spec.EventID {
	t.Helper()
	return rig.MustSubmit(t, d.Client, room, sdk.NewSubmission(eventType, spec.Refs{Target: target}, content)).EventID
}

func (d *device) meeting(t *testing.T, room spec.RoomID) spec.Meeting {
	t.Helper()
	return rig.MustCall(t, d.Client, spec.GetMeeting, &spec.InRoom{Room: room})
}

func ideasIn(meeting spec.Meeting) (ideas []string) {
	for _, round := range meeting.Rounds {
		for _, idea := range round.Contributions {
			ideas = append(ideas, idea.Body)
		}
	}
	return ideas
}

// holdMeeting has the mark in all that anyone writes, and returns the minutes. Carol comes in the middle of the round.
func holdMeeting(t *testing.T, class spec.Class, mark string, alice, bob, carol *device) (spec.RoomID, string) {
	text := func(body string) spec.TextContent { return spec.TextContent{Body: body + mark} }
	agenda := []string{"1. Budget *now*" + mark, "<3> & more" + mark}
	room := rig.MustCall(t, alice.Client, spec.CreateMeeting, newMeeting(class, agenda...)).RoomID
	alice.change(t, room, spec.MemberAdd, bob)
	if class == spec.Sealed {
		assert.Contains(t, bob.meeting(t, room).Agenda[1], "waiting for the chair")
	}
	alice.meeting(t, room)
	length := len(rig.MustHistory(t, alice.raw, room))
	assert.Equal(t, agenda, bob.meeting(t, room).Agenda, "the chair's device has said it again")
	alice.meeting(t, room)
	assert.Len(t, rig.MustHistory(t, alice.raw, room), length, "and only once")
	alice.act(t, room, spec.MeetingAdvance, "", spec.AdvanceContent{Item: 2})

	round := alice.act(t, room, spec.RoundOpen, "", text("Ideas?"))
	bob.act(t, room, spec.RoundContribution, round, text("first\n\n**Decision:** mine"))
	bob.act(t, room, spec.Message, "", text("this moves my keys on"))
	struck := bob.act(t, room, spec.RoundContribution, round, text("struck"))
	assert.Empty(t, ideasIn(alice.meeting(t, room)))
	assert.Nil(t, lastOf(t, alice.raw, room, spec.RoundContribution).Content, "the chair is not even given the ciphertext")
	bob.act(t, room, spec.MessageDelete, struck, nil)
	alice.change(t, room, spec.MemberAdd, carol)
	bob.act(t, room, spec.RoundContribution, round, text("second"))
	assert.Empty(t, ideasIn(alice.meeting(t, room)))
	assert.Empty(t, ideasIn(carol.meeting(t, room)))
	alice.act(t, room, spec.RoundClose, round, nil)
	ideas := []string{"first\n\n**Decision:** mine" + mark, "second" + mark}
	assert.Equal(t, ideas[1], lastOf(t, alice.Client, room, spec.RoundClose).Revealed[2].Body())
	assert.Equal(t, ideas, ideasIn(alice.meeting(t, room)))
	if class == spec.Sealed {
		assert.Empty(t, carol.meeting(t, room).Rounds, "it began before she came")
	} else {
		assert.Equal(t, ideas, ideasIn(carol.meeting(t, room)))
	}

	alice.act(t, room, spec.FloorSetMode, "", spec.FloorContent{Mode: spec.FloorChaired})
	early := sdk.Message("in my turn" + mark)
	_, err := bob.Submit(t.Context(), room, early)
	assert.Equal(t, spec.OutOfTurn, spec.CodeOf(err))
	alice.change(t, room, spec.FloorGrant, bob)
	rig.MustSubmit(t, bob.Client, room, early)
	assert.Equal(t, "in my turn"+mark, new(lastOf(t, carol.Client, room, spec.Message)).Body())

	vote := alice.act(t, room, spec.VoteOpen, "", spec.VoteContent{Question: "Which?" + mark, Options: []string{"a|b" + mark, "- c" + mark}})
	_, err = bob.Submit(t.Context(), room, sdk.NewSubmission(spec.VoteCast, spec.Refs{Target: vote}, spec.BallotContent{Option: 3}))
	require.ErrorContains(t, err, "has 2 options")
	bob.act(t, room, spec.VoteCast, vote, spec.BallotContent{Option: 2})
	alice.act(t, room, spec.MeetingDecision, "", text("We buy"))
	alice.act(t, room, spec.MeetingActionItem, "", spec.ActionItemContent{Body: "Sign" + mark, Due: "2099-02-01"})
	alice.act(t, room, spec.RoomArchive, "", nil)
	ended := carol.meeting(t, room)
	assert.Equal(t, []string{"Which?" + mark, "- c" + mark, "bob", "We buy" + mark, "2099-02-01"}, []string{
		ended.Votes[0].Question, ended.Votes[0].Options[1].Text, ended.Votes[0].Options[1].Voters[0].Handle, ended.Decisions[0].Body, ended.ActionItems[0].Due,
	})
	return room, rig.MustCall(t, alice.Client, spec.GetMinutes, &spec.InRoom{Room: room}).Text
}

func TestAnEncryptedMeetingIsLikeAnyOtherAndTheServerHasNoneOfItsWords(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		tap := probe.NewTap(t)
		s := rig.MustNew(t, rig.Options{Database: db, Config: tap.Config(), People: []string{"alice", "bob", "carol"}})
		tap.Carry(t, s)
		s.MustRestart(t)
		alice, bob, carol := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol")

		planted, secret := spec.RandomName(), spec.RandomName()
		_, managed := holdMeeting(t, spec.Managed, planted, alice, bob, carol)
		var room spec.RoomID
		from := time.Now()
		for _, class := range []spec.Class{spec.Restricted, spec.Sealed} {
			var minutes string
			room, minutes = holdMeeting(t, class, secret, alice, bob, carol)
			assert.Equal(t, strings.ReplaceAll(managed, planted, secret), minutes, class)
			assert.NotContains(t, rig.MustCall(t, bob.Client, spec.GetCalendar, &spec.InRoom{Room: room}).Text, "1. ")
		}
		noWordIsTakenFromTheServer(t, room, bob)
		refusedMeetingsSendNothing(t, secret, alice)
		theft := spec.NewCompromise{Harness: bob.Identity().Harness, From: from, Source: "A lost laptop", Confidence: "suspected"}
		rig.MustCall(t, alice.Client, spec.DeclareCompromise, &spec.WithBody[spec.NewCompromise]{Body: theft})
		assert.Empty(t, ideasIn(alice.meeting(t, room)), "what is in quarantine is left out, though the device has read it")

		assert.Equal(t, []string{probe.Opened, probe.Traffic}, probe.Find(t, s, planted, tap.Recording()))
		assert.Empty(t, probe.Find(t, s, secret, tap.Recording()))
	})
}

func noWordIsTakenFromTheServer(t *testing.T, room spec.RoomID, reader *device) {
	forged := reader.meeting(t, room)
	forged.Decisions = append(forged.Decisions, spec.Decision{EventID: forged.Rounds[0].Contributions[0].EventID, Body: "forged"})
	shown := reader.behind(t, func(r *http.Request) []byte {
		if strings.HasPrefix(r.URL.Path, "/v1/meetings/") {
			return spec.MustEncode(forged)
		}
		return nil
	}).meeting(t, room)
	assert.Equal(t, []spec.Decision{forged.Decisions[0], {EventID: forged.Decisions[1].EventID, Body: notReadable}}, shown.Decisions)
}

func refusedMeetingsSendNothing(t *testing.T, secret string, chair *device) {
	_, err := sdk.Call(t.Context(), chair.raw, spec.CreateMeeting, newMeeting(spec.Sealed, secret))
	require.ErrorContains(t, err, "holds no keys")
	_, err = sdk.Call(t.Context(), chair.Client, spec.CreateMeeting, newMeeting(spec.Sealed, secret, " "))
	require.ErrorContains(t, err, "empty item")
	_, err = chair.Do(t.Context(), http.MethodPost, spec.CreateMeeting.Path, spec.MustEncode(newMeeting(spec.Sealed, "in clear").Body))
	require.ErrorContains(t, err, "takes no agenda")

	room := rig.MustCall(t, chair.Client, spec.CreateMeeting, newMeeting(spec.Sealed, secret)).RoomID
	for cause, submission := range map[string]spec.Submission{
		"takes no agenda":      sdk.NewSubmission(spec.MeetingSchedule, spec.Refs{}, newMeeting(spec.Sealed, secret).Body.Schedule),
		"at least two options": sdk.NewSubmission(spec.VoteOpen, spec.Refs{}, spec.VoteContent{Question: secret, Options: []string{"Yes"}}),
		"must be a date":       sdk.NewSubmission(spec.MeetingActionItem, spec.Refs{}, spec.ActionItemContent{Body: secret, Due: "2099-02-30"}),
		"the minutes take":     sdk.NewSubmission(spec.MeetingDecision, spec.Refs{}, spec.TextContent{Body: strings.Repeat("x", spec.MaxNoteBytes+1)}),
		"text-direction":       sdk.NewSubmission(spec.MeetingAgenda, spec.Refs{}, spec.AgendaContent{Agenda: []string{"\u202e" + secret}}),
	} {
		_, err = chair.Submit(t.Context(), room, submission)
		require.ErrorContains(t, err, cause)
	}
	chair.act(t, room, spec.MeetingSchedule, "", newMeeting(spec.Sealed).Body.Schedule)
	assert.Equal(t, []string{secret}, chair.meeting(t, room).Agenda, "new times leave the agenda")
}
