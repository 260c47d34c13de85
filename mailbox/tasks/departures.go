package tasks

import (
	"slices"

	"parley/authority"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// What becomes of a task when a party, its room or its own events go.

const review = `UPDATE task_branches SET due_at = 1 WHERE waiting_on <> '' AND queued = 0`

// followRooms has tasks looked at again when their rooms change. It only marks them, so that a revocation never waits for one.
func (s *Service) followRooms() {
	for _, departure := range []spec.EventType{spec.MemberLeave, spec.MemberRemove, spec.MemberBan} {
		s.Rooms.Extend(departure, func(e *roomserver.Event) error {
			e.Write(review+` AND room = $1 AND $2 IN (recipient_owner, assigner_owner)`, e.Room.Number, e.Person.Address().Owner())
			return nil
		})
	}
	reviewRoom := func(e *roomserver.Event) error {
		e.Write(review+` AND (room = $1 OR state = 'conflict_pending')`, e.Room.Number)
		return nil
	}
	for _, upheaval := range []spec.EventType{spec.RoomDelete, spec.TransferCommit, spec.RoomRecover} {
		s.Rooms.Extend(upheaval, reviewRoom)
		s.Rooms.ExtendMirror(upheaval, reviewRoom)
	}
	s.Rooms.Precede(spec.MessageDelete, s.checkDeletion)
	s.Rooms.OnExpire(s.expire)
	s.Rooms.OnErase(func(tx *ledger.Tx, room, first, last int64) {
		for _, table := range []string{"task_branches", "task_runs", "task_files"} {
			tx.Write(`DELETE FROM `+table+` WHERE room = $1 AND seq BETWEEN $2 AND $3`, room, first, last)
		}
	})
}

// expire ends what rested on the unfinished tasks that retention hides. It does not wait for the purge, which a hold would stay.
func (s *Service) expire(tx *ledger.Tx, room int64, seqs []int64) error {
	const hidden = ` FROM task_branches b WHERE b.room = $1 AND b.seq = ANY($2) AND ` + unfinished
	ids, err := store.List(tx.Context(), s.db, store.Value[string], `SELECT DISTINCT b.task`+hidden, room, seqs)
	if len(ids) == 0 {
		return err
	}
	for _, id := range ids {
		authority.EndAbout(tx, spec.EndExpired, id)
	}
	tx.Write(review+` AND state = 'conflict_pending' AND recipient_owner IN (SELECT b.recipient_owner`+hidden+` AND b.claims)`, room, seqs)
	tx.Write(`UPDATE task_branches SET waiting_on = '', claims = FALSE, due_at = 0 WHERE room = $1 AND seq = ANY($2)`, room, seqs)
	return nil
}

// Depart has the tasks of agents looked at again, within the command that ends their access. They may be in no room to leave.
func (s *Service) Depart(tx *ledger.Tx, members ...spec.PersonID) error {
	for _, id := range members {
		if !id.IsAgent() {
			continue
		}
		agent, err := s.Directory.Find(tx.Context(), string(id))
		if err != nil {
			return err
		}
		tx.Write(review+` AND recipient_owner = $1 AND recipient = $2`, agent.Address().Owner(), agent.Address())
	}
	return nil
}

// checkDeletion keeps work that is under way from vanishing with no word of how it ended.
func (s *Service) checkDeletion(e *roomserver.Event) error {
	if e.TargetEvent.Type != spec.TaskAssign || e.TargetEvent.Deleted() {
		return nil
	}
	t, err := s.docketOf(e.Tx).load(e.Change, e.TargetEvent)
	if err == nil && slices.ContainsFunc(t.branches, func(b delivery.Branch) bool { return !b.State().Final() }) {
		return spec.Errorf(spec.Conflict, "the task is not finished; it can be deleted once it is, or has been canceled")
	}
	return err
}

// absence says why someone cannot take part in a task, or nothing if they can.
func (d *docket) absence(t *task, who spec.Address) (string, error) {
	ctx, room := d.tx.Context(), &t.change.Room
	member := func(who spec.Address) (rules.Member, error) {
		id, err := d.idOf(ctx, who)
		if err != nil {
			return rules.Member{}, err
		}
		return t.change.Member(id)
	}
	owner, err := member(who.Owner())
	sees := slices.ContainsFunc(owner.Visible(), func(stay rules.Interval) bool { return stay.From <= t.assign.Seq && t.assign.Seq <= stay.Until })
	switch awaited := owner.Membership == spec.Invited && room.Kind == spec.KindDM; {
	case err != nil && spec.CodeOf(err) != spec.NotFound:
		return "", err
	case owner.Membership != spec.Joined && !awaited:
		return string(who.Owner()) + " is not in the room", nil
	case !sees && !awaited:
		return string(who.Owner()) + " joined the room after the task was assigned", nil
	case !who.IsAgent():
		return "", nil
	}
	if err := d.checkEnrolled(ctx, owner.Person, who); spec.CodeOf(err) == spec.NotFound {
		return "there is no such agent", nil
	} else if err != nil {
		return "", err
	}
	agent, err := member(who)
	switch {
	case agent.Membership == spec.Banned:
		return "the agent is banned from the room", err
	case agent.Membership != spec.Joined && room.ID.Encrypted():
		return "the room is encrypted, and the agent is not in it", err
	}
	return "", err
}
