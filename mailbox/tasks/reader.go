package tasks

import (
	"cmp"
	"context"
	"time"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// reader loads tasks as one caller may see them, outside the sequencer.
type reader struct {
	*Service
	caller *identity.Caller
	me     spec.Address
	views  map[spec.RoomID]*roomserver.View
}

func (s *Service) readerFor(caller *identity.Caller) *reader {
	return &reader{s, caller, caller.Member.Address(), map[spec.RoomID]*roomserver.View{}}
}

func (r *reader) view(ctx context.Context, room spec.RoomID) (*roomserver.View, error) {
	if view := r.views[room]; view != nil {
		return view, nil
	}
	view, err := r.Rooms.ViewTo(ctx, r.caller, room, read)
	if code := spec.CodeOf(err); code == spec.NotFound || code == spec.Forbidden {
		return nil, errNoSuchTask
	} else if err == nil {
		r.views[room] = view
	}
	return view, err
}

func (r *reader) load(ctx context.Context, p place) (*task, error) {
	view, err := r.view(ctx, p.room)
	if err != nil {
		return nil, err
	}
	assign, err := view.Load(ctx, p.event)
	if err != nil {
		return nil, concealing(err)
	}
	events, err := view.Followers(ctx, assign, spec.TaskFactEvent)
	if err != nil {
		return nil, err
	}
	t, err := newTask(assign, events)
	if err == nil && t.hiddenFrom(r.caller) {
		return nil, errNoSuchTask
	}
	return t, err
}

// loadAll leaves out those that the caller cannot see.
func (r *reader) loadAll(ctx context.Context, places []place) (tasks []*task, err error) {
	for _, p := range places {
		if t, err := r.load(ctx, p); err == nil {
			tasks = append(tasks, t)
		} else if spec.CodeOf(err) != spec.NotFound {
			return nil, err
		}
	}
	return tasks, nil
}

// await returns a task once it is ready, or else as it is after a while.
func (r *reader) await(ctx context.Context, id spec.TaskID, patience time.Duration, ready func(*task) bool) (t *task, err error) {
	err = r.watch(ctx, r.caller, id, patience, func() (bool, error) {
		clear(r.views)
		p, err := r.find(ctx, id)
		if err == nil {
			t, err = r.load(ctx, p)
		}
		return err == nil && ready(t), err
	})
	return t, err
}

func (t *task) revision() int64 { return t.facts[len(t.facts)-1].Seq }

func (r *reader) show(ctx context.Context, p place) (spec.Task, error) {
	if p.event == "" {
		return r.showQueued(ctx, p)
	}
	t, err := r.load(ctx, p)
	if err != nil {
		return spec.Task{}, err
	}
	shown := r.describe(t)
	shown.Facts = t.facts
	return shown, nil
}

// describe returns a task that the reader has loaded, without its timeline.
func (r *reader) describe(t *task) spec.Task {
	first, room := &t.branches[0], t.assign.Envelope.Room
	shown := spec.Task{
		TaskID: t.id, RoomID: room, EventID: t.assign.ID, Digest: t.assign.Digest, KeyEvent: first.KeyEvent, Assigner: first.Assigner, Revision: t.revision(),
		TaskTerms: first.TaskTerms, CreatedAt: spec.TimeOf(t.assign.TimeMS), UpdatedAt: t.facts[len(t.facts)-1].Time,
		MayOpen: first.OnAssignersSide(r.me) || !r.me.IsAgent() && t.concerns(r.me), Bystanders: t.hasBystanders(&r.views[room].Room),
	}
	if !r.me.IsAgent() {
		shown.RoomName = r.views[room].Room.Name
	}
	shown.State, shown.Final = t.branches.State()
	for i := range t.branches {
		shown.Branches = append(shown.Branches, r.describeBranch(&t.branches[i]))
	}
	return shown
}

func (r *reader) describeBranch(b *delivery.Branch) spec.TaskBranch {
	now, state := r.Ledger.Now(), b.State()
	shown := spec.TaskBranch{
		Recipient: b.Recipient, From: b.From, State: state, Final: state.Final(), Explanation: spec.TaskStates[state].Meaning, WaitingOn: b.WaitingOn(),
		Revision: b.Revision, Deadline: b.Deadline, Direction: b.Direction, Attempts: b.Attempts,
		Lease:   spec.TaskLease{Fence: b.Lease.Fence, Held: b.Lease.Held && now.Before(b.Lease.Until)},
		Actions: b.Actions(spec.TaskFact{By: r.me, Time: now}), Resolutions: b.Resolutions(r.me),
	}
	if shown.Lease.Held {
		shown.Lease.ExpiresAt = b.Lease.Until
	} else if b.Lease.Held {
		shown.Explanation = "The lease has lapsed, and what came of the attempt is unknown."
	}
	switch state {
	case spec.TaskRetryScheduled:
		shown.RetryAt = b.RetryAt
	case spec.TaskCompleted, spec.TaskTooLate:
		shown.Result = b.Result
	default:
	}
	return shown
}

// showQueued shows its sender's side an assignment that the room's owner has not answered with facts.
func (r *reader) showQueued(ctx context.Context, p place) (shown spec.Task, err error) {
	shown = spec.Task{TaskID: p.task, RoomID: p.room}
	var position, createdMS int64
	recipients, err := store.List(ctx, r.db, func(row store.Row) (recipient spec.Address, err error) {
		err = row.Scan(&recipient, &shown.Assigner, &position, &createdMS)
		return recipient, err
	}, `SELECT recipient, assigner, queued, created_at FROM task_branches WHERE task = $1 AND $2 IN (assigner, assigner_owner) ORDER BY recipient`, p.task, r.me)
	if len(recipients) == 0 {
		return shown, cmp.Or(err, error(errNoSuchTask))
	}
	sending, err := r.Partners.Sending(ctx, position)
	shown.CreatedAt, shown.UpdatedAt = spec.TimeOf(createdMS), spec.TimeOf(createdMS)
	shown.State = cmp.Or(sending.State, spec.TaskSubmitted)
	shown.Final = shown.State.Final()
	for _, recipient := range recipients {
		shown.Branches = append(shown.Branches, spec.TaskBranch{
			Recipient: recipient, From: shown.Assigner, State: shown.State, Final: shown.Final, Explanation: cmp.Or(sending.Reason, spec.TaskStates[shown.State].Meaning),
		})
		shown.Facts = append(shown.Facts, spec.TaskFact{TaskID: p.task, Recipient: recipient, State: spec.TaskSubmitted, By: shown.Assigner, Domain: r.domain, Time: shown.CreatedAt})
		if sending.TaskID, sending.Recipient, sending.Domain = p.task, recipient, cmp.Or(sending.Domain, r.domain); sending.State != "" {
			shown.Facts = append(shown.Facts, sending)
		}
	}
	return shown, err
}
