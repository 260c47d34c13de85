package failures_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestAPolicyThatCannotBeEvaluatedHoldsWhatItIsAbout(t *testing.T) {
	t.Parallel()
	// It is well typed, so the server starts. Cedar would pass over it, and the permit would win.
	const overflowing = `@id("sums") forbid (principal, action == Action::"message", resource)
		when { resource.name == "sums" && 9223372036854775807 + 1 < 0 };`
	o := newOffice(t, rig.Options{Config: "policy_files = ['local.cedar']", Files: map[string]string{"local.cedar": overflowing}})
	rig.MustSubmit(t, o.bob, o.room, sdk.Message("before"))
	o.awaitHeld(t, "authorization_hold", 0)

	rig.MustSubmit(t, o.alice, o.room, sdk.NewSubmission(spec.RoomUpdate, spec.Refs{}, map[string]string{"name": "sums"}))
	draft := sdk.Message("held")
	_, err := o.bob.Submit(t.Context(), o.room, draft)
	rig.MustBeRefused(t, "a send that was allowed a moment ago", err, spec.AuthorizationHold, "sums")
	require.Equal(t, []string{"before"}, said(t, o.bob, o.room))
	require.True(t, slices.ContainsFunc(rig.MustAudit(t, o.alice, "message"), func(r spec.AuditRecord) bool { return !r.Allowed && slices.Contains(r.Policies, "sums") }))
	require.Contains(t, o.diagnosis(t, "policies"), "failed: authorization_hold: the policy sums")
	o.awaitHeld(t, "authorization_hold", 1)

	require.NoError(t, o.Stop())
	mended := `@id("sums") forbid (principal, action == Action::"message", resource) when { resource.name == "closed" };`
	require.NoError(t, os.WriteFile(filepath.Join(o.DataDir, "local.cedar"), []byte(mended), 0o600))
	o.MustRestart(t)
	rig.MustSubmit(t, o.bob, o.room, draft)
	require.Equal(t, []string{"before", "held"}, said(t, o.bob, o.room))
	require.Contains(t, o.diagnosis(t, "policies"), "ok: ")
}

func TestAnAlteredSchemaOfRelationshipsStopsTheStart(t *testing.T) {
	t.Parallel()
	const index = `CREATE UNIQUE INDEX open_relationships ON relationships (administrator, subordinate, state) WHERE ended_at = 0`
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		o := newOffice(t, rig.Options{Database: db})
		require.NoError(t, o.Stop())
		for _, fault := range []struct{ cause, damage, repair string }{
			{"lacks a unique index on administrator, subordinate, state", `DROP INDEX open_relationships`, index},
			{"relationship_activations lacks the column", `ALTER TABLE relationship_activations RENAME TO aside`, `ALTER TABLE aside RENAME TO relationship_activations`},
			{"has the column trusted", `ALTER TABLE relationships ADD COLUMN trusted BOOLEAN`, `ALTER TABLE relationships DROP COLUMN trusted`},
			{"lost its record", `UPDATE migrations SET name = 'aside' WHERE name = 'relations/1'`, `UPDATE migrations SET name = 'relations/1' WHERE name = 'aside'`},
			{"was altered", `UPDATE migrations SET checksum = 'x' || checksum WHERE name = 'relations/1'`, `UPDATE migrations SET checksum = substr(checksum, 2) WHERE name = 'relations/1'`},
		} {
			o.MustSQL(t, fault.damage)
			require.ErrorContains(t, o.Start(t.Context()), fault.cause)
			o.MustSQL(t, fault.repair) // which would fail if the server had mended it
		}
		o.MustRestart(t)
		rig.MustSubmit(t, o.bob, o.room, sdk.Message("as it was"))
		_, err := o.alice.VerifyAudit(t.Context(), nil)
		require.NoError(t, err)
	})
}
