package people

import (
	"time"

	"parley/internal/identity/account"
	"parley/internal/identity/links"
	"parley/internal/identity/passkey"
	"parley/internal/ledger"
	"parley/spec"
)

// ErrLastAdmin refuses what would leave the domain without an administrator.
var ErrLastAdmin = spec.Errorf(spec.Conflict, "that is the last administrator; appoint another first")

// OffboardIn offboards someone on the word of the company's directory or provider.
func (s *Service) OffboardIn(tx *ledger.Tx, person account.Account, because string) error {
	if err := s.checkNotLastAdmin(tx, person); err != nil {
		return err
	}
	tx.Record(spec.AuditRecord{
		Action: "person.offboard", Allowed: true, Resource: string(person.PersonID), Reason: because, Details: map[string]string{"handle": person.Handle},
	})
	return s.end(tx, person.PersonID)
}

func (s *Service) end(tx *ledger.Tx, person spec.PersonID) error {
	tx.Write(`UPDATE people SET offboarded_at = $2, admin = FALSE, auditor = FALSE, legal = FALSE WHERE id = $1`, person, tx.Now().UnixMilli())
	account.RevokeHarnesses(tx, person)
	account.EndWait(tx, person)
	passkey.RemoveAll(tx, person)
	links.VoidAll(tx, person)
	return s.LeaveRooms(tx, person)
}

// SignOut revokes the devices that a person had enrolled by some time. If a thief may have
// had them, their agents, links and all that they have lent end too. They can sign in again.
func (s *Service) SignOut(tx *ledger.Tx, person spec.PersonID, by time.Time, stolen bool) error {
	if stolen {
		account.RevokeHarnesses(tx, person)
		links.VoidAll(tx, person)
		return s.Disown(tx, person)
	}
	tx.Write(`UPDATE harnesses SET revoked_at = $2 WHERE person = $1 AND member = $1 AND revoked_at = 0 AND enrolled_at <= $3`, person, tx.Now().UnixMilli(), by.UnixMilli())
	account.Touch(tx, person)
	return nil
}
