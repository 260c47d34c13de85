package tasks

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/mailbox/tasks/delivery"
	"parley/roomserver"
	"parley/spec"
)

// Conflicts span rooms, but not domains: each room's owner finds those among the tasks that it holds.

// claimants returns a recipient's tasks whose intents count, with what this command has done to them.
func (d *docket) claimants(recipient spec.Address) ([]*task, error) {
	places, err := d.places(d.tx.Context(), `AND b.recipient_owner = $1 AND b.waiting_on <> '' AND b.recipient = $2 AND b.claims AND r.owner_domain = $3`, recipient.Owner(), recipient, d.domain)
	for i := 0; err == nil && i < len(places); i++ {
		_, err = d.loadAt(places[i])
	}
	tasks := slices.SortedFunc(maps.Values(d.tasks), func(a, b *task) int { return cmp.Compare(a.id, b.id) })
	tasks = slices.DeleteFunc(tasks, func(t *task) bool {
		b := t.branches.Branch(recipient)
		return b == nil || !b.Claims()
	})
	if len(tasks) > max(len(places), spec.MaxClaimingTasks) { // A transfer can bring more, and those must still be able to end.
		return nil, spec.Errorf(spec.TooLarge, "%s has %d accepted tasks with intents; some must finish first", recipient, len(places))
	}
	return tasks, err
}

func conflictsOf(recipient spec.Address, tasks []*task) []delivery.Conflict {
	var claimants []delivery.Claimant
	for _, t := range tasks {
		b := t.branches.Branch(recipient)
		claimants = append(claimants, delivery.Claimant{Task: t.id, Revision: b.Revision, Intents: b.Intents})
	}
	return delivery.Conflicts(claimants)
}

// reconcile holds, in one commit, every task that is in a conflict, and queues every task that is in none any more.
func (d *docket) reconcile(recipient spec.Address) error {
	tasks, err := d.claimants(recipient)
	if err != nil {
		return err
	}
	conflicts := conflictsOf(recipient, tasks)
	for _, t := range tasks {
		b := t.branches.Branch(recipient)
		// The reason names no other task, since this room's members may not know of it.
		switch held := slices.ContainsFunc(conflicts, func(c delivery.Conflict) bool { return slices.Contains(c.Tasks, t.id) }); {
		case held == b.Conflicted(), b.Irreversible():
		case held:
			err = d.assert(t, spec.TaskFact{Recipient: recipient, State: spec.TaskConflictPending, Reason: "Another task of the recipient needs one of its resources."})
		default:
			err = d.assert(t, spec.TaskFact{Recipient: recipient, State: spec.TaskQueued, Reason: "It is in no conflict any more."})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// partition rejects first. So a task that was released here goes back to the queue only if that leaves it in no other conflict.
func (s *Service) partition(e *roomserver.Event) error {
	p, d, decider := e.Parsed.(*spec.Partition), s.docketOf(e.Tx), e.Caller.Member.Address()
	t, err := s.target(e)
	if err != nil {
		return err
	} else if decider != p.Recipient.Owner() {
		return deny(e.Change, string(e.Type), t.id, spec.Errorf(spec.Forbidden, "only %s can decide a conflict among the tasks of %s", p.Recipient.Owner(), p.Recipient))
	}
	tasks, err := d.claimants(p.Recipient)
	if err != nil {
		return err
	}
	conflicts := conflictsOf(p.Recipient, tasks)
	i := slices.IndexFunc(conflicts, func(c delivery.Conflict) bool { return c.Resource == p.Resource && slices.Contains(c.Tasks, t.id) })
	if i < 0 {
		return spec.Errorf(spec.StaleRevision, "the task is in no conflict over %q; it may have been decided", p.Resource)
	} else if err := conflicts[i].CheckPartition(p); err != nil {
		return err
	}
	for _, rejected := range tasks {
		if !slices.Contains(p.Reject, rejected.id) {
			continue
		} else if rejected.branches.Branch(p.Recipient).Irreversible() {
			return spec.Errorf(spec.Conflict, "%s may have had an effect, and can no longer be rejected", rejected.id)
		}
		if err := d.assert(rejected, spec.TaskFact{Recipient: p.Recipient, State: spec.TaskDeclined, Reason: string(decider) + " rejected it in a conflict."}); err != nil {
			return err
		}
	}
	e.Follow(t.assign.Seq, e.Seq)
	return d.reconcile(p.Recipient)
}

// Conflicts lists those that the caller must decide.
func (s *Service) Conflicts(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.TaskConflicts, err error) {
	type arena struct {
		recipient spec.Address
		host      string
	}
	var arenas []arena
	places := map[arena][]place{}
	err = s.db.Each(ctx, selectPlace+`, b.recipient, r.owner_domain`+fromLive+`AND b.recipient_owner = $1 AND b.waiting_on <> '' AND b.claims ORDER BY b.recipient, r.owner_domain, b.task`,
		[]any{caller.Member.Address()}, func(row store.Row) error {
			var p place
			var in arena
			err := row.Scan(&p.task, &p.room, &p.event, &in.recipient, &in.host)
			arenas, places[in] = append(arenas, in), append(places[in], p)
			return err
		})
	r := s.readerFor(caller)
	for _, in := range slices.Compact(arenas) {
		tasks, loadErr := r.loadAll(ctx, places[in])
		if err = cmp.Or(err, loadErr); err != nil {
			break
		}
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return !t.branches.Branch(in.recipient).Claims() })
		for _, c := range conflictsOf(in.recipient, tasks) {
			shown := spec.TaskConflict{Recipient: in.recipient, Resource: c.Resource, Revision: c.Revision, Incompatible: c.Incompatible}
			for _, t := range tasks {
				if slices.Contains(c.Tasks, t.id) {
					shown.Tasks = append(shown.Tasks, r.describe(t))
				}
			}
			list.Conflicts = append(list.Conflicts, shown)
		}
	}
	return list, err
}
