package mls

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// telling keeps partners' rooms told of this domain's devices. It stores nothing: after a start, each is told again.
type telling struct {
	quiet atomic.Bool // nothing has changed since all were told
	told  sync.Map    // for each room, the hash of what its owner last took
}

func (t *telling) observe(commit ledger.Commit) {
	if commit.Foreign || slices.ContainsFunc(commit.Changed, func(id string) bool { return spec.IsPersonID(id) || spec.RoomID(id).Encrypted() }) {
		t.quiet.Store(false)
	}
}

type copied struct {
	room  spec.RoomID
	owner string
}

func (s *Service) copies(ctx context.Context, condition string, args ...any) ([]copied, error) {
	return store.List(ctx, s.db, func(row store.Row) (c copied, err error) {
		err = row.Scan(&c.room, &c.owner)
		return c, err
	}, `SELECT r.id, r.owner_domain FROM rooms r CROSS JOIN sealed_groups g
		WHERE `+roomserver.OwnedElsewhere(`$1`)+` AND g.room = r.number AND r.state <> 'deleted' `+condition,
		append([]any{s.domain()}, args...)...)
}

// TellOwners is a background step that tells each partner's sealed room of new and revoked devices.
func (s *Service) TellOwners(ctx context.Context) (more bool, err error) {
	if s.telling.quiet.Swap(true) {
		return false, nil
	}
	copies, err := s.copies(ctx, ``)
	if err == nil {
		err = s.tell(ctx, copies)
	}
	if err != nil {
		s.telling.quiet.Store(false)
	}
	return false, err
}

// tellNow spares a new device the messages of the next second. What fails is left to [Service.TellOwners].
func (s *Service) tellNow(ctx context.Context, member spec.PersonID) {
	ctx, cancel := context.WithTimeout(ctx, partnerWait)
	defer cancel()
	if copies, err := s.copies(ctx, `AND EXISTS (SELECT 1 FROM members WHERE room = r.number AND person = $2)`, member); err == nil {
		_ = s.tell(ctx, copies)
	}
}

// tell takes the owners side by side, so that one that is away does not keep a revocation from the others.
func (s *Service) tell(ctx context.Context, copies []copied) error {
	byOwner := map[string][]spec.RoomID{}
	for _, c := range copies {
		byOwner[c.owner] = append(byOwner[c.owner], c.room)
	}
	failures := make(chan error, len(byOwner))
	for owner, rooms := range byOwner {
		go func() {
			var err error
			for i := 0; err == nil && i < len(rooms); i++ {
				err = s.tellRoom(ctx, owner, rooms[i])
			}
			failures <- err
		}()
	}
	var all error
	for range byOwner {
		all = errors.Join(all, <-failures)
	}
	return all
}

func (s *Service) tellRoom(ctx context.Context, owner string, room spec.RoomID) error {
	view, err := s.rooms.ViewFor(ctx, owner, room)
	if err != nil || view.Room.Standing != "" && view.Room.Standing != spec.Moving {
		return err
	}
	list, err := s.ownList(ctx, view.Room)
	if err != nil || len(list.Members) == 0 {
		return err
	}
	digest := sha256.Sum256(spec.MustEncode([]any{view.Room.OwnerEpoch, list.Members, list.Devices}))
	if told, _ := s.telling.told.Load(room); told == digest {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, partnerWait)
	defer cancel()
	if err := s.Partners.Tell(ctx, owner, &list); err != nil && spec.CodeOf(err) != spec.NotFound {
		return err
	}
	s.telling.told.Store(room, digest)
	return nil
}
