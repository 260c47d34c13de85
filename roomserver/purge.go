package roomserver

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// PurgeSchema creates the tables of what the purge has erased, and of what it has spared.
var PurgeSchema = store.Migration{Name: "purge/1", SQL: `
CREATE TABLE tombstones (
    room INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    tombstone BLOB NOT NULL,
    PRIMARY KEY (room, first_seq)
) WITHOUT ROWID;
-- Seqs that are hidden, and that a hold keeps. Each release makes them due for another look.
CREATE TABLE spared (
    room INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    due BOOLEAN NOT NULL,
    PRIMARY KEY (room, first_seq, last_seq)
) WITHOUT ROWID;
-- Unless it covers the query, SQLite scans the table instead.
CREATE INDEX spared_due ON spared (room, first_seq, last_seq, due) WHERE due;
-- What a custodian could read of a copy, and its owner has since denied.
CREATE TABLE denied_stays (
    room INTEGER NOT NULL,
    person TEXT NOT NULL,
    first_seq INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    PRIMARY KEY (room, person, first_seq, last_seq)
) WITHOUT ROWID;`}

const (
	// seqsPerPurge bounds how long one step can hold up the sequencer.
	seqsPerPurge = 64
	usualPurge   = 20 * time.Millisecond
)

// erasure is how other packages take part in the purge.
type erasure struct {
	holds     func(*ledger.Tx) ([]Hold, error)
	observers []func(tx *ledger.Tx, room, firstSeq, lastSeq int64)
	sparings  []func(tx *ledger.Tx, room, firstSeq, lastSeq int64)
	expiries  []func(tx *ledger.Tx, room int64, seqs []int64) error
}

// Respect has the purge spare what holds cover. It asks within the command that
// would erase, so the log orders each hold before or after each erasure.
func (s *Service) Respect(holds func(*ledger.Tx) ([]Hold, error)) { s.erasure.holds = holds }

// OnErase has erase called within the command that erases a run of seqs. Call it before the ledger runs.
func (s *Service) OnErase(erase func(tx *ledger.Tx, room, firstSeq, lastSeq int64)) {
	s.erasure.observers = append(s.erasure.observers, erase)
}

// OnSpare has spare called within the command that leaves a run of hidden seqs to a hold. Call it before the ledger runs.
func (s *Service) OnSpare(spare func(tx *ledger.Tx, room, firstSeq, lastSeq int64)) {
	s.erasure.sparings = append(s.erasure.sparings, spare)
}

// Reconsider has the purge look again at all that it has spared.
func (s *Service) Reconsider(tx *ledger.Tx) { tx.Write(`UPDATE spared SET due = TRUE`) }

func (c *Change) schedulePurge(first, last int64) { schedulePurge(c.Tx, c.Room.Number, first, last) }

func schedulePurge(tx *ledger.Tx, room, first, last int64) {
	tx.Write(`INSERT INTO purges VALUES ($1, $2, $3)`, room, last, first)
}

type purge struct {
	id                spec.RoomID
	room, first, last int64
	again             bool // it was spared before
}

// Purge is a background step that erases hidden payloads with their secrets, unless a
// hold covers them, and records that it did. Envelopes stay, so the chain still
// verifies. It first passes the events' log positions to unindex.
func (s *Service) Purge(ctx context.Context, unindex func(context.Context, []int64) error) (more bool, err error) {
	pending, err := store.List(ctx, s.db, func(row store.Row) (p purge, err error) {
		err = row.Scan(&p.id, &p.room, &p.first, &p.last, &p.again)
		return p, err
	}, `
		SELECT r.id, p.room, p.first_seq, p.last_seq, FALSE FROM purges p CROSS JOIN rooms r WHERE r.number = p.room UNION ALL
		SELECT r.id, p.room, p.first_seq, p.last_seq, TRUE FROM spared p CROSS JOIN rooms r WHERE p.due AND r.number = p.room LIMIT 64`)
	courtesy := s.ledger.Courtesy(usualPurge)
	for i := 0; err == nil && i < len(pending); i++ {
		err = s.purgeSome(ctx, pending[i], unindex)
		courtesy.Rest(ctx)
	}
	return len(pending) > 0, err
}

func (s *Service) purgeSome(ctx context.Context, p purge, unindex func(context.Context, []int64) error) error {
	// A copy can lack any number of seqs.
	first, err := store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(min(seq), $3) FROM log WHERE room = $1 AND seq BETWEEN $2 AND $3`, p.room, p.first, p.last)
	if err != nil {
		return err
	}
	until := min(p.last, first+seqsPerPurge-1)
	positions, err := store.List(ctx, s.db, store.Value[int64], `SELECT position FROM log WHERE room = $1 AND seq BETWEEN $2 AND $3`, p.room, p.first, until)
	if err != nil {
		return err
	}
	if err := unindex(ctx, positions); err != nil {
		return err
	}
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		erased, spared, err := s.sort(tx, p, until)
		if err != nil {
			return err
		}
		s.erase(tx, p, until, erased)
		if p.again {
			tx.Write(`DELETE FROM spared WHERE room = $1 AND first_seq = $2 AND last_seq = $3`, p.room, p.first, p.last)
		} else {
			tx.Write(`UPDATE log SET hidden = $4 WHERE room = $1 AND seq BETWEEN $2 AND $3 AND hidden <> $4`, p.room, p.first, until, int64(ledger.Deleted))
			tx.Write(`UPDATE purges SET first_seq = $3 WHERE room = $1 AND last_seq = $2`, p.room, p.last, until+1)
			tx.Write(`DELETE FROM purges WHERE room = $1 AND last_seq = $2 AND first_seq > last_seq`, p.room, p.last)
		}
		for _, run := range rules.Runs(spared) {
			tx.Write(`INSERT INTO spared VALUES ($1, $2, $3, FALSE) ON CONFLICT DO NOTHING`, p.room, run.From, run.Until)
			for _, spare := range s.erasure.sparings {
				spare(tx, p.room, run.From, run.Until)
			}
		}
		return nil
	})
}

// sort divides the payloads that are still stored into those to erase and those that a hold covers.
func (s *Service) sort(tx *ledger.Tx, p purge, until int64) (erased, spared []int64, err error) {
	holds, err := s.erasure.holds(tx)
	if err != nil {
		return nil, nil, err
	}
	keeper := rules.Reader{AsOf: rules.Forever}
	if keeper.Held, err = s.covered(tx.Context(), p.id, p.room, holds); err != nil {
		return nil, nil, err
	}
	const stillStored = `WHERE room = $1 AND seq BETWEEN $2 AND $3 AND secret IS NOT NULL ORDER BY seq`
	if keeper.Held == nil {
		erased, err = store.List(tx.Context(), s.db, store.Value[int64], `SELECT seq FROM log `+stillStored, p.room, p.first, until)
		return erased, nil, err
	}
	events, err := store.List(tx.Context(), s.db, scanStored, selectEnvelopes+stillStored, p.room, p.first, until)
	for _, event := range events {
		if keeper.Sees(event.fact()) == rules.Everything || slices.Contains(namingTypes, event.Type) {
			spared = append(spared, event.Seq)
		} else {
			erased = append(erased, event.Seq)
		}
	}
	return erased, spared, err
}

// erase leaves the same record whether or not anything was spared, since a
// custodian may be able to read the audit log. A second look names no room.
func (s *Service) erase(tx *ledger.Tx, p purge, until int64, seqs []int64) {
	tombstone := spec.Tombstone{Position: tx.NextPosition(), TimeMS: tx.Now().UnixMilli(), Salt: make([]byte, spec.SaltBytes), Seqs: seqs}
	rand.Read(tombstone.Salt)
	record := spec.AuditRecord{Action: spec.PurgeAction, Allowed: true, Details: map[string]string{spec.DigestDetail: tombstone.Digest(p.id).String()}}
	if !p.again {
		record.Resource, record.Details["first_seq"], record.Details["last_seq"] = string(p.id), strconv.FormatInt(p.first, 10), strconv.FormatInt(until, 10)
	}
	if tx.Record(record); len(seqs) > 0 {
		tx.Write(`INSERT INTO tombstones VALUES ($1, $2, $3)`, p.room, seqs[0], []byte(spec.MustEncode(tombstone)))
	}
	for _, run := range rules.Runs(seqs) {
		tx.Write(`UPDATE log SET secret = NULL, payload = NULL, hidden = $4 WHERE room = $1 AND seq BETWEEN $2 AND $3`, p.room, run.From, run.Until, int64(ledger.Deleted))
		for _, observe := range s.erasure.observers {
			observe(tx, p.room, run.From, run.Until)
		}
	}
}

// Tombstones returns those that cover any of a range of seqs.
func (h *HeldView) Tombstones(ctx context.Context, seqs rules.Interval) ([]spec.Tombstone, error) {
	near, err := store.List(ctx, h.view.service.db, func(row store.Row) (tombstone spec.Tombstone, err error) {
		data, err := store.Value[[]byte](row)
		if err == nil {
			err = json.Unmarshal(data, &tombstone)
		}
		return tombstone, err
	}, `SELECT tombstone FROM tombstones WHERE room = $1 AND first_seq BETWEEN $2 AND $3 ORDER BY first_seq`, h.view.Room.Number, seqs.From-seqsPerPurge, seqs.Until)
	return slices.DeleteFunc(near, func(t spec.Tombstone) bool { return t.Seqs[len(t.Seqs)-1] < seqs.From }), err
}

// PurgeBacklog counts the events that are hidden, and that the purge has not come to yet.
func (s *Service) PurgeBacklog(ctx context.Context) (int64, error) {
	return store.One(ctx, s.db, store.Value[int64], `SELECT CAST(coalesce(sum(last_seq - first_seq + 1), 0) AS BIGINT) FROM purges`)
}
