package restricted_test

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

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

func writeFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func createRoom(t *testing.T, history spec.HistoryMode, owner *sdk.Client, members ...*sdk.Client) spec.RoomID {
	t.Helper()
	room := rig.MustCall(t, owner, spec.CreateRoom, &spec.WithBody[spec.NewRoom]{Body: spec.NewRoom{
		Key: sdk.NewKey(), Name: spec.RandomName(), Class: spec.Restricted, History: history,
	}}).RoomID
	for _, member := range members {
		change(t, owner, room, spec.MemberAdd, member)
	}
	return room
}

func change(t *testing.T, as *sdk.Client, room spec.RoomID, how spec.EventType, subject *sdk.Client) {
	t.Helper()
	rig.MustSubmit(t, as, room, sdk.NewSubmission(how, spec.Refs{Subject: subject.Identity().Person}, nil))
}

// line is what these tests need of the command line's JSON.
type line struct {
	RoomID     spec.RoomID    `json:"room_id"`
	EventID    string         `json:"event_id"`
	ArtifactID string         `json:"artifact_id"`
	Type       spec.EventType `json:"type"`
	Body       string         `json:"body"`
	Unreadable string         `json:"unreadable"`
}

// said returns the messages that a profile reads in a room, or why it cannot.
func said(t *testing.T, s *rig.Server, name string, room spec.RoomID) (bodies []string) {
	t.Helper()
	for _, l := range rig.MustList[line](t, s, name, "history", string(room)) {
		if l.Type == spec.Message {
			bodies = append(bodies, l.Body+l.Unreadable)
		}
	}
	return bodies
}

func mustRead(t *testing.T, s *rig.Server, name string, room spec.RoomID, want ...string) {
	t.Helper()
	if got := said(t, s, name, room); !slices.Equal(got, want) {
		t.Fatalf("%s reads %q, want %q", name, got, want)
	}
}

func awaitLog(t *testing.T, s *rig.Server, text string) {
	t.Helper()
	rig.Eventually(t, "the log has "+text, func() bool { return strings.Contains(s.Log(), text) })
}
