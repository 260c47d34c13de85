// Package outside lets a room ask A2A agents that somebody else runs.
//
// It keeps the registry, the grants and each call's state, and makes no connection: the
// gateway fetches the open calls and reports what it learns. A question is marked as sent
// before its text is handed over, and only once, so no crash can ask it twice.
package outside

import (
	"context"
	_ "embed"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of outside agents.
var Schema = store.Migration{Name: "outside/1", SQL: schema}

const (
	curateAction policy.Action = "a2a.curate"
	allowAction  policy.Action = "a2a.allow"
	askAction    policy.Action = "a2a.ask"

	// workload is the actor of facts.
	workload = "a2a"
	// anyCall is what a command names as changed when it changes a call.
	anyCall = "outside calls"
)

// Files is what calls need of the package that keeps files.
type Files interface {
	Receive(ctx context.Context, room spec.RoomID, payer string, once []byte, file spec.WholeFile) error
	Enclose(tx *ledger.Tx, onces [][]byte, quote func([]spec.Attachment) (*roomserver.Event, error)) (*roomserver.Event, error)
	ReadReleased(ctx context.Context, id spec.ArtifactID) ([]byte, error)
}

// Parts are what the service is built on.
type Parts struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Rooms     *roomserver.Service
	Grants    *authority.Service
	Files     Files
	Key       *keys.Domain
	// NeedGateway starts the gateway. It must not block.
	NeedGateway func()
	// Draining is closed to end the requests that are waiting.
	Draining <-chan struct{}
}

// Service is one domain's dealings with outside agents.
type Service struct {
	Parts
	db      *store.DB
	grants  authority.Kind[spec.AskTerms]
	waiters longpoll.Waiters
	lapses  *ledger.Chore
}

// New returns a service that turns messages with an ask into calls.
func New(parts Parts) *Service {
	s := &Service{Parts: parts, db: parts.Ledger.DB(), grants: authority.KindOf[spec.AskTerms](parts.Grants, spec.CallGrant), lapses: ledger.NewChore(parts.Ledger, anyCall)}
	question := []spec.EventType{spec.Message}
	s.Rooms.Register(
		roomserver.EventType{
			Name: spec.AskFact, Internal: true, Targets: question, Apply: indexFact, Mirror: indexFact,
			Parse: roomserver.Content(func(*spec.AskFactContent) error { return nil }),
		},
		roomserver.EventType{Name: spec.AskCancel, Targets: question, Apply: s.cancel},
	)
	s.Rooms.Precede(spec.Message, checkAsk)
	s.Rooms.Extend(spec.Message, s.ask)
	s.Rooms.Precede(spec.MessageEdit, s.checkEdit)
	s.Rooms.Extend(spec.TransferPropose, s.endBeforeMove)
	s.Ledger.Observe(s.waiters.WakeChanged)
	return s
}
