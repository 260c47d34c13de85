package connection

import (
	"context"
	"errors"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/spec"
)

// Disconnect erases a credential, and then asks its provider to void it.
func (s *Service) Disconnect(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Disconnection, error) {
	return s.end(ctx, func(tx *ledger.Tx) (*Connection, spec.AuditRecord, error) {
		record, err := s.directory.Authorize(tx, caller, managing)
		if err != nil {
			return nil, record, err
		}
		c, err := s.own(tx.Context(), caller, spec.ConnectionID(in.ID))
		return c, record, err
	})
}

// LapseAll has a person sign in again at each provider, within the command that recovers
// their account. Whoever holds a recovery link thus gets no outside account with it.
func LapseAll(tx *ledger.Tx, person spec.PersonID) {
	tx.Write(`UPDATE connections SET state = $2, revision = revision + 1 WHERE person = $1`, person, spec.ConnectionLapsed)
}

const departureID = "departure"

// NoteDeparture is part of a command that may offboard someone.
func NoteDeparture(tx *ledger.Tx) { tx.Changed(departureID) }

// EndOffboarded is a background step that disconnects the accounts of people who have
// left. They are unusable before that, since offboarding ends every lease.
func (s *Service) EndOffboarded(ctx context.Context) (more bool, err error) {
	return s.departures.Do(func() (bool, error) { return s.endOffboarded(ctx) })
}

func (s *Service) endOffboarded(ctx context.Context) (more bool, err error) {
	left, err := s.find(ctx, `EXISTS (SELECT 1 FROM people p WHERE p.id = person AND p.offboarded_at > 0) LIMIT 1`)
	if len(left) == 0 {
		return false, err
	}
	_, err = s.end(ctx, func(tx *ledger.Tx) (*Connection, spec.AuditRecord, error) {
		c, err := s.Get(tx.Context(), left[0].ID)
		return c, spec.AuditRecord{Reason: "Its person was offboarded."}, err
	})
	if errors.Is(err, errNoConnection) { // A replica was quicker.
		err = nil
	}
	return true, err
}

func (s *Service) end(ctx context.Context, which func(*ledger.Tx) (*Connection, spec.AuditRecord, error)) (ended spec.Disconnection, err error) {
	var c *Connection
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		var record spec.AuditRecord
		if c, record, err = which(tx); err == nil {
			tx.Record(c.record(record, "connection.end"))
			tx.Write(`DELETE FROM connections WHERE id = $1`, c.ID)
		}
		return err
	})
	if err != nil {
		return ended, err
	}
	ended.Name = c.Name
	if secret, err := s.open(c); err == nil && c.Profile != nil {
		ended.Revoked, ended.ManageURL = c.Method != spec.ConnectAPIKey && s.revoke(ctx, s.providers[c.Provider], secret), c.Profile.ManageURL
	}
	return ended, nil
}
