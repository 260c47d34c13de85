// Package homeserver assembles a domain's services into one HTTP handler and
// the goroutines behind it.
package homeserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"parley/artifact"
	"parley/authority"
	"parley/authority/compromise"
	"parley/authority/connection"
	"parley/authority/effect"
	"parley/authority/lease"
	"parley/authority/relations"
	"parley/authority/rotation"
	"parley/clients/web"
	"parley/federation"
	"parley/federation/peers"
	"parley/homeserver/api"
	"parley/homeserver/monitor"
	"parley/homeserver/roles"
	"parley/homeserver/socket"
	"parley/internal/audit"
	"parley/internal/fair"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/legal"
	"parley/mailbox"
	"parley/mailbox/agents"
	"parley/mailbox/outside"
	"parley/mailbox/published"
	"parley/mailbox/tasks"
	"parley/mls"
	"parley/roomserver"
	"parley/roomserver/restricted"
	"parley/roomserver/search"
	"parley/spec"
)

// Options is what a server needs to know.
type Options struct {
	DataDir string
	// Domain names a new domain. If it is empty, an existing one keeps its name and a new one is "localhost".
	Domain string
	// Database is a PostgreSQL URL, or empty for SQLite in DataDir.
	Database string
	// Durability is what receipts promise. If it is empty, the database decides.
	Durability spec.Acceptance
	// KeyFile holds the domain key. By default it is in DataDir.
	KeyFile string
	// EnclaveKeyFile is for the enclave that the server starts. By default it is in DataDir.
	EnclaveKeyFile string
	// Origin is the server's URL as browsers see it, with no path.
	Origin     *url.URL
	Demo       bool
	Policies   []policy.File
	Rates      api.Rates
	OIDC       OIDC
	Release    string
	Roles      roles.Options
	Federation Federation
	Files      Files
	Witnessing Witnessing
	A2A        A2A
	Providers  map[string]*connection.Provider
	// Egress says, as JSON, which addresses the roles may fetch from.
	Egress  []byte
	Amounts fair.Amounts
	Signals Signals
	// CertFile is the certificate with which the server speaks TLS, if it has one on file.
	CertFile string
}

// Server is a running domain.
type Server struct {
	options    Options
	storage    *storage
	policy     *policy.Engine
	ledger     *ledger.Ledger
	directory  *identity.Directory
	tokens     *tokens.Service
	gate       *api.Gate
	api        *api.API
	mux        *http.ServeMux
	audit      *audit.Service
	rooms      *roomserver.Service
	search     *search.Service
	grants     *authority.Service
	relations  *relations.Service
	leases     *lease.Service
	mailbox    *mailbox.Service
	turns      *agents.Service
	tasks      *tasks.Service
	sealed     *mls.Service
	restricted *restricted.Service
	sockets    *socket.Handler
	roles      *roles.Family
	federation *federation.Service
	peers      *peers.Service
	files      *artifact.Service
	witnesses  *audit.Witnesses
	legal      *legal.Service
	outside    *outside.Service
	a2aGateway func() (a2aGateway, error)
	published  *published.Service
	accounts

	rotation    *rotation.Service
	compromises *compromise.Service
	connections *connection.Service
	effects     *effect.Service

	monitor       *monitor.Service
	operationJobs []job

	backingUp            atomic.Bool
	draining             chan struct{}
	stopJobs, stopLedger context.CancelFunc
	jobs, sequencer      sync.WaitGroup
}

// Open opens a domain's storage, founding the domain if it is new, and starts its work.
func Open(ctx context.Context, options Options) (*Server, error) {
	storage, err := openStorage(ctx, options)
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, storage: storage, mux: http.NewServeMux(), draining: make(chan struct{})}
	if err := s.assemble(ctx); err != nil {
		return nil, errors.Join(err, storage.close())
	}
	if err := s.start(context.WithoutCancel(ctx)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) assemble(ctx context.Context) (err error) {
	domain, key := s.storage.domain, s.storage.key
	if s.policy, err = policy.Load(domain.Name, s.options.Policies...); err != nil {
		return err
	}
	if s.ledger, err = ledger.Open(ctx, s.storage.db, domain, key.Signer(spec.ReceiptKey), time.Now); err != nil {
		return err
	}
	s.ledger.Observe(func(ledger.Commit) { s.storage.mark.raise(s.ledger.Landmark()) })
	s.directory = identity.NewDirectory(s.ledger, s.policy)
	s.tokens = tokens.New(s.ledger, s.directory, key, origins(s.options.Origin))
	s.audit = audit.New(s.ledger, s.directory, s.policy, key)
	s.rooms = roomserver.New(s.ledger, s.directory, key)
	if s.search, err = search.Open(ctx, s.storage.index, s.ledger, s.rooms, key); err != nil {
		return err
	}
	s.grants = authority.New(s.ledger, s.directory, s.rooms, key)
	s.mailbox = mailbox.New(s.ledger, s.directory, s.rooms, key)

	s.gate = api.NewGate(s.tokens, s.options.Rates)
	s.api = api.New(s.gate)
	s.mux.Handle("/v1/", s.api)
	s.mux.Handle("/", web.Handler())
	s.routeServer()
	s.routeBackups()
	s.routeRooms()
	s.routeMeetings()
	s.routeAgents()
	s.routeSync()
	if err := s.assembleAccounts(s.endAccess); err != nil {
		return err
	}
	s.routeWorkloads()
	s.routeWitnesses()
	s.routePeers()
	s.routeKeys()
	s.routeFederation()
	s.routeRelationships()
	s.routeTasks()
	s.routeSealed()
	if err := s.routeFiles(); err != nil {
		return err
	}
	if err := s.routeLegal(); err != nil {
		return err
	}
	s.routeRestricted()
	s.routeLeases()
	if err := s.routeConnections(); err != nil {
		return err
	}
	s.routeA2A()
	s.routePublished()
	s.routeOutside()
	s.routeOperations()
	return nil
}

// origins adds the other spellings of loopback, which a terminal may well use.
func origins(origin *url.URL) []string {
	all := []string{origin.String()}
	if origin.Hostname() == "localhost" {
		for _, host := range []string{"127.0.0.1", "[::1]"} {
			all = append(all, strings.Replace(origin.String(), "localhost", host, 1))
		}
	}
	return all
}

func (s *Server) start(ctx context.Context) error {
	ledgerCtx, stopLedger := context.WithCancel(ctx)
	jobsCtx, stopJobs := context.WithCancel(ctx)
	s.stopLedger, s.stopJobs = stopLedger, stopJobs
	quiet := newLull()
	s.ledger.Observe(quiet.end)
	s.sequencer.Go(func() { s.ledger.Run(ledgerCtx) })
	if err := s.settleRestore(ctx); err != nil {
		return fmt.Errorf("finish the restore: %w", err)
	}
	s.jobs.Go(func() { s.files.Run(jobsCtx) })
	s.startWitness()
	const stagger = 3 * time.Millisecond // Jobs that wake together keep as many connections to the database open.
	for i, job := range slices.Concat(s.backgroundJobs(), s.connectionJobs(), s.operationJobs) {
		s.jobs.Go(func() {
			time.Sleep(time.Duration(i) * stagger)
			quiet.resting(job).run(jobsCtx)
		})
	}
	for _, job := range s.watchJobs() {
		s.jobs.Go(func() { job.run(jobsCtx) })
	}
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

// Drain answers the sends that are under way, then closes sockets and ends long
// polls. Call it before [http.Server.Shutdown], which does neither.
func (s *Server) Drain(ctx context.Context) {
	close(s.draining)
	s.files.Drain()
	s.sockets.Drain(ctx)
}

// Close finishes the commands that are queued, and closes the storage.
func (s *Server) Close() error {
	err := s.roles.Close()
	s.stopJobs()
	s.jobs.Wait()
	s.connections.Close()
	s.stopLedger()
	s.sequencer.Wait()
	return errors.Join(err, s.storage.close())
}
