package sdk

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

var (
	// ErrOutcomeUnknown is for an [Effect] to wrap when it cannot tell whether it happened.
	ErrOutcomeUnknown = errors.New("the effect may or may not have happened")
	// ErrUnreported is in the chain of an error when an effect ran, and the guard did not get its result.
	ErrUnreported = errors.New("the effect ran, but its result did not reach the guard")
)

// Effect does what a call asked for. It must act on the resource that it is given, which is the one that was judged.
type Effect func(ctx context.Context, resource jsontext.Value) (result []byte, err error)

// Guard runs effects under one lease. It is safe for concurrent use.
type Guard struct {
	client   *Client
	lease    spec.OfLease
	proxy    spec.GrantID
	proxyKey ed25519.PrivateKey
}

// Guard returns the guard of a lease.
func (c *Client) Guard(lease spec.GrantID) Guard {
	return Guard{client: c, lease: spec.OfLease{Lease: lease}}
}

// AsProxy returns a guard whose calls and results are signed by a key from [spec.AddProxy].
func (g Guard) AsProxy(proxy spec.GrantID, key ed25519.PrivateKey) Guard {
	g.proxy, g.proxyKey = proxy, key
	return g
}

// Run has a call judged, and runs effect only on a receipt that allows exactly that call.
//
// Otherwise the error is [spec.Forbidden], or [spec.ApprovalPending] if the call has left an
// ask for the person, and the record says why. [Options.Approve] is not told: see [Guard.Await].
func (g Guard) Run(ctx context.Context, call spec.GuardedCall, effect Effect) (result []byte, record spec.GuardRecord, err error) {
	if call.Resource == nil {
		call.Resource = jsontext.Value("{}")
	}
	if call.Resource, err = spec.CanonicalResource(call.Resource); err != nil {
		return nil, record, err
	}
	id := spec.OfGuardedCall{OfLease: g.lease, Call: spec.NewCallID()}
	if record, err = g.judge(ctx, id, call); err != nil {
		return nil, record, err
	}
	result, err = effect(ctx, call.Resource)
	if !record.Yields && call.Key == "" { // Nothing would rest on a report.
		return result, record, err
	}
	report := spec.GuardedResult{Outcome: spec.ToolSucceeded}
	switch {
	case errors.Is(err, ErrOutcomeUnknown), err != nil && ctx.Err() != nil:
		report.Outcome = spec.ToolUnknown
	case err != nil:
		report.Outcome = spec.ToolFailed
	case record.Yields && len(result) <= spec.MaxToolResultBytes:
		report.Result = result
	}
	report.Proxy = g.prove(id, report.Outcome, spec.ResultDigest(report.Result))
	done, unreported := Call(ctx, g.client, spec.GuardDone, &spec.ToGuardedCall[spec.GuardedResult]{OfGuardedCall: id, Body: report})
	if unreported != nil { // Its code is hidden, or it could be taken for a refusal of the call.
		return result, record, cmp.Or(err, fmt.Errorf("%w: %s", ErrUnreported, unreported.Error()))
	}
	if record.Yields && len(result) > spec.MaxToolResultBytes {
		done.Notes = []string{fmt.Sprintf("no facts: the result is larger than %d KiB", spec.MaxToolResultBytes>>10)}
	}
	return result, done, err
}

func (g Guard) judge(ctx context.Context, id spec.OfGuardedCall, call spec.GuardedCall) (spec.GuardRecord, error) {
	hash := spec.RequestHash(call.Action, call.Resource)
	call.Proxy = g.prove(id, "", hash)
	record, err := Call(ctx, g.client, spec.GuardCall, &spec.ToGuardedCall[spec.GuardedCall]{OfGuardedCall: id, Body: call})
	if err != nil {
		return record, err
	}
	if record.GuardStatement, err = g.client.openGuardReceipt(ctx, record.Receipt); err != nil {
		return spec.GuardRecord{}, err
	} else if record.CallID != id.Call || record.LeaseID != id.Lease || record.RequestHash != hash {
		return spec.GuardRecord{}, unverified("the guard's receipt is for another call")
	}
	return record, record.Refusal(g.client.identity.Origin)
}

func (g Guard) prove(id spec.OfGuardedCall, outcome spec.CallOutcome, hash spec.Hash) *spec.ProxyProof {
	if g.proxyKey == nil {
		return nil
	}
	return &spec.ProxyProof{Proxy: g.proxy, Signature: ed25519.Sign(g.proxyKey, spec.ProxyPreimage(id.Lease, id.Call, outcome, hash))}
}

// Await waits until the person has answered an ask, either way. The call is then to be run again.
func (g Guard) Await(ctx context.Context, ask string) error {
	for {
		current, err := Call(ctx, g.client, spec.GetLeaseAsk, &spec.OfLeaseAsk{OfLease: g.lease, Ask: ask})
		if err != nil || current.State != spec.LeaseAskPending {
			return err
		}
		if err := Sleep(ctx, approvalPoll); err != nil {
			return err
		}
	}
}
