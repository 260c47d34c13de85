package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"parley/internal/store"
	"parley/spec"
)

// Tx collects what one command wants to commit. Nothing is written while the
// command decides, so its queries see what earlier batches committed.
type Tx struct {
	batch   *batch
	entries []*Entry
	first   []store.Write
	writes  []store.Write
	changed []string
	barrier bool
}

// Context returns the context for the command's queries.
func (tx *Tx) Context() context.Context { return tx.batch.ctx }

// Now returns the time of the batch, which is never before that of the last.
func (tx *Tx) Now() time.Time { return spec.TimeOf(tx.batch.timeMS) }

// NextPosition returns the position that the command's next entry will have.
func (tx *Tx) NextPosition() int64 { return tx.batch.position() + int64(len(tx.entries)) + 1 }

// Record adds an audit record that is not a room event. A denial is committed
// even though its command returns an error.
func (tx *Tx) Record(record spec.AuditRecord) {
	record.TimeMS = tx.batch.timeMS
	tx.entries = append(tx.entries, &Entry{Record: record, Person: record.Person})
}

// Head returns the end of a room's chain, with this batch's events on it.
func (tx *Tx) Head(room int64) (Head, error) {
	for _, entry := range slices.Backward(tx.entries) {
		if entry.Room == room && !entry.Earlier {
			return entry.Head, nil
		}
	}
	heads := tx.batch.ledger.heads
	head, cached := heads[room]
	if cached {
		return head, nil
	}
	head, err := store.One(tx.Context(), tx.batch.ledger.db, func(row store.Row) (h Head, err error) {
		var link []byte
		err = row.Scan(&h.Seq, &link, &h.Messages)
		copy(h.Link[:], link)
		return h, err
	}, `SELECT seq, link, messages FROM log WHERE room = $1 ORDER BY seq DESC LIMIT 1`, room)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return Head{}, err
	}
	heads[room] = head
	return head, nil
}

// Append puts an event on its room's chain. Its seq and link are set at once,
// its position and signature by the time that the command is done.
func (tx *Tx) Append(event *Entry) error {
	head, err := tx.Head(event.Room)
	if err != nil {
		return err
	}
	event.Previous, event.envelopeHash = head.Link, spec.EnvelopeHash(event.Envelope)
	head.Seq++
	head.Link = spec.Link(head.Link, head.Seq, event.envelopeHash)
	if event.Type == spec.Message {
		head.Messages++
	}
	event.Head = head
	tx.entries = append(tx.entries, event)
	return nil
}

// Copy adds an event with the seq, link and signature that its owner gave it. It
// ends the batch, since the next copy is checked against the log.
func (tx *Tx) Copy(event *Entry) error {
	head, err := tx.Head(event.Room)
	if event.Earlier = event.Seq <= head.Seq; !event.Earlier {
		if event.Messages = head.Messages; event.Type == spec.Message {
			event.Messages++
		}
	}
	tx.entries, tx.barrier = append(tx.entries, event), true
	return err
}

// Vacate frees a seq that holds only a hash, for [Tx.Copy] to put the event there.
// The entry stays in the log, as a record of no room.
func (tx *Tx) Vacate(room, seq int64) {
	tx.first = append(tx.first, store.Exec(`UPDATE log SET room = 0, seq = position WHERE room = $1 AND seq = $2 AND envelope IS NULL`, room, seq))
}

// Write changes state that decisions read. It ends the batch, so that the next
// command sees the change. The command must also add a record or an event.
func (tx *Tx) Write(query string, args ...any) {
	tx.barrier = true
	tx.Project(query, args...)
}

// Project changes state that no decision reads, such as an index of threads.
func (tx *Tx) Project(query string, args ...any) {
	tx.writes = append(tx.writes, store.Exec(query, args...))
}

// ProjectRow is [Tx.Project] for a row that most commands of a batch may add. They then share a statement.
func (tx *Tx) ProjectRow(table *store.Table, values ...any) {
	tx.writes = append(tx.writes, table.Insert([][]any{values}))
}

// Changed names the IDs whose state the command writes. After the commit they
// leave every [Cache], and observers are told.
func (tx *Tx) Changed(ids ...string) {
	tx.barrier = true
	tx.changed = append(tx.changed, ids...)
}

// Savepoint is all that a command had added to its Tx at one moment.
type Savepoint struct{ tx Tx }

// Savepoint returns the present state, which nothing that is added later can alter.
func (tx *Tx) Savepoint() Savepoint {
	tx.entries, tx.first, tx.writes, tx.changed = slices.Clip(tx.entries), slices.Clip(tx.first), slices.Clip(tx.writes), slices.Clip(tx.changed)
	return Savepoint{*tx}
}

// Restore takes the Tx to one of its savepoints, back or forward.
func (tx *Tx) Restore(point Savepoint) { *tx = point.tx }

// refuse drops all but the denials.
func (tx *Tx) refuse() {
	denials := slices.DeleteFunc(tx.entries, func(e *Entry) bool { return e.Record.Allowed })
	*tx = Tx{batch: tx.batch, entries: denials}
}

// LastRecordHash returns the SHA-256 of the bytes of the command's latest record.
func (tx *Tx) LastRecordHash() spec.Hash {
	return sha256.Sum256(spec.MustEncode(&tx.entries[len(tx.entries)-1].Record))
}
