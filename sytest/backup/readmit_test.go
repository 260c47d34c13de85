package backup_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestNobodyReturnsWithoutADecision(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s, ctx := rig.MustStart(t, rig.Options{People: []string{"alice"}}), t.Context()
		passkeys := map[string]*softkey.Key{}
		for _, name := range []string{"leaver", "stayer", "deputy", "robbed"} {
			passkeys[name] = rig.MustHire(t, s.MustClient(t, "alice"), name)
		}
		s.MustCLI(t, "alice", "admin", "roles", "deputy", "admin")
		signIn := func(name string) error {
			_, err := rig.Enrol(ctx, s.URL, passkeys[name])
			return err
		}
		deputy, err := rig.Enrol(ctx, s.URL, passkeys["deputy"])
		require.NoError(t, err)
		_, err = sdk.Call(ctx, deputy.With(sdk.Options{}), spec.Offboard, &spec.OfPerson{Person: "stayer"})
		pending := new(spec.Error)
		require.ErrorAs(t, err, &pending)
		require.Equal(t, spec.ApprovalPending, pending.Code)
		enrolment, err := sdk.Enrol(ctx, s.URL, spec.NewEnrolment{Name: "Laptop", Kind: spec.CLI}, sdk.Options{})
		require.NoError(t, err)
		code, err := passkeys["leaver"].Approve(ctx, enrolment.ApprovalURL)
		require.NoError(t, err)

		b := s.MustBackUp(t)
		_, err = passkeys["deputy"].Approve(ctx, pending.ApprovalURL)
		require.NoError(t, err)
		_, err = enrolment.Complete(ctx, code)
		require.NoError(t, err)
		s.MustCLI(t, "alice", "admin", "offboard", "leaver")
		s.MustRestore(t, b, db)

		_, err = enrolment.Complete(ctx, code)
		assert.Equal(t, spec.Expired, spec.CodeOf(err), "an approved enrolment works once: %v", err)
		for name := range passkeys {
			rig.MustBeRefused(t, name, signIn(name), spec.Forbidden, "readmitted")
		}
		assert.Equal(t, len(passkeys), strings.Count(s.MustCLI(t, "alice", "admin", "people"), "once readmitted"))
		assert.Contains(t, s.CLI(t, "alice", "admin", "doctor").Stdout, "4 of its people cannot sign in")

		s.MustCLI(t, "alice", "admin", "offboard", "leaver")
		stolen := passkeys["robbed"]
		passkeys["robbed"] = softkey.New()
		_, err = passkeys["robbed"].Redeem(ctx, field(t, s.MustCLI(t, "alice", "admin", "recover", "robbed", "--json"), "url"), spec.NewAccount{})
		require.NoError(t, err)
		require.NoError(t, signIn("robbed"))
		_, err = sdk.Call(ctx, s.MustClient(t, "alice").With(sdk.Options{}), spec.Readmit, &spec.WithBody[spec.Readmission]{Body: spec.Readmission{All: true}})
		rig.MustBeRefused(t, "without a passkey", err, spec.ApprovalPending, "everyone without a role (1)")
		assert.JSONEq(t, `{"readmitted": 1, "waiting": 1, "waiting_with_roles": ["deputy"]}`, s.MustCLI(t, "alice", "admin", "readmit", "--all", "--json"))
		require.NoError(t, signIn("stayer"))
		rig.MustBeRefused(t, "someone with a role", signIn("deputy"), spec.Forbidden, "readmitted")
		s.MustCLI(t, "alice", "admin", "readmit", "@deputy")
		require.NoError(t, signIn("deputy"))

		rig.MustExit(t, s.CLI(t, "alice", "admin", "readmit", "leaver"), 1, "offboarded")
		rig.MustBeRefused(t, "the leaver", signIn("leaver"), spec.Forbidden, "no account")
		_, err = rig.Enrol(ctx, s.URL, stolen)
		rig.MustBeRefused(t, "a replaced passkey", err, spec.Forbidden, "no account")
		_, err = passkeys["deputy"].Approve(ctx, pending.ApprovalURL)
		rig.MustBeRefused(t, "an approval that was pending", err, spec.Expired, "already answered")
	})
}

func TestARetiredDomainKeyStaysRetired(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice"}})
	s.MustCLI(t, "alice", "room", "create", "plans")
	s.MustCLI(t, "alice", "send", "plans", "under the first key")
	b, thief := s.MustBackUp(t), t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(thief, "keys"), os.DirFS(b.Keys)))
	recoverWith := func(dataDir string) error {
		link := parley(t, "recover", "alice", "--data", dataDir, "--listen", s.Address).Stdout
		_, err := softkey.New().Redeem(t.Context(), strings.TrimSpace(link), spec.NewAccount{})
		return err
	}
	s.MustCLI(t, "alice", "admin", "keys", "rotate", "domain")
	later := s.MustBackUp(t)
	target := filepath.Join(t.TempDir(), "new")
	rig.MustExit(t, parley(t, "restore", later.File, "--data", target, "--keys", b.Keys), 1, "lacks the domain key")
	assert.NoDirExists(t, target)

	s.MustRestore(t, rig.Backup{File: b.File, Keys: later.Keys}, rig.SQLite)
	assert.Equal(t, []string{"under the first key"}, said(t, s, "alice", "plans"))
	require.Error(t, recoverWith(thief))
	require.NoError(t, recoverWith(s.DataDir))
}
