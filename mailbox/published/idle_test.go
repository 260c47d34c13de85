package published

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/authority"
	"parley/authority/testdomain"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/internal/store/storetest"
	"parley/spec"
)

func start(t *testing.T, d *testdomain.Domain) (s *Service, server *testdomain.Server) {
	server = d.Start(t, func(parts *testdomain.Server) {
		s = New(Parts{Ledger: parts.Ledger, Rooms: parts.Rooms, Grants: parts.Grants})
	})
	return s, server
}

func TestAServerWithNoRoutesDoesNotLookForThem(t *testing.T) {
	testdomain.Each(t, Schema, func(t *testing.T, d *testdomain.Domain) {
		s, server := start(t, d)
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

func TestOnlyTheTasksOfEndedRoutesAreReadAndForgotten(t *testing.T) {
	require.NotRegexp(t, "SCAN (a2a_tasks|grants)", storetest.Planner(t, authority.Schema, Schema)(tasksOfEndedRoutes, 1))
	testdomain.Each(t, Schema, func(t *testing.T, d *testdomain.Domain) {
		s, server := start(t, d)
		server.Do(t, func(tx *ledger.Tx) error {
			for _, id := range []string{"a", "b", "c"} {
				r := s.routes.Issue(tx, spec.GrantState{Subject: id, ExpiresAt: tx.Now().Add(time.Hour)}, terms{})
				tx.Write(`INSERT INTO a2a_tasks VALUES ($1, $1, '', '', '', '', '', 'submitted', 0, 0, FALSE, FALSE)`, id)
				if id != "b" {
					authority.End(tx, spec.EndRevoked, r.GrantID)
				}
			}
			return nil
		})
		_, err := s.Tidy(t.Context())
		require.NoError(t, err)
		left, err := store.List(t.Context(), d.DB, store.Value[string], `SELECT id FROM a2a_tasks`)
		require.NoError(t, err)
		require.Equal(t, []string{"b"}, left)
	})
}
