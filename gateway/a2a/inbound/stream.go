package inbound

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"parley/clients/sdk"
	"parley/spec"
)

// next waits for a task's steps after those that it has, and returns it with only those.
func (s *Server) next(ctx context.Context, task spec.A2ATask) (spec.A2ATask, error) {
	asked := &spec.WithBody[spec.OfA2ATask]{Body: spec.OfA2ATask{A2AAsker: callOf(ctx).asker, TaskID: task.ID, After: task.Latest().Position}}
	for {
		later, err := sdk.Call(ctx, s.core, spec.GetA2ATask, asked)
		if sdk.Temporary(err) { // The core is restarting, and will still have the task.
			err = sdk.Sleep(ctx, failurePause)
		}
		if err != nil || len(later.Steps) > 0 {
			return later, err
		}
	}
}

// settle waits until the agent has done what it will for now.
func (s *Server) settle(ctx context.Context, task spec.A2ATask) (spec.A2ATask, error) {
	for task.Latest().State.Busy() {
		later, err := s.next(ctx, task)
		if err != nil {
			return task, err
		}
		task.Steps, task.Direct = append(task.Steps, later.Steps...), later.Direct
	}
	return task, nil
}

// stream yields a task's later steps, up to one that ends the stream. Every stream gets the same, in the same order.
func (s *Server) stream(ctx context.Context, task spec.A2ATask, ends func(spec.A2AState) bool, yield func(a2a.Event, error) bool) {
	for !ends(task.Latest().State) {
		var err error
		if task, err = s.next(ctx, task); err != nil {
			yield(nil, s.refused(ctx, err))
			return
		}
		for _, step := range task.Steps {
			for _, update := range updatesOf(task, step) {
				if !yield(update, nil) {
					return
				}
			}
			if ends(step.State) {
				return
			}
		}
	}
}
