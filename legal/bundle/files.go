package bundle

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"strings"

	"filippo.io/age"

	"parley/spec"
)

// Fate is what the exporter found of a file. All else about it is in the signed event.
type Fate struct {
	// Quarantined means that no scan released it, and so it may be harmful.
	Quarantined bool   `json:"quarantined,omitzero"`
	Omitted     Reason `json:"omitted,omitzero"`
	// Plain describes what an encrypted file decrypts to.
	Plain *spec.FileManifest `json:"plain,omitzero"`
}

// Attachment is a file of a message, as the export has it.
type Attachment struct {
	ID       string          `json:"control_number"`
	Artifact spec.ArtifactID `json:"artifact_id"`
	spec.FileManifest
	Quarantined bool   `json:"quarantined,omitzero"`
	Omitted     Reason `json:"omitted,omitzero"`
	Path        string `json:"path,omitzero"`

	uploaded spec.FileManifest
	key      string // decrypts what was uploaded
}

// Attachments lists the files that a message carries, with what its opened text says of each.
func (e *Entry) Attachments() (files []Attachment) {
	if e.Parsed == nil || e.Parsed.Type != spec.Message {
		return nil
	}
	inner := spec.FilesOf(e.Opened)
	for i, signed := range spec.FilesOf(e.Payload) {
		file := Attachment{Artifact: signed.ArtifactID, FileManifest: signed.FileManifest, uploaded: signed.FileManifest}
		if e.Parsed.Class != spec.Managed {
			file.Name, file.Omitted = "encrypted.age", Encrypted
		}
		if i < len(inner) && inner[i].ArtifactID == signed.ArtifactID {
			file.Name, file.MediaType, file.key = inner[i].Name, inner[i].MediaType, inner[i].Key
		}
		files = append(files, file)
	}
	return files
}

// Source opens the bytes that were uploaded for an attachment.
type Source func(*Attachment) (io.ReadCloser, error)

// Examine reads a file through. An error means that it is not what its event names.
// Plain is set if it is encrypted, and its message's key decrypts it.
func (open Source) Examine(file Attachment) (plain *spec.FileManifest, err error) {
	if err := open.copyUploaded(io.Discard, &file); err != nil || file.key == "" {
		return nil, err
	}
	measured, err := open.measure(io.Discard, &file, file.key, spec.MaxFileBytes)
	if err != nil {
		return nil, nil //nolint:nilerr // Its sender gave a wrong key, and the ciphertext is all that there is.
	}
	return &measured, nil
}

// measure copies at most one byte more than maxBytes, decrypted if there is a key.
func (open Source) measure(w io.Writer, file *Attachment, key string, maxBytes int64) (measured spec.FileManifest, err error) {
	uploaded, err := open(file)
	if err != nil {
		return measured, err
	}
	defer uploaded.Close()
	var bytes io.Reader = uploaded
	if key != "" {
		identity, err := age.ParseX25519Identity(key)
		if err != nil {
			return measured, err
		}
		if bytes, err = age.Decrypt(uploaded, identity); err != nil {
			return measured, err
		}
	}
	hash := sha256.New()
	measured.Size, err = io.Copy(io.MultiWriter(w, hash), io.LimitReader(bytes, maxBytes+1))
	measured.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return measured, err
}

// ErrWrongFile is in the chain of the error for bytes that do not have the hash in their event.
var ErrWrongFile = spec.Errorf(spec.Conflict, "it is not the file that its event names")

func (open Source) copyExactly(w io.Writer, file *Attachment, key string, want spec.FileManifest) error {
	got, err := open.measure(w, file, key, want.Size)
	if err == nil && (got.Size != want.Size || got.SHA256 != want.SHA256) {
		err = ErrWrongFile
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.uploadedPath(), err)
	}
	return nil
}

func (open Source) copyUploaded(w io.Writer, file *Attachment) error {
	return open.copyExactly(w, file, "", file.uploaded)
}

// CopyTo writes the bytes that people read.
func (open Source) CopyTo(w io.Writer, file *Attachment) error {
	return open.copyExactly(w, file, file.key, file.FileManifest)
}

// uploadedPath is where the export keeps the bytes that were signed.
func (a *Attachment) uploadedPath() string {
	if a.key != "" {
		return "evidence/" + a.ID + ".age"
	}
	return a.Path
}

var plainExtension = spec.Pattern(`^\.[a-z0-9]{1,10}$`)

// settle gives a file its place. No part of its path but a plain extension is a user's text.
func (a *Attachment) settle(id string, fate Fate) {
	a.ID, a.Quarantined = id, fate.Quarantined
	if fate.Omitted != "" {
		a.Omitted = FileMissing
		return
	}
	if fate.Plain != nil && a.key != "" {
		a.Size, a.SHA256, a.Omitted = fate.Plain.Size, fate.Plain.SHA256, ""
	} else if a.key != "" {
		a.Name, a.key = a.Name+".age", ""
	}
	a.Path = "files/" + id
	if extension := strings.ToLower(path.Ext(a.Name)); plainExtension().MatchString(extension) {
		a.Path += extension
	}
	if a.Quarantined {
		a.Path += ".quarantined"
	}
}

func (d *Document) writeFiles(id string, open Source, sink Sink) (err error) {
	number := 0
	for i := range d.Entries {
		entry := &d.Entries[i]
		if entry.files = entry.Attachments(); len(entry.files) != len(entry.Fates) {
			return fmt.Errorf("seq %d of %s has %d files, and %s accounts for %d", entry.Seq, d.Room, len(entry.files), EvidenceFile(id), len(entry.Fates))
		}
		for j, fate := range entry.Fates {
			file := &entry.files[j]
			number++
			if file.settle(fmt.Sprintf("%s-%04d", id, number), fate); file.Path == "" {
				continue
			}
			if file.key != "" {
				err = sink(file.uploadedPath(), func(w *bufio.Writer) error { return open.copyUploaded(w, file) })
			}
			if err == nil {
				err = sink(file.Path, func(w *bufio.Writer) error { return open.CopyTo(w, file) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
