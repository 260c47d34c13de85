package tasks_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func (m member) revoke(harness member) {
	m.t.Helper()
	do(m, spec.RevokeHarness, spec.ByID{ID: string(harness.Identity().Harness)})
}

func aRevokedRelationshipReleasesNothing(f firm) {
	manager, worker, edge := f.staff(spec.AssignmentScope{})
	f.bob.grant(worker, processes)
	queued, started := manager.assign(worker, spec.TaskTerms{}), manager.assign(worker, spec.TaskTerms{})
	worker.start(started, 1)
	_, err := f.bob.EndRelationship(f.Context(), edge, "")
	require.NoError(f, err)

	worker.cannot(started, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Forbidden, "no longer in force")
	_, err = worker.receive(queued)
	refused(f.T, err, spec.Forbidden, "no longer in force")
	require.Zero(f, count(f.bob.is(queued, spec.TaskPendingHuman), spec.TaskReleased))
	_, err = manager.offer("", spec.Assignment{}, worker)
	refused(f.T, err, spec.Forbidden, "no relationship")
	f.bob.must(queued, spec.TaskAccept, plain)
	worker.start(queued, 1)
}

func aRevokedGrantStopsTheWork(f firm) {
	manager, worker, _ := f.staff(spec.AssignmentScope{})
	f.bob.grant(worker, processes)
	j := manager.assign(worker, spec.TaskTerms{})
	worker.start(j, 1)
	do(f.bob, spec.RevokeTaskGrant, spec.OfAgent{Agent: worker.name()})
	refused(f.T, try(worker, spec.ReleaseTask, j.named()), spec.Forbidden, "revoked")
	worker.cannot(j, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Forbidden, "revoked")
	worker.cannot(j, spec.TaskComplete, result(1, "Done"), spec.Forbidden, "revoked")
	require.False(f, do(worker, spec.AuthorizeTask, j.named()).Authorized)

	f.bob.grant(worker, processes)
	require.True(f, do(worker, spec.AuthorizeTask, j.named()).Authorized)
	worker.must(j, spec.TaskComplete, result(1, "Done"))
}

func aRevokedAssignersDeviceSendsItBack(f firm) {
	agent, stolen := f.alice.newAgent(), f.alice.onNewDevice()
	assigned, accepted := stolen.assign(agent, spec.TaskTerms{}), f.bob.assign(agent, spec.TaskTerms{})
	stolen.must(accepted, spec.TaskAccept, plain)
	f.alice.revoke(stolen)
	refused(f.T, try(stolen, spec.OpenTask, assigned.named()), spec.Revoked, "revoked")
	for _, j := range []job{assigned, accepted} {
		_, err := agent.receive(j)
		refused(f.T, err, spec.Forbidden, "has been revoked")
		f.alice.is(j, spec.TaskPendingHuman)
		f.alice.must(j, spec.TaskAccept, plain)
		agent.start(j, 1)
	}
}

func aRevokedHarnessIsNotRerouted(f firm) {
	agent := f.alice.newAgent()
	work, request := f.alice.assign(agent, spec.TaskTerms{}), f.alice.assign(agent, spec.TaskTerms{Response: &spec.Obligation{}})
	agent.start(work, 1)
	agent.start(request, 1)
	successor := f.alice.agentNamed(agent.name()) // It has moved to another machine.
	refused(f.T, agent.report(work, spec.TaskComplete, result(1, "Done")), spec.Revoked, "revoked")
	require.False(f, do(successor, spec.AuthorizeTask, work.named()).Authorized, "the one use is spent")

	f.alice.grant(successor, processes)
	require.True(f, do(successor, spec.AuthorizeTask, work.named()).Authorized)
	refused(f.T, try(successor, spec.ReleaseTask, work.named()), spec.Conflict, "custody")
	successor.cannot(work, spec.TaskComplete, result(1, "Done"), spec.Forbidden, "another device")
	successor.start(work, 2)
	refused(f.T, successor.tryStart(request, 2), spec.Forbidden, "responsible for the answer")
}

func aRemovedAgentsTasksAreDeadLetters(f firm) {
	agent := f.bob.newAgent()
	j := f.alice.assign(agent, spec.TaskTerms{})
	f.bob.must(j, spec.TaskAccept, plain)
	f.bob.revoke(agent)
	f.alice.awaitState(j, spec.TaskDeadLettered)
}

func aPausedAgentWaits(f firm) {
	agent, j := f.running()
	pause := func(paused bool) {
		do(f.bob, spec.PauseAgent, spec.ToAgent[spec.Switch]{Agent: agent.name(), Body: spec.Switch{Paused: paused}})
	}
	pause(true)
	require.Positive(f, do(agent, spec.AuthorizeTask, j.named()).RetryAfterMS)
	refused(f.T, try(agent, spec.ReleaseTask, j.named()), spec.Forbidden, "paused")
	agent.cannot(j, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Forbidden, "paused")
	pause(false)
	agent.must(j, spec.TaskComplete, result(1, "Done"))
}

func leavingTheRoomEndsAPartInIt(f firm) {
	room, agent := f.alice.found(f.bob, f.carol), f.bob.newAgent()
	forBob, fromCarol := f.alice.assignIn(room, spec.Assignment{}, agent), f.carol.assignIn(room, spec.Assignment{}, f.alice)
	f.bob.must(forBob, spec.TaskAccept, plain)
	agent.start(forBob, 1)
	f.alice.about(spec.MemberRemove, room, f.bob)
	f.alice.about(spec.MemberRemove, room, f.carol)

	refused(f.T, try(agent, spec.ReleaseTask, forBob.named()), spec.NotFound, "no such task")
	refused(f.T, agent.report(forBob, spec.TaskComplete, result(1, "Done")), spec.NotFound, "no such room")
	refused(f.T, try(f.carol, spec.OpenTask, fromCarol.named()), spec.NotFound, "no such task")
	require.Empty(f, agent.lists(spec.TaskQuery{}))
	f.alice.awaitState(forBob, spec.TaskDeadLettered)
	f.alice.awaitState(fromCarol, spec.TaskCanceled)

	deleted := f.alice.assignIn(room, spec.Assignment{}, f.alice)
	f.alice.mustSend(room, spec.RoomDelete, spec.Refs{}, nil)
	refused(f.T, try(f.alice, spec.OpenTask, deleted.named()), spec.NotFound, "no such task")
}

func aQuarantineDoesNotOutlastItsAssigner(f firm) {
	room, agent := f.alice.found(f.bob, f.carol), f.bob.newAgent()
	contradict := func(j job) {
		agent.must(j, spec.TaskComplete, result(1, "One thing"))
		agent.must(j, spec.TaskFail, result(1, "Another"))
	}
	before, after, ofAlice := f.runningIn(room, f.carol, agent), f.runningIn(room, f.carol, agent), f.runningIn(room, f.alice, agent)
	contradict(before)
	contradict(ofAlice)
	f.bob.is(before, spec.TaskQuarantined)

	f.alice.about(spec.MemberRemove, room, f.carol)
	f.bob.awaitState(after, spec.TaskCancelRequested)
	contradict(after)
	for _, j := range []job{before, after} {
		task := f.bob.awaitState(j, spec.TaskFailedTerminal)
		require.Contains(f, task.Facts[len(task.Facts)-1].Reason, "carol@localhost is not in the room")
	}
	f.alice.is(ofAlice, spec.TaskQuarantined)
}

func anUnknownEffectDoesNotOutlastBothParties(f firm) {
	room, agent := f.alice.found(f.bob, f.carol), f.bob.newAgent()
	unknown := func(assigner member) job {
		j := f.runningIn(room, assigner, agent)
		agent.must(j, spec.TaskEffect, effect(spec.TaskEffectPrepared))
		agent.must(j, spec.TaskEffect, effect(spec.TaskEffectUnknown))
		return j
	}
	ofCarol, ofAlice := unknown(f.carol), unknown(f.alice)
	f.alice.about(spec.MemberRemove, room, f.carol)
	task := f.alice.await(ofCarol, "its assigner's departure", func(task spec.Task) bool { return count(task, spec.TaskCancelRequested) > 0 })
	require.Equal(f, spec.TaskEffectUnknown, task.State, "bob can still say")

	f.alice.about(spec.MemberRemove, room, f.bob)
	task = f.alice.awaitState(ofCarol, spec.TaskFailedTerminal)
	require.Contains(f, task.Facts[len(task.Facts)-1].Reason, "bob@localhost is not in the room. Nobody is left to say whether its effect took place.")
	f.alice.is(ofAlice, spec.TaskEffectUnknown)
	require.NoError(f, f.alice.resolve(ofAlice, spec.TaskCompensated))
}

func anOffboardedAssignersTasksAreCanceled(f firm) {
	dave, worker := personAt(f.T, f.server, "dave"), f.bob.newAgent()
	j := dave.assign(worker, spec.TaskTerms{})
	f.bob.must(j, spec.TaskAccept, plain)
	do(f.alice, spec.Offboard, spec.OfPerson{Person: "dave"})
	_, err := worker.receive(j)
	require.Equal(f, spec.Conflict, spec.CodeOf(err), err)
	require.Zero(f, count(f.bob.awaitState(j, spec.TaskCanceled), spec.TaskReleased))
}

func aNewPolicyBindsTheNextRelease(f firm) {
	agent, j := f.running()
	for name, text := range map[string]string{
		"parley.toml": `policy_files = ["local.cedar"]`,
		"local.cedar": fmt.Sprintf(`@id("stop") @reason("That agent is under review.")
			forbid (principal, action in [Action::"task.release", Action::"task.effect"], resource) when { context.harness.id == %q };`, agent.Identity().Harness),
	} {
		require.NoError(f, os.WriteFile(filepath.Join(f.server.DataDir, name), []byte(text), 0o600))
	}
	f.server.MustRestart(f)
	refused(f.T, try(agent, spec.ReleaseTask, j.named()), spec.Forbidden, "under review") // An earlier receipt is no licence.
	refused(f.T, agent.report(j, spec.TaskEffect, effect(spec.TaskEffectPrepared)), spec.Forbidden, "under review")
	require.Equal(f, []string{"stop"}, rig.MustAudit(f, f.alice.Client, "task.release")[0].Policies)
	agent.must(j, spec.TaskFail, first)
}
