package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/harness"
	"parley/supervisor/queue"
)

// work runs the harness once, if the server grants the turn.
func (a *agent) work(ctx context.Context, t *queue.Turn) error {
	if t.Outsider { // However many agents are published, members keep half of the workers.
		leave, err := take(ctx, a.outsiders)
		if err != nil {
			return err
		}
		defer leave()
	}
	// The place comes first, so that the server's yes is fresh when the harness starts.
	leave, err := take(ctx, a.workers)
	if err != nil {
		return err
	}
	defer leave()
	allowance, granted, err := a.ask(ctx, t)
	if !granted {
		return err
	}
	if t.Attempts >= maxAttempts {
		fail(t, spec.HarnessFailed, fmt.Sprintf("the supervisor died during the turn's %d attempts", t.Attempts), false)
		return nil
	}
	input, err := a.prepare(ctx, t)
	if err == nil && t.Outsider {
		input, err = a.brief(ctx, t)
	}
	if refused(err) {
		fail(t, spec.AnswerRefused, err.Error(), false)
		return nil
	} else if err != nil {
		return err
	}
	input.Allowance = allowance.Beyond(t.Used)
	t.Attempts, t.Reason = t.Attempts+1, ""
	if err := a.inbox.Save(ctx, t); err != nil {
		t.Attempts--
		return err
	}
	a.poke() // Others may have been waiting behind it.

	started := *t
	save, watch := func(ctx context.Context) error { return a.inbox.Save(ctx, t) }, func(ctx context.Context) bool { return a.watch(ctx, &started) }
	answer, err := a.runHarness(ctx, input, &t.Used, save, watch)
	failure, failed := errors.AsType[*harness.Error](err)
	switch {
	case err == nil:
		submission := sdk.NewSubmission(spec.Message, spec.Refs{Thread: t.Thread}, spec.MessageContent{Body: answer.Body, A2A: answer.A2A})
		submission.Provenance = &spec.Provenance{Assurance: spec.Sandboxed, Cause: t.Event, Used: t.Used, Subagent: answer.Subagent}
		t.Stage, t.Answer, t.Detail = queue.Answered, &submission, ""
	case failed:
		fail(t, failure.Reason, failure.Detail, mayPass(failure.Reason))
	default: // A pause or a shutdown is no fault of the turn's. Its next step asks the server again.
		t.Attempts--
		if !errors.Is(err, errStopped) {
			return err
		}
	}
	return nil
}

// prepare rebuilds the conversation of the turn's thread.
func (a *agent) prepare(ctx context.Context, t *queue.Turn) (input harness.Turn, err error) {
	room, err := sdk.Call(ctx, a.client, spec.GetRoom, &spec.InRoom{Room: t.Room})
	if err != nil {
		return input, err
	}
	if err := a.checkCurrent(ctx, t.Room); err != nil {
		return input, err
	}
	input = harness.Turn{Agent: a.Handle, Room: t.Room, RoomName: room.Name, Thread: t.Thread}
	if input.Messages, err = a.inbox.Conversation(ctx, t); err != nil || input.Messages != nil {
		return input, err
	}
	// The agent left the room and came back, or its inbox was reset or full.
	mention, err := sdk.Call(ctx, a.client, spec.GetEvent, &spec.EventQuery{Room: t.Room, Event: t.Event})
	if err == nil {
		err = a.inbox.Restore(ctx, &mention, time.Now())
	}
	if err == nil {
		input.Messages, err = a.inbox.Conversation(ctx, t)
	}
	if err == nil && input.Messages == nil {
		err = spec.Errorf(spec.NotFound, "%s", spec.Reasons[spec.MentionDeleted])
	}
	return input, err
}

// brief prepares the turn for an outsider's request. It takes nothing from the inbox,
// which holds other callers' conversations and the names of the people who work here.
func (a *agent) brief(ctx context.Context, t *queue.Turn) (harness.Turn, error) {
	brief, err := sdk.Call(ctx, a.client, spec.GetA2ABrief, &spec.EventQuery{Room: t.Room, Event: t.Event})
	if err != nil {
		return harness.Turn{}, err
	}
	turn := harness.Turn{
		Agent: brief.Agent, External: &harness.External{TaskID: brief.TaskID, ContextID: brief.ContextID}, Messages: make([]harness.Message, len(brief.Messages)),
	}
	bytesLeft := int64(spec.MaxA2AFileBytes) // The latest files come first.
	for i, said := range slices.Backward(brief.Messages) {
		turn.Messages[i] = harness.MessageOf(said)
		if turn.Messages[i].Files, err = a.fetchAll(ctx, said.Files, &bytesLeft); err != nil {
			return turn, err
		}
	}
	return turn, nil
}

// watch reports whether the turn was stopped, or something that it was shown erased, before ctx ended.
// While the server is down the harness carries on, within its allowance and its time.
func (a *agent) watch(ctx context.Context, t *queue.Turn) (stopped bool) {
	for sdk.Sleep(ctx, watchInterval) == nil {
		if held, err := a.inbox.Holds(ctx, t); err == nil && !held {
			return true
		}
		turn, err := sdk.Call(ctx, a.client, spec.GetTurn, &spec.TurnQuery{Agent: string(a.ID), Room: t.Room, Event: t.Event})
		if refused(err) || turn.State.Final() || turn.Reason == spec.AgentPaused || turn.Reason == spec.AgentsStopped {
			return true
		}
	}
	return false
}
