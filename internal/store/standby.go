package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A COMMIT that returns proves little about a standby. PostgreSQL commits locally first, and
// ends its wait if it is cancelled or if synchronous_standby_names is emptied. After that, or
// after a crash, everyone can read rows that no standby has. So the engine asks the primary
// how far its standbys have flushed, after each commit and before it hands out anything newer.
//
// That is also the fence: a primary whose standby was promoted can confirm nothing.

// ErrNoStandby comes with ErrUnavailable while a required standby does not confirm commits.
var ErrNoStandby = errors.New("no synchronous standby confirms the database's commits")

// confirmTimeout is how far a standby may lag before it counts as missing.
const confirmTimeout = 4 * time.Second

// standbyQuery yields the timeline, the end of the flushed WAL, and how much of that is with
// as many standbys as synchronous_standby_names asks for, or NULL if there are fewer.
const standbyQuery = `
	SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint,
		(pg_current_wal_flush_lsn() - '0/0')::bigint,
		(SELECT (flush_lsn - '0/0')::bigint FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum') ORDER BY flush_lsn DESC NULLS LAST
			OFFSET coalesce(substring(current_setting('synchronous_standby_names') FROM '(?i)^\s*(?:any|first)?\s*(\d+)\s*\(')::int, 1) - 1 LIMIT 1)`

// standby is what is known to be on the standby.
type standby struct {
	// mark is a query for a number that grows with each commit that matters to readers.
	mark      string
	confirmed highWater
	timeline  highWater
}

type highWater struct{ atomic.Int64 }

func (h *highWater) raise(to int64) {
	for old := h.Load(); old < to && !h.CompareAndSwap(old, to); old = h.Load() {
	}
}

// confirm waits until a standby has flushed all that conn's server has shown to anyone.
func (s *standby) confirm(ctx context.Context, conn *pgconn.PgConn) error {
	start := time.Now()
	var target progress
	for {
		now, err := s.progress(ctx, conn)
		if err != nil {
			return postgresError(err)
		}
		if target.flushed == 0 {
			target = now
		}
		switch waited := time.Since(start); {
		case now.timeline < s.timeline.Load():
			return fmt.Errorf("%w: %w: this primary was deposed", ErrUnavailable, ErrNoStandby)
		case now.replicated >= target.flushed:
			s.timeline.raise(now.timeline)
			s.confirmed.raise(target.mark)
			return nil
		case now.replicated == 0 || waited > confirmTimeout:
			return fmt.Errorf("%w: %w", ErrUnavailable, ErrNoStandby)
		default:
			time.Sleep(min(waited/2, 50*time.Millisecond))
		}
	}
}

type progress struct{ timeline, flushed, replicated, mark int64 }

// progress reads the mark from a snapshot that is older than its reading of the WAL's end.
func (s *standby) progress(ctx context.Context, conn *pgconn.PgConn) (p progress, err error) {
	result := conn.ExecPrepared(ctx, progressStatement, nil, nil, nil).Read()
	if result.Err != nil {
		return p, result.Err
	}
	for i, field := range []*int64{&p.timeline, &p.flushed, &p.replicated, &p.mark} {
		if text := result.Rows[0][i]; text != nil && err == nil {
			_, err = fmt.Sscan(string(text), field)
		}
	}
	return p, err
}

const progressStatement = "standby_progress"

// admit lets in a new connection only if its server can confirm. Otherwise the URL's next host is tried.
func (s *standby) admit(ctx context.Context, conn *pgconn.PgConn) error {
	if _, err := conn.Prepare(ctx, progressStatement, standbyQuery+", ("+s.mark+")", nil); err != nil {
		return err
	}
	return s.confirm(ctx, conn)
}

// read runs a query, and fails unless all that it may have seen is on the standby.
func (s *standby) read(ctx context.Context, conn *pgx.Conn, query string, args []any, visit func(Row) error) error {
	known := s.confirmed.Load()
	var seen int64
	var visitErr error
	var batch pgx.Batch
	batch.Queue(query, args...).Query(func(rows pgx.Rows) error {
		for visitErr == nil && rows.Next() {
			visitErr = visit(rows)
		}
		return nil
	})
	batch.Queue(s.mark).QueryRow(func(row pgx.Row) error { return row.Scan(&seen) })
	if err := conn.SendBatch(ctx, &batch).Close(); err != nil {
		return postgresError(err)
	}
	if seen < known {
		_ = conn.Close(ctx)
		return fmt.Errorf("%w: it lacks commits that a standby confirmed, so it was deposed or has lost them", ErrUnavailable)
	}
	if seen > s.confirmed.Load() {
		if err := s.confirm(ctx, conn.PgConn()); err != nil {
			return err
		}
	}
	return visitErr
}

// NamesStandby reports whether PostgreSQL is set to wait for a standby.
func (c *Cluster) NamesStandby(ctx context.Context) (names bool, err error) {
	err = c.engine.readers.QueryRow(ctx, `SELECT current_setting('synchronous_standby_names') <> ''`).Scan(&names)
	return names, postgresError(err)
}

// RequireStandby makes every later commit and query fail unless a synchronous standby has what
// it wrote, or read up to mark: a query for a number that grows. Call it before any other use.
func (c *Cluster) RequireStandby(ctx context.Context, mark string) error {
	e := c.engine
	var allowed bool
	if err := e.readers.QueryRow(ctx, `SELECT pg_has_role('pg_read_all_stats', 'USAGE')`).Scan(&allowed); err != nil {
		return postgresError(err)
	}
	if !allowed {
		return errors.New("the database user may not see what standbys have confirmed: GRANT pg_read_all_stats to it")
	}
	e.standby.Store(&standby{mark: mark})
	e.reset()
	return postgresError(e.writers.Ping(ctx))
}

// Durable reports whether a standby is required.
func (c *Cluster) Durable() bool { return c != nil && c.engine.standby.Load() != nil }
