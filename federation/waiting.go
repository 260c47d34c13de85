package federation

import (
	"context"
	"sync"
	"time"

	"parley/internal/longpoll"
	"parley/roomserver"
	"parley/spec"
)

// Nothing depends on waiting: it only lets a caller be told more than "queued".

// until returns once a condition on a room holds, or patience runs out.
func (s *Service) until(ctx context.Context, room spec.RoomID, holds func() bool) {
	_ = s.changes.Await(ctx, nil, patience, func(w *longpoll.Waiter) (bool, error) {
		w.Watch(string(room))
		return holds(), nil
	})
}

// AwaitRelay implements [roomserver.Federation].
func (s *Service) AwaitRelay(partner string, room spec.RoomID, seq int64, done func()) {
	go func() {
		defer done()
		l := s.link(partner)
		l.relaying.wake()
		s.until(context.Background(), room, func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.reached[room] >= seq || l.relaying.stuck()
		})
	}()
}

func (l *link) reach(room spec.RoomID, seq int64) {
	l.mu.Lock()
	l.reached[room] = seq
	l.mu.Unlock()
	l.changes.Wake(string(room))
}

type outcome struct {
	receipt *spec.Receipt
	err     error
}

type waiter struct {
	peer   string
	timer  *time.Timer
	done   func(*spec.Receipt, error)
	queued func() *spec.Receipt
}

// waiters are the callers who wait for sends in the outbox, by position.
type waiters struct {
	mu      sync.Mutex
	waiting map[int64][]*waiter
	// recent covers a send that is answered before its caller has begun to wait.
	recent [256]struct {
		position int64
		outcome
	}
}

// Await implements [roomserver.Federation].
func (s *Service) Await(e *roomserver.Event, done func(*spec.Receipt, error)) {
	s.await(e.Room.OwnerDomain, e.Queued, e.Room.ID, e.Person.PersonID, e.Submission, done)
}

func (s *Service) await(peer string, position int64, room spec.RoomID, member spec.PersonID, sent spec.Submission, done func(*spec.Receipt, error)) {
	w := &waiter{peer: peer, done: done, queued: func() *spec.Receipt {
		s.Mailbox.Hint(room, member) // The member's other devices show it as waiting too.
		return &spec.Receipt{RoomID: room, State: spec.Forwarding, Salt: sent.Salt, Signature: s.signer(spec.QueuedPreimage(room, sent, sent.Salt))}
	}}
	l, wait := s.link(peer), patience
	if l.forwarding.stuck() {
		wait = 0
	}
	s.waiters.add(position, w, wait)
	l.forwarding.wake()
}

func (ws *waiters) add(position int64, w *waiter, wait time.Duration) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if recent := ws.recent[position%int64(len(ws.recent))]; recent.position == position {
		go w.done(recent.receipt, recent.err)
		return
	}
	if ws.waiting == nil {
		ws.waiting = map[int64][]*waiter{}
	}
	ws.waiting[position] = append(ws.waiting[position], w)
	w.timer = time.AfterFunc(wait, func() { giveUp(ws.take(position, nil)) })
}

// take ends the wait for a send. With an outcome, it is remembered for a while.
func (ws *waiters) take(position int64, result *outcome) []*waiter {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if recent := &ws.recent[position%int64(len(ws.recent))]; result != nil {
		recent.position, recent.outcome = position, *result
	}
	taken := ws.waiting[position]
	delete(ws.waiting, position)
	for _, w := range taken {
		w.timer.Stop()
	}
	return taken
}

// abandon tells all who wait for a partner that their sends are queued.
func (ws *waiters) abandon(peer string) {
	var positions []int64
	ws.mu.Lock()
	for position, waiting := range ws.waiting {
		if waiting[0].peer == peer {
			positions = append(positions, position)
		}
	}
	ws.mu.Unlock()
	for _, position := range positions {
		giveUp(ws.take(position, nil))
	}
}

func giveUp(waiting []*waiter) {
	for _, w := range waiting {
		w.done(w.queued(), nil)
	}
}
