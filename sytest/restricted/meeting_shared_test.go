package restricted_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

func TestASharedMeetingMoves(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Mixed(2)...)
	t.Run("with its history", func(t *testing.T) { moveMeeting(t, domains[0], domains[1], spec.Restricted, true) })
	t.Run("without it", func(t *testing.T) { moveMeeting(t, domains[1], domains[0], spec.Restricted, false) })
	t.Run("as a managed one does", func(t *testing.T) { moveMeeting(t, domains[0], domains[1], spec.Managed, false) })
}

// moveMeeting has a guest come in the middle of a round, and take the meeting over before that closes.
func moveMeeting(t *testing.T, from, to *rig.Domain, class spec.Class, history bool) {
	word, _ := canaries()
	created := rig.MustShow[spec.Meeting](t, from.Server, "alice", "meeting", "create", "Board", "--class", string(class), "--agenda", "Merger "+word)
	room := created.RoomID
	run := func(d *rig.Domain, person, command string, args ...string) string {
		t.Helper()
		return d.MustCLI(t, person, append(append(strings.Fields(command), string(room)), args...)...)
	}
	awaitShown := func(d *rig.Domain, person, text string) {
		t.Helper()
		rig.Eventually(t, person+" at "+d.Name+" is shown "+text, func() bool {
			return strings.Contains(d.CLI(t, person, "meeting", "show", string(room)).Stdout, text)
		})
	}
	run(from, "alice", "meeting next")
	run(from, "alice", "meeting round open", "Which price? "+word)
	run(from, "alice", "meeting round add", "Nine million "+word)
	bringIn(t, from, to, room, "alice")
	run(from, "alice", "meeting vote open", "Do we buy? "+word)
	awaitShown(to, "alice", "Do we buy?")
	shown := rig.MustShow[spec.Meeting](t, to.Server, "alice", "meeting", "show", string(room))
	assert.Equal(t, created.Schedule, shown.Schedule)
	assert.Empty(t, shown.Rounds)
	run(to, "alice", "meeting vote cast", "Yes")
	awaitShown(from, "alice", "1 vote")

	transfer := []string{"--to", to.Name}
	if history {
		transfer = append(transfer, "--history")
	}
	run(from, "alice", "room transfer", transfer...)
	rig.Eventually(t, "the offer has arrived", func() bool { return len(rig.MustCall(t, to.MustAdmin(t), spec.ListTransfers, nil).Rooms) > 0 })
	run(to, "alice", "room accept-transfer")
	require.NotContains(t, run(to, "alice", "meeting show"), "Nine million")
	if history {
		run(to, "alice", "meeting round close")
	}
	run(to, "alice", "meeting round open", "Which day? "+word) // It closes a round that the new chair cannot see.
	awaitShown(from, "alice", "Which day?")
	run(from, "alice", "meeting round add", "Friday "+word)
	awaitShown(to, "alice", "open, 1 contribution")

	link := rig.MustShow[spec.Meeting](t, to.Server, "alice", "meeting", "show", string(room)).Link
	to.MustCLI(t, "bob", "meeting", "join", link)
	run(to, "alice", "meeting admit", "bob")
	if class == spec.Managed { // The host says the schedule again for bob, and in nobody's name.
		assert.Regexp(t, regexp.QuoteMeta(to.Name)+` scheduled the meeting.*Merger`, run(to, "bob", "history"))
	}
	run(to, "alice", "meeting decide", "We buy "+word)
	run(to, "alice", "meeting end")
	awaitShown(from, "alice", "(1 contribution): Which day?")

	assert.Regexp(t, `(?s)1\. Merger.*Nine million.*Friday.*\| Yes \| 1 \|.*We buy`, run(from, from.MustProfile(t, "alice", from.URL), "meeting minutes"))
	for _, person := range []string{"alice", "bob"} {
		minutes := run(to, person, "meeting minutes")
		assert.Regexp(t, `1\. Merger[^#]*Friday[^#]*We buy`, minutes, person)
		assert.Contains(t, minutes, created.Start.UTC().Format("2006-01-02 15:04"), person)
		assert.Equal(t, history, strings.Contains(minutes, "Nine million"), minutes)
	}
	for _, d := range []*rig.Domain{from, to} {
		assert.Equal(t, class == spec.Managed, len(probe.Find(t, d.Server, word)) > 0, "whether %s can read it", d.Name)
	}
}
