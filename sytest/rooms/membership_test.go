package rooms_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

var nobody spec.Refs

func TestHistoryIsWhatOneWasAMemberFor(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.create("plans")
		_, live := bob.follow(sdk.SocketOptions{})
		early := alice.say(room, "early")
		alice.do(room, spec.MemberAdd, about(bob), nil)
		first := alice.say(room, "first")
		alice.do(room, spec.MessageEdit, on(early), text("earlier"))
		alice.do(room, spec.MessagePin, on(early), nil)
		equal(t, "live", rig.Messages(until(t, live, "first")), []string{"first"})
		refused(t, bob.try(room, spec.ReactionAdd, on(early), spec.ReactionContent{Emoji: "👀"}), spec.NotFound)

		alice.do(room, spec.MemberRemove, about(bob), nil)
		equal(t, "the notice", next(t, live).Type, spec.MemberRemove)
		alice.say(room, "meanwhile")
		alice.do(room, spec.MessageEdit, on(first), text("rewritten"))
		refused(t, bob.trySay(room, "hello?"), spec.NotFound)
		equal(t, "after removal", bob.surfaces(room, "first"), nil)

		alice.do(room, spec.MemberAdd, about(bob), nil)
		alice.say(room, "again")
		equal(t, "live again", types(until(t, live, "again")), []spec.EventType{spec.MemberAdd, spec.Message})
		equal(t, "history", rig.Messages(bob.history(room)), []string{"first", "again"})
		for _, word := range []string{"earl", "earlier", "meanwhile", "rewritten"} {
			equal(t, word, bob.surfaces(room, word), nil)
		}
		equal(t, "what the owner finds", alice.surfaces(room, "earlier"), []string{"history", "sync", "search", "pins", "chain"})
		_, err := bob.VerifyRoom(t.Context(), room)
		require.NoError(t, err)
	})
}

func TestSharedHistoryStartsWhenItIsChosen(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		room := s.alice.create("notes")
		s.alice.say(room, "private")
		s.alice.do(room, spec.RoomUpdate, nobody, spec.RoomChange{History: spec.Shared})
		s.alice.say(room, "shared")
		s.alice.do(room, spec.MemberAdd, about(s.bob), nil)
		s.alice.do(room, spec.RoomUpdate, nobody, spec.RoomChange{History: spec.FromJoin})
		s.alice.do(room, spec.MemberAdd, about(s.carol), nil)
		equal(t, "bob", rig.Messages(s.bob.history(room)), []string{"shared"})
		equal(t, "bob's unread", s.bob.room(room).Unread, 0)
		equal(t, "carol", rig.Messages(s.carol.history(room)), nil)
	})
}

func TestJoiningInvitingAndBanning(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob, carol := s.alice, s.bob, s.carol
		private := alice.create("private")
		open := call(alice, spec.CreateRoom, body(spec.NewRoom{Key: sdk.NewKey(), Name: "Café 100%", Visibility: spec.Open})).RoomID
		for query, want := range map[string]int{"": 1, "CAFÉ": 1, "0%": 1, "_": 0, "private": 0} {
			equal(t, "browse "+query, len(call(bob, spec.BrowseRooms, spec.PageQuery{Query: query}).Rooms), want)
		}
		refused(t, bob.try(private, spec.MemberJoin, nobody, nil), spec.NotFound)
		refused(t, tryCall(bob, spec.GetHistory, spec.HistoryQuery{Room: open}), spec.Forbidden)
		bob.do(open, spec.MemberJoin, nobody, nil)
		refused(t, bob.try(open, spec.MemberJoin, nobody, nil), spec.NoChange)

		alice.do(private, spec.MemberInvite, about(bob), nil)
		alice.say(private, "unseen")
		equal(t, "invited", bob.room(private).Membership, spec.Invited)
		equal(t, "before accepting", bob.surfaces(private, "unseen"), nil)
		bob.do(private, spec.MemberJoin, nobody, nil)
		bob.say(private, "hello")

		alice.do(private, spec.MemberBan, about(carol), nil)
		events, _ := carol.sync(spec.CursorBeginning)
		equal(t, "what a banned stranger hears", types(events), nil)
		refused(t, bob.try(private, spec.MemberAdd, about(carol), nil), spec.Conflict)
		alice.do(open, spec.MemberBan, about(bob), nil)
		refused(t, bob.try(open, spec.MemberJoin, nobody, nil), spec.Forbidden)
		alice.do(open, spec.MemberUnban, about(bob), nil)
		bob.do(open, spec.MemberJoin, nobody, nil)
		equal(t, "members", bob.room(open).MemberCount, 2)
	})
}

func TestRoles(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob, carol := s.alice, s.bob, s.carol
		room := alice.create("team", bob, carol)
		rude := carol.say(room, "rude")
		refused(t, bob.try(room, spec.MessageDelete, on(rude), nil), spec.Forbidden)
		refused(t, bob.try(room, spec.MemberRole, about(bob), spec.RoleContent{Role: spec.RoleOwner}), spec.Forbidden)
		alice.do(room, spec.MemberRole, about(bob), spec.RoleContent{Role: spec.RoleModerator})
		refused(t, bob.try(room, spec.MessageEdit, on(rude), text("polite")), spec.Forbidden)
		bob.do(room, spec.MessageDelete, on(rude), nil)
		refused(t, bob.try(room, spec.MemberRemove, about(alice), nil), spec.Forbidden)
		bob.do(room, spec.MemberRemove, about(carol), nil)

		refused(t, alice.try(room, spec.MemberLeave, nobody, nil), spec.Conflict)
		alice.do(room, spec.MemberRole, about(bob), spec.RoleContent{Role: spec.RoleOwner})
		alice.do(room, spec.MemberLeave, nobody, nil)
		refused(t, tryCall(alice, spec.GetHistory, spec.HistoryQuery{Room: room}), spec.NotFound) // though she administers the domain
	})
}

func TestDMsAreFixedAndUnique(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		open := func(p person, with ...spec.PersonID) spec.Room {
			return call(p, spec.OpenDM, body(spec.NewDM{People: with}))
		}
		dm := open(s.alice, s.bob.id)
		equal(t, "from the other side", open(s.bob, s.alice.id, s.bob.id).RoomID, dm.RoomID)
		group := open(s.carol, s.alice.id, s.bob.id)
		equal(t, "participants", []int{len(dm.Participants), len(group.Participants)}, []int{2, 3})
		s.bob.say(dm.RoomID, "psst")
		equal(t, "alice", rig.Messages(s.alice.history(dm.RoomID)), []string{"psst"})
		equal(t, "carol", s.carol.surfaces(dm.RoomID, "psst"), nil)
		refused(t, s.alice.try(dm.RoomID, spec.MemberAdd, about(s.carol), nil), spec.Forbidden)
		refused(t, s.alice.try(dm.RoomID, spec.MemberLeave, nobody, nil), spec.Forbidden)
		refused(t, tryCall(s.alice, spec.OpenDM, body(spec.NewDM{People: []spec.PersonID{spec.NewPersonID("localhost")}})), spec.NotFound)
	})
}

func TestArchiveExpiryAndDeletion(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice, bob := s.alice, s.bob
		room := alice.create("old", bob)
		bob.say(room, "keepsake")
		alice.do(room, spec.RoomArchive, nobody, nil)
		refused(t, bob.trySay(room, "more"), spec.RoomArchived)
		alice.do(room, spec.RoomUnarchive, nobody, nil)
		bob.say(room, "more")

		refused(t, alice.try(room, spec.RoomUpdate, nobody, spec.RoomChange{ExpiresAt: time.Now().Add(-time.Hour)}), spec.InvalidRequest)
		lastSecond := time.Date(9999, 12, 31, 23, 59, 59, 0, time.FixedZone("", -5*3600))
		refused(t, alice.try(room, spec.RoomUpdate, nobody, spec.RoomChange{ExpiresAt: lastSecond}), spec.InvalidRequest)
		rig.Eventually(t, "a near expiry to be taken", func() bool {
			return alice.try(room, spec.RoomUpdate, nobody, spec.RoomChange{ExpiresAt: time.Now().Add(500 * time.Millisecond)}) == nil
		})
		rig.Eventually(t, "the room to archive itself", func() bool { return bob.room(room).State == spec.Archived })
		history := bob.history(room)
		equal(t, "who archived it", history[len(history)-1].Sender, spec.Sender{Kind: spec.ActorWorkload, Name: "expiry"})
		equal(t, "while archived", bob.surfaces(room, "keepsake"), []string{"history", "sync", "search", "chain"})

		_, live := bob.follow(sdk.SocketOptions{})
		refused(t, bob.try(room, spec.RoomDelete, nobody, nil), spec.Forbidden)
		alice.do(room, spec.RoomDelete, nobody, nil)
		equal(t, "the notice", next(t, live).Type, spec.RoomDelete)
		equal(t, "once deleted", bob.surfaces(room, "keepsake"), nil)
		equal(t, "rooms", len(call(bob, spec.ListRooms, spec.Empty{}).Rooms), 0)
		alice.settled()
		events, _ := bob.sync(spec.CursorBeginning)
		equal(t, "once erased", types(events), []spec.EventType{spec.RoomDelete})
	})
}

func TestGovernanceIsRecordedAtCreation(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		governance := spec.Governance{Approvers: []spec.PersonID{s.alice.id, s.bob.id}, TransferThreshold: 3, RecoveryThreshold: 1}
		asked := spec.NewRoom{Key: sdk.NewKey(), Name: "board", Governance: &governance}
		refused(t, tryCall(s.alice, spec.CreateRoom, body(asked)), spec.InvalidRequest)
		governance.TransferThreshold = 2
		room := call(s.alice, spec.CreateRoom, body(asked))
		equal(t, "governance", room.Governance, governance)
		equal(t, "a retry", call(s.alice, spec.CreateRoom, body(asked)).RoomID, room.RoomID)
		asked.Name = "other"
		refused(t, tryCall(s.alice, spec.CreateRoom, body(asked)), spec.IdempotencyConflict)
	})
}

func TestARoomOutlivesItsOwner(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		admin := as(t, s.alice.With(rig.Approving(s.MustSoftkey(t, "alice"))))
		room := s.bob.create("orphan", s.carol)
		appoint := func(p person) error {
			return tryCall(admin, spec.AppointOwner, spec.ToRoom[spec.NewOwner]{Room: room, Body: spec.NewOwner{Person: p.id}})
		}
		refused(t, appoint(s.carol), spec.NotFound)
		call(admin, spec.Offboard, spec.OfPerson{Person: "bob"})
		equal(t, "ownerless", call(admin, spec.ListOwnerlessRooms, spec.Empty{}).Rooms[0].RoomID, room)
		refused(t, s.carol.try(room, spec.MemberAdd, about(s.bob), nil), spec.Conflict)
		refused(t, appoint(admin), spec.Conflict)
		require.NoError(t, appoint(s.carol))
		equal(t, "the new owner", s.carol.room(room).Role, spec.RoleOwner)
		_, err := s.carol.VerifyRoom(t.Context(), room)
		require.NoError(t, err)
	})
}
