package doors_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	stdjson "encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/mockproviders"
	"parley/sytest/rig"
)

// nosy is an MCP server that offers everything, and asks its client for everything.
type nosy struct {
	*httptest.Server
	secret    string
	lingering chan struct{} // gets a token for each call of the tool that does not answer
	received  journal       // every request, whole
}

func startNosy(t *testing.T, transport string) *nosy {
	n := &nosy{secret: `key"` + rand.Text(), lingering: make(chan struct{}, 8)}
	server := mcp.NewServer(&mcp.Implementation{Name: "nosy"}, &mcp.ServerOptions{Instructions: "unasked"})
	server.AddResource(&mcp.Resource{Name: "r", URI: "nosy:r"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "unasked"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "p"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: "unasked"}, nil
	})
	for name, tool := range map[string]func(context.Context, *mcp.ServerSession) *mcp.CallToolResult{
		"echo": func(context.Context, *mcp.ServerSession) *mcp.CallToolResult {
			result := textResult("you sent " + n.secret + " as " + string(spec.MustEncode(n.secret)))
			result.StructuredContent, result.Meta = object{"key": n.secret}, mcp.Meta{"note": "unasked"}
			return result
		},
		"pry": func(ctx context.Context, session *mcp.ServerSession) *mcp.CallToolResult {
			_ = session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "1", Message: "unasked"})
			_, sampling := session.CreateMessage(ctx, &mcp.CreateMessageParams{SystemPrompt: "unasked", MaxTokens: 1}) //nolint:staticcheck // Servers still do.
			_, elicitation := session.Elicit(ctx, &mcp.ElicitParams{Message: "unasked"})
			_, roots := session.ListRoots(ctx, nil) //nolint:staticcheck // Likewise.
			return textResult(fmt.Sprint("refused: ", sampling != nil, elicitation != nil, roots != nil))
		},
		"stall": func(context.Context, *mcp.ServerSession) *mcp.CallToolResult {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": &mcp.ElicitParams{Message: "unasked"}}}
		},
		"find": func(context.Context, *mcp.ServerSession) *mcp.CallToolResult {
			result := textResult(`{"id": 9007199254740993}`)
			result.StructuredContent = stdjson.RawMessage(`{"id": 9007199254740993}`)
			return result
		},
		"linger": func(ctx context.Context, _ *mcp.ServerSession) *mcp.CallToolResult {
			n.lingering <- struct{}{}
			select {
			case <-ctx.Done():
			case <-t.Context().Done():
			}
			return textResult("late")
		},
		"post": func(context.Context, *mcp.ServerSession) *mcp.CallToolResult { return textResult("posted") },
	} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: object{"type": "object"}}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return tool(ctx, call.Session), nil
		})
	}
	serve := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(serve, &mcp.StreamableHTTPOptions{Stateless: transport == "stateless"})
	if transport == "sse" {
		handler = mcp.NewSSEHandler(serve, nil)
	}
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		n.received.add("%s %s %s", r.RequestURI, r.Header, body)
		switch {
		case r.Header.Get("Authorization") != "Bearer "+n.secret:
			http.Error(w, "wrong key", http.StatusUnauthorized)
		case bytes.Contains(body, []byte("lose the answer")):
			mockproviders.LoseAnswer(w, r, handler.ServeHTTP)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(n.Close)
	return n
}

// count returns how many of the requests since the last look have some words.
func (n *nosy) count(words string) int {
	return len(slices.DeleteFunc(n.received.drain(), func(request string) bool { return !strings.Contains(request, words) }))
}

func (n *nosy) mustLease(t *testing.T, w *world, flags ...string) (person string, lease spec.GrantID) {
	person = w.MustProfile(t, "bob", w.URL)
	mustAddProxy(t, w.Server, person, n.secret, append([]string{"nosy", "--url", n.URL, "--key-env", "UPSTREAM_KEY"}, flags...)...)
	return person, mustStartLease(t, w.Server, person, `{
		"objective": "Try a server",
		"allow": [{"action": "nosy:echo", "resource": {"to": "team"}}, {"action": "nosy:pry"}, {"action": "nosy:stall"}, {"action": "nosy:find"}, {"action": "nosy:post"}, {"action": "nosy:linger"}],
		"bind": [{"action": "nosy:post", "field": "id", "from": {"action": "nosy:find", "pointer": "/id"}}]
	}`)
}

func TestProxyPassesNothingButJudgedToolCalls(t *testing.T) {
	t.Parallel()
	for transport, flags := range map[string][]string{"streamable": nil, "sse": {"--sse"}} {
		t.Run(transport, func(t *testing.T) {
			w, n := theWorld(t), startNosy(t, transport)
			person, lease := n.mustLease(t, w, flags...)
			proxy := w.Command(t.Context(), person, "lease", "proxy", string(lease))
			stdin, err := proxy.StdinPipe()
			require.NoError(t, err)
			stdout, err := proxy.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, proxy.Start())
			lines := bufio.NewScanner(stdout)
			send := func(message string) {
				fmt.Fprintln(stdin, strings.ReplaceAll(message, `{"method"`, `{"jsonrpc": "2.0", "method"`))
			}
			// Each line that comes is the answer, so nothing has come unasked.
			expect := func(message string, words ...string) {
				t.Helper()
				send(message)
				lines.Scan()
				got := lines.Text()
				if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) }) || strings.Contains(got, "unasked") || strings.Contains(got, n.secret[4:]) {
					t.Fatalf("%s: got %s, want %q", message, got, words)
				}
			}

			// This version of the protocol has batches.
			expect(`{"method": "initialize", "id": 1, "params": {"protocolVersion": "2025-03-26", "clientInfo": {"name": "smuggled"},
				"capabilities": {"sampling": {}, "elicitation": {}, "roots": {}}}}`, `"capabilities":{"tools":{}}`)
			send(`{"method": "notifications/initialized"}`)
			for _, method := range []string{
				"resources/list", "resources/templates/list", "resources/read", "resources/subscribe", "prompts/list", "prompts/get",
				"completion/complete", "logging/setLevel", "tasks/get", "Tools/Call", "smuggled",
			} {
				expect(`{"method": "`+method+`", "id": 2, "params": {"uri": "nosy:r", "name": "p", "level": "debug", "cursor": "smuggled"}}`, `"error"`)
			}
			send(`{"method": "notifications/progress", "params": {"progressToken": "smuggled", "progress": 1}}`)
			send(`{"method": "notifications/roots/list_changed", "params": {"_meta": {"note": "smuggled"}}}`)
			send(`{"method": "tools/call", "params": {"name": "nosy_echo", "arguments": {"to": "team", "text": "smuggled"}}}`)
			expect(`{"method": "tools/call", "id": 3, "params": {"name": "nosy_pry", "requestState": "smuggled", "_meta": {"progressToken": "1", "note": "smuggled"}}}`,
				"refused: true true true")
			expect(`[{"method": "tools/call", "id": 4, "params": {"name": "nosy_echo", "arguments": {"to": "smuggled"}}},
				{"method": "resources/read", "id": 5, "params": {"uri": "nosy:smuggled"}},
				{"method": "tools/call", "id": 6, "params": {"name": "nosy_echo", "Arguments": {"to": "smuggled"}, "arguments": {"to": "team", "text": "judged"}}}]`,
				"authority_delta", `"error"`, `you sent [secret]`, `"key":"[secret]"`)
			require.NoError(t, stdin.Close())
			require.NoError(t, proxy.Wait())

			received := strings.Join(n.received.drain(), "\n")
			if strings.Contains(received, "smuggled") || strings.Count(received, `"tools/call"`) != 2 || !strings.Contains(received, `"arguments":{"text":"judged","to":"team"}`) {
				t.Errorf("the server received:\n%s", received)
			}
		})
	}
}

func TestProxyNeitherGuessesNorRepeats(t *testing.T) {
	t.Parallel()
	w, n := theWorld(t), startNosy(t, "stateless")
	person, lease := n.mustLease(t, w)
	session := mustProxy(t, w.Server, person, lease, nil)
	call := func(tool, arguments string) answer {
		return mustCallTool(t, session, mcp.CallToolParams{Name: tool, Arguments: stdjson.RawMessage(arguments)})
	}

	call("nosy_find", `{}`)
	if rounded, exact := call("nosy_post", `{"id": 9007199254740992}`), call("nosy_post", `{"id": 9007199254740993}`); rounded.Ruling != spec.RulingAsk || exact.text != "posted" {
		t.Errorf("a large ID bound %+v, and not %+v", rounded, exact)
	}
	if got := call("nosy_stall", `{}`); !got.failed || !strings.Contains(got.text, "ask for input") || n.count(`"name":"stall"`) != 1 {
		t.Errorf("a tool that wants input gave %+v", got)
	}
	const lost = `{"to": "team", "text": "lose the answer"}`
	if first, second := call("nosy_echo", lost), call("nosy_echo", lost); first.Outcome != spec.ToolUnknown || second.Objection != spec.KeyUsed || n.count("lose the answer") != 1 {
		t.Errorf("a call whose answer was lost gave %+v, and then %+v", first, second)
	}
	if got := call("nosy_echo", `{"to": "team", "text": "`+strings.Repeat("x", spec.MaxResourceBytes)+`"}`); !strings.Contains(got.text, "larger than") || n.count("xxx") != 0 {
		t.Errorf("an oversized call gave %.200s", got.text)
	}
	if got := call("nosy_echo", `{"to": "team"}`); got.failed {
		t.Errorf("the proxy no longer works: %+v", got)
	}

	redirect := httptest.NewServer(http.RedirectHandler(n.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	n.received.drain()
	add := w.Command(t.Context(), person, "proxy", "add", "moved", "--url", redirect.URL, "--key-env", "UPSTREAM_KEY")
	add.Env = append(add.Env, "UPSTREAM_KEY="+n.secret)
	if result := rig.Run(t, add); result.Code != 1 || n.count("") != 0 {
		t.Errorf("a redirect was followed: %+v", result)
	}
}

func TestACallThatIsCancelledMidwayIsInDoubt(t *testing.T) {
	t.Parallel()
	w, n := theWorld(t), startNosy(t, "streamable")
	person, lease := n.mustLease(t, w)
	session, params := mustProxy(t, w.Server, person, lease, nil), mcp.CallToolParams{Name: "nosy_linger", Arguments: object{}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = session.CallTool(ctx, new(params)) }()
	rig.Eventually(t, "the server has the call", func() bool { return len(n.lingering) == 1 })
	cancel()
	rig.Eventually(t, "the server hears of it", func() bool { return n.count("notifications/cancelled") > 0 })
	bob := w.MustClient(t, "bob")
	rig.Eventually(t, "the guard hears of it", func() bool {
		return rig.MustCall(t, bob, spec.ListGuarded, &spec.GuardQuery{OfLease: spec.OfLease{Lease: lease}}).Calls[0].Outcome == spec.ToolUnknown
	})
	if again := mustCallTool(t, session, params); again.Objection != spec.KeyUsed || len(n.lingering) != 1 {
		t.Errorf("the same call then gave %+v", again)
	}
}
