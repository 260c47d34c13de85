package roles

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"parley/spec"
)

// healthyRun is how long a child must last for its next restart to be prompt.
const healthyRun = time.Minute

// Child is one role of a server.
type Child struct {
	family *Family
	role   spec.WorkloadRole
	args   []string
	start  sync.Once

	mu      sync.Mutex
	ready   bool
	failure error         // of the last run, if it never became ready
	changed chan struct{} // closed and replaced with each change to those
}

// Need starts the child, unless it has started or is external. It does not wait,
// so a command or an observer of the ledger may call it.
func (c *Child) Need() {
	c.start.Do(func() {
		if c.family.Starts(c.role) {
			c.family.needed.Store(c, true)
			c.family.run(c.keepRunning)
		}
	})
}

// Await is [Child.Need], and waits until the child is ready or has failed to start.
func (c *Child) Await(ctx context.Context) error {
	for c.Need(); c.family.Starts(c.role); {
		c.mu.Lock()
		ready, failure, changed := c.ready, c.failure, c.changed
		c.mu.Unlock()
		if ready {
			break
		} else if failure != nil {
			return spec.Errorf(spec.Unavailable, "the %s cannot start: %v", c.role, failure)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (c *Child) set(ready bool, failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ready = ready
	c.failure = failure
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Child) keepRunning() {
	ctx := c.family.ctx
	credential, err := c.family.credentialFor(c.role)
	if err != nil {
		slog.Error("cannot start a role", "role", c.role, "error", err)
		c.set(false, err)
		return
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 10 * time.Second}
	for ctx.Err() == nil {
		started := time.Now()
		wasReady, err := c.runOnce(ctx, credential)
		if wasReady {
			c.set(false, nil)
		} else {
			c.set(false, err)
		}
		if time.Since(started) > healthyRun {
			pauses.Reset()
		}
		select {
		case <-time.After(pauses.NextBackOff()):
			slog.Error("a role ended, and is being started again", "role", c.role, "error", err)
		case <-ctx.Done():
		}
	}
}

// runOnce returns why the child ended, which is never nil.
func (c *Child) runOnce(ctx context.Context, credential spec.WorkloadCredential) (wasReady bool, cause error) {
	launch := c.fork
	if c.family.options.Sockets != "" {
		launch = c.activate
	}
	p, err := launch(ctx, credential)
	if err != nil {
		return false, err
	}
	for lines := bufio.NewScanner(p.stdout); lines.Scan(); {
		if text, failed := strings.CutPrefix(lines.Text(), spec.ChildFailed); failed {
			cause = errors.New(text)
		} else if text == spec.ChildReady {
			wasReady = true
			slog.Info("a role is ready", slog.Any("role", c.role), p.where)
			c.set(true, nil)
		}
	}
	return wasReady, cmp.Or(cause, p.wait(), errors.New("it exited"))
}
