package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
)

func sendFiles(s *session) error {
	paths := s.arguments["FILE"]
	switch {
	case len(paths) > spec.MaxAttachments:
		return Usagef("a message takes %d files, and these are %d; send them in several, or as a zip", spec.MaxAttachments, len(paths))
	case s.has("name") && len(paths) > 1:
		return Usagef("--name is for one file")
	case s.has("made-with") && !s.has("derived-from"):
		return Usagef("--made-with needs --derived-from")
	}
	room, err := s.room()
	if err != nil {
		return err
	}
	message, receipt, err := s.sendWithFiles(room, spec.MessageContent{Body: s.value("text")}, paths)
	if err != nil {
		return err
	}
	for _, file := range spec.FilesOf(message.Content) {
		_ = s.report(&struct {
			ArtifactID spec.ArtifactID `json:"artifact_id"`
			spec.FileManifest
			EventID spec.EventID    `json:"event_id"`
			RoomID  spec.RoomID     `json:"room_id"`
			Seq     int64           `json:"seq"`
			State   spec.Acceptance `json:"state"`
		}{file.ArtifactID, file.FileManifest, receipt.EventID, receipt.RoomID, receipt.Seq, receipt.State}, "Sent %s as %s", file.Name, file.ArtifactID)
	}
	return nil
}

// sendWithFiles uploads some files, and sends them in a message that the flags place and key.
func (s *session) sendWithFiles(room spec.RoomID, content spec.MessageContent, paths []string) (message spec.Submission, receipt spec.Receipt, err error) {
	message = spec.Submission{Type: spec.Message, Key: sdk.NewKey()}
	lineage, err := s.lineage()
	if err := cmp.Or(err, withMessageFlags(s, room, &message)); err != nil {
		return message, receipt, err
	}
	uploads, release, err := s.reserveFiles(room, message.Key, paths)
	defer release()
	if err != nil {
		return message, receipt, err
	}
	for _, upload := range uploads {
		upload.Optional, upload.Lineage = s.has("optional"), lineage
		content.Files = append(content.Files, upload.Attachment)
	}
	message.Content = spec.MustEncode(content)
	if receipt, err = s.deliver(room, message, uploads); sdk.Temporary(err) {
		err = mayBeStored(err, "message", message.Key)
	}
	return message, receipt, err
}

// reserveFiles starts an upload for each path. Call release after an error too.
func (s *session) reserveFiles(room spec.RoomID, key string, paths []string) (uploads []*sdk.PendingUpload, release func(), err error) {
	var sources []*os.File
	release = func() {
		for _, upload := range uploads {
			upload.Close()
		}
		for _, source := range sources {
			_ = source.Close()
		}
	}
	for i, path := range paths {
		source, file, err := s.openFile(path)
		if err != nil {
			return uploads, release, err
		}
		sources = append(sources, source)
		file.Key = spec.Hash(sha256.Sum256(fmt.Append(nil, i, " ", key))).String()
		upload, err := s.client.Reserve(s.ctx, room, file)
		if err != nil {
			return uploads, release, err
		}
		uploads = append(uploads, upload)
	}
	return uploads, release, nil
}

// deliver sends the message after its files or, if they are optional, before them.
func (s *session) deliver(room spec.RoomID, message spec.Submission, uploads []*sdk.PendingUpload) (receipt spec.Receipt, err error) {
	if s.has("optional") {
		receipt, err = s.client.Submit(s.ctx, room, message)
	}
	for i := 0; err == nil && i < len(uploads); i++ {
		err = uploads[i].Finish(s.ctx)
	}
	if err != nil || s.has("optional") {
		return receipt, err
	}
	return s.client.Submit(s.ctx, room, message)
}

func (s *session) lineage() (*spec.Lineage, error) {
	if !s.has("derived-from") {
		return nil, nil
	}
	lineage := &spec.Lineage{Transformer: s.value("made-with")}
	for _, id := range s.arguments["derived-from"] {
		parent, err := s.client.File(s.ctx, spec.ArtifactID(id))
		if err != nil {
			return nil, fmt.Errorf("--derived-from: %w", err)
		}
		lineage.Parents = append(lineage.Parents, spec.Parent{ArtifactID: parent.ArtifactID, SHA256: parent.SHA256})
	}
	return lineage, nil
}

func (s *session) openFile(path string) (source *os.File, file sdk.NewFile, err error) {
	if path == "-" && !s.has("name") {
		return nil, file, Usagef("give what is read from stdin a --name")
	}
	if source, err = s.openTwiceReadable(path); err != nil {
		return nil, file, err
	}
	size, err := source.Seek(0, io.SeekEnd)
	file.Name, file.Content = cmp.Or(s.value("name"), filepath.Base(path)), io.NewSectionReader(source, 0, size)
	file.MediaType, _, _ = strings.Cut(mime.TypeByExtension(filepath.Ext(file.Name)), ";")
	file.Progress = s.progress(file.Name)
	return source, file, err
}

// openTwiceReadable copies a pipe to a file that has no name.
func (s *session) openTwiceReadable(path string) (*os.File, error) {
	stream := s.cmd.InOrStdin()
	if path != "-" {
		source, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		info, err := source.Stat()
		if err != nil || info.Mode().IsRegular() {
			return source, err
		}
		defer source.Close()
		if info.Mode()&os.ModeNamedPipe == 0 {
			return nil, fmt.Errorf("%s is a folder or a device; to send a folder, zip it first", path)
		}
		stream = source
	}
	spool, err := os.CreateTemp("", "parley-stdin-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name())
	_, err = io.Copy(spool, stream)
	return spool, err
}
