package tasks_test

import (
	"slices"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func intending(access spec.Access, resources ...string) (terms spec.TaskTerms) {
	for _, resource := range resources {
		terms.Intents = append(terms.Intents, spec.Intent{Resource: resource, Access: access})
	}
	return terms
}

// contested returns an agent of bob's to which both alice and carol may assign, each in a DM of their own.
func (f firm) contested() member {
	worker := f.bob.newAgent()
	for _, manager := range []member{f.alice, f.carol} {
		relate(manager, f.bob, worker, spec.AssignmentScope{Resources: []string{"*"}})
	}
	return worker
}

func (m member) conflictsOf(worker member) []spec.TaskConflict {
	m.t.Helper()
	return slices.DeleteFunc(do(m, spec.ListTaskConflicts, spec.Empty{}).Conflicts, func(c spec.TaskConflict) bool { return c.Recipient != worker.address })
}

func idsOf(jobs []job) (ids []spec.TaskID) {
	for _, j := range jobs {
		ids = append(ids, j.id)
	}
	return ids
}

// partition is submitted about the first task that it names.
func (m member) partition(c spec.TaskConflict, release, reject []job) error {
	m.t.Helper()
	about := slices.Concat(release, reject)[0]
	_, err := m.send(about.room, sdk.NewSubmission(spec.TaskPartition, spec.Refs{Target: about.event},
		spec.Partition{Recipient: c.Recipient, Resource: c.Resource, Revision: c.Revision, Release: idsOf(release), Reject: idsOf(reject)}))
	return err
}

func incompatibleIntentsAllConflictInAnyOrder(f firm) {
	for _, order := range []string{"alice first", "carol first", "at once"} {
		worker := f.contested()
		f.bob.grant(worker, processes)
		reading := f.alice.assign(worker, intending(spec.ReadAccess, "price"))
		var jobs [2]job
		assigns := []func() error{
			func() (err error) {
				jobs[0], err = f.alice.offer("", spec.Assignment{TaskTerms: intending(spec.WriteAccess, "price")}, worker)
				return err
			},
			func() (err error) {
				jobs[1], err = f.carol.offer("", spec.Assignment{TaskTerms: intending(spec.AppendAccess, "price")}, worker)
				return err
			},
		}
		if order == "carol first" {
			slices.Reverse(assigns)
		}
		if order == "at once" {
			require.Equal(f, []error{nil, nil}, rig.Race(assigns...))
		} else {
			require.Equal(f, []error{nil, nil}, []error{assigns[0](), assigns[1]()})
		}
		one, other := f.alice.is(jobs[0], spec.TaskConflictPending), f.carol.is(jobs[1], spec.TaskConflictPending)
		require.Equal(f, one.UpdatedAt, other.UpdatedAt, "%s: both were held by one commit", order)
		require.NotContains(f, string(spec.MustEncode(one)), jobs[1].id, "one manager learns nothing of the other's task")
		worker.runsNothing(jobs[0])
		worker.is(reading, spec.TaskAcceptedQueued)

		f.carol.must(jobs[1], spec.TaskCancel, plain)
		worker.is(jobs[0], spec.TaskQueued)
	}
}

func onlyTheOwnerPartitionsACompleteCurrentConflict(f firm) {
	worker := f.contested()
	a, c := f.alice.assign(worker, intending(spec.WriteAccess, "price")), f.carol.assign(worker, intending(spec.AppendAccess, "price"))
	stale := f.bob.conflictsOf(worker)[0]
	later := f.carol.assign(worker, intending(spec.AppendAccess, "price"))
	conflict := f.bob.conflictsOf(worker)[0]
	require.Len(f, conflict.Incompatible, 2)
	require.Empty(f, f.alice.conflictsOf(worker))

	refused(f.T, f.bob.partition(stale, []job{a}, []job{c}), spec.StaleRevision, "has changed")
	refused(f.T, f.alice.partition(conflict, []job{a}, []job{c, later}), spec.Forbidden, "only bob@localhost")
	refused(f.T, worker.partition(conflict, []job{a}, []job{c, later}), spec.Forbidden, "")
	refused(f.T, f.bob.partition(conflict, []job{a}, []job{c}), spec.InvalidRequest, "each of the conflict's 3 tasks")
	refused(f.T, f.bob.partition(conflict, []job{a}, []job{a, c, later}), spec.InvalidRequest, "each of the conflict's 3 tasks")
	refused(f.T, f.bob.partition(conflict, []job{a, c}, []job{later}), spec.InvalidRequest, "cannot both be released")
	f.bob.cannot(a, spec.TaskAccept, plain, spec.Conflict, "conflict_pending")
	require.Equal(f, conflict.Revision, f.bob.conflictsOf(worker)[0].Revision, "the refusals changed nothing")

	require.NoError(f, f.bob.partition(conflict, []job{c, later}, []job{a}))
	f.alice.is(a, spec.TaskDeclined)
	f.carol.is(c, spec.TaskQueued)
	f.carol.is(later, spec.TaskQueued)
	require.False(f, do(worker, spec.AuthorizeTask, c.named()).Authorized, "a release is no grant")
}

func racingPartitionsAreFenced(f firm) {
	worker, otherDevice := f.contested(), f.bob.onNewDevice()
	for range 5 {
		resource := spec.RandomName()
		a, c := f.alice.assign(worker, intending(spec.WriteAccess, resource)), f.carol.assign(worker, intending(spec.WriteAccess, resource))
		conflict := f.bob.conflictsOf(worker)[0]
		outcomes := rig.Race(
			func() error { return f.bob.partition(conflict, []job{a}, []job{c}) },
			func() error { return otherDevice.partition(conflict, []job{c}, []job{a}) },
		)
		if outcomes[0] != nil {
			a, c, outcomes[0], outcomes[1] = c, a, outcomes[1], outcomes[0]
		}
		require.NoError(f, outcomes[0])
		refused(f.T, outcomes[1], spec.StaleRevision, "may have been decided")
		f.bob.is(a, spec.TaskQueued)
		f.bob.is(c, spec.TaskDeclined)
	}
}

func rejectionPropagatesBeforeRelease(f firm) {
	worker := f.contested()
	both := f.alice.assign(worker, intending(spec.WriteAccess, "price", "stock"))
	price, stock := f.carol.assign(worker, intending(spec.WriteAccess, "price")), f.carol.assign(worker, intending(spec.WriteAccess, "stock"))
	require.NoError(f, f.bob.partition(f.bob.conflictsOf(worker)[0], []job{both}, []job{price}))
	f.bob.is(both, spec.TaskConflictPending) // It is still in the other.
	require.NoError(f, f.bob.partition(f.bob.conflictsOf(worker)[0], []job{both}, []job{stock}))
	require.Equal(f, 1, count(f.bob.is(both, spec.TaskQueued), spec.TaskQueued))

	price, stock = f.carol.assign(worker, intending(spec.WriteAccess, "price")), f.carol.assign(worker, intending(spec.WriteAccess, "stock"))
	conflicts := f.bob.conflictsOf(worker)
	require.NoError(f, f.bob.partition(conflicts[0], []job{price}, []job{both}))
	f.bob.is(stock, spec.TaskQueued)
	refused(f.T, f.bob.partition(conflicts[1], []job{both}, []job{stock}), spec.StaleRevision, "no conflict")
	f.bob.is(both, spec.TaskDeclined)
}

func aConflictStopsWorkUnderWay(f firm) {
	worker := f.contested()
	f.bob.grant(worker, processes)
	running := f.alice.assign(worker, intending(spec.WriteAccess, "price"))
	worker.start(running, 1)
	rival := f.carol.assign(worker, spec.TaskTerms{Intents: []spec.Intent{{Resource: "price", Access: spec.ReadAccess, Exclusive: true}}})
	worker.cannot(running, spec.TaskEffect, effect(spec.TaskEffectPrepared), spec.Conflict, "conflict_pending")
	require.NoError(f, f.bob.partition(f.bob.conflictsOf(worker)[0], []job{running}, []job{rival}))

	worker.start(running, 2)
	worker.must(running, spec.TaskEffect, spec.TaskReport{Fence: 2, State: spec.TaskEffectPrepared})
	rival = f.carol.assign(worker, intending(spec.WriteAccess, "price"))
	f.bob.is(running, spec.TaskEffectPrepared)
	refused(f.T, f.bob.partition(f.bob.conflictsOf(worker)[0], []job{rival}, []job{running}), spec.Conflict, "may have had an effect")
	f.bob.is(rival, spec.TaskConflictPending)
	worker.must(running, spec.TaskComplete, result(2, "Done"))
	f.bob.is(rival, spec.TaskQueued)
}

func retentionEndsAConflictWhateverIsHeld(f firm) {
	worker, room := f.contested(), f.alice.found(f.bob)
	personAt(f.T, f.server, "legal").hold(room)
	f.alice.assignIn(room, spec.Assignment{TaskTerms: intending(spec.WriteAccess, "price")}, worker)
	rival := f.carol.assign(worker, intending(spec.WriteAccess, "price"))
	f.carol.is(rival, spec.TaskConflictPending)
	do(f.alice, spec.SetRoomRetention, spec.ToRoom[spec.RetentionChange]{Room: room, Body: spec.RetentionChange{Seconds: 1}})
	f.carol.awaitState(rival, spec.TaskQueued)
}
