package supervisor

import (
	"context"
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/harness"
)

// conclude stores what came of the agent's lease, and sends it.
func (j *job) conclude(ctx context.Context, outcome sdk.Report, files []harness.File) error {
	if outcome.Key == "" {
		outcome.Key = sdk.NewKey()
	}
	outcome.Content.Fence, outcome.Provenance = j.held.Fence, &spec.Provenance{Assurance: spec.Sandboxed, Used: j.held.Used}
	j.held.Report, j.held.Files, j.held.Running = &outcome, files, false
	return j.deliver(ctx)
}

func (j *job) fail(ctx context.Context, failure spec.TaskReport) error {
	return j.conclude(ctx, sdk.Report{Type: spec.TaskFail, Content: failure}, nil)
}

// abandon says that no harness is at work. The server makes that "canceled" or, once an effect was prepared, "effect_unknown".
// It names the revision, since a copy that lags would otherwise have it contradict a result that has landed.
func (j *job) abandon(ctx context.Context) error {
	j.held.Fence = j.branch().Lease.Fence
	return j.fail(ctx, spec.TaskReport{Revision: j.branch().Revision})
}

// deliver sends the stored report, until the room's owner has decided on it.
func (j *job) deliver(ctx context.Context) error {
	receipt, refusal := j.send(ctx)
	switch {
	case refusal == nil && receipt.State == spec.Forwarding:
		return nil
	case refusal == nil:
		j.log.Info("task", "task", j.id, "sent", j.held.Report.Type, "fence", j.held.Fence, "tokens", j.held.Used.Tokens)
		if j.held.Report.Type != spec.TaskFail {
			j.held.Detail = ""
		}
		j.held.Report, j.held.Fence = nil, 0
		return j.save(ctx)
	case !refused(refusal), spec.CodeOf(refusal) == spec.ApprovalPending, spec.CodeOf(refusal) == spec.RoomArchived: // The answer will keep.
		return refusal
	}
	if err := j.see(j.client.Task(ctx, j.id)); err != nil {
		return err
	}
	if j.holdsLease() && spec.CodeOf(refusal) != spec.StaleRevision {
		return j.withdraw(ctx, refusal)
	}
	j.held.Report.Content.Fence, j.held.Fence = 0, 0
	if j.held.Report.Type == spec.TaskFail {
		j.held.Report, j.held.Files = nil, nil
	} else {
		j.log.Info("the task's result waits for a new lease", "task", j.id, "cause", refusal)
	}
	return j.save(ctx)
}

// send lets nothing leave that is not on the disk. The files are uploaded first, since
// the report must name the same ones each time.
func (j *job) send(ctx context.Context) (spec.Receipt, error) {
	for {
		if err := j.save(ctx); err != nil {
			return spec.Receipt{}, err
		} else if len(j.held.Files) == 0 {
			return j.client.Report(ctx, j.task, *j.held.Report)
		}
		content := &j.held.Report.Content
		var uploaded []spec.Attachment
		for i, file := range j.held.Files {
			source := sdk.FileOf(file.Name, file.Raw)
			source.MediaType, source.Key = file.MediaType, fmt.Sprint(j.held.Report.Key, "-", i)
			attachment, err := j.client.Upload(ctx, j.task.RoomID, source)
			if err != nil {
				return spec.Receipt{}, err
			}
			uploaded = append(uploaded, attachment)
		}
		content.Files, j.held.Files = uploaded, nil
	}
}

// withdraw reports a failure in place of an answer that was refused under a good lease. The
// next attempt is shown the reason, so that it can mend, say, data that does not fit the schema.
func (j *job) withdraw(ctx context.Context, refusal error) error {
	if j.held.Report.Content.Reason == spec.AnswerRefused {
		return refusal
	}
	if verdict, err := sdk.Call(ctx, j.client, spec.AuthorizeTask, &spec.OfTask{Task: j.id}); !refused(err) && !verdict.Authorized {
		return refusal // The agent is paused or has lost its grant, and its answer will keep.
	}
	j.held.Detail = refusal.Error()
	return j.fail(ctx, spec.TaskReport{Reason: spec.AnswerRefused, Retryable: true, TaskText: spec.TaskText{Body: "The answer was refused: " + refusal.Error()}})
}
