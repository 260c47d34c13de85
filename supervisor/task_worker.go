package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/harness"
)

// leaseMargin is how much of a lease is left when it is renewed.
const leaseMargin = spec.DefaultTaskLease * 2 / 3

// work has the task released, takes its lease, and reports what the harness makes of it.
func (j *job) work(ctx context.Context) error {
	if j.needsWorker { // The place comes first, so that the server's yes is fresh when the harness starts.
		leave, err := take(ctx, j.workers)
		if err != nil {
			return err
		}
		defer leave()
	}
	if err := j.see(j.client.Task(ctx, j.id)); err != nil || !slices.Contains(workable, j.branch().State) {
		return err
	}
	verdict, err := j.authorize(ctx)
	if !verdict.Authorized {
		return err
	}
	release, err := j.client.ReleaseTask(ctx, j.task)
	if spec.CodeOf(err) == spec.Conflict { // A room's new owner needs to hear of the custody again.
		return cmp.Or(j.takeCustody(ctx), err)
	} else if err != nil {
		return err
	}
	turn, err := j.turnOf(ctx, release.Texts)
	if err != nil {
		return err
	}
	if held, err := j.takeLease(ctx); !held {
		return err
	}
	if j.held.Report != nil {
		return j.conclude(ctx, *j.held.Report, j.held.Files)
	}
	j.held.Used = j.held.Used.AtLeast(verdict.Used)
	turn.Allowance = verdict.Allowance.Beyond(j.held.Used)
	answer, err := j.attempt(ctx, turn)
	failure, failed := errors.AsType[*harness.Error](err)
	switch {
	case err == nil:
		j.held.Detail = ""
		return j.conclude(ctx, sdk.Report{Type: answer.Outcome.Type(), Content: spec.TaskReport{
			Retryable: answer.Outcome.Retryable && answer.Outcome.Type() == spec.TaskFail, TaskText: spec.TaskText{Body: answer.Body, Data: answer.Outcome.Data},
		}}, answer.Outcome.Files)
	case failed:
		j.held.Detail = failure.Detail
		return j.fail(ctx, spec.TaskReport{Reason: failure.Reason, Retryable: mayPass(failure.Reason)})
	case j.branch().State == spec.TaskCancelRequested:
		return j.abandon(ctx)
	case j.grantEnded: // To give the lease up lets the task go to the agent's owner now.
		return j.fail(ctx, spec.TaskReport{Retryable: true})
	case errors.Is(err, errStopped):
		err = nil
	}
	j.held.Running = false // A pause or a shutdown is no fault of the task's.
	return errors.Join(err, j.save(ctx))
}

// turnOf gives a harness a task as it would a mention, with the text to answer last.
func (j *job) turnOf(ctx context.Context, texts []spec.ReleasedText) (turn harness.Turn, err error) {
	if len(texts) == 0 || texts[0].Type != spec.TaskAssign {
		return turn, errors.New("the server released the task without its assignment")
	}
	handleOf := func(who spec.Address) string { return strings.TrimSuffix(string(who), "@"+spec.DomainOf(j.ID)) }
	turn = harness.Turn{Agent: j.Handle, Room: j.task.RoomID, RoomName: j.task.RoomName, Thread: j.task.EventID, Task: &harness.Task{
		TaskID: j.id, Assigner: handleOf(j.task.Assigner), TaskTerms: j.task.TaskTerms, Data: texts[0].Data, Schema: texts[0].Schema,
	}}
	turn.Task.Deadline = j.branch().Deadline
	latest, bytesLeft := 0, int64(spec.MaxA2AFileBytes)
	for i, text := range texts {
		message := harness.Message{EventID: text.EventID, Type: text.Type, Sender: handleOf(text.By), Time: text.Time, Body: text.Body}
		if i > 0 && text.Data != nil {
			message.Data = []jsontext.Value{text.Data}
		}
		if message.Files, err = j.fetchAll(ctx, text.Files, &bytesLeft); err != nil {
			return turn, err
		}
		if turn.Messages = append(turn.Messages, message); text.Type == spec.TaskReply {
			latest = i
		}
	}
	turn.Messages = slices.Concat(turn.Messages[:latest], turn.Messages[latest+1:], turn.Messages[latest:latest+1])
	return turn, nil
}

// attempt is where a task's worker starts.
func (j *job) attempt(ctx context.Context, turn harness.Turn) (answer harness.Answer, err error) {
	watcher, preparer := *j, *j // Each has a view of its own, since they run beside the harness.
	defer func() { j.task, j.grantEnded = watcher.task, watcher.grantEnded }()
	var preparing sync.Mutex
	var prepared bool
	turn.Task.BeforeEffect = func(ctx context.Context) (err error) {
		preparing.Lock()
		defer preparing.Unlock()
		if !prepared {
			err = preparer.prepareEffect(ctx)
			prepared = err == nil
		}
		return err
	}
	if turn.Tools, err = j.toolsFor(ctx, j.id, turn.Task.BeforeEffect); err != nil {
		return answer, err
	}
	defer turn.Tools.Close()
	answer, err = j.runHarness(ctx, turn, &j.held.Used, j.save, watcher.watch)
	preparing.Lock()
	defer preparing.Unlock()
	if err == nil && prepared && answer.Outcome.Type() == spec.TaskAsk {
		// No reply may run the task again now, so the question goes to the person who decides that.
		answer.Outcome.State = "failed"
	}
	return answer, err
}

func (j *job) prepareEffect(ctx context.Context) error {
	receipt, err := j.assert(ctx, spec.TaskEffect, spec.TaskReport{Fence: j.held.Fence, State: spec.TaskEffectPrepared})
	if err == nil && receipt.State == spec.Forwarding {
		return spec.Errorf(spec.Unavailable, "the domain that owns the task's room cannot be reached, so nothing that cannot be undone may begin")
	}
	return err
}

// watch renews the lease, and reports whether the harness had to stop before ctx ended. While
// the server is down the harness carries on, within its allowance and its time.
func (j *job) watch(ctx context.Context) (stopped bool) {
	for sdk.Sleep(ctx, watchInterval) == nil {
		if err := j.see(j.client.Task(ctx, j.id)); refused(err) || !j.holdsLease() || j.branch().State == spec.TaskCancelRequested {
			return true
		}
		if verdict, err := sdk.Call(ctx, j.client, spec.AuthorizeTask, &spec.OfTask{Task: j.id}); err == nil && !verdict.Authorized {
			j.grantEnded = verdict.RetryAfterMS == 0
			return true
		}
		if end := j.branch().Lease.ExpiresAt; end.Before(j.branch().Deadline) && time.Until(end)-j.client.ClockSkew() < leaseMargin {
			_, _ = j.assert(ctx, spec.TaskProgress, spec.TaskReport{Fence: j.held.Fence}) // If it fails, it is due again at the next look.
		}
	}
	return false
}
