package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

// ackInterval bounds what a follower that is killed will print again.
const ackInterval = time.Second

var readingCommands = []command{
	{
		use: "history ROOM", short: "Print all of a room that you may see, oldest first", run: inRoom(history),
		flags: []flag{
			{"thread", "only the replies under this `EVENT`"},
			{"last", "only the newest `N` events, up to 1000"},
			{"pinned", "only the pinned messages"},
			{"versions", "in an encrypted room, every version that this device has kept, the newest first"},
		},
	},
	{
		use: "sync", short: "Print what is new in all your rooms", run: syncEvents,
		long: `It starts after what this device last printed, and remembers where it stops.
With --since, it neither uses nor moves that place.`,
		flags: []flag{
			{"since", "start after this `CURSOR`, or at \"beginning\" or \"now\""},
			{"follow", "keep printing events as they happen"},
		},
	},
	{
		use: "search TEXT...", short: "Find messages that contain every word, newest first", run: search,
		example: `  parley search budget --from bob --after 2031-01-31
  parley search '"exact phrase"' --room general`,
		flags: []flag{
			{"room", "only in this `ROOM`"},
			{"from", "only from this `PERSON`"},
			{"after", "only from this `DATE` on, such as 2031-12-31 or 2031-12-31T14:30:00Z"},
			{"before", "only before this `DATE`"},
			{"limit", "stop after `N` messages"},
		},
	},
}

func history(s *session, room spec.RoomID) error {
	last, err := s.number("last")
	if err != nil {
		return err
	}
	thread, err := s.event(room, "thread")
	if err != nil {
		return err
	}
	query := spec.HistoryQuery{Room: room, Thread: thread, Limit: last}
	events := s.client.History(s.ctx, query)
	switch {
	case s.has("versions") && (last > 0 || thread != "" || s.has("pinned") || !room.Encrypted()):
		return Usagef("--versions is for a whole encrypted room")
	case s.has("versions"):
		return s.printEvents(versions(s, s.keys.Versions, room), 0, view{})
	case s.has("pinned") && (last > 0 || thread != ""):
		return Usagef("--pinned does not go with --last or --thread")
	case last > spec.MaxPageEvents:
		return Usagef("--last is at most %d", spec.MaxPageEvents)
	case s.has("pinned"):
		page, err := call(s, spec.ListPins, spec.InRoom{Room: room})
		events = each(page.Events, err)
	case last > 0:
		page, err := call(s, spec.GetHistory, query)
		events = each(page.Events, err)
	}
	return s.printEvents(events, 0, view{folded: true})
}

func search(s *session) (err error) {
	query := spec.SearchQuery{Text: strings.Join(s.arguments["TEXT"], " ")}
	limit, err := s.number("limit")
	if err != nil {
		return err
	}
	query.Limit = min(cmp.Or(limit, spec.MaxPageEvents), spec.MaxPageEvents)
	if query.After, err = s.moment("after"); err != nil {
		return err
	}
	if query.Before, err = s.moment("before"); err != nil {
		return err
	}
	if query.From, err = s.optionalPerson("from"); err != nil {
		return err
	}
	if query.Room, err = s.optionalRoom(); err != nil {
		return err
	}
	return s.printEvents(s.client.Search(s.ctx, query), limit, view{manyRooms: true})
}

// printEvents prints up to limit events, or all if that is 0.
func (s *session) printEvents(events iter.Seq2[*spec.Event, error], limit int, v view) error {
	printed, incomplete := 0, false
	for event, err := range events {
		if err != nil {
			return err
		}
		s.printEvent(event, v)
		incomplete = incomplete || event.Unreadable == spec.BeforeDevice
		if printed++; printed == limit {
			break
		}
	}
	if printed == 0 && !s.json {
		s.tell("There are no such messages.")
	} else if incomplete && !s.json {
		s.hintAtHistory()
	}
	return nil
}

func syncEvents(s *session) error {
	if s.has("since") && s.value("since") == "" {
		return Usagef("--since is empty")
	}
	feed, err := openFeed(s)
	if err != nil {
		return err
	}
	if err := feed.fillGaps(s.ctx); err != nil {
		return err
	}
	if s.has("follow") {
		return follow(s, feed)
	}
	for page, err := range feed.source.Sync(s.ctx, s.value("since")) {
		if err != nil {
			return err
		}
		if err := feed.print(s.ctx, page); err != nil {
			return err
		}
		if err := s.acknowledge(s.ctx, page.Cursor); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) acknowledge(ctx context.Context, cursor string) error {
	if s.has("since") || cursor == "" {
		return nil
	}
	if _, err := sdk.Call(ctx, s.client, spec.SaveCursor, new(body(spec.DeviceCursor{Cursor: cursor}))); err != nil {
		return fmt.Errorf("the next sync will print the last events again: %w", err)
	}
	return nil
}

// follow ends well on an interrupt, which is how it is meant to be stopped.
func follow(s *session, feed *feed) error {
	interrupted, stop := s.interruptible()
	defer stop()
	socket, err := feed.source.Connect(interrupted, sdk.SocketOptions{Since: s.value("since"), OnSync: func(page *spec.SyncPage) error {
		return feed.print(interrupted, page)
	}})
	if err != nil {
		return err
	}
	ticks, retry, acknowledged := time.Tick(ackInterval), time.After(gapInterval), ""
	for {
		select {
		case <-retry:
			if err := feed.fillGaps(interrupted); err != nil && interrupted.Err() == nil {
				socket.Close()
				return err
			}
			retry = time.After(gapInterval)
		case <-ticks:
			if cursor := socket.Cursor(); cursor != acknowledged && !s.has("since") {
				socket.Ack(cursor)
				acknowledged = cursor
			}
		case <-socket.Done():
			return socket.Err()
		case <-interrupted.Done():
			socket.Close()
			ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), ackInterval)
			err := s.acknowledge(ctx, socket.Cursor())
			cancel()
			return err
		}
	}
}
