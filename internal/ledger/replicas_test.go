package ledger_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/internal/store/storetest"
	"parley/spec"
)

func TestAReplicaForgetsOnlyWhatAnotherChanged(t *testing.T) {
	db := storetest.Open(t, store.Postgres, schema...)
	other, _ := start(t, db)
	require.NoError(t, send(t, other, "first"))
	l, err := ledger.Open(t.Context(), &store.DB{Engine: db.Engine}, ledger.Domain{}, key.Signer(spec.ReceiptKey), time.Now)
	require.NoError(t, err)
	cache, loads := ledger.NewCache[int](l), map[string]int{}
	var running sync.WaitGroup
	running.Go(func() { l.Run(t.Context()) })
	t.Cleanup(running.Wait)
	// It commits nothing, so no collision tells it of the other's entries.
	look := func() {
		require.NoError(t, l.Do(t.Context(), func(tx *ledger.Tx) error {
			for _, id := range []string{"changed", "kept"} {
				_, _ = cache.Get(tx, id, func() (int, error) { loads[id]++; return 0, nil })
			}
			return nil
		}))
	}
	look()
	require.NoError(t, other.Do(t.Context(), func(tx *ledger.Tx) error {
		tx.Changed("changed")
		return appendEvent("second")(tx)
	}))
	look()
	require.Equal(t, map[string]int{"changed": 2, "kept": 1}, loads)
}

func TestOnlyTheOperatorLowersThePromise(t *testing.T) {
	storetest.Each(t, schema, func(t *testing.T, db *store.DB) {
		l, _ := start(t, db)
		require.NoError(t, send(t, l, "first"))
		require.NoError(t, ledger.SettleDurability(t.Context(), db, ""))
		require.False(t, db.Cluster.Durable())
		if db.Dialect() == store.SQLite {
			require.ErrorContains(t, ledger.SettleDurability(t.Context(), db, spec.AcceptedDurable), "needs PostgreSQL")
			return
		}
		require.NoError(t, db.Commit(t.Context(), store.Exec(`UPDATE log SET durable = 1`)))
		require.NoError(t, ledger.SettleDurability(t.Context(), db, spec.AcceptedLocal))
		require.ErrorIs(t, ledger.SettleDurability(t.Context(), db, ""), store.ErrNoStandby)
	})
}
