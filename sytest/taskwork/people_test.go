package taskwork_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestPeopleWorkOnTasks(t *testing.T) {
	inOffice(t, rig.Postgres, map[string]func(*testing.T, *desk, *desk){
		"from assignment to result": personWorks,
		"a hand-off to an agent":    handOff,
		"a typed answer":            personAnswers,
		"a conflict":                conflict,
		"an unknown effect":         unknownEffect,
		"an action item":            actionItem,
	})
}

func (d *desk) write(name, content string) string {
	path := filepath.Join(d.t.TempDir(), name)
	require.NoError(d.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func personWorks(t *testing.T, assigner, worker *desk) {
	task := assigner.task("assign", "@"+worker.profile, "Book it\n\x1b[2Jnow", "--deadline", "2d")
	require.WithinDuration(t, time.Now().Add(48*time.Hour), task.Deadline, time.Hour)
	waitsOn := func(mover, other *desk) {
		t.Helper()
		require.Contains(t, mover.run("task", "list", "--waiting", "me"), task.id()[:10])
		require.Empty(t, other.run("task", "list", "--waiting", "me"))
		require.Regexp(t, "(?s)^Waiting on you: none.*Waiting on others\n.*"+task.id()[:10]+".*Finished: none", other.run("task", "board"))
	}
	waitsOn(worker, assigner)
	require.Contains(t, assigner.run("task", "list", "--waiting", "them"), task.id()[:10])
	require.NotContains(t, worker.run("history", "@"+assigner.profile), "Book it")
	opened := worker.run("task", "open", task.id())
	require.Contains(t, opened, "Book it")
	require.NotContains(t, opened, "\x1b")

	assigner.refused(1, "only a task's recipient", "task", "complete", task.id(), "Done for you.")
	worker.run("task", "accept", task.id())
	require.Equal(t, spec.TaskProcessing, worker.task("progress", task.id(), "Calling round.").State)
	require.Equal(t, spec.TaskInputRequired, worker.task("ask", task.id(), "How many?").State)
	waitsOn(assigner, worker)
	worker.refused(1, "is input_required", "task", "complete", task.id(), "Guessed.")
	assigner.run("task", "reply", task.id(), "Forty.")
	worker.run("task", "complete", task.id(), "Booked.", "--file", worker.write("receipt.txt", "paid"))

	done := assigner.task("show", task.id())
	require.Equal(t, "Booked.", done.Result.Body)
	require.Equal(t, "paid", assigner.download(done))
	require.Contains(t, assigner.run("history", "@"+worker.profile), fmt.Sprintf("is completed for %[1]s@localhost, asserted by %[1]s@localhost", worker.profile))
	worker.refused(1, "is completed", "task", "complete", task.id(), "Again.")
	require.Empty(t, assigner.run("task", "list"))
	require.Contains(t, assigner.run("task", "list", "--ended"), "completed")
	assigner.run("task", "delete", task.id())
	worker.refused(1, "not_found", "task", "open", task.id())

	assigner.refused(2, "not a task's ID", "task", "show", "7")
	assigner.refused(1, "no task of yours", "task", "show", "t_zzzzzzzzzz")
	assigner.refused(1, "there is no agent", "task", "assign", worker.profile+"/nobody", "Hello?")
	assigner.refused(2, "needs a --room", "task", "assign", worker.profile+",admin", "Both of you.")
	assigner.refused(2, "--deadline", "task", "assign", worker.profile, "Soon.", "--deadline", "1/2/31")
}

func handOff(t *testing.T, assigner, worker *desk) {
	agent := worker.addAgent("aide")
	worker.startSupervisor()
	task := assigner.task("assign", worker.profile, "Summarise")
	worker.run("task", "accept", task.id())
	worker.run("task", "hand-off", task.id(), agent, "Briefly.")
	done := assigner.task("wait", task.id())
	require.Contains(t, done.Result.Body, assigner.profile+": Briefly. / Summarise")
	require.Equal(t, spec.TaskHandedOff, done.Branches[0].State)
}

func personAnswers(t *testing.T, asker, answerer *desk) {
	request := func(schema string) []string {
		return []string{"task", "request", answerer.profile, "Quote?", "--schema", asker.write("quote.json", schema)}
	}
	task := decode[shown](asker, request("\ufeff"+strings.ReplaceAll(priceSchema, ", ", ",\r\n")+"\r\n")...)
	require.Equal(t, task.Response, decode[shown](asker, request(priceSchema)...).Response, "how a schema was saved makes no difference")
	asker.refused(1, "not in UTF-8", request("\xff\xfe{\x00}\x00")...)
	asker.refused(1, "not JSON", request(`{"type": "object",}`)...)
	asker.refused(1, "duplicate", request(`{"type": "object", "type": "array"}`)...)
	asker.refused(1, "not a JSON object", request(`[]`)...)

	answerer.refused(1, "prose does not close it", "task", "complete", task.id(), "About 42.")
	answerer.refused(1, "does not fit the schema", "task", "complete", task.id(), "--data", `{"price": "42"}`)
	answerer.run("task", "complete", task.id(), "--data", `{"price": 42}`)
	require.JSONEq(t, `{"price": 42}`, string(asker.task("wait", task.id()).Result.Data))
}

func conflict(t *testing.T, owner, _ *desk) {
	agent := owner.addAgent("aide")
	first, second := owner.task("assign", agent, "upgrade", "--write", "db"), owner.task("assign", agent, "restore", "--exclusive", "db")
	require.Equal(t, []string{"parley task conflicts"}, second.Next)
	owner.startSupervisor()
	require.Regexp(t, first.id()[:10]+".*write db +not with "+second.id()[:10], owner.run("task", "conflicts"))
	owner.refused(1, "invalid_request", "task", "partition", "db", "--release", first.id(), "--release", second.id())
	owner.run("task", "partition", "db", "--release", second.id()[:10], "--reject", first.id())
	require.Contains(t, owner.task("wait", second.id()).Result.Body, "restore")
	require.Empty(t, owner.await(first, spec.TaskDeclined).asserted(spec.TaskReleased))
	require.Empty(t, owner.run("task", "conflicts"))
}

func unknownEffect(t *testing.T, assigner, worker *desk) {
	assigned, err := assigner.client.Assign(t.Context(), sdk.NewTask{To: []string{worker.profile}, TaskText: spec.TaskText{Body: "Pay."}})
	require.NoError(t, err)
	task, err := worker.client.Task(t.Context(), assigned.TaskID)
	require.NoError(t, err)
	id := string(task.TaskID)
	assigner.refused(1, "nothing for you to resolve", "task", "resolve", id, "adjudicated")
	fence, err := worker.client.TakeTask(t.Context(), &task)
	require.NoError(t, err)
	_, err = worker.client.Report(t.Context(), &task, sdk.Report{Type: spec.TaskEffect, Content: spec.TaskReport{Fence: fence, State: spec.TaskEffectPrepared}})
	require.NoError(t, err)

	require.Equal(t, spec.TaskEffectUnknown, worker.task("fail", id, "The bank timed out.").State)
	require.Contains(t, assigner.task("show", id).Next[0], "task resolve")
	assigner.refused(1, "you can resolve", "task", "resolve", id, "queued")
	require.Equal(t, spec.TaskAdjudicated, assigner.task("resolve", id, "adjudicated", "It arrived.").State)
}

func actionItem(t *testing.T, chair, member *desk) {
	meeting := string(decode[spec.Meeting](chair, "meeting", "create", "Planning").RoomID)
	chair.run("room", "add", meeting, member.profile)
	due := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 7)
	item := decode[spec.Receipt](chair, "meeting", "action", meeting, "Draft the plan", "--for", member.profile, "--due", due.Format(time.DateOnly)).EventID
	chair.run("meeting", "end", meeting)
	require.Contains(t, chair.run("task", "from-meeting", meeting), "Draft the plan")
	chair.refused(1, "not an action item", "task", "from-meeting", meeting, "1")

	task := chair.task("from-meeting", meeting, fmt.Sprint(item.Seq()))
	require.Equal(t, item, task.Source.Event)
	require.True(t, task.Deadline.After(due.Add(9*time.Hour)), "it is due by the end of that day, in any time zone")
	require.Equal(t, "Draft the plan", member.task("open", task.id()).Texts[0].Body)
	require.Equal(t, task.TaskID, chair.task("from-meeting", meeting, string(item)).TaskID)
}
