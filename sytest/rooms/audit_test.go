package rooms_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestTheAuditLogProvesItself(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		earlier, err := s.alice.VerifyAudit(t.Context(), nil)
		require.NoError(t, err)
		s.bob.sayAll(s.bob.create("busy"), numbered("confidential ", 700)) // across tiles
		s.MustRestart(t)
		checkpoint, err := s.alice.VerifyAudit(t.Context(), &earlier)
		require.NoError(t, err)

		entry := call(s.alice, spec.ReadAudit, spec.AuditQuery{Person: s.bob.id, Limit: 1}).Entries[0]
		equal(t, "the last decision", []any{entry.Decision.Action, entry.Decision.Policies, entry.Who.Handle}, []any{"message", []string{"members"}, "bob"})
		equal(t, "content in the log", strings.Contains(string(entry.Record)+string(entry.Envelope), "confidential"), false)
		var proof tlog.RecordProof
		for _, hash := range call(s.alice, spec.GetAuditProof, spec.AuditProofQuery{Size: checkpoint.Size, Position: entry.Position}).Inclusion {
			proof = append(proof, tlog.Hash(hash))
		}
		root, err := tlog.ParseHash(strings.Split(checkpoint.Note, "\n")[2])
		require.NoError(t, err)
		included := func(record []byte) bool {
			leaf := tlog.RecordHash(spec.AuditLeaf(entry.Position, record, entry.Envelope))
			return tlog.CheckRecord(proof, checkpoint.Size, root, entry.Position-1, leaf) == nil
		}
		equal(t, "the real and an altered record", []bool{included(entry.Record), included(append(entry.Record, ' '))}, []bool{true, false})
	})
}

func TestAnAlteredDatabaseIsFoundOut(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		ctx, room := t.Context(), s.alice.create("ledger")
		s.alice.sayAll(room, numbered("", 3))
		_, auditErr := s.alice.VerifyAudit(ctx, nil)
		_, roomErr := s.alice.VerifyRoom(ctx, room)
		require.NoError(t, errors.Join(auditErr, roomErr))

		s.MustSQL(t, `UPDATE log SET envelope = (SELECT envelope FROM log WHERE room > 0 AND seq = 2),
			secret = (SELECT secret FROM log WHERE room > 0 AND seq = 2), payload = (SELECT payload FROM log WHERE room > 0 AND seq = 2)
			WHERE room > 0 AND seq = 3`)
		_, auditErr = s.alice.VerifyAudit(ctx, nil)
		_, roomErr = s.alice.VerifyRoom(ctx, room)
		equal(t, "both verifiers object", []bool{auditErr != nil, roomErr != nil}, []bool{true, true})

		s.MustSQL(t, `UPDATE audit_checkpoints SET note = note || ' '`)
		s.alice.say(room, "more")
		refused(t, tryCall(s.alice, spec.GetCheckpoint, spec.Empty{}), spec.Internal) // It signs nothing on top.
	})
}

func TestAServerStopsWritingOnALogThatShrank(t *testing.T) {
	withTeam(t, rig.Options{}, func(t *testing.T, s team) {
		alice := as(t, s.alice.With(sdk.Options{RetryFor: sdk.NoRetry}))
		room := alice.create("ledger")
		alice.say(room, "lost")
		s.MustSQL(t, `DELETE FROM log WHERE type = 'message'`)
		rig.Eventually(t, "the server to notice", func() bool { return strings.Contains(s.Log(), "the database has lost entries") })
		refused(t, alice.trySay(room, "at the same seq"), spec.Unavailable)
	})
}

func TestAnOperatorsPolicyDeniesAndIsNamed(t *testing.T) {
	options := rig.Options{Config: "policy_files = [\"local.cedar\"]\n", Files: map[string]string{"local.cedar": `
		@id("announcements") @reason("Only moderators post announcements.")
		forbid (principal, action == Action::"message", resource)
		when { resource.name == "announcements" && context.role == "member" };

		@id("no-scripts-in-finance")
		forbid (principal, action == Action::"room.read", resource)
		when { resource.name == "finance" && context.harness.kind == "sdk" };`}}
	withTeam(t, options, func(t *testing.T, s team) {
		room := s.alice.create("announcements", s.bob)
		s.alice.say(room, "news")
		err := s.bob.trySay(room, "noise")
		refused(t, err, spec.Forbidden)
		equal(t, "the reason is shown", strings.Contains(err.Error(), "Only moderators post announcements."), true)
		denial := call(s.alice, spec.ReadAudit, spec.AuditQuery{Show: "denials"}).Entries[0].Decision
		equal(t, "the denial", []any{denial.Person, denial.Resource, denial.Policies, denial.Details["role"]},
			[]any{s.bob.id, string(room), []string{"announcements"}, "member"})

		finance := s.alice.create("finance", s.bob)
		s.alice.say(finance, "figures")
		equal(t, "from the CLI", s.bob.surfaces(finance, "figures"), []string{"history", "sync", "search", "chain"})
		equal(t, "from a script", as(t, s.MustEnrol(t, "bob")).surfaces(finance, "figures"), nil)
	})
}
