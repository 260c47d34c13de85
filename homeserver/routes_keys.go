package homeserver

import (
	"parley/authority/compromise"
	"parley/authority/rotation"
	"parley/homeserver/api"
	"parley/internal/ledger"
	"parley/spec"
)

func (s *Server) routeKeys() {
	s.rotation = &rotation.Service{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Key: s.storage.key, RotateFederationKey: s.peers.RotateAtOnce,
	}
	s.ledger.Observe(s.rotation.Notice)
	api.Handle(s.api, spec.ListKeys, s.rotation.List)
	api.Handle(s.api, spec.RotateDomainKey, s.rotation.Rotate)

	s.compromises = &compromise.Service{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Rooms: s.rooms, People: s.people,
		PartnerState: func(tx *ledger.Tx, domain string) (spec.PeerState, error) {
			peer, err := s.peers.Current(tx, domain)
			return peer.State, err
		},
	}
	api.Handle(s.api, spec.DeclareCompromise, s.compromises.Declare)
	api.Handle(s.api, spec.ListCompromises, s.compromises.List)
	api.Handle(s.api, spec.ListSuspects, s.compromises.Suspects)
	api.Handle(s.api, spec.Adjudicate, s.compromises.Adjudicate)
}
