package federation_test

import (
	"bytes"
	"slices"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

func (p person) knownGuest(guest person) spec.KnownGuest {
	p.t.Helper()
	guests := do(p, spec.ListGuests, peer(guest.home)).Guests
	return guests[slices.IndexFunc(guests, func(known spec.KnownGuest) bool { return known.Handle == guest.address })]
}

func killSwitch(w *world) {
	room, later := w.alice.share(w.cy), canary()
	block := spec.ToPerson[spec.Block]{Person: string(w.alice.idOf(w.cy.address)), Body: spec.Block{Blocked: true}}
	w.cy.say(room, "before")

	// The home does not hear of it, and goes on forwarding.
	w.c.Inbound.Cut()
	do(w.alice, spec.BlockGuest, block)
	w.alice.say(room, later)
	require.Equal(w, spec.Joined, w.cy.look(room).Membership)
	w.cy.cannot(room, sdk.Message("blocked"), spec.Forbidden, spec.NotFound)
	w.cy.onNewDevice().cannot(room, sdk.Message("on another device"), spec.Forbidden, spec.NotFound)
	w.alice.cannot(room, sdk.NewSubmission(spec.MemberInvite, spec.Refs{Subject: spec.PersonID(block.Person)}, nil), spec.NotFound, spec.Forbidden, spec.Conflict)
	w.heal()
	w.cy.awaitMembership(room, spec.Outside)
	require.Empty(w, probe.Find(w, w.c.Server, later))
	require.True(w, w.alice.knownGuest(w.cy).Blocked)

	block.Body.Blocked = false
	do(w.alice, spec.BlockGuest, block)
	w.cy.cannot(room, sdk.Message("lifting it does not put me back"), spec.NotFound)
	w.alice.admit(room, w.cy)
	w.cy.say(room, "after")
	w.alice.reads(room, "before", later, "after")
}

func revokedAtHome(w *world) {
	room, phone := w.alice.share(w.ben), w.ben.onNewDevice()
	phone.say(room, "from the phone")
	require.EqualValues(w, 2, w.alice.knownGuest(w.ben).Keys)

	w.isolate(w.b)
	stolen, honest := phone.queue(room, "from its thief"), w.ben.queue(room, "from the laptop")
	do(w.ben, spec.RevokeHarness, spec.ByID{ID: string(phone.Identity().Harness)})
	phone.cannot(room, sdk.Message("and again"), spec.Revoked)
	rig.MustBeRefused(w, "what the device had queued", w.ben.awaitOutcome(stolen), spec.Forbidden, "revoked")
	w.heal()
	require.Nil(w, w.ben.awaitOutcome(honest))
	rig.Eventually(w, "the host has revoked the key", func() bool { return w.alice.knownGuest(w.ben).Keys == 1 })

	// What landed before the revocation is not called rejected, though the home was never told.
	tablet := w.ben.onNewDevice()
	w.a.Inbound.Set(func(rig.Packet) rig.Fate { return rig.LoseAnswer })
	landed := tablet.queue(room, "from the tablet")
	w.ben.reads(room, "from the phone", "from the laptop", "from the tablet")
	do(w.ben, spec.RevokeHarness, spec.ByID{ID: string(tablet.Identity().Harness)})
	require.Nil(w, w.ben.awaitOutcome(landed))

	w.isolate(w.b)
	last := w.ben.queue(room, "on the way out")
	do(w.bob, spec.Offboard, spec.OfPerson{Person: w.ben.handle})
	var revoked bool // Until then, a request from before may still be on its way, with the tablet's revocation.
	w.a.Inbound.Set(losing(func(p rig.Packet) bool {
		revoked = revoked || bytes.Contains(p.Body, []byte(`"revoked"`)) && !bytes.Contains(p.Body, []byte(last))
		return !revoked
	}))
	w.b.Inbound.Heal()
	rig.Eventually(w, "the host has put him out", func() bool {
		known := w.alice.knownGuest(w.ben)
		return known.Keys == 0 && known.Rooms == 0
	})
	w.alice.reads(room, "from the phone", "from the laptop", "from the tablet")
}

func suspended(w *world) {
	room := w.alice.share(w.bob, w.carol)
	for _, side := range []struct{ admin, other person }{{w.alice, w.bob}, {w.bob, w.alice}} {
		before, meanwhile := w.alice.texts(room), canary()
		do(side.admin, spec.SuspendPeer, peer(side.other.home))
		w.alice.say(room, meanwhile)
		w.bob.queue(room, "waited")
		w.carol.reads(room, append(before, meanwhile)...)
		rig.Eventually(w, "the other side is told why", func() bool { return side.other.lastError(side.admin.home, "suspended") })
		require.Empty(w, probe.Find(w, w.b.Server, meanwhile))
		do(side.admin, spec.ResumePeer, peer(side.other.home))
		w.bob.reads(room, append(before, meanwhile, "waited")...)
	}
}

func removedAndAddedAgain(w *world) {
	ours, theirs, later := w.alice.share(w.bob), w.bob.share(w.alice), canary()
	w.bob.say(ours, "in ours")
	w.bob.say(theirs, "in theirs")
	w.alice.reads(theirs, "in theirs")
	w.bob.reads(ours, "in ours")
	w.isolate(w.b)
	undelivered := w.alice.queue(theirs, "too late")
	do(w.alice, spec.RemovePeer, peer(w.b))
	rig.MustBeRefused(w, "what was queued", w.alice.awaitOutcome(undelivered), spec.PeerRemoved, "")
	w.heal()

	require.NotContains(w, w.alice.roster(ours), spec.Address(w.bob.address))
	require.Equal(w, spec.Disconnected, w.alice.look(theirs).Standing)
	w.alice.cannot(theirs, sdk.Message("anyone?"), spec.RoomArchived)
	w.alice.say(ours, later)
	w.bob.say(theirs, "while apart")
	w.bob.cannot(ours, sdk.Message("anyone?"), spec.PeerRemoved)
	do(w.bob, spec.RemovePeer, peer(w.a))
	for _, kept := range []struct {
		person
		room spec.RoomID
		text string
	}{{w.alice, theirs, "in theirs"}, {w.bob, ours, "in ours"}} {
		kept.reads(kept.room, kept.text)
		_, err := kept.VerifyRoom(w.Context(), kept.room)
		require.NoError(w, err)
	}

	rig.MustLink(w, w.a, w.b)
	w.bob.awaitMembership(ours, spec.Outside)
	w.alice.admit(ours, w.bob)
	w.bob.say(ours, "together again")
	w.bob.reads(ours, "together again")
	w.alice.reads(ours, "in ours", later, "together again")
	require.Empty(w, probe.Find(w, w.b.Server, later))
}
