package homeserver

import (
	"context"
	"sync"
	"time"

	"parley/internal/ledger"
)

const (
	// A job waits for this share of the time that the log has been still, up to longestRest. What has
	// expired is refused from that moment whether or not its job has run.
	restShare   = 30
	longestRest = 15 * time.Second
)

// lull slows background jobs down while the log is still.
type lull struct {
	mu    sync.Mutex
	since time.Time
	ended chan struct{} // nil unless a job is resting
}

func newLull() *lull { return &lull{since: time.Now()} }

// end is a ledger's observer.
func (l *lull) end(ledger.Commit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.since = time.Now(); l.ended != nil {
		close(l.ended)
		l.ended = nil
	}
}

// rest waits for as long as a job that runs at some interval can, and no longer than the lull.
func (l *lull) rest(ctx context.Context, every time.Duration) {
	l.mu.Lock()
	rest := min(time.Since(l.since)/restShare, longestRest)
	if rest > every && l.ended == nil {
		l.ended = make(chan struct{})
	}
	ended := l.ended
	l.mu.Unlock()
	if rest > every {
		select {
		case <-time.After(rest):
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// resting has a job rest before each step that does not follow on from the last.
func (l *lull) resting(j job) job {
	step, more := j.step, false
	j.step = func(ctx context.Context) (_ bool, err error) {
		if !more {
			l.rest(ctx, j.every)
		}
		if err = ctx.Err(); err == nil {
			more, err = step(ctx)
		}
		return more, err
	}
	return j
}
