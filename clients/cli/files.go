package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"parley/spec"
)

var fileCommands = command{use: "file", short: "Send, fetch and list files", subcommands: []command{
	{
		use: "send ROOM FILE...", short: "Send files in one message", run: sendFiles,
		long: "A FILE of - reads stdin, and needs --name. Others can fetch a file once it has been scanned.",
		example: `  parley file send general report.pdf --text "The figures for March"
  pg_dump -s app | parley file send ops - --name schema.sql`,
		flags: []flag{
			{"text", "send this `TEXT` with the files"},
			{"name", "call the one file `NAME`"},
			{"key", "send once however often it is repeated with this `KEY`, and resume the upload"},
			{"thread", "send in the thread under this `EVENT`"},
			{"reply-to", "answer this `EVENT`"},
			{"optional", "send the message first; everyone sees the files as incomplete until they have arrived"},
			{"derived-from", "record that the files were made from this `ARTIFACT` of the room; can be repeated"},
			{"made-with", "with --derived-from, the `PROGRAM` that made them, and its version"},
		},
	},
	{
		use: "get ARTIFACT", short: "Fetch a file, once its scan has released it", run: getFile,
		long: "Without --out, or if that names a folder, the file keeps its own name and replaces nothing.",
		flags: []flag{
			{"out", "write to this `FILE` or folder, or to stdout for -"},
			{"timeout", "stop waiting for its release after this `DURATION` (default 10m)"},
		},
	},
	{use: "list ROOM", short: "List a room's files, the newest first", run: inRoom(listFiles)},
	{use: "show ARTIFACT", short: "Show a file's state, and what its scan did and did not check", run: showFile},
}}

func sizeOf(file spec.Attachment) string {
	return humanize.IBytes(uint64(max(cmp.Or(file.PlainSize, file.Size), 0)))
}

func stateOf(file *spec.File) string {
	return string(file.State) + when(file.Reason != "", ": "+string(file.Reason)) + when(file.Unscanned, ", unscanned")
}

func listFiles(s *session, room spec.RoomID) error {
	files := func(yield func(*spec.File, error) bool) {
		for file, err := range s.client.Files(s.ctx, room) {
			if err == nil {
				file = withoutKey(file)
			}
			if !yield(file, err) {
				return
			}
		}
	}
	return list(s, files, "NAME,SIZE,FROM,SENT,STATE,ARTIFACT", func(file *spec.File) row {
		return row{file.Name, sizeOf(file.Attachment), senderLabel(file.Sender), file.Time, stateOf(file), file.ArtifactID}
	})
}

func showFile(s *session) error {
	file, err := s.client.File(s.ctx, spec.ArtifactID(s.value("ARTIFACT")))
	if err != nil {
		return err
	}
	scan, lineage := cmp.Or(file.Scan, &spec.Scan{}), cmp.Or(file.Lineage, &spec.Lineage{})
	fields := []row{
		{"Name", file.Name}, {"Size", sizeOf(file.Attachment)}, {"SHA-256", file.SHA256 + when(file.RoomID.Encrypted(), " (encrypted)")},
		{"From", senderLabel(file.Sender)}, {"Sent", file.Time}, {"Room", s.titleOf(file.RoomID)},
		{"State", stateOf(&file)}, {"Because", file.Explanation}, {"Made with", lineage.Transformer},
	}
	for _, parent := range lineage.Parents {
		fields = append(fields, row{"Made from", parent.ArtifactID})
	}
	fields = append(fields,
		row{"Scanned", scan.ScannedAt}, row{"Detected as", scan.MediaType}, row{"Checked", join(scan.Checked)}, row{"Not checked", join(scan.NotChecked)},
		row{"ClamAV", scan.ClamAV}, row{"Sandbox", scan.Sandbox})
	for _, finding := range scan.Findings {
		fields = append(fields, row{"Found", cmp.Or(finding.Detail, string(finding.Kind))})
	}
	return s.describe(withoutKey(&file), fields...)
}

// filesText lists a message's files under its text.
func filesText(event *spec.Event) string {
	var text strings.Builder
	for _, file := range spec.FilesOf(event.Content) {
		fmt.Fprintf(&text, "\nfile %q, %s, %s", file.Name, sizeOf(file), file.ArtifactID)
	}
	return text.String()
}

// withEditedText keeps the files of the message that is edited.
func withEditedText(s *session, room spec.RoomID, submission *spec.Submission) error {
	text, err := s.text()
	if err != nil {
		return err
	}
	message, err := call(s, spec.GetEvent, spec.EventQuery{Room: room, Event: submission.Target})
	submission.Content = spec.MustEncode(spec.MessageContent{Body: text, Files: spec.FilesOf(message.Content)})
	return err
}

// progress returns what shows a transfer's share on a terminal's last line.
func (s *session) progress(name string) func(done, total int64) {
	stderr := s.cmd.ErrOrStderr()
	if !isTerminal(stderr) {
		return func(int64, int64) {}
	}
	name, _ = cut(inert(name), 40)
	return func(done, total int64) {
		fmt.Fprint(stderr, "\r\x1b[K"+when(done < total, fmt.Sprintf("%s  %d%% of %s", name, 100*done/max(total, 1), humanize.IBytes(uint64(total)))))
	}
}
