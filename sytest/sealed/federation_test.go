package sealed_test

import (
	"slices"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// awaitRoom waits until a domain shows a room to one of its people as they want it.
func awaitRoom(t *testing.T, d *device, room spec.RoomID, wanted func(spec.Room) bool) {
	t.Helper()
	rig.MustAwaitRoom(t, d.raw, room, "the change", wanted)
}

func bringGuest(t *testing.T, host, home *rig.Domain, guest *device, room spec.RoomID) {
	t.Helper()
	host.MustAdmitByCLI(t, "alice", room, home.Server, guest.profile)
}

func TestSealedRoomsAcrossDomains(t *testing.T) {
	t.Parallel()
	domains := rig.MustStartDomains(t, rig.Mixed(3)...)
	a, b, c := domains[0], domains[1], domains[2]
	rig.MustLink(t, a, b)
	rig.MustLink(t, a, c) // The two guests' homes are not partners.
	alice, bob, carol := open(t, a.Server, "alice"), open(t, b.Server, "bob"), open(t, c.Server, "carol")
	epochOf := func(d *device, room spec.RoomID) spec.KeyEpoch {
		return rig.MustCall(t, d.raw, spec.GetSealing, &spec.InRoom{Room: room}).Epoch
	}

	t.Run("guests commit and are revoked", func(t *testing.T) {
		room := alice.createRoom(t)
		bringGuest(t, a, b, bob, room)
		alice.say(t, room, "hello, @bob")
		bringGuest(t, a, c, carol, room)
		carol.say(t, room, "from c")
		laptop := enrol(t, b.Server, "bob")
		added := laptop.id(t)
		rig.Eventually(t, "the room's owner has heard of the laptop", func() bool {
			return carol.keys.Settle(t.Context(), room) == nil &&
				slices.ContainsFunc(carol.keyholders(t, room).Devices, func(d spec.Keyholder) bool { return d.Device == added })
		})
		carol.say(t, room, "for the laptop too")
		laptop.mustRead(t, room, beforeDevice, beforeDevice, "for the laptop too")
		bob.mustRead(t, room, "hello, @bob", "from c", "for the laptop too")
		if mentions, err := bob.keys.CountMentions(t.Context(), room, 0); mentions != 1 {
			t.Errorf("bob has %d mentions: %v", mentions, err)
		}

		a.Inbound.Cut()
		rig.MustCall(t, bob.raw, spec.RevokeHarness, &spec.ByID{ID: string(laptop.Identity().Harness)})
		_, err := bob.Submit(t.Context(), room, sdk.Message("too soon"))
		rig.MustBeRefused(t, "a send before the owner can be told", err, spec.Unavailable, "keys must change first")
		a.Inbound.Heal()
		rig.Eventually(t, "the room's owner has the laptop taken out", func() bool {
			must(t, alice.keys.Settle(t.Context(), room))
			return !slices.ContainsFunc(alice.keyholders(t, room).Devices, func(d spec.Keyholder) bool { return d.Device == added })
		})
		bob.say(t, room, "from b")
		carol.mustRead(t, room, "from c", "for the laptop too", "from b")
	})

	t.Run("an outage", func(t *testing.T) {
		room := alice.createRoom(t)
		bringGuest(t, a, b, bob, room)
		alice.say(t, room, "before")
		bob.mustRead(t, room, "before")
		a.Inbound.Cut()
		b.Inbound.Cut()
		if receipt := rig.MustSubmit(t, bob.Client, room, sdk.Message("queued")); receipt.State != spec.Forwarding {
			t.Errorf("the receipt is %+v", receipt)
		}
		enrol(t, a.Server, "alice").say(t, room, "in a new group") // It adds bob by the last resort that his home gave.
		a.Inbound.Heal()
		b.Inbound.Heal()
		bob.mustRead(t, room, "before", "in a new group", "queued")
		alice.mustRead(t, room, "before", "in a new group", "queued")
		rig.Eventually(t, "bob's outbox is empty", func() bool { return len(rig.MustCall(t, bob.raw, spec.ListOutbox, nil).Entries) == 0 })
	})

	t.Run("a DM", func(t *testing.T) {
		room := rig.MustList[spec.Room](t, a.Server, "alice", "dm", "bob@b.test", "--class", "c3")[0].RoomID
		alice.say(t, room, "before bob accepts")
		awaitRoom(t, bob, room, func(r spec.Room) bool { return r.Membership == spec.Invited })
		b.MustCLI(t, "bob", "room", "join", string(room))
		awaitRoom(t, bob, room, func(r spec.Room) bool { return r.Membership == spec.Joined })
		bob.say(t, room, "accepted")
		bob.mustRead(t, room, "before bob accepts", "accepted")
		alice.mustRead(t, room, "before bob accepts", "accepted")
	})

	t.Run("a transfer", func(t *testing.T) {
		room := alice.createRoom(t)
		bringGuest(t, a, b, bob, room)
		alice.say(t, room, "at a")
		epoch := epochOf(alice, room)
		a.MustCLI(t, "alice", "room", "transfer", string(room), "--to", b.Name)
		awaitRoom(t, bob, room, func(r spec.Room) bool { return r.Transfer != nil })
		b.MustCLI(t, "bob", "room", "accept-transfer", string(room))
		for _, d := range []*device{alice, bob} {
			awaitRoom(t, d, room, func(r spec.Room) bool { return r.OwnerDomain == b.Name && r.OwnerEpoch == 2 && r.Standing == "" })
		}
		if moved := epochOf(bob, room); moved != epoch {
			t.Errorf("the transfer took the keys from epoch %d to %d", epoch, moved)
		}
		bob.say(t, room, "at b")
		newcomer := open(t, b.Server, "carol")
		bob.change(t, room, spec.MemberAdd, newcomer)
		alice.say(t, room, "from a guest")
		bob.mustRead(t, room, "at a", "at b", "from a guest")
		alice.mustRead(t, room, "at a", "at b", "from a guest")
		newcomer.mustRead(t, room, "from a guest")
	})

	t.Run("agents", func(t *testing.T) {
		room := alice.createRoom(t)
		bringGuest(t, a, b, bob, room)
		addEcho(t, b.Server, "bob")
		expectRefusal(t, b.CLI(t, "bob", "agent", "allow", "echo", "--room", string(room)), "people only")
		a.MustCLI(t, "alice", "room", "agents", string(room), "local")
		rig.Eventually(t, "bob's home has the rule", func() bool {
			return len(rig.MustCall(t, bob.raw, spec.GetSealing, &spec.InRoom{Room: room}).Providers) == 1
		})
		b.MustCLI(t, "bob", "agent", "allow", "echo", "--room", string(room))
		rig.Eventually(t, "the agent is in the room", func() bool {
			return len(rig.MustCall(t, alice.raw, spec.ListMembers, &spec.MemberQuery{Room: room}).Members) == 3
		})
		alice.say(t, room, "@bob/echo say quince")
		alice.mustRead(t, room, "@bob/echo say quince", "quince")
	})
}
