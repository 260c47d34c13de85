// Package effect is the guard's brokered door: it reserves a call to a provider, has the
// effect worker send it once, and records what came of it.
//
//	effect_prepared → processing → completed, failed_retryable, failed_terminal
//	      ↓               ↓                ↑
//	canceled, expired   effect_unknown ────┘  by a late answer, reconciliation or the person
//
// Each arrow is a commit. The one to processing comes before the worker has the request,
// so after any crash a write is either known to be unsent or treated as possibly done.
package effect

import (
	"context"
	_ "embed"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/authority/connection"
	"parley/authority/lease"
	"parley/authority/provider"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the table of effects.
var Schema = store.Migration{Name: "effects/1", SQL: schema}

// Service keeps effects.
type Service struct {
	Ledger      *ledger.Ledger
	Directory   *identity.Directory
	Approvals   *approval.Service
	Leases      *lease.Service
	Connections *connection.Service
	Key         *keys.Domain
	// Egress says, as JSON, which addresses the worker may reach.
	Egress []byte
	// NeedWorker starts the worker, and does not wait.
	NeedWorker func()
	// Held reports whether a legal hold covers what any of these people did at a time.
	Held func(*ledger.Tx, time.Time, ...spec.PersonID) (bool, error)
	// Draining ends long polls.
	Draining <-chan struct{}

	waiters    longpoll.Waiters
	dispatched sync.Map // the connections for which a claim is under way
}

// effect is a row, without its plan and result.
type effect struct {
	spec.Effect
	Person     spec.PersonID
	Caller     spec.PersonID // the person, or their agent
	Connection spec.ConnectionID
	Writes     bool
	// Incarnation is the log's when it was reserved.
	Incarnation string
	Sends       int // more than one only after an answer of 401
	Checks      int

	due    time.Time
	hidden bool
}

// plan is all that is needed to run an effect. It is fixed when the call is judged,
// so a profile that changes afterwards changes nothing.
type plan struct {
	Asked     spec.Hash // names the call as it came
	Decision  spec.GuardRecord
	Resource  jsontext.Value
	Request   spec.ProviderRequest
	TimeoutMS int64
	Selectors map[string]provider.Selector
	Reconcile *spec.ProviderRequest
	Find      string
}

// sealer binds a value to its effect and column.
func (s *Service) sealer(id, column string) *keys.Opaque {
	return s.Key.Opaque("effects", id+" "+column)
}

func (s *Service) find(ctx context.Context, where string, args ...any) ([]*effect, error) {
	return store.List(ctx, s.Ledger.DB(), func(row store.Row) (*effect, error) {
		var id string
		var dueMS int64
		var progress []byte
		e := new(effect)
		if err := row.Scan(&id, &dueMS, &progress, &e.hidden); err != nil {
			return nil, err
		}
		e.due = spec.TimeOf(dueMS)
		return e, s.sealer(id, "progress").OpenJSON(progress, e)
	}, `SELECT id, due_at, progress, hidden FROM effects WHERE `+where, args...)
}

var errNoEffect = spec.Errorf(spec.NotFound, "there is no brokered call with this ID")

func (s *Service) load(ctx context.Context, id string) (*effect, error) {
	found, err := s.find(ctx, `id = $1`, id)
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, errNoEffect
	}
	return found[0], nil
}

// read leaves into as it is if the column is empty.
func (s *Service) read(ctx context.Context, id, column string, into any) error {
	sealed, err := store.One(ctx, s.Ledger.DB(), store.Value[[]byte], `SELECT `+column+` FROM effects WHERE id = $1`, id)
	if len(sealed) == 0 {
		return err
	}
	return s.sealer(id, column).OpenJSON(sealed, into)
}

func (e *effect) isDue(now time.Time) bool { return !e.due.IsZero() && !e.due.After(now) }

// record completes the audit record of a step. It has no word of the provider's.
func (e *effect) record(record spec.AuditRecord, action string) spec.AuditRecord {
	if record.Details == nil {
		record.Details = map[string]string{}
	}
	record.Action, record.Allowed, record.Person, record.Resource = action, true, e.Person, e.CallID
	record.Details["lease"], record.Details["connection"], record.Details["state"] = string(e.LeaseID), string(e.Connection), string(e.State)
	return record
}

func (s *Service) save(tx *ledger.Tx, e *effect) {
	e.UpdatedAt, e.Reconciling = tx.Now(), e.State == spec.EffectUnknown && !e.due.IsZero()
	s.store(tx, e)
}

func (s *Service) store(tx *ledger.Tx, e *effect) {
	tx.Write(`UPDATE effects SET state = $2, due_at = $3, progress = $4 WHERE id = $1`, e.CallID, e.State, spec.UnixMS(e.due), s.sealer(e.CallID, "progress").SealJSON(e))
}

// outcome is where a step leaves an effect that is no longer under way.
type outcome struct {
	state  spec.EffectState
	reason string
	status int
	result jsontext.Value
	by     string // what settled it, if it was unknown
}

// conclude stores an outcome, and tells the guard, which takes its facts from the result.
func (s *Service) conclude(tx *ledger.Tx, e *effect, record spec.AuditRecord, o outcome) error {
	toldGuard := !e.State.Underway() && e.State != spec.EffectUnknown
	e.State, e.Reason, e.Status, e.SettledBy, e.due = o.state, o.reason, o.status, o.by, tx.Now().Add(spec.EffectRetention)
	told, result := spec.ToolFailed, []byte(nil)
	switch {
	case o.state == spec.EffectCompleted:
		told, result = spec.ToolSucceeded, o.result
	case o.state == spec.EffectUnknown && e.CanCheck:
		told, e.due = spec.ToolUnknown, tx.Now()
	case o.state == spec.EffectUnknown:
		told, e.due = spec.ToolUnknown, time.Time{}
	}
	tx.Record(e.record(record, "effect.record"))
	s.save(tx, e)
	if o.result != nil {
		tx.Write(`UPDATE effects SET result = $2 WHERE id = $1`, e.CallID, s.sealer(e.CallID, "result").SealJSON(o.result))
	}
	if toldGuard {
		return nil
	}
	return s.Leases.Finish(tx, e.CallID, told, result)
}

// errOvertaken refuses a step that another has made pointless.
var errOvertaken = errors.New("the effect has moved on")

// step runs a command on an effect as it now stands, and wakes whoever waits for it.
func (s *Service) step(ctx context.Context, id string, decide func(*ledger.Tx, *effect) error) error {
	var e *effect
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) (err error) {
		if e, err = s.load(tx.Context(), id); err != nil {
			return err
		}
		return decide(tx, e)
	})
	if errors.Is(err, errOvertaken) {
		return nil
	} else if err == nil {
		s.announce(e)
	}
	return err
}
