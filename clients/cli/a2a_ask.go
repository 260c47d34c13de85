package cli

import (
	"cmp"
	"fmt"
	"slices"

	"parley/spec"
)

var askCommands = []command{
	{
		use: "ask ROOM NAME TEXT", short: "Ask an outside agent from a room, and wait for its answer", run: askOutside,
		long: `The room sees the question and the answer. The agent gets the text and the files, and
nothing about you or the room. A TEXT of - reads stdin.`,
		example: `  parley a2a ask travel flights "Lisbon to Oslo on 3 May"
  parley a2a ask travel flights "Economy" --continue 14`,
		flags: []flag{
			{"continue", "go on from the question `EVENT`, in its task or context"},
			{"file", "send this `FILE` too, once it has passed its scan; can be repeated"},
			{"thread", "ask in the thread under this `EVENT`"},
			{"key", "ask once however often it is repeated with this `KEY`"},
			{"no-wait", "return as soon as the question is stored"},
		},
	},
	{use: "answer ROOM EVENT", short: "Show what came of a question to an outside agent", run: showAnswer, flags: []flag{{"wait", "wait until it has ended, or needs somebody"}}},
	{use: "cancel ROOM EVENT", short: "Withdraw a question, or ask the outside agent to stop", run: submits(spec.AskCancel, "Asked to cancel")},
	{use: "agents ROOM", short: "List the outside agents, and which of them a room may ask", run: inRoom(listOffers)},
	{
		use: "allow ROOM NAME", short: "Let a room ask an outside agent", run: allowAsking,
		long: "Allowing it again starts a fresh budget, and keeps the terms that you do not name.",
		flags: []flag{
			{"asker", "only this `PERSON` may ask; an agent may only if it is named; can be repeated"},
			{"questions", fmt.Sprintf("at most `N` questions in all (default %d)", spec.DefaultAsks)},
			{"per-hour", fmt.Sprintf("at most `N` questions an hour (default %d)", spec.DefaultAsksPerHour)},
			{"expires", fmt.Sprintf("end it at a `DATE`, or after a time such as 12h or 7d (default %dd)", spec.DefaultGrantLifetime/day)},
			{"reset", "start from the defaults, not from the present grant"},
		},
	},
	{use: "disallow ROOM NAME", short: "End a room's leave to ask an outside agent, and its open questions", run: inRoom(disallowAsking)},
	outsideCommands,
}

func askOutside(s *session) error {
	room, err := s.room()
	if err != nil {
		return err
	}
	text, err := s.text()
	if err != nil {
		return err
	}
	ask := spec.Ask{Agent: s.value("NAME")}
	if ask.Continues, err = s.event(room, "continue"); err != nil {
		return err
	}
	message, receipt, err := s.sendWithFiles(room, spec.MessageContent{Body: text, Ask: &ask}, s.arguments["file"])
	if err != nil {
		return err
	} else if s.has("no-wait") {
		return s.reportReceipt(&receipt, &message, "Asked")
	}
	s.tell("Asked as event %d. Waiting; if you stop, 'parley a2a answer' shows the answer later.", receipt.Seq)
	q, err := s.client.AwaitAnswer(s.ctx, room, receipt.EventID)
	if err != nil {
		return err
	}
	if s.printQuestion(q); !slices.Contains([]spec.AskState{spec.AskCompleted, spec.AskResponse, spec.AskInputRequired}, q.State) {
		return fmt.Errorf("the question stands at %s, with no answer to rely on", q.State)
	}
	return nil
}

func showAnswer(s *session) error {
	room, err := s.room()
	if err != nil {
		return err
	}
	event, err := s.event(room, "EVENT")
	if err != nil {
		return err
	}
	q, err := call(s, spec.GetQuestion, spec.QuestionQuery{Room: room, Event: event})
	if err == nil && s.has("wait") {
		q, err = s.client.AwaitAnswer(s.ctx, room, event)
	}
	if err == nil {
		s.printQuestion(q)
	}
	return err
}

func (s *session) printQuestion(q spec.Question) {
	if s.json {
		result := struct {
			spec.Question
			Answers []eventJSON `json:"answers"`
		}{Question: q}
		for _, answer := range q.Answers {
			result.Answers = append(result.Answers, toJSON(answer))
		}
		s.printJSON(&result)
		return
	}
	for i := range q.Answers {
		s.printEvent(&q.Answers[i], view{folded: true})
	}
	for _, fact := range q.Facts {
		if fact.State.Aside() && fact.Text != fmt.Sprintf(spec.AskStates[spec.AskArtifact], fact.Agent)+"." {
			s.printf("%s", fact.Text)
		}
	}
	s.printf("%s", q.Explanation)
	if q.State == spec.AskInputRequired {
		s.tell("Reply with: parley a2a ask %s %s TEXT --continue %d", q.Room, q.Agent, q.Event.Seq())
	}
}

func listOffers(s *session, room spec.RoomID) error {
	offers, err := call(s, spec.ListOutsideOffers, spec.InRoom{Room: room})
	return list(s, each(offers.Agents, err), "NAME,ENDPOINT,ASKED,EXPIRES,DESCRIPTION", func(o *spec.OutsideOffer) row {
		if o.Grant == nil {
			return row{o.Name, o.Endpoint, "not allowed", "", o.Description}
		}
		return row{o.Name, o.Endpoint, fmt.Sprint(o.Grant.Uses, " of ", o.Grant.MaxUses), o.Grant.ExpiresAt, o.Description}
	})
}

// askGrant returns the room's grant for the outside agent NAME, or nil.
func (s *session) askGrant(room spec.RoomID) (*spec.AskGrant, error) {
	offers, err := call(s, spec.ListOutsideOffers, spec.InRoom{Room: room})
	if at := slices.IndexFunc(offers.Agents, func(o spec.OutsideOffer) bool { return o.Name == s.value("NAME") }); at >= 0 {
		return offers.Agents[at].Grant, nil
	}
	return nil, err
}

func allowAsking(s *session) error {
	room, err := s.room()
	if err != nil {
		return err
	}
	asked := spec.NewAskGrant{Agent: s.value("NAME")}
	if current, err := s.askGrant(room); err != nil {
		return err
	} else if current != nil && !s.has("reset") { // Changing one term must not quietly lift the others.
		asked.AskTerms, asked.Questions, asked.ExpiresAt = current.AskTerms, current.MaxUses, current.ExpiresAt
	}
	limits := spec.Terms{Budget: spec.Budget{TurnsPerHour: asked.PerHour}, ExpiresAt: asked.ExpiresAt}
	questions, err := s.number("questions")
	if err := cmp.Or(err, s.readLimits(&limits)); err != nil {
		return err
	}
	asked.Questions, asked.PerHour, asked.ExpiresAt = cmp.Or(int64(questions), asked.Questions), limits.Budget.TurnsPerHour, limits.ExpiresAt
	if s.has("asker") {
		if asked.Askers, err = s.people(s.arguments["asker"]); err != nil {
			return err
		}
	}
	g, err := call(s, spec.AllowAsking, spec.ToRoom[spec.NewAskGrant]{Room: room, Body: asked})
	if err != nil {
		return err
	}
	return s.describe(g, row{"Allowed", g.Agent}, row{"Room", s.titleOf(room)}, row{"Askers", cmp.Or(when(len(g.Askers) > 0, fmt.Sprint(len(g.Askers), " named")), "everybody there, but no agent")},
		row{"Limits", fmt.Sprintf("%d questions, %d an hour", g.MaxUses, g.PerHour)}, row{"Expires", g.ExpiresAt})
}

func disallowAsking(s *session, room spec.RoomID) error {
	grant, err := s.askGrant(room)
	if grant == nil {
		return s.unchanged(cmp.Or(err, error(spec.Errorf(spec.NoChange, "the room has no grant for %s", s.value("NAME")))))
	}
	_, err = call(s, spec.RevokeAsking, spec.ByID{ID: string(grant.GrantID)})
	return s.confirm(err, "Disallowed")
}
