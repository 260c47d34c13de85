package links

import (
	"cmp"
	"context"
	"strings"
	"time"

	"parley/internal/identity/account"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/spec"
)

func (l link) makesAccount() bool {
	return l.Kind != spec.RecoveryLink && l.Kind != spec.AddPasskeyLink && l.Kind != spec.GuestLink
}

// View says what a link does, and what to ask an authenticator.
func (s *Service) View(ctx context.Context, in *spec.WithBody[spec.LinkQuery]) (view spec.LinkView, err error) {
	use := in.Body.LinkUse
	l, challenge, err := s.challenge(ctx, use, s.ledger.Now())
	if err != nil {
		return view, err
	}
	if l.makesAccount() {
		view, err = s.viewSignUp(ctx, l, use, in.Body.Account)
	} else {
		view, err = s.viewExisting(ctx, l, use)
	}
	if err != nil {
		return view, err
	}
	view.Kind = l.Kind
	view.Prompt, err = s.passkeys.Prompt(ctx, l.person, challenge)
	if l.Kind == spec.RecoveryLink || l.Kind == spec.GuestLink {
		view.Prompt.Credentials = nil // The old ones are about to go, so their authenticators may be used again.
	}
	return view, err
}

func (s *Service) challenge(ctx context.Context, use spec.LinkUse, now time.Time) (link, spec.Hash, error) {
	l, err := s.open(ctx, use.Secret, now)
	if err != nil || use.Ticket == "" {
		return l, spec.LinkChallenge(use.Secret, ""), err
	}
	enrolment, err := s.approvals.Pending(ctx, use.Ticket, now)
	if err == nil && (enrolment.Approver != "" || l.Kind == spec.AddPasskeyLink || l.Kind == spec.GuestLink) {
		err = spec.Errorf(spec.InvalidRequest, "only an enrolment can be approved with a link, and only with one that signs up or recovers")
	}
	return l, spec.LinkChallenge(use.Secret, enrolment.Text), err
}

func (s *Service) viewExisting(ctx context.Context, l link, use spec.LinkUse) (spec.LinkView, error) {
	person, err := s.holder(ctx, l)
	if err != nil {
		return spec.LinkView{}, err
	}
	view := spec.LinkView{Account: spec.NewAccount{Handle: person.Handle, Name: person.Name}, FixedHandle: true}
	if use.Voucher == "" {
		view.NeedsProvider = person.Subject != account.Subject{}
		return view, nil
	}
	return view, s.provider.Confirm(person, use.Voucher, use.Secret)
}

// holder returns the account that a link opens. A guest has only the profile of one.
func (s *Service) holder(ctx context.Context, l link) (account.Account, error) {
	if l.Kind == spec.GuestLink {
		guest, err := s.directory.Find(ctx, string(l.person))
		if err == nil && guest.Offboarded {
			err = errVoid
		}
		return account.Account{Person: spec.Person{Profile: guest.Profile}}, err
	}
	person, err := account.Load(ctx, s.db, l.person)
	if err == nil && person.Offboarded() {
		return person, errVoid
	}
	return person, err
}

// Redeem uses a link up. It checks the passkey before it queues a command.
func (s *Service) Redeem(ctx context.Context, in *spec.WithBody[spec.Redemption]) (out spec.Redeemed, err error) {
	use, name := in.Body.LinkUse, strings.TrimSpace(in.Body.PasskeyName)
	if err := spec.CheckName("the passkey's name", name); err != nil {
		return out, err
	}
	l, challenge, err := s.challenge(ctx, use, s.ledger.Now())
	if err != nil {
		return out, err
	}
	key, err := s.passkeys.VerifyNew(l.person, name, challenge, in.Body.Credential)
	if err != nil {
		return out, err
	}
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		l, err := s.open(tx.Context(), use.Secret, tx.Now())
		if err != nil {
			return err
		}
		record := spec.AuditRecord{Allowed: true, Person: l.person, Resource: string(l.person), Details: map[string]string{
			"link": string(l.Kind), "issuer": cmp.Or(string(l.issuer), "domain key"), "passkey": key.ID,
		}}
		if l.makesAccount() {
			out.Person, err = s.signUp(tx, l, use, in.Body.Account, record)
		} else {
			out.Person, err = s.reopen(tx, l, use, record)
		}
		if err != nil {
			return err
		}
		l.spend(tx)
		if err := passkey.Add(tx, s.db, key); err != nil || use.Ticket == "" {
			return err
		}
		approved, err := s.approvals.Grant(tx, use.Ticket, key)
		out.Code = approved.Code
		return err
	})
	return out, err
}

// reopen readies an account for its new passkey.
func (s *Service) reopen(tx *ledger.Tx, l link, use spec.LinkUse, record spec.AuditRecord) (spec.Profile, error) {
	person, err := s.holder(tx.Context(), l)
	if err != nil {
		return spec.Profile{}, err
	}
	if err := s.provider.Confirm(person, use.Voucher, use.Secret); err != nil {
		return spec.Profile{}, err
	}
	switch l.Kind {
	case spec.AddPasskeyLink:
		record.Action = "passkey.add"
		tx.Record(record)
		account.Touch(tx, l.person)
		return person.Profile, nil
	case spec.GuestLink:
		record.Action = "guest.passkey"
		tx.Record(record)
		passkey.RemoveAll(tx, l.person)
		return person.Profile, nil
	}
	record.Action = "account.recover"
	tx.Record(record)
	passkey.RemoveAll(tx, l.person)
	account.RevokeHarnesses(tx, l.person)
	account.EndWait(tx, l.person)
	VoidAll(tx, l.person)
	return person.Profile, s.disown(tx, l.person) // A thief may have made their grants.
}
