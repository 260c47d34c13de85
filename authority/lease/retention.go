package lease

import (
	"context"
	"time"

	"parley/authority"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// A lease goes as a message does: retention hides it at once, and it is erased unless a hold covers it.
// What it delegated goes with it and no sooner, since they share their idempotency keys.

// hiddenKind is that of a lease which only an export can still find.
const hiddenKind spec.GrantKind = "lease.hidden"

const hiddenPerStep, erasedPerStep = 100, 500

// EndedBefore returns some of the leases that ended before a time, and are not hidden yet.
func (s *Service) EndedBefore(ctx context.Context, before time.Time) (ids []spec.GrantID, err error) {
	ended, err := s.leases.Ended(ctx, spec.GrantState{}, before, hiddenPerStep)
	for _, lease := range ended {
		ids = append(ids, lease.GrantID)
	}
	return ids, err
}

// Hide makes a lease that has ended answer as one that never was.
func (s *Service) Hide(tx *ledger.Tx, id spec.GrantID) { s.hidden.Adopt(tx, id) }

// Hidden is a hidden lease, and all that go with it.
type Hidden struct {
	spec.GrantState
	Family []spec.GrantState
}

// NextHidden returns the lease that was hidden after another, or nil.
func (s *Service) NextHidden(ctx context.Context, after spec.GrantState) (*Hidden, error) {
	next, err := s.hidden.Ended(ctx, after, s.ledger.Now(), 1)
	if len(next) == 0 {
		return nil, err
	}
	family, err := s.hidden.Family(ctx, next[0].GrantID)
	return &Hidden{next[0].GrantState, family}, err
}

// Erase deletes some of what a hidden lease stored and, with the last of that, the lease.
// The receipts of its approvals go too, since they spell out its mission and its asks.
func (s *Service) Erase(tx *ledger.Tx, lease *Hidden) error {
	var family []string
	for _, member := range lease.Family {
		s.recent.Remove(member.GrantID)
		family = append(family, string(member.GrantID))
	}
	for _, table := range []string{"lease_calls", "lease_asks", "lease_facts"} {
		var approvals []string
		ids, err := store.List(tx.Context(), s.db, func(row store.Row) (id string, err error) {
			var sealed []byte
			var record struct {
				Approval string `json:"approval"`
			}
			if err = row.Scan(&id, &sealed); err == nil && s.sealer.OpenJSON(sealed, &record) == nil && record.Approval != "" {
				approvals = append(approvals, record.Approval)
			}
			return id, err
		}, `SELECT id, sealed FROM `+table+` WHERE lease = ANY($1) LIMIT $2`, family, erasedPerStep)
		if err != nil {
			return err
		} else if len(ids) == 0 {
			continue
		}
		tx.Write(`DELETE FROM `+table+` WHERE id = ANY($1)`, ids)
		approval.EraseReceipts(tx, approvals...)
		if len(ids) == erasedPerStep {
			return nil
		}
	}
	authority.Erase(tx, lease.GrantID)
	return nil
}
