// Package roomserver keeps rooms: it turns submissions into sequenced events,
// and reads them back for those who may see them.
//
// There is one way in, [Service.Submit], where each [EventType] adds only its
// own checks and state. There is one way out, a [View], whose every read asks
// [rules.Reader.Sees].
package roomserver

import (
	_ "embed"

	"parley/internal/fair"
	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of rooms.
var Schema = store.Migration{Name: "roomserver/1", SQL: schema}

// Service is the rooms of one domain.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	key       *keys.Domain
	rooms     *ledger.Cache[*roomState]
	quotables *ledger.Cache[quotable]
	types     map[spec.EventType]*EventType
	parts     []Part
	erasure   erasure

	changes, messages, agentChanges fair.Slots

	// Federation is set before the ledger runs.
	Federation Federation
	// StandIn may be set then too.
	StandIn StandIn
	// So may Quotas.
	Quotas *fair.Quotas
}

// New returns a service that knows the event types of ordinary rooms.
func New(l *ledger.Ledger, directory *identity.Directory, key *keys.Domain) *Service {
	s := &Service{
		db: l.DB(), ledger: l, directory: directory, key: key,
		rooms: ledger.NewCache[*roomState](l), quotables: ledger.NewCache[quotable](l), types: map[spec.EventType]*EventType{},
		messages: fair.Slots{PerKey: messagesPerPerson}, agentChanges: fair.Slots{PerKey: agentChangesPerOwner},
	}
	s.Respect(func(*ledger.Tx) ([]Hold, error) { return nil, nil })
	s.Register(messageTypes...)
	s.Register(reactionTypes...)
	s.Register(membershipTypes...)
	s.Register(settingsTypes...)
	s.Register(taskKey, quarantineNotice)
	s.registerAnnouncements()
	return s
}

func (s *Service) domain() string { return s.ledger.Domain().Name }

// ErrArchived is the refusal of new content for an archived room.
var ErrArchived = spec.Errorf(spec.RoomArchived, "the room is archived, and so read-only; an owner can unarchive it")

// errNoSuchRoom is the answer both for a room that is missing and for one that is hidden.
var errNoSuchRoom = spec.Errorf(spec.NotFound, "there is no such room, or you are not in it")

var errNoSuchEvent = spec.Errorf(spec.NotFound, "there is no such event in this room")
