// Package storetest runs a test on both databases.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store"
	"parley/sytest/testpg"
)

// Each runs test twice, on an empty SQLite and an empty PostgreSQL database
// that have the given migrations.
func Each(t *testing.T, migrations []store.Migration, test func(t *testing.T, db *store.DB)) {
	t.Helper()
	for _, dialect := range []store.Dialect{store.SQLite, store.Postgres} {
		t.Run(string(dialect), func(t *testing.T) { test(t, Open(t, dialect, migrations...)) })
	}
}

// Open returns an empty database that has the given migrations, until the test ends.
func Open(t *testing.T, dialect store.Dialect, migrations ...store.Migration) (db *store.DB) {
	t.Helper()
	var err error
	if dialect == store.SQLite {
		db, err = store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "parley.db"))
	} else {
		db, err = store.OpenPostgres(t.Context(), testpg.NewDatabase(t))
	}
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	require.NoError(t, db.Migrate(t.Context(), migrations...))
	return db
}
