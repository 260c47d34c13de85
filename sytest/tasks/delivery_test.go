package tasks_test

import (
	"cmp"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// running returns alice's task for an agent of bob's, which holds the first lease.
func (f firm) running() (member, job) {
	agent := f.bob.newAgent()
	return agent, f.runningOn(agent)
}

func (f firm) runningOn(agent member) job { return f.runningIn("", f.alice, agent) }

func (f firm) runningIn(room spec.RoomID, assigner, agent member) job {
	j := assigner.assignIn(room, spec.Assignment{}, agent)
	f.bob.must(j, spec.TaskAccept, plain)
	agent.start(j, 1)
	return j
}

func eachFactHasOneOwner(f firm) {
	agent, sibling := f.bob.newAgent(), f.bob.newAgent()
	j := f.alice.assignIn(f.alice.found(f.bob, f.carol), spec.Assignment{}, agent)
	f.bob.must(j, spec.TaskAccept, plain)
	f.bob.cannot(j, spec.TaskCustody, plain, spec.Forbidden, "the agent that it is for")
	agent.start(j, 1)
	for _, other := range []member{f.alice, f.bob, f.carol} {
		for _, step := range []spec.EventType{spec.TaskProgress, spec.TaskAsk, spec.TaskComplete, spec.TaskFail} {
			other.cannot(j, step, result(1, "Done"), spec.Forbidden, "only the recipient can")
		}
		other.cannot(j, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Forbidden, "only the recipient can")
		refused(f.T, other.resolve(j, spec.TaskCompleted), spec.Conflict, "processing")
	}
	f.carol.cannot(j, spec.TaskCancel, plain, spec.Forbidden, "its assigner")
	f.alice.cannot(j, spec.TaskDecline, plain, spec.Forbidden, "only bob@localhost can")
	agent.cannot(j, spec.TaskCancel, plain, spec.Forbidden, "its assigner")
	refused(f.T, sibling.report(j, spec.TaskComplete, result(1, "Done")), spec.NotFound, "no such task")
	_, err := f.alice.send(j.room, sdk.NewSubmission(spec.TaskFactEvent, spec.Refs{Target: j.event}, spec.TaskFact{Recipient: agent.address, State: spec.TaskCompleted}))
	refused(f.T, err, spec.InvalidRequest, "cannot be submitted")
	require.False(f, rig.MustAudit(f, f.alice.Client, string(spec.TaskComplete))[0].Allowed, "a wrong actor is on record")

	agent.must(j, spec.TaskComplete, result(1, "Done"))
	agent.cannot(j, spec.TaskComplete, result(1, "Done again"), spec.Conflict, "completed")
}

func aLeaseIsFenced(f firm) {
	agent, j := f.running()
	agent.cannot(j, spec.TaskStart, first, spec.StaleRevision, "next lease has 2")
	agent.cannot(j, spec.TaskProgress, spec.TaskReport{Fence: 2}, spec.StaleRevision, "fence is 2")
	agent.letLapse(j, 1)
	require.Equal(f, spec.TaskLease{Fence: 1}, f.alice.awaitState(j, spec.TaskRetryScheduled).Branches[0].Lease)
	agent.cannot(j, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.StaleRevision, "has ended")
	agent.start(j, 2)
	agent.cannot(j, spec.TaskComplete, result(1, "From the old worker"), spec.StaleRevision, "latest lease has 2")

	agent.letLapse(j, 2)
	f.alice.awaitState(j, spec.TaskRetryScheduled)
	agent.must(j, spec.TaskComplete, result(2, "Late, and nobody else has it"))
	require.Equal(f, []string{"Do it", "Late, and nobody else has it"}, f.alice.reads(j))
}

func racingStartsGetOneLease(f firm) {
	j := f.alice.assign(f.alice, spec.TaskTerms{})
	do(f.alice, spec.OpenTask, j.named())
	other := f.alice.onNewDevice()
	outcomes := rig.Race(func() error { return f.alice.report(j, spec.TaskStart, first) }, func() error { return other.report(j, spec.TaskStart, first) })
	require.Contains(f, outcomes, nil)
	refused(f.T, cmp.Or(outcomes...), spec.StaleRevision, "fence")
	require.Equal(f, 1, count(f.alice.task(j), spec.TaskProcessing))
}

func aKeyIsUsedForOneContent(f firm) {
	agent, j := f.running()
	sent := sdk.NewSubmission(spec.TaskComplete, spec.Refs{Target: j.event}, result(1, "Yes"))
	receipt, err := agent.send(j.room, sent)
	require.NoError(f, err)
	again, err := agent.send(j.room, sent)
	require.Equal(f, []any{nil, receipt.EventID}, []any{err, again.EventID})
	sent.Content = spec.MustEncode(result(1, "No"))
	_, err = agent.send(j.room, sent)
	refused(f.T, err, spec.IdempotencyConflict, "other content")
	task := f.alice.is(j, spec.TaskCompleted)
	require.Equal(f, []any{1, receipt.EventID}, []any{count(task, spec.TaskCompleted), task.Branches[0].Result})
}

func cancellationNeedsTheWorkersWord(f firm) {
	agent, j := f.running()
	f.alice.cannot(j, spec.TaskCancel, spec.TaskReport{Revision: 1}, spec.StaleRevision, "moved on")
	f.alice.must(j, spec.TaskCancel, plain)
	f.alice.is(j, spec.TaskCancelRequested)
	agent.cannot(j, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Conflict, "cancel_requested")
	agent.must(j, spec.TaskFail, first)
	require.Contains(f, timeline(f.alice.is(j, spec.TaskCanceled)), "canceled by "+string(agent.address))

	j = f.runningOn(agent)
	f.alice.must(j, spec.TaskCancel, plain)
	agent.must(j, spec.TaskComplete, result(1, "It was done already"))
	require.NotEmpty(f, f.alice.is(j, spec.TaskTooLate).Branches[0].Result)

	unseen := f.alice.assign(f.bob, spec.TaskTerms{})
	f.alice.must(unseen, spec.TaskCancel, plain)
	require.Contains(f, timeline(f.alice.is(unseen, spec.TaskCanceled)), "canceled by localhost")
	refused(f.T, try(f.bob, spec.OpenTask, unseen.named()), spec.Conflict, "canceled")
}

func cancellationRacesCompletion(f firm) {
	agent := f.bob.newAgent()
	for range 6 {
		j := f.runningOn(agent)
		outcomes := rig.Race(
			func() error { return agent.report(j, spec.TaskComplete, result(1, "Done")) },
			func() error { return f.alice.report(j, spec.TaskCancel, plain) },
		)
		require.NoError(f, outcomes[0])
		if outcomes[1] == nil {
			f.alice.is(j, spec.TaskTooLate)
		} else {
			refused(f.T, outcomes[1], spec.TooLate, "too late")
			f.alice.is(j, spec.TaskCompleted)
		}
		f.alice.cannot(j, spec.TaskCancel, plain, spec.TooLate, "too late")
		require.Equal(f, []string{"Do it", "Done"}, f.alice.reads(j))
	}
}

func anUnknownEffectIsNeverRetriedBlindly(f firm) {
	agent, j := f.running()
	agent.must(j, spec.TaskEffect, effect(spec.TaskEffectPrepared))
	agent.cannot(j, spec.TaskStart, spec.TaskReport{Fence: 2}, spec.Conflict, "effect_prepared")
	agent.letLapse(j, 1)
	f.alice.awaitState(j, spec.TaskEffectUnknown)
	agent.cannot(j, spec.TaskStart, spec.TaskReport{Fence: 2}, spec.Conflict, "never simply tried again")
	refused(f.T, f.alice.resolve(j, spec.TaskQueued), spec.InvalidRequest, "you can resolve")
	refused(f.T, f.bob.resolve(j, spec.TaskCompleted), spec.InvalidRequest, "you can resolve")
	agent.must(j, spec.TaskEffect, effect(spec.TaskReconciling))
	agent.must(j, spec.TaskFail, spec.TaskReport{Fence: 1, Retryable: true}) // It looked, and nothing had happened.
	agent.start(j, 2)

	agent.must(j, spec.TaskEffect, spec.TaskReport{Fence: 2, State: spec.TaskEffectPrepared})
	agent.must(j, spec.TaskFail, spec.TaskReport{Fence: 2, Retryable: true}) // It crashed, and has not looked.
	f.alice.is(j, spec.TaskEffectUnknown)
	f.alice.must(j, spec.TaskCancel, plain)
	agent.must(j, spec.TaskEffect, spec.TaskReport{Fence: 2, State: spec.TaskAdjudicationRequired})
	require.Equal(f, f.bob.address, f.alice.is(j, spec.TaskAdjudicationRequired).Branches[0].WaitingOn)
	require.NoError(f, f.bob.resolve(j, spec.TaskAdjudicated))
	require.Empty(f, f.alice.is(j, spec.TaskAdjudicated).Branches[0].Result)
}

func repeatedFailureIsADeadLetter(f firm) {
	agent, j := f.running()
	for fence := int64(2); fence <= spec.MaxTaskAttempts; fence++ { // It keeps crashing.
		agent.start(j, fence)
	}
	agent.cannot(j, spec.TaskStart, spec.TaskReport{Fence: spec.MaxTaskAttempts + 1}, spec.Conflict, "attempts")
	agent.must(j, spec.TaskFail, spec.TaskReport{Fence: spec.MaxTaskAttempts, Retryable: true, Reason: spec.ModelFailed})
	require.Equal(f, f.alice.address, f.alice.is(j, spec.TaskDeadLettered).Branches[0].WaitingOn)
	agent.runsNothing(j)
	require.NoError(f, f.alice.resolve(j, spec.TaskQueued))
	agent.start(j, spec.MaxTaskAttempts+1)
}

func contradictingReceiptsAreQuarantined(f firm) {
	agent := f.bob.newAgent()
	for _, order := range [][]spec.EventType{{spec.TaskComplete, spec.TaskFail}, {spec.TaskFail, spec.TaskComplete}} {
		j := f.runningOn(agent)
		agent.must(j, order[0], result(1, "One thing"))
		agent.must(j, order[1], result(1, "Another"))
		task := f.alice.is(j, spec.TaskQuarantined)
		require.Equal(f, []any{false, spec.EventID("")}, []any{task.Final, task.Branches[0].Result})
		require.Equal(f, string(j.id), rig.MustAudit(f, f.alice.Client, "task.quarantine")[0].Resource)
		refused(f.T, f.bob.resolve(j, spec.TaskCompleted), spec.Forbidden, "only alice@localhost can")
		refused(f.T, f.alice.resolve(j, spec.TaskQueued), spec.InvalidRequest, "you can resolve")
		require.NoError(f, f.alice.resolve(j, spec.TaskCompleted))
		require.NotEmpty(f, f.alice.is(j, spec.TaskCompleted).Branches[0].Result)
		agent.cannot(j, spec.TaskFail, first, spec.Conflict, "completed")
	}
}

func expiryIsFinal(f firm) {
	agent := f.alice.newAgent()
	unseen := f.alice.assignBriefly(f.bob, func(job) error { return nil })
	started := f.alice.assignBriefly(agent, func(j job) error { return agent.tryStart(j, 1) })
	for _, j := range []job{unseen, started} {
		task := f.alice.awaitState(j, spec.TaskExpired)
		require.False(f, task.UpdatedAt.Before(task.Deadline), "it expired by the server's clock")
		f.alice.cannot(j, spec.TaskCancel, plain, spec.Expired, "expired")
		refused(f.T, f.alice.resolve(j, spec.TaskQueued), spec.Expired, "expired")
	}
	f.bob.cannot(unseen, spec.TaskAccept, plain, spec.Expired, "expired")
	refused(f.T, try(f.bob, spec.OpenTask, unseen.named()), spec.Expired, "expired")
	agent.cannot(started, spec.TaskComplete, result(1, "Late"), spec.Expired, "expired")
	agent.cannot(started, spec.TaskStart, spec.TaskReport{Fence: 2}, spec.Expired, "expired")
	refused(f.T, try(agent, spec.ReleaseTask, started.named()), spec.Expired, "expired")
	require.Equal(f, []string{"Do it"}, f.alice.reads(started), "retention is another matter")
}

func expiryDoesNotOverwriteAnEffect(f firm) {
	agent := f.alice.newAgent()
	racing := f.alice.assignBriefly(agent, func(j job) error { return agent.tryStart(j, 1) })
	prepared := f.alice.assignBriefly(agent, func(j job) error {
		return cmp.Or(agent.tryStart(j, 1), agent.report(j, spec.TaskEffect, effect(spec.TaskEffectPrepared)))
	})
	agent.await(racing, "the lease run out", func(task spec.Task) bool { return !task.Branches[0].Lease.Held })
	// The background step may not have come to it yet, and that makes no difference.
	refused(f.T, agent.report(racing, spec.TaskEffect, effect(spec.TaskEffectPrepared)), spec.Expired, "expired")

	f.alice.awaitState(prepared, spec.TaskEffectUnknown)
	agent.must(prepared, spec.TaskComplete, result(1, "It did go out"))
	require.Zero(f, count(f.alice.is(prepared, spec.TaskCompleted), spec.TaskExpired))
}
