package agents_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAMentionIsAnsweredInItsThread(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		bob := s.MustClient(t, "bob")
		room := rig.MustCreateRoom(t, "backend", s.MustClient(t, "alice"), bob)

		// The command's path is relative, and the supervisor runs in another folder.
		add := s.Command(t.Context(), "alice", "agent", "add", "reviewer", "--harness", "exec", "--", "./harness", "--strict")
		add.Dir = filepath.Dir(script(t, `printf '{"body":"Looks good (%s)"}\n' "$1"`))
		if result := rig.Run(t, add); result.Code != 0 {
			t.Fatal(result.Stderr)
		}
		s.MustCLI(t, "alice", "agent", "allow", "reviewer", "--room", "backend")

		asleep := rig.MustSubmit(t, bob, room, sdk.Message("@alice/reviewer is this safe?")).EventID
		expectWords(t, s.MustCLI(t, "alice", "agent", "why", "reviewer", "backend", string(asleep)), spec.Reasons[spec.NotDelivered], "not running")

		s.MustSupervise(t, "alice")
		answer := awaitAnswer(t, bob, room, asleep)
		if answer.Body() != "Looks good (--strict)" || answer.Thread != asleep || answer.Sender.Handle != "alice/reviewer" || answer.Provenance.Assurance != spec.Sandboxed {
			t.Fatalf("the answer is %+v: %s", answer, answer.Content)
		}
		var facts []spec.DeliveryState
		for _, fact := range rig.MustShow[spec.Turn](t, s, "alice", "agent", "log", "reviewer").Facts {
			facts = append(facts, fact.State)
		}
		if !slices.Equal(facts, []spec.DeliveryState{spec.RecipientCommitted, spec.Processing, spec.Completed}) {
			t.Errorf("the facts are %v", facts)
		}

		followUp := sdk.Message("@alice/reviewer and now?")
		followUp.Thread = asleep
		if answer := awaitAnswer(t, bob, room, rig.MustSubmit(t, bob, room, followUp).EventID); answer.Thread != asleep {
			t.Errorf("the second answer is in the thread %q", answer.Thread)
		}
		expectWords(t, s.MustCLI(t, "alice", "agent", "status"), "@alice/reviewer", "live", "#backend", "2 of 2000 turns", "!PROBLEM")
		expectWords(t, s.MustCLI(t, "bob", "history", "backend"), "@alice/reviewer [agent]")
		expectWords(t, s.MustCLI(t, "alice", "doctor"), "supervisor", "reviewer grant", "!FAILED")
	})
}

func TestConversations(t *testing.T) {
	t.Parallel()
	machines(t, rig.SQLite, map[string]func(*testing.T, *machine){
		"a turn sees its own thread, as it is now": func(t *testing.T, m *machine) {
			m.start()
			bot, first, second := m.add(), m.room, m.newRoom()
			m.run("agent", "allow", bot, "--room", string(second))
			m.room = second
			m.say("", "other-room")
			m.room = first
			root, otherRoot := m.say("", "the-root"), m.say("", "room-talk")
			m.say(otherRoot, "other-thread")
			edited, deleted := m.say(root, "first-draft"), m.say(root, "regretted")
			expectWords(t, m.answer(m.mention(bot, "outside")).Body(), "the-root", "room-talk", "!other-thread", "!first-draft", "!other-room")

			rig.MustSubmit(t, m.bob, m.room, sdk.NewSubmission(spec.MessageEdit, spec.Refs{Target: edited}, spec.TextContent{Body: "second-draft"}))
			rig.MustSubmit(t, m.bob, m.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: deleted}, nil))
			expectWords(t, m.answer(m.say(root, "@alice/"+bot+" inside")).Body(),
				"the-root", "second-draft", "room_name:Reviews", "!first-draft", "!regretted", "!room-talk", "!other-thread", "!other-room")
		},
		"turns of a thread run in order, and other threads pass them": func(t *testing.T, m *machine) {
			bot := m.add()
			m.start()
			slow := m.mention(bot, "wait for go")
			behind := m.say(slow, "@alice/"+bot+" next")
			m.answer(m.mention(bot, "another thread"))
			if waiting := m.why(bot, behind); waiting.State != spec.RecipientCommitted {
				t.Errorf("the turn behind a running one is %s", waiting.State)
			}
			m.open("go")
			word, _, _ := strings.Cut(m.answer(slow).Body(), " ")
			expectWords(t, m.answer(behind).Body(), word)
		},
		"one agent takes at most half the workers": func(t *testing.T, m *machine) {
			busy, sibling := m.add(), m.add()
			var mentions []spec.EventID
			for range 6 {
				mentions = append(mentions, m.mention(busy, "wait for go"))
			}
			m.start()
			m.awaitWorkers(4)
			m.answer(m.mention(sibling, "hello"))
			m.awaitWorkers(4)
			m.open("go")
			for _, mention := range mentions {
				m.answer(mention)
			}
		},
		"only the senders in its grant wake it": func(t *testing.T, m *machine) {
			bot, sibling := m.add(), m.add()
			m.start()
			m.run("agent", "allow", bot, "--room", string(m.room), "--from", "carol", "--from", "alice/"+sibling)
			m.run("agent", "allow", bot, "--room", string(m.room), "--turns", "5")
			if end := m.expectEnd(bot, m.mention(bot, "hello"), spec.Rejected, spec.SenderNotAllowed); end.Local.Turn.Attempts != 0 {
				t.Error("the harness ran")
			}
			m.run("agent", "allow", bot, "--room", string(m.room), "--reset")
			m.answer(m.mention(bot, "hello"))
		},
		"it waits for the floor in a meeting": func(t *testing.T, m *machine) {
			alice := m.MustClient(t, "alice")
			start := time.Now()
			m.room = rig.MustCall(t, m.bob, spec.CreateMeeting, &spec.WithBody[spec.NewMeeting]{Body: spec.NewMeeting{
				Key: sdk.NewKey(), Name: "Planning", Floor: spec.FloorChaired, Invite: []spec.PersonID{alice.Identity().Person},
				Schedule: spec.Schedule{Start: start, End: start.Add(time.Hour)},
			}}).RoomID
			rig.MustSubmit(t, alice, m.room, sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil))
			bot := m.add()
			m.start()
			awaitHands := func(count int) (hands []spec.Profile) {
				rig.Eventually(t, "the agent's hand has moved", func() bool {
					hands = rig.MustCall(t, m.bob, spec.GetMeeting, &spec.InRoom{Room: m.room}).Floor.Hands
					return len(hands) == count
				})
				return hands
			}

			mention := m.mention(bot, "your view?")
			hands := awaitHands(1)
			if waiting := m.why(bot, mention); waiting.State != spec.Processing {
				t.Fatalf("without the floor, the turn is %s", waiting.State)
			}
			rig.MustSubmit(t, m.bob, m.room, sdk.NewSubmission(spec.FloorGrant, spec.Refs{Subject: hands[0].PersonID}, nil))
			if end := m.expectEnd(bot, mention, spec.Completed, ""); end.Local.Turn.Attempts != 1 {
				t.Errorf("the answer was made %d times", end.Local.Turn.Attempts)
			}

			canceled := m.mention(bot, "one more thing")
			awaitHands(1)
			m.run("agent", "cancel", bot)
			m.say("", "moving on")
			m.expectEnd(bot, canceled, spec.Canceled, spec.TurnCanceled)
			awaitHands(0)

			withdrawn := m.mention(bot, "and another thing")
			awaitHands(1)
			rig.MustSubmit(t, m.bob, m.room, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: withdrawn}, nil))
			awaitHands(0)
		},
		"two agents that always answer mention each other": func(t *testing.T, m *machine) {
			for name, other := range map[string]string{"ping": "pong", "pong": "ping"} {
				addAgent(t, m.Server, m.profile, name, "--harness", "exec", "--", script(t, `echo '{"body":"@alice/`+other+` over to you"}'`))
				m.run("agent", "allow", name, "--room", string(m.room), "--depth", "4")
			}
			m.start()
			mention := m.mention("ping", "begin")
			for range 4 {
				mention = m.answer(mention).EventID
			}
			m.expectEnd("ping", mention, spec.Rejected, spec.DepthSpent)
			m.expectNotices(1)
			if messages := m.events(spec.Message); len(messages) != 5 {
				t.Errorf("the room has %d messages", len(messages))
			}
		},
	})
}

func TestOneSupervisorServesTwoDomains(t *testing.T) {
	t.Parallel()
	homeServer, partnerServer := rig.MustStart(t, rig.Options{Domain: "home.test"}), rig.MustStart(t, rig.Options{Domain: "partner.test"})
	home, partner := newMachine(t, homeServer, homeServer.URL), newMachine(t, partnerServer, partnerServer.URL)
	homeBot, partnerBot, partnerProfile := home.add(), partner.add(), partner.Profile(partner.profile)
	waiting := home.mention(homeBot, "hello")

	// It starts while its own server is down, and serves the other meanwhile.
	require.NoError(t, home.Stop())
	home.start()
	home.run("supervisor", "attach", partnerProfile)
	partner.answer(partner.mention(partnerBot, "hello"))
	partner.answer(partner.mention(partner.add(), "added while it runs"))
	expectWords(t, home.run("supervisor", "status"), "running as process", partnerProfile, "not receiving")
	home.MustRestart(t)
	home.answer(waiting)

	for _, m := range []*machine{home, partner} {
		if second := m.CLI(t, m.profile, "supervisor"); second.Code != 1 || second.Stdout != "" || !strings.Contains(second.Stderr, "already serves") {
			t.Errorf("a second supervisor ended with %+v", second)
		}
	}
	home.run("supervisor", "detach", partnerProfile)
	rig.Eventually(t, "the profile is free", func() bool { return strings.Contains(partner.run("supervisor", "status"), "not running") })
	partner.start()
	partner.answer(partner.mention(partnerBot, "under its own supervisor"))
}

func TestNothingIsKeptInClear(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	m := newMachine(t, s, s.URL)
	const message, key, instructions = "quarterly-figures", "sk-provider-secret", "be-most-thorough"
	add := s.Command(t.Context(), m.profile, "agent", "add", "keeper", "--harness", "exec", "--key-stdin", "--provider-url", "http://"+rig.FreeAddress(),
		"--model", "m", "--instructions", instructions, "--", script(t, `cat >&2; exit 1`))
	add.Stdin = strings.NewReader("\ufeff" + key + "\r\n")
	if result := rig.Run(t, add); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	m.run("agent", "allow", "keeper", "--room", string(m.room))
	m.start()
	mention := m.mention("keeper", message)
	expectWords(t, m.expectEnd("keeper", mention, spec.FailedTerminal, spec.HarnessFailed).Local.Turn.Detail, message, instructions)
	expectWords(t, m.answer(m.mention(m.add(), message)).Body(), message)
	m.daemon.Kill() // which leaves the WAL

	kept := func() string {
		var all strings.Builder
		require.NoError(t, filepath.WalkDir(filepath.Join(s.Profile(m.profile), "supervisor"), func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var data []byte
				data, err = os.ReadFile(path)
				all.Write(data)
			}
			return err
		}))
		return all.String() + m.daemon.Log()
	}
	secrets := []string{message, key, instructions, "private_key", "refresh_token"}
	before := kept()
	if !strings.Contains(before, string(mention)) {
		t.Fatal("the search does not reach the database, which holds IDs in clear")
	}
	for _, secret := range secrets {
		if strings.Contains(before, secret) {
			t.Errorf("%q is kept in clear", secret)
		}
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.Profile(m.profile), "supervisor", "agents", "keeper", "planted"), []byte(message), 0o600))
	if !strings.Contains(kept(), message) {
		t.Error("the search misses a planted text")
	}
}
