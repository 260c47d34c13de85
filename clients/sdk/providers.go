package sdk

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// slowDown is what a provider that asks for it adds to a device flow's interval (RFC 8628).
const slowDown = 5 * time.Second

// ConnectAccount connects one of the person's outside accounts. Consent takes them to the attempt's
// URL, and returns the URL that their browser came back with, or else their API key.
// In the device flow it shows them the code and returns nothing, and ConnectAccount waits for them.
func (c *Client) ConnectAccount(ctx context.Context, asked spec.NewConnection, consent func(spec.ConnectionAttempt) (string, error)) (spec.Connection, error) {
	attempt, err := Call(ctx, c, spec.StartConnection, &spec.WithBody[spec.NewConnection]{Body: asked})
	if err != nil {
		return spec.Connection{}, err
	}
	answer := spec.ConnectionAnswer{Ticket: attempt.Ticket}
	if attempt.Method == spec.ConnectAPIKey {
		answer.APIKey, err = consent(attempt)
	} else {
		answer.Redirect, err = consent(attempt)
	}
	for interval := time.Duration(attempt.IntervalMS) * time.Millisecond; err == nil; {
		var progress spec.ConnectionProgress
		if err = Sleep(ctx, interval); err == nil {
			progress, err = Call(ctx, c, spec.FinishConnection, &spec.WithBody[spec.ConnectionAnswer]{Body: answer})
		}
		if progress.Connection != nil {
			return *progress.Connection, nil
		} else if progress.SlowDown {
			interval += slowDown
		}
	}
	return spec.Connection{}, err
}

// CallProvider has the server make a call in a connected account, under a lease, and waits for it.
// The error is nil only if the effect is completed; its Result is then the provider's answer.
// With an error there is still the decision, if the guard made one, and the effect, if it allowed one.
//
// A call whose key was used before is not made again, and has the first one's effect.
// After [spec.OutcomeUnknown], do not repeat a call under another key.
func (c *Client) CallProvider(ctx context.Context, lease spec.GrantID, call spec.BrokeredCall) (spec.Brokered, error) {
	if call.Resource == nil {
		call.Resource = jsontext.Value("{}")
	}
	in := spec.ToGuardedCall[spec.BrokeredCall]{Body: call}
	in.Lease, in.Call = lease, spec.NewCallID()
	answer, err := Call(ctx, c, spec.BrokerCall, &in)
	if code := spec.CodeOf(err); code == spec.Unavailable || err != nil && code == "" {
		return answer, unread(in.Call, err)
	} else if err != nil {
		return answer, err
	}
	if answer.Decision.GuardStatement, err = c.openGuardReceipt(ctx, answer.Decision.Receipt); err != nil || answer.Decision.CallID != in.Call {
		return spec.Brokered{}, unverified("the guard's receipt is not signed for the call %s", in.Call)
	}
	id, refusal := in.Call, answer.Decision.Refusal(c.identity.Origin)
	if answer.Decision.Objection == spec.KeyUsed {
		id = answer.Decision.Earlier
	} else if refusal != nil {
		return answer, refusal
	}
	effect, err := c.AwaitEffect(ctx, id)
	switch {
	case refusal != nil && spec.CodeOf(err) == spec.NotFound: // The key was another door's, or another agent's.
		return answer, refusal
	case err != nil:
		return answer, unread(id, err)
	}
	answer.Effect = &effect
	return answer, effect.Err()
}

func unread(callID string, cause error) error {
	return fmt.Errorf("%w: %w", spec.Errorf(spec.OutcomeUnknown, "the call %s may be under way, and what came of it cannot be read", callID), cause)
}

// AwaitEffect returns an effect once it is no longer under way.
func (c *Client) AwaitEffect(ctx context.Context, callID string) (spec.Effect, error) {
	for {
		effect, err := Call(ctx, c, spec.GetEffect, &spec.EffectWatch{OfEffect: spec.OfEffect{Call: callID}, Wait: true})
		if err != nil || !effect.State.Underway() {
			return effect, err
		}
	}
}
