package agents_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// edge is a point in a turn at which its supervisor is talking to the server.
type edge struct {
	name  string
	path  string // the end of the request's path
	reply bool   // the server has acted, and the supervisor has not heard
	fails bool   // the edge is on the way to a notice, not an answer
}

var edges = []edge{
	{name: "the mention is on its way", path: spec.SocketPath, reply: true},
	{name: "it is stored", path: spec.CommitMentions.Path},
	{name: "the server knows that it is stored", path: spec.CommitMentions.Path, reply: true},
	{name: "the turn is asked for", path: spec.StartTurn.Path},
	{name: "the turn is granted", path: spec.StartTurn.Path, reply: true},
	{name: "the answer is stored", path: "/events"},
	{name: "the answer is sequenced", path: "/events", reply: true},
	{name: "the failure is stored", path: spec.FailTurn.Path, fails: true},
	{name: "the failure is sequenced", path: spec.FailTurn.Path, reply: true, fails: true},
}

var deletionOnItsWay = edge{name: "a deletion is on its way", path: string(spec.MessageDelete), reply: true}

func TestAKillAtAnyEdgeYieldsExactlyOneAnswer(t *testing.T) {
	t.Parallel()
	victims := map[string]func(*machine){
		"supervisor": func(m *machine) { m.daemon.Kill(); m.start() },
		"server":     func(m *machine) { m.Kill(); m.MustRestart(m.t) },
	}
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		for victim, kill := range victims {
			t.Run(victim, func(t *testing.T) {
				t.Parallel()
				s := rig.MustStart(t, rig.Options{Database: db})
				proxy := newSnare(t, s)
				m := newMachine(t, s, proxy.URL)
				bot, impatient := m.add(), m.add("--timeout", "1s")
				m.start()
				notices := 0
				for _, at := range edges {
					t.Log("killed when", at.name)
					agent, text := bot, "hello"
					if at.fails {
						agent, text = impatient, "hang"
					}
					if at.path == spec.SocketPath {
						m.run("agent", "disallow", impatient, "--room", string(m.room)) // so that the socket held is the bot's
					} else if at.fails {
						m.run("agent", "allow", impatient, "--room", string(m.room))
					}
					proxy.armed.Store(&at)
					mention := m.mention(agent, text)
					rig.Eventually(t, at.name, func() bool { return len(proxy.caught) > 0 })
					held := <-proxy.caught
					kill(m)
					proxy.release <- struct{}{}

					var end why
					if at.fails {
						notices++
						end = m.expectEnd(agent, mention, spec.FailedTerminal, spec.HarnessTimedOut)
					} else {
						end = m.expectEnd(agent, mention, spec.Completed, "")
					}
					if end.Local.Turn.Attempts != 1 {
						t.Errorf("the harness ran %d times", end.Local.Turn.Attempts)
					}
					if at.path == "/events" && !at.reply {
						answer := m.answer(mention)
						expectWords(t, held, answer.Key, strings.Fields(answer.Body())[0])
					}
					m.expectNotices(notices)
				}

				t.Log("killed while the harness runs")
				mention := m.mention(bot, "wait for go")
				m.awaitWorkers(1)
				kill(m)
				m.open("go")
				m.expectEnd(bot, mention, spec.Completed, "")
				m.expectNotices(notices)
			})
		}
		t.Run("worker", func(t *testing.T) {
			t.Parallel()
			s := rig.MustStart(t, rig.Options{Database: db})
			m := newMachine(t, s, s.URL)
			bot := m.add()
			m.start()
			mention := m.mention(bot, "wait for go")
			worker, err := os.FindProcess(m.awaitWorkers(1)[0])
			require.NoError(t, err)
			require.NoError(t, worker.Kill())
			rig.Eventually(t, "it is tried again", func() bool { return m.why(bot, mention).Local.Turn.Attempts == 2 })
			m.open("go")
			m.expectEnd(bot, mention, spec.Completed, "")
			m.expectNotices(0)
		})
	})
}
