package spec

import (
	"net/http"
	"time"
)

// RoomKind tells ordinary rooms from DMs and meetings.
type RoomKind string

// The kinds of room.
const (
	KindRoom    RoomKind = "room"
	KindDM      RoomKind = "dm"
	KindMeeting RoomKind = "meeting"
)

// Visibility says who can find and join a room.
type Visibility string

// The visibilities.
const (
	Private Visibility = "private"
	Open    Visibility = "open"
)

// HistoryMode says what someone who joins may read.
type HistoryMode string

// The history modes.
const (
	FromJoin HistoryMode = "from_join"
	Shared   HistoryMode = "shared" // everything since the mode was chosen
)

// RoomState says whether a room can be written and read.
type RoomState string

// The states of a room.
const (
	Active   RoomState = "active"
	Archived RoomState = "archived"
	Deleted  RoomState = "deleted"
)

// Role is a member's rank in a room.
type Role string

// The roles.
const (
	RoleOwner     Role = "owner"
	RoleModerator Role = "moderator"
	RoleMember    Role = "member"
)

// Membership is where a person stands with a room.
type Membership string

// The states of membership.
const (
	Outside Membership = "none"
	Invited Membership = "invited"
	Waiting Membership = "waiting"
	Joined  Membership = "joined"
	Banned  Membership = "banned"
)

// Governance says who must agree to move or recover a room. It is set when
// the room is created, and anew by each later owner.
type Governance struct {
	Approvers         []PersonID `json:"approvers"`
	TransferThreshold int        `json:"transfer_threshold"`
	RecoveryThreshold int        `json:"recovery_threshold"`
	Recoverers        []PersonID `json:"recoverers,omitempty" doc:"Guests from the one partner that may take over if the owner is lost. The approvers name them."`
}

// RoomSettings is the content of room.create.
type RoomSettings struct {
	Name       string      `json:"name" doc:"Empty for a DM. Names need not be unique."`
	Topic      string      `json:"topic"`
	Kind       RoomKind    `json:"kind" enum:"room,dm,meeting"`
	Class      Class       `json:"class" enum:"c1,c2,c3"`
	Visibility Visibility  `json:"visibility" enum:"private,open"`
	History    HistoryMode `json:"history" enum:"from_join,shared"`
	Governance Governance  `json:"governance"`
	ExpiresAt  time.Time   `json:"expires_at,omitzero" doc:"When the room archives itself."`
}

// RoomChange is the content of room.update. An absent field keeps its value.
type RoomChange struct {
	Name       *string     `json:"name,omitzero" nullable:"false"`
	Topic      *string     `json:"topic,omitzero" nullable:"false"`
	Visibility Visibility  `json:"visibility,omitzero" enum:"private,open"`
	History    HistoryMode `json:"history,omitzero" enum:"from_join,shared"`
	ExpiresAt  time.Time   `json:"expires_at,omitzero"`
	NoExpiry   bool        `json:"no_expiry,omitzero" doc:"Removes the expiry."`
}

// Room is a room as one person sees it.
type Room struct {
	RoomID RoomID `json:"room_id"`
	RoomSettings
	State        RoomState  `json:"state" enum:"active,archived"`
	OwnerDomain  string     `json:"owner_domain"`
	OwnerEpoch   OwnerEpoch `json:"owner_epoch"`
	Partners     []string   `json:"partners,omitempty" doc:"Every other domain that owns the room, or has people in it or invited to it."`
	Standing     Standing   `json:"standing,omitzero" enum:"moving,unconfirmed,disconnected,quarantined,tombstoned"`
	Transfer     *Transfer  `json:"transfer,omitzero"`
	Successor    RoomID     `json:"successor,omitzero"`
	CreatedAt    time.Time  `json:"created_at"`
	MemberCount  int64      `json:"member_count"`
	Participants []Profile  `json:"participants,omitempty" doc:"Everyone in a DM."`
	Membership   Membership `json:"membership" enum:"none,invited,waiting,joined,banned"`
	InvitedBy    *Profile   `json:"invited_by,omitzero"`
	Role         Role       `json:"role,omitzero" enum:"owner,moderator,member"`
	ReadState
}

// ReadState is how far a member has read a room. It is the same on all their
// devices. Sending a message marks everything before it as read.
type ReadState struct {
	LastSeq  int64     `json:"last_seq" doc:"The counts cover the room's events up to this seq."`
	LastAt   time.Time `json:"last_at,omitzero"`
	ReadSeq  int64     `json:"read_seq"`
	Unread   int64     `json:"unread" doc:"Messages after read_seq, in threads too. Edits, reactions and deleted messages do not count."`
	Mentions int64     `json:"mentions" doc:"Those of them that mention you or the room."`
	Muted    bool      `json:"muted"`
}

// Member is one line of a room's roster.
type Member struct {
	Profile
	Membership Membership `json:"membership" enum:"invited,waiting,joined,banned"`
	Role       Role       `json:"role" enum:"owner,moderator,member"`
}

// NewRoom asks for a room. Absent fields take the most private choice.
type NewRoom struct {
	Key        string      `json:"key" doc:"The idempotency key."`
	Name       string      `json:"name"`
	Topic      string      `json:"topic,omitzero"`
	Class      Class       `json:"class,omitzero" enum:"c1,c2,c3"`
	Visibility Visibility  `json:"visibility,omitzero" enum:"private,open"`
	History    HistoryMode `json:"history,omitzero" enum:"from_join,shared"`
	Governance *Governance `json:"governance,omitzero" doc:"By default, the creator alone."`
	ExpiresAt  time.Time   `json:"expires_at,omitzero"`
}

// NewDM asks for the one DM between the caller and People.
type NewDM struct {
	Class  Class      `json:"class,omitzero" enum:"c1,c2,c3" doc:"The same people can have a DM of each class."`
	People []PersonID `json:"people"`
}

// InRoom is the input of an endpoint that needs only a room.
type InRoom struct {
	Room RoomID `path:"room"`
}

// ToRoom is the input of an endpoint that takes a room and a body.
type ToRoom[T any] struct {
	Room RoomID `path:"room"`
	Body T
}

// RoomList is the rooms that a person is in, invited to or waiting for.
type RoomList struct {
	Rooms  []Room     `json:"rooms"`
	Lost   []LostRoom `json:"lost,omitempty" doc:"Those of the last two weeks, oldest first."`
	Cursor string     `json:"cursor" doc:"A sync from here misses nothing that the list does not reflect."`
}

// LostRoom is a room that a guest must be invited to again, because its host was restored from a backup.
type LostRoom struct {
	RoomID RoomID    `json:"room_id"`
	Host   string    `json:"host"`
	Time   time.Time `json:"time"`
}

// PageQuery asks for one page of a list that is ordered by name.
type PageQuery struct {
	Query string `query:"q" maxLength:"200" doc:"Keeps those whose name contains this text."`
	After string `query:"after" maxLength:"400" doc:"The next of the previous page."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"200"`
}

// RoomPage is one page of rooms.
type RoomPage struct {
	Rooms []Room `json:"rooms"`
	Next  string `json:"next,omitzero"`
}

// MemberQuery asks for one page of a roster.
type MemberQuery struct {
	Room RoomID `path:"room"`
	PageQuery
}

// MemberPage is one page of a roster, ordered by handle.
type MemberPage struct {
	Members []Member `json:"members"`
	Next    string   `json:"next,omitzero"`
}

// ReadMarker moves a member's read marker. It never moves back.
type ReadMarker struct {
	Seq int64 `json:"seq" minimum:"0"`
}

// Preferences are a member's own settings for a room.
type Preferences struct {
	Muted bool `json:"muted"`
}

// NewOwner names the member who is to own a room that has no owner.
type NewOwner struct {
	Person PersonID `json:"person_id"`
}

// OwnerlessRoom is what an administrator needs to give a room a new owner.
type OwnerlessRoom struct {
	RoomID  RoomID   `json:"room_id"`
	Name    string   `json:"name"`
	Members []Member `json:"members" doc:"The first 200, by handle."`
}

// OwnerlessRooms lists the rooms that have members but no owner.
type OwnerlessRooms struct {
	Rooms []OwnerlessRoom `json:"rooms"`
}

// ProfileList is a list of people.
type ProfileList struct {
	People []Profile `json:"people"`
}

// The endpoints of rooms.
var (
	CreateRoom     = Endpoint[WithBody[NewRoom], Room]{http.MethodPost, "/v1/rooms", "createRoom", "Create a room", AuthToken}
	OpenDM         = Endpoint[WithBody[NewDM], Room]{http.MethodPost, "/v1/dms", "openDM", "Find or create a DM", AuthToken}
	ListRooms      = Endpoint[Empty, RoomList]{http.MethodGet, "/v1/rooms", "listRooms", "List your rooms with their unread counts", AuthToken}
	BrowseRooms    = Endpoint[PageQuery, RoomPage]{http.MethodGet, "/v1/open-rooms", "browseRooms", "List the rooms that anyone in the domain may join", AuthToken}
	GetRoom        = Endpoint[InRoom, Room]{http.MethodGet, "/v1/rooms/{room}", "getRoom", "Describe a room", AuthToken}
	ListMembers    = Endpoint[MemberQuery, MemberPage]{http.MethodGet, "/v1/rooms/{room}/members", "listMembers", "List a room's members", AuthToken}
	Submit         = Endpoint[ToRoom[Submission], Receipt]{http.MethodPost, "/v1/rooms/{room}/events", "submit", "Add an event: a message, or any other change to the room", AuthToken}
	MarkRead       = Endpoint[ToRoom[ReadMarker], ReadState]{http.MethodPut, "/v1/rooms/{room}/read", "markRead", "Move your read marker forward", AuthToken}
	SetPreferences = Endpoint[ToRoom[Preferences], ReadState]{http.MethodPut, "/v1/rooms/{room}/preferences", "setPreferences", "Mute or unmute a room", AuthToken}
	ListContacts   = Endpoint[PageQuery, ProfileList]{http.MethodGet, "/v1/contacts", "listContacts", "List the people who share a room with you", AuthToken}

	ListOwnerlessRooms = Endpoint[Empty, OwnerlessRooms]{http.MethodGet, "/v1/admin/ownerless-rooms", "listOwnerlessRooms", "List rooms left without an owner", AuthToken}
	AppointOwner       = Endpoint[ToRoom[NewOwner], Empty]{http.MethodPut, "/v1/admin/ownerless-rooms/{room}/owner", "appointOwner", "Make a member the owner of a room that has none", AuthToken}
)
