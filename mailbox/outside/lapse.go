package outside

import (
	"context"
	"errors"
	"slices"

	"parley/internal/ledger"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// lapsed returns the fact that ends a call, if it may no longer go on.
func (s *Service) lapsed(ctx context.Context, c *call) (state spec.AskState, detail string, err error) {
	now := s.Ledger.Now()
	if c.createdMS < s.Ledger.Domain().RestoredMS { // Even one that is queued may have been sent since.
		return spec.AskResponseUnknown, "the server was restored from a backup", nil
	}
	if now.Sub(spec.TimeOf(c.createdMS)) > spec.CallLifetime {
		return spec.AskTimedOut, "", nil
	}
	g, err := s.grants.Get(ctx, c.grant)
	if err != nil {
		return "", "", err
	} else if g.Over(now) != "" || !names(g, c.asker) {
		return spec.AskRevoked, "the grant has ended", nil
	}
	agent, err := s.entry(ctx, c.agent)
	if reason := agent.uncallable(); reason != "" {
		return spec.AskRevoked, reason, nil
	}
	return "", "", err
}

// advance runs step on a call that may go on, and ends any other.
func (s *Service) advance(ctx context.Context, id string, step func(*roomserver.Change, *call) error) error {
	var ended bool
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		c, err := s.openCall(tx.Context(), id)
		if err != nil {
			return err
		}
		change, err := s.changeFor(tx, c)
		if err != nil {
			return err
		} else if change.Room.Frozen(s.Ledger.Domain().Name) {
			return rules.ErrFrozen
		}
		state, detail, err := s.lapsed(tx.Context(), c)
		if err != nil {
			return err
		}
		member, memberErr := change.Member(c.asker)
		c.content, err = change.ContentOf(c.question)
		switch {
		case err != nil || memberErr != nil:
			return errors.Join(err, memberErr)
		case change.Remote() || !change.Room.Writable(tx.Now()) || member.Membership != spec.Joined:
			state, detail = spec.AskRevoked, "the room is closed, or whoever asked has left it"
		case c.content == nil && c.State == spec.AskQueued:
			state, detail = spec.AskWithdrawn, "it was deleted"
		case c.content == nil: // An answer might quote it.
			state, detail = spec.AskRevoked, "the question was deleted"
		}
		if ended = state != ""; ended {
			return s.become(tx, c, state, detail)
		}
		return step(change, c)
	})
	if err == nil && ended {
		return errEnded
	}
	return err
}

// EndLapsed is a background step that tells rooms of the calls that may no longer go on. Nothing is
// sent or taken meanwhile. It also has the gateway run while there are calls. Once none is open, it reads nothing until one changes.
func (s *Service) EndLapsed(ctx context.Context) (more bool, err error) {
	_, err = s.lapses.Do(func() (bool, error) { return s.endLapsed(ctx) })
	return false, err
}

func (s *Service) endLapsed(ctx context.Context) (anyOpen bool, err error) {
	calls, err := s.unfinished(ctx)
	if len(calls) > 0 {
		s.NeedGateway()
	}
	open := slices.DeleteFunc(calls, func(c *call) bool { return c.State.Final() })
	for _, c := range open {
		state, _, err := s.lapsed(ctx, c)
		if state != "" {
			err = s.advance(ctx, c.ID, func(*roomserver.Change, *call) error { return nil })
		}
		if code := spec.CodeOf(err); err != nil && code != spec.Conflict && code != spec.RoomFrozen {
			return true, err
		}
	}
	return len(open) > 0, err
}

// endBeforeMove ends a room's calls while it can still be told. Its next owner has no part in them.
func (s *Service) endBeforeMove(e *roomserver.Event) error {
	open, err := s.calls(e.Context(), `room = $1 AND open`, e.Room.ID)
	for _, c := range open {
		if err == nil {
			err = s.become(e.Tx, c, spec.AskRevoked, "the room is being transferred")
		}
	}
	return err
}
