package supervisor

import (
	"context"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/tools"
)

// toolRetry lets a tool call ride out a restart of the server. A call that is sent again has the same ID.
const toolRetry = 10 * time.Second

// toolsFor opens the tools of the leases that the agent holds for a task. It returns nil if there are none.
func (a *agent) toolsFor(ctx context.Context, task spec.TaskID, beforeWrite func(context.Context) error) (*tools.Box, error) {
	held, err := sdk.Call(ctx, a.client, spec.ListLeases, &spec.LeaseQuery{Task: string(task)})
	if err != nil || len(held.Leases) == 0 {
		return nil, err
	}
	proxies, err := a.proxies(ctx)
	if err != nil {
		return nil, err
	}
	slices.Reverse(held.Leases) // The oldest has the plain names, so a new lease renames no tool.
	box, err := tools.Open(ctx, tools.Options{
		Client: a.client.With(sdk.Options{Program: "parley-supervisor/" + a.release, RetryFor: toolRetry}), Release: a.release,
		Leases: held.Leases, Proxies: proxies, Scope: string(task), BeforeWrite: beforeWrite,
	})
	if err != nil {
		return nil, err
	}
	for _, missing := range box.Missing {
		a.log.Warn("a task's worker lacks a tool", "task", task, "cause", missing)
	}
	return box, nil
}
