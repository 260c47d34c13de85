package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"parley/authority"
	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// LookUp finds one person by their exact name, asking their home if they are a partner's and not yet known here.
func (s *Service) LookUp(ctx context.Context, caller *identity.Caller, in *spec.OfPerson) (spec.Profile, error) {
	profile, err := s.Directory.LookUp(ctx, caller, in)
	address := spec.Address(strings.ToLower(strings.TrimPrefix(in.Person, "@")))
	if !errors.Is(err, identity.ErrNoSuchPerson) || !address.Valid() || address.Home() == s.domain || address.IsAgent() {
		return profile, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := peers.Call(ctx, s.Peers, address.Home(), spec.Enquire, &spec.Enquiry{Address: address}); err != nil {
		if refusal, ok := errors.AsType[*spec.Error](err); ok && spec.Codes[refusal.Code].Status == 401 {
			return profile, FromPartner(address.Home(), refusal)
		}
		return profile, err
	}
	roll, err := s.Directory.Roll(ctx, "", []spec.Label{{Address: address}})
	if err != nil {
		return profile, err
	}
	profile = roll.Person(address).Profile
	return profile, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		tx.Record(spec.AuditRecord{Action: "guest.label", Allowed: true, Person: caller.Person.ID, Harness: caller.Harness.ID, Resource: string(profile.PersonID)})
		roll.Save(tx)
		return nil
	})
}

// answerEnquiry says only that someone can be invited. Their name goes to a host when they accept.
func (s *Service) answerEnquiry(ctx context.Context, peer peers.Peer, in *spec.Enquiry) (spec.Empty, error) {
	person, err := s.Directory.Find(ctx, string(in.Address))
	if err == nil && (in.Address.Home() != s.domain || in.Address.IsAgent() || person.Offboarded) || errors.Is(err, identity.ErrNoSuchPerson) {
		return spec.Empty{}, spec.Errorf(spec.NotFound, "%s has nobody of that name; check the handle's spelling", s.domain)
	} else if err != nil {
		return spec.Empty{}, err
	}
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		tx.Record(spec.AuditRecord{Action: "guest.enquire", Allowed: true, Resource: string(person.PersonID), Details: map[string]string{"peer": peer.Domain}})
		return nil
	})
}

// invite makes whoever invites a partner's person their sponsor. The invitation is a grant, which joining uses up.
func (s *Service) invite(e *roomserver.Event) error {
	if !e.Room.IsGuest(e.Subject) {
		return nil
	}
	if len(e.Room.Guests) > spec.MaxPartners {
		return spec.Errorf(spec.TooLarge, "a room can be shared with %d partners", spec.MaxPartners)
	}
	if _, err := s.authorizeSponsor(e.Change, e.Subject); err != nil {
		return err
	}
	s.sponsor(e.Change, e.Caller.Person.ID, e.Subject, spec.Invited)
	startSharing(e.Tx, spec.DomainOf(e.Subject), e.Room.ID)
	return nil
}

func (s *Service) authorizeSponsor(change *roomserver.Change, guest spec.PersonID) (spec.AuditRecord, error) {
	record, err := change.AuthorizeWith(policy.SponsorGuest, spec.DomainOf(guest), false)
	if err != nil {
		return record, err
	}
	if _, err := s.sharedWith(change, spec.DomainOf(guest)); err != nil {
		return record, deny(change, string(policy.SponsorGuest), err)
	}
	sponsored, err := s.Grants.Sponsored(change.Context(), change.Caller.Person.ID)
	if sponsored >= spec.MaxSponsored {
		return record, deny(change, string(policy.SponsorGuest), spec.Errorf(spec.TooLarge, "one person can sponsor %d guests and invitations", spec.MaxSponsored))
	}
	return record, err
}

// deny records that something other than policy has refused the caller.
func deny(change *roomserver.Change, action string, refusal error) error {
	if code := spec.CodeOf(refusal); code != "" && change.Caller != nil {
		change.Record(spec.AuditRecord{
			Action: action, Person: change.Caller.Person.ID, Harness: change.Caller.Harness.ID, Resource: string(change.Room.ID),
			Reason: refusal.Error(), Details: map[string]string{"code": string(code)},
		})
	}
	return refusal
}

// sponsor gives a guest the usual term. A DM has none, since nobody there could renew it.
func (s *Service) sponsor(change *roomserver.Change, sponsor, guest spec.PersonID, membership spec.Membership) {
	switch now := change.Now(); {
	case change.Room.Kind == spec.KindDM:
		s.Grants.Sponsor(change, sponsor, guest, now.Add(spec.MaxRoomLifetime))
	case membership == spec.Invited:
		s.Grants.Sponsor(change, sponsor, guest, now.Add(spec.InvitationLifetime), spec.GrantJoin)
	default:
		s.Grants.Sponsor(change, sponsor, guest, now.Add(spec.DefaultGuestLifetime))
	}
}

func (s *Service) welcome(e *roomserver.Event) error {
	guest := e.Person.PersonID
	if !e.Room.IsGuest(guest) {
		return nil
	}
	invitation, err := s.visit(e.Change, guest)
	if authority.Allows(invitation, spec.GrantJoin, e.Now()) { // Otherwise their sponsor has set a term.
		s.sponsor(e.Change, invitation.Issuer, guest, spec.Joined)
	}
	return err
}

func (s *Service) visit(change *roomserver.Change, guest spec.PersonID) (grant spec.Grant, err error) {
	known, err := s.visits.Get(change.Tx, string(change.Room.ID), func() (map[spec.PersonID]spec.Grant, error) { return map[spec.PersonID]spec.Grant{}, nil })
	grant, loaded := known[guest]
	if err == nil && !loaded {
		if grant, err = s.Grants.Held(change.Context(), guest, change.Room.ID); err == nil {
			known[guest] = grant
		}
	}
	return grant, err
}

// CheckVisit refuses a guest whose grant, sponsor or home no longer lets them take part in a room.
func (s *Service) CheckVisit(change *roomserver.Change, guest spec.PersonID) error {
	if _, err := s.sharedWith(change, spec.DomainOf(guest)); err != nil {
		return err
	}
	grant, err := s.visit(change, guest)
	if err != nil {
		return err
	} else if !authority.Allows(grant, spec.GrantVisit, change.Now()) {
		return spec.Errorf(spec.Expired, "your invitation or your time as a guest has run out; ask a member to invite you again")
	}
	sponsor, err := change.Member(grant.Issuer)
	if err == nil && sponsor.Membership != spec.Joined {
		return spec.Errorf(spec.Forbidden, "your sponsor has left the room; another member must sponsor you before you can go on")
	}
	return err
}

// Admit implements [roomserver.Federation]. What was queued for an earlier owner
// is good here too: it names the same room, and lands once by its key.
func (s *Service) Admit(e *roomserver.Event) (err error) {
	if err = s.checkAudience(e); err == nil && e.Type != spec.MemberLeave {
		err = s.CheckVisit(e.Change, e.Caller.Person.ID)
	}
	return deny(e.Change, string(e.Type), err)
}

func (s *Service) checkAudience(e *roomserver.Event) error {
	audience := e.Origin.Audience
	if audience == s.domain || audience != "" && audience == e.Room.Last.From {
		return nil
	}
	moves, err := s.handovers(e.Context(), e.Room.ID, 0)
	for _, handover := range moves {
		if manifest, _ := handover.Manifest.Claim(); manifest.From == audience {
			return nil
		}
	}
	return cmp.Or(err, error(spec.Errorf(spec.StaleEpoch, "the submission is signed for %.253q, which has never owned the room; send it again", audience)))
}

// Introduce implements [roomserver.Federation].
func (s *Service) Introduce(e *roomserver.Event) error {
	guest := e.Caller
	id := fmt.Sprint(guest.Harness.ID, e.Room.Number)
	known, err := s.introduced.Get(e.Tx, id, func() (bool, error) {
		return store.One(e.Context(), s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM introductions WHERE room = $1 AND harness = $2)`, e.Room.Number, guest.Harness.ID)
	})
	if known || err != nil || e.Type == spec.MemberLeave {
		return err
	}
	e.Write(`INSERT INTO introductions VALUES ($1, $2)`, e.Room.Number, guest.Harness.ID)
	e.Changed(id)
	_, err = e.Enact(spec.Submission{
		Type: spec.GuestKey, Refs: spec.Refs{Subject: guest.Member.PersonID}, Content: spec.MustEncode(spec.GuestKeyContent{Fingerprint: guest.Thumbprint, Harness: guest.Harness.Kind}),
	}, "The guest's home has vouched for the key.")
	return err
}

// asSponsor starts a change about one of a room's guests, if the caller may sponsor them.
func (s *Service) asSponsor(
	tx *ledger.Tx, caller *identity.Caller, room spec.RoomID, name string,
) (change *roomserver.Change, guest identity.Person, record spec.AuditRecord, err error) {
	if change, err = s.Rooms.ChangeAs(tx, caller, room, policy.SponsorGuest); err == nil {
		_, err = change.Authorize(policy.ReadRoom)
	}
	if err == nil {
		guest, err = s.Directory.Find(tx.Context(), name)
	}
	if err != nil {
		return nil, guest, record, err
	}
	member, err := change.Member(guest.PersonID)
	if err != nil || !member.Knows() || !change.Room.IsGuest(guest.PersonID) || guest.PersonID.IsAgent() {
		return nil, guest, record, cmp.Or(err, error(spec.Errorf(spec.NotFound, "%s is not a guest in the room", guest.Handle)))
	}
	record, err = s.authorizeSponsor(change, guest.PersonID)
	return change, guest, record, err
}

// Sponsor makes the caller the sponsor of a guest, and renews the guest's grant.
func (s *Service) Sponsor(ctx context.Context, caller *identity.Caller, in *spec.Sponsorship) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		change, guest, record, err := s.asSponsor(tx, caller, in.Room, in.Person)
		if err != nil {
			return err
		}
		record.Details = map[string]string{"guest": guest.Handle}
		member, err := change.Member(guest.PersonID)
		switch expires := in.Body.ExpiresAt; {
		case err != nil:
			return err
		case expires.IsZero():
			s.sponsor(change, caller.Person.ID, guest.PersonID, member.Membership)
		case !expires.After(tx.Now()) || expires.After(tx.Now().Add(spec.MaxGrantLifetime)):
			return spec.Errorf(spec.InvalidRequest, "a guest's time must end in the future, and within a year")
		default:
			record.Details["expires_at"] = expires.UTC().Format(time.RFC3339)
			s.Grants.Sponsor(change, caller.Person.ID, guest.PersonID, expires)
		}
		tx.Record(record)
		return nil
	})
}
