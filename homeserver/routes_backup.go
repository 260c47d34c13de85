package homeserver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"parley/artifact/objects"
	"parley/homeserver/api"
	"parley/homeserver/backup"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/search"
	"parley/spec"
)

// A backup asks for no passkey, so that a timer can take it. It is of no use without the domain key.
var backingUp = policy.Question{Action: policy.BackUp}

// keptFiles are what a backup takes from the data folder: addresses that others have on file, and a demo's people.
var keptFiles = []string{"gateway-address", "a2a-address", "demo/state.json", "demo/passkeys/*.json"}

func (s *Server) routeBackups() {
	api.Handle(s.api, spec.GetBackupKeys, func(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (keys spec.BackupKeys, err error) {
		if err = s.directory.Check(ctx, caller, backingUp); err != nil {
			return keys, err
		}
		keys.Keys, err = filepath.Abs(s.options.KeysPath())
		return keys, err
	})
	api.Handle(s.api, spec.Readmit, func(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.Readmission]) (spec.Readmitted, error) {
		return s.people.Readmit(ctx, caller, in) // The service is assembled later.
	})
	s.api.HandleBytes(spec.GetBackup, s.sendBackup)
	api.Handle(s.api, spec.ListIncarnations, func(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.IncarnationList, err error) {
		if err = s.directory.Check(ctx, caller, policy.Question{Action: policy.InspectServer}); err == nil {
			list.Incarnations, err = ledger.Incarnations(ctx, s.storage.db)
		}
		return list, err
	})
}

func (s *Server) sendBackup(w *api.Bytes, r *http.Request, caller *identity.Caller) error {
	ctx := r.Context()
	if err := s.directory.Check(ctx, caller, backingUp); err != nil {
		return err
	}
	if !s.backingUp.CompareAndSwap(false, true) {
		return spec.Errorf(spec.Conflict, "another backup is being taken; wait for it to end")
	}
	defer s.backingUp.Store(false)
	err := s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, backingUp)
		if err == nil {
			tx.Record(record)
		}
		return err
	})
	if err != nil {
		return err
	}
	err = s.storage.backUp(ctx, w.Open(s.storage.domain.Name+".backup", -1), s.options, s.policy.Revision())
	if err != nil && ctx.Err() == nil {
		slog.Error("a backup has failed", "error", err)
	}
	return err
}

func (s *storage) backUp(ctx context.Context, w io.Writer, options Options, policyRevision string) (err error) {
	source := backup.Source{
		Manifest: backup.Manifest{
			Domain: s.domain.Name, Demo: s.domain.Demo, Origin: options.Origin.String(), PolicyRevision: policyRevision, Release: options.Release, TakenAt: time.Now(),
		},
		Key: s.key, DB: s.db, Scratch: options.scratchPath(), Files: map[string][]byte{}, Derived: []string{"search_terms", "search_progress"},
	}
	if source.Schema, err = store.AppliedTo(ctx, s.db, migrations(s.db.Dialect())); err != nil {
		return err
	}
	source.Schema = slices.DeleteFunc(source.Schema, func(m store.Migration) bool { return m == search.Schema(store.Postgres) })
	folder := os.DirFS(options.DataDir)
	for _, pattern := range keptFiles {
		names, _ := fs.Glob(folder, pattern) // It fails only for a bad pattern.
		for _, name := range names {
			if source.Files[name], err = fs.ReadFile(folder, name); err != nil {
				return err
			}
		}
	}
	if source.Objects, err = options.objectStores(s.key); err != nil {
		return err
	}
	if err := backup.Write(ctx, w, source); err != nil {
		return err
	}
	return s.db.Save(ctx, store.Exec(`INSERT INTO backups VALUES ($1) ON CONFLICT DO NOTHING`, source.Manifest.TakenAt.UnixMilli()))
}

// KeysPath returns what a restore needs a copy of: the folder of keys, or the domain key if that is kept elsewhere.
func (o Options) KeysPath() string { return cmp.Or(o.KeyFile, filepath.Dir(o.KeyPath())) }

func (o Options) scratchPath() string { return filepath.Join(o.DataDir, "backup-under-way") }

// spared keeps objects while a backup is taken, whose tables may name them. Whoever deletes one tries again later.
type spared struct {
	objects.Store
	backingUp *atomic.Bool
}

func (s spared) Delete(ctx context.Context, name string) error {
	if s.backingUp.Load() {
		return errors.New("a backup is being taken")
	}
	return s.Store.Delete(ctx, name)
}
