// Package account reads and writes the rows of people and their harnesses. It
// decides nothing: the command that calls it has been authorized, and has added
// its audit record.
package account

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of e-mail aliases and provider subjects.
var Schema = store.Migration{Name: "account/1", SQL: schema}

// Subject is who the identity provider says that someone is.
type Subject struct {
	Issuer string `json:"iss"`
	ID     string `json:"sub"`
}

// Account is a person and how they sign in.
type Account struct {
	spec.Person
	// Subject is zero for a built-in account.
	Subject  Subject
	Revision int64
}

// Offboarded reports whether the person's access has ended.
func (a Account) Offboarded() bool { return !a.OffboardedAt.IsZero() }

// Has reports whether the person holds a role.
func (a Account) Has(role spec.DomainRole) bool { return slices.Contains(a.Roles, role) }

// Principal returns the person as policy sees them.
func (a Account) Principal() policy.Principal {
	return policy.Principal{ID: a.PersonID, Handle: a.Handle, Admin: a.Has(spec.Admin), Auditor: a.Has(spec.Auditor), Legal: a.Has(spec.Legal)}
}

const accountQuery = `
	SELECT p.id, p.handle, p.name, p.admin, p.auditor, p.legal, p.revision, p.created_at, p.offboarded_at,
	       COALESCE(s.issuer, ''), COALESCE(s.subject, ''), EXISTS (SELECT 1 FROM awaiting_readmission WHERE person = p.id)
	FROM people p LEFT JOIN provider_subjects s ON s.person = p.id WHERE p.owner = '' AND p.home = '' `

func scanAccount(row store.Row) (a Account, err error) {
	var held [3]bool
	var createdMS, offboardedMS int64
	err = row.Scan(&a.PersonID, &a.Handle, &a.Name, &held[0], &held[1], &held[2], &a.Revision, &createdMS, &offboardedMS, &a.Subject.Issuer, &a.Subject.ID, &a.AwaitsReadmission)
	for i, role := range []spec.DomainRole{spec.Admin, spec.Auditor, spec.Legal} {
		if held[i] {
			a.Roles = append(a.Roles, role)
		}
	}
	a.CreatedAt, a.OffboardedAt, a.SignIn = spec.TimeOf(createdMS), spec.TimeOf(offboardedMS), "passkey"
	if a.Subject != (Subject{}) {
		a.SignIn = "oidc"
	}
	return a, err
}

// Load returns a person's account, or [identity.ErrNoSuchPerson].
func Load(ctx context.Context, db *store.DB, person spec.PersonID) (Account, error) {
	return one(ctx, db, `AND p.id = $1`, person)
}

// OfSubject returns the newest account of a subject, or [identity.ErrNoSuchPerson].
func OfSubject(ctx context.Context, db *store.DB, subject Subject) (Account, error) {
	return one(ctx, db, `AND s.issuer = $1 AND s.subject = $2 ORDER BY p.revision DESC LIMIT 1`, subject.Issuer, subject.ID)
}

func one(ctx context.Context, db *store.DB, where string, args ...any) (Account, error) {
	found, err := store.One(ctx, db, scanAccount, accountQuery+where, args...)
	if errors.Is(err, store.ErrNoRows) {
		return Account{}, identity.ErrNoSuchPerson
	} else if err != nil {
		return Account{}, err
	}
	emails, err := emailsOf(ctx, db, []spec.PersonID{found.PersonID})
	found.Emails = emails[found.PersonID]
	return found, err
}

const accountsAfter = accountQuery + `AND p.handle > $1 ORDER BY p.handle LIMIT $2`

// Page lists people by handle. It matches in Go, since SQL folds only ASCII case.
func Page(ctx context.Context, db *store.DB, query spec.PageQuery) (page spec.PersonPage, err error) {
	const searchedPerRead = 1000
	var ids []spec.PersonID
	wanted, perRead := strings.ToLower(query.Query), query.Limit+1
	if wanted != "" {
		perRead = searchedPerRead
	}
	for after, more := query.After, true; more && page.Next == ""; {
		accounts, err := store.List(ctx, db, scanAccount, accountsAfter, after, perRead)
		if err != nil {
			return spec.PersonPage{}, err
		}
		more = len(accounts) == perRead
		for _, found := range accounts {
			switch after = found.Handle; {
			case !strings.Contains(found.Handle+"\n"+strings.ToLower(found.Name), wanted):
			case len(ids) == query.Limit:
				page.Next = page.People[len(ids)-1].Handle
			default:
				page.People, ids = append(page.People, found.Person), append(ids, found.PersonID)
			}
		}
	}
	emails, err := emailsOf(ctx, db, ids)
	for i, id := range ids {
		page.People[i].Emails = emails[id]
	}
	return page, err
}

// Anyone reports whether the domain has ever had an account.
func Anyone(ctx context.Context, db *store.DB) (bool, error) {
	return store.One(ctx, db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM people)`)
}

// Create writes a new account, with one address.
func Create(tx *ledger.Tx, a Account, email string) {
	tx.Write(`INSERT INTO people VALUES ($1, $2, $3, $4, $5, $6, 0, $7, 0, '', '', $2)`,
		a.PersonID, a.Handle, a.Name, a.Has(spec.Admin), a.Has(spec.Auditor), a.Has(spec.Legal), tx.Now().UnixMilli())
	if a.Subject != (Subject{}) {
		tx.Write(`INSERT INTO provider_subjects VALUES ($1, $2, $3)`, a.PersonID, a.Subject.Issuer, a.Subject.ID)
	}
	SetEmail(tx, a.PersonID, email)
}

// Touch makes the command's latest record the person's revision. After the
// commit, their cached standing is dropped and their sockets are checked.
func Touch(tx *ledger.Tx, person spec.PersonID) {
	tx.Write(`UPDATE people SET revision = $2 WHERE id = $1`, person, tx.NextPosition()-1)
	tx.Changed(string(person))
}
