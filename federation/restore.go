package federation

import (
	"context"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// A restored domain may have forgotten events that partners hold, and even that a room has moved.
// So its shared rooms are frozen until each partner in them has said how they stand.

// RestoreSchema creates the tables of what a restore still waits for.
var RestoreSchema = store.Migration{Name: "reckoning/1", SQL: `
CREATE TABLE unconfirmed_rooms (room TEXT PRIMARY KEY);
CREATE TABLE reckoned_peers (domain TEXT PRIMARY KEY);`}

func recordRestore(change *roomserver.Change, action, reason string) {
	change.Record(spec.AuditRecord{Action: action, Allowed: true, Resource: string(change.Room.ID), Reason: reason})
	change.Because()
}

// Freeze is the first step of a restore. It can be repeated.
func (s *Service) Freeze(ctx context.Context) error {
	shared, err := store.List(ctx, s.db, store.Value[spec.RoomID],
		`SELECT id FROM rooms WHERE state <> 'deleted' AND (owner_domain <> $1 OR id IN (SELECT room FROM shares))`, s.domain)
	if err != nil {
		return err
	}
	for _, room := range shared {
		err := s.changeRoom(ctx, room, func(change *roomserver.Change) error {
			if room := &change.Room; len(room.Partners(s.domain)) > 0 && (room.Standing == "" || room.Standing == spec.Moving) {
				recordRestore(change, "room.freeze", "The domain was restored.")
				room.Unconfirmed = true
				change.Save()
				change.Write(`INSERT INTO unconfirmed_rooms VALUES ($1) ON CONFLICT DO NOTHING`, room.ID)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// Each of these may have been acted on since, and must not be a second time.
	return s.db.Commit(ctx, store.Exec(`DELETE FROM reckoned_peers`),
		store.Exec(`DELETE FROM motions`), store.Exec(`DELETE FROM acceptances`), store.Exec(`DELETE FROM transfer_answers`))
}

func (s *Service) changeRoom(ctx context.Context, room spec.RoomID, do func(*roomserver.Change) error) error {
	defer s.Mailbox.Hint(room, "")
	return s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		change, err := s.Rooms.ChangeAsRelay(tx, room)
		if err != nil || change == nil || change.Room.State == spec.Deleted {
			return err
		}
		return do(change)
	})
}

// Unseat takes agents and guests out of every room that is not frozen, since a restore has ended their grants.
func (s *Service) Unseat(ctx context.Context) error {
	rooms, err := store.List(ctx, s.db, store.Value[spec.RoomID], `
		SELECT DISTINCT r.id FROM members m JOIN people p ON p.id = m.person JOIN rooms r ON r.number = m.room
		WHERE m.membership IN ('joined', 'invited', 'waiting') AND (p.owner <> '' OR p.home <> '')`)
	for i := 0; err == nil && i < len(rooms); i++ {
		err = s.changeRoom(ctx, rooms[i], func(change *roomserver.Change) error {
			if change.Room.Unconfirmed {
				return nil
			}
			recordRestore(change, "room.unseat", "The domain was restored.")
			return s.unseat(change)
		})
	}
	return err
}

// unseat also takes out whoever was offboarded while the room was frozen. In a copy, it is for this domain's own.
func (s *Service) unseat(change *roomserver.Change) error {
	if change.Remote() && change.Room.Standing != "" {
		return nil
	}
	roster, err := change.Roster()
	if err != nil {
		return err
	}
	_, barred, err := s.standings(change.Tx, roster)
	for _, member := range roster {
		id, own := member.Person, spec.DomainOf(member.Person) == s.domain
		if err == nil && (own && (id.IsAgent() || barred[id]) || !own && !change.Remote()) {
			err = change.RemoveAfterRestore(id)
		}
	}
	return err
}

// thawConfirmed lets the frozen rooms go on that wait for no partner.
func (s *Service) thawConfirmed(ctx context.Context, waiting map[string]bool) error {
	frozen, err := store.List(ctx, s.db, store.Value[spec.RoomID], `SELECT room FROM unconfirmed_rooms`)
	for i := 0; err == nil && i < len(frozen); i++ {
		err = s.changeRoom(ctx, frozen[i], func(change *roomserver.Change) error {
			confirmers := []string{change.Room.OwnerDomain}
			if !change.Remote() {
				confirmers = change.Room.Partners(s.domain)
			}
			for _, partner := range confirmers {
				if waiting[partner] {
					return nil
				}
			}
			recordRestore(change, "room.thaw", "Each partner has answered since the restore, or is given up.")
			return s.release(change)
		})
	}
	return err
}

// release ends a room's freeze, and with it any transfer that was under way.
func (s *Service) release(change *roomserver.Change) error {
	room := &change.Room
	change.Write(`DELETE FROM unconfirmed_rooms WHERE room = $1`, room.ID)
	if room.Unconfirmed = false; change.Remote() {
		room.Transfer = rules.Transfer{}
	} else if room.Transfer.Phase != "" {
		if err := s.abort(change, room.Transfer.ID, s.domain+" was restored from a backup"); err != nil {
			return err
		}
	}
	change.Save()
	return s.unseat(change)
}
