package search

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/store"
	"parley/internal/store/storetest"
)

func TestHitsComeNewestFirstFromEveryEra(t *testing.T) {
	const lastEra = 5000 * eraPositions
	documents := map[int64][]string{
		1:                {"red", "fox", "in den"},
		eraPositions - 1: {"red", "in barn"},
		eraPositions:     {"red", "fox", "in barn"},
		eraPositions + 1: {"fox", "in wood"},
		lastEra:          {"red", "fox", "in wood"},
	}
	storetest.Each(t, nil, func(t *testing.T, db *store.DB) {
		s := &Service{index: db, dialect: dialects[db.Dialect()], termKey: []byte("key")}
		require.NoError(t, db.Migrate(t.Context(), Schema(db.Dialect())))
		for position, terms := range documents {
			require.NoError(t, db.Commit(t.Context(), store.Exec(s.dialect.insert, position, 7, s.dialect.document(position, s.blind(terms)))))
		}
		for name, c := range map[string]struct {
			terms, rooms []string
			after, until int64
			limit        int
			want         []int64
		}{
			"one term":          {[]string{"red"}, nil, 0, lastEra, 9, []int64{lastEra, eraPositions, eraPositions - 1, 1}},
			"two terms":         {[]string{"red", "fox"}, nil, 0, lastEra, 9, []int64{lastEra, eraPositions, 1}},
			"an unknown term":   {[]string{"red", "hen"}, nil, 0, lastEra, 9, nil},
			"a term in rooms":   {[]string{"fox"}, []string{"in den", "in barn"}, 0, lastEra, 9, []int64{eraPositions, 1}},
			"rooms alone":       {nil, []string{"in den", "in wood"}, 0, lastEra, 9, []int64{lastEra, eraPositions + 1, 1}},
			"up to the limit":   {[]string{"fox"}, nil, 0, lastEra, 2, []int64{lastEra, eraPositions + 1}},
			"within the bounds": {[]string{"red"}, nil, 1, eraPositions, 9, []int64{eraPositions, eraPositions - 1}},
		} {
			hits, err := s.find(t.Context(), c.terms, c.rooms, c.after, c.until, c.limit)
			require.NoError(t, err, name)
			var positions []int64
			for _, hit := range hits {
				positions = append(positions, hit.position)
			}
			require.Equal(t, c.want, positions, name)
		}
	})
}
