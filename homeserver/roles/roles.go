// Package roles runs a server's roles, such as its scanner, as children of the same
// binary. A child starts when it is first needed. It gets an empty environment and,
// on stdin, a credential for its role alone. It ends when that pipe closes, which
// the kernel sees to however the server dies.
//
// Under a service manager the pipe is a socket, and each child runs as a user of its own.
package roles

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"parley/internal/identity/workloads"
	"parley/spec"
)

// Options says which roles a server starts.
type Options struct {
	// Program is the binary. Without one, no role is started.
	Program string
	// Sockets, if set, is a folder in which connecting to a role's name starts that role.
	Sockets string
	// External roles are run by the operator, with registered credentials.
	External []spec.WorkloadRole
}

// Family is a server's children, and the loopback listener by which they reach it.
// That one serves only workloads' routes, and needs neither DNS nor a certificate.
type Family struct {
	options    Options
	workloads  *workloads.Service
	credential spec.WorkloadCredential
	server     http.Server

	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex // guards credential.URL, and starting a child against Close
	running sync.WaitGroup
	needed  sync.Map // its keys are the children that have started
}

// NewFamily returns a family that has no children. Credential has what theirs share.
func NewFamily(options Options, service *workloads.Service, api http.Handler, credential spec.WorkloadCredential) *Family {
	mux := http.NewServeMux()
	mux.Handle(spec.WorkloadPath, api)
	f := &Family{options: options, workloads: service, credential: credential}
	f.server.Handler, f.server.ReadHeaderTimeout, f.server.IdleTimeout = mux, 10*time.Second, 2*time.Minute
	f.server.ErrorLog = slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn)
	f.ctx, f.stop = context.WithCancel(context.Background())
	return f
}

// Add describes a child and starts nothing. Args is its command line, which must hold no secret.
func (f *Family) Add(role spec.WorkloadRole, args ...string) *Child {
	return &Child{family: f, role: role, args: args, changed: make(chan struct{})}
}

// Starts reports whether this server runs a role itself.
func (f *Family) Starts(role spec.WorkloadRole) bool {
	return f.options.Program != "" && !slices.Contains(f.options.External, role)
}

func (f *Family) credentialFor(role spec.WorkloadRole) (credential spec.WorkloadCredential, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.credential.URL == "" {
		listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return credential, err
		}
		f.credential.URL = "http://" + listener.Addr().String()
		go func() { _ = f.server.Serve(listener) }() // Until Close.
	}
	credential = f.credential
	credential.Role = role
	credential.PrivateKey, err = f.workloads.AdmitChild(role)
	return credential, err
}

func (f *Family) run(work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() == nil {
		f.running.Go(work)
	}
}

// Close ends the children, and waits for them.
func (f *Family) Close() error {
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.running.Wait()
	return f.server.Close()
}
