package legal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

func TestASealedSharedMeetingUnderHoldOutlivesItsMove(t *testing.T) {
	a, b, _ := partners(t)
	secret, planted := spec.RandomName(), spec.RandomName()
	agenda, prompt, terms := "agenda "+secret, "prompt "+secret, "terms "+secret
	ideas, decision, message := []string{"the host's " + secret, "the guest's " + secret}, "decision "+secret, "message "+secret
	room := a.run("alice", "meeting", "create", "sealed", "--class", "c3", "--agenda", agenda).Room
	id := string(room)
	for _, f := range []firm{a, b} {
		f.run("legal", "device", "archive", "on")
	}
	a.run("alice", "room", "add", id, "legal")
	a.admit(room, b, "legal")
	a.admit(room, b, "bob")
	a.hold("m", "alice")
	b.hold("m", "bob")

	a.run("alice", "meeting", "next", id)
	a.run("alice", "meeting", "round", "open", id, prompt)
	a.run("alice", "meeting", "round", "add", id, ideas[0])
	path := filepath.Join(t.TempDir(), secret+".txt")
	require.NoError(t, os.WriteFile(path, []byte(terms), 0o600))
	sent := a.run("alice", "file", "send", id, path)
	b.awaitEvent(b.bob, room, sent.Event, arrived)
	b.run("bob", "file", "get", string(sent.File), "--out", path)
	b.run("bob", "meeting", "round", "add", id, ideas[1])
	rig.Eventually(t, "the host has both ideas", func() bool {
		return rig.MustCall(t, a.alice, spec.GetMeeting, &spec.InRoom{Room: room}).Rounds[0].Count == 2
	})

	a.MustCLI(t, "alice", "room", "transfer", id, "--to", "b.test")
	rig.Eventually(t, "the offer arrives", func() bool { return b.CLI(t, "bob", "room", "accept-transfer", id).Code == 0 })
	for _, f := range []firm{a, b} {
		rig.Eventually(t, "the room has moved", func() bool {
			moved := rig.MustCall(t, f.legal, spec.GetRoom, &spec.InRoom{Room: room})
			return moved.OwnerDomain == "b.test" && moved.Standing == ""
		})
		f.MustCLI(t, "legal", "history", id) // An archive keeps only what it read before the deletion.
	}
	b.run("bob", "send", id, message)
	shown := b.MustCLI(t, "bob", "meeting", "show", id)
	assert.Contains(t, shown, agenda)
	assert.NotContains(t, shown, ideas[0], "the round is still open")
	b.run("bob", "meeting", "round", "close", id)
	b.run("bob", "meeting", "decide", id, decision)
	b.run("bob", "room", "edit", id, "--topic", planted) // A topic is in clear.
	b.run("bob", "delete", id, string(sent.Event))
	a.awaitEvent(a.alice, room, sent.Event, func(event spec.Event) bool { return event.Deleted })
	minutes := a.MustCLI(t, "alice", "meeting", "minutes", id)
	for _, text := range append(ideas, agenda, prompt, decision) {
		assert.Contains(t, minutes, text)
	}

	for _, f := range []firm{a, b} {
		assert.Contains(t, probe.Find(t, f.Server, planted), probe.Opened)
		assert.Empty(t, probe.Find(t, f.Server, secret))
		f.settle()
		f.MustCLI(t, "legal", "history", id)
		rig.MustRunRole(t, "--profile", f.Profile("legal"), "legal", "archive")
		e := f.export("m", "jsonl")
		assert.Equal(t, []string{terms}, e.attachments())
		assert.Equal(t, []string{prompt, ideas[0], ideas[1], message, decision}, e.bodies(t))
		assert.True(t, e.line(t, sent.Event).Deleted)
	}
}
