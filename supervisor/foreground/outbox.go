package foreground

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
)

// resend repeats each unconfirmed message, in order, until the server decides.
// One that it refuses becomes a draft, since its session cannot be told.
func (f *Server) resend(ctx context.Context) {
	for {
		var message queue.Outgoing
		select {
		case message = <-f.unconfirmed:
		case <-ctx.Done():
			return
		}
		err := f.submitUntilDecided(ctx, message)
		if err != nil && ctx.Err() != nil {
			return
		}
		if err != nil {
			f.log.WarnContext(ctx, "a queued message was refused; keeping it as a draft", "agent", message.Agent, "error", err)
			sent := message.Submission
			if _, err := f.queue.AddDraft(ctx, queue.Draft{
				CreatedAt: time.Now(), Room: string(message.Room), Thread: sent.Thread, Body: spec.BodyOf(sent.Content),
				Agent: message.Agent, Subagent: sent.Provenance.Subagent, Sources: sent.Provenance.Sources,
			}); err != nil {
				f.log.ErrorContext(ctx, "cannot keep the draft; the message stays in the outbox", "error", err)
				continue
			}
		}
		f.settle(ctx, message)
	}
}

func (f *Server) submitUntilDecided(ctx context.Context, message queue.Outgoing) error {
	agent, err := f.queue.Agent(ctx, message.Agent)
	if err != nil {
		return err
	}
	client, keys, err := f.queue.Client(agent, oneAttempt)
	if err != nil {
		return err
	}
	defer keys.Close()
	_, err = backoff.Retry(ctx, func() (spec.Receipt, error) {
		receipt, err := client.Submit(ctx, message.Room, message.Submission)
		if err != nil && !sdk.Temporary(err) {
			err = backoff.Permanent(err)
		}
		return receipt, err
	}, backoff.WithMaxElapsedTime(0))
	return err
}

// settle takes a message out of the outbox. Should that fail, its key makes a repeat harmless.
func (f *Server) settle(ctx context.Context, message queue.Outgoing) {
	if err := f.queue.RemoveOutgoing(ctx, message.Submission.Key); err != nil {
		f.log.ErrorContext(ctx, "cannot clear the outbox", "error", err)
	}
}
