package authority

import (
	"context"
	"errors"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// How turns are counted against a grant, and charged to it.

// Judge decides a request under a grant, and changes nothing.
func (s *Service) Judge(ctx context.Context, grant spec.Grant, request Request, now time.Time) (Verdict, error) {
	quotaStartMS, err := store.One(ctx, s.db, store.Value[int64], `SELECT time FROM grant_turns WHERE grant_id = $1 AND turn = $2`,
		grant.GrantID, grant.Turns-grant.Budget.TurnsPerHour+1)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return Verdict{}, err
	}
	return judge(grant, request, spec.TimeOf(quotaStartMS), now), nil
}

// TakeTurn counts a turn against a grant, and reserves its allowance.
func TakeTurn(tx *ledger.Tx, grant spec.Grant, allowance spec.Usage) {
	tx.Write(`UPDATE grants SET uses = uses + 1 WHERE id = $1`, grant.GrantID)
	tx.Write(`INSERT INTO grant_turns VALUES ($1, $2, $3)`, grant.GrantID, grant.Turns+1, tx.Now().UnixMilli())
	tx.Write(`DELETE FROM grant_turns WHERE grant_id = $1 AND turn <= $2`, grant.GrantID, grant.Turns+1-grant.Budget.TurnsPerHour)
	Settle(tx, grant.GrantID, spec.Usage{}, allowance)
}

// Settle replaces what a turn reserved by what it used.
func Settle(tx *ledger.Tx, grant spec.GrantID, reserved, used spec.Usage) {
	tx.Write(`UPDATE grants SET tokens = tokens + $2, spend_micros = spend_micros + $3 WHERE id = $1`,
		grant, used.Tokens-reserved.Tokens, used.SpendMicros-reserved.SpendMicros)
}

// Exhaust has a grant refuse further turns, whatever is left of its budget.
func Exhaust(tx *ledger.Tx, grant spec.GrantID) {
	tx.Write(`UPDATE grants SET spent = TRUE WHERE id = $1`, grant)
}
