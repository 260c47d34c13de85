package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"parley/clients/sdk"
	"parley/spec"
)

// proxied times what "lease proxy" adds to a read from an MCP server that answers at once.
func proxied(ctx context.Context, t *trial) (added float64, err error) {
	tools := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: randomText(t.bodyBytes)}}}
	tools.AddTool(&mcp.Tool{Name: "read", InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return new(*result), nil })
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	defer upstream.Close()

	server := t.server.(*parleyServer)
	if err := server.cli(ctx, host, "proxy", "add", "notes", "--url", upstream.URL); err != nil {
		return 0, err
	}
	client, err := server.Client(handle(host))
	if err != nil {
		return 0, err
	}
	lease, err := sdk.Call(ctx, client, spec.StartLease, &spec.WithBody[spec.Mission]{Body: spec.Mission{
		Objective: "Read a note", Allow: []spec.MissionRule{{Action: "notes:read", Resource: []byte(`{"note": "n1"}`)}}, Budget: spec.MissionBudget{Calls: new(int64(1e9))},
	}})
	if err != nil {
		return 0, err
	}
	timed := func(transport mcp.Transport, tool string) (float64, error) {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, transport, nil)
		if err != nil {
			return 0, err
		}
		defer session.Close()
		return t.percentile(50, func() error {
			_, err := callTool(ctx, session, tool, map[string]string{"note": "n1"})
			return err
		})
	}
	direct, directErr := timed(&mcp.StreamableClientTransport{Endpoint: upstream.URL, DisableStandaloneSSE: true}, "read")
	guarded, err := timed(&mcp.CommandTransport{Command: server.Command(ctx, handle(host), "lease", "proxy", string(lease.LeaseID))}, "notes_read")
	return guarded - direct, errors.Join(directErr, err)
}
