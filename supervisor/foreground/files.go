package foreground

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
)

// A model gives and gets a file as text. With paths, it could use the supervisor
// to reach what its harness keeps it from.
var (
	readFileTool = ipc.Operation[readFileInput, string]{Name: "read_file"}
	sendFileTool = ipc.Operation[fileInput, string]{Name: "send_file"}
)

const maxReadFileBytes = 4 << 20

type readFileInput struct {
	Artifact spec.ArtifactID `json:"artifact_id" jsonschema:"From the files of a message."`
	From     int             `json:"from,omitzero" jsonschema:"The from of the previous result, for what follows."`
}

type fileInput struct {
	Room        string            `json:"room" jsonschema:"The room's name or ID."`
	Name        string            `json:"name" jsonschema:"The file's name, with its extension and no folder."`
	Text        string            `json:"text" jsonschema:"The file's content."`
	Body        string            `json:"body,omitzero" jsonschema:"A message to go with it."`
	Thread      spec.EventID      `json:"thread,omitzero" jsonschema:"The event ID of the thread's first message."`
	DerivedFrom []spec.ArtifactID `json:"derived_from,omitzero" jsonschema:"The files of this room that you made it from."`
	Subagent    string            `json:"subagent,omitzero" jsonschema:"If you are a subagent, your name in lower-case letters, digits and dashes."`
}

type listedFile struct {
	Artifact spec.ArtifactID `json:"artifact_id"`
	Name     string          `json:"untrusted_name"`
	Size     int64           `json:"size"`
}

func filesOf(attachments []spec.Attachment) (files []listedFile) {
	for _, file := range attachments {
		if file.ArtifactID.Valid() {
			files = append(files, listedFile{file.ArtifactID, file.Name, cmp.Or(file.PlainSize, file.Size)})
		}
	}
	return files
}

func (s *session) readFile(ctx context.Context, in readFileInput) (string, error) {
	file, err := s.client.AwaitFile(ctx, in.Artifact, nil)
	if err == nil {
		err = s.checkProvider(file.RoomID)
	}
	if err != nil {
		return "", err
	}
	s.noteRead(file.RoomID)
	if file.Size > maxReadFileBytes {
		return "", spec.Errorf(spec.TooLarge, "the file is too large to read here; the user can fetch it with 'parley file get'")
	}
	var content bytes.Buffer
	if err := s.client.Download(ctx, &file, &content); err != nil {
		return "", err
	}
	text := content.String()
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", spec.Errorf(spec.InvalidRequest, "the file is not UTF-8 text; the user can fetch it with 'parley file get'")
	}
	page, next, err := pageOf(text, in.From)
	if err != nil {
		return "", err
	}
	return render(struct {
		Notice    string `json:"notice"`
		Name      string `json:"untrusted_name"`
		Text      string `json:"untrusted_text"`
		Unscanned bool   `json:"unscanned,omitzero"`
		From      int    `json:"from,omitzero"`
	}{untrustedNotice, file.Name, page, file.Unscanned, next})
}

// pageOf returns as much of a text as one call gives, and where the rest begins, or 0.
func pageOf(text string, from int) (page string, next int, err error) {
	if from < 0 || from > len(text) || !utf8.ValidString(text[from:]) {
		return "", 0, spec.Errorf(spec.InvalidRequest, "from is not that of a previous result")
	}
	page = strings.ToValidUTF8(text[from:min(len(text), from+maxReadBytes)], "")
	if next = from + len(page); next == len(text) {
		next = 0
	}
	return page, next, nil
}

func (s *session) sendFile(ctx context.Context, in fileInput) (string, error) {
	message := messageInput{Room: in.Room, Body: cmp.Or(in.Body, in.Name), Thread: in.Thread, Subagent: in.Subagent}
	if err := cmp.Or(spec.CheckFileName(in.Name), message.check()); err != nil {
		return "", err
	}
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	var lineage *spec.Lineage
	for _, id := range in.DerivedFrom {
		parent, err := s.client.File(ctx, id)
		if err != nil {
			return "", err
		}
		lineage = cmp.Or(lineage, &spec.Lineage{})
		lineage.Parents = append(lineage.Parents, spec.Parent{ArtifactID: id, SHA256: parent.SHA256})
	}
	attachment, err := s.client.Upload(ctx, room, sdk.FileOf(in.Name, []byte(in.Text)))
	if err != nil {
		return "", err
	}
	attachment.Lineage = lineage
	result, err := s.submit(ctx, room, message, sdk.MessageWith(in.Body, attachment))
	if err != nil { // Otherwise it takes its owner's quota for a day.
		_, _ = sdk.Call(ctx, s.client, spec.CancelUpload, &spec.OfArtifact{Artifact: attachment.ArtifactID})
	}
	return result, err
}
