package tasks

import (
	"cmp"
	"crypto/sha256"
	"time"

	"parley/authority/relations"
	"parley/internal/store"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

func (s *Service) prepareAssignment(e *roomserver.Event) error {
	a := e.Parsed.(*spec.Assignment)
	if a.Response != nil && a.Response.SchemaID != "" && e.Room.ID.Encrypted() {
		return invalid("the server must read an answer to check it against a schema, which it cannot in an encrypted room")
	}
	if err := cmp.Or(checkClass(e.Room.ID, a.TaskText), s.stamp(e, true)); err != nil || !atHome(e) {
		return err
	}
	if a.Source.Room != "" {
		view, err := s.Rooms.Peek(e.Context(), e.Caller, a.Source.Room)
		if err == nil && view != nil {
			_, err = view.Load(e.Context(), a.Source.Event)
		}
		if view == nil && err == nil || spec.CodeOf(err) == spec.NotFound {
			return invalid("the task's source is not an event that you can see")
		} else if err != nil {
			return err
		}
	}
	bystanders := hasBystanders(&e.Room, e.Caller.Member.Address(), a.To)
	return deny(e.Change, string(e.Type), idOf(e), s.mayAssign(e.Tx, e.Caller, e.Room.ID, bystanders, a.To...))
}

// hasBystanders reports whether a room is anything but the DM of a task's parties.
func hasBystanders(room *rules.Room, assigner spec.Address, recipients []spec.Address) bool {
	people := map[spec.Address]bool{assigner.Owner(): true}
	for _, to := range recipients {
		people[to.Owner()] = true
	}
	return room.Kind != spec.KindDM || len(room.Governance.Approvers) > len(people) // A DM's people govern it.
}

// atHome reports whether this domain is the sender's, and has not yet done what a home does about the event.
func atHome(e *roomserver.Event) bool { return !e.Caller.Guest && !e.Carried }

func idOf(assign *roomserver.Event) spec.TaskID {
	return spec.TaskIDOf(assign.Room.ID, assign.Caller.Member.Address(), assign.Key)
}

// stamp says where an agent's words came from, and holds them to the sinks of the rooms that it had read.
func (s *Service) stamp(e *roomserver.Event, hasText bool) error {
	agent := e.Caller.Agent() != ""
	switch {
	case e.Provenance == nil && (!agent || !hasText):
		return nil
	case e.Provenance == nil || !agent || e.Provenance.Cause != "":
		return invalid("an agent's text needs a provenance without a cause, and a person's has none")
	}
	return s.Agents.Vouch(e)
}

func (s *Service) assign(e *roomserver.Event) error {
	a, d := e.Parsed.(*spec.Assignment), s.docketOf(e.Tx)
	t := &task{id: idOf(e), assign: e.Stored(), change: e.Change}
	d.tasks[e.ID] = t
	offer := spec.TaskOffer{Assigner: e.Caller.Member.Address(), TaskTerms: a.TaskTerms}
	offer.Type = cmp.Or(offer.Type, spec.GeneralTask)
	if a.Schema != nil {
		offer.Response = &spec.Obligation{SchemaID: a.Response.SchemaID, SchemaDigest: sha256.Sum256(a.Schema)}
	}
	for _, given := range []time.Time{a.Deadline, a.DeliverBy} {
		if !given.IsZero() && (!given.After(e.Now()) || given.After(e.Now().Add(spec.MaxTaskLifetime))) {
			return invalid("%s is not in the future, or not within a year", given.Format(time.RFC3339))
		}
	}
	if e.Room.ID.Encrypted() {
		key, err := e.Sibling(spec.TaskKey)
		if spec.CodeOf(err) == spec.NotFound {
			return invalid("a task in an encrypted room needs a task.key before it, with the same idempotency key")
		} else if err != nil {
			return err
		}
		offer.KeyEvent = key.ID
		e.Follow(e.Seq, key.Seq)
	}
	for _, to := range a.To {
		if err := d.offer(t, e, to, offer, size(a.TaskText)); err != nil {
			return err
		}
	}
	if err := d.settle(t); err != nil || !atHome(e) {
		return err
	}
	return s.lend(e, t.id, a.TaskTerms, a.To...)
}

// offer begins a recipient's branch: in its queue if that is the sender's to decide, and otherwise as a proposal.
func (d *docket) offer(t *task, e *roomserver.Event, to spec.Address, offer spec.TaskOffer, textBytes int) error {
	if why, err := d.absence(t, to); err != nil {
		return err
	} else if why != "" {
		return invalid("%s cannot get this task: %s", to, why)
	}
	verdict, err := d.judge(e, to, &offer)
	if err != nil {
		return err
	}
	offer.Direction = verdict.Direction
	decision := spec.TaskFact{Recipient: to, State: spec.TaskAcceptedQueued, Reason: verdict.Reason}
	switch verdict.Direction {
	case spec.Downward:
		offer.Edge, offer.Deadline, offer.Budget = verdict.Edge, verdict.Deadline, verdict.Budget
	case "":
	default:
		decision.State = spec.TaskPendingHuman
	}
	offer.Deadline = cmp.Or(offer.Deadline, e.Now().Truncate(time.Second).Add(spec.DefaultTaskLifetime))
	if offer.DeliverBy.IsZero() || offer.DeliverBy.After(offer.Deadline) {
		offer.DeliverBy = offer.Deadline
	}
	submitted := byCaller(e.Change, e.ID)
	submitted.Recipient, submitted.State, submitted.Offer, submitted.TextBytes = to, spec.TaskSubmitted, &offer, textBytes
	if err := d.assert(t, submitted); err != nil {
		return err
	}
	return d.assert(t, decision)
}

// judge gives no direction to a task for oneself or one's own agent.
func (d *docket) judge(e *roomserver.Event, to spec.Address, offer *spec.TaskOffer) (verdict relations.Verdict, err error) {
	from, assignment := e.Caller.Member.Address(), relations.Assignment{From: e.Caller.Member.PersonID}
	var family int64
	err = d.db.Each(e.Context(), `SELECT b.sender, count(*)`+fromLive+`AND b.recipient_owner = $1 AND b.waiting_on <> '' AND b.recipient = $2 GROUP BY b.sender`,
		[]any{to.Owner(), to}, func(row store.Row) error {
			var sender spec.Address
			var count int64
			err := row.Scan(&sender, &count)
			if sender == from {
				assignment.Open = count
			}
			if sender.Owner() == from.Owner() {
				family += count
			}
			return err
		})
	switch {
	case err != nil:
		return verdict, err
	case family >= spec.MaxOpenTasks:
		return verdict, spec.Errorf(spec.TooLarge, "%s has %d unfinished tasks from you and your agents; cancel some, or wait", to, family)
	case from == to.Owner():
		return relations.Verdict{Reason: "It is the sender's own to give."}, nil
	}
	if assignment.To, err = d.idOf(e.Context(), to); err != nil {
		return verdict, err
	}
	assignment.Demand = spec.Demand{
		TaskType: offer.Type, Resources: resourcesOf(offer.Intents), Class: e.Room.Class, Tools: offer.Tools, Budget: offer.Budget, Deadline: offer.Deadline,
	}
	return relations.Judge(d.tx, d.db, assignment)
}
