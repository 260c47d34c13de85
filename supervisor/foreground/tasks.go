package foreground

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
)

var (
	assignTaskTool = ipc.Operation[assignInput, string]{Name: "assign_task"}
	askAndWaitTool = ipc.Operation[requestInput, string]{Name: "ask_and_wait"}
	replyTaskTool  = ipc.Operation[replyInput, string]{Name: "reply_to_task"}
)

type assignInput struct {
	To       string         `json:"to" jsonschema:"A person as name or name@domain, or an agent as owner/name."`
	Body     string         `json:"body" jsonschema:"What is wanted, in Markdown. The recipient sees nothing else of this session."`
	Data     map[string]any `json:"data,omitzero" jsonschema:"Structured input."`
	Room     string         `json:"room,omitzero" jsonschema:"The name or ID of a room that both are in. By default, the DM of the two people who answer for it."`
	Type     string         `json:"type,omitzero" jsonschema:"The type that relationships know it by. By default, general."`
	Deadline string         `json:"deadline,omitzero" jsonschema:"As 2031-12-31T14:30:00Z."`
	Subagent string         `json:"subagent,omitzero" jsonschema:"If you are a subagent, your name in lower-case letters, digits and dashes."`
}

type requestInput struct {
	assignInput
	Schema map[string]any `json:"schema,omitzero" jsonschema:"A self-contained JSON Schema of an object. Only data that fits it is taken for the answer."`
}

type replyInput struct {
	Task spec.TaskID `json:"task_id"`
	Body string      `json:"body" jsonschema:"The answer to the recipient's question."`
}

func objectOf(value map[string]any) jsontext.Value {
	if value == nil {
		return nil
	}
	text, _ := json.Marshal(value, json.Deterministic(true)) // It was JSON a moment ago.
	return text
}

func (s *session) assignTask(ctx context.Context, in assignInput) (string, error) {
	task, err := s.assign(ctx, in, sdk.NewTask{})
	if err != nil {
		return "", err
	}
	return render(summaryOf(&task))
}

func (s *session) askAndWait(ctx context.Context, in requestInput) (string, error) {
	var request sdk.NewTask
	request.Schema = objectOf(in.Schema)
	request.Response = sdk.ObligationFor(request.Schema)
	task, err := s.assign(ctx, in.assignInput, request)
	if err != nil {
		return "", err
	}
	if shown, err := s.showTask(ctx, showTaskInput{Task: task.TaskID, Wait: true}); err == nil {
		return shown, nil
	}
	return render(summaryOf(&task)) // An error would have the model ask again.
}

func (s *session) assign(ctx context.Context, in assignInput, given sdk.NewTask) (task spec.Task, err error) {
	if err := (messageInput{Room: cmp.Or(in.Room, "dm"), Body: in.Body, Subagent: in.Subagent}).check(); err != nil {
		return task, err
	}
	if in.Deadline != "" {
		if given.Deadline, err = time.Parse(time.RFC3339, in.Deadline); err != nil {
			return task, spec.Errorf(spec.InvalidRequest, "deadline is not a time such as 2031-12-31T14:30:00Z")
		}
	}
	to := strings.ToLower(strings.TrimPrefix(strings.TrimSpace(in.To), "@"))
	if given.Room, err = s.roomForTask(ctx, in.Room, to); err != nil {
		return task, s.withAssignRemedy(err)
	}
	given.To, given.Type, given.Body, given.Data = []string{to}, in.Type, in.Body, objectOf(in.Data)
	err = s.asAgent(given.Room, in.Subagent, func(provenance *spec.Provenance) (err error) {
		given.Provenance = provenance
		if task, err = s.client.Assign(ctx, given); task.TaskID != "" && undecided(ctx, err) {
			task.State, err = spec.TaskSubmitted, nil
		}
		return err
	})
	return task, s.withAssignRemedy(err)
}

func (s *session) roomForTask(ctx context.Context, named, to string) (spec.RoomID, error) {
	if named != "" {
		return s.findRoom(ctx, named)
	}
	found, err := sdk.Call(ctx, s.client, spec.FindTaskRoom, &spec.WithBody[spec.TaskRoomRequest]{Body: spec.TaskRoomRequest{To: to}})
	return found.RoomID, err
}

func (s *session) withAssignRemedy(err error) error {
	if refusal, ok := errors.AsType[*spec.Error](err); ok && refusal.Code == spec.Forbidden && strings.Contains(refusal.Message, "to assign tasks") {
		return fmt.Errorf("%w. Tell the user that they (not you) can allow it: parley agent allow %s --assign", err, s.agent.Name)
	}
	return err
}

// asAgent sends what a model wrote, within the session's budget and with what the session has read.
func (s *session) asAgent(room spec.RoomID, subagent string, send func(*spec.Provenance) error) error {
	if err := s.spend(subagent); err != nil {
		return err
	}
	provenance := s.provenanceIn(room, subagent)
	if err := send(provenance); err != nil {
		s.refund(subagent)
		return s.withRemedy(err, room, provenance)
	}
	return nil
}

func (s *session) replyToTask(ctx context.Context, in replyInput) (string, error) {
	task, err := s.client.Task(ctx, in.Task)
	if err = cmp.Or(spec.CheckBody(in.Body), err, s.checkProvider(task.RoomID)); err != nil {
		return "", err
	}
	err = s.asAgent(task.RoomID, "", func(provenance *spec.Provenance) error {
		receipt, err := s.client.Report(ctx, &task, sdk.Report{Type: spec.TaskReply, Content: spec.TaskReport{TaskText: spec.TaskText{Body: in.Body}}, Provenance: provenance})
		if err == nil {
			task, _ = s.client.TaskAfter(ctx, &task, &receipt) // It has been sent, whatever can be seen of that.
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return render(summaryOf(&task))
}
