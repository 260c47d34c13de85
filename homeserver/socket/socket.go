// Package socket serves the WebSocket, on which a device sends and syncs.
//
// Each connection has two goroutines: one reads frames and queues their
// commands, the other writes whatever has become ready, and exists only while
// there is some. Neither the sequencer nor the hub ever waits for either.
package socket

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/gorilla/websocket"
	"golang.org/x/sync/semaphore"

	"parley/homeserver/api"
	"parley/mailbox"
	"parley/roomserver"
	"parley/spec"
)

// maxGreeting bounds the sockets from one address that have yet to authenticate.
const maxGreeting = 2000

var errShuttingDown = spec.Errorf(spec.Unavailable, "the server is shutting down; reconnect shortly")

// Handler accepts sockets.
type Handler struct {
	gate     *api.Gate
	rooms    *roomserver.Service
	mailbox  *mailbox.Service
	upgrader websocket.Upgrader
	hellos   *semaphore.Weighted
	pace     *pace

	mu       sync.Mutex
	open     map[*conn]bool
	greeting map[string]int
	draining bool
	serving  sync.WaitGroup
}

// NewHandler returns the handler for [spec.SocketPath].
func NewHandler(gate *api.Gate, rooms *roomserver.Service, mail *mailbox.Service) *Handler {
	return &Handler{gate: gate, rooms: rooms, mailbox: mail, open: map[*conn]bool{}, greeting: map[string]int{}, hellos: mailbox.NewTurns(), pace: newPace(), upgrader: websocket.Upgrader{
		ReadBufferSize: 2048, WriteBufferSize: 4096, WriteBufferPool: &sync.Pool{},
		// A socket has no ambient credential, so another site's page gains nothing by opening one.
		CheckOrigin: func(*http.Request) bool { return true },
		Error: func(w http.ResponseWriter, _ *http.Request, _ int, _ error) {
			api.WriteError(w, spec.Errorf(spec.InvalidRequest, "this endpoint takes only a WebSocket handshake"))
		},
	}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if err := h.admit(address); err != nil {
		api.WriteError(w, err)
		return
	}
	ws, err := h.upgrader.Upgrade(w, r, nil)
	if err != nil {
		h.greeted(address)
		h.serving.Done()
		return
	}
	// Returning frees the HTTP server's buffers and stack, so keep only what a proof is checked against.
	request := &http.Request{Method: r.Method, URL: &url.URL{Path: spec.SocketPath}, RemoteAddr: r.RemoteAddr, Pattern: r.Pattern}
	c := newConn(h, ws, request)
	go func() {
		h.track(c, true)
		err := c.greet()
		h.greeted(address)
		go func() { // The greeting has grown a stack that an idle socket should not keep.
			defer h.serving.Done()
			defer h.track(c, false)
			c.serve(err)
		}()
	}()
}

func (h *Handler) admit(address string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.draining:
		return errShuttingDown
	case h.greeting[address] >= maxGreeting:
		return spec.Errorf(spec.RateLimited, "%d sockets from this address have yet to say hello", maxGreeting)
	}
	h.greeting[address]++
	h.serving.Add(1)
	return nil
}

func (h *Handler) greeted(address string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.greeting[address]--; h.greeting[address] == 0 {
		delete(h.greeting, address)
	}
}

func (h *Handler) track(c *conn, open bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !open {
		delete(h.open, c)
		return
	}
	if h.open[c] = true; h.draining {
		c.stop(errShuttingDown)
	}
}

// Count returns how many sockets are open.
func (h *Handler) Count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open)
}

// Drain closes every socket once its pending sends are answered, and waits for
// that or for ctx to end.
func (h *Handler) Drain(ctx context.Context) {
	h.mu.Lock()
	h.draining = true
	for i, c := range slices.Collect(maps.Keys(h.open)) {
		c.stop(comeBackLater(i, len(h.open)))
	}
	h.mu.Unlock()
	closed := make(chan struct{})
	go func() {
		h.serving.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
}
