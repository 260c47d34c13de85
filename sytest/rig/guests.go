package rig

import (
	"testing"

	"parley/clients/sdk"
	"parley/spec"
)

// MustAwaitRoom waits until someone's home shows them a room as wanted.
func MustAwaitRoom(t testing.TB, c *sdk.Client, id spec.RoomID, what string, wanted func(spec.Room) bool) {
	t.Helper()
	Eventually(t, c.Identity().Domain+" shows "+what, func() bool {
		room, err := sdk.Call(t.Context(), c, spec.GetRoom, &spec.InRoom{Room: id})
		return err == nil && wanted(room)
	})
}

func awaitMembership(t testing.TB, c *sdk.Client, id spec.RoomID, wanted spec.Membership) {
	t.Helper()
	MustAwaitRoom(t, c, id, "the membership "+string(wanted), func(room spec.Room) bool { return room.Membership == wanted })
}

// MustAdmit brings a partner's person into a room, and returns the host's ID for them.
// Both domains know of it by then, even if the acceptance was queued.
func MustAdmit(t testing.TB, host *sdk.Client, room spec.RoomID, guest *sdk.Client) spec.PersonID {
	t.Helper()
	address, err := guest.Address(t.Context())
	must(t, err)
	id := MustCall(t, host, spec.LookUpPerson, &spec.OfPerson{Person: string(address)}).PersonID
	MustSubmit(t, host, room, sdk.NewSubmission(spec.MemberInvite, spec.Refs{Subject: id}, nil))
	awaitMembership(t, guest, room, spec.Invited)
	MustSubmit(t, guest, room, sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil))
	awaitMembership(t, guest, room, spec.Joined)
	return id
}

// MustAdmitByCLI is [MustAdmit] on the command line, whose profiles hold the keys of encrypted rooms.
func (s *Server) MustAdmitByCLI(t testing.TB, inviter string, room spec.RoomID, home *Server, guest string) {
	t.Helper()
	client := home.MustClient(t, guest)
	s.MustCLI(t, inviter, "room", "add", string(room), guest+"@"+client.Identity().Domain)
	awaitMembership(t, client, room, spec.Invited)
	home.MustCLI(t, guest, "room", "join", string(room))
	awaitMembership(t, client, room, spec.Joined)
}
