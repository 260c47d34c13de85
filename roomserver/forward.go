package roomserver

import (
	"context"
	"errors"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// Federation is what rooms need of the package that deals with partners.
type Federation interface {
	// Admit decides what policy cannot of a guest's event: their grant, and their home's standing.
	Admit(*Event) error
	// Introduce runs after a guest's event, to tell the room of a key that is new to it.
	Introduce(*Event) error
	// Enqueue puts an event for a copy in the outbox, at the position in its Queued.
	Enqueue(e *Event, once []byte) error
	// Await calls done with what becomes of a queued event, or soon with a receipt that says it is queued.
	Await(e *Event, done func(*spec.Receipt, error))
	// SentBefore reports whether the outbox or the log has a key. It refuses a new send for which the outbox has no room.
	SentBefore(ctx context.Context, caller *identity.Caller, once []byte, host string) (bool, error)
	// AwaitAgain is Await for a retry, if the first try is still in the outbox.
	AwaitAgain(ctx context.Context, once []byte, sent spec.Submission, done func(*spec.Receipt, error)) (found bool, err error)
	// AwaitRelay calls done once a partner has the room up to seq, or soon if it is away.
	AwaitRelay(partner string, room spec.RoomID, seq int64, done func())
}

// PartnerWorkload is the actor of what a host adds on a home's word.
const PartnerWorkload = "partner"

// QueuedFor is the detail of an audit record that names the host for which an event was queued.
const QueuedFor = "queued_for"

// Landed waits a moment for the owner's answer to an event that a copy enacted, and
// returns its refusal. Call it after the command.
func (e *Event) Landed() error {
	outcome := make(chan error, 1)
	e.answer(func(_ *spec.Receipt, err error) { outcome <- err })
	return <-outcome
}

// checkRoute refuses a submission that cannot be sequenced or forwarded now.
func (e *Event) checkRoute() error {
	refusal := e.Room.Sequences(e.service.domain())
	switch standing := e.Room.Standing; {
	case e.Caller.Guest && refusal != nil:
		return refusal
	case e.Room.Unconfirmed:
		return rules.ErrUnconfirmed
	case standing == spec.Quarantined:
		return spec.Errorf(spec.RoomQuarantined, "the domains that share this room hold different histories of it, so it is read-only; start a successor")
	case standing == spec.Tombstoned:
		return spec.Errorf(spec.RoomArchived, "the room is closed, and goes on as %s", e.Room.Successor)
	case standing == spec.Disconnected:
		return spec.Errorf(spec.RoomArchived, "the room is read-only, since this domain does not share it with its owner, %s", e.Room.OwnerDomain)
	case standing == spec.Moving && !e.Carried && !e.Caller.Guest: // What was queued before the move goes first.
		return rules.ErrFrozen
	case e.Caller.Guest:
		return e.service.Federation.Admit(e)
	case e.Remote() && e.Origin != nil && e.Origin.Audience == e.Room.OwnerDomain:
		return nil
	}
	return refusal
}

// forward queues the event for the room's owner, which alone can sequence it.
func (e *Event) forward(record spec.AuditRecord) error {
	record.Resource, record.RoomRevision = string(e.Room.ID), e.Room.Revision
	record.Details = map[string]string{QueuedFor: e.Room.OwnerDomain}
	e.Record(record)
	e.Queued = e.NextPosition() - 1
	var once []byte
	if !e.enacted {
		once = onceKey(e.actor.Member, e.Type, e.Key)
	}
	if err := e.service.Federation.Enqueue(e, once); err != nil {
		return err
	}
	return e.run(e.eventType.Forward)
}

// answer must not block, since it may run on the sequencer's goroutine.
func (e *Event) answer(done func(*spec.Receipt, error)) {
	switch {
	case e.Queued != 0:
		e.service.Federation.Await(e, done)
	case e.Type == spec.MemberInvite && e.Room.IsGuest(e.Subject): // So that it can be accepted as soon as this returns.
		e.service.Federation.AwaitRelay(spec.DomainOf(e.Subject), e.Room.ID, e.Seq, func() { done(e.receipt(), nil) })
	default:
		done(e.receipt(), nil)
	}
}

// repeatOfForwarded answers a retry from the outbox or the copy, and so even while the room's owner is away.
func (s *Service) repeatOfForwarded(ctx context.Context, caller *identity.Caller, once []byte, sent spec.Submission, done func(*spec.Receipt, error)) (answered bool, err error) {
	if seen, err := s.Federation.SentBefore(ctx, caller, once, sent.Origin.Audience); !seen || err != nil {
		return false, err
	}
	if found, err := s.Federation.AwaitAgain(ctx, once, sent, done); found || err != nil {
		return found, err
	}
	first, err := store.One(ctx, s.db, func(row store.Row) (r ledger.RepeatedError, err error) {
		err = row.Scan(&r.Room, &r.Seq)
		return r, err
	}, `SELECT room, seq FROM log WHERE once = $1`, once)
	if errors.Is(err, store.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	done(s.receiptAgain(ctx, caller, &first, sent))
	return true, nil
}
