package homeserver

import (
	"context"
	"log/slog"
	"time"

	"parley/homeserver/monitor"
	"parley/internal/fair"
	"parley/internal/metrics"
)

// job is work beside the sequencer. Each step is bounded, and holds nothing
// when it returns.
type job struct {
	name  string
	every time.Duration
	// step reports whether more work is waiting.
	step func(context.Context) (more bool, err error)
}

func (s *Server) backgroundJobs() []job {
	return append(s.accountJobs(),
		job{"forget old proofs", time.Minute, s.alone(s.tokens.ForgetOldProofs)},
		job{"search compromise windows", 10 * time.Second, s.alone(s.compromises.Search)},
		job{"grow the audit tree", 2 * time.Second, s.audit.Grow},
		job{"erase and index", time.Second, s.alone(s.search.Maintain)},
		job{"move senders' read markers", time.Second, s.alone(s.rooms.MarkSends)},
		job{"expire what is past its retention", 2 * time.Second, s.alone(s.afterRespite(s.legal.Expire))},
		job{"expire leases that are past retention", 2 * time.Second, s.alone(s.afterRespite(s.legal.ExpireLeases))},
		job{"write exports", time.Second, s.alone(s.legal.Export)},
		job{"archive expired rooms", time.Second, s.rooms.ArchiveExpired},
		job{"collect orphaned objects", 5 * time.Second, s.alone(s.files.CollectOrphans)},
		job{"end expired relationships", time.Second, s.relations.Sweep},
		job{"expire tasks and their leases", time.Second, s.tasks.Tend},
		job{"end expired grants", time.Second, s.grants.EndExpired},
		job{"end calls to outside agents that have lapsed", time.Second, s.outside.EndLapsed},
		job{"tell partners' sealed rooms of devices", time.Second, s.sealed.TellOwners},
		job{"drop old parcels and KeyPackages", time.Hour, s.sealed.Tidy},
		job{"tell partners' restricted rooms of revocations", time.Second, s.restricted.ReportRevocations},
		job{"fetch the keys of partners' restricted rooms", time.Second, s.restricted.FetchKeys},
		job{"deliver to partners", 50 * time.Millisecond, s.federation.Run},
		job{"listen for agents that a replica published", 10 * time.Second, func(ctx context.Context) (bool, error) { return false, s.published.Listen(ctx) }},
		job{"forget the tasks of A2A routes that have ended", time.Hour, s.published.Tidy},
		job{"ask partners how rooms stand after a restore", 2 * time.Second, s.federation.Reckon},
		job{"forget old rejections", time.Hour, s.federation.ForgetRejections},
		job{"offer partners the newest key", 2 * time.Second, s.peers.PushKey},
		job{"listen for partners that a replica added", 10 * time.Second, func(ctx context.Context) (bool, error) { return false, s.peers.Listen(ctx) }},
	)
}

// watchJobs keep their pace on an idle server.
func (s *Server) watchJobs() []job {
	return []job{
		{"follow rotations, and watch the KMS and the clock", time.Second, s.rotation.Watch},
		{"sample activity", monitor.Interval, s.monitor.Sample},
	}
}

// alone leaves a step to the replica that leads. Each replica runs the others.
func (s *Server) alone(step func(context.Context) (bool, error)) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		if !s.storage.db.Cluster.Leads() {
			return false, nil
		}
		return step(ctx)
	}
}

func (j job) run(ctx context.Context) {
	ticker := time.NewTicker(j.every)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := j.drain(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error("a background job is failing, and will keep trying", "job", j.name, "error", err)
		}
		failing = err != nil
		metrics.NoteJob(j.name, err)
	}
}

// drain takes steps until no work is waiting.
func (j job) drain(ctx context.Context) error {
	more, err := j.step(ctx)
	if more {
		defer fair.SpareProcessor()()
	}
	for more && err == nil && ctx.Err() == nil {
		more, err = j.step(ctx)
	}
	return err
}
