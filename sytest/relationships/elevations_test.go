package relationships_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestElevations(t *testing.T) {
	eachCompany(t, map[string]func(*testing.T, *company){
		"self, duplicate and a manager's approval fail":   whoCannotApprove,
		"exact action, resource and device":               elevationIsExact,
		"a use is counted only with its effect":           useIsCountedWithItsEffect,
		"policy is the only source of yes":                policyStillDecides,
		"every use is authorised again":                   everyUseIsAuthorisedAgain,
		"revocation affects the next decision":            revocationAffectsTheNextDecision,
		"break-glass is short, told, single and reviewed": breakingTheGlass,
		"racing approvals issue one grant":                racingApprovals,
		"racing uses stay within the budget":              racingUses,
		"what would outlast an elevation cannot be lent":  whatCannotBeLent,
		"the command line":                                elevationsFromTheCommandLine,
	})
}

var readingAudit = spec.Right{Action: "audit.read"}

func (p person) asks(t *testing.T, uses int64, rights ...spec.Right) spec.Elevation {
	t.Helper()
	return must(p.RequestElevation(t.Context(), spec.NewElevation{Rights: rights, Reason: "Incident 42", MaxUses: uses}))(t)
}

func (p person) lends(t *testing.T, e spec.Elevation) spec.Elevation {
	t.Helper()
	return must(p.ApproveElevation(t.Context(), e))(t)
}

func (p person) sees(t *testing.T, e spec.Elevation) spec.Elevation {
	t.Helper()
	return rig.MustCall(t, p.Client, spec.GetElevation, &spec.ByID{ID: string(e.ElevationID)})
}

func (p person) readsAudit(t *testing.T) error {
	return failure(sdk.Call(t.Context(), p.Client, spec.ReadAudit, nil))
}

func (p person) offboards(t *testing.T, other person) error {
	return failure(sdk.Call(t.Context(), p.Client, spec.Offboard, &spec.OfPerson{Person: other.handle}))
}

func (p person) submits(t *testing.T, room spec.RoomID, submission spec.Submission) error {
	return failure(sdk.Call(t.Context(), p.Client, spec.Submit, &spec.ToRoom[spec.Submission]{Room: room, Body: submission}))
}

func about(eventType spec.EventType, subject person, content any) spec.Submission {
	return sdk.NewSubmission(eventType, spec.Refs{Subject: subject.Identity().Person}, content)
}

func whoCannotApprove(t *testing.T, c *company) {
	ctx, boss, worker, leaver := t.Context(), c.hire(t), c.hire(t), c.hire(t)
	worker.accepts(t, boss.proposes(t, worker))
	e := must(c.auditor.RequestElevation(ctx, spec.NewElevation{Beneficiary: worker.handle, Harness: worker.Identity().Harness, Rights: []spec.Right{readingAudit}, Reason: "Cover"}))(t)
	rig.MustBeRefused(t, "its beneficiary", failure(worker.ApproveElevation(ctx, e)), spec.Forbidden, "benefit from")
	rig.MustBeRefused(t, "its requester", failure(c.auditor.ApproveElevation(ctx, e)), spec.Forbidden, "asked for")
	rig.MustBeRefused(t, "their manager", failure(boss.ApproveElevation(ctx, e)), spec.NotFound, "does not concern you")
	rig.MustBeRefused(t, "no passkey", failure(c.admin.unaided().ApproveElevation(ctx, e)), spec.ApprovalPending, "read the audit log")
	rig.MustBeRefused(t, "a use before approval", worker.readsAudit(t), spec.Forbidden, "audit.read")

	grave := worker.asks(t, 1, spec.Right{Action: "person.offboard", Resource: leaver.handle})
	require.Equal(t, []any{spec.HighImpact, 2}, []any{grave.Risk, grave.Required})
	swapped := grave
	swapped.TransactionDigest = e.TransactionDigest
	rig.MustBeRefused(t, "other terms", failure(c.admin.ApproveElevation(ctx, swapped)), spec.StaleRevision, "digest")
	rig.MustBeRefused(t, "an overseer without the right", failure(c.auditor.ApproveElevation(ctx, grave)), spec.Forbidden, "themselves")
	require.Equal(t, spec.ElevationPending, c.admin.lends(t, grave).State)
	rig.MustBeRefused(t, "the same approver again", failure(c.otherDevice(t, c.admin).ApproveElevation(ctx, grave)), spec.NoChange, "counts once")
	require.Len(t, worker.sees(t, grave).Approvals, 1)
	require.Equal(t, spec.ElevationActive, c.deputy.lends(t, grave).State)
	require.Equal(t, spec.ElevationActive, c.admin.lends(t, e).State)
	require.NoError(t, worker.readsAudit(t))
}

func elevationIsExact(t *testing.T, c *company) {
	owner, helper, pest := c.hire(t), c.hire(t), c.hire(t)
	room, other := rig.MustCreateRoom(t, "quince", owner.Client, helper.Client, pest.Client), rig.MustCreateRoom(t, "other", owner.Client, helper.Client, pest.Client)
	e := helper.asks(t, 5, spec.Right{Action: "member.remove", Resource: string(room)})
	require.Equal(t, []string{"remove a member from #quince"}, owner.sees(t, e).Summaries)
	require.Equal(t, []string{"remove a member from " + string(room)}, c.admin.sees(t, e).Summaries)
	rig.MustBeRefused(t, "an administrator who does not run the room", failure(c.admin.ApproveElevation(t.Context(), e)), spec.Forbidden, "themselves")
	owner.lends(t, e)

	for what, err := range map[string]error{
		"another action": helper.submits(t, room, about(spec.MemberBan, pest, nil)),
		"another room":   helper.submits(t, other, about(spec.MemberRemove, pest, nil)),
		"another device": c.otherDevice(t, helper).submits(t, room, about(spec.MemberRemove, pest, nil)),
		"another person": pest.submits(t, room, about(spec.MemberRemove, helper, nil)),
	} {
		rig.MustBeRefused(t, what, err, spec.Forbidden, "policy does not allow")
	}
	removal := about(spec.MemberRemove, pest, nil)
	require.NoError(t, helper.submits(t, room, removal))
	require.NoError(t, helper.submits(t, room, removal), "a retry")
	require.Len(t, helper.sees(t, e).Used, 1)
	entries := rig.MustCall(t, c.admin.Client, spec.ReadAudit, &spec.AuditQuery{Person: helper.Identity().Person, Limit: 1}).Entries
	require.Equal(t, []any{e.ElevationID, []string{"elevated-members"}}, []any{entries[0].Decision.Elevation, entries[0].Decision.Policies})
}

func useIsCountedWithItsEffect(t *testing.T, c *company) {
	helper, leaver, bystander := c.hire(t), c.hire(t), c.hire(t)
	e := helper.asks(t, 1, spec.Right{Action: "person.offboard", Resource: leaver.handle})
	c.deputy.lends(t, c.admin.lends(t, e))
	rig.MustBeRefused(t, "someone else", helper.offboards(t, bystander), spec.Forbidden, "person.offboard")
	rig.MustBeRefused(t, "waiting for a passkey", helper.unaided().offboards(t, leaver), spec.ApprovalPending, "Offboard")
	require.Zero(t, helper.sees(t, e).Uses)
	require.NoError(t, helper.offboards(t, leaver))
	require.Equal(t, spec.ElevationUsedUp, helper.sees(t, e).State)
	require.Equal(t, spec.Revoked, spec.CodeOf(failure(sdk.Call(t.Context(), leaver.Client, spec.GetSelf, nil))))

	room := rig.MustCreateRoom(t, "room", bystander.Client, helper.Client)
	e = bystander.lends(t, helper.asks(t, 1, spec.Right{Action: "room.unarchive", Resource: string(room)}))
	require.Equal(t, spec.NoChange, spec.CodeOf(helper.submits(t, room, sdk.NewSubmission(spec.RoomUnarchive, spec.Refs{}, nil))))
	require.Zero(t, helper.sees(t, e).Uses)
}

func policyStillDecides(t *testing.T, c *company) {
	owner, helper := c.hire(t), c.hire(t)
	for name, allowed := range map[string]bool{"records": false, "notes": true} {
		room := rig.MustCreateRoom(t, name, owner.Client, helper.Client)
		e := owner.lends(t, helper.asks(t, 1, spec.Right{Action: "room.archive", Resource: string(room)}))
		if err := helper.submits(t, room, sdk.NewSubmission(spec.RoomArchive, spec.Refs{}, nil)); !allowed {
			rig.MustBeRefused(t, "what a policy forbids", err, spec.Forbidden, "keep-records")
		}
		require.Equal(t, allowed, helper.sees(t, e).Uses == 1, name)
	}
}

func everyUseIsAuthorisedAgain(t *testing.T, c *company) {
	owner, moderator, helper, first, second := c.hire(t), c.hire(t), c.hire(t), c.hire(t), c.hire(t)
	room := rig.MustCreateRoom(t, "room", owner.Client, moderator.Client, helper.Client, first.Client, second.Client)
	require.NoError(t, owner.submits(t, room, about(spec.MemberRole, moderator, spec.RoleContent{Role: spec.RoleModerator})))
	moderator.lends(t, helper.asks(t, 5, spec.Right{Action: "member.remove", Resource: string(room)}))
	rig.MustBeRefused(t, "more than its approver could do", helper.submits(t, room, about(spec.MemberRemove, owner, nil)), spec.Forbidden, "approvers could do")
	require.NoError(t, helper.submits(t, room, about(spec.MemberRemove, first, nil)))
	require.NoError(t, owner.submits(t, room, about(spec.MemberRole, moderator, spec.RoleContent{Role: spec.RoleMember})))
	rig.MustBeRefused(t, "after its approver was demoted", helper.submits(t, room, about(spec.MemberRemove, second, nil)), spec.Forbidden, "approvers could do")
}

func revocationAffectsTheNextDecision(t *testing.T, c *company) {
	for what, end := range map[string]func(lender, helper person, e spec.Elevation){
		"revoking it": func(lender, _ person, e spec.Elevation) {
			rig.MustCall(t, lender.unaided().Client, spec.RevokeElevation, &spec.ByID{ID: string(e.ElevationID)})
		},
		"offboarding its approver":    func(lender, _ person, _ spec.Elevation) { require.NoError(t, c.admin.offboards(t, lender)) },
		"offboarding its beneficiary": func(_, helper person, _ spec.Elevation) { require.NoError(t, c.admin.offboards(t, helper)) },
		"revoking its device": func(_, helper person, _ spec.Elevation) {
			rig.MustCall(t, c.admin.Client, spec.RevokeHarness, &spec.ByID{ID: string(helper.Identity().Harness)})
		},
	} {
		lender, helper := c.hire(t), c.hire(t)
		c.appoint(t, lender, spec.Auditor)
		e := lender.lends(t, helper.asks(t, 5, readingAudit))
		require.NoError(t, helper.readsAudit(t), what)
		end(lender, helper, e)
		require.Contains(t, []spec.Code{spec.Forbidden, spec.Revoked}, spec.CodeOf(helper.readsAudit(t)), what)
		after := c.admin.sees(t, e)
		require.Equal(t, []any{spec.ElevationRevoked, int64(1)}, []any{after.State, after.Uses}, what)
	}
}

func breakingTheGlass(t *testing.T, c *company) {
	ctx, helper := t.Context(), c.hire(t)
	request := spec.NewElevation{Risk: spec.BreakGlass, Rights: []spec.Right{{Action: "server.inspect"}}, Reason: "Outage", MaxUses: 5, ExpiresAt: time.Now().Add(2 * time.Hour)}
	rig.MustBeRefused(t, "two hours", failure(helper.RequestElevation(ctx, request)), spec.InvalidRequest, "within an hour")
	request.ExpiresAt = time.Time{}
	e, spare := must(helper.RequestElevation(ctx, request))(t), must(helper.RequestElevation(ctx, request))(t)
	require.Equal(t, spec.ElevationPending, c.auditor.lends(t, e).State)

	onlooker := c.MustDial(t)
	require.NoError(t, onlooker.Hello(c.deputy.Client, spec.Hello{Sync: true, Since: spec.CursorNow}))
	for frame := (spec.ServerFrame{}); frame.Sync == nil; {
		frame = must(onlooker.Read())(t)
	}
	require.True(t, c.admin.lends(t, e).NeedsReview)
	for frame := (spec.ServerFrame{}); !frame.Elevations; {
		frame = must(onlooker.Read())(t)
	}
	require.Len(t, c.recorded(t, "elevation.break_glass", string(e.ElevationID)), 1)
	rig.MustCall(t, helper.Client, spec.GetStatus, nil)

	review := func(by person) error {
		return failure(sdk.Call(ctx, by.Client, spec.ReviewElevation, &spec.ToElevation[spec.ElevationVerdict]{ID: e.ElevationID, Body: spec.ElevationVerdict{Justified: true, Note: "It was down"}}))
	}
	rig.MustBeRefused(t, "a review while it is in force", review(c.deputy), spec.Conflict, "in force")
	rig.MustCall(t, helper.Client, spec.RevokeElevation, &spec.ByID{ID: string(e.ElevationID)})
	rig.MustBeRefused(t, "another", failure(helper.RequestElevation(ctx, request)), spec.Conflict, "cannot be renewed")
	rig.MustBeRefused(t, "one that was kept in reserve", failure(c.admin.ApproveElevation(ctx, spare)), spec.Conflict, "cannot be renewed")
	rig.MustBeRefused(t, "its beneficiary's review", review(helper), spec.Forbidden, "benefit from")
	require.True(t, slices.ContainsFunc(rig.MustCall(t, c.deputy.Client, spec.ListElevations, &spec.ElevationQuery{Open: true}).Elevations, func(listed spec.Elevation) bool {
		return listed.ElevationID == e.ElevationID && slices.Contains(listed.May, "review")
	}))
	require.NoError(t, review(c.deputy))
	rig.MustBeRefused(t, "a second review", review(c.admin), spec.Conflict, "has been reviewed")
	must(helper.RequestElevation(ctx, request))(t)
}

func racingApprovals(t *testing.T, c *company) {
	ctx, helper := t.Context(), c.hire(t)
	for range races {
		e := must(helper.RequestElevation(ctx, spec.NewElevation{Rights: []spec.Right{readingAudit}, Reason: "Race", Approvals: 2}))(t)
		var approvals []func() error
		for _, approver := range []person{c.admin, c.deputy, c.auditor} {
			approver.approves(t, failure(approver.unaided().ApproveElevation(ctx, e)))
			for _, through := range []person{approver, c.elsewhere(approver)} {
				approvals = append(approvals, func() error { return failure(through.ApproveElevation(ctx, e)) })
			}
		}
		outcomes := rig.Race(approvals...)
		require.Equal(t, 2, winners(outcomes), outcomes)
		require.Len(t, helper.sees(t, e).Approvals, 2)
		require.Len(t, c.recorded(t, "elevation.grant", string(e.ElevationID)), 1)
	}
}

func racingUses(t *testing.T, c *company) {
	helper := c.hire(t)
	for _, budget := range []int64{1, 3} {
		e := c.admin.lends(t, helper.asks(t, budget, readingAudit))
		here, there := func() error { return helper.readsAudit(t) }, func() error { return c.elsewhere(helper).readsAudit(t) }
		outcomes := rig.Race(slices.Repeat([]func() error{here, there}, races)...)
		require.EqualValues(t, budget, winners(outcomes), outcomes)
		require.Len(t, helper.sees(t, e).Used, int(budget))
	}
}

func whatCannotBeLent(t *testing.T, c *company) {
	ctx, helper := t.Context(), c.hire(t)
	ask := func(p person, risk spec.Risk, right spec.Right) error {
		return failure(p.RequestElevation(ctx, spec.NewElevation{Rights: []spec.Right{right}, Risk: risk, Reason: "Why not"}))
	}
	for _, action := range []string{"person.set_roles", "person.recover", "legal.export", "room.read", "organization.relationship.admin_revoke"} {
		rig.MustBeRefused(t, action, ask(helper, spec.BreakGlass, spec.Right{Action: action}), spec.InvalidRequest, "no elevation can lend")
	}
	hidden := spec.Right{Action: "room.archive", Resource: string(rig.MustCreateRoom(t, "hidden", c.admin.Client))}
	rig.MustBeRefused(t, "a room that they are not in", ask(helper, "", hidden), spec.NotFound, "not in it")
	rig.MustBeRefused(t, "an agent", ask(c.agentOf(t, helper, "eager"), "", readingAudit), spec.Forbidden, "An agent only")
	rig.MustBeRefused(t, "too low a risk", ask(helper, spec.Ordinary, spec.Right{Action: "agent.stop_all"}), spec.InvalidRequest, "high impact")
	require.NoError(t, ask(helper, "", spec.Right{Action: "agent.stop_all"}))
}

func elevationsFromTheCommandLine(t *testing.T, c *company) {
	rig.MustCreateRoom(t, "lobby", c.deputy.Client, c.officer.Client, c.auditor.Client)
	id := string(rig.MustShow[spec.Elevation](t, c.Server, "officer", "elevation", "request", "member.ban=Lobby", "--reason", "Spam", "--expires", "1h").ElevationID)
	require.Regexp(t, id+` +pending +ordinary +@officer +ban someone from #lobby .*approve`, c.MustCLI(t, "deputy", "elevation", "list"))
	c.MustCLI(t, "deputy", "elevation", "approve", id)
	c.MustCLI(t, "officer", "room", "ban", "lobby", "auditor")
	require.Regexp(t, `(?s)used_up.*member\.ban on r_`, c.MustCLI(t, "officer", "elevation", "show", id))
}
