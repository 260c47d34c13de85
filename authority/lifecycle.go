package authority

import (
	"context"
	"slices"

	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// Use counts one use of a grant that this command has read, or says why it allows no more.
func Use(tx *ledger.Tx, g spec.GrantState, costMicros int64) error {
	if ending := g.Over(tx.Now()); ending != "" {
		return spec.Errorf(spec.Forbidden, "the grant has ended: %s", ending)
	} else if !g.Affords(costMicros) {
		return spec.Errorf(spec.Forbidden, "the grant is used up")
	}
	tx.Write(`UPDATE grants SET uses = uses + 1, spend_micros = spend_micros + $2 WHERE id = $1`, g.GrantID, costMicros)
	return nil
}

// Count is [Use] for uses that share a commit. One batch can therefore pass the grant's limit.
func Count(tx *ledger.Tx, grant spec.GrantID) {
	tx.Project(`UPDATE grants SET uses = uses + 1 WHERE id = $1`, grant)
}

// End ends a grant, unless it has ended, and all that descend from it.
func End(tx *ledger.Tx, why spec.Ending, id spec.GrantID) { end(tx, why, `id = $3`, id) }

// EndAbout ends the grants of every kind that have a subject, and all that descend from them.
func EndAbout(tx *ledger.Tx, why spec.Ending, subject string) {
	end(tx, why, `subject = $3 AND subject <> ''`, subject)
}

// EndAll ends every grant of every kind, and takes nobody out of a room.
func EndAll(tx *ledger.Tx, why spec.Ending) { end(tx, why, `TRUE`) }

// Disown ends what a person has lent, to all but guests, when a thief may have had their account.
func (s *Service) Disown(tx *ledger.Tx, issuer spec.PersonID) error {
	end(tx, spec.EndRevoked, `issuer = $3 AND kind <> 'room'`, issuer)
	return account.DismissAgents(tx, s.db, issuer, s.EndAccess)
}

// end is the one way in which grants end. The condition's arguments start at $3.
func end(tx *ledger.Tx, why spec.Ending, where string, args ...any) {
	tx.Write(`UPDATE grants SET ended_at = $1, ending = $2 WHERE ended_at = 0 AND id IN (`+withDescendants(`ended_at = 0 AND `+where)+`)`,
		slices.Concat([]any{tx.Now().UnixMilli(), why}, args)...)
}

// withDescendants is a query for the IDs of some grants, and of all that descend from them.
func withDescendants(where string) string {
	return `
		WITH RECURSIVE family (id) AS (
			SELECT id FROM grants WHERE ` + where + `
			UNION SELECT child.id FROM family CROSS JOIN grants child WHERE child.parent = family.id)
		SELECT id FROM family`
}

// EndAccess ends what people or agents hold and have lent, and takes them out of every
// room. It is part of the command that ends their access, just after its audit record.
func (s *Service) EndAccess(tx *ledger.Tx, members ...spec.PersonID) error {
	end(tx, spec.EndDeparted, `kind <> 'room' AND (issuer = ANY($3) OR holder = ANY($3))`, store.Strings(members))
	return s.rooms.LeaveAll(tx, members...)
}

// EndExpired is a background step that ends grants whose time is up. They allow nothing
// from the moment of expiry, without waiting for it.
func (s *Service) EndExpired(ctx context.Context) (more bool, err error) {
	due := func(ctx context.Context) ([]spec.GrantID, error) {
		return store.List(ctx, s.db, store.Value[spec.GrantID],
			`SELECT id FROM grants WHERE ended_at = 0 AND expires_at <= $1 AND kind <> 'room' LIMIT 100`, s.ledger.Now().UnixMilli())
	}
	if ids, err := due(ctx); err != nil {
		return false, err
	} else if len(ids) == 0 {
		return s.unseatExpired(ctx)
	}
	return true, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		ids, err := due(tx.Context())
		for _, id := range ids {
			tx.Record(spec.AuditRecord{Action: "grant.expire", Allowed: true, Resource: string(id)})
			End(tx, spec.EndExpired, id)
		}
		return err
	})
}
