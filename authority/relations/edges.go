package relations

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// lapsed is true of an edge once an owner is offboarded or blocked, an agent's harness
// is revoked or replaced, or a guest is in none of this domain's rooms.
const lapsed = `(
	EXISTS (SELECT 1 FROM people p WHERE p.id IN (r.administrator_owner, r.subordinate_owner) AND p.offboarded_at > 0)
	OR EXISTS (SELECT 1 FROM harnesses h WHERE h.id IN (r.administrator_harness, r.subordinate_harness) AND h.revoked_at > 0)
	OR EXISTS (SELECT 1 FROM people p WHERE p.id IN (r.administrator, r.subordinate) AND p.home <> '' AND NOT ` + seated + `))`

const seated = `EXISTS (SELECT 1 FROM grants g WHERE g.holder = p.id AND g.kind = 'room' AND g.ended_at = 0)`

const edgeQuery = `SELECT r.exact_text, r.state, r.lifecycle, r.activated_at, r.basis, r.ended_at, r.ending, r.ended_at = 0 AND ` + lapsed + ` FROM relationships r WHERE `

func scanEdge(row store.Row) (e edge, err error) {
	var activatedMS, endedMS int64
	if err := row.Scan(&e.text, &e.state, &e.lifecycle, &activatedMS, &e.basis, &endedMS, &e.ending, &e.lapsed); err != nil {
		return e, err
	}
	e.activatedAt, e.endedAt = spec.TimeOf(activatedMS), spec.TimeOf(endedMS)
	err = json.Unmarshal([]byte(e.text), &e.RelationshipTransaction)
	return e, err
}

// loadPair returns what is open between two members at a time.
func loadPair(ctx context.Context, db *store.DB, administrator, subordinate spec.PersonID, now time.Time) (*pair, error) {
	p := &pair{administrator: administrator, subordinate: subordinate}
	open, err := store.List(ctx, db, scanEdge, edgeQuery+`r.administrator = $1 AND r.subordinate = $2 AND r.ended_at = 0`, administrator, subordinate)
	for _, e := range open {
		switch e.state { //nolint:exhaustive // The others have ended.
		case spec.RelationshipActive:
			p.active = e
		case spec.RelationshipProposed:
			p.proposal = e
		}
	}
	err = errors.Join(err, db.Each(ctx, `SELECT revision, lineage FROM relationship_pairs WHERE administrator = $1 AND subordinate = $2`,
		[]any{administrator, subordinate}, func(row store.Row) error { return row.Scan(&p.revision, &p.lineage) }))
	p.settle(now)
	return p, err
}

func (s *Service) pairOf(tx *ledger.Tx, e edge) (*pair, error) {
	return loadPair(tx.Context(), s.db, e.Administrator.Member, e.Subordinate.Member, tx.Now())
}

// save stores what has changed, and records each end. The sequencer orders it against every other change to the pair.
func (p *pair) save(tx *ledger.Tx) {
	tx.Write(`INSERT INTO relationship_pairs VALUES ($1, $2, $3, $4) ON CONFLICT (administrator, subordinate) DO UPDATE SET revision = $3, lineage = $4`,
		p.administrator, p.subordinate, p.revision, p.lineage)
	for _, e := range p.changed {
		if !e.state.Open() {
			tx.Record(e.describe(spec.AuditRecord{Action: "organization.relationship." + string(e.state), Allowed: true, Reason: e.ending}))
		}
		tx.Write(`UPDATE relationships SET state = $2, lifecycle = $3, due_at = $4, activated_at = $5, basis = $6, ended_at = $7, ending = $8 WHERE id = $1`,
			e.RelationshipID, e.state, e.lifecycle, e.dueAt().UnixMilli(), spec.UnixMS(e.activatedAt), e.basis, spec.UnixMS(e.endedAt), e.ending)
	}
}

func (e edge) insert(tx *ledger.Tx, key, request string) {
	from, to := e.Administrator, e.Subordinate
	tx.Write(`INSERT INTO relationships VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 0, '', 0, '')`,
		e.RelationshipID, from.Member, to.Member, from.Owner, to.Owner, from.Harness, to.Harness, key, request, e.text, e.state, e.lifecycle, e.dueAt().UnixMilli())
}
