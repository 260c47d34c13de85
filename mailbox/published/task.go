package published

import (
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"

	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// errNoSuchTask is the answer for a task that is missing, and for another caller's.
var errNoSuchTask = spec.Errorf(spec.NotFound, "there is no such task")

// task is a row of a2a_tasks, with what its latest turn adds.
type task struct {
	id, route, caller, context string
	thread, request            spec.EventID
	state                      spec.A2AState
	position                   int64
	waited, direct             bool
}

// A turn's fact f is a step of its task, unless it is only custody, or the answer, which has a step of its own.
// Ordering by a sum keeps SQLite from walking the index of all an agent's facts.
const (
	isStep    = `state NOT IN ('recipient_committed', 'completed')`
	factState = `CASE f.state WHEN 'processing' THEN 'working' WHEN 'failed_terminal' THEN 'failed' ELSE f.state END`

	tasksWithFacts = `a2a_tasks t LEFT JOIN delivery_facts f ON t.state = 'submitted' AND f.agent = t.agent AND f.event = t.request AND f.state = (
		SELECT state FROM delivery_facts WHERE agent = t.agent AND event = t.request AND ` + isStep + ` ORDER BY position + 0 DESC LIMIT 1)`
	currentState    = `coalesce(` + factState + `, t.state)`
	currentPosition = `coalesce(f.position, t.position)`
)

func (s *Service) tasks(ctx context.Context, where string, args ...any) ([]task, error) {
	return store.List(ctx, s.db, func(row store.Row) (t task, err error) {
		err = row.Scan(&t.id, &t.route, &t.caller, &t.context, &t.thread, &t.request, &t.state, &t.position, &t.waited, &t.direct)
		return t, err
	}, `SELECT t.id, t.route, t.caller, t.context, t.thread, t.request, `+currentState+`, `+currentPosition+`, t.waited, t.direct FROM `+tasksWithFacts+` WHERE `+where, args...)
}

func (s *Service) oneTask(ctx context.Context, where string, args ...any) (task, error) {
	found, err := s.tasks(ctx, where, args...)
	if err == nil && len(found) == 0 {
		err = errNoSuchTask
	}
	if err != nil {
		return task{}, err
	}
	return found[0], nil
}

func (s *Service) taskOf(ctx context.Context, a asker, id string) (task, error) {
	if spec.CheckLine("", id, spec.MaxA2AIDRunes) != nil {
		return task{}, errNoSuchTask
	}
	return s.oneTask(ctx, `t.id = $1 AND t.route = $2 AND t.caller = $3`, id, a.route.Subject, a.caller.ID)
}

// step moves a task on. The command has just added the event or record that says why.
func (t *task) step(tx *ledger.Tx, state spec.A2AState, event spec.EventID) {
	t.addStep(tx, state, event)
	tx.Write(`UPDATE a2a_tasks SET request = $2, state = $3, position = $4, changed_at = $5, waited = FALSE, direct = $6 WHERE id = $1`,
		t.id, t.request, state, t.position, tx.Now().UnixMilli(), t.direct)
	tx.Changed(t.id, anyPush)
}

func (t *task) addStep(tx *ledger.Tx, state spec.A2AState, event spec.EventID) {
	t.state, t.position = state, tx.NextPosition()-1
	tx.Project(`INSERT INTO a2a_steps VALUES ($1, $2, $3, $4, $5)`, t.id, t.position, state, event, tx.Now().UnixMilli())
}

// notes are all that a caller is told of why there is no answer.
var notes = map[spec.A2AState]string{
	spec.A2AFailed:   "The agent could not answer.",
	spec.A2ARejected: "The agent is not taking this request.",
}

// viewOf reads a route's room as its agent does, so nothing that was deleted there reaches a caller.
func (s *Service) viewOf(ctx context.Context, r route) (*roomserver.View, error) {
	agent, err := account.FindAgent(ctx, s.db, r.Issuer, string(r.Holder))
	if err != nil {
		return nil, shutOut(err)
	}
	reader, err := s.Directory.Caller(ctx, agent.Harness.HarnessID)
	if err != nil {
		return nil, shutOut(err)
	}
	view, err := s.Rooms.Peek(ctx, reader, r.Room)
	if err == nil && (view == nil || !view.Reads()) {
		err = errShutOut
	}
	return view, err
}

// shutOut keeps a refusal that was worded for a member from an outsider.
func shutOut(err error) error {
	if _, refused := errors.AsType[*spec.Error](err); refused {
		return errShutOut
	}
	return err
}

// read returns a message, whose A2A content is nil if it is gone.
func read(ctx context.Context, view *roomserver.View, id spec.EventID) (message spec.MessageContent, stored *roomserver.Stored, err error) {
	if stored, err = view.Load(ctx, id); err != nil {
		return message, nil, err
	}
	content, _, err := view.Open(stored)
	if content != nil {
		err = json.Unmarshal(content, &message)
	}
	return message, stored, err
}

// present returns a task with its steps after a position, and about how many bytes they are.
func (s *Service) present(ctx context.Context, r route, view *roomserver.View, t task, after int64) (shown spec.A2ATask, size int, err error) {
	var events []spec.EventID
	shown = spec.A2ATask{ID: t.id, ContextID: t.context, Direct: t.direct}
	shown.Steps, err = store.List(ctx, s.db, func(row store.Row) (step spec.A2AStep, err error) {
		var event spec.EventID
		var timeMS int64
		err = row.Scan(&step.Position, &step.State, &event, &timeMS)
		step.Time, events = spec.TimeOf(timeMS), append(events, event)
		return step, err
	}, `
		SELECT * FROM (
			SELECT position, state, event, time FROM a2a_steps WHERE task = $1
			UNION ALL SELECT f.position, `+factState+`, '', f.time FROM a2a_steps s CROSS JOIN delivery_facts f
			WHERE s.task = $1 AND s.state = 'submitted' AND f.agent = $2 AND f.event = s.event AND f.`+isStep+`
		) steps WHERE position > $3 AND position <= $4 ORDER BY position`, t.id, r.Holder, after, t.position)
	for i := 0; err == nil && i < len(events); i++ {
		step := &shown.Steps[i]
		step.MessageID = t.id + "-" + strconv.FormatInt(step.Time.UnixMilli(), 36)
		if note := notes[step.State]; events[i] == "" {
			if note != "" {
				step.Parts = []spec.A2APart{{Text: note}}
			}
			continue
		}
		var message spec.MessageContent
		var stored *roomserver.Stored
		if message, stored, err = read(ctx, view, events[i]); message.A2A != nil {
			step.Parts, size = message.A2AParts(), size+stored.Size()
			if step.State == spec.A2ASubmitted {
				step.MessageID = message.A2A.MessageID
			}
		}
	}
	return shown, size, err
}

// show is present for a single task.
func (s *Service) show(ctx context.Context, r route, t task, after int64) (spec.A2ATask, error) {
	view, err := s.viewOf(ctx, r) // After the task was read, so it reaches all of its events.
	if err != nil {
		return spec.A2ATask{}, err
	}
	shown, _, err := s.present(ctx, r, view, t, after)
	return shown, err
}
