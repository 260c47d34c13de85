package cli

import (
	"cmp"
	"fmt"
	"strings"

	"parley/spec"
)

var leaseCommands = command{use: "lease", short: "Lend tools for one task, and not an account", subcommands: []command{
	{
		use: "start FILE", short: "Start a lease for a mission file; needs approval", run: onLease(startLease),
		long: `FILE is JSON, or - for stdin:

  {
    "objective": "Book a call with the sender of this thread",
    "expires_in": "1h",
    "allow": [{"action": "mail:read", "resource": {"thread": "t1"}}, {"action": "calendar:invite"}],
    "deny": [{"action": "mail:delete"}],
    "bind": [{"action": "calendar:invite", "field": "attendee",
              "from": {"action": "mail:read", "pointer": "/from"}}]
  }`,
		flags: []flag{holderFlag},
	},
	leaseRunCommand,
	leaseCallCommand,
	leaseProxyCommand,
	{use: "list", short: "List your active leases", flags: []flag{endedFlag}, run: listLeases},
	{use: "show LEASE", short: "Show a lease's budget, facts and asks", run: onLease(showLease)},
	{use: "log LEASE", short: "List a lease's latest decisions", run: onLease(logLease)},
	{use: "why LEASE [CALL]", short: "Trace a call, by default the latest, back to your approval", run: onLease(traceLease)},
	{use: "approve LEASE [ASK]", short: "Give a lease exactly what it has asked for; needs approval", run: onLease(answerAsk(spec.ApproveLeaseAsk, "Approved"))},
	{use: "decline LEASE [ASK]", short: "Refuse what a lease has asked for", run: onLease(answerAsk(spec.DeclineLeaseAsk, "Declined"))},
	{use: "delegate LEASE FILE", short: "Start a narrower lease within another", flags: []flag{holderFlag}, run: onLease(delegateLease)},
	{use: "complete LEASE", short: "End a lease whose task is done", run: onLease(endLease(spec.CompleteLease))},
	{use: "revoke LEASE", short: "Take a lease back", run: onLease(endLease(spec.RevokeLease))},
}}

var holderFlag = flag{"agent", "your `AGENT` that is to hold it, if the file names none"}

// onLease spares a refusal the advice that is meant for rooms. A lease's says what to do itself.
func onLease(run func(*session, spec.OfLease) error) func(*session) error {
	return func(s *session) error {
		err := run(s, spec.OfLease{Lease: spec.GrantID(strings.TrimSpace(s.value("LEASE")))})
		if spec.CodeOf(err) == spec.Forbidden {
			return advisedError{error: err}
		}
		return err
	}
}

// mission reads a mission file.
func (s *session) mission(path string) (spec.Mission, error) {
	text, err := s.readFile(path, spec.MaxMissionBytes)
	if err != nil {
		return spec.Mission{}, err
	}
	mission, err := spec.ParseMission(text)
	if err != nil {
		return mission, fmt.Errorf("%s: %w", path, err)
	}
	if agent := s.value("agent"); agent != "" && mission.Agent != "" && agent != mission.Agent {
		return mission, Usagef("the file names the agent %q; leave out --agent, or change the file", mission.Agent)
	}
	mission.Agent = cmp.Or(mission.Agent, s.value("agent"))
	return mission, nil
}

func startLease(s *session, _ spec.OfLease) error {
	mission, err := s.mission(s.value("FILE"))
	if err != nil {
		return err
	}
	return s.describeLease(call(s, spec.StartLease, body(mission)))
}

func delegateLease(s *session, parent spec.OfLease) error {
	mission, err := s.mission(s.value("FILE"))
	if err != nil {
		return err
	}
	return s.describeLease(call(s, spec.DelegateLease, spec.ToLease[spec.Mission]{OfLease: parent, Body: mission}))
}

func showLease(s *session, id spec.OfLease) error { return s.describeLease(call(s, spec.GetLease, id)) }

func (s *session) describeLease(lease spec.Lease, err error) error {
	if err != nil {
		return err
	}
	rows := []row{
		{"Lease", lease.LeaseID}, {"Objective", lease.Mission.Objective}, {"State", lease.State}, {"Held by", "@" + lease.HeldBy.Handle},
		{"Delegated by", lease.Parent}, {"Task", lease.Subject}, {"Expires", lease.ExpiresAt}, {"Calls", fmt.Sprintf("%d of %d", lease.Uses, lease.MaxUses)},
		{"Spent", when(lease.MaxSpendMicros > 0, fmt.Sprintf("%g of %g", float64(lease.Used.SpendMicros)/1e6, float64(lease.MaxSpendMicros)/1e6))},
	}
	for _, rule := range lease.Mission.Allow {
		rows = append(rows, row{"Allows", rule.Action + " " + string(rule.Resource)})
	}
	for _, bound := range lease.Mission.Bind {
		rows = append(rows, row{"Binds", fmt.Sprintf("%s of %s to %s of %s", bound.Field, bound.Action, bound.From.Pointer, bound.From.Action)})
	}
	for _, filter := range lease.Mission.Deny {
		rows = append(rows, row{"Denies", filter.Action + " " + string(filter.Resource)})
	}
	for _, filter := range lease.Mission.RequireApproval {
		rows = append(rows, row{"Asks for", filter.Action + " " + string(filter.Resource)})
	}
	for _, fact := range lease.Facts {
		rows = append(rows, row{"Fact", when(fact.Origin != spec.FromMission, factText(fact))})
	}
	if err := s.describe(lease, rows...); err != nil || s.json {
		return err
	}
	for _, ask := range lease.Asks {
		s.printParagraph(fmt.Sprintf("Ask %s, %s: ", ask.AskID, ask.State), cmp.Or(ask.Summary, ask.Action))
	}
	return nil
}

func factText(fact spec.LeaseFact) string {
	values := map[string]string{}
	for name, list := range fact.Values {
		values[name] = "= " + strings.Join(list, " or ")
	}
	origin := "which you approved"
	if fact.Origin == spec.FromResult {
		origin = "from " + fact.Pointer + " of " + fact.CallID + when(fact.Asserted, ", caller-asserted")
	}
	return fact.Action + " with " + joinPairs(values) + ", " + origin + when(fact.Stale, ", now stale")
}

func listLeases(s *session) error {
	all, err := call(s, spec.ListLeases, spec.LeaseQuery{Ended: s.has("ended"), Limit: spec.MaxLiveLeases})
	return list(s, each(all.Leases, err), "ID,STATE,HELD BY,EXPIRES,CALLS,ASKS,OBJECTIVE", func(l *spec.Lease) row {
		return row{l.LeaseID, l.State, "@" + l.HeldBy.Handle, l.ExpiresAt, l.Uses, len(l.Asks), l.Mission.Objective}
	})
}

func endLease(endpoint spec.Endpoint[spec.OfLease, spec.Lease]) func(*session, spec.OfLease) error {
	return func(s *session, id spec.OfLease) error {
		lease, err := call(s, endpoint, id)
		if err != nil {
			return err
		}
		return s.report(lease, "The lease has ended: %s.", lease.State)
	}
}

func answerAsk(endpoint spec.Endpoint[spec.OfLeaseAsk, spec.LeaseAsk], done string) func(*session, spec.OfLease) error {
	return func(s *session, id spec.OfLease) (err error) {
		which := spec.OfLeaseAsk{OfLease: id, Ask: s.value("ASK")}
		if !s.has("ASK") {
			if which.Ask, err = s.onlyAsk(id); err != nil {
				return err
			}
		}
		ask, err := call(s, endpoint, which)
		if err != nil {
			return err
		}
		return s.reportDocument(ask, done+". "+ask.Summary, "\n")
	}
}

func (s *session) onlyAsk(id spec.OfLease) (string, error) {
	lease, err := call(s, spec.GetLease, id)
	var pending []string
	for _, ask := range lease.Asks {
		if ask.State == spec.LeaseAskPending {
			pending = append(pending, ask.AskID)
		}
	}
	switch {
	case err != nil:
		return "", err
	case len(pending) == 0:
		return "", fmt.Errorf("the lease is %s, and nothing of it waits for an answer", lease.State)
	case len(pending) > 1:
		return "", Usagef("several asks wait; name one of %s, which 'parley lease show' describes", join(pending))
	}
	return pending[0], nil
}
