package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"parley/authority/relations"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/spec"
)

// What the room's owner asserts by itself. Every decision first asserts what is owed,
// so none depends on when the background step last ran.

// catchUp asserts what time and departures have made of a task.
func (d *docket) catchUp(t *task) error {
	for i := range t.branches {
		if err := d.noteDepartures(t, &t.branches[i]); err != nil {
			return err
		}
	}
	return d.pay(t)
}

// pay asserts each fact that is owed.
func (d *docket) pay(t *task) error {
	for i := range t.branches {
		for fact, owed := t.branches[i].Owed(d.tx.Now()); owed; fact, owed = t.branches[i].Owed(d.tx.Now()) {
			if fact.State == spec.TaskQuarantined {
				d.tx.Record(spec.AuditRecord{Action: "task.quarantine", Allowed: true, Resource: string(t.id), Reason: fact.Reason})
			}
			err := d.assert(t, fact)
			if err == nil && t.branches[i].Stuck() { // It is left to people, who may have gone already.
				err = d.noteDepartures(t, &t.branches[i])
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// settle asserts all that follows from what a command has done to a task.
func (d *docket) settle(t *task) error {
	err := d.pay(t)
	for i := 0; err == nil && i < len(t.branches); i++ {
		if b := &t.branches[i]; len(b.Intents) > 0 {
			err = d.reconcile(b.Recipient)
		}
	}
	return err
}

// noteDepartures asserts what follows for a branch if parties have gone. The rules say which of the states can follow now.
func (d *docket) noteDepartures(t *task, b *delivery.Branch) error {
	assigner := []spec.Address{b.Assigner.Owner()}
	deciders := assigner
	if b.Irreversible() {
		deciders = slices.Compact(append(deciders, b.Recipient.Owner()))
	}
	for _, rule := range []struct {
		gone []spec.Address
		then spec.TaskState
	}{{assigner, spec.TaskCancelRequested}, {deciders, spec.TaskFailedTerminal}, {[]spec.Address{b.Recipient}, spec.TaskDeadLettered}} {
		fact := spec.TaskFact{Recipient: b.Recipient, State: rule.then, Time: d.tx.Now()}
		if _, err := b.Step(fact); err != nil {
			continue
		}
		why, err := d.allGone(t, rule.gone)
		if err == nil && why != "" {
			if fact.Reason = why; rule.then == spec.TaskFailedTerminal && b.Irreversible() {
				fact.Reason += " Nobody is left to say whether its effect took place."
			}
			err = d.assert(t, fact)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// allGone says why none of some parties can take part, or nothing if one can.
func (d *docket) allGone(t *task, parties []spec.Address) (string, error) {
	var reasons []string
	for _, who := range parties {
		why, err := d.absence(t, who)
		if err != nil || why == "" {
			return "", err
		}
		reasons = append(reasons, fmt.Sprintf("%s can take no further part: %s.", who, why))
	}
	return strings.Join(reasons, " "), nil
}

// lapse says why what put a task in an agent's queue no longer holds, or nothing if it does.
func (d *docket) lapse(t *task, b *delivery.Branch) (string, error) {
	ctx := d.tx.Context()
	if b.ByEdge {
		if holds, err := relations.InForce(ctx, d.db, b.Edge, d.tx.Now()); err != nil || !holds {
			return "The relationship that queued it is no longer in force here.", err
		}
	}
	// Whoever revokes a device may not have been the one who used it last.
	for _, fact := range t.facts {
		relied := fact.State == spec.TaskSubmitted || fact.State == spec.TaskAcceptedQueued && fact.Time.Equal(b.AcceptedAt)
		if !relied || fact.Recipient != b.Recipient || fact.By == "" || fact.OwnerEpoch != t.change.Room.OwnerEpoch {
			continue
		}
		evidence, err := t.change.Recorded(fact.Evidence)
		if err != nil {
			return "", err
		}
		if harness, err := account.LoadHarness(ctx, d.db, evidence.Actor.Harness); err != nil || !harness.RevokedAt.Before(b.AcceptedAt) {
			return fmt.Sprintf("The device with which %s put it in the queue has been revoked.", fact.By), err
		}
	}
	return "", nil
}

// Tend is a background step that expires tasks, ends lapsed leases, and notes who has left.
func (s *Service) Tend(ctx context.Context) (more bool, err error) {
	const perStep = 64
	now := s.Ledger.Now().UnixMilli()
	due, err := store.List(ctx, s.db, scanPlace, selectPlace+` FROM task_branches b CROSS JOIN rooms r
		WHERE b.due_at > 0 AND b.due_at <= $1 AND r.number = b.room AND (r.owner_domain = $2 OR b.queued > 0) LIMIT $3`, now, s.domain, perStep)
	for _, p := range due {
		err = errors.Join(err, s.tend(ctx, p))
	}
	return len(due) == perStep, err
}

func (s *Service) tend(ctx context.Context, p place) error {
	const pauseMS = 5000
	if p.event == "" { // It never came out of the outbox as an event.
		return s.db.Save(ctx, store.Exec(`DELETE FROM task_branches WHERE task = $1 AND queued > 0`, p.task))
	}
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		d, before := s.docketOf(tx), tx.NextPosition()
		t, err := d.loadAt(p)
		if err != nil {
			return err
		} else if t.change.Room.State == spec.Deleted {
			return errNoSuchTask
		}
		for i := range t.branches {
			d.index(t, &t.branches[i])
		}
		if err = d.catchUp(t); err == nil {
			err = d.settle(t)
		}
		if tx.NextPosition() == before {
			tx.Record(spec.AuditRecord{Action: "task.review", Allowed: true, Resource: string(t.id)})
		}
		return err
	})
	switch spec.CodeOf(err) {
	case "":
		return err
	case spec.NotFound: // It is deleted, and waits for the purge.
		return s.db.Save(ctx, store.Exec(`UPDATE task_branches SET due_at = 0 WHERE task = $1`, p.task))
	default: // A room is changing owners, or cannot be written to.
		return s.db.Save(ctx, store.Exec(`UPDATE task_branches SET due_at = $2 WHERE task = $1 AND due_at > 0`, p.task, s.Ledger.Now().UnixMilli()+pauseMS))
	}
}
