package artifact

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store/storetest"
	"parley/roomserver"
)

func TestAFullQuotaReadsOnlyTheFilesThatAwaitThePurge(t *testing.T) {
	planOf := storetest.Planner(t, roomserver.Schema, Schema)
	require.Contains(t, planOf(owedTo, wholeDomain), "SEARCH a USING INDEX artifacts_by_room (room=? AND seq>? AND seq<?)")
}
