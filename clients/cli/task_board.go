package cli

import (
	"cmp"
	"slices"

	"parley/spec"
)

const taskHeadings = "TASK,STATE,FROM,TO,WAITING ON,TYPE,DEADLINE"

func (s *session) taskRow(task *spec.Task) row {
	var to, waitingOn []string
	for _, branch := range task.Branches {
		if to = append(to, s.shortAddress(branch.Recipient)); branch.WaitingOn != "" && !slices.Contains(waitingOn, s.shortAddress(branch.WaitingOn)) {
			waitingOn = append(waitingOn, s.shortAddress(branch.WaitingOn))
		}
	}
	return row{shortID(task.TaskID), task.State, s.shortAddress(task.Assigner), join(to), join(waitingOn), task.Type, when(!task.Final, cellText(task.Deadline))}
}

func listTasks(s *session) (err error) {
	query := spec.TaskQuery{Waiting: s.value("waiting"), Role: s.value("role"), Status: when(!s.has("ended"), "open")}
	if query.Room, err = s.optionalRoom(); err != nil {
		return err
	}
	return cmp.Or(list(s, s.client.Tasks(s.ctx, query), taskHeadings, s.taskRow), s.tellOfInvitations())
}

// tellOfInvitations accepts none, since looking must not show up for the others.
func (s *session) tellOfInvitations() error {
	rooms, err := s.invitedDMs()
	if err = cmp.Or(err, s.out.Flush()); err != nil {
		return err
	}
	for _, room := range rooms {
		s.tell("Any task from %s is hidden until you accept their DM: parley room join %s", s.title(&room), room.RoomID)
	}
	return nil
}

func showBoard(s *session) error {
	const finishedShown = 10
	me, err := s.client.Address(s.ctx)
	if err != nil {
		return err
	}
	board := struct {
		Me       []spec.Task `json:"waiting_on_me"`
		Them     []spec.Task `json:"waiting_on_them"`
		Finished []spec.Task `json:"finished"`
	}{}
	for task, err := range s.client.Tasks(s.ctx, spec.TaskQuery{Status: "open"}) {
		if err != nil {
			return err
		}
		if slices.ContainsFunc(task.Branches, func(branch spec.TaskBranch) bool { return branch.WaitingOn == me }) {
			board.Me = append(board.Me, *task)
		} else {
			board.Them = append(board.Them, *task)
		}
	}
	finished, err := call(s, spec.ListTasks, spec.TaskQuery{Status: "finished", Limit: finishedShown})
	if board.Finished = finished.Tasks; err != nil {
		return err
	} else if s.json {
		s.printJSON(board)
		return nil
	}
	for i, column := range [][]spec.Task{board.Me, board.Them, board.Finished} {
		s.printf("%s%s", []string{"Waiting on you", "Waiting on others", "Finished"}[i], when(len(column) == 0, ": none"))
		if len(column) > 0 {
			_ = list(s, each(column, nil), taskHeadings, s.taskRow)
		}
		if i < 2 {
			s.printLine("")
		}
	}
	return s.tellOfInvitations()
}
