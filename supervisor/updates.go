package supervisor

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"parley/supervisor/update"
)

// The time between checks for an update, after one that worked and one that did not.
const (
	updateInterval = 6 * time.Hour
	updateRetry    = 15 * time.Minute
)

// ErrUpdated is how [Run] ends when its program was replaced, and should be started again.
var ErrUpdated = errors.New("the program was updated")

// updates is the state of a supervisor's checks.
type updates struct {
	last    time.Time
	running bool
	done    chan struct{} // with room for one
}

// reviewUpdates starts a check if one is due, and reports whether it is time to restart.
func (s *supervisor) reviewUpdates(ctx context.Context) (restart bool) {
	status, err := update.Of(s.Profile).Status(time.Now())
	if errors.Is(err, update.ErrOff) || s.updates.running {
		return false
	} else if s.Replaced() {
		return len(s.workers) == 0 // A harness that is at work finishes first.
	}
	interval := updateInterval
	if status.State != update.Current {
		interval = updateRetry
	}
	// The monotonic clock stands still while a laptop sleeps, and Round drops it.
	if now := time.Now().Round(0); now.Sub(s.updates.last).Abs() >= interval {
		s.updates.last, s.updates.running = now, true
		go s.checkForUpdate(ctx)
	}
	return false
}

// checkForUpdate uses a process of its own, which takes the memory of a download with it.
func (s *supervisor) checkForUpdate(ctx context.Context) {
	defer func() { s.updates.done <- struct{}{} }()
	output, err := exec.CommandContext(ctx, s.Program.Path, "--profile", s.Profile, "supervisor", "update").CombinedOutput()
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot update, so this build keeps running", "state", update.Degraded, "release", s.Release, "cause", string(output), "exit", err)
	}
}
