package roomserver

import (
	"context"
	"time"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/spec"
)

// Someone who is removed sees who did it, and nothing else. So the actor's name is what tells of a restore.
const restoreWorkload = "restore"

// lossToldFor is how long a guest is told of a room that a restore took from them.
const lossToldFor = 14 * 24 * time.Hour

// RemoveAfterRestore is [Change.Remove] for someone whose access a restore has ended.
func (c *Change) RemoveAfterRestore(person spec.PersonID) error {
	defer func(actor spec.Actor) { c.actor = actor }(c.actor)
	c.actor.Workload = restoreWorkload
	return c.Remove(person, "Their access ended when "+c.service.domain()+" was restored from a backup.")
}

// Lost lists the rooms that the caller was lately put out of by a restore of their host, oldest first.
func (s *Service) Lost(ctx context.Context, caller *identity.Caller) (lost []spec.LostRoom, err error) {
	removals, err := store.List(ctx, s.db, scanStored, selectEnvelopes+`WHERE position IN (
		SELECT (SELECT position FROM log WHERE room = m.room AND seq = m.notice_seq AND type = $2 AND time > $3)
		FROM members m WHERE m.person = $1 AND m.membership = 'none') ORDER BY position`,
		caller.Member.PersonID, spec.MemberRemove, s.ledger.Now().Add(-lossToldFor).UnixMilli())
	for _, removal := range removals {
		if removal.Actor.Workload == restoreWorkload && removal.Subject == caller.Member.PersonID {
			lost = append(lost, spec.LostRoom{RoomID: removal.Envelope.Room, Host: removal.Domain, Time: spec.TimeOf(removal.loggedMS)})
		}
	}
	return lost, err
}
