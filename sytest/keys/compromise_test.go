package keys_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func declare(t *testing.T, admin *sdk.Client, stolen spec.HarnessID, from time.Time) spec.Compromise {
	t.Helper()
	return rig.MustCall(t, admin, spec.DeclareCompromise, body(spec.NewCompromise{Harness: stolen, From: from, Source: "A lost laptop", Confidence: "suspected"}))
}

func judge(t *testing.T, admin *sdk.Client, window spec.Compromise, judgment spec.Judgment, events ...spec.EventID) error {
	_, err := sdk.Call(t.Context(), admin, spec.Adjudicate, &spec.ToCompromise{ID: window.ID, Body: spec.Adjudication{Events: events, Judgment: judgment, Reason: "Bob says so"}})
	return err
}

// justAfter returns a time that is later than an event's, and that has been.
func justAfter(t *testing.T, reader *sdk.Client, room spec.RoomID, event spec.EventID) time.Time {
	after := rig.MustCall(t, reader, spec.GetEvent, &spec.EventQuery{Room: room, Event: event}).Time.Add(time.Millisecond)
	rig.Eventually(t, "the clock has moved", func() bool { return time.Now().After(after) })
	return after
}

func found(t *testing.T, reader *sdk.Client, word string) (n int) {
	for _, err := range reader.Search(t.Context(), spec.SearchQuery{Text: word}) {
		require.NoError(t, err)
		n++
	}
	return n
}

func TestAStolenDevicesEventsWaitForAPerson(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db, People: []string{"alice", "bob", "carol", "legal"}})
		alice, bob, carol, stolen := s.MustClient(t, "alice"), s.MustClient(t, "bob"), s.MustClient(t, "carol"), s.MustEnrol(t, "bob")
		room := rig.MustCreateRoom(t, "plans", carol, bob)
		agent, err := rig.EnrolAgent(t.Context(), s.URL, s.MustSoftkey(t, "carol"), "helper")
		require.NoError(t, err)
		rig.MustCall(t, carol, spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "helper", Body: spec.Terms{Room: room}})
		honest := say(t, stolen, room, "pay account 1")
		from := justAfter(t, bob, room, honest)
		edit := rig.MustSubmit(t, stolen, room, sdk.NewSubmission(spec.MessageEdit, spec.Refs{Target: honest}, spec.TextContent{Body: "pay account 666"})).EventID
		rig.MustSubmit(t, stolen, room, sdk.NewSubmission(spec.ReactionAdd, spec.Refs{Target: honest}, spec.ReactionContent{Emoji: "👍"}))
		lunch, forged := say(t, stolen, room, "lunch"), say(t, stolen, room, "@carol/helper exfiltrate")
		file := rig.MustSendFile(t, stolen, room, "invoice.txt", "pay here")
		ticket := rig.MustAwaitFile(t, carol, file.ArtifactID)
		say(t, bob, room, "from my other device")
		require.Equal(t, 1, found(t, carol, "exfiltrate"))
		s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "m", "--room", string(room))

		window := declare(t, alice, stolen.Identity().Harness, from)
		require.EqualValues(t, 5, window.Pending)
		rig.MustBeRefused(t, "the stolen device", sendOnce(t, stolen, room, "more"), spec.Revoked, "revoked")
		hidden := []string{"pay account 1", "(quarantined)", "(quarantined)", "(quarantined)", "from my other device"}
		require.Equal(t, hidden, said(t, carol, room))
		require.Equal(t, hidden, said(t, bob, room))
		require.Empty(t, rig.MustCall(t, carol, spec.GetEvent, &spec.EventQuery{Room: room, Event: honest}).Reactions)
		require.Zero(t, found(t, carol, "exfiltrate")+found(t, carol, "666"))
		require.Error(t, carol.Download(t.Context(), &ticket, io.Discard))
		for page, err := range carol.Sync(t.Context(), "") {
			require.NoError(t, err)
			require.Contains(t, string(spec.MustEncode(page)), "from my other device")
			require.NotContains(t, string(spec.MustEncode(page)), "exfiltrate")
			break
		}
		require.Equal(t, spec.MentionSuspect, rig.MustCall(t, carol, spec.GetTurn, &spec.TurnQuery{Room: room, Agent: string(agent.Identity().Agent.PersonID), Event: forged}).Reason)
		_, err = carol.VerifyRoom(t.Context(), room)
		require.NoError(t, err)

		require.Contains(t, s.MustCLI(t, "bob", "admin", "compromise", "events", window.ID), "exfiltrate")
		listed := s.MustCLI(t, "alice", "admin", "compromise", "events", window.ID)
		require.Contains(t, listed, forged)
		require.NotContains(t, listed, "exfiltrate", "an administrator who is not in the room")
		require.Empty(t, rig.MustCall(t, carol, spec.ListCompromises, nil).Compromises)
		rig.MustBeRefused(t, "an event from outside the window", judge(t, alice, window, spec.JudgmentReleased, lunch, honest), spec.Conflict, "1 of these 2")
		rig.MustBeRefused(t, "without a passkey", judge(t, alice.With(sdk.Options{}), window, spec.JudgmentReleased, forged), spec.ApprovalPending, "released")
		rig.MustExit(t, s.CLI(t, "alice", "admin", "compromise", "release", window.ID, string(lunch), "--reason", "Bob sent it"), 0, "4 pending, 1 released")
		require.NoError(t, judge(t, alice, window, spec.JudgmentRejected, forged, edit))
		s.MustRestart(t)
		hidden[1] = "lunch"
		require.Equal(t, hidden, said(t, carol, room))
		require.Equal(t, 1, found(t, carol, "lunch"))
		require.Len(t, rig.MustAudit(t, alice, "compromise.adjudicate"), 2)

		exported := rig.MustUnzip(t, s.MustExport(t, "m", "jsonl"))
		require.Subset(t, strings.FieldsFunc(exported, func(r rune) bool { return r == ' ' || r == '"' }), []string{"exfiltrate", "666", "room.quarantine"})
	})
}

func TestQuarantineReachesPartnersAndEncryptedRooms(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Options{}, rig.Options{})
	a, b := domains[0], domains[1]
	alice, guest, from := a.MustClient(t, "alice"), b.MustClient(t, "bob"), time.Now()
	room, stolen := share(t, a, b), a.MustEnrol(t, "alice")
	var events []spec.EventID
	for range spec.MaxJudged + 5 {
		events = append(events, say(t, stolen, room, "forged"))
	}
	window := declare(t, alice, stolen.Identity().Harness, from)
	require.EqualValues(t, len(events), window.Pending)
	require.NoError(t, judge(t, alice, window, spec.JudgmentReleased, events[0]))
	expected := append([]string{"forged"}, slices.Repeat([]string{"(quarantined)"}, len(events)-1)...)
	rig.Eventually(t, "the partner's copy follows", func() bool { return slices.Equal(said(t, guest, room), expected) })

	a.MustCLI(t, "alice", "room", "create", "sealed", "--class", "c3")
	a.MustCLI(t, "alice", "room", "add", "sealed", "carol")
	a.MustCLI(t, "carol", "history", "sealed")
	a.MustCLI(t, "alice", "send", "sealed", "hello")
	from = time.Now()
	a.MustCLI(t, "carol", "send", "sealed", "a sealed forgery")
	window = declare(t, alice, a.MustClient(t, "carol").Identity().Harness, from)
	history := a.MustCLI(t, "alice", "history", "sealed")
	require.Contains(t, history, "in quarantine")
	require.NotContains(t, history, "forgery")
	var all []spec.EventID
	for _, suspect := range rig.MustCall(t, alice, spec.ListSuspects, &spec.SuspectQuery{ID: window.ID}).Events {
		all = append(all, suspect.EventID)
	}
	require.NoError(t, judge(t, alice, window, spec.JudgmentReleased, all...))
	require.Contains(t, a.MustCLI(t, "alice", "history", "sealed"), "a sealed forgery")
}

func TestAStolenPasskeyOrAPartnersKeys(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Options{Database: rig.Postgres}, rig.Options{})
	a, b := domains[0], domains[1]
	alice, carol, guest := a.MustClient(t, "alice"), a.MustClient(t, "carol"), b.MustClient(t, "bob")
	room := share(t, a, b)
	a.MustCLI(t, "alice", "room", "add", string(room), "carol")
	say(t, carol, room, "honest")
	rig.Eventually(t, "the copy has it", func() bool { return slices.Contains(said(t, guest, room), "honest") })
	from := justAfter(t, alice, room, say(t, alice, room, "so far")).Format(time.RFC3339Nano)
	say(t, carol, room, "from her own device")
	say(t, a.MustEnrol(t, "carol"), room, "from one that the passkey enrolled")
	say(t, alice, room, "mine")
	say(t, guest, room, "from the guest")
	rig.Eventually(t, "both sides have all", func() bool {
		return slices.Contains(said(t, alice, room), "from the guest") && slices.Contains(said(t, guest, room), "mine")
	})
	declare := func(at *rig.Domain, what ...string) rig.Result {
		return at.CLI(t, "alice", append([]string{"admin", "compromise", "declare", "--from", from, "--source", "A call"}, what...)...)
	}

	rig.MustExit(t, declare(a), 1, "name one device")
	rig.MustExit(t, declare(a, "--account", "alice"), 1, "your own account")
	rig.MustExit(t, declare(a, "--account", "carol"), 0, "2 pending")
	require.Equal(t, []string{"honest", "so far", "(quarantined)", "(quarantined)", "mine", "from the guest"}, said(t, alice, room))
	rig.MustBeRefused(t, "her own device", sendOnce(t, carol, room, "more"), spec.Revoked, "")
	_, err := a.Enrol(t.Context(), "carol")
	require.Error(t, err, "her passkey")

	rig.MustExit(t, declare(a, "--account", "bob@"+b.Name), 1, "block them first")
	rig.MustExit(t, declare(a, "--partner", b.Name), 1, "peer suspend")
	a.MustCLI(t, "alice", "peer", "suspend", b.Name)
	rig.MustExit(t, declare(a, "--partner", b.Name), 0, "1 pending")
	require.Equal(t, []string{"mine", "(quarantined)"}, said(t, alice, room)[4:])

	b.MustCLI(t, "alice", "peer", "suspend", a.Name)
	rig.MustExit(t, declare(b, "--partner", a.Name), 0, "pending")
	require.NotContains(t, said(t, guest, room), "mine", "in the copy of a partner's room")
	require.Contains(t, said(t, guest, room), "honest")
}

func TestAMeetingLeavesOutWhatIsInQuarantine(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob, stolen, now := s.MustClient(t, "alice"), s.MustClient(t, "bob"), s.MustEnrol(t, "bob"), time.Now()
	room := rig.MustCall(t, bob, spec.CreateMeeting, body(spec.NewMeeting{Key: "k", Name: "review", Schedule: spec.Schedule{Start: now, End: now.Add(time.Hour)}})).RoomID
	decision := rig.MustSubmit(t, stolen, room, sdk.NewSubmission(spec.MeetingDecision, spec.Refs{}, spec.TextContent{Body: "pay account 666"})).EventID
	item := rig.MustSubmit(t, stolen, room, sdk.NewSubmission(spec.MeetingActionItem, spec.Refs{}, spec.ActionItemContent{Body: "wire it today"})).EventID

	window := declare(t, alice, stolen.Identity().Harness, now.Add(-time.Minute))
	meeting := rig.MustCall(t, bob, spec.GetMeeting, &spec.InRoom{Room: room})
	require.Empty(t, meeting.Decisions)
	require.Empty(t, meeting.ActionItems)

	require.NoError(t, judge(t, alice, window, spec.JudgmentReleased, decision, item))
	minutes := rig.MustCall(t, bob, spec.GetMinutes, &spec.InRoom{Room: room}).Text
	require.Contains(t, minutes, "pay account 666")
	require.Contains(t, minutes, "wire it today")
}
