package meeting

import (
	"maps"

	"parley/roomserver"
	"parley/spec"
)

// A guest sees nothing from before they joined. Nor does a newcomer to a sealed
// meeting, or to one that has moved here without its history.

// seesFrom reports whether the person that a membership event is about can read back to a seq.
func seesFrom(e *roomserver.Event, seq int64) bool {
	return !e.Room.IsGuest(e.Person.PersonID) && e.Room.SharedFrom != 0 && e.Room.SharedFrom <= seq
}

func arrive(e *roomserver.Event, c *control) error {
	c.floor = c.join(e.Person.PersonID)
	if !seesFrom(e, 1) {
		c.markOpening(e.Seq)
	}
	return nil
}

// markOpening notes the current item at an event that is the first which someone sees.
func (c *control) markOpening(seq int64) {
	if c.Item > 0 && len(c.Openings) < spec.MaxInvitees {
		openings := map[int64]int{seq: c.Item}
		maps.Copy(openings, c.Openings)
		c.Openings = openings
	}
}

// restate repeats a managed meeting's schedule and agenda. Only the chair's device can encrypt an agenda again.
func (s *Service) restate(e *roomserver.Event) error {
	c, err := s.controlOf(e)
	if err != nil || e.Room.Class != spec.Managed || seesFrom(e, c.Schedule.Seq()) {
		return err
	}
	host := e.AsWorkload("federation", string(e.ID)) // Neither the newcomer nor who let them in has said it.
	err = repeat(host, spec.MeetingSchedule, c.Schedule)
	if err == nil && c.Agenda != "" {
		err = repeat(host, spec.MeetingAgenda, c.Agenda)
	}
	e.Room, e.Extension = host.Room, host.Extension
	return err
}

func repeat(host *roomserver.Change, eventType spec.EventType, earlier spec.EventID) error {
	content, err := host.ContentOf(earlier)
	if content != nil {
		_, err = host.Enact(spec.Submission{Type: eventType, Content: content}, "Someone has joined who cannot read the earlier one.")
	}
	return err
}

// closeLostRound makes way for a new round, if the open one has expired or the chair came too late to see it.
func (s *Service) closeLostRound(e *roomserver.Event) error {
	c, err := s.controlOf(e)
	if err != nil || c.OpenRound == "" || e.Remote() {
		return err
	}
	round, err := e.VisibleEvent(c.OpenRound)
	switch unseen := spec.CodeOf(err) == spec.NotFound; {
	case err != nil && !unseen:
		return err
	case unseen && e.Person.PersonID == c.Chair, !unseen && round.Deleted():
		_, err = e.Enact(spec.Submission{Type: spec.RoundClose, Refs: spec.Refs{Target: c.OpenRound}}, "Another round opened.")
		return err
	}
	return nil
}
