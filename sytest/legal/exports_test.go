package legal_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func order(matter string) *spec.WithBody[spec.ExportOrder] {
	return body(spec.ExportOrder{Selection: spec.Selection{Matter: matter}, Format: spec.FormatJSONL})
}

func (f firm) awaitExport(id string) spec.Export {
	f.t.Helper()
	ready, err := f.legal.AwaitExport(f.t.Context(), id, func(spec.Export) {})
	require.NoError(f.t, err)
	return ready
}

func (f firm) download(id string) *export {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "export.zip")
	f.MustCLI(f.t, "legal", "legal", "download", id, "--out", path)
	return openExport(f.t, path)
}

// objects lists the files in which the server's store keeps "exports", or files' "parts".
func (f firm) objects(use string) (paths []string) {
	require.NoError(f.t, filepath.WalkDir(f.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Base(filepath.Dir(filepath.Dir(path))) == use {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// mustStoreOnly searches the database's raw bytes for a word that is in clear, and for one that must not be.
func (f firm) mustStoreOnly(planted, secret string) {
	f.t.Helper()
	stored := f.MustReadStorage(f.t)
	assert.True(f.t, bytes.Contains(stored, []byte(planted)), "the search finds nothing")
	assert.False(f.t, bytes.Contains(stored, []byte(secret)), "the database has the secret")
}

func TestNothingLeavesWithoutAPasskeyAndARecord(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		// PostgreSQL's WAL has other tests' words too. A room's name is stored in clear.
		roomName, fileName, content := spec.RandomName(), spec.RandomName(), spec.RandomName()
		f.attach(f.bob, rig.MustCreateRoom(t, roomName, f.bob), fileName, []byte(content))
		f.hold("m", "bob")
		_, err := sdk.Call(t.Context(), f.legal.With(sdk.Options{}), spec.StartExport, order("m"))
		rig.MustBeRefused(t, "without a passkey", err, spec.ApprovalPending, `Export the matter "m"`)
		rig.MustExit(t, f.CLI(t, "legal", "legal", "export", "--matter", "m", "--format", "eml", "--out", filepath.Join(t.TempDir(), "no", "x.zip")), 1, "cannot write")
		rig.MustExit(t, f.CLI(t, "legal", "legal", "export", "--matter", "m", "--format", "eml", "--out", "x.zip", "--time-zone", "Mars"), 2, "--time-zone")
		assert.Empty(t, rig.MustCall(t, f.legal, spec.GetMatter, &spec.MatterQuery{Matter: "m"}).Exports)

		id := &spec.ByID{ID: rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID}
		f.awaitExport(id.ID)
		require.NotEmpty(t, f.objects("exports"))
		for _, path := range f.objects("exports") { // An attachment is not compressed, so it would show.
			stored, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.False(t, bytes.Contains(stored, []byte(content)))
		}
		f.mustStoreOnly(roomName, fileName)

		f.MustCLI(t, "legal", "legal", "nominate", "carol")
		f.MustCLI(t, "alice", "admin", "roles", "carol", "legal")
		_, err = sdk.Call(t.Context(), f.carol, spec.DownloadExport, id)
		rig.MustBeRefused(t, "a colleague", err, spec.Forbidden, "who approved")
		status := func(link spec.OneTimeLink) int { return rig.MustGet(t, link.URL).Status }
		link := rig.MustCall(t, f.legal, spec.DownloadExport, id)
		assert.Equal(t, []int{http.StatusOK, http.StatusGone}, []int{status(link), status(link)})
		laptop := f.MustEnrol(t, "legal")
		link = rig.MustCall(t, laptop, spec.DownloadExport, id)
		rig.MustCall(t, f.legal, spec.RevokeHarness, &spec.ByID{ID: string(laptop.Identity().Harness)})
		assert.Equal(t, http.StatusUnauthorized, status(link))

		for _, path := range f.objects("exports") {
			require.NoError(t, os.Truncate(path, 1))
		}
		require.Error(t, f.legal.DownloadExport(t.Context(), id.ID, io.Discard))
		rig.MustCall(t, f.legal, spec.RemoveExport, id)
		rig.Eventually(t, "its parts are erased", func() bool { return len(f.objects("exports")) == 0 })

		// Each step of the chain of custody opens a record of the audit log.
		var actions []string
		for _, entry := range rig.MustCall(t, f.legal, spec.GetMatter, &spec.MatterQuery{Matter: "m"}).Custody {
			record := rig.MustCall(t, f.alice, spec.ReadAudit, &spec.AuditQuery{From: entry.Position, Limit: 1}).Entries[0].Decision
			digest := spec.Digest(entry.Salt, spec.MustEncode(entry.Details)).String()
			assert.Contains(t, []string{digest, entry.Details[spec.DigestDetail]}, record.Details[spec.DigestDetail])
			actions = append(actions, strings.TrimPrefix(record.Action, "legal.export."))
		}
		assert.Equal(t, "legal.hold.place start plan seal ready link download delivered link link download remove", strings.Join(actions, " "))
	})
}

func TestAnIncrementHasWhatNoDownloadHad(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		bobs, carols := rig.MustCreateRoom(t, "bob's", f.bob), rig.MustCreateRoom(t, "carol's", f.carol)
		first := f.say(f.bob, bobs, "one")
		f.say(f.carol, carols, "old, and newly held")
		f.hold("m", "bob")
		assert.Equal(t, []string{"one"}, f.export("m", "jsonl", "--increment").bodies(t))
		f.edit(f.bob, bobs, first, "two")
		f.hold("m", "carol")
		f.awaitExport(rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID) // Nobody downloads it.
		assert.Equal(t, []string{"two", "old, and newly held"}, f.export("m", "jsonl", "--increment").bodies(t))
		assert.Zero(t, f.export("m", "rsmf", "--increment").verified.Events)
	})
}

func TestADamagedOrHeldFileIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	room := rig.MustCreateRoom(t, "deal", f.bob)
	damaged, _ := f.attach(f.bob, room, "damaged.txt", []byte("damaged"))
	lost := f.objects("parts")
	for _, path := range lost {
		require.NoError(t, os.Rename(path, path+".away"))
	}
	program, _ := f.attach(f.bob, room, "tool.exe", append([]byte("MZ"), make([]byte, 200)...))
	f.hold("m", "bob")
	e := f.export("m", "jsonl")
	assert.Equal(t, "file_missing", e.line(t, damaged).Files[0].Omitted)
	assert.Contains(t, string(e.files["report.csv"]), "File damaged.txt")
	assert.Regexp(t, `\.exe\.quarantined$`, e.line(t, program).Files[0].Path)
	assert.Equal(t, []int{1, 1}, []int{e.verified.Files, e.verified.Omissions})

	// An increment tries again what was lacking, until a download has had it.
	for _, path := range lost {
		require.NoError(t, os.Rename(path+".away", path))
	}
	again := f.export("m", "jsonl", "--increment")
	assert.Equal(t, []string{"damaged"}, again.attachments())
	assert.Equal(t, []int{1, 0}, []int{again.verified.Events, again.verified.Omissions})
	assert.Zero(t, f.export("m", "jsonl", "--increment").verified.Events)
}

func TestAnExportResumesAfterAKill(t *testing.T) {
	t.Parallel()
	const messages = 40_000 // more than one step can take
	f := startFirm(t, rig.SQLite)
	room := rig.MustCreateRoom(t, "long", f.bob)
	var text strings.Builder
	for i := range messages {
		fmt.Fprintln(&text, i)
	}
	send := f.Command(t.Context(), "bob", "send", string(room), "--lines")
	send.Stdin = strings.NewReader(text.String())
	require.Zero(t, rig.Run(t, send).Code)
	f.hold("m", "bob")

	// The database refuses the second step, so that the kill comes between the two.
	f.MustSQL(t, `CREATE TRIGGER stall BEFORE INSERT ON legal_export_steps WHEN NEW.number > 0 BEGIN SELECT RAISE(ABORT, 'not now'); END`)
	id := &spec.ByID{ID: rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID}
	var progress spec.Export
	rig.Eventually(t, "a step is done", func() bool {
		progress = rig.MustCall(t, f.legal, spec.GetExport, id)
		return progress.Written > 0
	})
	assert.Less(t, progress.Written, progress.Events)
	f.Kill()
	f.MustSQL(t, `DROP TRIGGER stall`)
	f.MustRestart(t)
	assert.Equal(t, strings.Fields(text.String()), f.download(id.ID).bodies(t))
}
