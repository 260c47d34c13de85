package legal

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// wholeDomain stands for the domain where a room's number is expected.
const wholeDomain = 0

func (s *Service) retentionOf(ctx context.Context, room int64) (limits spec.Retention, err error) {
	err = s.db.Each(ctx, `SELECT room, seconds FROM retention WHERE room IN (0, $1)`, []any{room}, func(row store.Row) error {
		var of, seconds int64
		err := row.Scan(&of, &seconds)
		if of == wholeDomain {
			limits.DomainSeconds = seconds
		} else {
			limits.RoomSeconds = seconds
		}
		return err
	})
	return limits, err
}

// GetRetention tells anyone in the domain how long it keeps what they say.
func (s *Service) GetRetention(ctx context.Context, _ *identity.Caller, _ *spec.Empty) (spec.Retention, error) {
	return s.retentionOf(ctx, wholeDomain)
}

// GetRoomRetention tells a member how long a room keeps what they say.
func (s *Service) GetRoomRetention(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Retention, error) {
	view, err := s.Rooms.View(ctx, caller, in.Room)
	if err != nil {
		return spec.Retention{}, err
	}
	return s.retentionOf(ctx, view.Room.Number)
}

// SetRetention sets the domain's limit.
func (s *Service) SetRetention(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.RetentionChange]) (spec.RetentionEffect, error) {
	return s.setLimit(ctx, caller, in.Body, func(tx *ledger.Tx) (limited, error) {
		record, err := s.Directory.Authorize(tx, caller, policy.Question{Action: policy.SetRetention})
		return limited{record, wholeDomain, "every room of " + s.Ledger.Domain().Name}, err
	})
}

// SetRoomRetention sets a room's limit.
func (s *Service) SetRoomRetention(ctx context.Context, caller *identity.Caller, in *spec.ToRoom[spec.RetentionChange]) (spec.RetentionEffect, error) {
	return s.setLimit(ctx, caller, in.Body, func(tx *ledger.Tx) (limited, error) {
		change, err := s.Rooms.ChangeAs(tx, caller, in.Room, policy.SetRoomRetention)
		if err != nil {
			return limited{}, err
		}
		record, err := change.Authorize(policy.SetRoomRetention)
		if err == nil && change.Remote() {
			err = spec.Errorf(spec.Conflict, "%s owns the room, and sets its retention", change.Room.OwnerDomain)
		} else if err == nil && change.Room.Frozen(s.Ledger.Domain().Name) {
			err = rules.ErrFrozen
		}
		return limited{record, change.Room.Number, fmt.Sprintf("the room %q", change.Room.Name)}, err
	})
}

// limited is what a caller has been allowed to set a limit on.
type limited struct {
	record spec.AuditRecord
	room   int64
	name   string
}

// setLimit counts outside the sequencer, between a first check and the one that commits.
func (s *Service) setLimit(ctx context.Context, caller *identity.Caller, change spec.RetentionChange, authorize func(*ledger.Tx) (limited, error)) (effect spec.RetentionEffect, err error) {
	var target limited
	if err := s.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		target, err = authorize(tx)
		return err
	}); err != nil {
		return effect, err
	}
	effect.RetentionChange = change
	summary := "Lift the limit on how long " + target.name + " keeps messages and files."
	if change.Seconds > 0 {
		effect.Before = spec.TimeOf(s.Ledger.Now().UnixMilli() - change.Seconds*1000)
		if effect.Events, effect.Rooms, err = s.Rooms.CountExpiring(ctx, roomserver.Sweep{Room: target.room}, effect.Before); err != nil {
			return effect, err
		}
		summary = fmt.Sprintf("Erase the messages and files of %s once they are %s old. That takes %d events at once, and cannot be undone.",
			target.name, spec.AgeText(change.Seconds), effect.Events)
	}
	if change.DryRun {
		return effect, nil
	}
	return effect, s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (approval.Plan, error) {
		target, err := authorize(tx)
		target.record.Details = map[string]string{"seconds": fmt.Sprint(change.Seconds)}
		return approval.Plan{Record: target.record, Summary: summary, Apply: func() error {
			saveLimit(tx, target.room, change.Seconds)
			if target.room != wholeDomain {
				tx.Changed(target.record.Resource)
			}
			return nil
		}}, err
	})
}

func saveLimit(tx *ledger.Tx, room, seconds int64) {
	tx.Write(`INSERT INTO retention VALUES ($1, $2, 0, 0) ON CONFLICT (room) DO UPDATE SET seconds = $2, due_at = 0 WHERE retention.seconds <> $2`, room, seconds)
}

// declareRetention tells partners the limits, and never of a hold.
func (s *Service) declareRetention(ctx context.Context, view *roomserver.PartnerView) (jsontext.Value, error) {
	limits, err := s.retentionOf(ctx, view.Room.Number)
	return spec.MustEncode(limits), err
}

// adoptRetention takes the room's own limit. Its owner's domain's limit binds only that domain.
func (s *Service) adoptRetention(c *roomserver.Change, part jsontext.Value) error {
	var declared spec.Retention
	if json.Unmarshal(part, &declared) != nil || declared.RoomSeconds < 0 || declared.RoomSeconds > spec.MaxRetentionSeconds {
		return spec.Errorf(spec.InvalidRequest, "the room's retention is malformed")
	}
	saveLimit(c.Tx, c.Room.Number, declared.RoomSeconds)
	return nil
}

type limit struct {
	roomserver.Sweep
	seconds, dueMS int64
}

const dueLimits = `SELECT room, swept, seconds, due_at FROM retention WHERE seconds > 0 AND due_at < $1 ORDER BY due_at LIMIT 64`

// Expire is a background step that hides what has outlived a limit.
func (s *Service) Expire(ctx context.Context) (more bool, err error) {
	now := s.Ledger.Now()
	due, err := store.List(ctx, s.db, func(row store.Row) (l limit, err error) {
		err = row.Scan(&l.Room, &l.After, &l.seconds, &l.dueMS)
		return l, err
	}, dueLimits, now.UnixMilli())
	for i := 0; err == nil && i < len(due); i++ {
		var found roomserver.Expired
		if found, err = s.Rooms.FindExpired(ctx, due[i].Sweep, now.Add(-time.Duration(due[i].seconds)*time.Second)); err == nil {
			err = s.expire(ctx, due[i], found)
		}
	}
	return len(due) > 0, err
}

func (s *Service) expire(ctx context.Context, l limit, found roomserver.Expired) error {
	const advance = `UPDATE retention SET swept = $4, due_at = $5 WHERE room = $1 AND due_at = $2 AND seconds = $3`
	args := []any{l.Room, l.dueMS, l.seconds, found.Until, found.NextMS + l.seconds*1000}
	if len(found.Positions) == 0 {
		return s.db.Save(ctx, store.Exec(advance, args...))
	}
	return s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		stands, err := store.One(tx.Context(), s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM retention WHERE room = $1 AND seconds = $2)`, l.Room, l.seconds)
		if err != nil || !stands {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "retention.expire", Allowed: true, Details: map[string]string{"seconds": fmt.Sprint(l.seconds), "events": fmt.Sprint(len(found.Positions))}})
		tx.Write(advance, args...)
		return s.Rooms.Expire(tx, found.Positions)
	})
}
