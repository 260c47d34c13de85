package tasks_test

import (
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func (m member) standing(agent member) spec.TaskGrant {
	for _, grant := range do(m, spec.ListTaskGrants, spec.Empty{}).Grants {
		if grant.Holder == agent.Identity().Agent.PersonID {
			return grant
		}
	}
	return spec.TaskGrant{}
}

func aOneUseGrantIsUsedOnce(f firm) {
	agent := f.alice.newAgent()
	j := f.alice.assign(agent, spec.TaskTerms{Budget: spec.Usage{Tokens: 500}})
	answers := make([]spec.TaskAuthorization, 4)
	var attempts []func() error
	for i := range answers {
		attempts = append(attempts, func() (err error) {
			answers[i], err = sdk.Call(f.Context(), agent.Client, spec.AuthorizeTask, new(j.named()))
			return err
		})
	}
	require.Equal(f, make([]error, 4), rig.Race(attempts...))
	require.Equal(f, []any{true, int64(500), answers[0], answers[0]}, []any{answers[0].Authorized, answers[0].Allowance.Tokens, answers[1], answers[3]})
	uses := 0
	for _, record := range rig.MustAudit(f, f.alice.Client, "task.authorize") {
		if record.Details["task"] == string(j.id) {
			uses++
		}
	}
	require.Equal(f, 1, uses)
}

func aStandingGrantHasABudget(f firm) {
	manager, worker, _ := f.staff(spec.AssignmentScope{})
	f.bob.grant(worker, spec.TaskGrantTerms{Process: true, Budget: spec.Budget{Turns: 1, TurnTokens: 800}})
	j := manager.assign(worker, spec.TaskTerms{})
	worker.start(j, 1)
	require.EqualValues(f, 800, f.bob.standing(worker).Used.Tokens, "the whole allowance is reserved")
	done := sdk.NewSubmission(spec.TaskComplete, spec.Refs{Target: j.event}, result(1, "Done"))
	done.Provenance = &spec.Provenance{Assurance: spec.Sandboxed, Used: spec.Usage{Tokens: 120}}
	rig.MustSubmit(f, worker.Client, j.room, done)
	require.EqualValues(f, []int64{1, 120}, []int64{f.bob.standing(worker).Uses, f.bob.standing(worker).Used.Tokens})
	require.Contains(f, do(worker, spec.AuthorizeTask, manager.assign(worker, spec.TaskTerms{}).named()).Explanation, "used up")
}

func onlyTheOwnerWidensAnAllowance(f firm) {
	agent, vast := f.bob.newAgent(), spec.TaskTerms{Budget: spec.Usage{Tokens: 1e11, SpendMicros: 1e11}}
	allowance := func(j job) spec.Usage { return do(agent, spec.AuthorizeTask, j.named()).Allowance }
	usual := allowance(f.bob.assign(agent, spec.TaskTerms{}))
	require.Equal(f, vast.Budget, allowance(f.bob.assign(agent, vast)))

	accepted, handed := f.alice.assign(agent, vast), f.alice.assign(f.bob, vast)
	f.bob.must(accepted, spec.TaskAccept, plain)
	f.bob.must(handed, spec.TaskAccept, plain)
	f.bob.must(handed, spec.TaskHandOff, spec.TaskReport{To: agent.address})
	require.Equal(f, usual, allowance(accepted))
	f.bob.grant(agent, spec.TaskGrantTerms{Process: true, Budget: spec.Budget{TurnTokens: 700}})
	require.EqualValues(f, 700, allowance(handed).Tokens)
}

func aBacklogWaitsForTheBudgetAndGivesItBack(f firm) {
	manager, worker, _ := f.staff(spec.AssignmentScope{})
	f.bob.grant(worker, spec.TaskGrantTerms{Process: true, Budget: spec.Budget{Tokens: 1000, TurnTokens: 500}})
	started, queued, waiting := manager.assign(worker, spec.TaskTerms{}), manager.assign(worker, spec.TaskTerms{}), manager.assign(worker, spec.TaskTerms{})
	worker.start(started, 1)
	require.True(f, do(worker, spec.AuthorizeTask, queued.named()).Authorized)
	require.Positive(f, do(worker, spec.AuthorizeTask, waiting.named()).RetryAfterMS, "nothing has been spent, so its owner is not asked")

	manager.must(queued, spec.TaskCancel, plain)
	require.EqualValues(f, 500, f.bob.standing(worker).Used.Tokens)
	require.True(f, do(worker, spec.AuthorizeTask, waiting.named()).Authorized)
	f.bob.must(started, spec.TaskDecline, plain)
	f.bob.reads(started)
	require.EqualValues(f, 1000, f.bob.standing(worker).Used.Tokens, "what an attempt has used is unknown until its harness says")
}

func questionsDoNotRunAnAgentWithoutEnd(f firm) {
	manager, worker, _ := f.staff(spec.AssignmentScope{})
	f.bob.grant(worker, spec.TaskGrantTerms{Process: true, Budget: spec.Budget{Turns: 1}})
	j := manager.assign(worker, spec.TaskTerms{})
	_, err := worker.receive(j)
	require.NoError(f, err)
	for fence := int64(1); fence <= spec.MaxTaskStarts; fence++ {
		worker.must(j, spec.TaskStart, spec.TaskReport{Fence: fence})
		require.True(f, do(worker, spec.AuthorizeTask, j.named()).Authorized)
		worker.must(j, spec.TaskAsk, result(fence, "And then?"))
		manager.must(j, spec.TaskReply, result(0, "Go on"))
	}
	worker.cannot(j, spec.TaskStart, spec.TaskReport{Fence: spec.MaxTaskStarts + 1}, spec.Forbidden, "authorised again")
	require.Contains(f, do(worker, spec.AuthorizeTask, j.named()).Explanation, "used up")
	worker.must(j, spec.TaskHold, plain)
	f.bob.must(j, spec.TaskAccept, plain)
	worker.start(j, spec.MaxTaskStarts+1)
}
