package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqliteReaders = 8

// sqliteEngine has one connection that writes and a pool that reads.
type sqliteEngine struct {
	readers  *sql.DB
	prepared sync.Map // query → *sql.Stmt on readers

	// file is closed last, since closing any descriptor of a file drops this process's locks on it.
	file          *os.File
	checkpointing atomic.Bool
	background    sync.WaitGroup

	mu         sync.Mutex // guards the rest
	writer     *sql.DB
	statements map[string]*sql.Stmt
}

// OpenSQLite opens or creates the database file at path.
func OpenSQLite(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600) // SQLite gives its WAL the same mode.
	if err != nil {
		return nil, err
	}
	_, _ = sqlite.Fdatasync(true) // As safe as fsync, and spares the file's times. Where there is none, fsync stays.
	writer, err := openSQLitePool(path, 1,
		"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)",
		"secure_delete(ON)", // an erased secret must leave the file too
		"cache_size(-4096)", // most of what a writer touches is new, and never read again
		fmt.Sprintf("wal_autocheckpoint(%d)", 2*walPages),
		"journal_size_limit(67108864)")
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	// A commit empties the readers' caches, so a large one gains them little. And this build of SQLite lets a
	// full cache take pages from any other, so a writer's would creep up to the sum of all their sizes.
	readers, err := openSQLitePool(path, sqliteReaders, "query_only(ON)", "fullfsync(ON)", "cache_size(-256)")
	if err != nil {
		return nil, errors.Join(err, writer.Close(), file.Close())
	}
	engine := &sqliteEngine{readers: readers, file: file, writer: writer, statements: map[string]*sql.Stmt{}}
	if err := writer.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), engine.Close())
	}
	return &DB{Engine: engine}, nil
}

func openSQLitePool(path string, size int, pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(5000)", "temp_store(MEMORY)"}, pragmas...)}
	dsn := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: query.Encode()}
	pool, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	if size > 1 {
		pool.SetConnMaxIdleTime(time.Minute)
	}
	return pool, nil
}

func (e *sqliteEngine) Dialect() Dialect { return SQLite }

func (e *sqliteEngine) Close() error {
	e.mu.Lock()
	err := e.writer.Close() // No commit, and so no checkpoint, starts after this.
	e.mu.Unlock()
	e.background.Wait()
	return errors.Join(err, e.readers.Close(), e.file.Close())
}

func (e *sqliteEngine) Each(ctx context.Context, query string, args []any, visit func(Row) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Every query is bounded, and a cancellable one costs two goroutines.
	ctx = context.WithoutCancel(ctx)
	statement, ok := e.prepared.Load(query)
	if !ok {
		fresh, err := e.readers.PrepareContext(ctx, sqliteQuery(query))
		if err != nil {
			return sqliteError(err)
		}
		statement, _ = e.prepared.LoadOrStore(query, fresh)
	}
	rows, err := statement.(*sql.Stmt).QueryContext(ctx, sqliteArgs(args)...)
	if err != nil {
		return sqliteError(err)
	}
	defer rows.Close()
	for row := (&sqliteRow{rows: rows}); rows.Next(); {
		if err := visit(row); err != nil {
			return err
		}
	}
	return sqliteError(rows.Err())
}

// sqliteRow hands over each blob as the driver made it, which database/sql would copy again.
type sqliteRow struct {
	rows *sql.Rows
	into []any
}

func (r *sqliteRow) Scan(into ...any) error {
	r.into = append(r.into[:0], into...)
	for i, field := range into {
		if blob, ok := field.(*[]byte); ok {
			r.into[i] = (*keptBlob)(blob)
		}
	}
	return r.rows.Scan(r.into...)
}

type keptBlob []byte

func (b *keptBlob) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*b = nil
	case []byte:
		*b = value
	case string:
		*b = []byte(value)
	default:
		return fmt.Errorf("a %T is not a blob", value)
	}
	return nil
}

func (e *sqliteEngine) Commit(ctx context.Context, writes ...Write) error {
	ctx = context.WithoutCancel(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	err := e.exec(ctx, "BEGIN IMMEDIATE")
	for i := 0; err == nil && i < len(writes); i++ {
		err = e.apply(ctx, writes[i])
	}
	if err == nil {
		if err = e.exec(ctx, "COMMIT"); err == nil {
			e.checkpointSoon()
			return nil
		}
		err = errors.Join(ErrUnconfirmed, err)
	}
	_ = e.exec(ctx, "ROLLBACK") // Fails only if SQLite has rolled back already.
	return sqliteError(err)
}

func (e *sqliteEngine) apply(ctx context.Context, write Write) error {
	if write.script {
		_, err := e.writer.ExecContext(ctx, write.query)
		return err
	}
	if write.table == nil {
		return e.exec(ctx, write.query, sqliteArgs(write.args)...)
	}
	for _, row := range write.rows {
		if err := e.exec(ctx, write.table.anonymousInsert, row...); err != nil {
			return err
		}
	}
	return nil
}

func (e *sqliteEngine) exec(ctx context.Context, query string, args ...any) (err error) {
	statement, ok := e.statements[query]
	if !ok {
		if statement, err = e.writer.PrepareContext(ctx, sqliteQuery(query)); err != nil {
			return err
		}
		e.statements[query] = statement
	}
	_, err = statement.ExecContext(ctx, args...)
	return err
}

func (e *sqliteEngine) Durability(ctx context.Context) (map[string]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var mode, synchronous string
	err := e.writer.QueryRowContext(context.WithoutCancel(ctx), `SELECT * FROM pragma_journal_mode, pragma_synchronous`).Scan(&mode, &synchronous)
	return map[string]string{"journal_mode": mode, "synchronous": synchronous}, sqliteError(err)
}

// Queries spell lists as PostgreSQL does, in these three ways.
var (
	anyOf      = regexp.MustCompile(`= ANY\((\$\d+)\)`)
	eachOf     = regexp.MustCompile(`unnest\((\$\d+)::bigint\[\]\) value`)
	anyOfQuery = "= ANY(ARRAY("
)

func sqliteQuery(query string) string {
	query = anyOf.ReplaceAllString(query, "IN (SELECT value FROM json_each($1))")
	query = eachOf.ReplaceAllString(query, "json_each($1)")
	return strings.ReplaceAll(query, anyOfQuery, "IN (SELECT * FROM (")
}

func sqliteArgs(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch arg.(type) {
		case []string, []int64:
			list, _ := json.Marshal(arg) // An invalid string yields no JSON, which SQLite then rejects.
			args[i] = string(list)
		}
	}
	return args
}

func sqliteError(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		switch cause.Code() & 0xff {
		case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
			return fmt.Errorf("%w: %w", ErrRejected, err)
		}
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
