package cli

import (
	"cmp"
	"fmt"
	"time"

	"parley/spec"
	"parley/supervisor/queue"
)

func agentLog(s *session) error {
	limit, err := s.number("limit")
	if err != nil {
		return err
	}
	agent, err := s.ownAgent()
	if err != nil {
		return err
	}
	log, err := call(s, spec.ListTurns, spec.TurnLogQuery{Agent: string(agent.PersonID), Limit: limit})
	return s.listTurns(log.Turns, err)
}

func (s *session) listTurns(turns []spec.Turn, err error) error {
	return list(s, each(turns, err), "TIME,ROOM,EVENT,STATE,TOKENS,SPEND,REASON", func(turn *spec.Turn) row {
		var latest time.Time
		if n := len(turn.Facts); n > 0 {
			latest = turn.Facts[n-1].Time
		}
		return row{latest, s.titleOf(turn.Room), turn.Event.Seq(), turn.State, turn.Used.Tokens, dollars(turn.Used.SpendMicros), spec.Reasons[turn.Reason]}
	})
}

// turnQuery resolves AGENT, and ROOM and EVENT if they were given.
func (s *session) turnQuery() (agent *spec.AgentInfo, query spec.TurnQuery, err error) {
	if agent, err = s.ownAgent(); err != nil {
		return nil, query, err
	}
	if query.Agent = string(agent.PersonID); s.has("ROOM") {
		if query.Room, err = s.room(); err == nil {
			query.Event, err = s.event(query.Room, "EVENT")
		}
	}
	return agent, query, err
}

func cancelTurns(s *session) error {
	agent, query, err := s.turnQuery()
	if err != nil {
		return err
	}
	if s.has("EVENT") {
		turn, err := call(s, spec.CancelTurn, query)
		if err != nil {
			return s.unchanged(err)
		}
		return s.report(turn, "%s", turn.Explanation)
	}
	var canceled []spec.Turn
	for _, running := range agent.Running {
		if query.Room != "" && running.Room != query.Room {
			continue
		}
		turn, err := call(s, spec.CancelTurn, spec.TurnQuery{Agent: query.Agent, Room: running.Room, Event: running.Event})
		if code := spec.CodeOf(err); err == nil {
			canceled = append(canceled, turn)
		} else if code != spec.Conflict && code != spec.NoChange { // It has just ended.
			return err
		}
	}
	return s.listTurns(canceled, nil)
}

var stages = map[queue.Stage]string{
	queue.Stored:    "the mention is stored",
	queue.Committed: "the mention is stored, and its turn is running or waits to",
	queue.Answered:  "the answer is stored, and waits to be sent",
	queue.Failed:    "the turn has failed, and the server has yet to hear",
	queue.Done:      "the turn is over",
}

var awaited = map[spec.Reason]string{queue.AwaitsFloor: " once it has the floor", queue.AwaitsModel: " once its model answers"}

func agentWhy(s *session) error {
	agent, query, err := s.turnQuery()
	if err != nil {
		return err
	}
	type local struct {
		Running bool        `json:"supervisor_running"`
		Trouble string      `json:"trouble,omitzero"`
		Turn    *queue.Turn `json:"turn,omitzero"`
	}
	var result struct {
		spec.Turn
		Local *local `json:"local,omitzero"`
	}
	if result.Turn, err = call(s, spec.GetTurn, query); err != nil {
		return err
	}
	err = s.eachLocal(func(q *queue.Queue, here queue.Agent) (err error) {
		if here.HarnessID == agent.Harness.HarnessID {
			result.Local = &local{Running: queue.Served(s.dir), Trouble: here.Trouble}
			result.Local.Turn, err = q.Inbox(here.ID).Turn(s.ctx, spec.Mention{Room: query.Room, Event: query.Event})
		}
		return err
	})
	if err != nil {
		return err
	}
	rows := []row{{"Server", result.Explanation}}
	for _, fact := range result.Facts {
		rows = append(rows, row{"  " + string(fact.State), fact.Time.Local().Format(time.DateTime)})
	}
	var detail string
	if here := result.Local; here != nil {
		if !result.State.Final() {
			rows = append(rows, row{"Supervisor", cmp.Or(when(!here.Running, "not running; start it with 'parley supervisor'"), here.Trouble, "running")})
		}
		if turn := here.Turn; turn != nil {
			detail = turn.Detail
			rows = append(rows, row{"Here", stages[turn.Stage] + awaited[turn.Reason]},
				row{"Attempts", fmt.Sprintf("%d, with %s, for %s", turn.Attempts, count(turn.Failures, "failure"), count(turn.Used.Tokens, "token"))})
		}
	}
	err = s.describe(result, rows...)
	if detail != "" && !s.json {
		s.printParagraph("The latest failure: ", detail)
	}
	return err
}
