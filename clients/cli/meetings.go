package cli

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

const floorModes = "open|round_robin|chaired"

var (
	outFlags   = []flag{{"out", "write it to `FILE`"}}
	whichFlags = []flag{{"in", "the `EVENT` that opened it, if several are open"}}
)

var meetingCommands = command{use: "meeting", short: "Schedule, chair and take part in meetings", long: `A meeting is a room: talk in it with "send", and invite to it with "room invite".`, subcommands: []command{
	{
		use: "create NAME", short: "Schedule a meeting that you chair", run: createMeeting,
		long: `In a restricted or sealed meeting, all that people write is encrypted. The server sees its name
and times, who takes part, and the number of the option that each votes for.`,
		example: `  parley meeting create Planning --start "2031-12-31 14:30" --length 45m --agenda Budget --agenda Hiring --invite bob,carol`,
		flags: []flag{
			{"start", "when it starts, as a `DATE` and time (default now)"},
			{"length", "the `DURATION` after which it archives itself (default 1h)"},
			{"agenda", "an `ITEM` of the agenda; can be repeated"},
			{"invite", "invite this `PERSON`; can be repeated"},
			{"floor", "`" + floorModes + "`: who may speak (default open)"},
			{"class", "`c1|c2|c3`: who can read its content, as for a room (default c1; c2 is restricted; c3 is sealed)"},
		},
	},
	{use: "show ROOM", short: "Show the agenda, floor, lobby, rounds, votes and outcomes", run: inRoom(showMeeting)},
	{use: "join LINK", short: "Follow a meeting's link into its lobby, or into the meeting if you are invited", run: joinMeeting},
	{use: "admit ROOM PERSON...", short: "Let people in from the lobby", run: inRoom(admit)},
	{use: "chair ROOM PERSON", short: "Pass the chair on", run: inRoom(passChair)},
	{use: "agenda ROOM ITEM...", short: "Replace the agenda", run: submits(spec.MeetingAgenda, "Changed", content(func(s *session) (spec.AgendaContent, error) {
		return spec.AgendaContent{Agenda: s.arguments["ITEM"]}, nil
	}))},
	{use: "next ROOM", short: "Move to the next item of the agenda", run: submits(spec.MeetingAdvance, "Moved on", withNextItem), flags: []flag{{"item", "move to item `N` instead"}}},
	{use: "floor", short: "Control who speaks", subcommands: []command{
		{use: "mode ROOM " + floorModes, short: "Set how the floor is given out", run: submits(spec.FloorSetMode, "Changed", content(func(s *session) (spec.FloorContent, error) {
			return spec.FloorContent{Mode: spec.FloorMode(s.value(floorModes))}, nil
		}))},
		{use: "request ROOM", short: "Raise your hand", run: submits(spec.FloorRequest, "Asked")},
		{use: "release ROOM", short: "Lower your hand, or pass your turn on", run: submits(spec.FloorRelease, "Released")},
		{use: "grant ROOM PERSON", short: "Give someone the floor", run: submits(spec.FloorGrant, "Granted")},
	}},
	{use: "round", short: "Brainstorm: contributions stay hidden until the round closes", subcommands: []command{
		{use: "open ROOM TEXT", short: "Open a round with a prompt", run: submits(spec.RoundOpen, "Opened", withText)},
		{use: "add ROOM TEXT", short: "Contribute to the open round", run: submits(spec.RoundContribution, "Contributed", inOpenRound, withText), flags: whichFlags},
		{use: "close ROOM", short: "Close the round and reveal its contributions", run: submits(spec.RoundClose, "Closed", inOpenRound), flags: whichFlags},
	}},
	{use: "vote", short: "Put a question to a vote", subcommands: []command{
		{use: "open ROOM QUESTION [OPTION...]", short: "Open a vote, by default between Yes and No", run: submits(spec.VoteOpen, "Opened", content(newVote))},
		{use: "cast ROOM OPTION", short: "Vote, by an option's text or number; ballots are not secret", run: submits(spec.VoteCast, "Voted", inOpenVote), flags: whichFlags},
		{use: "close ROOM", short: "Close the vote", run: submits(spec.VoteClose, "Closed", inOpenVote), flags: whichFlags},
	}},
	{use: "decide ROOM TEXT", short: "Record a decision", run: submits(spec.MeetingDecision, "Recorded", withText)},
	{
		use: "action ROOM TEXT", short: "Record an action item", run: submits(spec.MeetingActionItem, "Recorded", withActionItem),
		flags: []flag{{"for", "the `PERSON` who will do it"}, {"due", "the `DAY` that it is due, such as 2031-12-31"}},
	},
	{use: "end ROOM", short: "End a meeting", run: submits(spec.RoomArchive, "Ended")},
	{use: "minutes ROOM", short: "Print the minutes as Markdown", run: saveDocument(spec.GetMinutes), flags: outFlags},
	{use: "ics ROOM", short: "Print the invitation as an iCalendar file", run: saveDocument(spec.GetCalendar), flags: outFlags},
}}

func (s *session) meeting(room spec.RoomID) (spec.Meeting, error) {
	return call(s, spec.GetMeeting, spec.InRoom{Room: room})
}

func createMeeting(s *session) error {
	start, err := s.moment("start")
	if err != nil {
		return err
	}
	if start.IsZero() {
		start = time.Now().Add(s.client.ClockSkew()).Truncate(time.Second)
	}
	length, err := s.duration("length", time.Hour)
	if err != nil {
		return err
	}
	invited, err := s.people(s.arguments["invite"])
	if err != nil {
		return err
	}
	room, err := call(s, spec.CreateMeeting, body(spec.NewMeeting{
		Key: sdk.NewKey(), Name: s.value("NAME"), Class: spec.Class(s.value("class")), Floor: spec.FloorMode(s.value("floor")), Invite: invited,
		Schedule: spec.Schedule{Start: start, End: start.Add(length), Agenda: s.arguments["agenda"]},
	}))
	if err != nil {
		return err
	}
	return showMeeting(s, room.RoomID)
}

func joinMeeting(s *session) error {
	link, err := url.Parse(strings.TrimSpace(s.value("LINK")))
	if err != nil || link.Fragment == "" || !spec.IsRoomID(strings.TrimPrefix(link.Path, "/meet/")) {
		return Usagef("a meeting's link looks like https://HOST/meet/ROOM#TOKEN; to accept an invitation without one, use 'parley room join'")
	}
	// The token is a secret of the server that made the link.
	if identity := s.client.Identity(); !slices.Contains([]string{identity.Origin, identity.URL}, link.Scheme+"://"+link.Host) {
		return fmt.Errorf("the link is for %s, and this profile for %s", link.Host, identity.Origin)
	}
	id := spec.RoomID(strings.TrimPrefix(link.Path, "/meet/"))
	room, err := call(s, spec.EnterLobby, spec.ToRoom[spec.LobbyToken]{Room: id, Body: spec.LobbyToken{Token: link.Fragment}})
	if err != nil {
		return s.unchanged(err)
	}
	return s.report(room, "You are in %s%s", when(room.Membership == spec.Waiting, "the lobby of "), s.title(&room))
}

// shareAgenda has the chair's device repeat an encrypted meeting's agenda for newcomers, as showing the meeting does.
// Whatever is wrong with the room is left for the command itself to report.
func (s *session) shareAgenda(room spec.RoomID) {
	if room.Encrypted() {
		_, _ = s.meeting(room)
	}
}

func admit(s *session, room spec.RoomID) error {
	defer s.shareAgenda(room)
	return submits(spec.MemberAdd, "Admitted")(s)
}

func passChair(s *session, room spec.RoomID) error {
	s.shareAgenda(room)
	return submits(spec.MeetingChair, "Passed the chair")(s)
}

func withNextItem(s *session, room spec.RoomID, submission *spec.Submission) error {
	item, err := s.number("item")
	if err == nil && item == 0 {
		var meeting spec.Meeting
		meeting, err = s.meeting(room)
		item = meeting.Item + 1
	}
	submission.Content = spec.MustEncode(spec.AdvanceContent{Item: item})
	return err
}

// chosen returns the round or vote that --in names, or else the one that is open.
func chosen[T any](s *session, room spec.RoomID, noun string, of func(spec.Meeting) []T, state func(T) (id spec.EventID, open bool)) (none T, err error) {
	meeting, err := s.meeting(room)
	if err != nil {
		return none, err
	}
	wanted, err := s.event(room, "in")
	if err != nil {
		return none, err
	}
	matches := slices.DeleteFunc(of(meeting), func(candidate T) bool {
		id, open := state(candidate)
		return id != wanted && (wanted != "" || !open)
	})
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case wanted != "":
		return none, fmt.Errorf("event %d did not open a %s; see 'parley meeting show'", wanted.Seq(), noun)
	case len(matches) == 0:
		return none, fmt.Errorf("no %s is open%s; the chair can open one", noun, when(!meeting.Since.IsZero(), " that began after you joined"))
	}
	return none, fmt.Errorf("%d %ss are open; see 'parley meeting show', and name one with --in", len(matches), noun)
}

func inOpenRound(s *session, room spec.RoomID, submission *spec.Submission) error {
	round, err := chosen(s, room, "round", func(m spec.Meeting) []spec.Round { return m.Rounds }, func(r spec.Round) (spec.EventID, bool) { return r.EventID, r.Open })
	submission.Target = round.EventID
	return err
}

func inOpenVote(s *session, room spec.RoomID, submission *spec.Submission) error {
	vote, err := chosen(s, room, "vote", func(m spec.Meeting) []spec.Vote { return m.Votes }, func(v spec.Vote) (spec.EventID, bool) { return v.EventID, v.Open })
	if submission.Target = vote.EventID; err != nil || !s.has("OPTION") {
		return err
	}
	option, err := optionOf(vote, s.value("OPTION"))
	submission.Content = spec.MustEncode(spec.BallotContent{Option: option})
	return err
}

// optionOf prefers an option's text to its number: among 1, 3 and 5, "3" means 3.
func optionOf(vote spec.Vote, choice string) (int, error) {
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(vote.Options, func(option spec.VoteOption) bool { return same(option.Text, choice) }); i >= 0 {
			return i + 1, nil
		}
	}
	if n, err := strconv.Atoi(choice); err == nil && n >= 1 && n <= len(vote.Options) {
		return n, nil
	}
	return 0, fmt.Errorf("the vote has no option %q; 'parley meeting show' lists them", choice)
}

func newVote(s *session) (spec.VoteContent, error) {
	vote := spec.VoteContent{Question: s.value("QUESTION"), Options: s.arguments["OPTION"]}
	if len(vote.Options) == 0 {
		vote.Options = []string{"Yes", "No"}
	}
	return vote, nil
}

func withActionItem(s *session, _ spec.RoomID, submission *spec.Submission) error {
	text, err := s.text()
	if err != nil {
		return err
	}
	submission.Content = spec.MustEncode(spec.ActionItemContent{Body: text, Due: s.value("due")})
	submission.Subject, err = s.optionalPerson("for")
	return err
}

func saveDocument(endpoint spec.Endpoint[spec.InRoom, spec.Document]) func(*session) error {
	return inRoom(func(s *session, room spec.RoomID) error {
		document, err := call(s, endpoint, spec.InRoom{Room: room})
		switch {
		case err != nil:
			return err
		case s.has("out"):
			return s.confirm(s.saveText(document.Text), "Wrote "+s.value("out"))
		case strings.HasPrefix(document.MediaType, "text/calendar"):
			return s.reportDocument(document, document.Text, "\r\n")
		}
		return s.reportDocument(document, document.Text, "\n")
	})
}
