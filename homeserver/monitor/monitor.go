// Package monitor tells an operator how a server is doing: as Prometheus metrics, as
// the last hour's activity, and as a checkup that names each fault and its fix.
//
// Until it is asked, it only samples a few counters.
package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"parley/authority/scim"
	"parley/authority/signals"
	"parley/federation/peers"
	"parley/homeserver/roles"
	"parley/internal/audit"
	"parley/internal/identity"
	"parley/internal/identity/oidc"
	"parley/internal/ledger"
	"parley/internal/metrics"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Interval is how often activity is sampled.
const Interval = 10 * time.Second

const maxSamples = int(time.Hour / Interval)

// Service watches one server.
type Service struct {
	DB           *store.DB
	Ledger       *ledger.Ledger
	Directory    *identity.Directory
	Witnesses    *audit.Witnesses
	Peers        *peers.Service
	Roles        *roles.Family
	Provisioning *scim.Service
	Policy       *policy.Engine
	SignIn       *oidc.Provider
	// Transmitter is nil unless signals are set up.
	Transmitter *signals.Transmitter
	// CertFile is empty unless the server speaks TLS with one.
	DataDir, KeyFile, CertFile string

	Sockets                     func() int
	SearchBacklog, PurgeBacklog func(context.Context) (int64, error)

	tallied tallied
	mu      sync.Mutex
	samples []spec.Sample
	totals  spec.Sample // the counters, as of the last sample
}

var inspecting = policy.Question{Action: policy.InspectServer}

// Sample is a background step that adds to the activity.
func (s *Service) Sample(context.Context) (more bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	totals := spec.Sample{Events: metrics.Events.Load(), Denials: metrics.Denials.Load(), QuotaTrips: metrics.AllTrips.Load()}
	s.samples = append(s.samples[max(0, len(s.samples)+1-maxSamples):], spec.Sample{
		Time: s.Ledger.Now().UTC().Truncate(time.Second), Queued: s.Ledger.Queued(), Sockets: s.Sockets(),
		Events: totals.Events - s.totals.Events, Denials: totals.Denials - s.totals.Denials, QuotaTrips: totals.QuotaTrips - s.totals.QuotaTrips,
		AcceptanceMS: float64(max(metrics.Acceptance.TakeWorst(), metrics.Revocation.TakeWorst()).Microseconds()) / 1000,
	})
	s.totals = totals
	return false, nil
}

// Activity returns the last hour.
func (s *Service) Activity(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Activity, error) {
	if err := s.Directory.Check(ctx, caller, inspecting); err != nil {
		return spec.Activity{}, err
	}
	return spec.Activity{IntervalSeconds: int(Interval.Seconds()), Samples: s.latest(maxSamples)}, nil
}

func (s *Service) latest(n int) []spec.Sample {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.samples[max(0, len(s.samples)-n):])
}

// partner is a link, and how its delivery is going.
type partner struct {
	peers.Peer
	spec.PeerTraffic
}

func (s *Service) partners(ctx context.Context) (all []partner, err error) {
	linked, err := s.Peers.All(ctx)
	for _, peer := range linked {
		if peer.State == spec.PeerStateRemoved {
			continue
		}
		traffic, err := s.Peers.Traffic(ctx, peer.Domain)
		if err != nil {
			return nil, err
		}
		all = append(all, partner{peer, traffic})
	}
	return all, err
}
