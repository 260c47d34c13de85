package agents

import (
	"context"
	"strconv"
	"time"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

const pausePoll = 2 * time.Second

// Pause pauses or resumes one of the caller's agents.
func (s *Service) Pause(ctx context.Context, caller *identity.Caller, in *spec.ToAgent[spec.Switch]) (spec.Empty, error) {
	return spec.Empty{}, s.manage(ctx, caller, in.Agent, func(tx *ledger.Tx, record spec.AuditRecord, agent spec.PersonID) error {
		record.Action = "agent.pause"
		setPaused(tx, record, agent, in.Body.Paused)
		return nil
	})
}

// StopAll stops or resumes every agent of the domain.
func (s *Service) StopAll(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.Switch]) (spec.Empty, error) {
	return spec.Empty{}, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, policy.Question{Action: policy.StopAgents})
		if err == nil {
			setPaused(tx, record, "", in.Body.Paused)
		}
		return err
	})
}

func setPaused(tx *ledger.Tx, record spec.AuditRecord, agent spec.PersonID, paused bool) {
	record.Resource, record.Details = string(agent), map[string]string{"paused": strconv.FormatBool(paused)}
	tx.Record(record)
	tx.Write(`DELETE FROM paused_agents WHERE agent = $1`, agent)
	if paused {
		tx.Write(`INSERT INTO paused_agents VALUES ($1)`, agent)
	}
}

// PausedBy returns why an agent is paused, or "" if it is not.
func (s *Service) PausedBy(ctx context.Context, agent spec.PersonID) (spec.Reason, error) {
	paused, err := store.List(ctx, s.db, store.Value[spec.PersonID], `SELECT agent FROM paused_agents WHERE agent IN ('', $1) ORDER BY agent`, agent)
	switch {
	case len(paused) == 0:
		return "", err
	case paused[0] == "":
		return spec.AgentsStopped, nil
	}
	return spec.AgentPaused, nil
}

// CheckRunning refuses an agent that is paused.
func (s *Service) CheckRunning(ctx context.Context, agent spec.PersonID) error {
	reason, err := s.PausedBy(ctx, agent)
	if reason != "" {
		return spec.Errorf(spec.Forbidden, "the agent may not act: %s", spec.Reasons[reason])
	}
	return err
}

// wait tells the supervisor of an unfinished turn that its agent is paused, if it is.
func (s *Service) wait(ctx context.Context, t *turn) (paused bool, err error) {
	if t.State.Final() {
		return false, nil
	}
	reason, err := s.PausedBy(ctx, t.agent)
	if reason != "" {
		t.Reason, t.RetryAfterMS = reason, pausePoll.Milliseconds()
	}
	return reason != "", err
}
