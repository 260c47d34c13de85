package homeserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// What an operator's commands do to a domain whose servers have stopped.

// whileStopped opens the key and the database of a domain that exists, for an operator's command.
func (o Options) whileStopped(ctx context.Context, do func(*storage) error) (err error) {
	if _, err := os.Stat(o.sqlitePath()); o.Database == "" && err != nil {
		return fmt.Errorf("there is no database; give the server's own --data and --database: %w", err)
	}
	s := new(storage)
	if s.key, err = keys.Load(o.KeyPath()); err != nil {
		return fmt.Errorf("this needs the domain key: %w", err)
	}
	if s.lock, err = lockFolder(o.DataDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if s.db, err = o.openDatabase(ctx); err != nil {
		return err
	}
	if s.domain, err = ledger.ReadDomain(ctx, s.db); err != nil {
		return fmt.Errorf("the database holds no domain: %w", err)
	}
	o.Demo = s.domain.Demo
	if err := s.check(o); err != nil {
		return err
	}
	return do(s)
}

// checkIdle readies a stopped server's storage for a command, unless a replica runs or the schema is a newer release's.
func (s *storage) checkIdle(ctx context.Context) error {
	if _, err := store.AppliedTo(ctx, s.db, migrations(s.db.Dialect())); err != nil {
		return err
	}
	if err := s.db.Cluster.CheckAlone(ctx); err != nil {
		return err
	}
	return s.key.Follow(ctx, s.db, time.Now())
}

// BackUp writes a backup of a domain whose servers have all stopped, which therefore lacks nothing.
func BackUp(ctx context.Context, options Options, w io.Writer) error {
	return options.whileStopped(ctx, func(s *storage) error {
		engine, err := policy.Load(s.domain.Name, options.Policies...)
		if err = cmp.Or(err, s.checkIdle(ctx)); err != nil {
			return err
		}
		return s.backUp(ctx, w, options, engine.Revision())
	})
}

// Reincarnate starts a new incarnation of a domain whose database was put back by other means.
func Reincarnate(ctx context.Context, options Options) (next spec.Incarnation, err error) {
	err = options.whileStopped(ctx, func(s *storage) (err error) {
		if err := s.checkIdle(ctx); err != nil {
			return err
		}
		next, err = ledger.Reincarnate(ctx, s.db, s.key.Signer(spec.ReceiptKey), time.Now())
		if err != nil {
			return err
		}
		stale := options.indexPath(next.Previous) // No purge would ever reach it.
		return errors.Join(os.RemoveAll(stale), os.RemoveAll(stale+"-wal"), os.RemoveAll(stale+"-shm"))
	})
	return next, err
}

// AcceptClock ends a [spec.ClockHold] that a clock which ran ahead has left behind, and returns by how much it had.
func AcceptClock(ctx context.Context, options Options) (ahead time.Duration, err error) {
	err = options.whileStopped(ctx, func(s *storage) error {
		if err := ledger.SettleDurability(ctx, s.db, options.Durability); err != nil {
			return err
		}
		l, err := ledger.Open(ctx, s.db, s.domain, s.key.Signer(spec.ReceiptKey), time.Now)
		if err == nil {
			ahead, err = l.AcceptClock(ctx)
		}
		return err
	})
	return ahead, err
}
