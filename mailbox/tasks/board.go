package tasks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/spec"
)

const selectListed = selectPlace + `, b.created_at` + fromLive

// page returns the places of a page of tasks, and the cursor of the next.
func (s *Service) page(ctx context.Context, caller *identity.Caller, in *spec.TaskQuery) (places []place, next string, err error) {
	createdMS := map[place]int64{}
	queries, err := listing(caller, in)
	for i := 0; err == nil && i < len(queries); i++ {
		err = s.db.Each(ctx, selectListed+queries[i].where, queries[i].args, func(row store.Row) error {
			var p place
			var timeMS int64
			err := row.Scan(&p.task, &p.room, &p.event, &timeMS)
			createdMS[p] = timeMS
			return err
		})
	}
	places = slices.SortedFunc(maps.Keys(createdMS), func(a, b place) int {
		return cmp.Or(cmp.Compare(createdMS[b], createdMS[a]), cmp.Compare(b.task, a.task))
	})
	if err != nil || len(places) < in.Limit {
		return places, "", err
	}
	last := places[in.Limit-1]
	return places[:in.Limit], fmt.Sprint(createdMS[last], " ", last.task), nil
}

// List returns a page of tasks.
func (s *Service) List(ctx context.Context, caller *identity.Caller, in *spec.TaskQuery) (page spec.TaskPage, err error) {
	var places []place
	places, page.Next, err = s.page(ctx, caller, in)
	r := s.readerFor(caller)
	for i := 0; err == nil && i < len(places); i++ {
		var shown spec.Task
		// A send that has left the outbox was either refused, as its sender knows, or is about to be an event.
		if shown, err = r.show(ctx, places[i]); err == nil && (shown.EventID != "" || len(shown.Facts) > len(shown.Branches) && (!shown.Final || in.Waiting == "" && in.Status != "open")) {
			shown.Facts = nil
			page.Tasks = append(page.Tasks, shown)
		} else if spec.CodeOf(err) == spec.NotFound {
			err = nil
		}
	}
	return page, err
}

// Underway refuses a task that has ended, or in which a person or agent has no part as a recipient.
// One that does not exist yet may be about to.
func (s *Service) Underway(ctx context.Context, task string, member spec.PersonID) error {
	who, err := s.Directory.Find(ctx, string(member))
	if err != nil {
		return err
	} else if !spec.IsTaskID(task) {
		return invalid("%.80q is not the ID of a task", task)
	}
	over, err := store.One(ctx, s.db, store.Value[bool], `
		SELECT count(*) > 0 AND count(*) FILTER (WHERE `+unfinished+` AND b.recipient_owner = $2) = 0 FROM task_branches b WHERE b.task = $1`, task, who.Address().Owner())
	if over {
		return spec.Errorf(spec.Conflict, "the task has ended, or is not yours to work on")
	}
	return err
}

// Inbox counts what waits.
func (s *Service) Inbox(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (inbox spec.TaskInbox, err error) {
	f := filterFor(caller)
	f.and(`b.queued = 0 AND ` + f.openOnEitherSide())
	mine := `b.waiting_on = ` + f.arg(f.me)
	var counts []string
	for _, condition := range []string{
		mine, `NOT ` + mine + ` AND ` + f.side("assigner"), mine + ` AND b.state IN ('pending_human', 'authorization_hold')`,
		mine + ` AND b.state = 'conflict_pending'`, mine + ` AND b.obliged AND b.recipient = b.waiting_on`,
	} {
		counts = append(counts, `count(DISTINCT b.task) FILTER (WHERE `+condition+`)`)
	}
	err = s.db.Each(ctx, `SELECT `+strings.Join(counts, ", ")+fromLive+f.where, f.args, func(row store.Row) error {
		return row.Scan(&inbox.WaitingOnMe, &inbox.WaitingOnThem, &inbox.Approvals, &inbox.Conflicts, &inbox.Obligations)
	})
	return inbox, err
}

// Get returns a task with its timeline, after waiting for a later revision if asked to.
func (s *Service) Get(ctx context.Context, caller *identity.Caller, in *spec.TaskWatch) (shown spec.Task, err error) {
	err = s.watch(ctx, caller, in.Task, time.Duration(in.WaitMS)*time.Millisecond, func() (bool, error) {
		current, err := s.Directory.Caller(ctx, caller.Harness.ID)
		if err != nil {
			return false, err
		}
		p, err := s.find(ctx, in.Task)
		if err == nil {
			shown, err = s.readerFor(current).show(ctx, p)
		}
		return shown.Revision != in.Revision || shown.EventID == "" && shown.Final, err
	})
	if err != nil || shown.EventID == "" {
		return shown, err
	}
	for _, b := range shown.Branches {
		if home := b.Recipient.Home(); home != s.domain && spec.DomainOf(shown.EventID) == s.domain {
			fact, err := s.Partners.Relaying(ctx, home, shown.RoomID, shown.EventID.Seq())
			if err != nil {
				return shown, err
			}
			fact.TaskID, fact.Recipient, fact.Domain = shown.TaskID, b.Recipient, cmp.Or(fact.Domain, s.domain)
			shown.Facts = withRelay(shown.Facts, fact)
		}
	}
	return shown, nil
}

// withRelay puts what the relay has seen where it happened: after the branch's first two facts, which come together.
func withRelay(facts []spec.TaskFact, seen spec.TaskFact) (merged []spec.TaskFact) {
	count := 0
	for _, fact := range facts {
		if merged = append(merged, fact); fact.Recipient == seen.Recipient {
			if count++; count == 2 && seen.State != "" {
				merged = append(merged, seen)
			}
		}
	}
	return merged
}
