package tasks

import (
	"cmp"

	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// target returns the task that an event is about.
func (s *Service) target(e *roomserver.Event) (*task, error) {
	t, err := s.docketOf(e.Tx).load(e.Change, e.TargetEvent)
	if err == nil && t.hiddenFrom(e.Caller) {
		err = errNoSuchTask
	}
	return t, err
}

// prepareReport holds an agent to its owner's grants, at its home.
func (s *Service) prepareReport(e *roomserver.Event) error {
	report := e.Parsed.(*spec.TaskReport)
	if err := cmp.Or(checkClass(e.Room.ID, report.TaskText), s.stamp(e, size(report.TaskText) > 0)); err != nil || !atHome(e) || e.Caller.Agent() == "" {
		return err
	}
	t, err := s.target(e)
	if err != nil || t.branches.Branch(e.Caller.Member.Address()) == nil {
		return err
	}
	switch e.Type {
	case spec.TaskHandOff:
		err = cmp.Or(s.checkRun(t, e.Caller), s.mayAssign(e.Tx, e.Caller, e.Room.ID, false, report.To))
	case spec.TaskStart:
		err = s.checkStart(t, e.Caller)
	case spec.TaskCustody, spec.TaskProgress, spec.TaskAsk, spec.TaskComplete:
		err = s.checkRun(t, e.Caller)
	case spec.TaskEffect: // It can always own up to an effect.
		if report.State == spec.TaskEffectPrepared {
			err = s.checkRun(t, e.Caller)
		}
	default:
	}
	return deny(e.Change, string(e.Type), t.id, err)
}

// addressed returns the branches that a report is for.
func (t *task) addressed(eventType spec.EventType, sender spec.Address, report *spec.TaskReport) ([]spec.Address, error) {
	if report.Recipient != "" {
		if t.branches.Branch(report.Recipient) == nil {
			return nil, spec.Errorf(spec.NotFound, "the task was not assigned to %s", report.Recipient)
		}
		return []spec.Address{report.Recipient}, nil
	}
	current := func(b *delivery.Branch) bool { return b.State() != spec.TaskHandedOff }
	for _, meant := range []func(*delivery.Branch) bool{
		func(b *delivery.Branch) bool {
			return eventType == spec.TaskCancel && b.OnAssignersSide(sender) && !b.State().Final() && b.State() != spec.TaskCancelRequested
		},
		func(b *delivery.Branch) bool {
			return eventType == spec.TaskReply && b.State() == spec.TaskInputRequired
		},
		func(b *delivery.Branch) bool { return b.Recipient == sender && current(b) },
		func(b *delivery.Branch) bool { return b.OnRecipientsSide(sender) && current(b) },
		current,
	} {
		var found []spec.Address
		for i := range t.branches {
			if meant(&t.branches[i]) {
				found = append(found, t.branches[i].Recipient)
			}
		}
		if len(found) == 1 || len(found) > 1 && eventType == spec.TaskCancel && report.Revision == 0 {
			return found, nil
		} else if len(found) > 1 {
			break
		}
	}
	return nil, invalid("the task has several recipients; say in recipient which one this is about")
}

func (s *Service) report(e *roomserver.Event) error {
	report, d := e.Parsed.(*spec.TaskReport), s.docketOf(e.Tx)
	t, err := s.target(e)
	if err == nil {
		err = d.catchUp(t)
	}
	if err != nil {
		return err
	}
	recipients, err := t.addressed(e.Type, e.Caller.Member.Address(), report)
	for i := 0; err == nil && i < len(recipients); i++ {
		err = d.take(t, e, recipients[i], report)
	}
	if err == nil {
		err = d.settle(t)
	}
	if e.Follow(t.assign.Seq, e.Seq); err == nil && atHome(e) {
		err = s.account(e)
	}
	return deny(e.Change, string(e.Type), t.id, err)
}

// take asserts what a report says of one branch. Any error takes the whole command back.
func (d *docket) take(t *task, e *roomserver.Event, recipient spec.Address, report *spec.TaskReport) error {
	before := *t.branches.Branch(recipient)
	fact, err := before.Claim(e.Type, report, byCaller(e.Change, e.ID))
	if fact.TextBytes = size(report.TaskText); err == nil {
		err = d.assert(t, fact)
	}
	switch after := t.branches.Branch(recipient); {
	case err != nil:
		return err
	case !after.State().Final() && fact.TextBytes > 0 && t.noteBytes() > spec.MaxTaskTextBytes:
		return spec.Errorf(spec.TooLarge, "a task's notes, questions and replies can take %d bytes in all", spec.MaxTaskTextBytes)
	case e.Type == spec.TaskComplete && before.Response != nil:
		return checkAnswer(t, before.Response, report)
	case e.Type == spec.TaskHandOff:
		offer := before.TaskOffer
		offer.Edge, offer.DeliverBy = spec.RelationshipRef{}, offer.Deadline
		return d.offer(t, e, report.To, offer, fact.TextBytes)
	case recipient.IsAgent() && (e.Type == spec.TaskStart || fact.State == spec.TaskEffectPrepared):
		why, err := d.lapse(t, after)
		if err == nil && why != "" {
			return needsWord(after, why)
		}
		return err
	}
	return nil
}

func needsWord(b *delivery.Branch, why string) error {
	return spec.Errorf(spec.Forbidden, "%s must accept the task again. %s", b.Recipient.Owner(), why)
}

func (t *task) noteBytes() (bytes int) {
	for _, fact := range t.facts {
		if fact.Evidence != t.assign.ID && !fact.State.Final() {
			bytes += fact.TextBytes
		}
	}
	return bytes
}
