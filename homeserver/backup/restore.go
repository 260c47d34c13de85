package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"parley/artifact/objects"
	"parley/internal/keys"
	"parley/internal/store"
)

// unfinished is in a database's list of migrations while it is being filled. No server knows
// it, so none opens what an interrupted restore has left.
var unfinished = store.Migration{Name: "unfinished-restore", SQL: `SELECT 1;`}

// Unfinished reports whether a restore into db was interrupted.
func Unfinished(ctx context.Context, db *store.DB) bool {
	found, _ := store.One(ctx, db, store.Value[bool], `SELECT TRUE FROM migrations WHERE name = $1`, unfinished.Name)
	return found
}

// Checked is a backup that has been read to its end, and found whole and fit for this release.
type Checked struct {
	Manifest
	Rows, Objects int64
	// Files are by their paths in the data folder.
	Files map[string][]byte

	file    io.ReadSeeker
	key     *keys.Domain
	applied []store.Migration
	stores  map[string]objects.Store
}

// Check changes nothing. It also refuses a backup that has an object which the stores hold with other bytes.
func Check(ctx context.Context, file io.ReadSeeker, key *keys.Domain, schema []store.Migration, stores map[string]objects.Store) (*Checked, error) {
	c := &Checked{Files: map[string][]byte{}, file: file, key: key, stores: stores}
	return c, c.read(ctx, func(manifest []byte) (err error) {
		if err := json.Unmarshal(manifest, &c.Manifest); err != nil {
			return damage(err)
		}
		if c.applied, err = store.Applied(schema, c.Migrations); err != nil {
			return fmt.Errorf("the backup is of release %s, and %w", c.Release, err)
		}
		if key.Newest() < c.DomainKey {
			return errors.New("the key file lacks the domain key that was in use when the backup was taken; give --keys a copy from after its last rotation")
		}
		return nil
	}, func(_ store.Layout, rows [][]any) error {
		c.Rows += int64(len(rows))
		return nil
	}, func(place objects.Store, name string, data []byte) error {
		c.Objects++
		_, err := lacks(ctx, place, name, data)
		return err
	})
}

func lacks(ctx context.Context, place objects.Store, name string, data []byte) (bool, error) {
	stored, err := place.Read(ctx, name)
	if errors.Is(err, objects.ErrMissing) {
		return true, nil
	} else if err == nil && !bytes.Equal(stored, data) {
		err = fmt.Errorf("the file store has an object %s that differs from the backup's; move it away, or restore to another store", name)
	}
	return false, err
}

func (c *Checked) read(
	ctx context.Context, onManifest func([]byte) error, onRows func(store.Layout, [][]any) error, onObject func(objects.Store, string, []byte) error,
) error {
	if _, err := c.file.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("a backup is read twice, so it must be a file: %w", err)
	}
	return readArchive(c.file, c.key, func(name string, data []byte) error {
		kind, rest, _ := strings.Cut(name, "/")
		group, item, _ := strings.Cut(rest, "/")
		table := slices.IndexFunc(c.Tables, func(table store.Layout) bool { return table.Name == group })
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == manifestEntry:
			return onManifest(data)
		case kind == tableEntry && table >= 0:
			rows, err := parseRows(c.Tables[table], data)
			if err != nil {
				return damage(err)
			}
			return onRows(c.Tables[table], rows)
		case kind == objectEntry && c.stores[group] != nil:
			return onObject(c.stores[group], item, data)
		case kind == fileEntry:
			c.Files[rest] = data
			return nil
		}
		return fmt.Errorf("the backup has an entry %.80q, which this release does not know: run a newer release", name)
	})
}

// Load fills an empty database and the stores, and brings the tables up to schema. No server opens
// the database until finish has returned. After an error, it is empty again.
func (c *Checked) Load(ctx context.Context, db *store.DB, schema []store.Migration, finish func() error) error {
	if tables, err := store.Catalogue(ctx, db); err != nil {
		return err
	} else if len(tables) > 0 {
		return fmt.Errorf("the database is not empty: it has the table %s. A restore overwrites nothing, so give it a new database", tables[0].Name)
	}
	if err := db.Migrate(ctx, append(slices.Clone(c.applied), unfinished)...); err != nil {
		return err
	}
	err := c.fill(ctx, db)
	if err == nil {
		err = db.Migrate(ctx, append(slices.Clone(schema), unfinished)...)
	}
	if err == nil {
		err = finish()
	}
	if err != nil {
		return errors.Join(err, dropAll(context.WithoutCancel(ctx), db))
	}
	return db.Commit(ctx, store.Exec(`DELETE FROM migrations WHERE name = $1`, unfinished.Name))
}

func (c *Checked) fill(ctx context.Context, db *store.DB) error {
	for _, table := range c.Tables { // A migration may have put a first row there.
		if err := db.Commit(ctx, store.Exec(`DELETE FROM `+table.Name)); err != nil {
			return fmt.Errorf("the backup's table %s is not one of Parley's: %w", table.Name, err)
		}
	}
	return c.read(ctx, func([]byte) error { return nil }, func(table store.Layout, rows [][]any) error {
		if err := db.Commit(ctx, table.Insert(rows)...); err != nil {
			return fmt.Errorf("fill the table %s: %w", table.Name, err)
		}
		return nil
	}, func(place objects.Store, name string, data []byte) error {
		if missing, err := lacks(ctx, place, name, data); !missing {
			return err
		}
		return place.Put(ctx, name, data)
	})
}

func dropAll(ctx context.Context, db *store.DB) error {
	tables, err := store.Catalogue(ctx, db)
	drops := make([]store.Write, len(tables))
	for i, table := range tables {
		drops[i] = store.Exec(`DROP TABLE ` + table.Name)
	}
	return errors.Join(err, db.Commit(ctx, drops...))
}
