package artifact

import (
	"context"
	"io"

	"parley/internal/store"
	"parley/spec"
)

// These ask no policy: they are for an export that has been authorised.

// Stat says how a file stands, whether or not its message is deleted.
func (s *Service) Stat(ctx context.Context, id spec.ArtifactID) (spec.FileState, error) {
	f, err := s.load(ctx, id)
	if err != nil {
		return "", err
	}
	return f.state, nil
}

// Copy writes a file's verified bytes, even from quarantine.
func (s *Service) Copy(ctx context.Context, w io.Writer, id spec.ArtifactID) error {
	f, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	if !f.verified || f.state == spec.FileErased {
		return f.refusal()
	}
	return s.send(ctx, w, f, 0, f.Size)
}

// Count returns how many files of a range of seqs are not erased.
func (s *Service) Count(ctx context.Context, room, firstSeq, lastSeq int64) (int64, error) {
	return store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM artifacts WHERE room = $1 AND seq BETWEEN $2 AND $3 AND state <> $4`, room, firstSeq, lastSeq, spec.FileErased)
}
