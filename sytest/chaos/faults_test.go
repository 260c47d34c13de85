package chaos

import (
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// fault strikes, lasts for a time, and is put right.
type fault struct {
	name   string
	strike func(w *world, replica *rig.Server, lasts time.Duration)
}

var faults = []fault{
	{"kill a replica", func(w *world, replica *rig.Server, lasts time.Duration) {
		replica.Kill()
		time.Sleep(lasts)
		w.restart(replica)
	}},
	{"pause a replica", func(w *world, replica *rig.Server, lasts time.Duration) {
		require.NoError(w.t, syscall.Kill(replica.PID(), syscall.SIGSTOP))
		time.Sleep(lasts)
		require.NoError(w.t, syscall.Kill(replica.PID(), syscall.SIGCONT))
	}},
	{"crash the primary", func(w *world, _ *rig.Server, lasts time.Duration) { w.db.outage(w.db.primary, lasts) }},
	{"crash the standby", func(w *world, _ *rig.Server, lasts time.Duration) { w.db.outage(w.db.standby, lasts) }},
	{"stall the primary", func(w *world, _ *rig.Server, lasts time.Duration) { w.db.primary.clients.stall(lasts) }},
	{"stall the standby", func(w *world, _ *rig.Server, lasts time.Duration) { w.db.primary.standbys.stall(lasts) }},
	{"fail over", func(w *world, _ *rig.Server, _ time.Duration) { w.db.failOver() }},
	{"fail over, losing commits that the primary shows", func(w *world, _ *rig.Server, lasts time.Duration) {
		w.db.primary.standbys.frozen.Store(true)
		for end := time.Now().Add(lasts + 300*time.Millisecond); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			w.db.cancelWaits()
		}
		w.db.failOver()
	}},
	{"start or stop dropping wake-ups", func(w *world, _ *rig.Server, lasts time.Duration) {
		w.db.deaf.Store(!w.db.deaf.Load())
		time.Sleep(lasts)
	}},
	{"cut connections to the database", func(w *world, _ *rig.Server, lasts time.Duration) { w.db.primary.clients.sever(lasts) }},
	{"cut connections from the partner", func(w *world, _ *rig.Server, lasts time.Duration) { w.gateways.sever(lasts) }},
	{"cut connections to the store of files", func(w *world, _ *rig.Server, lasts time.Duration) { w.objects.sever(lasts) }},
	{"end the database's sessions", func(w *world, _ *rig.Server, _ time.Duration) {
		_, err := w.db.query(w.db.primary, "SELECT pg_terminate_backend(pid)::int FROM pg_stat_activity WHERE usename = 'parley'")
		require.NoError(w.t, err)
	}},
}

func (d *database) outage(n *node, lasts time.Duration) {
	n.crash()
	time.Sleep(lasts)
	d.start(n)
	d.awaitStandbyOf(d.primary)
}

func (l *link) stall(lasts time.Duration) {
	l.frozen.Store(true)
	time.Sleep(lasts)
	l.frozen.Store(false)
}

// sever lets requests and answers gather, and loses them.
func (l *link) sever(lasts time.Duration) {
	for range 4 {
		l.frozen.Store(true)
		time.Sleep(lasts / 8)
		l.cut()
		l.frozen.Store(false)
		time.Sleep(lasts / 8)
	}
}
