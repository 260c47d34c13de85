package federation

import (
	"context"
	"errors"
	"log/slog"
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

	shares  map[spec.RoomID]*share   // owned by the relaying goroutine
	stalled map[spec.RoomID]*backoff // owned by the forwarding one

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
