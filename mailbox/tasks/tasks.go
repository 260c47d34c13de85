// Package tasks takes work from whoever assigns it to exactly one outcome for each recipient.
//
// What the parties submit stays in custody. The room's owner answers each submission, in
// the same commit, with facts that the whole room can read, and package delivery says
// what those add up to. So a partner's copy knows where a task stands and not what it says.
//
// Two domains decide about an agent's work. The room's owner keeps custody, leases and
// conflicts. The agent's home keeps its owner's grants, and what has been used of them.
package tasks

import (
	"context"
	_ "embed"
	"strings"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/mailbox"
	"parley/mailbox/agents"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of tasks.
var Schema = store.Migration{Name: "tasks/1", SQL: schema}

// The actions that are not event types.
const (
	findRoom  policy.Action = "task.room"
	read      policy.Action = "task.read"
	open      policy.Action = "task.open"
	authorize policy.Action = "task.authorize"
	release   policy.Action = "task.release"
)

// Partners is what tasks need of the package that deals with other domains.
type Partners interface {
	// LookUp finds a person, here or at a partner.
	LookUp(ctx context.Context, caller *identity.Caller, in *spec.OfPerson) (spec.Profile, error)
	// Claim asks a room's owner for a task's texts.
	Claim(ctx context.Context, owner string, claim *spec.TaskClaim) (spec.ClaimedTexts, error)
	// CheckVisit refuses a guest whose grant, sponsor or home no longer lets them take part.
	CheckVisit(change *roomserver.Change, guest spec.PersonID) error
	// Sending says how a send in the outbox stands. Its state is empty if the send is no longer there.
	Sending(ctx context.Context, position int64) (spec.TaskFact, error)
	// Relaying says how far a room's event has come on its way to a partner.
	Relaying(ctx context.Context, partner string, room spec.RoomID, seq int64) (spec.TaskFact, error)
}

// Parts is the services that tasks build on.
type Parts struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Rooms     *roomserver.Service
	Grants    *authority.Service
	Mailbox   *mailbox.Service
	Agents    *agents.Service
	Partners  Partners
	// Draining ends all waiting when it is closed.
	Draining <-chan struct{}
}

// Service is the tasks of one domain.
type Service struct {
	Parts
	db     *store.DB
	domain string

	opens     authority.Kind[exactly]
	processes authority.Kind[processTerms]
	waiters   longpoll.Waiters

	// These belong to the sequencer.
	docket *docket
	moved  []movement
}

// New returns a service that has added its event types to the rooms.
func New(parts Parts) *Service {
	s := &Service{
		Parts: parts, db: parts.Ledger.DB(), domain: parts.Ledger.Domain().Name,
		opens:     authority.KindOf[exactly](parts.Grants, spec.TaskOpenGrant),
		processes: authority.KindOf[processTerms](parts.Grants, spec.TaskProcessGrant),
	}
	s.register()
	s.share()
	s.followRooms()
	s.Rooms.StandIn, s.Agents.Delivers = s.standIn, s.checkDelivery
	s.Ledger.Observe(s.announce)
	return s
}

func (s *Service) register() {
	anAssignment := []spec.EventType{spec.TaskAssign}
	s.Rooms.Register(
		roomserver.EventType{
			Name: spec.TaskAssign, Stamped: true, Parse: roomserver.Content(checkAssignment),
			Prepare: s.prepareAssignment, Apply: s.assign, Forward: s.forwardAssignment, Mirror: s.noteEvidence,
		},
		roomserver.EventType{Name: spec.TaskPartition, Targets: anAssignment, Parse: roomserver.Content(checkPartition), Apply: s.partition, Mirror: s.noteEvidence},
		roomserver.EventType{
			Name: spec.TaskFactEvent, Targets: anAssignment, Internal: true, Parse: roomserver.Content(checkFact),
			Apply: func(*roomserver.Event) error { return nil }, Mirror: s.mirrorFact,
		},
	)
	for _, name := range spec.TaskReportTypes {
		s.Rooms.Register(roomserver.EventType{
			Name: name, Targets: anAssignment, Stamped: true, WhileArchived: name == spec.TaskCancel || name == spec.TaskResolve,
			Parse:   roomserver.Content(func(report *spec.TaskReport) error { return checkReport(name, report) }),
			Prepare: s.prepareReport, Apply: s.report, Forward: s.account, Mirror: s.noteEvidence,
		})
	}
}

// standIn lets an agent deal with its tasks in its owner's rooms, and deliver files while it works on one.
func (s *Service) standIn(ctx context.Context, agent *identity.Caller, room spec.RoomID, joined bool, action policy.Action) (bool, error) {
	if joined || action != "file.upload" && action != policy.Action(spec.Message) {
		return strings.HasPrefix(string(action), "task."), nil
	}
	me := agent.Member.Address()
	return store.One(ctx, s.db, store.Value[bool], `
		SELECT EXISTS (SELECT 1 FROM task_branches b CROSS JOIN rooms r WHERE b.recipient_owner = $1 AND b.waiting_on <> '' AND b.recipient = $2
			AND b.state IN ('processing', 'effect_prepared') AND r.number = b.room AND r.id = $3)`, me.Owner(), me, room)
}

// idOf returns this domain's ID for someone. A foreigner has one before anything is known of them.
func (s *Service) idOf(ctx context.Context, who spec.Address) (spec.PersonID, error) {
	if who.Home() != s.domain {
		return spec.ForeignIDOf(s.domain, who), nil
	}
	person, err := s.Directory.Find(ctx, string(who))
	return person.PersonID, err
}

var errNoSuchTask = spec.Errorf(spec.NotFound, "there is no such task, or you cannot see it")

// concealing gives one answer for a missing task, a hidden room and a hidden event.
func concealing(err error) error {
	if spec.CodeOf(err) == spec.NotFound {
		return errNoSuchTask
	}
	return err
}

// deny records a refusal that bears on security: a fact from the wrong actor, or a late one.
func deny(c *roomserver.Change, action string, task spec.TaskID, refusal error) error {
	if code := spec.CodeOf(refusal); code == spec.Forbidden || code == spec.Expired {
		c.Record(spec.AuditRecord{
			Action: action, Person: c.Caller.Person.ID, Harness: c.Caller.Harness.ID, Resource: string(c.Room.ID),
			Reason: refusal.Error(), Details: map[string]string{"task": string(task), "code": string(code)},
		})
	}
	return refusal
}
