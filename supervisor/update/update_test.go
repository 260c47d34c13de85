//go:build unix

// No test here is parallel: a fork in one would hold open the program that another is about to run.
package update_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"parley/packaging/repository"
	"parley/packaging/repository/repositorytest"
	"parley/supervisor/update"
)

// machine has v1.0.0, and has checked a repository that offers the same.
type machine struct {
	*testing.T
	repository.Repository
	folder        update.Folder
	path, release string
}

func newMachine(t *testing.T) *machine {
	m := &machine{t, repositorytest.MustStart(t), update.Of(t.TempDir()), filepath.Join(t.TempDir(), "parley"), "v1.0.0"}
	require.NoError(t, os.WriteFile(m.path, []byte(repositorytest.Program(m.release)), 0o750))
	mirror := httptest.NewServer(http.FileServer(http.Dir(m.Dir)))
	t.Cleanup(mirror.Close)
	require.NoError(t, m.folder.Trust(mirror.URL, update.DefaultChannel, m.read("1.root.json")))
	m.publish(m.release)
	m.mustHave(m.release)
	return m
}

func (m *machine) publish(release string) {
	repositorytest.MustPublish(m.T, m.Repository, update.DefaultChannel, release)
}

func (m *machine) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(m.Dir, name))
	require.NoError(m, err)
	return data
}

// serve has the mirror serve other bytes, until undo.
func (m *machine) serve(name string, data []byte) (undo func()) {
	genuine := m.read(name)
	require.NoError(m, os.WriteFile(filepath.Join(m.Dir, name), data, 0o600))
	return func() { m.serve(name, genuine) }
}

// check returns the status that was recorded, once it has seen that the program is a release's and is alone.
func (m *machine) check(release string) update.Status {
	m.Helper()
	program, err := update.ProgramAt(m.path, m.release)
	require.NoError(m, err)
	_, failed := m.folder.Check(m.Context(), program)
	status, err := m.folder.Status(time.Now())
	require.NoError(m, err)
	require.Equal(m, failed != nil, status.State == update.Degraded)
	text, _ := os.ReadFile(m.path)
	require.Equal(m, repositorytest.Program(release), string(text), status.Cause)
	require.Equal(m, release != m.release, program.Replaced())
	beside, _ := os.ReadDir(filepath.Dir(m.path))
	require.Len(m, beside, 1)
	m.release = release
	return status
}

func (m *machine) mustHave(release string) {
	m.Helper()
	status := m.check(release)
	require.Equal(m, update.Current, status.State, status.Cause)
}

func (m *machine) mustRefuse(cause string) {
	m.Helper()
	require.Contains(m, m.check(m.release).Cause, cause)
}

// keepSignatures serves targets with only so many of their signatures.
func (m *machine) keepSignatures(name string, count int) (undo func()) {
	targets, err := metadata.Targets().FromBytes(m.read(name))
	require.NoError(m, err)
	targets.Signatures = targets.Signatures[:count]
	data, err := targets.ToBytes(false)
	require.NoError(m, err)
	return m.serve(name, data)
}

func TestARepositoryThatIsWrongChangesNothing(t *testing.T) {
	const targets = "3.targets.json" // of v1.1.0
	target := func(m *machine, edit func(string) string) func() {
		paths, _ := filepath.Glob(filepath.Join(m.Dir, "targets", "*", "*", "*"))
		for _, path := range paths {
			if name, _ := filepath.Rel(m.Dir, path); strings.Contains(string(m.read(name)), "v1.1.0") {
				return m.serve(name, []byte(edit(string(m.read(name)))))
			}
		}
		panic("no target")
	}
	for name, c := range map[string]struct {
		spoil func(*machine) (undo func())
		cause string
	}{
		"a changed program": {func(m *machine) func() {
			return target(m, func(text string) string { return strings.Replace(text, "$@", "$*", 1) })
		}, "not what was signed"},
		"a longer program": {func(m *machine) func() {
			return target(m, func(text string) string { return text + "true\n" })
		}, "not what was signed"},
		"changed metadata": {func(m *machine) func() {
			return m.serve(targets, []byte(strings.Replace(string(m.read(targets)), "v1.1.0", "v1.2.0", 1)))
		}, "too few trusted keys"},
		"one signature of two": {func(m *machine) func() {
			m.keepSignatures(targets, 2)
			return m.keepSignatures(targets, 1)
		}, "too few trusted keys"},
		"a stranger's signature": {func(m *machine) func() {
			data, err := os.ReadFile(filepath.Join(repositorytest.MustStart(m.T).Dir, "timestamp.json"))
			require.NoError(m, err)
			return m.serve("timestamp.json", data)
		}, "too few trusted keys"},
		"an expired timestamp": {func(m *machine) func() {
			require.NoError(m, repository.Repository{Dir: m.Dir, Keys: m.Keys, Now: m.Now.AddDate(0, 0, -8)}.Renew())
			return func() { require.NoError(m, m.Renew()) }
		}, "timestamp.json is expired"},
		"a fresh timestamp over an expired root": {func(m *machine) func() {
			require.NoError(m, repository.Repository{Dir: m.Dir, Keys: m.Keys, Now: m.Now.AddDate(-2, 0, 0)}.Rotate())
			require.NoError(m, m.Renew())
			return func() { require.NoError(m, m.Rotate()) }
		}, "root.json is expired"},
		"a captive portal": {func(m *machine) func() { return m.serve("timestamp.json", []byte("<html>")) }, "cannot read the repository"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.publish("v1.1.0")
			undo := c.spoil(m)
			m.mustRefuse(c.cause)
			undo()
			m.mustHave("v1.1.0")
			info, err := os.Stat(m.path)
			require.NoError(t, err)
			require.EqualValues(t, 0o700, info.Mode()&0o707)
		})
	}
}

func TestARollbackIsRefused(t *testing.T) {
	m := newMachine(t)
	old := m.read("timestamp.json")
	m.publish("v1.10.0")
	m.mustHave("v1.10.0")
	m.serve("timestamp.json", old)
	m.mustRefuse("rollback of the metadata")

	// With no memory of newer metadata, the release's number still tells.
	status, _ := m.folder.Status(time.Now())
	require.NoError(t, m.folder.Trust(status.Repository, status.Channel, m.read("1.root.json")))
	m.mustRefuse("refused a rollback: the channel offers v1.0.0")
	require.ErrorContains(t, repositorytest.Publish(t, m.Repository, update.DefaultChannel, "v1.9.0", ""), "tag a newer release")
}

func TestAFrozenRepositoryShowsWithoutACheck(t *testing.T) {
	m := newMachine(t)
	for days, state := range map[int]update.State{6: update.Current, 8: update.Degraded} {
		status, err := m.folder.Status(m.Now.AddDate(0, 0, days))
		require.NoError(t, err)
		require.Equal(t, state, status.State)
	}
}

func TestABuildThatDoesNotRunIsNotInstalled(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, repositorytest.Publish(t, m.Repository, update.DefaultChannel, "v1.1.0", "#!/bin/sh\nexit 1\n"))
	m.mustRefuse("does not run on this machine")
	require.NoError(t, repositorytest.Publish(t, m.Repository, update.DefaultChannel, "v1.2.0", repositorytest.Program("v0.9.0")))
	m.mustRefuse("signed as v1.2.0 says")
	m.publish("v1.3.0")
	m.mustHave("v1.3.0")
}

func TestACanaryReachesOnlyItsChannel(t *testing.T) {
	m := newMachine(t)
	repositorytest.MustPublish(t, m.Repository, "canary", "v1.1.0-rc.1")
	status := m.check("v1.0.0")
	require.NoError(t, m.folder.Trust(status.Repository, "canary", m.read("1.root.json")))
	m.mustHave("v1.1.0-rc.1")
}

func TestRootRotation(t *testing.T) {
	m := newMachine(t)
	key := func(name string) string { return filepath.Join(m.Keys.Dir, name) }
	stolen := repository.Repository{Dir: filepath.Join(t.TempDir(), "copy"), Keys: &repository.Keys{Dir: filepath.Join(t.TempDir(), "keys")}, Now: m.Now}
	require.NoError(t, os.CopyFS(stolen.Dir, os.DirFS(m.Dir)))
	require.NoError(t, os.CopyFS(stolen.Keys.Dir, os.DirFS(m.Keys.Dir)))

	// Every key is replaced. One of the old root's keys is not enough for that, and two are.
	repositorytest.MustMakeKeys(t, m.Repository, "root/a", "root/b", "root/c", "targets/a", "targets/b", "targets/c", "snapshot/a", "timestamp/a")
	require.NoError(t, os.Link(filepath.Join(stolen.Keys.Dir, "root/a"), key("root/old-a")))
	require.ErrorContains(t, m.Rotate(), "that root 1 asks for")
	require.NoFileExists(t, filepath.Join(m.Dir, "2.root.json"))
	require.NoError(t, os.Link(filepath.Join(stolen.Keys.Dir, "root/b"), key("root/old-b")))
	require.NoError(t, m.Rotate())
	m.publish("v1.1.0")
	m.mustHave("v1.1.0")

	// The old keys sign nothing any more, even on a mirror that hides the new root.
	for minor := range 5 {
		repositorytest.MustPublish(t, stolen, update.DefaultChannel, fmt.Sprintf("v2.%d.0", minor))
	}
	require.NoError(t, os.Rename(m.Dir, m.Dir+".genuine"))
	require.NoError(t, os.Rename(stolen.Dir, m.Dir))
	m.mustRefuse("too few trusted keys")
}

func TestARootThatTheLastOneDidNotSignIsRefused(t *testing.T) {
	m := newMachine(t)
	stranger := repositorytest.MustStart(t)
	require.NoError(t, stranger.Rotate())
	require.NoError(t, os.Rename(filepath.Join(stranger.Dir, "2.root.json"), filepath.Join(m.Dir, "2.root.json")))
	m.mustRefuse("too few trusted keys")
}

func TestTrustRefusesBadInputAndKeepsWhatWasTrusted(t *testing.T) {
	m := newMachine(t)
	root, url := m.read("1.root.json"), m.check(m.release).Repository
	require.ErrorContains(t, m.folder.Trust("downloads.example.com", "stable", root), "must be a URL")
	require.ErrorContains(t, m.folder.Trust("https://me:secret@example.com", "stable", root), "no password")
	require.ErrorContains(t, m.folder.Trust(url, "../x", root), "not a channel's name")
	for _, text := range []string{"", "{}", "null", `{"signed":null}`, `{"signed":{"_type":"root"}}`, `{"signed":{"_type":"root","roles":{"root":null}}}`, string(m.read("timestamp.json")), strings.Replace(string(root), `"threshold": 2`, `"threshold": 1`, 1)} {
		require.ErrorContains(t, m.folder.Trust(url, "stable", []byte(text)), "not a signed root.json", text)
	}
	m.mustHave(m.release)

	require.NoError(t, m.folder.Trust(url+"/", "stable", []byte(strings.ReplaceAll(string(root), "\n", "\r\n"))), "with Windows' line ends")
	m.mustHave(m.release)
}
