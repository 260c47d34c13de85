package tasks_test

import (
	"archive/zip"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// everythingIn returns all that the generic reads give someone, refusals included.
func (m member) everythingIn(room spec.RoomID, word string) string {
	m.t.Helper()
	var all strings.Builder
	keep := func(answer any, err error) { fmt.Fprintln(&all, string(spec.MustEncode(answer)), err) }
	ctx := m.t.Context()
	history, err := sdk.Call(ctx, m.Client, spec.GetHistory, &spec.HistoryQuery{Room: room, Limit: 1000})
	keep(history, err)
	for _, event := range history.Events {
		keep(sdk.Call(ctx, m.Client, spec.GetEvent, &spec.EventQuery{Room: room, Event: event.EventID}))
		if event.Type == spec.TaskAssign || event.Type == spec.Message {
			keep(sdk.Call(ctx, m.Client, spec.GetHistory, &spec.HistoryQuery{Room: room, Thread: event.EventID}))
		}
	}
	for page, err := range m.Sync(ctx, spec.CursorBeginning) {
		keep(page, err)
	}
	keep(sdk.Call(ctx, m.Client, spec.Search, &spec.SearchQuery{Text: word}))
	keep(sdk.Call(ctx, m.Client, spec.GetChain, &spec.ChainQuery{Room: room}))
	keep(sdk.Call(ctx, m.Client, spec.ListPins, &spec.InRoom{Room: room}))
	keep(sdk.Call(ctx, m.Client, spec.GetMinutes, &spec.InRoom{Room: room}))
	keep(sdk.Call(ctx, m.Client, spec.ListRooms, nil))
	keep(sdk.Call(ctx, m.Client, spec.ListOutbox, &spec.OutboxQuery{}))
	keep(sdk.Call(ctx, m.Client, spec.ListTaskConflicts, nil))
	keep(sdk.Call(ctx, m.Client, spec.ReadAudit, &spec.AuditQuery{Limit: 1000}))
	for _, id := range m.lists(spec.TaskQuery{Room: room}) {
		keep(m.Task(ctx, id))
	}
	return all.String()
}

func has(text, canary string) bool { return probe.Contains([]byte(text), []byte(canary)) }

// chatter takes a task through every report that has a text, and puts the secret in each.
func chatter(room spec.RoomID, assigner, owner, agent member, secret string) job {
	text := spec.TaskText{Body: "@room " + secret, Data: spec.MustEncode(map[string]string{"key": secret})}
	assignment := spec.Assignment{TaskTerms: spec.TaskTerms{Response: &spec.Obligation{SchemaID: "any"}}, TaskText: text}
	assignment.Schema = jsontext.Value(`{"description": "` + secret + `"}`)
	j := assigner.assignIn(room, assignment, agent)
	owner.awaitState(j, spec.TaskPendingHuman)
	owner.must(j, spec.TaskAccept, spec.TaskReport{TaskText: text})
	agent.start(j, 1)
	agent.must(j, spec.TaskProgress, spec.TaskReport{Fence: 1, TaskText: text})
	agent.must(j, spec.TaskAsk, spec.TaskReport{Fence: 1, TaskText: text})
	assigner.awaitState(j, spec.TaskInputRequired)
	assigner.must(j, spec.TaskReply, spec.TaskReport{TaskText: text})
	agent.awaitState(j, spec.TaskQueued)
	agent.start(j, 2)
	agent.must(j, spec.TaskComplete, spec.TaskReport{Fence: 2, RequestDigest: j.digest, TaskText: text})
	assigner.awaitState(j, spec.TaskCompleted)
	return j
}

func noGenericReadReturnsAText(f firm) {
	secret, planted, agent := canary(), canary(), f.bob.newAgent()
	room := f.alice.meeting(f.bob, f.carol)
	do(f.bob, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: agent.name(), Body: spec.Terms{Room: room}})
	readers, wires := []member{f.alice, f.bob, f.carol, agent}, []*rig.Wire{}
	for _, reader := range readers {
		wire := f.server.MustDial(f)
		require.NoError(f, wire.Hello(reader.Client, spec.Hello{Sync: true, Since: do(reader, spec.ListRooms, spec.Empty{}).Cursor}))
		wires = append(wires, wire)
	}
	round := f.alice.mustSend(room, spec.RoundOpen, spec.Refs{}, spec.TextContent{Body: "Ideas?"}).EventID
	j := chatter(room, f.alice, f.bob, agent, secret)
	f.alice.mustSend(room, spec.RoundClose, spec.Refs{Target: round}, nil) // It reveals what was withheld meanwhile.
	var marked int
	require.NoError(f, f.server.MustOpenDatabase(f).QueryRowContext(f.Context(), `SELECT count(*) FROM log WHERE type LIKE 'task.%' AND hidden <> 0`).Scan(&marked))
	require.Zero(f, marked, "no marker does the withholding")
	f.alice.mustSend(room, spec.Message, spec.Refs{}, spec.TextContent{Body: planted})

	for i, reader := range readers {
		var live string
		for wires[i].OnFrame = func(frame []byte) { live += string(frame) }; !has(live, planted); {
			_, err := wires[i].Read()
			require.NoError(f, err)
		}
		require.False(f, has(live, secret), "%s was sent it", reader.address)
		require.False(f, has(reader.everythingIn(room, secret), secret), "%s can read it", reader.address)
		require.True(f, has(reader.everythingIn(room, planted), planted))
	}
	shown := do(f.alice, spec.GetEvent, spec.EventQuery{Room: room, Event: j.event})
	require.Equal(f, []any{true, spec.TaskGrantRequired, j.digest}, []any{shown.Withheld, shown.PayloadAccess, shown.Digest})
	require.Zero(f, do(f.carol, spec.GetRoom, spec.InRoom{Room: room}).Mentions)
	refused(f.T, try(f.carol, spec.OpenTask, j.named()), spec.Forbidden, "have a part")
	require.Len(f, f.alice.reads(j), 6)
	require.Equal(f, []string{probe.Opened}, probe.Find(f, f.server, secret), "it is encrypted at rest, and in no log")
	_, err := f.carol.VerifyRoom(f.Context(), room)
	require.NoError(f, err)
}

func aTaskSurvivesAKill(f firm) {
	agent, j := f.running()
	f.server.Kill()
	require.NoError(f, f.server.Start(f.Context()))
	require.True(f, f.alice.is(j, spec.TaskProcessing).Branches[0].Lease.Held)
	require.Equal(f, []string{"Do it"}, textsOf(do(agent, spec.ReleaseTask, j.named())))
	agent.must(j, spec.TaskComplete, result(1, "Done"))
	require.Equal(f, 1, count(f.alice.is(j, spec.TaskCompleted), spec.TaskReleased))
}

// export returns the transcripts of a matter, which have passed "parley verify".
func (m member) export(matter string) (text string) {
	m.t.Helper()
	archive, err := zip.OpenReader(m.home.MustExport(m.t, matter, "dat"))
	require.NoError(m.t, err)
	defer archive.Close()
	for _, file := range archive.File {
		if strings.HasPrefix(file.Name, "text/") {
			contents, err := file.Open()
			require.NoError(m.t, err)
			data, err := io.ReadAll(contents)
			require.NoError(m.t, err)
			text += string(data)
		}
	}
	return text
}

func (m member) hold(room spec.RoomID) (matter string) {
	m.t.Helper()
	matter = spec.RandomName()
	do(m, spec.PlaceHold, body(spec.NewHold{Key: sdk.NewKey(), Matter: matter, Rooms: []spec.RoomID{room}}))
	return matter
}

func (m member) awaitErasure(secret string) {
	m.t.Helper()
	rig.Eventually(m.t, "the purge is done", func() bool { return do(m, spec.GetStatus, spec.Empty{}).PurgeBacklog == 0 })
	require.Empty(m.t, probe.Find(m.t, m.home, secret))
}

func deletionAndRetentionEraseUnlessHeld(f firm) {
	legal, agent := personAt(f.T, f.server, "legal"), f.bob.newAgent()
	deleted, expired, held := canary(), canary(), canary()
	room, kept := f.alice.found(f.bob), f.alice.found(f.bob)
	matter := legal.hold(kept)

	unfinished := f.alice.assignIn(room, spec.Assignment{TaskText: says(expired)}, f.bob)
	_, err := f.alice.send(room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: unfinished.event}, nil))
	refused(f.T, err, spec.Conflict, "not finished")
	for where, secret := range map[spec.RoomID]string{room: deleted, kept: held} {
		j := chatter(where, f.alice, f.bob, agent, secret)
		f.alice.mustSend(where, spec.MessageDelete, spec.Refs{Target: j.event}, nil)
		refused(f.T, try(f.alice, spec.OpenTask, j.named()), spec.NotFound, "no such task")
		refused(f.T, try(f.bob, spec.GetTask, spec.TaskWatch{Task: j.id}), spec.NotFound, "no such task")
		require.NotContains(f, f.bob.everythingIn(where, secret), `"task_id":"`+string(j.id))
	}
	f.alice.awaitErasure(deleted)
	require.Equal(f, []string{probe.Opened}, probe.Find(f, f.server, held))
	require.Equal(f, []string{expired}, f.bob.reads(unfinished))
	do(f.alice, spec.SetRoomRetention, spec.ToRoom[spec.RetentionChange]{Room: room, Body: spec.RetentionChange{Seconds: 1}})
	rig.Eventually(f, "it has expired", func() bool {
		return spec.CodeOf(try(f.bob, spec.GetTask, spec.TaskWatch{Task: unfinished.id})) == spec.NotFound
	})
	refused(f.T, try(f.bob, spec.OpenTask, unfinished.named()), spec.NotFound, "no such task")
	f.alice.awaitErasure(expired)

	transcript := legal.export(matter)
	require.Equal(f, 12, strings.Count(transcript, held), "each text has it in its body and in its data")
	for _, line := range []string{"pending_human, asserted by localhost.", "accepted_queued, asserted by bob@localhost.", "completed, asserted by " + string(agent.address)} {
		require.Contains(f, transcript, line)
	}
}
