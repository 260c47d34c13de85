package connections

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// office is a server whose providers are a mock.
type office struct {
	*rig.Server
	mock  *mockproviders.Mock
	admin *sdk.Client
}

func newOffice(t *testing.T, options rig.Options, config func(*mockproviders.Mock) string) *office {
	o := &office{mock: mockproviders.Start()}
	t.Cleanup(o.mock.Close)
	options.People, options.Config = []string{"alice"}, options.Config+config(o.mock)
	o.Server = rig.MustStart(t, options)
	o.admin = o.MustClient(t, "alice")
	return o
}

// onEachDatabase runs cases in parallel, each for a person of its own, on one server for each database.
func onEachDatabase(t *testing.T, cases map[string]func(*person)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		o := newOffice(t, rig.Options{Database: db}, (*mockproviders.Mock).Config)
		for name, test := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(o.hire(t))
			})
		}
	})
}

// bounded makes a failure of a wait that would never end.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// person has an account at the providers, which is not connected yet.
type person struct {
	*testing.T
	ctx     context.Context
	office  *office
	client  *sdk.Client
	passkey *softkey.Key
	account *mockproviders.Account
}

func (p *person) Context() context.Context { return p.ctx }

func (o *office) hire(t *testing.T) *person {
	handle := spec.RandomName()
	p := &person{T: t, ctx: bounded(t), office: o, passkey: rig.MustHire(t, o.admin, handle), account: o.mock.Account(handle + "@example.com")}
	var err error
	p.client, err = rig.Enrol(t.Context(), o.URL, p.passkey)
	require.NoError(t, err)
	p.account.AddThread("t1", `"Dana, at Customer" <dana@customer.example>`, "A demo?", "Could we talk?")
	return p
}

func body[T any](value T) *spec.WithBody[T] { return &spec.WithBody[T]{Body: value} }

func (p *person) connect(provider string, actions ...string) spec.Connection {
	p.Helper()
	connection, err := p.account.Connect(p.Context(), p.client, provider, actions...)
	require.NoError(p, err)
	return connection
}

// renew has an account consent for a connection.
func (p *person) renew(c spec.Connection, as *mockproviders.Account, actions ...string) (spec.Connection, error) {
	asked := spec.NewConnection{Provider: c.Provider, Connection: c.ID, Actions: actions}
	return p.client.ConnectAccount(p.Context(), asked, func(attempt spec.ConnectionAttempt) (string, error) { return as.Consent(p.Context(), attempt) })
}

func (p *person) connections() []spec.Connection {
	return rig.MustCall(p, p.client, spec.ListConnections, nil).Connections
}

// lease starts one whose mission has these members besides its objective.
func (p *person) lease(members string) spec.GrantID {
	p.Helper()
	mission, err := spec.ParseMission([]byte(`{"objective": "A test", ` + members + `}`))
	require.NoError(p, err)
	return rig.MustCall(p, p.client, spec.StartLease, body(mission)).LeaseID
}

func allowing(actions ...string) string {
	return `"allow": [{"action": "` + strings.Join(actions, `"}, {"action": "`) + `"}]`
}

func (p *person) call(lease spec.GrantID, call spec.BrokeredCall) (spec.Brokered, error) {
	return p.client.CallProvider(p.Context(), lease, call)
}

func (p *person) mustCall(lease spec.GrantID, call spec.BrokeredCall) *spec.Effect {
	p.Helper()
	answer, err := p.call(lease, call)
	require.NoError(p, err)
	return answer.Effect
}

func (p *person) mustRefuse(lease spec.GrantID, call spec.BrokeredCall, code spec.Code, cause string) *spec.Effect {
	p.Helper()
	answer, err := p.call(lease, call)
	rig.MustBeRefused(p, call.Action+" "+string(call.Resource), err, code, cause)
	return answer.Effect
}

// reserve makes a call, and does not wait for its effect.
func (p *person) reserve(lease spec.GrantID, call spec.BrokeredCall) string {
	p.Helper()
	in := spec.ToGuardedCall[spec.BrokeredCall]{Body: call}
	in.Lease, in.Call = lease, spec.NewCallID()
	require.NotNil(p, rig.MustCall(p, p.client, spec.BrokerCall, &in).Effect)
	return in.Call
}

func (p *person) effect(call string) spec.Effect {
	return rig.MustCall(p, p.client, spec.GetEffect, &spec.EffectWatch{OfEffect: spec.OfEffect{Call: call}})
}

func (p *person) await(call string, state spec.EffectState) (effect spec.Effect) {
	p.Helper()
	rig.Eventually(p, "the effect is "+string(state), func() bool {
		effect = p.effect(call)
		require.True(p, effect.State == state || effect.State.Underway() || effect.State == spec.EffectUnknown, "it is %s: %s", effect.State, effect.Reason)
		return effect.State == state
	})
	return effect
}

func (p *person) settle(call string, happened bool) (spec.Effect, error) {
	return sdk.Call(p.Context(), p.client, spec.AdjudicateEffect, &spec.EffectVerdict{OfEffect: spec.OfEffect{Call: call}, Body: spec.EffectFinding{Happened: happened}})
}

// writes returns the requests that could have changed something in the account.
func (p *person) writes() (writes []mockproviders.Request) {
	for _, request := range p.account.Requests() {
		if request.Method != http.MethodGet {
			writes = append(writes, request)
		}
	}
	return writes
}

// onPosts intercepts only writes and refreshes.
func onPosts(intercept mockproviders.Interceptor) mockproviders.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method == http.MethodPost {
			intercept(w, r, next)
		} else {
			next(w, r)
		}
	}
}

func answering(status int, text string) mockproviders.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.Header().Set("Location", "/user")
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	}
}

func brokered(action, resource string, args ...any) spec.BrokeredCall {
	return spec.BrokeredCall{Action: action, Resource: fmt.Appendf(nil, resource, args...)}
}

var readThread = brokered("mail:read", `{"thread": "t1"}`)

// invite takes the JSON of the field attendee, and of any that follow it.
func invite(attendee string) spec.BrokeredCall {
	return brokered("calendar:invite", `{"title": "Demo", "start": "2030-03-04T15:00:00Z", "end": "2030-03-04T15:30:00Z", "attendee": %s}`, attendee)
}

func comment(text string) spec.BrokeredCall {
	return brokered("github:issue.comment", `{"owner": "acme", "repo": "site", "number": 7, "body": %q}`, text)
}

func keyed(key string, call spec.BrokeredCall) spec.BrokeredCall {
	call.Key = key
	return call
}

const racers = 64

// race starts all its runs together, and waits for them.
func race(run func(i int)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range racers {
		group.Go(func() {
			<-start
			run(i)
		})
	}
	close(start)
	group.Wait()
}
