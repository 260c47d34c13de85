package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

const (
	partnerDomain = "partner.test"
	// movedPerSecond sizes the room that moves by the trial's duration: 100,000 messages in a full run.
	movedPerSecond = 20_000
)

// sharedRoom is a room at its host, and its copy at a partner on the same kind of database.
type sharedRoom struct {
	*parleyRoom
	copy *parleyRoom
}

// shareRoom links the trial's server with a new one, and makes a room for so many of each one's people.
func shareRoom(ctx context.Context, t *trial, members, guests int) (r sharedRoom, err error) {
	p := t.server.(*parleyServer)
	if p.partner, err = startDemo(ctx, rig.Options{Domain: partnerDomain, Database: t.database}, guests); err != nil {
		return r, err
	}
	if err := rig.Link(ctx, p.Server, p.partner.Server); err != nil {
		return r, err
	}
	made, err := p.newRoom(ctx, people(1, members))
	if err != nil {
		return r, err
	}
	r.parleyRoom = made.(*parleyRoom)
	r.copy = &parleyRoom{p.partner, r.id}
	t.rooms = append(t.rooms, r)
	return r, nil
}

// admit has all of the partner's people join.
func (r sharedRoom) admit(ctx context.Context) error {
	for person, client := range r.copy.clients {
		guest, err := sdk.Call(ctx, r.clients[host], spec.LookUpPerson, &spec.OfPerson{Person: handle(person) + "@" + partnerDomain})
		if err == nil {
			_, err = r.clients[host].Submit(ctx, r.id, sdk.NewSubmission(spec.MemberInvite, spec.Refs{Subject: guest.PersonID}, nil))
		}
		if err != nil {
			return err
		}
		join := sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil)
		receipt, err := client.Submit(ctx, r.id, join)
		if err == nil { // This also fetches the host's keys, for the receipts that are checked at the end.
			err = client.VerifyReceipt(ctx, &receipt, r.id, join)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// connect opens a connection for each sender, on one side.
func (r sharedRoom) connect(ctx context.Context, t *trial, side *parleyRoom) error {
	for _, person := range people(1, manySenders) {
		send, err := side.sender(ctx, person)
		if err != nil {
			return err
		}
		t.senders = append(t.senders, &sender{room: r, send: send})
	}
	return nil
}

// history gives only what both sides have.
func (r sharedRoom) history(ctx context.Context, receive func(id, body string)) error {
	copied := map[string]string{}
	if err := r.copy.history(ctx, func(id, body string) { copied[id] = body }); err != nil {
		return err
	}
	return r.parleyRoom.history(ctx, func(id, body string) {
		if copied[id] == body {
			receive(id, body)
		}
	})
}

func (r *parleyRoom) describe(ctx context.Context) (spec.Room, error) {
	return sdk.Call(ctx, r.clients[host], spec.GetRoom, &spec.InRoom{Room: r.id})
}

// awaitCopy returns once the copy has all that the room has now, and is owned by a domain.
func (r sharedRoom) awaitCopy(ctx context.Context, owner string) error {
	original, err := r.describe(ctx)
	if err != nil {
		return err
	}
	return eventually(ctx, func() error {
		copied, err := r.copy.describe(ctx)
		if err == nil && (copied.LastSeq < original.LastSeq || copied.OwnerDomain != owner) {
			err = fmt.Errorf("the copy is %s's, and at seq %d of %d", copied.OwnerDomain, copied.LastSeq, original.LastSeq)
		}
		return err
	})
}

// rate counts acknowledgements, and is timed until the partner has their events.
func (r sharedRoom) rate(ctx context.Context, t *trial, senders *parleyRoom) (float64, error) {
	if err := r.admit(ctx); err != nil {
		return 0, err
	}
	if err := r.connect(ctx, t, senders); err != nil {
		return 0, err
	}
	return t.rate(func(duration time.Duration) (int64, error) {
		sent, err := t.flood(ctx, duration, unlimited)
		return sent, cmp.Or(err, r.awaitCopy(ctx, spec.DomainOf(r.id)))
	})
}

func relayed(ctx context.Context, t *trial) (float64, error) {
	r, err := shareRoom(ctx, t, manySenders, 0)
	if err != nil {
		return 0, err
	}
	return r.rate(ctx, t, r.parleyRoom)
}

func guests(ctx context.Context, t *trial) (float64, error) {
	r, err := shareRoom(ctx, t, 0, manySenders)
	if err != nil {
		return 0, err
	}
	return r.rate(ctx, t, r.copy)
}

// transfer moves a full room to a partner that has seen none of it, and adds how long it was frozen.
func transfer(ctx context.Context, t *trial) (float64, error) {
	r, err := shareRoom(ctx, t, manySenders, 0)
	if err != nil {
		return 0, err
	}
	owner, ownerErr := r.Admin()
	target, targetErr := r.copy.Admin()
	if err := cmp.Or(ownerErr, targetErr, r.connect(ctx, t, r.parleyRoom)); err != nil {
		return 0, err
	}
	if _, err := owner.Submit(ctx, r.id, sdk.NewSubmission(spec.RoomUpdate, spec.Refs{}, spec.RoomChange{History: spec.Shared})); err != nil {
		return 0, err
	}
	moved, err := t.flood(ctx, patience, int64(t.duration.Seconds()*movedPerSecond))
	if err := cmp.Or(err, r.admit(ctx)); err != nil {
		return 0, err
	}
	if _, err := sdk.Call(ctx, owner, spec.ProposeTransfer, &spec.ToRoom[spec.NewTransfer]{Room: r.id, Body: spec.NewTransfer{To: partnerDomain, History: true}}); err != nil {
		return 0, err
	}
	start := time.Now()
	if _, err := sdk.Call(ctx, target, spec.AcceptTransfer, &spec.InRoom{Room: r.id}); err != nil {
		return 0, err
	}
	if err := r.awaitCopy(ctx, partnerDomain); err != nil {
		return 0, err
	}
	rate := float64(moved) / time.Since(start).Seconds()
	froze, frozeErr := auditedAt(ctx, owner, "transfer.freeze")
	tookOver, tookOverErr := auditedAt(ctx, target, "transfer.take_over")
	t.figures["frozen"] = milliseconds(tookOver.Sub(froze))
	return rate, cmp.Or(frozeErr, tookOverErr)
}

// auditedAt returns when an action first took place.
func auditedAt(ctx context.Context, auditor *sdk.Client, action string) (time.Time, error) {
	for entry, err := range auditor.Audit(ctx, spec.AuditQuery{From: 1, Show: "changes"}) {
		if err != nil {
			return time.Time{}, err
		} else if entry.Decision.Action == action {
			return entry.Time, nil
		}
	}
	return time.Time{}, errors.New("the audit log has no " + action)
}
