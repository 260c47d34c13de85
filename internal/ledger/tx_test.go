package ledger_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/internal/store/storetest"
)

func TestASavepointIsNotAlteredByWhatFollows(t *testing.T) {
	storetest.Each(t, schema, func(t *testing.T, db *store.DB) {
		l, _ := start(t, db)
		require.NoError(t, l.Do(t.Context(), func(tx *ledger.Tx) error {
			err := errors.Join(appendEvent("a")(tx), appendEvent("b")(tx), appendEvent("c")(tx))
			before := tx.Savepoint()
			err = errors.Join(err, appendEvent("planned")(tx))
			after := tx.Savepoint()
			tx.Restore(before)
			err = errors.Join(err, appendEvent("dropped")(tx))
			tx.Restore(after)
			return err
		}))
		require.Equal(t, []string{"a", "b", "c", "planned"}, chain(t, db))
	})
}
