package sytest_test

import (
	"slices"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// accessPartner is a real domain that one row links with. Pat is its only person.
type accessPartner struct {
	*rig.Server
	domain string
	pat    *sdk.Client
}

func (s *accessScene) partner() accessPartner {
	p := accessPartner{domain: spec.RandomName() + ".test"}
	p.Server = rig.MustStart(s.t, rig.Options{Domain: p.domain, People: []string{"pat"}})
	require.NoError(s.t, rig.Link(s.t.Context(), s.server, p.Server))
	p.pat = p.MustAdmin(s.t)
	return p
}

// withGuest has pat join the scene's room.
func (s *accessScene) withGuest() (accessPartner, spec.PersonID) {
	p := s.partner()
	return p, rig.MustAdmit(s.t, s.owner, s.room, p.pat)
}

// inCopy moves the scene to a room of pat's, and returns once the copy has all that pat then did.
func (s *accessScene) inCopy(then func(p accessPartner, owner spec.PersonID)) accessPartner {
	p := s.partner()
	s.room = rig.MustCreateRoom(s.t, secretName, p.pat)
	rig.MustAdmit(s.t, p.pat, s.room, s.member)
	then(p, rig.MustAdmit(s.t, p.pat, s.room, s.owner))
	last := rig.MustSubmit(s.t, p.pat, s.room, sdk.Message(secretText)).Seq
	rig.MustAwaitRoom(s.t, s.member, s.room, "the last message", func(room spec.Room) bool { return room.LastSeq == last })
	return p
}

// inOrphan is inCopy for a room whose host has been given up, and which the owner may recover.
func (s *accessScene) inOrphan() (in spec.InRoom) {
	p := s.inCopy(func(p accessPartner, owner spec.PersonID) {
		rig.MustCall(s.t, p.pat, spec.NameHeir, &spec.ToRoom[spec.NewHeir]{Room: s.room, Body: spec.NewHeir{Recoverers: []spec.PersonID{owner}}})
	})
	rig.MustCall(s.t, s.admin, spec.SuspendPeer, &spec.OfPeer{Domain: p.domain})
	return in
}

func (s *accessScene) offeredRoom() (in spec.InRoom) {
	s.inCopy(func(p accessPartner, _ spec.PersonID) {
		rig.MustCall(s.t, p.pat, spec.ProposeTransfer, &spec.ToRoom[spec.NewTransfer]{Room: s.room, Body: spec.NewTransfer{To: "localhost"}})
	})
	// An administrator may accept a room too, so here an outsider stands in for them.
	world := *s.accessWorld
	world.admin, s.accessWorld = s.nonMember, &world
	return in
}

func (s *accessScene) rejectedSend() spec.ByID {
	p := s.inCopy(func(accessPartner, spec.PersonID) {})
	require.NoError(s.t, p.Stop())
	require.Equal(s.t, spec.Forwarding, rig.MustSubmit(s.t, s.owner, s.room, sdk.Message("too late")).State)
	rig.MustCall(s.t, s.admin, spec.RemovePeer, &spec.OfPeer{Domain: p.domain})
	entries := rig.MustCall(s.t, s.owner, spec.ListOutbox, nil).Entries
	return spec.ByID{ID: entries[slices.IndexFunc(entries, func(entry spec.OutboxEntry) bool { return entry.Room == s.room })].ID}
}

func init() {
	accessRoutes = append(accessRoutes,
		route(spec.GetSharing, forMembers, nil),
		route(spec.ListOutbox, forSignedIn, nil),
		route(spec.DismissSend, forItsOwner, (*accessScene).rejectedSend),
		route(spec.SponsorGuest, forMembers, func(s *accessScene) spec.Sponsorship {
			_, guest := s.withGuest()
			return spec.Sponsorship{Person: string(guest)}
		}),
		route(spec.LinkGuest, forModerators, func(s *accessScene) spec.OfGuest { // Only the sponsor may.
			p, guest := s.withGuest()
			file := rig.MustCall(s.t, p.pat, spec.ExportPeerFile, nil)
			rig.MustCall(s.t, s.admin, spec.AddPeer, new(accessBody(spec.NewPeer{File: file.File, Fingerprint: file.Fingerprint, Reproof: new(true)})))
			return spec.OfGuest{Person: string(guest)}
		}),
		route(spec.ListGuests, forAdmins, (*accessScene).linkedPeer),
		route(spec.BlockGuest, forAdmins, func(s *accessScene) spec.ToPerson[spec.Block] {
			_, guest := s.withGuest()
			return spec.ToPerson[spec.Block]{Person: string(guest), Body: spec.Block{Blocked: true}}
		}),
		route(spec.ListIncidents, forAdmins, nil),

		route(spec.ProposeTransfer, forModerators, func(s *accessScene) spec.ToRoom[spec.NewTransfer] {
			p, _ := s.withGuest()
			return spec.ToRoom[spec.NewTransfer]{Body: spec.NewTransfer{To: p.domain}}
		}),
		route(spec.AbortTransfer, forModerators, func(s *accessScene) (in spec.InRoom) {
			p, _ := s.withGuest()
			rig.MustCall(s.t, s.owner, spec.ProposeTransfer, &spec.ToRoom[spec.NewTransfer]{Room: s.room, Body: spec.NewTransfer{To: p.domain}})
			return in
		}),
		route(spec.NameHeir, forModerators, func(s *accessScene) spec.ToRoom[spec.NewHeir] {
			_, guest := s.withGuest()
			return spec.ToRoom[spec.NewHeir]{Body: spec.NewHeir{Recoverers: []spec.PersonID{guest}}}
		}),
		route(spec.AcceptTransfer, forMembers, (*accessScene).offeredRoom),
		route(spec.ListTransfers, forSignedIn, func(s *accessScene) (in spec.Empty) { s.offeredRoom(); return in }),
		route(spec.RecoverRoom, forModerators, (*accessScene).inOrphan),
		route(spec.SucceedRoom, forMembers, (*accessScene).inOrphan),
	)
	for _, announcement := range []spec.EventType{spec.TransferPropose, spec.TransferAbort, spec.TransferCommit, spec.RoomHeir, spec.RoomRecover, spec.RoomSucceed} {
		accessEvents[announcement] = accessEvent{forNoSubmitter, false, eventWith(spec.OwnershipContent{Text: "The room has moved."})}
	}
	accessEvents[spec.GuestKey] = accessEvent{forNoSubmitter, false, eventAboutGuest("", spec.GuestKeyContent{Fingerprint: "key", Harness: spec.CLI})}
}
