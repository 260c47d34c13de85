package federation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"parley/spec"
)

const (
	// patience is how long a caller waits for a partner before it is told that its request is queued.
	patience = 10 * time.Second
	// leastPause spaces out the attempts that new work sets off while a partner is away.
	leastPause = 20 * time.Millisecond
)

// link is the delivery to one partner. Its two directions have a goroutine each,
// and share nothing with other links, so a dead partner delays only its own rooms.
type link struct {
	*Service
	peer                 string
	relaying, forwarding pump
	errands              atomic.Bool // there may be revocations or answers to forward
	forgetful            atomic.Bool // the partner has been restored, and may lack what it acknowledged
	holding              atomic.Bool // the partner has put some room's sends off
	running              sync.Mutex  // held by a run, so that a request and its repeat take turns
	deciding             underway    // runs, whose events are relayed together
	landing              underway    // forwards that have been answered, and whose events the copy still lacks

	// The relaying goroutine owns this, and the forwarding one that.
	shares  map[spec.RoomID]*share
	stalled map[spec.RoomID]*backoff

	mu          sync.Mutex
	touched     map[spec.RoomID]bool
	scan        bool
	reached     map[spec.RoomID]int64 // the seq up to which each room is relayed, or has failed
	lastSuccess time.Time
	lastError   string
	lastErrorAt time.Time
}

func newLink(s *Service, peer string) *link {
	l := &link{
		Service: s, peer: peer, relaying: newPump(), forwarding: newPump(), scan: true,
		shares: map[spec.RoomID]*share{}, stalled: map[spec.RoomID]*backoff{}, touched: map[spec.RoomID]bool{}, reached: map[spec.RoomID]int64{},
	}
	l.deciding.ended, l.landing.ended = make(chan struct{}, 1), make(chan struct{}, 1)
	l.errands.Store(true)
	return l
}

func (l *link) touch(room spec.RoomID) {
	l.mu.Lock()
	l.touched[room] = true
	l.mu.Unlock()
	l.relaying.nudge()
}

func (l *link) rescan() {
	l.mu.Lock()
	l.scan = true
	l.mu.Unlock()
	l.relaying.nudge()
}

func (l *link) retryNow() {
	l.rescan()
	l.errands.Store(true)
	l.relaying.wake()
	l.forwarding.wake()
}

// heardFrom is called for each request from the partner, which shows that it is back.
func (l *link) heardFrom() {
	for _, p := range []*pump{&l.relaying, &l.forwarding} {
		if p.failing.Load() {
			p.wake()
		}
	}
}

// note keeps the outcome of an attempt for the administrator.
func (l *link) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.lastSuccess = l.Ledger.Now()
	case !errors.Is(err, context.Canceled):
		if err.Error() != l.lastError || l.lastSuccess.After(l.lastErrorAt.Add(time.Minute)) {
			slog.Warn("delivery to a partner is failing, and will be tried again", "peer", l.peer, "error", err)
		}
		l.lastError, l.lastErrorAt = err.Error(), l.Ledger.Now()
	}
}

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

// fromPartner makes a partner's refusal fit to show. It must not look like this server's own word on a sign-in.
func fromPartner(peer string, refusal *spec.Error) *spec.Error {
	text := strings.Map(func(r rune) rune {
		if spec.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf("%s says: %.500s", peer, refusal.Message))
	if status := spec.Codes[refusal.Code].Status; status == 0 || status == 401 || refusal.Code == spec.ApprovalPending {
		return &spec.Error{Code: spec.Forbidden, Message: text}
	}
	return &spec.Error{Code: refusal.Code, Message: text}
}

// forPartner makes a fault temporary, so that the partner keeps what it could not deliver.
func forPartner(ctx context.Context, err error) *spec.Error {
	if refusal, ok := errors.AsType[*spec.Error](err); ok || err == nil {
		return refusal
	}
	if ctx.Err() == nil {
		slog.Error("a partner's request failed", "error", err)
	}
	return spec.Errorf(spec.Unavailable, "the server failed; its log has the cause")
}
