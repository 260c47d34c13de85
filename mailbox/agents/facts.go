package agents

import (
	"cmp"
	"context"
	"slices"

	"parley/authority"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// turn is one mention of one agent: its facts, and its account if it was started.
type turn struct {
	spec.Turn
	agent   spec.PersonID
	grant   spec.GrantID
	harness spec.HarnessID // that was given the allowance
	settled bool
}

// project returns the state that facts add up to. The sequencer admits at most
// one final fact, and a later recipient_committed changes nothing.
func project(facts []spec.DeliveryFact) (state spec.DeliveryState, reason spec.Reason) {
	state = spec.Queued
	for _, fact := range facts {
		if !state.Final() && (state == spec.Queued || fact.State != spec.RecipientCommitted) {
			state, reason = fact.State, fact.Reason
		}
	}
	return state, reason
}

// Ordering by a sum keeps SQLite from walking the index of all an agent's facts.
const factsOfTurn = `SELECT state, reason, answer, time FROM delivery_facts WHERE agent = $1 AND event = $2 AND room = $3 ORDER BY position + 0`

func (s *Service) load(ctx context.Context, agent spec.PersonID, mention spec.Mention) (*turn, error) {
	t := &turn{agent: agent, Turn: spec.Turn{Room: mention.Room, Event: mention.Event}}
	factsErr := s.db.Each(ctx, factsOfTurn, []any{agent, t.Event, t.Room}, func(row store.Row) error {
		var fact spec.DeliveryFact
		var answer spec.EventID
		var timeMS int64
		err := row.Scan(&fact.State, &fact.Reason, &answer, &timeMS)
		fact.Time = spec.TimeOf(timeMS)
		t.Facts, t.Answer = append(t.Facts, fact), cmp.Or(answer, t.Answer)
		return err
	})
	if t.State, t.Reason = project(t.Facts); factsErr != nil || t.State == spec.Queued {
		return t, factsErr
	}
	return t, s.db.Each(ctx, `
		SELECT grant_id, harness, allowed_tokens, allowed_micros, settled, used_tokens, used_micros FROM turn_accounts WHERE agent = $1 AND event = $2`,
		[]any{agent, t.Event}, func(row store.Row) error {
			return row.Scan(&t.grant, &t.harness, &t.Allowance.Tokens, &t.Allowance.SpendMicros, &t.settled, &t.Used.Tokens, &t.Used.SpendMicros)
		})
}

func (t *turn) has(state spec.DeliveryState) bool {
	return slices.ContainsFunc(t.Facts, func(fact spec.DeliveryFact) bool { return fact.State == state })
}

// assert adds a fact. The command has just added the record or event that vouches for it.
func (t *turn) assert(tx *ledger.Tx, state spec.DeliveryState, reason spec.Reason) {
	tx.Write(`INSERT INTO delivery_facts VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
		t.agent, t.Event, state, t.Room, reason, t.Answer, tx.Now().UnixMilli(), tx.NextPosition()-1)
	if state.Final() {
		tx.Write(`UPDATE turn_accounts SET running = FALSE WHERE agent = $1 AND event = $2`, t.agent, t.Event)
	}
	t.Facts = append(t.Facts, spec.DeliveryFact{State: state, Reason: reason, Time: tx.Now()})
	t.State, t.Reason = project(t.Facts)
}

// record commits a fact with the decision that allowed it.
func (t *turn) record(tx *ledger.Tx, decision spec.AuditRecord, state spec.DeliveryState, reason spec.Reason) {
	t.audit(tx, decision, string(state), reason)
	t.assert(tx, state, reason)
}

func (t *turn) audit(tx *ledger.Tx, decision spec.AuditRecord, what string, reason spec.Reason) {
	decision.Action, decision.Resource = "turn."+what, string(t.Room)
	decision.Details = map[string]string{"agent": string(t.agent), "event": string(t.Event), "reason": string(reason)}
	tx.Record(decision)
}

// open gives a harness an allowance for the turn, in place of any account that is settled.
func (t *turn) open(tx *ledger.Tx, harness spec.HarnessID, grant spec.Grant, allowance spec.Usage) {
	if t.settled {
		tx.Write(`DELETE FROM turn_accounts WHERE agent = $1 AND event = $2`, t.agent, t.Event)
	}
	t.grant, t.harness, t.Allowance, t.settled, t.Used = grant.GrantID, harness, allowance, false, spec.Usage{}
	authority.TakeTurn(tx, grant, allowance)
	tx.Write(`INSERT INTO turn_accounts VALUES ($1, $2, $3, $4, $5, $6, TRUE, FALSE, 0, 0)`,
		t.agent, t.Event, t.grant, harness, allowance.Tokens, allowance.SpendMicros)
}

func (t *turn) unsettled() bool { return t.grant != "" && !t.settled }

// settle charges what the turn used. Until then its whole allowance counts as spent,
// and that stays so unless the harness that had the allowance is the one to report.
func (t *turn) settle(tx *ledger.Tx, reporter spec.HarnessID, used spec.Usage) {
	if !t.unsettled() {
		return
	}
	if reporter != t.harness {
		used = t.Allowance
	}
	t.settled, t.Used = true, used
	authority.Settle(tx, t.grant, t.Allowance, used)
	tx.Write(`UPDATE turn_accounts SET running = FALSE, settled = TRUE, used_tokens = $3, used_micros = $4 WHERE agent = $1 AND event = $2`,
		t.agent, t.Event, used.Tokens, used.SpendMicros)
}

func (t *turn) explained() spec.Turn {
	switch {
	case t.State == spec.Completed && t.Answer == "":
		t.Explanation = "The agent's answer has gone to the outbox, which says whether it waits for the room's owner or was rejected."
	case t.State == spec.Completed:
		t.Explanation = "The agent answered."
	case t.Reason == "":
		t.Explanation = "The agent is working on its answer."
	case t.State.Final():
		t.Explanation = "The agent did not answer: " + spec.Reasons[t.Reason] + "."
	default:
		t.Explanation = "The agent has not answered yet: " + spec.Reasons[t.Reason] + "."
	}
	return t.Turn
}

// abandon ends the running turns of an agent that is leaving a room, or of all in
// a room that is deleted. Their whole allowances stay charged until their
// supervisors report what they used.
func (s *Service) abandon(e *roomserver.Event) error {
	if e.Subject != "" && !e.Subject.IsAgent() || e.Author.Workload == roomserver.PartnerWorkload {
		return nil
	}
	running, err := store.List(e.Context(), s.db, func(row store.Row) (t *turn, err error) {
		t = &turn{Turn: spec.Turn{Room: e.Room.ID}}
		return t, row.Scan(&t.agent, &t.Event)
	}, `
		SELECT a.agent, a.event FROM turn_accounts a CROSS JOIN grants g
		WHERE a.running AND g.id = a.grant_id AND g.room = $1 AND $2 IN (a.agent, '')`, e.Room.ID, e.Subject)
	for _, t := range running {
		t.assert(e.Tx, spec.Rejected, spec.NoGrant)
	}
	return err
}

// Withdraw cancels a turn for the outsider who asked for it. The command has found that it has not ended.
func Withdraw(tx *ledger.Tx, decision spec.AuditRecord, agent spec.PersonID, mention spec.Mention) {
	t := &turn{agent: agent, Turn: spec.Turn{Room: mention.Room, Event: mention.Event}}
	t.record(tx, decision, spec.Canceled, spec.CallerCanceled)
}
