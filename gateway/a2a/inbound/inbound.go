// Package inbound serves published agents to outsiders, over A2A 1.0's HTTP+JSON and JSON-RPC bindings.
//
// It turns away what it can by itself: an unknown route, a wrong token, version or media type, and
// a flood. The rest it puts to the core as typed requests, with the hash of the caller's token and
// none of their headers. The core holds every task, and checks the route's grant each time.
package inbound

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"parley/clients/sdk"
	"parley/gateway/egress"
	"parley/gateway/fresh"
	"parley/spec"
)

const (
	// maxRoutesAge is how long the gateway can go by a route's old terms. The core refuses what has ended at once.
	maxRoutesAge = time.Second
	keepAlive    = 15 * time.Second
	failurePause = time.Second
	// cardLifetime is how long a caller's cache may go on showing a card that was revoked, or signed anew.
	cardLifetime = time.Minute
)

// Server is the gateway's side that outsiders call.
type Server struct {
	core   *sdk.Client
	policy egress.Policy
	guard  *egress.Guard
	routes fresh.Copy[routes]
	limits *limits
	queue  chan queued
}

// routes is the core's list, by ID.
type routes struct {
	spec.A2ARoutes
	byID  map[string]*spec.A2ARoute
	since time.Time
}

// New returns a server that fetches files and calls callbacks only where policy allows.
func New(core *sdk.Client, policy egress.Policy) *Server {
	// A request is stored once for each time that it is sent, so retrying is for its caller to decide.
	s := &Server{core: core.With(sdk.Options{Program: "parley-a2a-gateway", RetryFor: sdk.NoRetry}), policy: policy, guard: egress.New(policy), limits: newLimits()}
	s.queue = make(chan queued)
	s.routes.Fetch = s.fetchRoutes
	return s
}

func (s *Server) fetchRoutes(ctx context.Context, last routes) (routes, error) {
	list, err := sdk.Call(ctx, s.core, spec.GetA2ARoutes, &spec.A2ARoutesQuery{Known: last.Version})
	if err != nil || list.Version == last.Version {
		return last, err
	}
	next := routes{list, map[string]*spec.A2ARoute{}, time.Now()}
	for i := range list.Routes {
		next.byID[list.Routes[i].ID] = &list.Routes[i]
	}
	return next, nil
}

// Run hands requests to the core, and calls callbacks, until ctx ends.
func (s *Server) Run(ctx context.Context) {
	for range lanes {
		go s.runLane(ctx)
	}
	s.runDeliveries(ctx)
}

// Mount adds the published agents' routes to mux.
func (s *Server) Mount(mux *http.ServeMux) {
	const base = spec.A2APath + "{route}"
	options := a2asrv.WithTransportKeepAlive(keepAlive)
	rest, rpc := a2asrv.NewRESTHandler(operations{s}, options), a2asrv.NewJSONRPCHandler(operations{s}, options)
	mux.Handle("GET "+base+spec.A2ACardPath, s.document(func(route *spec.A2ARoute) string { return route.Card }))
	mux.Handle("GET "+base+spec.A2AKeysPath, s.document(func(route *spec.A2ARoute) string { return route.Keys }))
	mux.Handle(base+spec.A2ARPCPath, s.front(true, rpc))
	mux.Handle(base+spec.A2ARPCPath+"/{$}", s.front(true, rpc))
	mux.Handle(base+"/", s.front(false, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.StripPrefix(spec.A2APath+r.PathValue("route"), rest).ServeHTTP(w, r)
	})))
}

// document serves a card or its keys as they are now. Whoever knows the route may read them.
func (s *Server) document(text func(*spec.A2ARoute) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		list, err := s.routes.Since(r.Context(), time.Now())
		route := list.byID[r.PathValue("route")]
		if err != nil || route == nil {
			refusalOf(cmp.Or(err, error(errNoSuchAgent))).write(w, nil)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", fmt.Sprintf("private, max-age=%.0f", cardLifetime.Seconds()))
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(text(route)))))
		// Only the ETag answers a condition, since a key can be replaced twice in a second.
		w.Header().Set("Last-Modified", list.since.UTC().Format(http.TimeFormat))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text(route)))
	}
}
