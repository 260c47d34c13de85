package authority

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const termsKey keys.Purpose = "grant-terms"

// Grant is a grant whose terms are a T.
type Grant[T any] struct {
	spec.GrantState
	Terms T
}

// Kind issues and reads the grants of one kind. Their terms are stored encrypted.
//
// Nothing here asks policy or records anything: the command that calls it does both.
type Kind[T any] struct {
	s    *Service
	kind spec.GrantKind
}

// KindOf returns the grants of a kind, whose terms are a T.
func KindOf[T any](s *Service, kind spec.GrantKind) Kind[T] { return Kind[T]{s, kind} }

// Issue stores a grant with the parties, expiry and limits of state, and with its ID if it has one.
func (k Kind[T]) Issue(tx *ledger.Tx, state spec.GrantState, terms T) Grant[T] {
	g := Grant[T]{state, terms}
	g.GrantID, g.Kind, g.CreatedAt = cmp.Or(g.GrantID, spec.NewGrantID(k.s.ledger.Domain().Name)), k.kind, tx.Now()
	tx.Write(`INSERT INTO grants VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 0, '', 0, 0, 0, FALSE)`,
		g.GrantID, g.Kind, g.Issuer, g.Holder, g.Subject, g.Room, g.Parent, k.sealer(g.GrantID).SealJSON(g.Terms),
		g.CreatedAt.UnixMilli(), g.ExpiresAt.UnixMilli(), g.MaxUses, g.MaxSpendMicros)
	return g
}

// Amend stores a grant's new terms, expiry and limits.
func (k Kind[T]) Amend(tx *ledger.Tx, g Grant[T]) {
	tx.Write(`UPDATE grants SET terms = $2, expires_at = $3, max_uses = $4, max_spend_micros = $5 WHERE id = $1`,
		g.GrantID, k.sealer(g.GrantID).SealJSON(g.Terms), g.ExpiresAt.UnixMilli(), g.MaxUses, g.MaxSpendMicros)
}

// Get returns a grant, in force or not, or [spec.NotFound].
func (k Kind[T]) Get(ctx context.Context, id spec.GrantID) (Grant[T], error) {
	return k.GetWith(ctx, id, "", nil)
}

// GetWith is [Kind.Get], and scans more columns in the same round trip. Each of those
// starts with a comma. The grant's row is g, and the arguments are from $3 on.
func (k Kind[T]) GetWith(ctx context.Context, id spec.GrantID, more string, args []any, into ...any) (Grant[T], error) {
	if spec.CheckLine("", string(id), 400) == nil {
		g, err := store.One(ctx, k.s.db, func(row store.Row) (Grant[T], error) { return k.scan(row, into...) },
			`SELECT `+columns+more+` FROM grants g WHERE g.id = $1 AND g.kind = $2`, append([]any{id, k.kind}, args...)...)
		if !errors.Is(err, store.ErrNoRows) {
			return g, err
		}
	}
	return Grant[T]{}, spec.Errorf(spec.NotFound, "there is no such %s grant", k.kind)
}

// Filter picks grants. An empty field picks any.
type Filter struct {
	Issuer, Holder spec.PersonID
	Subject        string
	Room           spec.RoomID
	Parent         spec.GrantID
	// Ended adds the grants that are no longer in force.
	Ended bool
	// Limit is [spec.MaxListItems] unless it is set.
	Limit int
}

// List returns the grants that fit a filter, newest first.
func (k Kind[T]) List(ctx context.Context, f Filter) ([]Grant[T], error) {
	query, args := f.query(k.kind, k.s.ledger.Now())
	return store.List(ctx, k.s.db, k.row, query, args...)
}

func (f Filter) query(kind spec.GrantKind, now time.Time) (query string, args []any) {
	query, args = `SELECT `+columns+` FROM grants g WHERE g.kind = $2`, []any{cmp.Or(f.Limit, spec.MaxListItems), kind}
	and := func(wanted bool, test string, arg any) {
		if wanted {
			args = append(args, arg)
			query += fmt.Sprintf(` AND %s $%d`, test, len(args))
		}
	}
	and(f.Issuer != "", `g.issuer =`, f.Issuer)
	and(f.Holder != "", `g.holder =`, f.Holder)
	and(f.Subject != "", `g.subject =`, f.Subject)
	and(f.Room != "", `g.room =`, f.Room)
	and(f.Parent != "", `g.parent =`, f.Parent)
	and(!f.Ended, `g.ended_at = 0 AND g.expires_at >`, now.UnixMilli())
	return query + ` ORDER BY g.created_at DESC, g.id LIMIT $1`, args
}

// Count returns how many of a person's grants have not ended.
func (k Kind[T]) Count(ctx context.Context, issuer spec.PersonID) (int64, error) {
	return store.One(ctx, k.s.db, store.Value[int64], `SELECT count(*) FROM grants WHERE issuer = $1 AND kind = $2 AND ended_at = 0`, issuer, k.kind)
}

const columns = `g.id, g.kind, g.issuer, g.holder, g.subject, g.room, g.parent, g.terms, g.created_at, g.expires_at,
	g.max_uses, g.max_spend_micros, g.ended_at, g.ending, g.uses, g.tokens, g.spend_micros`

func (k Kind[T]) row(row store.Row) (Grant[T], error) { return k.scan(row) }

func (k Kind[T]) scan(row store.Row, more ...any) (g Grant[T], err error) {
	var sealed []byte
	var createdMS, expiresMS, endedMS int64
	err = row.Scan(append([]any{
		&g.GrantID, &g.Kind, &g.Issuer, &g.Holder, &g.Subject, &g.Room, &g.Parent, &sealed, &createdMS, &expiresMS,
		&g.MaxUses, &g.MaxSpendMicros, &endedMS, &g.Ending, &g.Uses, &g.Used.Tokens, &g.Used.SpendMicros,
	}, more...)...)
	if err != nil {
		return g, err
	}
	g.CreatedAt, g.ExpiresAt, g.EndedAt = spec.TimeOf(createdMS), spec.TimeOf(expiresMS), spec.TimeOf(endedMS)
	err = k.sealer(g.GrantID).OpenJSON(sealed, &g.Terms)
	return g, err
}

func (k Kind[T]) sealer(id spec.GrantID) *keys.Opaque { return k.s.key.Opaque(termsKey, string(id)) }
