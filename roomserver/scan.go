package roomserver

import (
	"context"

	"parley/internal/keys"
	"parley/internal/store"
	"parley/spec"
)

const isText = `type IN ('message', 'message.edit') AND hidden IN (0, 3)` // What is in quarantine may be released.

// Reach returns how far the log can be loaded at once, from after one position toward another.
func (s *Service) Reach(ctx context.Context, from, until int64) (int64, error) {
	for ; until > from+1; until = (from + until) / 2 {
		bytes, err := store.One(ctx, s.db, store.Value[int64], `SELECT coalesce(sum(length(payload)), 0) FROM log WHERE position > $1 AND position <= $2`, from, until)
		if err != nil || bytes <= spec.MaxPageBytes {
			return until, err
		}
	}
	return until, nil
}

// TextsBetween loads the messages and edits, of any room, at log positions
// after from and up to until. The newest is first.
func (s *Service) TextsBetween(ctx context.Context, from, until int64) ([]*Stored, error) {
	return store.List(ctx, s.db, scanStored, selectStored+`WHERE position > $1 AND position <= $2 AND `+isText+` ORDER BY position DESC`, from, until)
}

// TextsAt loads the messages and edits at some log positions. The newest is first.
func (s *Service) TextsAt(ctx context.Context, positions []int64) ([]*Stored, error) {
	return store.List(ctx, s.db, scanStored, selectStored+`WHERE position = ANY($1) AND `+isText+` ORDER BY position DESC`, positions)
}

// TextsOfRooms is [Service.TextsBetween] for only some rooms.
func (s *Service) TextsOfRooms(ctx context.Context, from, until int64, rooms []int64) ([]*Stored, error) {
	return store.List(ctx, s.db, scanStored,
		selectStored+`WHERE position > $1 AND position <= $2 AND room + 0 = ANY($3) AND `+isText+` ORDER BY position DESC`, from, until, rooms)
}

// EachBody decrypts events for the search index, which stores only keyed terms.
// It is the one way to content that is not a [View]. Deleted and encrypted rooms are passed over.
func (s *Service) EachBody(ctx context.Context, events []*Stored, visit func(event *Stored, body string)) error {
	numbers := make([]int64, len(events))
	for i, event := range events {
		numbers[i] = event.Room
	}
	roomKeys := map[int64]*keys.Room{}
	err := s.db.Each(ctx, `SELECT number, id, wrapped_key FROM rooms WHERE number = ANY($1) AND state <> 'deleted' AND class = 'c1'`, []any{numbers}, func(row store.Row) error {
		var number int64
		var id spec.RoomID
		var wrapped []byte
		err := row.Scan(&number, &id, &wrapped)
		if err == nil {
			roomKeys[number], err = s.key.Room(id, wrapped)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, event := range events {
		if key := roomKeys[event.Room]; key != nil {
			content, _, err := key.Open(event.sealed, event.Digest)
			if err != nil {
				return err
			}
			visit(event, spec.SearchText(content))
		}
	}
	return nil
}
