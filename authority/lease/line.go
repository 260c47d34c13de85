package lease

import (
	"context"
	"fmt"
	"slices"

	"parley/authority"
	"parley/authority/lease/rules"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

var errNoLease = spec.Errorf(spec.NotFound, "you have no such lease; 'parley lease list' shows yours")

// line is a lease, and then each that it descends from.
type line []*rules.Lease

// line loads a lease that the caller issued or, for an agent, holds or has delegated.
func (s *Service) line(ctx context.Context, caller *identity.Caller, id spec.GrantID) (line, error) {
	leases, _, err := s.lineAndCall(ctx, caller, id, "")
	return leases, err
}

func (s *Service) lineAndCall(ctx context.Context, caller *identity.Caller, id spec.GrantID, callID string) (line, *call, error) {
	leases, c, err := s.load(ctx, id, callID)
	if spec.CodeOf(err) == spec.NotFound {
		return nil, nil, errNoLease
	} else if err != nil {
		return nil, nil, err
	}
	holds := func(l *rules.Lease) bool { return caller.Agent() == "" || l.Holder == caller.Agent() }
	if leases[0].Issuer != caller.Person.ID || !slices.ContainsFunc(leases, holds) {
		return nil, nil, errNoLease
	}
	return leases, c, nil
}

// load returns a lease's line and, if there is one, the call with an ID, whichever lease's it is.
// Every guarded call waits for this, so it makes one round trip for each lease.
func (s *Service) load(ctx context.Context, id spec.GrantID, callID string) (leases line, c *call, err error) {
	const more = `, (SELECT max(changed) FROM lease_facts WHERE lease = g.id), (SELECT sealed FROM lease_calls WHERE id = $3)`
	for len(leases) == 0 || id != "" {
		var changed int64
		var sealed []byte
		grant, err := s.leases.GetWith(ctx, id, more, []any{callID}, &changed, &sealed)
		if err == nil && sealed != nil {
			err = s.sealer.OpenJSON(sealed, &c)
		}
		if err != nil {
			return nil, nil, err
		}
		known, err := s.recall(ctx, grant, changed)
		if err != nil {
			return nil, nil, err
		}
		leases = append(leases, &rules.Lease{GrantState: grant.GrantState, Calls: grant.Terms.Calls, Mission: known.mission, Facts: slices.Clone(known.facts)})
		id, callID = grant.Parent, ""
	}
	return leases, c, nil
}

// remembered is what would cost too much to compile and decrypt for each call.
type remembered struct {
	mission *rules.Mission
	facts   []rules.Fact
	changed int64 // the facts are no older than this position
}

func (s *Service) recall(ctx context.Context, grant authority.Grant[terms], changed int64) (known remembered, err error) {
	if known, _ = s.recent.Get(grant.GrantID); changed == known.changed {
		return known, nil
	}
	if known.mission == nil {
		if known.mission, err = rules.Compile(grant.Terms.Mission); err != nil {
			return known, fmt.Errorf("the mission of %s no longer compiles: %s", grant.GrantID, err.Error())
		}
	}
	known.facts, err = store.List(ctx, s.db, unsealed[rules.Fact](s), `SELECT sealed FROM lease_facts WHERE lease = $1 AND stale = FALSE ORDER BY position, id`, grant.GrantID)
	if known.changed = changed; err == nil {
		s.recent.Add(grant.GrantID, known)
	}
	return known, err
}

func (leases line) find(id spec.GrantID) *rules.Lease {
	return leases[slices.IndexFunc(leases, func(l *rules.Lease) bool { return l.GrantID == id })]
}

// root scopes idempotency keys and the number of asks, so that delegating gives no more of either.
func (leases line) root() spec.GrantID { return leases[len(leases)-1].GrantID }

// live refuses a lease that has ended.
func (leases line) live(tx *ledger.Tx) error {
	if ended := rules.Ended(leases, tx.Now()); ended.Objection != "" {
		return spec.Errorf(spec.Forbidden, "%s", ended.Reason)
	}
	return nil
}
