package backup_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestSharedRoomsWaitForPartners(t *testing.T) {
	t.Parallel()
	options := rig.Mixed(2)
	options[0].People, options[1].People = []string{"alice", "carol"}, []string{"alice", "bob"}
	domains := rig.MustFederate(t, options...)
	a, b := domains[0].Server, domains[1].Server
	join := func(host, home *rig.Server, room, guest string) {
		host.MustAdmitByCLI(t, "alice", spec.RoomID(room), home, guest)
	}
	create := func(host *rig.Server, name string) string {
		return field(t, host.MustCLI(t, "alice", "room", "create", name, "--json"), "room_id")
	}
	reads := func(s *rig.Server, name, room, body string) {
		t.Helper()
		rig.Eventually(t, name+" reads "+body, func() bool { return slices.Contains(said(t, s, name, room), body) })
	}
	becomes := func(s *rig.Server, name, room, property, value string) {
		t.Helper()
		rig.Eventually(t, room+" has the "+property+" "+value, func() bool {
			return field(t, s.MustCLI(t, name, "room", "show", room, "--json"), property) == value
		})
	}
	move := func(from, to *rig.Server, room, target, consenter string) {
		from.MustCLI(t, "alice", "room", "transfer", room, "--to", target)
		rig.Eventually(t, "the offer", func() bool { return to.CLI(t, consenter, "room", "accept-transfer", room).Code == 0 })
		becomes(to, consenter, room, "owner_domain", target)
		becomes(from, "alice", room, "owner_domain", target)
	}
	quiet, busy, moved, private := create(a, "quiet"), create(a, "busy"), create(a, "moved"), create(a, "private")
	theirs, arrived := create(b, "theirs"), create(b, "arrived")
	for _, room := range []string{quiet, busy, moved} {
		join(a, b, room, "bob")
	}
	a.MustCLI(t, "alice", "room", "add", quiet, "carol")
	for _, room := range []string{theirs, arrived} {
		join(b, a, room, "alice")
	}
	saved := a.MustBackUp(t)

	a.MustCLI(t, "alice", "send", busy, "lost at its owner")
	reads(b, "bob", busy, "lost at its owner")
	a.MustCLI(t, "alice", "send", theirs, "by a key that is forgotten")
	b.MustCLI(t, "alice", "send", theirs, "lost in the copy")
	reads(a, "alice", theirs, "lost in the copy")
	move(a, b, moved, "b.test", "bob")
	join(a, b, private, "bob")
	move(a, b, private, "b.test", "bob")
	move(b, a, arrived, "a.test", "alice")
	unborn := create(a, "unborn")
	join(a, b, unborn, "bob")
	b.MustCLI(t, "bob", "send", moved, "at its new owner")

	domains[1].Inbound.Cut()
	a.MustRestore(t, saved, rig.SQLite)
	for _, room := range []string{quiet, busy, moved} {
		becomes(a, "alice", room, "standing", "unconfirmed")
		_, err := a.MustClient(t, "alice").With(sdk.Options{RetryFor: sdk.NoRetry}).Submit(t.Context(), spec.RoomID(room), sdk.Message("too soon"))
		rig.MustBeRefused(t, "a send", err, spec.RoomFrozen, "restored")
	}
	a.MustCLI(t, "alice", "admin", "offboard", "carol")
	domains[1].Inbound.Heal()

	// Both sides agree on this one. Its guest needs a new grant.
	becomes(a, "alice", quiet, "standing", "")
	assert.EqualValues(t, 1, rig.MustCall(t, a.MustClient(t, "alice"), spec.GetRoom, &spec.InRoom{Room: spec.RoomID(quiet)}).MemberCount)
	lost := func(name string) bool {
		list := rig.MustCall(t, b.MustClient(t, name), spec.ListRooms, nil)
		return slices.ContainsFunc(list.Lost, func(room spec.LostRoom) bool { return room.RoomID == spec.RoomID(quiet) })
	}
	rig.Eventually(t, "bob is told why it has gone", func() bool { return lost("bob") })
	assert.False(t, lost("alice"))
	assert.Contains(t, b.CLI(t, "bob", "room", "list").Stderr, "a.test was restored from a backup")
	assert.Contains(t, b.CLI(t, "bob", "send", "quiet", "hello?").Stderr, "Ask to be invited again")
	join(a, b, quiet, "bob")
	assert.False(t, lost("bob"))
	b.MustCLI(t, "bob", "send", quiet, "back again")
	reads(a, "alice", quiet, "back again")

	// A copy catches up, and a room that has moved away has one owner.
	reads(a, "alice", theirs, "lost in the copy")
	reads(a, "alice", moved, "at its new owner")
	for room, reader := range map[string]string{theirs: "alice", moved: "bob", private: "bob"} {
		becomes(a, "alice", room, "owner_domain", "b.test")
		a.MustCLI(t, "alice", "send", room, "from the restored domain")
		reads(b, reader, room, "from the restored domain")
		reads(a, "alice", room, "from the restored domain")
	}

	// What the owner has lost is never signed again for a partner.
	for _, room := range []string{busy, arrived} {
		becomes(a, "alice", room, "standing", "quarantined")
		rig.MustExit(t, a.CLI(t, "alice", "send", room, "a second history"), 1, "")
	}
	for room, reader := range map[string]string{busy: "bob", unborn: "bob", arrived: "alice"} {
		becomes(b, reader, room, "standing", "quarantined")
	}
	assert.Contains(t, said(t, b, "bob", busy), "lost at its owner")
	successor := field(t, a.MustCLI(t, "alice", "room", "succeed", busy, "--json"), "room_id")
	join(a, b, successor, "bob")
}
