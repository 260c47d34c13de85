package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	watchEvery     = time.Second
	reconnectAfter = 100 * time.Millisecond
	// PostgreSQL ends a silent leader's session after leadLapse. The leader stands down sooner.
	leadLapse = 10 * time.Second
	leadLock  = 0x7061726c6579 // "parley"
	// Each running server shares presenceLock.
	presenceLock = leadLock + 1
)

// Cluster is what a server shares with the others on its PostgreSQL database.
// It is nil on SQLite, and then stands for a server that is alone.
type Cluster struct {
	engine   *postgresEngine
	ledUntil atomic.Pointer[time.Time]
	gossip
}

// Run watches the database and listens to the other servers, until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	if c == nil {
		return
	}
	var loops sync.WaitGroup
	loops.Go(func() { c.reconnecting(ctx, c.watch, c.lose) })
	loops.Go(func() { c.reconnecting(ctx, c.listen, func(error) {}) })
	c.speak(ctx)
	loops.Wait()
}

// Leads reports whether this is the one server that should do what is better done once.
// A leader that is paused may finish a step late, so such work must still be safe twice.
func (c *Cluster) Leads() bool {
	if c == nil {
		return true
	}
	until := c.ledUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// ErrNotAlone refuses what must not happen under a running server.
var ErrNotAlone = errors.New("another server is using the database; stop every replica first")

// CheckAlone gives servers that have just ended a few seconds to go. Call it before [Cluster.Run].
func (c *Cluster) CheckAlone(ctx context.Context) error {
	if c == nil {
		return nil
	}
	_, err := c.engine.readers.Exec(ctx, fmt.Sprintf(`SET LOCAL lock_timeout = '4s'; SELECT pg_advisory_xact_lock(%d)`, presenceLock))
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && cause.Code == "55P03" { // lock_not_available
		return ErrNotAlone
	}
	return postgresError(err)
}

// reconnecting runs session on a connection of its own, and on a new one whenever it fails.
func (c *Cluster) reconnecting(ctx context.Context, session func(context.Context, *pgx.Conn) error, failed func(error)) {
	for {
		conn, err := pgx.ConnectConfig(ctx, c.engine.readers.Config().ConnConfig)
		if err == nil {
			err = session(ctx, conn)
			_ = conn.Close(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		failed(err)
		select {
		case <-time.After(reconnectAfter):
		case <-ctx.Done():
		}
	}
}

// watch bids for the lead, which lasts as long as its session, and checks on a required standby.
func (c *Cluster) watch(ctx context.Context, conn *pgx.Conn) error {
	defer c.ledUntil.Store(nil)
	leads, present := false, false
	check := func() error {
		ctx, cancel := context.WithTimeout(ctx, confirmTimeout+time.Second)
		defer cancel()
		until := time.Now().Add(leadLapse / 2)
		err := conn.QueryRow(ctx, `SELECT CASE WHEN $1 THEN TRUE ELSE pg_try_advisory_lock($2) END, set_config('idle_session_timeout', $3, FALSE),
			CASE WHEN $4 THEN TRUE ELSE pg_try_advisory_lock_shared($5) END`,
			leads, leadLock, fmt.Sprint(leadLapse.Milliseconds()), present, presenceLock).Scan(&leads, nil, &present)
		if standby := c.engine.standby.Load(); standby != nil && err == nil {
			err = standby.confirm(ctx, conn.PgConn())
		}
		if leads && err == nil {
			c.ledUntil.Store(&until)
		}
		return err
	}
	for {
		if err := check(); err != nil {
			return err
		}
		if c.engine.spell.Load().Err() != nil {
			slog.Info("a synchronous standby confirms commits again")
			c.engine.spell.Store(newSpell())
		}
		select {
		case <-time.After(watchEvery):
		case <-ctx.Done():
			return nil
		}
	}
}

// lose fails all statements at once, those that wait for the standby too, until watch succeeds again.
func (c *Cluster) lose(cause error) {
	if spell := c.engine.spell.Load(); c.Durable() && spell.Err() == nil {
		slog.Error("refusing requests until a primary with a synchronous standby answers", "error", cause)
		spell.end(fmt.Errorf("%w: %w", ErrUnavailable, ErrNoStandby))
		c.engine.reset()
	}
}

// spell is a time in which the database is thought to work.
type spell struct {
	context.Context
	end context.CancelCauseFunc
}

func newSpell() *spell {
	ctx, end := context.WithCancelCause(context.Background())
	return &spell{ctx, end}
}
