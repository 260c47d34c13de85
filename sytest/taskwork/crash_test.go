package taskwork_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// step is a request of the supervisor's, known by words in its path or body.
type step struct {
	words   string
	arrives bool // the server acts on it, and the supervisor never hears
}

// tripwire is a proxy that holds one step for as long as its sender lives.
type tripwire struct {
	armed   atomic.Pointer[step]
	tripped chan string // the request
}

// behindTripwire gives a person a second machine, which reaches the server through a tripwire.
func behindTripwire(t *testing.T, s *rig.Server, person string) (*desk, *tripwire) {
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	wire := &tripwire{tripped: make(chan string, 1)}
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		request, at := r.URL.Path+" "+string(body), wire.armed.Load()
		if at == nil || !strings.Contains(request, at.words) || !wire.armed.CompareAndSwap(at, nil) {
			proxy.ServeHTTP(w, r)
			return
		}
		if at.arrives {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		wire.tripped <- request
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return at(t, s, s.MustProfile(t, person, server.URL)), wire
}

// killAt assigns a task, and kills the supervisor at a step of it. It returns the request that was under way.
func (w *tripwire) killAt(d *desk, at step, assignment ...string) (shown, string) {
	d.t.Helper()
	w.armed.Store(&at)
	task := d.task(append([]string{"assign"}, assignment...)...)
	rig.Eventually(d.t, "the supervisor reaches "+at.words, func() bool { return len(w.tripped) > 0 })
	d.daemon.Kill()
	return task, <-w.tripped
}

func TestAKillAtAnyStepYieldsExactlyOneResult(t *testing.T) {
	t.Parallel()
	owner, wire := behindTripwire(t, rig.MustStart(t, rig.Options{Database: rig.Postgres}), "alice")
	agent := owner.addAgent("aide")
	owner.startSupervisor()
	recovered := func(task shown) shown {
		t.Helper()
		owner.startSupervisor()
		done := owner.await(task, spec.TaskCompleted)
		for _, state := range []spec.TaskState{spec.TaskRecipientCommitted, spec.TaskReleased, spec.TaskCompleted} {
			require.Len(t, done.asserted(state), 1, done.timeline())
		}
		return done
	}
	for _, arrives := range []bool{false, true} {
		for _, words := range []string{"/authorization", `"task.custody"`, "/release", `"task.start"`, `"task.complete"`} {
			t.Log("killed at", words, "which arrives:", arrives)
			task, request := wire.killAt(owner, step{words, arrives}, agent, "hello")
			if done := recovered(task); words == `"task.complete"` {
				require.Contains(t, request, done.Result.Body, "the result that was stored is the one that counts")
			}
		}
		for _, words := range []string{"/uploads", `"type":"message"`} {
			t.Log("killed at", words, "which arrives:", arrives)
			task, _ := wire.killAt(owner, step{words, arrives}, agent, "attach it")
			done := recovered(task)
			require.Len(t, done.asserted(spec.TaskProcessing), 1, "the harness ran once")
			require.Len(t, done.Result.Files, 1)
		}
	}

	t.Log("killed while the harness runs")
	task := owner.task("assign", agent, "await go")
	owner.awaitWorkers(1)
	owner.daemon.Kill()
	owner.awaitWorkers(0)
	owner.openGate("go")
	require.Equal(t, int64(2), recovered(task).Branches[0].Lease.Fence, "the first run is fenced off")

	t.Log("killed with a question that has arrived, and is answered meanwhile")
	task, _ = wire.killAt(owner, step{`"task.ask"`, true}, agent, "ask")
	owner.run("task", "reply", task.id(), "Teal.")
	owner.startSupervisor()
	require.Len(t, owner.await(task, spec.TaskCompleted).asserted(spec.TaskInputRequired), 1)

	t.Log("killed with a result, which a conflict then parts from its lease")
	task, request := wire.killAt(owner, step{`"task.complete"`, false}, agent, "upgrade", "--write", "db")
	rival := owner.task("assign", agent, "restore", "--write", "db")
	owner.startSupervisor()
	rig.Eventually(t, "the result is refused", func() bool { return strings.Contains(owner.daemon.Log(), "waits for a new lease") })
	owner.run("task", "partition", "db", "--release", task.id(), "--reject", rival.id())
	done := owner.await(task, spec.TaskCompleted)
	require.Equal(t, int64(2), done.Branches[0].Lease.Fence)
	require.Contains(t, request, done.Result.Body, "the harness ran once")

	t.Log("killed with a result, and canceled meanwhile")
	canary := "medlar-" + spec.RandomName()
	task, _ = wire.killAt(owner, step{`"task.complete"`, false}, agent, canary)
	stored := readFolder(t, filepath.Join(owner.Profile(owner.profile), "supervisor"))
	require.True(t, probe.Contains(stored, []byte(task.id())))
	require.False(t, probe.Contains(stored, []byte(canary)))
	require.Equal(t, spec.TaskCancelRequested, owner.task("cancel", task.id()).State)
	owner.startSupervisor()
	require.Contains(t, owner.await(task, spec.TaskTooLate).Result.Body, canary)
}

func readFolder(t *testing.T, folder string) (all []byte) {
	paths, err := filepath.Glob(filepath.Join(folder, "queue.db*"))
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		all = append(all, content...)
	}
	return all
}
