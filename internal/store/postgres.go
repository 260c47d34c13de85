package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"parley/spec/tcp"
)

const (
	postgresReaders = 8
	postgresWriters = 4
	// fewRows are inserted one by one, since setting up unnest costs as much as that.
	fewRows        = 3
	connectTimeout = 3 * time.Second
	// statementTimeout turns a silent network into "unavailable".
	statementTimeout = 10 * time.Second
)

// postgresEngine keeps writers apart, so that a rush of reads cannot delay a commit.
type postgresEngine struct {
	readers, writers *pgxpool.Pool
	standby          atomic.Pointer[standby] // nil unless one is required
	spell            atomic.Pointer[spell]
	vetting
}

// OpenPostgres connects to the database at url, which may list several hosts. It uses the one that is primary.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	engine := &postgresEngine{}
	engine.spell.Store(newSpell())
	config.ConnConfig.ConnectTimeout, config.ConnConfig.ValidateConnect = connectTimeout, engine.admit
	config.ConnConfig.DialFunc = tcp.Dialer(config.ConnConfig.DialFunc)
	config.MaxConns, config.AfterConnect = postgresReaders, func(ctx context.Context, conn *pgx.Conn) error {
		return errors.Join(pinPlans(ctx, conn), readAhead(ctx, conn))
	}
	readers, err := pgxpool.NewWithConfig(ctx, config.Copy())
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.AfterConnect = postgresWriters, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET plan_cache_mode = force_generic_plan`) // Writes go by key, whatever their values.
		return errors.Join(err, pinPlans(ctx, conn), requireFlush(ctx, conn))
	}
	writers, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		readers.Close()
		return nil, err
	}
	engine.readers, engine.writers = readers, writers
	if err := writers.Ping(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to PostgreSQL: %w", err), engine.Close())
	}
	cluster := &Cluster{engine: engine}
	cluster.init()
	return &DB{Engine: engine, Cluster: cluster}, nil
}

func (e *postgresEngine) admit(ctx context.Context, conn *pgconn.PgConn) error {
	if err := pgconn.ValidateConnectTargetSessionAttrsPrimary(ctx, conn); err != nil {
		return err
	}
	if err := e.vet(ctx, conn); err != nil {
		return err
	}
	if standby := e.standby.Load(); standby != nil {
		return standby.admit(ctx, conn)
	}
	return nil
}

func (e *postgresEngine) reset() {
	e.readers.Reset()
	e.writers.Reset()
}

// bounded returns the context for a statement. Cancelling one closes its
// connection, so a caller who hangs up does not.
func (e *postgresEngine) bounded() (context.Context, context.CancelFunc, error) {
	spell := e.spell.Load()
	if spell.Err() != nil {
		return nil, nil, context.Cause(spell)
	}
	ctx, cancel := context.WithTimeout(spell.Context, statementTimeout)
	return ctx, cancel, nil
}

// pinPlans keeps every query on the index that it was written for. A plan that
// was cached while a table was small would otherwise scan it once it is large.
func pinPlans(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET enable_seqscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0`)
	return err
}

// readAhead has a search ask the disk for many scattered pages at once. PostgreSQL's default is
// one, which suits a spinning disk. Any other value is the operator's choice, or all that the system can do.
func readAhead(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('effective_io_concurrency', '64', false) WHERE current_setting('effective_io_concurrency') = '1'`)
	return err
}

// requireFlush keeps a receipt truthful whatever the database's defaults are.
func requireFlush(ctx context.Context, conn *pgx.Conn) error {
	var fsync, synchronousCommit string
	if err := conn.QueryRow(ctx, durabilityQuery).Scan(&fsync, &synchronousCommit); err != nil {
		return err
	}
	if fsync != "on" {
		return errors.New("PostgreSQL runs with fsync=off, which can lose acknowledged messages: turn it on")
	}
	if synchronousCommit != "off" {
		return nil
	}
	_, err := conn.Exec(ctx, `SET synchronous_commit = on`)
	return err
}

const durabilityQuery = `SELECT current_setting('fsync'), current_setting('synchronous_commit')`

func (e *postgresEngine) Durability(ctx context.Context) (map[string]string, error) {
	var fsync, synchronousCommit string
	err := e.writers.QueryRow(ctx, durabilityQuery).Scan(&fsync, &synchronousCommit)
	settings := map[string]string{"fsync": fsync, "synchronous_commit": synchronousCommit}
	if e.standby.Load() != nil && err == nil {
		var p progress
		err = e.writers.QueryRow(ctx, standbyQuery).Scan(&p.timeline, &p.flushed, &p.replicated)
		settings["standby"], settings["standby_lag_bytes"] = "required", fmt.Sprint(max(0, p.flushed-p.replicated))
	}
	return settings, postgresError(err)
}

func (e *postgresEngine) Dialect() Dialect { return Postgres }

func (e *postgresEngine) Close() error {
	e.readers.Close()
	e.writers.Close()
	return nil
}

func (e *postgresEngine) Each(ctx context.Context, query string, args []any, visit func(Row) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel, err := e.bounded()
	if err != nil {
		return err
	}
	defer cancel()
	if standby := e.standby.Load(); standby != nil {
		conn, err := e.readers.Acquire(ctx)
		if err != nil {
			return postgresError(err)
		}
		defer conn.Release()
		return standby.read(ctx, conn.Conn(), query, args, visit)
	}
	rows, err := e.readers.Query(ctx, query, args...)
	if err != nil {
		return postgresError(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return postgresError(rows.Err())
}

// Commit sends the writes as one pipeline, which PostgreSQL runs as one
// transaction in one round trip.
func (e *postgresEngine) Commit(ctx context.Context, writes ...Write) error {
	if len(writes) == 1 && writes[0].script {
		// A migration may take long, and its statements cannot be prepared.
		_, err := e.writers.Exec(ctx, writes[0].query)
		return postgresError(err)
	}
	ctx, cancel, err := e.bounded()
	if err != nil {
		return err
	}
	defer cancel()
	conn, err := e.writers.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer conn.Release()
	var batch pgx.Batch
	for _, write := range joinInserts(writes) {
		switch {
		case write.table == nil:
			batch.Queue(write.query, write.args...)
		case len(write.rows) <= fewRows:
			for _, row := range write.rows {
				batch.Queue(write.table.rowInsert, row...)
			}
		default:
			batch.Queue(write.table.arrayInsert, columnArrays(write)...)
		}
	}
	err = postgresError(conn.SendBatch(ctx, &batch).Close())
	if standby := e.standby.Load(); standby != nil && err == nil {
		err = standby.confirm(ctx, conn.Conn().PgConn())
	}
	if errors.Is(err, ErrUnavailable) {
		return errors.Join(ErrUnconfirmed, err)
	}
	return err
}

func columnArrays(write Write) []any {
	arrays := make([]any, len(write.table.columns))
	for i, column := range write.table.columns {
		switch column.Type {
		case Integer:
			arrays[i] = columnOf[int64](write.rows, i)
		case Text:
			arrays[i] = columnOf[string](write.rows, i)
		case Blob:
			arrays[i] = columnOf[[]byte](write.rows, i)
		}
	}
	return arrays
}

func columnOf[T any](rows [][]any, column int) pgtype.FlatArray[T] {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = row[column].(T)
	}
	return values
}

func postgresError(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && !errors.As(err, new(*pgconn.ConnectError)) {
		switch cause.Code[:2] {
		case "21", "22", "23", "40", "42", "54": // cardinality, data, constraint, deadlock, syntax, size
			return fmt.Errorf("%w: %w", ErrRejected, err)
		}
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
