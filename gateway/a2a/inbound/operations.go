package inbound

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"parley/clients/sdk"
	"parley/spec"
)

const defaultPageSize = 50

// operations is what both bindings call.
type operations struct{ *Server }

// ask calls the core, once one of the places for that is free.
func ask[In, Out any](ctx context.Context, s *Server, endpoint spec.Endpoint[spec.WithBody[In], Out], in In) (out Out, err error) {
	if err := s.limits.core.Acquire(ctx, 1); err != nil {
		return out, err
	}
	defer s.limits.core.Release(1)
	return sdk.Call(ctx, s.core, endpoint, &spec.WithBody[In]{Body: in})
}

// checkCommon refuses a tenant: a card names none, since the route alone says which agent is meant.
func checkCommon(tenant string, historyLength *int) error {
	switch {
	case tenant != "":
		return refuse(a2a.ErrInvalidParams, "this agent's card names no tenant")
	case historyLength != nil && *historyLength < 0:
		return refuse(a2a.ErrInvalidParams, "historyLength cannot be negative")
	}
	return nil
}

// about puts a question about one of the caller's tasks to the core.
func (o operations) about(ctx context.Context, endpoint spec.Endpoint[spec.WithBody[spec.OfA2ATask], spec.A2ATask], id a2a.TaskID, fault error) (task spec.A2ATask, err error) {
	if err = cmp.Or(fault, needed("id", string(id))); err == nil {
		task, err = ask(ctx, o.Server, endpoint, spec.OfA2ATask{A2AAsker: callOf(ctx).asker, TaskID: string(id)})
	}
	return task, o.refused(ctx, err)
}

func needed(field, value string) error {
	if value == "" {
		return refuse(a2a.ErrInvalidParams, "%s is missing", field)
	}
	return nil
}

func (o operations) GetTask(ctx context.Context, in *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := o.about(ctx, spec.GetA2ATask, in.ID, checkCommon(in.Tenant, in.HistoryLength))
	if err != nil {
		return nil, err
	}
	return taskOf(task, in.HistoryLength), nil
}

func (o operations) CancelTask(ctx context.Context, in *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := o.about(ctx, spec.CancelA2ATask, in.ID, checkCommon(in.Tenant, nil))
	if err != nil {
		return nil, err
	}
	return taskOf(task, nil), nil
}

func (o operations) ListTasks(ctx context.Context, in *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	query := spec.A2ATaskQuery{
		A2AAsker: callOf(ctx).asker, ContextID: in.ContextID, State: stateFrom(in.Status), Limit: cmp.Or(in.PageSize, defaultPageSize), Page: in.PageToken,
		ChangedSince: *cmp.Or(in.StatusTimestampAfter, new(time.Time)),
	}
	err := checkCommon(in.Tenant, in.HistoryLength)
	if query.Limit < 1 || query.Limit > spec.MaxListItems {
		err = refuse(a2a.ErrInvalidParams, "pageSize must be from 1 to %d", spec.MaxListItems)
	}
	var list spec.A2ATaskList
	if err == nil {
		list, err = ask(ctx, o.Server, spec.ListA2ATasks, query)
	}
	page := &a2a.ListTasksResponse{Tasks: make([]*a2a.Task, len(list.Tasks)), TotalSize: list.Total, PageSize: query.Limit, NextPageToken: list.Next}
	for i, task := range list.Tasks {
		if page.Tasks[i] = taskOf(task, in.HistoryLength); !in.IncludeArtifacts {
			page.Tasks[i].Artifacts = nil
		}
	}
	return page, o.refused(ctx, err)
}

func (o operations) SendMessage(ctx context.Context, in *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	config := cmp.Or(in.Config, new(a2a.SendMessageConfig))
	task, err := o.send(ctx, in, !config.ReturnImmediately)
	if err == nil && !config.ReturnImmediately {
		task, err = o.settle(ctx, task)
	}
	if err != nil {
		return nil, o.refused(ctx, err)
	}
	return resultOf(task, config.HistoryLength), nil
}

func (o operations) SendStreamingMessage(ctx context.Context, in *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		// A stream that begins with a Task cannot become a Message, so a direct agent's shows nothing until it knows.
		waits := callOf(ctx).route.Direct
		task, err := o.send(ctx, in, waits)
		if err == nil && waits {
			task, err = o.settle(ctx, task)
		}
		if err != nil {
			yield(nil, o.refused(ctx, err))
		} else if yield(resultOf(task, cmp.Or(in.Config, new(a2a.SendMessageConfig)).HistoryLength), nil) {
			o.stream(ctx, task, func(state spec.A2AState) bool { return !state.Busy() }, yield)
		}
	}
}

// SubscribeToTask stays open while the task waits for its caller, who may answer on another connection.
func (o operations) SubscribeToTask(ctx context.Context, in *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task, err := o.about(ctx, spec.GetA2ATask, in.ID, checkCommon(in.Tenant, nil))
		if err == nil && task.Latest().State.Final() {
			err = o.refused(ctx, refuse(a2a.ErrUnsupportedOperation, "the task is %s, and will have no more updates", task.Latest().State))
		}
		if err != nil {
			yield(nil, err)
		} else if yield(taskOf(task, nil), nil) {
			o.stream(ctx, task, spec.A2AState.Final, yield)
		}
	}
}

func (o operations) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, o.refused(ctx, refuse(a2a.ErrUnsupportedOperation, "this agent has no extended card"))
}
