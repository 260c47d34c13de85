package published

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/authority/testdomain"
	"parley/internal/ledger"
	"parley/spec"
)

func TestAServerWithNoRoutesDoesNotLookForThem(t *testing.T) {
	testdomain.Each(t, Schema, func(t *testing.T, d *testdomain.Domain) {
		var s *Service
		server := d.Start(t, func(parts *testdomain.Server) {
			s = New(Parts{Ledger: parts.Ledger, Rooms: parts.Rooms, Grants: parts.Grants})
		})
		failing, cancel := context.WithCancel(t.Context()) // A query under it fails.
		cancel()
		require.Error(t, s.Listen(failing))
		require.Error(t, s.Listen(failing))
		require.NoError(t, s.Listen(t.Context()))
		require.NoError(t, s.Listen(failing))

		server.Do(t, func(tx *ledger.Tx) error {
			tx.Record(spec.AuditRecord{Action: "test", Allowed: true})
			tx.Changed(anyRoute)
			return nil
		})
		require.Error(t, s.Listen(failing))
	})
}
