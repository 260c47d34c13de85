package published

import (
	"cmp"
	"context"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

// Unpublish ends the route of the caller's agent.
func (s *Service) Unpublish(ctx context.Context, owner *identity.Caller, in *spec.OfPublished) (spec.Published, error) {
	return s.alter(ctx, owner, mayWithdraw, "a2a.revoke", s.ownRoute(owner, in.Agent), s.end)
}

// Revoke ends anyone's route.
func (s *Service) Revoke(ctx context.Context, admin *identity.Caller, in *spec.ByID) (spec.Published, error) {
	return s.alter(ctx, admin, mayManage, "a2a.revoke", func(ctx context.Context) (route, error) {
		return s.oneRoute(ctx, authority.Filter{Subject: in.ID}, "there is no such route")
	}, s.end)
}

// end takes the agent out of the room too, which ends its running turns.
func (s *Service) end(tx *ledger.Tx, r *route) error {
	change, err := s.Rooms.ChangeAsWorkload(tx, r.Room, workload, roomserver.AuditParent(tx))
	if err != nil {
		return err
	}
	authority.End(tx, spec.EndRevoked, r.Parent)
	r.Ending, r.EndedAt = spec.EndRevoked, tx.Now()
	return change.Remove(r.Holder, "Its A2A address was revoked.")
}

// RotateKey has the card signed by a new key.
func (s *Service) RotateKey(ctx context.Context, owner *identity.Caller, in *spec.OfPublished) (spec.Published, error) {
	return s.alter(ctx, owner, mayWithdraw, "a2a.rotate_key", s.ownRoute(owner, in.Agent), func(tx *ledger.Tx, r *route) error {
		r.Terms.KeyEpoch, r.Terms.KeyRotatedAt = r.Terms.KeyEpoch+1, tx.Now()
		return nil
	})
}

// alter changes a route in one command, and wakes those who wait on it.
func (s *Service) alter(
	ctx context.Context, who *identity.Caller, question policy.Question, action string,
	find func(context.Context) (route, error), change func(*ledger.Tx, *route) error,
) (spec.Published, error) {
	var r route
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, who, question)
		if err != nil {
			return err
		}
		if r, err = find(tx.Context()); err != nil {
			return err
		}
		record.Action, record.Resource = action, string(r.GrantID)
		tx.Record(record)
		err = change(tx, &r)
		s.routes.Amend(tx, r)
		tx.Changed(r.Subject)
		return err
	})
	if err != nil {
		return spec.Published{}, err
	}
	return s.describe(ctx, r)
}

func (s *Service) ownRoute(owner *identity.Caller, name string) func(context.Context) (route, error) {
	return func(ctx context.Context) (route, error) {
		agent, err := account.FindAgent(ctx, s.db, owner.Person.ID, name)
		if err != nil {
			return route{}, err
		}
		return s.oneRoute(ctx, authority.Filter{Holder: agent.PersonID}, agent.Handle+" is not published; 'parley a2a publish "+agent.Name+"' does that")
	}
}

func (s *Service) oneRoute(ctx context.Context, filter authority.Filter, missing string) (route, error) {
	routes, err := s.routes.List(ctx, filter)
	if len(routes) == 0 {
		return route{}, cmp.Or(err, error(spec.Errorf(spec.NotFound, "%s", missing)))
	}
	return routes[0], nil
}
