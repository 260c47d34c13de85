package roomserver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

var settingsTypes = []EventType{
	{Name: spec.RoomCreate, Parse: Content(checkCreation), Apply: applyCreate, Internal: true},
	{Name: spec.RoomUpdate, Parse: Content(checkChange), Apply: applyUpdate, Reread: true},
	{Name: spec.RoomArchive, Apply: applyArchive, WhileArchived: true},
	{Name: spec.RoomUnarchive, Apply: applyUnarchive, WhileArchived: true},
	{Name: spec.RoomDelete, Apply: applyRoomDelete, Mirror: applyRoomDelete, WhileArchived: true, Reread: true},
}

func checkChange(change *spec.RoomChange) error {
	if *change == (spec.RoomChange{}) {
		return spec.Errorf(spec.InvalidRequest, "the update names nothing to change")
	}
	if change.NoExpiry && !change.ExpiresAt.IsZero() {
		return spec.Errorf(spec.InvalidRequest, "give expires_at or no_expiry, not both")
	}
	return nil
}

func checkCreation(settings *spec.RoomSettings) error {
	return cmp.Or(checkSettings(settings), rules.CheckGovernance(settings.Governance))
}

func checkSettings(settings *spec.RoomSettings) error {
	if settings.Class == spec.Sealed && settings.Kind != spec.KindDM && settings.History == spec.Shared {
		return spec.Errorf(spec.InvalidRequest, "a sealed room cannot share its history: a newcomer has no key to what was said before")
	}
	var nameErr error
	if settings.Kind != spec.KindDM {
		nameErr = spec.CheckName("name", settings.Name)
	}
	return cmp.Or(
		nameErr,
		spec.CheckLine("topic", settings.Topic, spec.MaxTopicRunes),
		OneOf("class", settings.Class, spec.Managed, spec.Restricted, spec.Sealed),
		OneOf("visibility", settings.Visibility, spec.Private, spec.Open),
		OneOf("history", settings.History, spec.FromJoin, spec.Shared),
	)
}

func applyUpdate(e *Event) error {
	change, settings := e.Parsed.(*spec.RoomChange), e.Room.RoomSettings
	settings.Name = *cmp.Or(change.Name, &settings.Name)
	settings.Topic = *cmp.Or(change.Topic, &settings.Topic)
	settings.Visibility = cmp.Or(change.Visibility, settings.Visibility)
	settings.History = cmp.Or(change.History, settings.History)
	if change.NoExpiry || !change.ExpiresAt.IsZero() {
		settings.ExpiresAt = change.ExpiresAt
	}
	if err := checkSettings(&settings); err != nil {
		return err
	}
	return e.adopt(settings)
}

// adopt gives the room its settings. Sharing starts at this event, since what
// came before was said to a smaller audience.
func (e *Event) adopt(settings spec.RoomSettings) error {
	if !settings.ExpiresAt.IsZero() && !settings.ExpiresAt.After(e.Now()) {
		return spec.Errorf(spec.InvalidRequest, "the room would have ended already, at %s", settings.ExpiresAt.Format(time.RFC3339))
	}
	if settings.ExpiresAt.After(e.Now().Add(spec.MaxRoomLifetime)) {
		return spec.Errorf(spec.InvalidRequest, "the room would end more than 100 years from now")
	}
	if settings.History == spec.Shared {
		e.Room.SharedFrom = cmp.Or(e.Room.SharedFrom, e.Seq)
	} else {
		e.Room.SharedFrom = 0
	}
	e.Room.RoomSettings = settings
	e.SaveRoom()
	return nil
}

// SetExpiry changes when the room archives itself.
func (e *Event) SetExpiry(at time.Time) error {
	settings := e.Room.RoomSettings
	settings.ExpiresAt = at
	return e.adopt(settings)
}

func applyArchive(e *Event) error {
	if e.Room.State == spec.Archived {
		return spec.Errorf(spec.NoChange, "the room is already archived")
	}
	e.Room.State = spec.Archived
	e.SaveRoom()
	return nil
}

func applyUnarchive(e *Event) error {
	if e.Room.Writable(e.Now()) {
		return spec.Errorf(spec.NoChange, "the room is not archived")
	}
	if e.Room.State = spec.Active; !e.Room.Writable(e.Now()) {
		e.Room.ExpiresAt = time.Time{}
	}
	e.SaveRoom()
	return nil
}

func applyRoomDelete(e *Event) error {
	e.Room.State, e.Room.Name, e.Room.Topic = spec.Deleted, "", ""
	e.SaveRoom()
	e.schedulePurge(1, e.Seq)
	return nil
}

const expiredRooms = `SELECT id FROM rooms WHERE expires_at > 0 AND state = 'active' AND expires_at <= $1 AND owner_domain = $3 LIMIT $2`

// ArchiveExpired is a background step that archives the rooms whose time is up.
// The sequencer refuses their content from the moment of expiry, without waiting for it.
func (s *Service) ArchiveExpired(ctx context.Context) (more bool, err error) {
	const perStep = 100
	ids, err := store.List(ctx, s.db, store.Value[spec.RoomID], expiredRooms, s.ledger.Now().UnixMilli(), perStep, s.domain())
	for _, id := range ids {
		err = errors.Join(err, s.ledger.Do(ctx, func(tx *ledger.Tx) error { return s.expire(tx, id) }))
	}
	return len(ids) == perStep, err
}

func (s *Service) expire(tx *ledger.Tx, id spec.RoomID) error {
	state, err := s.state(tx, id)
	if err != nil || state.room.State != spec.Active || state.room.Writable(tx.Now()) || state.room.OwnerDomain != s.domain() {
		return err
	}
	last, err := s.loadRange(tx.Context(), state.room.Number, state.room.Revision, state.room.Revision)
	if err != nil {
		return err
	}
	change, err := s.ChangeAsWorkload(tx, id, "expiry", string(last[0].ID))
	if err == nil {
		_, err = change.Enact(spec.Submission{Type: spec.RoomArchive}, "The room reached its expiry.")
	}
	return err
}
