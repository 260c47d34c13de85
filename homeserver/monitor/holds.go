package monitor

import (
	"context"
	"errors"

	"parley/internal/store"
	"parley/spec"
)

// The holds that are not also the code of a refusal, or the state of something.
const integrityHold, scanPending = "artifact_integrity_hold", "scan_pending"

// collectHolds gives every state in which work waits under one name, so that one alert covers them.
func (s *Service) collectHolds(ctx context.Context, g gauges) error {
	held := func(state string, value float64) {
		g.setFor("held", "For each state in which work waits: 1 while it lasts, or how many things are in it.", "state", state, value)
	}
	for _, code := range []spec.Code{spec.KeyHold, spec.ClockHold} {
		held(string(code), one(spec.CodeOf(s.Ledger.Held()) == code))
	}
	held(string(spec.AuthorizationHold), one(s.Policy.Failing() != ""))

	health, auditErr := s.Witnesses.State(ctx)
	damaged, damagedErr := s.damagedFiles(ctx)
	unscanned, unscannedErr := store.One(ctx, s.DB, store.Value[int64], `SELECT count(*) FROM artifacts WHERE state = 'scanning'`)
	if err := errors.Join(auditErr, damagedErr, unscannedErr); err != nil {
		return err
	}
	for _, state := range []spec.AuditState{spec.AuditDegraded, spec.AuditHolding} {
		held(string(state), one(health.State == state))
	}
	held(integrityHold, float64(damaged))
	held(scanPending, float64(unscanned))
	return nil
}

func (s *Service) damagedFiles(ctx context.Context) (int64, error) {
	return store.One(ctx, s.DB, store.Value[int64], `SELECT count(*) FROM artifacts WHERE state = $1 AND reason IN ($2, $3)`, spec.FileHeld, spec.HeldMissing, spec.HeldAltered)
}

func (s *Service) checkStoredFiles(ctx context.Context, r *report) (string, error) {
	damaged, err := s.damagedFiles(ctx)
	if damaged > 0 {
		r.add(spec.CheckFailed, "Put their objects back from a backup of the store; the log names the files. Each is then verified, and released by itself.",
			"%s: %d of them are missing from the store, or altered", integrityHold, damaged)
	}
	return "none has been found damaged", err
}

func (s *Service) checkPolicies(_ context.Context, r *report) (string, error) {
	if id := s.Policy.Failing(); id != "" {
		r.add(spec.CheckFailed, "Mend it in policy_files, and restart the server.", "%s: the policy %s could not be evaluated, so what it is about is refused", spec.AuthorizationHold, id)
	}
	return "none has failed to evaluate", nil
}

func (s *Service) checkIdentityProvider(ctx context.Context, r *report) (string, error) {
	if !s.SignIn.Configured() {
		return "", nil
	}
	if err := s.SignIn.Reach(ctx); err != nil {
		r.add(spec.CheckFailed, "Check oidc.issuer, and that the server can reach it. Devices that are signed in go on working.", "its people cannot sign in on a new device: %.300s", err.Error())
	}
	return "it answers", nil
}
