package rules

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"parley/spec"
)

// Fact is a fact, with what only the guard needs to know of it.
type Fact struct {
	spec.LeaseFact
	// Index is of the binding that selected it, or of the rule that it was approved for.
	Index  int       `json:"index,omitzero"`
	Source spec.Hash `json:"source,omitzero"`
	// Read is the log's position of the latest call whose result had these values.
	Read       int64     `json:"read,omitzero"`
	FreshUntil time.Time `json:"fresh_until,omitzero"`
}

// fresh returns the facts that have not aged, been replaced, or lost a parent.
func (l *Lease) fresh(now time.Time) (fresh []Fact) {
	holds := map[string]bool{}
	for _, fact := range l.Facts {
		orphaned := fact.Origin == spec.FromResult && slices.ContainsFunc(fact.Parents, func(id string) bool { return !holds[id] })
		if !fact.Stale && !orphaned && (fact.FreshUntil.IsZero() || now.Before(fact.FreshUntil)) {
			fresh, holds[fact.FactID] = append(fresh, fact), true
		}
	}
	return fresh
}

// Holds returns a test of whether the fact with an ID is in force.
func (l *Lease) Holds(now time.Time) func(id string) bool {
	holds := map[string]bool{}
	for _, fact := range l.fresh(now) {
		holds[fact.FactID] = true
	}
	return func(id string) bool { return holds[id] }
}

// feeds returns the indexes of the bindings that take facts from an action.
func (m *Mission) feeds(action string) (indexes []int) {
	for i, b := range m.bind {
		if b.source == action {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Result is what an allowed call returned.
type Result struct {
	Call spec.GuardStatement
	// Position is the call's, in the log.
	Position int64
	Digest   spec.Hash

	tree any
	err  error
}

// NewResult reads the bytes that a call returned.
func NewResult(text []byte) Result {
	tree, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")), exactName) // Only the guard reads it.
	return Result{Digest: spec.ResultDigest(text), tree: tree, err: err}
}

// Of returns the result as that of a call.
func (r Result) Of(call spec.GuardStatement, position int64) Result {
	r.Call, r.Position = call, position
	return r
}

// Derivation is what a result does to one lease.
type Derivation struct {
	// Changed is the facts to store: new, confirmed and stale ones.
	Changed []Fact
	// Notes say why a selector gave nothing.
	Notes []string
}

// Derive takes facts from a result, by the mission's selectors alone. They replace what
// an earlier reading of the same source gave, and with it all that descends from that.
func (l *Lease) Derive(use Use, result Result, now time.Time, newID func() string) (d Derivation) {
	for _, index := range l.Mission.feeds(result.Call.Action) {
		b := l.Mission.bind[index]
		values, _ := b.pointer.in(result.tree)
		fact := Fact{Index: index, Source: use.Source, Read: result.Position, LeaseFact: spec.LeaseFact{
			FactID: newID(), LeaseID: l.GrantID, Origin: spec.FromResult, Action: b.action, Values: spec.FieldValues{b.field.name: values},
			Parents: use.Facts, Time: now, CallID: result.Call.CallID, Door: result.Call.Door, Asserted: result.Call.Door.Asserted(),
			Pointer: b.pointer.name, ResultDigest: result.Digest,
		}}
		if b.maxAge > 0 {
			fact.FreshUntil = result.Call.Time.Add(b.maxAge)
		}
		why := l.learn(fact, now, &d)
		if result.err != nil {
			why = "the result is not one JSON value with distinct names"
		} else if len(values) == 0 {
			why = fmt.Sprintf("the result has no plain value there, or more than %d", maxValues)
		}
		if why != "" {
			d.Notes = append(d.Notes, fmt.Sprintf("no fact for %s of %s from %s: %s", b.field.name, b.action, b.pointer.name, why))
		}
	}
	return d
}

// learn adds a fact, or says why not. One without values is kept too, so that a slower, older reading cannot undo it.
func (l *Lease) learn(fact Fact, now time.Time, d *Derivation) (why string) {
	// What a caller asserts never displaces what a proxy or the broker saw.
	rival := func(old Fact) bool {
		return old.Origin == spec.FromResult && old.Index == fact.Index && old.Source == fact.Source && (old.Asserted || !fact.Asserted)
	}
	holds := l.Holds(now)
	if slices.ContainsFunc(fact.Parents, func(id string) bool { return !holds(id) }) {
		return "a fact that the call rested on has gone stale"
	}
	name := l.Mission.bind[fact.Index].field.name
	for i, old := range l.Facts {
		switch peer := rival(old) && old.Asserted == fact.Asserted; {
		case peer && old.Read > fact.Read:
			return "the source has been read again since"
		case peer && slices.Equal(old.Values[name], fact.Values[name]) && slices.Equal(old.Parents, fact.Parents):
			l.Facts[i].Read, l.Facts[i].FreshUntil = fact.Read, fact.FreshUntil
			d.Changed = append(d.Changed, l.Facts[i])
			return ""
		}
	}
	gone, kept := map[string]bool{}, []Fact{}
	for _, old := range l.Facts {
		if old.Stale = rival(old) || slices.ContainsFunc(old.Parents, func(id string) bool { return gone[id] }); old.Stale {
			gone[old.FactID], d.Changed = true, append(d.Changed, old)
		} else {
			kept = append(kept, old)
		}
	}
	if l.Facts = kept; slices.ContainsFunc(fact.Parents, func(id string) bool { return gone[id] }) {
		return "the result replaces the fact that the call rested on"
	} else if !l.add(fact) {
		return full
	}
	d.Changed = append(d.Changed, fact)
	return ""
}

var full = fmt.Sprintf("a lease holds at most %d facts, with %d KiB of values", spec.MaxLeaseFacts, spec.MaxLeaseFactBytes>>10)

func (l *Lease) add(fact Fact) bool {
	facts, size := append(slices.Clip(l.Facts), fact), 0
	for _, f := range facts {
		for _, values := range f.Values {
			for _, value := range values {
				size += len(value)
			}
		}
	}
	if len(facts) > spec.MaxLeaseFacts || size > spec.MaxLeaseFactBytes {
		return false
	}
	l.Facts = facts
	return true
}

// Widen adds what a person has approved. It is the only way in which a rule comes to reach more than its mission said.
func (l *Lease) Widen(addition spec.LeaseAddition, id, approval string, now time.Time) (Fact, error) {
	fact := Fact{Index: addition.Rule, LeaseFact: spec.LeaseFact{
		FactID: id, LeaseID: l.GrantID, Origin: spec.FromApproval, Action: l.Mission.allow[addition.Rule].action,
		Values: addition.Values, Parents: []string{l.Facts[0].FactID}, Time: now, Approval: approval,
	}}
	if !l.add(fact) {
		return fact, spec.Errorf(spec.TooLarge, "%s", full)
	}
	return fact, nil
}
