package published

import (
	"context"
	"encoding/binary"
	"math"

	"parley/internal/identity/workloads"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/spec"
)

// Get returns a task. Asked for the steps after a position, it waits a while for one.
func (s *Service) Get(ctx context.Context, _ *workloads.Caller, in *spec.WithBody[spec.OfA2ATask]) (shown spec.A2ATask, err error) {
	asked := in.Body
	err = s.waiters.Await(ctx, s.Draining, spec.MaxA2AWait, func(w *longpoll.Waiter) (done bool, err error) {
		waits := asked.After > 0
		if waits {
			w.Watch(asked.Route, asked.TaskID)
		}
		a, err := s.admit(ctx, asked.A2AAsker)
		if err != nil {
			return true, err
		}
		t, err := s.taskOf(ctx, a, asked.TaskID)
		if err == nil && waits && w.Watch(string(t.request)) { // A fact may have come before it was watched for.
			t, err = s.taskOf(ctx, a, asked.TaskID)
		}
		switch shown = (spec.A2ATask{ID: t.id, ContextID: t.context}); {
		case err != nil:
			return true, err
		case t.direct && !waits:
			return true, errNoSuchTask
		case t.position <= asked.After:
			return false, nil
		}
		shown, err = s.show(ctx, a.route, t, asked.After)
		return true, err
	})
	return shown, err
}

// ListTasks returns a page of the asker's tasks. Anonymous callers cannot be told apart, and so have none.
func (s *Service) ListTasks(ctx context.Context, _ *workloads.Caller, in *spec.WithBody[spec.A2ATaskQuery]) (list spec.A2ATaskList, err error) {
	query := in.Body
	a, err := s.admit(ctx, query.A2AAsker)
	if err != nil || a.caller == anonymous || spec.CheckLine("", query.ContextID+string(query.State), 2*spec.MaxA2AIDRunes) != nil {
		return list, err
	}
	pages, before := s.Key.Opaque(pageKey, a.route.Subject+a.caller.ID), int64(math.MaxInt64)
	if query.Page != "" {
		position, ours := pages.Decode(query.Page)
		if before, _ = binary.Varint(position); !ours {
			return list, spec.Errorf(spec.InvalidRequest, "pageToken is not one that this agent gave you")
		}
	}
	const fits = `t.route = $1 AND t.caller = $2 AND NOT t.direct AND $3 IN ('', t.context) AND $4 IN ('', ` + currentState + `) AND coalesce(f.time, t.changed_at) >= $5`
	args := []any{a.route.Subject, a.caller.ID, query.ContextID, query.State, query.ChangedSince.UnixMilli()}
	total, err := store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM `+tasksWithFacts+` WHERE `+fits, args...)
	if err != nil {
		return list, err
	}
	list.Total = int(total)
	tasks, err := s.tasks(ctx, fits+` AND `+currentPosition+` < $6 ORDER BY `+currentPosition+` DESC LIMIT $7`, append(args, before, query.Limit+1)...)
	if err != nil {
		return list, err
	}
	view, err := s.viewOf(ctx, a.route)
	for i, bytes := 0, 0; err == nil && i < len(tasks); i++ {
		if i == query.Limit || bytes > spec.MaxPageBytes {
			list.Next = pages.Encode(binary.AppendVarint(nil, tasks[i-1].position))
			break
		}
		shown, size, err := s.present(ctx, a.route, view, tasks[i], 0)
		if err != nil {
			return list, err
		}
		list.Tasks, bytes = append(list.Tasks, shown), bytes+size
	}
	return list, err
}
