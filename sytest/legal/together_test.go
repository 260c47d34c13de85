package legal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestHeldFilesOfASealedSharedRoomOutliveItsMove(t *testing.T) {
	a, b, _ := partners(t)
	room := a.run("alice", "room", "create", "sealed", "--class", "c3").Room
	id := string(room)
	for _, f := range []firm{a, b} {
		f.run("legal", "device", "archive", "on")
	}
	a.run("alice", "room", "add", id, "legal")
	a.admit(room, b, "legal")
	a.admit(room, b, "bob")
	a.hold("m", "alice")
	b.hold("m", "bob")

	path := filepath.Join(t.TempDir(), "terms.txt")
	require.NoError(t, os.WriteFile(path, []byte("the terms"), 0o600))
	sent := a.run("alice", "file", "send", id, path)
	b.awaitEvent(b.bob, room, sent.Event, arrived)
	b.run("bob", "file", "get", string(sent.File), "--out", path)

	a.MustCLI(t, "alice", "room", "transfer", id, "--to", "b.test")
	rig.Eventually(t, "the offer arrives", func() bool { return b.CLI(t, "bob", "room", "accept-transfer", id).Code == 0 })
	for _, f := range []firm{a, b} {
		rig.Eventually(t, "the room has moved", func() bool {
			moved := rig.MustCall(t, f.legal, spec.GetRoom, &spec.InRoom{Room: room})
			return moved.OwnerDomain == "b.test" && moved.Standing == ""
		})
		f.MustCLI(t, "legal", "history", id) // An archive keeps only what it read before the deletion.
	}
	b.run("bob", "send", id, "under the new owner")
	b.run("bob", "delete", id, string(sent.Event))
	a.awaitEvent(a.alice, room, sent.Event, func(event spec.Event) bool { return event.Deleted })

	for _, f := range []firm{a, b} {
		f.settle()
		f.MustCLI(t, "legal", "history", id)
		rig.MustRunRole(t, "--profile", f.Profile("legal"), "legal", "archive")
		e := f.export("m", "jsonl")
		assert.Equal(t, []string{"the terms"}, e.attachments())
		assert.Equal(t, []string{"under the new owner"}, e.bodies(t))
		assert.True(t, e.line(t, sent.Event).Deleted)
	}
}
