// Package fresh keeps a gateway's copy of something that its core knows. Whoever needs a
// newer one waits for it, and however many do, the core is asked only now and then.
package fresh

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// fetchPause bounds what strangers can cost the core.
const fetchPause = 50 * time.Millisecond

// Copy is a copy of a T.
type Copy[T any] struct {
	// Fetch is given the last value, which at first and after a failure may be the zero one.
	Fetch func(ctx context.Context, last T) (T, error)

	latest   atomic.Pointer[fetched[T]]
	fetching sync.Mutex
}

type fetched[T any] struct {
	value   T
	askedAt time.Time
	err     error
}

// Since returns the value as it was at some moment from then on. Those who wait share one fetch.
func (c *Copy[T]) Since(ctx context.Context, then time.Time) (*T, error) {
	if last := c.latest.Load(); last != nil && last.err == nil && !last.askedAt.Before(then) {
		return &last.value, nil
	}
	arrived := time.Now()
	c.fetching.Lock()
	defer c.fetching.Unlock()
	last := c.latest.Load()
	if last == nil {
		last = new(fetched[T])
	}
	if last.askedAt.Before(arrived) {
		time.Sleep(time.Until(last.askedAt.Add(fetchPause)))
		next := &fetched[T]{askedAt: time.Now()}
		next.value, next.err = c.Fetch(context.WithoutCancel(ctx), last.value)
		c.latest.Store(next)
		last = next
	}
	return &last.value, last.err
}

// Admit asks check about a value of up to maxAge, and lets it refuse only by one that is newer than
// the call. So whoever was let in a moment ago gets through. Its first error is check's, and its second Fetch's.
func (c *Copy[T]) Admit(ctx context.Context, maxAge time.Duration, check func(*T) error) (refusal, err error) {
	now := time.Now()
	for _, then := range []time.Time{now.Add(-maxAge), now} {
		value, err := c.Since(ctx, then)
		if err != nil {
			return nil, err
		} else if refusal = check(value); refusal == nil {
			break
		}
	}
	return refusal, nil
}
