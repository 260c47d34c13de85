package federation

import (
	"context"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// motionLifetime is how long one approval waits for the others.
const motionLifetime = 7 * 24 * time.Hour

// motion is a decision that takes a threshold of passkeys. Two are the same if their summaries are.
type motion struct {
	action  string
	summary string
	// carry runs once enough have approved.
	carry func(approvers []spec.Address) error
}

// electorate returns who decides about a room here: its approvers or, in a copy, its recoverers.
func electorate(change *roomserver.Change) (voters []spec.PersonID, needed int) {
	if governance := change.Room.Governance; change.Remote() {
		return governance.Recoverers, governance.RecoveryThreshold
	}
	return change.Room.Governance.Approvers, change.Room.Governance.TransferThreshold
}

func (s *Service) govern(tx *ledger.Tx, caller *identity.Caller, room spec.RoomID, partner string) (*roomserver.Change, spec.AuditRecord, error) {
	change, err := s.Rooms.ChangeAs(tx, caller, room, policy.GovernRoom)
	if err != nil {
		return nil, spec.AuditRecord{}, err
	}
	voters, _ := electorate(change)
	record, err := change.AuthorizeWith(policy.GovernRoom, partner, slices.Contains(voters, caller.Person.ID))
	if err == nil && change.Room.Kind == spec.KindDM {
		err = spec.Errorf(spec.Conflict, "a DM stays with the domain where it was opened")
	}
	return change, record, err
}

// approve adds the caller's approval to a motion, with their passkey.
func (s *Service) approve(
	ctx context.Context, caller *identity.Caller, room spec.RoomID, partner string, draft func(*roomserver.Change) (motion, error),
) (result spec.Motion, err error) {
	err = s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		change, record, err := s.govern(tx, caller, room, partner)
		if err != nil {
			return plan, err
		}
		m, err := draft(change)
		if err != nil {
			return plan, err
		}
		if result, err = s.tally(change, m.summary); err != nil {
			return plan, err
		}
		if slices.ContainsFunc(result.Approvals, func(approver spec.Profile) bool { return approver.PersonID == caller.Person.ID }) {
			return plan, spec.Errorf(spec.NoChange, "you have approved this already; it has %d of the %d approvals that it needs", len(result.Approvals), result.Needed)
		}
		result.Approvals = append(result.Approvals, caller.Member)
		record.Action, record.Details = m.action, map[string]string{"motion": m.summary}
		return approval.Plan{Record: record, Summary: "In the room “" + change.Room.Name + "”: " + m.summary, Apply: func() error {
			if result.Carried = len(result.Approvals) >= result.Needed; !result.Carried {
				result.ExpiresAt = tx.Now().Add(motionLifetime)
				tx.Write(`INSERT INTO motions VALUES ($1, $2, $3, $4, $5) ON CONFLICT (room, summary, approver) DO UPDATE SET expires_at = $5`,
					room, m.summary, caller.Person.ID, result.Needed, result.ExpiresAt.UnixMilli())
				return nil
			}
			dropMotions(tx, room)
			var approvers []spec.Address
			for _, approver := range result.Approvals {
				approvers = append(approvers, approver.Address())
			}
			return m.carry(approvers)
		}}, nil
	})
	if err == nil {
		s.Mailbox.Hint(room, "")
	}
	return result, err
}

func dropMotions(tx *ledger.Tx, room spec.RoomID) {
	tx.Write(`DELETE FROM motions WHERE room = $1`, room)
}

func (s *Service) tally(change *roomserver.Change, summary string) (spec.Motion, error) {
	open, err := s.motions(change.Context(), change.Room.ID, change.Now())
	result := spec.Motion{Summary: summary}
	if i := slices.IndexFunc(open, func(m spec.Motion) bool { return m.Summary == summary }); i >= 0 {
		result = open[i]
	}
	_, result.Needed = electorate(change)
	return result, err
}

// motions counts only the approvals of those who are still in the room.
func (s *Service) motions(ctx context.Context, room spec.RoomID, now time.Time) (open []spec.Motion, err error) {
	err = s.db.Each(ctx, `
		SELECT v.summary, v.needed, v.expires_at, p.id, p.handle, p.name FROM motions v CROSS JOIN people p CROSS JOIN members m
		WHERE v.room = $1 AND v.expires_at > $2 AND p.id = v.approver
			AND m.room = (SELECT number FROM rooms WHERE id = $1) AND m.person = p.id AND m.membership = 'joined'
		ORDER BY v.summary, v.expires_at`, []any{room, now.UnixMilli()}, func(row store.Row) error {
		var m spec.Motion
		var approver spec.Profile
		var expiresMS int64
		err := row.Scan(&m.Summary, &m.Needed, &expiresMS, &approver.PersonID, &approver.Handle, &approver.Name)
		if m.ExpiresAt = spec.TimeOf(expiresMS); len(open) == 0 || open[len(open)-1].Summary != m.Summary {
			open = append(open, m)
		}
		open[len(open)-1].Approvals = append(open[len(open)-1].Approvals, approver)
		return err
	})
	return open, err
}

// announce gives the room its next ownership, and tells it so.
func announce(change *roomserver.Change, ownership rules.Ownership, eventType spec.EventType, subject spec.PersonID, content spec.OwnershipContent) (*roomserver.Event, error) {
	change.Room.Ownership = ownership
	event, err := change.Enact(spec.Submission{Type: eventType, Refs: spec.Refs{Subject: subject}, Content: spec.MustEncode(content)}, content.Text)
	if err == nil {
		event.SaveRoom()
	}
	return event, err
}
