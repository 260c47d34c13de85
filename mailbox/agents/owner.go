package agents

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

var ownAgents = policy.Question{Action: policy.ManageAgent, Own: true}

func (s *Service) ownAgent(ctx context.Context, caller *identity.Caller, name string) (account.Agent, error) {
	if err := s.directory.Check(ctx, caller, ownAgents); err != nil {
		return account.Agent{}, err
	}
	return account.FindAgent(ctx, s.db, caller.Person.ID, name)
}

// List returns the caller's agents.
func (s *Service) List(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.AgentList, err error) {
	if err := s.directory.Check(ctx, caller, ownAgents); err != nil {
		return list, err
	}
	agents, agentsErr := account.Agents(ctx, s.db, caller.Person.ID)
	grants, used, grantsErr := s.grants.Issued(ctx, caller.Person.ID)
	paused, pausedErr := store.List(ctx, s.db, store.Value[spec.PersonID],
		`SELECT agent FROM paused_agents WHERE agent = '' OR agent IN (SELECT id FROM people WHERE owner = $1)`, caller.Person.ID)
	if err := errors.Join(agentsErr, grantsErr, pausedErr); err != nil {
		return list, err
	}
	list.Stopped = slices.Contains(paused, "")
	for _, agent := range agents {
		id := agent.PersonID
		running, err := s.turns(ctx, id, `
			SELECT f.room, f.event FROM turn_accounts a CROSS JOIN delivery_facts f
			WHERE a.agent = $1 AND a.running AND f.agent = a.agent AND f.event = a.event AND f.state = 'processing' ORDER BY f.position DESC LIMIT $2`, spec.MaxListItems)
		if err != nil {
			return list, err
		}
		list.Agents = append(list.Agents, spec.AgentInfo{
			Profile: agent.Profile, Harness: agent.Harness, Paused: slices.Contains(paused, id), Presence: s.mailbox.PresenceOf(id), Used: used[id], Running: running,
			Grants: slices.DeleteFunc(slices.Clone(grants), func(grant spec.Grant) bool { return grant.Holder != id }),
		})
	}
	return list, nil
}

// Log returns an agent's latest turns.
func (s *Service) Log(ctx context.Context, caller *identity.Caller, in *spec.TurnLogQuery) (list spec.TurnList, err error) {
	agent, err := s.ownAgent(ctx, caller, in.Agent)
	if err != nil {
		return list, err
	}
	const factsPerTurn = 3 // committed, processing, and the end
	list.Turns, err = s.turns(ctx, agent.PersonID, `
		SELECT room, event FROM (SELECT room, event, position FROM delivery_facts WHERE agent = $1 ORDER BY position DESC LIMIT $3) latest
		GROUP BY room, event ORDER BY max(position) DESC LIMIT $2`, in.Limit, in.Limit*factsPerTurn)
	return list, err
}

func (s *Service) turns(ctx context.Context, agent spec.PersonID, query string, args ...any) (turns []spec.Turn, err error) {
	found, err := store.List(ctx, s.db, func(row store.Row) (m spec.Mention, err error) {
		err = row.Scan(&m.Room, &m.Event)
		return m, err
	}, query, append([]any{agent}, args...)...)
	for _, mention := range found {
		t, err := s.load(ctx, agent, mention)
		if err == nil {
			_, err = s.wait(ctx, t)
		}
		if err != nil {
			return nil, err
		}
		if t.State == spec.RecipientCommitted {
			t.Reason = cmp.Or(t.Reason, spec.NotStarted)
		}
		turns = append(turns, t.explained())
	}
	return turns, err
}

// Why says what came of a message. Where nothing has yet, it says what would stand in the way.
func (s *Service) Why(ctx context.Context, caller *identity.Caller, in *spec.TurnQuery) (spec.Turn, error) {
	agent := account.Agent{Profile: caller.Member}
	if caller.Agent() == "" || in.Agent != agent.Name && in.Agent != string(agent.PersonID) {
		var err error
		if agent, err = s.ownAgent(ctx, caller, in.Agent); err != nil {
			return spec.Turn{}, err
		}
	}
	t, err := s.load(ctx, agent.PersonID, spec.Mention{Room: in.Room, Event: in.Event})
	if err == nil && (t.State == spec.Queued || t.State == spec.RecipientCommitted) {
		err = s.foresee(ctx, caller, agent.Profile, t)
	}
	if err == nil {
		_, err = s.wait(ctx, t)
	}
	return t.explained(), err
}

func (s *Service) foresee(ctx context.Context, caller *identity.Caller, agent spec.Profile, t *turn) error {
	view, err := s.rooms.View(ctx, caller, t.Room)
	if err != nil {
		return err
	}
	mention, err := view.Load(ctx, t.Event)
	if err != nil {
		return err
	}
	content, _, err := view.Open(mention)
	if err != nil {
		return err
	}
	_, verdict, err := s.judge(ctx, agent.PersonID, view.Room, mention, s.ledger.Now())
	switch t.Reason = verdict.Reason; {
	case t.Reason == "" && t.State == spec.Queued:
		t.Reason = spec.NotDelivered
	case t.Reason == "":
		t.Reason = spec.NotStarted
	case verdict.Wait == 0:
		t.State = spec.Rejected
	}
	// Only a member can be mentioned, so the envelope does not show an attempt on an absent agent.
	if t.Reason == spec.NotMentioned && mention.Type == spec.Message && mention.Actor.Agent != agent.PersonID &&
		slices.Contains(rules.MentionedHandles(spec.BodyOf(content)), agent.Handle) {
		t.Reason = spec.NoGrant
	}
	return err
}

// Cancel ends a turn that has no answer yet. The supervisor notices, and in any case no answer is accepted.
func (s *Service) Cancel(ctx context.Context, caller *identity.Caller, in *spec.TurnQuery) (result spec.Turn, err error) {
	if result, err = s.Why(ctx, caller, in); err != nil {
		return result, err
	}
	foreseen := result.State
	err = s.manage(ctx, caller, in.Agent, func(tx *ledger.Tx, record spec.AuditRecord, agent spec.PersonID) error {
		t, err := s.load(tx.Context(), agent, spec.Mention{Room: in.Room, Event: in.Event})
		switch {
		case err != nil:
			return err
		case t.State == spec.Canceled:
		case t.State.Final() || foreseen.Final():
			return spec.Errorf(spec.Conflict, "it is too late to cancel: the turn has ended, or never was")
		default:
			t.record(tx, record, spec.Canceled, spec.TurnCanceled)
		}
		result = t.explained()
		return nil
	})
	return result, err
}

func (s *Service) manage(ctx context.Context, caller *identity.Caller, name string, decide func(*ledger.Tx, spec.AuditRecord, spec.PersonID) error) error {
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, ownAgents)
		if err != nil {
			return err
		}
		agent, err := account.FindAgent(tx.Context(), s.db, caller.Person.ID, name)
		if err != nil {
			return err
		}
		return decide(tx, record, agent.PersonID)
	})
}
