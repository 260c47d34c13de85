package longpoll

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"parley/internal/ledger"
)

// looks returns the seconds at which a request that waits a minute looked, on a simulated clock.
func looks(t *testing.T, each func(*Waiter), meanwhile func(all *Waiters, drain, hangUp func())) (seconds []int, err error) {
	synctest.Test(t, func(t *testing.T) {
		var all Waiters
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		draining, start := make(chan struct{}), time.Now()
		time.AfterFunc(10*time.Second, func() { meanwhile(&all, func() { close(draining) }, hangUp) })
		err = all.Await(ctx, draining, time.Minute, func(w *Waiter) (bool, error) {
			w.Watch("mine")
			each(w)
			seconds = append(seconds, int(time.Since(start).Seconds()))
			return false, nil
		})
		require.Empty(t, all.byTopic)
	})
	return seconds, err
}

func TestARequestLooksWhenItIsWokenAndOnceAtTheEnd(t *testing.T) {
	plain, nothing := func(*Waiter) {}, func(*Waiters, func(), func()) {}
	for name, c := range map[string]struct {
		each      func(*Waiter)
		meanwhile func(all *Waiters, drain, hangUp func())
		seconds   []int
		err       error
	}{
		"its topic":     {plain, func(all *Waiters, _, _ func()) { all.Wake("other", "mine") }, []int{0, 10, 60}, nil},
		"another topic": {plain, func(all *Waiters, _, _ func()) { all.WakeChanged(ledger.Commit{Changed: []string{"other"}}) }, []int{0, 60}, nil},
		"anything":      {plain, func(all *Waiters, _, _ func()) { all.WakeChanged(ledger.Commit{Foreign: true}) }, []int{0, 10, 60}, nil},
		"a poll":        {func(w *Waiter) { w.LookWithin(25 * time.Second) }, nothing, []int{0, 25, 50, 60}, nil},
		"less patience": {func(w *Waiter) { w.EndWithin(25 * time.Second) }, nothing, []int{0, 25}, nil},
		"a shutdown":    {plain, func(_ *Waiters, drain, _ func()) { drain() }, []int{0}, ledger.ErrStopped},
		"a hang-up":     {plain, func(_ *Waiters, _, hangUp func()) { hangUp() }, []int{0}, context.Canceled},
	} {
		seconds, err := looks(t, c.each, c.meanwhile)
		require.Equal(t, c.seconds, seconds, name)
		require.Equal(t, c.err, err, name)
	}
}
