package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"parley/internal/metrics"
	"parley/internal/store"
	"parley/spec"
)

const scrapeTimeout = 8 * time.Second

// tallies are read from the database at each scrape. A query gives a label and a
// number, and its label must come from a column that holds only words of ours.
var tallies = []struct{ name, label, help, query string }{
	{"people", "state", "This domain's people.",
		`SELECT CASE WHEN offboarded_at = 0 THEN 'active' ELSE 'offboarded' END, count(*) FROM people WHERE owner = '' AND home = '' GROUP BY 1`},
	{"rooms", "state", "Rooms, and copies of partners' rooms.", `SELECT state, count(*) FROM rooms GROUP BY 1`},
	{"files", "state", "Files. Those in the state scanning are the scanner's backlog.", `SELECT state, count(*) FROM artifacts GROUP BY 1`},
	{"tasks", "state", "Tasks, one for each recipient.", `SELECT state, count(*) FROM task_branches GROUP BY 1`},
	{"effects", "state", "Brokered calls.", `SELECT state, count(*) FROM effects GROUP BY 1`},
	{"agent_deliveries", "state", "Mentions of agents that have reached each state. Failures show an adapter's health.", `SELECT state, count(*) FROM delivery_facts GROUP BY 1`},
	{"grant_uses", "kind", "Uses of grants. For the kinds room and task.process, each is the waking of a model.", `SELECT kind, CAST(sum(uses) AS BIGINT) FROM grants GROUP BY 1`},
	{"model_tokens", "kind", "Tokens charged to grants, with the allowances of turns under way.", `SELECT kind, CAST(sum(tokens) AS BIGINT) FROM grants GROUP BY 1`},
	{"spend_micros", "kind", "Spend charged to grants, likewise, in millionths.", `SELECT kind, CAST(sum(spend_micros) AS BIGINT) FROM grants GROUP BY 1`},
}

// Metrics returns the handler that Prometheus scrapes.
func (s *Service) Metrics() http.Handler {
	state := prometheus.NewRegistry()
	state.MustRegister(prometheus.CollectorFunc(s.collect))
	return promhttp.HandlerFor(prometheus.Gatherers{prometheus.DefaultGatherer, metrics.Registry, state}, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// gauges sends what one scrape finds.
type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc("parley_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

func (g gauges) setFor(name, help, label, labelValue string, value float64) {
	g <- labelled(name, help, label, labelValue, value)
}

func labelled(name, help, label, labelValue string, value float64) prometheus.Metric {
	return prometheus.MustNewConstMetric(prometheus.NewDesc("parley_"+name, help, []string{label}, nil), prometheus.GaugeValue, value, labelValue)
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

// collect gives what is in memory even while the database is away.
func (s *Service) collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	g := gauges(out)
	g.set("log_position", "Entries in the log.", float64(s.Ledger.Position()))
	g.set("queue_depth", "Commands that wait for the sequencer.", float64(s.Ledger.Queued()))
	g.set("queue_age_seconds", "How long the oldest command under way has waited.", s.Ledger.Waiting().Seconds())
	g.set("sockets", "Open sockets.", float64(s.Sockets()))
	g.set("jobs_failing", "Background jobs whose latest step failed.", float64(len(metrics.FailingJobs())))
	holdsErr := s.collectHolds(ctx, g)
	for role, fault := range s.Roles.Health() {
		g.setFor("role_up", "Whether a role that the server started is serving.", "role", string(role), one(fault == nil))
	}
	err := s.collectTallies(ctx, g)
	if err == nil {
		err = errors.Join(s.collectLags(ctx, g), s.collectPartners(ctx, g), holdsErr)
	}
	if err != nil {
		slog.Warn("cannot read some metrics", "error", err)
	}
	g.set("database_up", "Whether this scrape could read the database.", one(err == nil))
}

// tallied is the last count, which stands for a minute if it was slow to make.
type tallied struct {
	sync.Mutex
	metrics []prometheus.Metric
	until   time.Time
}

func (s *Service) collectTallies(ctx context.Context, g gauges) (err error) {
	const cheap = time.Second
	s.tallied.Lock()
	defer s.tallied.Unlock()
	if start := time.Now(); !start.Before(s.tallied.until) {
		s.tallied.metrics, err = s.count(ctx)
		if err == nil && time.Since(start) > cheap {
			s.tallied.until = start.Add(time.Minute)
		}
	}
	for _, metric := range s.tallied.metrics {
		g <- metric
	}
	return err
}

func (s *Service) count(ctx context.Context) (counted []prometheus.Metric, err error) {
	for _, tally := range tallies {
		err := s.DB.Each(ctx, tally.query, nil, func(row store.Row) error {
			var label string
			var count int64
			err := row.Scan(&label, &count)
			if err == nil {
				counted = append(counted, labelled(tally.name, tally.help, tally.label, label, float64(count)))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return counted, nil
}

func (s *Service) collectLags(ctx context.Context, g gauges) error {
	search, searchErr := s.SearchBacklog(ctx)
	purge, purgeErr := s.PurgeBacklog(ctx)
	health, auditErr := s.Witnesses.State(ctx)
	scan, scanErr := s.scanLag(ctx)
	durability, durabilityErr := s.DB.Durability(ctx)
	if err := errors.Join(searchErr, purgeErr, auditErr, scanErr, durabilityErr); err != nil {
		return err
	}
	g.set("search_backlog", "Entries that are not indexed yet.", float64(search))
	g.set("purge_backlog", "Deletions that are not erased yet.", float64(purge))
	g.set("audit_backlog", "Entries that no witness has seen, if there is one.", float64(health.Backlog))
	g.set("audit_hold", "Whether sensitive requests are held for want of a witness.", one(health.State == spec.AuditHolding))
	g.set("scan_lag_seconds", "The age of the oldest message whose file waits for its scan.", scan.Seconds())
	if lag, err := strconv.ParseFloat(durability["standby_lag_bytes"], 64); err == nil {
		g.set("replication_lag_bytes", "How far PostgreSQL's standby is behind.", lag)
	}
	return nil
}

func (s *Service) scanLag(ctx context.Context) (time.Duration, error) {
	now := s.Ledger.Now().UnixMilli()
	oldest, err := store.One(ctx, s.DB, store.Value[int64],
		`SELECT coalesce(min((SELECT time FROM log WHERE room = a.room AND seq = a.seq)), $1) FROM artifacts a WHERE a.state = 'scanning'`, now)
	return time.Duration(max(0, now-oldest)) * time.Millisecond, err
}

// collectPartners sums over all partners, whose names are not for a metric.
func (s *Service) collectPartners(ctx context.Context, g gauges) error {
	partners, err := s.partners(ctx)
	if err != nil {
		return err
	}
	var events, sends, failing float64
	var lag time.Duration
	for _, p := range partners {
		events, sends, failing = events+float64(p.EventsWaiting), sends+float64(p.SubmissionsWaiting), failing+one(p.LastErrorAt.After(p.LastSuccess))
		if !p.OldestWaiting.IsZero() {
			lag = max(lag, s.Ledger.Now().Sub(p.OldestWaiting))
		}
	}
	g.set("partners", "Linked partners.", float64(len(partners)))
	g.set("partners_failing", "Partners to which the latest delivery failed.", failing)
	g.set("relay_backlog", "Events that wait to be relayed to partners.", events)
	g.set("outbox_backlog", "Sends that wait to be forwarded to partners.", sends)
	g.set("outbox_lag_seconds", "The age of the oldest thing that waits for a partner.", lag.Seconds())
	return nil
}
