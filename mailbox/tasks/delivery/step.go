package delivery

import (
	"cmp"
	"slices"
	"time"

	"parley/spec"
)

// Step returns the branch after a fact, or why that fact cannot be asserted: by that actor, in that state, at that time.
func (b *Branch) Step(f spec.TaskFact) (Branch, error) {
	next := *b
	if err := next.take(f); err != nil {
		return *b, err
	}
	if next.end != "" {
		next.Lease.Held, next.Lease.Lost, next.effect = false, false, ""
	}
	if next.Facts++; next.State() != b.State() {
		next.Revision = f.Seq
	}
	if next.Facts > spec.MaxTaskFacts && f.By != "" && next.end == "" && f.State != spec.TaskCancelRequested {
		return *b, spec.Errorf(spec.TooLarge, "the task has %d facts, and can now only be ended", spec.MaxTaskFacts)
	}
	return next, nil
}

func (b *Branch) take(f spec.TaskFact) error {
	switch {
	case f.State == spec.TaskSubmitted:
		return spec.Errorf(spec.Conflict, "%s has had this task already", b.Recipient)
	case f.By == "":
		return b.byDomain(f)
	case f.State == spec.TaskPresented:
		return b.present(f)
	case f.Fence != 0:
		return b.byWorker(f)
	}
	return b.byParty(f)
}

func wrongActor(f spec.TaskFact, owner string) error {
	return spec.Errorf(spec.Forbidden, "%s cannot assert %s for %s: only %s can", cmp.Or(string(f.By), "the server"), f.State, f.Recipient, owner)
}

// Refusal says why the branch's state does not allow something.
func (b *Branch) Refusal() error {
	code, state := spec.Conflict, b.State()
	if state == spec.TaskExpired {
		code = spec.Expired
	}
	return spec.Errorf(code, "the task is %s for %s. %s", state, b.Recipient, spec.TaskStates[state].Meaning)
}

// Workable reports whether the recipient may take it up, or has.
func (b *Branch) Workable() bool {
	return b.end == "" && b.accepted() && b.effect == "" && !b.canceling && !b.dead && !b.conflicted && !b.asking
}

// rest ends a lease whose holder has not spoken.
func (b *Branch) rest() {
	b.Lease.Lost, b.Lease.Held = b.Lease.Lost || b.Lease.Held, false
}

// byDomain takes what the room's owner knows: the time, its relationships, its queue, and what it has disclosed.
func (b *Branch) byDomain(f spec.TaskFact) error {
	owed, _ := b.Owed(f.Time)
	idle := b.end == "" && b.effect == ""
	switch s := f.State; {
	case s == owed.State:
		b.settle(f)
	case s == spec.TaskAcceptedQueued && b.State() == spec.TaskSubmitted && (b.Direction == spec.Downward || b.From == b.Recipient.Owner()):
		b.stage, b.AcceptedAt, b.ByEdge = s, f.Time, b.From != b.Recipient.Owner()
	case s == spec.TaskPendingHuman && idle && b.stage != s:
		b.stage, b.AcceptedAt, b.ByEdge, b.conflicted = s, time.Time{}, false, false
		b.rest()
	case s == spec.TaskConflictPending && idle && b.Claims() && !b.conflicted:
		b.conflicted = true
		b.rest()
	case s == spec.TaskQueued && b.Conflicted():
		b.stage, b.conflicted = s, false
	case s == spec.TaskDeclined && b.Conflicted():
		b.end = s
	case s == spec.TaskReleased && b.Workable() && b.Custody != "" && b.Custodian == holderOf(f):
		b.stage, b.Receipt = s, f.EventID
	case s == spec.TaskDeadLettered && idle && !b.dead:
		b.dead, b.conflicted = true, false
		b.rest()
	case s == spec.TaskCancelRequested && b.end == "" && !b.canceling:
		b.canceling = true
	case s == spec.TaskFailedTerminal && (b.end == spec.TaskQuarantined && !b.contradicted || b.uncertain() && b.canceling): // Whoever could decide has gone.
		b.end, b.resolved = s, true
	case s == spec.TaskCompleted, s == spec.TaskTooLate, s == spec.TaskProcessing, s == spec.TaskRecipientCommitted:
		return wrongActor(f, "the recipient")
	default:
		return b.Refusal()
	}
	return nil
}

// present moves only a person's own task. An owner's look at an agent's is just noted.
func (b *Branch) present(f spec.TaskFact) error {
	switch {
	case f.By != b.Recipient.Owner():
		return wrongActor(f, string(b.Recipient.Owner()))
	case (b.end == spec.TaskExpired || b.end == spec.TaskCanceled) && !b.Delivered():
		return b.Refusal()
	case f.By != b.Recipient:
		b.OwnersReceipt = f.EventID
	default:
		if b.Receipt, b.delivered = f.EventID, true; b.accepted() {
			b.stage = f.State
		}
	}
	return nil
}

// byParty takes what needs no lease.
func (b *Branch) byParty(f spec.TaskFact) error {
	switch s := f.State; {
	case s == spec.TaskAcceptedQueued, s == spec.TaskDeclined:
		return b.decide(f)
	case s == spec.TaskRecipientCommitted, s == spec.TaskAuthorizationHold:
		return b.receive(f)
	case s == spec.TaskCancelRequested:
		return b.cancel(f)
	case s == spec.TaskHandedOff:
		return b.handOff(f)
	case b.Stuck():
		return b.resolve(f)
	case s != spec.TaskQueued:
		return wrongActor(f, "the holder of its lease")
	case !b.OnAssignersSide(f.By):
		return wrongActor(f, "its assigner")
	case b.State() != spec.TaskInputRequired:
		return b.Refusal()
	}
	b.stage, b.asking = f.State, false
	return nil
}

func (b *Branch) decide(f spec.TaskFact) error {
	// An edge gave an agent only custody. Its owner's word also lets it work.
	lacksWord := !b.accepted() || b.stage == spec.TaskAuthorizationHold || b.ByEdge && b.Recipient.IsAgent() && b.stage == spec.TaskAcceptedQueued
	switch {
	case f.By != b.Recipient.Owner():
		return wrongActor(f, string(b.Recipient.Owner()))
	case b.end != "" || b.effect != "" || b.canceling:
		return b.Refusal()
	case f.State == spec.TaskDeclined:
		b.end = f.State
	case b.dead || b.conflicted:
		return b.Refusal()
	case !lacksWord:
		return spec.Errorf(spec.NoChange, "the task has been accepted already")
	default:
		b.stage, b.AcceptedAt, b.ByEdge = f.State, f.Time, false
	}
	return nil
}

func (b *Branch) receive(f spec.TaskFact) error {
	held := b.stage == spec.TaskAuthorizationHold
	switch {
	case f.By != b.Recipient || !f.By.IsAgent():
		return wrongActor(f, "the agent that it is for")
	case !b.Workable(), f.State == spec.TaskAuthorizationHold && b.Lease.Held:
		return b.Refusal()
	case f.State == spec.TaskAuthorizationHold && held, f.State == spec.TaskRecipientCommitted && !held && b.Custodian == holderOf(f):
		return spec.Errorf(spec.NoChange, "%s has been asserted already", f.State)
	}
	if b.stage = f.State; f.State == spec.TaskAuthorizationHold {
		return nil
	}
	if b.Custodian != holderOf(f) {
		b.Receipt = ""
	}
	b.Custody, b.Custodian, b.delivered = f.Evidence, holderOf(f), true
	return b.bind(f)
}

// bind ties an obligation to the first harness that takes it up.
func (b *Branch) bind(f spec.TaskFact) error {
	if b.Response != nil && b.responsible != (Holder{}) && !b.responsible.is(f) {
		return spec.Errorf(spec.Forbidden, "another device of %s is responsible for the answer", b.Recipient)
	}
	b.responsible = holderOf(f)
	return nil
}

func (b *Branch) cancel(f spec.TaskFact) error {
	switch {
	case !b.OnAssignersSide(f.By) && !actsFor(f.By, b.From) && f.By != b.Recipient.Owner():
		return wrongActor(f, "its assigner, or the recipient's owner")
	case b.end == spec.TaskCompleted, b.end == spec.TaskTooLate, b.end == spec.TaskAdjudicated:
		return spec.Errorf(spec.TooLate, "it is too late to cancel: %s has done the task", b.Recipient)
	case b.end == spec.TaskCanceled, b.end == "" && b.canceling:
		return spec.Errorf(spec.NoChange, "the task is %s already", b.State())
	case b.end != "":
		return b.Refusal()
	}
	b.canceling = true
	return nil
}

func (b *Branch) handOff(f spec.TaskFact) error {
	switch {
	case !b.OnRecipientsSide(f.By):
		return wrongActor(f, "the recipient or its owner")
	case b.Response != nil:
		return spec.Errorf(spec.Conflict, "only %s can give the answer that was asked for; decline the task instead", b.Recipient)
	case !b.Workable():
		return b.Refusal()
	}
	b.end = f.State
	return nil
}

// Stuck reports whether only a person's decision, or the recipient's reconciliation, can move it.
func (b *Branch) Stuck() bool {
	return b.uncertain() || b.end == spec.TaskQuarantined || b.State() == spec.TaskDeadLettered
}

// Resolutions returns the states that someone may choose for a branch that is stuck.
func (b *Branch) Resolutions(by spec.Address) (states []spec.TaskState) {
	owner, assigner := by == b.Recipient.Owner(), by == b.Assigner.Owner()
	switch {
	case b.end == spec.TaskQuarantined && assigner: // A person can prefer the recipient's result, and cannot make one up.
		return []spec.TaskState{spec.TaskFailedTerminal, spec.TaskCompleted}
	case b.uncertain() && owner: // Only the side that would have had the effect can say that it did not.
		return []spec.TaskState{spec.TaskFailedTerminal, spec.TaskAdjudicated, spec.TaskCompensated, spec.TaskQueued}
	case b.uncertain() && assigner:
		return []spec.TaskState{spec.TaskFailedTerminal, spec.TaskAdjudicated, spec.TaskCompensated}
	case b.State() == spec.TaskDeadLettered && (owner || assigner):
		return []spec.TaskState{spec.TaskFailedTerminal, spec.TaskQueued}
	}
	return nil
}

func (b *Branch) resolve(f spec.TaskFact) error {
	switch allowed := b.Resolutions(f.By); {
	case allowed == nil:
		return wrongActor(f, string(b.WaitingOn().Owner()))
	case !slices.Contains(allowed, f.State):
		return spec.Errorf(spec.InvalidRequest, "you can resolve a task that is %s as one of %q", b.State(), allowed)
	case f.State != spec.TaskQueued:
		b.end, b.resolved = f.State, true
		return nil
	case b.accepted():
		b.stage = f.State
	}
	b.effect, b.dead, b.Attempts, b.RetryAt = "", false, 0, time.Time{}
	b.Lease.Held, b.Lease.Lost = false, false
	return nil
}
