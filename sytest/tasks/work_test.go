package tasks_test

import (
	"slices"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func aPersonWorksOnAColleaguesTask(f firm) {
	j := f.alice.assignIn("", spec.Assignment{TaskText: says("Review the plan")}, f.bob)
	require.Equal(f, do(f.bob, spec.OpenDM, body(spec.NewDM{People: []spec.PersonID{f.alice.Identity().Person}})).RoomID, j.room)
	require.Equal(f, []spec.EventType{spec.TaskAccept, spec.TaskDecline, spec.TaskCancel}, f.bob.is(j, spec.TaskPendingHuman).Branches[0].Actions)
	require.Equal(f, []spec.EventType{spec.TaskCancel}, f.alice.task(j).Branches[0].Actions)
	require.Equal(f, spec.TaskInbox{WaitingOnMe: 1, Approvals: 1}, do(f.bob, spec.GetTaskInbox, spec.Empty{}))
	require.Equal(f, spec.TaskInbox{WaitingOnThem: 1}, do(f.alice, spec.GetTaskInbox, spec.Empty{}))
	require.Equal(f, []spec.TaskID{j.id}, f.bob.lists(spec.TaskQuery{Waiting: "me"}))
	require.Equal(f, []spec.TaskID{j.id}, f.alice.lists(spec.TaskQuery{Waiting: "them"}))
	require.Empty(f, f.bob.lists(spec.TaskQuery{Waiting: "them"}))

	f.bob.must(j, spec.TaskAccept, plain)
	f.bob.cannot(j, spec.TaskStart, first, spec.Conflict, "open it")
	opened := do(f.bob, spec.OpenTask, j.named())
	require.Equal(f, []string{"Review the plan"}, textsOf(opened))
	require.Equal(f, opened.Receipt, do(f.bob, spec.OpenTask, j.named()).Receipt, "a second open reuses the receipt")
	f.bob.must(j, spec.TaskStart, first)
	f.bob.onNewDevice().must(j, spec.TaskComplete, result(1, "It is sound"))

	require.Equal(f, []string{"Review the plan", "It is sound"}, f.alice.reads(j))
	require.Equal(f, []string{
		"submitted by alice@localhost", "pending_human by localhost", "accepted_queued by bob@localhost",
		"presented by bob@localhost", "processing by bob@localhost", "completed by bob@localhost",
	}, timeline(f.alice.is(j, spec.TaskCompleted)))
	require.Equal(f, []spec.TaskID{j.id}, f.alice.lists(spec.TaskQuery{Status: "finished", Limit: 1}))
	require.Zero(f, do(f.bob, spec.GetTaskInbox, spec.Empty{}))
	require.Len(f, rig.MustAudit(f, f.alice.Client, "task.open"), 3)
}

func ownAgentWorksWithoutEnteringAnyRoom(f firm) {
	agent := f.alice.newAgent()
	j := f.alice.assign(agent, spec.TaskTerms{})
	note := f.alice.mustSend(j.room, spec.Message, spec.Refs{}, spec.TextContent{Body: "A note to self"})
	agent.is(j, spec.TaskAcceptedQueued)
	refused(f.T, try(agent, spec.ReleaseTask, j.named()), spec.Forbidden, "not been authorised")
	agent.cannot(j, spec.TaskCustody, plain, spec.Forbidden, "not been authorised")
	require.True(f, do(agent, spec.AuthorizeTask, j.named()).Authorized)
	refused(f.T, try(agent, spec.ReleaseTask, j.named()), spec.Conflict, "custody")
	refused(f.T, try(agent, spec.OpenTask, j.named()), spec.Forbidden, "can open it")
	agent.must(j, spec.TaskCustody, plain)
	agent.cannot(j, spec.TaskStart, first, spec.Conflict, "not been released")
	released := do(agent, spec.ReleaseTask, j.named())
	require.Equal(f, []string{"Do it"}, textsOf(released))
	require.False(f, released.ToolAuthority || released.EffectAuthority)
	require.Equal(f, released.Receipt, do(agent, spec.ReleaseTask, j.named()).Receipt)
	agent.must(j, spec.TaskStart, first)

	require.Empty(f, do(agent, spec.ListRooms, spec.Empty{}).Rooms)
	refused(f.T, try(agent, spec.GetEvent, spec.EventQuery{Room: j.room, Event: note.EventID}), spec.NotFound, "no such room")
	_, err := agent.send(j.room, sdk.Message("Hello"))
	refused(f.T, err, spec.Forbidden, "may not send")
	other := f.alice.assign(f.alice, spec.TaskTerms{})
	refused(f.T, try(agent, spec.GetTask, spec.TaskWatch{Task: other.id}), spec.NotFound, "no such task")
	require.Equal(f, []spec.TaskID{j.id}, agent.lists(spec.TaskQuery{Room: j.room}))

	agent.must(j, spec.TaskComplete, result(1, "Done"))
	me := string(agent.address)
	require.Equal(f, []string{"Do it", "Done"}, f.alice.reads(j))
	require.Equal(f, []string{
		"submitted by alice@localhost", "accepted_queued by localhost", "recipient_committed by " + me, "released by localhost", "processing by " + me, "completed by " + me,
	}, timeline(f.alice.task(j)))
	refused(f.T, try(agent, spec.ReleaseTask, j.named()), spec.Conflict, "completed")
}

func anAgentAsksAndGetsAReply(f firm) {
	agent := f.alice.newAgent()
	j := f.alice.assign(agent, spec.TaskTerms{})
	agent.start(j, 1)
	f.alice.cannot(j, spec.TaskReply, result(0, "Unasked"), spec.Conflict, "processing")
	agent.must(j, spec.TaskAsk, result(1, "Which one?"))
	require.Equal(f, f.alice.address, f.alice.is(j, spec.TaskInputRequired).Branches[0].WaitingOn)
	agent.cannot(j, spec.TaskReply, result(0, "Any"), spec.Forbidden, "its assigner")
	f.alice.must(j, spec.TaskReply, result(0, "The blue one"))
	require.Equal(f, []string{"Do it", "Which one?", "The blue one"}, textsOf(do(agent, spec.ReleaseTask, j.named())))
	agent.start(j, 2)
	agent.must(j, spec.TaskComplete, result(2, "Done"))
	require.Zero(f, f.alice.is(j, spec.TaskCompleted).Branches[0].Attempts)
}

func aHandOffIsJudgedAfresh(f firm) {
	room, agent := f.alice.found(f.bob, f.carol), f.carol.newAgent()
	j := f.alice.assignIn(room, spec.Assignment{}, f.bob)
	toCarol := spec.TaskReport{To: f.carol.address, TaskText: says("Yours, I think")}
	f.bob.cannot(j, spec.TaskHandOff, toCarol, spec.Conflict, "pending_human")
	f.bob.must(j, spec.TaskAccept, plain)
	f.bob.cannot(j, spec.TaskHandOff, spec.TaskReport{To: "dave@localhost"}, spec.InvalidRequest, "not in the room")
	refused(f.T, try(f.carol, spec.OpenTask, j.named()), spec.Forbidden, "have a part")
	f.bob.must(j, spec.TaskHandOff, toCarol)
	require.Equal(f, f.bob.address, f.alice.is(j, spec.TaskPendingHuman).Branches[1].From)
	require.Equal(f, []string{"Do it", "Yours, I think"}, f.carol.reads(j))

	f.carol.must(j, spec.TaskAccept, plain)
	f.carol.cannot(j, spec.TaskHandOff, spec.TaskReport{To: f.bob.address}, spec.Conflict, "had this task already")
	f.carol.must(j, spec.TaskHandOff, spec.TaskReport{To: agent.address})
	agent.start(j, 1)
	agent.must(j, spec.TaskComplete, result(1, "Done"))
	require.True(f, f.alice.is(j, spec.TaskCompleted).Final)
	require.Contains(f, f.alice.reads(j), "Done")
	require.NotContains(f, f.bob.reads(j), "Done")
}

func eachRecipientHasItsOwnBranch(f firm) {
	j := f.alice.assignIn(f.alice.found(f.bob, f.carol), spec.Assignment{}, f.bob, f.carol)
	f.bob.must(j, spec.TaskAccept, plain)
	f.bob.start(j, 1)
	f.bob.must(j, spec.TaskComplete, result(1, "Bob's answer"))
	require.False(f, f.alice.is(j, spec.TaskPartiallyDelivered).Final, "one result is no success for all")
	require.Equal(f, []string{"Do it"}, f.carol.reads(j))
	f.alice.must(j, spec.TaskCancel, plain)
	task := f.alice.is(j, spec.TaskPartiallyDelivered)
	require.Equal(f, []any{true, spec.TaskCompleted, spec.TaskCanceled}, []any{task.Final, task.Branches[0].State, task.Branches[1].State})
}

func anActionItemBecomesATask(f firm) {
	meeting := f.alice.meeting()
	item := f.alice.mustSend(meeting, spec.MeetingActionItem, spec.Refs{}, spec.ActionItemContent{Body: "Book the hall"}).EventID
	f.alice.mustSend(meeting, spec.RoomArchive, spec.Refs{}, nil)
	terms := spec.TaskTerms{Source: spec.TaskSource{Room: meeting, Event: item}}
	j := f.alice.assign(f.bob, terms)
	require.Equal(f, terms.Source, f.bob.task(j).Source)
	require.Equal(f, []spec.TaskID{j.id}, f.alice.lists(spec.TaskQuery{Source: item}))
	_, err := f.carol.offer("", spec.Assignment{TaskTerms: terms}, f.bob)
	refused(f.T, err, spec.InvalidRequest, "not an event that you can see")
}

func pagesHoldBothSidesInOrder(f firm) {
	dave := personAt(f.T, f.server, "dave")
	var want []spec.TaskID
	for _, pair := range [][2]member{{dave, f.bob}, {f.bob, dave}, {dave, dave}, {f.carol, dave}, {dave, f.carol}} {
		j := pair[0].assign(pair[1], spec.TaskTerms{})
		want = append(want, j.id)
		pair[0].must(j, spec.TaskCancel, plain)
	}
	whole := dave.lists(spec.TaskQuery{})
	require.ElementsMatch(f, want, whole)
	require.Equal(f, whole, dave.lists(spec.TaskQuery{Limit: 2}))
	require.Equal(f, want[:1], dave.lists(spec.TaskQuery{Prefix: string(want[0][:10])}))
	require.Empty(f, f.carol.lists(spec.TaskQuery{Prefix: string(want[0][:10])}))
}

func aWatcherHearsOfAChange(f firm) {
	agent := f.bob.newAgent()
	wire := f.server.MustDial(f)
	require.NoError(f, wire.Hello(agent.Client, spec.Hello{Sync: true}))
	j := f.alice.assign(agent, spec.TaskTerms{})
	for frame := (spec.ServerFrame{}); frame.Changed != j.room; {
		var err error
		frame, err = wire.Read()
		require.NoError(f, err)
	}
	var seen spec.Task
	watch := spec.TaskWatch{Task: j.id, Revision: f.alice.task(j).Revision, WaitMS: 20_000}
	outcomes := rig.Race(
		func() (err error) {
			seen, err = sdk.Call(f.Context(), f.alice.Client, spec.GetTask, &watch)
			return err
		},
		func() error { return f.bob.report(j, spec.TaskDecline, result(0, "Not this week")) },
	)
	require.False(f, slices.ContainsFunc(outcomes, func(err error) bool { return err != nil }), outcomes)
	require.Equal(f, spec.TaskDeclined, seen.State)
}
