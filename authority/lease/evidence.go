package lease

import (
	"context"
	"errors"

	"parley/authority/lease/rules"
	"parley/internal/store"
	"parley/spec"
)

// What follows is for an approved export, and asks policy nothing.

// Of returns the leases that any of some people or agents issued or held, oldest first.
func (s *Service) Of(ctx context.Context, people []spec.PersonID) ([]spec.GrantID, error) {
	return store.List(ctx, s.db, store.Value[spec.GrantID],
		`SELECT id FROM grants WHERE kind IN ($2, $3) AND (issuer = ANY($1) OR holder = ANY($1)) ORDER BY created_at, id`,
		store.Strings(people), spec.LeaseGrant, hiddenKind)
}

// Evidence returns a lease with every ask and fact that it ever had.
func (s *Service) Evidence(ctx context.Context, id spec.GrantID) (spec.Lease, error) {
	grant, err := s.leases.Get(ctx, id)
	if spec.CodeOf(err) == spec.NotFound {
		grant, err = s.hidden.Get(ctx, id)
		grant.Kind = spec.LeaseGrant
	}
	if err != nil {
		return spec.Lease{}, err
	}
	view := s.view(grant)
	asks, asksErr := store.List(ctx, s.db, unsealed[ask](s), `SELECT sealed FROM lease_asks WHERE lease = $1 ORDER BY position`, id)
	for _, a := range asks {
		view.Asks = append(view.Asks, a.LeaseAsk)
	}
	facts, err := store.List(ctx, s.db, unsealed[rules.Fact](s), `SELECT sealed FROM lease_facts WHERE lease = $1 ORDER BY position, id`, id)
	for _, fact := range facts {
		view.Facts = append(view.Facts, fact.LeaseFact)
	}
	return view, errors.Join(asksErr, err)
}

// EachCall visits a lease's decisions, oldest first.
func (s *Service) EachCall(ctx context.Context, id spec.GrantID, visit func(spec.GuardRecord) error) error {
	for after := int64(0); ; {
		calls, err := store.List(ctx, s.db, unsealed[call](s), `SELECT sealed FROM lease_calls WHERE lease = $1 AND position > $2 ORDER BY position LIMIT 500`, id, after)
		if err != nil || len(calls) == 0 {
			return err
		}
		for _, c := range calls {
			if err := visit(c.Record); err != nil {
				return err
			}
			after = c.Position
		}
	}
}
