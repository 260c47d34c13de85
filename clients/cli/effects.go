package cli

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

var leaseCallCommand = command{
	use: "call LEASE ACTION", short: "Have the server make a call in a connected account, if a lease allows it", run: onLease(callProvider),
	long: `It prints the provider's answer. 'parley connection actions' lists each action's fields.

It exits 1 if the lease refuses, the call fails or its outcome is unknown, and 3 if the call has
asked for your approval. With --key, repeating the command prints the first call's answer.`,
	example: `  parley lease call $LEASE mail:read --resource '{"thread": "t1"}'`,
	flags: []flag{
		{"resource", "the action's fields, as a `JSON` object, or - for stdin"},
		{"key", "make the call at most once for this `KEY`"},
		{"wait", "wait up to this `DURATION` for an approval"},
	},
}

const effectVerdicts = "happened|did-not-happen"

var effectCommands = command{use: "effect", short: "See what leases did in your accounts, and settle what is unknown", subcommands: []command{
	{
		use: "list", short: "List the latest calls to providers", run: listEffects,
		flags: []flag{{"unknown", "only those whose outcome is unknown"}, {"lease", "only those of this `LEASE`"}, {"limit", "stop after `N` calls (default 100)"}},
	},
	{use: "show CALL", short: "Show a call's request, and what came of it", run: func(s *session) error {
		return s.describeEffect(call(s, spec.GetEffect, spec.EffectWatch{OfEffect: spec.OfEffect{Call: s.value("CALL")}}))
	}},
	{use: "check CALL", short: "Look for an unknown call at its provider again", run: func(s *session) error {
		e, err := call(s, spec.ReconcileEffect, spec.OfEffect{Call: s.value("CALL")})
		if err != nil {
			return err
		}
		return s.report(e, "Looking for it. 'parley effect show %s' says completed once it is found.", e.CallID)
	}},
	{use: "settle CALL " + effectVerdicts, short: "Say what you found at the provider of an unknown call; needs approval", run: func(s *session) error {
		verdict := spec.EffectVerdict{OfEffect: spec.OfEffect{Call: s.value("CALL")}, Body: spec.EffectFinding{Happened: s.value(effectVerdicts) == "happened"}}
		return s.describeEffect(call(s, spec.AdjudicateEffect, verdict))
	}},
}}

func callProvider(s *session, id spec.OfLease) error {
	wait, err := s.duration("wait", 0)
	resource := cmp.Or(s.value("resource"), "{}")
	if resource == "-" && err == nil {
		resource, err = s.readInput(spec.MaxRequestBytes)
	}
	if err != nil {
		return err
	}
	asked := spec.BrokeredCall{Action: s.value("ACTION"), Key: s.value("key")}
	if asked.Resource, err = s.resource(resource); err != nil {
		return err
	}
	answer, err := s.client.CallProvider(s.ctx, id.Lease, asked)
	if answer.Decision.Ruling == spec.RulingAsk && wait > 0 && s.awaitAnswer(s.client.Guard(id.Lease), answer.Decision, wait) {
		answer, err = s.client.CallProvider(s.ctx, id.Lease, asked)
	}
	return s.reportCall(answer, err)
}

func (s *session) reportCall(answer spec.Brokered, err error) error {
	decision, effect := answer.Decision, answer.Effect
	if s.json && decision.Ruling != "" {
		s.printJSON(struct {
			spec.GuardRecord
			Effect *spec.Effect `json:"effect,omitzero"`
		}{decision, effect})
	} else if effect != nil && effect.Result != nil {
		s.printJSON(effect.Result, jsontext.Multiline(s.width > 0))
	}
	switch {
	case decision.Ruling == spec.RulingAsk:
		s.tell("parley: the call was not made: %s (%s)\nIts person can approve exactly that, and then it can be made again:\n%s", decision.Reason, spec.ApprovalPending, howToApprove(decision))
		return exitStatus(exitApprovalPending)
	case decision.Ruling == spec.RulingDeny && spec.CodeOf(err) == spec.Forbidden && effect == nil:
		return fmt.Errorf("the call was not made: %s (%s)", decision.Reason, decision.Objection)
	case decision.Objection == spec.KeyUsed && effect != nil:
		s.tell("This key was used by the call %s, which was not made again.", effect.CallID)
	}
	if err == nil && effect.Reason != "" {
		s.tell("The call was made, but %s.", effect.Reason)
	}
	return err
}

func listEffects(s *session) error {
	limit, err := s.number("limit")
	if err != nil {
		return err
	}
	all, err := call(s, spec.ListEffects, spec.EffectQuery{Unknown: s.has("unknown"), Lease: spec.GrantID(s.value("lease")), Limit: limit})
	return list(s, each(all.Effects, err), "TIME,ACTION,ACCOUNT,STATE,CALL", func(e *spec.Effect) row { return row{e.CreatedAt, e.Action, e.Account, e.State, e.CallID} })
}

func (s *session) describeEffect(e spec.Effect, err error) error {
	if err != nil {
		return err
	}
	var request, next string
	if e.Request != nil {
		request = e.Request.Method + " " + e.Request.URL
	}
	if e.State == spec.EffectUnknown {
		next = when(e.Reconciling, "The server is still looking for it. ") + "Look at the provider, then: parley effect settle " + e.CallID + " " + effectVerdicts
	}
	return s.describe(e, row{"State", e.State}, row{"Why", e.Reason}, row{"Settled by", e.SettledBy}, row{"Action", e.Action}, row{"Resource", string(e.Resource)},
		row{"Request", request}, row{"Result", string(e.Result)}, row{"Time", e.CreatedAt}, row{"Lease", e.LeaseID}, row{"Call", e.CallID}, row{"Next", next})
}
