package meeting

import (
	"parley/roomserver"
	"parley/spec"
)

// extendRooms adds what the events of every room mean in a meeting.
func (s *Service) extendRooms() {
	extend := func(apply func(*roomserver.Event) error, types ...spec.EventType) {
		for _, name := range types {
			s.rooms.Extend(name, func(e *roomserver.Event) error {
				if e.Room.Kind != spec.KindMeeting {
					return nil
				}
				return apply(e)
			})
		}
	}
	extend(s.speak, spec.Message)
	extend(s.apply(arrive), spec.MemberJoin, spec.MemberAdd)
	extend(s.restate, spec.MemberJoin, spec.MemberAdd)
	extend(s.apply(changeHost), spec.TransferCommit, spec.RoomRecover)
	extend(s.apply(depart), spec.MemberLeave, spec.MemberRemove, spec.MemberBan)
	extend(s.keepChairInOffice, spec.MemberRole)
	extend(keepSettings, spec.RoomUpdate)
	extend(s.end, spec.RoomArchive)
}

// speak writes nothing unless the floor moves, so an open floor costs a message nothing.
func (s *Service) speak(e *roomserver.Event) error {
	c, err := s.controlOf(e)
	if err != nil {
		return err
	}
	holder := c.Holder
	if c.floor, err = c.speak(e.Person.PersonID); err == nil && c.Holder != holder {
		save(e.Change, c)
	}
	return err
}

var errChairNeeded = spec.Errorf(spec.Conflict, "that would leave the meeting without its chair; pass the chair on first")

func depart(e *roomserver.Event, c *control) error {
	if e.Person.PersonID == c.Chair && e.Caller != nil && e.Room.Members > 0 && e.Room.Writable(e.Now()) {
		return errChairNeeded
	}
	c.floor = c.leave(e.Person.PersonID)
	return nil
}

func (s *Service) keepChairInOffice(e *roomserver.Event) error {
	c, err := s.controlOf(e)
	if err == nil && e.Subject == c.Chair && e.Parsed.(*spec.RoleContent).Role == spec.RoleMember {
		return errChairNeeded
	}
	return err
}

func keepSettings(e *roomserver.Event) error {
	change := e.Parsed.(*spec.RoomChange)
	if *change != (spec.RoomChange{Name: change.Name, Topic: change.Topic}) {
		return spec.Errorf(spec.InvalidRequest, "only a meeting's name and topic can be updated; reschedule it to change its end")
	}
	return nil
}

// end closes what is still open, or a round's contributions would stay hidden for good.
func (s *Service) end(e *roomserver.Event) error {
	c, err := s.controlOf(e)
	closing := func(eventType spec.EventType, target spec.EventID) {
		if err == nil && target != "" {
			_, err = e.Enact(spec.Submission{Type: eventType, Refs: spec.Refs{Target: target}}, "The meeting ended.")
		}
	}
	closing(spec.RoundClose, c.OpenRound)
	for vote := range c.OpenVotes {
		closing(spec.VoteClose, vote)
	}
	return err
}
