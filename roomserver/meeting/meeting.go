// Package meeting makes a temporary room a meeting: an agenda, a chair, a lobby,
// floor control, brainstorm rounds, votes, and minutes.
//
// All of it is typed room events. The sequencer enforces the floor from a small
// control state; every text stays in its event's encrypted payload.
package meeting

import (
	"context"
	"crypto/hmac"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// Schema creates the table of meetings' control state.
var Schema = store.Migration{Name: "meeting/1", SQL: `CREATE TABLE meetings (room INTEGER PRIMARY KEY, control BLOB NOT NULL);`}

// Service is the meetings of one domain.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	rooms     *roomserver.Service
	controls  *ledger.Cache[control]
	origin    string
}

// New adds the event types of meetings to rooms. Links start with origin.
func New(l *ledger.Ledger, directory *identity.Directory, rooms *roomserver.Service, origin string) *Service {
	s := &Service{db: l.DB(), ledger: l, directory: directory, rooms: rooms, controls: ledger.NewCache[control](l), origin: origin}
	s.registerTypes()
	s.extendRooms()
	s.share()
	return s
}

// control is what the sequencer must know to decide a meeting's events.
type control struct {
	floor
	Schedule  spec.EventID `json:"schedule"`
	Agenda    spec.EventID `json:"agenda,omitzero"` // unless the schedule has it
	Items     int          `json:"items"`
	Item      int          `json:"item"`
	OpenRound spec.EventID `json:"open_round,omitzero"`
	// Start, End and Openings are for those who cannot read back to the beginning.
	// Openings has the item that was current at each seq where someone's view begins.
	Start    time.Time     `json:"start"`
	End      time.Time     `json:"end"`
	Openings map[int64]int `json:"openings,omitempty"`
	// OpenVotes has the number of options of each.
	OpenVotes map[spec.EventID]int `json:"open_votes"`
	// These count the bytes in the minutes: the chair's, all the others', and each one's.
	Recorded int                   `json:"recorded"`
	Shared   int                   `json:"shared"`
	Shares   map[spec.PersonID]int `json:"shares"`
}

func (s *Service) loadControl(ctx context.Context, room int64) (c control, err error) {
	err = s.db.Each(ctx, `SELECT control FROM meetings WHERE room = $1`, []any{room}, func(row store.Row) error {
		data, err := store.Value[[]byte](row)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, &c)
	})
	return c, err
}

// controlOf returns a copy of the control state, with this command's changes on it.
func (s *Service) controlOf(e *roomserver.Event) (control, error) {
	if edited, ok := e.Extension.(control); ok {
		return edited, nil
	}
	return s.controls.Get(e.Tx, string(e.Room.ID), func() (control, error) { return s.loadControl(e.Context(), e.Room.Number) })
}

func save(e *roomserver.Change, c control) {
	e.Extension = c
	e.Write(`INSERT INTO meetings VALUES ($1, $2) ON CONFLICT (room) DO UPDATE SET control = $2`, e.Room.Number, []byte(spec.MustEncode(&c)))
	e.Changed(string(e.Room.ID))
}

// Create schedules a meeting. Its history is shared, so that latecomers see the agenda and the minutes,
// unless it is sealed: they would have no key to its words, and yet see who had voted how.
func (s *Service) Create(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.NewMeeting]) (spec.Room, error) {
	asked := in.Body
	if len(asked.Invite) > spec.MaxInvitees {
		return spec.Room{}, spec.Errorf(spec.TooLarge, "a meeting can start with %d invitations", spec.MaxInvitees)
	}
	events := []spec.Submission{{Type: spec.MeetingSchedule, Content: spec.MustEncode(asked.Schedule)}}
	if asked.Floor != "" && asked.Floor != spec.FloorOpen {
		events = append(events, spec.Submission{Type: spec.FloorSetMode, Content: spec.MustEncode(spec.FloorContent{Mode: asked.Floor})})
	}
	for _, person := range slices.Compact(slices.Sorted(slices.Values(asked.Invite))) {
		if person != caller.Person.ID {
			events = append(events, spec.Submission{Type: spec.MemberInvite, Refs: spec.Refs{Subject: person}})
		}
	}
	settings := spec.RoomSettings{Name: strings.TrimSpace(asked.Name), Kind: spec.KindMeeting, Class: asked.Class, History: spec.Shared}
	if asked.Class == spec.Sealed {
		settings.History = spec.FromJoin
	}
	return s.rooms.Found(ctx, caller, asked.Key, settings, events...)
}

func lobbyToken(view *roomserver.View) (string, error) {
	key, err := view.Key()
	if err != nil {
		return "", err
	}
	return base64.RawURLEncoding.EncodeToString(key.Tag("lobby", "")), nil
}

var errNoSuchMeeting = spec.Errorf(spec.NotFound, "there is no such meeting; check that the whole link was copied")

// EnterLobby follows a meeting's link. It shows nothing of the meeting but its
// name until the chair admits the caller.
func (s *Service) EnterLobby(ctx context.Context, caller *identity.Caller, in *spec.ToRoom[spec.LobbyToken]) (spec.Room, error) {
	view, err := s.rooms.Peek(ctx, caller, in.Room)
	var token string
	if view != nil && view.Room.Kind == spec.KindMeeting {
		token, err = lobbyToken(view)
	}
	if err != nil {
		return spec.Room{}, err
	}
	if token == "" || !hmac.Equal([]byte(token), []byte(in.Body.Token)) {
		return spec.Room{}, errNoSuchMeeting
	}
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		change, err := s.rooms.ChangeAs(tx, caller, in.Room, policy.Action(spec.MemberKnock))
		if err != nil {
			return err
		}
		switch member, err := change.Member(caller.Member.PersonID); {
		case err != nil, member.Membership == spec.Joined, member.Membership == spec.Waiting:
			return err
		case member.Membership == spec.Invited:
			_, err = change.Submit(spec.Submission{Type: spec.MemberJoin})
			return err
		}
		_, err = change.Submit(spec.Submission{Type: spec.MemberKnock})
		return err
	})
	if err != nil {
		return spec.Room{}, err
	}
	return s.rooms.Describe(ctx, caller, &spec.InRoom{Room: in.Room})
}
