package tasks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// task is an assignment and its facts.
type task struct {
	id       spec.TaskID
	assign   *roomserver.Stored
	facts    []spec.TaskFact
	branches delivery.Task
	// change is the room, in a command.
	change *roomserver.Change
}

func newTask(assign *roomserver.Stored, events []spec.Event) (*task, error) {
	t := &task{assign: assign}
	for _, event := range events {
		var fact spec.TaskFact
		if err := json.Unmarshal(event.Content, &fact); err != nil {
			return nil, fmt.Errorf("the fact %s: %s", event.EventID, err.Error()) // Not wrapped: it is no fault of the request.
		}
		fact.EventID, fact.Seq, fact.Time = event.EventID, event.Seq, event.Time
		t.id, t.facts = fact.TaskID, append(t.facts, fact)
	}
	if t.branches = delivery.Project(t.facts); len(t.branches) == 0 {
		return t, errNoSuchTask
	}
	return t, nil
}

// concerns reports whether someone is a party to the task, or owns one.
func (t *task) concerns(who spec.Address) bool {
	for i := range t.branches {
		if b := &t.branches[i]; b.OnAssignersSide(who) || b.OnRecipientsSide(who) {
			return true
		}
	}
	return false
}

// hiddenFrom reports whether the caller is an agent that has no part in the task. An agent knows only of its own.
func (t *task) hiddenFrom(caller *identity.Caller) bool {
	return caller.Agent() != "" && !t.concerns(caller.Member.Address())
}

// place is where the index says that a task is.
type place struct {
	task  spec.TaskID
	room  spec.RoomID
	event spec.EventID
}

const (
	selectPlace = `SELECT DISTINCT b.task, r.id, b.event`
	// fromLive leaves out what is deleted, and that a hold may be keeping.
	fromLive = ` FROM task_branches b CROSS JOIN rooms r WHERE r.number = b.room AND r.state <> 'deleted'
		AND NOT EXISTS (SELECT 1 FROM log l WHERE l.room = b.room AND l.seq = b.seq AND l.hidden = 1) `
)

func scanPlace(row store.Row) (p place, err error) {
	err = row.Scan(&p.task, &p.room, &p.event)
	return p, err
}

func (s *Service) places(ctx context.Context, where string, args ...any) ([]place, error) {
	return store.List(ctx, s.db, scanPlace, selectPlace+fromLive+where, args...)
}

func (s *Service) find(ctx context.Context, id spec.TaskID) (place, error) {
	if !spec.IsTaskID(string(id)) {
		return place{}, errNoSuchTask
	}
	p, err := store.One(ctx, s.db, scanPlace, selectPlace+fromLive+`AND b.task = $1 ORDER BY b.event DESC LIMIT 1`, id)
	if errors.Is(err, store.ErrNoRows) {
		return p, errNoSuchTask
	}
	return p, err
}

// docket is the tasks that one command has before it. Its queries would not see its own facts.
type docket struct {
	*Service
	tx    *ledger.Tx
	tasks map[spec.EventID]*task
	// arrived is the submissions in the page that a copy is taking.
	arrived map[spec.EventID]*roomserver.Stored
	runs    map[runKey]run
}

func (s *Service) docketOf(tx *ledger.Tx) *docket {
	if s.docket == nil || s.docket.tx != tx {
		s.docket = &docket{Service: s, tx: tx, tasks: map[spec.EventID]*task{}, arrived: map[spec.EventID]*roomserver.Stored{}, runs: map[runKey]run{}}
	}
	return s.docket
}

// load returns a task. With errNoSuchTask it returns one without facts, unless it is deleted.
func (d *docket) load(change *roomserver.Change, assign *roomserver.Stored) (*task, error) {
	if t := d.tasks[assign.ID]; t != nil {
		return t, nil
	} else if assign.Deleted() {
		return nil, errNoSuchTask
	}
	events, err := change.Followers(assign.Seq, spec.TaskFactEvent)
	if err != nil {
		return nil, err
	}
	t, err := newTask(assign, events)
	if t != nil {
		t.change, d.tasks[assign.ID] = change, t
	}
	return t, err
}

// loadAt loads a task for the server's own work.
func (d *docket) loadAt(p place) (*task, error) {
	if t := d.tasks[p.event]; t != nil {
		return t, nil
	}
	change, err := d.Rooms.ChangeAsWorkload(d.tx, p.room, workload, string(p.event))
	if err != nil {
		return nil, err
	}
	assign, err := change.Recorded(p.event)
	if err != nil {
		return nil, concealing(err)
	}
	return d.load(change, assign)
}

// begin starts a caller's command about a task that they can see.
func (s *Service) begin(tx *ledger.Tx, caller *identity.Caller, id spec.TaskID, action policy.Action) (*task, spec.AuditRecord, error) {
	p, err := s.find(tx.Context(), id)
	if err != nil {
		return nil, spec.AuditRecord{}, err
	}
	change, err := s.Rooms.ChangeAs(tx, caller, p.room, action)
	if err != nil {
		return nil, spec.AuditRecord{}, concealing(err)
	}
	return s.docketOf(tx).loadFor(change, p, action)
}

func (d *docket) loadFor(change *roomserver.Change, p place, action policy.Action) (t *task, record spec.AuditRecord, err error) {
	if record, err = change.Authorize(action); err != nil {
		return nil, record, concealing(err)
	}
	record.Details = map[string]string{"task": string(p.task)}
	if me := change.Caller.Member.Address(); p.event == "" && spec.DomainOf(p.task) == me.Home() {
		return nil, record, spec.Errorf(spec.Conflict, "the task has not been accepted by the room's owner, %s", change.Room.OwnerDomain)
	}
	assign, err := change.VisibleEvent(p.event)
	if err == nil {
		t, err = d.load(change, assign)
	}
	if err == nil && t.hiddenFrom(change.Caller) {
		err = errNoSuchTask
	}
	return t, record, concealing(err)
}

// workload is the actor of facts.
const workload = "tasks"

// assert sequences a fact, if its asserter can assert it.
func (d *docket) assert(t *task, fact spec.TaskFact) error {
	room := &t.change.Room
	if err := room.Sequences(d.domain); err != nil { // The server's own event would thaw the room.
		return err
	}
	fact.TaskID, fact.Domain, fact.OwnerEpoch, fact.Time = t.id, d.domain, room.OwnerEpoch, spec.TimeOf(0)
	event, err := t.change.AsWorkload(workload, string(cmp.Or(fact.Evidence, t.assign.ID))).Enact(spec.Submission{
		Type: spec.TaskFactEvent, Refs: spec.Refs{Target: t.assign.ID}, Content: spec.MustEncode(fact),
	}, "The task is "+string(fact.State)+".")
	if err != nil {
		return err
	}
	fact.EventID, fact.Seq, fact.Time = event.ID, event.Seq, d.tx.Now()
	if err := t.branches.Admit(fact); err != nil {
		return err
	}
	return d.keep(t, fact)
}

// keep stores what follows from a fact that was admitted.
func (d *docket) keep(t *task, fact spec.TaskFact) error {
	t.facts = append(t.facts, fact)
	t.change.Follow(t.assign.Seq, fact.Seq)
	b := t.branches.Branch(fact.Recipient)
	d.index(t, b)
	if _, final := t.branches.State(); final {
		authority.EndAbout(d.tx, spec.EndCompleted, string(t.id))
	}
	return cmp.Or(d.closeRun(t, b), d.note(t, b))
}

func (d *docket) index(t *task, b *delivery.Branch) {
	var dueMS int64
	if due := b.Due(); !due.IsZero() {
		dueMS = max(1, due.UnixMilli())
	}
	d.tx.Write(`
		INSERT INTO task_branches VALUES ($1, $2, $3, $4, $5, $16, $6, $7, $8, 0, $9, $10, $11, $12, $13, $14, $15)
		ON CONFLICT (task, recipient) DO UPDATE SET seq = $7, event = $8, queued = 0, created_at = $11, state = $12, waiting_on = $13, claims = $14, due_at = $15`,
		t.id, b.Recipient, b.Recipient.Owner(), b.Assigner, b.Assigner.Owner(), t.assign.Room, t.assign.Seq, t.assign.ID,
		b.Source.Event, b.Response != nil, t.assign.TimeMS, b.State(), b.WaitingOn(), b.Claims(), dueMS, b.From)
}

// byCaller returns the start of a fact that a command's caller asserts.
func byCaller(c *roomserver.Change, evidence spec.EventID) spec.TaskFact {
	return spec.TaskFact{
		By: c.Caller.Member.Address(), HarnessKind: c.Caller.Harness.Kind, Device: deviceOf(c.Caller.Harness.ID), Evidence: evidence, Time: c.Now(),
	}
}

// deviceOf keeps this domain's IDs out of what other domains read.
func deviceOf(harness spec.HarnessID) string {
	sum := sha256.Sum256([]byte("parley/device/v1\n" + harness))
	return fmt.Sprintf("%x", sum[:8])
}
