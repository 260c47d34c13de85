package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// shapes describe a table, a line for each column and unique index, in words that both databases share.
var shapes = map[Dialect]string{
	SQLite: `
		SELECT 'the column ' || name FROM pragma_table_info($1)
		UNION ALL SELECT 'a unique index on ' || (SELECT group_concat(name, ', ' ORDER BY seqno) FROM pragma_index_info(i.name))
		FROM pragma_index_list($1) i WHERE i."unique"`,
	Postgres: `
		SELECT 'the column ' || attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
		UNION ALL SELECT 'a unique index on ' || coalesce((
			SELECT string_agg(a.attname, ', ' ORDER BY k.n) FROM unnest(i.indkey) WITH ORDINALITY k (number, n)
			JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number), 'an expression')
		FROM pg_index i WHERE i.indrelid = to_regclass($1) AND i.indisunique AND i.indisvalid`,
}

// CheckIntact refuses a database in use whose tables are not what a founding migration made.
// It is for tables whose unique indexes are rules, where a loss would go unnoticed. Call it
// before [DB.Migrate], which would make them afresh, and empty, if their record had gone too.
func (db *DB) CheckIntact(ctx context.Context, founding Migration) error {
	if shape, err := List(ctx, db, Value[string], shapes[db.Dialect()], "migrations"); len(shape) == 0 {
		return err
	}
	applied, err := List(ctx, db, Value[string], `SELECT name FROM migrations`)
	if len(applied) == 0 {
		return err
	}
	const advice = "nothing is repaired by guess, so put back exactly what was there, or restore a backup"
	if !slices.Contains(applied, founding.Name) {
		return fmt.Errorf("the database has lost its record of the migration %s; %s", founding.Name, advice)
	}
	made, err := shapesMadeBy(ctx, founding)
	if err != nil {
		return err
	}
	for table, want := range made {
		got, err := List(ctx, db, Value[string], shapes[db.Dialect()], table)
		if err != nil {
			return err
		}
		for _, line := range slices.Concat(want, got) {
			if !slices.Contains(got, line) {
				return fmt.Errorf("the table %s lacks %s; %s", table, line, advice)
			} else if !slices.Contains(want, line) {
				return fmt.Errorf("the table %s has %s, which no migration made; %s", table, line, advice)
			}
		}
	}
	return nil
}

// shapesMadeBy runs a migration in memory, so that its SQL is the only statement of the schema.
func shapesMadeBy(ctx context.Context, migration Migration) (made map[string][]string, err error) {
	scratch, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	scratch.SetMaxOpenConns(1) // Each connection would have a database of its own.
	column := func(query string, args ...any) (texts []string) {
		rows, queryErr := scratch.QueryContext(ctx, sqliteQuery(query), args...)
		if err = errors.Join(err, queryErr); queryErr != nil {
			return nil
		}
		defer rows.Close()
		for rows.Next() {
			text, scanErr := Value[string](rows)
			texts, err = append(texts, text), errors.Join(err, scanErr)
		}
		err = errors.Join(err, rows.Err())
		return texts
	}
	_, err = scratch.ExecContext(ctx, migration.SQL)
	made = map[string][]string{}
	for _, table := range column(`SELECT name FROM sqlite_schema WHERE type = 'table'`) {
		made[table] = column(shapes[SQLite], table)
	}
	return made, err
}
