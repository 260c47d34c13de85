package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Migration is one step of the schema. Once released, its SQL never changes.
// It is written for SQLite; [postgresTypes] covers the difference.
type Migration struct {
	Name string
	SQL  string
}

// Byte order makes both databases sort and page alike.
var postgresTypes = strings.NewReplacer(" INTEGER", " BIGINT", " BLOB", " BYTEA", " TEXT", ` TEXT COLLATE "C"`, " WITHOUT ROWID", "")

const migrationsTable = `CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, checksum TEXT NOT NULL)`

// Migrate applies the migrations that the database lacks, all or none. It
// refuses a database that has one that is not in the list, or that differs.
func (db *DB) Migrate(ctx context.Context, migrations ...Migration) error {
	err := db.migrate(ctx, migrations)
	if errors.Is(err, ErrRejected) {
		// A replica that started at the same moment may have got there first.
		err = db.migrate(ctx, migrations)
	}
	return err
}

func (db *DB) migrate(ctx context.Context, migrations []Migration) error {
	if err := db.runScript(ctx, migrationsTable); err != nil {
		return err
	}
	applied, err := AppliedTo(ctx, db, migrations)
	if err != nil || len(applied) == len(migrations) {
		return err
	}
	if len(applied) > 0 { // A server of the release before would go on writing as if nothing had changed.
		if err := db.Cluster.CheckAlone(ctx); err != nil {
			return fmt.Errorf("this release must migrate the database, and %w", err)
		}
	}
	var script strings.Builder
	for _, migration := range migrations {
		if !slices.Contains(applied, migration) {
			fmt.Fprintf(&script, "INSERT INTO migrations VALUES ('%s', '%s');\n%s\n", migration.Name, migration.Checksum(), migration.SQL)
		}
	}
	return db.runScript(ctx, script.String())
}

// AppliedTo is [Applied] for a database.
func AppliedTo(ctx context.Context, db Reader, migrations []Migration) ([]Migration, error) {
	checksums := map[string]string{}
	err := db.Each(ctx, `SELECT name, checksum FROM migrations`, nil, func(row Row) error {
		var name, checksum string
		err := row.Scan(&name, &checksum)
		checksums[name] = checksum
		return err
	})
	if err != nil {
		return nil, err
	}
	applied, err := Applied(migrations, checksums)
	if err != nil {
		return nil, fmt.Errorf("the database cannot be used: %w", err)
	}
	return applied, nil
}

// Checksum identifies the migration's exact text.
func (m Migration) Checksum() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(m.SQL))) }

// Applied returns those of a release's migrations that some stored data has had, which it lists with
// their checksums. It refuses data of a newer release, or of another build.
func Applied(migrations []Migration, checksums map[string]string) ([]Migration, error) {
	for name, checksum := range checksums {
		switch at := slices.IndexFunc(migrations, func(m Migration) bool { return m.Name == name }); {
		case at < 0:
			return nil, fmt.Errorf("it has the migration %s, which this release does not know: run a newer release", name)
		case migrations[at].Checksum() != checksum:
			return nil, fmt.Errorf("its migration %s differs from this release's, so it was altered or made by another build", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(migrations), func(m Migration) bool { return checksums[m.Name] == "" }), nil
}

func (db *DB) runScript(ctx context.Context, script string) error {
	if db.Dialect() == Postgres {
		script = postgresTypes.Replace(script)
	}
	return db.Commit(ctx, Write{query: script, script: true})
}
