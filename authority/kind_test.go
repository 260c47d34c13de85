package authority

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/store/storetest"
	"parley/spec"
)

// Strangers can have the gateway list the routes, or look one up.
func TestFindingRoutesReadsNoOtherGrant(t *testing.T) {
	plan := storetest.Planner(t, Schema)
	for index, filter := range map[string]Filter{"live_routes": {}, "grants_by_subject": {Subject: "route"}} {
		query, args := filter.query(spec.RouteGrant, time.Now())
		require.Contains(t, plan(query, args...), index)
	}
}
