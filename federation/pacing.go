package federation

import (
	"sync/atomic"
	"time"
)

// A call between partners costs as much as several sends that it carries. Under load, each direction
// therefore lets the work before it finish, and takes it in one piece. A lone send never waits.

// mostDeferral keeps a room that is stuck from slowing the others by much.
const mostDeferral = 10 * time.Millisecond

// underway counts work for which one goroutine is willing to wait a moment.
type underway struct {
	count atomic.Int32
	ended chan struct{}
}

func (u *underway) begin() (end func()) {
	u.count.Add(1)
	return func() {
		u.count.Add(-1)
		signal(u.ended)
	}
}

// subside returns once at most so much is under way, or soon.
func (u *underway) subside(most int32) {
	for soon := time.After(mostDeferral); u.count.Load() > most; {
		select {
		case <-u.ended:
		case <-soon:
			return
		}
	}
}
