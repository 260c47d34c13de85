package tasks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// run is one harness's work on a task, under the latest use of a task.process grant. Its amounts are running totals.
type run struct {
	Harness   spec.HarnessID `json:"harness"`
	Grant     spec.GrantID   `json:"grant"`
	Allowance spec.Usage     `json:"allowance"`
	Used      spec.Usage     `json:"used"`
	// Charged is the whole allowance, until what was used is known.
	Charged spec.Usage `json:"charged"`
	Starts  int64      `json:"starts"`
	// Silent is set from a start until the harness says how that attempt ended.
	Silent bool `json:"silent"`
}

// of returns the run if it is the calling harness's, or else the zero run.
func (r run) of(agent *identity.Caller) run {
	if r.Harness != agent.Harness.ID {
		return run{}
	}
	return r
}

type runKey struct {
	room, seq int64
	agent     spec.PersonID
}

const maxWait = 30 * time.Second

func scanRun(row store.Row) (r run, err error) {
	data, err := store.Value[[]byte](row)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// loadRun returns the zero run if there is none.
func (s *Service) loadRun(ctx context.Context, key runKey) (run, error) {
	r, err := store.One(ctx, s.db, scanRun, `SELECT run FROM task_runs WHERE room = $1 AND seq = $2 AND agent = $3`, key.room, key.seq, key.agent)
	if errors.Is(err, store.ErrNoRows) {
		return run{}, nil
	}
	return r, err
}

func (d *docket) runOf(t *task, agent spec.PersonID) (run, error) {
	key := runKey{t.assign.Room, t.assign.Seq, agent}
	if r, saved := d.runs[key]; saved {
		return r, nil
	}
	return d.loadRun(d.tx.Context(), key)
}

func (d *docket) saveRun(t *task, agent spec.PersonID, r run) {
	d.runs[runKey{t.assign.Room, t.assign.Seq, agent}] = r
	d.tx.Write(`INSERT INTO task_runs VALUES ($1, $2, $3, $4) ON CONFLICT (room, seq, agent) DO UPDATE SET run = $4`,
		t.assign.Room, t.assign.Seq, agent, []byte(spec.MustEncode(r)))
}

// checkRun refuses a harness that has used no grant for the task, or whose grant has ended since.
func (s *Service) checkRun(t *task, agent *identity.Caller) error {
	c := t.change
	if b := t.branches.Branch(agent.Member.Address()); b.State().Final() || !c.Now().Before(b.Deadline) {
		return nil // No work can follow, and the room's owner must hear of a late or contradicting report.
	} else if t.assign.Quarantined() {
		return roomserver.ErrQuarantined
	}
	r, err := s.docketOf(c.Tx).runOf(t, agent.Agent())
	if err != nil {
		return err
	}
	return s.checkGrant(c.Context(), r.of(agent), agent, c.Now())
}

func (s *Service) checkGrant(ctx context.Context, r run, agent *identity.Caller, now time.Time) error {
	if r.Grant == "" {
		return spec.Errorf(spec.Forbidden, "this harness has not been authorised to process the task")
	}
	grant, err := s.processes.Get(ctx, r.Grant)
	if err == nil && grant.Over(now) != "" {
		return spec.Errorf(spec.Forbidden, "the grant to process the task has ended: %s", grant.Over(now))
	}
	return cmp.Or(err, s.Agents.CheckRunning(ctx, agent.Agent()))
}

// checkStart bounds what questions, conflicts and retries can make of one use of a grant, even if a harness reports no usage.
func (s *Service) checkStart(t *task, agent *identity.Caller) error {
	r, err := s.docketOf(t.change.Tx).runOf(t, agent.Agent())
	if err == nil && r.of(agent).Starts >= spec.MaxTaskStarts {
		return spec.Errorf(spec.Forbidden, "one use of a grant covers %d starts; the task must be authorised again", spec.MaxTaskStarts)
	}
	return cmp.Or(err, s.checkRun(t, agent))
}

// Authorize uses a grant for an agent's task, unless its harness has already.
func (s *Service) Authorize(ctx context.Context, caller *identity.Caller, in *spec.OfTask) (answer spec.TaskAuthorization, err error) {
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		t, record, err := s.begin(tx, caller, in.Task, authorize)
		if err != nil {
			return err
		}
		b, err := t.ownBranch(caller, authorize)
		if err == nil {
			answer, err = s.authorizeRun(t, b, record)
		}
		return err
	})
	return answer, err
}

// ownBranch returns the calling agent's, if it can be worked on.
func (t *task) ownBranch(caller *identity.Caller, action policy.Action) (*delivery.Branch, error) {
	switch b := t.branches.Branch(caller.Member.Address()); {
	case b == nil || caller.Agent() == "":
		return nil, deny(t.change, string(action), t.id, spec.Errorf(spec.Forbidden, "this is for the agent that the task was assigned to; a person opens the task"))
	case !b.Workable() && b.State() != spec.TaskEffectPrepared:
		return nil, b.Refusal()
	case !t.change.Now().Before(b.Deadline):
		return nil, spec.Errorf(spec.Expired, "the task's deadline has passed")
	default:
		return b, nil
	}
}

func (s *Service) authorizeRun(t *task, b *delivery.Branch, record spec.AuditRecord) (answer spec.TaskAuthorization, err error) {
	c := t.change
	if err := s.Agents.CheckRunning(c.Context(), c.Caller.Agent()); spec.CodeOf(err) == spec.Forbidden {
		return spec.TaskAuthorization{Explanation: err.Error(), RetryAfterMS: 2000}, nil
	} else if err != nil {
		return answer, err
	}
	d, check := s.docketOf(c.Tx), s.checkStart
	if b.Lease.Held {
		check = s.checkRun
	}
	r, err := d.runOf(t, c.Caller.Agent())
	if err == nil {
		err = check(t, c.Caller)
	}
	if spec.CodeOf(err) == spec.Forbidden {
		r = d.refund(t, c.Caller.Agent(), r).of(c.Caller)
		var verdict authority.Verdict
		if r.Grant, verdict, err = s.useGrant(t, b, r.Used); err != nil || verdict.Reason != "" {
			return unauthorized(b, verdict), err
		}
		total := r.Used.Plus(verdict.Allowance)
		r = run{Harness: c.Caller.Harness.ID, Grant: r.Grant, Allowance: total, Used: r.Used, Charged: total}
		record.Details["grant"], record.Details["event"] = string(r.Grant), string(t.assign.ID)
		c.Record(record)
		d.saveRun(t, c.Caller.Agent(), r)
	}
	return spec.TaskAuthorization{Authorized: true, Grant: r.Grant, Allowance: r.Allowance, Used: r.Used}, err
}

func unauthorized(b *delivery.Branch, verdict authority.Verdict) spec.TaskAuthorization {
	if verdict.Wait > 0 {
		why := "The agent has had its tasks for this hour."
		if verdict.Reason == spec.BudgetReserved {
			why = "What is left of the agent's budget is set aside for its other tasks."
		}
		return spec.TaskAuthorization{Explanation: why, RetryAfterMS: max(1, min(verdict.Wait, maxWait).Milliseconds())}
	}
	why := "No grant covers the task"
	if verdict.Reason == spec.BudgetSpent {
		why = "The agent's standing grant is used up"
	}
	return spec.TaskAuthorization{Explanation: why + ", so " + string(b.Recipient.Owner()) + " must accept it."}
}
