package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"parley/spec"
	"parley/sytest/rig"
)

// overMCP times the send tool of "parley mcp", as an agent's harness calls it. It adds the read tool.
func overMCP(ctx context.Context, t *trial) (median float64, err error) {
	r, daemon, err := startEcho(ctx, t)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	binary, err := rig.Binary()
	if err != nil {
		return 0, err
	}
	transport := &mcp.CommandTransport{Command: r.Command(ctx, handle(host), "run", "echo", "--max-sends", "100000", "--", binary, "mcp")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return 0, err
	}
	defer session.Close()

	s := &sender{room: r, send: func(ctx context.Context, body string) (string, error) {
		var sent struct {
			EventID string `json:"event_id"`
		}
		text, err := callTool(ctx, session, "send", map[string]string{"room": string(r.id), "body": body})
		if err == nil {
			err = json.Unmarshal([]byte(text), &sent)
		}
		return sent.EventID, err
	}}
	t.senders = append(t.senders, s)
	if median, err = medianOfFew(func() error { return t.sendOne(ctx, s) }); err != nil {
		return 0, err
	}
	t.figures["mcpread"], err = medianOfFew(func() error {
		text, err := callTool(ctx, session, "read", map[string]string{"room": string(r.id)})
		if last := s.acknowledged[len(s.acknowledged)-1]; err == nil && !strings.Contains(text, last.body) {
			err = fmt.Errorf("the read tool left out %s", last.id)
		}
		return err
	})
	return median, err
}

// medianOfFew stays within the burst of requests that a supervisor takes from one program.
func medianOfFew(act func() error) (float64, error) {
	var times []time.Duration
	for range 40 {
		if err := timeInto(&times, act); err != nil {
			return 0, err
		}
	}
	return percentileOf(times, 50), nil
}

// callTool returns the text of a tool's answer.
func callTool(ctx context.Context, session *mcp.ClientSession, tool string, arguments map[string]string) (string, error) {
	answer, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	if !answer.IsError && len(answer.Content) == 1 {
		if text, ok := answer.Content[0].(*mcp.TextContent); ok {
			return text.Text, nil
		}
	}
	return "", fmt.Errorf("the %s tool answered %s", tool, spec.MustEncode(answer.Content))
}
