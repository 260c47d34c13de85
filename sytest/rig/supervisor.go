package rig

import (
	"context"
	"fmt"
	"syscall"
	"testing"
)

// Supervisor is a run of "parley supervisor".
type Supervisor struct {
	process        *process
	killed         bool
	stdout, stderr output
}

// StartSupervisor returns the supervisor of a profile, once it is ready.
func (s *Server) StartSupervisor(ctx context.Context, profile string, env ...string) (d *Supervisor, err error) {
	d = &Supervisor{}
	if d.process, err = launch(s.Command(context.WithoutCancel(ctx), profile, "supervisor"), env, &d.stdout, &d.stderr); err != nil {
		return nil, err
	}
	if err := d.process.await(ctx, func() bool { return d.stdout.String() == "ready\n" }); err != nil {
		return nil, fmt.Errorf("the supervisor %w\n%s", err, d.Log())
	}
	return d, nil
}

// Stop sends SIGTERM and waits. Unless it was killed, any exit but a clean one is an error.
func (d *Supervisor) Stop() error {
	if d.killed {
		return nil
	}
	return d.process.end(syscall.SIGTERM)
}

// Kill sends SIGKILL and waits.
func (d *Supervisor) Kill() {
	d.killed = true
	_ = d.process.end(syscall.SIGKILL)
}

// PID returns the ID of the supervisor's process.
func (d *Supervisor) PID() int { return d.process.Process.Pid }

// Log returns all that the supervisor has written to stderr.
func (d *Supervisor) Log() string { return d.stderr.String() }

// MustSupervise starts a profile's supervisor, which must stop cleanly when the test ends.
// A test that fails shows its log.
func (s *Server) MustSupervise(t testing.TB, profile string, env ...string) *Supervisor {
	t.Helper()
	d, err := s.StartSupervisor(t.Context(), profile, env...)
	must(t, err)
	t.Cleanup(func() {
		if err := d.Stop(); err != nil {
			t.Errorf("stop the supervisor: %v", err)
		}
		if t.Failed() {
			t.Logf("the supervisor's log:\n%s", d.Log())
		}
	})
	return d
}
