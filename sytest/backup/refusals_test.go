package backup_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
	"parley/sytest/testpg"
)

func TestRestoreRefusesBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Database: rig.Postgres, People: []string{"alice", "bob"}})
	other := rig.MustStart(t, rig.Options{People: []string{"alice"}})
	alice := s.MustClient(t, "alice")
	rig.MustSendFile(t, alice, rig.MustCreateRoom(t, "plans", alice), "note.txt", "a note")
	assert.Contains(t, s.CLI(t, "alice", "admin", "doctor").Stdout, "none has been taken")
	b, database, target := s.MustBackUp(t), testpg.NewDatabase(t), filepath.Join(t.TempDir(), "new")
	assert.Contains(t, s.CLI(t, "alice", "admin", "doctor").Stdout, "the last was taken")
	whole, err := os.ReadFile(b.File)
	require.NoError(t, err)
	flipped := func(at int) []byte {
		changed := slices.Clone(whole)
		changed[at] ^= 1
		return changed
	}
	for what, bad := range map[string]struct {
		data  []byte
		cause string
	}{
		"empty":          {nil, "not a Parley backup"},
		"another file":   {[]byte("PK\x03\x04"), "not a Parley backup"},
		"cut short":      {whole[:len(whole)-1], "damaged"},
		"half":           {whole[:len(whole)/2], "damaged"},
		"too long":       {append(slices.Clone(whole), 0), "damaged"},
		"a flipped bit":  {flipped(len(whole) / 2), "damaged"},
		"its last bit":   {flipped(len(whole) - 1), "damaged"},
		"another name":   {bytes.Replace(whole, []byte("localhost"), []byte("elsewhere"), 1), "signature"},
		"a newer format": {bytes.Replace(whole, []byte("backup/v1"), []byte("backup/v99"), 1), "newer release"},
	} {
		file := filepath.Join(t.TempDir(), "bad")
		require.NoError(t, os.WriteFile(file, bad.data, 0o600))
		t.Log(what)
		rig.MustExit(t, parley(t, "restore", file, "--data", target, "--keys", b.Keys, "--database", database), 1, bad.cause)
		rig.MustExit(t, parley(t, "restore", file, "--check", "--data", target, "--keys", b.Keys), 1, bad.cause)
	}
	try := func(flags ...string) rig.Result { return parley(t, append([]string{"restore", b.File}, flags...)...) }
	rig.MustExit(t, try("--data", target, "--keys", filepath.Join(other.DataDir, "keys")), 1, "another domain's key")
	rig.MustExit(t, try("--data", target), 1, "give --keys")
	rig.MustExit(t, try("--data", target, "--keys", b.Keys, "--domain", "b.test"), 1, "not of b.test")
	rig.MustExit(t, try("--data", target, "--keys", b.Keys, "--database", s.DatabaseURL), 1, "not empty")
	rig.MustExit(t, try("--check", "--data", target, "--keys", b.Keys), 0, "is whole")
	assert.NoDirExists(t, target)
	for _, used := range []*rig.Server{s, other} {
		rig.MustExit(t, try("--data", used.DataDir, "--keys", b.Keys), 1, "overwrites nothing")
		used.MustCLI(t, "alice", "whoami")
	}
	rig.MustExit(t, s.CLI(t, "bob", "admin", "backup", "--out", target), 1, "forbidden")
	assert.NoFileExists(t, target)

	rig.MustExit(t, try("--data", target, "--keys", filepath.Join(b.Keys, "domain.key"), "--database", database), 0, "and 1 object.")
	rig.MustExit(t, parley(t, "serve", "--data", target, "--database", database, "--listen", "127.0.0.1:0"), 1, "a demo's data")
}

func TestAStoppedServerIsBackedUpWhole(t *testing.T) {
	t.Parallel()
	for _, move := range [][2]rig.Database{{rig.SQLite, rig.Postgres}, {rig.Postgres, rig.SQLite}} {
		s := rig.MustStart(t, rig.Options{Database: move[0], People: []string{"alice"}})
		s.MustCLI(t, "alice", "room", "create", "plans")
		s.MustCLI(t, "alice", "send", "plans", "the last word")
		b := rig.Backup{File: filepath.Join(t.TempDir(), "last.backup"), Keys: filepath.Join(t.TempDir(), "keys")}
		backUp := []string{"backup", b.File, "--data", s.DataDir, "--database", s.DatabaseURL}
		rig.MustExit(t, parley(t, backUp...), 1, "another Parley process")
		assert.NoFileExists(t, b.File)
		s.Kill()
		rig.MustExit(t, parley(t, backUp...), 0, "Saved")
		rig.MustExit(t, parley(t, backUp...), 1, "exists")

		s.MustSQL(t, `INSERT INTO migrations VALUES ('future/1', '')`)
		rig.MustExit(t, parley(t, "reincarnate", "--yes", "--data", s.DataDir, "--database", s.DatabaseURL), 1, "newer release")
		require.ErrorContains(t, s.Start(t.Context()), "newer release")

		require.NoError(t, os.CopyFS(b.Keys, os.DirFS(filepath.Join(s.DataDir, "keys"))))
		s.MustRestore(t, b, move[1])
		assert.Equal(t, []string{"the last word"}, said(t, s, "alice", "plans"))
	}
}
