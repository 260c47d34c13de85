package rules_test

import (
	"fmt"
	"testing"
	"time"

	"parley/authority/lease/rules"
	"parley/spec"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world does what the service does around the rules, in memory.
type world struct {
	t     testing.TB
	now   time.Time
	count int64
}

type line = []*rules.Lease

func (w *world) id() string {
	w.count++
	return fmt.Sprint("id", w.count)
}

func compile(text string) (*rules.Mission, error) {
	mission, err := spec.ParseMission([]byte(text))
	if err != nil {
		return nil, err
	}
	return rules.Compile(mission)
}

func mustCompile(t testing.TB, members string) *rules.Mission {
	t.Helper()
	mission, err := compile(`{"objective": "test", ` + members + `}`)
	if err != nil {
		t.Fatal(err)
	}
	return mission
}

// start starts a lease whose mission has these members, beside its objective.
func start(t testing.TB, members string) (*world, line) {
	t.Helper()
	w := &world{t: t, now: epoch}
	leases, _ := w.issue(mustCompile(t, members), nil)
	return w, leases
}

// issue returns a line even for a mission that is too wide, as if nothing had refused it.
func (w *world) issue(mission *rules.Mission, above line) (line, error) {
	var parent *rules.Lease
	if above != nil {
		parent = above[0]
	}
	state, err := rules.Limits(mission, parent, w.now)
	state.GrantID, state.CreatedAt = spec.GrantID(w.id()), w.now
	root := rules.Fact{LeaseFact: spec.LeaseFact{FactID: w.id(), Origin: spec.FromMission}}
	return append(line{{GrantState: state, Mission: mission, Calls: map[int]int64{}, Facts: []rules.Fact{root}}}, above...), err
}

func request(t testing.TB, door spec.Door, action, resource string) *rules.Request {
	t.Helper()
	r, err := rules.NewRequest(action, []byte(resource), door)
	if err != nil {
		t.Fatalf("%s: %v", resource, err)
	}
	return r
}

// call judges and charges a call. If it is allowed, finish hands in its result.
func (w *world) call(leases line, r *rules.Request) (verdict rules.Verdict, finish func(result string)) {
	if verdict = rules.Judge(leases, r, w.now); verdict.Objection != "" {
		return verdict, nil
	}
	for i, use := range verdict.Uses {
		leases[i].Uses++
		leases[i].Used.SpendMicros += use.CostMicros
		leases[i].Count(use)
	}
	statement := spec.GuardStatement{CallID: w.id(), Action: r.Action, Door: r.Door, Time: w.now}
	position := w.count
	return verdict, func(result string) {
		for i, use := range verdict.Uses {
			leases[i].Derive(use, rules.NewResult([]byte(result)).Of(statement, position), w.now, w.id)
		}
	}
}

func (w *world) approve(leases line, verdict rules.Verdict) {
	for _, addition := range verdict.Delta {
		for _, l := range leases {
			if l.GrantID != addition.LeaseID {
				continue
			}
			if _, err := l.Widen(addition, w.id(), "approval", w.now); err != nil {
				w.t.Fatal(err)
			}
		}
	}
}

const allowed spec.Objection = ""

func (w *world) expectAt(door spec.Door, leases line, action, resource string, want spec.Objection) (rules.Verdict, func(string)) {
	w.t.Helper()
	verdict, finish := w.call(leases, request(w.t, door, action, resource))
	if verdict.Objection != want {
		w.t.Errorf("%s %s by %s: got %q (%s), want %q", action, resource, door, verdict.Objection, verdict.Reason, want)
	}
	return verdict, finish
}

func (w *world) expect(leases line, action, resource string, want spec.Objection) rules.Verdict {
	w.t.Helper()
	verdict, _ := w.expectAt(spec.DoorSDK, leases, action, resource, want)
	return verdict
}

// begin makes a call that must be allowed.
func (w *world) begin(door spec.Door, leases line, action, resource string) (finish func(result string)) {
	w.t.Helper()
	if _, finish = w.expectAt(door, leases, action, resource, allowed); finish == nil {
		w.t.FailNow()
	}
	return finish
}

func (w *world) read(leases line, action, resource, result string) {
	w.t.Helper()
	w.begin(spec.DoorSDK, leases, action, resource)(result)
}
