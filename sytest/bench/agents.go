package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const echoed = "Done."

// startEcho gives the host a running agent that needs no model, and a room that it is allowed in.
func startEcho(ctx context.Context, t *trial) (*parleyRoom, *rig.Supervisor, error) {
	made, err := t.addRoom(ctx, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	r := made.(*parleyRoom)
	for _, args := range [][]string{
		{"agent", "add", "echo", "--harness", "exec", "--", "/bin/echo", `{"body": "` + echoed + `"}`},
		{"agent", "allow", "echo", "--room", string(r.id), "--turns", "100000", "--per-hour", "100000", "--speak"},
	} {
		if err := r.cli(ctx, host, args...); err != nil {
			return nil, nil, err
		}
	}
	daemon, err := r.StartSupervisor(ctx, handle(host))
	return r, daemon, err
}

// answer times a mention of an agent until its answer arrives, through the queue
// and a sandbox but with no model. It first adds the memory of the idle supervisor.
func answer(ctx context.Context, t *trial) (median float64, err error) {
	r, daemon, err := startEcho(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()

	causes := make(chan spec.EventID, 1)
	socket, err := r.connect(ctx, host, sdk.SocketOptions{Since: spec.CursorNow, OnSync: func(page *spec.SyncPage) error {
		for _, event := range page.Events {
			if event.Type == spec.AgentNotice {
				t.fail(fmt.Errorf("the agent did not answer: %s", event.Content))
			} else if event.Provenance != nil {
				causes <- event.Provenance.Cause
			}
		}
		return nil
	}})
	if err != nil {
		return 0, err
	}
	ask := func() error {
		mention, err := socket.Submit(ctx, r.id, sdk.Message("@"+handle(host)+"/echo "+randomText(t.bodyBytes)))
		if err != nil {
			return err
		}
		select {
		case cause := <-causes:
			if cause != mention.EventID {
				return fmt.Errorf("the answer is to %s, not %s", cause, mention.EventID)
			}
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(patience):
			return errors.New("no answer came:\n" + daemon.Log())
		}
	}
	if err := ask(); err != nil { // Idle, but with all its code paged in.
		return 0, err
	}
	if t.figures["supervisor"], err = residentMiB(daemon.PID()); err != nil {
		return 0, err
	}
	return t.percentile(50, ask)
}
