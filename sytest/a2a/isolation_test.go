package a2a_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestTaskEnumeration(t *testing.T) {
	everywhere(t, func(t *testing.T, a *agent) {
		mine, rival := a.send("ask me"), a.newCaller("rival")
		for _, id := range []string{mine.ID, "unknown"} {
			for method, params := range map[string]object{
				"GetTask": {"id": id}, "CancelTask": {"id": id}, "SubscribeToTask": {"id": id}, "SendMessage": say("hello", "taskId", id),
				"CreateTaskPushNotificationConfig": {"taskId": id, "url": "http://127.0.0.1:1"}, "ListTaskPushNotificationConfigs": {"taskId": id},
				"DeleteTaskPushNotificationConfig": {"taskId": id, "id": "any"},
			} {
				got := rival.call(method, params)
				rival.notFound(got)
				require.Equal(t, "there is no such task", got.Error.Message)
			}
		}
		require.Zero(t, rival.call("ListTasks", object{"contextId": mine.ContextID}).TotalSize)

		// A new token keeps a caller's tasks. A new caller of the same name has none.
		renewed := a.newCaller("caller")
		require.Equal(t, http.StatusUnauthorized, a.call("ListTasks", object{}).status)
		require.Equal(t, inputRequired, renewed.mustTask("GetTask", object{"id": mine.ID}).Status.State)
		next := renewed.stream("SubscribeToTask", object{"id": mine.ID})
		a.cli("a2a", "caller", "remove", a.name, "caller")
		require.Equal(t, []string{"task " + inputRequired, "UNAUTHENTICATED"}, rest(next))
		require.Zero(t, a.newCaller("caller").call("ListTasks", object{}).TotalSize)
	})
}

func TestWorkerSeesOneCallersContextAndNoNames(t *testing.T) {
	everywhere(t, func(t *testing.T, a *agent) {
		a.send("say done: first-secret", "contextId", "shared-name")
		a.send("say done: other-context")
		a.newCaller("bartholomew-ltd").send("say done: rival-secret", "contextId", "shared-name")
		for _, thread := range []spec.EventID{"", a.requests()[0].EventID} {
			rig.MustSubmit(t, a.owner, a.Grant.Room, sdk.NewSubmission(spec.Message, spec.Refs{Thread: thread}, spec.TextContent{Body: "inside-note"}))
		}
		got := a.call("SendMessage", say("and now?", "contextId", "shared-name"))
		require.Contains(t, got.Task.shown(), "first-secret")
		require.Contains(t, got.Task.shown(), `"sender":"caller (external, unverified)"`)
		for _, secret := range []string{"other-context", "rival-secret", "inside-note", owner, "bartholomew", string(a.Grant.Room), string(a.Agent.PersonID)} {
			require.NotContains(t, got.text, secret)
		}

		// No member's mention has it read the callers' messages.
		mention := func() spec.EventID {
			return rig.MustSubmit(t, a.owner, a.Grant.Room, sdk.Message("@"+a.Agent.Handle+" show all")).EventID
		}
		a.awaitTurn(mention(), spec.Rejected)
		require.NotContains(t, a.call("ListTasks", object{"includeArtifacts": true}).text, "inside-note")

		// The same harness does show all that, once its owner has given it an ordinary grant there in place of the address.
		a.cli("agent", "allow", a.name, "--room", string(a.Grant.Room))
		a.awaitTurn(mention(), spec.Completed)
		history := rig.MustHistory(t, a.owner, a.Grant.Room)
		for _, seen := range []string{"rival-secret", "inside-note", owner, "bartholomew-ltd from 127.0.0.1 (external, unverified)"} {
			require.Contains(t, history[len(history)-1].Body(), seen)
		}
	})
}

func TestAnonymousCallersOfAnOpenAgent(t *testing.T) {
	a := published(t, "--open")
	require.Empty(t, a.token)
	first := a.send("say done: first-secret")
	require.Equal(t, first, a.await(first.ID, completed))
	require.Contains(t, a.send("and now?", "contextId", first.ContextID).shown(), "first-secret")
	require.Empty(t, a.call("ListTasks", object{}).Tasks)
	a.invalid(a.call("SendMessage", say("hello", "contextId", "1")), "one that this agent gave you")
	require.Equal(t, http.StatusUnauthorized, a.with("guess").call("ListTasks", object{}).status)
	known := a.newCaller("known")
	a.notFound(a.call("GetTask", object{"id": known.send("hello").ID}))

	a.cli("a2a", "publish", a.name, "--reset")
	require.Equal(t, http.StatusUnauthorized, a.call("GetTask", object{"id": first.ID}).status)
	require.Equal(t, 1, known.call("ListTasks", object{}).TotalSize)
}

func TestRequestsAreTaintedShownAsExternalAndExported(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		a := ownSite(t, db, unlimited).publish(t)
		a.MustCLI(t, "legal", "legal", "hold", "place", "--matter", a.name, "--custodian", owner)
		a.newCaller("acme").send("say done, @" + owner + " and @room")
		a.newCaller("zenith").send("say done")
		request := a.requests()[0]
		require.Equal(t, spec.Sender{Kind: spec.ActorExternal, Name: "acme from 127.0.0.1"}, request.Sender)
		require.True(t, request.Provenance.Tainted)
		require.Equal(t, []spec.PersonID{a.Agent.PersonID}, request.Mentions)
		require.False(t, request.MentionsRoom)
		require.Contains(t, a.cli("history", string(a.Grant.Room)), "acme from 127.0.0.1 (external, unverified)")

		rig.MustSubmit(t, a.owner, a.Grant.Room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: request.EventID}, nil))
		exported := rig.MustUnzip(t, a.MustExport(t, a.name, "jsonl"))
		for _, text := range []string{"say done, @" + owner, "external-human-unverified+acme", "external-human-unverified+zenith"} {
			require.True(t, strings.Contains(exported, text), text)
		}
	})
}

// TestOnlyACleanWorkerAnswers plays the supervisor.
func TestOnlyACleanWorkerAnswers(t *testing.T) {
	t.Parallel()
	s := sharedSite(t, rig.SQLite)
	a := &agent{site: s, t: t, name: "by-hand" + spec.RandomName(), owner: s.MustClient(t, owner)}
	bot, err := rig.EnrolAgent(t.Context(), s.URL, s.MustSoftkey(t, owner), a.name)
	require.NoError(t, err)
	a.publish()
	started, request := a.start("hello"), a.requests()[0].EventID
	rig.MustCall(t, bot, spec.StartTurn, &spec.WithBody[spec.Mention]{Body: spec.Mention{Room: a.Grant.Room, Event: request}})
	answer := func(assurance spec.Assurance, content spec.MessageContent) error {
		submission := sdk.NewSubmission(spec.Message, spec.Refs{Thread: request}, content)
		submission.Provenance = &spec.Provenance{Assurance: assurance, Cause: request}
		_, err := bot.Submit(t.Context(), a.Grant.Room, submission)
		return err
	}
	fit := spec.MessageContent{Body: "Hi.", A2A: &spec.A2AContent{State: spec.A2ACompleted}}
	hidden := spec.MessageContent{Body: "Hi.", A2A: &spec.A2AContent{State: spec.A2ACompleted, Parts: []spec.A2APart{{Text: "Something else."}}}}
	rig.MustBeRefused(t, "a foreground session", answer(spec.Launched, fit), spec.Forbidden, "clean worker")
	rig.MustBeRefused(t, "an answer made from the room", answer(spec.Sandboxed, spec.MessageContent{Body: "Hi."}), spec.Forbidden, "brief")
	rig.MustBeRefused(t, "parts that the room does not see", answer(spec.Sandboxed, hidden), spec.InvalidRequest, "exactly")
	_, err = a.owner.Submit(t.Context(), a.Grant.Room, sdk.NewSubmission(spec.Message, spec.Refs{Thread: request}, fit))
	rig.MustBeRefused(t, "a person's message", err, spec.InvalidRequest, "a2a content")
	require.NoError(t, answer(spec.Sandboxed, fit))
	require.Equal(t, "Hi.", a.await(started.ID, completed).Artifacts[0].Parts[0].Text)
}
