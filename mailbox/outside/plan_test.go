package outside

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store/storetest"
)

func TestTheOpenCallsAreFoundWithoutReadingTheEnded(t *testing.T) {
	planOf := storetest.Planner(t, Schema)
	require.Contains(t, planOf(`SELECT * FROM outside_calls WHERE `+allOpen), "INDEX open_outside_calls")
}
