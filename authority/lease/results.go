package lease

import (
	"context"
	"slices"

	"parley/authority/lease/rules"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/spec"
)

// Done takes the result of a call from the harness, and the door, that made it.
func (s *Service) Done(ctx context.Context, caller *identity.Caller, in *spec.ToGuardedCall[spec.GuardedResult]) (record spec.GuardRecord, err error) {
	report := in.Body
	if len(report.Result) > spec.MaxToolResultBytes {
		return record, spec.Errorf(spec.TooLarge, "the result is larger than %d KiB", spec.MaxToolResultBytes>>10)
	}
	result := read(report.Outcome, report.Result) // Before the sequencer is held up.
	var learnt map[spec.GrantID]remembered
	err = tokens.Do(ctx, s.ledger, func(tx *ledger.Tx) (err error) {
		if _, err := s.directory.Current(tx, caller); err != nil {
			return err
		}
		leases, decided, err := s.load(tx.Context(), in.Lease, in.Call)
		if err != nil && spec.CodeOf(err) != spec.NotFound {
			return err
		} else if decided == nil || decided.Record.LeaseID != in.Lease || decided.Record.Harness != caller.Harness.ID {
			return errNoCall
		}
		switch door := decided.Record.Door; {
		case door == spec.DoorBroker, door == spec.DoorProxy && (report.Proxy == nil || report.Proxy.Proxy != decided.Proxy):
			return spec.Errorf(spec.Forbidden, "only the %s that made the call can report its result", door)
		case door == spec.DoorProxy:
			if _, err := s.checkProxy(tx, decided.Record.GuardStatement, report.Proxy, report.Outcome, result.Digest); err != nil {
				return err
			}
		}
		learnt = map[spec.GrantID]remembered{}
		record, err = s.finish(tx, leases, *decided, report.Outcome, result, learnt)
		return err
	})
	if err != nil {
		return record, err
	}
	for id, known := range learnt { // It is committed, so the next call need not read it back.
		s.recent.Add(id, known)
	}
	return record, nil
}

// Finish takes the result of a brokered call, within the command that records it.
func (s *Service) Finish(tx *ledger.Tx, callID string, outcome spec.CallOutcome, text []byte) error {
	decided, leases, err := s.allowed(tx.Context(), callID)
	if spec.CodeOf(err) == spec.NotFound { // An effect can stay unknown for longer than retention keeps its lease.
		return nil
	} else if err != nil {
		return err
	}
	result := rules.Result{Digest: spec.ResultDigest(text)}
	if decided.Record.Yields {
		result = read(outcome, text)
	}
	_, err = s.finish(tx, leases, decided, outcome, result, map[spec.GrantID]remembered{})
	return err
}

func read(outcome spec.CallOutcome, text []byte) rules.Result {
	if outcome == spec.ToolSucceeded {
		return rules.NewResult(text)
	}
	return rules.Result{Digest: spec.ResultDigest(text)}
}

// finish is the only way in which a result becomes a fact. It adds each lease whose facts it changes to learnt.
func (s *Service) finish(tx *ledger.Tx, leases line, c call, outcome spec.CallOutcome, result rules.Result, learnt map[spec.GrantID]remembered) (spec.GuardRecord, error) {
	r := &c.Record
	switch {
	case r.Ruling != spec.RulingAllow:
		return spec.GuardRecord{}, errNotAllowed
	case r.Outcome == outcome && r.ResultDigest == result.Digest:
		return *r, nil
	case r.Outcome != "" && r.Outcome != spec.ToolUnknown:
		return spec.GuardRecord{}, spec.Errorf(spec.Conflict, "the call has another result already")
	}
	r.Outcome, r.ResultDigest = outcome, result.Digest
	tx.Record(spec.AuditRecord{
		Action: "lease.result", Allowed: true, Person: r.Person, Harness: r.Harness, Resource: string(r.LeaseID),
		Details: map[string]string{"call": r.CallID, "outcome": string(outcome)},
	})
	var derived []spec.LeaseFact
	if outcome == spec.ToolSucceeded && leases.live(tx) == nil {
		for i, use := range c.Uses {
			derivation := leases[i].Derive(use, result.Of(r.GuardStatement, c.Position), tx.Now(), newFactID)
			for _, fact := range derivation.Changed {
				learnt[fact.LeaseID] = remembered{leases[i].Mission, leases[i].Facts, tx.NextPosition()}
				if s.saveFact(tx, fact); i == 0 && !fact.Stale {
					derived = append(derived, fact.LeaseFact)
				}
			}
			r.Notes = slices.Compact(append(r.Notes, derivation.Notes...))
		}
	}
	tx.Write(`UPDATE lease_calls SET sealed = $2 WHERE id = $1`, r.CallID, s.seal(c))
	r.Derived = slices.DeleteFunc(derived, empty)
	return *r, nil
}

// empty reports whether a fact only marks a reading that gave nothing.
func empty(fact spec.LeaseFact) bool {
	for _, values := range fact.Values {
		return len(values) == 0
	}
	return false
}
