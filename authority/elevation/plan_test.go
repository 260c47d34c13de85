package elevation

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/store/storetest"
)

func TestAListReadsNoElevationThatIsOverAndSomeoneElses(t *testing.T) {
	planOf := storetest.Planner(t, identity.Schema, authority.Schema, Schema)
	for _, among := range []string{waiting, waiting + orNewest, waiting + orTheirs} {
		require.NotRegexp(t, `(?m)^SCAN (e|h|p|elevations|elevation_approvals)$`, planOf(listing(among), 200, 1, "p"))
	}
	require.Regexp(t, `(?m)^SCAN elevations$`, planOf(listing(`SELECT id FROM elevations WHERE declined`), 200, 1))
}
