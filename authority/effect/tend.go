package effect

import (
	"context"
	"errors"
	"time"

	"parley/internal/ledger"
	"parley/spec"
)

// Tend is a background step. It concludes the effects whose time is up, erases old
// requests and results, and starts the worker if a restart has left it work.
func (s *Service) Tend(ctx context.Context) (more bool, err error) {
	const batch = 100
	now := s.Ledger.Now().UnixMilli()
	if waiting, err := s.find(ctx, awaitsWorker+` LIMIT 1`, now); err != nil {
		return false, err
	} else if len(waiting) > 0 {
		s.NeedWorker()
	}
	due, err := s.find(ctx, `due_at > 0 AND due_at <= $1 AND state <> 'effect_unknown' LIMIT $2`, now, batch)
	for _, e := range due {
		err = errors.Join(err, s.step(ctx, e.CallID, s.lapse))
	}
	return len(due) == batch, err
}

func (s *Service) lapse(tx *ledger.Tx, e *effect) error {
	switch {
	case !e.isDue(tx.Now()) || e.State == spec.EffectUnknown:
		return errOvertaken
	case e.State == spec.EffectProcessing:
		return s.conclude(tx, e, spec.AuditRecord{}, e.inDoubt("the effect worker did not report on it"))
	case e.State == spec.EffectPrepared && e.Incarnation != s.Ledger.Domain().Incarnation:
		return s.conclude(tx, e, spec.AuditRecord{}, e.inDoubt("the server was restored from a backup that was taken before it was sent"))
	case e.State == spec.EffectPrepared:
		return s.conclude(tx, e, spec.AuditRecord{}, outcome{state: spec.EffectExpired, reason: "no effect worker took it in time, so it was not sent"})
	}
	return s.erase(tx, e)
}

// erase only hides what a hold covers, and comes back to it. Its person sees no difference.
func (s *Service) erase(tx *ledger.Tx, e *effect) error {
	held, err := s.Held(tx, e.CreatedAt, e.Person, e.Caller)
	if err != nil {
		return err
	}
	tx.Record(spec.AuditRecord{Action: "effect.erase", Allowed: true})
	e.due, e.Resource = tx.Now().Add(spec.EffectRetention), nil
	if !held {
		e.due = time.Time{}
		tx.Write(`UPDATE effects SET plan = NULL, result = NULL WHERE id = $1`, e.CallID)
	}
	tx.Write(`UPDATE effects SET hidden = TRUE WHERE id = $1`, e.CallID)
	s.store(tx, e)
	return nil
}
