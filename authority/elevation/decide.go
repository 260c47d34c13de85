package elevation

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/spec"
)

// open loads an elevation that concerns the caller, and asks policy whether they may take a step with it.
func (s *Service) open(tx *ledger.Tx, caller *identity.Caller, id spec.GrantID, action policy.Action) (sight, spec.AuditRecord, error) {
	caller, err := s.directory.Current(tx, caller)
	if err != nil {
		return sight{}, spec.AuditRecord{}, err
	}
	seen, err := s.see(tx.Context(), caller, id, tx.Now())
	if err != nil {
		return seen, spec.AuditRecord{}, err
	}
	record, err := s.directory.Authorize(tx, caller, policy.Question{Action: action, Own: seen.owns(caller.Person.ID)})
	return seen, seen.describe(record, string(action)), err
}

// Approve adds the caller's approval, by passkey. The one that reaches the threshold issues the grant.
func (s *Service) Approve(ctx context.Context, caller *identity.Caller, in *spec.ToElevation[spec.ExpectedElevation]) (spec.Elevation, error) {
	var issued bool
	err := s.approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		issued = false
		seen, record, err := s.open(tx, caller, in.ID, policy.ApproveElevation)
		if err != nil {
			return plan, err
		}
		standing, err := s.standing(tx.Context(), in.ID, func(approver *identity.Caller) (bool, error) {
			return s.qualifies(tx.Context(), approver, seen.request)
		})
		switch {
		case err != nil:
			return plan, err
		case in.Body.TransactionDigest != seen.digest():
			return plan, spec.Errorf(spec.StaleRevision, "the digest is not that of the elevation's terms; read it again")
		case includes(standing, caller.Person.ID):
			return plan, spec.Errorf(spec.NoChange, "you have approved this already, and one person's approval counts once")
		case seen.current != spec.ElevationPending:
			return plan, notOpen(seen.current)
		case !seen.qualified:
			record.Allowed, record.Reason = false, "An approver must be allowed each of its actions themselves."
			tx.Record(record)
			return plan, identity.Refusal(record)
		}
		summaries, err := s.summaries(tx.Context(), caller, seen.Rights)
		record.Details["reason"], record.Details["rights"] = seen.Reason, string(spec.MustEncode(seen.Rights))
		plan.Record, plan.Receipt, plan.Summary = record, new(string), summarise(seen.ElevationTerms, summaries)
		plan.Apply = func() error {
			tx.Write(`INSERT INTO elevation_approvals VALUES ($1, $2, $3, $4, $5) ON CONFLICT (elevation, approver) DO UPDATE SET harness = $3, approval = $4, approved_at = $5`,
				in.ID, caller.Person.ID, caller.Harness.ID, *plan.Receipt, tx.Now().UnixMilli())
			if issued = len(standing)+1 >= seen.Required; issued {
				s.issue(tx, seen.request, caller)
			}
			return nil
		}
		return plan, cmp.Or(err, s.checkNoRenewal(tx.Context(), seen.request))
	})
	shown, err := s.after(ctx, caller, in.ID, err)
	if issued && shown.Risk == spec.BreakGlass {
		slog.Warn("a break-glass elevation is in force", "elevation", in.ID, "beneficiary", shown.Beneficiary.Handle, "until", shown.ExpiresAt)
	}
	return shown, err
}

func summarise(terms spec.ElevationTerms, rights []string) string {
	times, opening := "once", "Let"
	if terms.MaxUses > 1 {
		times = fmt.Sprintf("%d times in all", terms.MaxUses)
	}
	if terms.Risk == spec.BreakGlass {
		opening = "Break the glass: let"
	}
	return fmt.Sprintf("%s @%s %s: %s, from the device “%s”, until %s.",
		opening, terms.Beneficiary.Handle, strings.Join(rights, ", and "), times, terms.HarnessName, terms.ExpiresAt.Format("2 Jan 2006 15:04 MST"))
}

func (s *Service) issue(tx *ledger.Tx, r request, approver *identity.Caller) {
	action := "elevation.grant"
	if r.Risk == spec.BreakGlass {
		action = "elevation.break_glass"
		tx.Write(`UPDATE elevations SET needs_review = TRUE WHERE id = $1`, r.ElevationID)
	}
	tx.Record(r.describe(spec.AuditRecord{Allowed: true, Person: approver.Person.ID, Harness: approver.Harness.ID}, action))
	s.grants.Issue(tx, spec.GrantState{
		GrantID: r.ElevationID, Issuer: approver.Person.ID, Holder: r.Beneficiary.PersonID, ExpiresAt: r.ExpiresAt, MaxUses: r.MaxUses,
	}, r.ElevationTerms)
}

// Revoke declines, withdraws or ends an elevation. Whomever it concerns can, with no passkey.
func (s *Service) Revoke(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Elevation, error) {
	id := spec.GrantID(in.ID)
	return s.after(ctx, caller, id, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		seen, record, err := s.open(tx, caller, id, policy.RequestElevation)
		switch {
		case err != nil:
			return err
		case seen.current == spec.ElevationPending:
			tx.Record(seen.describe(record, "elevation.decline"))
			tx.Write(`UPDATE elevations SET declined = TRUE WHERE id = $1`, id)
		case seen.current == spec.ElevationActive:
			tx.Record(seen.describe(record, "elevation.revoke"))
			authority.End(tx, spec.EndRevoked, id)
		default:
			return notOpen(seen.current)
		}
		return nil
	}))
}

// Review records what an overseer, by passkey, finds of a break-glass elevation that has ended.
func (s *Service) Review(ctx context.Context, caller *identity.Caller, in *spec.ToElevation[spec.ElevationVerdict]) (spec.Elevation, error) {
	return s.after(ctx, caller, in.ID, s.approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		seen, record, err := s.open(tx, caller, in.ID, policy.OverseeElevation)
		switch {
		case err != nil:
			return plan, err
		case !seen.needsReview:
			return plan, spec.Errorf(spec.Conflict, "the elevation has been reviewed, or did not break the glass")
		case seen.current.Open():
			return plan, spec.Errorf(spec.Conflict, "the elevation is in force until %s; revoke it, or review it then", seen.ExpiresAt.Format(time.RFC3339))
		}
		finding := "not justified"
		if in.Body.Justified {
			finding = "justified"
		}
		plan.Record = seen.describe(record, "elevation.review")
		plan.Record.Details["justified"], plan.Record.Details["note"] = strconv.FormatBool(in.Body.Justified), in.Body.Note
		plan.Summary = fmt.Sprintf("Record that breaking the glass for @%s was %s.", seen.Beneficiary.Handle, finding)
		plan.Apply = func() error {
			review := spec.ElevationReview{ElevationVerdict: in.Body, Reviewer: caller.Member, ReviewedAt: tx.Now()}
			tx.Write(`UPDATE elevations SET needs_review = FALSE, review = $2 WHERE id = $1`, in.ID, string(spec.MustEncode(review)))
			return nil
		}
		return plan, spec.CheckReason(in.Body.Note)
	}))
}
