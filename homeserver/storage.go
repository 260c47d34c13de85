package homeserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"parley/artifact"
	"parley/authority"
	"parley/authority/compromise"
	"parley/authority/connection"
	"parley/authority/effect"
	"parley/authority/elevation"
	"parley/authority/lease"
	"parley/authority/relations"
	"parley/authority/scim"
	"parley/authority/signals"
	"parley/federation"
	"parley/federation/peers"
	"parley/homeserver/backup"
	"parley/internal/audit"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/identity/workloads"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/legal"
	"parley/mailbox"
	"parley/mailbox/agents"
	"parley/mailbox/outside"
	"parley/mailbox/published"
	"parley/mailbox/tasks"
	"parley/mls"
	"parley/roomserver"
	"parley/roomserver/meeting"
	"parley/roomserver/restricted"
	"parley/roomserver/search"
	"parley/spec"
)

func migrations(dialect store.Dialect) []store.Migration {
	all := []store.Migration{
		ledger.Schema, ledger.IncarnationSchema, audit.Schema, audit.WitnessSchema, identity.Schema, tokens.Schema, workloads.Schema,
		roomserver.Schema, roomserver.PurgeSchema, meeting.Schema, authority.Schema, mailbox.Schema, agents.Schema, legal.Schema, artifact.Schema, peers.Schema, mls.Schema,
		restricted.Schema, federation.Schema, federation.RestoreSchema, published.Schema, tasks.Schema, relations.Schema, elevation.Schema, lease.Schema, connection.Schema, effect.Schema, outside.Schema,
		keys.Schema, roomserver.QuarantineSchema, compromise.Schema,
		scim.Schema, signals.Schema, backup.Schema,
	}
	if dialect == store.Postgres {
		all = append(all, search.Schema(dialect))
	}
	return append(all, accountMigrations...)
}

// storage is a domain's database and key, known to belong together.
type storage struct {
	lock   *flock.Flock
	db     *store.DB
	index  *store.DB // the search index: on PostgreSQL, db again
	key    *keys.Domain
	domain ledger.Domain
	mark   *watermark
}

// The keys that no backup holds have a folder to themselves, to be copied to a safe place.
const keysFolder, domainKeyFile, enclaveKeyFile = "keys", "domain.key", "enclave.key"

// KeyPath returns where the domain key is kept.
func (o Options) KeyPath() string {
	return cmp.Or(o.KeyFile, filepath.Join(o.DataDir, keysFolder, domainKeyFile))
}

func (o Options) enclaveKeyPath() string {
	return cmp.Or(o.EnclaveKeyFile, filepath.Join(o.DataDir, keysFolder, enclaveKeyFile))
}

func openStorage(ctx context.Context, options Options) (*storage, error) {
	if options.Domain != "" && !spec.ValidDomain(options.Domain) {
		return nil, fmt.Errorf("the domain %q is not a lower-case DNS name, such as chat.example.com", options.Domain)
	}
	if err := os.MkdirAll(options.DataDir, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockFolder(options.DataDir)
	if err != nil {
		return nil, err
	}
	s := &storage{lock: lock}
	if err := s.open(ctx, options); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

const lockFile = "lock"

func lockFolder(dataDir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dataDir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dataDir, err)
	} else if !locked {
		return nil, fmt.Errorf("another Parley process is using %s; stop it, or choose another --data folder", dataDir)
	}
	return lock, nil
}

func (o Options) sqlitePath() string { return filepath.Join(o.DataDir, "parley.db") }

// indexPath has a name that keeps SQLite's search index from being used with any log but its own.
func (o Options) indexPath(incarnation string) string {
	return filepath.Join(o.DataDir, "search-"+incarnation+".db")
}

func (o Options) openDatabase(ctx context.Context) (*store.DB, error) {
	if o.Database == "" {
		return store.OpenSQLite(ctx, o.sqlitePath())
	}
	return store.OpenPostgres(ctx, o.Database)
}

func (s *storage) open(ctx context.Context, options Options) (err error) {
	if s.db, err = options.openDatabase(ctx); err != nil {
		return err
	}
	if err = s.db.CheckIntact(ctx, relations.Schema); err == nil {
		err = s.db.Migrate(ctx, migrations(s.db.Dialect())...)
	}
	if err != nil {
		if backup.Unfinished(ctx, s.db) {
			return errors.New("a restore into this database has not finished; if it was interrupted, restore again to a new folder and database")
		}
		return err
	}
	if err := ledger.SettleDurability(ctx, s.db, options.Durability); err != nil {
		return err
	}
	s.domain, err = ledger.ReadDomain(ctx, s.db)
	if errors.Is(err, store.ErrNoRows) {
		s.domain, err = s.found(ctx, options)
	}
	if err != nil {
		return err
	}
	if s.key, err = options.awaitKey(ctx); err != nil {
		return fmt.Errorf("the database cannot be read without its domain key: %w", err)
	}
	if err := s.check(options); err != nil {
		return err
	}
	if err := s.key.Follow(ctx, s.db, time.Now()); err != nil {
		return err
	}
	if s.mark, err = openWatermark(ctx, options.DataDir, s.db, s.domain); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(options.scratchPath()), s.openIndex(ctx, options)) // A crash may have left a backup's copy.
}

func (s *storage) openIndex(ctx context.Context, options Options) (err error) {
	if s.db.Dialect() == store.Postgres {
		s.index = s.db
		return nil
	}
	if s.index, err = store.OpenSQLite(ctx, options.indexPath(s.domain.Incarnation)); err != nil {
		return err
	}
	return s.index.Migrate(ctx, search.Schema(store.SQLite))
}

// found saves the key first, so that no crash leaves a database without one.
func (s *storage) found(ctx context.Context, options Options) (ledger.Domain, error) {
	key, err := options.awaitKey(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		key = keys.New()
		err = cmp.Or(os.MkdirAll(filepath.Dir(options.KeyPath()), 0o700), key.Save(options.KeyPath()))
	}
	if err != nil {
		return ledger.Domain{}, err
	}
	return ledger.Found(ctx, s.db, cmp.Or(options.Domain, "localhost"), options.Demo, key.Secret(keys.Check))
}

func (s *storage) check(options Options) error {
	switch {
	case !bytes.Equal(s.domain.KeyCheck, s.key.Secret(keys.Check)):
		return fmt.Errorf("%s is not the key of this database", options.KeyPath())
	case s.domain.Demo && !options.Demo:
		return errors.New("this is a demo's data, whose accounts no person approved; run 'parley demo' on it, or give 'serve' a new folder and database")
	case !s.domain.Demo && options.Demo:
		return errors.New("this is a real domain's data; give 'demo' a new folder and database")
	case options.Domain != "" && options.Domain != s.domain.Name:
		return fmt.Errorf("this is the data of the domain %s, which cannot be renamed to %s", s.domain.Name, options.Domain)
	}
	return nil
}

func (s *storage) close() (err error) {
	if s.index != nil && s.index != s.db {
		err = s.index.Close()
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	if s.mark != nil {
		err = errors.Join(err, s.mark.file.Close())
	}
	return errors.Join(err, s.lock.Unlock())
}

// awaitKey loads the domain key, and waits for as long as its KMS is away.
func (o Options) awaitKey(ctx context.Context) (*keys.Domain, error) {
	for try := 0; ; try++ {
		key, err := keys.Load(o.KeyPath())
		if !errors.Is(err, keys.ErrKMS) {
			return key, err
		} else if try%60 == 0 {
			slog.Error("the server waits to start", "state", spec.KeyHold, "cause", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, err
		}
	}
}
