package homeserver

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/ledger"
)

func TestJobsRestWhileTheLogIsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps atomic.Int64
		quiet := newLull()
		go quiet.resting(job{"count", time.Second, func(context.Context) (bool, error) {
			steps.Add(1)
			return false, nil
		}}).run(t.Context())
		during := func(d time.Duration) int64 {
			steps.Store(0)
			time.Sleep(d)
			synctest.Wait()
			return steps.Load()
		}
		require.EqualValues(t, 30, during(30*time.Second))
		during(10 * time.Minute)
		require.EqualValues(t, 4, during(time.Minute))
		quiet.end(ledger.Commit{})
		require.GreaterOrEqual(t, during(10*time.Second), int64(10))
	})
}
