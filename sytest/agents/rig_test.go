package agents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

type supervisor = rig.Supervisor

// startSupervisor starts a profile's supervisor, which must stop cleanly when the test ends.
func startSupervisor(t testing.TB, s *rig.Server, profile string, env ...string) *supervisor {
	t.Helper()
	daemon, err := s.StartSupervisor(t.Context(), profile, env...)
	require.NoError(t, err)
	t.Cleanup(func() {
		if err := daemon.Stop(); err != nil {
			t.Errorf("stop the supervisor: %v", err)
		}
		if t.Failed() {
			t.Logf("the supervisor's log:\n%s", daemon.Log())
		}
	})
	return daemon
}

// awaitLog waits for a line, since stderr can trail what the supervisor says on stdout.
func awaitLog(t testing.TB, daemon *supervisor, words string) {
	t.Helper()
	rig.Eventually(t, "the supervisor logs "+words, func() bool { return strings.Contains(daemon.Log(), words) })
}

// newProfile signs a person in on one more "machine", which reaches the server
// at url. It returns a name that goes wherever the person's does.
func newProfile(t testing.TB, s *rig.Server, person, url string) string {
	t.Helper()
	name, key := person+"-"+spec.RandomName(), s.MustSoftkey(t, person)
	client, err := rig.Enrol(t.Context(), url, key)
	require.NoError(t, err)
	require.NoError(t, client.Save(s.Profile(name)))
	require.NoError(t, key.Save(filepath.Join(s.Profile(name), "authenticator.json")))
	return name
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

// cliJSON returns what a command prints with --json.
func cliJSON[T any](t testing.TB, s *rig.Server, profile string, args ...string) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.MustCLI(t, profile, append([]string{"--json"}, args...)...)), &result))
	return result
}
