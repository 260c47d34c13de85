package backup_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// cluster is a PostgreSQL server of the test's own, which archives its WAL.
type cluster struct {
	t            *testing.T
	folder, port string
}

// run runs a shell script in the cluster's folder, as a user whom PostgreSQL accepts.
func (c cluster) run(script string) {
	c.t.Helper()
	args := []string{"sh", "-ec", `for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done` + "\n" + script}
	if os.Geteuid() == 0 {
		require.NoError(c.t, exec.CommandContext(context.Background(), "chown", "postgres", c.folder).Run())
		args = append(strings.Fields("setpriv --reuid postgres --regid postgres --init-groups"), args...)
	}
	cmd := exec.CommandContext(context.Background(), args[0], args[1:]...) // It also runs after the test.
	cmd.Dir, cmd.Env = c.folder, append(os.Environ(), "PGHOST=127.0.0.1", "PGPORT="+c.port, "PGUSER=parley", "PGDATABASE=postgres")
	output, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "%s", output)
}

func startCluster(t *testing.T) cluster {
	folder, err := os.MkdirTemp("", "parley-pitr-") //nolint:usetesting // Another user must reach it.
	require.NoError(t, err)
	c := cluster{t, folder, strings.TrimPrefix(rig.FreeAddress(), "127.0.0.1:")}
	t.Cleanup(func() {
		c.run(`pg_ctl stop -D db -m immediate || true`)
		assert.NoError(t, os.RemoveAll(folder))
	})
	c.run(`
		mkdir wal
		initdb -D db -U parley --auth trust --encoding UTF8 --locale C --no-sync --wal-segsize 1
		cat >>db/postgresql.conf <<-END
			listen_addresses = '127.0.0.1'
			unix_socket_directories = ''
			archive_mode = on
			archive_command = 'cp %p $PWD/wal/%f'
		END
		pg_ctl start -D db -w -l log`)
	return c
}

func TestPointInTimeRecovery(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	s := rig.MustNew(t, rig.Options{People: []string{"alice"}})
	s.DatabaseURL = "postgres://parley@127.0.0.1:" + c.port + "/postgres?sslmode=disable"
	s.MustRestart(t)
	phone := s.MustEnrol(t, "alice")
	s.MustCLI(t, "alice", "room", "create", "plans")
	c.run(`pg_basebackup -D base --checkpoint fast --no-sync`)
	s.MustCLI(t, "alice", "send", "plans", "only in the archive")
	c.run(`psql -c "SELECT pg_create_restore_point('before')"`)
	s.MustCLI(t, "alice", "send", "plans", "lost")
	s.MustCLI(t, "alice", "device", "revoke", string(phone.Identity().Harness))
	replica := s.MustReplicate(t) // It is left running by mistake.
	s.Kill()
	reincarnate := []string{"reincarnate", "--data", s.DataDir, "--database", s.DatabaseURL}
	c.run(`for try in $(seq 600); do [ "$(psql -Atc "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")" = 2 ] && exit; sleep 0.1; done; exit 1`)
	rig.MustExit(t, parley(t, append(reincarnate, "--yes")...), 1, "stop every replica")

	c.run(`
		pg_ctl stop -D db -w
		rm -r db && mv base db && touch db/recovery.signal
		cat >>db/postgresql.conf <<-END
			restore_command = 'cp $PWD/wal/%f %p'
			recovery_target_name = 'before'
			recovery_target_action = promote
		END
		pg_ctl start -D db -w -l log
		for try in $(seq 600); do [ "$(psql -Atc 'SELECT pg_is_in_recovery()')" = f ] && exit; sleep 0.1; done; cat log; exit 1`)
	require.ErrorContains(t, s.Start(t.Context()), "gone back in time")
	rig.MustExit(t, parley(t, reincarnate...), 1, "--yes")
	require.ErrorContains(t, s.Start(t.Context()), "parley reincarnate")

	// A server that knows no better writes on, past all that the replica has seen.
	s.MustForgetWatermark(t)
	s.MustRestart(t)
	alice := s.MustClient(t, "alice")
	elsewhere := rig.MustCreateRoom(t, "elsewhere", alice)
	for range 50 {
		rig.MustSubmit(t, alice, elsewhere, sdk.Message("a second history"))
	}
	_, err := alice.With(sdk.Options{HTTP: &http.Client{Transport: replica.Transport()}, RetryFor: sdk.NoRetry}).Submit(t.Context(), elsewhere, sdk.Message("no"))
	rig.MustBeRefused(t, "a send to the replica", err, spec.Unavailable, "")
	rig.Eventually(t, "the replica says why", func() bool { return strings.Contains(replica.Log(), "gone back in time") })
	replica.Kill()
	require.ErrorContains(t, replica.Start(t.Context()), "gone back in time")
	require.NoError(t, s.Stop())

	rig.MustExit(t, parley(t, append(reincarnate, "--yes")...), 0, "incarnation")
	s.MustRestart(t)

	s.MustCLI(t, "alice", "send", "plans", "after")
	assert.Equal(t, []string{"only in the archive", "after"}, said(t, s, "alice", "plans"))
	_, err = sdk.Call(t.Context(), phone, spec.GetSelf, nil)
	assert.Contains(t, []spec.Code{spec.Revoked, spec.Unauthenticated}, spec.CodeOf(err), err)
	rig.MustExit(t, parley(t, append(reincarnate, "--yes")...), 1, "another Parley process")
}

func TestAnSQLiteFileThatIsPutBack(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice"}})
	s.MustCLI(t, "alice", "room", "create", "plans")
	require.NoError(t, s.Stop())
	path := filepath.Join(s.DataDir, "parley.db")
	earlier, err := os.ReadFile(path)
	require.NoError(t, err)
	s.MustRestart(t)
	s.MustCLI(t, "alice", "send", "plans", "lost")
	require.NoError(t, s.Stop())
	require.NoError(t, os.WriteFile(path, earlier, 0o600))

	require.ErrorContains(t, s.Start(t.Context()), "gone back in time")
	rig.MustExit(t, parley(t, "reincarnate", "--yes", "--data", s.DataDir), 0, "incarnation")
	s.MustRestart(t)
	assert.Empty(t, said(t, s, "alice", "plans"))
	indexes, err := filepath.Glob(filepath.Join(s.DataDir, "search-*.db"))
	require.NoError(t, err)
	assert.Len(t, indexes, 1, "the index of what was lost is gone")
}
