package foreground

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
)

var (
	listTasksTool = ipc.Operation[listTasksInput, string]{Name: "list_tasks"}
	showTaskTool  = ipc.Operation[showTaskInput, string]{Name: "show_task"}
)

// readingTime is what a call that waits keeps of its time, to read the answer.
const readingTime = 3 * time.Second

type listTasksInput struct {
	Finished bool   `json:"finished,omitzero" jsonschema:"List the finished tasks, and not the open ones."`
	Page     string `json:"page,omitzero" jsonschema:"The page of the previous result, for older tasks."`
}

type showTaskInput struct {
	Task spec.TaskID `json:"task_id"`
	Wait bool        `json:"wait,omitzero" jsonschema:"First wait a while for its result or its question."`
}

// taskSummary has nothing that anyone wrote: addresses and states cannot say anything.
type taskSummary struct {
	Task       spec.TaskID     `json:"task_id"`
	State      spec.TaskState  `json:"state"`
	Final      bool            `json:"final"`
	Meaning    string          `json:"meaning"`
	Assigner   spec.Address    `json:"assigner"`
	Recipients []taskRecipient `json:"recipients,omitempty"`
	Deadline   time.Time       `json:"deadline,omitzero"`
	Next       string          `json:"next,omitzero"`
}

type taskRecipient struct {
	Recipient spec.Address   `json:"recipient"`
	State     spec.TaskState `json:"state"`
	WaitingOn spec.Address   `json:"waiting_on,omitzero"`
}

func summaryOf(task *spec.Task) taskSummary {
	summary := taskSummary{Task: task.TaskID, State: task.State, Final: task.Final, Meaning: spec.TaskStates[task.State].Meaning, Assigner: task.Assigner, Deadline: task.Deadline}
	for _, branch := range task.Branches {
		summary.Recipients = append(summary.Recipients, taskRecipient{branch.Recipient, branch.State, branch.WaitingOn})
	}
	switch {
	case task.Final:
	case len(task.Branches) == 0:
		summary.Next = "The server has not confirmed it. Assign it again only if " + showTaskTool.Name + " says that there is no such task."
	case task.State == spec.TaskInputRequired:
		summary.Next = "Answer the question with " + replyTaskTool.Name + "."
	default:
		summary.Next = "There is no result yet. Do not assign it again: call " + showTaskTool.Name + " with wait, now or later."
	}
	return summary
}

func (s *session) listTasks(ctx context.Context, in listTasksInput) (string, error) {
	query := spec.TaskQuery{Status: "open", After: in.Page}
	if in.Finished {
		query.Status = "finished"
	}
	page, err := sdk.Call(ctx, s.client, spec.ListTasks, &query)
	if err != nil {
		return "", err
	}
	tasks := make([]taskSummary, len(page.Tasks))
	for i := range page.Tasks {
		tasks[i] = summaryOf(&page.Tasks[i])
		tasks[i].Next = ""
	}
	return render(struct {
		Tasks []taskSummary `json:"tasks"`
		Page  string        `json:"page,omitzero"`
	}{tasks, page.Next})
}

type shownFact struct {
	State spec.TaskState `json:"state"`
	By    string         `json:"asserted_by"`
	Time  time.Time      `json:"time,omitzero"`
}

type shownText struct {
	Type    spec.EventType `json:"type"`
	By      spec.Address   `json:"by"`
	Body    string         `json:"untrusted_body,omitzero"`
	Data    jsontext.Value `json:"untrusted_data,omitzero"`
	Files   []listedFile   `json:"files,omitempty"`
	Clipped bool           `json:"clipped,omitzero"`
}

func (s *session) showTask(ctx context.Context, in showTaskInput) (string, error) {
	const maxFacts = 30
	task, err := s.client.Task(ctx, in.Task)
	if err == nil && in.Wait {
		task, err = s.awaitOutcome(ctx, task)
	}
	if err != nil {
		return "", err
	}
	shown := struct {
		taskSummary
		Timeline []shownFact `json:"timeline"`
		Notice   string      `json:"notice,omitzero"`
		Texts    []shownText `json:"texts,omitempty"`
	}{taskSummary: summaryOf(&task)}
	for _, fact := range task.Facts[max(0, len(task.Facts)-maxFacts):] {
		by := string(fact.By)
		if by == "" {
			by = "the server of " + fact.Domain
		}
		shown.Timeline = append(shown.Timeline, shownFact{fact.State, by, fact.Time.Truncate(time.Second)})
	}
	// A task for this agent is its clean worker's to read, and one that nobody has answered has nothing to tell.
	if task.MayOpen && slices.ContainsFunc(task.Facts, func(fact spec.TaskFact) bool { return fact.TextBytes > 0 && fact.By != task.Assigner }) {
		if shown.Texts, err = s.answersTo(ctx, &task); err != nil {
			return "", err
		}
		shown.Notice = untrustedNotice
	}
	return render(shown)
}

func (s *session) awaitOutcome(ctx context.Context, task spec.Task) (spec.Task, error) {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-readingTime))
	defer cancel()
	latest, err := s.client.AwaitOutcome(ctx, task.TaskID)
	if latest.TaskID != "" {
		task = latest
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return task, err
}

// answersTo returns as many of the latest texts after the assignment as fit.
func (s *session) answersTo(ctx context.Context, task *spec.Task) (texts []shownText, err error) {
	if err := s.checkProvider(task.RoomID); err != nil {
		return nil, err
	}
	release, err := s.client.OpenTask(ctx, task)
	if err != nil {
		return nil, err
	}
	s.noteRead(task.RoomID)
	bytesLeft := maxReadBytes
	for _, text := range slices.Backward(release.Texts) {
		if text.Type == spec.TaskAssign || bytesLeft <= 0 {
			break
		}
		body := fmt.Sprintf("%.*s", bytesLeft, text.Body)
		files := filesOf(text.Files)
		texts = append(texts, shownText{text.Type, text.By, body, text.Data, files, body != text.Body})
		bytesLeft -= len(body) + len(text.Data) + len(spec.MustEncode(files))
	}
	slices.Reverse(texts)
	return texts, nil
}
