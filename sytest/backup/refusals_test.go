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
		mustExit(t, 1, bad.cause, parley(t, "restore", file, "--data", target, "--keys", b.Keys, "--database", database))
		mustExit(t, 1, bad.cause, parley(t, "restore", file, "--check", "--data", target, "--keys", b.Keys))
	}
	try := func(flags ...string) rig.Result { return parley(t, append([]string{"restore", b.File}, flags...)...) }
	mustExit(t, 1, "another domain's key", try("--data", target, "--keys", filepath.Join(other.DataDir, "keys")))
	mustExit(t, 1, "give --keys", try("--data", target))
	mustExit(t, 1, "not of b.test", try("--data", target, "--keys", b.Keys, "--domain", "b.test"))
	mustExit(t, 1, "not empty", try("--data", target, "--keys", b.Keys, "--database", s.DatabaseURL))
	mustExit(t, 0, "is whole", try("--check", "--data", target, "--keys", b.Keys))
	assert.NoDirExists(t, target)
	for _, used := range []*rig.Server{s, other} {
		mustExit(t, 1, "overwrites nothing", try("--data", used.DataDir, "--keys", b.Keys))
		used.MustCLI(t, "alice", "whoami")
	}
	mustExit(t, 1, "forbidden", s.CLI(t, "bob", "admin", "backup", "--out", target))
	assert.NoFileExists(t, target)

	mustExit(t, 0, "and 1 object.", try("--data", target, "--keys", filepath.Join(b.Keys, "domain.key"), "--database", database))
	mustExit(t, 1, "a demo's data", parley(t, "serve", "--data", target, "--database", database, "--listen", "127.0.0.1:0"))
}

func TestAStoppedServerIsBackedUpWhole(t *testing.T) {
	t.Parallel()
	for _, move := range [][2]rig.Database{{rig.SQLite, rig.Postgres}, {rig.Postgres, rig.SQLite}} {
		s := rig.MustStart(t, rig.Options{Database: move[0], People: []string{"alice"}})
		s.MustCLI(t, "alice", "room", "create", "plans")
		s.MustCLI(t, "alice", "send", "plans", "the last word")
		b := rig.Backup{File: filepath.Join(t.TempDir(), "last.backup"), Keys: filepath.Join(t.TempDir(), "keys")}
		backUp := []string{"backup", b.File, "--data", s.DataDir, "--database", s.DatabaseURL}
		mustExit(t, 1, "another Parley process", parley(t, backUp...))
		assert.NoFileExists(t, b.File)
		s.Kill()
		mustExit(t, 0, "Saved", parley(t, backUp...))
		mustExit(t, 1, "exists", parley(t, backUp...))

		s.MustSQL(t, `INSERT INTO migrations VALUES ('future/1', '')`)
		mustExit(t, 1, "newer release", parley(t, "reincarnate", "--yes", "--data", s.DataDir, "--database", s.DatabaseURL))
		require.ErrorContains(t, s.Start(t.Context()), "newer release")

		require.NoError(t, os.CopyFS(b.Keys, os.DirFS(filepath.Join(s.DataDir, "keys"))))
		s.MustRestore(t, b, move[1])
		assert.Equal(t, []string{"the last word"}, said(t, s, "alice", "plans"))
	}
}
