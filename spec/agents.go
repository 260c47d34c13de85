package spec

import (
	"net/http"
	"strings"
	"time"
)

// An agent is a member of rooms in its own right, with the handle "owner/name" and
// an ID that goes wherever a person's does. It has no rights of its own: it acts
// for its owner, through one harness, and only under their grants.

// NewAgentID returns a fresh ID in domain.
func NewAgentID(domain string) PersonID { return PersonID("a_" + RandomName() + ":" + domain) }

// IsAgent reports whether the ID is an agent's.
func (id PersonID) IsAgent() bool { return strings.HasPrefix(string(id), "a_") }

// AgentNotice tells a room that an agent will not answer. It is not a message, so it wakes nobody.
const AgentNotice EventType = "agent.notice"

// NoticeContent is the content of agent.notice. Its text is the server's, never a model's.
type NoticeContent struct {
	Reason Reason `json:"reason"`
	Text   string `json:"text"`
}

// NewNotice says that an agent did not answer.
func NewNotice(agent string, reason Reason) NoticeContent {
	return NoticeContent{Reason: reason, Text: agent + " did not answer: " + Reasons[reason] + "."}
}

// Assurance says how a supervisor knew which program it was acting for.
type Assurance string

// The kinds of assurance. A program that is neither cannot send.
const (
	Sandboxed Assurance = "sandboxed" // the supervisor started it in a clean sandbox
	Launched  Assurance = "launched"  // its owner started it with "parley run"; other programs of theirs can tamper with it
)

// Provenance says what an agent's message came from. All of it is tainted: a
// model wrote it, having read what others wrote.
type Provenance struct {
	Assurance Assurance `json:"assurance" enum:"sandboxed,launched,unverified"`
	Cause     EventID   `json:"cause,omitzero" doc:"The mention that it answers, in the same room. It needs a running turn, which it completes."`
	Sources   []RoomID  `json:"sources,omitempty" maxItems:"100" doc:"Other rooms whose content the model had read. Each one's grant must name this room as a sink."`
	Subagent  string    `json:"subagent,omitzero"`
	Used      Usage     `json:"used,omitzero" doc:"What the turn consumed. It is charged to the grant, and not shown to the room."`

	// The server sets these.
	Tainted bool    `json:"tainted,omitzero"`
	Class   Class   `json:"class,omitzero" doc:"The highest class of what the model had read."`
	Root    EventID `json:"root,omitzero" doc:"The message that the chain of answers began with."`
	Depth   int64   `json:"depth,omitzero" doc:"How many agents' answers lie between a person's message and this one, itself included."`
}

// Reason says why an agent did not wake, or did not answer.
type Reason string

// The reasons. [Reasons] puts each in words.
const (
	NotMentioned     Reason = "not_mentioned"
	NoGrant          Reason = "no_grant"
	SenderNotAllowed Reason = "sender_not_allowed"
	MentionDeleted   Reason = "mention_deleted"
	MentionSuspect   Reason = "mention_in_quarantine"
	RoomClosed       Reason = "room_closed"
	DepthSpent       Reason = "depth_spent"
	BudgetSpent      Reason = "budget_spent"
	RateSpent        Reason = "rate_spent"
	BudgetReserved   Reason = "budget_hold"
	AgentPaused      Reason = "paused"
	AgentsStopped    Reason = "agents_stopped"
	NotDelivered     Reason = "not_delivered"
	NotStarted       Reason = "not_started"
	TurnCanceled     Reason = "canceled"
	CallerCanceled   Reason = "caller_canceled"
	ModelFailed      Reason = "model_failed"
	HarnessFailed    Reason = "harness_failed"
	HarnessTimedOut  Reason = "harness_timed_out"
	NoSandbox        Reason = "no_sandbox"
	AnswerRefused    Reason = "answer_refused"
	BacklogFull      Reason = "backlog_full"
)

// Reasons completes "The agent did not answer: …".
var Reasons = map[Reason]string{
	NotMentioned:     "the event is not a message that mentions it",
	NoGrant:          "it had no grant to wake in this room",
	SenderNotAllowed: "its grant does not let this sender wake it",
	MentionSuspect:   "the message is in quarantine",
	MentionDeleted:   "the message was deleted",
	RoomClosed:       "the room is archived",
	DepthSpent:       "agents have answered one another as often as their budget allows",
	BudgetSpent:      "it has used up its budget in this room",
	RateSpent:        "it has had its turns for this hour, and will answer later",
	BudgetReserved:   "its running turns have reserved what is left of its budget",
	AgentPaused:      "its owner has paused it",
	AgentsStopped:    "an administrator has stopped all agents",
	NotDelivered:     "its supervisor has not received the message yet",
	NotStarted:       "its supervisor has the message, and has not started the turn yet",
	TurnCanceled:     "its owner canceled the turn",
	CallerCanceled:   "the outsider who asked canceled the task",
	ModelFailed:      "its model could not be reached",
	HarnessFailed:    "its harness failed",
	HarnessTimedOut:  "its harness took too long",
	NoSandbox:        "its machine has no sandbox to run it in",
	AnswerRefused:    "its answer could not be sent",
	BacklogFull:      "too many later mentions were waiting for it",
}

// DeliveryState is a fact about one mention, for one agent.
type DeliveryState string

// The facts. Each is asserted by the one actor who can know it, and is never rewritten.
const (
	Queued             DeliveryState = "queued"              // no fact yet
	RecipientCommitted DeliveryState = "recipient_committed" // the supervisor has the bytes on its disk
	Processing         DeliveryState = "processing"          // the server has granted the turn
	Completed          DeliveryState = "completed"           // the server has sequenced the answer
	FailedTerminal     DeliveryState = "failed_terminal"     // the supervisor has given up
	Rejected           DeliveryState = "rejected"            // the server has refused the turn for good
	Canceled           DeliveryState = "canceled"            // by the owner, before any answer
)

// Final reports whether nothing more can come of the mention.
func (s DeliveryState) Final() bool {
	return s == Completed || s == FailedTerminal || s == Rejected || s == Canceled
}

// DeliveryFact is one assertion about a mention.
type DeliveryFact struct {
	State  DeliveryState `json:"state" enum:"recipient_committed,processing,completed,failed_terminal,rejected,canceled"`
	Reason Reason        `json:"reason,omitzero"`
	Time   time.Time     `json:"time"`
}

// Turn is where one mention of an agent stands.
type Turn struct {
	Room  RoomID        `json:"room_id"`
	Event EventID       `json:"event_id"`
	State DeliveryState `json:"state" enum:"queued,recipient_committed,processing,completed,failed_terminal,rejected,canceled"`
	// Reason is why there is no answer. While the state is not final, it can pass.
	Reason       Reason         `json:"reason,omitzero"`
	Explanation  string         `json:"explanation" doc:"Where it stands, in a sentence."`
	RetryAfterMS int64          `json:"retry_after_ms,omitzero" doc:"When to ask again for a turn that must wait."`
	Allowance    Usage          `json:"allowance,omitzero" doc:"The most that the turn may consume, over all its attempts."`
	Used         Usage          `json:"used,omitzero"`
	Answer       EventID        `json:"answer,omitzero"`
	Facts        []DeliveryFact `json:"facts"`
}

// Mention names a message that mentions an agent.
type Mention struct {
	Room  RoomID  `json:"room_id"`
	Event EventID `json:"event_id"`
}

// Custodies lists mentions whose bytes a supervisor has stored.
type Custodies struct {
	Mentions []Mention `json:"mentions" maxItems:"100"`
}

// Failure ends a turn without an answer. The room is told, once.
type Failure struct {
	Mention
	Reason Reason `json:"reason" enum:"model_failed,harness_failed,harness_timed_out,no_sandbox,answer_refused,budget_spent,backlog_full"`
	Used   Usage  `json:"used,omitzero"`
}

// AgentInfo is an agent, as its owner sees it.
type AgentInfo struct {
	Profile
	Harness  Harness  `json:"harness"`
	Paused   bool     `json:"paused"`
	Presence Presence `json:"presence" enum:"live,recent,stale,unknown"`
	Grants   []Grant  `json:"grants"`
	Used     Usage    `json:"used" doc:"Under all its grants, past ones too."`
	Running  []Turn   `json:"running"`
}

// AgentList is a person's agents.
type AgentList struct {
	Agents  []AgentInfo `json:"agents"`
	Stopped bool        `json:"stopped" doc:"An administrator has stopped all agents."`
}

// Switch pauses or resumes. Mentions wait meanwhile, and no agent's message is accepted.
type Switch struct {
	Paused bool `json:"paused"`
}

// ToAgent is the input of an endpoint that takes one of the caller's agents and a body.
type ToAgent[T any] struct {
	Agent string `path:"agent" maxLength:"400" doc:"Its ID, or its name without the owner."`
	Body  T
}

// TurnQuery asks after one mention of one of the caller's agents. An agent can ask after its own.
type TurnQuery struct {
	Agent string  `path:"agent" maxLength:"400" doc:"Its ID, or its name without the owner."`
	Room  RoomID  `path:"room"`
	Event EventID `path:"event"`
}

// TurnLogQuery asks for an agent's latest turns.
type TurnLogQuery struct {
	Agent string `path:"agent" maxLength:"400" doc:"Its ID, or its name without the owner."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"50"`
}

// TurnList is turns, the newest first.
type TurnList struct {
	Turns []Turn `json:"turns"`
}

// The endpoints that people call about their agents. An agent is enrolled like
// any harness, with the kind "agent", and removed by revoking that harness.
var (
	ListAgents = Endpoint[Empty, AgentList]{http.MethodGet, "/v1/agents", "listAgents", "List your agents with their presence, grants and spend", AuthToken}
	PauseAgent = Endpoint[ToAgent[Switch], Empty]{http.MethodPut, "/v1/agents/{agent}/paused", "pauseAgent", "Pause or resume your agent", AuthToken}
	ListTurns  = Endpoint[TurnLogQuery, TurnList]{http.MethodGet, "/v1/agents/{agent}/turns", "listTurns", "List your agent's latest turns", AuthToken}
	GetTurn    = Endpoint[TurnQuery, Turn]{http.MethodGet, "/v1/agents/{agent}/turns/{room}/{event}", "getTurn", "Say what came of a message, or why it did not wake your agent", AuthToken}
	CancelTurn = Endpoint[TurnQuery, Turn]{http.MethodDelete, "/v1/agents/{agent}/turns/{room}/{event}", "cancelTurn", "Cancel a turn that has no answer yet", AuthToken}
	StopAgents = Endpoint[WithBody[Switch], Empty]{http.MethodPut, "/v1/admin/agents/paused", "stopAgents", "Stop or resume every agent in the domain", AuthToken}
)

// The endpoints that a supervisor calls with an agent's harness. Each is safe to repeat.
var (
	CommitMentions = Endpoint[WithBody[Custodies], Empty]{http.MethodPut, "/v1/agent/custody", "commitMentions", "Assert that mentions are stored on the supervisor's disk", AuthToken}
	StartTurn      = Endpoint[WithBody[Mention], Turn]{http.MethodPut, "/v1/agent/turn", "startTurn", "Ask for a turn; run a model only if it is processing with no reason to wait", AuthToken}
	FailTurn       = Endpoint[WithBody[Failure], Turn]{http.MethodPut, "/v1/agent/failure", "failTurn", "Give up on a turn, or report what a canceled one consumed", AuthToken}
)
