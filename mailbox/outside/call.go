package outside

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// call is a row of outside_calls.
type call struct {
	spec.OpenCall
	room             spec.RoomID
	question, thread spec.EventID
	agent, agentName string
	grant            spec.GrantID
	asker            spec.PersonID
	createdMS        int64
	attempt          string
	seen             []string
	facts            int64
	content          []byte // of the question, within advance
}

var errEnded = spec.Errorf(spec.Conflict, "the call has ended")

func (s *Service) calls(ctx context.Context, condition string, args ...any) ([]*call, error) {
	return store.List(ctx, s.db, func(row store.Row) (*call, error) {
		var c call
		var seen string
		err := row.Scan(&c.ID, &c.room, &c.question, &c.thread, &c.agent, &c.agentName, &c.grant, &c.asker, &c.createdMS,
			&c.State, &c.Cancel, &c.attempt, &c.Task, &c.Context, &seen, &c.facts, &c.Revision)
		c.seen = strings.Fields(seen)
		return &c, err
	}, `
		SELECT id, room, question, thread, agent, agent_name, grant_id, asker, created_at, state, cancel, attempt, task, context, seen, facts,
			coalesce((SELECT revision FROM outside_agents a WHERE a.id = agent), 0)
		FROM outside_calls WHERE `+condition, args...)
}

// allOpen is in an order that the index of open calls serves. By ID alone, every call that was ever made would be read.
const allOpen = `open ORDER BY room, id`

// isAbandoned picks the calls that were ended here, and whose agents are yet to be asked to stop.
const isAbandoned = `NOT open AND cancel > 0`

// unfinished returns the calls that the gateway has something to do for.
func (s *Service) unfinished(ctx context.Context) ([]*call, error) {
	open, openErr := s.calls(ctx, allOpen)
	abandoned, err := s.calls(ctx, isAbandoned+` ORDER BY id LIMIT $1`, spec.MaxOpenCalls)
	return append(open, abandoned...), errors.Join(openErr, err)
}

func (s *Service) openCall(ctx context.Context, id string) (*call, error) {
	return s.oneCall(ctx, id, `open`)
}

func (s *Service) oneCall(ctx context.Context, id, condition string) (*call, error) {
	found, err := s.calls(ctx, `id = $1 AND `+condition, id)
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, errEnded
	}
	return found[0], nil
}

func (c *call) save(tx *ledger.Tx) {
	switch {
	case c.State.Abandoned() && c.Task != "":
		c.Cancel = c.facts
	case c.State == spec.AskNotSent, c.State == spec.AskRefused, c.State == spec.AskWithdrawn: // A follow-up that never arrived leaves its task to the next.
		c.Cancel = 0
	case c.State.Final():
		c.Task, c.seen, c.Cancel = "", nil, 0
	}
	tx.Write(`
		INSERT INTO outside_calls VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
		ON CONFLICT (id) DO UPDATE SET state = $10, open = $11, cancel = $12, attempt = $13, task = $14, context = $15, seen = $16, facts = $17`,
		c.ID, c.room, c.question, c.thread, c.agent, c.agentName, c.grant, c.asker, c.createdMS,
		c.State, !c.State.Final(), c.Cancel, c.attempt, c.Task, c.Context, strings.Join(c.seen, " "), c.facts)
	tx.Changed(anyCall)
}

func (s *Service) changeFor(tx *ledger.Tx, c *call) (*roomserver.Change, error) {
	return s.Rooms.ChangeAsWorkload(tx, c.room, workload, string(c.question))
}

// tell adds a fact to the room, and stores the call as the fact leaves it.
func (s *Service) tell(tx *ledger.Tx, c *call, fact spec.AskFactContent, detail string) error {
	change, err := s.changeFor(tx, c)
	if err != nil {
		return err
	}
	if !fact.State.Aside() {
		c.State = fact.State
	}
	c.facts++
	c.save(tx)
	if change.Remote() || change.Room.State == spec.Deleted {
		tx.Record(spec.AuditRecord{Action: string(spec.AskFact), Allowed: true, Resource: string(c.room), Reason: "The room has moved or is deleted, so the call ends untold."})
		return nil
	}
	fact.Agent, fact.Text = c.agentName, fmt.Sprintf(spec.AskStates[fact.State], c.agentName)
	if detail != "" {
		fact.Text += ": " + detail
	}
	fact.Text += "."
	_, err = change.Enact(spec.Submission{Type: spec.AskFact, Refs: spec.Refs{Target: c.question}, Content: spec.MustEncode(&fact)}, "It is known of a call under the grant "+string(c.grant)+".")
	return err
}

func (s *Service) become(tx *ledger.Tx, c *call, state spec.AskState, detail string) error {
	return s.tell(tx, c, spec.AskFactContent{State: state}, detail)
}

func indexFact(e *roomserver.Event) error {
	e.Project(`INSERT INTO outside_facts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, e.Target, e.Seq, e.ID)
	e.Changed(anyCall)
	return nil
}
