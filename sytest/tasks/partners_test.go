package tasks_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// partners is two linked domains, one on each database. Alice and bob administer them.
type partners struct {
	*testing.T
	a, b                 *rig.Domain
	alice, amy, bob, bea member
}

func TestPartners(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(2)
	options[0].People, options[1].People = []string{"alice", "amy", "legal"}, []string{"bob", "bea", "legal"}
	domains := rig.MustFederate(t, options...)
	a, b := domains[0], domains[1]
	for _, story := range []func(partners){
		aPartnersAgentHasOneResultAcrossRestarts, theRelayCarriesNoText, aGuestAssignsThroughAnOutage, aGuestsConflictIsDecidedAtTheHost,
		aRelationshipDoesNotMoveWithItsRoom,
		aTransferCarriesTextsAndLeases, aTransferLeavesNoUnfinishedTaskBehind, encryptedTextsAreSealedWithAKeyInTheRoom, aGuestsRevocationsBindTheHost,
	} {
		t.Run(nameOf(story), func(t *testing.T) {
			t.Cleanup(a.Inbound.Heal)
			t.Cleanup(b.Inbound.Heal)
			story(partners{t, a, b, personAt(t, a.Server, "alice"), personAt(t, a.Server, "amy"), personAt(t, b.Server, "bob"), personAt(t, b.Server, "bea")})
		})
	}
}

func aPartnersAgentHasOneResultAcrossRestarts(p partners) {
	agent, question, answer := p.bob.newAgent(), canary(), canary()
	j := p.alice.assignIn("", spec.Assignment{TaskText: says(question)}, agent)
	matters := []string{personAt(p.T, p.a.Server, "legal").hold(j.room)}
	p.bob.join(j.room)
	matters = append(matters, personAt(p.T, p.b.Server, "legal").hold(j.room))
	p.bob.awaitState(j, spec.TaskPendingHuman)
	p.alice.await(j, "the partner's receipt", func(task spec.Task) bool { return count(task, spec.TaskRemoteAccepted) == 1 })
	p.bob.must(j, spec.TaskAccept, plain)
	agent.start(j, 1)

	p.a.Kill()
	refused(p.T, try(agent.impatient(), spec.ReleaseTask, j.named()), spec.Unavailable, "stays with the room's owner")
	done := sdk.NewSubmission(spec.TaskComplete, spec.Refs{Target: j.event}, result(1, answer))
	done.Provenance = &spec.Provenance{Assurance: spec.Sandboxed}
	require.Equal(p, spec.Forwarding, rig.MustSubmit(p, agent.Client, j.room, done).State)
	agent.is(j, spec.TaskProcessing) // Its home does not claim what the room's owner has not recorded.
	require.False(p, has(p.bob.everythingIn(j.room, answer), answer))
	p.b.Kill()
	require.NoError(p, p.b.Start(p.Context()))
	require.NoError(p, p.a.Start(p.Context()))
	_, err := agent.send(j.room, done)
	require.NoError(p, err)

	here, there := p.alice.awaitState(j, spec.TaskCompleted), p.bob.awaitState(j, spec.TaskCompleted)
	require.Equal(p, []any{1, timeline(here)}, []any{count(here, spec.TaskCompleted), timeline(there)})
	require.Equal(p, []string{question, answer}, p.alice.reads(j))
	for i, home := range []*rig.Domain{p.a, p.b} {
		transcript := personAt(p.T, home.Server, "legal").export(matters[i])
		for _, wanted := range []string{question, answer, "released, asserted by a.test", "completed, asserted by " + string(agent.address)} {
			require.Equal(p, 1, strings.Count(transcript, wanted), "%s in the export of %s", wanted, home.Name)
		}
	}
}

func (m member) impatient() member {
	m.Client = m.With(sdk.Options{RetryFor: -1})
	return m
}

func theRelayCarriesNoText(p partners) {
	var relayed rig.Recording
	p.b.Inbound.Set(relayed.Keep)
	room, secret, forBob, planted := p.alice.found(p.amy, p.bob, p.bea), canary(), canary(), canary()
	between := chatter(room, p.alice, p.amy, p.amy.newAgent(), secret)
	j := p.alice.assignIn(room, spec.Assignment{TaskText: says(forBob)}, p.bob)
	last := p.alice.mustSend(room, spec.Message, spec.Refs{}, spec.TextContent{Body: planted})
	p.bob.awaitRoom(room, "the message", func(room spec.Room) bool { return room.LastSeq >= last.Seq })
	find := func(text string) []string { return probe.Find(p, p.b.Server, text, relayed.Bytes()) }
	require.Equal(p, []string{probe.Opened, probe.Traffic}, find(planted))
	require.Empty(p, slices.Concat(find(secret), find(forBob)))
	p.bob.is(between, spec.TaskCompleted)
	refused(p.T, try(p.bob, spec.OpenTask, between.named()), spec.Forbidden, "a.test says")
	refused(p.T, try(p.bea, spec.OpenTask, j.named()), spec.Forbidden, "have a part")

	require.Equal(p, []string{forBob}, p.bob.reads(j))
	require.Equal(p, 1, count(p.alice.task(j), spec.TaskPresented))
	require.False(p, has(p.bob.everythingIn(room, forBob), forBob), "it stays in custody at his home")
}

func aGuestAssignsThroughAnOutage(p partners) {
	room := p.alice.found(p.bob)
	p.a.Inbound.Cut()
	var jobs []job
	for _, to := range []spec.Address{p.alice.address, p.amy.address} {
		sent := sdk.NewSubmission(spec.TaskAssign, spec.Refs{}, spec.Assignment{To: []spec.Address{to}, TaskText: says("Do it")})
		require.Equal(p, spec.Forwarding, rig.MustSubmit(p, p.bob.Client, room, sent).State)
		jobs = append(jobs, job{id: spec.TaskIDOf(room, p.bob.address, sent.Key), room: room})
	}
	require.Empty(p, p.bob.awaitState(jobs[0], spec.TaskRemoteDelayed).EventID)
	require.Len(p, p.bob.lists(spec.TaskQuery{Room: room, Waiting: "them"}), 2)
	refused(p.T, try(p.bea, spec.GetTask, spec.TaskWatch{Task: jobs[0].id}), spec.NotFound, "no such task")
	p.a.Inbound.Heal()

	require.Contains(p, p.bob.awaitState(jobs[1], spec.TaskRejectedBeforeAccept).Branches[0].Explanation, "amy@a.test is not in the room")
	j := jobs[0]
	j.event = p.bob.awaitState(j, spec.TaskPendingHuman).EventID
	p.alice.must(j, spec.TaskAccept, plain)
	p.alice.start(j, 1)
	p.alice.must(j, spec.TaskComplete, result(1, "Done"))
	p.bob.awaitState(j, spec.TaskCompleted)
	require.Equal(p, []string{"Do it", "Done"}, p.bob.reads(j))

	own := p.bob.newAgent() // The grant is his home's, and the custody his host's.
	j = p.bob.assignIn(room, spec.Assignment{TaskTerms: spec.TaskTerms{ShareFiles: true}}, own)
	own.start(j, 1)
	file := rig.MustUpload(p, own.Client, room, "report.txt", "the figures")
	require.NoError(p, own.completeWith(j, file))
	p.alice.awaitState(j, spec.TaskCompleted)
	rig.MustAwaitFile(p, p.alice.Client, file.ArtifactID)
	require.Equal(p, "the figures", rig.MustDownload(p, p.alice.Client, file.ArtifactID))

	j = p.bob.assignIn(room, spec.Assignment{}, own) // His home learns from the host's fact that nothing was used.
	grant := do(own, spec.AuthorizeTask, j.named()).Grant
	p.bob.must(j, spec.TaskCancel, plain)
	p.bob.awaitState(j, spec.TaskCanceled)
	require.True(p, slices.ContainsFunc(rig.MustAudit(p, p.bob.Client, "task.refund"), func(record spec.AuditRecord) bool { return record.Resource == string(grant) }))
}

func aGuestsConflictIsDecidedAtTheHost(p partners) {
	var jobs []job
	for _, assigner := range []member{p.alice, p.amy} {
		j := assigner.assignIn(assigner.found(p.bea), spec.Assignment{TaskTerms: intending(spec.WriteAccess, "price")}, p.bea)
		p.bea.awaitState(j, spec.TaskPendingHuman)
		p.bea.must(j, spec.TaskAccept, plain)
		jobs = append(jobs, j)
	}
	for _, j := range jobs {
		p.bea.awaitState(j, spec.TaskConflictPending)
	}
	require.NoError(p, p.bea.partition(p.bea.conflictsOf(p.bea)[0], jobs[:1], jobs[1:]))
	p.bea.awaitState(jobs[0], spec.TaskQueued)
	p.bea.awaitState(jobs[1], spec.TaskDeclined)
}

func (p partners) offerRoom(room spec.RoomID, history bool) {
	p.Helper()
	do(p.alice, spec.ProposeTransfer, spec.ToRoom[spec.NewTransfer]{Room: room, Body: spec.NewTransfer{To: p.b.Name, History: history}})
	p.bob.awaitRoom(room, "the proposal", func(room spec.Room) bool { return room.Transfer != nil })
	do(p.bob, spec.AcceptTransfer, spec.InRoom{Room: room})
}

func (p partners) move(room spec.RoomID, history bool) {
	p.Helper()
	p.offerRoom(room, history)
	for _, m := range []member{p.bob, p.alice} {
		m.awaitRoom(room, "the new owner", func(room spec.Room) bool {
			return room.OwnerDomain == p.b.Name && room.Standing == "" && room.Transfer == nil
		})
	}
}

func aTransferCarriesTextsAndLeases(p partners) {
	room, agent := p.alice.found(p.amy), p.alice.newAgent()
	early := p.alice.assignIn(room, spec.Assignment{TaskText: says("From before the guest")}, p.amy)
	p.alice.about(spec.MemberInvite, room, p.bob)
	p.bob.join(room)
	running, waiting := p.alice.assignIn(room, spec.Assignment{}, agent), p.alice.assignIn(room, asking(`{"required": ["verdict"]}`), p.bob)
	agent.start(running, 1)
	p.move(room, true)

	require.Equal(p, []string{"From before the guest"}, p.amy.reads(early))
	refused(p.T, try(p.bob, spec.GetTask, spec.TaskWatch{Task: early.id}), spec.NotFound, "no such task")
	require.False(p, has(p.bob.everythingIn(room, "guest"), "From before the guest"))

	refused(p.T, try(agent, spec.ReleaseTask, running.named()), spec.Conflict, "custody")
	agent.must(running, spec.TaskProgress, first)
	released, err := agent.receive(running)
	require.Equal(p, []any{nil, []string{"Do it"}}, []any{err, textsOf(released)})
	agent.must(running, spec.TaskComplete, result(1, "Done"))
	require.Equal(p, []string{"Do it", "Done"}, p.alice.reads(running))

	p.bob.must(waiting, spec.TaskAccept, plain)
	p.bob.start(waiting, 1)
	answer := spec.TaskReport{Fence: 1, RequestDigest: waiting.digest, TaskText: spec.TaskText{Data: []byte(`{}`)}}
	p.bob.cannot(waiting, spec.TaskComplete, answer, spec.InvalidRequest, "does not fit")
	answer.Data = []byte(`{"verdict": 1}`)
	p.bob.must(waiting, spec.TaskComplete, answer)
}

func aRelationshipDoesNotMoveWithItsRoom(p partners) {
	room, agent := p.alice.found(p.amy, p.bob), p.amy.newAgent()
	relate(p.alice, p.amy, agent, spec.AssignmentScope{})
	j := p.alice.assignIn(room, spec.Assignment{}, agent)
	p.move(room, false)
	agent.is(j, spec.TaskAcceptedQueued)
	p.amy.grant(agent, processes)
	require.False(p, do(agent, spec.AuthorizeTask, j.named()).Authorized, "a partner's word alone starts nothing")
	p.amy.grant(agent, spec.TaskGrantTerms{Process: true, Senders: []spec.Address{p.alice.address}})
	_, err := agent.receive(j)
	refused(p.T, err, spec.Forbidden, "no longer in force here")
	p.amy.awaitState(j, spec.TaskPendingHuman)
	p.amy.must(j, spec.TaskAccept, plain)
	agent.start(j, 1)
}

func aTransferLeavesNoUnfinishedTaskBehind(p partners) {
	room := p.alice.found()
	early := p.alice.assignIn(room, spec.Assignment{}, p.alice)
	p.alice.about(spec.MemberInvite, room, p.bob)
	p.bob.join(room)
	p.offerRoom(room, false)
	rig.Eventually(p, "the transfer is called off", func() bool { return strings.Contains(p.alice.everythingIn(room, "x"), "the unfinished task at seq") })
	p.bob.awaitRoom(room, "no proposal", func(room spec.Room) bool { return room.Transfer == nil })

	p.alice.start(early, 1)
	p.alice.must(early, spec.TaskComplete, result(1, "Done"))
	later := p.alice.assignIn(room, spec.Assignment{TaskText: says("For bob")}, p.bob)
	p.move(room, false)
	require.Equal(p, []string{"For bob"}, p.bob.reads(later))
	require.Equal(p, []string{"Do it", "Done"}, p.alice.reads(early), "what stayed behind is still hers to read")
}

func aGuestsRevocationsBindTheHost(p partners) {
	room, agent := p.alice.found(p.bea), p.bea.newAgent()
	j := p.alice.assignIn(room, spec.Assignment{}, agent)
	p.bea.awaitState(j, spec.TaskPendingHuman)
	p.bea.must(j, spec.TaskAccept, plain)
	agent.start(j, 1)

	do(p.alice, spec.SuspendPeer, spec.OfPeer{Domain: p.b.Name})
	refused(p.T, try(agent, spec.ReleaseTask, j.named()), spec.PeerSuspended, "")
	refused(p.T, try(p.bea, spec.OpenTask, j.named()), spec.PeerSuspended, "")
	do(p.alice, spec.ResumePeer, spec.OfPeer{Domain: p.b.Name})
	rig.Eventually(p, "the link is back", func() bool { return try(agent, spec.ReleaseTask, j.named()) == nil })
	p.bea.reads(j)

	p.b.Inbound.Cut() // Her home hears nothing of her removal, and asks as before.
	p.alice.about(spec.MemberRemove, room, p.bea)
	refused(p.T, try(agent, spec.ReleaseTask, j.named()), spec.NotFound, "a.test says")
	refused(p.T, try(p.bea, spec.OpenTask, j.named()), spec.NotFound, "a.test says")
	refused(p.T, agent.report(j, spec.TaskComplete, result(1, "Done")), spec.NotFound, "a.test says")
	p.alice.awaitState(j, spec.TaskDeadLettered)
}
