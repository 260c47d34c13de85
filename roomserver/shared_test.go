package roomserver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/authority/testdomain"
	"parley/internal/ledger"
	"parley/roomserver"
	"parley/spec"
)

func TestAStateIsAsNewAsItsNewestSeat(t *testing.T) {
	testdomain.Each(t, roomserver.PurgeSchema, func(t *testing.T, d *testdomain.Domain) {
		const partner = "partner.example"
		ctx, server := t.Context(), d.Start(t, func(*testdomain.Server) {})
		room, err := server.Rooms.Found(ctx, server.Person(t, "alice"), "key", spec.RoomSettings{Name: "plans", Kind: spec.KindRoom})
		require.NoError(t, err)
		invite := func(guest spec.Address) {
			roll, err := server.Directory.Roll(ctx, partner, []spec.Label{{Address: guest}})
			require.NoError(t, err)
			server.Do(t, func(tx *ledger.Tx) error {
				roll.Save(tx)
				return nil
			})
			server.Do(t, func(tx *ledger.Tx) error {
				change, err := server.Rooms.ChangeAsWorkload(tx, room.RoomID, "test", roomserver.AuditParent(tx))
				if err == nil {
					_, err = change.Enact(spec.Submission{Type: spec.MemberInvite, Refs: spec.Refs{Subject: roll.Person(guest).PersonID}}, "")
				}
				return err
			})
		}
		invite("bob@" + partner)
		view, err := server.Rooms.ViewFor(ctx, partner, room.RoomID)
		require.NoError(t, err)
		earlier, err := view.State(ctx, 0)
		require.NoError(t, err)
		require.Equal(t, view.AsOf, earlier.AsOf)

		invite("carol@" + partner)
		later, err := view.State(ctx, 0)
		require.NoError(t, err)
		require.Len(t, later.Seats, len(earlier.Seats)+1)
		require.Greater(t, later.AsOf, earlier.AsOf, "or a copy could take the two in either order")
	})
}
