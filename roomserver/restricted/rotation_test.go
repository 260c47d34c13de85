package restricted

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/store/storetest"
)

// A room gains a key with each change of its members, and the sequencer waits for these queries.
func TestFindingAKeyReadsNoneOfTheRoomsOthers(t *testing.T) {
	plan := storetest.Planner(t, identity.Schema, Schema)
	require.Contains(t, plan(latestKeyQuery, int64(1)), "latest_room_keys")
	require.Contains(t, plan(keysByIDQuery, int64(1), []string{"key"}), "(room=? AND id=?)")
}
