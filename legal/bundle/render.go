package bundle

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// timeLayout is RFC 3339, with the protocol's precision.
const timeLayout = "2006-01-02T15:04:05.000-07:00"

// Summary is what an export's indexes need of one document.
type Summary struct {
	ID           string        `json:"id"`
	Evidence     spec.Hash     `json:"evidence"`
	Room         int           `json:"room"` // its index in the scope
	Seqs         spec.Interval `json:"seqs"`
	FirstMS      int64         `json:"first"`
	LastMS       int64         `json:"last"`
	Events       int           `json:"events"`
	Participants []Person      `json:"participants"`
	Files        []Attachment  `json:"files,omitempty"`
	Omissions    []Omission    `json:"omissions,omitempty"`
}

// Omission is a run of events, or one file, that an export lacks for one reason.
type Omission struct {
	spec.Interval
	Reason Reason `json:"reason"`
	Detail string `json:"detail,omitzero"`
}

// page is a document that is ready to be written in any format.
type page struct {
	Summary
	scope  *Scope
	room   *Room
	events []event
	open   Source
}

// Render writes the files that follow from a document of the room at an index of the scope.
func (s *Scope) Render(id string, room int, d *Document, open Source, sink Sink) (Summary, error) {
	p := &page{scope: s, room: &s.Rooms[room], open: open, events: make([]event, 0, len(d.Entries))}
	p.Summary = Summary{ID: id, Room: room, Seqs: spec.Interval{From: d.Entries[0].Seq, Until: d.Entries[len(d.Entries)-1].Seq}, Events: len(d.Entries)}
	if err := d.writeFiles(id, open, sink); err != nil {
		return Summary{}, err
	}
	p.read(d)
	format, known := formats[s.Format]
	if !known {
		return Summary{}, fmt.Errorf("%q is not a format", s.Format)
	}
	if err := sink(readerFile(id), p.writeHTML); err != nil {
		return Summary{}, err
	}
	return p.Summary, sink(format.file(id), func(w *bufio.Writer) error { return format.write(p, w) })
}

type format struct {
	folder, extension string
	write             func(*page, *bufio.Writer) error
}

func (f format) file(id string) string { return f.folder + "/" + id + f.extension }

var formats = map[spec.ExportFormat]format{
	spec.FormatRSMF:  {"rsmf", ".rsmf", (*page).writeRSMF},
	spec.FormatEML:   {"eml", ".eml", (*page).writeEML},
	spec.FormatDAT:   {"text", ".txt", (*page).writeTranscript},
	spec.FormatJSONL: {"jsonl", ".jsonl", (*page).writeJSONL},
}

func (p *page) read(d *Document) {
	erasedAt := map[int64]string{}
	for _, tombstone := range d.Tombstones {
		for _, seq := range tombstone.Seqs {
			erasedAt[seq] = "Erased at " + p.scope.Zone.At(tombstone.TimeMS).Format(timeLayout)
		}
	}
	participants := map[string]Person{}
	for i := range d.Entries {
		entry := &d.Entries[i]
		if entry.Omitted != "" {
			p.omit(Omission{spec.Interval{From: entry.Seq, Until: entry.Seq}, entry.Omitted, erasedAt[entry.Seq]})
		}
		if entry.Parsed == nil {
			continue
		}
		e := p.eventOf(d, entry)
		participants[e.Sender.Address], participants[e.Subject.Address] = e.Sender, e.Subject
		p.FirstMS, p.LastMS = cmp.Or(p.FirstMS, entry.Parsed.TimeMS), entry.Parsed.TimeMS
		p.events = append(p.events, e)
	}
	delete(participants, "")
	for _, address := range slices.Sorted(maps.Keys(participants)) {
		p.Participants = append(p.Participants, participants[address])
	}
}

func (p *page) omit(next Omission) {
	if n := len(p.Omissions); n > 0 {
		if last := &p.Omissions[n-1]; last.Until+1 == next.From && last.Reason == next.Reason && last.Detail == next.Detail {
			last.Until++
			return
		}
	}
	p.Omissions = append(p.Omissions, next)
}

func (s *Scope) when(unixMS int64, layout string) string {
	if unixMS == 0 {
		return ""
	}
	return s.Zone.At(unixMS).Format(layout)
}

func (s *Scope) title(d *Summary) string {
	return s.Rooms[d.Room].Name + ", " + cmp.Or(s.when(d.FirstMS, time.DateOnly), "undated")
}

func (p *page) writeJSONL(w *bufio.Writer) (err error) {
	encoder := jsontext.NewEncoder(w)
	for i := 0; err == nil && i < len(p.events); i++ {
		err = json.MarshalEncode(encoder, &p.events[i])
	}
	return err
}
