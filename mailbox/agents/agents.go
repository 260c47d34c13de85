// Package agents takes a mention of an agent to exactly one outcome.
//
// A supervisor asks here before it runs a model, and an answer is sequenced only
// together with the end of its turn. So budgets hold however many machines are
// involved, and a supervisor that crashes or repeats itself cannot answer twice.
package agents

import (
	_ "embed"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/mailbox"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of turns.
var Schema = store.Migration{Name: "agents/1", SQL: schema}

// Service is the turns of one domain's agents.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	rooms     *roomserver.Service
	grants    *authority.Service
	mailbox   *mailbox.Service
	// Delivers decides a message whose cause is a task. It is set before the ledger runs.
	Delivers func(*roomserver.Event) error
}

// New returns a service that holds agents' messages to their grants.
func New(l *ledger.Ledger, directory *identity.Directory, rooms *roomserver.Service, grants *authority.Service, mail *mailbox.Service) *Service {
	s := &Service{db: l.DB(), ledger: l, directory: directory, rooms: rooms, grants: grants, mailbox: mail}
	rooms.Register(roomserver.EventType{
		Name: spec.AgentNotice, Internal: true, Threaded: true, Subject: roomserver.Always, Vouched: true,
		Parse: roomserver.Content(func(*spec.NoticeContent) error { return nil }),
		Apply: func(*roomserver.Event) error { return nil },
	})
	rooms.Precede(spec.Message, s.stamp)
	rooms.Extend(spec.Message, s.complete)
	rooms.ExtendForward(spec.Message, s.complete)
	rooms.ExtendMirror(spec.Message, noteAnswer)
	rooms.Precede(spec.RoundContribution, s.stamp)
	rooms.Precede(spec.FloorRequest, s.raiseHand)
	for _, departure := range []spec.EventType{spec.MemberRemove, spec.MemberBan, spec.RoomDelete} {
		rooms.Extend(departure, s.abandon)
		rooms.ExtendMirror(departure, s.abandon)
	}
	rooms.ExtendForward(spec.MemberRemove, s.abandon)
	return s
}
