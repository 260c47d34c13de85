// Package policy is the only source of "yes". It asks Cedar, and treats any
// diagnostic as a denial.
package policy

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/schema/resolved"
	lru "github.com/hashicorp/golang-lru/v2"

	"parley/spec"
)

const maxRemembered = 20_000

// Engine decides requests under one fixed set of policies.
type Engine struct {
	domain           string
	schema           *resolved.Schema
	permits, forbids cedar.PolicyMap
	list             spec.PolicyList
	remembered       *lru.Cache[Request, Decision]
	failing          atomic.Pointer[string]
}

// Decision is an answer and the policies that gave it.
type Decision struct {
	Allowed  bool
	Policies []string
	// Reason tells the person why they were refused.
	Reason string
	// Undecided means that the refusal is for want of an answer: a policy could not be evaluated.
	Undecided bool
}

// Failing returns the policy that last could not be evaluated, or "" if there has been none.
func (e *Engine) Failing() string { return *cmp.Or(e.failing.Load(), new("")) }

// Revision identifies the policies in force.
func (e *Engine) Revision() string { return e.list.Revision }

// List returns the policies in force.
func (e *Engine) List() spec.PolicyList { return e.list }

// Decide answers a request.
func (e *Engine) Decide(request Request) Decision {
	decision, ok := e.remembered.Get(request)
	if !ok {
		decision = e.evaluate(request)
		e.remembered.Add(request, decision)
	}
	return decision
}

func (e *Engine) evaluate(request Request) Decision {
	if _, known := e.schema.Actions[request.Action.uid()]; !known {
		return Decision{Reason: "The policy schema has no such action."}
	}
	forbidding, failure := e.matching(e.forbids, request, true)
	if failure != nil {
		return *failure
	}
	if len(forbidding) > 0 {
		return Decision{Policies: forbidding, Reason: e.reasons(func(p spec.PolicyText) bool { return slices.Contains(forbidding, p.ID) })}
	}
	permitting, failure := e.matching(e.permits, request, false)
	if failure != nil {
		return *failure
	}
	if len(permitting) > 0 {
		return Decision{Allowed: true, Policies: permitting}
	}
	return Decision{Reason: e.reasons(func(p spec.PolicyText) bool { return names(e.permits[cedar.PolicyID(p.ID)], request.Action) })}
}

// matching returns the policies that apply. Cedar skips one that fails, which
// for a forbid would mean allow, so a failure comes back as a denial.
func (e *Engine) matching(policies cedar.PolicyMap, request Request, withHarness bool) (ids []string, failure *Decision) {
	entities, cedarRequest := request.cedar(e.domain, withHarness)
	_, diagnostic := cedar.Authorize(policies, entities, cedarRequest)
	if len(diagnostic.Errors) > 0 {
		id := string(diagnostic.Errors[0].PolicyID)
		e.failing.Store(&id)
		return nil, &Decision{Undecided: true, Policies: []string{id}, Reason: "The policy " + id + " could not be evaluated; tell your administrator."}
	}
	for _, reason := range diagnostic.Reasons {
		ids = append(ids, string(reason.PolicyID))
	}
	slices.Sort(ids)
	return ids, nil
}

func (e *Engine) reasons(include func(spec.PolicyText) bool) string {
	var reasons []string
	for _, policy := range e.list.Policies {
		if include(policy) {
			reasons = append(reasons, policy.Reason)
		}
	}
	return strings.Join(reasons, " ")
}

// names reports whether the policy's scope lists the action.
func names(policy *cedar.Policy, action Action) bool {
	if policy == nil {
		return false
	}
	var actions []types.EntityUID
	switch scope := policy.AST().Action.(type) {
	case ast.ScopeTypeEq:
		actions = append(actions, scope.Entity)
	case ast.ScopeTypeInSet:
		actions = scope.Entities
	}
	return slices.Contains(actions, action.uid())
}
