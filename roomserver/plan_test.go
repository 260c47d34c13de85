package roomserver

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store/storetest"
)

func TestQueriesReadOnlyWhatTheyAreAbout(t *testing.T) {
	planOf := storetest.Planner(t, ledger.Schema, identity.Schema, Schema)
	require.Contains(t, planOf(membersFromHome, "b", 1), "INDEX members_by_home (home=? AND room=?)")
	require.Contains(t, planOf(changedSeats, 1, 2, "b", true, 0), "INDEX members_by_revision (<expr>=? AND revision>?)")
	require.Contains(t, planOf(expiredRooms, 1, 100, "a"), "INDEX expiring_rooms (owner_domain=? AND expires_at>? AND expires_at<?)")
	require.Contains(t, planOf(`SELECT id FROM rooms WHERE `+isOwnerless+` ORDER BY number`), "INDEX ownerless_rooms")
	require.Contains(t, planOf(`SELECT 1`+fromAnyRoom+`AND `+OwnedElsewhere(`$2`), "p", "a"), "INDEX rooms_by_owner (owner_domain<?)")
	require.Regexp(t, `(?s)^SEARCH log USING INTEGER PRIMARY KEY.*log_by_room \(room=\? AND seq=\?\)`, planOf(selectStored+atSeqs, 1, []int64{2}))
	require.Contains(t, planOf(contactsPage, "p", "", "%", "%", 20), "SEARCH p USING INDEX sqlite_autoindex_people_1 (id=?)")
}
