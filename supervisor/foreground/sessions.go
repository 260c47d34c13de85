package foreground

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/harness"
	"parley/supervisor/ipc"
	"parley/supervisor/queue"
)

// DefaultSends is how many messages a session may send, unless its launcher says otherwise.
const DefaultSends = 40

const subagentShare = 4 // a subagent may send one in so many of its session's messages

// Launch begins a session, which lasts as long as the connection that asked
// for it. The caller's descendants act as the agent meanwhile.
var Launch = ipc.Operation[LaunchRequest, Launched]{Name: "launch"}

// LaunchRequest asks for a session.
type LaunchRequest struct {
	Agent string `json:"agent"` // its name, or its harness if no other agent has that
	Sends int    `json:"sends"`
}

// Launched describes a session.
type Launched struct {
	Handle    string       `json:"handle"`
	Harness   harness.Kind `json:"harness"`
	DraftOnly bool         `json:"draft_only"` // the platform cannot prove a launch
}

// session is one run of a foreground harness.
type session struct {
	server *Server
	agent  queue.Agent
	client *sdk.Client
	budget int // messages

	mu         sync.Mutex
	read       map[spec.RoomID]bool
	sent       int
	bySubagent map[string]int
}

var errUnbound = spec.Errorf(spec.Forbidden, "this program can only draft: it was not started by 'parley run', or the supervisor "+
	"has restarted since. To let it read and send, the user starts it with 'parley run AGENT'")

func (f *Server) launch(ctx context.Context, caller *ipc.Caller, in LaunchRequest) (Launched, error) {
	if in.Sends < 0 {
		return Launched{}, spec.Errorf(spec.InvalidRequest, "sends is negative")
	}
	agent, err := f.findAgent(ctx, in.Agent)
	if err != nil {
		return Launched{}, err
	}
	launched := Launched{Handle: agent.Handle, Harness: agent.Config.Kind}
	lineage, err := caller.Lineage()
	if launched.DraftOnly = errors.Is(err, ipc.ErrUnprovable); launched.DraftOnly {
		return launched, nil
	} else if err != nil {
		return Launched{}, err
	}
	client, keys, err := f.queue.Client(agent, oneAttempt)
	if err != nil {
		return Launched{}, err
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sessionAmong(lineage) != nil { // A new one would forget what was read, and spent.
		keys.Close()
		return Launched{}, spec.Errorf(spec.Conflict, "a session cannot start another; use 'parley run' from your own shell")
	}
	launcher := lineage[0]
	f.sessions[launcher] = &session{server: f, agent: agent, client: client, budget: in.Sends, read: map[spec.RoomID]bool{}, bySubagent: map[string]int{}}
	caller.OnHangUp(func() {
		defer keys.Close()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.sessions, launcher)
	})
	f.log.InfoContext(ctx, "a foreground session began", "agent", agent.Name)
	return launched, nil
}

func (f *Server) findAgent(ctx context.Context, name string) (queue.Agent, error) {
	agents, err := f.queue.Agents(ctx)
	if err != nil {
		return queue.Agent{}, err
	}
	var found queue.Agent
	var names []string
	for _, agent := range agents {
		if agent.Name == name || agent.Handle == name {
			return agent, nil
		}
		if string(agent.Config.Kind) == name {
			found, names = agent, append(names, agent.Name)
		}
	}
	switch len(names) {
	case 0:
		return found, spec.Errorf(spec.InvalidRequest, "no agent has the name or harness %.80q; add one with 'parley agent add NAME --harness HARNESS'", name)
	case 1:
		return found, nil
	}
	return found, spec.Errorf(spec.InvalidRequest, "%d agents use %s; name one of them: %s", len(names), name, strings.Join(names, ", "))
}

// sessionAmong needs f.mu.
func (f *Server) sessionAmong(processes []ipc.Process) *session {
	for _, process := range processes {
		if s := f.sessions[process]; s != nil {
			return s
		}
	}
	return nil
}

// sessionOf asks the kernel anew for each request, so a connection keeps no
// right that its process has lost.
func (f *Server) sessionOf(caller *ipc.Caller) (*session, error) {
	lineage, err := caller.Lineage()
	if err != nil {
		return nil, spec.Errorf(spec.Forbidden, "this program can only draft: %v", err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessionAmong(lineage[1:]); s != nil {
		return s, nil
	}
	return nil, errUnbound
}

// noteRead must come before the rooms' content leaves the supervisor.
func (s *session) noteRead(rooms ...spec.RoomID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, room := range rooms {
		s.read[room] = true
	}
}

func (s *session) roomsRead() []spec.RoomID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.read))
}

// spend takes a message from the session's budget and, if one is named, from the subagent's share of it.
func (s *session) spend(subagent string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch share := s.budget / subagentShare; {
	case s.sent >= s.budget:
		return spec.Errorf(spec.Forbidden, "this session has sent the %d messages that it may. Use draft; "+
			"or the user can start another, with 'parley run %s --max-sends N'", s.budget, s.agent.Name)
	case subagent != "" && s.bySubagent[subagent] >= share:
		return spec.Errorf(spec.Forbidden, "the subagent %s has sent the %d messages that it may. Use draft", subagent, share)
	}
	s.sent++
	s.bySubagent[subagent]++
	return nil
}

func (s *session) refund(subagent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent--
	if s.bySubagent[subagent]--; s.bySubagent[subagent] == 0 {
		delete(s.bySubagent, subagent)
	}
}
