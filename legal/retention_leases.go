package legal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"parley/internal/ledger"
	"parley/spec"
)

// leasePurge is how far the purge has come among hidden leases. Only its background job touches it.
type leasePurge struct {
	// kept is the last that a hold kept. A change of holds has the purge start over.
	kept      spec.GrantState
	startOver *ledger.Chore
}

// ExpireLeases is a background step. It hides the leases that have been over for longer than
// the domain keeps anything, and erases those of them that no hold covers.
func (s *Service) ExpireLeases(ctx context.Context) (more bool, err error) {
	if more, err = s.hideLeases(ctx); more || err != nil {
		return more, err
	}
	return s.purgeLease(ctx)
}

func (s *Service) hideLeases(ctx context.Context) (more bool, err error) {
	limits, err := s.retentionOf(ctx, wholeDomain)
	if limits.DomainSeconds == 0 {
		return false, err
	}
	ids, err := s.Leases.EndedBefore(ctx, s.Ledger.Now().Add(-time.Duration(limits.DomainSeconds)*time.Second))
	if len(ids) == 0 {
		return false, err
	}
	return true, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		if current, err := s.retentionOf(tx.Context(), wholeDomain); err != nil || current != limits {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "retention.expire", Allowed: true, Details: map[string]string{"seconds": fmt.Sprint(limits.DomainSeconds), "leases": fmt.Sprint(len(ids))}})
		for _, id := range ids {
			s.Leases.Hide(tx, id)
		}
		return nil
	})
}

// purgeLease asks for the holds in the command that would erase.
func (s *Service) purgeLease(ctx context.Context) (more bool, err error) {
	purge := &s.leasePurge
	_, _ = purge.startOver.Do(func() (bool, error) {
		purge.kept = spec.GrantState{}
		return false, nil
	})
	next, err := s.Leases.NextHidden(ctx, purge.kept)
	if next == nil || err != nil {
		return false, err
	}
	var held bool
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		holds, err := s.activeHolds(tx)
		held = slices.ContainsFunc(next.Family, func(l spec.GrantState) bool {
			return overlap(periodsOf(holds, l.Issuer, l.Holder), l.CreatedAt, l.EndedAt)
		})
		if held || err != nil {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "lease.erase", Allowed: true})
		return s.Leases.Erase(tx, next)
	})
	if held && err == nil {
		purge.kept = next.GrantState
	}
	return true, err
}
