package tasks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"parley/authority"
	"parley/authority/relations"
	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

// A relationship gives an agent custody of a task, and nothing more. To work on it the
// agent needs its owner's grant: a one-use one from their word on that task, whose subject
// is the task, or a standing one, whose subject is the agent.

// exactly is the terms of a one-use grant, which its subject and room say all of.
type exactly struct {
	Action policy.Action `json:"action"`
}

type processTerms = spec.TaskGrantTerms

var ownAgents = policy.Question{Action: policy.ManageAgent, Own: true}

// lend gives each of the caller's own agents among the recipients one use of task.process.
// The terms have a budget only if the caller wrote it.
func (s *Service) lend(e *roomserver.Event, id spec.TaskID, terms spec.TaskTerms, recipients ...spec.Address) error {
	for _, recipient := range recipients {
		if !recipient.IsAgent() || recipient.Owner() != e.Caller.Member.Address() {
			continue
		}
		agent, err := s.idOf(e.Context(), recipient)
		if err != nil {
			return err
		}
		grant := s.processes.Issue(e.Tx, spec.GrantState{
			Issuer: e.Caller.Person.ID, Holder: agent, Subject: string(id), Room: e.Room.ID, MaxUses: 1,
			ExpiresAt: cmp.Or(terms.Deadline, e.Now().Add(spec.DefaultTaskLifetime)).Add(time.Millisecond), // The task expires first, and says so.
		}, processTerms{Process: true, Budget: spec.Budget{Tokens: terms.Budget.Tokens, SpendMicros: terms.Budget.SpendMicros}})
		e.Record(spec.AuditRecord{
			Action: "task.grant", Allowed: true, Person: e.Caller.Person.ID, Harness: e.Caller.Harness.ID, Resource: string(grant.GrantID),
			Details: map[string]string{"task": string(id), "agent": string(recipient)},
		})
	}
	return nil
}

// standing returns an agent's standing grant. If it has none, that is the zero grant, which allows nothing.
func (s *Service) standing(ctx context.Context, agent spec.PersonID) (authority.Grant[processTerms], error) {
	grants, err := s.processes.List(ctx, authority.Filter{Subject: string(agent), Limit: 1})
	if len(grants) == 0 {
		return authority.Grant[processTerms]{}, err
	}
	return grants[0], nil
}

// covers reports whether standing terms are for a task. In a partner's room, that partner
// says which tasks a relationship has queued, so there the sender must have been named.
func covers(terms processTerms, from spec.Address, taskType string, class spec.Class, remote bool) bool {
	return terms.Process && slices.Contains(terms.Classes, class) &&
		(slices.Contains(terms.Senders, from) || len(terms.Senders) == 0 && !remote) &&
		(slices.Contains(terms.TaskTypes, taskType) || len(terms.TaskTypes) == 0)
}

// mayAssign keeps an agent from sending what it has read to whomever it likes. Bystanders would read the task's terms.
func (s *Service) mayAssign(tx *ledger.Tx, caller *identity.Caller, room spec.RoomID, bystanders bool, recipients ...spec.Address) error {
	ctx, agent := tx.Context(), caller.Agent()
	if agent == "" {
		return nil
	}
	standing, standingErr := s.standing(ctx, agent)
	seat, seatErr := s.Grants.Held(ctx, agent, room)
	if err := cmp.Or(standingErr, seatErr, s.Agents.CheckRunning(ctx, agent)); err != nil || standing.Terms.Assign || authority.Allows(seat, spec.GrantSpeak, tx.Now()) {
		return err
	} else if bystanders {
		return spec.Errorf(spec.Forbidden, "%s has no grant from its owner to speak or assign tasks in this room; leave the room out, and the task goes in a DM", caller.Member.Handle)
	}
	for _, to := range recipients {
		if to == caller.Member.Address().Owner() {
			continue
		}
		verdict := relations.Verdict{Direction: spec.Sideways}
		id, err := s.idOf(ctx, to)
		if err == nil {
			verdict, err = relations.Judge(tx, s.db, relations.Assignment{From: agent, To: id, Demand: spec.Demand{Class: spec.ClassOf(room)}})
		}
		if err != nil && spec.CodeOf(err) != spec.NotFound {
			return err
		} else if verdict.Direction == spec.Sideways {
			return spec.Errorf(spec.Forbidden, "%s has no relationship with %s, and no grant from its owner to assign tasks to anyone", caller.Member.Handle, to)
		}
	}
	return nil
}

// Grant gives the caller's agent a standing grant, with a fresh budget.
func (s *Service) Grant(ctx context.Context, caller *identity.Caller, in *spec.ToAgent[spec.TaskGrantTerms]) (granted spec.TaskGrant, err error) {
	terms := in.Body
	if len(terms.Classes) == 0 {
		terms.Classes = []spec.Class{spec.Managed}
	}
	switch {
	case !terms.Process && !terms.Assign:
		return granted, invalid("the grant allows nothing; set process, assign or both")
	case slices.ContainsFunc(terms.TaskTypes, func(name string) bool { return !taskType().MatchString(name) }):
		return granted, invalid("task_types takes the exact names of types")
	}
	for _, sender := range terms.Senders {
		if err := checkAddress("senders", sender); err != nil {
			return granted, err
		}
	}
	err = s.replaceStanding(ctx, caller, in.Agent, spec.EndReplaced, func(tx *ledger.Tx, record *spec.AuditRecord, agent spec.PersonID) error {
		var err error
		terms.Budget = authority.CompleteBudget(terms.Budget)
		terms.ExpiresAt, err = authority.Expiry(terms.ExpiresAt, tx.Now())
		grant := s.processes.Issue(tx, spec.GrantState{Issuer: caller.Person.ID, Holder: agent, Subject: string(agent), ExpiresAt: terms.ExpiresAt}, terms)
		granted = spec.TaskGrant{GrantState: grant.GrantState, Terms: terms}
		record.Action, record.Details = "task.grant", map[string]string{"grant": string(grant.GrantID), "terms": string(spec.MustEncode(terms))}
		return err
	})
	return granted, err
}

// Revoke ends the standing grant of the caller's agent, and with it the work that rests on it.
func (s *Service) Revoke(ctx context.Context, caller *identity.Caller, in *spec.OfAgent) (spec.Empty, error) {
	return spec.Empty{}, s.replaceStanding(ctx, caller, in.Agent, spec.EndRevoked, func(_ *ledger.Tx, record *spec.AuditRecord, _ spec.PersonID) error {
		record.Action = "grant.revoke"
		return nil
	})
}

func (s *Service) replaceStanding(
	ctx context.Context, caller *identity.Caller, name string, why spec.Ending, then func(*ledger.Tx, *spec.AuditRecord, spec.PersonID) error,
) error {
	var agent account.Agent
	err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, ownAgents)
		if err != nil {
			return err
		}
		if agent, err = account.FindAgent(tx.Context(), s.db, caller.Person.ID, name); err != nil {
			return err
		}
		earlier, err := s.standing(tx.Context(), agent.PersonID)
		if err != nil {
			return err
		}
		authority.End(tx, why, earlier.GrantID)
		record.Resource = string(agent.PersonID)
		err = then(tx, &record, agent.PersonID)
		tx.Record(record)
		return err
	})
	if err != nil {
		return err
	}
	// Its supervisor may now go on with what it holds, or must stop.
	me := agent.Address()
	places, err := s.places(ctx, `AND b.recipient_owner = $1 AND b.waiting_on <> '' AND b.recipient = $2 LIMIT 1`, me.Owner(), me)
	for _, p := range places {
		s.Mailbox.Hint(p.room, agent.PersonID)
	}
	return err
}

// ListGrants returns the standing grants of the caller's agents.
func (s *Service) ListGrants(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.TaskGrants, err error) {
	if err := s.Directory.Check(ctx, caller, ownAgents); err != nil {
		return list, err
	}
	agents, err := account.Agents(ctx, s.db, caller.Person.ID)
	for i := 0; err == nil && i < len(agents); i++ {
		var grant authority.Grant[processTerms]
		if grant, err = s.standing(ctx, agents[i].PersonID); grant.GrantID != "" {
			list.Grants = append(list.Grants, spec.TaskGrant{GrantState: grant.GrantState, Terms: grant.Terms})
		}
	}
	return list, err
}
