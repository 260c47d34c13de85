package legal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// terms never change. To widen a hold, place another; to narrow it, also release this one.
type terms struct {
	roomserver.Hold
	Basis string `json:"basis"`
	// Answerable is the custodians, with each agent's owner in its place.
	Answerable []spec.PersonID `json:"answerable"`
}

type hold struct {
	terms
	id, matter                     string
	placedMS, releasedMS, lockedMS int64
}

const (
	holdQuery = `SELECT terms, id, matter, placed_at, released_at, locked_until FROM legal_holds `
	// allHolds names the active holds in the sequencer's cache.
	allHolds = "legal holds"
)

func scanHold(row store.Row) (*hold, error) {
	var h hold
	return &h, scanJSON(row, &h.terms, &h.id, &h.matter, &h.placedMS, &h.releasedMS, &h.lockedMS)
}

func (s *Service) activeHolds(tx *ledger.Tx) ([]roomserver.Hold, error) {
	return s.active.Get(tx, allHolds, func() ([]roomserver.Hold, error) {
		holds, err := store.List(tx.Context(), s.db, scanHold, holdQuery+`WHERE released_at = 0`)
		return activeOf(holds), err
	})
}

func (s *Service) describeHold(ctx context.Context, h *hold) (spec.Hold, error) {
	described := spec.Hold{
		HoldID: h.id, MatterID: h.matter, Basis: h.Basis, Period: h.Period,
		PlacedAt: spec.TimeOf(h.placedMS), ReleasedAt: spec.TimeOf(h.releasedMS), LockedUntil: spec.TimeOf(h.lockedMS),
	}
	for _, id := range h.Rooms {
		view, err := s.Rooms.ViewHeld(ctx, id, nil)
		if err != nil {
			return described, err
		}
		label, err := view.Label(ctx)
		if err != nil {
			return described, err
		}
		described.Rooms = append(described.Rooms, label)
	}
	profiles, err := s.Directory.Profiles(ctx, h.Custodians)
	for _, id := range h.Custodians {
		described.Custodians = append(described.Custodians, profiles[id])
	}
	return described, err
}

// criteria says in words what a hold covers.
func criteria(h spec.Hold) string {
	var targets []string
	for _, custodian := range h.Custodians {
		targets = append(targets, "what "+string(custodian.Address())+" could read")
	}
	for _, room := range h.Rooms {
		targets = append(targets, fmt.Sprintf("the room %s", room.RoomID))
	}
	return strings.Join(targets, ", ") + periodText(h.Period)
}

func (s *Service) resolve(ctx context.Context, caller *identity.Caller, in *spec.NewHold) (t terms, err error) {
	t.Basis = cmp.Or(strings.TrimSpace(in.Basis), "The legal role of @"+caller.Person.Handle)
	t.Period, t.Rooms = in.Period, slices.Compact(slices.Sorted(slices.Values(in.Rooms)))
	if targets := len(in.Custodians) + len(in.Rooms); targets == 0 || targets > spec.MaxHoldTargets {
		return t, spec.Errorf(spec.InvalidRequest, "a hold names from 1 to %d custodians and rooms", spec.MaxHoldTargets)
	}
	if err := cmp.Or(spec.CheckKey(in.Key), spec.CheckLine("the basis", t.Basis, spec.MaxBasisRunes), checkPeriod(in.Period)); err != nil {
		return t, err
	}
	if i := slices.IndexFunc(t.Rooms, func(id spec.RoomID) bool { return !spec.IsRoomID(string(id)) }); i >= 0 {
		return t, spec.Errorf(spec.InvalidRequest, "%.80q is not a room's ID", t.Rooms[i])
	}
	for _, name := range in.Custodians {
		custodian, err := s.Directory.Find(ctx, strings.TrimSpace(name))
		if errors.Is(err, identity.ErrNoSuchPerson) {
			return t, spec.Errorf(spec.NotFound, "this domain knows nobody called %.80q; no hold was placed", name)
		} else if err != nil {
			return t, err
		}
		owner, err := s.Directory.Find(ctx, string(custodian.Address().Owner()))
		if err != nil {
			return t, err
		}
		if owner.PersonID == caller.Person.ID {
			return t, spec.Errorf(spec.Conflict, "you cannot be a custodian of your own matter; have someone else with the legal role place this hold")
		}
		if !slices.Contains(t.Custodians, custodian.PersonID) {
			t.Custodians, t.Answerable = append(t.Custodians, custodian.PersonID), append(t.Answerable, owner.PersonID)
		}
	}
	return t, nil
}

var placing = policy.Question{Action: policy.PlaceHold}

// PlaceHold places a hold. It waits for no approval: from its commit on, the purge spares what it covers.
func (s *Service) PlaceHold(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.NewHold]) (placed spec.Hold, err error) {
	if err := s.Directory.Check(ctx, caller, placing); err != nil { // First, so that no refusal says who exists.
		return placed, err
	}
	wanted := &hold{id: "l_" + spec.RandomName()}
	if wanted.terms, err = s.resolve(ctx, caller, &in.Body); err != nil {
		return placed, err
	}
	described, err := s.describeHold(ctx, wanted)
	if err != nil {
		return placed, err
	}
	once, text := ledger.OnceKey(string(caller.Person.ID), "hold", in.Body.Key), spec.MustEncode(wanted.terms)
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, placing)
		if err != nil {
			return err
		}
		m, err := s.openMatter(tx, caller, strings.TrimSpace(in.Body.Matter))
		if err != nil {
			return err
		}
		if earlier, err := store.One(tx.Context(), s.db, scanHold, holdQuery+`WHERE once = $1`, once); !errors.Is(err, store.ErrNoRows) {
			if err == nil && (earlier.matter != m.MatterID || !slices.Equal(spec.MustEncode(earlier.terms), text)) {
				return spec.Errorf(spec.IdempotencyConflict, "the key was used for another hold")
			}
			return err
		}
		position := s.newAct(record, "legal.hold.place", m.MatterID, map[string]string{"basis": wanted.Basis, "covers": criteria(described)}).record(tx, wanted.id)
		tx.Write(`INSERT INTO legal_holds VALUES ($1, $2, $3, $4, $5, $6, 0, 0)`, position, wanted.id, m.MatterID, once, []byte(text), tx.Now().UnixMilli())
		tx.Changed(allHolds)
		return nil
	})
	return s.holdAfter(ctx, err, `WHERE once = $1`, once)
}

func (s *Service) openMatter(tx *ledger.Tx, caller *identity.Caller, name string) (*matter, error) {
	m, err := s.findMatter(tx.Context(), caller, named(name))
	if !errors.Is(err, errNoSuchMatter) {
		return m, err
	}
	m = &matter{Matter: spec.Matter{MatterID: "c_" + spec.RandomName()}}
	if err := spec.CheckName("the matter's name", name); err != nil {
		return nil, err
	}
	tx.Write(`INSERT INTO legal_matters VALUES ($1, $2, $3)`, m.MatterID, name, tx.Now().UnixMilli())
	return m, nil
}

// holdAfter returns a hold as a command that ended with err left it.
func (s *Service) holdAfter(ctx context.Context, err error, where string, key any) (spec.Hold, error) {
	var h *hold
	if err == nil {
		h, err = store.One(ctx, s.db, scanHold, holdQuery+where, key)
	}
	if err != nil {
		return spec.Hold{}, err
	}
	return s.describeHold(ctx, h)
}

// ReleaseHold ends one hold. The purge then erases what was deleted under it, and that no other covers.
func (s *Service) ReleaseHold(ctx context.Context, caller *identity.Caller, in *spec.HoldRelease) (spec.Hold, error) {
	reason, isIt := strings.TrimSpace(in.Body.Reason), func(h *hold) bool { return h.id == in.ID }
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		record, err := s.Directory.Authorize(tx, caller, policy.Question{Action: policy.ReleaseHold})
		if err != nil {
			return plan, err
		}
		m, err := s.findMatter(tx.Context(), caller, func(m *matter) bool { return slices.ContainsFunc(m.holds, isIt) })
		if errors.Is(err, errNoSuchMatter) {
			return plan, spec.Errorf(spec.NotFound, "there is no hold with this ID")
		} else if err != nil {
			return plan, err
		}
		switch h := m.holds[slices.IndexFunc(m.holds, isIt)]; {
		case h.releasedMS != 0:
			return plan, spec.Errorf(spec.NoChange, "the hold is released already")
		case h.lockedMS > tx.Now().UnixMilli():
			return plan, spec.Errorf(spec.Conflict, "an administrator filled the legal role while it was vacant, so this hold stays until %s", spec.TimeOf(h.lockedMS).Format(time.RFC3339))
		case reason == "":
			return plan, spec.Errorf(spec.InvalidRequest, "a release needs a reason")
		}
		release := s.newAct(record, "legal.hold.release", m.MatterID, map[string]string{"hold": in.ID, "reason": reason})
		return approval.Plan{
			Record:  release.AuditRecord,
			Summary: fmt.Sprintf("Release the hold %s of %q (%s). What was deleted under it, and no other hold covers, is erased for good.", in.ID, m.Name, reason),
			Apply: func() error {
				release.note(tx, in.ID)
				tx.Write(`UPDATE legal_holds SET released_at = $2 WHERE id = $1`, in.ID, tx.Now().UnixMilli())
				tx.Changed(allHolds)
				s.Rooms.Reconsider(tx)
				return nil
			},
		}, spec.CheckLine("the reason", reason, spec.MaxBasisRunes)
	})
	return s.holdAfter(ctx, err, `WHERE id = $1`, in.ID)
}
