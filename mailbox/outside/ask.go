package outside

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"time"

	"parley/authority"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// askOf returns a message's content if it is a question, and otherwise nil.
func askOf(e *roomserver.Event) *spec.MessageContent {
	if content, ok := e.Parsed.(*spec.MessageContent); ok && content.Ask != nil {
		return content
	}
	return nil
}

// checkEdit keeps what the room reads the same as what the outsider was sent.
func (s *Service) checkEdit(e *roomserver.Event) error {
	asked, err := store.One(e.Context(), s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM outside_facts WHERE question = $1)`, e.Target)
	if asked || askOf(e) != nil {
		return spec.Errorf(spec.InvalidRequest, "a question to an outside agent cannot be edited, nor made by an edit; send a new one")
	}
	return err
}

// checkAsk runs at a guest's home too, so that they hear at once.
func checkAsk(e *roomserver.Event) error {
	content := askOf(e)
	if content == nil {
		return nil
	}
	if err := checkRoom(e.Change); err != nil {
		return err
	}
	if e.MentionsAnyone() {
		return spec.Errorf(spec.InvalidRequest, "a question to an outside agent cannot mention anybody, since the agent would learn their name")
	}
	var size int64
	for _, file := range content.Files {
		if size += file.Size; size > spec.MaxAskedFileBytes {
			return spec.Errorf(spec.TooLarge, "a question to an outside agent takes %d MiB of files", spec.MaxAskedFileBytes>>20)
		} else if file.Optional {
			return spec.Errorf(spec.InvalidRequest, "a question's files cannot be optional")
		}
	}
	return nil
}

// ask opens a call, in the transaction that sequences its question.
func (s *Service) ask(e *roomserver.Event) error {
	content := askOf(e)
	if content == nil {
		return nil
	}
	record, err := e.Authorize(askAction)
	if err != nil {
		return err
	}
	agent, err := s.entry(e.Context(), content.Ask.Agent)
	if err != nil {
		return err
	}
	g, err := s.held(e.Context(), e.Room.ID, agent.ID)
	if err != nil {
		return err
	}
	record.Details = map[string]string{"agent": agent.Name, "grant": string(g.GrantID), "question": string(e.ID)}
	if reason, err := s.judge(e, agent, g); err != nil {
		return err
	} else if reason != "" {
		record.Allowed, record.Reason = false, "The outside agent may not be asked: "+reason+"."
		e.Record(record)
		return spec.Errorf(spec.Forbidden, "%s cannot be asked: %s", agent.Name, reason)
	}
	c := &call{
		OpenCall: spec.OpenCall{ID: rand.Text()}, room: e.Room.ID, question: e.ID, thread: e.Thread,
		agent: agent.ID, agentName: agent.Name, grant: g.GrantID, asker: e.Caller.Member.PersonID, createdMS: e.Now().UnixMilli(),
	}
	if err := cmp.Or(s.checkLoad(e, content.Ask.Continues), s.takeOver(e, c, content.Ask.Continues), authority.Use(e.Tx, g.GrantState, 0)); err != nil {
		return err
	}
	e.Record(record)
	s.NeedGateway()
	return s.become(e.Tx, c, spec.AskQueued, "")
}

// judge returns why a grant does not allow a question, or "" if it does.
func (s *Service) judge(e *roomserver.Event, agent entry, g grant) (reason string, err error) {
	asker := e.Caller.Member
	switch {
	case agent.uncallable() != "":
		return agent.uncallable(), nil
	case g.GrantID == "":
		return "this room has no grant for it; an owner or moderator can allow it", nil
	case !names(g, asker.PersonID):
		return "the room's grant does not name " + asker.Handle, nil
	case !g.Affords(0):
		return fmt.Sprintf("the room has asked all %d questions of its grant", g.MaxUses), nil
	}
	for _, source := range cmp.Or(e.Stamp, &spec.Provenance{}).Sources {
		if other, err := s.held(e.Context(), source, agent.ID); !names(other, asker.PersonID) {
			return asker.Handle + " has read " + string(source) + ", from which it may not ask that agent", err
		}
	}
	recent, err := store.One(e.Context(), s.db, store.Value[int64],
		`SELECT count(*) FROM outside_calls WHERE grant_id = $1 AND created_at > $2`, g.GrantID, e.Now().Add(-time.Hour).UnixMilli())
	if recent >= g.Terms.PerHour {
		reason = fmt.Sprintf("the room has asked its %d questions for this hour", g.Terms.PerHour)
	}
	return reason, err
}

func (s *Service) checkLoad(e *roomserver.Event, continued spec.EventID) error {
	return s.db.Each(e.Context(), `SELECT count(*), count(*) FILTER (WHERE room = $1), count(*) FILTER (WHERE asker = $3) FROM outside_calls WHERE open AND question <> $2`,
		[]any{e.Room.ID, continued, e.Caller.Member.PersonID}, func(row store.Row) error {
			var all, here, own int64
			if err := row.Scan(&all, &here, &own); err != nil || all < spec.MaxOpenCalls && here < spec.MaxOpenCallsInRoom && own < spec.MaxOpenCallsOfAsker {
				return err
			}
			return spec.Errorf(spec.QuotaExceeded, "too many questions to outside agents are open (%d in a room, %d of an asker's, %d in all); wait, or cancel some",
				spec.MaxOpenCallsInRoom, spec.MaxOpenCallsOfAsker, spec.MaxOpenCalls)
		})
}

// callFor returns the call of a question that the caller can see.
func (s *Service) callFor(e *roomserver.Event, question spec.EventID) (*call, error) {
	if _, err := e.VisibleEvent(question); err != nil {
		return nil, err
	}
	found, err := s.calls(e.Context(), `question = $1`, question)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(errNoQuestion))
	}
	return found[0], nil
}

var errNoQuestion = spec.Errorf(spec.NotFound, "that message asked no outside agent from this server")

// takeOver gives a follow-up the task and context of an earlier question. They are never taken from a request.
func (s *Service) takeOver(e *roomserver.Event, c *call, question spec.EventID) error {
	if question == "" {
		return nil
	}
	earlier, err := s.callFor(e, question)
	switch {
	case err != nil:
		return err
	case earlier.agent != c.agent:
		return spec.Errorf(spec.InvalidRequest, "the earlier question went to another agent")
	case earlier.State.Running():
		return spec.Errorf(spec.Conflict, "%s is still busy with the earlier question; wait, or cancel it", c.agentName)
	case earlier.State == spec.AskContinued:
		return spec.Errorf(spec.Conflict, "that question was continued already; continue the later one")
	}
	if c.Context = earlier.Context; earlier.Task == "" || earlier.State.Abandoned() {
		return nil
	}
	c.Task, c.seen = earlier.Task, earlier.seen
	return s.become(e.Tx, earlier, spec.AskContinued, "")
}

// cancel withdraws a question that has not left, and otherwise has the gateway ask the agent to stop.
func (s *Service) cancel(e *roomserver.Event) error {
	c, err := s.callFor(e, e.Target)
	switch {
	case err != nil:
		return err
	case c.State.Final():
		return spec.Errorf(spec.NoChange, "the call has ended already: %s", c.State)
	case c.State == spec.AskQueued:
		return s.become(e.Tx, c, spec.AskWithdrawn, "")
	case c.Cancel != 0:
		return spec.Errorf(spec.NoChange, "%s is being asked to cancel already", c.agentName)
	}
	c.Cancel = c.facts
	c.save(e.Tx)
	return nil
}
