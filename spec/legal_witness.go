package spec

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// OpenCheckpoint returns the tree that a domain's checkpoint signs.
func OpenCheckpoint(text, domain string, keys Keyring) (tree tlog.Tree, err error) {
	opened, _, err := OpenNote(text, domain, keys)
	if err != nil {
		return tree, err
	}
	if lines := strings.Split(opened.Text, "\n"); len(lines) >= 4 && lines[0] == domain {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
		if root, err := tlog.ParseHash(lines[2]); err == nil && sizeErr == nil {
			return tlog.Tree{N: int64(size), Hash: root}, nil
		}
	}
	return tree, fmt.Errorf("the checkpoint does not give the size and root of the log of %s", domain)
}

// TreeHashes converts a proof for package tlog.
func TreeHashes(proof []Hash) []tlog.Hash {
	converted := make([]tlog.Hash, len(proof))
	for i, hash := range proof {
		converted[i] = tlog.Hash(hash)
	}
	return converted
}

// Alarm is what a witness has found wrong with the log.
type Alarm string

// The alarms.
const (
	AlarmGap   Alarm = "gap"   // entries that the witness has seen are gone
	AlarmFork  Alarm = "fork"  // the log does not extend what the witness has seen
	AlarmStall Alarm = "stall" // no newer checkpoint has come for too long
)

// WitnessQuery says how much of the log a witness has seen.
type WitnessQuery struct {
	OldSize int64 `query:"old_size" minimum:"1"`
}

// Extension is the latest checkpoint, and the proof that it extends an earlier one.
type Extension struct {
	Note        string     `json:"note"`
	Consistency []Hash     `json:"consistency"`
	Succession  Succession `json:"succession,omitempty" doc:"Of the audit key, up to the one that signed."`
}

// Testimony is a witness's report. It enters the log, so the next checkpoint must be larger.
type Testimony struct {
	Note        string `json:"note" maxLength:"4000" doc:"The last checkpoint that it accepted, with its own signature added."`
	VerifierKey string `json:"verifier_key" maxLength:"400"`
	Alarm       Alarm  `json:"alarm,omitzero" enum:"gap,fork,stall"`
}

// Witness is a witness's latest report.
type Witness struct {
	Name string `json:"name"`
	Testimony
	Size       int64     `json:"size"`
	ReportedAt time.Time `json:"reported_at"`
}

// AuditState says how well the log is witnessed.
type AuditState string

// The states of the audit log.
const (
	Unwitnessed   AuditState = "unwitnessed" // the domain has no witness
	Witnessed     AuditState = "witnessed"
	AuditDegraded AuditState = "degraded_audit" // the witnesses are late
	AuditHolding  AuditState = "audit_hold"     // sensitive requests are refused
)

// AuditHealth is the state of the log, and its cause.
type AuditHealth struct {
	State     AuditState `json:"state" enum:"unwitnessed,witnessed,degraded_audit,audit_hold"`
	Cause     string     `json:"cause,omitzero"`
	Backlog   int64      `json:"backlog" doc:"Entries that no witness has seen."`
	Ceiling   int64      `json:"ceiling"`
	Witnesses []Witness  `json:"witnesses"`
}

// The endpoints of witnesses, and the one that reports on them.
var (
	GetExtension   = Endpoint[WitnessQuery, Extension]{http.MethodGet, WorkloadPath + "checkpoint", "getExtension", "Get the latest checkpoint, and a proof that it extends yours", AuthWorkload}
	Testify        = Endpoint[WithBody[Testimony], Empty]{http.MethodPut, WorkloadPath + "testimony", "testify", "Report what you have witnessed", AuthWorkload}
	GetAuditHealth = Endpoint[Empty, AuditHealth]{http.MethodGet, "/v1/audit/witnesses", "getAuditHealth", "Say how well the log is witnessed", AuthToken}
)
