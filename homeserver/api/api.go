// Package api serves the endpoints of package spec over HTTP: it authenticates,
// limits, parses and answers, so that a service's handler is a plain function.
package api

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"

	"parley/internal/fair"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/spec"
)

// API is the routes under /v1.
type API struct {
	mux  *http.ServeMux
	gate *Gate

	changes   fair.Slots
	checks    map[string]func(context.Context) error // by endpoint ID
	late      map[string]bool                        // likewise
	described []func(huma.API)                       // each adds a route to a document
	document  func() ([]byte, error)
}

// New returns an API that so far serves only its OpenAPI document.
func New(gate *Gate) *API {
	mux := http.NewServeMux()
	a := &API{mux: mux, gate: gate, checks: map[string]func(context.Context) error{}, late: map[string]bool{}}
	a.document = sync.OnceValues(a.Document)
	mux.HandleFunc("GET /v1/openapi.json", a.serveDocument)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		WriteError(w, spec.Errorf(spec.NotFound, "there is no endpoint %s %.200q; see /v1/openapi.json", r.Method, r.URL.Path))
	})
	return a
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeJSON writes once. Encoding straight to w would cost a system call for every few kilobytes.
func writeJSON(w io.Writer, value any) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if err := json.MarshalWrite(buffer, value); err != nil {
		return err
	}
	_, _ = w.Write(buffer.Bytes()) // The caller may have hung up, which is no fault here.
	return nil
}

// Precede has some endpoints refuse an authenticated request whenever check does.
func (a *API) Precede(check func(context.Context) error, endpointIDs ...string) {
	for _, id := range endpointIDs {
		a.checks[id] = check
	}
}

// SpendLate has some endpoints, whose every change goes through [tokens.Do], spend their proofs there.
func (a *API) SpendLate(endpointIDs ...string) {
	for _, id := range endpointIDs {
		a.late[id] = true
	}
}

// Mount adds a route that is not a JSON endpoint.
func (a *API) Mount(pattern string, handler http.Handler) { a.mux.Handle(pattern, handler) }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	texts := []string{r.URL.Path}
	for _, values := range r.URL.Query() {
		texts = append(texts, values...)
	}
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			WriteError(w, spec.Errorf(spec.InvalidRequest, "the URL contains invalid UTF-8 or a NUL"))
			return
		}
	}
	a.mux.ServeHTTP(w, r)
}

// Handle serves an endpoint that needs an access token.
func Handle[In, Out any](a *API, endpoint spec.Endpoint[In, Out], handler func(context.Context, *identity.Caller, *In) (Out, error)) {
	changes := endpoint.Method != http.MethodGet && endpoint.ID != spec.Submit.ID // which takes its own turns
	register(a, endpoint, spec.AuthToken, a.gate.caller, func(ctx context.Context, caller *identity.Caller, in *In) (out Out, err error) {
		if changes {
			release, err := a.changes.Take(ctx, caller.Turn(ctx))
			if err != nil {
				return out, err
			}
			defer release()
		}
		return handler(ctx, caller, in)
	})
}

// HandleProof serves an endpoint that needs only a proof by some key.
func HandleProof[In, Out any](a *API, endpoint spec.Endpoint[In, Out], handler func(context.Context, tokens.Proof, *In) (Out, error)) {
	register(a, endpoint, spec.AuthProof, a.gate.proof, handler)
}

// HandlePublic serves an endpoint that anyone may call.
func HandlePublic[In, Out any](a *API, endpoint spec.Endpoint[In, Out], handler func(context.Context, *In) (Out, error)) {
	admit := func(r *http.Request) (spec.Empty, error) { return spec.Empty{}, a.gate.Anonymous(r) }
	register(a, endpoint, spec.AuthNone, admit, func(ctx context.Context, _ spec.Empty, in *In) (Out, error) { return handler(ctx, in) })
}

type whoKey struct{}

// register is compiled for every endpoint, so all that can be is left to [API.add].
func register[Who, In, Out any](
	a *API, endpoint spec.Endpoint[In, Out], auth spec.Auth,
	admit func(*http.Request) (Who, error), handler func(context.Context, Who, *In) (Out, error),
) {
	a.add(spec.Route(endpoint), auth, anyone(admit), func(to huma.API, operation *huma.Operation) {
		huma.Register(to, *operation, func(ctx context.Context, in *In) (*spec.WithBody[Out], error) {
			out, err := handler(ctx, ctx.Value(whoKey{}).(Who), in)
			return &spec.WithBody[Out]{Body: out}, conclude(ctx, err)
		})
	})
}

//go:noinline
func anyone[Who any](admit func(*http.Request) (Who, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) { return admit(r) }
}

func conclude(ctx context.Context, err error) error {
	if err = cmp.Or(tokens.Settle(ctx), err); err == nil {
		return nil
	}
	refusal := Refusal(err)
	return huma.ErrorWithHeaders(refusal, headersOf(refusal))
}

// add admits a request before its body is read. A route's schemas are built when it is first
// called: those of all routes take megabytes, and most of the time that a server needs to start.
func (a *API) add(route spec.Route, auth spec.Auth, admit func(*http.Request) (any, error), register func(huma.API, *huma.Operation)) {
	if route.Auth != auth {
		panic("api: " + route.ID + " is served with other authentication than it declares")
	}
	addTo := func(to huma.API) { register(to, describe(to.OpenAPI(), route)) }
	a.described = append(a.described, addTo)
	handler := sync.OnceValue(func() http.Handler {
		var only soleRoute
		addTo(newHuma(&only))
		return only.HandlerFunc
	})
	stops := spec.Stops(route.ID)
	a.mux.HandleFunc(route.Method+" "+route.Path, func(w http.ResponseWriter, r *http.Request) {
		if stops {
			r = r.WithContext(ledger.Urgent(r.Context()))
		}
		if a.late[route.ID] {
			r = r.WithContext(tokens.SpendLate(r.Context()))
			defer tokens.Settle(r.Context()) //nolint:errcheck // Only a request that is refused before its handler has a proof left.
		}
		who, err := admit(r)
		if check := a.checks[route.ID]; check != nil && err == nil {
			err = check(r.Context())
		}
		if err != nil {
			WriteError(w, err)
			return
		}
		handler().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), whoKey{}, who)))
	})
}

// soleRoute is a router that keeps only the last handler that it is given.
type soleRoute struct{ http.HandlerFunc }

func (s *soleRoute) HandleFunc(_ string, handler func(http.ResponseWriter, *http.Request)) {
	s.HandlerFunc = handler
}

func newHuma(router humago.Mux) huma.API {
	return humago.New(router, huma.Config{
		OpenAPI:                      &huma.OpenAPI{Components: &huma.Components{Schemas: newSchemas()}},
		DefaultFormat:                "application/json",
		RejectUnknownQueryParameters: true,
		Formats: map[string]huma.Format{"application/json": {
			Marshal:   writeJSON,
			Unmarshal: func(data []byte, into any) error { return tagged(spec.Decode(data, into)) },
		}},
	})
}
