// Package mailbox delivers events to devices, and knows who is present.
//
// A device holds a cursor, and reading from it is all that correctness needs:
// nothing is queued in the database for any recipient. A [Subscription] only
// spares that read, by being handed events as they commit. Whenever it is in
// doubt, because its reader is slow or its rights have changed, it drops what
// it holds and reads from its cursor again.
package mailbox

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// Schema creates the table of acknowledged cursors.
var Schema = store.Migration{Name: "mailbox/1", SQL: `
CREATE TABLE device_cursors (
    harness TEXT PRIMARY KEY,
    read_through INTEGER NOT NULL,
    window_end INTEGER NOT NULL,
    room INTEGER NOT NULL,
    seq INTEGER NOT NULL
);`}

// Service is the mailboxes of one domain.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	rooms     *roomserver.Service
	cursors   *keys.Opaque
	hints     *keys.Opaque
	hub       hub
	presence  presence
	rejoining *semaphore.Weighted
}

// NewTurns returns a limit on work that thousands of devices may want done in the same
// instant. The rest then wait their turn, and leave cores and connections to senders.
func NewTurns() *semaphore.Weighted {
	return semaphore.NewWeighted(int64(max(4, runtime.GOMAXPROCS(0))))
}

// New returns a service that follows the ledger's commits.
func New(l *ledger.Ledger, directory *identity.Directory, rooms *roomserver.Service, key *keys.Domain) *Service {
	s := &Service{db: l.DB(), ledger: l, directory: directory, rooms: rooms, rejoining: NewTurns(), cursors: key.Opaque(keys.Cursors, l.Domain().Incarnation)}
	s.hub.init(l.Position())
	s.presence.renewed = map[spec.PersonID]time.Time{}
	l.Observe(s.hub.publish)
	s.hints = key.Opaque(keys.Cursors, hintTopic)
	s.db.Cluster.Hear(hintTopic, s.hear)
	return s
}

// Profile returns the security profile that sockets are offered.
func (s *Service) Profile() spec.SecurityProfile { return s.ledger.Profile() }

// ListRooms returns the caller's rooms, and the cursor at which to take up from them.
func (s *Service) ListRooms(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.RoomList, err error) {
	list.Cursor = s.encode(cursor{through: s.ledger.Position()})
	if list.Rooms, err = s.rooms.List(ctx, caller); err == nil {
		list.Lost, err = s.rooms.Lost(ctx, caller)
	}
	return list, err
}

// Sync returns the caller's next events, waiting a while for some if asked to.
// The wait also ends when draining closes.
func (s *Service) Sync(ctx context.Context, caller *identity.Caller, in *spec.SyncQuery, draining <-chan struct{}) (spec.SyncPage, error) {
	from, err := s.resolve(ctx, caller, in.Since)
	if err != nil {
		return spec.SyncPage{}, err
	}
	batch, from, err := s.read(ctx, caller, from, 0)
	if err != nil || len(batch.deliveries) > 0 || batch.more || in.WaitMS == 0 {
		return batch.Page(), err
	}
	wake := make(chan struct{}, 1)
	subscription, err := s.subscribe(caller, from, true, func() {
		select {
		case wake <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return spec.SyncPage{}, err
	}
	defer subscription.Close()
	timeout := time.After(time.Duration(in.WaitMS) * time.Millisecond)
	for {
		select {
		case <-wake:
			if next, _, err := subscription.Next(ctx); err != nil || len(next.deliveries) > 0 {
				return next.Page(), err
			}
		case <-timeout:
			return batch.Page(), nil
		case <-draining:
			return batch.Page(), nil
		case <-ctx.Done():
			return spec.SyncPage{}, ctx.Err()
		}
	}
}

// Hint tells a member's devices or, without a member, those of all who know the room, that it has changed without an event.
func (s *Service) Hint(room spec.RoomID, member spec.PersonID) {
	s.spread(hint{Member: member, Frame: spec.ServerFrame{Changed: room}})
}

// Announcing wraps a change of read state so that the person's other devices hear of it.
func Announcing[Body any](
	s *Service, change func(context.Context, *identity.Caller, *spec.ToRoom[Body]) (spec.ReadState, error),
) func(context.Context, *identity.Caller, *spec.ToRoom[Body]) (spec.ReadState, error) {
	return func(ctx context.Context, caller *identity.Caller, in *spec.ToRoom[Body]) (spec.ReadState, error) {
		state, err := change(ctx, caller, in)
		if err == nil {
			s.spread(hint{Member: caller.Member.PersonID, Frame: spec.ServerFrame{Read: &spec.RoomRead{Room: in.Room, ReadState: state}}})
		}
		return state, err
	}
}
