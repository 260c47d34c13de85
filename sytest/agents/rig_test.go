package agents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// awaitLog waits for a line, since stderr can trail what the supervisor says on stdout.
func awaitLog(t testing.TB, daemon *rig.Supervisor, words string) {
	t.Helper()
	rig.Eventually(t, "the supervisor logs "+words, func() bool { return strings.Contains(daemon.Log(), words) })
}

// addAgent runs "agent add" with the arguments that follow the name.
func addAgent(t testing.TB, s *rig.Server, profile, name string, args ...string) {
	t.Helper()
	s.MustCLI(t, profile, append([]string{"agent", "add", name}, args...)...)
}

// script returns the path of a shell script.
func script(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "harness")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
	return path
}

// answersTo returns the agents' messages that a mention caused.
func answersTo(t testing.TB, client *sdk.Client, room spec.RoomID, mention spec.EventID) []spec.Event {
	t.Helper()
	return slices.DeleteFunc(rig.MustHistory(t, client, room), func(e spec.Event) bool {
		return e.Type != spec.Message || e.Provenance == nil || e.Provenance.Cause != mention
	})
}

// awaitAnswer returns the one answer to a mention.
func awaitAnswer(t testing.TB, client *sdk.Client, room spec.RoomID, mention spec.EventID) spec.Event {
	t.Helper()
	var answers []spec.Event
	rig.Eventually(t, "the mention has an answer", func() bool {
		answers = answersTo(t, client, room, mention)
		return len(answers) > 0
	})
	if len(answers) > 1 {
		t.Fatalf("the mention has %d answers", len(answers))
	}
	return answers[0]
}
