package supervisor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"parley/clients/sdk"
)

// start runs work beside the caller. Stop ends it, and waits until it has.
func start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// every does work at once, and then after each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, work func(context.Context)) {
	for work(ctx); sdk.Sleep(ctx, interval) == nil; {
		work(ctx)
	}
}

// nudge wakes a goroutine, or has it go round once more.
func nudge(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// take waits for one of some places.
func take(ctx context.Context, places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// report logs an error, unless it only says that ctx has ended.
func report(ctx context.Context, log *slog.Logger, what string, err error) {
	if err != nil && ctx.Err() == nil {
		log.Warn(what, "cause", err)
	}
}
