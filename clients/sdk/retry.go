package sdk

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/cenkalti/backoff/v5"

	"parley/spec"
)

// Temporary reports whether the request that failed with err may succeed later.
func Temporary(err error) bool {
	return errors.Is(err, ErrUnreachable) || spec.CodeOf(err).Temporary()
}

// untouched reports whether a temporary failure came before the server acted.
func untouched(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial" || spec.CodeOf(err) == spec.RateLimited
}

// retry repeats an attempt, which returns the access token that it presented,
// while it fails in a way that time or new credentials can cure.
func (c *Client) retry(ctx context.Context, repeatable bool, attempt func() (token string, err error)) error {
	outage := outage{limit: c.options.RetryFor}
	var refreshed, reproved bool
	for {
		skew := c.ClockSkew()
		token, err := attempt()
		switch code := spec.CodeOf(err); {
		case code == spec.TokenExpired && token != "" && !refreshed:
			if err = c.refresh(ctx, token); err == nil {
				refreshed = true
				continue
			}
		case code == spec.InvalidProof && !reproved:
			// Either the clock is now corrected, or net/http resent the request, proof
			// and all, when a kept connection broke.
			if reproved = true; repeatable || skew != c.ClockSkew() {
				continue
			}
		}
		if !Temporary(err) || !repeatable && !untouched(err) {
			return err
		}
		if err := outage.wait(ctx, err); err != nil {
			return err
		}
	}
}

// outage spaces out the attempts after a run of failures.
type outage struct {
	limit      time.Duration // of the whole run; zero is none
	since      time.Time
	intervals  *backoff.ExponentialBackOff
	redirected bool
}

// wait returns nil when it is time for the next attempt, and cause if there is to be none.
func (o *outage) wait(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if o.intervals == nil {
		o.since, o.redirected = time.Now(), false
		o.intervals = &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 1.6, MaxInterval: 3 * time.Second}
	}
	// To learn a room's owner is no failure. To be sent on again is two servers that disagree for a moment.
	if spec.CodeOf(cause) == spec.RoomMoved && !o.redirected {
		o.redirected = true
		return nil
	}
	pause := o.intervals.NextBackOff()
	if refusal, ok := errors.AsType[*spec.Error](cause); ok {
		pause += time.Duration(refusal.RetryAfterMS) * time.Millisecond
	}
	if o.limit != 0 && time.Since(o.since)+pause > o.limit {
		return cause
	}
	return Sleep(ctx, pause)
}

// Sleep waits, or returns why ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
