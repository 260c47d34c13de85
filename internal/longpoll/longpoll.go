// Package longpoll holds a request until what it asks after has changed.
//
// A waking is only a hint: whoever is woken reads again.
package longpoll

import (
	"context"
	"sync"
	"time"

	"parley/internal/ledger"
)

// Waiters are one service's waiting requests, by topic. The zero value is ready to use.
type Waiters struct {
	mu      sync.Mutex
	byTopic map[string]map[*Waiter]bool
}

// Waiter is one request.
type Waiter struct {
	all             *Waiters
	topics          []string
	woken           chan struct{}
	deadline, again time.Time
}

// Await calls look at once, again whenever a topic that it watches is woken, and a last time when patience
// runs out. It returns once look is done or fails, or with [ledger.ErrStopped] once draining is closed.
func (all *Waiters) Await(ctx context.Context, draining <-chan struct{}, patience time.Duration, look func(*Waiter) (done bool, err error)) error {
	w := &Waiter{all: all, woken: make(chan struct{}, 1), deadline: time.Now().Add(patience)}
	defer w.leave()
	for {
		last := !time.Now().Before(w.deadline)
		w.again = w.deadline
		if done, err := look(w); done || last || err != nil {
			return err
		}
		select {
		case <-w.woken:
		case <-time.After(time.Until(w.again)):
		case <-draining:
			return ledger.ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Watch adds topics, and reports whether any is new. A change is missed unless this comes before the read.
func (w *Waiter) Watch(topics ...string) (added bool) {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	if w.all.byTopic == nil {
		w.all.byTopic = map[string]map[*Waiter]bool{}
	}
	for _, topic := range topics {
		if w.all.byTopic[topic] == nil {
			w.all.byTopic[topic] = map[*Waiter]bool{}
		}
		if !w.all.byTopic[topic][w] {
			w.all.byTopic[topic][w], w.topics, added = true, append(w.topics, topic), true
		}
	}
	return added
}

// LookWithin has the next look come after d at the latest, woken or not.
func (w *Waiter) LookWithin(d time.Duration) {
	if at := time.Now().Add(d); at.Before(w.again) {
		w.again = at
	}
}

// EndWithin has patience run out after d at the latest.
func (w *Waiter) EndWithin(d time.Duration) {
	if at := time.Now().Add(d); at.Before(w.deadline) {
		w.deadline = at
	}
	w.LookWithin(d)
}

func (w *Waiter) leave() {
	w.all.mu.Lock()
	defer w.all.mu.Unlock()
	for _, topic := range w.topics {
		delete(w.all.byTopic[topic], w)
		if len(w.all.byTopic[topic]) == 0 {
			delete(w.all.byTopic, topic)
		}
	}
}

// Count returns how many requests watch a topic.
func (all *Waiters) Count(topic string) int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.byTopic[topic])
}

// Wake has those who watch any of the topics look again. It does not block.
func (all *Waiters) Wake(topics ...string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, topic := range topics {
		wake(all.byTopic[topic])
	}
}

// WakeAll is [Waiters.Wake] for every topic.
func (all *Waiters) WakeAll() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, waiters := range all.byTopic {
		wake(waiters)
	}
}

// WakeChanged is an observer of the ledger, for topics that commands name as changed.
func (all *Waiters) WakeChanged(commit ledger.Commit) {
	if commit.Foreign {
		all.WakeAll()
	} else if len(commit.Changed) > 0 {
		all.Wake(commit.Changed...)
	}
}

func wake(waiters map[*Waiter]bool) {
	for w := range waiters {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	}
}
