package legal

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store/storetest"
)

func TestRetentionReadsOnlyTheLimitsThatAreDue(t *testing.T) {
	require.Equal(t, "SEARCH retention USING INDEX retention_due (due_at<?)", storetest.Planner(t, Schema)(dueLimits, 1))
}
