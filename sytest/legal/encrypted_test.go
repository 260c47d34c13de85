package legal_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// run returns the IDs that a command printed. Only the command line has a device's keys.
func (f firm) run(name string, args ...string) (ids struct {
	Room  spec.RoomID     `json:"room_id"`
	Event spec.EventID    `json:"event_id"`
	File  spec.ArtifactID `json:"artifact_id"`
}) {
	f.t.Helper()
	require.NoError(f.t, json.Unmarshal([]byte(f.MustCLI(f.t, name, append([]string{"--json"}, args...)...)), &ids))
	return ids
}

func (f firm) sendFile(name, room, fileName, content string) {
	path := filepath.Join(f.t.TempDir(), fileName)
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o600))
	sent := f.run(name, "file", "send", room, path)
	f.run(name, "file", "get", string(sent.File), "--out", path) // It waits for the scan.
}

func (e *export) attachments() (contents []string) {
	for _, name := range e.names("files/", "") {
		contents = append(contents, string(e.files[name]))
	}
	return contents
}

func TestARestrictedRoomIsExportedThroughTheEnclave(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		f.run("bob", "room", "create", "vault", "--class", "c2")
		f.hold("m", "bob")
		message := string(f.run("bob", "send", "vault", "quince").Event)
		f.run("bob", "edit", "vault", message, "medlar")
		f.sendFile("bob", "vault", "plan.txt", "the plan")
		f.run("bob", "room", "delete", "vault", "--yes")
		f.settle()

		e := f.export("m", "jsonl")
		assert.Equal(t, []string{"quince", "medlar"}, e.bodies(t))
		assert.Equal(t, []string{"the plan"}, e.attachments())
		assert.Equal(t, []int{3, 0}, []int{e.verified.Opened, e.verified.Omissions})
		assert.Equal(t, map[string]string{"plan.txt": sumOf([]byte("the plan"))}, readWithPython(t, f.export("m", "eml")).Files)
	})
}

func TestASealedRoomOpensOnlyThroughItsVisibleArchive(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		secret := spec.RandomName()
		room := f.run("bob", "room", "create", "sealed", "--class", "c3").Room
		f.hold("m", "bob")
		before := f.run("bob", "send", "sealed", "before the archive").Event
		f.sendFile("bob", "sealed", "early.txt", "an early file")
		closed := f.export("m", "jsonl")
		assert.Empty(t, closed.bodies(t))
		assert.Equal(t, line{ID: before, Room: room, Type: spec.Message, Sender: person{"bob@localhost", "Bob"}, Omitted: "encrypted", Time: closed.line(t, before).Time}, closed.line(t, before))
		assert.True(t, strings.HasPrefix(closed.attachments()[0], "age-encryption.org/v1"))
		assert.Equal(t, 3, closed.verified.Omissions)

		f.run("legal", "device", "archive", "on")
		f.run("bob", "room", "add", "sealed", "legal")
		assert.Contains(t, f.MustCLI(t, "bob", "room", "devices", "sealed"), "[archive")
		message := f.run("bob", "send", "sealed", secret).Event
		f.sendFile("bob", "sealed", "plan.txt", "the plan")
		id := &spec.ByID{ID: rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID}
		rig.Eventually(t, "it waits for the archive", func() bool {
			return strings.Contains(rig.MustCall(t, f.legal, spec.GetExport, id).Problem, "archive member @legal")
		})
		assert.Empty(t, f.export("m", "jsonl", "--keep-sealed").bodies(t))
		assert.Empty(t, rig.MustCall(t, f.MustEnrol(t, "legal"), spec.ListArchiveRequests, nil).Requests, "another device is not asked")

		rig.MustRunRole(t, "--profile", f.Profile("legal"), "legal", "archive")
		assert.Equal(t, []string{secret}, f.download(id.ID).bodies(t))
		f.run("bob", "delete", "sealed", string(message))
		opened := f.export("m", "jsonl", "--time-zone", noonZone())
		assert.Equal(t, []string{secret}, opened.bodies(t))
		assert.True(t, opened.line(t, message).Deleted)
		assert.Equal(t, "the plan", opened.attachments()[1])
		assert.Equal(t, "encrypted", opened.line(t, before).Omitted)
		task := spec.RandomName()
		f.run("bob", "task", "assign", "bob", task, "--room", "sealed")
		withTask := f.export("m", "jsonl")
		assert.Contains(t, string(withTask.files[withTask.names("jsonl/", "")[0]]), task, "a task's key opens as a message does")
		f.mustStoreOnly(string(room), secret)
		f.mustStoreOnly(string(room), task)

		forged := &forgery{opened, t, exportKey(t, f.Server), opened.names("evidence/", "1.jsonl")[0], message}
		forged.changeEntry(func(entry, _ object) { entry["opened"] = []byte(`{"body":"medlar"}`) })
		forged.replace("", secret, "medlar")
		forged.sign()
		rig.MustExit(t, forged.verify(), 1, "audit log recorded")
	})
}

func TestAnArchiveOutlivesARestore(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	f.run("bob", "room", "create", "sealed", "--class", "c3")
	f.hold("m", "bob")
	f.run("legal", "device", "archive", "on")
	f.run("bob", "room", "add", "sealed", "legal")
	f.run("bob", "send", "sealed", "in the backup")
	backup := f.MustBackUp(t)
	for range 4 { // So that later messages take their seqs.
		f.run("bob", "send", "sealed", "lost with the machine")
	}
	f.MustCLI(t, "legal", "history", "sealed")
	earlier, ordinary := filepath.Join(t.TempDir(), "legal"), filepath.Join(t.TempDir(), "bob")
	require.NoError(t, os.Rename(f.Profile("legal"), earlier))
	require.NoError(t, os.Rename(f.Profile("bob"), ordinary))

	f.MustRestore(t, backup, rig.SQLite)
	f = firmOf(t, f.Server)
	f.run("legal", "device", "archive", "on")
	f.run("bob", "send", "sealed", "after the restore")
	rig.MustExit(t, f.CLI(t, "legal", "legal", "archive", ordinary), 1, "was not an archive")
	rig.MustExit(t, f.CLI(t, "legal", "legal", "archive", t.TempDir()), 1, "is not a profile")
	rig.MustRunRole(t, "--profile", f.Profile("legal"), "legal", "archive", earlier)
	assert.Equal(t, []string{"in the backup", "after the restore"}, f.export("m", "jsonl").bodies(t))
}

func TestAnExportThatWaitsWritesNothingTwice(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	f.say(f.bob, rig.MustCreateRoom(t, "plain", f.bob), "first")
	f.run("bob", "room", "create", "vault", "--class", "c2")
	f.run("bob", "send", "vault", "quince")
	f.hold("m", "bob")
	f.Kill()
	require.NoError(t, os.WriteFile(filepath.Join(f.DataDir, "parley.toml"), []byte("external_roles = ['enclave']\n"), 0o600))
	f.MustRestart(t)
	id := &spec.ByID{ID: rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID}
	rig.Eventually(t, "what comes before the restricted room is kept", func() bool { return rig.MustCall(t, f.legal, spec.GetExport, id).Written > 0 })
	assert.Equal(t, spec.ExportRunning, rig.MustCall(t, f.legal, spec.GetExport, id).State)

	require.NoError(t, os.WriteFile(filepath.Join(f.DataDir, "parley.toml"), nil, 0o600))
	f.MustRestart(t)
	assert.Equal(t, []string{"first", "quince"}, f.download(id.ID).bodies(t))
}
