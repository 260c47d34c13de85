package relations

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Revoke ends an edge. Either end can at once, since leaving must not wait for a passkey
// that may be lost. Anyone else needs the entitlement, a reason and their passkey.
func (s *Service) Revoke(ctx context.Context, caller *identity.Caller, in *spec.ToRelationship[spec.RelationshipRevocation]) (spec.Relationship, error) {
	named, err := s.find(ctx, in.ID) // Its ends never change.
	if err := cmp.Or(err, spec.CheckLine("reason", in.Body.Reason, spec.MaxReasonRunes)); err != nil {
		return spec.Relationship{}, err
	}
	if !named.involves(caller) {
		return s.after(ctx, in.ID, s.approvals.Guard(ctx, caller, func(tx *ledger.Tx) (approval.Plan, error) {
			plan, err := s.planRevocation(tx, caller, policy.RevokeAnyRelationship, in)
			return plan, cmp.Or(unseen(err, true), spec.CheckReason(in.Body.Reason))
		}))
	}
	return s.after(ctx, in.ID, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		plan, err := s.planRevocation(tx, caller, policy.RevokeRelationship, in)
		if err != nil {
			return err
		}
		tx.Record(plan.Record)
		return plan.Apply()
	}))
}

func (s *Service) planRevocation(
	tx *ledger.Tx, caller *identity.Caller, action policy.Action, in *spec.ToRelationship[spec.RelationshipRevocation],
) (plan approval.Plan, err error) {
	e, err := s.find(tx.Context(), in.ID)
	if err != nil {
		return plan, err
	}
	record, err := s.authorize(tx, caller, action, e.involves(caller))
	if err != nil || e.text == "" {
		return plan, cmp.Or(err, error(errNoSuchEdge))
	}
	p, err := s.pairOf(tx, e)
	if err != nil {
		return plan, err
	}
	plan.Record = e.describeExactly(record)
	plan.Record.Details["reason"], plan.Record.Details["proposal_only"] = in.Body.Reason, fmt.Sprint(in.Body.ProposalOnly)
	plan.Summary = fmt.Sprintf("End the relationship in which %s %s %s, which is not your own.", e.Administrator.Address, e.Kind, e.Subordinate.Address)
	plan.Apply = func() error {
		p.save(tx)
		return nil
	}
	return plan, p.obey(in.Body, e.at(tx.Now()), tx.Now(), strings.TrimSpace(fmt.Sprintf("%s ended it. %s", caller.Member.Address(), in.Body.Reason)))
}

// Depart ends the edges of people or agents, and of those people's agents, within the command that ends their access.
func (s *Service) Depart(tx *ledger.Tx, members ...spec.PersonID) error {
	pairs, err := s.pairsWhere(tx, `
		(r.administrator = ANY($1) OR r.subordinate = ANY($1) OR r.administrator_owner = ANY($1) OR r.subordinate_owner = ANY($1))`, store.Strings(members))
	for _, p := range pairs {
		p.revoke(tx.Now(), endedByLapse)
		p.save(tx)
	}
	return err
}

// pairsWhere loads the pairs that have an open edge of some description.
func (s *Service) pairsWhere(tx *ledger.Tx, where string, args ...any) ([]*pair, error) {
	pairs, err := store.List(tx.Context(), s.db, func(row store.Row) (*pair, error) {
		p := new(pair)
		return p, row.Scan(&p.administrator, &p.subordinate)
	}, `SELECT DISTINCT r.administrator, r.subordinate FROM relationships r WHERE r.ended_at = 0 AND `+where, args...)
	for i := 0; i < len(pairs) && err == nil; i++ {
		pairs[i], err = loadPair(tx.Context(), s.db, pairs[i].administrator, pairs[i].subordinate, tx.Now())
	}
	return pairs, err
}

// Sweep is a background step that stores and records the end of edges that have expired
// or lapsed. They have no authority from that moment, without waiting for it.
func (s *Service) Sweep(ctx context.Context) (more bool, err error) {
	expired, err := s.endWhere(ctx, `r.due_at <= $1`, s.ledger.Now().UnixMilli())
	if err != nil {
		return false, err
	}
	more, err = s.lapses.Do(func() (bool, error) { return s.endWhere(ctx, lapsed) })
	return more || expired, err
}

func (s *Service) endWhere(ctx context.Context, over string, args ...any) (found bool, err error) {
	ids, err := store.List(ctx, s.db, store.Value[string], `SELECT r.id FROM relationships r WHERE r.ended_at = 0 AND `+over+` LIMIT 100`, args...)
	if len(ids) == 0 {
		return false, err
	}
	return true, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		pairs, err := s.pairsWhere(tx, `r.id = ANY($1)`, ids)
		for _, p := range pairs {
			if len(p.changed) > 0 {
				p.save(tx)
			}
		}
		return err
	})
}
