// Package relations keeps the graph of who may assign tasks to whom: directed, scoped and
// expiring edges between people and agents, which hold in this domain's rooms.
//
// An edge decides only whether a task is queued without asking; see [Judge]. Policy is
// never told of one, so no right to read or to act can follow from it.
package relations

import (
	"context"
	_ "embed"
	"errors"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of relationships.
var Schema = store.Migration{Name: "relations/1", SQL: schema}

// Service is the relationships of one domain.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	approvals *approval.Service
	// lapses is the search for edges that have lost an end, which only a change of someone's standing calls for.
	lapses *ledger.Chore
}

// New returns the service. Call it before the ledger runs.
func New(l *ledger.Ledger, directory *identity.Directory, approvals *approval.Service) *Service {
	return &Service{db: l.DB(), ledger: l, directory: directory, approvals: approvals, lapses: ledger.NewChore(l)}
}

var errNoSuchEdge = spec.Errorf(spec.NotFound, "there is no such relationship, or you have no part in it")

// authorize asks policy. A guest comes on their home's word, with no harness here whose standing could be checked.
func (s *Service) authorize(tx *ledger.Tx, caller *identity.Caller, action policy.Action, own bool) (spec.AuditRecord, error) {
	question := policy.Question{Action: action, Own: own}
	if !caller.Guest {
		return s.directory.Authorize(tx, caller, question)
	}
	record := s.directory.Decide(caller, question)
	if !record.Allowed {
		tx.Record(record)
		return record, identity.Refusal(record)
	}
	return record, nil
}

// unseen makes policy's refusal of an outsider the answer that a missing edge gets.
func unseen(err error, outsider bool) error {
	if outsider && spec.CodeOf(err) == spec.Forbidden {
		return errNoSuchEdge
	}
	return err
}

// find returns an edge as it stands now. If there is none, that is the zero edge, in which nobody has a part.
func (s *Service) find(ctx context.Context, id spec.RelationshipID) (edge, error) {
	e, err := store.One(ctx, s.db, scanEdge, edgeQuery+`r.id = $1`, id)
	if errors.Is(err, store.ErrNoRows) {
		return edge{}, nil
	}
	return e, err
}

// speaksFor reports whether the caller is an end, or a person who owns it.
func speaksFor(caller *identity.Caller, end spec.RelationshipEnd) bool {
	return caller.Member.PersonID == end.Member || caller.Member.PersonID == end.Owner
}

func (e edge) involves(caller *identity.Caller) bool {
	return speaksFor(caller, e.Administrator) || speaksFor(caller, e.Subordinate)
}

// describe completes the audit record of a step in the edge's life.
func (e edge) describe(record spec.AuditRecord) spec.AuditRecord {
	record.Resource = string(e.RelationshipID)
	record.Details = map[string]string{
		"administrator": string(e.Administrator.Address), "subordinate": string(e.Subordinate.Address), "transaction": e.digest().String(),
	}
	return record
}

// after returns an edge as a command that ended with err left it.
func (s *Service) after(ctx context.Context, id spec.RelationshipID, err error) (spec.Relationship, error) {
	if err != nil {
		return spec.Relationship{}, err
	}
	shown, err := s.show(ctx, `r.id = $1`, id)
	if err != nil {
		return spec.Relationship{}, err
	}
	return shown[0], nil
}
