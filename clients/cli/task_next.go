package cli

import (
	"fmt"
	"slices"

	"parley/spec"
	"parley/supervisor/queue"
)

// nextFor names the commands that would move a task on. Nothing in them is others' free text, so they can be pasted.
func (s *session) nextFor(task *spec.Task, me spec.Address, unread bool) (next []string) {
	if !spec.IsTaskID(string(task.TaskID)) {
		return nil
	}
	for i := range task.Branches {
		for _, step := range s.nextForBranch(task, &task.Branches[i], me, unread) {
			if !slices.Contains(next, step) {
				next = append(next, step)
			}
		}
	}
	return next
}

func (s *session) nextForBranch(task *spec.Task, b *spec.TaskBranch, me spec.Address, unread bool) (next []string) {
	owner, assigner := b.Recipient.Owner() == me, task.Assigner.Owner() == me
	run := func(verb, rest string) string { return fmt.Sprintf("parley task %s %s%s", verb, task.TaskID, rest) }
	// mine says a command as it is, or else who must run it.
	mine := func(command string) string {
		return when(b.WaitingOn != me, s.shortAddress(b.WaitingOn)+" runs: ") + command
	}
	agentName, _ := b.Recipient.Split()
	switch {
	case b.Final:
		return listIf(unread && assigner && b.Result != "" && !owner, run("show", ""))
	case task.EventID == "":
		return []string{"parley outbox"}
	case len(b.Resolutions) > 0:
		return []string{run("resolve", " STATE, which is one of: "+join(b.Resolutions))}
	case b.State == spec.TaskConflictPending:
		return []string{mine("parley task conflicts")}
	case b.State == spec.TaskInputRequired:
		return append(listIf(assigner && unread, run("show", "")), listIf(assigner, run("reply", " TEXT"))...)
	case b.State == spec.TaskPendingHuman, b.State == spec.TaskAuthorizationHold:
		next = append(listIf(owner && unread, run("open", "")), mine(run("accept", "")))
		if b.State == spec.TaskAuthorizationHold && b.Recipient.Valid() && b.From.Valid() {
			class := spec.ClassOf(task.RoomID)
			next = append(next, mine(fmt.Sprintf("parley agent allow %s --tasks%s%s", nameOf(agentName),
				when(spec.DomainOf(task.EventID) != b.Recipient.Home(), " --from "+string(b.From)), when(class != spec.Managed, " --class "+string(class))))+"  (for all such tasks)")
		}
		return next
	case b.Recipient == me && b.State == spec.TaskCancelRequested:
		return []string{run("fail", "") + "  (to say that you have stopped)"}
	case b.Recipient == me:
		return append(listIf(unread && !b.Lease.Held, run("open", "")), run("complete", when(task.Response != nil && task.Response.SchemaID != "", " --data JSON")+" TEXT"))
	case owner:
		next = s.obstaclesOf(agentName)
	}
	return append(next, listIf(assigner, run("wait", ""))...)
}

// obstaclesOf is only for advice, so a failure to find out is none.
func (s *session) obstaclesOf(agentHandle string) []string {
	mine, _ := call(s, spec.ListAgents, spec.Empty{})
	agent, err := findAgent(mine.Agents, agentHandle)
	if err != nil {
		return nil
	}
	here, _ := s.localAgents()
	local := slices.ContainsFunc(here, func(a localAgent) bool { return a.HarnessID == agent.Harness.HarnessID })
	return slices.Concat(
		listIf(agent.Paused, "parley agent resume "+nameOf(agent.Handle)),
		listIf(local && queue.HolderOf(s.dir) == nil, "parley supervisor  (it is not running, and the task waits for it)"),
		listIf(!local && agent.Presence != spec.Live, "parley supervisor  (on the agent's machine, which is not connected)"))
}
