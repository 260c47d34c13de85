package published

import (
	"context"
	"errors"
	"slices"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// How much of a conversation a worker is shown besides the request.
const briefMessages, briefBytes = 200, 256 << 10

var errNoRequest = spec.Errorf(spec.NotFound, "the message is no request to this agent under a route that is in force")

func refuseA2AContent(e *roomserver.Event) error {
	if content, ok := e.Parsed.(*spec.MessageContent); ok && content.A2A != nil {
		return spec.Errorf(spec.InvalidRequest, "only a published agent's answer to an outsider has a2a content")
	}
	return nil
}

// pending returns the task whose latest request an event is, if its caller still has access.
func (s *Service) pending(ctx context.Context, agent spec.PersonID, request spec.EventID) (t task, a asker, err error) {
	if t, err = s.oneTask(ctx, `t.request = $1 AND t.agent = $2`, request, agent); err == nil {
		a, err = s.findAsker(ctx, t.route, func(c caller) bool { return c.ID == t.caller })
	}
	return t, a, err
}

// answer makes a task's next step of the message that completes its turn. Nothing else that is said in the room leaves it.
func (s *Service) answer(e *roomserver.Event) error {
	if e.Stamp == nil || e.Stamp.Cause == "" {
		return refuseA2AContent(e)
	}
	t, a, err := s.pending(e.Context(), e.Caller.Agent(), e.Stamp.Cause)
	if errors.Is(err, errNoSuchTask) {
		return refuseA2AContent(e)
	} else if err != nil {
		return err
	}
	content := e.Parsed.(*spec.MessageContent)
	if err := checkAnswer(content, e.Stamp); err != nil {
		return err
	}
	state := content.A2A.State
	t.direct = t.waited && state == spec.A2ACompleted && (content.A2A.Direct || a.route.Terms.Direct)
	t.step(e.Tx, state, e.ID)
	return nil
}

func checkAnswer(content *spec.MessageContent, stamp *spec.Provenance) error {
	if content.A2A == nil || stamp.Assurance != spec.Sandboxed || len(stamp.Sources) > 0 {
		return spec.Errorf(spec.Forbidden, "an outsider is answered only by a clean worker that was given the request's brief")
	}
	parts := content.A2AParts()
	shown, err := spec.NewA2AMessage(spec.A2AContent{Parts: parts})
	switch {
	case err != nil:
		return err
	case len(content.Files) > 0 || slices.ContainsFunc(parts, func(part spec.A2APart) bool { return part.File != "" }):
		return spec.Errorf(spec.InvalidRequest, "a room's files cannot go to an outsider")
	case shown.Body != content.Body:
		return spec.Errorf(spec.InvalidRequest, "the answer's body must show the room exactly what its parts give the outsider")
	}
	return roomserver.OneOf("state", content.A2A.State, spec.A2AOutcomes...)
}

// Brief returns what the worker may see for a request: the requests and answers of its context, and none of the room's other talk.
func (s *Service) Brief(ctx context.Context, agent *identity.Caller, in *spec.EventQuery) (brief spec.A2ABrief, err error) {
	view, err := s.Rooms.View(ctx, agent, in.Room)
	if err != nil {
		return brief, err
	}
	t, a, err := s.pending(ctx, agent.Agent(), in.Event)
	if errors.Is(err, errNoSuchTask) || errors.Is(err, errShutOut) || err == nil && (a.route.Room != in.Room || !t.state.Busy()) {
		return brief, errNoRequest
	} else if err != nil {
		return brief, err
	}
	earlier, err := store.List(ctx, s.db, store.Value[spec.EventID], `
		SELECT s.event FROM a2a_tasks t CROSS JOIN a2a_steps s
		WHERE t.route = $1 AND t.caller = $2 AND t.context = $3 AND s.task = t.id AND s.event <> ''
		AND s.position < (SELECT position FROM a2a_tasks WHERE id = $4) ORDER BY s.position DESC LIMIT $5`, t.route, t.caller, t.context, t.id, briefMessages)
	if err != nil {
		return brief, err
	}
	brief = spec.A2ABrief{Agent: a.route.Terms.Name, TaskID: t.id, ContextID: t.context}
	left := briefBytes
	for i, id := range append([]spec.EventID{in.Event}, earlier...) {
		message, stored, err := read(ctx, view, id)
		switch {
		case err != nil:
			return brief, err
		case message.A2A == nil && i == 0:
			return brief, errNoRequest
		case message.A2A == nil:
			continue
		}
		if left -= len(message.Body); left < 0 && i > 0 {
			break
		}
		said := spec.BriefMessage{Sender: brief.Agent, Time: spec.TimeOf(stored.TimeMS), MessageContent: message}
		if stored.Actor.Kind == spec.ActorExternal { // Not by the owner's name for them, which may say who works here.
			said.Sender = spec.Sender{Kind: spec.ActorExternal, Name: "caller"}.Label()
		}
		said.A2A.Parts = slices.DeleteFunc(said.A2A.Parts, func(part spec.A2APart) bool { return part.Data == "" }) // The body has the rest.
		brief.Messages = append(brief.Messages, said)
	}
	slices.Reverse(brief.Messages)
	return brief, nil
}
