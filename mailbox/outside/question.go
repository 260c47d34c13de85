package outside

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/longpoll"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

// Question says where a question stands, from the facts and answers that the caller can read.
func (s *Service) Question(ctx context.Context, caller *identity.Caller, in *spec.QuestionQuery) (q spec.Question, err error) {
	var view *roomserver.View
	err = s.waiters.Await(ctx, s.Draining, spec.MaxAskWait, func(w *longpoll.Waiter) (_ bool, err error) {
		w.Watch(anyCall)
		if view, err = s.Rooms.View(ctx, caller, in.Room); err == nil {
			q, err = s.readFacts(ctx, view, in.Event)
		}
		return !in.Wait || !q.State.Running(), err
	})
	for _, fact := range q.Facts {
		if fact.Said != "" && err == nil {
			var answer spec.Event
			answer, err = view.Event(ctx, fact.Said)
			q.Answers = append(q.Answers, answer)
		}
	}
	return q, err
}

func (s *Service) readFacts(ctx context.Context, view *roomserver.View, question spec.EventID) (spec.Question, error) {
	q := spec.Question{Room: view.Room.ID, Event: question}
	if _, err := view.Event(ctx, question); err != nil {
		return q, err
	}
	ids, err := store.List(ctx, s.db, store.Value[spec.EventID],
		`SELECT fact FROM outside_facts WHERE question = $1 AND seq <= $2 ORDER BY seq LIMIT $3`, question, view.AsOf, int64(2*spec.MaxCallFacts))
	if len(ids) == 0 {
		return q, cmp.Or(err, error(errNoQuestion))
	}
	for _, id := range ids {
		event, err := view.Event(ctx, id)
		if err != nil {
			return q, err
		}
		var fact spec.AskFactContent
		if json.Unmarshal(event.Content, &fact) != nil {
			continue
		}
		if q.Facts = append(q.Facts, fact); !fact.State.Aside() {
			q.Agent, q.State, q.Explanation = fact.Agent, fact.State, fact.Text
		}
	}
	return q, nil
}
