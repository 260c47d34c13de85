package backup_test

import (
	"archive/zip"
	"errors"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// testdata has a folder for each version of the stored formats, with a zip for each database. In it is
// all that a demo of that release had stored. Its people and keys are made for the purpose.

var keep = flag.String("keep", "", "keep the data that this build stores, as testdata/`VERSION`")

var (
	storedPeople = []string{"alice", "legal"}
	exchange     = []string{"@alice/echo a question", "an answer"}
	addEcho      = []string{"agent", "add", "echo", "--harness", "exec", "--", "sh", "-c", `read turn; echo '{"body": "an answer"}'`}
)

func TestStoredDataOfEachVersionOpens(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		if *keep != "" {
			writeStored(t, db, filepath.Join("testdata", *keep, string(db)+".zip"))
		}
		versions, err := filepath.Glob(filepath.Join("testdata", "*", string(db)+".zip"))
		require.NoError(t, err)
		require.NotEmpty(t, versions)
		for _, path := range versions {
			t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
				t.Log("What a release has stored must stay readable. Before a version is released, 'make stored-data' writes it again.")
				openStored(t, db, path)
			})
		}
	})
}

// answer has the agent answer in the room, and returns all that was said there.
func answer(t *testing.T, s *rig.Server) []string {
	s.MustCLI(t, "alice", addEcho...)
	supervisor, err := s.StartSupervisor(t.Context(), "alice")
	require.NoError(t, err)
	defer func() { assert.NoError(t, supervisor.Stop()) }()
	s.MustCLI(t, "alice", "agent", "allow", "echo", "--room", "plans", "--expires", "1d")
	before := len(said(t, s, "alice", "plans"))
	s.MustCLI(t, "alice", "send", "plans", exchange[0])
	rig.Eventually(t, "the agent's answer", func() bool { return len(said(t, s, "alice", "plans")) >= before+2 })
	return said(t, s, "alice", "plans")
}

// sessionLines are those of a dump that depend on PostgreSQL's version, or that only psql reads.
var sessionLines = regexp.MustCompile(`(?m)^(--|\\|SET |SELECT pg_catalog\.set_config).*\n`)

// writeStored zips a server's store with a supervisor's in it, a backup, an export and a configuration.
func writeStored(t *testing.T, db rig.Database, path string) {
	folder := t.TempDir()
	put := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	s := rig.MustStart(t, rig.Options{Database: db, People: storedPeople, Config: "[files]\nmax_size = '10 MB'\n"})
	s.MustCLI(t, "alice", "admin", "roles", "alice", "admin", "auditor")
	s.MustCLI(t, "alice", "room", "create", "plans")
	answer(t, s)
	s.MustCLI(t, "alice", "admin", "keys", "rotate", "receipt")
	for _, class := range []string{"c2", "c3"} {
		s.MustCLI(t, "alice", "room", "create", class, "--class", class)
		s.MustCLI(t, "alice", "send", class, "encrypted")
	}
	alice := s.MustClient(t, "alice")
	file := rig.MustSendFile(t, alice, rig.MustCreateRoom(t, "files", alice), "note.txt", "a note")
	rig.MustAwaitFile(t, alice, file.ArtifactID)
	put("file-id", string(file.ArtifactID))
	s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "acme", "--custodian", "alice")
	s.MustCLI(t, "legal", "legal", "export", "--matter", "acme", "--format", "rsmf", "--out", filepath.Join(folder, "export.zip"))
	s.MustCLI(t, "alice", "admin", "backup", "--out", filepath.Join(folder, "backup"))
	put("settings.toml", parley(t, "config", "export", "--data", s.DataDir).Stdout)
	require.NoError(t, s.Stop())
	require.NoError(t, os.CopyFS(filepath.Join(folder, "server"), os.DirFS(s.DataDir)))
	if db == rig.Postgres {
		dump, err := exec.CommandContext(t.Context(), "pg_dump", "--inserts", "--no-owner", "--no-privileges", s.DatabaseURL).Output()
		require.NoError(t, err)
		put("database.sql", sessionLines.ReplaceAllString(string(dump), ""))
	}

	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	out, err := os.Create(path)
	require.NoError(t, err)
	archive := zip.NewWriter(out)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), out.Close()))
}

func openStored(t *testing.T, db rig.Database, path string) {
	folder := t.TempDir()
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	require.NoError(t, errors.Join(os.CopyFS(folder, archive), archive.Close()))
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		return string(data)
	}
	rig.MustExit(t, parley(t, "verify", filepath.Join(folder, "export.zip")), 0, "")
	rig.MustExit(t, parley(t, "config", "import", filepath.Join(folder, "settings.toml"), "--data", t.TempDir()), 0, "Wrote")

	s := rig.MustNew(t, rig.Options{Database: db, People: storedPeople})
	require.NoError(t, os.Remove(filepath.Join(s.DataDir, "parley.toml")))
	require.NoError(t, os.CopyFS(s.DataDir, os.DirFS(filepath.Join(folder, "server"))))
	require.NoError(t, filepath.WalkDir(s.DataDir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
	if db == rig.Postgres {
		s.MustSQL(t, read("database.sql"))
	}
	rig.MustExit(t, parley(t, "accept-clock", "--yes", "--data", s.DataDir, "--database", s.DatabaseURL), 0, "") // This machine's may be behind the data's.
	s.MustRestart(t)
	isWhole := func() {
		alice := s.MustClient(t, "alice")
		assert.Equal(t, exchange, said(t, s, "alice", "plans"))
		assert.Equal(t, []string{"encrypted"}, said(t, s, "alice", "c2"))
		assert.Equal(t, "a note", rig.MustDownload(t, alice, spec.ArtifactID(read("file-id"))))
		assert.Contains(t, s.MustCLI(t, "alice", "search", "question"), exchange[0])
		assert.Contains(t, s.MustCLI(t, "legal", "legal", "hold", "list", "--matter", "acme"), "alice")
		for _, room := range rig.MustCall(t, alice, spec.ListRooms, nil).Rooms {
			_, err := alice.VerifyRoom(t.Context(), room.RoomID)
			require.NoError(t, err, room.Name)
		}
		_, err := alice.VerifyAudit(t.Context(), nil)
		require.NoError(t, err)
	}
	isWhole()
	assert.Regexp(t, `Kept here +[1-9]\d* message`, s.CLI(t, "alice", "agent", "status", "echo").Stdout, "the supervisor's store")
	assert.Equal(t, slices.Repeat(exchange, 2), answer(t, s))

	other := map[rig.Database]rig.Database{rig.SQLite: rig.Postgres, rig.Postgres: rig.SQLite}[db]
	s.MustRestore(t, rig.Backup{File: filepath.Join(folder, "backup"), Keys: filepath.Join(folder, "server", "keys")}, other)
	isWhole()
}
