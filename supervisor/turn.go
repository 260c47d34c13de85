package supervisor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
)

// A turn moves through the stages of [queue.Stage]:
//
//	stored → committed → answered → done
//	             └──────→ failed ───┘
//
// Each step asks the server something that is safe to repeat, and then saves the
// turn. A crash in between repeats the step. The server takes one answer for a
// turn, and the saved key makes a second sending of it the same event.

const (
	// maxFailures counts a harness or model that fails, and an answer that is refused.
	maxFailures = 3
	// maxAttempts also counts the runs that the supervisor did not outlive.
	maxAttempts = 10
	// An answer waits about an hour for its owner to approve the agent's key at a partner.
	maxApprovalTries, maxApprovalWait = 150, 30 * time.Second
	// floorWait is a fallback: any event in the room ends the wait.
	floorWait = 5 * time.Second
)

// step takes a turn one step on, and saves it.
func (a *agent) step(ctx context.Context, t *queue.Turn) {
	log, before, pages := a.log.With("room", t.Room, "event", t.Event), *t, a.pages.Load()
	t.Due = time.Now()
	var err error
	switch t.Stage {
	case queue.Committed:
		err = a.work(ctx, t)
	case queue.Answered:
		err = a.send(ctx, t)
	case queue.Failed:
		err = a.giveUp(ctx, t)
	}
	if err != nil {
		report(ctx, log, "the turn will be tried again", err)
		t.Due = time.Now().Add(errorWait)
		if refusal, ok := errors.AsType[*spec.Error](err); ok {
			t.Due = t.Due.Add(milliseconds(refusal.RetryAfterMS))
		}
	}
	if t.Waits() && t.Reason == before.Reason {
		return // Nothing has changed.
	}
	// An answer that has been paid for is held until the disk takes it.
	for err := a.inbox.Save(ctx, t); err != nil; err = a.inbox.Save(ctx, t) {
		report(ctx, log, "cannot save the turn", err)
		if sdk.Sleep(ctx, errorWait) != nil {
			return
		}
	}
	if t.Reason == queue.AwaitsFloor && err == nil && a.pages.Load() != pages { // The floor may have come meanwhile.
		t.Due = time.Now()
		report(ctx, log, "cannot save the turn", a.inbox.Save(ctx, t))
	}
	if before.Reason == queue.AwaitsFloor && t.Reason != queue.AwaitsFloor && t.Reason != "" {
		report(ctx, log, "cannot lower the agent's hand", a.signal(ctx, t.Room, spec.FloorRelease))
	}
	if t.Stage != before.Stage || t.Failures != before.Failures {
		log.Info("turn", "stage", t.Stage, "reason", t.Reason, "attempts", t.Attempts, "tokens", t.Used.Tokens)
	}
}

// ask reports whether the server lets the turn go on now. If not, the turn is
// left waiting or ended.
func (a *agent) ask(ctx context.Context, t *queue.Turn) (allowance spec.Usage, granted bool, err error) {
	verdict, err := sdk.Call(ctx, a.client, spec.StartTurn, &spec.WithBody[spec.Mention]{Body: t.Mention})
	// If the reply was lost, this may now be the turn that has the budget reserved.
	if err == nil && t.Waits() || t.Reason == spec.BudgetReserved {
		t.Reason = ""
	}
	if refused(err) { // The agent has left the room, perhaps with an allowance still reserved.
		t.Stage, t.Reason = queue.Failed, spec.NoGrant
		return allowance, false, nil
	} else if err != nil {
		return allowance, false, err
	}
	switch {
	case verdict.State == spec.Processing && verdict.Reason == "":
		return verdict.Allowance, true, nil
	case !verdict.State.Final():
		t.Due = time.Now().Add(max(milliseconds(verdict.RetryAfterMS), errorWait/10))
	case verdict.State != spec.Completed && (t.Attempts > 0 || verdict.Allowance != spec.Usage{}):
		t.Stage = queue.Failed // It is over, but its allowance is reserved until its usage is reported.
	default:
		t.Stage = queue.Done
	}
	t.Reason = verdict.Reason
	return allowance, false, nil
}

func (a *agent) send(ctx context.Context, t *queue.Turn) error {
	if t.Reason != "" { // It has been kept a while.
		if err := a.checkCurrent(ctx, t.Room); err != nil {
			return err
		}
	}
	receipt, refusal := a.client.Submit(ctx, t.Room, *t.Answer)
	switch {
	case refusal == nil && receipt.State == spec.Forwarding: // The home server delivers it from here on.
		t.Stage, t.Reason = queue.Done, ""
		return nil
	case refusal == nil:
		t.Stage, t.Reason = queue.Done, ""
		return a.inbox.SaveSent(ctx, t, &spec.Event{
			EventID: receipt.EventID, RoomID: t.Room, Seq: receipt.Seq, Time: time.Now(),
			Sender: spec.Sender{PersonID: a.ID, Handle: a.Handle}, Refs: t.Answer.Refs, Content: t.Answer.Content,
		})
	case sdk.Temporary(refusal):
		return refusal
	case spec.CodeOf(refusal) == spec.ApprovalPending && t.Failures < maxApprovalTries: // The owner's outbox has the page.
		t.Failures, t.Detail = t.Failures+1, refusal.Error()
		t.Due = time.Now().Add(min(time.Duration(t.Failures)*errorWait, maxApprovalWait))
		return nil
	}
	// The turn may be paused or over, whatever the refusal says.
	if _, granted, err := a.ask(ctx, t); !granted {
		return err
	}
	switch {
	case spec.CodeOf(refusal) == spec.OutOfTurn:
		t.Reason, t.Due = queue.AwaitsFloor, time.Now().Add(floorWait)
		return a.signal(ctx, t.Room, spec.FloorRequest)
	case !refused(refusal):
		return refusal
	}
	fail(t, spec.AnswerRefused, refusal.Error(), true)
	return nil
}

func (a *agent) signal(ctx context.Context, room spec.RoomID, floorEvent spec.EventType) error {
	_, err := a.client.Submit(ctx, room, sdk.NewSubmission(floorEvent, spec.Refs{}, nil))
	if spec.CodeOf(err) == spec.NoChange {
		return nil
	}
	return err
}

// fail counts a failure. One that may pass is tried again, a little later each time.
func fail(t *queue.Turn, reason spec.Reason, detail string, mayPass bool) {
	t.Failures, t.Reason, t.Detail = t.Failures+1, reason, detail
	if mayPass && t.Failures < maxFailures {
		t.Due = time.Now().Add(time.Duration(t.Failures*t.Failures) * errorWait)
		if reason == spec.ModelFailed {
			t.Reason = queue.AwaitsModel
		}
	} else {
		t.Stage = queue.Failed
	}
}

func (a *agent) giveUp(ctx context.Context, t *queue.Turn) error {
	failure := spec.Failure{Mention: t.Mention, Reason: t.Reason, Used: t.Used}
	switch t.Reason {
	case spec.ModelFailed, spec.HarnessTimedOut, spec.NoSandbox, spec.AnswerRefused, spec.BudgetSpent, spec.BacklogFull:
	default: // Also for a turn that the server has ended, where only the usage counts.
		failure.Reason = spec.HarnessFailed
	}
	verdict, err := sdk.Call(ctx, a.client, spec.FailTurn, &spec.WithBody[spec.Failure]{Body: failure})
	if err != nil && !refused(err) {
		return err
	}
	t.Stage, t.Reason = queue.Done, cmp.Or(verdict.Reason, t.Reason)
	return nil
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
