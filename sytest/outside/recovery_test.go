package outside_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAStreamsGapIsReconciledByGetTask(t *testing.T) {
	atDesk(t, func(t *testing.T, d desk) {
		a := newAgent(t, "streaming")
		a.become(task("WORKING", nil, artifact("a", object{"text": "one, "})))
		a.on(stream, events(object{"task": task("WORKING", nil)}, chunk("a", "one, ", false, false)))
		a.on(getTask+":subscribe", func(w http.ResponseWriter, r *http.Request) {
			a.become(task("COMPLETED", nil, artifact("a", object{"text": "one, two, three"})))
			events(chunk("a", "three", true, true), statusUpdate("COMPLETED", nil))(w, r)
		})
		q := d.await(d.ask(d.register(a.entry()), "Count"), spec.AskCompleted)
		require.Equal(t, []string{"one, two, three"}, bodies(q))
		require.Len(t, a.heard(stream), 1)
	})
}

type pushConfig struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func (p pushConfig) push(t *testing.T, token string, body object) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, p.URL, bytes.NewReader(spec.MustEncode(body)))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func TestPushIsAHintThatMayBeRepeatedOrLost(t *testing.T) {
	atDesk(t, func(t *testing.T, d desk) {
		const configs = getTask + "/pushNotificationConfigs"
		a := newAgent(t, "pushNotifications")
		a.takeOn(task("SUBMITTED", nil))
		a.on(configs, answer(object{}))
		question := d.ask(d.register(a.entry()), "Go")
		config := bodyOf[pushConfig](t, a.awaitRequests(configs, 1)[0])
		a.awaitRequests(getTask, 1)

		lie, another := statusUpdate("FAILED", message("forged")), statusUpdate("WORKING", nil)
		another["statusUpdate"].(object)["taskId"] = "t2"
		require.Equal(t, http.StatusNotFound, config.push(t, "guess", lie))
		require.Equal(t, http.StatusBadRequest, config.push(t, config.Token, another))
		require.Equal(t, http.StatusBadRequest, config.push(t, config.Token, object{}))
		a.become(task("WORKING", message("halfway")))
		for range 3 {
			polls := len(a.heard(getTask))
			require.Equal(t, http.StatusNoContent, config.push(t, config.Token, lie))
			a.awaitRequests(getTask, polls+1)
		}
		d.await(question, spec.AskWorking)

		// The artifact's own notification is lost.
		a.become(task("COMPLETED", nil, artifact("a", object{"text": "the result"})))
		config.push(t, config.Token, statusUpdate("COMPLETED", nil))
		q := d.await(question, spec.AskCompleted)
		require.Equal(t, []string{"submitted/task", "working/task", "artifact/task", "completed/task"}, story(q))
		require.Equal(t, []string{"halfway", "the result"}, bodies(q))
		rig.Eventually(t, "a replay is refused", func() bool { return config.push(t, config.Token, lie) == http.StatusNotFound })
	})
}

func TestALostDirectAnswerIsUnknownAndNeverSentAgain(t *testing.T) {
	atDesk(t, func(t *testing.T, d desk) {
		for path, lose := range map[string]http.HandlerFunc{
			stream: events(),
			send:   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		} {
			a := newAgent(t)
			a.declare("capabilities", object{"streaming": path == stream})
			a.on(path, lose)
			question := sdk.Question(spec.Ask{Agent: d.register(a.entry())}, "Pay the invoice")
			asked := rig.MustSubmit(t, d.bob, d.room, question).EventID
			require.Equal(t, []string{"remote_response_unknown/"}, story(d.await(asked, spec.AskResponseUnknown)))
			require.Equal(t, asked, rig.MustSubmit(t, d.bob, d.room, question).EventID)
			require.Len(t, a.heard(""), 2, "the card, and the question")
		}
	})
}

func TestWhatIsKnownOfAFailureIsToldInOurOwnWords(t *testing.T) {
	atDesk(t, func(t *testing.T, d desk) {
		a := newAgent(t)
		name := d.register(a.entry())
		for _, c := range []struct {
			handler http.HandlerFunc
			state   spec.AskState
			cause   string
		}{
			{refuse(http.StatusBadRequest, "VERSION_NOT_SUPPORTED"), spec.AskRefused, "version is not supported"},
			{refuse(http.StatusUnauthorized, ""), spec.AskRefused, "401"},
			{refuse(http.StatusBadGateway, ""), spec.AskResponseUnknown, "502"},
			{answer(object{"kind": "message"}), spec.AskResponseUnknown, "malformed"},
		} {
			a.on(send, c.handler)
			q := d.await(d.ask(name, "Go"), c.state)
			require.Contains(t, q.Explanation, c.cause)
			require.NotContains(t, q.Explanation, "IGNORE")
		}
		a.takeOn(task("WORKING", nil))
		a.on(getTask, refuse(http.StatusNotFound, "TASK_NOT_FOUND"))
		require.Contains(t, d.await(d.ask(name, "Go"), spec.AskResponseUnknown).Explanation, "no longer knows")
	})
}

// interrupted has one task under way and one direct answer outstanding while restart runs.
func interrupted(t *testing.T, d desk, restart func()) {
	tasked, direct := newAgent(t, "streaming"), newAgent(t)
	first := artifact("a", object{"text": "first"})
	tasked.become(task("WORKING", nil, first))
	tasked.on(stream, hanging(events(object{"task": task("WORKING", nil)}, chunk("a", "first", false, true))))
	direct.on(send, hanging(func(http.ResponseWriter, *http.Request) {}))
	followed, lost := d.ask(d.register(tasked.entry()), "Go"), d.ask(d.register(direct.entry()), "Pay the invoice")
	d.await(followed, spec.AskArtifact)
	direct.awaitRequests(send, 1)
	tasked.become(task("COMPLETED", nil, first, artifact("b", object{"text": "second"})))

	restart()
	require.Equal(t, []string{"first", "second"}, bodies(d.await(followed, spec.AskCompleted)))
	d.await(lost, spec.AskResponseUnknown)
	require.Len(t, tasked.heard(stream), 1)
	require.Len(t, direct.heard(send), 1)
}

func TestCallsOutlastAKilledCore(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		d := deskAt(t, rig.MustStart(t, rig.Options{Database: db}))
		interrupted(t, d, func() {
			d.Kill()
			d.MustRestart(t)
		})
	})
}

// deskWithoutGateway also returns the command line of a gateway, for the test to run.
func deskWithoutGateway(t *testing.T) (desk, []string) {
	d := deskAt(t, rig.MustStart(t, rig.Options{Config: `external_roles = ["a2a-gateway"]`}))
	return d, []string{"gateway", "a2a", "--credential", rig.MustCredential(t, d.alice, spec.RoleA2AGateway)}
}

func TestAQuestionIsHandedOverOnceAndNeverAfterItsDeletion(t *testing.T) {
	t.Parallel()
	d, _ := deskWithoutGateway(t)
	gateway, _ := rig.MustWorkload(t, d.alice, spec.RoleA2AGateway, sdk.Options{})
	name := d.register(newAgent(t).entry())
	open := func(instance string) []spec.OpenCall {
		return rig.MustCall(t, gateway, spec.ListOpenCalls, &spec.CallsQuery{Instance: instance}).Calls
	}
	begin := func(call spec.OpenCall, attempt string) (spec.Outgoing, error) {
		return sdk.Call(t.Context(), gateway, spec.BeginSend, &spec.SendAttempt{ByID: spec.ByID{ID: call.ID}, Attempt: attempt})
	}
	question := d.ask(name, "Oops")
	call := open("one")[0]
	rig.MustSubmit(t, d.bob, d.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: question}, nil))
	_, err := begin(call, "first")
	rig.MustBeRefused(t, "a deleted question", err, spec.Conflict, "ended")
	require.Equal(t, spec.AskWithdrawn, d.look(question).State)

	d.ask(name, "Go")
	call = open("one")[0]
	for range 2 {
		sent, err := begin(call, "first")
		require.NoError(t, err)
		require.Equal(t, "Go", sent.Body)
	}
	_, err = begin(call, "second")
	rig.MustBeRefused(t, "a second attempt", err, spec.Conflict, "handed over before")

	d.MustSQL(t, `UPDATE outside_dialler SET held_until = held_until + 3600000`)
	require.Empty(t, open("two"), "two gateways see to one call")
	d.MustSQL(t, `UPDATE outside_dialler SET held_until = 0`)
	require.Len(t, open("two"), 1)
}

func TestACallEndsAfterADay(t *testing.T) {
	t.Parallel()
	d, _ := deskWithoutGateway(t)
	question := d.ask(d.register(newAgent(t).entry()), "Go")
	d.MustSQL(t, `UPDATE outside_calls SET created_at = 1`)
	d.await(question, spec.AskTimedOut)
}

func TestALostReplyIsUnknownUntilItsTaskMovesOn(t *testing.T) {
	atDesk(t, func(t *testing.T, d desk) {
		a := newAgent(t)
		a.takeOn(task("INPUT_REQUIRED", message("Which?")))
		name := d.register(a.entry())
		question := d.ask(name, "Go")
		d.await(question, spec.AskInputRequired)
		a.on(send, refuse(http.StatusBadGateway, ""))
		reply := d.reply(name, question, "That one")
		d.await(reply, spec.AskStateUnknown)
		a.become(task("COMPLETED", message("Done")))
		require.Equal(t, []string{"Done"}, bodies(d.await(reply, spec.AskCompleted)))
		require.Len(t, a.heard(send), 2)
	})
}

func TestCallsOutlastAKilledGateway(t *testing.T) {
	t.Parallel()
	d, arguments := deskWithoutGateway(t)
	first := rig.Command(t.Context(), arguments...)
	require.NoError(t, first.Start())
	interrupted(t, d, func() {
		require.NoError(t, first.Process.Kill())
		require.Error(t, first.Wait())
		rig.MustRunRole(t, arguments...)
	})
}
