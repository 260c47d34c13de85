package supervisor

import (
	"context"
	"maps"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
)

const (
	// reconcileInterval bounds what a lost hint can delay.
	reconcileInterval = 30 * time.Second
	// listingShare keeps a long list of tasks from being read more than one part in so many of the time.
	listingShare = 4
	// detailsKept is how long an owner can still find out why a task failed.
	detailsKept = 24 * time.Hour
)

// clerk makes what the supervisor does agree with the server's list of an agent's open tasks. It reads
// that list on connecting, on a hint and at an interval, and no event is needed for a task to be found.
type clerk struct {
	*agent
	held      map[spec.TaskID]queue.Task // as on the disk, but for those that a job has
	attention spec.TaskInbox
	ready     []*job // the oldest first
	busy      map[spec.TaskID]*job
	finished  chan *job
	rests     map[spec.TaskID]rest
}

// rest keeps a step from being repeated at once while its task has not moved.
type rest struct {
	revision int64
	since    time.Time
	length   time.Duration // doubles with each step that moves nothing
	hinted   bool
}

func (r rest) end() time.Time {
	if r.hinted {
		return r.since.Add(errorWait)
	}
	return r.since.Add(r.length)
}

// hint says that one of the agent's tasks may have changed.
func (a *agent) hint() { nudge(a.hinted) }

func (c *clerk) run(ctx context.Context) {
	c.busy, c.finished, c.rests = map[spec.TaskID]*job{}, make(chan *job), map[spec.TaskID]rest{}
	var earliest time.Time
	for due := time.Now().Add(reconcileInterval); ; c.startJobs(ctx) {
		select {
		case <-time.After(time.Until(due)):
			due, earliest = c.reconcile(ctx)
		case <-c.hinted:
			due = earliest
			for id, r := range c.rests {
				r.hinted = true
				c.rests[id] = r
			}
		case j := <-c.finished:
			due = earliest
			c.finish(j)
		case <-ctx.Done():
			for range len(c.busy) {
				<-c.finished
			}
			return
		}
	}
}

// reconcile returns when to do it again: without a reason, and at the earliest.
func (c *clerk) reconcile(ctx context.Context) (due, earliest time.Time) {
	began := time.Now()
	open, err := c.listOpen(ctx)
	earliest = time.Now().Add(min((listingShare-1)*time.Since(began), errorWait))
	if err == nil {
		due = c.plan(open)
		c.startJobs(ctx)
		err = c.forgetAllBut(ctx, open)
	}
	if err == nil {
		err = c.count(ctx)
	}
	if err != nil {
		if !sdk.Temporary(err) { // The socket reports an outage.
			report(ctx, c.log, "cannot reconcile tasks", err)
		}
		due = time.Now().Add(maxReconnectWait / 3)
	}
	return due, earliest
}

func (c *clerk) listOpen(ctx context.Context) (open []*spec.Task, err error) {
	if c.held == nil {
		stored, err := c.inbox.Tasks(ctx)
		if err == nil {
			c.attention, err = c.inbox.Attention(ctx)
		}
		if err != nil {
			return nil, err
		}
		c.held = map[spec.TaskID]queue.Task{}
		for _, t := range stored {
			c.held[t.TaskID] = t
		}
	}
	for task, err := range c.client.Tasks(ctx, spec.TaskQuery{Role: "recipient", Status: "open", Limit: 200}) {
		if err != nil {
			return nil, err
		}
		if branch := sdk.BranchOf(task, c.address()); branch != nil && !branch.Final {
			open = append(open, task)
		}
	}
	return open, nil
}

// plan lists the steps that can be taken now, and returns when there may be another.
func (c *clerk) plan(open []*spec.Task) (due time.Time) {
	now := time.Now()
	c.ready, due = nil, now.Add(reconcileInterval)
	for _, task := range slices.Backward(open) {
		j := newJob(c.agent, task, c.held[task.TaskID])
		if c.busy[task.TaskID] != nil || j.next == nil {
			continue
		}
		from := j.branch().RetryAt.Add(-c.client.ClockSkew())
		if r := c.rests[task.TaskID]; r.revision >= j.branch().Revision && r.end().After(from) {
			from = r.end()
		}
		if !from.After(now) {
			c.ready = append(c.ready, j)
		} else if from.Before(due) {
			due = from
		}
	}
	return due
}

// startJobs keeps separate places for the steps that run no harness, so that a backlog delays no custody and no result.
func (c *clerk) startJobs(ctx context.Context) {
	places := map[bool]int{true: c.places(), false: maxSends}
	for _, j := range c.busy {
		places[j.needsWorker]--
	}
	c.ready = slices.DeleteFunc(c.ready, func(j *job) bool {
		if places[j.needsWorker]--; places[j.needsWorker] < 0 {
			return false
		}
		c.busy[j.id] = j
		go func() {
			j.step(ctx)
			c.finished <- j
		}()
		return true
	})
}

func (c *clerk) finish(j *job) {
	delete(c.busy, j.id)
	if j.held.TaskID != "" {
		c.held[j.id] = j.held
	}
	next := rest{revision: j.branch().Revision, since: time.Now(), length: errorWait}
	if last := c.rests[j.id]; last.revision == next.revision {
		next.length = min(max(2*last.length, errorWait), maxReconnectWait)
	}
	c.rests[j.id] = next
}

// forgetAllBut erases what is kept of tasks that are over, or out of the agent's sight.
func (c *clerk) forgetAllBut(ctx context.Context, open []*spec.Task) (err error) {
	live := map[spec.TaskID]bool{}
	for _, task := range open {
		live[task.TaskID] = true
	}
	maps.DeleteFunc(c.rests, func(id spec.TaskID, _ rest) bool { return !live[id] })
	for id, t := range c.held {
		switch {
		case live[id] || c.busy[id] != nil:
		case t.Detail != "" && t.EndedAt.IsZero():
			t = queue.Task{TaskID: id, Detail: t.Detail, EndedAt: time.Now()}
			if err = c.inbox.SaveTask(ctx, &t); err == nil {
				c.held[id] = t
			}
		case time.Since(t.EndedAt) > detailsKept:
			if err = c.inbox.ForgetTask(ctx, id); err == nil {
				delete(c.held, id)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// count keeps how many tasks and obligations wait, and nothing of what they are.
func (c *clerk) count(ctx context.Context) error {
	counts, err := sdk.Call(ctx, c.client, spec.GetTaskInbox, nil)
	if err != nil || counts == c.attention {
		return err
	}
	if err = c.inbox.SetAttention(ctx, counts); err == nil {
		c.attention = counts
	}
	return err
}
