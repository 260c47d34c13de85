// Package workloads knows the processes that serve a domain beside its core, such
// as a gateway or a scanner. A workload is a P-256 key with one role. It has no
// token: each of its requests carries a DPoP proof by that key.
package workloads

import (
	"context"
	_ "embed"
	"errors"
	"sync"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the table of workloads.
var Schema = store.Migration{Name: "workloads/1", SQL: schema}

// Service registers and authenticates workloads.
type Service struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Tokens    *tokens.Service

	children sync.Map // of *child, by thumbprint
}

// Caller is an authenticated workload. Only a connection yields one.
type Caller struct{ spec.Workload }

// Record returns the audit record of something that the workload did.
func (c *Caller) Record(action, resource string) spec.AuditRecord {
	return spec.AuditRecord{Action: action, Allowed: true, Resource: resource, Details: map[string]string{"workload": c.ID, "role": string(c.Role)}}
}

const workloadQuery = `SELECT id, role, name, thumbprint, registered_at, revoked_at FROM workloads `

func scan(row store.Row) (w spec.Workload, err error) {
	var registeredMS, revokedMS int64
	err = row.Scan(&w.ID, &w.Role, &w.Name, &w.Thumbprint, &registeredMS, &revokedMS)
	w.RegisteredAt, w.RevokedAt = spec.TimeOf(registeredMS), spec.TimeOf(revokedMS)
	return w, err
}

func newID(domain string) string { return "w_" + spec.RandomName() + ":" + domain }

// Authenticate returns the workload that made a request, and uses up its proof.
// Its row is read each time, so a revocation holds at once.
func (s *Service) Authenticate(ctx context.Context, request tokens.Request) (*Caller, error) {
	if request.Proof == "" {
		return nil, spec.Errorf(spec.Unauthenticated, "send a DPoP proof by a workload's key")
	}
	proof, err := s.Tokens.Verify(ctx, request)
	if err != nil {
		return nil, err
	}
	if known, ok := s.children.Load(proof.Thumbprint); ok {
		child := known.(*child)
		return &child.Caller, child.used.Spend(proof, s.Ledger.Now())
	}
	workload, err := store.One(ctx, s.Ledger.DB(), scan, workloadQuery+`WHERE thumbprint = $1`, proof.Thumbprint)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return nil, spec.Errorf(spec.Unauthenticated, "the key %s is no workload's; an administrator can register it with 'parley workload register'", proof.Thumbprint)
	case err != nil:
		return nil, err
	case !workload.RevokedAt.IsZero():
		return nil, spec.Errorf(spec.Revoked, "the workload %s was revoked", workload.ID)
	}
	return &Caller{workload}, s.Tokens.Spend(ctx, proof)
}

// Deny records that a workload called what is another role's, and returns its refusal.
func (s *Service) Deny(ctx context.Context, caller *Caller, route string, role spec.WorkloadRole) error {
	denial := caller.Record("workload.call", route)
	denial.Allowed, denial.Reason = false, "This is for the role "+string(role)+"."
	return s.Directory.Deny(ctx, denial, identity.Refusal(denial))
}
