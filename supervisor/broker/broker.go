// Package broker stands between one turn's worker and a model's provider. It alone
// has the provider's key. It passes on requests for text from one model, within
// the turn's allowance, and nothing that would have the provider fetch, run or
// remember anything. It is also the worker's way to the tools of its leases.
package broker

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/net/netutil"

	"parley/spec"
)

// The limits of one turn.
const (
	MaxRequests  = 100
	MaxSubagents = 16

	maxBodyBytes   = 4 << 20
	maxConnections = 32
)

// SubagentsPath is where a worker asks for a subagent's capability.
const SubagentsPath = "/v1/subagents"

// ToolsPath is where [Options.Tools] answers the turn's own capability, and no subagent's.
const ToolsPath = "/mcp"

// Subagent is the answer at [SubagentsPath], to a request that has only a name.
type Subagent struct {
	Name       string     `json:"name"`
	Capability string     `json:"capability,omitzero"`
	Allowance  spec.Usage `json:"allowance,omitzero"`
}

// Options are the terms of one turn.
type Options struct {
	Provider  Provider // zero for a turn that has tools and no model
	Allowance spec.Usage
	Tools     http.Handler
	// OnUsage gets the total so far, one call at a time: before a request leaves,
	// with the most that it could cost, and again when its cost is known.
	OnUsage func(total spec.Usage)
	// OnOutage is called when the provider is down, or refuses the key.
	OnOutage func(*ModelError)
}

// Broker serves one turn on a Unix socket.
type Broker struct {
	Socket     string
	Capability string // what the worker sends in place of a key; worthless after [Broker.Close]

	folder   *flock.Flock
	provider Provider
	dialect  dialect
	budget   budget
	tools    http.Handler
	onOutage func(*ModelError)
	server   http.Server
	cancel   context.CancelFunc
	handlers sync.RWMutex // read-locked by each, so that Close can wait for them

	mu       sync.Mutex
	accounts map[[sha256.Size]byte]*account // by the hash of their capability
	requests int
	failure  error
}

// Start opens a broker. Once ctx ends, no request leaves it.
func Start(ctx context.Context, options Options) (*Broker, error) {
	provider, err := options.Provider.WithDefaults()
	if options.Tools != nil && options.Provider == (Provider{}) {
		provider = Provider{}
	} else if err != nil {
		return nil, err
	}
	folder, err := makeFolder()
	if err != nil {
		return nil, err
	}
	b := &Broker{
		Socket: filepath.Join(folder.Path(), socketName), folder: folder, provider: provider, dialect: dialects[provider.Protocol], onOutage: options.OnOutage,
		budget:   budget{price: provider.Price, onUsage: options.OnUsage, root: account{limit: options.Allowance}, settled: make(chan struct{})},
		accounts: map[[sha256.Size]byte]*account{}, tools: options.Tools,
	}
	listener, err := net.Listen("unix", b.Socket)
	if err != nil {
		return nil, errors.Join(err, removeFolder(folder))
	}
	b.Capability = b.issue(&b.budget.root)
	ctx, b.cancel = context.WithCancel(ctx)
	b.server = http.Server{
		Handler: http.HandlerFunc(b.serve), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = b.server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	return b, nil
}

// Close ends every capability and request, and returns what the turn consumed.
func (b *Broker) Close() spec.Usage {
	b.cancel()
	_ = b.server.Close()
	_ = removeFolder(b.folder)
	b.handlers.Lock()
	defer b.handlers.Unlock()
	return b.budget.used()
}

// Failure returns why the latest request got no whole answer, if it did not:
// an [ErrBudgetSpent], a [*ModelError], or what was wrong with the request.
func (b *Broker) Failure() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

// HasSubagent reports whether a subagent of that name was given a capability.
func (b *Broker) HasSubagent(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, account := range b.accounts {
		if account.parent != nil && account.name == name {
			return true
		}
	}
	return false
}

func (b *Broker) issue(holder *account) string {
	capability := "parley-capability-" + rand.Text()
	b.accounts[sha256.Sum256([]byte(capability))] = holder
	return capability
}

func (b *Broker) payerOf(r *http.Request) *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, capability := range []string{r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")} {
		if payer := b.accounts[sha256.Sum256([]byte(capability))]; payer != nil {
			return payer
		}
	}
	return nil
}

func (b *Broker) serve(w http.ResponseWriter, r *http.Request) {
	b.handlers.RLock()
	defer b.handlers.RUnlock()
	payer := b.payerOf(r)
	switch {
	case payer == nil || r.Context().Err() != nil:
		refuse(w, http.StatusUnauthorized, errors.New("this is not a capability of the turn"))
		return
	case r.URL.Path == ToolsPath && b.tools != nil && payer == &b.budget.root:
		b.tools.ServeHTTP(w, r)
		return
	case b.provider == (Provider{}):
		refuse(w, http.StatusNotFound, fmt.Errorf("this turn has no model, and the broker serves only %s", ToolsPath))
		return
	case r.Method != http.MethodPost || r.URL.Path != b.dialect.path && r.URL.Path != SubagentsPath:
		refuse(w, http.StatusNotFound, fmt.Errorf("the broker serves only POST %s and POST %s", b.dialect.path, SubagentsPath))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Errorf("a request must be whole, and at most %d MiB", maxBodyBytes>>20))
	} else if r.URL.Path != SubagentsPath {
		b.relay(r.Context(), w, payer, body)
	} else if subagent, err := b.addSubagent(payer, body); err != nil {
		refuse(w, http.StatusBadRequest, err)
	} else {
		reply(w, http.StatusOK, spec.MustEncode(subagent))
	}
}

func (b *Broker) addSubagent(parent *account, body []byte) (Subagent, error) {
	var asked struct {
		Name string `json:"name"`
	}
	if err := spec.Decode(body, &asked); err != nil {
		return Subagent{}, err
	}
	if err := spec.CheckHandle(asked.Name); err != nil {
		return Subagent{}, fmt.Errorf("a subagent's name is like a handle: %w", err)
	}
	share := b.budget.divide(parent, asked.Name)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.accounts) > MaxSubagents {
		return Subagent{}, fmt.Errorf("a turn has at most %d subagents", MaxSubagents)
	}
	return Subagent{Name: asked.Name, Capability: b.issue(share), Allowance: share.limit}, nil
}

func reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// refuse answers in a shape that the clients of both protocols read, and tells them not to retry.
func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("X-Should-Retry", "false")
	reply(w, status, errorBody(err))
}

func errorBody(err error) []byte {
	return spec.MustEncode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": strings.ToValidUTF8(err.Error(), "?")}})
}
