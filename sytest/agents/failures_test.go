package agents_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// askModel is a harness that makes one request of its model, and does not answer if that fails.
const askModel = `exec python3 -c '
import os, urllib.request as u
body = b"""{"model":"m","max_tokens":1000,"messages":[{"role":"user","content":"hi"}]}"""
headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
u.urlopen(u.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers)).read()
print("""{"body":"done"}""")'`

// addWithModel adds an agent whose provider is a handler.
func (m *machine) addWithModel(provider http.HandlerFunc) string {
	model := httptest.NewServer(provider)
	m.t.Cleanup(func() { model.CloseClientConnections(); model.Close() })
	name := "bot-" + spec.RandomName()
	add := m.Command(m.t.Context(), m.profile, "agent", "add", name, "--harness", "exec", "--provider-url", model.URL, "--model", "m",
		"--price", "1,2", "--key-env", "MOCK_KEY", "--", script(m.t, askModel))
	add.Env = append(add.Env, "MOCK_KEY=mock")
	if result := rig.Run(m.t, add); result.Code != 0 {
		m.t.Fatal(result.Stderr)
	}
	m.run("agent", "allow", name, "--room", string(m.room))
	return name
}

func TestFailures(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *machine){
		"three agents whose model is down": func(t *testing.T, m *machine) {
			var names [3]string
			var requests [3]atomic.Int64
			for i := range names {
				names[i] = m.addWithModel(func(w http.ResponseWriter, _ *http.Request) {
					requests[i].Add(1)
					w.WriteHeader(http.StatusServiceUnavailable)
				})
			}
			m.start()
			m.expectEnd(names[0], m.mention(names[0], "hello"), spec.FailedTerminal, spec.ModelFailed)
			m.expectNotices(1)

			// Each has read past the notice by the time that it takes a later mention.
			notice := m.events(spec.AgentNotice)[0].EventID
			for i, name := range names {
				m.run("agent", "pause", name)
				m.awaitStage(name, m.mention(name, "later"), "committed")
				if woke := m.why(name, notice); woke.Reason != spec.NotMentioned || woke.Local.Turn.Stage != "" || (requests[i].Load() > 0) != (i == 0) {
					t.Errorf("agent %d made %d requests, and of the notice says %+v", i, requests[i].Load(), woke)
				}
			}
		},
		"a turn is held while its model is down": func(t *testing.T, m *machine) {
			var requests atomic.Int64
			bot := m.addWithModel(func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) == 1 {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				_, _ = io.WriteString(w, `{"usage": {"input_tokens": 5, "output_tokens": 5}}`)
			})
			m.start()
			end := m.expectEnd(bot, m.mention(bot, "hello"), spec.Completed, "")
			awaitLog(t, m.daemon, `"reason":"model_egress_hold"`)
			if end.Local.Turn.Attempts != 2 || requests.Load() != 2 || end.Used.Tokens < 10 {
				t.Errorf("%d attempts made %d requests, and were charged %d tokens", end.Local.Turn.Attempts, requests.Load(), end.Used.Tokens)
			}
			m.expectNotices(0)
		},
		"a crash loop cannot spend the allowance twice": func(t *testing.T, m *machine) {
			var requests atomic.Int64
			bot := m.addWithModel(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				requests.Add(1)
				<-r.Context().Done()
			})
			const allowance = 5000 // A request reserves about 2000, for what it sends and may get.
			m.run("agent", "allow", bot, "--room", string(m.room), "--turn-tokens", fmt.Sprint(allowance))
			mention := m.mention(bot, "hello")
			for seen := int64(0); !m.why(bot, mention).State.Final(); seen = requests.Load() {
				m.start()
				rig.Eventually(t, "the model is asked, or the turn ends", func() bool {
					return requests.Load() > seen || m.why(bot, mention).Local.Turn.Stage == "done"
				})
				m.daemon.Kill()
			}
			end := m.expectEnd(bot, mention, spec.FailedTerminal, spec.BudgetSpent)
			if n := requests.Load(); n < 2 || n > 3 || end.Used.Tokens < allowance/2 || end.Used.Tokens > allowance {
				t.Errorf("%d requests were charged %d tokens", n, end.Used.Tokens)
			}
		},
		"a turn that its supervisor never outlives is given up": func(_ *testing.T, m *machine) {
			bot := m.add()
			mention := m.mention(bot, "wait for ever")
			for range 10 {
				m.start()
				m.awaitWorkers(1)
				m.daemon.Kill()
			}
			m.start()
			m.expectEnd(bot, mention, spec.FailedTerminal, spec.HarnessFailed)
			m.expectNotices(1)
			m.answer(m.mention(bot, "hello"))
		},
		"a budget with too little left is spent": func(t *testing.T, m *machine) {
			bot := m.addWithModel(func(http.ResponseWriter, *http.Request) { t.Error("the model was asked") })
			m.run("agent", "allow", bot, "--room", string(m.room), "--tokens", "10")
			expectWords(t, m.run("agent", "status", bot), "!used up its budget")
			m.start()
			m.expectEnd(bot, m.mention(bot, "hello"), spec.FailedTerminal, spec.BudgetSpent)
			if end := m.expectEnd(bot, m.mention(bot, "again"), spec.Rejected, spec.BudgetSpent); end.Local.Turn.Attempts != 0 {
				t.Error("a harness was started")
			}
			m.expectNotices(1)
			expectWords(t, m.run("agent", "status", bot), "used up its budget")
		},
		"a killed supervisor's folder is removed, and a running one's is not": func(t *testing.T, m *machine) {
			temp, err := os.MkdirTemp("", "") //nolint:usetesting // The test's own has too long a path for a socket.
			require.NoError(t, err)
			t.Cleanup(func() { os.RemoveAll(temp) })
			require.NoError(t, os.Mkdir(filepath.Join(temp, "parley-turn-other"), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(temp, "parley-turn-other", "s"), nil, 0o600))
			expectFolders := func(want int) {
				t.Helper()
				if folders, _ := filepath.Glob(filepath.Join(temp, "parley-turn-*")); len(folders) != want {
					t.Errorf("the folders are %v", folders)
				}
			}
			var asked atomic.Bool
			bot := m.addWithModel(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				asked.Store(true)
				<-r.Context().Done()
			})
			m.start("TMPDIR=" + temp)
			m.mention(bot, "hello")
			rig.Eventually(t, "the model is asked", asked.Load)
			m.MustSupervise(t, m.MustProfile(t, "alice", m.URL), "TMPDIR="+temp)
			m.daemon.Kill()
			expectFolders(2)
			m.run("agent", "pause", bot)
			m.start("TMPDIR=" + temp)
			expectFolders(1)
		},
		"bubblewrap is killed as it starts": func(t *testing.T, m *machine) {
			bwrap, err := exec.LookPath("bwrap")
			require.NoError(t, err)
			// The stand-in becomes bubblewrap. Once, it leaves a process that kills it as soon as
			// it has a child, and then holds its pipes as a child that is stuck would.
			once := filepath.Join(t.TempDir(), "once")
			stand := script(t, `PATH=/usr/bin:/bin
if rm '`+once+`' 2>/dev/null; then
	( ( until [ "$(readlink /proc/$$/exe)" -ef '`+bwrap+`' ] && [ -n "$(cat /proc/$$/task/*/children)" ]; do :; done; kill -KILL $$; sleep 300 ) & )
fi
exec '`+bwrap+`' "$@"`)
			require.NoError(t, os.Rename(stand, filepath.Join(filepath.Dir(stand), "bwrap")))
			bot := m.add()
			m.start("PATH=" + filepath.Dir(stand))
			require.NoError(t, os.WriteFile(once, nil, 0o600))
			mention := m.mention(bot, "wait for go")
			rig.Eventually(t, "it is tried again", func() bool { return m.why(bot, mention).Local.Turn.Attempts == 2 })
			m.open("go")
			m.expectEnd(bot, mention, spec.Completed, "")
			m.expectNotices(0)
		},
		"there is no sandbox": func(t *testing.T, m *machine) {
			bot, noBubblewrap := m.add(), "PATH="+t.TempDir()
			m.start(noBubblewrap)
			awaitLog(t, m.daemon, "there is no sandbox")
			m.expectEnd(bot, m.mention(bot, "hello"), spec.FailedTerminal, spec.NoSandbox)
			expectWords(t, m.run("history", string(m.room)), bot+" did not answer: "+spec.Reasons[spec.NoSandbox])
			m.expectNotices(1)
			for _, args := range [][]string{{"doctor"}, {"agent", "status", bot}, {"supervisor", "status"}} {
				command := m.Command(t.Context(), m.profile, args...)
				command.Env = append(command.Env, noBubblewrap)
				expectWords(t, rig.Run(t, command).Stdout, "install bubblewrap")
				expectWords(t, m.run(args...), "!install bubblewrap")
			}
		},
	}
	for order, reason := range map[string]spec.Reason{"hang": spec.HarnessTimedOut, "crash": spec.HarnessFailed, "flood": spec.HarnessFailed, "garbage": spec.HarnessFailed} {
		cases["a harness that is told to "+order] = func(t *testing.T, m *machine) {
			bot := m.add("--timeout", map[bool]string{true: "5s", false: "1m"}[order == "hang"])
			m.start()
			bad := m.mention(bot, order)
			behind := m.say(bad, "@alice/"+bot+" are you there?")
			if end := m.expectEnd(bot, bad, spec.FailedTerminal, reason); end.Local.Turn.Detail == "" {
				t.Error("the owner is not told what went wrong")
			}
			m.answer(behind)
			m.expectNotices(1)
			expectWords(t, string(m.events(spec.AgentNotice)[0].Content)+m.daemon.Log(), "!a stack trace", "!<html>")
		}
	}
	machines(t, rig.SQLite, cases)
}
