package legal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const aDay = 24 * 60 * 60

// age moves the time at which the domain stored everything so far back by some days.
func (f firm) age(days int64) {
	db := f.MustOpenDatabase(f.t)
	defer db.Close()
	for _, update := range []string{`UPDATE log SET time = time - $1`, `UPDATE retention SET due_at = due_at - $1`} {
		_, err := db.ExecContext(f.t.Context(), update, days*aDay*1000)
		require.NoError(f.t, err)
	}
}

func (f firm) awaitErasure(room spec.RoomID, events ...spec.EventID) {
	f.t.Helper()
	for _, event := range events {
		rig.Eventually(f.t, "the event is erased", func() bool { return !f.stored(room, event) })
	}
}

func TestRetentionErasesWhatNoHoldCovers(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		room, held := rig.MustCreateRoom(t, "old", f.bob, f.alice), rig.MustCreateRoom(t, "held", f.carol)
		f.hold("m", "carol")
		old := f.say(f.bob, room, "quince for @alice")
		f.act(f.bob, room, spec.MessagePin, old, nil)
		reaction := f.act(f.bob, room, spec.ReactionAdd, old, spec.ReactionContent{Emoji: "👍"})
		attached, file := f.attach(f.bob, room, "old.txt", []byte("old"))
		kept := f.say(f.carol, held, "quince under a hold")
		f.age(40)
		edit := f.edit(f.bob, room, old, "quince for @alice, again")
		young := f.say(f.bob, room, "medlar")
		indexed := func() int { return len(rig.MustCall(t, f.bob, spec.Search, &spec.SearchQuery{Text: "quince"}).Events) }
		require.Equal(t, 1, indexed())

		dryRun := rig.MustCall(t, f.alice.With(sdk.Options{}), spec.SetRetention, body(spec.RetentionChange{Seconds: 30 * aDay, DryRun: true}))
		assert.Equal(t, []int64{4, 2}, []int64{dryRun.Events, dryRun.Rooms})
		assert.Zero(t, rig.MustCall(t, f.bob, spec.GetRetention, nil))
		_, err := sdk.Call(t.Context(), f.alice.With(sdk.Options{}), spec.SetRetention, body(spec.RetentionChange{Seconds: 30 * aDay}))
		rig.MustBeRefused(t, "without a passkey", err, spec.ApprovalPending, "4 events at once")
		rig.MustExit(t, f.CLI(t, "alice", "retention", "set", "6m"), 2, "is not an age")
		f.MustCLI(t, "alice", "retention", "set", "30d")

		f.awaitErasure(room, old, edit, reaction, attached)
		rig.Eventually(t, "the held message is hidden", func() bool {
			return rig.MustCall(t, f.carol, spec.GetEvent, &spec.EventQuery{Room: held, Event: kept}).Deleted
		})
		rig.Eventually(t, "the file's parts are gone", func() bool {
			return f.count(`SELECT count(*) FROM artifact_parts WHERE artifact = $1`, string(file)) == 0
		})
		f.settle()
		assert.True(t, f.stored(room, young))
		assert.Zero(t, indexed())
		assert.Empty(t, rig.MustCall(t, f.bob, spec.ListPins, &spec.InRoom{Room: room}).Events)
		state := rig.MustCall(t, f.alice, spec.GetRoom, &spec.InRoom{Room: room})
		assert.Equal(t, []int64{1, 0}, []int64{state.Unread, state.Mentions})
		_, err = f.bob.VerifyRoom(t.Context(), room)
		require.NoError(t, err)

		f.hold("m", "bob")
		e := f.export("m", "jsonl")
		assert.ElementsMatch(t, []string{"medlar", "quince under a hold"}, e.bodies(t))
		assert.Equal(t, 4, e.verified.Omissions)
	})
}

func TestARoomsOwnerCanOnlyShortenRetention(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		schedule := spec.Schedule{Start: time.Now(), End: time.Now().Add(time.Hour)}
		brief := rig.MustCall(t, f.bob, spec.CreateMeeting, body(spec.NewMeeting{Key: sdk.NewKey(), Name: "brief", Schedule: schedule})).RoomID
		long := rig.MustCreateRoom(t, "long", f.bob)
		vote := f.act(f.bob, brief, spec.VoteOpen, "", spec.VoteContent{Question: "Quince?", Options: []string{"Yes", "No"}})
		f.act(f.bob, brief, spec.VoteCast, vote, spec.BallotContent{Option: 1})
		round := f.act(f.bob, brief, spec.RoundOpen, "", spec.TextContent{Body: "Ideas?"})
		inLong := f.say(f.bob, long, "kept for a month")
		f.age(10)
		f.act(f.bob, brief, spec.RoundContribution, round, spec.TextContent{Body: "Late"})
		f.MustCLI(t, "legal", "retention", "set", "30 days")
		f.MustCLI(t, "bob", "retention", "set", "7y", "--room", "long")
		f.MustCLI(t, "bob", "retention", "set", "1w", "--room", "brief")

		f.awaitErasure(brief, vote, round)
		assert.True(t, f.stored(long, inLong))
		assert.Empty(t, rig.MustCall(t, f.bob, spec.GetMeeting, &spec.InRoom{Room: brief}).Votes)
		assert.JSONEq(t, `{"domain_seconds": 2592000, "room_seconds": 604800}`, f.MustCLI(t, "bob", "retention", "show", "--room", "brief", "--json"))
		f.age(30)
		f.awaitErasure(long, inLong)
	})
}
