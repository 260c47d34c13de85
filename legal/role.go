package legal

import (
	"context"
	"fmt"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// An administrator can invite an account for themselves. So once someone has had the
// legal role, it takes two to pass it on: they nominate, and an administrator appoints.
// An administrator can also empty the role, so after that the operator's policy nominates.

// Nominate lets an administrator give a person the legal role.
func (s *Service) Nominate(ctx context.Context, caller *identity.Caller, in *spec.OfPerson) (nominee spec.Profile, err error) {
	err = s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.Directory.Authorize(tx, caller, policy.Question{Action: policy.NominateLegal}); err != nil {
			return plan, err
		}
		found, err := s.Directory.Find(tx.Context(), in.Person)
		if err != nil {
			return plan, err
		}
		person, err := account.Load(tx.Context(), s.db, found.PersonID)
		if err != nil {
			return plan, err
		}
		if nominee = person.Profile; person.Has(spec.Legal) {
			return plan, spec.Errorf(spec.NoChange, "@%s has the legal role already", person.Handle)
		}
		plan.Record.Resource, plan.Record.Details = string(person.PersonID), map[string]string{"handle": person.Handle, "revision": fmt.Sprint(person.Revision)}
		plan.Summary = fmt.Sprintf("Nominate @%s for the legal role. Once an administrator appoints them, they can hold and export anyone's messages.", person.Handle)
		plan.Apply = func() error {
			tx.Write(`INSERT INTO legal_nominees VALUES ($1, $2, $3) ON CONFLICT (person) DO UPDATE SET revision = $2, nominator = $3`, person.PersonID, person.Revision, caller.Person.ID)
			return nil
		}
		return plan, nil
	})
	return nominee, err
}

// CheckAppointment decides whether an administrator may give a person the legal
// role, and returns what to write if they do.
func (s *Service) CheckAppointment(tx *ledger.Tx, person account.Account) (apply func(), err error) {
	var everFilled, filled, nominated bool
	if err := s.db.Each(tx.Context(), `
		SELECT EXISTS (SELECT 1 FROM legal_appointees), EXISTS (SELECT 1 FROM people WHERE legal),
		       EXISTS (SELECT 1 FROM legal_nominees n JOIN people p ON p.id = n.nominator WHERE n.person = $1 AND n.revision = $2 AND p.legal)`,
		[]any{person.PersonID, person.Revision}, func(row store.Row) error { return row.Scan(&everFilled, &filled, &nominated) }); err != nil {
		return nil, err
	}
	vacated := everFilled && !filled
	switch {
	case filled && !nominated:
		return nil, spec.Errorf(spec.Forbidden, "someone who has the legal role must first run 'parley legal nominate %s'; a nomination lapses when the account or its devices change", person.Handle)
	case vacated && !s.Directory.Allows(&identity.Caller{Person: person.Principal()}, policy.Question{Action: policy.FillLegalRole}):
		return nil, spec.Errorf(spec.Forbidden, "nobody who had the legal role is left to nominate @%s, so the server's operator must first add a policy that permits them %s", person.Handle, policy.FillLegalRole)
	}
	return func() {
		tx.Write(`INSERT INTO legal_appointees VALUES ($1) ON CONFLICT DO NOTHING`, person.PersonID)
		if vacated { // Those who placed the holds have had no say.
			tx.Write(`UPDATE legal_holds SET locked_until = $1 WHERE released_at = 0`, tx.Now().Add(spec.VacancyLock).UnixMilli())
		}
	}, nil
}
