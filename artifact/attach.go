package artifact

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"parley/roomserver"
	"parley/spec"
)

// forwardedLifetime is how long a file is kept for a message that waits in the outbox.
const forwardedLifetime = 30 * 24 * time.Hour

func (s *Service) joinMessages() {
	s.rooms.Precede(spec.Message, s.checkAttachments)
	s.rooms.Extend(spec.Message, eachAttachment(s.attach))
	s.rooms.ExtendForward(spec.Message, eachAttachment(s.forward))
	s.rooms.ExtendMirror(spec.Message, eachAttachment(s.mirror))
	s.rooms.Precede(spec.MessageEdit, s.checkEdit)
	s.rooms.AddPart(s.transferPart())
	s.rooms.OnErase(s.erase)
	s.rooms.OnSpare(s.spare)
}

func eachAttachment(handle func(*roomserver.Event, spec.Attachment) error) func(*roomserver.Event) error {
	return func(e *roomserver.Event) error {
		attachments := spec.FilesOf(e.Payload())
		for _, attachment := range attachments[:min(len(attachments), spec.MaxAttachments)] {
			if err := handle(e, attachment); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkAttachment(attachment spec.Attachment, room spec.RoomID) error {
	lineage := cmp.Or(attachment.Lineage, &spec.Lineage{})
	switch {
	case !attachment.ArtifactID.In(room):
		return spec.Errorf(spec.InvalidRequest, "%.200q is not the ID of an upload to this room", attachment.ArtifactID)
	case attachment.Key != "" || attachment.PlainSize != 0 || room.Encrypted() && lineage.Transformer != "":
		return spec.Errorf(spec.InvalidRequest, "a file's key and what describes its plaintext belong inside an encrypted message")
	case attachment.Lineage != nil && (len(lineage.Parents) == 0 || len(lineage.Parents) > spec.MaxFileParents):
		return spec.Errorf(spec.InvalidRequest, "a lineage has 1 to %d parents", spec.MaxFileParents)
	}
	return cmp.Or(attachment.Check(spec.ClassOf(room)), spec.CheckLine("transformer", lineage.Transformer, spec.MaxNameRunes))
}

func (s *Service) checkAttachments(e *roomserver.Event) error {
	attachments := spec.FilesOf(e.Payload())
	if len(attachments) == 0 {
		return nil
	}
	if len(attachments) > spec.MaxAttachments {
		return spec.Errorf(spec.TooLarge, "the message has %d files; the limit is %d", len(attachments), spec.MaxAttachments)
	}
	if _, err := e.Authorize(uploadAction); err != nil {
		return err
	}
	for i, attachment := range attachments {
		if slices.ContainsFunc(attachments[:i], func(other spec.Attachment) bool { return other.ArtifactID == attachment.ArtifactID }) {
			return spec.Errorf(spec.InvalidRequest, "the message has the same file twice")
		}
		if err := checkAttachment(attachment, e.Room.ID); err != nil {
			return err
		}
		if err := s.resolveLineage(e, attachment.Lineage); err != nil {
			return err
		}
	}
	return nil
}

// resolveLineage holds each parent to what the sender could have downloaded.
func (s *Service) resolveLineage(e *roomserver.Event, lineage *spec.Lineage) error {
	for _, named := range cmp.Or(lineage, &spec.Lineage{}).Parents {
		parent, err := s.load(e.Context(), named.ArtifactID)
		var message *roomserver.Stored
		if err == nil {
			message, err = e.VisibleEvent(parent.event)
		}
		if spec.CodeOf(err) == spec.NotFound || err == nil && (message.Deleted() || message.Quarantined() || parent.state != spec.FileReleased || parent.SHA256 != named.SHA256) {
			return spec.Errorf(spec.InvalidRequest, "the parent %.200q is not a released file of this room with that digest", named.ArtifactID)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// checkEdit keeps a message's files as they were scanned and named.
func (s *Service) checkEdit(e *roomserver.Event) error {
	if e.TargetEvent.Deleted() {
		return nil // The edit is refused for that.
	}
	files, err := s.find(e.Context(), `room = $1 AND seq = $2`, e.Room.Number, e.TargetEvent.Seq)
	repeated := spec.FilesOf(e.Payload())
	missing := func(f *file) bool {
		same := func(other spec.Attachment) bool {
			return bytes.Equal(spec.MustEncode(other), spec.MustEncode(f.Attachment))
		}
		return !slices.ContainsFunc(repeated, same)
	}
	if err == nil && (len(files) != len(repeated) || slices.ContainsFunc(files, missing)) {
		err = spec.Errorf(spec.InvalidRequest, "an edit must repeat its message's files as they are")
	}
	return err
}

// sent reports whether the file is in a message, here or on its way to the room's owner.
func (f *file) sent() bool { return f.seq != 0 || f.ForwardedTo != "" }

// uploadFor returns the sender's own upload that an attachment describes.
func (s *Service) uploadFor(e *roomserver.Event, sender spec.PersonID, attachment spec.Attachment) (*file, error) {
	f, err := s.load(e.Context(), attachment.ArtifactID)
	switch {
	case errors.Is(err, errNoSuchFile), err == nil && f.uploader != sender:
		return nil, errNoSuchUpload
	case err != nil:
		return nil, err
	case f.seq != 0: // Even if it is erased, or the answer would tell of a hold.
		return nil, spec.Errorf(spec.Conflict, "the file is in another message already; upload it again")
	case f.state == spec.FileErased || f.expired(e.Now()):
		return nil, errNoSuchUpload
	case f.FileManifest != attachment.FileManifest:
		return nil, spec.Errorf(spec.InvalidRequest, "the file's name, type, size or digest is not that of its upload")
	case !f.verified && !attachment.Optional:
		return nil, spec.Errorf(spec.FileNotReady, "the message needs a file whose upload is not verified; finish it, or mark the file optional")
	}
	f.Attachment = attachment
	return f, nil
}

// attach is the commit point: the file and its message are stored in one transaction.
func (s *Service) attach(e *roomserver.Event, attachment spec.Attachment) error {
	if e.Caller.Guest {
		return s.attachGuests(e, attachment)
	}
	f, err := s.uploadFor(e, e.Caller.Member.PersonID, attachment)
	if err == nil {
		s.commit(e, f)
	}
	return err
}

func (s *Service) attachGuests(e *roomserver.Event, attachment spec.Attachment) error {
	home := spec.DomainOf(e.Caller.Person.ID)
	switch _, err := s.load(e.Context(), attachment.ArtifactID); {
	case err == nil || spec.DomainOf(attachment.ArtifactID) != home:
		return spec.Errorf(spec.Conflict, "a guest's file is one that they uploaded at home, and that is in no other message")
	case !errors.Is(err, errNoSuchFile):
		return err
	case attachment.Size > s.options.MaxBytes:
		return spec.Errorf(spec.TooLarge, "the room's server takes files of up to %s", inUnits(s.options.MaxBytes))
	}
	s.commit(e, s.expectFrom(home, e, attachment))
	return nil
}

// forward offers an upload to the owner of the room, who will ask for it once it has the message.
func (s *Service) forward(e *roomserver.Event, attachment spec.Attachment) error {
	f, err := s.uploadFor(e, e.Caller.Member.PersonID, attachment)
	if err != nil {
		return err
	}
	f.ForwardedTo, f.expiresMS = e.Room.OwnerDomain, e.Now().Add(forwardedLifetime).UnixMilli()
	s.advance(e, f)
	return nil
}

// mirror passes over what no honest owner would have accepted. Such a file is never found.
func (s *Service) mirror(e *roomserver.Event, attachment spec.Attachment) error {
	if checkAttachment(attachment, e.Room.ID) != nil {
		return nil //nolint:nilerr // A copy refuses nothing.
	}
	f, err := s.load(e.Context(), attachment.ArtifactID)
	switch {
	case errors.Is(err, errNoSuchFile):
		s.commit(e, s.expectFrom(e.Room.OwnerDomain, e, attachment))
	case err != nil:
		return err
	case f.seq == 0 && f.ForwardedTo != "" && f.uploader == e.Author.Author() && f.FileManifest == attachment.FileManifest:
		s.commit(e, f)
	}
	return nil
}

func (s *Service) expectFrom(partner string, e *roomserver.Event, attachment spec.Attachment) *file {
	f := s.newFile(e.Room.Number, e.Room.ID, attachment)
	f.source, f.payer, f.state = partner, partner, spec.FileFetching
	return f
}

func (s *Service) commit(e *roomserver.Event, f *file) {
	if f.seq, f.event = e.Seq, e.ID; f.verified {
		f.expiresMS = 0
	}
	s.advance(e, f)
}

// advance takes a file out of the states that are private to its sender.
func (s *Service) advance(e *roomserver.Event, f *file) {
	if e.Room.Class == spec.Restricted {
		f.Message = e.Payload()
	}
	switch f.state {
	case spec.FileVerified:
		s.quarantine(f)
	case spec.FileUploading:
		f.become(spec.FileIncomplete, "")
	}
	s.save(e.Tx, f)
}
