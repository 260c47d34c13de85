package legal

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/legal/bundle"
	"parley/roomserver"
	"parley/spec"
)

// cursor is the next event of a scope. Done counts the events before it in its stretch.
type cursor struct {
	Room    int   `json:"room"`
	Stretch int   `json:"stretch"`
	Done    int64 `json:"done"`
}

// gatherer reads a scope's events, and cuts them into documents.
type gatherer struct {
	*Service
	cursor
	export *export
	scope  *bundle.Scope
	holds  []roomserver.Hold

	view   *roomserver.HeldView // of the cursor's room
	ahead  []roomserver.Evidence
	people map[spec.PersonID]bundle.Person

	entries []bundle.Entry // of the last document
}

// settle moves the cursor past whatever is finished, and reports whether anything is left.
func (g *gatherer) settle() bool {
	for ; g.Room < len(g.scope.Rooms); g.cursor, g.view = (cursor{Room: g.Room + 1}), nil {
		for stretches := g.scope.Rooms[g.Room].Stretches; g.Stretch < len(stretches); g.Stretch, g.Done = g.Stretch+1, 0 {
			if stretches[g.Stretch].From+g.Done <= stretches[g.Stretch].Until {
				return true
			}
		}
	}
	return false
}

func (g *gatherer) peek(ctx context.Context) (event *roomserver.Evidence, err error) {
	room := &g.scope.Rooms[g.Room]
	if g.view == nil {
		g.view, err = g.Rooms.ViewHeld(ctx, room.RoomID, g.holds)
	}
	if rest := room.Stretches[g.Stretch].Interval; err == nil && len(g.ahead) == 0 {
		rest.From += g.Done
		g.ahead, err = g.view.Read(ctx, rest)
	}
	if err != nil {
		return nil, err
	}
	return &g.ahead[0], nil
}

// next returns the document at the cursor, which [gatherer.settle] has found. It overwrites the last.
func (g *gatherer) next(ctx context.Context) (*bundle.Document, error) {
	room, d := g.Room, &bundle.Document{Room: g.scope.Rooms[g.Room].RoomID, Entries: g.entries[:0]}
	var view *roomserver.HeldView
	var day, bytes, fileBytes int64
	ours := map[spec.PersonID]spec.PersonID{} // by the ID in an envelope's bytes
	for g.settle() && g.Room == room && len(d.Entries) < bundle.MaxDocumentEvents && bytes < bundle.MaxDocumentBytes {
		event, err := g.peek(ctx)
		if err != nil {
			return nil, err
		}
		entry := entryOf(event)
		if written := event.Written; written != nil {
			sent := g.scope.Zone.At(written.TimeMS)
			for _, file := range entry.Attachments() {
				fileBytes += file.Size
			}
			today := int64(sent.Year()*1000 + sent.YearDay())
			if day != 0 && (today != day || fileBytes > bundle.MaxDocumentFileBytes) {
				break
			}
			day, ours[written.Actor.Person], ours[written.Actor.Agent], ours[written.Subject] = today, event.Actor.Person, event.Actor.Agent, event.Subject
		}
		d.Entries, bytes = append(d.Entries, entry), bytes+int64(len(entry.Envelope)+len(entry.Payload))
		view, g.ahead, g.Done = g.view, g.ahead[1:], g.Done+1
	}
	g.entries = d.Entries
	for _, complete := range []func() error{
		func() error { return g.label(ctx, d, ours) },
		func() error { return explainAbsences(ctx, d, view) },
		func() error { return g.open(ctx, d) },
		func() error { return g.openTasks(ctx, d, view) },
		func() error { return g.examineFiles(ctx, d) },
	} {
		if err := complete(); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func entryOf(event *roomserver.Evidence) bundle.Entry {
	if event.OnlyHash() {
		return bundle.Entry{Seq: event.Seq, EnvelopeHash: event.EnvelopeHash(), Omitted: bundle.NotVisible}
	}
	entry := bundle.Entry{
		Seq: event.Seq, ID: event.ID, Envelope: string(event.Raw), Salt: event.Salt, Payload: event.Payload, Deleted: event.Deleted(), Parsed: event.Written,
	}
	switch _, sealed := sealedText(&entry); {
	case event.Damaged:
		entry.Omitted = bundle.Unreadable
	case event.Payload == nil:
		entry.Omitted = bundle.NotReceived
	case event.Class != spec.Managed && event.Type.Spoken(), sealed:
		entry.Omitted = bundle.Encrypted
	}
	return entry
}

func (g *gatherer) label(ctx context.Context, d *bundle.Document, ours map[spec.PersonID]spec.PersonID) error {
	delete(ours, "")
	unknown := slices.DeleteFunc(slices.Collect(maps.Values(ours)), func(id spec.PersonID) bool { return g.people[id].Address != "" })
	profiles, err := g.Directory.Profiles(ctx, unknown)
	for id, profile := range profiles {
		person := bundle.Person{Address: string(profile.Address()), Name: profile.Name}
		if local, err := account.Load(ctx, g.db, id); err == nil && len(local.Emails) > 0 {
			person.Email = local.Emails[0].Address
		} else if err != nil && !errors.Is(err, identity.ErrNoSuchPerson) {
			return err
		}
		g.people[id] = person
	}
	d.People = make(map[spec.PersonID]bundle.Person, len(ours))
	for written, id := range ours {
		d.People[written] = g.people[id]
	}
	return err
}

// explainAbsences tells the payloads that this domain erased from those that it never had.
func explainAbsences(ctx context.Context, d *bundle.Document, view *roomserver.HeldView) error {
	absent := map[int64]*bundle.Entry{}
	for i := range d.Entries {
		if entry := &d.Entries[i]; entry.Omitted == bundle.NotReceived {
			absent[entry.Seq] = entry
		}
	}
	if len(absent) == 0 {
		return nil
	}
	near, err := view.Tombstones(ctx, spec.Interval{From: d.Entries[0].Seq, Until: d.Entries[len(d.Entries)-1].Seq})
	for _, tombstone := range near {
		needed := false
		for _, seq := range tombstone.Seqs {
			if entry := absent[seq]; entry != nil {
				entry.Omitted, needed = bundle.Erased, true
			}
		}
		if needed {
			d.Tombstones = append(d.Tombstones, tombstone)
		}
	}
	for _, entry := range absent {
		if entry.Omitted == bundle.NotReceived && !view.WasCopy() {
			entry.Omitted = bundle.Unreadable
		}
	}
	return err
}

func (g *gatherer) open(ctx context.Context, d *bundle.Document) error {
	var encrypted []*bundle.Entry
	for i := range d.Entries {
		if d.Entries[i].Omitted == bundle.Encrypted && d.Entries[i].Parsed.Type.Spoken() {
			encrypted = append(encrypted, &d.Entries[i])
		}
	}
	return g.openEntries(ctx, d.Room, encrypted)
}

func (g *gatherer) openEntries(ctx context.Context, room spec.RoomID, encrypted []*bundle.Entry) error {
	if len(encrypted) == 0 {
		return nil
	}
	open := g.Enclave
	if spec.ClassOf(room) == spec.Sealed {
		open = g.openSealed
	}
	err := open(ctx, &g.export.Export, room, encrypted)
	for _, entry := range encrypted {
		if entry.Opened != nil {
			entry.Omitted = ""
		}
	}
	return err
}

// source streams files from the domain's store.
func (s *Service) source(ctx context.Context) bundle.Source {
	return func(file *bundle.Attachment) (io.ReadCloser, error) {
		from, to := io.Pipe()
		go func() { to.CloseWithError(s.Files.Copy(ctx, to, file.Artifact)) }()
		return from, nil
	}
}

// examineFiles reads each file once before any of it is written, so that a damaged
// one is reported and does not end the export. A store that is down is waited for.
func (g *gatherer) examineFiles(ctx context.Context, d *bundle.Document) error {
	for i := range d.Entries {
		entry := &d.Entries[i]
		for _, file := range entry.Attachments() {
			var fate bundle.Fate
			state, err := g.Files.Stat(ctx, file.Artifact)
			if err == nil && !file.Artifact.In(d.Room) {
				err = bundle.ErrWrongFile
			} else if err == nil {
				fate.Plain, err = g.source(ctx).Examine(file)
			}
			if fate.Quarantined = state != spec.FileReleased; lasting(err) {
				fate = bundle.Fate{Omitted: bundle.FileMissing}
			} else if err != nil {
				return err
			}
			entry.Fates = append(entry.Fates, fate)
		}
	}
	return nil
}

// lasting reports whether an error is a refusal that no retry would change.
func lasting(err error) bool {
	code := spec.CodeOf(err)
	return code != "" && code != spec.AuditHold && !code.Temporary()
}
