package mailbox

import (
	"testing"

	"github.com/stretchr/testify/require"

	"parley/internal/keys"
)

func FuzzACursorReadsBack(f *testing.F) {
	f.Add(int64(7), int64(9), int64(2), int64(5), "now")
	s := &Service{cursors: keys.New().Opaque(keys.Cursors, "first")}
	f.Fuzz(func(t *testing.T, through, windowEnd, room, seq int64, madeUp string) {
		for _, want := range []cursor{{through: through}, {through: through, windowEnd: max(windowEnd, 1), room: room, seq: seq}} {
			got, err := s.decode(s.encode(want))
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		_, err := s.decode(madeUp)
		require.ErrorIs(t, err, errInvalidCursor)
	})
}
