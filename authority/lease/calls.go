package lease

import (
	"context"
	"errors"
	"slices"

	"parley/authority/lease/rules"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// call is a decision as it is stored.
type call struct {
	Record   spec.GuardRecord `json:"record"`
	Position int64            `json:"position"`
	Uses     []rules.Use      `json:"uses,omitempty"`
	Proxy    spec.GrantID     `json:"proxy,omitempty"`
	Account  string           `json:"account,omitempty"`
}

var (
	errNoCall     = spec.Errorf(spec.NotFound, "the lease has no such call")
	errNotAllowed = spec.Errorf(spec.Forbidden, "the call was not allowed")
)

func (s *Service) call(ctx context.Context, id string) (call, error) {
	c, err := store.One(ctx, s.db, unsealed[call](s), `SELECT sealed FROM lease_calls WHERE id = $1`, id)
	if errors.Is(err, store.ErrNoRows) {
		return c, errNoCall
	}
	return c, err
}

// StillAllowed refuses a call that was allowed, if what it rested on has gone since.
func (s *Service) StillAllowed(tx *ledger.Tx, callID string) error {
	c, leases, err := s.allowed(tx.Context(), callID)
	if err != nil {
		return err
	}
	caller, err := s.directory.Caller(tx.Context(), c.Record.Harness)
	if err != nil {
		return err
	}
	verdict, err := s.standing(tx, leases, s.directory.Decide(caller, toolQuestion(c.Record.Action, c.Record.Door, c.Account)))
	if err != nil {
		return err
	} else if verdict.Objection != "" {
		return spec.Errorf(spec.Forbidden, "%s", verdict.Reason)
	}
	for i, use := range c.Uses {
		if holds := leases[i].Holds(tx.Now()); slices.ContainsFunc(use.Facts, func(id string) bool { return !holds(id) }) {
			return spec.Errorf(spec.Forbidden, "a fact that the call rested on has gone stale")
		}
	}
	return nil
}

func (s *Service) allowed(ctx context.Context, callID string) (call, line, error) {
	c, err := s.call(ctx, callID)
	if err != nil {
		return c, nil, err
	} else if c.Record.Ruling != spec.RulingAllow {
		return c, nil, errNotAllowed
	}
	leases, _, err := s.load(ctx, c.Record.LeaseID, "")
	return c, leases, err
}
