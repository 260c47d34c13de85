package mailbox

import (
	"context"
	"slices"

	"parley/internal/identity"
	"parley/roomserver"
	"parley/spec"
)

// What has changed is found from the log's end while that is quicker than asking each of the caller's rooms.
const (
	fewEntries     = 64
	entriesPerRoom = 4
)

// read returns the next page after a cursor, from the database, and the cursor
// after it. It touches only rooms in which something has happened since.
// RoomCount is how many the caller has, if that is known.
func (s *Service) read(ctx context.Context, caller *identity.Caller, at cursor, roomCount int) (Batch, cursor, error) {
	// The head is read before the views, so that they reflect all that lies below it.
	head, err := s.ledger.StoredPosition(ctx)
	if err != nil {
		return Batch{}, at, err
	}
	if max(at.through, at.windowEnd) > head {
		return Batch{}, at, errInvalidCursor
	}
	if at.windowEnd == 0 {
		at.windowEnd = head
	}
	var views []*roomserver.View
	if head-at.through <= int64(max(fewEntries, entriesPerRoom*roomCount)) {
		views, err = s.rooms.ViewsBetween(ctx, caller, at.through, head)
	} else {
		views, err = s.rooms.ViewsSince(ctx, caller, at.through)
	}
	if err != nil {
		return Batch{}, at, err
	}
	p := pager{Service: s, at: at, events: spec.MaxPageEvents, bytes: spec.MaxPageBytes}
	for _, view := range views {
		if view.Room.Number < at.room {
			continue
		}
		if err := p.readRoom(ctx, view); err != nil {
			return Batch{}, at, err
		}
		if p.full() {
			return p.finish(ctx, p.at, true)
		}
	}
	next := cursor{through: at.windowEnd}
	// A window that an earlier page opened may end well before the head.
	more := at.room != 0 && at.windowEnd < head && slices.ContainsFunc(views, func(view *roomserver.View) bool {
		return view.LastPosition > at.windowEnd && len(view.Ranges()) > 0
	})
	return p.finish(ctx, next, more)
}

// pager fills one page.
type pager struct {
	*Service
	at            cursor
	events, bytes int // still to spare
	shown         []spec.Event
	after         []cursor // each of them
}

func (p *pager) full() bool { return p.events <= 0 || p.bytes <= 0 }

func (p *pager) readRoom(ctx context.Context, view *roomserver.View) (err error) {
	if view.Room.Number != p.at.room {
		p.at.room = view.Room.Number
		if p.at.seq, err = view.SeqAt(ctx, p.at.through); err != nil {
			return err
		}
	}
	stored, err := view.After(ctx, p.at.seq, p.events, p.bytes)
	if err != nil {
		return err
	}
	stored = slices.DeleteFunc(stored, func(event *roomserver.Stored) bool { return event.Position > p.at.windowEnd })
	events, err := view.PresentUnlabelled(ctx, stored)
	if err != nil {
		return err
	}
	for i := range events {
		p.at.seq = events[i].Seq
		p.after = append(p.after, p.at)
	}
	p.shown = append(p.shown, events...)
	for _, event := range stored {
		p.at.seq, p.events, p.bytes = event.Seq, p.events-1, p.bytes-event.Size()
	}
	return nil
}

func (p *pager) finish(ctx context.Context, next cursor, more bool) (Batch, cursor, error) {
	deliveries := make([]*Delivery, len(p.shown))
	for i := range deliveries {
		deliveries[i] = &Delivery{event: &p.shown[i], after: p.after[i]}
	}
	return Batch{deliveries: deliveries, cursor: p.encode(next), more: more, service: p.Service}, next, p.rooms.Label(ctx, p.shown)
}
