package store

import (
	"fmt"
	"slices"
	"strings"
)

// ColumnType is the type of a column in a bulk insert.
type ColumnType string

// The column types, whose values are int64, string and []byte.
const (
	Integer ColumnType = "bigint"
	Text    ColumnType = "text"
	Blob    ColumnType = "bytea"
)

// Column is a column in a bulk insert.
type Column struct {
	Name string
	Type ColumnType
}

// Table is a table that takes bulk inserts.
type Table struct {
	columns []Column
	// SQLite binds "?" faster than "$1". PostgreSQL takes one row, or an array for each column.
	anonymousInsert, rowInsert, arrayInsert string
}

// NewTable describes the columns of a table that a bulk insert fills.
func NewTable(name string, columns []Column) *Table {
	list := func(item func(number int, column Column) string) string {
		items := make([]string, len(columns))
		for i, column := range columns {
			items[i] = item(i+1, column)
		}
		return "(" + strings.Join(items, ", ") + ")"
	}
	insert := "INSERT INTO " + name + " " + list(func(_ int, c Column) string { return c.Name })
	return &Table{
		columns:         columns,
		anonymousInsert: insert + " VALUES " + list(func(int, Column) string { return "?" }),
		rowInsert:       insert + " VALUES " + list(func(n int, _ Column) string { return fmt.Sprintf("$%d", n) }),
		arrayInsert:     insert + " SELECT * FROM unnest" + list(func(n int, c Column) string { return fmt.Sprintf("$%d::%s[]", n, c.Type) }),
	}
}

// Insert returns a write that adds rows in the engine's fastest way.
func (t *Table) Insert(rows [][]any) Write { return Write{table: t, rows: rows} }

// joinInserts makes one of each run of inserts into the same table.
func joinInserts(writes []Write) (joined []Write) {
	for _, write := range writes {
		if last := len(joined) - 1; last >= 0 && write.table != nil && write.table == joined[last].table {
			joined[last].rows = append(joined[last].rows, write.rows...)
		} else {
			write.rows = slices.Clip(write.rows) // The caller may commit its own again.
			joined = append(joined, write)
		}
	}
	return joined
}
