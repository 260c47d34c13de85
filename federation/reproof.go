package federation

import (
	"context"
	"fmt"

	"parley/federation/peers"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// With re-proof, a home's word that a key is a guest's is not enough. The guest also
// approves the key here, with a passkey that they made here from a link that their
// sponsor gave them. The home never sees that link, so it cannot speak as them.

// reproved holds a guest's send until they have approved its key, if their home is one of which that is asked.
func (s *Service) reproved(ctx context.Context, peer peers.Peer, guest *identity.Caller, sent spec.EventType) error {
	if !peer.Reproof || sent == spec.MemberLeave || s.proved.Contains(guest.Harness.ID) { // A home can take its people out anyway.
		return nil
	}
	proved, err := store.One(ctx, s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM proved_keys WHERE harness = $1)`, guest.Harness.ID)
	if err == nil && !proved {
		err = s.prove(ctx, guest)
	}
	if err == nil {
		s.proved.Add(guest.Harness.ID, struct{}{})
	}
	return err
}

func (s *Service) prove(ctx context.Context, guest *identity.Caller) error {
	named := *guest
	named.HarnessName = "A device of " + guest.Member.Handle
	return s.Approvals.Guard(ctx, &named, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if _, err := s.Directory.Current(tx, guest); err != nil {
			return plan, err
		}
		if passkeys, err := passkey.Of(tx.Context(), s.db, guest.Person.ID); err != nil {
			return plan, err
		} else if len(passkeys) == 0 {
			return plan, spec.Errorf(spec.Forbidden,
				"guests need a passkey here; ask your sponsor for a link that makes one ('parley room reproof-link'), and have it sent another way than through your own server")
		}
		return approval.Plan{
			Record: spec.AuditRecord{
				Action: "guest.prove", Allowed: true, Person: guest.Person.ID, Harness: guest.Harness.ID,
				Resource: string(guest.Harness.ID), Details: map[string]string{"key": guest.Thumbprint},
			},
			Summary: fmt.Sprintf("Let the key %s send as %s in the rooms of %s.", guest.Thumbprint, guest.Member.Handle, s.domain),
			Apply: func() error {
				tx.Write(`INSERT INTO proved_keys VALUES ($1) ON CONFLICT DO NOTHING`, guest.Harness.ID)
				return nil
			},
		}, nil
	})
}

// PasskeyLink gives a guest's sponsor the link that makes the guest's passkey here.
func (s *Service) PasskeyLink(ctx context.Context, caller *identity.Caller, in *spec.OfGuest) (link spec.OneTimeLink, err error) {
	err = s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		change, guest, record, err := s.asSponsor(tx, caller, in.Room, in.Person)
		if err != nil {
			return plan, err
		}
		home := spec.DomainOf(guest.PersonID)
		peer, err := s.sharedWith(change, home)
		if err != nil {
			return plan, err
		} else if !peer.Reproof {
			return plan, spec.Errorf(spec.Conflict, "guests from %s need no passkey here", home)
		}
		if grant, err := s.visit(change, guest.PersonID); err != nil {
			return plan, err
		} else if grant.Issuer != caller.Person.ID {
			return plan, deny(change, string(policy.SponsorGuest), spec.Errorf(spec.Forbidden, "only the sponsor of %s can get their link", guest.Handle))
		}
		record.Action, record.Details = "guest.passkey_link", map[string]string{"guest": guest.Handle}
		summary := fmt.Sprintf("Get a link with which %s makes their passkey for %s, in place of any that they have here.", guest.Handle, s.domain)
		return approval.Plan{Record: record, Summary: summary, Apply: func() error {
			link = s.Links.Issue(tx, caller, spec.GuestLink, guest.PersonID)
			return nil
		}}, nil
	})
	return link, err
}
