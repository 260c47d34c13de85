package spec

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// EventType names what an event does, and so the shape of its content.
type EventType string

// The event types of every room. [Contents] gives the content of each.
const (
	Message        EventType = "message"
	MessageEdit    EventType = "message.edit"
	MessageDelete  EventType = "message.delete"
	MessagePin     EventType = "message.pin"
	MessageUnpin   EventType = "message.unpin"
	ReactionAdd    EventType = "reaction.add"
	ReactionRemove EventType = "reaction.remove"

	RoomCreate    EventType = "room.create"
	RoomUpdate    EventType = "room.update"
	RoomArchive   EventType = "room.archive"
	RoomUnarchive EventType = "room.unarchive"
	RoomDelete    EventType = "room.delete"

	MemberJoin   EventType = "member.join"  // also accepts an invitation
	MemberLeave  EventType = "member.leave" // also declines an invitation, or leaves a lobby
	MemberKnock  EventType = "member.knock" // made by entering a meeting's lobby
	MemberInvite EventType = "member.invite"
	MemberAdd    EventType = "member.add"    // also admits from a lobby
	MemberRemove EventType = "member.remove" // also withdraws an invitation, or turns away from a lobby
	MemberBan    EventType = "member.ban"
	MemberUnban  EventType = "member.unban"
	MemberRole   EventType = "member.role"
)

// Contents maps each event type that has content to a value of its Go type.
// The content of every other type is the empty object.
var Contents = map[EventType]any{
	Message:           MessageContent{},
	MessageEdit:       MessageContent{},
	ReactionAdd:       ReactionContent{},
	ReactionRemove:    ReactionContent{},
	RoomCreate:        RoomSettings{},
	RoomUpdate:        RoomChange{},
	MemberRole:        RoleContent{},
	MeetingSchedule:   Schedule{},
	MeetingAgenda:     AgendaContent{},
	MeetingAdvance:    AdvanceContent{},
	FloorSetMode:      FloorContent{},
	RoundOpen:         TextContent{},
	RoundContribution: TextContent{},
	VoteOpen:          VoteContent{},
	VoteCast:          BallotContent{},
	MeetingDecision:   TextContent{},
	MeetingActionItem: ActionItemContent{},
	SealedCommit:      CommitContent{},
	SealedAgents:      AgentRule{},
	AgentNotice:       NoticeContent{},
	AskFact:           AskFactContent{},
	GuestKey:          GuestKeyContent{},
	TransferPropose:   OwnershipContent{},
	TransferAbort:     OwnershipContent{},
	TransferCommit:    OwnershipContent{},
	RoomHeir:          OwnershipContent{},
	RoomRecover:       OwnershipContent{},
	RoomSucceed:       OwnershipContent{},
	RoomQuarantine:    QuarantineContent{},
}

// TextContent is Markdown, in which @handle and @room are mentions.
type TextContent struct {
	Body string `json:"body"`
}

// ReactionContent is a single emoji.
type ReactionContent struct {
	Emoji string `json:"emoji"`
}

// RoleContent is the subject's new role.
type RoleContent struct {
	Role Role `json:"role" enum:"owner,moderator,member"`
}

// Submission asks a room's owner to add an event.
type Submission struct {
	Type EventType `json:"type"`
	Key  string    `json:"key" doc:"The idempotency key, scoped to the sender, room and type. Time-ordered keys, such as ULIDs, are the fastest."`
	Refs
	Content    jsontext.Value `json:"content,omitzero" doc:"Stored byte for byte. A retry must repeat the same bytes."`
	Provenance *Provenance    `json:"provenance,omitzero" doc:"Required on an agent's message, and refused on anything else."`
	Origin     *Origin        `json:"origin,omitzero" doc:"Required in a room that another domain owns, and passed over in any other."`
	Salt       []byte         `json:"salt,omitzero" doc:"With an origin: 32 random bytes, which salt the digest that it signs."`
}

// Payload returns the bytes that the event's digest covers.
func (s Submission) Payload() []byte {
	if len(s.Content) == 0 {
		return []byte("{}")
	}
	return s.Content
}

// Event is an event as one reader may see it now: a message carries its latest
// text, and a deleted one carries none.
type Event struct {
	EventID EventID   `json:"event_id"`
	RoomID  RoomID    `json:"room_id"`
	Seq     int64     `json:"seq"`
	Type    EventType `json:"type"`
	Time    time.Time `json:"time"`
	Sender  Sender    `json:"sender"`
	Key     string    `json:"key,omitzero" doc:"The sender's idempotency key, by which a client knows its own send."`
	Refs
	SubjectProfile *Profile       `json:"subject_profile,omitzero"`
	Mentions       []PersonID     `json:"mentions,omitempty"`
	MentionsRoom   bool           `json:"mentions_room,omitzero"`
	Content        jsontext.Value `json:"content,omitzero" doc:"Absent when the event is deleted or withheld."`
	Provenance     *Provenance    `json:"provenance,omitzero" doc:"On an agent's or an outsider's message."`
	Deleted        bool           `json:"deleted,omitzero"`
	Withheld       bool           `json:"withheld,omitzero" doc:"A contribution to a round that is still open, or a task's event."`
	Quarantined    bool           `json:"quarantined,omitzero" doc:"Its device may have been compromised. What it says is hidden, unless an administrator releases it."`
	PayloadAccess  string         `json:"payload_access,omitzero" enum:"task_grant_required" doc:"On a task's event, whose content only a release returns."`
	Digest         Hash           `json:"digest,omitzero" doc:"With payload_access, the salted digest of that content."`
	Unreadable     Unreadable     `json:"unreadable,omitzero" enum:"before_device,invalid" doc:"Set by a device, never by a server, on what it cannot decrypt."`
	Revealed       []Event        `json:"revealed,omitempty" doc:"On round.close, the contributions that it made visible."`
	Annotations
	Cursor string `json:"cursor,omitzero" doc:"In a sync, resumes just after this event."`
}

// Annotations is what later events have made of a message.
type Annotations struct {
	EditedAt  time.Time  `json:"edited_at,omitzero"`
	Replies   int64      `json:"replies,omitzero" doc:"Messages in the thread under this one, not counting deleted ones."`
	Reactions []Reaction `json:"reactions,omitempty"`
	Pinned    bool       `json:"pinned,omitzero"`
	AsOf      int64      `json:"as_of,omitzero" doc:"Replies and reactions already count the events of the room up to this seq. Absent on an event delivered live."`
}

// Reaction is one emoji on a message, and who gave it.
type Reaction struct {
	Emoji  string     `json:"emoji"`
	People []PersonID `json:"people"`
}

// Body returns the event's text, or "" if it has none.
func (e *Event) Body() string { return BodyOf(e.Content) }

// BodyOf returns the text in an event's content, or "" if there is none.
func BodyOf(content []byte) string {
	var text TextContent
	if DecodeServed(content, &text) != nil {
		return ""
	}
	return text.Body
}
