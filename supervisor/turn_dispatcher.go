package supervisor

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
)

const (
	batchSize = 100 // the most mentions that the server takes at once
	maxSends  = 8
	// errorWait follows a failure of the server or the disk.
	errorWait = time.Second
	// maxIdle bounds what a jump of the clock, or a sleep of the machine, adds to a wait.
	maxIdle = 30 * time.Second
)

// dispatcher starts the next step of each turn that is due. A turn that waits is
// only a row, so it takes no place from another.
type dispatcher struct {
	*agent
	// caughtUp says that the inbox has reached the head of the log, and so holds no deleted text.
	caughtUp atomic.Bool
	stepping map[spec.Mention]queue.Lane
	stepped  chan *queue.Turn
	// resting is when each turn that waits may ask again. It is not worth a write.
	resting map[spec.Mention]time.Time
}

func (d *dispatcher) run(ctx context.Context) {
	d.stepping, d.stepped, d.resting = map[spec.Mention]queue.Lane{}, make(chan *queue.Turn), map[spec.Mention]time.Time{}
	for {
		wait := maxIdle
		if d.caughtUp.Load() {
			next, err := d.dispatch(ctx)
			if err != nil {
				report(ctx, d.log, "cannot start turns", err)
				wait = errorWait
			} else if !next.IsZero() {
				wait = min(wait, time.Until(next))
			}
		}
		select {
		case turn := <-d.stepped:
			delete(d.stepping, turn.Mention)
			if turn.Waits() {
				d.resting[turn.Mention] = turn.Due
			}
		case <-d.poked:
		case <-time.After(wait):
		case <-ctx.Done():
			for range len(d.stepping) {
				<-d.stepped
			}
			return
		}
	}
}

// dispatch returns when a waiting turn will next fall due.
func (d *dispatcher) dispatch(ctx context.Context) (time.Time, error) {
	if err := d.commit(ctx); err != nil {
		return time.Time{}, err
	}
	now := time.Now()
	maps.DeleteFunc(d.resting, func(_ spec.Mention, until time.Time) bool { return !until.After(now) })
	for lane, places := range map[queue.Lane]int{
		{Stage: queue.Committed}: d.places(), {Stage: queue.Committed, Outsider: true}: max(1, d.places()/2),
		{Stage: queue.Answered}: maxSends, {Stage: queue.Answered, Outsider: true}: maxSends,
		{Stage: queue.Failed}: maxSends, {Stage: queue.Failed, Outsider: true}: maxSends,
	} {
		due, err := d.inbox.Due(ctx, lane, now, places+len(d.stepping)+len(d.resting))
		if err != nil {
			return time.Time{}, err
		}
		for _, at := range d.stepping {
			if at == lane {
				places--
			}
		}
		for _, turn := range due {
			if _, busy := d.stepping[turn.Mention]; !busy && d.resting[turn.Mention].IsZero() && places > 0 {
				places--
				d.stepping[turn.Mention] = lane
				go func() {
					d.step(ctx, &turn)
					d.stepped <- &turn
				}()
			}
		}
	}
	next, err := d.inbox.NextDue(ctx, now)
	for _, until := range d.resting {
		if next.IsZero() || until.Before(next) {
			next = until
		}
	}
	return next, err
}

// commit tells the server of mentions that are on the disk, whether or not their turns must wait.
func (d *dispatcher) commit(ctx context.Context) error {
	mentions, err := d.inbox.Uncommitted(ctx, batchSize)
	if len(mentions) == 0 {
		return err
	}
	_, err = sdk.Call(ctx, d.client, spec.CommitMentions, &spec.WithBody[spec.Custodies]{Body: spec.Custodies{Mentions: mentions}})
	if err != nil && !refused(err) { // After a refusal, each turn learns its own fate.
		return err
	}
	if len(mentions) == batchSize {
		d.poke()
	}
	return d.inbox.Commit(ctx, mentions, time.Now())
}
