package store

import (
	"bytes"
	"path/filepath"
	"testing"
)

func TestBlobsOutliveTheirRows(t *testing.T) {
	db, err := OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "parley.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	blobs, err := List(t.Context(), db, Value[[]byte], `VALUES (x'6f6e65'), (x'74776f'), (NULL), ('six')`)
	if got := string(bytes.Join(blobs, []byte(","))); err != nil || got != "one,two,,six" || blobs[2] != nil {
		t.Errorf("got %q (%v)", got, err)
	}
}
