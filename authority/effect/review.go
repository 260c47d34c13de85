package effect

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/spec"
)

var (
	reading = policy.Question{Action: policy.ReadLease, Own: true}
	judging = policy.Question{Action: policy.ManageConnections, Own: true}
)

// visible returns an effect to its person, or to the agent that made the call.
func (s *Service) visible(ctx context.Context, caller *identity.Caller, id string) (*effect, error) {
	e, err := s.load(ctx, id)
	if err == nil && (e.Person != caller.Person.ID || caller.Agent() != "" && e.Caller != caller.Agent()) {
		return nil, errNoEffect
	}
	return e, err
}

// Get returns an effect with its request and result.
func (s *Service) Get(ctx context.Context, caller *identity.Caller, in *spec.EffectWatch) (spec.Effect, error) {
	if err := s.Directory.Check(ctx, caller, reading); err != nil {
		return spec.Effect{}, err
	}
	var e *effect
	err := s.await(ctx, in.Call, maxWait, func() (done bool, err error) {
		e, err = s.visible(ctx, caller, in.Call)
		return err != nil || !in.Wait || !e.State.Underway(), err
	})
	if err == nil && in.Wait {
		_, err = s.Directory.Caller(ctx, caller.Harness.ID) // It may have been revoked meanwhile.
	}
	if err != nil {
		return spec.Effect{}, err
	}
	if closed, err := s.Leases.ClosedTo(ctx, caller, e.LeaseID); closed || err != nil {
		e.Resource = nil
		return e.Effect, err
	} else if e.hidden {
		return e.Effect, nil
	}
	return s.whole(ctx, e)
}

func (s *Service) whole(ctx context.Context, e *effect) (spec.Effect, error) {
	var p *plan
	err := errors.Join(s.read(ctx, e.CallID, "plan", &p), s.read(ctx, e.CallID, "result", &e.Result))
	if p != nil {
		e.Resource, e.Request = p.Resource, &p.Request
	}
	return e.Effect, err
}

// Evidence returns all that is kept of an allowed brokered call, for an export.
func (s *Service) Evidence(ctx context.Context, callID string) (spec.Effect, error) {
	e, err := s.load(ctx, callID)
	if err != nil {
		return spec.Effect{}, err
	}
	return s.whole(ctx, e)
}

// List returns the effects of the caller's leases.
func (s *Service) List(ctx context.Context, caller *identity.Caller, in *spec.EffectQuery) (list spec.EffectList, err error) {
	if err := s.Directory.Check(ctx, caller, judging); err != nil {
		return list, err
	}
	where, order := `person = $1`, `position`
	if in.Unknown {
		where, order = isOpen+` AND state = 'effect_unknown'`, `position + 0` // A sum keeps SQLite from walking all of the person's effects.
	}
	found, err := s.find(ctx, where+` AND ($2 = '' OR lease = $2) ORDER BY `+order+` DESC LIMIT $3`, caller.Person.ID, in.Lease, in.Limit)
	for _, e := range found {
		list.Effects = append(list.Effects, e.Effect)
	}
	return list, err
}

// ForgetResults hides what providers have told a person's leases, within the command that recovers their account.
func ForgetResults(tx *ledger.Tx, person spec.PersonID) {
	tx.Write(`UPDATE effects SET hidden = TRUE WHERE person = $1 AND result IS NOT NULL`, person)
}

// unknown returns an effect that waits for the caller's judgement, and the record that lets them give it.
func (s *Service) unknown(tx *ledger.Tx, caller *identity.Caller, id string) (*effect, spec.AuditRecord, error) {
	record, err := s.Directory.Authorize(tx, caller, judging)
	if err != nil {
		return nil, record, err
	}
	e, err := s.visible(tx.Context(), caller, id)
	if err == nil && e.State != spec.EffectUnknown {
		err = spec.Errorf(spec.Conflict, "the call's outcome is not unknown: it is %s", e.State)
	}
	return e, record, err
}

// Reconcile has the worker look for an unknown effect now.
func (s *Service) Reconcile(ctx context.Context, caller *identity.Caller, in *spec.OfEffect) (spec.Effect, error) {
	var e *effect
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		var record spec.AuditRecord
		if e, record, err = s.unknown(tx, caller, in.Call); err != nil {
			return err
		} else if !e.CanCheck {
			return spec.Errorf(spec.Conflict, "the provider's profile has no way to find what %s did; look there yourself, and then settle it", e.Action)
		}
		e.due = tx.Now()
		tx.Record(e.record(record, "effect.ask_reconcile"))
		s.save(tx, e)
		return nil
	})
	if err != nil {
		return spec.Effect{}, err
	}
	s.announce(e)
	return e.Effect, nil
}

// Adjudicate settles an unknown effect on its person's word. That takes their passkey,
// since to say that it did not happen lets the same call be made again.
func (s *Service) Adjudicate(ctx context.Context, caller *identity.Caller, in *spec.EffectVerdict) (spec.Effect, error) {
	var e *effect
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if e, plan.Record, err = s.unknown(tx, caller, in.Call); err != nil {
			return plan, err
		}
		o, words := outcome{state: spec.EffectFailed, reason: "its person found that it did not take place", by: "person"}, "did not take place. The same call can then be made again"
		if in.Body.Happened {
			o, words = outcome{state: spec.EffectCompleted, by: "person"}, "took place"
		}
		plan.Record = e.record(plan.Record, "effect.adjudicate")
		plan.Record.Details["happened"] = strconv.FormatBool(in.Body.Happened)
		plan.Summary = fmt.Sprintf("Record that %s in %s, called at %s, %s.", e.Action, e.Account, e.CreatedAt.UTC().Format(time.RFC1123), words)
		plan.Apply = func() error {
			tx.Write(`UPDATE effects SET result = NULL WHERE id = $1`, e.CallID) // At most an error page.
			return s.conclude(tx, e, spec.AuditRecord{Harness: caller.Harness.ID}, o)
		}
		return plan, nil
	})
	if err != nil {
		return spec.Effect{}, err
	}
	return e.Effect, nil
}
