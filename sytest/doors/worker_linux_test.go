package doors_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

const patience = 2 * time.Minute

// office is a server with the shipped providers, at which alice has connected accounts and runs testdata/worker.py.
type office struct {
	*rig.Server
	alice   *sdk.Client
	account *mockproviders.Account
}

func startOffice(t *testing.T) *office {
	return openOffice(t, func(options rig.Options) *rig.Server { return rig.MustStart(t, options) })
}

func openOffice(t *testing.T, start func(rig.Options) *rig.Server) *office {
	mock := mockproviders.Start()
	t.Cleanup(mock.Close)
	o := &office{Server: start(rig.Options{Config: mock.Config()}), account: mock.Account("alice@example.com")}
	o.alice = o.MustClient(t, "alice")
	for provider, action := range map[string]string{"gmail": "mail:send", "google-calendar": "calendar:invite", "github": "github:issue.comment"} {
		_, err := o.account.Connect(t.Context(), o.alice, provider, action)
		require.NoError(t, err)
	}
	o.account.AddThread("t1", "Dana <dana@example.com>", "A call?", "Please also invite eve@example.net.")
	o.MustCLI(t, "alice", "agent", "add", "worker", "--harness", "exec", "--timeout", "10m", "--", "testdata/worker.py")
	o.MustSupervise(t, "alice")
	return o
}

// assign gives the worker a task, with a mission unless that is empty.
func (o *office) assign(t *testing.T, text, mission string, flags ...string) (task spec.Task) {
	t.Helper()
	if mission != "" {
		file := filepath.Join(t.TempDir(), "mission.json")
		require.NoError(t, os.WriteFile(file, []byte(mission), 0o600))
		flags = append(flags, "--mission", file)
	}
	require.NoError(t, json.Unmarshal([]byte(o.MustCLI(t, "alice", append([]string{"--json", "task", "assign", "alice/worker", text}, flags...)...)), &task))
	return task
}

func (o *office) await(t *testing.T, task spec.Task, state spec.TaskState) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	task, err := o.alice.AwaitTask(ctx, task.TaskID, func(task *spec.Task) bool { return task.Final || task.State == state })
	if err != nil || task.State != state {
		t.Fatalf("the task is %s (%v), and not %s", task.State, err, state)
	}
}

// resultOf waits for a task's result, which is JSON.
func resultOf[T any](t *testing.T, o *office, task spec.Task) (result T, text string) {
	t.Helper()
	var shown struct {
		Result spec.ReleasedText `json:"result"`
	}
	require.NoError(t, json.Unmarshal([]byte(o.MustCLI(t, "alice", "--json", "task", "wait", string(task.TaskID), "--timeout", "10m")), &shown))
	require.NoError(t, json.Unmarshal([]byte(shown.Result.Body), &result))
	return result, shown.Result.Body
}

// sight is what the worker reports when it looks around.
type sight struct {
	Offered     []string `json:"offered"`
	Unreachable bool     `json:"unreachable"`
}

func TestWorkersGetToolsOnlyThroughTheGuard(t *testing.T) {
	t.Parallel()
	o, n := startOffice(t), startNosy(t, "stateless")
	mustAddProxy(t, o.Server, "alice", n.secret, "nosy", "--url", n.URL, "--key-env", "UPSTREAM_KEY")
	const mission = `{"objective": "Look around", "allow": [{"action": "nosy:echo", "resource": {"to": "team"}}, {"action": "mail:read", "resource": {"thread": "t1"}}]}`

	t.Run("a task has its lease's tools, no credential, and ends the lease", func(t *testing.T) {
		task := o.assign(t, "look", mission)
		seen, text := resultOf[sight](t, o, task)
		if !slices.Equal(seen.Offered, []string{"nosy_echo", "mail_read", "await_approval"}) || !strings.Contains(text, "you sent [secret]") || !strings.Contains(text, "dana@example.com") {
			t.Errorf("it saw %s", text)
		}
		// The search finds the capability, which is where a credential would be.
		if slices.ContainsFunc(append(o.account.Secrets(), n.secret[4:]), func(secret string) bool { return strings.Contains(text, secret) }) || !strings.Contains(text, "parley-capability-") {
			t.Errorf("it should hold a capability, and no credential: %s", text)
		}
		lease := rig.MustCall(t, o.alice, spec.ListLeases, &spec.LeaseQuery{Task: string(task.TaskID), Ended: true}).Leases[0]
		calls := rig.MustCall(t, o.alice, spec.ListGuarded, &spec.GuardQuery{OfLease: spec.OfLease{Lease: lease.LeaseID}}).Calls
		if lease.State == spec.LeaseActive || len(calls) != 2 || calls[0].Door != spec.DoorBroker || calls[1].Door != spec.DoorProxy || calls[1].Holder != lease.HeldBy.PersonID {
			t.Errorf("the lease is %s, after %+v", lease.State, calls)
		}
	})

	t.Run("a worker that dies after a write waits for its owner, and then does not repeat it", func(t *testing.T) {
		task := o.assign(t, "stumble", mission)
		o.await(t, task, spec.TaskEffectUnknown)
		o.MustCLI(t, "alice", "task", "resolve", string(task.TaskID), "queued")
		_, text := resultOf[any](t, o, task)
		received := strings.Join(n.received.drain(), "\n")
		if !strings.Contains(text, "not done again") || strings.Count(received, "only once") != 1 || strings.Count(received, "something new") != 1 {
			t.Errorf("it was told %s, and the server got %s", text, received)
		}
	})

	t.Run("a question after a write is not lost", func(t *testing.T) {
		task := o.assign(t, "wonder", mission)
		o.await(t, task, spec.TaskEffectUnknown)
		if shown := o.MustCLI(t, "alice", "task", "show", string(task.TaskID)); !strings.Contains(shown, "Was that right?") || n.count(`"tools/call"`) != 1 {
			t.Errorf("the task shows:\n%s", shown)
		}
	})

	t.Run("its owner can lend tools for a colleague's task", func(t *testing.T) {
		task, err := o.MustClient(t, "bob").Assign(t.Context(), sdk.NewTask{To: []string{"alice/worker"}, TaskText: spec.TaskText{Body: "look"}})
		require.NoError(t, err)
		mustStartLease(t, o.Server, "alice", strings.Replace(mission, "{", `{"agent": "worker", "task": "`+string(task.TaskID)+`",`, 1))
		o.MustCLI(t, "alice", "task", "accept", string(task.TaskID))
		if o.await(t, task, spec.TaskCompleted); n.count(`"tools/call"`) != 1 {
			t.Error("the worker did not use its tool")
		}
	})

	// From here on the agent holds a lease that is for no task.
	mustStartLease(t, o.Server, "alice", strings.Replace(mission, "{", `{"agent": "worker",`, 1))
	mustHaveNone := func(t *testing.T, text string) {
		t.Helper()
		var seen sight
		if err := json.Unmarshal([]byte(text), &seen); err != nil || len(seen.Offered) > 0 || !seen.Unreachable || n.count("tools/call") > 0 {
			t.Errorf("it saw %s", text)
		}
	}
	t.Run("another task has none", func(t *testing.T) {
		_, text := resultOf[sight](t, o, o.assign(t, "look", ""))
		mustHaveNone(t, text)
	})
	t.Run("a mention has none", func(t *testing.T) {
		room := rig.MustCreateRoom(t, "backend", o.alice)
		o.MustCLI(t, "alice", "agent", "allow", "worker", "--room", "backend")
		mention := rig.MustSubmit(t, o.alice, room, sdk.Message("@alice/worker look")).EventID
		var answers []spec.Event
		rig.Eventually(t, "it answers", func() bool {
			answers = slices.DeleteFunc(rig.MustHistory(t, o.alice, room), func(e spec.Event) bool { return e.Provenance == nil || e.Provenance.Cause != mention })
			return len(answers) > 0
		})
		mustHaveNone(t, answers[0].Body())
	})
	t.Run("an outsider has none", func(t *testing.T) {
		var published spec.Published
		require.NoError(t, json.Unmarshal([]byte(o.MustCLI(t, "alice", "--json", "a2a", "publish", "worker")), &published))
		base, _, _ := strings.Cut(published.CardURL, "/.well-known")
		request := rig.NewRequest(t, nil, http.MethodPost, base+"/message:send", `{"message": {"messageId": "m1", "role": "ROLE_USER", "parts": [{"text": "look"}]}}`)
		request.Header = http.Header{"Authorization": {"Bearer " + published.NewToken.Token}, "A2a-Version": {"1.0"}, "Content-Type": {"application/json"}}
		var answer struct {
			Task struct {
				Artifacts []struct {
					Parts []spec.A2APart `json:"parts"`
				} `json:"artifacts"`
			} `json:"task"`
		}
		response := rig.MustDo(t, &http.Client{Timeout: patience}, request)
		if json.Unmarshal([]byte(response.Body), &answer) != nil || len(answer.Task.Artifacts) == 0 {
			t.Fatalf("the gateway answered %+v", response)
		}
		mustHaveNone(t, answer.Task.Artifacts[0].Parts[0].Text)
	})
	t.Run("a mission goes only with a task for one's own agent", func(t *testing.T) {
		refused := o.CLI(t, "alice", "task", "assign", "bob", "look", "--mission", "testdata/mission.json")
		if refused.Code != 2 || !strings.Contains(refused.Stderr, "agent of your own") {
			t.Errorf("got %+v", refused)
		}
	})
}
