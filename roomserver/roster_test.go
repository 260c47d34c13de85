package roomserver

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/internal/store/storetest"
	"parley/spec"
)

func TestALargeRoomsRosterIsPagedAsASmallOnes(t *testing.T) {
	storetest.Each(t, []store.Migration{identity.Schema, Schema}, func(t *testing.T, db *store.DB) {
		var writes []store.Write
		for i, membership := range []spec.Membership{spec.Joined, spec.Outside, spec.Banned, spec.Joined, spec.Joined, spec.Joined, spec.Joined, spec.Joined} {
			id, room := fmt.Sprint("p", 9-i), 1+i%4/3
			writes = append(writes,
				store.Exec(`INSERT INTO people VALUES ($1, $2, '', FALSE, FALSE, FALSE, 0, 0, 0, '', '', $2)`, id, fmt.Sprint("h", i)),
				store.Exec(`INSERT INTO members VALUES ($1, $2, $3, '', $4, 0, 0, FALSE, 0, 0, '', FALSE)`, room, id, membership, []byte("[]")))
		}
		require.NoError(t, db.Commit(t.Context(), writes...))
		for _, query := range []string{sortingMembers, walkingPeople} {
			page, err := (&Service{db: db}).rosterBy(t.Context(), query, 1, spec.PageQuery{After: "h0", Limit: 2}, spec.Joined, spec.Banned)
			require.NoError(t, err)
			require.Equal(t, []spec.Member{
				{Profile: spec.Profile{PersonID: "p7", Handle: "h2"}, Membership: spec.Banned, Role: spec.RoleMember},
				{Profile: spec.Profile{PersonID: "p5", Handle: "h4"}, Membership: spec.Joined, Role: spec.RoleMember},
			}, page)
		}
	})
}
