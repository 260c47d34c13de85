package federation

import (
	"context"

	"parley/spec"
)

// What features that have partner calls of their own need to know of the relay.

// Transit is how far something has come on its way to a partner.
type Transit struct {
	Partner string
	// Taken means that the partner has signed for it, and Away that the last try to reach the partner failed.
	Taken, Away bool
	Refusal     *spec.Error
}

// Queued says how a send in the outbox stands. Without a Partner, it is no longer there.
func (s *Service) Queued(ctx context.Context, position int64) (Transit, error) {
	rows, err := s.loadQueued(ctx, 1, `o.position = $1`, position)
	if len(rows) == 0 {
		return Transit{}, err
	}
	return Transit{Partner: rows[0].peer, Away: s.link(rows[0].peer).forwarding.failing.Load(), Refusal: rows[0].refusal}, err
}

// Relayed says whether a partner has a room up to a seq. Without a Partner, the room is not relayed there.
func (s *Service) Relayed(ctx context.Context, partner string, room spec.RoomID, seq int64) (Transit, error) {
	shares, err := s.loadShares(ctx, `peer = $1 AND room = $2`, partner, room)
	if len(shares) == 0 {
		return Transit{}, err
	}
	return Transit{Partner: partner, Taken: shares[0].Sent >= seq, Away: s.link(partner).relaying.failing.Load()}, err
}
