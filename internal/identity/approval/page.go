package approval

import (
	"context"
	"errors"
	"strings"
	"time"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// A stored approval's ticket is its ID. An enrolment's holds the whole transaction.
const storedPrefix = "a."

var (
	errSettled = spec.Errorf(spec.Expired, "this request was already answered")
	errExpired = spec.Errorf(spec.Expired, "this request has expired; start again on the device that made it")
)

// Pending returns the transaction that a ticket names, if it still waits.
func (s *Service) Pending(ctx context.Context, ticket string, now time.Time) (Approval, error) {
	if !strings.HasPrefix(ticket, storedPrefix) {
		return s.openOffer(ctx, ticket, now)
	}
	if spec.CheckKey(ticket) != nil {
		return Approval{}, errExpired
	}
	approval, err := s.load(ctx, ticket)
	switch {
	case errors.Is(err, store.ErrNoRows), err == nil && approval.expired(now):
		return Approval{}, errExpired
	case err == nil && approval.state != pending:
		return Approval{}, errSettled
	}
	return approval, err
}

// View shows a transaction to whoever has its ticket.
func (s *Service) View(ctx context.Context, in *spec.WithBody[spec.Ticket]) (spec.TransactionView, error) {
	approval, err := s.Pending(ctx, in.Body.Ticket, s.ledger.Now())
	if err != nil {
		return spec.TransactionView{}, err
	}
	prompt, err := s.passkeys.Prompt(ctx, approval.Approver, spec.ApprovalChallenge(approval.Text))
	return spec.TransactionView{Transaction: approval.Text, Prompt: prompt}, err
}

// Approve takes a passkey's consent. It checks the signature before it queues a
// command, so that a stranger costs the sequencer nothing.
func (s *Service) Approve(ctx context.Context, in *spec.WithBody[spec.Consent]) (out spec.Approved, err error) {
	consent := in.Body
	approval, err := s.Pending(ctx, consent.Ticket, s.ledger.Now())
	if err != nil {
		return out, err
	}
	key, err := s.passkeys.Verify(ctx, spec.ApprovalChallenge(approval.Text), consent.Credential)
	if err != nil {
		return out, err
	}
	approver, err := s.directory.Find(ctx, string(key.Person))
	if err == nil && approval.isEnrolment() {
		err = s.mayEnrol(ctx, key.Person, consent)
	}
	if err != nil {
		return out, err
	}
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		if err := s.checkPasskey(tx, key.ID, passkey.ErrUnknown); err != nil {
			return err
		}
		out, err = s.Grant(tx, consent.Ticket, key)
		return err
	})
	out.Approver = approver.Profile
	return out, err
}

// mayEnrol refuses a guest, whose passkey opens no account here, whoever awaits readmission, and whoever the provider must vouch for and has not.
func (s *Service) mayEnrol(ctx context.Context, person spec.PersonID, consent spec.Consent) error {
	holder, err := account.Load(ctx, s.db, person)
	switch {
	case errors.Is(err, identity.ErrNoSuchPerson):
		return passkey.ErrUnknown
	case err != nil:
		return err
	case holder.AwaitsReadmission:
		return account.ErrAwaitsReadmission
	}
	return s.provider.Confirm(holder, consent.Voucher, consent.Ticket)
}

// Grant approves a transaction, for a passkey whose challenge was bound to it.
func (s *Service) Grant(tx *ledger.Tx, ticket string, key passkey.Passkey) (out spec.Approved, err error) {
	approval, err := s.Pending(tx.Context(), ticket, tx.Now())
	if err != nil {
		return out, err
	}
	approval.passkey = key.ID
	switch {
	case approval.isEnrolment():
		out.Code = newCode()
		approval.Approver, approval.state, approval.codeHash = key.Person, approved, hashCode(out.Code)
		s.insert(tx, approval, "")
	case approval.Approver == key.Person:
		approval.become(tx, approved)
	default:
		return out, spec.Errorf(spec.Forbidden, "only the person whose device asked can approve this, and the passkey is someone else's")
	}
	record := approval.record("approval.grant")
	record.Details["passkey"] = key.ID
	tx.Record(record)
	passkey.MarkUsed(tx, key)

	out.Receipt.Statement = spec.MustEncode(spec.ApprovalStatement{
		Domain: approval.Domain, Transaction: spec.TransactionHash(approval.Text), Approver: key.Person, Passkey: key.ID,
		Beneficiary: approval.Harness.Thumbprint, ApprovedAt: tx.Now(), ExpiresAt: approval.ExpiresAt,
	})
	out.Receipt.Signature = s.signer(out.Receipt.Preimage())
	s.keep(tx, approval, out.Receipt)
	return out, nil
}

// DeclineTicket declines for whoever has the ticket. Saying no needs no passkey.
func (s *Service) DeclineTicket(ctx context.Context, in *spec.WithBody[spec.Ticket]) (spec.Empty, error) {
	return spec.Empty{}, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		approval, err := s.Pending(tx.Context(), in.Body.Ticket, tx.Now())
		if err != nil {
			return err
		}
		if approval.isEnrolment() {
			return spec.Errorf(spec.InvalidRequest, "an enrolment needs no declining: without your approval it expires")
		}
		tx.Record(approval.record("approval.decline"))
		approval.become(tx, declined)
		return nil
	})
}

// checkPasskey is how removal, recovery and offboarding void an approval that is under way.
func (s *Service) checkPasskey(tx *ledger.Tx, id string, refusal error) error {
	exists, err := passkey.Exists(tx.Context(), s.db, id)
	if err == nil && !exists {
		return refusal
	}
	return err
}
