package socket

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"parley/internal/identity/tokens"
	"parley/spec"
)

// Thousands of devices connect at once after a restart or a fault in the network. Taken as fast
// as they come, they would fill every core and every flush, and each send would queue behind them.
const (
	// Sockets a second for each core: nearly all that it can take, or what senders do not notice.
	fullPace, gentlePace = 750, 250
	// returnWithin is how long after a start most senders are themselves among those who wait.
	returnWithin = 10 * time.Second
	// welcomeBurst is how many may come together and not wait at all.
	welcomeBurst = 16
	// flushEvery is how often the proofs of those that do wait go to disk, together.
	flushEvery = 25 * time.Millisecond
	// closingTime is about what each open socket adds to a shutdown.
	closingTime = 100 * time.Microsecond
)

var errBusy = spec.Errorf(spec.Unavailable, "too many sockets are connecting at once; reconnect shortly")

func onAllCores(pace int) rate.Limit { return rate.Limit(pace * runtime.GOMAXPROCS(0)) }

// pace spaces out welcomes, gently while there are senders to spare.
type pace struct {
	limiter    *rate.Limiter
	started    time.Time
	sentSecond atomic.Int64 // of the latest send on any socket
}

func newPace() *pace {
	return &pace{limiter: rate.NewLimiter(onAllCores(fullPace), welcomeBurst), started: time.Now()}
}

func (p *pace) noteSend(now time.Time) {
	if second := now.Unix(); p.sentSecond.Load() != second { // Reading keeps the cores from contending.
		p.sentSecond.Store(second)
	}
}

func (p *pace) reserve(now time.Time) *rate.Reservation {
	each := fullPace
	if now.Sub(p.started) > returnWithin && now.Unix()-p.sentSecond.Load() <= 1 {
		each = gentlePace
	}
	p.limiter.SetLimitAt(now, onAllCores(each))
	return p.limiter.ReserveN(now, 1)
}

// awaitTurn returns when a socket may be welcomed, and the proof in ctx is spent. Only
// one that has authenticated gets this far, so strangers cannot use the turns up.
func (c *conn) awaitTurn(ctx context.Context) error {
	now := time.Now()
	reservation := c.pace.reserve(now)
	turn := now.Add(reservation.DelayFrom(now))
	if turn.Sub(now) > helloTimeout {
		reservation.CancelAt(now)
		return errBusy
	}
	if err := c.waitUntil(turn.Truncate(flushEvery)); err != nil {
		return err
	}
	if err := tokens.Settle(ctx); err != nil {
		return err
	}
	return c.waitUntil(turn)
}

func (c *conn) waitUntil(t time.Time) error {
	select {
	case <-time.After(time.Until(t)):
		return nil
	case <-c.stopping:
		return errShuttingDown
	}
}

// comeBackLater is the goodbye for the i'th of count sockets. Each is told of another moment,
// so that they return at the pace at which a new server will welcome them.
func comeBackLater(i, count int) error {
	wait := time.Duration(count)*closingTime + time.Duration(i)*time.Second/time.Duration(onAllCores(fullPace))
	goodbye := *errShuttingDown
	goodbye.RetryAfterMS = (wait % returnWithin).Milliseconds()
	return &goodbye
}
