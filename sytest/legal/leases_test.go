package legal_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

func TestAnExportHasItsCustodiansLeases(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		mock := mockproviders.Start()
		t.Cleanup(mock.Close)
		f := firmOf(t, rig.MustStart(t, rig.Options{Database: db, People: staff, Config: mock.Config()}))
		work := func(who *sdk.Client, name string) (call string) {
			account := mock.Account(name)
			account.AddThread("t1", "dana@example.com", "<b>For "+name, "")
			_, err := account.Connect(t.Context(), who, "gmail")
			require.NoError(t, err)
			mission := spec.Mission{Objective: "The mail of " + name, Allow: []spec.MissionRule{{Action: "mail:read", Resource: []byte(`{"thread": "t1"}`)}}}
			lease := rig.MustCall(t, who, spec.StartLease, body(mission)).LeaseID
			read, err := who.CallProvider(t.Context(), lease, spec.BrokeredCall{Action: "mail:read", Resource: mission.Allow[0].Resource})
			require.NoError(t, err)
			_, _, err = who.Guard(lease).Run(t.Context(), spec.GuardedCall{Action: "mail:read", Resource: []byte(`{"thread": "elsewhere"}`)},
				func(context.Context, jsontext.Value) ([]byte, error) { return nil, nil })
			require.Equal(t, spec.ApprovalPending, spec.CodeOf(err))
			return read.Effect.CallID
		}
		bobs, carols := work(f.bob, "bob"), work(f.carol, "carol")
		f.hold("Acme", "bob")

		// Both results come to the end of their time. Only the held one stays, and bob cannot tell.
		f.MustSQL(t, `UPDATE effects SET due_at = 1`)
		rig.Eventually(t, "both are hidden", func() bool { return f.count(`SELECT count(*) FROM effects WHERE hidden`) == 2 })
		kept := func(call string) int { return f.count(`SELECT count(result) FROM effects WHERE id = $1`, call) }
		require.Equal(t, []int{1, 0}, []int{kept(bobs), kept(carols)})
		require.Empty(t, rig.MustCall(t, f.bob, spec.GetEffect, &spec.EffectWatch{OfEffect: spec.OfEffect{Call: bobs}}).Result)

		e := f.export("Acme", "jsonl")
		require.Equal(t, []string{"evidence/lease-0000001.json"}, e.names("evidence/lease", ""))
		require.Contains(t, string(e.files["index.html"]), "The mail of bob")
		page := string(e.files["reader/lease-0000001.html"])
		for _, words := range []string{"mail:read: allow", "mail:read: require_approval", "Asked for mail:read", "elsewhere", "&lt;b&gt;For bob"} {
			require.Contains(t, page, words)
		}
		everything := rig.MustUnzip(t, e.path)
		require.True(t, strings.Contains(everything, "of bob"))
		require.False(t, strings.Contains(everything, "of carol"))
		require.Empty(t, f.export("Acme", "jsonl", "--through", "2020-12-31").names("evidence/lease", ""))
	})
}

func TestRetentionErasesLeasesThatNoHoldCovers(t *testing.T) {
	withFirm(t, func(t *testing.T, f firm) {
		work := func(who *sdk.Client, name string) spec.GrantID {
			mission := spec.Mission{Objective: "The notes of " + name, Allow: []spec.MissionRule{{Action: "notes:read", Resource: []byte(`{"id": "n1"}`)}}}
			lease := rig.MustCall(t, who, spec.StartLease, body(mission)).LeaseID
			part := rig.MustCall(t, who, spec.DelegateLease, &spec.ToLease[spec.Mission]{OfLease: spec.OfLease{Lease: lease}, Body: mission}).LeaseID
			for id, code := range map[string]spec.Code{"n1": "", "n2": spec.ApprovalPending} {
				_, _, err := who.Guard(part).Run(t.Context(), spec.GuardedCall{Action: "notes:read", Resource: fmt.Appendf(nil, `{"id": %q}`, id)},
					func(context.Context, jsontext.Value) ([]byte, error) { return nil, nil })
				require.Equal(t, code, spec.CodeOf(err))
			}
			return lease
		}
		const family = `(SELECT id FROM grants WHERE $1 IN (id, parent))`
		rows := func() (counts []int) {
			for _, table := range []string{"grants", "lease_calls", "lease_asks", "lease_facts"} {
				counts = append(counts, f.count(`SELECT count(*) FROM `+table))
			}
			return counts
		}
		receipts := func() int { return f.count(`SELECT count(*) FROM approval_receipts`) }
		held, unheld, young := work(f.bob, "bob"), work(f.carol, "carol"), work(f.carol, "carol, lately")
		rig.MustCall(t, f.bob, spec.CompleteLease, &spec.OfLease{Lease: held})
		rig.MustCall(t, f.carol, spec.CompleteLease, &spec.OfLease{Lease: unheld})
		rig.MustCall(t, f.carol, spec.CompleteLease, &spec.OfLease{Lease: young})
		hold := f.hold("Acme", "bob")
		f.MustCLI(t, "alice", "retention", "set", "30d")
		require.Equal(t, []int{6, 6, 3, 6}, rows())
		approved := receipts()

		f.MustSQL(t, fmt.Sprintf(`UPDATE grants SET created_at = created_at - %[1]d, ended_at = ended_at - %[1]d WHERE id NOT IN `, int64(40*aDay*1000))+
			strings.ReplaceAll(family, "$1", "'"+string(young)+"'"))
		rig.Eventually(t, "carol's old lease is erased", func() bool { return f.count(`SELECT count(*) FROM `+family+` f`, string(unheld)) == 0 })
		require.Equal(t, []int{4, 4, 2, 4}, rows())
		require.Equal(t, approved-1, receipts())
		require.Len(t, rig.MustCall(t, f.carol, spec.ListLeases, &spec.LeaseQuery{Ended: true}).Leases, 2)

		// Bob cannot tell that his is kept.
		require.Empty(t, rig.MustCall(t, f.bob, spec.ListLeases, &spec.LeaseQuery{Ended: true}).Leases)
		_, err := sdk.Call(t.Context(), f.bob, spec.ListGuarded, &spec.GuardQuery{OfLease: spec.OfLease{Lease: held}})
		rig.MustBeRefused(t, "a hidden lease", err, spec.NotFound, "no such lease")
		e := f.export("Acme", "jsonl")
		require.Len(t, e.names("evidence/lease", ""), 2)
		require.Contains(t, string(e.files["index.html"]), "The notes of bob")

		require.NoError(t, release(t, f.legal, hold))
		rig.Eventually(t, "bob's is erased too", func() bool { return slices.Equal(rows(), []int{2, 2, 1, 2}) })
	})
}
