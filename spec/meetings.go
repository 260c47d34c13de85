package spec

import (
	"net/http"
	"strings"
	"time"
)

// The event types of meetings. The chair also admits from the lobby with
// member.add, and ends the meeting with room.archive.
const (
	MeetingSchedule   EventType = "meeting.schedule"
	MeetingAgenda     EventType = "meeting.agenda"
	MeetingChair      EventType = "meeting.chair" // subject: the new chair
	MeetingAdvance    EventType = "meeting.advance"
	MeetingDecision   EventType = "meeting.decision"
	MeetingActionItem EventType = "meeting.action_item" // subject, if any: who will do it

	FloorSetMode EventType = "floor.mode"
	FloorRequest EventType = "floor.request" // raises a hand
	FloorRelease EventType = "floor.release" // lowers it, or passes the turn on
	FloorGrant   EventType = "floor.grant"   // subject: the next speaker

	RoundOpen         EventType = "round.open"
	RoundContribution EventType = "round.contribution" // target: the round.open
	RoundClose        EventType = "round.close"        // target: the round.open

	VoteOpen  EventType = "vote.open"
	VoteCast  EventType = "vote.cast"  // target: the vote.open; a later ballot replaces an earlier one
	VoteClose EventType = "vote.close" // target: the vote.open
)

// FloorMode says who may send a message in a meeting. The chair always may.
type FloorMode string

// The floor modes.
const (
	FloorOpen       FloorMode = "open"
	FloorRoundRobin FloorMode = "round_robin" // one message each, in turn
	FloorChaired    FloorMode = "chaired"     // whoever the chair last granted it to
)

// Schedule is the content of meeting.schedule.
type Schedule struct {
	Start  time.Time `json:"start"`
	End    time.Time `json:"end" doc:"The meeting archives itself then."`
	Agenda []string  `json:"agenda" doc:"In an encrypted meeting, only meeting.agenda sets it."`
}

// ErrAgendaInClear is the refusal of a schedule that would show the server an encrypted meeting's agenda.
var ErrAgendaInClear = Errorf(InvalidRequest, "an encrypted meeting's schedule is in clear, so it takes no agenda; send that as %s", MeetingAgenda)

// AgendaContent is the content of meeting.agenda, which replaces the agenda and leaves the times.
type AgendaContent struct {
	Agenda []string `json:"agenda"`
}

// Check refuses an agenda that no meeting takes.
func (c *AgendaContent) Check() error { return CheckLines("agenda", c.Agenda) }

// CheckLines refuses a list that is too long, or has an item that is not a line of text.
func CheckLines(field string, lines []string) error {
	if len(lines) > MaxListItems {
		return Errorf(TooLarge, "%s has more than %d items", field, MaxListItems)
	}
	for _, line := range lines {
		if strings.TrimSpace(line) == "" {
			return Errorf(InvalidRequest, "%s has an empty item", field)
		}
		if err := CheckLine(field, line, MaxTopicRunes); err != nil {
			return err
		}
	}
	return nil
}

// AdvanceContent moves a meeting to an item of its agenda.
type AdvanceContent struct {
	Item int `json:"item" doc:"From 1."`
}

// FloorContent is the content of floor.mode.
type FloorContent struct {
	Mode FloorMode `json:"mode" enum:"open,round_robin,chaired"`
}

// VoteContent is the content of vote.open.
type VoteContent struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}

// BallotContent is the content of vote.cast. Ballots are not secret.
type BallotContent struct {
	Option int `json:"option" doc:"From 1."`
}

// ActionItemContent is the content of meeting.action_item.
type ActionItemContent struct {
	Body string `json:"body"`
	Due  string `json:"due,omitzero" doc:"A date, as 2031-12-31."`
}

// NewMeeting asks for a meeting, chaired by the caller.
type NewMeeting struct {
	Key  string `json:"key" doc:"The idempotency key."`
	Name string `json:"name"`
	Schedule
	Class  Class      `json:"class,omitzero" enum:"c1,c2,c3"`
	Floor  FloorMode  `json:"floor,omitzero" enum:"open,round_robin,chaired"`
	Invite []PersonID `json:"invite,omitempty"`
}

// Meeting is the current state of a meeting. If that is encrypted, the server gives each text, here and in the
// minutes, as a blank for the device to fill in: <SEQ> for an event's text, and <SEQ.N> for an item of its list.
type Meeting struct {
	RoomID RoomID `json:"room_id"`
	Name   string `json:"name"`
	Schedule
	Item        int          `json:"item" doc:"The agenda item under discussion, from 1; 0 before the first."`
	Ended       bool         `json:"ended"`
	Since       time.Time    `json:"since,omitzero" doc:"Set if the reader is shown nothing earlier, as a guest or a newcomer to a sealed meeting is."`
	Chair       Profile      `json:"chair"`
	Link        string       `json:"link" doc:"Leads anyone in the domain to the lobby: ORIGIN/meet/ROOM#TOKEN."`
	Floor       Floor        `json:"floor"`
	Lobby       []Profile    `json:"lobby"`
	Rounds      []Round      `json:"rounds"`
	Votes       []Vote       `json:"votes"`
	Decisions   []Decision   `json:"decisions"`
	ActionItems []ActionItem `json:"action_items"`
}

// Floor is who may speak, and who is waiting to.
type Floor struct {
	Mode   FloorMode `json:"mode" enum:"open,round_robin,chaired"`
	Holder *Profile  `json:"holder,omitzero"`
	Hands  []Profile `json:"hands"`
}

// Round is a brainstorm. Until it closes, a reader sees only their own contributions.
type Round struct {
	EventID       EventID        `json:"event_id"`
	Item          int            `json:"item"`
	Prompt        string         `json:"prompt"`
	Open          bool           `json:"open"`
	Count         int            `json:"count" doc:"All contributions, the hidden ones too."`
	Contributions []Contribution `json:"contributions"`
}

// Contribution is one idea in a round.
type Contribution struct {
	EventID EventID `json:"event_id"`
	Sender  Sender  `json:"sender"`
	Body    string  `json:"body"`
}

// Vote is a question and its tally.
type Vote struct {
	EventID  EventID      `json:"event_id"`
	Item     int          `json:"item"`
	Question string       `json:"question"`
	Open     bool         `json:"open"`
	Options  []VoteOption `json:"options"`
}

// VoteOption is one answer, and who chose it.
type VoteOption struct {
	Text   string    `json:"text"`
	Voters []Profile `json:"voters"`
}

// Decision is something that the meeting settled.
type Decision struct {
	EventID EventID `json:"event_id"`
	Item    int     `json:"item"`
	Body    string  `json:"body"`
}

// ActionItem is work that the meeting gave out.
type ActionItem struct {
	EventID EventID `json:"event_id"`
	Item    int     `json:"item"`
	ActionItemContent
	Assignee *Profile `json:"assignee,omitzero"`
}

// LobbyToken is the secret part of a meeting's link.
type LobbyToken struct {
	Token string `json:"token"`
}

// Document is a text file that a client offers for saving.
type Document struct {
	Filename  string `json:"filename"`
	MediaType string `json:"media_type"`
	Text      string `json:"text"`
}

// The endpoints of meetings. Everything else is an event.
var (
	CreateMeeting = Endpoint[WithBody[NewMeeting], Room]{http.MethodPost, "/v1/meetings", "createMeeting", "Schedule a meeting", AuthToken}
	GetMeeting    = Endpoint[InRoom, Meeting]{http.MethodGet, "/v1/meetings/{room}", "getMeeting", "Get a meeting's agenda, floor, rounds, votes and outcomes", AuthToken}
	EnterLobby    = Endpoint[ToRoom[LobbyToken], Room]{http.MethodPost, "/v1/meetings/{room}/lobby", "enterLobby", "Follow a meeting's link: wait in its lobby, or join if invited", AuthToken}
	GetMinutes    = Endpoint[InRoom, Document]{http.MethodGet, "/v1/meetings/{room}/minutes", "getMinutes", "Get the minutes as Markdown", AuthToken}
	GetCalendar   = Endpoint[InRoom, Document]{http.MethodGet, "/v1/meetings/{room}/calendar", "getCalendar", "Get the invitation as an iCalendar file", AuthToken}
)
