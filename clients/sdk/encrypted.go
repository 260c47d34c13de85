package sdk

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"iter"
	"slices"
	"strings"

	"parley/spec"
)

// Keys is a device's side of restricted and sealed rooms. The command line and the
// supervisor have one; other programs reach those rooms through the supervisor.
type Keys interface {
	// Send encrypts and submits in order, and has a result for each submission.
	Send(ctx context.Context, room spec.RoomID, submissions []spec.Submission) []Result
	// Open makes events of encrypted rooms into what a managed room would have given.
	Open(ctx context.Context, events []spec.Event) ([]spec.Event, error)
	// OpenMeeting and OpenMinutes fill in the blanks that the server leaves for an encrypted meeting's words.
	OpenMeeting(ctx context.Context, room spec.RoomID, meeting spec.Meeting) (spec.Meeting, error)
	OpenMinutes(ctx context.Context, room spec.RoomID, minutes string) (string, error)
	// Search returns the matches in some encrypted rooms, the most recently written first.
	Search(ctx context.Context, query spec.SearchQuery, rooms []spec.RoomID) ([]spec.Event, error)
}

// Result is a verified receipt, which is for the ciphertext, or why there is none.
type Result struct {
	Receipt spec.Receipt
	Err     error
}

// WithKeys returns a client for which encrypted rooms are like any other: it encrypts
// what it sends there, and opens what it reads, with history, sync and search alike.
func (c *Client) WithKeys(keys Keys) *Client {
	keyed := *c
	keyed.keys = keys
	return &keyed
}

// Keys returns what [Client.WithKeys] was given, or nil.
func (c *Client) Keys() Keys { return c.keys }

var errNoKeys = spec.Errorf(spec.InvalidRequest,
	"the room is encrypted, and this program holds no keys, so nothing was sent; use the command line, the web client or a supervisor")

// mustSeal reports whether a submission has to go through the client's keys. Without any, it lets only a ciphertext leave.
func (c *Client) mustSeal(room spec.RoomID, submission spec.Submission) (bool, error) {
	switch {
	case !room.Encrypted():
		return false, nil
	case !submission.Type.Spoken():
		return false, cmp.Or(checkSealed(submission), checkNoAgenda(submission))
	case asks(submission):
		return false, spec.ErrAskEncrypted
	case c.keys == nil && spec.Decode(submission.Content, new(spec.Ciphertext)) != nil:
		return false, errNoKeys
	}
	return c.keys != nil, nil
}

// openAnswer opens the events in an endpoint's answer. It refuses one that would pass a managed room, or its events, off as encrypted.
func (c *Client) openAnswer(ctx context.Context, asked, answer any) (err error) {
	var room spec.RoomID
	var class spec.Class
	switch asked := asked.(type) {
	case *spec.HistoryQuery:
		room = asked.Room
	case *spec.EventQuery:
		room = asked.Room
	case *spec.InRoom:
		room = asked.Room
	case *spec.WithBody[spec.NewRoom]:
		class = asked.Body.Class
	case *spec.WithBody[spec.NewMeeting]:
		class = asked.Body.Class
	case *spec.WithBody[spec.NewDM]:
		class = asked.Body.Class
	}
	switch answer := answer.(type) {
	case *spec.Room:
		if class = cmp.Or(class, answer.Class, spec.Managed); class != spec.ClassOf(answer.RoomID) {
			err = unverified("the server gives %s as a room of class %s, and it is not one", answer.RoomID, class)
		}
	case *spec.EventPage:
		err = c.openEventsOf(ctx, room, answer.Events)
	case *spec.SyncPage:
		err = c.openEvents(ctx, answer.Events)
	case *spec.Event:
		events := []spec.Event{*answer}
		err = c.openEventsOf(ctx, room, events)
		*answer = events[0]
	case *spec.Meeting:
		if room.Encrypted() && c.keys != nil {
			*answer, err = c.keys.OpenMeeting(ctx, room, *answer)
		}
	case *spec.Document:
		if room.Encrypted() && c.keys != nil && answer.MediaType == "text/markdown" {
			answer.Text, err = c.keys.OpenMinutes(ctx, room, answer.Text)
		}
	}
	return err
}

func (c *Client) openEventsOf(ctx context.Context, room spec.RoomID, events []spec.Event) error {
	if room.Encrypted() && slices.ContainsFunc(events, func(event spec.Event) bool { return event.RoomID != room }) {
		return unverified("the server gives another room's event as one of %s", room)
	}
	return c.openEvents(ctx, events)
}

func (c *Client) openEvents(ctx context.Context, events []spec.Event) error {
	if c.keys == nil {
		return nil
	}
	var places []int
	var encrypted []spec.Event
	for i := range events {
		if events[i].RoomID.Encrypted() {
			places, encrypted = append(places, i), append(encrypted, events[i])
		}
	}
	if len(places) == 0 {
		return nil
	}
	opened, err := c.keys.Open(ctx, encrypted)
	for i := range opened {
		events[places[i]] = opened[i]
	}
	return err
}

// withOwnMatches merges in the matches that only this device can find.
func (c *Client) withOwnMatches(ctx context.Context, query spec.SearchQuery, served iter.Seq2[*spec.Event, error]) iter.Seq2[*spec.Event, error] {
	return func(yield func(*spec.Event, error) bool) {
		own, err := c.searchOwn(ctx, query)
		if err != nil {
			yield(nil, err)
			return
		}
		if !query.Room.Encrypted() { // The words to look for in one encrypted room are not the server's to know.
			for event, err := range served {
				for ; err == nil && len(own) > 0 && writtenAt(&own[0]) > writtenAt(event); own = own[1:] {
					if !yield(&own[0], nil) {
						return
					}
				}
				if !yield(event, err) || err != nil {
					return
				}
			}
		}
		for i := 0; i < len(own) && yield(&own[i], nil); i++ {
		}
	}
}

func writtenAt(event *spec.Event) int64 {
	return max(event.Time.UnixMilli(), event.EditedAt.UnixMilli())
}

func (c *Client) searchOwn(ctx context.Context, query spec.SearchQuery) ([]spec.Event, error) {
	rooms := []spec.RoomID{query.Room}
	if query.Room == "" {
		mine, err := Call(ctx, c, spec.ListRooms, nil)
		if err != nil {
			return nil, err
		}
		for _, room := range mine.Rooms {
			if room.Membership == spec.Joined {
				rooms = append(rooms, room.RoomID)
			}
		}
	}
	if rooms = slices.DeleteFunc(rooms, func(room spec.RoomID) bool { return !room.Encrypted() }); len(rooms) == 0 {
		return nil, nil
	} else if c.keys == nil {
		return nil, spec.Errorf(spec.InvalidRequest, "the room is encrypted, and this program holds no keys to search it with")
	}
	return c.keys.Search(ctx, query, rooms)
}

// Dir returns the harness's profile folder, or "" if it is only in memory.
func (c *Client) Dir() string {
	c.refreshing <- struct{}{}
	defer func() { <-c.refreshing }()
	return c.dir
}

// PublicKey returns the harness's key, as an uncompressed point.
func (c *Client) PublicKey() ([]byte, error) { return c.signer.key.PublicKey.Bytes() }

// Sign signs a statement with the harness's key, as r and s. It must start with a
// tag of the protocol's, so that it cannot be a proof.
func (c *Client) Sign(statement []byte) ([]byte, error) {
	if !strings.HasPrefix(string(statement), "parley/") {
		return nil, errors.New("the statement has no tag")
	}
	return c.signer.signRaw(statement)
}

// DeriveKey returns a secret for one purpose, which is as safe as the harness's key and ends with it.
func (c *Client) DeriveKey(purpose string) ([]byte, error) {
	secret, err := c.signer.key.Bytes()
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, secret, nil, "parley/derived-key/v1\n"+purpose, sha256.Size)
}
