package agents_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/mockmodel"
	"parley/sytest/rig"
)

func TestRealHarnessesCallALeasedTool(t *testing.T) {
	type lookUp struct {
		Order string `json:"order"`
	}
	const shopKey = "shop-key-6Hq2Lx"
	asked := make(chan string, 100)
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(shop, &mcp.Tool{Name: "status", Description: "Where an order is"}, func(_ context.Context, call *mcp.CallToolRequest, in lookUp) (*mcp.CallToolResult, any, error) {
		asked <- in.Order + " " + call.Extra.Header.Get("Authorization")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "in Rotterdam"}, &mcp.ImageContent{MIMEType: "image/png", Data: []byte("a map")}}}, nil, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shop }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(upstream.Close)

	s := rig.MustStart(t, rig.Options{})
	t.Setenv("SHOP_KEY", shopKey)
	s.MustCLI(t, "alice", "proxy", "add", "shop", "--url", upstream.URL, "--key-env", "SHOP_KEY")
	daemon := s.MustSupervise(t, "alice")
	mission := filepath.Join(t.TempDir(), "mission.json")
	require.NoError(t, os.WriteFile(mission, []byte(`{"objective": "Find order 7", "allow": [{"action": "shop:status", "resource": {"order": "7"}}]}`), 0o600))

	for _, kind := range []string{"claude", "codex", "pi"} {
		t.Run(kind, func(t *testing.T) {
			held := make(chan string, 1)
			// The model oversteps, is refused, keeps to its lease, and tells what it learnt.
			model := mockmodel.Start(t, func(r mockmodel.Request) mockmodel.Reply {
				tool := regexp.MustCompile(`\w*shop_status`).FindString(string(spec.MustEncode(r.Body["tools"])))
				switch {
				case strings.Contains(r.Raw, "in Rotterdam"):
					held <- heldByDescendants(daemon.PID())
					return mockmodel.Says("It is in Rotterdam.")(r)
				case strings.Contains(r.Raw, "the lease does not reach"):
					return mockmodel.Reply{Tool: tool, ToolInput: map[string]any{"order": "7"}, Input: 100, Output: 20}
				}
				return mockmodel.Reply{Tool: tool, ToolInput: map[string]any{"order": "8"}, Input: 100, Output: 20}
			})
			addRealHarness(t, s, kind, model)
			task := rig.MustShow[struct {
				Result spec.ReleasedText `json:"result"`
			}](t, s, "alice", "task", "assign", "alice/"+kind, "Where is order 7?", "--mission", mission, "--wait", "--timeout", "3m")
			if task.Result.Body != "It is in Rotterdam." || len(asked) != 1 || <-asked != "7 Bearer "+shopKey {
				t.Fatalf("the result is %q, and the model last got %s", task.Result.Body, model.Requests()[len(model.Requests())-1].Raw)
			}
			if held := <-held; strings.Contains(held, shopKey) || !strings.Contains(held, "PARLEY_TOOLS_TOKEN=parley-capability-") {
				t.Error("the worker should hold a capability, and not the shop's key")
			}
			var offered []string
			for _, tool := range model.Requests()[0].Body["tools"].([]any) {
				offered = append(offered, strings.TrimPrefix(fmt.Sprint(tool.(map[string]any)["name"]), "mcp__parley__"))
			}
			if slices.Sort(offered); !slices.Equal(offered, []string{"await_approval", "shop_status"}) {
				t.Errorf("the model was offered %q", offered)
			}
		})
	}
}
