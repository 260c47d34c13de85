package identity

import (
	"context"
	"errors"

	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Caller is an authenticated person and harness, as they stood when it was
// loaded. Only a connection yields one; no request body can.
type Caller struct {
	Person  policy.Principal
	Harness policy.Harness
	// Member is who the caller is in rooms: the person or, for an agent's harness, the agent.
	Member      spec.Profile
	Name        string
	HarnessName string
	Thumbprint  string
	Revision    int64
	// Guest is set if the person's account is with a partner.
	Guest   bool
	revoked bool
}

// ErrRevoked is the refusal for a harness that may no longer act.
var ErrRevoked = spec.Errorf(spec.Revoked, "this device's access was revoked; sign in again")

// Agent returns the ID of the agent that is calling, or "" for a person.
func (c *Caller) Agent() spec.PersonID {
	if c.Member.PersonID == c.Person.ID {
		return ""
	}
	return c.Member.PersonID
}

// Kind returns the kind of actor that the caller is.
func (c *Caller) Kind() spec.ActorKind {
	if c.Guest {
		return spec.ActorGuest
	}
	return spec.ActorPerson
}

// Sender returns the labels of what the caller sends.
func (c *Caller) Sender() spec.Sender {
	sender := spec.Sender{
		Kind: c.Kind(), PersonID: c.Member.PersonID, Handle: c.Member.Handle, Name: c.Member.Name,
		HarnessID: c.Harness.ID, HarnessKind: c.Harness.Kind, HarnessName: c.HarnessName,
	}
	if c.Agent() != "" {
		sender.Owner = &spec.Profile{PersonID: c.Person.ID, Handle: c.Person.Handle, Name: c.Name}
	}
	return sender
}

const callerQuery = `
	SELECT p.id, p.handle, p.name, p.admin, p.auditor, p.legal, p.revision, p.home <> '', m.id, m.handle, m.name,
	       h.id, h.kind, h.custody, h.name, h.thumbprint, h.revoked_at > 0 OR p.offboarded_at > 0
	FROM harnesses h JOIN people p ON p.id = h.person JOIN people m ON m.id = h.member`

func scanCaller(row store.Row) (*Caller, error) {
	var c Caller
	return &c, row.Scan(&c.Person.ID, &c.Person.Handle, &c.Name, &c.Person.Admin, &c.Person.Auditor, &c.Person.Legal, &c.Revision, &c.Guest,
		&c.Member.PersonID, &c.Member.Handle, &c.Member.Name,
		&c.Harness.ID, &c.Harness.Kind, &c.Harness.Custody, &c.HarnessName, &c.Thumbprint, &c.revoked)
}

// Caller loads a harness and its person as they are now, or returns [ErrRevoked].
func (d *Directory) Caller(ctx context.Context, harness spec.HarnessID) (*Caller, error) {
	caller, err := store.One(ctx, d.db, scanCaller, callerQuery+` WHERE h.id = $1`, harness)
	if errors.Is(err, store.ErrNoRows) || err == nil && caller.revoked {
		return nil, ErrRevoked
	}
	return caller, err
}

// Current returns the caller as they stand at this point of the log. Every
// command starts with it, which is what orders a revocation against a send.
func (d *Directory) Current(tx *ledger.Tx, caller *Caller) (*Caller, error) {
	known, err := d.callers.Get(tx, string(caller.Person.ID), func() (map[spec.HarnessID]*Caller, error) {
		return map[spec.HarnessID]*Caller{}, nil
	})
	if err != nil {
		return nil, err
	}
	if current := known[caller.Harness.ID]; current != nil {
		return current, nil
	}
	current, err := d.Caller(tx.Context(), caller.Harness.ID)
	if err == nil {
		known[caller.Harness.ID] = current
	}
	return current, err
}

// Turn returns the key under which the caller waits for a place in a fair queue. What
// cancels or revokes waits by device, so that a stolen one cannot hold up its own revocation.
func (c *Caller) Turn(ctx context.Context) string {
	if ledger.IsUrgent(ctx) {
		return string(c.Harness.ID)
	}
	return string(c.Member.PersonID)
}
