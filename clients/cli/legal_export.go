package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"parley/spec"
)

const progressEvery = 2 * time.Second

var (
	selectionFlags = slices.Concat([]flag{matterFlag}, periodFlags, []flag{
		{"time-zone", "the `ZONE` of the dates, and of the export's times and days, such as Europe/Paris (default UTC)"},
		{"increment", "leave out what the matter's downloaded exports had in full"},
	})
	zipFlag = flag{"out", "write the zip to `FILE`"}
)

var exportCommands = []command{
	{use: "preview", short: "Count what an export would have", flags: selectionFlags, run: previewExport},
	{
		use: "export", short: "Export what a matter's holds cover; needs approval", run: startExport,
		long:    "The server does the work. If you stop this command, 'parley legal download' picks the export up.",
		example: `  parley legal export --matter "Acme v. Us" --format rsmf --time-zone America/New_York --out acme.zip`,
		flags: append([]flag{
			{"format", "`rsmf|eml|dat|jsonl`"}, zipFlag,
			{"keep-sealed", "give sealed rooms as ciphertext, without waiting for their archive members"},
		}, selectionFlags...),
	},
	{use: "exports", short: "List a matter's exports", flags: []flag{matterFlag}, run: func(s *session) error {
		matter, err := s.matter()
		return list(s, each(matter.Exports, err), "ID,ASKED,BY,FORMAT,STATE,EVENTS,NOTE", func(e *spec.Export) row {
			return row{e.ExportID, e.RequestedAt, "@" + e.RequestedBy.Handle, e.Format, e.State, fmt.Sprintf("%d of %d", e.Written, e.Events), e.Problem}
		})
	}},
	{use: "download EXPORT", short: "Wait for an export, and save it", flags: []flag{zipFlag}, run: func(s *session) error {
		return s.saveExport(func() (string, error) { return strings.TrimSpace(s.value("EXPORT")), nil })
	}},
	{use: "remove EXPORT", short: "Stop an export, and erase the server's copy", run: func(s *session) error {
		_, err := call(s, spec.RemoveExport, spec.ByID{ID: strings.TrimSpace(s.value("EXPORT"))})
		return s.confirm(err, "Removed")
	}},
}

func (s *session) selection() (selection spec.Selection, err error) {
	zone, err := time.LoadLocation(strings.TrimSpace(s.value("time-zone")))
	if err != nil {
		return selection, Usagef("--time-zone takes a name such as UTC or America/New_York, not %q", s.value("time-zone"))
	}
	selection = spec.Selection{Matter: s.value("matter"), Increment: s.has("increment")}
	selection.Period, err = s.period(zone)
	return selection, cmp.Or(s.require("matter"), err)
}

func previewExport(s *session) error {
	selection, err := s.selection()
	if err != nil {
		return err
	}
	preview, err := call(s, spec.PreviewExport, body(selection))
	if err == nil && s.json {
		return s.report(preview, "")
	}
	preview.Rooms = append(preview.Rooms, spec.RoomTally{RoomLabel: spec.RoomLabel{Name: "In all"}, Tally: preview.Tally})
	return list(s, each(preview.Rooms, err), "ROOM,CLASS,HOST,EVENTS,MESSAGES,FILES,ERASED", func(r *spec.RoomTally) row {
		return row{labelText(r.RoomLabel), r.Class, r.OwnerDomain, r.Events, r.Messages, r.Files, r.Erased}
	})
}

func startExport(s *session) (err error) {
	order := spec.ExportOrder{Format: spec.ExportFormat(s.value("format")), TimeZone: strings.TrimSpace(s.value("time-zone")), KeepSealed: s.has("keep-sealed")}
	order.Selection, err = s.selection()
	if err := cmp.Or(err, s.require("format")); err != nil {
		return err
	}
	return s.saveExport(func() (string, error) {
		export, err := call(s, spec.StartExport, body(order))
		return export.ExportID, err
	})
}

func (s *session) saveExport(start func() (id string, err error)) error {
	if err := s.require("out"); err != nil {
		return err
	}
	path := s.value("out")
	var id string
	var export spec.Export
	err := s.saveWhole(path, func(w io.Writer) (err error) {
		if id, err = start(); err != nil {
			return err
		}
		told := time.Now()
		var last spec.Export
		export, err = s.client.AwaitExport(s.ctx, id, func(now spec.Export) {
			if time.Since(told) > progressEvery && (now.Written != last.Written || now.Problem != last.Problem) {
				told, last = time.Now(), now
				s.tell("%s: %d of %d events%s", id, now.Written, now.Events, when(now.Problem != "", "; waiting, since "+now.Problem))
			}
		})
		if err != nil {
			return err
		}
		return s.client.DownloadExport(s.ctx, id, w)
	})
	if err != nil && id != "" && export.State != spec.ExportFailed && export.State != spec.ExportRemoved && spec.CodeOf(err) == "" {
		return fmt.Errorf("%w; the server keeps the export, for 'parley legal download %s'", err, id)
	} else if err != nil {
		return err
	}
	matter, err := call(s, spec.GetMatter, spec.MatterQuery{Matter: export.Matter})
	if err != nil {
		return err
	}
	export.Downloaded = true
	result := struct {
		spec.Export
		Path        string `json:"path"`
		Fingerprint string `json:"fingerprint"`
	}{export, path, matter.Fingerprint}
	return s.describe(result, row{"Saved", path}, row{"Export", id}, row{"Events", export.Events},
		row{"Not exported", when(export.Omissions > 0, fmt.Sprintf("%d; see report.csv", export.Omissions))}, row{"Fingerprint", matter.Fingerprint})
}
