package spec

import (
	"cmp"
	"net/http"
	"time"
)

// RoomQuarantine tells a room's devices and copies that events were put in quarantine, or were judged.
const RoomQuarantine EventType = "room.quarantine"

// MaxJudged is how many events one notice or one decision names.
const MaxJudged = 100

// Judgment is how an event in a compromise window stands.
type Judgment string

// The judgments. Only a release ends the quarantine.
const (
	JudgmentPending  Judgment = "pending"
	JudgmentReleased Judgment = "released"
	JudgmentRejected Judgment = "rejected"
)

// QuarantineContent is the content of a [RoomQuarantine].
type QuarantineContent struct {
	Judgment Judgment  `json:"judgment" enum:"pending,released,rejected"`
	Events   []EventID `json:"events"`
	Edited   []EventID `json:"edited,omitempty" doc:"The messages that some of those events edit."`
}

// NewCompromise names one credential that someone else may have held, and when.
type NewCompromise struct {
	Harness    HarnessID `json:"harness_id,omitzero" doc:"A device, or an agent's harness."`
	Account    string    `json:"account,omitzero" doc:"A person whose passkey was stolen, and so any of whose devices and agents may be the thief's; or a guest who is blocked."`
	Partner    string    `json:"partner,omitzero" doc:"A suspended partner whose keys were stolen, and so any of whose people may be the thief."`
	From       time.Time `json:"from" doc:"The last moment at which it is known to have been safe."`
	Until      time.Time `json:"until,omitzero" doc:"By default, the window lasts until the credential is revoked."`
	Source     string    `json:"source" doc:"How the compromise became known."`
	Confidence string    `json:"confidence" enum:"suspected,confirmed"`
}

// Credential names what was stolen.
func (c NewCompromise) Credential() string { return cmp.Or(string(c.Harness), c.Account, c.Partner) }

// Compromise is a window, and how far its review has come.
type Compromise struct {
	ID string `json:"compromise_id"`
	NewCompromise
	Person     PersonID  `json:"person_id,omitzero"`
	DeclaredBy PersonID  `json:"declared_by"`
	DeclaredAt time.Time `json:"declared_at"`
	Searching  bool      `json:"searching,omitzero" doc:"The log is still being searched for its events."`
	Pending    int64     `json:"pending"`
	Released   int64     `json:"released"`
	Rejected   int64     `json:"rejected"`
}

// CompromiseList is newest first.
type CompromiseList struct {
	Compromises []Compromise `json:"compromises"`
}

// SuspectQuery asks for a page of a window's events.
type SuspectQuery struct {
	ID    string `path:"id"`
	After int64  `query:"after"`
}

// Suspect is an event in a window. It has content only for a caller who could read it before.
type Suspect struct {
	Event
	Judgment Judgment `json:"judgment" enum:"pending,released,rejected"`
}

// SuspectPage is in the order of the log. The last has no Next.
type SuspectPage struct {
	Events []Suspect `json:"events"`
	Next   int64     `json:"next,omitzero"`
}

// Adjudication decides some of a window's events.
type Adjudication struct {
	Events   []EventID `json:"events"`
	Judgment Judgment  `json:"judgment" enum:"released,rejected"`
	Reason   string    `json:"reason"`
}

// ToCompromise is a decision, and the window that it is about.
type ToCompromise struct {
	ID   string `path:"id"`
	Body Adjudication
}

// The endpoints of compromise windows.
var (
	DeclareCompromise = Endpoint[WithBody[NewCompromise], Compromise]{http.MethodPost, "/v1/admin/compromises", "declareCompromise", "Revoke a credential and quarantine its events in a window; needs approval", AuthToken}
	ListCompromises   = Endpoint[Empty, CompromiseList]{http.MethodGet, "/v1/compromises", "listCompromises", "List the compromise windows of the caller's credentials, or for an administrator all", AuthToken}
	ListSuspects      = Endpoint[SuspectQuery, SuspectPage]{http.MethodGet, "/v1/compromises/{id}/events", "listSuspects", "List a compromise window's events", AuthToken}
	Adjudicate        = Endpoint[ToCompromise, Compromise]{http.MethodPost, "/v1/admin/compromises/{id}/judgments", "adjudicate", "Release or reject events in quarantine; needs approval", AuthToken}
)
