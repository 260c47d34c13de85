package relationships_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// Nobody holds these by default. Here, only the officer does.
const officerPolicy = `
@id("officer")
permit (principal, action in [
    Action::"organization.relationship.admin_read", Action::"organization.relationship.admin_revoke", Action::"organization.relationship.policy_exception"
], resource) when { principal.handle == "officer" };

@id("keep-records")
forbid (principal, action == Action::"room.archive", resource) when { resource.name == "records" && context.elevated };`

// company is a domain with two administrators, an auditor and an officer. Each test hires its own people.
type company struct {
	*rig.Server
	// replica is a second server on the same database, if that is PostgreSQL. Races are run across the two.
	replica                         *rig.Server
	admin, deputy, auditor, officer person
}

type person struct {
	*sdk.Client
	handle  string
	passkey *softkey.Key
}

// eachCompany runs the cases on both databases, on one server for each.
func eachCompany(t *testing.T, cases map[string]func(*testing.T, *company)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		c := &company{Server: rig.MustStart(t, rig.Options{
			Database: db, People: []string{"admin", "deputy", "auditor", "officer"},
			Config: `policy_files = ["officer.cedar"]`, Files: map[string]string{"officer.cedar": officerPolicy},
		})}
		if c.replica = c.Server; db == rig.Postgres {
			c.replica = c.MustReplicate(t)
		}
		for handle, p := range map[string]*person{"admin": &c.admin, "deputy": &c.deputy, "auditor": &c.auditor, "officer": &c.officer} {
			*p = person{c.MustClient(t, handle), handle, c.MustSoftkey(t, handle)}
		}
		c.appoint(t, c.deputy, spec.Admin)
		c.appoint(t, c.auditor, spec.Auditor)
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, c) })
		}
	})
}

func (c *company) appoint(t *testing.T, who person, roles ...spec.DomainRole) {
	rig.MustCall(t, c.admin.Client, spec.SetRoles, &spec.ToPerson[spec.RoleList]{Person: who.handle, Body: spec.RoleList{Roles: roles}})
}

func (c *company) hire(t *testing.T) person {
	handle := "p" + spec.RandomName()
	return c.otherDevice(t, person{handle: handle, passkey: rig.MustHire(t, c.admin.Client, handle)})
}

func (c *company) otherDevice(t *testing.T, p person) person {
	p.Client = must(rig.Enrol(t.Context(), c.URL, p.passkey))(t)
	return p
}

func (c *company) agentOf(t *testing.T, owner person, name string) person {
	return person{Client: must(rig.EnrolAgent(t.Context(), c.URL, owner.passkey, name))(t), handle: owner.handle + "/" + name}
}

// elsewhere is the same device, whose requests reach the replica.
func (c *company) elsewhere(p person) person {
	options := rig.Approving(p.passkey)
	options.HTTP = &http.Client{Transport: c.replica.Transport()}
	p.Client = p.With(options)
	return p
}

// unaided is the same device, with nobody there to answer for its passkey.
func (p person) unaided() person {
	p.Client = p.With(sdk.Options{})
	return p
}

// approves has the person's passkey approve what a call waits for, without repeating the call.
func (p person) approves(t *testing.T, err error) {
	t.Helper()
	must(p.passkey.Approve(t.Context(), pageOf(t, err)))(t)
}

func pageOf(t *testing.T, pending error) string {
	t.Helper()
	require.Equal(t, spec.ApprovalPending, spec.CodeOf(pending), pending)
	refusal, _ := errors.AsType[*spec.Error](pending)
	return refusal.ApprovalURL
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

func winners(outcomes []error) int {
	return len(slices.DeleteFunc(slices.Clone(outcomes), func(err error) bool { return err != nil }))
}

// recorded returns what the audit log has of an action on a resource.
func (c *company) recorded(t *testing.T, action, resource string) []spec.AuditRecord {
	return slices.DeleteFunc(rig.MustAudit(t, c.admin.Client, action), func(r spec.AuditRecord) bool { return r.Resource != resource })
}
