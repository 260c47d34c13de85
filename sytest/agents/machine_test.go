package agents_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// obedient is a harness that does what its mention says, and otherwise answers
// with a random word and the JSON that it was given. Its argument is a folder of gates.
const obedient = `input=$(cat)
order=$(printf %s "$input" | grep -o '"body":"[^"]*"' | head -n 1)
case $order in *"wait for "*)
	gate=${order##*wait for }
	until [ -e "$1/${gate%%[!a-z]*}" ]; do sleep 0.02; done
esac
case $order in
	*hang*) sleep 1000 ;;
	*crash*) echo "a stack trace" >&2; kill -SEGV $$ ;;
	*flood*) printf '{"body":"'; yes | tr -d '\n' ;;
	*garbage*) printf '\377\000<html>'; exit ;;
esac
printf '{"body":"%s ~~~ %s"}\n' "$(cat /proc/sys/kernel/random/uuid)" "$(printf %s "$input" | tr -d '"\\@')"`

// machine is one of alice's, and a room that she shares with bob.
type machine struct {
	*rig.Server
	t       *testing.T
	profile string
	bob     *sdk.Client
	room    spec.RoomID
	gates   string
	harness string
	daemon  *rig.Supervisor
}

func newMachine(t *testing.T, s *rig.Server, url string) *machine {
	m := &machine{Server: s, t: t, profile: s.MustProfile(t, "alice", url), bob: s.MustClient(t, "bob"), gates: t.TempDir(), harness: script(t, obedient)}
	m.room = m.newRoom()
	return m
}

func (m *machine) newRoom() spec.RoomID {
	return rig.MustCreateRoom(m.t, "Reviews", m.MustClient(m.t, "alice"), m.bob)
}

func (m *machine) start(env ...string) { m.daemon = m.MustSupervise(m.t, m.profile, env...) }

func (m *machine) run(args ...string) string {
	m.t.Helper()
	return m.MustCLI(m.t, m.profile, args...)
}

// add adds an obedient agent that is allowed in the room, and returns its name,
// which no other test's has.
func (m *machine) add(flags ...string) string {
	m.t.Helper()
	return m.addRunning(append(flags, "--read-only", m.gates, "--", m.harness, m.gates)...)
}

func (m *machine) addRunning(args ...string) string {
	m.t.Helper()
	name := "bot-" + spec.RandomName()
	addAgent(m.t, m.Server, m.profile, name, append([]string{"--harness", "exec"}, args...)...)
	m.run("agent", "allow", name, "--room", string(m.room))
	return name
}

func (m *machine) open(gate string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.gates, gate), nil, 0o600))
}

// say has bob write in a thread, or with "" in the room.
func (m *machine) say(thread spec.EventID, text string) spec.EventID {
	m.t.Helper()
	message := sdk.Message(text)
	message.Thread = thread
	return rig.MustSubmit(m.t, m.bob, m.room, message).EventID
}

func (m *machine) mention(agent, text string) spec.EventID {
	m.t.Helper()
	return m.say("", "@alice/"+agent+" "+text)
}

func (m *machine) answer(mention spec.EventID) *spec.Event {
	m.t.Helper()
	return new(awaitAnswer(m.t, m.bob, m.room, mention))
}

func (m *machine) events(eventType spec.EventType) []spec.Event {
	return slices.DeleteFunc(rig.MustHistory(m.t, m.bob, m.room), func(e spec.Event) bool { return e.Type != eventType })
}

// why is what "agent why" prints.
type why struct {
	spec.Turn
	Local struct {
		Running bool `json:"supervisor_running"`
		Turn    struct {
			Stage    string      `json:"stage"`
			Reason   spec.Reason `json:"reason"`
			Attempts int         `json:"attempts"`
			Used     spec.Usage  `json:"used"`
			Detail   string      `json:"detail"`
		} `json:"turn"`
	} `json:"local"`
}

func (m *machine) why(agent string, mention spec.EventID) why {
	m.t.Helper()
	return rig.MustShow[why](m.t, m.Server, m.profile, "agent", "why", agent, string(m.room), string(mention))
}

// awaitStage waits until the supervisor has taken a turn so far.
func (m *machine) awaitStage(agent string, mention spec.EventID, stage string) (latest why) {
	m.t.Helper()
	rig.Eventually(m.t, "the turn is "+stage, func() bool {
		latest = m.why(agent, mention)
		return latest.Local.Turn.Stage == stage
	})
	return latest
}

// expectEnd waits until the supervisor has finished with a turn, so that nothing more can come of it.
func (m *machine) expectEnd(agent string, mention spec.EventID, state spec.DeliveryState, reason spec.Reason) why {
	m.t.Helper()
	m.awaitStage(agent, mention, "done")
	end := m.why(agent, mention) // The server's part of the last may be the older.
	if end.State != state || end.Reason != reason {
		m.t.Fatalf("the turn ended %s (%s), not %s (%s): %s", end.State, end.Reason, state, reason, end.Local.Turn.Detail)
	}
	if answers, want := len(answersTo(m.t, m.bob, m.room, mention)), map[spec.DeliveryState]int{spec.Completed: 1}[state]; answers != want {
		m.t.Fatalf("a turn that is %s has %d answers", state, answers)
	}
	return end
}

func (m *machine) expectNotices(want int) {
	m.t.Helper()
	if got := m.events(spec.AgentNotice); len(got) != want {
		m.t.Fatalf("the room has %d notices, not %d", len(got), want)
	}
}

// harnessesUnder returns the obedient harnesses that descend from a process.
func (m *machine) harnessesUnder(parent int) (pids []int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread) // The thread may have ended.
		for child := range strings.FieldsSeq(string(children)) {
			command, _ := os.ReadFile("/proc/" + child + "/cmdline")
			if pid, _ := strconv.Atoi(child); strings.HasPrefix(string(command), "/bin/sh\x00"+m.harness) {
				pids = append(pids, pid)
			} else {
				pids = append(pids, m.harnessesUnder(pid)...)
			}
		}
	}
	return pids
}

func (m *machine) awaitWorkers(count int) (pids []int) {
	m.t.Helper()
	rig.Eventually(m.t, fmt.Sprint(count, " workers run"), func() bool {
		pids = m.harnessesUnder(m.daemon.PID())
		return len(pids) == count
	})
	return pids
}

// expectWords checks that text has each word, and none of those that start with !.
func expectWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if word, absent := strings.CutPrefix(word, "!"); strings.Contains(text, word) == absent {
			t.Errorf("%q should be absent: %t, in:\n%s", word, absent, text)
		}
	}
}

// machines runs cases side by side, each on its own machine, with one server.
func machines(t *testing.T, db rig.Database, cases map[string]func(*testing.T, *machine)) {
	s := rig.MustStart(t, rig.Options{Database: db})
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newMachine(t, s, s.URL))
		})
	}
}
