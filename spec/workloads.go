package spec

import (
	"net/http"
	"time"
)

// WorkloadRole is the one job that a workload's key is good for.
type WorkloadRole string

// The roles.
const (
	RolePartnerGateway WorkloadRole = "partner-gateway"
	RoleA2AGateway     WorkloadRole = "a2a-gateway"
	RoleScanner        WorkloadRole = "scanner"
	RoleEnclave        WorkloadRole = "enclave"
	RoleWitness        WorkloadRole = "witness"
	RoleEffectWorker   WorkloadRole = "effect-worker"
)

// WorkloadRoles lists the roles.
var WorkloadRoles = []WorkloadRole{RolePartnerGateway, RoleA2AGateway, RoleScanner, RoleEnclave, RoleWitness, RoleEffectWorker}

// WorkloadPath starts the path of every endpoint that workloads call.
const WorkloadPath = "/v1/workload/"

// Workload is a process that serves the domain in one role, and has no database.
type Workload struct {
	ID string `json:"workload_id"`
	NewWorkload
	Child        bool      `json:"child" doc:"The server started it, with a key that ends with the server's process."`
	RegisteredAt time.Time `json:"registered_at"`
	RevokedAt    time.Time `json:"revoked_at,omitzero"`
}

// NewWorkload gives a key a role.
type NewWorkload struct {
	Role       WorkloadRole `json:"role" enum:"partner-gateway,a2a-gateway,scanner,enclave,witness,effect-worker"`
	Name       string       `json:"name" doc:"Where it runs, for the administrators."`
	Thumbprint string       `json:"thumbprint" doc:"Of its P-256 key (RFC 7638)."`
}

// WorkloadList is every workload, revoked ones too.
type WorkloadList struct {
	Workloads []Workload `json:"workloads"`
}

// WorkloadCredential is all that a workload is given: its key, and where the core is.
type WorkloadCredential struct {
	Role       WorkloadRole `json:"role"`
	URL        string       `json:"url"`
	Origin     string       `json:"origin"`
	Domain     string       `json:"domain"`
	Keys       Keyring      `json:"keys"`
	PrivateKey []byte       `json:"private_key"`
}

// ChildBrief is the line that a server writes to the stdin of a role that it starts.
type ChildBrief struct {
	WorkloadCredential
	// Flags add to the role's command line, and override nothing that is on it.
	Flags []string `json:"flags,omitzero"`
}

// A child tells the server how its start went with a line on stdout.
const (
	ChildReady  = "ready"
	ChildFailed = "failed: " // and then the cause
)

// The endpoints with which administrators manage workloads.
var (
	ListWorkloads    = Endpoint[Empty, WorkloadList]{http.MethodGet, "/v1/admin/workloads", "listWorkloads", "List the workloads", AuthToken}
	RegisterWorkload = Endpoint[WithBody[NewWorkload], Workload]{http.MethodPost, "/v1/admin/workloads", "registerWorkload", "Give a key a role; needs approval", AuthToken}
	RevokeWorkload   = Endpoint[ByID, Empty]{http.MethodDelete, "/v1/admin/workloads/{id}", "revokeWorkload", "End a workload's access; needs approval", AuthToken}
)
