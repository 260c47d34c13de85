package keys_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

func body[T any](value T) *spec.WithBody[T] { return &spec.WithBody[T]{Body: value} }

func rotate(t *testing.T, admin *sdk.Client, kinds ...spec.KeyKind) {
	t.Helper()
	for _, kind := range kinds {
		rig.MustCall(t, admin, spec.RotateDomainKey, body(spec.NewKey{Kind: kind}))
	}
}

func say(t *testing.T, who *sdk.Client, room spec.RoomID, text string) spec.EventID {
	t.Helper()
	return rig.MustSubmit(t, who, room, sdk.Message(text)).EventID
}

// said returns the text of each message, as a reader gets it.
func said(t *testing.T, reader *sdk.Client, room spec.RoomID) (bodies []string) {
	t.Helper()
	for _, event := range rig.MustHistory(t, reader, room) {
		if event.Type == spec.Message && event.Quarantined {
			bodies = append(bodies, "(quarantined)"+event.Body())
		} else if event.Type == spec.Message {
			bodies = append(bodies, event.Body())
		}
	}
	return bodies
}

// sendOnce shows the refusal that a client would otherwise wait out.
func sendOnce(t *testing.T, who *sdk.Client, room spec.RoomID, text string) error {
	_, err := who.With(sdk.Options{RetryFor: sdk.NoRetry}).Submit(t.Context(), room, sdk.Message(text))
	return err
}

// operate runs an operator's command on a server's folder and database.
func operate(t *testing.T, s *rig.Server, args ...string) rig.Result {
	t.Helper()
	if args = append(args, "--data", s.DataDir); s.DatabaseURL != "" {
		args = append(args, "--database", s.DatabaseURL)
	}
	return rig.Run(t, rig.Command(t.Context(), args...))
}

func keyPath(s *rig.Server) string { return filepath.Join(s.DataDir, "keys", "domain.key") }

func readKey(t *testing.T, s *rig.Server) []byte {
	t.Helper()
	text, err := os.ReadFile(keyPath(s))
	require.NoError(t, err)
	return text
}

func writeKey(t *testing.T, s *rig.Server, text []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(keyPath(s)+".new", text, 0o600))
	require.NoError(t, os.Rename(keyPath(s)+".new", keyPath(s)))
}

// share returns a room of the host's alice, which the partner's bob has joined.
func share(t *testing.T, host, partner *rig.Domain) spec.RoomID {
	t.Helper()
	room := rig.MustCreateRoom(t, "shared", host.MustClient(t, "alice"))
	host.MustAdmitByCLI(t, "alice", room, partner.Server, "bob")
	return room
}
