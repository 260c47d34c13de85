package search

import "parley/internal/store"

// dialect is how an engine stores and matches terms. The terms are made in Go,
// so both find the same messages.
type dialect struct {
	table, insert, remove string
	// find lists the position and room of the newest $4 matches of $1 in ($2, $3].
	find    string
	and, or string
	prefix  string // of every term
	// settle moves what was inserted to where it is quick to find, if the engine does not.
	settle string
}

// GIN cannot stop at the newest matches: it lists them all. So on PostgreSQL a term starts
// with its era, a stretch of the log, and a search goes back era by era until it has enough.
// The index also grows at one end that way, however large it is.
const (
	eraPositions = "32768"
	eraMark      = "@" // stands for the era in a term
)

var dialects = map[store.Dialect]dialect{
	store.SQLite: {
		table: `CREATE VIRTUAL TABLE search_terms USING fts5 (
			terms, room UNINDEXED, content='', contentless_delete=1, contentless_unindexed=1, detail=none, tokenize=ascii);`,
		insert: `INSERT OR REPLACE INTO search_terms (rowid, room, terms) VALUES ($1, $2, $3)`,
		remove: `DELETE FROM search_terms WHERE rowid = ANY($1)`,
		find:   `SELECT rowid, room FROM search_terms WHERE search_terms MATCH $1 AND rowid > $2 AND rowid <= $3 ORDER BY rowid DESC LIMIT $4`,
		and:    " AND ", or: " OR ",
	},
	store.Postgres: {
		table: `CREATE TABLE search_terms (position BIGINT PRIMARY KEY, room BIGINT NOT NULL, terms TSVECTOR NOT NULL);
			CREATE INDEX search_terms_index ON search_terms USING gin (terms);`,
		insert: `INSERT INTO search_terms VALUES ($1, $2, replace($3, '` + eraMark + `', to_hex($1::bigint / ` + eraPositions + `))::tsvector) ON CONFLICT DO NOTHING`,
		remove: `DELETE FROM search_terms WHERE position = ANY($1)`,
		// The join keeps the order of the eras, and "+ 0" keeps the planner off the primary key.
		find: `
			SELECT hit.position, hit.room FROM generate_series($3::bigint / ` + eraPositions + `, $2::bigint / ` + eraPositions + `, -1) era, LATERAL (
				SELECT position, room FROM search_terms
				WHERE terms @@ (SELECT replace($1, '` + eraMark + `', to_hex(era))::tsquery) AND position + 0 > $2 AND position + 0 <= $3
				ORDER BY position + 0 DESC LIMIT $4
			) hit LIMIT $4`,
		and: " & ", or: " | ", prefix: eraMark,
		settle: `SELECT gin_clean_pending_list('search_terms_index')`,
	},
}

// Schema creates the index. On SQLite it belongs in a file of its own, so that
// indexing never holds the lock that sends need.
func Schema(engine store.Dialect) store.Migration {
	return store.Migration{Name: "search/1", SQL: dialects[engine].table + `
		CREATE TABLE search_progress (position INTEGER NOT NULL);
		INSERT INTO search_progress VALUES (0);`}
}
