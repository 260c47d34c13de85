package ledger

import (
	"context"
	"runtime"
	"time"
)

const (
	// restsPerWork is how many times longer long work rests than it runs, while events keep coming.
	restsPerWork = 2
	// quietAfter is how long after an event the rests end.
	quietAfter = time.Second
)

// Courtesy has long work give way to senders. On a small machine, a send that meets such work
// waits milliseconds for a core or for the disk, so it must meet few.
type Courtesy struct {
	ledger *Ledger
	step   time.Duration
	since  time.Duration
}

// Courtesy starts timing long work. Whatever a step takes beyond its usual time
// was spent waiting, as for a slow network, and calls for no rest.
func (l *Ledger) Courtesy(usualStep time.Duration) *Courtesy {
	return &Courtesy{l, usualStep, uptime()}
}

// Rest is called between the steps of that work, which then holds no lock and no snapshot.
func (c *Courtesy) Rest(ctx context.Context) {
	now := uptime()
	if rest := restAfter(min(now-c.since, c.step), now-time.Duration(c.ledger.lastEvent.Load())); rest > 0 {
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
	// A goroutine that the network or a timer woke runs on the thread that was watching the network.
	// Yielding has another take over the watch, which would otherwise lapse for up to 10 ms.
	runtime.Gosched()
	c.since = uptime()
}

func restAfter(worked, sinceEvent time.Duration) time.Duration {
	if sinceEvent >= quietAfter {
		return 0
	}
	return restsPerWork * worked
}
