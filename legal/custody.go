package legal

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// act is a step in a matter's chain of custody, before it is recorded.
type act struct {
	spec.AuditRecord
	matter string
	entry  spec.CustodyEntry
}

// newAct hides details behind a digest. Its salt is derived, since an approval must
// be asked for in the same words each time.
func (s *Service) newAct(record spec.AuditRecord, action, matter string, details map[string]string) *act {
	text := spec.MustEncode(details)
	mac := hmac.New(sha256.New, s.Key.Secret(custodySalts))
	mac.Write(spec.MustEncode([]any{action, matter, text}))
	salt := mac.Sum(nil)
	record.Action, record.Resource, record.Details = action, matter, map[string]string{spec.DigestDetail: spec.Digest(salt, text).String()}
	return &act{record, matter, spec.CustodyEntry{Details: details, Salt: salt}}
}

// record adds the act to the audit log and to the chain of custody, and returns its position.
func (a *act) record(tx *ledger.Tx, subject string) int64 {
	tx.Record(a.AuditRecord)
	return a.note(tx, subject)
}

// note is [act.record] for an act whose record has just been added.
func (a *act) note(tx *ledger.Tx, subject string) int64 {
	entry := a.entry
	entry.Position, entry.Time, entry.Action, entry.Subject = tx.NextPosition()-1, tx.Now(), a.Action, subject
	tx.Write(`INSERT INTO legal_custody VALUES ($1, $2, $3, $4)`, a.matter, entry.Position, a.Person, []byte(spec.MustEncode(entry)))
	return entry.Position
}

var serverAct = spec.AuditRecord{Allowed: true}

// commitment is an act whose record holds a hash that a verifier can compute.
func commitment(action, matter string, digest spec.Hash) *act {
	details := map[string]string{spec.DigestDetail: digest.String()}
	return &act{spec.AuditRecord{Action: action, Allowed: true, Resource: matter, Details: details}, matter, spec.CustodyEntry{Details: details}}
}

func (s *Service) custodyOf(ctx context.Context, matter string) ([]spec.CustodyEntry, error) {
	var people []spec.PersonID
	entries, err := store.List(ctx, s.db, func(row store.Row) (entry spec.CustodyEntry, err error) {
		people = append(people, "")
		err = scanJSON(row, &entry, &people[len(people)-1])
		return entry, err
	}, `SELECT entry, person FROM legal_custody WHERE matter = $1 ORDER BY position`, matter)
	if err != nil {
		return nil, err
	}
	profiles, err := s.Directory.Profiles(ctx, people)
	for i, person := range people {
		if profile, ok := profiles[person]; ok {
			entries[i].Who = &profile
		}
	}
	return entries, err
}
