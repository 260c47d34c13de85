package chaos

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// database is a primary and its synchronous standby. After a failover the
// third node is the deposed primary, which is left running.
type database struct {
	t                       *testing.T
	folder, password        string
	owner                   *syscall.Credential
	primary, standby, third *node
	deaf                    atomic.Bool
	hosts                   string
}

type node struct {
	folder, address   string
	clients, standbys *link
	process           *exec.Cmd
}

func startDatabase(t *testing.T) *database {
	folder, err := os.MkdirTemp("", "parley-chaos-") //nolint:usetesting // PostgreSQL's user could not enter a TempDir.
	require.NoError(t, err)
	d := &database{t: t, folder: folder, password: spec.RandomName()}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		account, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		d.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(t, os.Chown(folder, uid, gid))
	}
	var hosts []string
	for i, role := range []**node{&d.primary, &d.standby, &d.third} {
		n := &node{folder: filepath.Join(folder, strconv.Itoa(i)), address: rig.FreeAddress()}
		n.clients, n.standbys = newLink(t, &d.deaf, n.address), newLink(t, nil, n.address)
		*role, hosts = n, append(hosts, n.clients.address)
	}
	d.hosts = strings.Join(hosts, ",")
	t.Cleanup(func() {
		for _, n := range []*node{d.primary, d.standby, d.third} {
			n.crash()
		}
		require.NoError(t, os.RemoveAll(folder))
	})
	require.NoError(t, os.WriteFile(filepath.Join(folder, "password"), []byte(d.password), 0o644))
	d.run("initdb", "--pgdata", d.primary.folder, "--username=admin", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1")
	d.start(d.primary)
	d.waitFor("*")
	d.follow()
	for _, statement := range []string{
		"CREATE ROLE parley LOGIN PASSWORD '" + d.password + "' IN ROLE pg_read_all_stats", "ALTER DATABASE postgres OWNER TO parley",
	} {
		_, err := d.query(d.primary, statement)
		require.NoError(t, err)
	}
	return d
}

// url names every node, as an operator's would. Its user is no superuser.
func (d *database) url() string { return d.urlOf(d.hosts) }

func (d *database) urlOf(hosts string) string {
	return "postgres://parley:" + d.password + "@" + hosts + "/postgres?sslmode=disable"
}

func (d *database) adminURL(address string) string {
	return "postgres://admin:" + d.password + "@" + address + "/postgres?sslmode=disable"
}

func (d *database) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.WithoutCancel(d.t.Context()), name, args...)
	cmd.Dir, cmd.SysProcAttr = d.folder, &syscall.SysProcAttr{Credential: d.owner}
	return cmd
}

func (d *database) run(name string, args ...string) {
	output, err := d.command(name, args...).CombinedOutput()
	require.NoError(d.t, err, "%s, which scripts/with-postgres puts on the PATH: %s", name, output)
}

// query returns the first column of a statement's rows, as an administrator on a direct connection.
func (d *database) query(n *node, statement string) ([]int64, error) {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, d.adminURL(n.address))
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, statement)
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

func (d *database) await(n *node, what, statement string) {
	rig.Eventually(d.t, what, func() bool {
		rows, _ := d.query(n, statement)
		if len(rows) == 0 {
			time.Sleep(25 * time.Millisecond) // Each try forks a backend.
		}
		return len(rows) > 0
	})
}

func (d *database) start(n *node) {
	_, port, _ := net.SplitHostPort(n.address)
	n.process = d.command("postgres", "-D", n.folder, "--port="+port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--shared_buffers=32MB",
		"--wal_keep_size=1GB", "--wal_retrieve_retry_interval=100ms", "--max_connections=200")
	require.NoError(d.t, n.process.Start())
	d.await(n, "PostgreSQL answers", "SELECT 1")
}

// crash ends a node with no checkpoint.
func (n *node) crash() {
	if n.process != nil {
		_ = n.process.Process.Signal(syscall.SIGQUIT)
		_ = n.process.Wait()
		n.process = nil
	}
}

// waitFor sets the primary's synchronous_standby_names, which later copies of it inherit.
func (d *database) waitFor(standbys string) {
	for _, statement := range []string{"ALTER SYSTEM SET synchronous_standby_names = '" + standbys + "'", "SELECT pg_reload_conf()::int"} {
		_, err := d.query(d.primary, statement)
		require.NoError(d.t, err)
	}
}

// follow makes the standby afresh from the primary.
func (d *database) follow() {
	d.standby.crash()
	d.primary.standbys.cut()
	d.primary.standbys.frozen.Store(false)
	d.copyTo(d.standby, d.primary.standbys.address)
	d.awaitStandbyOf(d.primary)
}

// copyTo starts a node as a standby of the server at an address.
func (d *database) copyTo(n *node, from string) {
	require.NoError(d.t, os.RemoveAll(n.folder))
	d.run("pg_basebackup", "--dbname", d.adminURL(from), "--pgdata", n.folder,
		"--write-recovery-conf", "--checkpoint=fast", "--wal-method=fetch", "--no-sync", "--no-manifest")
	d.start(n)
}

func (d *database) promote(n *node) {
	_, err := d.query(n, "SELECT pg_promote(FALSE)::int")
	require.NoError(d.t, err)
	d.await(n, "the standby is promoted", "SELECT 1 WHERE NOT pg_is_in_recovery()")
}

func (d *database) awaitStandbyOf(n *node) {
	d.await(n, "the standby is synchronous", "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
}

// cancelWaits ends the waits for the standby, which makes their commits visible on the primary alone.
func (d *database) cancelWaits() (cancelled int) {
	rows, _ := d.query(d.primary, "SELECT pg_cancel_backend(pid)::int FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	return len(rows)
}

// failOver cuts the primary off from its standby for good, promotes that, and gives it a standby of its own.
func (d *database) failOver() {
	d.primary.standbys.frozen.Store(true)
	d.primary.standbys.cut()
	d.promote(d.standby)
	d.primary, d.standby, d.third = d.standby, d.third, d.primary
	d.follow()
}

// has reports whether a node's log has the event with a key.
func (d *database) has(n *node, key string) bool {
	rows, err := d.query(n, fmt.Sprintf("SELECT position FROM log WHERE position('%s'::bytea IN envelope) > 0", key))
	require.NoError(d.t, err)
	return len(rows) > 0
}
