package store_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"parley/internal/store"
	"parley/internal/store/storetest"
)

var first = store.Migration{Name: "test/1", SQL: `CREATE TABLE things (id INTEGER PRIMARY KEY, name TEXT NOT NULL, data BLOB);`}

var things = store.NewTable("things", []store.Column{
	{Name: "id", Type: store.Integer}, {Name: "name", Type: store.Text}, {Name: "data", Type: store.Blob},
})

func expectNames(t *testing.T, db *store.DB, want []string, where string, args ...any) {
	t.Helper()
	got, err := store.List(t.Context(), db, store.Value[string], `SELECT name FROM things `+where+` ORDER BY name`, args...)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %q (%v), want %q", where, got, err, want)
	}
}

func TestBothDatabasesAnswerAlike(t *testing.T) {
	storetest.Each(t, []store.Migration{first}, func(t *testing.T, db *store.DB) {
		rows := [][]any{{int64(1), "a", []byte{0}}, {int64(2), "B", []byte(nil)}, {int64(1 << 40), "é%", []byte{1}}}
		if err := db.Commit(t.Context(), things.Insert(rows)); err != nil {
			t.Fatal(err)
		}
		expectNames(t, db, []string{"B", "a", "é%"}, ``)
		expectNames(t, db, []string{"B"}, `WHERE data IS NULL`)
		expectNames(t, db, []string{"é%"}, `WHERE name = ANY($2) AND id = ANY($1)`, []int64{2, 1 << 40}, []string{"a", "é%"})
		expectNames(t, db, nil, `WHERE id = ANY($1)`, []int64(nil))
		expectNames(t, db, []string{"B"}, `WHERE id = ANY(ARRAY(SELECT value + 1 FROM unnest($1::bigint[]) value))`, []int64{1, 7})
		expectNames(t, db, []string{"é%"}, `WHERE name LIKE $1 ESCAPE '\'`, store.Containing("%"))
	})
}

func TestInsertsKeepTheirPlaceAmongOtherWrites(t *testing.T) {
	storetest.Each(t, []store.Migration{first}, func(t *testing.T, db *store.DB) {
		var writes []store.Write
		for i, name := range strings.Split("abcdefghij", "") {
			if name == "f" {
				writes = append(writes, store.Exec(`UPDATE things SET name = upper(name)`))
			}
			writes = append(writes, things.Insert([][]any{{int64(i), name, []byte(nil)}}))
		}
		if err := db.Commit(t.Context(), writes...); err != nil {
			t.Fatal(err)
		}
		expectNames(t, db, strings.Split("ABCDEfghij", ""), ``)
	})
}

func TestACommitIsAllOrNothing(t *testing.T) {
	storetest.Each(t, []store.Migration{first}, func(t *testing.T, db *store.DB) {
		insert := store.Exec(`INSERT INTO things (id, name) VALUES ($1, $2)`, 1, "a")
		if err := db.Commit(t.Context(), insert, insert); !errors.Is(err, store.ErrRejected) {
			t.Errorf("a duplicate key gave %v", err)
		}
		expectNames(t, db, nil, ``)
		if err := db.Commit(t.Context(), insert); err != nil {
			t.Fatal(err)
		}
		expectNames(t, db, []string{"a"}, ``)
	})
}

func TestARejectedSaveSparesItsGroup(t *testing.T) {
	storetest.Each(t, []store.Migration{first}, func(t *testing.T, db *store.DB) {
		var saved, rejected atomic.Int64
		var savers sync.WaitGroup
		for i := range 100 {
			savers.Go(func() {
				if err := db.Save(t.Context(), store.Exec(`INSERT INTO things (id, name) VALUES ($1, 'x')`, i%60)); err == nil {
					saved.Add(1)
				} else if errors.Is(err, store.ErrRejected) {
					rejected.Add(1)
				}
			})
		}
		savers.Wait()
		if saved.Load() != 60 || rejected.Load() != 40 {
			t.Errorf("%d were saved and %d rejected, of 60 keys in 100 saves", saved.Load(), rejected.Load())
		}
	})
}

func TestMigrationsAreChecked(t *testing.T) {
	storetest.Each(t, []store.Migration{first}, func(t *testing.T, db *store.DB) {
		second := store.Migration{Name: "test/2", SQL: `INSERT INTO things (id, name) VALUES (1, 'migrated');`}
		for _, step := range []struct {
			migrations []store.Migration
			refusal    string
		}{
			{[]store.Migration{first, second, {Name: "test/3", SQL: `NOT SQL;`}}, "rejected"},
			{[]store.Migration{first, second}, ""},
			{[]store.Migration{first, second}, ""},
			{[]store.Migration{first}, "run a newer release"},
			{[]store.Migration{{Name: first.Name, SQL: first.SQL + " "}, second}, "altered"},
		} {
			err := db.Migrate(t.Context(), step.migrations...)
			if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
				t.Errorf("got %v, want %q", err, step.refusal)
			}
		}
		expectNames(t, db, []string{"migrated"}, ``)
	})
}
