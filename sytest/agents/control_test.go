package agents_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// expectSwitch checks that off stops a running harness and holds back a new one, and that on loses neither.
func (m *machine) expectSwitch(bot string, reason spec.Reason, off, on []string) {
	running := m.mention(bot, "wait for go")
	m.awaitWorkers(1)
	m.run(off...)
	m.awaitWorkers(0)
	m.open("go")
	waiting := m.mention(bot, "hello")
	if held := m.awaitStage(bot, waiting, "committed"); held.Reason != reason || held.Local.Turn.Attempts != 0 {
		m.t.Errorf("the turn is %+v", held)
	}
	expectWords(m.t, m.run("agent", "status", bot), spec.Reasons[reason])
	m.run(on...)
	m.expectEnd(bot, running, spec.Completed, "")
	m.expectEnd(bot, waiting, spec.Completed, "")
	m.expectNotices(0)
}

func TestAnAdministratorStopsAllAgents(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	m := newMachine(t, s, s.URL)
	bot := m.add()
	m.start()
	if result := s.CLI(t, "bob", "admin", "agents", "stop"); result.Code != 1 {
		t.Errorf("a member's switch ended with %+v", result)
	}
	m.expectSwitch(bot, spec.AgentsStopped, []string{"admin", "agents", "stop"}, []string{"admin", "agents", "resume"})
}

func (m *machine) keptMessages(agent string) int {
	type status struct {
		Agents []struct {
			Name     string `json:"name"`
			Messages int    `json:"messages"`
		} `json:"agents"`
	}
	for _, kept := range rig.MustShow[status](m.t, m.Server, m.profile, "supervisor", "status").Agents {
		if kept.Name == agent {
			return kept.Messages
		}
	}
	return -1
}

func (m *machine) awaitKept(agent string, messages int) {
	m.t.Helper()
	rig.Eventually(m.t, "the inbox has changed", func() bool { return m.keptMessages(agent) == messages })
}

func TestAnOwnerIsInControl(t *testing.T) {
	t.Parallel()
	machines(t, rig.SQLite, map[string]func(*testing.T, *machine){
		"pause": func(_ *testing.T, m *machine) {
			bot := m.add()
			m.start()
			m.expectSwitch(bot, spec.AgentPaused, []string{"agent", "pause", bot}, []string{"agent", "resume", bot})
		},
		"cancel": func(t *testing.T, m *machine) {
			bot := m.add()
			m.start()
			first, second, third := m.mention(bot, "wait for ever"), m.mention(bot, "wait for ever"), m.mention(bot, "wait for ever")
			m.awaitWorkers(3)
			m.run("agent", "cancel", bot, string(m.room), string(first))
			m.expectEnd(bot, first, spec.Canceled, spec.TurnCanceled)
			m.awaitWorkers(2)
			m.run("agent", "cancel", bot)
			m.expectEnd(bot, second, spec.Canceled, spec.TurnCanceled)
			m.expectEnd(bot, third, spec.Canceled, spec.TurnCanceled)
			m.awaitWorkers(0)
			if used := rig.MustShow[spec.AgentInfo](t, m.Server, m.profile, "agent", "status", bot).Used; used != (spec.Usage{}) {
				t.Errorf("turns that used no model are charged %+v", used)
			}
			m.answer(m.say(first, "@alice/"+bot+" try this"))
			m.expectNotices(0)
		},
		"revoking one agent leaves its sibling": func(t *testing.T, m *machine) {
			revoked, sibling := m.add(), m.add()
			m.start()
			doomed := m.mention(revoked, "wait for ever")
			m.awaitWorkers(1)
			m.awaitKept(revoked, 1)
			harness := rig.MustShow[spec.AgentInfo](t, m.Server, m.profile, "agent", "status", revoked).Harness.HarnessID
			m.MustCLI(t, "alice", "device", "revoke", string(harness)) // from another machine
			m.awaitWorkers(0)
			m.awaitKept(revoked, 0)
			m.answer(m.mention(sibling, "hello"))
			if len(answersTo(t, m.bob, m.room, doomed)) > 0 {
				t.Error("a revoked agent answered")
			}
			expectWords(t, m.CLI(t, m.profile, "doctor").Stdout, "agent remove "+revoked+" --local")

			m.run("agent", "remove", revoked)
			m.run("agent", "remove", sibling)
			expectWords(t, m.run("agent", "list")+m.run("supervisor", "status"), "!"+revoked, "!"+sibling)
			if left, err := os.ReadDir(filepath.Join(m.Profile(m.profile), "supervisor", "agents")); err != nil || len(left) > 0 {
				t.Errorf("keys are left: %v, %v", left, err)
			}
		},
		"what it may no longer see is erased": func(t *testing.T, m *machine) {
			bot := m.add()
			m.start()
			m.say("", "one")
			deleted := m.say("", "two")
			m.awaitKept(bot, 2)
			rig.MustSubmit(t, m.bob, m.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: deleted}, nil))
			m.awaitKept(bot, 1)
			running := m.mention(bot, "wait for ever")
			m.awaitWorkers(1)
			m.run("agent", "disallow", bot, "--room", string(m.room))
			m.awaitKept(bot, 0)
			if end := m.awaitStage(bot, running, "done"); end.Local.Turn.Attempts != 0 {
				t.Error("the harness was left to run out its time")
			}
			if status := rig.MustShow[spec.AgentInfo](t, m.Server, m.profile, "agent", "status", bot); status.Used != (spec.Usage{}) || len(status.Running) > 0 {
				t.Errorf("the abandoned turn left %+v", status)
			}
			m.run("agent", "allow", bot, "--room", string(m.room))
			m.answer(m.mention(bot, "welcome back"))
		},
		"adding it again changes its settings, and keeps its grant and its turns": func(t *testing.T, m *machine) {
			bot := m.add()
			m.start()
			mention := m.mention(bot, "wait for ever")
			m.awaitWorkers(1)
			addAgent(t, m.Server, m.profile, bot, "--harness", "exec", "--", script(t, `echo '{"body":"mended"}'`))
			expectWords(t, m.answer(mention).Body(), "mended")
			m.expectNotices(0)
		},
		"its owner, and nobody else, approves it with a typed code": func(t *testing.T, m *machine) {
			require.NoError(t, os.Remove(filepath.Join(m.Profile(m.profile), "authenticator.json")))
			for approver, succeeds := range map[string]bool{"alice": true, "bob": false} {
				name := "typed-by-" + approver
				add := m.Command(t.Context(), m.profile, "agent", "add", name, "--harness", "exec", "--key-stdin", "--model", "m",
					"--provider-url", "http://"+rig.FreeAddress(), "--", m.harness)
				stdin, err := add.StdinPipe()
				require.NoError(t, err)
				stdout, err := add.StdoutPipe()
				require.NoError(t, err)
				require.NoError(t, add.Start())
				fmt.Fprintln(stdin, "the-key")
				for lines := bufio.NewScanner(stdout); lines.Scan(); {
					if page := strings.TrimSpace(lines.Text()); strings.HasPrefix(page, m.URL) {
						code, err := m.MustSoftkey(t, approver).Approve(t.Context(), page)
						require.NoError(t, err)
						fmt.Fprintln(stdin, code)
					}
				}
				if err := add.Wait(); (err == nil) != succeeds || (m.keptMessages(name) == 0) != succeeds {
					t.Errorf("approved by %s, it ended with %v", approver, err)
				}
			}
		},
		"doctor names what is missing": func(t *testing.T, m *machine) {
			program := script(t, "exit")
			addAgent(t, m.Server, m.profile, "keyless", "--harness", "exec", "--provider-url", "http://"+rig.FreeAddress(), "--model", "m", "--", m.harness)
			addAgent(t, m.Server, m.profile, "homeless", "--harness", "exec", "--", program)
			require.NoError(t, os.Remove(program))
			result := m.CLI(t, m.profile, "doctor")
			expectWords(t, result.Stdout, "the supervisor is not running", "parley supervisor install", "no key", program, "parley agent allow keyless --room")
			if result.Code != 1 {
				t.Errorf("doctor exited with %d", result.Code)
			}
		},
		"wrong usage is refused, and changes nothing": func(t *testing.T, m *machine) {
			bot := m.add()
			allow := []string{"agent", "allow", bot, "--room", string(m.room)}
			grant := rig.MustShow[spec.Grant](t, m.Server, m.profile, append(allow, "--spend", "$0.50", "--expires", "7d", "--speak", "--per-hour", "3")...)
			if grant.Budget.SpendMicros != 500_000 || grant.Budget.TurnsPerHour != 3 || len(grant.Actions) != 2 || grant.ExpiresAt.Sub(grant.CreatedAt).Round(24*time.Hour) != 7*24*time.Hour {
				t.Errorf("the grant is %+v", grant)
			}
			for cause, args := range map[string][]string{
				"above zero":      append(allow, "--spend", "0"),
				"such as 20":      append(allow, "--spend", "1,000"),
				"whole number":    append(allow, "--turns", "0"),
				"12h or 7d":       append(allow, "--expires", "next week"),
				"--room once":     {"agent", "allow", bot},
				"no agent":        {"agent", "pause", "nobody"},
				"agent's name":    {"agent", "add", "../up", "--harness", "exec", "--", m.harness},
				"needs a command": {"agent", "add", "new", "--harness", "exec"},
				"holds no key":    {"agent", "add", "new", "--harness", "exec", "--key-env", "UNSET_VARIABLE", "--", m.harness},
				"two amounts":     {"agent", "add", "new", "--harness", "exec", "--price", "3", "--", m.harness},
				"no profile":      {"supervisor", "attach", t.TempDir()},
			} {
				if result := m.CLI(t, m.profile, args...); result.Code == 0 || !strings.Contains(result.Stderr, cause) {
					t.Errorf("%q ended with %+v", args, result)
				}
			}
			if now := rig.MustShow[spec.AgentInfo](t, m.Server, m.profile, "agent", "status", bot); now.Grants[0].GrantID != grant.GrantID {
				t.Error("the grant was replaced")
			}
		},
		"it installs as a user service": func(t *testing.T, m *machine) {
			if runtime.GOOS != "linux" {
				t.Skip("the stand-in is for systemd")
			}
			// The only systemctl on the PATH is one that records its arguments.
			home := t.TempDir()
			calls, stand := filepath.Join(home, "calls"), script(t, `echo "$@" >> "$HOME/calls"`)
			require.NoError(t, os.Rename(stand, filepath.Join(filepath.Dir(stand), "systemctl")))
			run := func(verb string) string {
				command := m.Command(t.Context(), m.profile, "supervisor", verb)
				command.Env = []string{"HOME=" + home, "PATH=" + filepath.Dir(stand), "PARLEY_KEYRING=off"}
				result := rig.Run(t, command)
				if result.Code != 0 {
					t.Fatal(result.Stderr)
				}
				return result.Stdout
			}
			run("install")
			units, _ := filepath.Glob(filepath.Join(home, ".config/systemd/user/*.service"))
			if len(units) != 1 {
				t.Fatalf("the units are %v", units)
			}
			name := filepath.Base(units[0])
			unit, err := os.ReadFile(units[0])
			require.NoError(t, err)
			expectWords(t, string(unit), `"--profile" "`+m.Profile(m.profile)+`" "supervisor"`)
			expectWords(t, run("status"), name)
			run("uninstall")
			expectWords(t, run("status")+run("uninstall"), "not installed", "Nothing to do")
			called, err := os.ReadFile(calls)
			require.NoError(t, err)
			expectWords(t, string(called), "--user enable "+name, "--user restart "+name, "--user disable --now "+name)
		},
	})
}

func TestWaitingMentionsAskThroughOne(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	proxy := newSnare(t, s)
	m := newMachine(t, s, proxy.URL)
	bot := m.add()
	m.run("agent", "pause", bot)
	var mentions []spec.EventID
	for range 12 {
		mentions = append(mentions, m.mention(bot, "hello"))
	}
	m.start()
	last := mentions[len(mentions)-1]
	rig.Eventually(t, "the first few have asked, and one has asked again", func() bool { return proxy.asked.Load() > 4 })
	if turn := m.why(bot, last).Local.Turn; turn.Reason != "" || m.why(bot, mentions[0]).Local.Turn.Reason != spec.AgentPaused {
		t.Errorf("the last is %+v", turn)
	}
	m.run("agent", "resume", bot)
	for _, mention := range mentions {
		m.answer(mention)
	}
}
