package homeserver

import (
	"cmp"

	"parley/authority"
	"parley/authority/connection"
	"parley/authority/elevation"
	"parley/authority/relations"
	"parley/homeserver/api"
	"parley/internal/ledger"
	"parley/spec"
)

func (s *Server) routeRelationships() {
	s.relations = relations.New(s.ledger, s.directory, s.approvals)
	anywhere := s.federation.Relationships(s.relations)
	api.Handle(s.api, spec.ProposeRelationship, anywhere.Propose)
	api.Handle(s.api, spec.AcceptRelationship, anywhere.Accept)
	api.Handle(s.api, spec.RecordPolicyException, s.relations.RecordException)
	api.Handle(s.api, spec.UsePolicyException, s.relations.UseException)
	api.Handle(s.api, spec.GetRelationship, anywhere.Get)
	api.Handle(s.api, spec.RevokeRelationship, anywhere.Revoke)
	api.Handle(s.api, spec.GetGraph, anywhere.Graph)

	elevations := elevation.New(s.ledger, s.directory, s.approvals, s.rooms, s.grants, s.mailbox.HintElevations)
	api.Handle(s.api, spec.RequestElevation, elevations.Request)
	api.Handle(s.api, spec.ListElevations, elevations.List)
	api.Handle(s.api, spec.GetElevation, elevations.Get)
	api.Handle(s.api, spec.ApproveElevation, elevations.Approve)
	api.Handle(s.api, spec.RevokeElevation, elevations.Revoke)
	api.Handle(s.api, spec.ReviewElevation, elevations.Review)
}

// endAccess ends the grants, memberships and relationships of people or agents who lose their access.
func (s *Server) endAccess(tx *ledger.Tx, members ...spec.PersonID) error {
	authority.EndSponsorships(tx, members...)
	connection.NoteDeparture(tx)
	if err := cmp.Or(s.grants.EndAccess(tx, members...), s.tasks.Depart(tx, members...)); err != nil {
		return err
	}
	return s.relations.Depart(tx, members...)
}

// disown ends what a thief may have lent, proposed or accepted, when an account is recovered.
func (s *Server) disown(tx *ledger.Tx, person spec.PersonID) error {
	disownConnections(tx, person)
	if err := s.grants.Disown(tx, person); err != nil {
		return err
	}
	return s.relations.Depart(tx, person)
}
