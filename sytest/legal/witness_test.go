package legal_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// witness registers a witness, and returns a function with which it looks once.
func (f firm) witness() (look func(flags ...string) rig.Result, dir string) {
	path, dir := rig.MustCredential(f.t, f.alice, spec.RoleWitness), f.t.TempDir()
	return func(flags ...string) rig.Result {
		return rig.Run(f.t, rig.Command(f.t.Context(), append([]string{"witness", "--credential", path, "--data", dir, "--once"}, flags...)...))
	}, dir
}

func (f firm) health() spec.AuditHealth { return rig.MustCall(f.t, f.alice, spec.GetAuditHealth, nil) }

func (f firm) preview() error {
	_, err := sdk.Call(f.t.Context(), f.legal, spec.PreviewExport, body(spec.Selection{Matter: "m"}))
	return err
}

func TestDisclosuresWaitPastTheCeiling(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		f := firmOf(t, rig.MustStart(t, rig.Options{Database: db, People: staff, Config: "[audit]\nmax_backlog = 40"}))
		room := rig.MustCreateRoom(t, "deal", f.bob)
		_, id := f.attach(f.bob, room, "a.txt", []byte("a"))
		file, err := f.bob.File(t.Context(), id)
		require.NoError(t, err)
		f.hold("m", "bob")
		ready := f.awaitExport(rig.MustCall(t, f.legal, spec.StartExport, order("m")).ExportID)
		link := rig.MustCall(t, f.legal, spec.DownloadExport, &spec.ByID{ID: ready.ExportID})
		assert.Equal(t, spec.Unwitnessed, f.health().State)
		look, _ := f.witness()
		rig.MustExit(t, look(), 0, "")
		assert.Equal(t, spec.Witnessed, f.health().State)

		for range 41 {
			f.say(f.bob, room, "talk goes on")
		}
		f.hold("m", "carol")
		rig.MustExit(t, f.CLI(t, "alice", "audit", "witnesses"), 0, "the ceiling is 40")
		rig.MustBeRefused(t, "a preview", f.preview(), spec.AuditHold, "witnessed")
		_, err = sdk.Call(t.Context(), f.legal, spec.StartExport, order("m"))
		rig.MustBeRefused(t, "an export", err, spec.AuditHold, "witnessed")
		rig.MustBeRefused(t, "a file", f.bob.Download(t.Context(), &file, io.Discard), spec.AuditHold, "witnessed")
		_, err = f.Enrol(t.Context(), "bob")
		rig.MustBeRefused(t, "an enrolment", err, spec.AuditHold, "witnessed")
		assert.Equal(t, http.StatusServiceUnavailable, rig.MustGet(t, link.URL).Status)

		rig.MustExit(t, look(), 0, "")
		require.NoError(t, f.preview())
		require.NoError(t, f.bob.Download(t.Context(), &file, io.Discard))
		assert.Equal(t, http.StatusOK, rig.MustGet(t, link.URL).Status)
	})
}

// refuseAt takes a stopped server's place. A witness would wait for one that is only away.
func refuseAt(t *testing.T, address string) (end func()) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write(spec.MustEncode(spec.Errorf(spec.Forbidden, "there is no checkpoint for you")))
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return server.Close
}

func TestAWitnessNamesAStallAGapAndAFork(t *testing.T) {
	t.Parallel()
	f := startFirm(t, rig.SQLite)
	room := rig.MustCreateRoom(t, "deal", f.bob)
	f.hold("m", "bob")
	first, evidence := f.witness()
	second, _ := f.witness()
	grow := func(messages int) {
		for range messages {
			f.say(f.bob, room, "more")
		}
	}
	rig.MustExit(t, first(), 0, "")
	require.NoError(t, f.Stop())
	end := refuseAt(t, f.Address)
	rig.MustExit(t, first("--stall-after", "1ns"), 1, "has a stall")
	end()
	database := filepath.Join(f.DataDir, "parley.db")
	backup := filepath.Join(t.TempDir(), "backup.db")
	f.MustSQL(t, `VACUUM INTO '`+backup+`'`)
	f.MustRestart(t)
	grow(20)
	rig.MustExit(t, first(), 0, "")
	rig.MustExit(t, second(), 0, "")
	assert.Equal(t, spec.Witnessed, f.health().State)

	// The operator puts the earlier database back.
	require.NoError(t, f.Stop())
	for _, suffix := range []string{"-wal", "-shm"} {
		require.NoError(t, os.RemoveAll(database+suffix))
	}
	earlier, err := os.ReadFile(backup)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(database, earlier, 0o600))
	f.MustForgetWatermark(t)
	f.MustRestart(t)
	require.NoError(t, f.preview())
	rig.MustExit(t, first(), 1, "has a gap")
	assert.FileExists(t, filepath.Join(evidence, "conflict.txt"))
	rig.MustBeRefused(t, "after the alarm", f.preview(), spec.AuditHold, "witnessed")
	grow(40)
	rig.MustExit(t, second(), 1, "has a fork")
	rig.MustExit(t, first(), 1, "has a gap")

	for _, workload := range rig.MustCall(t, f.alice, spec.ListWorkloads, nil).Workloads {
		rig.MustCall(t, f.alice, spec.RevokeWorkload, &spec.ByID{ID: workload.ID})
	}
	require.NoError(t, f.preview())
}

func TestAServerCanRunItsOwnWitness(t *testing.T) {
	t.Parallel()
	f := firmOf(t, rig.MustStart(t, rig.Options{People: staff, Config: "[audit]\nwitness_dir = 'witness'"}))
	rig.Eventually(t, "it has reported", func() bool { return f.health().State == spec.Witnessed })
	assert.FileExists(t, filepath.Join(f.DataDir, "witness", "witness.json"))
}
