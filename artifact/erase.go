package artifact

import (
	"context"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// eraseWhere frees files' quota and drops their keys, and with those their content. Their objects are collected next.
func eraseWhere(tx *ledger.Tx, condition string, args ...any) {
	refund(tx, condition, args...)
	tx.Write(`UPDATE artifacts SET state = 'erased', reason = '', charged = 0, wrapped_key = NULL, details = NULL, due_at = 1 WHERE state <> 'erased' AND `+condition, args...)
}

// erase runs in the command that erases the payloads of a run of events. Nothing else erases a file that was sent.
func (s *Service) erase(tx *ledger.Tx, room, firstSeq, lastSeq int64) {
	eraseWhere(tx, inRun, room, firstSeq, lastSeq)
}

// spare runs instead where a hold keeps them. It frees as much quota, since the difference would give the hold away.
func (s *Service) spare(tx *ledger.Tx, room, firstSeq, lastSeq int64) {
	refund(tx, inRun, room, firstSeq, lastSeq)
	tx.Write(`UPDATE artifacts SET payer = $4 WHERE `+inRun, room, firstSeq, lastSeq, nobody)
}

const inRun = `room = $1 AND seq BETWEEN $2 AND $3`

// discard erases an upload that is in no message.
func (s *Service) discard(ctx context.Context, id spec.ArtifactID, record spec.AuditRecord, check func(*ledger.Tx, *file) error) error {
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		f, err := s.load(tx.Context(), id)
		if err == nil {
			err = check(tx, f)
		}
		if err != nil {
			return err
		}
		f.become(spec.FileErased, "")
		tx.Record(f.describedIn(record))
		eraseWhere(tx, `id = $1 AND seq = 0`, id)
		tx.Changed(anyFile)
		return nil
	})
}

// collect deletes an erased file's objects. Its row stays as a tombstone if it was in a message.
// It leaves no audit record, since the lack of one would show a custodian that a file is held.
func (s *Service) collect(ctx context.Context, f *file) error {
	if err := s.dropParts(ctx, f.ArtifactID); err != nil {
		return err
	}
	if f.seq == 0 {
		return s.db.Save(ctx, store.Exec(`DELETE FROM artifacts WHERE id = $1`, f.ArtifactID))
	}
	return s.db.Save(ctx, store.Exec(`UPDATE artifacts SET due_at = 0 WHERE id = $1`, f.ArtifactID))
}

// orphanAge is far longer than an object can take to be recorded as a part.
const orphanAge = time.Hour

// CollectOrphans is a background step that deletes the objects which a crash left unrecorded.
func (s *Service) CollectOrphans(ctx context.Context) (more bool, err error) {
	const perStep = 100
	strays, err := store.List(ctx, s.db, store.Value[string],
		`SELECT object FROM artifact_strays WHERE since < $1 LIMIT $2`, s.ledger.Now().Add(-orphanAge).UnixMilli(), int64(perStep))
	for i := 0; err == nil && i < len(strays); i++ {
		err = s.settle(ctx, strays[i])
	}
	return len(strays) == perStep, err
}
