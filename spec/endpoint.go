package spec

import "net/http"

// Auth says what an endpoint needs from its caller.
type Auth int

// The kinds of authentication.
const (
	AuthToken Auth = iota // an access token, and a DPoP proof by its key
	AuthProof             // a DPoP proof alone, from a key that has no token yet
	AuthNone
	AuthWorkload // a DPoP proof by a key that has the endpoint's role
)

// Route is the part of an endpoint that does not depend on its types.
type Route struct {
	Method  string
	Path    string
	ID      string
	Summary string
	Auth    Auth
}

// Endpoint is one operation of the HTTP API. Fields of In are tagged `path` or
// `query`, or named Body; Out is the body of the response. The server, the SDK
// and the OpenAPI document are all built from these values.
type Endpoint[In, Out any] Route

// Empty is the input or output of an endpoint that has none.
type Empty struct{}

// WithBody is the input of an endpoint that takes only a body.
type WithBody[T any] struct{ Body T }

// The endpoints that describe the server.
var (
	GetServer = Endpoint[Empty, ServerInfo]{http.MethodGet, "/v1/server", "getServer", "Describe the domain and its public keys", AuthNone}
	Handshake = Endpoint[WithBody[Offer], Agreement]{http.MethodPost, "/v1/handshake", "handshake", "Agree on a version and security profile", AuthToken}
	GetStatus = Endpoint[Empty, Status]{http.MethodGet, "/v1/admin/status", "getStatus", "Report storage settings and background work", AuthToken}
)

// ServerInfo is what anyone may know of a server.
type ServerInfo struct {
	Domain      string     `json:"domain"`
	Origin      string     `json:"origin" doc:"The URL that browsers use. DPoP proofs name it."`
	MinVersion  int        `json:"min_version"`
	MaxVersion  int        `json:"max_version"`
	Incarnation string     `json:"incarnation"`
	Keys        Keyring    `json:"keys"`
	Succession  Succession `json:"succession,omitempty" doc:"The keys that have followed those founding ones."`
	OIDC        bool       `json:"oidc" doc:"Whether people can sign in through the company's provider."`
	Demo        bool       `json:"demo"`
	// IndependentBoundaryProven is false while approvals share the core's process.
	IndependentBoundaryProven bool `json:"independent_boundary_proven"`
}

// Status is an operator's view of a running server.
type Status struct {
	Release        string            `json:"release"`
	Database       string            `json:"database" enum:"sqlite,postgres"`
	Durability     map[string]string `json:"durability" doc:"Read from a live connection that commits."`
	PolicyRevision string            `json:"policy_revision"`
	LogPosition    int64             `json:"log_position"`
	SearchBacklog  int64             `json:"search_backlog" doc:"Log entries that search scans because they are not indexed yet."`
	PurgeBacklog   int64             `json:"purge_backlog" doc:"Deletions whose payloads are not erased yet."`
	Sockets        int               `json:"sockets"`
}
