package authority

import (
	"cmp"
	"slices"
	"time"

	"parley/spec"
)

// The rules of a grant, as pure functions.

// turnsPerSpend keeps one turn from reserving, or losing, a whole budget.
const turnsPerSpend = 10

// Expiry checks when a grant is to expire, and fills in the default.
func Expiry(asked, now time.Time) (time.Time, error) {
	if asked.IsZero() {
		return now.Add(spec.DefaultGrantLifetime), nil
	} else if !asked.After(now) || asked.After(now.Add(spec.MaxGrantLifetime)) {
		return asked, spec.Errorf(spec.InvalidRequest, "a grant must expire in the future, and within a year")
	}
	return asked, nil
}

// CompleteBudget fills in a budget's defaults.
func CompleteBudget(asked spec.Budget) spec.Budget {
	usual := spec.DefaultBudget
	return spec.Budget{
		Depth: cmp.Or(asked.Depth, usual.Depth), Turns: cmp.Or(asked.Turns, usual.Turns), TurnsPerHour: cmp.Or(asked.TurnsPerHour, usual.TurnsPerHour),
		Tokens: cmp.Or(asked.Tokens, usual.Tokens), TurnTokens: cmp.Or(asked.TurnTokens, usual.TurnTokens), SpendMicros: cmp.Or(asked.SpendMicros, usual.SpendMicros),
	}
}

// Complete checks the terms of a seat, and fills in the defaults.
func Complete(terms spec.Terms, now time.Time) (_ spec.Terms, err error) {
	if len(terms.Actions) == 0 {
		terms.Actions = []spec.GrantAction{spec.GrantWake}
	}
	terms.Budget = CompleteBudget(terms.Budget)
	terms.ExpiresAt, err = Expiry(terms.ExpiresAt, now)
	switch {
	case err != nil:
		return terms, err
	case slices.Contains(terms.Actions, spec.GrantVisit), slices.Contains(terms.Actions, spec.GrantJoin):
		return terms, spec.Errorf(spec.InvalidRequest, "visit and join are for guests")
	case slices.ContainsFunc(terms.Senders, func(id spec.PersonID) bool { return !spec.IsPersonID(string(id)) }):
		return terms, spec.Errorf(spec.InvalidRequest, "senders must be the IDs of people or agents")
	case slices.ContainsFunc(terms.Sinks, func(id spec.RoomID) bool { return !spec.IsRoomID(string(id)) }):
		return terms, spec.Errorf(spec.InvalidRequest, "sinks must be the IDs of rooms")
	}
	return terms, nil
}

// Request is a wish to take a turn under a grant.
type Request struct {
	Action spec.GrantAction
	// Sender and Depth are of the mention that a waking answers.
	Sender spec.PersonID
	Depth  int64
	// Reserved is the allowance of the grant's turns that are still running.
	Reserved spec.Usage
}

// Verdict is a grant's answer. Without a Reason, the turn may be taken.
type Verdict struct {
	Reason spec.Reason
	// Wait is set if the reason will pass.
	Wait      time.Duration
	Allowance spec.Usage
}

// judge decides a request. The oldest of the grant's last hourly quota of turns was taken at quotaStart.
func judge(grant spec.Grant, request Request, quotaStart, now time.Time) Verdict {
	budget := grant.Budget
	left := budget.Total().Minus(grant.Used)
	switch {
	case !Allows(grant, request.Action, now):
		return Verdict{Reason: spec.NoGrant}
	case request.Action == spec.GrantWake && len(grant.Senders) > 0 && !slices.Contains(grant.Senders, request.Sender):
		return Verdict{Reason: spec.SenderNotAllowed}
	case request.Depth >= budget.Depth:
		return Verdict{Reason: spec.DepthSpent}
	case grant.Spent, grant.Turns >= budget.Turns, left.Tokens+request.Reserved.Tokens <= 0, left.SpendMicros+request.Reserved.SpendMicros <= 0:
		return Verdict{Reason: spec.BudgetSpent}
	case now.Sub(quotaStart) < time.Hour:
		return Verdict{Reason: spec.RateSpent, Wait: quotaStart.Add(time.Hour).Sub(now)}
	case request.Action == spec.GrantSpeak: // Its model is the owner's own, in the foreground.
		return Verdict{}
	}
	full := FullAllowance(budget)
	allowance := full.AtMost(left)
	if allowance != full && request.Reserved != (spec.Usage{}) {
		return Verdict{Reason: spec.BudgetReserved, Wait: time.Second}
	}
	return Verdict{Allowance: allowance}
}

// FullAllowance is what a turn gets until the budget runs low.
func FullAllowance(budget spec.Budget) spec.Usage {
	return spec.Usage{Tokens: budget.TurnTokens, SpendMicros: max(1, budget.SpendMicros/turnsPerSpend)}
}

// Allows reports whether a grant is in force, and lists the action.
func Allows(grant spec.Grant, action spec.GrantAction, now time.Time) bool {
	return now.Before(grant.ExpiresAt) && slices.Contains(grant.Actions, action)
}
