package meeting

import (
	"maps"

	"parley/roomserver"
	"parley/spec"
)

// rule decides an event against a copy of the control state, and edits the copy.
type rule func(e *roomserver.Event, c *control) error

func (s *Service) registerTypes() {
	var (
		note    = roomserver.Content(checkNote)
		aRound  = []spec.EventType{spec.RoundOpen}
		aVote   = []spec.EventType{spec.VoteOpen}
		advance = roomserver.Content(func(*spec.AdvanceContent) error { return nil })
		ballot  = roomserver.Content(func(*spec.BallotContent) error { return nil })
		mode    = roomserver.Content(func(c *spec.FloorContent) error {
			return roomserver.OneOf("mode", c.Mode, spec.FloorOpen, spec.FloorRoundRobin, spec.FloorChaired)
		})
	)
	s.rooms.Register([]roomserver.EventType{
		{Name: spec.MeetingSchedule, Parse: roomserver.Content(checkSchedule), Apply: s.apply(recorded(schedule))},
		{Name: spec.MeetingAgenda, Parse: roomserver.Content((*spec.AgendaContent).Check), Apply: s.apply(recorded(replaceAgenda))},
		{Name: spec.MeetingChair, Subject: roomserver.Always, Apply: s.apply(passChair)},
		{Name: spec.MeetingAdvance, Parse: advance, Apply: s.apply(recorded(advanceAgenda))},
		{Name: spec.MeetingDecision, Parse: note, Apply: s.apply(recorded(nil))},
		{Name: spec.MeetingActionItem, Parse: roomserver.Content(checkActionItem), Subject: roomserver.Optional, Apply: s.apply(recorded(nil))},

		{Name: spec.FloorSetMode, Parse: mode, Apply: s.apply(setMode)},
		{Name: spec.FloorRequest, Apply: s.apply(onFloor(floor.request))},
		{Name: spec.FloorRelease, Apply: s.apply(onFloor(floor.release))},
		{Name: spec.FloorGrant, Subject: roomserver.Always, Apply: s.apply(onFloor(floor.grant))},

		{Name: spec.RoundOpen, Parse: note, Prepare: s.closeLostRound, Apply: s.apply(recorded(openRound))},
		{Name: spec.RoundContribution, Parse: note, Targets: aRound, Withheld: true, Stamped: true, Apply: s.apply(shared(contribute))},
		{Name: spec.RoundClose, Targets: aRound, Reread: true, Apply: s.apply(closeRound), Mirror: reveal},

		{Name: spec.VoteOpen, Parse: roomserver.Content(checkVote), Apply: s.apply(recorded(openVote))},
		{Name: spec.VoteCast, Parse: ballot, Targets: aVote, Apply: s.apply(shared(castBallot))},
		{Name: spec.VoteClose, Targets: aVote, Apply: s.apply(closeVote)},
	}...)
}

func (s *Service) apply(decide rule) func(*roomserver.Event) error {
	return func(e *roomserver.Event) error {
		if e.Room.Kind != spec.KindMeeting {
			return spec.Errorf(spec.InvalidRequest, "%s is for meetings, and this room is not one", e.Type)
		}
		c, err := s.controlOf(e)
		if err != nil {
			return err
		}
		if err := decide(e, &c); err != nil {
			return err
		}
		save(e.Change, c)
		return nil
	}
}

// minutedBytes is about what an event adds to each reading of the meeting.
func minutedBytes(e *roomserver.Event) int { return len(e.Payload()) + 1024 }

var errMinutesFull = spec.Errorf(spec.TooLarge, "the meeting's minutes are full; schedule another")

// recorded bounds what the chair puts in the minutes.
func recorded(then rule) rule {
	return func(e *roomserver.Event, c *control) error {
		if c.Recorded += minutedBytes(e); c.Recorded > spec.MaxMinutedBytes {
			return errMinutesFull
		}
		if then == nil {
			return nil
		}
		return then(e, c)
	}
}

// shared bounds what participants put there, so that none can crowd out another, or the chair.
func shared(then rule) rule {
	return func(e *roomserver.Event, c *control) error {
		person := e.Person.PersonID
		shares := map[spec.PersonID]int{}
		maps.Copy(shares, c.Shares)
		shares[person] += minutedBytes(e)
		if c.Shares, c.Shared = shares, c.Shared+minutedBytes(e); shares[person] > spec.MaxMinutedShare {
			return spec.Errorf(spec.TooLarge, "you have used your share of this meeting's contributions and ballots")
		} else if c.Shared > spec.MaxMinutedBytes {
			return errMinutesFull
		}
		return then(e, c)
	}
}

func onFloor(step func(floor, spec.PersonID) (floor, error)) rule {
	return func(e *roomserver.Event, c *control) (err error) {
		c.floor, err = step(c.floor, e.Person.PersonID)
		return err
	}
}

func schedule(e *roomserver.Event, c *control) error {
	if c.Chair == "" { // The first schedule comes with the room, from its creator.
		c.floor = floor{Chair: e.Person.PersonID, Mode: spec.FloorOpen}.join(e.Person.PersonID)
	}
	asked := e.Parsed.(*spec.Schedule)
	if c.Schedule, c.Start, c.End = e.ID, asked.Start, asked.End; e.Room.Class == spec.Managed {
		c.setAgenda("", len(asked.Agenda))
	} else if len(asked.Agenda) > 0 {
		return spec.ErrAgendaInClear
	}
	return e.SetExpiry(asked.End)
}

func replaceAgenda(e *roomserver.Event, c *control) error {
	c.setAgenda(e.ID, itemsOf(e))
	return nil
}

func (c *control) setAgenda(event spec.EventID, items int) {
	c.Agenda, c.Items, c.Item = event, items, min(c.Item, items)
}

// passChair also makes the new chair a moderator, which is what policy lets chair.
func passChair(e *roomserver.Event, c *control) error {
	member, err := e.Member(e.Subject)
	switch {
	case err != nil:
		return err
	case member.Membership != spec.Joined:
		return spec.Errorf(spec.Conflict, "only someone in the meeting can chair it")
	case c.Chair == e.Subject:
		return spec.Errorf(spec.NoChange, "they chair the meeting already")
	}
	if c.Chair = e.Subject; member.Role == spec.RoleMember {
		_, err = e.Enact(spec.Submission{
			Type: spec.MemberRole, Refs: spec.Refs{Subject: e.Subject}, Content: spec.MustEncode(spec.RoleContent{Role: spec.RoleModerator}),
		}, "The person became the chair.")
	}
	return err
}

func advanceAgenda(e *roomserver.Event, c *control) error {
	switch item := e.Parsed.(*spec.AdvanceContent).Item; {
	case item < 1 || item > c.Items:
		return spec.Errorf(spec.InvalidRequest, "the agenda has %d items, so there is no item %d", c.Items, item)
	case item == c.Item:
		return spec.Errorf(spec.NoChange, "the meeting is at that item already")
	default:
		c.Item = item
		return nil
	}
}

func setMode(e *roomserver.Event, c *control) (err error) {
	c.floor, err = c.setMode(e.Parsed.(*spec.FloorContent).Mode)
	return err
}

func openRound(e *roomserver.Event, c *control) error {
	if c.OpenRound != "" {
		return spec.Errorf(spec.Conflict, "a round is open already; close it first")
	}
	c.OpenRound = e.ID
	return nil
}

func contribute(e *roomserver.Event, c *control) error {
	if e.Target != c.OpenRound {
		return spec.Errorf(spec.Conflict, "the round is closed")
	}
	return nil
}

func closeRound(e *roomserver.Event, c *control) error {
	if e.Target != c.OpenRound {
		return spec.Errorf(spec.NoChange, "the round is closed already")
	}
	c.OpenRound = ""
	return reveal(e)
}

func reveal(e *roomserver.Event) error {
	e.Reveal(e.Target.Seq())
	return nil
}

func openVote(e *roomserver.Event, c *control) error {
	if len(c.OpenVotes) >= spec.MaxListItems {
		return spec.Errorf(spec.TooLarge, "%d votes are open; close one first", spec.MaxListItems)
	}
	if itemsOf(e) < 2 {
		return spec.Errorf(spec.InvalidRequest, "a vote needs at least two options")
	}
	open := map[spec.EventID]int{e.ID: itemsOf(e)}
	maps.Copy(open, c.OpenVotes)
	c.OpenVotes = open
	return nil
}

func castBallot(e *roomserver.Event, c *control) error {
	options, open := c.OpenVotes[e.Target]
	if !open {
		return spec.Errorf(spec.Conflict, "the vote is closed")
	}
	if option := e.Parsed.(*spec.BallotContent).Option; option < 1 || option > options {
		return spec.Errorf(spec.InvalidRequest, "the vote has %d options, so there is no option %d", options, option)
	}
	return nil
}

func closeVote(e *roomserver.Event, c *control) error {
	if _, open := c.OpenVotes[e.Target]; !open {
		return spec.Errorf(spec.NoChange, "the vote is closed already")
	}
	c.OpenVotes = maps.Clone(c.OpenVotes)
	delete(c.OpenVotes, e.Target)
	return nil
}
