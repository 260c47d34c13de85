package rooms_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

// These tests play the supervisor themselves, to show what the server enforces
// whatever a supervisor does.

type agent struct {
	person
	name  string
	owner person
}

func (s team) enrolAgent(owner person, name string) agent {
	t := owner.t
	t.Helper()
	handle := owner.profile().Handle
	client, err := rig.EnrolAgent(t.Context(), s.URL, s.MustSoftkey(t, handle), name)
	require.NoError(t, err)
	return agent{person{client, t, call(owner, spec.LookUpPerson, spec.OfPerson{Person: handle + "/" + name}).PersonID}, name, owner}
}

func (a agent) allow(terms spec.Terms) spec.Grant {
	a.t.Helper()
	return call(a.owner, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: a.name, Body: terms})
}

func (a agent) start(room spec.RoomID, mention spec.EventID) spec.Turn {
	a.t.Helper()
	return call(a.person, spec.StartTurn, body(spec.Mention{Room: room, Event: mention}))
}

func (a agent) trySend(room spec.RoomID, thread spec.EventID, message string, provenance spec.Provenance) (spec.EventID, error) {
	sent := sdk.NewSubmission(spec.Message, spec.Refs{Thread: thread}, text(message))
	provenance.Assurance = cmp.Or(provenance.Assurance, spec.Sandboxed)
	sent.Provenance = &provenance
	receipt, err := a.Submit(a.t.Context(), room, sent)
	return receipt.EventID, err
}

func (a agent) tryAnswer(room spec.RoomID, mention spec.EventID, used spec.Usage) error {
	_, err := a.trySend(room, mention, "answer", spec.Provenance{Cause: mention, Used: used})
	return err
}

func (a agent) why(room spec.RoomID, event spec.EventID) spec.Reason {
	a.t.Helper()
	return call(a.owner, spec.GetTurn, spec.TurnQuery{Agent: a.name, Room: room, Event: event}).Reason
}

func notices(events []spec.Event) (count int) {
	for _, event := range events {
		if event.Type == spec.AgentNotice {
			count++
		}
	}
	return count
}

func TestAnAgentHasOnlyWhatItWasGranted(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room, other := bob.create("code", alice), bob.create("other", alice)
		bot := s.enrolAgent(alice, "bot")
		early := bob.say(room, "early @alice/bot")
		bob.say(other, "elsewhere")
		refused(t, bob.try(room, spec.MemberAdd, about(bot.person), nil), spec.InvalidRequest)
		refused(t, tryCall(bob, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: string(bot.id), Body: spec.Terms{Room: room}}), spec.NotFound)
		bot.allow(spec.Terms{Room: room})
		bob.say(room, "later")
		equal(t, "why not", bot.why(room, early), spec.NoGrant)
		equal(t, "what it reads", bot.surfaces(room, "later"), []string{"history", "sync", "search", "chain"})
		equal(t, "from before", bot.surfaces(room, "early"), nil)
		equal(t, "its owner's other room", bot.surfaces(other, "elsewhere"), nil)

		refused(t, tryCall(bot.person, spec.GetStatus, spec.Empty{}), spec.Forbidden)
		refused(t, tryCall(bot.person, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: "bot", Body: spec.Terms{Room: room}}), spec.Forbidden)
		call(alice, spec.OpenDM, body(spec.NewDM{People: []spec.PersonID{bob.id}}))
		refused(t, tryCall(bot.person, spec.OpenDM, body(spec.NewDM{People: []spec.PersonID{bob.id}})), spec.Forbidden)
		denial := call(alice, spec.ReadAudit, spec.AuditQuery{Show: "denials"}).Entries[0].Decision
		equal(t, "who refused the DM", []any{denial.Action, denial.Policies}, []any{"room.create", []string{"agents-only-talk"}})
		refused(t, bot.trySay(room, "as a person"), spec.InvalidRequest)
		_, err := bot.trySend(room, "", "unprompted", spec.Provenance{})
		refused(t, err, spec.Forbidden)

		bob.do(room, spec.MemberRemove, about(alice), nil)
		equal(t, "once its owner is gone", bot.surfaces(room, "later"), nil)
		equal(t, "its grants", len(call(alice, spec.ListAgents, spec.Empty{}).Agents[0].Grants), 0)
		_, err = bob.VerifyRoom(t.Context(), room)
		require.NoError(t, err)
	})
}

func TestAMentionHasOneOutcome(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.create("code", bob, s.carol)
		bot := s.enrolAgent(alice, "bot")
		bot.allow(spec.Terms{Room: room, Senders: []spec.PersonID{bob.id}})
		equal(t, "another sender", bot.start(room, s.carol.say(room, "@alice/bot hi")).Reason, spec.SenderNotAllowed)

		mention := bob.say(room, "@alice/bot look")
		equal(t, "before delivery", bot.why(room, mention), spec.NotDelivered)
		call(bot.person, spec.CommitMentions, body(spec.Custodies{Mentions: []spec.Mention{{Room: room, Event: mention}}}))
		equal(t, "after delivery", bot.why(room, mention), spec.NotStarted)
		refused(t, bot.tryAnswer(room, mention, spec.Usage{}), spec.Conflict)
		equal(t, "a repeated start", bot.start(room, mention), bot.start(room, mention))
		_, err := bot.trySend(room, "", "outside the thread", spec.Provenance{Cause: mention})
		refused(t, err, spec.Forbidden)
		answer, err := bot.trySend(room, mention, "done", spec.Provenance{Cause: mention, Used: spec.Usage{Tokens: 7}, Depth: 99})
		require.NoError(t, err)
		refused(t, bot.tryAnswer(room, mention, spec.Usage{}), spec.Conflict)

		event := bob.event(room, answer)
		equal(t, "who", []string{event.Sender.Handle, event.Sender.Owner.Handle}, []string{"alice/bot", "alice"})
		equal(t, "provenance", *event.Provenance, spec.Provenance{Assurance: spec.Sandboxed, Cause: mention, Root: mention, Tainted: true, Class: spec.Managed, Depth: 1})
		equal(t, "the owner's unread", alice.room(room).Unread, 3)
		equal(t, "spend", call(alice, spec.ListAgents, spec.Empty{}).Agents[0].Used, spec.Usage{Tokens: 7})
		refused(t, alice.try(room, spec.MessageEdit, on(answer), text("words")), spec.Forbidden)

		failing := bob.say(room, "@alice/bot again")
		bot.start(room, failing)
		for range 2 {
			call(bot.person, spec.FailTurn, body(spec.Failure{Mention: spec.Mention{Room: room, Event: failing}, Reason: spec.ModelFailed}))
		}
		equal(t, "notices", notices(bob.history(room)), 1)
		equal(t, "the log", len(call(alice, spec.ListTurns, spec.TurnLogQuery{Agent: "bot"}).Turns), 3)
	})
}

func TestTheServerHoldsAnAgentToItsBudget(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("code", s.bob)
		bot := s.enrolAgent(s.alice, "bot")
		mention := func() spec.EventID { return s.bob.say(room, "@alice/bot") }

		bot.allow(spec.Terms{Room: room, Budget: spec.Budget{Tokens: 150, TurnTokens: 100}})
		first, second := mention(), mention()
		equal(t, "the first allowance", bot.start(room, first).Allowance.Tokens, 100)
		equal(t, "while it runs", bot.start(room, second).Reason, spec.BudgetReserved)
		require.NoError(t, bot.tryAnswer(room, first, spec.Usage{Tokens: 90}))
		equal(t, "what is left", bot.start(room, second).Allowance.Tokens, 60)
		require.NoError(t, bot.tryAnswer(room, second, spec.Usage{Tokens: 60}))
		for range 2 {
			equal(t, "once it is spent", bot.start(room, mention()).Reason, spec.BudgetSpent)
		}
		equal(t, "notices", notices(s.bob.history(room)), 1)

		bot.allow(spec.Terms{Room: room, Budget: spec.Budget{TurnsPerHour: 2}})
		bot.start(room, mention())
		moved := s.enrolAgent(s.alice, "bot") // to another machine
		refused(t, tryCall(bot.person, spec.ListRooms, spec.Empty{}), spec.Revoked)
		equal(t, "the second turn", moved.start(room, mention()).State, spec.Processing)
		third := moved.start(room, mention())
		equal(t, "the third", []any{third.State, third.Reason}, []any{spec.Queued, spec.RateSpent})
	})
}

func TestWhatAnAgentReadsReachesOnlyNamedSinks(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		secret, public := s.alice.create("secret"), s.alice.create("public", s.bob)
		bot := s.enrolAgent(s.alice, "bot")
		bot.allow(spec.Terms{Room: secret})
		bot.allow(spec.Terms{Room: public, Actions: []spec.GrantAction{spec.GrantSpeak}})
		tainted := spec.Provenance{Assurance: spec.Launched, Sources: []spec.RoomID{secret}}
		_, err := bot.trySend(public, "", "summary", tainted)
		refused(t, err, spec.Forbidden)
		bot.allow(spec.Terms{Room: secret, Sinks: []spec.RoomID{public}})
		sent, err := bot.trySend(public, "", "summary", tainted)
		require.NoError(t, err)
		equal(t, "sources", s.bob.event(public, sent).Provenance.Sources, tainted.Sources)
		equal(t, "speak does not wake", bot.start(public, s.bob.say(public, "@alice/bot")).Reason, spec.NoGrant)
	})
}

func TestPeopleCanStopAnAgent(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := bob.create("code")
		bot := s.enrolAgent(bob, "bot")
		grant := bot.allow(spec.Terms{Room: room})
		for reason, pause := range map[spec.Reason]func(bool){
			spec.AgentPaused: func(on bool) {
				call(bob, spec.PauseAgent, spec.ToAgent[spec.Switch]{Agent: "bot", Body: spec.Switch{Paused: on}})
			},
			spec.AgentsStopped: func(on bool) { call(alice, spec.StopAgents, body(spec.Switch{Paused: on})) },
		} {
			mention := bob.say(room, "@bob/bot")
			bot.start(room, mention)
			pause(true)
			equal(t, "while paused", bot.start(room, mention).Reason, reason)
			refused(t, bot.tryAnswer(room, mention, spec.Usage{}), spec.Forbidden)
			pause(false)
			require.NoError(t, bot.tryAnswer(room, mention, spec.Usage{}))
			refused(t, tryCall(bob, spec.CancelTurn, spec.TurnQuery{Agent: "bot", Room: room, Event: mention}), spec.Conflict)
		}
		canceled := bob.say(room, "@bob/bot")
		bot.start(room, canceled)
		call(bob, spec.CancelTurn, spec.TurnQuery{Agent: "bot", Room: room, Event: canceled})
		refused(t, bot.tryAnswer(room, canceled, spec.Usage{}), spec.Conflict)

		isOut := func() bool { return len(call(bot.person, spec.ListRooms, spec.Empty{}).Rooms) == 0 }
		deleted, abandoned := bob.say(room, "@bob/bot"), bob.say(room, "@bob/bot")
		bot.start(room, deleted)
		bot.start(room, abandoned)
		bob.do(room, spec.MessageDelete, on(deleted), nil)
		refused(t, bot.tryAnswer(room, deleted, spec.Usage{}), spec.Conflict)
		call(bot.person, spec.FailTurn, body(spec.Failure{Mention: spec.Mention{Room: room, Event: deleted}, Reason: spec.AnswerRefused}))
		equal(t, "a deleted mention", []any{bot.why(room, deleted), notices(bob.history(room))}, []any{spec.MentionDeleted, 0})
		call(bob, spec.RevokeGrant, spec.ByID{ID: string(grant.GrantID)})
		equal(t, "the turn that was running", bot.why(room, abandoned), spec.NoGrant)
		equal(t, "out once revoked", isOut(), true)
		rig.Eventually(t, "a short grant to be taken", func() bool {
			return tryCall(bob, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: "bot", Body: spec.Terms{Room: room, ExpiresAt: time.Now().Add(300 * time.Millisecond)}}) == nil
		})
		rig.Eventually(t, "the grant to expire", isOut)
		bot.allow(spec.Terms{Room: room})
		call(bob, spec.RevokeHarness, spec.ByID{ID: string(bot.Identity().Harness)})
		equal(t, "the roster once it is removed", len(call(bob, spec.ListMembers, spec.MemberQuery{Room: room}).Members), 1)
	})
}

func TestAnAgentWaitsForTheFloor(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.schedule("Review")
		bot := s.enrolAgent(s.alice, "bot")
		bot.allow(spec.Terms{Room: room})
		s.alice.do(room, spec.FloorSetMode, nobody, spec.FloorContent{Mode: spec.FloorRoundRobin})
		mention := s.alice.say(room, "@alice/bot")
		refused(t, bot.try(room, spec.FloorRequest, nobody, nil), spec.Forbidden) // with nothing to say yet
		bot.start(room, mention)
		refused(t, bot.tryAnswer(room, mention, spec.Usage{}), spec.OutOfTurn) // though its owner chairs
		bot.do(room, spec.FloorRequest, nobody, nil)
		s.alice.do(room, spec.FloorRelease, nobody, nil)
		require.NoError(t, bot.tryAnswer(room, mention, spec.Usage{}))
		equal(t, "the floor", s.alice.meeting(room).Floor.Holder.Handle, "alice")
	})
}

func TestRecoveryEndsAPersonsGrants(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.carol.create("code", s.bob)
		for _, name := range []string{"one", "two"} {
			s.enrolAgent(s.bob, name).allow(spec.Terms{Room: room})
		}
		roster := func() int { return len(call(s.carol, spec.ListMembers, spec.MemberQuery{Room: room}).Members) }
		equal(t, "before", roster(), 4)
		admin := as(t, s.alice.With(rig.Approving(s.MustSoftkey(t, "alice"))))
		_, err := softkey.New().Redeem(t.Context(), call(admin, spec.IssueRecoveryLink, spec.OfPerson{Person: "bob"}).URL, spec.NewAccount{})
		require.NoError(t, err)
		equal(t, "after", roster(), 2)
	})
}

func TestABudgetIsChargedForWhatMayHaveBeenUsed(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("code", s.bob)
		bot := s.enrolAgent(s.alice, "bot")
		mention := func() spec.EventID { return s.bob.say(room, "@alice/bot") }
		info := func() spec.AgentInfo { return call(s.alice, spec.ListAgents, spec.Empty{}).Agents[0] }
		failure := func(event spec.EventID, tokens int64) spec.WithBody[spec.Failure] {
			return body(spec.Failure{Mention: spec.Mention{Room: room, Event: event}, Reason: spec.BudgetSpent, Used: spec.Usage{Tokens: tokens}})
		}

		bot.allow(spec.Terms{Room: room, Budget: spec.Budget{Tokens: 150, TurnTokens: 100}})
		for _, turn := range []struct {
			allowed, used int64
			spends        bool
		}{{100, 90, false}, {60, 50, true}} {
			event := mention()
			equal(t, "the allowance", bot.start(room, event).Allowance.Tokens, turn.allowed)
			call(bot.person, spec.FailTurn, failure(event, turn.used))
			equal(t, "spent", info().Grants[0].Spent, turn.spends)
		}
		equal(t, "a later mention", bot.start(room, mention()).State, spec.Rejected)
		equal(t, "notices, for a turn and for the grant", notices(s.bob.history(room)), 2)

		bot.allow(spec.Terms{Room: room, Budget: spec.Budget{Tokens: 250, TurnTokens: 100}})
		moving, canceled := mention(), mention()
		bot.start(room, moving)
		bot.start(room, canceled)
		call(s.alice, spec.CancelTurn, spec.TurnQuery{Agent: "bot", Room: room, Event: canceled})
		bot = s.enrolAgent(s.alice, "bot")
		call(bot.person, spec.FailTurn, failure(canceled, 0))
		for range 2 {
			equal(t, "the allowance on another machine", bot.start(room, moving).Allowance.Tokens, 50)
		}
		require.NoError(t, bot.tryAnswer(room, moving, spec.Usage{Tokens: 7}))
		equal(t, "what both machines are charged", info().Grants[0].Used.Tokens, 207)

		grant, before := bot.allow(spec.Terms{Room: room}), info().Used
		abandoned, unstarted := mention(), mention()
		bot.start(room, abandoned)
		call(s.alice, spec.RevokeGrant, spec.ByID{ID: string(grant.GrantID)})
		refused(t, tryCall(bot.person, spec.FailTurn, failure(unstarted, 0)), spec.NotFound)
		refused(t, tryCall(s.alice, spec.FailTurn, failure(abandoned, 0)), spec.Forbidden)
		call(bot.person, spec.FailTurn, failure(abandoned, 3))
		call(bot.person, spec.FailTurn, failure(abandoned, 0))
		equal(t, "what an abandoned turn is charged", info().Used, spec.Usage{Tokens: before.Tokens + 3, SpendMicros: before.SpendMicros})
	})
}
