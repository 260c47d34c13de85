// Package rotation puts new generations of a domain's keys to use, on every replica, and
// holds work while this one cannot confirm its domain key.
package rotation

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Service rotates one domain's keys.
type Service struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Key       *keys.Domain
	// RotateFederationKey replaces the key that partners know, and returns its generation.
	RotateFederationKey func(*ledger.Tx) (int64, error)

	watch
}

var managing = policy.Question{Action: policy.ManageKeys}

// List returns the generation of each kind.
func (s *Service) List(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.KeyList, err error) {
	if err := s.Directory.Check(ctx, caller, managing); err != nil {
		return list, err
	}
	if list.Custody = "file"; s.Key.InKMS() {
		list.Custody = "kms"
	}
	latest, err := s.latest(ctx)
	for _, kind := range spec.KeyKinds {
		list.Keys = append(list.Keys, spec.KeyGeneration{Kind: kind, Generation: latest[kind].Generation, RotatedAt: spec.TimeOf(latest[kind].TimeMS)})
	}
	return list, err
}

func (s *Service) latest(ctx context.Context) (map[spec.KeyKind]keys.Rotation, error) {
	rotations, err := keys.Rotations(ctx, s.Ledger.DB())
	latest := map[spec.KeyKind]keys.Rotation{}
	for _, r := range rotations {
		latest[r.Kind] = r
	}
	return latest, err
}

// Rotate replaces one kind of key. With the domain key go all that derive from it.
func (s *Service) Rotate(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.NewKey]) (spec.KeyList, error) {
	err := s.Directory.Check(ctx, caller, managing)
	if err == nil && in.Body.Kind == spec.DomainKeyKind {
		err = s.haveNextKey(ctx)
	}
	if err == nil {
		err = s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (approval.Plan, error) { return s.plan(tx, caller, in.Body.Kind) })
	}
	if err == nil {
		err = s.follow(ctx)
	}
	if err != nil {
		return spec.KeyList{}, err
	}
	return s.List(ctx, caller, nil)
}

var errNoNextKey = spec.Errorf(spec.Conflict,
	"every replica needs the next domain key first: run 'parley domain-key add' on one server, and copy its key file to the others")

// haveNextKey has the key on disk before anything is sealed with it. Only a lone server can see to that itself.
func (s *Service) haveNextKey(ctx context.Context) error {
	s.preparing.Lock()
	defer s.preparing.Unlock()
	err := s.Ledger.Held()
	if err == nil {
		err = s.follow(ctx)
	}
	if err == nil {
		err = s.Key.Reread(ctx)
	}
	switch {
	case err != nil || s.Key.Newest() > s.Key.Current():
		return err
	case s.Ledger.DB().Dialect() != store.SQLite:
		return errNoNextKey
	}
	if err := s.Key.Add(ctx); err != nil {
		return spec.Errorf(spec.Conflict, "the server cannot add a key to its key file (%v); run 'parley domain-key add' as someone who can", err)
	}
	return nil
}

func (s *Service) plan(tx *ledger.Tx, caller *identity.Caller, kind spec.KeyKind) (plan approval.Plan, err error) {
	if plan.Record, err = s.Directory.Authorize(tx, caller, managing); err != nil {
		return plan, err
	}
	latest, err := s.latest(tx.Context())
	if err != nil {
		return plan, err
	}
	kinds, domainKey := []spec.KeyKind{kind}, latest[spec.DomainKeyKind].DomainKey
	plan.Summary = fmt.Sprintf("Rotate the %s key of %s.", kind, s.Ledger.Domain().Name)
	if kind == spec.DomainKeyKind {
		if s.Key.Newest() <= domainKey {
			return plan, errNoNextKey
		}
		kinds, domainKey = spec.KeyKinds, s.Key.Newest()
		plan.Summary += " Every other key rotates with it, and open invitations and one-time links end."
	}
	switch {
	case !slices.Contains(spec.KeyKinds, kind):
		return plan, spec.Errorf(spec.InvalidRequest, "kind must be one of %q", spec.KeyKinds)
	case s.Key.CheckOf(domainKey) == nil:
		return plan, spec.Errorf(spec.KeyHold, "this server does not have the newest domain key yet")
	case slices.ContainsFunc(kinds, func(kind spec.KeyKind) bool { return latest[kind].Generation >= keys.MaxGenerations }):
		return plan, spec.Errorf(spec.Conflict, "a key can be rotated %d times", keys.MaxGenerations)
	}
	plan.Record.Action, plan.Record.Resource = "domain.rotate_key", string(kind)
	plan.Record.Details = map[string]string{"generation": strconv.FormatInt(latest[kind].Generation+1, 10)}
	plan.Apply = func() error { return s.advance(tx, kinds, latest, domainKey) }
	return plan, nil
}

// advance writes the next generation of some kinds, which derives from one of the domain keys.
func (s *Service) advance(tx *ledger.Tx, kinds []spec.KeyKind, latest map[spec.KeyKind]keys.Rotation, domainKey int) error {
	insert := func(kind spec.KeyKind, generation int64) {
		tx.Write(`INSERT INTO key_rotations VALUES ($1, $2, $3, $4, $5)`, string(kind), generation, int64(domainKey), s.Key.CheckOf(domainKey), tx.Now().UnixMilli())
	}
	tx.Changed(changedID)
	for _, kind := range kinds {
		insert(kind, latest[kind].Generation+1)
	}
	if !slices.Contains(kinds, spec.DomainKeyKind) {
		return nil
	}
	generation, err := s.RotateFederationKey(tx)
	insert(spec.KeyKind(spec.FederationKey), generation)
	return err
}

// Resume is a step of a restore. If the key file has a newer domain key than the backup knew, the
// older may have been retired because it was stolen, so the domain rotates to the newest again.
func (s *Service) Resume(ctx context.Context) error {
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		latest, err := s.latest(tx.Context())
		if err != nil || s.Key.Newest() <= latest[spec.DomainKeyKind].DomainKey {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "domain.rotate_key", Allowed: true, Resource: string(spec.DomainKeyKind), Reason: "The key file is newer than the backup."})
		return s.advance(tx, spec.KeyKinds, latest, s.Key.Newest())
	})
	if err != nil {
		return err
	}
	return s.follow(ctx)
}
