package sealed_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// sitting is one encrypted meeting, as people use it from the command line.
type sitting struct {
	*rig.Server
	t    *testing.T
	room spec.RoomID
}

// convene returns a meeting of alice and bob in which a round and a vote are open, and bob has had his say in both.
func convene(t *testing.T, s *rig.Server, class spec.Class) sitting {
	room := rig.MustShow[spec.Meeting](t, s, "alice", "meeting", "create", "Board", "--class", string(class), "--agenda", "Merger", "--invite", "bob").RoomID
	m := sitting{s, t, room}
	m.run("bob", "room join")
	m.run("alice", "meeting next")
	m.run("alice", "meeting round open", "Which price?")
	m.run("alice", "meeting vote open", "Do we buy?")
	m.run("bob", "meeting round add", "Nine million")
	m.run("bob", "meeting vote cast", "Yes")
	return m
}

func (m sitting) try(person, command string, args ...string) rig.Result {
	return m.CLI(m.t, person, append(append(strings.Fields(command), string(m.room)), args...)...)
}

func (m sitting) run(person, command string, args ...string) string {
	m.t.Helper()
	result := m.try(person, command, args...)
	require.Zero(m.t, result.Code, "%s: %s: %s", person, command, result.Stderr)
	return result.Stdout
}

func (m sitting) shownTo(person string) spec.Meeting {
	return rig.MustShow[spec.Meeting](m.t, m.Server, person, "meeting", "show", string(m.room))
}

func TestEncryptedMeetingsWithOtherFeatures(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob", "carol"}})
	for name, test := range map[string]func(sitting){"the lobby": throughTheLobby, "retention": pastRetention} {
		for _, class := range []spec.Class{spec.Restricted, spec.Sealed} {
			t.Run(name+" in "+string(class), func(t *testing.T) { test(convene(t, s, class)) })
		}
	}
	t.Run("a restore", func(t *testing.T) { afterARestore(convene(t, s, spec.Restricted), convene(t, s, spec.Sealed)) })
}

func throughTheLobby(m sitting) {
	t, chairs := m.t, m.shownTo("alice")
	m.MustCLI(t, "carol", "meeting", "join", chairs.Link)
	m.run("alice", "send", "While she waits")
	expectRefusal(t, m.try("carol", "meeting show"), "have not been admitted")
	if spec.ClassOf(m.room) == spec.Sealed {
		devices := m.run("alice", "room devices")
		assert.Contains(t, devices, "bob")
		assert.NotContains(t, devices, "carol")
	}

	m.run("alice", "meeting admit", "carol")
	shown := m.shownTo("carol")
	assert.Equal(t, []any{chairs.Schedule, 1}, []any{shown.Schedule, shown.Item}, "the chair has done nothing but admit her")
	m.run("alice", "meeting decide", "We wait")
	minutes, history := m.run("carol", "meeting minutes"), m.run("carol", "history")
	assert.Regexp(t, `(?s)Present:\*\* Alice \(@alice\), Bob \(@bob\), Carol.*## 1\. Merger[^#]*We wait`, minutes)
	assert.Contains(t, m.run("carol", "meeting ics"), "SEQUENCE:")
	if spec.ClassOf(m.room) == spec.Restricted {
		expectWords(t, history, "While she waits", "@bob (Bob) voted")
		m.run("carol", "meeting vote cast", "No")
		return
	}
	assert.NotRegexp(t, "voted|had the room's keys", history)
	assert.Contains(t, minutes, "cannot read further back")
	expectRefusal(t, m.try("carol", "meeting vote cast", "1"), "that began after you joined")

	// As chair she cannot close the round that she never saw, so her own does.
	m.run("alice", "meeting chair", "carol")
	m.run("carol", "meeting round open", "Which day?")
	assert.Equal(t, []string{"Nine million"}, ideasIn(m.shownTo("alice")))
	expectRefusal(t, m.try("carol", "meeting round open", "And where?"), "open already")
	m.run("carol", "meeting end")
}

func pastRetention(m sitting) {
	t := m.t
	m.run("alice", "meeting decide", "We wait")
	m.run("alice", "meeting admit", "carol")
	kept := func() (texts string) {
		events, err := open(t, m.Server, "bob").keys.StoredVersions(t.Context(), m.room, 0)
		must(t, err)
		return string(spec.MustEncode(events))
	}
	m.run("bob", "meeting show")
	expectWords(t, kept(), "Merger", "Which price?", "Nine million", "We wait")

	db := m.MustOpenDatabase(t)
	defer db.Close()
	_, err := db.ExecContext(t.Context(), `UPDATE log SET time = time - 2*24*60*60*1000`)
	must(t, err)
	m.MustCLI(t, "alice", "retention", "set", "1d", "--room", string(m.room))
	rig.Eventually(t, "the server has erased the ciphertexts", func() bool {
		var left int
		must(t, db.QueryRowContext(t.Context(), `
			SELECT count(*) FROM log l JOIN rooms r ON r.number = l.room WHERE r.id = $1 AND l.secret IS NOT NULL
			AND l.type IN ('meeting.agenda', 'meeting.decision', 'round.open', 'round.contribution', 'vote.open')`, m.room).Scan(&left))
		return left == 0
	})
	for _, person := range []string{"alice", "bob", "carol"} {
		assert.NotRegexp(t, "(?m)^(Item|Round|Vote|Decision)", m.run(person, "meeting show"), person)
	}
	assert.NotRegexp(t, "Merger|Which price|Nine million|We wait", kept())

	m.run("alice", "meeting round open", "Which day?") // The one that expired was never closed.
	m.run("bob", "meeting round add", "Friday")
	m.run("alice", "meeting end")
	assert.Equal(t, []string{"Friday"}, ideasIn(m.shownTo("carol")))
}

func afterARestore(restricted, sealed sitting) {
	t, s := sealed.t, sealed.Server
	backup := s.MustBackUp(t)
	restricted.run("alice", "meeting decide", "Lost with the machine")
	s.MustRestore(t, backup, rig.SQLite)

	assert.Empty(t, ideasIn(restricted.shownTo("alice")), "the round is still open")
	restricted.run("alice", "meeting round close")
	minutes := restricted.run("bob", "meeting minutes")
	expectWords(t, minutes, "Merger", "Which price?", "Nine million", "| Yes | 1 |")
	assert.NotContains(t, minutes, "Lost")

	// Every device is new, so a sealed meeting has lost its words, and goes on once the chair has written the agenda again.
	assert.Equal(t, []string{notReadable}, sealed.shownTo("alice").Agenda)
	sealed.run("alice", "meeting agenda", "Merger, again")
	sealed.run("bob", "meeting round add", "Ten million")
	sealed.run("alice", "meeting round close")
	assert.Equal(t, []string{notReadable, "Ten million"}, ideasIn(sealed.shownTo("alice")))
	assert.Equal(t, []string{"Merger, again"}, sealed.shownTo("bob").Agenda)
}
