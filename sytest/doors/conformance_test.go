package doors_test

import (
	"cmp"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestInvariant01TheMissionIsTheCeiling(t *testing.T) { conform(t, "ceiling") }
func TestInvariant02NoEffectComesBeforeItsAuthorization(t *testing.T) {
	conform(t, "authorization-first")
}
func TestInvariant03TheJudgedRequestIsTheOneThatRuns(t *testing.T) { conform(t, "same-request") }
func TestInvariant04FactsStayInTheirLease(t *testing.T)            { conform(t, "same-lease") }
func TestInvariant05FactsDescendFromAuthority(t *testing.T)        { conform(t, "parents") }
func TestInvariant06NoResourceIsAddedSilently(t *testing.T)        { conform(t, "no-expansion") }
func TestInvariant07CompletionRemovesAuthority(t *testing.T)       { conform(t, "completion") }
func TestInvariant08DelegationOnlyShrinks(t *testing.T)            { conform(t, "delegation") }
func TestInvariant09RevocationStopsLaterCalls(t *testing.T)        { conform(t, "revocation") }
func TestInvariant10RetriesDoubleNoEffect(t *testing.T)            { conform(t, "retries") }

// vector is a story that must end alike through every door.
type vector struct {
	Name  string `json:"name"`
	Steps []step `json:"steps"`
}

type step struct {
	Do      string        `json:"do"`    // by default, a call
	Lease   string        `json:"lease"` // any name; by default "main"
	Parent  string        `json:"parent"`
	Mission *spec.Mission `json:"mission"` // by default, the one in mission.json

	Action     string         `json:"action"`
	Resource   jsontext.Value `json:"resource"`
	Key        string         `json:"key"`
	Result     jsontext.Value `json:"result"`
	LoseAnswer bool           `json:"lose_answer"`

	// Want is "allow", an objection, or "refused" for what must not get as far as a decision.
	Want    string           `json:"want"`
	Delta   spec.FieldValues `json:"delta"`
	RestsOn []string         `json:"rests_on"` // the actions of the calls in its trace
}

func mustRead[T any](t *testing.T, name string) (value T) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	// A resource is passed on as it is written, whatever is wrong with it.
	require.NoError(t, json.Unmarshal(text, &value, json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true)))
	return value
}

func conform(t *testing.T, invariant string) {
	w, vectors := theWorld(t), mustRead[[]vector](t, "vectors/"+invariant)
	for _, door := range allDoors {
		t.Run(string(door), func(t *testing.T) {
			t.Parallel()
			for _, v := range vectors {
				t.Run(v.Name, func(t *testing.T) {
					story := w.newStory(t, door)
					for _, s := range v.Steps {
						story.take(s)
					}
					story.settle()
				})
			}
		})
	}
}

// story is one vector on its way through one door.
type story struct {
	*world
	t       *testing.T
	door    spec.Door
	leases  map[string]spec.GrantID
	callers map[string]caller
	lastAsk spec.OfLeaseAsk
}

func (w *world) newStory(t *testing.T, door spec.Door) *story {
	return &story{world: w, t: t, door: door, leases: map[string]spec.GrantID{}, callers: map[string]caller{}}
}

func (y *story) take(s step) {
	t, ctx, name := y.t, y.t.Context(), cmp.Or(s.Lease, "main")
	lease, mission := spec.OfLease{Lease: y.leases[name]}, *cmp.Or(s.Mission, mustRead[*spec.Mission](t, "mission"))
	mission.Objective += " " + spec.RandomName() // Equal requests at once would share one approval.
	var started spec.Lease
	var err error
	switch s.Do {
	case "":
		y.call(s, lease, y.callers[name])
		return
	case "start":
		started, err = sdk.Call(ctx, y.person, spec.StartLease, &spec.WithBody[spec.Mission]{Body: mission})
	case "delegate":
		started, err = sdk.Call(ctx, y.person, spec.DelegateLease, &spec.ToLease[spec.Mission]{OfLease: spec.OfLease{Lease: y.leases[s.Parent]}, Body: mission})
	case "approve":
		_, err = sdk.Call(ctx, y.person, spec.ApproveLeaseAsk, &y.lastAsk)
	case "decline":
		_, err = sdk.Call(ctx, y.person, spec.DeclineLeaseAsk, &y.lastAsk)
	case "complete":
		_, err = sdk.Call(ctx, y.person, spec.CompleteLease, &lease)
	case "revoke":
		_, err = sdk.Call(ctx, y.person, spec.RevokeLease, &lease)
	default:
		t.Fatalf("%q is not a step", s.Do)
	}
	if s.Want == "refused" && (spec.CodeOf(err) == "" || spec.CodeOf(err) == spec.Internal) || s.Want != "refused" && err != nil {
		t.Fatalf("%s %s: got %v, want %q", s.Do, name, err, s.Want)
	}
	if started.LeaseID != "" {
		y.leases[name], y.callers[name] = started.LeaseID, y.open(t, y.door, started.LeaseID)
	}
}

func (y *story) call(s step, lease spec.OfLease, call caller) {
	t, behind := y.t, y.services[y.door]
	behind.result.Store(new([]byte(cmp.Or(string(s.Result), "{}"))))
	behind.losesAnswer.Store(s.LoseAnswer)
	record := call(spec.GuardedCall{Action: s.Action, Resource: s.Resource, Key: s.Key})
	behind.losesAnswer.Store(false)

	canonical, _ := spec.CanonicalResource(s.Resource)
	var want []string
	if s.Want == "allow" {
		want = []string{s.Action + " " + string(canonical)}
	}
	got, effects := cmp.Or(string(record.Objection), string(record.Ruling), "refused"), behind.effects.drain()
	if got != s.Want || !slices.Equal(effects, want) {
		t.Fatalf("%s %s: got %s (%s) and the effects %q, want %s", s.Action, s.Resource, got, record.Reason, effects, s.Want)
	}
	if record.AskID != "" {
		y.lastAsk = spec.OfLeaseAsk{OfLease: lease, Ask: record.AskID}
	}
	if s.Delta != nil {
		delta := rig.MustCall(t, y.person, spec.GetLeaseAsk, &y.lastAsk).Delta
		if len(delta) != 1 || !equalJSON(delta[0].Values, s.Delta) {
			t.Errorf("%s %s asks for %v, want %v", s.Action, s.Resource, delta, s.Delta)
		}
	}
	if got != "refused" {
		y.checkEvidence(s, rig.MustCall(t, y.person, spec.TraceGuarded, &spec.OfGuardedCall{OfLease: lease, Call: record.CallID}))
	}
}

// settle adjudicates the brokered calls whose answers were lost, or they would bar their like from later stories.
func (y *story) settle() {
	if y.door != spec.DoorBroker {
		return
	}
	for _, effect := range rig.MustCall(y.t, y.person, spec.ListEffects, &spec.EffectQuery{Unknown: true}).Effects {
		rig.MustCall(y.t, y.person, spec.AdjudicateEffect, &spec.EffectVerdict{OfEffect: spec.OfEffect{Call: effect.CallID}, Body: spec.EffectFinding{Happened: true}})
	}
}

func equalJSON(a, b any) bool {
	first, _ := json.Marshal(a, json.Deterministic(true))
	second, _ := json.Marshal(b, json.Deterministic(true))
	return string(first) == string(second)
}

// checkEvidence holds what the server keeps of a call to what was asked.
func (y *story) checkEvidence(s step, trace spec.LeaseTrace) {
	t, kept, keys := y.t, trace.Calls[0], y.person.Identity().Keys
	statement, err := kept.Receipt.Verify(keys)
	require.NoError(t, err)
	var asked, judged map[string]jsontext.Value
	canonical, _ := spec.CanonicalResource(s.Resource)
	require.NoError(t, cmp.Or(json.Unmarshal(canonical, &asked), json.Unmarshal(kept.Resource, &judged)))
	if y.door == spec.DoorBroker {
		delete(judged, spec.AccountField)
	}
	if statement.Door != y.door || statement.RequestHash != spec.RequestHash(s.Action, kept.Resource) || !equalJSON(asked, judged) {
		t.Errorf("the receipt for %s %s is %+v, of %s", s.Action, s.Resource, statement, kept.Resource)
	}
	if s.LoseAnswer && kept.Outcome != spec.ToolUnknown {
		t.Errorf("the outcome of a call whose answer was lost is %q", kept.Outcome)
	}
	if s.Want != "allow" {
		return
	}
	var sources []string
	for _, source := range trace.Calls[1:] {
		sources = append(sources, source.Action)
	}
	if s.RestsOn != nil && !slices.Equal(sources, s.RestsOn) || len(trace.Approvals) == 0 {
		t.Errorf("%s rests on %q and %d approvals, want %q", s.Action, sources, len(trace.Approvals), s.RestsOn)
	}
	for _, approval := range trace.Approvals {
		_, err := approval.Receipt.Verify(keys, approval.Transaction)
		require.NoError(t, err)
	}
	for _, fact := range trace.Facts {
		if fact.Origin == spec.FromResult && len(fact.Parents) == 0 {
			t.Errorf("a fact descends from nothing: %+v", fact)
		}
	}
}

func TestCallerAssertedFactsBindNoProxiedOrBrokeredCall(t *testing.T) {
	w := theWorld(t)
	for _, reader := range allDoors {
		lease := spec.OfLease{Lease: rig.MustCall(t, w.person, spec.StartLease, &spec.WithBody[spec.Mission]{Body: mustRead[spec.Mission](t, "mission")}).LeaseID}
		through := func(door spec.Door, action, resource, result, want string) {
			s := step{Action: action, Resource: jsontext.Value(resource), Result: jsontext.Value(result), Want: want}
			w.newStory(t, door).call(s, lease, w.open(t, door, lease.Lease))
		}
		through(reader, "mail:read", `{"thread": "t1"}`, `{"from": "dana@example.com"}`, "allow")
		for _, inviter := range allDoors {
			want := "allow"
			if reader.Asserted() && !inviter.Asserted() {
				want = string(spec.FactUnresolved)
			}
			through(inviter, "calendar:invite", `{"attendee": "dana@example.com"}`, "", want)
		}
		if !reader.Asserted() { // Nor can a caller's word replace what the proxy or the broker saw.
			through(spec.DoorSDK, "mail:read", `{"thread": "t1"}`, `{"from": "eve@example.net"}`, "allow")
			through(reader, "calendar:invite", `{"attendee": "eve@example.net"}`, "", string(spec.OtherResource))
			through(reader, "calendar:invite", `{"attendee": "dana@example.com"}`, "", "allow")
		}
	}
}
