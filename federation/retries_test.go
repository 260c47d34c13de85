package federation

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/internal/store/storetest"
)

func TestRetriesAreToldFromNewSendsInAnyCompany(t *testing.T) {
	log := store.Migration{Name: "log", SQL: `CREATE TABLE log (once BLOB);`}
	storetest.Each(t, []store.Migration{Schema, log}, func(t *testing.T, db *store.DB) {
		const queue = `INSERT INTO outbox VALUES ($1, 'b.test', 'room', 'member', '', $2, NULL, 0, $3)`
		var keys [][]byte
		var expected []sifted
		var writes []store.Write
		for i := range 40 {
			key := []byte{0, byte(i)}
			keys, expected = append(keys, key), append(expected, sifted{seen: i%4 < 2})
			switch i % 4 {
			case 0:
				writes = append(writes, store.Exec(queue, i, key, nil))
			case 1:
				writes = append(writes, store.Exec(`INSERT INTO log VALUES ($1)`, key))
			case 2: // A rejected send may be made again.
				writes = append(writes, store.Exec(queue, i, key, []byte("{}")))
			}
		}
		require.NoError(t, db.Commit(t.Context(), writes...))
		s := &Service{db: db}

		for count := 1; count <= len(keys); count++ {
			results := make([]sifted, count)
			s.sift(t.Context(), keys[:count], results)
			assert.Equal(t, expected[:count], results)
		}

		var senders sync.WaitGroup
		for i, key := range keys {
			senders.Go(func() {
				seen, err := s.SentBefore(t.Context(), new(identity.Caller), key, "b.test")
				assert.NoError(t, err)
				assert.Equal(t, expected[i].seen, seen, "key %d", i)
			})
		}
		senders.Wait()
	})
}
