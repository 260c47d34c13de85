package store_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/store"
	"parley/internal/store/storetest"
)

func TestNoMigrationRunsUnderAReplica(t *testing.T) {
	t.Parallel()
	schema := []store.Migration{{Name: "first", SQL: `CREATE TABLE a (n INTEGER);`}, {Name: "second", SQL: `CREATE TABLE b (n INTEGER);`}}
	storetest.Each(t, schema[:1], func(t *testing.T, db *store.DB) {
		ctx, stop := context.WithCancel(t.Context())
		var replica sync.WaitGroup
		replica.Go(func() { db.Cluster.Run(ctx) })
		require.Eventually(t, db.Cluster.Leads, time.Minute, 10*time.Millisecond)
		require.NoError(t, db.Migrate(ctx, schema[0]))
		if db.Dialect() == store.Postgres {
			require.ErrorIs(t, db.Migrate(ctx, schema...), store.ErrNotAlone)
		}
		stop()
		replica.Wait()
		require.NoError(t, db.Migrate(t.Context(), schema...))
	})
}
