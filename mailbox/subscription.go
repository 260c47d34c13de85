package mailbox

import (
	"context"
	"math/rand/v2"
	"time"

	"parley/internal/identity"
	"parley/internal/metrics"
	"parley/roomserver/rules"
	"parley/spec"
)

const maxIDBytes = 400

// Subscription is one connection's stream of events. One goroutine calls Next,
// each time that the subscription calls its wake function.
type Subscription struct {
	service *Service
	person  spec.PersonID
	member  spec.PersonID // the person again, or their agent
	harness spec.HarnessID
	events  bool
	wake    func()

	// These belong to Next.
	caller    *identity.Caller
	at        cursor
	roomCount int
	liveFrom  int64 // the hub queues all after this position
	behind    bool  // the database must be read before the queue
	caughtUp  bool  // the reader was last told that there is no more

	// The hub's lock guards these.
	stale       bool // the queue is incomplete, or rights may have changed
	missed      bool // the queue lacks another replica's events
	drops       int
	parking     *time.Timer // set while no connection has it
	profile     spec.Profile
	rooms       []spec.RoomID
	queue       []*Delivery
	queuedBytes int
	signals     [][]byte
}

// Subscribe starts a stream from since. Without events it carries nothing, but
// Next still fails as soon as the caller is revoked. Wake must not block.
func (s *Service) Subscribe(ctx context.Context, caller *identity.Caller, since string, events bool, wake func()) (*Subscription, error) {
	at, err := s.resolve(ctx, caller, since)
	if err != nil {
		return nil, err
	}
	return s.subscribe(caller, at, events, wake)
}

func (s *Service) subscribe(caller *identity.Caller, at cursor, events bool, wake func()) (*Subscription, error) {
	sub := &Subscription{service: s, person: caller.Person.ID, member: caller.Member.PersonID, harness: caller.Harness.ID, events: events, wake: wake, at: at}
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	siblings := 0
	for other := range s.hub.byPerson[sub.person] {
		if other.harness == sub.harness && other.parking == nil {
			siblings++
		}
	}
	if siblings >= spec.MaxSockets {
		return nil, spec.Errorf(spec.RateLimited, "this device already has %d sockets and waiting syncs; close some", spec.MaxSockets)
	}
	if parked := s.hub.parked(sub.person, sub.harness); parked != nil && events {
		parked.resume(at, wake)
		return parked, nil
	}
	for _, id := range []spec.PersonID{sub.person, sub.member} { // A change to either bears on it.
		if s.hub.byPerson[id] == nil {
			s.hub.byPerson[id] = map[*Subscription]bool{}
		}
		s.hub.byPerson[id][sub] = true
	}
	sub.drop()
	return sub, nil
}

// Close ends the subscription. It must be the last call, and not run at the same time as Next.
func (sub *Subscription) Close() {
	sub.service.hub.mu.Lock()
	defer sub.service.hub.mu.Unlock()
	if !sub.park() {
		sub.leave()
	}
}

func (sub *Subscription) leave() {
	hub := &sub.service.hub
	hub.place(sub, nil)
	delete(hub.loading, sub)
	for _, id := range []spec.PersonID{sub.person, sub.member} {
		if delete(hub.byPerson[id], sub); len(hub.byPerson[id]) == 0 {
			delete(hub.byPerson, id)
		}
	}
}

// Next returns the next events, without waiting for any. If more are ready, it
// calls wake itself. Signals are frames that are only hints, and are
// lost rather than queued without bound.
func (sub *Subscription) Next(ctx context.Context) (batch Batch, signals [][]byte, err error) {
	hub := &sub.service.hub
	hub.mu.Lock()
	stale, drops := sub.stale, sub.drops
	if stale {
		hub.loading[sub] = true
	}
	if sub.missed {
		sub.missed, sub.queue, sub.queuedBytes, sub.liveFrom, sub.behind = false, nil, 0, hub.position, true
	}
	var queue []*Delivery
	if !stale && !sub.behind {
		queue, sub.queue, sub.queuedBytes = sub.queue, nil, 0
	}
	signals, sub.signals = sub.signals, nil
	hub.mu.Unlock()

	switch {
	case stale:
		err = sub.rejoin(ctx, drops)
	case sub.behind:
		batch, err = sub.catchUp(ctx)
	default:
		batch = sub.live(queue)
	}
	return batch, signals, err
}

// One in this many batches is timed, so that a large room's readers do not contend for the histogram.
const deliverySampling = 16

func (sub *Subscription) live(queue []*Delivery) Batch {
	for len(queue) > 0 && queue[0].after.through <= sub.at.through { // read from the database already
		queue = queue[1:]
	}
	if len(queue) == 0 {
		return Batch{}
	}
	if first := queue[0].event; first != nil && rand.N(deliverySampling) == 0 { //nolint:gosec // It is only a sample.
		metrics.Delivery.Observe(time.Since(first.Time))
	}
	last := sub.service.prepare(queue[len(queue)-1])
	sub.at = last.after
	return Batch{deliveries: queue, cursor: last.cursor, service: sub.service}
}

// rejoin reloads the caller's rights, and has the hub queue from now on. If they
// changed again meanwhile, the subscription stays stale and Next comes back here.
func (sub *Subscription) rejoin(ctx context.Context, drops int) (err error) {
	s := sub.service
	if err := s.rejoining.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.rejoining.Release(1)
	if sub.caller, err = s.directory.Caller(ctx, sub.harness); err != nil {
		return err
	}
	readers := map[spec.RoomID]*rules.Reader{}
	if sub.events {
		views, err := s.rooms.ViewsSince(ctx, sub.caller, 0)
		if err != nil {
			return err
		}
		for _, view := range views {
			if reader := view.Reader; reader.Member.Knows() && reader.DeletedAt == 0 {
				reader.AsOf = rules.Forever // The hub drops it before anything that would end it.
				readers[view.Room.ID] = &reader
			}
		}
	}
	sub.roomCount = len(readers)
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if sub.drops == drops {
		delete(s.hub.loading, sub)
		s.hub.place(sub, readers)
		sub.stale, sub.profile, sub.liveFrom, sub.behind = false, sub.caller.Member, s.hub.position, sub.events
	}
	sub.wake()
	return nil
}

func (sub *Subscription) catchUp(ctx context.Context) (Batch, error) {
	batch, next, err := sub.service.read(ctx, sub.caller, sub.at, sub.roomCount)
	if err != nil {
		return Batch{}, err
	}
	if len(batch.deliveries) > 0 { // The database may be ahead of the hub, and hold a revocation.
		if _, err := sub.service.directory.Caller(ctx, sub.harness); err != nil {
			return Batch{}, err
		}
	}
	sub.at, sub.behind = next, batch.more || next.through < sub.liveFrom
	sub.wake()
	batch.more = sub.behind
	// An empty frame out of the blue would betray activity elsewhere.
	if len(batch.deliveries) == 0 && (sub.caughtUp || batch.more) {
		return Batch{}, nil
	}
	sub.caughtUp = !batch.more
	return batch, nil
}

// Typing tells a room that the subscription's person is writing. It is safe beside Next.
func (sub *Subscription) Typing(typing spec.Typing) {
	if typing.Who = sub.service.hub.typist(sub, typing.Room); typing.Who != nil && len(typing.Thread) <= maxIDBytes {
		sub.service.spread(hint{Frame: spec.ServerFrame{Typing: &typing}})
	}
}

// The hub's lock is held for drop, miss, enqueue and signal.

func (sub *Subscription) drop() {
	sub.stale, sub.drops, sub.queue, sub.queuedBytes = true, sub.drops+1, nil, 0
	sub.wake()
}

func (sub *Subscription) miss() {
	sub.missed = true
	sub.wake()
}

func (sub *Subscription) enqueue(delivery *Delivery) {
	switch {
	case sub.stale, sub.parking != nil:
	case len(sub.queue) >= maxQueuedEvents || sub.queuedBytes >= maxQueuedBytes:
		sub.drop()
	default:
		sub.queue = append(sub.queue, delivery)
		sub.queuedBytes += len(delivery.event.Content)
		if len(sub.queue) == 1 {
			sub.wake()
		}
	}
}

func (sub *Subscription) signal(frame []byte) {
	if sub.events && sub.parking == nil && len(sub.signals) < maxQueuedSignals {
		sub.signals = append(sub.signals, frame)
		sub.wake()
	}
}
