package delivery_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/mailbox/tasks/delivery"
	"parley/spec"
)

const seeds, movesPerSeed = 1000, 100

// history is one task, as a room's owner would sequence it.
type history struct {
	*rand.Rand
	now   time.Time
	facts []spec.TaskFact
	task  delivery.Task
	model model
	log   []string
	// habits are what the parties mostly do, once work has begun.
	habits []move
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (h *history) branch() *delivery.Branch { return h.task.Branch(agent) }

func (h *history) assert(f spec.TaskFact) error {
	f.Recipient, f.Seq, f.Time, f.OwnerEpoch = agent, int64(len(h.facts)+1), h.now, 1
	f.EventID, f.Evidence = spec.EventID(fmt.Sprint("fact ", f.Seq)), spec.EventID(fmt.Sprint("evidence ", f.Seq))
	err := h.task.Admit(f)
	if err == nil {
		h.facts = append(h.facts, f)
	}
	return err
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(2e9, 0)}
	h.habits = pick(h.Rand, nil, nil,
		[]move{{by: assigner, what: spec.TaskCancel}, {by: agent, what: spec.TaskComplete}},
		[]move{{by: agent, what: spec.TaskStart}, {by: agent, what: spec.TaskFail}})
	h.model = model{state: spec.TaskPendingHuman, deadline: h.now.Add(time.Duration(5+h.IntN(60)) * time.Minute)}
	offer := spec.TaskOffer{Assigner: assigner, Direction: pick(h.Rand, spec.Downward, spec.Sideways), TaskTerms: spec.TaskTerms{Deadline: h.model.deadline}}
	require.NoError(t, h.assert(spec.TaskFact{State: spec.TaskSubmitted, By: assigner, Offer: &offer}))
	if err := h.assert(spec.TaskFact{State: spec.TaskAcceptedQueued}); offer.Direction == spec.Downward {
		require.NoError(t, err)
		h.model.state, h.model.byEdge = spec.TaskAcceptedQueued, true
	} else {
		require.Error(t, err, "only an edge queues a task")
		require.NoError(t, h.assert(spec.TaskFact{State: spec.TaskPendingHuman}))
	}
	return h
}

// randomMove favours what gets a task somewhere, so that histories reach the far states.
func (h *history) randomMove() move {
	fence := h.branch().Lease.Fence
	mv := pick(h.Rand,
		move{by: owner, what: spec.TaskAccept}, move{by: agent, what: spec.TaskCustody}, move{by: agent, what: release},
		move{by: agent, what: spec.TaskStart}, move{by: agent, what: spec.TaskStart}, move{by: agent, what: spec.TaskProgress},
		move{by: agent, what: spec.TaskAsk}, move{by: assigner, what: spec.TaskReply}, move{by: pick(h.Rand, owner, assigner), what: spec.TaskResolve},
		move{by: agent, what: spec.TaskEffect}, move{by: agent, what: spec.TaskFail},
		pick(h.Rand,
			move{by: agent, what: spec.TaskComplete}, move{by: agent, what: spec.TaskComplete}, move{by: agent, what: spec.TaskProgress},
			pick(h.Rand, move{by: assigner, what: spec.TaskCancel}, move{by: assigner, what: spec.TaskCancel}, move{by: owner, what: spec.TaskDecline})),
	)
	if h.habits != nil && fence > 0 && h.IntN(4) > 0 {
		mv = pick(h.Rand, h.habits...)
	}
	if h.IntN(8) == 0 && mv.what != release {
		mv.by = pick(h.Rand, assigner, owner, agent, stranger)
	}
	if mv.what == spec.TaskStart {
		fence++
	}
	if delivery.Fenced(mv.what) {
		mv.Fence = max(1, fence+pick[int64](h.Rand, 0, 0, 0, 0, 0, 0, -1, 1))
	}
	mv.Retryable, mv.State = h.IntN(6) > 0, pick(h.Rand, spec.TaskEffectPrepared, spec.TaskReconciling)
	if mv.what == spec.TaskResolve {
		mv.State = pick(h.Rand, spec.TaskQueued, spec.TaskQueued, spec.TaskFailedTerminal, spec.TaskCompleted)
	}
	return mv
}

func (h *history) settle(t *testing.T) {
	for fact, owed := h.branch().Owed(h.now); owed; fact, owed = h.branch().Owed(h.now) {
		require.NoError(t, h.assert(fact))
	}
	h.model.pass(h.now)
	if got, want := h.branch().State(), h.model.shown(); got != want {
		t.Fatalf("the task is %s, and the model %s, after %q", got, want, h.log)
	}
}

// advance lets time pass, then tries one move on the rules and on the model.
func (h *history) advance(t *testing.T) {
	h.now = h.now.Add(pick(h.Rand, 0, 0, time.Second, 10*time.Second, pick(h.Rand, time.Second, 20*time.Second, time.Minute, spec.DefaultTaskLease)))
	h.settle(t)
	mv, before := h.randomMove(), *h.branch()
	fact, err := spec.TaskFact{State: spec.TaskReleased, Device: string(agent)}, error(nil)
	if mv.what != release {
		fact, err = before.Claim(mv.what, &mv.TaskReport, spec.TaskFact{By: mv.by, Device: string(mv.by), Time: h.now})
	} else if before.Receipt != "" {
		return
	}
	if err == nil {
		err = h.assert(fact)
	}
	h.log = append(h.log, fmt.Sprintf("%s: %s %s %d %s %t: %v", before.State(), mv.by, mv.what, mv.Fence, mv.State, mv.Retryable, err))
	if allowed := h.model.try(mv, h.now); allowed != (err == nil) {
		t.Fatalf("the model says %t to the last of %q", allowed, h.log)
	} else if !allowed {
		require.True(t, reflect.DeepEqual(&before, h.branch()), "a refusal changed something")
	} else if mv.what != release {
		require.True(t, delivery.Proves(mv.what, fact), "a copy would not count %+v", fact)
	}
	h.settle(t)
}

// eachHistory gives histories of every length, in which the rules and the model have agreed at each move.
func eachHistory(t *testing.T, check func(*history)) {
	t.Parallel()
	for seed := range uint64(seeds) {
		h := newHistory(t, seed)
		for range 1 + h.IntN(movesPerSeed) {
			h.advance(t)
		}
		check(h)
	}
}

func TestTheRulesAgreeWithTheModel(t *testing.T) {
	reached := map[spec.TaskState]bool{}
	eachHistory(t, func(h *history) { reached[h.branch().State()] = true })
	for _, state := range []spec.TaskState{
		spec.TaskCompleted, spec.TaskTooLate, spec.TaskCanceled, spec.TaskExpired, spec.TaskDeclined, spec.TaskFailedTerminal, spec.TaskQuarantined,
		spec.TaskDeadLettered, spec.TaskEffectUnknown, spec.TaskReconciling, spec.TaskInputRequired, spec.TaskCancelRequested, spec.TaskRetryScheduled,
	} {
		require.True(t, reached[state], "no history ends %s", state)
	}
}

// forge tries every state as a fact by each of some actors, as a dishonest room's owner could, and keeps what is admitted.
func (h *history) forge(actors []spec.Address, admitted func(before delivery.Branch, fact spec.TaskFact)) {
	states := spec.TaskStateNames()
	for range 60 {
		before := *h.branch()
		fact := spec.TaskFact{
			State: pick(h.Rand, states...), By: pick(h.Rand, actors...), Device: string(agent), Fence: pick(h.Rand, 0, before.Lease.Fence, before.Lease.Fence+1),
		}
		if h.assert(fact) == nil {
			admitted(before, fact)
		}
	}
}

func TestNoCompletionWithoutItsOwnersEvidence(t *testing.T) {
	completions := 0
	eachHistory(t, func(h *history) {
		check := func(delivery.Branch, spec.TaskFact) {
			b := h.branch()
			if state := b.State(); state != spec.TaskCompleted && state != spec.TaskTooLate {
				return
			}
			completions++
			i := slices.IndexFunc(h.facts, func(f spec.TaskFact) bool { return f.Evidence == b.Result })
			require.GreaterOrEqual(t, i, 0)
			require.Equal(t, []any{agent, b.Lease.Fence}, []any{h.facts[i].By, h.facts[i].Fence})
			require.True(t, slices.ContainsFunc(h.facts[:i], func(f spec.TaskFact) bool { return f.State == spec.TaskReleased }))
		}
		check(delivery.Branch{}, spec.TaskFact{})
		h.forge([]spec.Address{"", assigner, owner, stranger}, check)
	})
	require.Greater(t, completions, 50)
}

func TestNoReopeningAfterExpiry(t *testing.T) {
	expiries := 0
	eachHistory(t, func(h *history) {
		unsafe := h.branch().Irreversible()
		h.now = h.now.Add(24 * time.Hour)
		if h.settle(t); h.branch().State() != spec.TaskExpired {
			return
		}
		expiries++
		require.False(t, unsafe, "expiry overwrote an effect")
		h.forge([]spec.Address{"", assigner, owner, agent}, func(_ delivery.Branch, fact spec.TaskFact) {
			require.Equal(t, spec.TaskExpired, h.branch().State(), "after %+v", fact)
		})
	})
	require.Greater(t, expiries, 50)
}

func TestAnUnknownEffectStartsNoAttempt(t *testing.T) {
	admitted := 0
	eachHistory(t, func(h *history) {
		h.forge([]spec.Address{"", assigner, agent}, func(before delivery.Branch, fact spec.TaskFact) {
			if after := h.branch(); before.Irreversible() && before.State() != spec.TaskReconciling {
				admitted++
				require.False(t, after.Workable() || after.State() == spec.TaskCanceled || after.Lease.Fence != before.Lease.Fence, "%s, then %+v", before.State(), fact)
			}
		})
	})
	require.Positive(t, admitted)
}

func TestAnEdgeGivesItsHolderNothingButTheQueue(t *testing.T) {
	eachHistory(t, func(h *history) {
		require.Subset(t, []spec.EventType{spec.TaskCancel, spec.TaskReply, spec.TaskResolve}, h.branch().Actions(spec.TaskFact{By: assigner, Time: h.now}))
		h.forge([]spec.Address{assigner}, func(before delivery.Branch, _ spec.TaskFact) {
			after := h.branch()
			require.Equal(t, []any{before.Custody, before.Receipt, before.Lease.Fence, before.AcceptedAt}, []any{after.Custody, after.Receipt, after.Lease.Fence, after.AcceptedAt})
		})
	})
}

func TestTheProjectionIgnoresArrivalOrderAndRepeats(t *testing.T) {
	eachHistory(t, func(h *history) {
		arrived := slices.Concat(h.facts, h.facts[h.IntN(len(h.facts)):])
		h.Shuffle(len(arrived), func(i, j int) { arrived[i], arrived[j] = arrived[j], arrived[i] })
		require.Equal(t, h.task, delivery.Project(arrived))
	})
}

func TestEachBranchExpiresByItsOwnDelivery(t *testing.T) {
	now := time.Unix(2e9, 0)
	offer := spec.TaskOffer{Assigner: assigner, TaskTerms: spec.TaskTerms{DeliverBy: now.Add(time.Minute), Deadline: now.Add(time.Hour)}}
	task := delivery.Project([]spec.TaskFact{
		{Seq: 1, Recipient: owner, State: spec.TaskSubmitted, By: assigner, Offer: &offer},
		{Seq: 2, Recipient: stranger, State: spec.TaskSubmitted, By: assigner, Offer: &offer},
		{Seq: 3, Recipient: owner, State: spec.TaskPresented, By: owner, EventID: "the receipt"},
	})
	expired := func(at time.Time) (recipients []spec.Address) {
		for i := range task {
			if fact, _ := task[i].Owed(at); fact.State == spec.TaskExpired {
				recipients = append(recipients, fact.Recipient)
			}
		}
		return recipients
	}
	require.Empty(t, expired(offer.DeliverBy.Add(-time.Millisecond)))
	require.Equal(t, []spec.Address{stranger}, expired(offer.DeliverBy))
	require.Equal(t, []spec.Address{owner, stranger}, expired(offer.Deadline))
}
