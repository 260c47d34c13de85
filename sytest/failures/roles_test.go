package failures_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// The cases run in turn: the first starts the scanner that the second needs.
func TestHolds(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{Config: "external_roles = ['scanner']"})
	file := filesWaitForTheScanner(t, o)
	t.Run("store", func(t *testing.T) { filesWaitForTheStore(t, o, file) })
	t.Run("witness", func(t *testing.T) { aSilentWitnessDegradesAndThenHolds(t, o) })
	t.Run("budget", func(t *testing.T) { unreportedUsageHoldsTheBudget(t, o) })
}

const minutes = "what was agreed"

func filesWaitForTheScanner(t *testing.T, o office) spec.ArtifactID {
	id := rig.MustSendFile(t, o.alice, o.room, "minutes.txt", minutes).ArtifactID
	o.awaitHeld(t, "scan_pending", 1)
	file, err := o.bob.File(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, spec.FileScanning, file.State)
	rig.MustBeRefused(t, "a file that nobody has scanned", o.bob.Download(t.Context(), &file, io.Discard), spec.FileNotReady, "")

	rig.MustRunRole(t, "scanner", "--credential", rig.MustCredential(t, o.alice, spec.RoleScanner))
	require.Equal(t, minutes, rig.MustDownload(t, o.bob, id))
	o.awaitHeld(t, "scan_pending", 0)
	return id
}

func filesWaitForTheStore(t *testing.T, o office, id spec.ArtifactID) {
	store, away := filepath.Join(o.DataDir, "files"), filepath.Join(o.DataDir, "away")
	file, impatient := rig.MustAwaitFile(t, o.bob, id), o.alice.With(sdk.Options{RetryFor: sdk.NoRetry})
	require.NoError(t, os.Rename(store, away))

	rig.MustBeRefused(t, "a file that the store has lost", o.bob.Download(t.Context(), &file, io.Discard), spec.FileInQuarantine, string(spec.HeldMissing))
	o.awaitHeld(t, "artifact_integrity_hold", 1)
	require.Contains(t, o.diagnosis(t, "stored files"), "failed: artifact_integrity_hold")

	require.NoError(t, os.WriteFile(store, nil, 0o600)) // Now it cannot be written either.
	late := sdk.FileOf("late.txt", []byte("late"))
	late.Key = sdk.NewKey()
	_, err := impatient.Upload(t.Context(), o.room, late)
	require.Equal(t, spec.Unavailable, spec.CodeOf(err), err)
	rig.MustSubmit(t, o.bob, o.room, sdk.Message("talk goes on"))

	require.NoError(t, os.Remove(store))
	require.NoError(t, os.Rename(away, store))
	attachment, err := o.alice.Upload(t.Context(), o.room, late)
	require.NoError(t, err)
	rig.MustSubmit(t, o.alice, o.room, sdk.MessageWith("", attachment))
	require.Equal(t, "late", rig.MustDownload(t, o.bob, attachment.ArtifactID))
	o.awaitHeld(t, "artifact_integrity_hold", 0)
	require.Equal(t, minutes, rig.MustDownload(t, o.bob, id))
}

func aSilentWitnessDegradesAndThenHolds(t *testing.T, o office) {
	witness := []string{"witness", "--credential", rig.MustCredential(t, o.alice, spec.RoleWitness), "--data", t.TempDir(), "--once"}
	look := func() spec.AuditHealth {
		require.Zero(t, rig.Run(t, rig.Command(t.Context(), witness...)).Code)
		return rig.MustCall(t, o.alice, spec.GetAuditHealth, nil)
	}
	report := look().Witnesses[0]
	silentFor := func(age time.Duration) spec.AuditHealth {
		report.ReportedAt = time.Now().Add(-age)
		_, err := o.MustOpenDatabase(t).ExecContext(t.Context(), `UPDATE witnesses SET report = $1`, []byte(spec.MustEncode(report)))
		require.NoError(t, err)
		rig.MustSubmit(t, o.bob, o.room, sdk.Message("talk goes on"))
		return rig.MustCall(t, o.alice, spec.GetAuditHealth, nil)
	}
	enrol := func() error {
		_, err := o.Enrol(t.Context(), "bob")
		return err
	}

	degraded := silentFor(time.Hour)
	require.Equal(t, spec.AuditDegraded, degraded.State)
	require.Positive(t, degraded.Backlog)
	o.awaitHeld(t, "degraded_audit", 1)
	require.Contains(t, o.diagnosis(t, "audit witnesses"), "warning: ")
	require.NoError(t, enrol())

	require.Equal(t, spec.AuditHolding, silentFor(25*time.Hour).State)
	o.awaitHeld(t, "audit_hold", 1)
	rig.MustBeRefused(t, "an enrolment", enrol(), spec.AuditHold, "witnessed")

	caughtUp := look()
	require.Equal(t, spec.Witnessed, caughtUp.State)
	require.Greater(t, caughtUp.Witnesses[0].Size, report.Size+degraded.Backlog)
	require.NoError(t, enrol())
}

func unreportedUsageHoldsTheBudget(t *testing.T, o office) {
	bot, err := rig.EnrolAgent(t.Context(), o.URL, o.MustSoftkey(t, "alice"), "bot")
	require.NoError(t, err)
	rig.MustCall(t, o.alice, spec.AllowAgent, &spec.ToAgent[spec.Terms]{Agent: "bot", Body: spec.Terms{Room: o.room, Budget: spec.Budget{Tokens: 150, TurnTokens: 100}}})
	mention := func() spec.Mention {
		return spec.Mention{Room: o.room, Event: rig.MustSubmit(t, o.bob, o.room, sdk.Message("@alice/bot")).EventID}
	}
	start := func(m spec.Mention) (spec.Turn, error) {
		return sdk.Call(t.Context(), bot.With(sdk.Options{RetryFor: sdk.NoRetry}), spec.StartTurn, &spec.WithBody[spec.Mention]{Body: m})
	}
	mustStart := func(m spec.Mention) spec.Turn {
		turn, err := start(m)
		require.NoError(t, err)
		return turn
	}
	silent, next, unwanted := mention(), mention(), mention()

	o.MustSQL(t, `ALTER TABLE turn_accounts RENAME TO aside`)
	_, err = start(silent)
	o.MustSQL(t, `ALTER TABLE aside RENAME TO turn_accounts`)
	require.Error(t, err, "a turn started while its counters could not be read")

	// Its supervisor says no more of this turn, so nobody knows what it has used.
	require.EqualValues(t, 100, mustStart(silent).Allowance.Tokens)
	held := mustStart(next)
	require.EqualValues(t, "budget_hold", held.Reason)
	require.False(t, held.State.Final() || held.Allowance != spec.Usage{})
	canceled := rig.MustCall(t, o.alice, spec.CancelTurn, &spec.TurnQuery{Agent: "bot", Room: o.room, Event: unwanted.Event})
	require.Equal(t, spec.Canceled, canceled.State)

	rig.MustCall(t, bot, spec.FailTurn, &spec.WithBody[spec.Failure]{Body: spec.Failure{Mention: silent, Reason: spec.HarnessFailed, Used: spec.Usage{Tokens: 70}}})
	require.EqualValues(t, 80, mustStart(next).Allowance.Tokens)
}
