package outside

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

const maxListedGrants = 10_000

type grant = authority.Grant[spec.AskTerms]

// checkRoom refuses a room from which no question can be sent.
func checkRoom(c *roomserver.Change) error {
	switch {
	case c.Room.Class != spec.Managed:
		return spec.ErrAskEncrypted
	case c.Remote() || c.Caller.Guest:
		return spec.Errorf(spec.Forbidden, "only the members at %s, which owns the room, can ask outside agents from it", c.Room.OwnerDomain)
	case c.Room.Transfer.Phase != "":
		return spec.Errorf(spec.Conflict, "the room is being transferred; ask once it has moved, or the transfer is called off")
	case !c.Room.Writable(c.Now()):
		return roomserver.ErrArchived
	}
	return nil
}

// held returns a room's grant for an outside agent, or the zero grant.
func (s *Service) held(ctx context.Context, room spec.RoomID, agent string) (grant, error) {
	grants, err := s.grants.List(ctx, authority.Filter{Room: room, Subject: agent})
	if len(grants) == 0 {
		return grant{}, err
	}
	return grants[0], nil
}

// names reports whether a grant is for an asker.
func names(g grant, asker spec.PersonID) bool {
	forAllPeople := !slices.ContainsFunc(g.Terms.Askers, func(id spec.PersonID) bool { return !id.IsAgent() })
	return g.GrantID != "" && (slices.Contains(g.Terms.Askers, asker) || forAllPeople && !asker.IsAgent())
}

// Allow lets a room ask an outside agent.
func (s *Service) Allow(ctx context.Context, caller *identity.Caller, in *spec.ToRoom[spec.NewAskGrant]) (shown spec.AskGrant, err error) {
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		change, err := s.Rooms.ChangeAs(tx, caller, in.Room, allowAction)
		if err != nil {
			return err
		}
		record, err := change.Authorize(allowAction)
		if err != nil {
			return err
		}
		agent, err := s.entry(tx.Context(), in.Body.Agent)
		if err := cmp.Or(checkRoom(change), err); err != nil {
			return err
		}
		asked := in.Body
		if asked.ExpiresAt, err = authority.Expiry(asked.ExpiresAt, tx.Now()); err != nil {
			return err
		}
		if slices.ContainsFunc(asked.Askers, func(id spec.PersonID) bool { return !spec.IsPersonID(string(id)) }) {
			return spec.Errorf(spec.InvalidRequest, "askers must be the IDs of people or agents")
		}
		old, err := s.held(tx.Context(), in.Room, agent.ID)
		if err != nil {
			return err
		}
		authority.End(tx, spec.EndReplaced, old.GrantID)
		asked.PerHour = cmp.Or(asked.PerHour, spec.DefaultAsksPerHour)
		g := s.grants.Issue(tx, spec.GrantState{
			Issuer: caller.Person.ID, Subject: agent.ID, Room: in.Room, ExpiresAt: asked.ExpiresAt, MaxUses: cmp.Or(asked.Questions, spec.DefaultAsks),
		}, asked.AskTerms)
		// Calls that are under way go on, if the new terms name their askers.
		tx.Write(`UPDATE outside_calls SET grant_id = $2 WHERE grant_id = $1 AND open`, old.GrantID, g.GrantID)
		record.Details = map[string]string{"grant": string(g.GrantID), "agent": agent.Name, "terms": string(spec.MustEncode(&asked))}
		tx.Record(record)
		shown = spec.AskGrant{GrantState: g.GrantState, AskTerms: g.Terms, Agent: agent.Name, IssuerName: caller.Member.Handle}
		return nil
	})
	return shown, err
}

// Revoke ends a grant, for an administrator or for whoever could have issued it.
func (s *Service) Revoke(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		g, err := s.grants.Get(tx.Context(), spec.GrantID(in.ID))
		if err != nil {
			return err
		}
		record, err := s.authorizeRevoke(tx, caller, g)
		if err != nil {
			return err
		}
		record.Action, record.Resource = "grant.revoke", in.ID
		tx.Record(record)
		authority.End(tx, spec.EndRevoked, g.GrantID)
		return nil
	})
}

func (s *Service) authorizeRevoke(tx *ledger.Tx, caller *identity.Caller, g grant) (spec.AuditRecord, error) {
	if curating := (policy.Question{Action: curateAction}); s.Directory.Allows(caller, curating) {
		return s.Directory.Authorize(tx, caller, curating)
	}
	change, err := s.Rooms.ChangeAs(tx, caller, g.Room, allowAction)
	if err != nil {
		return spec.AuditRecord{}, err
	}
	return change.Authorize(allowAction)
}

// Offers lists the outside agents for a member of a room, each with the room's grant if it has one.
func (s *Service) Offers(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (offers spec.OutsideOffers, err error) {
	view, err := s.Rooms.View(ctx, caller, in.Room)
	if err != nil || view.Room.OwnerDomain != s.Ledger.Domain().Name || in.Room.Encrypted() {
		return offers, err
	}
	entries, err := s.entries(ctx, `ORDER BY name`)
	grants, grantsErr := s.listGrants(ctx, authority.Filter{Room: in.Room, Limit: spec.MaxOutsideAgents}, entries)
	for _, e := range entries {
		offer := spec.OutsideOffer{Name: e.Name, Description: e.Description, Endpoint: e.Endpoint}
		if held := grants[e.ID]; len(held) > 0 {
			offer.Grant = &held[0]
		}
		if e.Status == spec.OutsideActive || offer.Grant != nil {
			offers.Agents = append(offers.Agents, offer)
		}
	}
	return offers, errors.Join(err, grantsErr)
}

// listGrants returns the grants in force, by the ID of their entry.
func (s *Service) listGrants(ctx context.Context, filter authority.Filter, entries []entry) (map[string][]spec.AskGrant, error) {
	grants, err := s.grants.List(ctx, filter)
	var issuers []spec.PersonID
	for _, g := range grants {
		issuers = append(issuers, g.Issuer)
	}
	profiles, profilesErr := s.Directory.Profiles(ctx, issuers)
	agents, listed := map[string]string{}, map[string][]spec.AskGrant{}
	for _, e := range entries {
		agents[e.ID] = e.Name
	}
	for _, g := range grants {
		listed[g.Subject] = append(listed[g.Subject], spec.AskGrant{GrantState: g.GrantState, AskTerms: g.Terms, Agent: agents[g.Subject], IssuerName: profiles[g.Issuer].Handle})
	}
	return listed, errors.Join(err, profilesErr)
}
