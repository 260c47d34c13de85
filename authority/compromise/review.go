package compromise

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// A credential's owner knows best what they sent, and may read in rooms where no administrator does.
func reviewing(own bool) policy.Question {
	return policy.Question{Action: policy.ReviewCompromise, Own: own}
}

// List returns the windows that the caller may review.
func (s *Service) List(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.CompromiseList, err error) {
	if err := s.Directory.Check(ctx, caller, reviewing(true)); err != nil {
		return list, err
	}
	windows, err := s.find(ctx, `(person = $1 OR $2)`, caller.Person.ID, s.Directory.Allows(caller, reviewing(false)))
	for _, w := range windows {
		list.Compromises = append(list.Compromises, w.Compromise)
	}
	return list, err
}

// Suspects returns a page of a window's events.
func (s *Service) Suspects(ctx context.Context, caller *identity.Caller, in *spec.SuspectQuery) (spec.SuspectPage, error) {
	w, err := s.load(ctx, in.ID)
	if refusal := s.Directory.Check(ctx, caller, reviewing(w.Person == caller.Person.ID)); refusal != nil {
		return spec.SuspectPage{}, refusal
	} else if err != nil {
		return spec.SuspectPage{}, err
	}
	return s.Rooms.Review(ctx, caller, w.ID, in.After)
}

// Adjudicate releases or rejects events. The passkey's approval names each, and is the signed decision.
func (s *Service) Adjudicate(ctx context.Context, caller *identity.Caller, in *spec.ToCompromise) (spec.Compromise, error) {
	ids, judgment := slices.Compact(slices.Sorted(slices.Values(in.Body.Events))), in.Body.Judgment
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.Directory.Authorize(tx, caller, managing); err != nil {
			return plan, err
		} else if len(ids) == 0 || len(ids) > spec.MaxJudged {
			return plan, spec.Errorf(spec.InvalidRequest, "name from 1 to %d events", spec.MaxJudged)
		} else if err := checkText("reason", in.Body.Reason); err != nil {
			return plan, err
		}
		w, err := s.load(tx.Context(), in.ID)
		if err != nil {
			return plan, err
		}
		events, err := s.Rooms.Unjudged(tx.Context(), w.ID, ids, judgment)
		if err == nil && len(events) < len(ids) {
			err = spec.Errorf(spec.Conflict, "%d of these %d events are not in the window, or have been judged; list it again", len(ids)-len(events), len(ids))
		}
		plan.Summary = fmt.Sprintf("Have %d events in quarantine, of %s, %s.", len(ids), w.Credential(), judgment)
		plan.Record.Action, plan.Record.Resource, plan.Record.Details = "compromise.adjudicate", w.ID, map[string]string{
			"judgment": string(judgment), "reason": in.Body.Reason, "events": strings.Join(store.Strings(ids), " "),
		}
		plan.Apply = func() error { return s.Rooms.Judge(tx, w.ID, events, judgment) }
		return plan, err
	})
	if err != nil {
		return spec.Compromise{}, err
	}
	w, err := s.load(ctx, in.ID)
	return w.Compromise, err
}
