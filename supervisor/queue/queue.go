// Package queue is what a supervisor keeps on disk for one profile: its agents,
// the messages that they have received, and the turns that they owe.
//
// It is one SQLite file, in which every text and key is sealed; IDs, times and
// counts are in clear. A method that returns nil has synced what it wrote. The
// command line opens the file beside a running supervisor.
package queue

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver

	"parley/spec"
)

const (
	databaseFile = "queue.db"
	openingFile  = "opening.lock"
)

// Queue is one profile's state. It is safe for concurrent use.
type Queue struct {
	dir     string
	db      *sql.DB
	cipher  cipher.AEAD
	custody spec.Custody
}

// Dir returns the folder that holds a profile's state.
func Dir(profile string) string { return filepath.Join(profile, "supervisor") }

// Exists reports whether a profile has any state.
func Exists(profile string) bool {
	_, err := os.Stat(filepath.Join(Dir(profile), databaseFile))
	return err == nil
}

// Open opens a profile's state, and creates it if there is none.
func Open(profile string) (*Queue, error) {
	dir, err := filepath.Abs(Dir(profile))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Two first runs must not each make a key.
	opening := flock.New(filepath.Join(dir, openingFile))
	if err := opening.Lock(); err != nil {
		return nil, err
	}
	defer opening.Close()
	q := &Queue{dir: dir}
	if q.cipher, q.custody, err = loadKey(dir, !Exists(profile)); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, databaseFile)
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)",
		"foreign_keys(ON)", "secure_delete(ON)", "temp_store(MEMORY)",
	}}
	source := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: settings.Encode()}
	if q.db, err = sql.Open("sqlite", source.String()); err != nil {
		return nil, err
	}
	q.db.SetMaxOpenConns(1)
	if err := q.migrate(context.Background()); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), q.Close())
	}
	return q, nil
}

// Close closes the file.
func (q *Queue) Close() error { return q.db.Close() }

// Custody says where the key that seals the state is kept.
func (q *Queue) Custody() spec.Custody { return q.custody }

// batch is a transaction that keeps its first error, and does nothing after it.
type batch struct {
	ctx context.Context
	tx  *sql.Tx
	err error
	// erased is set if it removes text, whose ciphertext must then leave the WAL too.
	erased bool
}

// exec returns how many rows the statement changed.
func (b *batch) exec(statement string, args ...any) (changed int64) {
	if b.err != nil {
		return 0
	}
	var result sql.Result
	if result, b.err = b.tx.ExecContext(b.ctx, statement, args...); b.err == nil {
		changed, b.err = result.RowsAffected()
	}
	return changed
}

func (b *batch) erase(statement string, args ...any) {
	b.erased = b.exec(statement, args...) > 0 || b.erased
}

// write commits all that fill does, or none of it. A canceled ctx does not stop
// it, so what was learnt just before a shutdown is still kept.
func (q *Queue) write(ctx context.Context, fill func(*batch)) error {
	b := batch{ctx: context.WithoutCancel(ctx)}
	if b.tx, b.err = q.db.BeginTx(b.ctx, nil); b.err != nil {
		return b.err
	}
	if fill(&b); b.err != nil {
		_ = b.tx.Rollback()
		return b.err
	}
	if err := b.tx.Commit(); err != nil || !b.erased {
		return err
	}
	_, err := q.db.ExecContext(b.ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}

func (q *Queue) exec(ctx context.Context, statement string, args ...any) error {
	return q.write(ctx, func(b *batch) { b.exec(statement, args...) })
}

// collect returns what scan makes of each row.
func collect[T any](ctx context.Context, q *Queue, scan func(*sql.Rows, *T) error, query string, args ...any) (items []T, err error) {
	rows, err := q.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// unsealAll decodes rows of an ID and what was sealed for that ID.
func unsealAll[T any](ctx context.Context, q *Queue, purpose, query string, args ...any) ([]T, error) {
	return collect(ctx, q, func(row *sql.Rows, item *T) error {
		var id string
		var sealed []byte
		if err := row.Scan(&id, &sealed); err != nil {
			return err
		}
		return sealer{q, purpose + id}.decode(sealed, item)
	}, query, args...)
}
