package rooms_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func numbered(prefix string, count int) (lines []string) {
	for i := range count {
		lines = append(lines, fmt.Sprint(prefix, i))
	}
	return lines
}

func TestEveryCursorResumesExactly(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		a, b := alice.create("a", bob), alice.create("b", bob)
		_, start := bob.sync(spec.CursorBeginning)
		alice.sayAll(b, numbered("b", 900))
		alice.sayAll(alice.create("hidden"), numbered("hidden", 5))
		alice.sayAll(a, numbered("a", 1200))
		events, end := bob.sync(start)
		equal(t, "everything", rig.Messages(events), slices.Concat(numbered("a", 1200), numbered("b", 900)))

		alice.say(a, "late")
		for _, i := range []int{0, 999, 1199, 1200, 2099} {
			equal(t, "its sender", events[i].Sender, bob.event(events[i].RoomID, events[i].EventID).Sender)
			rest, _ := bob.sync(events[i].Cursor)
			equal(t, fmt.Sprint("after event ", i), slices.Equal(rig.Messages(rest), append(rig.Messages(events[i+1:]), "late")), true)
		}
		rest, _ := bob.sync(end)
		equal(t, "after the end", rig.Messages(rest), []string{"late"})
		refused(t, tryCall(bob, spec.Sync, spec.SyncQuery{Since: end[:len(end)-4] + "AAAA"}), spec.InvalidCursor)
	})
}

func TestADeviceKeepsItsOwnCursor(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("a", s.bob)
		s.alice.say(room, "one")
		events, cursor := s.bob.sync("")
		call(s.bob, spec.SaveCursor, body(spec.DeviceCursor{Cursor: cursor}))
		call(s.bob, spec.SaveCursor, body(spec.DeviceCursor{Cursor: events[0].Cursor})) // late, and older
		s.alice.say(room, "two")
		s.Kill()
		s.MustRestart(t)
		events, _ = s.bob.sync("")
		equal(t, "this device", rig.Messages(events), []string{"two"})
		events, _ = as(t, s.MustEnrol(t, "bob")).sync("")
		equal(t, "a new device", rig.Messages(events), []string{"one", "two"})
	})
}

func TestCursorsRevealNoTraffic(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		_, first := s.bob.sync(spec.CursorNow)
		_, idle := s.bob.sync(first)
		s.alice.sayAll(s.alice.create("busy"), numbered("", 300))
		_, busy := s.bob.sync(idle)
		if first == idle || len(idle) != len(busy) {
			t.Errorf("the cursors %s, %s and %s tell an idle server from a busy one", first, idle, busy)
		}
	})
}

func TestTheHandshakeRefusesADowngrade(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		for code, alter := range map[spec.Code]func(*spec.Offer){
			"":                        func(o *spec.Offer) { o.Extensions = map[string]string{"x": "1"} },
			spec.UnknownCriticalField: func(o *spec.Offer) { o.Extensions, o.Critical = map[string]string{"x": "1"}, []string{"x"} },
			spec.DowngradeRefused:     func(o *spec.Offer) { o.Profile.Identity = "bearer" },
			spec.UnsupportedVersion:   func(o *spec.Offer) { o.MinVersion, o.MaxVersion = 98, 99 },
		} {
			offer := spec.NewOffer("sytest")
			alter(&offer)
			refused(t, tryCall(s.alice, spec.Handshake, body(offer)), code)
			refused(t, s.MustDial(t).Hello(s.alice.Client, spec.Hello{Offer: offer}), code)
		}
	})
}

func TestALongPollEndsWithTheNextEvent(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("a", s.bob)
		_, cursor := s.bob.sync(spec.CursorNow)
		equal(t, "a short wait", len(call(s.bob, spec.Sync, spec.SyncQuery{Since: cursor, WaitMS: 20}).Events), 0)
		pages := make(chan spec.SyncPage, 1)
		go func() {
			page, _ := sdk.Call(t.Context(), s.bob.Client, spec.Sync, &spec.SyncQuery{Since: cursor, WaitMS: 60_000})
			pages <- page
		}()
		s.alice.say(s.alice.create("elsewhere"), "not for bob")
		s.alice.say(room, "for bob")
		equal(t, "the page", rig.Messages(next(t, pages).Events), []string{"for bob"})
	})
}

func TestASlowReaderStallsNobodyAndMissesNothing(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("firehose", s.bob, s.carol)
		// More than the server queues for one reader, and than the kernel buffers.
		want := numbered(strings.Repeat("x", 100_000), 300)
		resume, slow := make(chan struct{}), make(chan spec.Event, len(want))
		socket, err := s.bob.Connect(t.Context(), sdk.SocketOptions{Since: spec.CursorNow, OnSync: func(page *spec.SyncPage) error {
			for _, event := range page.Events {
				<-resume
				slow <- event
			}
			return nil
		}})
		require.NoError(t, err)
		defer socket.Close()
		_, quick := s.carol.follow(sdk.SocketOptions{})
		s.alice.sayAll(room, want)
		equal(t, "the quick reader", slices.Equal(rig.Messages(until(t, quick, want[len(want)-1])), want), true)
		close(resume)
		equal(t, "the slow reader", slices.Equal(rig.Messages(until(t, slow, want[len(want)-1])), want), true)
	})
}

func TestALiveEventEqualsTheStoredOne(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("a", s.bob)
		_, live := s.bob.follow(sdk.SocketOptions{})
		root := s.alice.say(room, "hello @bob")
		s.alice.do(room, spec.MemberAdd, about(s.carol), nil)
		s.alice.do(room, spec.Message, spec.Refs{Thread: root}, text("end"))
		for _, event := range until(t, live, "end") {
			stored := s.bob.event(room, event.EventID)
			event.Cursor, stored.Annotations = "", spec.Annotations{}
			equal(t, "the event", event, stored)
		}
	})
}

func TestTypingAndPresenceStayAmongRoommates(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room, other := s.alice.create("a", s.bob), s.carol.create("b", s.bob)
		typing := make(chan spec.Typing, 10)
		s.bob.follow(sdk.SocketOptions{OnTyping: func(who *spec.Typing) { typing <- *who }})
		socket, _ := s.carol.follow(sdk.SocketOptions{})
		socket.Typing(spec.Typing{Room: room})
		socket.Typing(spec.Typing{Room: other, Who: &spec.Profile{Handle: "alice"}})
		got := next(t, typing)
		equal(t, "who types where", []string{string(got.Room), got.Who.Handle}, []string{string(other), "carol"})

		presence := func(asker person) spec.Presence {
			return call(asker, spec.GetPresence, spec.PresenceQuery{People: []string{string(s.alice.id)}}).People[s.alice.id]
		}
		equal(t, "without a lease", presence(s.bob), spec.Unknown)
		call(s.alice, spec.RenewPresence, spec.Empty{})
		equal(t, "to a roommate", presence(s.bob), spec.Live)
		equal(t, "to a stranger", presence(s.carol), spec.Unknown)
		equal(t, "contacts", call(s.carol, spec.ListContacts, spec.PageQuery{}).People, []spec.Profile{s.bob.profile()})
	})
}
