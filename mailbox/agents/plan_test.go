package agents

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store/storetest"
)

func TestATurnReadsNoneOfItsAgentsHistory(t *testing.T) {
	planOf := storetest.Planner(t, Schema)
	require.Contains(t, planOf(factsOfTurn, "a", "e", "r"), "PRIMARY KEY (agent=? AND event=?)")
	require.Contains(t, planOf(reservedOfGrant, "a", "g"), "INDEX running_turns (agent=?")
}
