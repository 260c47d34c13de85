// Package fair keeps one caller from using up what everyone shares: places in a
// queue, rates, amounts and processors.
package fair

import (
	"cmp"
	"context"
	"sync"
)

// Slots gives each key a few places. The zero value is ready to use.
type Slots struct {
	// PerKey is how many, if not the usual few.
	PerKey int

	mu    sync.Mutex
	byKey map[string]*share
}

// perKey is small because a command that writes state is a flush of its own, and
// everyone behind it waits for that.
const perKey = 4

type share struct {
	taken chan struct{}
	users int // holding a place, or waiting for one
}

// Take waits for one of key's places. Release does not block.
func (s *Slots) Take(ctx context.Context, key string) (release func(), err error) {
	s.mu.Lock()
	if s.byKey == nil {
		s.byKey = map[string]*share{}
	}
	own := s.byKey[key]
	if own == nil {
		own = &share{taken: make(chan struct{}, cmp.Or(s.PerKey, perKey))}
		s.byKey[key] = own
	}
	own.users++
	s.mu.Unlock()

	leave := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if own.users--; own.users == 0 {
			delete(s.byKey, key)
		}
	}
	select {
	case own.taken <- struct{}{}:
		return func() { <-own.taken; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}
