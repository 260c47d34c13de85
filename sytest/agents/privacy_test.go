package agents_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func (m *machine) delete(message spec.EventID) {
	m.t.Helper()
	rig.MustSubmit(m.t, m.bob, m.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: message}, nil))
}

func TestDeletedTextReachesNoModel(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	// Each case deletes a message and resumes the agent, and returns while the deletion is held up.
	for name, fallBehind := range map[string]func(m *machine, proxy *snare, bot string, secret, mention spec.EventID){
		"after a restart": func(m *machine, proxy *snare, bot string, secret, mention spec.EventID) {
			m.daemon.Kill()
			alice := m.MustClient(m.t, "alice")
			for range spec.MaxPageEvents * 3 / 2 { // so that the deletion comes well after the first page
				rig.MustSubmit(m.t, alice, m.room, sdk.Message("chatter"))
			}
			m.delete(secret)
			m.run("agent", "resume", bot)
			m.start()
			rig.Eventually(m.t, deletionOnItsWay.name, func() bool { return len(proxy.caught) > 0 })
			m.awaitKept(bot, 3+spec.MaxPageEvents)
			if turn := m.why(bot, mention); turn.State != spec.RecipientCommitted {
				m.t.Errorf("before it had caught up, the turn was %+v", turn)
			}
		},
		"over a connection that has gone dead": func(m *machine, proxy *snare, bot string, secret, mention spec.EventID) {
			m.delete(secret)
			rig.Eventually(m.t, deletionOnItsWay.name, func() bool { return len(proxy.caught) > 0 })
			m.run("agent", "resume", bot)
			rig.Eventually(m.t, "the turn is put off, or over", func() bool {
				return strings.Contains(m.daemon.Log(), "may be a deletion") || m.why(bot, mention).State.Final()
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := newSnare(t, s)
			m := newMachine(t, s, proxy.URL)
			bot := m.add()
			m.run("agent", "pause", bot)
			m.start()
			root := m.say("", "harmless")
			secret := m.say(root, "hunter2")
			mention := m.say(root, "@alice/"+bot+" sum up")
			m.awaitStage(bot, mention, "committed")
			proxy.armed.Store(&deletionOnItsWay)
			fallBehind(m, proxy, bot, secret, mention)
			proxy.release <- struct{}{}
			expectWords(t, m.answer(mention).Body(), "harmless", "!hunter2")
		})
	}
}

func TestWhatAWorkerMustNotKeepOrSee(t *testing.T) {
	t.Parallel()
	machines(t, rig.SQLite, map[string]func(*testing.T, *machine){
		"a message that is deleted during the turn": func(t *testing.T, m *machine) {
			bot := m.add()
			m.start()
			root := m.say("", "harmless")
			secret := m.say(root, "hunter2")
			mention := m.say(root, "@alice/"+bot+" wait for go")
			m.awaitWorkers(1)
			m.delete(secret)
			m.awaitKept(bot, 2)
			m.open("go")
			expectWords(t, m.answer(mention).Body(), "harmless", "!hunter2")
		},
		"a mention that is deleted during the turn": func(_ *testing.T, m *machine) {
			bot := m.add()
			m.start()
			mention := m.mention(bot, "wait for go")
			m.awaitWorkers(1)
			m.delete(mention)
			m.open("go")
			m.expectEnd(bot, mention, spec.FailedTerminal, spec.MentionDeleted)
			m.expectNotices(0)
		},
		"its own profile": func(t *testing.T, m *machine) {
			m.add()
			profile, link := m.Profile(m.profile), filepath.Join(t.TempDir(), "link")
			require.NoError(t, os.Symlink(profile, link))
			key := filepath.Join(profile, "supervisor", "key.json")
			for _, args := range [][]string{
				{"--read-only", filepath.Dir(profile), "--", m.harness}, {"--read-only", link, "--", m.harness},
				{"--read-only", filepath.Dir(key), "--", m.harness}, {"--", m.harness, key}, {"--", m.harness, "--key=" + key},
			} {
				result := m.CLI(t, m.profile, append([]string{"agent", "add", "nosy", "--harness", "exec"}, args...)...)
				expectWords(t, result.Stderr, "where Parley keeps keys")
			}
			expectWords(t, m.run("supervisor", "status"), "!nosy")
		},
		"a profile that is attached later": func(t *testing.T, m *machine) {
			other := m.Profile(m.MustProfile(t, "alice", m.URL))
			bot := m.add("--read-only", other)
			m.start()
			m.answer(m.mention(bot, "hello"))
			m.run("supervisor", "attach", other)
			rig.Eventually(t, "it is served", func() bool {
				_, err := os.Stat(filepath.Join(other, "supervisor", "supervisor.json"))
				return err == nil
			})
			end := m.expectEnd(bot, m.mention(bot, "hello"), spec.FailedTerminal, spec.HarnessFailed)
			expectWords(t, end.Local.Turn.Detail, "where Parley keeps keys")
			expectWords(t, m.run("agent", "status", bot), "where Parley keeps keys")
		},
	})
}
