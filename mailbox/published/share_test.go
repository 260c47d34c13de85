package published

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachCallerLeavesHalfOfTheHourForTheNext(t *testing.T) {
	hour, start := &lastHour{byCaller: map[string]int64{}}, time.Now()
	flood := func(caller string, after time.Duration) (n int) {
		for hour.take(caller, 8, start.Add(after)) == 0 {
			n++
		}
		return n
	}
	require.Equal(t, []int{4, 2, 1, 1, 1}, []int{flood("a", 0), flood("b", time.Minute), flood("c", time.Minute), flood("d", time.Minute), flood("e", time.Minute)})
	require.Equal(t, 50*time.Minute, hour.take("a", 8, start.Add(10*time.Minute)))
	require.Equal(t, 2, flood("a", time.Hour))
	require.Equal(t, 4, flood("b", 2*time.Hour))
	require.Len(t, hour.byCaller, 1)
}
