package lease

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"parley/authority"
	"parley/authority/lease/rules"
	"parley/internal/identity"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// read is authorize for a request that changes nothing.
func (s *Service) read(ctx context.Context, caller *identity.Caller, action policy.Action, id spec.GrantID) (line, error) {
	if err := s.directory.Check(ctx, caller, own(action)); err != nil {
		return nil, err
	}
	return s.line(ctx, caller, id)
}

// Get returns a lease with its facts.
func (s *Service) Get(ctx context.Context, caller *identity.Caller, in *spec.OfLease) (spec.Lease, error) {
	if err := s.directory.Check(ctx, caller, own(policy.ReadLease)); err != nil {
		return spec.Lease{}, err
	}
	return s.show(ctx, caller, in.Lease)
}

func (s *Service) show(ctx context.Context, caller *identity.Caller, id spec.GrantID) (spec.Lease, error) {
	leases, err := s.line(ctx, caller, id)
	if err != nil {
		return spec.Lease{}, err
	}
	l := leases[0]
	views, err := s.views(ctx, caller, authority.Grant[terms]{GrantState: l.GrantState, Terms: terms{Mission: l.Mission.Mission}})
	if err != nil {
		return spec.Lease{}, err
	}
	view, holds := views[0], l.Holds(s.ledger.Now())
	if s.closedTo(caller, leases) {
		return view, nil
	}
	for _, fact := range l.Facts {
		if fact.Stale = !holds(fact.FactID); !empty(fact.LeaseFact) {
			view.Facts = append(view.Facts, fact.LeaseFact)
		}
	}
	return view, nil
}

// closedTo keeps what a task found from the agent's later tasks.
func (s *Service) closedTo(caller *identity.Caller, leases line) bool {
	return caller.Agent() != "" && rules.Ended(leases, s.ledger.Now()).Objection != ""
}

// ClosedTo reports whether the caller is an agent, and may no longer see what a lease's calls had in them.
func (s *Service) ClosedTo(ctx context.Context, caller *identity.Caller, id spec.GrantID) (bool, error) {
	if caller.Agent() == "" {
		return false, nil
	}
	leases, _, err := s.load(ctx, id, "")
	return s.closedTo(caller, leases), err
}

// List returns the leases that a person issued, or that an agent holds.
func (s *Service) List(ctx context.Context, caller *identity.Caller, in *spec.LeaseQuery) (list spec.LeaseList, err error) {
	if err := s.directory.Check(ctx, caller, own(policy.ReadLease)); err != nil {
		return list, err
	}
	grants, err := s.leases.List(ctx, authority.Filter{Issuer: caller.Person.ID, Holder: caller.Agent(), Subject: in.Task, Ended: in.Ended, Limit: in.Limit})
	if err == nil {
		list.Leases, err = s.views(ctx, caller, grants...)
	}
	list.Leases = slices.DeleteFunc(list.Leases, func(l spec.Lease) bool { return in.Asking && len(l.Asks) == 0 })
	return list, err
}

func (s *Service) view(grant authority.Grant[terms]) spec.Lease {
	state := cmp.Or(string(grant.Over(s.ledger.Now())), spec.LeaseActive)
	return spec.Lease{LeaseID: grant.GrantID, State: state, GrantState: grant.GrantState, Mission: grant.Terms.Mission}
}

func (s *Service) views(ctx context.Context, caller *identity.Caller, grants ...authority.Grant[terms]) (views []spec.Lease, err error) {
	var holders []spec.PersonID
	var active []string
	for _, grant := range grants {
		view := s.view(grant)
		if views, holders = append(views, view), append(holders, grant.Holder); view.State == spec.LeaseActive {
			active = append(active, string(grant.GrantID))
		}
	}
	profiles, profilesErr := s.directory.Profiles(ctx, holders)
	asks, err := store.List(ctx, s.db, unsealed[ask](s), `SELECT sealed FROM lease_asks WHERE lease = ANY($1) AND state IN ('pending', 'approved') ORDER BY position`, active)
	waiting := map[spec.GrantID][]spec.LeaseAsk{}
	for _, a := range asks {
		waiting[a.LeaseID] = append(waiting[a.LeaseID], a.shownTo(caller))
	}
	for i, view := range views {
		views[i].HeldBy, views[i].Asks = profiles[view.Holder], waiting[view.LeaseID]
	}
	return views, errors.Join(err, profilesErr)
}

// shownTo leaves an agent without the summary, which can quote the missions above its own.
func (a ask) shownTo(caller *identity.Caller) spec.LeaseAsk {
	if caller.Agent() != "" {
		a.Summary = ""
	}
	return a.LeaseAsk
}

// Calls returns a page of a lease's decisions.
func (s *Service) Calls(ctx context.Context, caller *identity.Caller, in *spec.GuardQuery) (log spec.GuardLog, err error) {
	leases, err := s.read(ctx, caller, policy.ReadLease, in.Lease)
	if err != nil {
		return log, err
	}
	last := call{Position: math.MaxInt64}
	if in.Before != "" {
		if last, err = s.callOf(ctx, in.Lease, in.Before); err != nil {
			return log, err
		}
	}
	calls, err := store.List(ctx, s.db, unsealed[call](s), `SELECT sealed FROM lease_calls WHERE lease = $1 AND position < $2 ORDER BY position DESC LIMIT $3`, in.Lease, last.Position, in.Limit)
	for _, c := range calls {
		if s.closedTo(caller, leases) {
			c.Record.Resource = nil
		}
		log.Calls = append(log.Calls, c.Record)
	}
	return log, err
}

func (s *Service) callOf(ctx context.Context, lease spec.GrantID, id string) (call, error) {
	c, err := s.call(ctx, id)
	if err == nil && c.Record.LeaseID != lease {
		return call{}, errNoCall
	}
	return c, err
}
