package scim

import (
	"cmp"
	"context"
	"errors"

	"parley/internal/identity/account"
	"parley/internal/identity/oidc"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// accountOf finds the account that a user had before the directory knew of them.
func (s *Service) accountOf(ctx context.Context, externalID, email string) (spec.PersonID, error) {
	person, err := store.One(ctx, s.DB, store.Value[spec.PersonID], `
		SELECT p.id FROM (
			SELECT person, 1 AS choice FROM provider_subjects WHERE issuer = $1 AND subject = $2
			UNION ALL SELECT person, 2 FROM email_aliases WHERE address = $3 AND until_at = 0) known
		CROSS JOIN people p
		WHERE p.id = known.person AND p.offboarded_at = 0 AND NOT EXISTS (SELECT 1 FROM scim_users WHERE person = p.id)
		ORDER BY known.choice, p.created_at DESC LIMIT 1`, s.Issuer, externalID, email)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return person, err
}

// match gives an active user the account that they have got in another way than through the
// directory, such as by an invitation, perhaps after an administrator offboarded their last.
func (s *Service) match(ctx context.Context, u *user) error {
	if u.gone {
		return nil
	}
	if u.person != "" {
		if person, err := account.Load(ctx, s.DB, u.person); err != nil || !person.Offboarded() {
			return err
		}
	}
	found, err := s.accountOf(ctx, textOf(u.attributes, "externalId"), u.email())
	u.person = cmp.Or(found, u.person)
	return err
}

// unclaimed returns the user without an account whom the provider has vouched for.
func (s *Service) unclaimed(ctx context.Context, subject account.Subject, email string) (id string, standing oidc.Standing, err error) {
	err = s.DB.Each(ctx, `
		SELECT id, active FROM scim_users WHERE (external_id = $1 AND $1 <> '' OR email = $2) AND person = ''
		ORDER BY external_id = $1 DESC, active DESC LIMIT 1`, []any{subject.ID, email}, func(row store.Row) error {
		var active bool
		err := row.Scan(&id, &active)
		if standing = oidc.Deactivated; active {
			standing = oidc.Provisioned
		}
		return err
	})
	return id, standing, err
}

// Standing implements [oidc.Roster].
func (s *Service) Standing(ctx context.Context, subject account.Subject, email string) (oidc.Standing, error) {
	_, standing, err := s.unclaimed(ctx, subject, email)
	return standing, err
}

// Claim implements [oidc.Roster].
func (s *Service) Claim(tx *ledger.Tx, person account.Account, email string) error {
	id, standing, err := s.unclaimed(tx.Context(), person.Subject, email)
	if standing == oidc.Provisioned {
		tx.Write(`UPDATE scim_users SET person = $2 WHERE id = $1`, id, person.PersonID)
		tx.Changed(changedID)
	}
	return err
}
