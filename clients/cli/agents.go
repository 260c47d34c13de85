package cli

import (
	"errors"
	"slices"
	"strings"

	"parley/spec"
	"parley/supervisor/queue"
)

var agentCommands = command{use: "agent", short: "Add your agents, let them into rooms, and watch them", subcommands: []command{
	addAgentCommand,
	{use: "list", short: "List your agents, on every machine", run: listAgents},
	{
		use: "remove AGENT", short: "Revoke an agent, end its grants, and erase what it holds here", run: removeAgent,
		flags: []flag{{"local", "only erase it here, for one that has moved or whose server is gone"}},
	},
	allowCommand,
	{use: "disallow AGENT", short: "End an agent's grant, which takes it out of the room", run: disallow, flags: []flag{{"room", "the `ROOM`"}, {"tasks", "end its standing grant for tasks instead"}}},
	{use: "status [AGENT]", short: "Show an agent's grants, spend and work, and what stands in its way", run: agentStatus},
	{use: "log AGENT", short: "List an agent's latest turns", run: agentLog, flags: []flag{{"limit", "stop after `N` turns (default 50)"}}},
	{use: "why AGENT ROOM EVENT", short: "Say what came of a message, or why it did not wake an agent", run: agentWhy},
	{use: "cancel AGENT [ROOM] [EVENT]", short: "Cancel a turn, or all that are running", run: cancelTurns},
	{use: "pause AGENT", short: "Stop an agent for now; its mentions wait", run: pauseAgent(true, "Paused")},
	{use: "resume AGENT", short: "Let a paused agent go on", run: pauseAgent(false, "Resumed")},
}}

var allAgentsCommands = command{use: "agents", short: "Stop or resume every agent in the domain", subcommands: []command{
	{use: "stop", short: "Stop them all; their mentions wait", run: stopAgents(true, "All agents are stopped")},
	{use: "resume", short: "Let them go on", run: stopAgents(false, "Agents may go on")},
}}

// nameOf returns an agent's name from its handle, or from the name as it may be typed.
func nameOf(text string) string {
	text = handle(text)
	return text[strings.IndexByte(text, '/')+1:]
}

// ownAgent resolves the parameter AGENT.
func (s *session) ownAgent() (*spec.AgentInfo, error) {
	mine, err := call(s, spec.ListAgents, spec.Empty{})
	if err != nil {
		return nil, err
	}
	return findAgent(mine.Agents, s.value("AGENT"))
}

func findAgent(agents []spec.AgentInfo, text string) (*spec.AgentInfo, error) {
	text = handle(text)
	at := slices.IndexFunc(agents, func(a spec.AgentInfo) bool {
		return text == a.Handle || text == nameOf(a.Handle) || text == string(a.PersonID)
	})
	if at < 0 {
		return nil, spec.Errorf(spec.NotFound, "you have no agent %q; 'parley agent list' shows yours", text)
	}
	return &agents[at], nil
}

// withQueue lends use the profile's state, which it creates if there is none.
func (s *session) withQueue(use func(*queue.Queue) error) error {
	q, err := queue.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(use(q), q.Close())
}

// eachLocal visits the agents that this profile runs.
func (s *session) eachLocal(visit func(*queue.Queue, queue.Agent) error) error {
	if !queue.Exists(s.dir) {
		return nil
	}
	return s.withQueue(func(q *queue.Queue) error {
		agents, err := q.Agents(s.ctx)
		for _, agent := range agents {
			err = errors.Join(err, visit(q, agent))
		}
		return err
	})
}

func removeAgent(s *session) error {
	var missing error = spec.Errorf(spec.NotFound, "this profile has no agent %q", s.value("AGENT"))
	if !s.has("local") {
		agent, err := s.ownAgent()
		if err == nil {
			_, err = call(s, spec.RevokeHarness, spec.ByID{ID: string(agent.Harness.HarnessID)})
		}
		if missing = err; err != nil && spec.CodeOf(err) != spec.NotFound { // One that is revoked may still be here.
			return err
		}
	}
	text := handle(s.value("AGENT"))
	err := s.eachLocal(func(q *queue.Queue, agent queue.Agent) error {
		if text != agent.Name && text != agent.Handle && text != string(agent.ID) {
			return nil
		}
		missing = nil
		return q.RemoveAgent(s.ctx, agent)
	})
	return s.confirm(errors.Join(err, missing), "Removed")
}

func pauseAgent(paused bool, done string) func(*session) error {
	return func(s *session) error {
		agent, err := s.ownAgent()
		if err == nil {
			_, err = call(s, spec.PauseAgent, spec.ToAgent[spec.Switch]{Agent: string(agent.PersonID), Body: spec.Switch{Paused: paused}})
		}
		return s.confirm(err, done)
	}
}

func stopAgents(paused bool, done string) func(*session) error {
	return func(s *session) error {
		_, err := call(s, spec.StopAgents, body(spec.Switch{Paused: paused}))
		return s.confirm(err, done)
	}
}
