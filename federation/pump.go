package federation

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// pump repeats a step for as long as it has work.
type pump struct {
	nudged, woken chan struct{}
	failing       atomic.Bool
	busySince     atomic.Int64
}

func newPump() pump { return pump{nudged: make(chan struct{}, 1), woken: make(chan struct{}, 1)} }

// nudge says that there may be work. Wake also cuts short the pause after a failure.
func (p *pump) nudge() { signal(p.nudged) }
func (p *pump) wake()  { signal(p.woken) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// stuck reports whether the step under way has already outlasted anyone's patience.
func (p *pump) stuck() bool {
	since := p.busySince.Load()
	return since != 0 && time.Since(time.Unix(0, since)) > patience
}

// idle is a step's answer when only a nudge can give it work.
const idle = time.Hour

// run calls step, which returns how long to rest before the next.
func (p *pump) run(ctx context.Context, step func(context.Context) (rest time.Duration, err error)) {
	var outage backoff
	for ctx.Err() == nil {
		p.busySince.Store(time.Now().UnixNano())
		rest, err := step(ctx)
		p.busySince.Store(0)
		nudged := p.nudged
		if p.failing.Store(err != nil); err != nil {
			time.Sleep(leastPause)
			nudged, rest = nil, outage.fail()
		} else {
			outage = backoff{}
		}
		if rest > 0 {
			select {
			case <-nudged:
			case <-p.woken:
			case <-time.After(rest):
			case <-ctx.Done():
			}
		}
	}
}

// backoff spaces out attempts: quickly through a restart, and twice a minute through a long outage.
type backoff struct {
	since, next time.Time
}

func (b *backoff) fail() time.Duration {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	pause := min(50*time.Millisecond+time.Since(b.since)/5, 30*time.Second)
	pause -= rand.N(pause / 4) //nolint:gosec // It only keeps servers out of step.
	b.next = time.Now().Add(pause)
	return pause
}

func (b *backoff) left() time.Duration { return time.Until(b.next) }
