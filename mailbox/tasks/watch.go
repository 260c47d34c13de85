package tasks

import (
	"context"
	"errors"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/mailbox/tasks/delivery"
	"parley/spec"
)

// Everything here is a hint. Whoever is woken reads the task again, and a supervisor also asks unprompted.

// movement is a branch that a command has moved, and the agents of this domain that should hear of it.
type movement struct {
	task      spec.TaskID
	recipient spec.Address
	room      spec.RoomID
	agents    []spec.PersonID
}

func (d *docket) note(t *task, b *delivery.Branch) error {
	if slices.ContainsFunc(d.moved, func(m movement) bool { return m.task == t.id && m.recipient == b.Recipient }) {
		return nil
	}
	moved := movement{task: t.id, recipient: b.Recipient, room: t.assign.Envelope.Room}
	for _, party := range []spec.Address{b.Assigner, b.Recipient} {
		if !party.IsAgent() || party.Home() != d.domain {
			continue
		}
		if agent, err := d.idOf(d.tx.Context(), party); err == nil {
			moved.agents = append(moved.agents, agent)
		} else if spec.CodeOf(err) != spec.NotFound {
			return err
		}
	}
	d.moved = append(d.moved, moved)
	return nil
}

// announce runs on the sequencer's goroutine, after each commit.
func (s *Service) announce(commit ledger.Commit) {
	if commit.Foreign || commit.Elsewhere && slices.ContainsFunc(commit.Entries, func(e *ledger.Entry) bool { return e.Type != spec.Message }) {
		s.waiters.WakeAll()
	}
	for _, moved := range s.moved {
		s.waiters.Wake(string(moved.task))
		for _, agent := range moved.agents {
			s.Mailbox.Hint(moved.room, agent)
		}
	}
	s.docket, s.moved = nil, nil
}

// watch calls look, again each time that the task moves, and a last time when patience runs out.
func (s *Service) watch(ctx context.Context, caller *identity.Caller, id spec.TaskID, patience time.Duration, look func() (done bool, err error)) error {
	if done, err := look(); done || err != nil || patience == 0 {
		return err
	}
	device := string(caller.Harness.ID) // It is watched only to be counted.
	err := s.waiters.Await(ctx, s.Draining, patience, func(w *longpoll.Waiter) (bool, error) {
		if w.Watch(string(id), device) && s.waiters.Count(device) > spec.MaxSockets {
			return false, spec.Errorf(spec.RateLimited, "this device is already waiting for %d tasks", spec.MaxSockets)
		}
		return look()
	})
	if errors.Is(err, ledger.ErrStopped) { // The task as it last stood is still an answer.
		return nil
	}
	return err
}
