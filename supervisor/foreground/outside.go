package foreground

import (
	"cmp"
	"context"
	"fmt"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/ipc"
)

// The tools for A2A agents that others run.
var (
	listOutsideTool = ipc.Operation[roomInput, string]{Name: "list_outside_agents"}
	askOutsideTool  = ipc.Operation[askInput, string]{Name: "ask_outside_agent"}
	readAnswerTool  = ipc.Operation[answerInput, string]{Name: "read_outside_answer"}
)

type roomInput struct {
	Room string `json:"room" jsonschema:"The room's name or ID."`
}

type askInput struct {
	Room      string       `json:"room" jsonschema:"The room's name or ID. Its members see the question and the answer."`
	Agent     string       `json:"agent" jsonschema:"A name from list_outside_agents."`
	Body      string       `json:"body" jsonschema:"All that the outside agent is told. It must mention nobody."`
	Continues spec.EventID `json:"continues,omitzero" jsonschema:"The event ID of an earlier question, to go on in its task or context."`
	Subagent  string       `json:"subagent,omitzero" jsonschema:"If you are a subagent, your name in lower-case letters, digits and dashes."`
}

type answerInput struct {
	Room     string       `json:"room" jsonschema:"The room's name or ID."`
	Question spec.EventID `json:"question" jsonschema:"The event ID that ask_outside_agent gave."`
}

func (s *session) listOutside(ctx context.Context, in roomInput) (string, error) {
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	offers, err := sdk.Call(ctx, s.client, spec.ListOutsideOffers, &spec.InRoom{Room: room})
	if err != nil {
		return "", err
	}
	descriptions := map[string]string{}
	for _, offer := range offers.Agents {
		if offer.Grant != nil {
			descriptions[offer.Name] = offer.Description
		}
	}
	return render(map[string]any{"notice": untrustedNotice, "untrusted_agents": descriptions})
}

func (s *session) askOutside(ctx context.Context, in askInput) (string, error) {
	message := messageInput{Room: in.Room, Body: in.Body, Subagent: in.Subagent}
	if err := cmp.Or(message.check(), spec.CheckHandle(in.Agent), spec.CheckLine("continues", string(in.Continues), maxNameRunes)); err != nil {
		return "", err
	}
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	return s.submit(ctx, room, message, sdk.Question(spec.Ask{Agent: in.Agent, Continues: in.Continues}, in.Body))
}

func (s *session) readAnswer(ctx context.Context, in answerInput) (string, error) {
	room, err := s.findRoom(ctx, in.Room)
	if err != nil {
		return "", err
	}
	q, err := sdk.Call(ctx, s.client, spec.GetQuestion, &spec.QuestionQuery{Room: room, Event: in.Question, Wait: true})
	if err != nil {
		return "", err
	}
	s.noteRead(room)
	result := struct {
		State spec.AskState `json:"state"`
		Says  string        `json:"explanation"`
		Next  string        `json:"next,omitzero"`
		Page  messagePage   `json:",embed"`
	}{State: q.State, Says: q.Explanation, Page: newestMessages(spec.EventPage{Events: q.Answers})}
	if q.State.Running() {
		result.Next = fmt.Sprintf("Call %s again to go on waiting. Do not ask again.", readAnswerTool.Name)
	}
	return render(result)
}
