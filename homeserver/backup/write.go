package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"time"

	"parley/artifact/objects"
	"parley/internal/keys"
	"parley/internal/store"
	"parley/spec"
)

// The kinds of entry. Each is the first part of an entry's name.
const (
	manifestEntry = "manifest.json"
	tableEntry    = "tables"
	objectEntry   = "objects"
	fileEntry     = "files"
)

// Schema creates the record of when backups were taken, once they had been sent whole.
var Schema = store.Migration{Name: "backups/1", SQL: `CREATE TABLE backups (taken_at INTEGER PRIMARY KEY);`}

// Manifest says what a backup is of.
type Manifest struct {
	Domain         string    `json:"domain"`
	Demo           bool      `json:"demo"`
	Origin         string    `json:"origin"`
	PolicyRevision string    `json:"policy_revision"`
	Release        string    `json:"release"`
	TakenAt        time.Time `json:"taken_at"`
	// DomainKey is the place in the key file of the newest key that the tables need.
	DomainKey int `json:"domain_key"`
	// Migrations has the checksum of each one that the tables have had.
	Migrations map[string]string `json:"migrations"`
	Tables     []store.Layout    `json:"tables"`
}

// Source is a running domain, as far as its backup is concerned.
type Source struct {
	// Manifest lacks only the domain key, the migrations and the tables.
	Manifest Manifest
	Key      *keys.Domain
	DB       *store.DB
	Schema   []store.Migration
	// Derived names the tables that are made again from the others. Every other table is backed up.
	Derived []string
	Scratch string
	// Objects must not lose any while the backup is written.
	Objects map[string]objects.Store
	// Files are by their paths in the data folder.
	Files map[string][]byte
}

// Write writes a backup. The objects come after the tables, so that all which those name are among them.
func Write(ctx context.Context, w io.Writer, source Source) error {
	archive, err := newArchiveWriter(w, source.Manifest.Domain, source.Key)
	if err != nil {
		return err
	}
	if err := writeTables(ctx, archive, source); err != nil {
		return err
	}
	for _, use := range slices.Sorted(maps.Keys(source.Objects)) {
		err := source.Objects[use].Each(ctx, func(name string, _ time.Time) error {
			data, err := source.Objects[use].Read(ctx, name)
			if errors.Is(err, objects.ErrMissing) { // Another replica has deleted it.
				return nil
			} else if err != nil {
				return err
			}
			return archive.add(path.Join(objectEntry, use, name), data)
		})
		if err != nil {
			return fmt.Errorf("back up the stored %s: %w", use, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(source.Files)) {
		if err := archive.add(path.Join(fileEntry, name), source.Files[name]); err != nil {
			return err
		}
	}
	return archive.finish(source.Key)
}

func writeTables(ctx context.Context, archive *archiveWriter, source Source) (err error) {
	snapshot, err := source.DB.Snapshot(ctx, source.Scratch)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, snapshot.Close()) }()
	manifest := source.Manifest
	manifest.DomainKey, manifest.Migrations = source.Key.Current(), map[string]string{}
	for _, migration := range source.Schema {
		manifest.Migrations[migration.Name] = migration.Checksum()
	}
	if manifest.Tables, err = store.Catalogue(ctx, snapshot); err != nil {
		return err
	}
	manifest.Tables = slices.DeleteFunc(manifest.Tables, func(table store.Layout) bool {
		return table.Name == "migrations" || slices.Contains(source.Derived, table.Name)
	})
	if err := archive.add(manifestEntry, spec.MustEncode(&manifest)); err != nil {
		return err
	}
	for _, table := range manifest.Tables {
		pieces := 0
		err := dump(ctx, snapshot, table, func(piece []byte) error {
			pieces++
			return archive.add(fmt.Sprintf("%s/%s/%d.jsonl", tableEntry, table.Name, pieces), piece)
		})
		if err != nil {
			return fmt.Errorf("back up the table %s: %w", table.Name, err)
		}
	}
	return nil
}
