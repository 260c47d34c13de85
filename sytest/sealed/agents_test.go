package sealed_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"parley/spec"
	"parley/sytest/rig"
)

// addEcho gives a person a running agent with no model, which answers with the word after "say".
func addEcho(t *testing.T, s *rig.Server, owner string) {
	t.Helper()
	harness := filepath.Join(t.TempDir(), "echo")
	must(t, os.WriteFile(harness, []byte("#!/bin/sh\nread -r turn\nword=${turn#* say }\nprintf '{\"body\":\"%s\"}\\n' \"${word%%[!a-z]*}\"\n"), 0o700))
	s.MustCLI(t, owner, "agent", "add", "echo", "--harness", "exec", "--", harness)
	s.MustSupervise(t, owner)
}

func TestARoomChoosesWhoseModelsReadIt(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob := open(t, s, "alice"), open(t, s, "bob")
	id := alice.createRoom(t, bob)
	room := string(id)
	s.MustCLI(t, "bob", "agent", "add", "hosted", "--harness", "exec", "--provider-url", "https://models.example.com", "--", "/bin/true")
	addEcho(t, s, "bob")

	expectRefusal(t, s.CLI(t, "bob", "agent", "allow", "echo", "--room", room), "people only", "parley room agents ROOM local")
	expectRefusal(t, s.CLI(t, "bob", "room", "agents", room, "local"), "forbidden")
	expectRefusal(t, s.CLI(t, "alice", "room", "agents", room, "https://models.example.com"), "host name")
	s.MustCLI(t, "alice", "room", "agents", room, "local")
	expectRefusal(t, s.CLI(t, "bob", "agent", "allow", "hosted", "--room", room), "models.example.com")
	s.MustCLI(t, "bob", "agent", "allow", "echo", "--room", room)

	mention := alice.say(t, id, "@bob/echo say medlar")
	alice.mustRead(t, id, "@bob/echo say medlar", "medlar")
	if answer := lastOf(t, bob.Client, id, spec.Message); answer.Thread != mention.EventID || answer.Provenance.Class != spec.Sealed {
		t.Errorf("the answer is %+v", answer)
	}
	seen := rig.MustCall(t, alice.raw, spec.GetEvent, &spec.EventQuery{Room: id, Event: mention.EventID})
	if wake := contentOf[spec.Ciphertext](t, seen).Wake; !slices.Equal(wake, []spec.Address{"bob/echo@localhost"}) {
		t.Errorf("the server was told to wake %q", wake)
	}

	s.MustCLI(t, "alice", "room", "agents", room, "local", "models.example.com")
	s.MustCLI(t, "bob", "agent", "allow", "hosted", "--room", room)
	expectWords(t, s.MustCLI(t, "alice", "room", "devices", room), "echo [agent, model provider: local]", "hosted [agent, model provider: models.example.com]")
	expectRefusal(t, s.CLI(t, "alice", "room", "agents", room, "local"), "bob/hosted@localhost", "remove it first")
	s.MustCLI(t, "alice", "room", "remove", room, "bob/hosted")
	s.MustCLI(t, "alice", "room", "agents", room, "local")
}
