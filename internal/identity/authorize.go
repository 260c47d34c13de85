package identity

import (
	"context"
	"strings"

	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/spec"
)

// Allows asks policy and records nothing. It is for filtering a list, where
// leaving something out is not a refusal.
func (d *Directory) Allows(caller *Caller, question policy.Question) bool {
	return d.policy.Decide(caller.asks(question)).Allowed
}

func (c *Caller) asks(question policy.Question) policy.Request {
	question.Guest = question.Guest || c.Guest
	return policy.Request{Principal: c.Person, Harness: c.Harness, Question: question}
}

// undecided marks the record of a denial that no policy asked for.
const undecided = "undecided"

// Decide asks policy, and returns the audit record of its answer.
func (d *Directory) Decide(caller *Caller, question policy.Question) spec.AuditRecord {
	request := caller.asks(question)
	decision := d.policy.Decide(request)
	record := spec.AuditRecord{
		Action: string(question.Action), Allowed: decision.Allowed, Reason: decision.Reason,
		Person: caller.Person.ID, Harness: caller.Harness.ID, Resource: string(question.Room.ID),
		Policies: decision.Policies, PolicyRevision: d.policy.Revision(), PersonRevision: caller.Revision,
	}
	if !decision.Allowed {
		record.Details = request.Facts()
	}
	if decision.Undecided {
		record.Details[undecided] = "true"
	}
	return record
}

// Elevations knows what has been lent to people for a while.
type Elevations interface {
	// Covering returns the caller's elevation that is for exactly this question, if they
	// have one, and a function that counts a use of it.
	Covering(tx *ledger.Tx, caller *Caller, question policy.Question) (id spec.GrantID, use func() error, err error)
}

// DecideIn is [Directory.Decide] within a command. If policy refuses and an elevation covers
// the question, it asks again with that fact. A yes then costs a use, if the command commits.
func (d *Directory) DecideIn(tx *ledger.Tx, caller *Caller, question policy.Question) (spec.AuditRecord, error) {
	record := d.Decide(caller, question)
	if record.Allowed || d.Elevations == nil {
		return record, nil
	}
	id, use, err := d.Elevations.Covering(tx, caller, question)
	if id == "" || err != nil {
		return record, err
	}
	question.Elevated = true
	record = d.Decide(caller, question)
	if record.Elevation = id; !record.Allowed {
		return record, nil
	}
	return record, use()
}

// Authorize decides a command on the caller's current standing. It records a
// denial itself. On allow, the command completes the record and commits it.
func (d *Directory) Authorize(tx *ledger.Tx, caller *Caller, question policy.Question) (spec.AuditRecord, error) {
	caller, err := d.Current(tx, caller)
	if err != nil {
		return spec.AuditRecord{}, err
	}
	record, err := d.DecideIn(tx, caller, question)
	if err == nil && !record.Allowed {
		tx.Record(record)
		return record, Refusal(record)
	}
	return record, err
}

// Check decides a read. It records a denial, and a read that only an elevation allows.
func (d *Directory) Check(ctx context.Context, caller *Caller, question policy.Question) error {
	if d.Allows(caller, question) {
		return nil
	}
	return d.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := d.Authorize(tx, caller, question)
		if err == nil {
			tx.Record(record)
		}
		return err
	})
}

// Deny commits the record of a denied read, and returns refusal once it has.
func (d *Directory) Deny(ctx context.Context, denial spec.AuditRecord, refusal error) error {
	return d.ledger.Do(ctx, func(tx *ledger.Tx) error {
		tx.Record(denial)
		return refusal
	})
}

// Refusal returns the error that tells a caller of a denial.
func Refusal(denial spec.AuditRecord) error {
	if denial.Details[undecided] != "" {
		return spec.Errorf(spec.AuthorizationHold, "%s is held. %s", denial.Action, denial.Reason)
	}
	return &spec.Error{Code: spec.Forbidden, Message: strings.TrimSpace("policy does not allow " + denial.Action + ". " + denial.Reason)}
}
