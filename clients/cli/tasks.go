package cli

import (
	"fmt"
	"slices"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
)

var (
	forFlag     = flag{"for", "for this recipient, if the task has several: a `PERSON` or agent"}
	timeoutFlag = flag{"timeout", "stop waiting after this `DURATION` (default: never)"}
	fileFlags   = []flag{
		{"file", "send this `FILE` with it; can be repeated"},
		{"share-files", "outside a DM, agree that the whole room sees the files, and in an assignment those that an agent returns"},
	}
	resultFlags = append([]flag{{"data", "a JSON object, or a `FILE` that holds one"}}, fileFlags...)
)

var taskCommands = command{
	use: "task", short: "Hand work to people and agents, and see where it stands",
	long: `WHO is a person, or an agent as owner/name. TASK is a task's ID, or enough of its start.
A task for your own agent, or down a relationship, is queued at once. Any other waits
until its recipient, or the agent's owner, accepts it.`,
	example: `  parley task assign alice/reviewer "Review the change to the login page" --wait
  parley task board`,
	subcommands: []command{
		{
			use: "assign WHO TEXT", short: "Assign a task", run: assignTask, flags: slices.Concat(placeFlags, termFlags, fileFlags, []flag{missionFlag}),
			long: "TEXT is Markdown, or - to read stdin. With --room, WHO can be several, with commas between.",
			example: `  parley task assign bob "Book the venue" --deadline 2031-12-31
  parley task assign alice/deployer "Roll out 4.2" --write env:staging --room ops`,
		},
		{
			use: "request WHO TEXT", short: "Ask for an answer that only the recipient's own device can give", run: requestAnswer,
			long:    "With --schema, only data that fits it closes the request.",
			example: `  parley task request bob/pricer "Quote 40 seats" --schema quote.schema.json --wait`,
			flags:   slices.Concat([]flag{{"schema", "the JSON Schema of the answer, or a `FILE` that holds it"}}, placeFlags, termFlags, fileFlags),
		},
		{
			use: "from-meeting ROOM [EVENT]", short: "Make a task of a meeting's action item, or list its items", run: assignActionItem,
			flags: slices.Concat([]flag{{"to", "assign it to this `PERSON` or agent, and not to the one that the item names"}}, placeFlags, termFlags, fileFlags),
		},
		{use: "board", short: "Show what waits on you, what waits on others, and what ended last", run: showBoard},
		{
			use: "list", short: "List unfinished tasks, the latest first", run: listTasks,
			flags: []flag{
				{"waiting", "only those that wait on `me|them`"}, {"role", "only those in which you or your agent are the `assigner|recipient`"},
				{"room", "everyone's in this `ROOM`"}, endedFlag,
			},
		},
		{use: "show TASK", short: "Show where a task stands, and who asserted each fact", run: onTask(showTask), long: "Its assigner also sees its texts and its result."},
		{
			use: "wait TASK", short: "Wait for a task's result, or for its question", run: onTask(waitForTask), flags: []flag{timeoutFlag},
			long: "It exits with 0 only if the task has a result.",
		},
		{use: "open TASK", short: "Read a task that is for you or your agent; its assigner sees that you did", run: onTask(openTask)},
		{use: "accept TASK [TEXT]", short: "Accept a task for yourself or your agent", run: reports(spec.TaskAccept), flags: []flag{forFlag}},
		{use: "decline TASK [TEXT]", short: "Turn a task down", run: reports(spec.TaskDecline), flags: []flag{forFlag}},
		{use: "progress TASK [TEXT]", short: "Say that you are working on a task", run: reports(spec.TaskProgress, underLease), flags: resultFlags},
		{use: "ask TASK TEXT", short: "Ask a task's assigner for input", run: reports(spec.TaskAsk, underLease)},
		{use: "reply TASK TEXT", short: "Answer the question of a task's recipient", run: reports(spec.TaskReply), flags: append([]flag{forFlag}, resultFlags...)},
		{use: "complete TASK [TEXT]", short: "Complete a task, with its result", run: reports(spec.TaskComplete, underLease), flags: resultFlags},
		{use: "fail TASK [TEXT]", short: "Give a task up, or confirm that you have stopped one that was canceled", run: reports(spec.TaskFail, underLease)},
		{use: "hand-off TASK WHO [TEXT]", short: "Pass a task on to someone else in its room", run: reports(spec.TaskHandOff, toSuccessor), flags: []flag{forFlag}},
		{use: "cancel TASK [TEXT]", short: "Cancel a task, or ask its recipient to stop", run: reports(spec.TaskCancel), flags: []flag{forFlag}},
		{
			use: "resolve TASK " + resolutions + " [TEXT]", short: "Decide a task that is stuck", run: reports(spec.TaskResolve, asResolved), flags: []flag{forFlag},
			long: `queued runs it again, so choose that only if you know that it had no effect. adjudicated
says that the effect took place, and compensated that it was made good.`,
		},
		{use: "conflicts", short: "List the tasks of you and your agents that cannot all use one resource", run: listConflicts},
		{
			use: "partition RESOURCE", short: "Decide a conflict, by releasing or rejecting each of its tasks", run: partitionConflict,
			flags: []flag{{"release", "let this `TASK` go on; can be repeated"}, {"reject", "decline this `TASK`; can be repeated"}, forFlag},
		},
		{use: "delete TASK", short: "Delete a finished task, with all that was said about it", run: onTask(deleteTask)},
	},
}

const resolutions = "queued|failed_terminal|adjudicated|compensated|completed"

// shortID is how much of a task's ID a list shows.
func shortID(id spec.TaskID) string { return fmt.Sprintf("%.10s", id) }

func onTask(run func(*session, *spec.Task) error) func(*session) error {
	return func(s *session) error {
		id, err := s.taskID(s.value("TASK"))
		if err != nil {
			return err
		}
		task, err := s.client.Task(s.ctx, id)
		if spec.CodeOf(err) == spec.NotFound && foreign(s, id) {
			task, err = s.taskBehindInvitation(id, err)
		}
		if err != nil {
			return err
		}
		err = run(s, &task)
		if code := spec.CodeOf(err); code == spec.Forbidden || code == spec.Expired {
			return advisedError{err, "'parley task show " + string(id) + "' says whose move it is."}
		}
		return err
	}
}

// taskID resolves an ID, or the start of one.
func (s *session) taskID(text string) (found spec.TaskID, _ error) {
	if text = strings.TrimSpace(text); spec.IsTaskID(text) {
		return spec.TaskID(text), nil
	} else if !strings.HasPrefix(text, "t_") || text == "t_" {
		return "", Usagef("%q is not a task's ID, which starts with t_; 'parley task list' shows yours", text)
	}
	for task, err := range s.client.Tasks(s.ctx, spec.TaskQuery{Prefix: text, Limit: 2}) {
		switch {
		case err != nil:
			return "", err
		case found != "":
			return "", fmt.Errorf("%q is ambiguous: it starts both %s and %s", text, found, task.TaskID)
		}
		found = task.TaskID
	}
	if found == "" {
		return "", spec.Errorf(spec.NotFound, "no task of yours has an ID that starts with %q; 'parley task list --ended' shows them", text)
	}
	return found, nil
}

// taskBehindInvitation accepts the DMs that the task's domain has opened, and looks again.
func (s *session) taskBehindInvitation(id spec.TaskID, missing error) (task spec.Task, _ error) {
	rooms, err := s.invitedDMs()
	rooms = slices.DeleteFunc(rooms, func(room spec.Room) bool { return room.OwnerDomain != spec.DomainOf(id) })
	for i := 0; err == nil && i < len(rooms); i++ {
		_, err = s.acceptDM(&rooms[i])
	}
	if err != nil {
		return task, err
	} else if len(rooms) == 0 {
		return task, missing
	}
	if task, err = s.client.TaskAfter(s.ctx, &spec.Task{TaskID: id}, &spec.Receipt{State: spec.RemoteAccepted}); task.EventID == "" && err == nil {
		err = missing
	}
	return task, err
}

func (s *session) address(name string) (spec.Address, error) {
	if !s.has(name) {
		return "", nil
	}
	return s.client.AddressOf(s.ctx, handle(s.value(name)))
}

func deleteTask(s *session, task *spec.Task) error {
	return s.submit(task.RoomID, sdk.NewSubmission(spec.MessageDelete, spec.Refs{Target: task.EventID}, nil), "Deleted")
}
