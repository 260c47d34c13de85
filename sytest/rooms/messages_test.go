package rooms_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAKeyBelongsToThePersonNotTheToken(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("retry", s.bob)
		sent := sdk.Message("once")
		receipts := make([]spec.Receipt, 8)
		var racing sync.WaitGroup
		for i := range receipts {
			racing.Go(func() { receipts[i], _ = s.bob.Submit(t.Context(), room, sent) })
		}
		racing.Wait()
		s.MustRestart(t)
		s.alice.do(room, spec.MemberRemove, about(s.bob), nil)
		again, err := s.MustEnrol(t, "bob").Submit(t.Context(), room, sent) // with other tokens
		require.NoError(t, err)
		for _, receipt := range receipts {
			equal(t, "the receipt", receipt, again)
		}

		other := sent
		other.Content = spec.MustEncode(text("twice"))
		_, err = s.bob.Submit(t.Context(), room, other)
		refused(t, err, spec.IdempotencyConflict)
		_, err = s.alice.Submit(t.Context(), room, other)
		require.NoError(t, err)
		equal(t, "history", rig.Messages(s.alice.history(room)), []string{"once", "twice"})
	})
}

func TestARetryInALongRunGetsItsFirstReceipt(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("burst")
		socket, err := s.alice.Connect(t.Context(), sdk.SocketOptions{})
		require.NoError(t, err)
		defer socket.Close()
		var sent []spec.Submission
		for i := range 200 {
			sent = append(sent, sdk.Message(fmt.Sprint(i)))
		}
		var pending []*sdk.Pending
		for _, submission := range slices.Concat(sent, sent) {
			p, err := socket.Send(t.Context(), room, submission)
			require.NoError(t, err)
			pending = append(pending, p)
		}
		for i := range sent {
			first, err := pending[i].Wait(t.Context())
			require.NoError(t, err)
			again, err := pending[i+len(sent)].Wait(t.Context())
			require.NoError(t, err)
			equal(t, "the receipt", again, first)
			equal(t, "seq", first.Seq, int64(i+2))
		}
	})
}

func TestThreadsEditsReactionsAndPins(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.create("talk", bob)
		root := alice.say(room, "root")
		reply := bob.do(room, spec.Message, spec.Refs{Thread: root}, text("one"))
		alice.say(room, "aside")
		alice.do(room, spec.Message, spec.Refs{Thread: root, ReplyTo: reply}, text("two"))
		refused(t, bob.try(room, spec.Message, spec.Refs{Thread: reply}, text("nested")), spec.InvalidRequest)
		refused(t, bob.try(room, spec.Message, spec.Refs{Thread: alice.say(alice.create("elsewhere"), "x")}, text("lost")), spec.NotFound)
		bob.do(room, spec.MessageEdit, on(reply), text("uno"))
		thread := alice.all(alice.History(t.Context(), spec.HistoryQuery{Room: room, Thread: root, From: 1, Limit: 1}))
		equal(t, "the thread", rig.Messages(thread), []string{"uno", "two"})

		thumbs, family := spec.ReactionContent{Emoji: "👍"}, spec.ReactionContent{Emoji: "👨‍👩‍👧"}
		alice.do(room, spec.ReactionAdd, on(root), thumbs)
		bob.do(room, spec.ReactionAdd, on(root), thumbs)
		bob.do(room, spec.ReactionAdd, on(root), family)
		alice.do(room, spec.ReactionRemove, on(root), thumbs)
		refused(t, bob.try(room, spec.ReactionAdd, on(root), thumbs), spec.NoChange)
		refused(t, bob.try(room, spec.ReactionAdd, on(root), spec.ReactionContent{Emoji: "a sentence"}), spec.InvalidRequest)
		bob.do(room, spec.MessagePin, on(root), nil)
		got := alice.event(room, root).Annotations
		equal(t, "annotations", got, spec.Annotations{Replies: 2, Pinned: true, AsOf: got.AsOf, Reactions: []spec.Reaction{
			{Emoji: thumbs.Emoji, People: []spec.PersonID{bob.id}}, {Emoji: family.Emoji, People: []spec.PersonID{bob.id}},
		}})
		alice.do(room, spec.MessageUnpin, on(root), nil)
		equal(t, "pins", len(call(alice, spec.ListPins, spec.InRoom{Room: room}).Events), 0)
	})
}

func TestDeletionLeavesNoVersion(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.create("oops", bob)
		sent := sdk.Message("hunter2")
		receipt, err := alice.Submit(t.Context(), room, sent)
		require.NoError(t, err)
		message := receipt.EventID
		alice.do(room, spec.MessageEdit, on(message), text("hunter3"))
		alice.do(room, spec.MessageEdit, on(message), text("hunter4 @bob"))
		alice.do(room, spec.MessagePin, on(message), nil)
		alice.settled()
		equal(t, "before", bob.surfaces(room, "hunter4"), []string{"history", "sync", "search", "pins", "chain"})
		equal(t, "the first version", bob.surfaces(room, "hunter2"), []string{"chain"})

		db := s.MustOpenDatabase(t)
		stored := func() (versions int) {
			const query = `SELECT count(*) FROM log WHERE type IN ('message', 'message.edit') AND (secret IS NOT NULL OR payload IS NOT NULL)`
			require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&versions))
			return versions
		}
		equal(t, "versions in the database", stored(), 3)

		alice.do(room, spec.MessageDelete, on(message), nil)
		for range 2 { // hidden, then erased
			for _, version := range []string{"hunter2", "hunter3", "hunter4"} {
				equal(t, version, bob.surfaces(room, version), nil)
			}
			equal(t, "the tombstone", bob.event(room, message).Deleted, true)
			_, err := bob.VerifyRoom(t.Context(), room)
			require.NoError(t, err)
			alice.settled()
		}
		equal(t, "versions in the database", stored(), 0)
		equal(t, "the record", call(alice, spec.ReadAudit, spec.AuditQuery{Show: "changes"}).Entries[0].Decision.Action, spec.PurgeAction)
		refused(t, alice.try(room, spec.MessageEdit, on(message), text("back")), spec.Conflict)
		_, err = alice.Submit(t.Context(), room, sent)
		refused(t, err, spec.IdempotencyConflict)
	})
}

func TestUnreadCountsAreExactOnEveryDevice(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob, phone := s.alice, s.bob, as(t, s.MustEnrol(t, "bob"))
		room := alice.create("busy", bob)
		expect := func(what string, unread, mentions int64) {
			t.Helper()
			for _, state := range []spec.ReadState{bob.room(room).ReadState, call(phone, spec.ListRooms, spec.Empty{}).Rooms[0].ReadState} {
				equal(t, what, [2]int64{state.Unread, state.Mentions}, [2]int64{unread, mentions})
			}
		}
		markRead := func(seq int64) {
			call(bob, spec.MarkRead, spec.ToRoom[spec.ReadMarker]{Room: room, Body: spec.ReadMarker{Seq: seq}})
		}
		root := alice.say(room, "hi @Bob.")
		alice.say(room, "`@bob` bob@bob.example @carol")
		doomed := alice.say(room, "@room and @bob")
		reply := alice.do(room, spec.Message, spec.Refs{Thread: root}, text("reply"))
		expect("four messages", 4, 2)
		equal(t, "the sender's own", alice.room(room).Unread, 0)
		alice.do(room, spec.MessageDelete, on(doomed), nil)
		expect("one deleted", 3, 1)
		alice.do(room, spec.MessageEdit, on(reply), text("reply for @bob"))
		expect("an edit adds a mention", 3, 2)

		heard := make(chan spec.RoomRead, 10)
		phone.follow(sdk.SocketOptions{OnRead: func(read *spec.RoomRead) { heard <- *read }})
		markRead(reply.Seq())
		equal(t, "the other device hears", next(t, heard).ReadSeq, reply.Seq())
		alice.do(room, spec.MessageEdit, on(reply), text("edited again @bob"))
		markRead(root.Seq())
		expect("the edited last reply is read", 0, 0)

		markRead(1 << 40)
		alice.say(room, "new")
		expect("a marker cannot pass the end", 1, 0)
		bob.say(room, "answer")
		s.MustRestart(t)
		expect("sending reads", 0, 0)
	})
}

func TestPagesOfLargeMessagesAreBounded(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("large")
		var want []string
		for i := range 70 {
			want = append(want, fmt.Sprintf("%02d", i)+strings.Repeat("x", spec.MaxBodyBytes-2))
		}
		s.alice.sayAll(room, want)
		refused(t, s.alice.trySay(room, want[0]+"x"), spec.TooLarge)
		if page := call(s.alice, spec.GetHistory, spec.HistoryQuery{Room: room}); len(page.Events) > 1+spec.MaxPageBytes/spec.MaxBodyBytes {
			t.Errorf("a page has %d large events", len(page.Events))
		}
		var backward []spec.Event
		for page := (spec.EventPage{Next: 1000}); page.Next != 0; {
			page = call(s.alice, spec.GetHistory, spec.HistoryQuery{Room: room, Before: page.Next})
			backward = append(page.Events, backward...)
		}
		synced, _ := s.alice.sync(spec.CursorBeginning)
		for name, events := range map[string][]spec.Event{"forward": s.alice.history(room), "backward": backward, "sync": synced} {
			equal(t, name, slices.Equal(rig.Messages(events), want), true)
		}
		_, err := s.alice.VerifyRoom(t.Context(), room)
		require.NoError(t, err)

		edited := s.alice.create("edited")
		for _, body := range want {
			s.alice.do(edited, spec.MessageEdit, on(s.alice.say(edited, "x")), text(body))
		}
		if size := len(spec.MustEncode(call(s.alice, spec.GetHistory, spec.HistoryQuery{Room: edited, From: 1}))); size > spec.MaxPageBytes+2*spec.MaxBodyBytes {
			t.Errorf("a page of edited messages has %d bytes", size)
		}
	})
}
