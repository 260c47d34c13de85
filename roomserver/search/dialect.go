package search

import (
	"fmt"
	"strconv"
	"strings"

	"parley/internal/store"
)

// hashBits is the size of a blinded term.
const hashBits = 40

// dialect is how an engine stores and matches blinded terms. They are made in Go,
// so both find the same messages.
type dialect struct {
	table, insert, remove string
	// document is the last argument of insert.
	document func(position int64, terms []int64) any
	// find returns a query for the position and room of the newest $3 matches in ($1, $2], and its
	// other arguments. A match has all of some terms, and one of the others if there are any.
	find func(all, oneOf []int64) (query string, args []any)
	// settle moves what was inserted to where it is quick to find, if the engine does not.
	settle string
}

var dialects = map[store.Dialect]dialect{store.SQLite: fts5, store.Postgres: gin}

var fts5 = dialect{
	table: `CREATE VIRTUAL TABLE search_terms USING fts5 (
		terms, room UNINDEXED, content='', contentless_delete=1, contentless_unindexed=1, detail=none, tokenize=ascii);`,
	insert:   `INSERT OR REPLACE INTO search_terms (rowid, room, terms) VALUES ($1, $2, $3)`,
	remove:   `DELETE FROM search_terms WHERE rowid = ANY($1)`,
	document: func(_ int64, terms []int64) any { return strings.Join(tokens(terms), " ") },
	find: func(all, oneOf []int64) (string, []any) {
		required := tokens(all)
		if len(oneOf) > 0 {
			required = append(required, "("+strings.Join(tokens(oneOf), " OR ")+")")
		}
		return `SELECT rowid, room FROM search_terms WHERE rowid > $1 AND rowid <= $2 AND search_terms MATCH $4 ORDER BY rowid DESC LIMIT $3`,
			[]any{strings.Join(required, " AND ")}
	},
}

func tokens(terms []int64) []string {
	written := make([]string, len(terms))
	for i, term := range terms {
		written[i] = strconv.FormatInt(term, 16)
	}
	return written
}

// GIN cannot stop at the newest matches: it lists them all. So on PostgreSQL a term starts
// with its era, a stretch of the log, and a search goes back era by era until it has enough.
// The index also grows at one end that way, however large it is.
const eraPositions = 32768

// A search reads the row of every hit. As integers, rows are half the size that they are as a tsvector.
var gin = dialect{
	table: `CREATE TABLE search_terms (position BIGINT PRIMARY KEY, room BIGINT NOT NULL, terms BIGINT[] NOT NULL);
		CREATE INDEX search_terms_index ON search_terms USING gin (terms);`,
	insert: `INSERT INTO search_terms VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
	remove: `DELETE FROM search_terms WHERE position = ANY($1)`,
	document: func(position int64, terms []int64) any {
		inEra := make([]int64, len(terms))
		for i, term := range terms {
			inEra[i] = position/eraPositions<<hashBits | term
		}
		return inEra
	},
	find: func(all, oneOf []int64) (string, []any) {
		if len(oneOf) == 0 {
			return byEra(`terms @> ` + ofEra("$4")), []any{all}
		}
		return byEra(`terms @> ` + ofEra("$4") + ` AND terms && ` + ofEra("$5")), []any{all, oneOf}
	},
	settle: `SELECT gin_clean_pending_list('search_terms_index')`,
}

// The join keeps the order of the eras, and "+ 0" keeps the planner off the primary key.
func byEra(match string) string {
	return fmt.Sprintf(`
		SELECT hit.position, hit.room FROM generate_series($2::bigint / %[1]d, $1::bigint / %[1]d, -1) era, LATERAL (
			SELECT position, room FROM search_terms WHERE %[2]s AND position + 0 > $1 AND position + 0 <= $2
			ORDER BY position + 0 DESC LIMIT $3
		) hit LIMIT $3`, eraPositions, match)
}

func ofEra(terms string) string {
	return fmt.Sprintf(`ARRAY(SELECT era << %d | unnest(%s::bigint[]))`, hashBits, terms)
}

// Schema creates the index. On SQLite it belongs in a file of its own, so that
// indexing never holds the lock that sends need.
func Schema(engine store.Dialect) store.Migration {
	return store.Migration{Name: "search/1", SQL: dialects[engine].table + `
		CREATE TABLE search_progress (position INTEGER NOT NULL);
		INSERT INTO search_progress VALUES (0);`}
}
