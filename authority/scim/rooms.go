package scim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

const (
	changedID  = "directory"
	retryAfter = 30 * time.Second
	maxSeats   = 100 // in one command
)

// Groups lists the directory's groups for the owner of a room.
func (s *Service) Groups(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (list spec.GroupList, err error) {
	if _, err := s.Rooms.ViewTo(ctx, caller, in.Room, policy.FollowGroups); err != nil {
		return list, err
	}
	list.Groups, err = store.List(ctx, s.DB, func(row store.Row) (g spec.Group, err error) {
		err = row.Scan(&g.ID, &g.Name, &g.Members, &g.Linked)
		return g, err
	}, `
		SELECT id, name, (SELECT count(*) FROM scim_members WHERE group_id = g.id), EXISTS (SELECT 1 FROM scim_rooms WHERE room = $1 AND group_id = g.id)
		FROM scim_groups g ORDER BY folded_name`, in.Room)
	return list, err
}

// Link has a room follow a group.
func (s *Service) Link(ctx context.Context, caller *identity.Caller, in *spec.RoomGroup) (spec.Empty, error) {
	return s.relink(ctx, caller, in, "room.group_link", func(change *roomserver.Change) error {
		switch {
		case change.Room.Class != spec.Managed:
			return spec.Errorf(spec.ClassRefused, "an encrypted room cannot follow a group, since the directory could then let anyone read it; add its members yourself")
		case change.Room.Kind != spec.KindRoom || change.Remote():
			return spec.Errorf(spec.InvalidRequest, "only a room that this domain hosts can follow a group, and no DM or meeting")
		}
		change.Write(`INSERT INTO scim_rooms VALUES ($1, $2) ON CONFLICT DO NOTHING`, in.Room, in.Group)
		return nil
	})
}

// Unlink ends that.
func (s *Service) Unlink(ctx context.Context, caller *identity.Caller, in *spec.RoomGroup) (spec.Empty, error) {
	return s.relink(ctx, caller, in, "room.group_unlink", func(change *roomserver.Change) error {
		change.Write(`DELETE FROM scim_rooms WHERE room = $1 AND group_id = $2`, in.Room, in.Group)
		return nil
	})
}

func (s *Service) relink(ctx context.Context, caller *identity.Caller, in *spec.RoomGroup, action string, write func(*roomserver.Change) error) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		change, err := s.Rooms.ChangeAs(tx, caller, in.Room, policy.FollowGroups)
		if err != nil {
			return err
		}
		record, err := change.Authorize(policy.FollowGroups)
		if err != nil {
			return err
		}
		g, err := groups{s}.load(tx.Context(), in.Group)
		if errors.Is(err, store.ErrNoRows) {
			return spec.Errorf(spec.NotFound, "the directory has no such group")
		} else if err != nil {
			return err
		}
		record.Action, record.Details = action, map[string]string{"group": g.id, "name": g.name}
		tx.Record(record)
		tx.Changed(changedID)
		return write(change)
	})
}

// seat is someone whom a room's groups have gained or lost.
type seat struct {
	room     spec.RoomID
	person   spec.PersonID
	wanted   bool
	possible bool // in the state that the room is in
}

// A built-in account is never wanted: its address is an administrator's to choose, and so opens nothing.
const unsettledSeats = `
	WITH wanted AS (
		SELECT DISTINCT l.room, u.person FROM scim_rooms l
		JOIN scim_members m ON m.group_id = l.group_id JOIN scim_users u ON u.id = m.user_id
		JOIN provider_subjects v ON v.person = u.person JOIN people p ON p.id = u.person AND p.offboarded_at = 0)
	SELECT due.room, due.person, due.wanted, NOT due.wanted OR r.state = 'active' AND r.owner_domain = $1 FROM (
		SELECT room, person, FALSE AS wanted FROM (SELECT room, person FROM scim_seats EXCEPT SELECT room, person FROM wanted) lost
		UNION ALL SELECT room, person, TRUE FROM (SELECT room, person FROM wanted EXCEPT SELECT room, person FROM scim_seats) gained) due
	JOIN rooms r ON r.id = due.room AND r.state <> 'deleted'
	ORDER BY due.room, due.wanted`

// Notice is a ledger's observer.
func (s *Service) Notice(commit ledger.Commit) {
	waiting := s.waitingRooms()
	if commit.Foreign || slices.ContainsFunc(commit.Changed, func(id string) bool { return id == changedID || waiting[id] }) {
		s.filled.Store(false)
	}
}

func (s *Service) waitingRooms() map[string]bool {
	if rooms := s.waiting.Load(); rooms != nil {
		return *rooms
	}
	return nil
}

// FillRooms is a background step that has rooms follow their groups.
func (s *Service) FillRooms(ctx context.Context) (more bool, err error) {
	if s.filled.Swap(true) && (s.failure == nil || s.Ledger.Now().Before(s.retryAt)) {
		return false, s.failure
	}
	due, err := store.List(ctx, s.DB, func(row store.Row) (d seat, err error) {
		err = row.Scan(&d.room, &d.person, &d.wanted, &d.possible)
		return d, err
	}, unsettledSeats, s.Ledger.Domain().Name)
	waiting := map[string]bool{}
	due = slices.DeleteFunc(due, func(d seat) bool {
		if !d.possible {
			waiting[string(d.room)] = true
		}
		return !d.possible
	})
	for len(due) > 0 && ctx.Err() == nil {
		n := 1
		for n < min(len(due), maxSeats) && due[n].room == due[0].room {
			n++
		}
		failure := s.Ledger.Do(ctx, func(tx *ledger.Tx) error { return s.settle(tx, due[:n]) })
		if spec.CodeOf(failure) == spec.RoomFrozen {
			waiting[string(due[0].room)] = true
		} else { // One room's trouble must not hold up the rest.
			err = errors.Join(err, failure)
		}
		due = due[n:]
	}
	if !maps.Equal(waiting, s.waitingRooms()) {
		s.waiting.Store(&waiting)
		s.filled.Store(false) // One of them may have changed meanwhile.
	}
	s.failure, s.retryAt = err, s.Ledger.Now().Add(retryAfter)
	return false, err
}

// settle checks each seat of one room again, since they were listed outside the command.
func (s *Service) settle(tx *ledger.Tx, seats []seat) error {
	tx.Record(spec.AuditRecord{Action: "scim.fill_room", Allowed: true, Resource: string(seats[0].room)})
	change, err := s.Rooms.ChangeAsWorkload(tx, seats[0].room, "directory", roomserver.AuditParent(tx))
	for _, d := range seats {
		if err != nil {
			break
		}
		var seated, brought, inGroup bool
		err = s.DB.Each(tx.Context(), `
			SELECT EXISTS (SELECT 1 FROM scim_seats WHERE room = $1 AND person = $2), EXISTS (SELECT 1 FROM scim_seats WHERE room = $1 AND person = $2 AND brought),
				EXISTS (SELECT 1 FROM scim_users u JOIN scim_members m ON m.user_id = u.id JOIN scim_rooms l ON l.group_id = m.group_id WHERE u.person = $2 AND l.room = $1)`,
			[]any{d.room, d.person}, func(row store.Row) error { return row.Scan(&seated, &brought, &inGroup) })
		if err == nil && d.wanted && inGroup && !seated {
			err = bring(change, d)
		} else if err == nil && !d.wanted && seated {
			err = dismiss(change, d, brought)
		}
	}
	return err
}

// bring leaves alone a member, and someone who is banned.
func bring(change *roomserver.Change, d seat) error {
	member, err := change.Member(d.person)
	brought := member.Membership != spec.Joined && member.Membership != spec.Banned
	if err == nil && brought {
		_, err = change.Enact(spec.Submission{Type: spec.MemberAdd, Refs: spec.Refs{Subject: d.person}}, "They are in a group that the room follows.")
	}
	change.Write(`INSERT INTO scim_seats VALUES ($1, $2, $3)`, d.room, d.person, brought)
	return err
}

// dismiss leaves alone someone who was there before, or has been made an owner.
func dismiss(change *roomserver.Change, d seat, brought bool) error {
	change.Write(`DELETE FROM scim_seats WHERE room = $1 AND person = $2`, d.room, d.person)
	member, err := change.Member(d.person)
	if err != nil || !brought || member.Role == spec.RoleOwner {
		return err
	}
	return change.Remove(d.person, "They are no longer in a group that the room follows.")
}
