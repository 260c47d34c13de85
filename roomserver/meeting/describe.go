package meeting

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/roomserver"
	"parley/spec"
)

var minutedTypes = []spec.EventType{
	spec.MeetingSchedule, spec.MeetingAgenda, spec.MeetingAdvance, spec.MeetingDecision, spec.MeetingActionItem,
	spec.RoundOpen, spec.RoundContribution, spec.RoundClose, spec.VoteOpen, spec.VoteCast, spec.VoteClose,
	spec.MemberJoin, spec.MemberAdd, spec.RoomCreate, spec.TransferCommit, spec.RoomRecover,
}

// record is a meeting as its events tell it to one reader.
type record struct {
	// expired is the rounds and votes that retention has taken, with which all that refers to them goes.
	expired []spec.EventID

	spec.Meeting
	attendees []spec.Profile
	// revision counts reschedulings, as a calendar needs.
	revision int
	stamp    time.Time
}

// Describe returns a meeting's current state.
func (s *Service) Describe(ctx context.Context, caller *identity.Caller, in *spec.InRoom) (spec.Meeting, error) {
	r, err := s.read(ctx, caller, in.Room)
	return r.Meeting, err
}

func (s *Service) read(ctx context.Context, caller *identity.Caller, room spec.RoomID) (r record, err error) {
	view, err := s.rooms.View(ctx, caller, room)
	if err != nil {
		return r, err
	}
	if view.Room.Kind != spec.KindMeeting {
		return r, spec.Errorf(spec.NotFound, "the room is not a meeting")
	}
	stored, err := view.OfTypes(ctx, 1, view.AsOf, minutedTypes...)
	if err != nil {
		return r, err
	}
	events, err := view.Present(ctx, stored)
	if err != nil {
		return r, err
	}
	c, err := s.loadControl(ctx, view.Room.Number)
	if err != nil {
		return r, err
	}
	r.RoomID, r.Name, r.Ended = room, view.Room.Name, !view.Room.Writable(s.ledger.Now())
	if err := r.fold(events, &c); err != nil {
		return r, err
	}
	if slices.ContainsFunc(stored, func(event *roomserver.Stored) bool { return event.Seq == c.Agenda.Seq() && event.Deleted() }) {
		r.Agenda = nil // Retention has taken it.
	} else if room.Encrypted() { // Someone who has just come has not been shown its event.
		r.Agenda = blankList(c.Agenda, c.Items)
	}
	token, err := lobbyToken(view)
	if err != nil {
		return r, err
	}
	if !view.Room.IsGuest(caller.Person.ID) { // A guest cannot bring anyone to the lobby.
		r.Link = s.origin + "/meet/" + string(room) + "#" + token
	}
	return r, s.addPeople(ctx, view, &c, &r)
}

func (s *Service) addPeople(ctx context.Context, view *roomserver.View, c *control, meeting *record) error {
	people := append([]spec.PersonID{c.Chair, c.Holder}, c.Hands...)
	if !meeting.Since.IsZero() {
		people = append(people, c.Turns...)
	}
	profiles, err := s.directory.Profiles(ctx, people)
	if err != nil {
		return err
	}
	if !meeting.Since.IsZero() { // The reader did not see those come who were there before.
		earlier := make([]spec.Profile, 0, len(c.Turns))
		for _, person := range c.Turns {
			if !slices.ContainsFunc(meeting.attendees, func(other spec.Profile) bool { return other.PersonID == person }) {
				earlier = append(earlier, profiles[person])
			}
		}
		meeting.attendees = append(earlier, meeting.attendees...)
	}
	meeting.Chair, meeting.Floor.Mode, meeting.Item = profiles[c.Chair], c.Mode, min(c.Item, len(meeting.Agenda))
	if holder, ok := profiles[c.Holder]; ok {
		meeting.Floor.Holder = &holder
	}
	for _, person := range c.Hands {
		meeting.Floor.Hands = append(meeting.Floor.Hands, profiles[person])
	}
	waiting, err := view.Waiting(ctx)
	for _, member := range waiting {
		meeting.Lobby = append(meeting.Lobby, member.Profile)
	}
	return err
}

// fold takes from the control state what a reader who came late has no event for.
func (r *record) fold(events []spec.Event, c *control) error {
	if len(events) > 0 && events[0].Type != spec.RoomCreate {
		r.Since = events[0].Time
		r.reschedule(spec.Schedule{Start: c.Start, End: c.End}, r.Since)
	}
	for i := range events {
		if item, ok := c.Openings[events[i].Seq]; ok {
			r.Item = item
		}
		if err := r.add(&events[i]); err != nil {
			return err
		}
	}
	return nil
}

// add folds one event into the record.
func (r *record) add(event *spec.Event) (err error) {
	decode := func(into any) { err = json.Unmarshal(event.Content, into) }
	sender := spec.Profile{PersonID: event.Sender.PersonID, Handle: event.Sender.Handle, Name: event.Sender.Name}
	if event.Deleted {
		if event.Type == spec.RoundOpen || event.Type == spec.VoteOpen {
			r.expired = append(r.expired, event.EventID)
		}
		return nil
	}
	if r.RoomID.Encrypted() {
		if err := blankOut(event); err != nil {
			return err
		}
	}
	if event.Quarantined && event.Content == nil || slices.Contains(r.expired, event.Target) {
		return nil
	}
	switch event.Type {
	case spec.RoomCreate, spec.MemberJoin, spec.MemberAdd:
		if person := *cmp.Or(event.SubjectProfile, &sender); !slices.Contains(r.attendees, person) {
			r.attendees = append(r.attendees, person)
		}
	case spec.MeetingSchedule:
		var schedule spec.Schedule
		if decode(&schedule); r.RoomID.Encrypted() { // It has no agenda, and so leaves the item too.
			r.Start, r.End, r.revision, r.stamp = schedule.Start, schedule.End, r.revision+1, event.Time
		} else {
			r.reschedule(schedule, event.Time)
		}
	case spec.MeetingAgenda:
		var replaced spec.AgendaContent
		decode(&replaced)
		r.reschedule(spec.Schedule{Start: r.Start, End: r.End, Agenda: replaced.Agenda}, event.Time)
	case spec.MeetingAdvance:
		var advance spec.AdvanceContent
		decode(&advance)
		r.Item = advance.Item
	case spec.MeetingDecision:
		r.Decisions = append(r.Decisions, spec.Decision{EventID: event.EventID, Item: r.Item, Body: event.Body()})
	case spec.MeetingActionItem:
		item := spec.ActionItem{EventID: event.EventID, Item: r.Item, Assignee: event.SubjectProfile}
		decode(&item.ActionItemContent)
		r.ActionItems = append(r.ActionItems, item)
	case spec.RoundOpen:
		r.Rounds = append(r.Rounds, spec.Round{EventID: event.EventID, Item: r.Item, Prompt: event.Body(), Open: true})
	case spec.RoundContribution, spec.RoundClose:
		if len(r.Rounds) > 0 { // Only the latest round can be open.
			addToRound(&r.Rounds[len(r.Rounds)-1], event)
		}
	case spec.VoteOpen:
		var asked spec.VoteContent
		decode(&asked)
		vote := spec.Vote{EventID: event.EventID, Item: r.Item, Question: asked.Question, Open: true}
		for _, option := range asked.Options {
			vote.Options = append(vote.Options, spec.VoteOption{Text: option})
		}
		r.Votes = append(r.Votes, vote)
	case spec.VoteCast:
		var ballot spec.BallotContent
		decode(&ballot)
		count(r.vote(event.Target), sender, ballot.Option)
	case spec.VoteClose:
		r.vote(event.Target).Open = false
	}
	return err
}

func (r *record) reschedule(schedule spec.Schedule, at time.Time) {
	r.Schedule, r.Item, r.revision, r.stamp = schedule, min(r.Item, len(schedule.Agenda)), r.revision+1, at
}

func addToRound(round *spec.Round, event *spec.Event) {
	if event.Type == spec.RoundClose {
		round.Open = false
		return
	}
	if round.Count++; !event.Withheld {
		round.Contributions = append(round.Contributions, spec.Contribution{EventID: event.EventID, Sender: event.Sender, Body: event.Body()})
	}
}

// vote relies on disclosure, which shows an event only together with its target.
func (r *record) vote(id spec.EventID) *spec.Vote {
	return &r.Votes[slices.IndexFunc(r.Votes, func(vote spec.Vote) bool { return vote.EventID == id })]
}

func count(vote *spec.Vote, voter spec.Profile, choice int) {
	for i := range vote.Options {
		option := &vote.Options[i]
		option.Voters = slices.DeleteFunc(option.Voters, func(other spec.Profile) bool { return other.PersonID == voter.PersonID })
		if i+1 == choice {
			option.Voters = append(option.Voters, voter)
		}
	}
}
