package scim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	protocol "github.com/elimity-com/scim"
	"github.com/go-json-experiment/json"

	"parley/internal/identity/account"
	"parley/internal/identity/people"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const maxUserBytes = 16 << 10

// users answers /Users.
type users struct{ *Service }

type user struct {
	id         string
	person     spec.PersonID
	attributes map[string]any
	// gone means that they were inactive already, so their address may be someone else's by now.
	gone                  bool
	createdMS, modifiedMS int64
}

const userQuery = `SELECT id, person, attributes, created_at, modified_at FROM scim_users `

func scanUser(row store.Row) (u user, err error) {
	var attributes []byte
	if err := row.Scan(&u.id, &u.person, &attributes, &u.createdMS, &u.modifiedMS); err != nil {
		return u, err
	}
	err = json.Unmarshal(attributes, &u.attributes)
	u.gone = u.attributes["active"] == false
	return u, err
}

func (u *user) resource() protocol.Resource {
	return protocol.Resource{ID: u.id, Attributes: u.attributes, Meta: metaOf(u.createdMS, u.modifiedMS)}
}

// email is the address that the identity provider will vouch for: the primary
// one, or else that for work, the first, or the user name.
func (u *user) email() string {
	var primary, work, first string
	emails, _ := u.attributes["emails"].([]any)
	for _, email := range slices.Backward(emails) {
		first = textOf(email, "value")
		if object, _ := email.(map[string]any); object["primary"] == true {
			primary = first
		} else if textOf(email, "type") == "work" {
			work = first
		}
	}
	address, _ := account.ParseEmail(cmp.Or(primary, work, first, textOf(u.attributes, "userName"))) // Without one, externalId must match.
	return address
}

func (s users) load(ctx context.Context, id string) (user, error) {
	return store.One(ctx, s.DB, scanUser, userQuery+`WHERE id = $1`, id)
}

// loadMatched is for a change, which may take away the address that names the account: Entra ID renames whom it deletes.
func (s users) loadMatched(ctx context.Context, id string) (user, error) {
	u, err := s.load(ctx, id)
	if err == nil {
		err = s.match(ctx, &u)
	}
	return u, err
}

func (s users) Get(r *http.Request, id string) (protocol.Resource, error) {
	u, err := s.load(r.Context(), id)
	return answer(u.resource(), err)
}

func (s users) GetAll(r *http.Request, params protocol.ListRequestParams) (protocol.Page, error) {
	p := newPager(params)
	rest, args, err := p.narrow(r.Context(), s.DB, "scim_users", map[string]string{"id": "id", "username": "user_name", "externalid": "external_id"})
	if err != nil {
		return answer(p.page, err)
	}
	err = s.DB.Each(r.Context(), userQuery+rest, args, func(row store.Row) error {
		u, err := scanUser(row)
		if err == nil {
			p.offer(u.resource())
		}
		return err
	})
	return answer(p.page, err)
}

func (s users) Create(r *http.Request, attributes protocol.ResourceAttributes) (protocol.Resource, error) {
	u := user{id: spec.RandomName()}
	return s.edit(r, "scim.user.create", u.id, func(tx *ledger.Tx) (user, error) {
		u.attributes, u.createdMS = maps.Clone(attributes), tx.Now().UnixMilli()
		return u, nil
	})
}

func (s users) Replace(r *http.Request, id string, attributes protocol.ResourceAttributes) (protocol.Resource, error) {
	return s.update(r, id, func(current map[string]any) {
		maps.DeleteFunc(current, func(name string, _ any) bool { return name != "active" }) // Silence revives nobody.
		maps.Copy(current, attributes)
	})
}

func (s users) Patch(r *http.Request, id string, operations []protocol.PatchOperation) (protocol.Resource, error) {
	const maxUserOperations = 200
	if len(operations) > maxUserOperations {
		return answer(protocol.Resource{}, spec.Errorf(spec.InvalidRequest, "one request can make %d changes to a user", maxUserOperations))
	}
	return s.update(r, id, func(current map[string]any) {
		active := current["active"]
		for _, op := range operations {
			if op.Path != nil {
				patchUser(current, op)
			}
		}
		current["active"] = cmp.Or(current["active"], active)
	})
}

func (s users) update(r *http.Request, id string, change func(map[string]any)) (protocol.Resource, error) {
	return s.edit(urgent(r), "scim.user.update", id, func(tx *ledger.Tx) (user, error) {
		u, err := s.loadMatched(tx.Context(), id)
		if err == nil {
			change(u.attributes)
		}
		return u, err
	})
}

// urgent marks a request that may end someone's access.
func urgent(r *http.Request) *http.Request { return r.WithContext(ledger.Urgent(r.Context())) }

func (s users) edit(r *http.Request, action, id string, edited func(*ledger.Tx) (user, error)) (protocol.Resource, error) {
	var u user
	err := s.change(r, action, id, func(tx *ledger.Tx) (err error) {
		if u, err = edited(tx); err != nil {
			return err
		}
		return s.save(tx, &u)
	})
	return answer(u.resource(), s.afterEnding(r, u.person, err))
}

func (s users) save(tx *ledger.Tx, u *user) error {
	active := u.attributes["active"] != false
	u.attributes["active"], u.modifiedMS = active, tx.Now().UnixMilli()
	name, externalID, encoded := strings.ToLower(textOf(u.attributes, "userName")), textOf(u.attributes, "externalId"), []byte(spec.MustEncode(u.attributes))
	if strings.TrimSpace(name) == "" || len(encoded) > maxUserBytes {
		return spec.Errorf(spec.InvalidRequest, "a user needs a userName, and can have %d bytes of names and addresses", maxUserBytes)
	}
	if err := cmp.Or(checkText("userName", name), checkText("externalId", externalID)); err != nil {
		return err
	}
	used, err := store.One(tx.Context(), s.DB, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM scim_users WHERE user_name = $1 AND id <> $2)`, name, u.id)
	if used {
		return taken("userName")
	}
	if err == nil && u.person == "" && (active || !u.gone) {
		u.person, err = s.accountOf(tx.Context(), externalID, u.email())
	}
	person := u.person
	if err == nil && !active {
		person, err = "", s.offboard(tx, u.person)
	}
	tx.Write(`
		INSERT INTO scim_users VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE
		SET user_name = $2, external_id = $3, email = $4, active = $5, person = $6, attributes = $7, modified_at = $9`,
		u.id, name, externalID, u.email(), active, person, encoded, u.createdMS, u.modifiedMS)
	return err
}

func (s users) Delete(r *http.Request, id string) error {
	var u user
	err := s.change(urgent(r), "scim.user.delete", id, func(tx *ledger.Tx) (err error) {
		if u, err = s.loadMatched(tx.Context(), id); err != nil {
			return err
		}
		tx.Write(`DELETE FROM scim_users WHERE id = $1`, id)
		tx.Write(`DELETE FROM scim_members WHERE user_id = $1`, id)
		return s.offboard(tx, u.person)
	})
	_, err = answer(id, s.afterEnding(r, u.person, err))
	return err
}

func (s users) offboard(tx *ledger.Tx, id spec.PersonID) error {
	if id == "" {
		return nil
	}
	person, err := account.Load(tx.Context(), s.DB, id)
	if err != nil || person.Offboarded() {
		return err
	}
	return s.People.OffboardIn(tx, person, "The company's directory deactivated them.")
}

// afterEnding signs out the last administrator, whom nothing can offboard. The directory
// still hears the refusal, so it shows the cause and tries again.
func (s users) afterEnding(r *http.Request, person spec.PersonID, err error) error {
	if !errors.Is(err, people.ErrLastAdmin) {
		return err
	}
	return cmp.Or(s.change(urgent(r), "scim.user.sign_out", string(person), func(tx *ledger.Tx) error {
		return s.People.SignOut(tx, person, tx.Now(), true)
	}), err)
}
