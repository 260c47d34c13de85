package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLogIsCopiedBesideCommitsAndThenUsedAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "parley.db")
	db, err := OpenSQLite(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const pageBytes, rounds = 4096, 3
	if err := db.Migrate(t.Context(), Migration{Name: "test/1", SQL: `CREATE TABLE things (data BLOB);`}); err != nil {
		t.Fatal(err)
	}
	engine := db.Engine.(*sqliteEngine)
	for round := range byte(rounds) {
		engine.background.Wait()
		if err := db.Commit(t.Context(), Exec(`INSERT INTO things VALUES ($1)`, bytes.Repeat([]byte{round}, walPages*pageBytes))); err != nil {
			t.Fatal(err)
		}
		engine.background.Wait()
		if pages, copied := engine.checkpoint("NOOP"); pages < walPages || pages >= 2*walPages || copied != pages {
			t.Fatalf("round %d: the log has %d pages, of which %d are copied", round, pages, copied)
		}
	}
	if file, err := os.Stat(path); err != nil || file.Size() < rounds*walPages*pageBytes {
		t.Errorf("the database lacks what was committed: %v", err)
	}
}
