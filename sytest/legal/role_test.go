package legal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAnAdministratorCannotComeByTheLegalRole(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		f := firmOf(t, rig.MustStart(t, rig.Options{Database: db, People: staff, Config: `policy_files = ["vacancy.cedar"]`, Files: map[string]string{
			"vacancy.cedar": `@id("next-counsel") permit (principal, action == Action::"legal.fill_vacancy", resource) when { principal.handle == "bob" };`,
		}}))
		setRoles := func(person string, roles ...spec.DomainRole) error {
			_, err := sdk.Call(t.Context(), f.alice, spec.SetRoles, &spec.ToPerson[spec.RoleList]{Person: person, Body: spec.RoleList{Roles: roles}})
			return err
		}
		recoverAccount := func(person string) error {
			_, err := sdk.Call(t.Context(), f.alice, spec.IssueRecoveryLink, &spec.OfPerson{Person: person})
			return err
		}
		nominate := func(person string) { f.MustCLI(t, "legal", "legal", "nominate", person) }
		onCarol, onBob := f.hold("carol's", "carol"), f.hold("bob's", "bob")

		rig.MustBeRefused(t, "for herself", setRoles("alice", spec.Legal), spec.Forbidden, "themselves")
		rig.MustBeRefused(t, "with administration", setRoles("legal", spec.Legal, spec.Admin), spec.Forbidden, "cannot also")
		rig.MustBeRefused(t, "for an account of her choice", setRoles("carol", spec.Legal), spec.Forbidden, "nominate")
		rig.MustBeRefused(t, "for the operator's choice, with no vacancy", setRoles("bob", spec.Legal), spec.Forbidden, "nominate")
		rig.MustBeRefused(t, "by a recovery link", recoverAccount("legal"), spec.Forbidden, "legal role")
		require.NoError(t, recoverAccount("bob"))
		nominate("carol")
		f.MustEnrol(t, "carol")
		rig.MustBeRefused(t, "after the account changed", setRoles("carol", spec.Legal), spec.Forbidden, "lapses")
		nominate("carol")
		require.NoError(t, setRoles("carol", spec.Legal))

		// The role shows a custodian nothing of her own matter.
		matters := rig.MustCall(t, f.carol, spec.ListMatters, nil).Matters
		require.Len(t, matters, 1)
		assert.Equal(t, "bob's", matters[0].Name)
		rig.MustBeRefused(t, "her own hold", release(t, f.carol, onCarol), spec.NotFound, "no hold")
		_, err := sdk.Call(t.Context(), f.carol, spec.PreviewExport, body(spec.Selection{Matter: onCarol.MatterID}))
		rig.MustBeRefused(t, "her own matter", err, spec.NotFound, "no such matter")
		require.NoError(t, release(t, f.carol, onBob))

		// With the legal team gone she can appoint only whom the operator names, and that releases nothing.
		require.NoError(t, setRoles("carol"))
		require.NoError(t, setRoles("legal"))
		rig.MustBeRefused(t, "a vacancy of her making", setRoles("carol", spec.Legal), spec.Forbidden, "operator")
		rig.MustBeRefused(t, "an account that she could have recovered meanwhile", setRoles("legal", spec.Legal), spec.Forbidden, "operator")
		require.NoError(t, setRoles("bob", spec.Legal))
		rig.MustBeRefused(t, "the newcomer's release", release(t, f.bob, onCarol), spec.Conflict, "stays until")
	})
}
