package roomserver

import (
	"context"
	"errors"
	"slices"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// View is one caller's window on one room, at one moment. Content leaves this
// package only through it.
type View struct {
	rules.Reader
	Room rules.Room
	// LastPosition is where the event at AsOf is in the log.
	LastPosition int64

	service    *Service
	wrappedKey []byte
	key        *keys.Room // unwrapped on first use
}

// viewColumns reads membership and the room's last seq in one statement, which
// is what makes [rules.Reader.AsOf] true.
const (
	viewColumns = roomColumns + `, ` + memberColumns + `, h.seq, h.position`
	// In both, $1 is the person. SQLite keeps the order of a cross join.
	fromTheirRooms = ` FROM members m CROSS JOIN rooms r CROSS JOIN log h WHERE m.person = $1 AND r.number = m.room AND ` + isHead
	fromAnyRoom    = ` FROM rooms r LEFT JOIN members m ON m.room = r.number AND m.person = $1 CROSS JOIN log h WHERE ` + isHead
	isHead         = `h.position = (SELECT position FROM log WHERE room = r.number ORDER BY seq DESC LIMIT 1) `
)

func (s *Service) scanView(caller *identity.Caller, row store.Row, more ...any) (*View, error) {
	var storedRoom roomRow
	var storedMember memberRow
	var lastSeq, lastPosition int64
	if err := row.Scan(slices.Concat(storedRoom.fields(), storedMember.fields(), []any{&lastSeq, &lastPosition}, more)...); err != nil {
		return nil, err
	}
	room, roomErr := storedRoom.room()
	member, memberErr := storedMember.member(caller.Member.PersonID)
	return &View{
		Reader: s.reader(caller, room, member, lastSeq), Room: room, LastPosition: lastPosition, service: s, wrappedKey: storedRoom.wrappedKey,
	}, errors.Join(roomErr, memberErr)
}

func (s *Service) views(ctx context.Context, caller *identity.Caller, from string, args ...any) ([]*View, error) {
	scan := func(row store.Row) (*View, error) { return s.scanView(caller, row) }
	return store.List(ctx, s.db, scan, `SELECT `+viewColumns+from, append([]any{caller.Member.PersonID}, args...)...)
}

// ViewsSince returns a view of each room that the caller has or had to do with,
// and that has an event after the log position. They are ordered by number.
func (s *Service) ViewsSince(ctx context.Context, caller *identity.Caller, position int64) ([]*View, error) {
	return s.views(ctx, caller, fromTheirRooms+`AND h.position > $2 ORDER BY m.room`, position)
}

// ViewsBetween is [Service.ViewsSince] as of a later position. It costs as much as
// has happened between the two, however many rooms the caller has.
func (s *Service) ViewsBetween(ctx context.Context, caller *identity.Caller, after, until int64) ([]*View, error) {
	if after >= until {
		return nil, nil
	}
	rooms, err := store.List(ctx, s.db, store.Value[int64], `SELECT DISTINCT room + 0 FROM log WHERE position > $1 AND position <= $2 AND room + 0 <> 0`, after, until)
	if err != nil || len(rooms) == 0 {
		return nil, err
	}
	return s.views(ctx, caller, fromTheirRooms+`AND m.room = ANY($2) ORDER BY m.room`, rooms)
}

// View returns the caller's view of a room that they may read. A denial is recorded.
func (s *Service) View(ctx context.Context, caller *identity.Caller, id spec.RoomID) (*View, error) {
	view, err := s.Peek(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	return view, s.require(ctx, caller, policy.ReadRoom, id, view)
}

// Peek returns the caller's view of a room, which may well show nothing, or nil
// if there is no such room. It records nothing.
func (s *Service) Peek(ctx context.Context, caller *identity.Caller, id spec.RoomID) (*View, error) {
	views, err := s.views(ctx, caller, fromAnyRoom+`AND r.id = $2 AND r.state <> 'deleted'`, id)
	if len(views) == 0 {
		return nil, err
	}
	return views[0], nil
}

// require asks policy about a read of the room behind view, which is nil if there is none.
func (s *Service) require(ctx context.Context, caller *identity.Caller, action policy.Action, id spec.RoomID, view *View) error {
	if !spec.IsRoomID(string(id)) {
		return errNoSuchRoom
	}
	if view == nil {
		return s.directory.Deny(ctx, missingRoom(caller, action, id), errNoSuchRoom)
	}
	record := s.directory.Decide(caller, s.question(action, &view.Room, view.Member))
	if record.Allowed {
		return nil
	}
	record.RoomRevision = view.Room.Revision
	return s.directory.Deny(ctx, record, s.refusal(caller, &view.Room, view.Member, record))
}

// Key returns the room's key.
func (v *View) Key() (key *keys.Room, err error) {
	if v.key == nil {
		v.key, err = v.service.key.Room(v.Room.ID, v.wrappedKey)
	}
	return v.key, err
}

// Open returns an event's content and salt, or nil if the caller may not see them.
func (v *View) Open(event *Stored) (content, salt []byte, err error) {
	if event.Room != v.Room.Number || v.Sees(event.fact()) != rules.Everything {
		return nil, nil, nil
	}
	return v.open(event)
}

func (v *View) open(event *Stored) (content, salt []byte, err error) {
	if event.sealed.Secret == nil { // A copy has not been sent it.
		return nil, nil, nil
	}
	key, err := v.Key()
	if err != nil {
		return nil, nil, err
	}
	return key.Open(event.sealed, event.Digest)
}

// Question returns what policy would be asked if the viewer took an action in the room.
func (v *View) Question(action policy.Action) policy.Question {
	return v.service.question(action, &v.Room, v.Member)
}
