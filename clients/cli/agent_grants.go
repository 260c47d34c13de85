package cli

import (
	"cmp"
	"fmt"
	"slices"

	"parley/spec"
)

var allowCommand = command{
	use: "allow AGENT", short: "Let an agent into a room, to wake on mentions and answer there, or let it work on tasks", run: allow,
	long: `Allowing it again in a room starts a fresh budget, and keeps the terms that you do
not name, the expiry too.`,
	example: `  parley agent allow reviewer --room backend
  parley agent allow reviewer --room backend --from bob --spend 5 --expires 7d
  parley agent allow reviewer --tasks --type review`,
	flags: append([]flag{
		{"room", "the `ROOM`"},
		{"from", "wake only for this `PERSON` or agent; can be repeated (default: everyone in the room)"},
		{"speak", "also let it send without being mentioned"},
		{"sink", "let what it reads here reach this other `ROOM`; can be repeated"},
		{"depth", fmt.Sprintf("let at most `N` agents' answers follow one another (default %d)", spec.DefaultBudget.Depth)},
		{"turns", fmt.Sprintf("at most `N` turns in all (default %d)", spec.DefaultBudget.Turns)},
		{"per-hour", fmt.Sprintf("at most `N` turns an hour (default %d)", spec.DefaultBudget.TurnsPerHour)},
		{"tokens", fmt.Sprintf("at most `N` tokens in all (default %d)", spec.DefaultBudget.Tokens)},
		{"turn-tokens", fmt.Sprintf("at most `N` tokens in one turn (default %d)", spec.DefaultBudget.TurnTokens)},
		{"spend", fmt.Sprintf("at most this many US `DOLLARS` in all (default %s)", dollars(spec.DefaultBudget.SpendMicros))},
		{"expires", fmt.Sprintf("end it at a `DATE`, or after a time such as 12h or 7d (default %dd)", spec.DefaultGrantLifetime/day)},
		{"reset", "start from the defaults, not from its present grant"},
	}, taskGrantFlags...),
}

func allow(s *session) error {
	if slices.ContainsFunc(taskGrantFlags, func(f flag) bool { return s.has(f.name) }) {
		return allowTasks(s)
	}
	agent, room, err := s.agentAndRoom()
	if err != nil {
		return err
	}
	// Changing one term must not quietly lift the others.
	terms := spec.Terms{Room: room, Actions: []spec.GrantAction{spec.GrantWake}}
	if current := grantIn(agent, room); current != nil && !s.has("reset") {
		terms = current.Terms
	}
	if err := s.readLimits(&terms); err != nil {
		return err
	}
	if s.has("speak") {
		terms.Actions = []spec.GrantAction{spec.GrantWake, spec.GrantSpeak}
	}
	if s.has("from") {
		if terms.Senders, err = s.people(s.arguments["from"]); err != nil {
			return err
		}
	}
	for _, name := range s.arguments["sink"] {
		sink, err := s.findRoom(name)
		if err != nil {
			return err
		}
		if !slices.Contains(terms.Sinks, sink) {
			terms.Sinks = append(terms.Sinks, sink)
		}
	}
	grant, err := call(s, spec.AllowAgent, spec.ToAgent[spec.Terms]{Agent: string(agent.PersonID), Body: terms})
	if err != nil {
		return err
	}
	return s.describe(grant, append([]row{{"Allowed", "@" + agent.Handle}}, s.grantRows(&grant)...)...)
}

func disallow(s *session) error {
	if s.has("tasks") {
		return disallowTasks(s)
	}
	agent, room, err := s.agentAndRoom()
	if err != nil {
		return err
	}
	grant := grantIn(agent, room)
	if grant == nil {
		return s.unchanged(spec.Errorf(spec.NoChange, "@%s has no grant in that room", agent.Handle))
	}
	_, err = call(s, spec.RevokeGrant, spec.ByID{ID: string(grant.GrantID)})
	return s.confirm(err, "Disallowed")
}

func grantIn(agent *spec.AgentInfo, room spec.RoomID) *spec.Grant {
	if at := slices.IndexFunc(agent.Grants, func(grant spec.Grant) bool { return grant.Room == room }); at >= 0 {
		return &agent.Grants[at]
	}
	return nil
}

func (s *session) agentAndRoom() (*spec.AgentInfo, spec.RoomID, error) {
	if len(s.arguments["room"]) != 1 {
		return nil, "", Usagef("give --room once, or --tasks")
	}
	agent, err := s.ownAgent()
	if err != nil {
		return nil, "", err
	}
	room, err := s.findRoom(s.value("room"))
	return agent, room, err
}

// readLimits sets those of a grant's budget and expiry that were given. Zero is
// refused, since to the server it means the default.
func (a arguments) readLimits(terms *spec.Terms) (err error) {
	budget := &terms.Budget
	for name, field := range map[string]*int64{
		"depth": &budget.Depth, "turns": &budget.Turns, "per-hour": &budget.TurnsPerHour, "tokens": &budget.Tokens, "turn-tokens": &budget.TurnTokens,
	} {
		n, err := a.number(name)
		if err != nil {
			return err
		}
		*field = cmp.Or(int64(n), *field)
	}
	if a.has("spend") {
		if budget.SpendMicros = parseDollars(a.value("spend")); budget.SpendMicros == 0 {
			return Usagef("--spend takes an amount above zero, such as 20 or 0.50, not %q", a.value("spend"))
		}
	}
	if a.has("expires") {
		terms.ExpiresAt, err = a.until("expires")
	}
	return err
}

func (s *session) grantRows(grant *spec.Grant) []row {
	budget, senders := grant.Budget, "anyone there"
	if len(grant.Senders) > 0 {
		senders = count(len(grant.Senders), "named sender")
	}
	var sinks []string
	for _, sink := range grant.Sinks {
		sinks = append(sinks, s.titleOf(sink))
	}
	return []row{
		{"Room", s.titleOf(grant.Room)},
		{"  May", when(slices.Contains(grant.Actions, spec.GrantWake), "wake for "+senders) + when(slices.Contains(grant.Actions, spec.GrantSpeak), ", and speak unprompted")},
		{"  Sinks", join(sinks)},
		{"  Used", fmt.Sprintf("%d of %d turns, %d of %d tokens, %s of %s", grant.Turns, budget.Turns, grant.Used.Tokens, budget.Tokens, dollars(grant.Used.SpendMicros), dollars(budget.SpendMicros))},
		{"  Limits", fmt.Sprintf("%d turns an hour, %d tokens a turn, depth %d", budget.TurnsPerHour, budget.TurnTokens, budget.Depth)},
		{"  Expires", grant.ExpiresAt},
	}
}
