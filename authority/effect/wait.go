package effect

import (
	"context"
	"time"

	"parley/internal/longpoll"
	"parley/spec"
)

const (
	// maxWait is below a client's timeout.
	maxWait = 20 * time.Second
	// pollInterval is how soon a waiter notices what a replica did.
	pollInterval = 500 * time.Millisecond
	// work is the topic of the worker's claims. The other topics are calls' IDs.
	work = "work"
)

func (s *Service) announce(e *effect) {
	if !e.State.Underway() {
		s.waiters.Wake(e.CallID)
	}
	if e.State == spec.EffectPrepared || e.Reconciling {
		s.NeedWorker()
		s.waiters.Wake(work)
	}
}

// await tries until it is done, for no longer than patience.
func (s *Service) await(ctx context.Context, topic string, patience time.Duration, try func() (done bool, err error)) error {
	return s.waiters.Await(ctx, s.Draining, patience, func(w *longpoll.Waiter) (bool, error) {
		w.Watch(topic)
		w.LookWithin(pollInterval)
		return try()
	})
}
