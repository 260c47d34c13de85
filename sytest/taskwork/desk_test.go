package taskwork_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// obedient is a harness that does what the first word of its task says. Otherwise it answers as
// an agent that knows nothing of tasks would, after a word that no two runs share.
const obedient = `#!/bin/sh
exec python3 -c '
import base64, json, os, sys, time, uuid
turn = json.load(sys.stdin)
order, _, rest = turn["body"].partition(" ")
while order == "await" and not os.path.exists(sys.argv[1] + "/" + rest):
    time.sleep(0.02)
if order == "crash":
    sys.exit("a stack trace")
said = [text["body"] for text in turn["earlier"]]
print(json.dumps({
    "ask": {"body": "Which colour?", "task": {"state": "input_required"}},
    "refuse": {"body": "Not my job.", "task": {"state": "failed"}},
    "attach": {"body": "Attached.", "task": {"files": [{"name": "notes.txt", "text": rest}]}},
    "read": {"body": " ".join(file.get("text") or base64.b64decode(file.get("raw", "")).decode() for file in turn.get("files", []))},
    "quote": {"task": {"data": {"price": turn["task"].get("data", {}).get("seats", 0) * 2 if said else "a lot"}}},
}.get(order) or {"body": "%s %s: %s" % (uuid.uuid4(), turn["sender"], " / ".join(said + [turn["body"]]))}))
' "$1"
`

// desk is someone at a command line.
type desk struct {
	*rig.Server
	t       *testing.T
	profile string
	client  *sdk.Client
	gates   string
	daemon  *rig.Supervisor
}

func at(t *testing.T, s *rig.Server, profile string) *desk {
	return &desk{Server: s, t: t, profile: profile, client: s.MustClient(t, profile), gates: t.TempDir()}
}

func (d *desk) run(args ...string) string {
	d.t.Helper()
	return d.MustCLI(d.t, d.profile, args...)
}

// refused runs a command that must fail with an exit code, and name the cause.
func (d *desk) refused(code int, cause string, args ...string) {
	d.t.Helper()
	result := d.CLI(d.t, d.profile, args...)
	require.Equal(d.t, code, result.Code, "%q: %+v", args, result)
	require.Contains(d.t, result.Stderr, cause)
}

// addAgent returns the handle of a new obedient agent.
func (d *desk) addAgent(name string) string {
	d.t.Helper()
	path := filepath.Join(d.t.TempDir(), "harness")
	require.NoError(d.t, os.WriteFile(path, []byte(obedient), 0o700))
	return decode[struct {
		Handle string `json:"handle"`
	}](d, "agent", "add", name, "--harness", "exec", "--timeout", "10m", "--read-only", d.gates, "--", path, d.gates).Handle
}

// agentsClient is the harness of the desk's only agent.
func (d *desk) agentsClient() *sdk.Client {
	d.t.Helper()
	q, err := queue.Open(d.Profile(d.profile))
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = q.Close() })
	agents, err := q.Agents(d.t.Context())
	require.NoError(d.t, err)
	client, _, err := q.Client(agents[0], sdk.Options{})
	require.NoError(d.t, err)
	return client
}

func (d *desk) openGate(name string) {
	require.NoError(d.t, os.WriteFile(filepath.Join(d.gates, name), nil, 0o600))
}

// awaitWorkers waits until so many of this desk's harnesses run.
func (d *desk) awaitWorkers(count int) {
	d.t.Helper()
	rig.Eventually(d.t, "the right number of workers run", func() bool {
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		return count == len(slices.DeleteFunc(commands, func(path string) bool {
			command, _ := os.ReadFile(path) // The process may have ended.
			program, _, _ := strings.Cut(string(command), "\x00")
			return !strings.HasPrefix(filepath.Base(program), "python") || !strings.HasSuffix(string(command), d.gates+"\x00")
		}))
	})
}

func (d *desk) startSupervisor() {
	d.t.Helper()
	d.daemon = d.MustSupervise(d.t, d.profile)
}

func decode[T any](d *desk, args ...string) T {
	d.t.Helper()
	return rig.MustShow[T](d.t, d.Server, d.profile, args...)
}

// shown is what the task commands print.
type shown struct {
	spec.Task
	Texts   []spec.ReleasedText `json:"texts"`
	Result  spec.ReleasedText   `json:"result"`
	Trouble string              `json:"trouble"`
	Next    []string            `json:"next"`
}

func (s shown) id() string { return string(s.TaskID) }

// asserted returns the facts of one state.
func (s shown) asserted(state spec.TaskState) []spec.TaskFact {
	return slices.DeleteFunc(slices.Clone(s.Facts), func(fact spec.TaskFact) bool { return fact.State != state })
}

// timeline returns each fact with who asserted it.
func (s shown) timeline() (lines []string) {
	for _, fact := range s.Facts {
		handle, _ := fact.By.Split()
		lines = append(lines, strings.TrimSpace(string(fact.State)+" "+handle))
	}
	return lines
}

func (d *desk) task(args ...string) shown {
	d.t.Helper()
	return decode[shown](d, append([]string{"task"}, args...)...)
}

// await shows a task once it is in a state.
func (d *desk) await(task shown, state spec.TaskState) shown {
	d.t.Helper()
	rig.Eventually(d.t, "the task is "+string(state), func() bool {
		latest, _ := d.client.Task(d.t.Context(), task.TaskID) // A copy may not have it yet.
		require.False(d.t, latest.Final && latest.State != state, "the task ended as %s", spec.MustEncode(latest))
		return latest.State == state
	})
	return d.task("show", task.id())
}

// follow runs the first next step that a command named, and that has these words.
func (d *desk) follow(task shown, words string) {
	d.t.Helper()
	at := slices.IndexFunc(task.Next, func(step string) bool { return strings.Contains(step, words) })
	require.GreaterOrEqual(d.t, at, 0, "no next step has %q: %q", words, task.Next)
	_, command, _ := strings.Cut(task.Next[at], "parley ")
	command, _, _ = strings.Cut(command, "  (")
	d.run(strings.Fields(command)...)
}

// inOffice runs cases side by side on one server. Each has two people of its own.
func inOffice(t *testing.T, db rig.Database, cases map[string]func(t *testing.T, first, second *desk)) {
	t.Parallel()
	options := rig.Options{Database: db, People: []string{"admin"}}
	for range 2 * len(cases) {
		options.People = append(options.People, "p"+spec.RandomName()[:8])
	}
	s, people := rig.MustStart(t, options), options.People[1:]
	for name, test := range cases {
		first, second := people[0], people[1]
		people = people[2:]
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, at(t, s, first), at(t, s, second))
		})
	}
}
