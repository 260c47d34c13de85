package relationships_test

import (
	"net/http"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestRelationships(t *testing.T) {
	eachCompany(t, map[string]func(*testing.T, *company){
		"a proposal is strict, created once and not enumerable": proposalIsStrict,
		"only the exact owner consents, with their passkey":     onlyTheOwnerConsents,
		"a stale revision or a reused approval changes nothing": staleAndReused,
		"either end leaves": eitherEndLeaves,
		"nobody holds exceptions or revocation by default": nobodyByDefault,
		"an exception is consumed once":                    exceptionIsConsumedOnce,
		"administrative revocation":                        administrativeRevocation,
		"losing access ends edges":                         losingAccessEndsEdges,
		"an edge gives no right":                           edgeGivesNoRight,
		"activation races revocation":                      activationRacesRevocation,
		"renewal races revocation":                         renewalRacesRevocation,
		"the command line":                                 relationshipsFromTheCommandLine,
	})
}

func (p person) proposes(t *testing.T, subordinate person) spec.Relationship {
	t.Helper()
	return must(p.Propose(t.Context(), spec.Proposal{Subordinate: subordinate.handle, RelationshipTerms: spec.RelationshipTerms{MayAssign: &spec.AssignmentScope{}}}))(t)
}

func (p person) accepts(t *testing.T, proposal spec.Relationship) spec.Relationship {
	t.Helper()
	return must(p.Accept(t.Context(), proposal))(t)
}

func (p person) reads(t *testing.T, r spec.Relationship) spec.Relationship {
	t.Helper()
	return rig.MustCall(t, p.Client, spec.GetRelationship, &spec.OfRelationship{ID: r.RelationshipID})
}

func proposalIsStrict(t *testing.T, c *company) {
	boss, worker, stranger := c.hire(t), c.hire(t), c.hire(t)
	post := func(body string) rig.Response {
		return rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, boss.Client, http.MethodPost, c.URL+"/v1/relationships", body))
	}
	start := `{"key": "k", "subordinate": "` + worker.handle + `"`
	first := post(start + `}`)
	require.Equal(t, http.StatusCreated, first.Status, first.Body)
	require.Equal(t, "no-store", first.Header.Get("Cache-Control"))
	require.JSONEq(t, first.Body, post(start+`}`).Body)
	rig.MustBeRefused(t, "the key with other terms", post(start+`, "kind": "administers"}`).Refusal(), spec.IdempotencyConflict, "another proposal")
	rig.MustBeRefused(t, "a claim to be verified", post(start+`, "verified": true}`).Refusal(), spec.InvalidRequest, "verified")
	rig.MustBeRefused(t, "proposing for someone else", post(start+`, "administrator": "admin"}`).Refusal(), spec.Forbidden, "their own")
	rig.MustBeRefused(t, "a misspelt agent", post(start+`, "administrator": "`+boss.handle+`/typo"}`).Refusal(), spec.NotFound, "spelling")

	var proposal spec.Relationship
	require.NoError(t, json.Unmarshal([]byte(first.Body), &proposal))
	require.Equal(t, spec.TransactionHash(proposal.Transaction), proposal.TransactionDigest)
	require.Equal(t, spec.RelationshipProposed, worker.reads(t, proposal).State)
	read := func(id spec.RelationshipID) error {
		return failure(sdk.Call(t.Context(), stranger.Client, spec.GetRelationship, &spec.OfRelationship{ID: id}))
	}
	rig.MustBeRefused(t, "a stranger's read", read(proposal.RelationshipID), spec.NotFound, "no such relationship")
	require.Equal(t, read(spec.NewRelationshipID("localhost")), read(proposal.RelationshipID))
	require.Empty(t, must(stranger.Relationships(t.Context()))(t))
}

func onlyTheOwnerConsents(t *testing.T, c *company) {
	ctx, boss, owner := t.Context(), c.hire(t), c.hire(t)
	planner, agent, sibling := c.agentOf(t, boss, "planner"), c.agentOf(t, owner, "reviewer"), c.agentOf(t, owner, "sibling")
	proposal := must(boss.Propose(ctx, spec.Proposal{Administrator: planner.handle, Subordinate: agent.handle}))(t)

	rig.MustBeRefused(t, "the proposer", failure(boss.Accept(ctx, proposal)), spec.Forbidden, "only "+owner.handle)
	rig.MustBeRefused(t, "the agent itself", failure(agent.Accept(ctx, proposal)), spec.Forbidden, "An agent only")
	rig.MustBeRefused(t, "an administrator", failure(c.admin.Accept(ctx, proposal)), spec.NotFound, "no part in it")
	require.Len(t, must(agent.Relationships(ctx))(t), 1)
	require.Empty(t, must(sibling.Relationships(ctx))(t))

	page := pageOf(t, failure(owner.unaided().Accept(ctx, proposal)))
	require.Equal(t, spec.Forbidden, spec.CodeOf(failure(boss.passkey.Approve(ctx, page))))
	require.Equal(t, proposal, owner.reads(t, proposal))

	active := owner.accepts(t, proposal)
	require.Equal(t, []any{spec.RelationshipActive, spec.ByConsent}, []any{active.State, active.Basis})
	consent := c.recorded(t, "organization.relationship.accept", string(active.RelationshipID))
	require.Len(t, consent, 1)
	require.Contains(t, c.recorded(t, "organization.relationship.active", string(active.RelationshipID))[0].Details["intent"], consent[0].Details["approval"])
}

func staleAndReused(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	replaced := boss.proposes(t, worker)
	worker.approves(t, failure(worker.unaided().Accept(ctx, replaced)))
	proposal := boss.proposes(t, worker)
	rig.MustBeRefused(t, "what was replaced after its approval", failure(worker.Accept(ctx, replaced)), spec.StaleRevision, "A newer proposal")
	rig.MustBeRefused(t, "its approval, for the new one", failure(worker.unaided().Accept(ctx, proposal)), spec.ApprovalPending, "passkey")
	for what, spoil := range map[string]func(*spec.Relationship){
		"digest":    func(r *spec.Relationship) { r.TransactionDigest = replaced.TransactionDigest },
		"revision":  func(r *spec.Relationship) { r.Revision-- },
		"lifecycle": func(r *spec.Relationship) { r.LifecycleRevision++ },
	} {
		spoiled := proposal
		spoil(&spoiled)
		rig.MustBeRefused(t, "another "+what, failure(worker.Accept(ctx, spoiled)), spec.StaleRevision, "read it again")
	}
	require.Equal(t, proposal, worker.reads(t, proposal))

	active := worker.accepts(t, proposal)
	rig.MustBeRefused(t, "accepting again", failure(worker.Accept(ctx, proposal)), spec.StaleRevision, "used up")
	rig.MustBeRefused(t, "a withdrawal that comes too late", failure(boss.EndRelationship(ctx, proposal, "")), spec.StaleRevision, "active now")
	require.Equal(t, active, worker.reads(t, active))

	stolen := c.otherDevice(t, boss)
	renewal := stolen.proposes(t, worker)
	rig.MustCall(t, boss.Client, spec.RevokeHarness, &spec.ByID{ID: string(stolen.Identity().Harness)})
	rig.MustBeRefused(t, "what a revoked device proposed", failure(worker.Accept(ctx, renewal)), spec.StaleRevision, "revoked")
}

func eitherEndLeaves(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	for _, leaver := range []person{worker, boss} {
		active := worker.accepts(t, boss.proposes(t, worker))
		require.Equal(t, spec.RelationshipRejected, must(leaver.EndRelationship(ctx, boss.proposes(t, worker), ""))(t).State)
		require.Equal(t, active, worker.reads(t, active))

		renewal := boss.proposes(t, worker)
		left := must(leaver.unaided().EndRelationship(ctx, active, "Moving on"))(t)
		require.Equal(t, []any{spec.RelationshipRevoked, leaver.handle + "@localhost ended it. Moving on"}, []any{left.State, left.Ending})
		rig.MustBeRefused(t, "its renewal", failure(worker.Accept(ctx, renewal)), spec.StaleRevision, "revoked")
	}
}

func (p person) excepts(t *testing.T, r spec.Relationship) (spec.PolicyException, error) {
	return sdk.Call(t.Context(), p.Client, spec.RecordPolicyException, &spec.ToRelationship[spec.NewPolicyException]{
		ID: r.RelationshipID, Body: spec.NewPolicyException{ExpectedRelationship: r.ExpectedRelationship, Reason: "On leave"},
	})
}

func (p person) activates(t *testing.T, r spec.Relationship, x spec.PolicyException) error {
	return failure(sdk.Call(t.Context(), p.Client, spec.UsePolicyException, &spec.ToRelationship[spec.ExceptionUse]{
		ID: r.RelationshipID, Body: spec.ExceptionUse{ExceptionID: x.ExceptionID, ExpectedRelationship: r.ExpectedRelationship},
	}))
}

func nobodyByDefault(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	proposal := boss.proposes(t, worker)
	for _, other := range []person{c.admin, c.auditor} {
		rig.MustBeRefused(t, "an exception", failure(other.excepts(t, proposal)), spec.Forbidden, "policy_exception")
		rig.MustBeRefused(t, "a revocation", failure(other.EndRelationship(ctx, proposal, "Because")), spec.NotFound, "no part in it")
		rig.MustBeRefused(t, "the whole graph", failure(sdk.Call(ctx, other.Client, spec.GetGraph, &spec.GraphQuery{All: true})), spec.Forbidden, "admin_read")
	}
	require.Contains(t, rig.MustCall(t, c.officer.Client, spec.GetGraph, &spec.GraphQuery{All: true}).Relationships, proposal)
	rig.MustBeRefused(t, "an exception for oneself", failure(c.officer.excepts(t, c.officer.proposes(t, worker))), spec.Forbidden, "part of")
}

func exceptionIsConsumedOnce(t *testing.T, c *company) {
	boss, worker := c.hire(t), c.hire(t)
	proposal, other := boss.proposes(t, worker), worker.proposes(t, boss)
	exception := must(c.officer.excepts(t, proposal))(t)
	require.Equal(t, spec.RelationshipProposed, worker.reads(t, proposal).State)
	rig.MustBeRefused(t, "for another proposal", worker.activates(t, other, exception), spec.NotFound, "no such exception")
	rig.MustBeRefused(t, "by the signer's other device", c.otherDevice(t, c.officer).activates(t, proposal, exception), spec.NotFound, "no part in it")

	lost := c.otherDevice(t, c.officer)
	void := must(lost.excepts(t, proposal))(t)
	rig.MustCall(t, c.officer.Client, spec.RevokeHarness, &spec.ByID{ID: string(lost.Identity().Harness)})
	rig.MustBeRefused(t, "what a revoked device signed", boss.activates(t, proposal, void), spec.Forbidden, "no longer")

	outcomes := rig.Race(func() error { return c.officer.activates(t, proposal, exception) }, func() error { return c.elsewhere(boss).activates(t, proposal, exception) })
	require.Equal(t, 1, winners(outcomes), outcomes)
	rig.MustBeRefused(t, "a second use", boss.activates(t, proposal, exception), spec.Expired, "has been used")
	active := worker.reads(t, proposal)
	require.Equal(t, []any{spec.RelationshipActive, spec.ByException}, []any{active.State, active.Basis})
	must(worker.EndRelationship(t.Context(), active, ""))(t)
}

func administrativeRevocation(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	active := worker.accepts(t, boss.proposes(t, worker))
	rig.MustBeRefused(t, "no reason", failure(c.officer.EndRelationship(ctx, active, "")), spec.InvalidRequest, "reason")
	rig.MustBeRefused(t, "no passkey", failure(c.officer.unaided().EndRelationship(ctx, active, "Reorganised")), spec.ApprovalPending, "not your own")
	require.Equal(t, active, worker.reads(t, active))
	require.Equal(t, spec.RelationshipRevoked, must(c.officer.EndRelationship(ctx, active, "Reorganised"))(t).State)
	require.Equal(t, []string{"officer"}, c.recorded(t, "organization.relationship.admin_revoke", string(active.RelationshipID))[0].Policies)
}

func losingAccessEndsEdges(t *testing.T, c *company) {
	boss := c.hire(t)
	for what, lose := range map[string]func(owner, agent person){
		"offboarding": func(owner, _ person) {
			rig.MustCall(t, c.admin.Client, spec.Offboard, &spec.OfPerson{Person: owner.handle})
		},
		"recovery": func(owner, _ person) {
			must(owner.passkey.Redeem(t.Context(), rig.MustCall(t, c.admin.Client, spec.IssueRecoveryLink, &spec.OfPerson{Person: owner.handle}).URL, spec.NewAccount{}))(t)
		},
		"revoking the agent": func(owner, agent person) {
			rig.MustCall(t, owner.Client, spec.RevokeHarness, &spec.ByID{ID: string(agent.Identity().Harness)})
		},
		"replacing the agent": func(owner, _ person) { c.agentOf(t, owner, "reviewer") },
	} {
		owner := c.hire(t)
		agent := c.agentOf(t, owner, "reviewer")
		ofAgent, ofOwner := owner.accepts(t, boss.proposes(t, agent)), boss.accepts(t, owner.proposes(t, boss))
		lose(owner, agent)
		require.Equal(t, spec.RelationshipRevoked, boss.reads(t, ofAgent).State, what)
		require.Equal(t, what == "offboarding" || what == "recovery", boss.reads(t, ofOwner).State == spec.RelationshipRevoked, what)
		rig.Eventually(t, "the end to be recorded", func() bool {
			return len(c.recorded(t, "organization.relationship.revoked", string(ofAgent.RelationshipID))) == 1
		})
	}
}

func edgeGivesNoRight(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	room, agent := rig.MustCreateRoom(t, "private", worker.Client), c.agentOf(t, worker, "reviewer")
	everything := &spec.AssignmentScope{TaskTypes: []string{"*"}, Resources: []string{"*", string(room)}, Tools: []string{"*"}}
	for _, subordinate := range []person{worker, agent} {
		worker.accepts(t, must(boss.Propose(ctx, spec.Proposal{Subordinate: subordinate.handle, RelationshipTerms: spec.RelationshipTerms{Kind: spec.Administers, MayAssign: everything}}))(t))
	}
	for what, try := range map[string]func(person) error{
		"read their room": func(p person) error {
			return failure(sdk.Call(ctx, p.Client, spec.GetHistory, &spec.HistoryQuery{Room: room}))
		},
		"pause their agent": func(p person) error {
			return failure(sdk.Call(ctx, p.Client, spec.PauseAgent, &spec.ToAgent[spec.Switch]{Agent: "reviewer", Body: spec.Switch{Paused: true}}))
		},
		"revoke their device": func(p person) error {
			return failure(sdk.Call(ctx, p.Client, spec.RevokeHarness, &spec.ByID{ID: string(c.otherDevice(t, worker).Identity().Harness)}))
		},
	} {
		require.Contains(t, []spec.Code{spec.NotFound, spec.Forbidden}, spec.CodeOf(try(boss)), what)
		require.NoError(t, try(worker), what)
	}
}

const races = 6

func activationRacesRevocation(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	for range races {
		proposal := boss.proposes(t, worker)
		worker.approves(t, failure(worker.unaided().Accept(ctx, proposal)))
		outcomes := rig.Race(
			func() error { return failure(worker.unaided().Accept(ctx, proposal)) },
			func() error { return failure(c.elsewhere(worker).Accept(ctx, proposal)) },
			func() error { return failure(c.elsewhere(boss).EndRelationship(ctx, proposal, "")) },
		)
		require.Equal(t, 1, winners(outcomes), outcomes)
		require.Equal(t, outcomes[2] != nil, boss.reads(t, proposal).State == spec.RelationshipActive)
	}
}

func renewalRacesRevocation(t *testing.T, c *company) {
	ctx, boss, worker := t.Context(), c.hire(t), c.hire(t)
	for range races {
		active := worker.accepts(t, boss.proposes(t, worker))
		renewal := boss.proposes(t, worker)
		worker.approves(t, failure(worker.unaided().Accept(ctx, renewal)))
		outcomes := rig.Race(
			func() error { return failure(worker.unaided().Accept(ctx, renewal)) },
			func() error { return failure(c.elsewhere(boss).EndRelationship(ctx, active, "")) },
		)
		want, refusal := []spec.RelationshipState{spec.RelationshipSuperseded, spec.RelationshipActive}, outcomes[1]
		if outcomes[0] != nil {
			want, refusal = []spec.RelationshipState{spec.RelationshipRevoked, spec.RelationshipRevoked}, outcomes[0]
		}
		require.Equal(t, []any{1, spec.StaleRevision}, []any{winners(outcomes), spec.CodeOf(refusal)}, outcomes)
		require.Equal(t, want, []spec.RelationshipState{boss.reads(t, active).State, boss.reads(t, renewal).State})
	}
}

func relationshipsFromTheCommandLine(t *testing.T, c *company) {
	c.agentOf(t, c.deputy, "planner")
	run := func(name string, args ...string) spec.Relationship {
		return rig.MustShow[spec.Relationship](t, c.Server, name, append([]string{"relationship"}, args...)...)
	}
	first := run("deputy", "propose", "@Auditor", "--as", "planner", "--type", "review", "--resource", "repo:api/*", "--spend", "0.50", "--duration", "2h")
	require.Contains(t, c.MustCLI(t, "auditor", "relationship", "accept", string(first.RelationshipID)), "@deputy/planner supervises @auditor")

	renewal := run("deputy", "renew", string(first.RelationshipID), "--concurrent", "3")
	want := *first.MayAssign
	want.MaxConcurrent, want.ExpiresAt = 3, renewal.ExpiresAt
	require.Equal(t, []any{first.RelationshipID, &want, int64(500_000)}, []any{renewal.Renews, renewal.MayAssign, want.MaxSpendMicros})
	exception := run("officer", "except", string(renewal.RelationshipID), "On leave").Exceptions[0]
	run("deputy", "activate", string(renewal.RelationshipID), exception.ExceptionID)
	require.Regexp(t, `active +@deputy/planner +@auditor +review`, c.MustCLI(t, "auditor", "relationship", "list"))
	require.Equal(t, spec.RelationshipRevoked, run("auditor", "revoke", string(renewal.RelationshipID)).State)
}
