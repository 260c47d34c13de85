package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"parley/internal/store"
	"parley/spec"
)

// Landmark tells one entry from any other that has had its position. A log that has gone back
// lacks it, even after another server has written on past it.
type Landmark struct {
	Position int64
	Digest   spec.Hash
}

// landmarkColumn is what a landmark's digest is of.
const landmarkColumn = `coalesce(envelope, record)`

func (e *Entry) landmark() *Landmark {
	if e.Envelope != nil {
		return &Landmark{e.Position, sha256.Sum256(e.Envelope)}
	}
	return &Landmark{e.Position, sha256.Sum256(e.record)}
}

// Landmark returns that of the last entry known to be committed, or zero while there is none.
func (l *Ledger) Landmark() Landmark {
	if last := l.last.Load(); last != nil {
		return *last
	}
	return Landmark{}
}

var errGoneBack = errors.New("the database has lost entries, or gone back in time")

// Find looks for the landmark in a database's log.
func (m Landmark) Find(ctx context.Context, db *store.DB) error {
	return m.find(func(query string) ([]byte, error) { return store.One(ctx, db, store.Value[[]byte], query) })
}

func (m Landmark) find(value store.BlobQuery) error {
	if m.Position == 0 {
		return nil
	}
	found, err := value(fmt.Sprintf(`SELECT (SELECT %s FROM log WHERE position = %d)`, landmarkColumn, m.Position))
	if err == nil && sha256.Sum256(found) != m.Digest {
		err = fmt.Errorf("%w: it lacks entry %d of the log, which this server has seen. "+
			"To go on without what is lost, stop every server and run 'parley reincarnate --yes' with the same flags", errGoneBack, m.Position)
	}
	return err
}
