// Package published lets outsiders call an agent, through the A2A gateway.
//
// Publishing seats the agent in a room of its own, and issues a route's grant that ends with
// that seat. An outsider's request is a message there which mentions the agent, so the ordinary
// turn answers it, within the seat's budget, and holds, retention and exports cover both.
// A task is only an index of such messages, and its state follows from their turns.
package published

import (
	"context"
	_ "embed"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of outsiders' tasks.
var Schema = store.Migration{Name: "published/1", SQL: schema}

const (
	callbackKey keys.Purpose = "a2a-callbacks"
	pageKey     keys.Purpose = "a2a-pages"

	maxRoutes = 10_000
	// anyRoute is what a command names as changed when it publishes an agent.
	anyRoute = "a2a routes"
	// anyPush is the same for a command that gives a callback something to be told.
	anyPush = "a2a callbacks"
	// workload is the actor of what the server does in a route's room.
	workload = "a2a"
)

// Files takes outsiders' files into quarantine.
type Files interface {
	Receive(ctx context.Context, room spec.RoomID, payer string, once []byte, whole spec.WholeFile) error
	Enclose(tx *ledger.Tx, onces [][]byte, quote func([]spec.Attachment) (*roomserver.Event, error)) (*roomserver.Event, error)
}

// Gateway is the role that outsiders reach.
type Gateway struct {
	// URL is empty if they cannot.
	URL func() (string, error)
	// Start returns once it listens.
	Start             func(context.Context) error
	RequestsPerSecond int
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
	Gateway   Gateway
	// Draining is closed to end the requests that are waiting.
	Draining <-chan struct{}
}

// Service is the published agents of one domain.
type Service struct {
	Parts
	db     *store.DB
	routes authority.Kind[terms]

	queued  *semaphore.Weighted
	rates   func() *lru.Cache[string, *rate.Limiter]
	hours   func() *lru.Cache[spec.GrantID, *lastHour]
	recent  recent
	waiters longpoll.Waiters
	listen  *ledger.Chore
}

func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](maxRoutes) // It fails only for a size of 0.
	return cache
}

// New returns a service that keeps tasks in step with their agents' answers. Call it after
// agents' turns are registered, so that it sees only the answers which those have accepted.
func New(parts Parts) *Service {
	s := &Service{
		Parts: parts, db: parts.Ledger.DB(), routes: authority.KindOf[terms](parts.Grants, spec.RouteGrant),
		queued: semaphore.NewWeighted(maxQueued), listen: ledger.NewChore(parts.Ledger, anyRoute),
		rates: sync.OnceValue(newCache[string, *rate.Limiter]), hours: sync.OnceValue(newCache[spec.GrantID, *lastHour]),
	}
	s.Rooms.Extend(spec.Message, s.answer)
	s.Rooms.Precede(spec.MessageEdit, refuseA2AContent)
	s.Rooms.Extend(spec.MemberInvite, s.keepAtHome)
	s.Ledger.Observe(s.wake)
	return s
}

// wake is for the requests that wait for a route, a task or the turn of a request to change.
func (s *Service) wake(commit ledger.Commit) {
	s.waiters.WakeChanged(commit)
	for _, entry := range commit.Entries {
		if strings.HasPrefix(entry.Record.Action, "turn.") {
			s.waiters.Wake(entry.Record.Details["event"], anyPush)
		}
	}
}

// Listen starts the gateway if an agent is published, and waits for it. It reads nothing until something has been published since its last call.
func (s *Service) Listen(ctx context.Context) error {
	_, err := s.listen.Do(func() (bool, error) {
		routes, err := s.routes.List(ctx, authority.Filter{Limit: 1})
		if len(routes) > 0 {
			err = s.Gateway.Start(ctx)
		}
		return false, err
	})
	return err
}

// tasksOfEndedRoutes skips through the index from one route to the next, so it reads no task of a route that is in force.
const tasksOfEndedRoutes = `
	WITH RECURSIVE routes (id) AS (
		SELECT min(route) FROM a2a_tasks
		UNION ALL SELECT (SELECT min(route) FROM a2a_tasks WHERE route > routes.id) FROM routes WHERE id IS NOT NULL)
	SELECT id FROM a2a_tasks WHERE route IN (
		SELECT id FROM routes WHERE NOT EXISTS (SELECT 1 FROM grants WHERE subject = routes.id AND ended_at = 0)) LIMIT $1`

// Tidy is a background step that forgets the tasks and callbacks of routes that have ended. The messages stay.
func (s *Service) Tidy(ctx context.Context) (more bool, err error) {
	const perStep = 500
	tasks, err := store.List(ctx, s.db, store.Value[string], tasksOfEndedRoutes, perStep)
	if len(tasks) == 0 {
		return false, err
	}
	return len(tasks) == perStep, s.db.Commit(ctx,
		store.Exec(`DELETE FROM a2a_pushes WHERE task = ANY($1)`, tasks),
		store.Exec(`DELETE FROM a2a_steps WHERE task = ANY($1)`, tasks),
		store.Exec(`DELETE FROM a2a_tasks WHERE id = ANY($1)`, tasks))
}

// keepAtHome refuses to share a route's room: the route is this domain's, and so is what its callers said.
// With no guest, the room cannot move either.
func (s *Service) keepAtHome(e *roomserver.Event) error {
	if !e.Room.IsGuest(e.Subject) {
		return nil
	}
	routes, err := s.routes.List(e.Context(), authority.Filter{Room: e.Room.ID, Limit: 1})
	if len(routes) > 0 {
		return spec.Errorf(spec.Conflict, "the room takes outsiders' requests to a published agent, so it can have no guests and cannot move; 'parley a2a revoke' ends that")
	}
	return err
}
