package people

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/spec"
)

var errNobodyWaits = errors.New("none of them awaits readmission")

// Readmit lets people sign in again after a restore, with the passkeys that its backup had.
// Like a recovery link, that opens an account, so it takes the same right.
func (s *Service) Readmit(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.Readmission]) (out spec.Readmitted, err error) {
	err = s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		var named []account.Account
		for _, name := range in.Body.People {
			person, _, err := s.authorizeOn(tx, caller, policy.RecoverPerson, name)
			if err != nil {
				return plan, err
			}
			named = append(named, person)
		}
		if plan.Record, err = s.Directory.Authorize(tx, caller, policy.Question{Action: policy.RecoverPerson}); err != nil {
			return plan, err
		}
		waiting, err := account.Awaiting(tx.Context(), s.DB)
		if err != nil {
			return plan, err
		}
		var chosen []spec.PersonID
		var shown []string
		out = spec.Readmitted{}
		for _, person := range waiting {
			switch {
			case slices.ContainsFunc(named, func(a account.Account) bool { return a.PersonID == person.PersonID }):
				chosen, shown = append(chosen, person.PersonID), append(shown, fmt.Sprintf("@%s (roles: %s)", person.Handle, roleNames(person.Roles)))
			case len(person.Roles) > 0:
				out.WithRoles = append(out.WithRoles, person.Handle)
			case in.Body.All && s.Directory.Allows(caller, policy.Question{Action: policy.RecoverPerson, Subject: person.PersonID}):
				chosen = append(chosen, person.PersonID)
			}
		}
		if out.Readmitted, out.Waiting = len(chosen), len(waiting)-len(chosen); len(chosen) == 0 {
			return plan, errNobodyWaits
		}
		if others := len(chosen) - len(shown); others > 0 {
			shown = append(shown, fmt.Sprintf("everyone without a role (%d)", others))
		}
		who := strings.Join(shown, ", ")
		plan.Record.Action, plan.Record.Resource = "person.readmit", s.Ledger.Domain().Name
		plan.Record.Details = map[string]string{"people": who, "count": strconv.Itoa(len(chosen))}
		plan.Summary = "Let these people sign in again, with the passkeys, roles and rooms that the backup had: " + who + "."
		plan.Apply = func() error {
			account.EndWait(tx, chosen...)
			return nil
		}
		return plan, nil
	})
	if errors.Is(err, errNobodyWaits) {
		err = nil
	}
	return out, err
}
