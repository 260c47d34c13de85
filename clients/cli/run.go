package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/foreground"
	"parley/supervisor/harness"
	"parley/supervisor/ipc"
	"parley/supervisor/mcp"
	"parley/supervisor/queue"
)

// unreadTimeout keeps a status line from waiting on a server that is down.
const unreadTimeout = 2 * time.Second

var foregroundCommands = []command{
	{
		use: "run AGENT [ARGS...]", short: "Start your own harness, with tools to read and send as your agent", run: runHarness, signedOut: true,
		long: `AGENT is an agent's name, or its harness if no other agent has that. What follows
-- goes to the harness; for an exec agent, it is the program to start.`,
		example: `  parley run claude
  parley run reviewer -- --continue`,
		flags: []flag{{"max-sends", fmt.Sprintf("let it send `N` messages, and each subagent a quarter of them (default %d)", foreground.DefaultSends)}},
	},
	{
		use: "mcp", short: "Serve the agent tools to a harness, over the Model Context Protocol", run: serveMCP, signedOut: true,
		long: `Harnesses start this themselves. Outside "parley run" it can only draft.`,
		subcommands: []command{{
			use: "setup claude|codex|pi|antigravity", short: "Add the tools to the settings of a harness that needs it", run: setUpMCP, signedOut: true,
			flags: []flag{{"remove", "take them out again"}},
		}},
	},
	draftCommands,
	{
		use: "unread", short: "Print how many messages are unread, for a status line", run: unread, signedOut: true,
		long: `Under "parley run" it counts the agent's messages, and otherwise yours.`,
	},
}

func (s *session) binding() (binding mcp.Binding, err error) {
	if binding.Profile, err = filepath.Abs(s.dir); err != nil {
		return binding, err
	}
	binding.Dir = queue.Dir(binding.Profile)
	binding.Program, err = os.Executable()
	return binding, err
}

func runHarness(s *session) (err error) {
	asked := foreground.LaunchRequest{Agent: handle(s.value("AGENT")), Sends: foreground.DefaultSends}
	if s.has("max-sends") {
		if asked.Sends, err = strconv.Atoi(s.value("max-sends")); err != nil || asked.Sends < 0 {
			return Usagef("--max-sends is a whole number, from 0")
		}
	}
	binding, err := s.binding()
	if err != nil {
		return err
	}
	supervisor, err := ipc.Dial(s.ctx, binding.Dir)
	if err != nil {
		return err
	}
	defer supervisor.Close() // The session lasts as long as this connection.
	launched, err := ipc.Call(s.ctx, supervisor, foreground.Launch, asked)
	if err != nil {
		return err
	}
	line, err := binding.Command(launched.Harness, s.arguments["ARGS"])
	if err != nil {
		return err
	}
	if launched.DraftOnly {
		s.tell("It can only draft: %v.", ipc.ErrUnprovable)
	}
	program := exec.Command(line[0], line[1:]...)
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	program.Env = append(os.Environ(), "PARLEY_PROFILE="+binding.Profile)
	return runInForeground(program)
}

func serveMCP(s *session) error { return mcp.Serve(s.ctx, queue.Dir(s.dir), s.cmd.Root().Version) }

func setUpMCP(s *session) error {
	if kind := harness.Kind(s.value("claude|codex|pi|antigravity")); kind != harness.Antigravity {
		return s.report(change{}, "Nothing to do: 'parley run %s' brings the tools with it, and leaves your settings alone.", kind)
	}
	binding, err := s.binding()
	if err != nil {
		return err
	}
	path, err := binding.SetUpAntigravity(s.has("remove"))
	if s.has("remove") {
		return s.confirm(err, "Removed from "+path)
	}
	return s.confirm(err, "Added to "+path+". Start it with 'parley run antigravity'.")
}

func unread(s *session) error {
	ctx, cancel := context.WithTimeout(s.ctx, unreadTimeout)
	defer cancel()
	counts, err := ipc.Ask(ctx, queue.Dir(s.dir), foreground.CountUnread, spec.Empty{})
	if errors.Is(err, ipc.ErrNoSupervisor) || spec.CodeOf(err) == spec.Forbidden {
		if err = s.open(sdk.Options{RetryFor: sdk.NoRetry}); err == nil {
			counts, err = foreground.UnreadOf(ctx, s.client)
		}
	}
	if err != nil {
		return err
	}
	return s.report(counts, "%d", counts.Unread)
}
