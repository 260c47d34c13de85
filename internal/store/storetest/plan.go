package storetest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store"
)

// Planner returns a function that says how SQLite would run a query, a step on each line.
// SQLite has no statistics here, so what it plans for an empty table it plans for any.
func Planner(t *testing.T, migrations ...store.Migration) func(query string, args ...any) string {
	db := Open(t, store.SQLite, migrations...)
	return func(query string, args ...any) string {
		steps, err := store.List(t.Context(), db, func(row store.Row) (step string, err error) {
			var unused int64
			err = row.Scan(&unused, &unused, &unused, &step)
			return step, err
		}, `EXPLAIN QUERY PLAN `+query, args...)
		require.NoError(t, err)
		return strings.Join(steps, "\n")
	}
}
