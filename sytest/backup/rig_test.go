// Package backup_test loses servers, and brings them back.
package backup_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

func parley(t *testing.T, args ...string) rig.Result {
	t.Helper()
	return rig.Run(t, rig.Command(t.Context(), args...))
}

func field(t *testing.T, object, name string) string {
	t.Helper()
	var fields map[string]any
	require.NoError(t, json.Unmarshal([]byte(object), &fields), object)
	text, _ := fields[name].(string)
	return text
}

// said returns the messages that a person reads in a room.
func said(t *testing.T, s *rig.Server, name, room string) (bodies []string) {
	t.Helper()
	for line := range strings.Lines(s.MustCLI(t, name, "history", room, "--json")) {
		if body := field(t, line, "body"); field(t, line, "type") == "message" && body != "" {
			bodies = append(bodies, body)
		}
	}
	return bodies
}
