package tasks

import (
	"cmp"
	"context"
	"slices"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// A use of a grant is charged its whole allowance, and gets back what is known not to have been used.

// useGrant prefers the owner's word on this very task. A task's budget can only narrow what the owner has allowed.
func (s *Service) useGrant(t *task, b *delivery.Branch, used spec.Usage) (spec.GrantID, authority.Verdict, error) {
	c, agent := t.change, t.change.Caller.Agent()
	lent, lentErr := s.processes.List(c.Context(), authority.Filter{Holder: agent, Subject: string(t.id)})
	standing, err := s.standing(c.Context(), agent)
	if err = cmp.Or(lentErr, err); err != nil {
		return "", authority.Verdict{}, err
	}
	narrowed := func(allowed spec.Usage) spec.Usage {
		return b.Budget.Or(used.Plus(allowed)).Beyond(used).AtMost(allowed)
	}
	if i := slices.IndexFunc(lent, func(g authority.Grant[processTerms]) bool { return g.Affords(0) }); i >= 0 {
		usual := authority.FullAllowance(cmp.Or(standing.Terms.Budget, spec.DefaultBudget))
		allowance := narrowed(lent[i].Terms.Budget.Total().Or(usual))
		authority.Settle(c.Tx, lent[i].GrantID, spec.Usage{}, allowance)
		return lent[i].GrantID, authority.Verdict{Allowance: allowance}, authority.Use(c.Tx, lent[i].GrantState, 0)
	}
	if !covers(standing.Terms, b.From, b.Type, c.Room.Class, c.Remote()) {
		return "", authority.Verdict{Reason: spec.NoGrant}, nil
	}
	reserved, err := s.reserved(c.Context(), c.Caller, standing.GrantID)
	if err != nil {
		return "", authority.Verdict{}, err
	}
	// A task is counted and budgeted as a turn is.
	asTurns := spec.Grant{GrantID: standing.GrantID, Turns: standing.Uses, Used: standing.Used, Terms: spec.Terms{
		Actions: []spec.GrantAction{spec.GrantWake}, Budget: standing.Terms.Budget, ExpiresAt: standing.ExpiresAt,
	}}
	verdict, err := s.Grants.Judge(c.Context(), asTurns, authority.Request{Action: spec.GrantWake, Reserved: reserved}, c.Now())
	if err == nil && verdict.Reason == "" {
		verdict.Allowance = narrowed(verdict.Allowance)
		authority.TakeTurn(c.Tx, asTurns, verdict.Allowance)
	}
	return standing.GrantID, verdict, err
}

// reserved is what the agent's unfinished tasks may yet give back to a grant.
func (s *Service) reserved(ctx context.Context, agent *identity.Caller, grant spec.GrantID) (total spec.Usage, err error) {
	me := agent.Member.Address()
	runs, err := store.List(ctx, s.db, scanRun, `SELECT u.run FROM task_branches b CROSS JOIN task_runs u
		WHERE b.recipient_owner = $1 AND b.waiting_on = $2 AND `+unfinished+` AND u.room = b.room AND u.seq = b.seq AND u.agent = $3`, me.Owner(), me, agent.Agent())
	for _, r := range runs {
		if r.Grant == grant {
			total = total.Plus(r.Charged.Beyond(r.Used))
		}
	}
	return total, err
}

func (d *docket) charge(t *task, agent spec.PersonID, r run, amount spec.Usage) run {
	authority.Settle(d.tx, r.Grant, r.Charged, amount)
	r.Charged = amount
	d.saveRun(t, agent, r)
	return r
}

// refund gives back what a run that is over has not used, unless an attempt ended without a word.
func (d *docket) refund(t *task, agent spec.PersonID, r run) run {
	if r.Silent || r.Charged == r.Used {
		return r
	}
	d.tx.Record(spec.AuditRecord{Action: "task.refund", Allowed: true, Resource: string(r.Grant), Details: map[string]string{"task": string(t.id)}})
	return d.charge(t, agent, r, r.Used)
}

// closeRun keeps a task that ended in the queue from using up its agent's budget.
func (d *docket) closeRun(t *task, b *delivery.Branch) error {
	if !b.State().Final() || !b.Recipient.IsAgent() || b.Recipient.Home() != d.domain {
		return nil
	}
	agent, err := d.idOf(d.tx.Context(), b.Recipient)
	if spec.CodeOf(err) == spec.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	r, err := d.runOf(t, agent)
	if err == nil {
		d.refund(t, agent, r)
	}
	return err
}

// account is what a home does about its member's report: it lends on an owner's word, and charges what an agent has used.
func (s *Service) account(e *roomserver.Event) error {
	report, agent, d := e.Parsed.(*spec.TaskReport), e.Caller.Agent(), s.docketOf(e.Tx)
	t, err := s.target(e)
	switch {
	case err != nil:
		return err
	case e.Type == spec.TaskHandOff && agent == "":
		return s.lend(e, t.id, spec.TaskTerms{Deadline: t.branches[0].Deadline}, report.To)
	case e.Type == spec.TaskAccept:
		recipients, err := t.addressed(e.Type, e.Caller.Member.Address(), report)
		if err != nil {
			return err
		}
		return s.lend(e, t.id, spec.TaskTerms{Deadline: t.branches.Branch(recipients[0]).Deadline}, recipients...)
	case agent == "" || e.Provenance == nil && e.Type != spec.TaskStart:
		return nil
	}
	r, err := d.runOf(t, agent)
	if r = r.of(e.Caller); err != nil || r.Grant == "" {
		return err
	}
	if e.Provenance != nil {
		r.Used = r.Used.AtLeast(e.Provenance.Used)
	}
	charged := r.Charged.AtLeast(r.Used)
	switch e.Type {
	case spec.TaskStart:
		r.Starts, r.Silent = r.Starts+1, true
	case spec.TaskAsk, spec.TaskFail, spec.TaskComplete, spec.TaskHandOff:
		if r.Silent = false; e.Type != spec.TaskAsk && !report.Retryable {
			charged = r.Used
		}
	default:
	}
	d.charge(t, agent, r, charged)
	return nil
}
