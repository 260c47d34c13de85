package compromise

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// credential is what was stolen: a device or the account of a person, or a partner's keys.
type credential struct {
	person              spec.PersonID
	partner, thumbprint string
	// summary starts a sentence that ends with the window.
	summary string
	revoke  func() error
}

func nothingToRevoke() error { return nil }

func (s *Service) credential(tx *ledger.Tx, caller *identity.Caller, in spec.NewCompromise) (credential, error) {
	switch named := slices.DeleteFunc([]string{string(in.Harness), in.Account, in.Partner}, func(name string) bool { return name == "" }); {
	case len(named) != 1:
		return credential{}, spec.Errorf(spec.InvalidRequest, "name one device, one account or one partner")
	case in.Harness != "":
		return s.device(tx, caller, in.Harness)
	case in.Account != "":
		return s.account(tx, caller, in.Account)
	}
	return s.partner(tx, strings.ToLower(in.Partner))
}

func (s *Service) device(tx *ledger.Tx, caller *identity.Caller, id spec.HarnessID) (credential, error) {
	harness, err := account.LoadHarness(tx.Context(), s.Ledger.DB(), id)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return credential{}, spec.Errorf(spec.NotFound, "there is no device with this ID")
	case err != nil:
		return credential{}, err
	case id == caller.Harness.ID:
		return credential{}, spec.Errorf(spec.Conflict, "this is the device in use; declare its compromise from another")
	}
	owner, err := s.Directory.Find(tx.Context(), string(harness.Person))
	return credential{
		person: harness.Person, thumbprint: harness.Thumbprint, revoke: func() error { return s.People.RevokeLost(tx, harness) },
		summary: fmt.Sprintf("Revoke the device %q of @%s, and put in quarantine what it", harness.Name, owner.Handle),
	}, err
}

// account ends every passkey, since a thief of one can add another.
func (s *Service) account(tx *ledger.Tx, caller *identity.Caller, name string) (credential, error) {
	person, err := s.Directory.Find(tx.Context(), name)
	switch {
	case err != nil:
		return credential{}, err
	case person.PersonID.IsAgent():
		return credential{}, spec.Errorf(spec.InvalidRequest, "%s is an agent; name its device, or its owner", person.Handle)
	case person.PersonID == caller.Person.ID:
		return credential{}, spec.Errorf(spec.Conflict, "this is your own account; ask another administrator, or declare each of the thief's devices")
	case person.Offboarded:
		return credential{person: person.PersonID, revoke: nothingToRevoke, summary: fmt.Sprintf("Put in quarantine what @%s and their agents", person.Handle)}, nil
	case spec.DomainOf(person.PersonID) != s.Ledger.Domain().Name:
		return credential{}, spec.Errorf(spec.Conflict, "%s is from another domain; block them first, so that the window cannot grow", person.Handle)
	}
	return credential{
		person: person.PersonID,
		summary: fmt.Sprintf("Remove every passkey of @%s, who will need a recovery link, revoke their devices, agents and grants, and put in quarantine what those",
			person.Handle),
		revoke: func() error {
			passkey.RemoveAll(tx, person.PersonID)
			return s.People.SignOut(tx, person.PersonID, tx.Now(), true)
		},
	}, nil
}

func (s *Service) partner(tx *ledger.Tx, domain string) (credential, error) {
	state, err := s.PartnerState(tx, domain)
	if state == spec.PeerStateActive {
		err = spec.Errorf(spec.Conflict, "run 'parley peer suspend %s' first, so that the window cannot grow", domain)
	}
	return credential{partner: domain, revoke: nothingToRevoke, summary: "Put in quarantine what the people of " + domain}, err
}
