// Package bundle is the format of an export: its evidence, the readable files
// that follow from the evidence, and the check of both. It needs no server, and
// imports only package spec.
//
// A readable file is a pure function of the evidence. The exporter calls that
// function to write it, and [Verify] calls it again to compare. So any change to
// what is rendered needs a new [Version].
package bundle

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"sort"
	"strings"
	"time"

	"parley/spec"
)

// Version is the version of the format.
const Version = 1

// The files that every export has.
const (
	ManifestFile  = "manifest.json"
	SignatureFile = "manifest.sig"
	SumsFile      = "SHA256SUMS"
	ScopeFile     = "evidence/scope.json"
	AuditFile     = "evidence/audit.jsonl"
)

// Sink takes one file of an export.
type Sink func(name string, write func(*bufio.Writer) error) error

// Bytes adds a file that is in memory.
func (sink Sink) Bytes(name string, data []byte) error {
	return sink(name, func(w *bufio.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Manifest is what the export key signs. It vouches for the files; the audit log
// and the rooms' chains, under other keys, vouch for what they say.
type Manifest struct {
	Version int          `json:"version"`
	Domain  string       `json:"domain"`
	Keys    spec.Keyring `json:"keys"`
	// Succession is that of the export key. Its last has signed.
	Succession spec.Succession `json:"succession,omitempty"`
	Sums       string          `json:"sums_sha256"`
}

// Preimage returns the exact bytes that are signed for a manifest's text.
func Preimage(manifest []byte) []byte { return append([]byte("parley/export/v1\n"), manifest...) }

// SumLine returns a file's line in [SumsFile], as sha256sum writes it.
func SumLine(name string, sum spec.Hash) string { return fmt.Sprintf("%x  %s\n", sum[:], name) }

// Scope states what an export has. Its hash enters the audit log before any content is read.
type Scope struct {
	Export      string            `json:"export_id"`
	Domain      string            `json:"domain"`
	Matter      string            `json:"matter"`
	Format      spec.ExportFormat `json:"format"`
	RequestedBy string            `json:"requested_by"`
	RequestedAt time.Time         `json:"requested_at"`
	// Criteria say in words how the rooms and ranges were chosen.
	Criteria []string `json:"criteria"`
	Zone     Zone     `json:"zone"`
	// Partners has the keys of the other domains that signed a head.
	Partners map[string]spec.Keyring `json:"partners,omitempty"`
	Rooms    []Room                  `json:"rooms"`
}

// Room is one room's share of an export.
type Room struct {
	spec.RoomLabel
	Stretches []spec.Stretch `json:"stretches"`
	// Gaps are within the criteria, but this domain's copy does not have them.
	Gaps []spec.Interval `json:"gaps,omitempty"`
}

// Ranges returns the seqs of the room's stretches.
func (r *Room) Ranges() (ranges []spec.Interval) {
	for _, stretch := range r.Stretches {
		ranges = append(ranges, stretch.Interval)
	}
	return ranges
}

// Events counts the events of all the stretches.
func (s *Scope) Events() (count int64) {
	for _, room := range s.Rooms {
		for _, stretch := range room.Stretches {
			count += stretch.Until - stretch.From + 1
		}
	}
	return count
}

// DocumentID returns the control number of the export's document with this number, from 1.
func (s *Scope) DocumentID(number int) string {
	return fmt.Sprintf("%.6s%07d", strings.ToUpper(strings.TrimPrefix(s.Export, "x_")), number)
}

// Zone is a time zone with its rules, so that no two machines' databases of zones need agree.
type Zone struct {
	Name    string   `json:"name"`
	Offsets []Offset `json:"offsets"`
}

// Offset is in force from a Unix time until the next one's.
type Offset struct {
	From    int64 `json:"from"`
	Seconds int   `json:"seconds"`
}

// NewZone returns the rules of a zone between two times.
func NewZone(location *time.Location, from, until time.Time) Zone {
	zone := Zone{Name: location.String()}
	for t := from.In(location); !t.IsZero() && !t.After(until); {
		_, seconds := t.Zone()
		zone.Offsets = append(zone.Offsets, Offset{From: t.Unix(), Seconds: seconds})
		if _, end := t.ZoneBounds(); end.IsZero() || end.After(t) {
			t = end
		} else { // On the last day of a leap year, the end can be the day's start.
			t = t.Add(24 * time.Hour)
		}
	}
	return zone
}

// At returns a time in the zone.
func (z Zone) At(unixMS int64) time.Time {
	t := time.UnixMilli(unixMS)
	if len(z.Offsets) == 0 {
		return t.UTC()
	}
	later := sort.Search(len(z.Offsets), func(i int) bool { return z.Offsets[i].From > t.Unix() })
	return t.In(time.FixedZone("", z.Offsets[max(later-1, 0)].Seconds))
}

// Seal returns what the audit log records when an export is complete: one hash of all its evidence.
func Seal(scope spec.Hash, documents []Summary, leases []LeaseSummary) spec.Hash {
	sum := sha256.New()
	sum.Write(scope[:])
	for i := range documents {
		sum.Write(documents[i].Evidence[:])
	}
	for i := range leases {
		sum.Write(leases[i].Evidence[:])
	}
	return spec.Hash(sum.Sum(nil))
}

// AuditLine is a line of [AuditFile]: first the checkpoint, then each record that the export relies on.
type AuditLine struct {
	Checkpoint string      `json:"checkpoint,omitzero"`
	Position   int64       `json:"position,omitzero"`
	Record     string      `json:"record,omitzero"`
	Inclusion  []spec.Hash `json:"inclusion,omitempty"`
}
