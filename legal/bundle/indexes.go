package bundle

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"iter"
	"strings"

	"parley/spec"
)

const (
	reportFile = "report.csv"
	// byteOrderMark is how spreadsheets and review tools know UTF-8.
	byteOrderMark = "\ufeff"
)

// RenderIndexes writes the files that are about all the documents.
func (s *Scope) RenderIndexes(documents []Summary, leases []LeaseSummary, sink Sink) error {
	err := cmp.Or(
		sink(readerIndex, func(w *bufio.Writer) error {
			s.writeReaderIndex(w, documents)
			writeLeaseIndex(w, leases)
			return nil
		}),
		sink.Bytes(readerStyleFile, []byte(readerStyle)),
		sink(reportFile, func(w *bufio.Writer) error { return writeCSV(w, s.report(documents)) }),
	)
	switch {
	case err != nil:
		return err
	case s.Format == spec.FormatDAT:
		return sink("loadfile.dat", func(w *bufio.Writer) error { return writeDAT(w, s.records(documents)) })
	}
	return sink("index.csv", func(w *bufio.Writer) error { return writeCSV(w, s.records(documents)) })
}

func (s *Scope) eachOmission(documents []Summary, visit func(room *Room, document string, omission Omission) bool) {
	for i := range s.Rooms {
		for _, gap := range s.Rooms[i].Gaps {
			if !visit(&s.Rooms[i], "", Omission{Interval: gap, Reason: NotVisible}) {
				return
			}
		}
	}
	for _, d := range documents {
		for _, omission := range d.Omissions {
			if !visit(&s.Rooms[d.Room], d.ID, omission) {
				return
			}
		}
	}
}

// Omissions counts the events and files that the report lists.
func (s *Scope) Omissions(documents []Summary) (count int64) {
	s.eachOmission(documents, func(_ *Room, _ string, omission Omission) bool {
		count += omission.Until - omission.From + 1
		return true
	})
	return count
}

// Lacks returns the seqs of each room that the report lists, and of which a later export might have more.
func (s *Scope) Lacks(documents []Summary) map[spec.RoomID][]spec.Interval {
	lacks := map[spec.RoomID][]spec.Interval{}
	s.eachOmission(documents, func(room *Room, _ string, omission Omission) bool {
		if omission.Reason != Erased {
			lacks[room.RoomID] = append(lacks[room.RoomID], omission.Interval)
		}
		return true
	})
	return lacks
}

func (s *Scope) report(documents []Summary) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if yield([]string{"Room", "RoomID", "Document", "FirstSeq", "LastSeq", "Reason", "Explanation", "Detail"}) {
			s.eachOmission(documents, func(room *Room, document string, o Omission) bool {
				return yield([]string{room.Name, string(room.RoomID), document, fmt.Sprint(o.From), fmt.Sprint(o.Until), string(o.Reason), explanations[o.Reason], o.Detail})
			})
		}
	}
}

// records yields the headings, then a record for each document and each of its files.
func (s *Scope) records(documents []Summary) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		more := yield([]string{
			"ControlNumber", "BegAttach", "EndAttach", "ParentID", "RecordType", "Room", "RoomID", "Participants",
			"BeginDate", "EndDate", "TimeZone", "FirstSeq", "LastSeq", "Events", "FileName", "FileSize", "SHA256", "NativePath", "TextPath",
		})
		for i := 0; more && i < len(documents); i++ {
			d := &documents[i]
			room, last, names := &s.Rooms[d.Room], d.ID, make([]string, len(d.Participants))
			for j, person := range d.Participants {
				names[j] = person.String()
			}
			if len(d.Files) > 0 {
				last = d.Files[len(d.Files)-1].ID
			}
			record := func(id, parent, kind string, rest ...string) []string {
				return append([]string{
					id, d.ID, last, parent, kind, room.Name, string(room.RoomID), strings.Join(names, "; "),
					s.when(d.FirstMS, timeLayout), s.when(d.LastMS, timeLayout), s.Zone.Name, fmt.Sprint(d.Seqs.From), fmt.Sprint(d.Seqs.Until),
				}, rest...)
			}
			native, text := formats[s.Format].file(d.ID), ""
			if s.Format == spec.FormatDAT {
				native, text = readerFile(d.ID), native
			}
			more = yield(record(d.ID, "", "Conversation", fmt.Sprint(d.Events), "", "", "", native, text))
			for _, file := range d.Files {
				more = more && yield(record(file.ID, d.ID, "Attachment", "", file.Name, fmt.Sprint(file.Size), file.SHA256, file.Path, ""))
			}
		}
	}
}

// formula matches where a spreadsheet would start one, also in a locale whose cells end at a semicolon.
var formula = spec.Pattern(`(^|;)([\s\p{Z}"]*[=+\-@＝＋－＠])`)

func writeCSV(w *bufio.Writer, records iter.Seq[[]string]) error {
	_, _ = w.WriteString(byteOrderMark)
	table := csv.NewWriter(w)
	table.UseCRLF = true
	for record := range records {
		for i, cell := range record {
			record[i] = formula().ReplaceAllString(oneLine(cell), "$1'$2")
		}
		if err := table.Write(record); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}

// writeDAT writes a Concordance load file. No field has a line break, so a ® is always itself.
func writeDAT(w *bufio.Writer, records iter.Seq[[]string]) error {
	const quote, separator = "þ", "\x14"
	_, err := w.WriteString(byteOrderMark)
	for record := range records {
		for i, field := range record {
			record[i] = quote + strings.ReplaceAll(oneLine(field), quote, quote+quote) + quote
		}
		if _, err = w.WriteString(strings.Join(record, separator) + "\r\n"); err != nil {
			break
		}
	}
	return err
}
