package effect

import (
	"context"
	"errors"
	"time"

	"parley/authority/connection"
	"parley/internal/identity/sealed"
	"parley/internal/identity/workloads"
	"parley/internal/ledger"
	"parley/spec"
)

// reportMargin is how long after its timeout a job's report is awaited. A later one still counts.
const reportMargin = 3 * time.Second

// checkPauses separate the looks for an unknown effect. After the last, it waits for its person.
var checkPauses = []time.Duration{5 * time.Second, 30 * time.Second, 3 * time.Minute, 15 * time.Minute}

// ticket ties a report to its job. It carries the secrets of that moment, since by
// the time of the answer a refresh may have replaced them.
type ticket struct {
	Call     string
	Send     int // 0 for a look for an unknown effect
	Revision int64
	Secrets  connection.Secrets
}

func (s *Service) tickets() sealed.Codec[ticket] {
	return sealed.Codec[ticket]{Opaque: s.Key.Opaque("effect-tickets", s.Ledger.Domain().Incarnation)}
}

// awaitsWorker is true at the time $1 of the effects that are to be sent, or looked for.
const awaitsWorker = `(state = 'effect_prepared' AND due_at > 0 AND due_at > $1 OR state = 'effect_unknown' AND due_at > 0 AND due_at <= $1)`

// Claim waits for a job. It leaves time for a refresh within the worker's own timeout.
func (s *Service) Claim(ctx context.Context, worker *workloads.Caller, _ *spec.Empty) (claim spec.EffectClaim, err error) {
	err = s.await(ctx, work, maxWait/4, func() (bool, error) {
		select {
		case <-s.Draining: // A job that started now could be cut off, and left in doubt.
			return false, ledger.ErrStopped
		default:
		}
		waiting, err := s.find(ctx, awaitsWorker+` ORDER BY due_at LIMIT $2`, s.Ledger.Now().UnixMilli(), 2*spec.MaxOpenEffects)
		passed := map[spec.ConnectionID]bool{}
		for _, e := range waiting {
			if err != nil || claim.Job != nil || passed[e.Connection] {
				continue
			}
			// One at a time for a connection, so that a slow refresh holds up only its own.
			if _, passed[e.Connection] = s.dispatched.LoadOrStore(e.Connection, true); passed[e.Connection] {
				continue
			}
			claim.Job, err = s.dispatch(ctx, worker, e)
			s.dispatched.Delete(e.Connection)
			if errors.Is(err, connection.ErrRefreshing) {
				passed[e.Connection], err = true, nil
			}
		}
		return claim.Job != nil, err
	})
	if claim.Job != nil {
		s.waiters.Wake(work)
	}
	return claim, err
}

// dispatch returns an effect's job, once the log says that it was handed out. It may conclude the effect instead.
func (s *Service) dispatch(ctx context.Context, worker *workloads.Caller, waiting *effect) (job *spec.EffectJob, err error) {
	var p plan
	var credential connection.Credential
	if err := s.read(ctx, waiting.CallID, "plan", &p); err != nil {
		return nil, err
	}
	c, unusable := s.Connections.Get(ctx, waiting.Connection)
	if unusable == nil {
		credential, unusable = s.Connections.Credential(ctx, c)
	}
	if code := spec.CodeOf(unusable); unusable != nil && (code == "" || code.Temporary()) {
		return nil, unusable
	}
	if ctx.Err() != nil { // The worker has gone, and a job for it would be in doubt for nothing.
		return nil, ctx.Err()
	}
	err = s.step(context.WithoutCancel(ctx), waiting.CallID, func(tx *ledger.Tx, e *effect) error {
		job = nil
		record, request := worker.Record("", ""), p.Request
		_, refusal := s.Connections.Get(tx.Context(), e.Connection)
		if unusable != nil {
			refusal = unusable
		}
		switch {
		case e.Sends != waiting.Sends: // A replica has tried it since, perhaps with this very token.
			return errOvertaken
		case e.State == spec.EffectUnknown && e.isDue(tx.Now()):
			if s.startCheck(tx, e, record); refusal != nil {
				return nil //nolint:nilerr // A look that cannot be made counts, or it would stay due.
			}
			request = *p.Reconcile
		case e.State == spec.EffectPrepared && !e.isDue(tx.Now()) && e.Incarnation == s.Ledger.Domain().Incarnation:
			if refusal == nil {
				refusal = s.Leases.StillAllowed(tx, e.CallID)
			}
			if refusal != nil {
				return s.cancel(tx, e, record, refusal)
			}
			e.State, e.due = spec.EffectProcessing, tx.Now().Add(time.Duration(p.TimeoutMS)*time.Millisecond+reportMargin)
			e.Sends++
			tx.Record(e.record(record, "effect.dispatch"))
			s.save(tx, e)
		default:
			return errOvertaken
		}
		t := ticket{Call: e.CallID, Revision: credential.Revision, Secrets: credential.Secrets}
		if e.State == spec.EffectProcessing {
			t.Send = e.Sends
		}
		job = &spec.EffectJob{Ticket: s.tickets().Seal(t, tx.Now().Add(time.Hour)), Request: request, Credential: credential.Header, TimeoutMS: p.TimeoutMS, Egress: s.Egress}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return job, nil
}

// startCheck sets the time of the next look before this one is made, so that none needs a report.
func (s *Service) startCheck(tx *ledger.Tx, e *effect, record spec.AuditRecord) {
	e.due = time.Time{}
	if e.Checks < len(checkPauses) {
		e.due = tx.Now().Add(checkPauses[e.Checks])
	}
	e.Checks++
	tx.Record(e.record(record, "effect.reconcile"))
	s.save(tx, e)
}

func (s *Service) cancel(tx *ledger.Tx, e *effect, record spec.AuditRecord, refusal error) error {
	o := outcome{state: spec.EffectCanceled, reason: refusal.Error()}
	switch code := spec.CodeOf(refusal); {
	case code == "" || code.Temporary():
		return refusal
	case code == spec.ProviderFailed:
		o.state = spec.EffectRetryable
	case code == spec.ConnectionNeeded:
		o.state = spec.EffectFailed
	}
	return s.conclude(tx, e, record, o)
}
