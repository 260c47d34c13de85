package connections

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

const externalWorker = "external_roles = ['effect-worker']\n"

// The test plays the worker, and so decides what happens between a reservation and its job.
func TestOnlyWhatIsStillAllowedIsDispatched(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		o := newOffice(t, rig.Options{Database: db, Config: externalWorker}, (*mockproviders.Mock).Config)
		worker, _ := rig.MustWorkload(t, o.admin, spec.RoleEffectWorker, sdk.Options{})
		p, leaver := o.hire(t), o.hire(t)
		p.connect("github", "github:issue.comment")
		leaver.connect("github", "github:issue.comment")
		gmail, allowed := p.connect("gmail"), allowing("github:issue.comment", "mail:read")
		revoked, kept := p.lease(allowed), p.lease(allowed)
		leaver.reserve(leaver.lease(allowed), comment("Offboarded"))
		canceled := []string{p.reserve(revoked, comment("Revoked")), p.reserve(kept, readThread)}
		rig.MustCall(t, p.client, spec.RevokeLease, &spec.OfLease{Lease: revoked})
		rig.MustCall(t, p.client, spec.Disconnect, &spec.ByID{ID: string(gmail.ID)})
		rig.MustCall(t, o.admin, spec.Offboard, &spec.OfPerson{Person: string(leaver.client.Identity().Person)})
		call := p.reserve(kept, comment("Kept"))

		job := rig.MustCall(t, worker, spec.ClaimEffect, nil).Job
		require.JSONEq(t, `{"body": "Kept"}`, string(job.Request.Body))
		for _, call := range canceled {
			assert.Equal(t, spec.EffectCanceled, p.effect(call).State)
		}
		given := string(spec.MustEncode(job))
		assert.Contains(t, given, "mock-access")
		assert.NotContains(t, given, "mock-refresh")
		assert.NotContains(t, given, mockproviders.ClientSecret)

		// A person's verdict gives way to the provider's own answer, however late.
		report := func(r spec.EffectReport) error {
			_, err := sdk.Call(t.Context(), worker, spec.ReportEffect, body(r))
			return err
		}
		rig.MustBeRefused(t, "a forged ticket", report(spec.EffectReport{Ticket: call, Status: 201}), spec.NotFound, "ticket")
		require.NoError(t, report(spec.EffectReport{Ticket: job.Ticket}))
		_, err := p.settle(call, false)
		require.NoError(t, err)
		require.NoError(t, report(spec.EffectReport{Ticket: job.Ticket, Status: 201, Body: []byte(`{"id": 1}`)}))
		require.NoError(t, report(spec.EffectReport{Ticket: job.Ticket, Status: 404}))
		effect := p.effect(call)
		assert.Equal(t, []any{spec.EffectCompleted, "late_answer", `{"id":1}`}, []any{effect.State, effect.SettledBy, string(effect.Result)})

		expiring := p.reserve(kept, comment("Nobody takes this"))
		o.MustSQL(t, `UPDATE effects SET due_at = 1`)
		p.await(expiring, spec.EffectExpired)
		rig.Eventually(t, "the old result is erased", func() bool { return p.effect(call).Result == nil })
		assert.Equal(t, spec.Effect{}.Resource, p.effect(call).Resource)
		assert.Equal(t, spec.EffectCompleted, p.effect(call).State)
	})
}

// Two servers share a database, each with a worker of its own, and the callers use both.
func TestReplicasNeitherDoubleAnEffectNorReuseARefreshToken(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{Database: rig.Postgres}, (*mockproviders.Mock).Config)
	replica, p := o.MustReplicate(t), o.hire(t)
	p.connect("github", "github:issue.comment")
	lease := p.lease(allowing("github:issue.comment"))
	clients := []*sdk.Client{p.client, p.client.With(sdk.Options{HTTP: &http.Client{Transport: replica.Transport()}})}
	const distinct = 8
	p.account.ExpireTokens()
	race(func(i int) {
		text := fmt.Sprint(i / distinct)
		_, err := clients[i%2].CallProvider(p.Context(), lease, keyed(text, comment(text)))
		assert.NoError(t, err)
	})
	assert.Len(t, p.account.Comments(), distinct)
	assert.Equal(t, 1, p.account.Refreshes())
}

// hold stops requests, before or after they take effect, until their sender goes away.
func hold(afterEffect bool, arrived *atomic.Int64) mockproviders.Interceptor {
	return onPosts(func(_ http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if afterEffect {
			next(httptest.NewRecorder(), r)
		}
		_, _ = io.Copy(io.Discard, r.Body) // Only then does net/http notice that the sender has gone.
		arrived.Add(1)
		<-r.Context().Done()
	})
}

func TestACrashNeverRepeatsAWriteOrMisusesAToken(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		// The timeout is what the restarted server waits out.
		github := rig.Run(t, rig.Command(t.Context(), "provider", "template", "github")).Stdout
		files := map[string]string{"github.toml": "timeout = '5s'\n" + github}
		o := newOffice(t, rig.Options{Database: db, Files: files}, func(m *mockproviders.Mock) string { return m.Provider("github", "github.toml") })
		writer, unspent, rotated := o.hire(t), o.hire(t), o.hire(t)
		leases, calls, arrived := map[*person]spec.GrantID{}, map[*person]string{}, new(atomic.Int64)
		for _, p := range []*person{writer, unspent, rotated} {
			p.connect("github", "github:issue.comment")
			leases[p] = p.lease(allowing("github:issue.comment"))
		}
		writer.account.Intercept(hold(true, arrived))
		for _, p := range []*person{unspent, rotated} {
			p.account.ExpireTokens()
			p.account.Intercept(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if strings.HasPrefix(r.URL.Path, "/login/") {
					hold(p == rotated, arrived)(w, r, next)
				} else {
					next(w, r)
				}
			})
		}
		for p, lease := range leases {
			calls[p] = p.reserve(lease, comment("Crash"))
		}
		rig.Eventually(t, "the provider holds a request of each", func() bool { return arrived.Load() == 3 })
		o.Kill()
		for p := range leases {
			p.account.Intercept(nil)
		}
		o.MustRestart(t)

		writer.await(calls[writer], spec.EffectUnknown)
		writer.mustRefuse(leases[writer], comment("Crash"), spec.OutcomeUnknown, calls[writer])
		assert.Len(t, writer.writes(), 1)

		// A refresh token that the provider never saw is still good, and the call that waited for it goes out.
		for _, p := range []*person{unspent, rotated} {
			_, err := p.client.AwaitEffect(p.Context(), calls[p])
			require.NoError(t, err)
		}
		unspent.mustCall(leases[unspent], comment("After"))
		assert.Equal(t, 1, unspent.account.Refreshes())

		// One whose successor died with the server is not. The connection says so, and one consent mends it.
		_, err := rotated.call(leases[rotated], comment("After"))
		require.ErrorContains(t, err, "connection renew")
		require.Empty(t, rotated.account.Comments())
		_, err = rotated.renew(rotated.connections()[0], rotated.account)
		require.NoError(t, err)
		rotated.mustCall(leases[rotated], comment("After"))
	})
}

func TestAWorkerOnAnotherHostAndAProviderOutOfReach(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{Config: externalWorker + "policy_files = ['work.cedar']\n", Files: map[string]string{
		"work.cedar": `@id("work-only") @reason("Only work accounts.") forbid (principal, action == Action::"lease.call", resource) when { context.account like "github/home-*" };`,
	}}, (*mockproviders.Mock).Config)
	rig.MustRunRole(t, "gateway", "effects", "--credential", rig.MustCredential(t, o.admin, spec.RoleEffectWorker))

	p, home := o.hire(t), o.hire(t)
	p.connect("github", "github:issue.comment")
	lease := p.lease(allowing("github:issue.comment"))
	p.mustCall(lease, comment("From elsewhere"))
	assert.NotContains(t, o.Log(), `"role":"effect-worker"`)

	home.account = o.mock.Account("home-account")
	home.connect("github", "github:issue.comment")
	home.mustRefuse(home.lease(allowing("github:issue.comment")), comment("At home"), spec.Forbidden, "Only work accounts")

	// The mock is on loopback, which the server may no longer reach. What was surely not sent is not in doubt.
	settings := filepath.Join(o.DataDir, "parley.toml")
	text, err := os.ReadFile(settings)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(settings, append([]byte("reach_private = []\n"), text...), 0o600))
	o.MustRestart(t)
	assert.Equal(t, spec.EffectRetryable, p.mustRefuse(lease, comment("Out of reach"), spec.ProviderFailed, "not an allowed destination").State)
	assert.Len(t, p.writes(), 1)
}

func TestTheWorkerStartsWhenFirstNeeded(t *testing.T) {
	t.Parallel()
	o := newOffice(t, rig.Options{}, (*mockproviders.Mock).Config)
	p := o.hire(t)
	p.connect("github", "github:issue.comment")
	lease := p.lease(allowing("github:issue.comment"))
	p.mustRefuse(lease, readThread, spec.Forbidden, "")
	require.Empty(t, rig.MustCall(t, o.admin, spec.ListWorkloads, nil).Workloads)

	// Its death with a write in hand leaves that unknown, and the next call has a new worker.
	arrived := new(atomic.Int64)
	p.account.Intercept(hold(true, arrived))
	call := p.reserve(lease, comment("In hand"))
	rig.Eventually(t, "the provider holds it", func() bool { return arrived.Load() == 1 })
	p.account.Intercept(nil)
	require.NoError(t, syscall.Kill(o.MustAwaitRole(t, spec.RoleEffectWorker, 1), syscall.SIGKILL))
	o.MustAwaitRole(t, spec.RoleEffectWorker, 2)
	p.mustCall(lease, comment("Next"))
	o.MustSQL(t, `UPDATE effects SET due_at = 1 WHERE state = 'processing'`)
	p.await(call, spec.EffectUnknown)
	assert.Len(t, p.writes(), 2)
}
