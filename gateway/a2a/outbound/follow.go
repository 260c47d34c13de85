package outbound

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"parley/clients/sdk"
	"parley/spec"
)

const (
	// Polls start often and slow down. With push notifications they only make up for lost ones.
	minPoll, maxPoll             = 250 * time.Millisecond, time.Minute
	minPushedPoll, maxPushedPoll = 30 * time.Second, 5 * time.Minute
	// failuresToTell is how many polls in a row fail before the room hears of it.
	failuresToTell = 5
)

// follow keeps up with a task. Every turn starts with GetTask, which closes any gap.
func (c *call) follow(ctx context.Context) {
	for quiet, failures := 0, 0; ctx.Err() == nil; quiet++ {
		before := c.State
		switch err := c.catchUp(ctx); {
		case err == nil:
			failures = 0
		case errors.Is(err, a2a.ErrTaskNotFound):
			c.report(ctx, spec.CallReport{State: spec.AskResponseUnknown, Detail: "it no longer knows the task"})
		case ctx.Err() == nil:
			slog.Debug("cannot reach an outside agent's task", "call", c.ID, "cause", explain(err))
			if failures++; failures == failuresToTell && c.State.Running() {
				c.report(ctx, spec.CallReport{State: spec.AskStateUnknown, Detail: explain(err)})
			}
		}
		if c.State != before && c.State != spec.AskStateUnknown {
			quiet = 0
		}
		first, last := minPoll, maxPoll
		if c.pushed && failures == 0 && !c.canceling.Load() && (!c.conn.offers.Streaming || c.State.Paused()) {
			first, last = minPushedPoll, maxPushedPoll
		}
		_ = sdk.Sleep(ctx, minPoll) // However often it is nudged.
		select {
		case <-c.wake:
		case <-time.After(min(first<<min(quiet, 10), last) - minPoll):
		case <-ctx.Done():
		}
	}
}

func (c *call) catchUp(ctx context.Context) error {
	if err := c.dial(ctx); err != nil {
		return err
	}
	c.askForPush(ctx)
	if c.canceling.Load() {
		c.cancel(ctx)
	}
	task, err := c.getTask(ctx)
	if err == nil {
		err = c.take(ctx, task, false)
	}
	if err == nil && c.conn.offers.Streaming && c.State.Running() && !c.canceling.Load() {
		// However it ends, the next GetTask tells how things stand.
		_, _ = c.listen(ctx, func(ctx context.Context) iter.Seq2[a2a.Event, error] {
			return c.conn.SubscribeToTask(ctx, version, &a2a.SubscribeToTaskRequest{Tenant: c.conn.tenant, ID: a2a.TaskID(c.Task)})
		})
	}
	return err
}

func (c *call) getTask(ctx context.Context) (*a2a.Task, error) {
	ctx, stop := context.WithTimeout(ctx, requestTimeout)
	defer stop()
	task, err := c.conn.GetTask(ctx, version, &a2a.GetTaskRequest{Tenant: c.conn.tenant, ID: a2a.TaskID(c.Task), HistoryLength: new(0)})
	if err == nil && string(task.ID) != c.Task {
		return nil, errOtherTask
	}
	return task, err
}

// askForPush is apart from the question, which an agent that refuses the URL would otherwise refuse too.
func (c *call) askForPush(ctx context.Context) {
	if c.pushed || c.publicURL == "" || !c.conn.offers.PushNotifications {
		return
	}
	ctx, stop := context.WithTimeout(ctx, requestTimeout)
	defer stop()
	c.pushedTask.Store(new(a2a.TaskID(c.Task)))
	_, err := c.conn.CreateTaskPushConfig(ctx, version, &a2a.PushConfig{
		Tenant: c.conn.tenant, TaskID: a2a.TaskID(c.Task), ID: c.ID, URL: c.publicURL + PushPath + c.ID,
		Token: c.pushToken, Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: c.pushToken},
	})
	c.pushed = err == nil
}

func (c *call) cancelTask(ctx context.Context) (*a2a.Task, error) {
	ctx, stop := context.WithTimeout(ctx, requestTimeout)
	defer stop()
	return c.conn.CancelTask(ctx, version, &a2a.CancelTaskRequest{Tenant: c.conn.tenant, ID: a2a.TaskID(c.Task)})
}

// abandon asks the agent, once, to stop a task that nobody waits for. One that is suspended or removed cannot be dialled.
func (c *call) abandon(ctx context.Context) {
	if c.dial(ctx) == nil {
		_, _ = c.cancelTask(ctx) // Nothing more is taken from it.
	}
	c.report(ctx, spec.CallReport{State: spec.AskCanceled, Abandoned: true})
}

// cancel leaves the wish standing, for the next turn, unless the agent has answered it.
func (c *call) cancel(ctx context.Context) {
	task, err := c.cancelTask(ctx)
	if err != nil && refusalIn(err) == nil {
		return
	}
	c.canceling.Store(false) // Before the report, after which somebody may ask again.
	switch {
	case err != nil:
		c.report(ctx, spec.CallReport{State: spec.AskCancelRefused, Detail: explain(err)})
	case !task.Status.State.Terminal() || c.take(ctx, task, false) != nil:
		c.report(ctx, spec.CallReport{State: spec.AskCancelRefused, Detail: "it has not stopped yet"})
	}
}
