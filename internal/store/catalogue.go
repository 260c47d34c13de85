package store

import (
	"context"
	"strings"
)

// Boolean is the type of a column that a [Layout] can have, and a bulk insert cannot.
const Boolean ColumnType = "boolean"

// Layout is a table as the database itself describes it, in terms that both databases share.
type Layout struct {
	Name    string
	Columns []Column
}

var catalogues = map[Dialect]string{
	SQLite: `
		SELECT t.name, c.name, lower(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY t.name, c.cid`,
	Postgres: `
		SELECT t.relname::text, c.attname::text, format_type(c.atttypid, NULL) FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
		WHERE t.relnamespace = current_schema()::regnamespace AND t.relkind = 'r' AND c.attnum > 0 AND NOT c.attisdropped ORDER BY t.relname, c.attnum`,
}

var sqliteTypes = map[ColumnType]ColumnType{"integer": Integer, "blob": Blob}

// Reader is a database or a [Snapshot] of one.
type Reader interface {
	Dialect() Dialect
	Each(ctx context.Context, query string, args []any, visit func(Row) error) error
}

// Catalogue returns every table, by name.
func Catalogue(ctx context.Context, db Reader) (tables []Layout, err error) {
	err = db.Each(ctx, catalogues[db.Dialect()], nil, func(row Row) error {
		var table string
		var column Column
		if err := row.Scan(&table, &column.Name, &column.Type); err != nil {
			return err
		}
		if shared, differs := sqliteTypes[column.Type]; differs {
			column.Type = shared
		}
		if len(tables) == 0 || tables[len(tables)-1].Name != table {
			tables = append(tables, Layout{Name: table})
		}
		last := &tables[len(tables)-1]
		last.Columns = append(last.Columns, column)
		return nil
	})
	return tables, err
}

// Select returns the query for all of the table.
func (l Layout) Select() string {
	names := make([]string, len(l.Columns))
	for i, column := range l.Columns {
		names[i] = column.Name
	}
	return "SELECT " + strings.Join(names, ", ") + " FROM " + l.Name
}

// Insert returns the writes that add rows, in which any value may be nil.
func (l Layout) Insert(rows [][]any) []Write {
	query, writes := NewTable(l.Name, l.Columns).rowInsert, make([]Write, len(rows))
	for i, row := range rows {
		writes[i] = Exec(query, row...)
	}
	return writes
}
