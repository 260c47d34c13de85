package spec

import (
	"fmt"
	"net/http"
)

// Incarnation is a domain's signed statement that its log went back, and goes on under a new name.
// What the previous incarnation signed after the fork is not in this one, and was no lie.
type Incarnation struct {
	Domain   string `json:"domain"`
	Name     string `json:"name"`
	Previous string `json:"previous"`
	Fork     int64  `json:"fork" doc:"The last position of the log that the two share."`
	// ForkRecord tells that entry from any other that has had its position.
	ForkRecord Hash   `json:"fork_record" doc:"The SHA-256 of the audit record there."`
	TimeMS     int64  `json:"time_ms"`
	Signature  []byte `json:"signature" doc:"By the receipt key."`
}

// Preimage returns the exact bytes that the domain signs.
func (i Incarnation) Preimage() []byte {
	return fmt.Appendf(nil, "parley/incarnation/v1\n%s\n%s\n%s\n%d\n%s\n%d\n", i.Domain, i.Name, i.Previous, i.Fork, i.ForkRecord, i.TimeMS)
}

// IncarnationList is every restore that the log has been through, the oldest first.
type IncarnationList struct {
	Incarnations []Incarnation `json:"incarnations"`
}

// BackupKeys is what a restore needs beside a backup.
type BackupKeys struct {
	Keys string `json:"keys" doc:"Where the server keeps the keys that open its backups. They are in no backup."`
}

// Readmission says who may sign in again after a restore.
type Readmission struct {
	People []string `json:"people,omitempty" maxItems:"100" doc:"Handles or IDs."`
	All    bool     `json:"all,omitzero" doc:"Also everyone who has no role. Those who have one must be named."`
}

// Readmitted is the outcome of a [Readmission].
type Readmitted struct {
	Readmitted int      `json:"readmitted"`
	Waiting    int      `json:"waiting" doc:"How many still await readmission."`
	WithRoles  []string `json:"waiting_with_roles" doc:"The handles of those among them who have a role."`
}

// The endpoints of backups.
var (
	GetBackup        = Route{http.MethodGet, "/v1/admin/backup", "getBackup", "Take a signed, encrypted backup of the domain", AuthToken}
	GetBackupKeys    = Endpoint[Empty, BackupKeys]{http.MethodGet, "/v1/admin/backup/keys", "getBackupKeys", "Say where the keys are that a restore needs", AuthToken}
	Readmit          = Endpoint[WithBody[Readmission], Readmitted]{http.MethodPost, "/v1/admin/readmissions", "readmit", "Let people sign in again after a restore; needs approval", AuthToken}
	ListIncarnations = Endpoint[Empty, IncarnationList]{http.MethodGet, "/v1/admin/incarnations", "listIncarnations", "List the domain's restores, with their fork points", AuthToken}
)

// Reckoning is a restored domain's question to a partner: how do the rooms stand in which it has had a part?
type Reckoning struct {
	Incarnation Incarnation `json:"incarnation"`
	After       RoomID      `json:"after,omitzero"`
	// Lost are rooms of the last answer that the restored domain owns, and cannot go on with.
	Lost []RoomID `json:"lost,omitempty"`
}

// RoomReports is a page of the answer to a [Reckoning]. The last has no Next.
type RoomReports struct {
	Rooms []RoomReport `json:"rooms,omitempty"`
	Next  RoomID       `json:"next,omitzero"`
}

// RoomReport is who owns a room, as far as a partner knows. Only its owner is told the head of the partner's copy.
type RoomReport struct {
	Room      RoomID     `json:"room_id"`
	Owner     string     `json:"owner_domain"`
	Seq       int64      `json:"seq,omitzero"`
	Link      Hash       `json:"link,omitzero"`
	Handovers []Handover `json:"handovers,omitempty"`
}

// Reckon is what a restored domain asks each partner before its shared rooms go on.
var Reckon = PartnerOperation[Reckoning, RoomReports]{"reckon"}
