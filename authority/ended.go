package authority

import (
	"context"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// What retention needs of grants that have ended. It treats one that has no parent together with all that descend from it.

// Ended returns grants that have no parent, in the order in which they ended: those after one, and before a time.
func (k Kind[T]) Ended(ctx context.Context, after spec.GrantState, before time.Time, limit int) ([]Grant[T], error) {
	return store.List(ctx, k.s.db, k.row, `
		SELECT `+columns+` FROM grants g WHERE g.kind = $1 AND g.ended_at <> 0 AND g.parent = ''
		AND (g.ended_at, g.id) > ($2, $3) AND g.ended_at < $4 ORDER BY g.ended_at, g.id LIMIT $5`,
		k.kind, spec.UnixMS(after.EndedAt), after.GrantID, before.UnixMilli(), limit)
}

// Family returns a grant and all that descend from it, without their terms.
func (k Kind[T]) Family(ctx context.Context, id spec.GrantID) ([]spec.GrantState, error) {
	return store.List(ctx, k.s.db, func(row store.Row) (spec.GrantState, error) {
		g, err := k.row(row)
		return g.GrantState, err
	}, `SELECT `+columns+` FROM grants g WHERE g.id IN (`+withDescendants(`id = $1`)+`)`, id)
}

// Adopt makes a grant, and all that descend from it, of this kind. Their former kind no longer finds them.
func (k Kind[T]) Adopt(tx *ledger.Tx, id spec.GrantID) {
	tx.Write(`UPDATE grants SET kind = $2 WHERE id IN (`+withDescendants(`id = $1`)+`)`, id, k.kind)
}

// Erase deletes a grant and all that descend from it.
func Erase(tx *ledger.Tx, id spec.GrantID) {
	tx.Write(`DELETE FROM grants WHERE id IN (`+withDescendants(`id = $1`)+`)`, id)
}
