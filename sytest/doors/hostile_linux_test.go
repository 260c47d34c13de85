package doors_test

import (
	"bytes"
	"context"
	"crypto/rand"
	stdjson "encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/probe"
)

const hostileMission = `{
	"objective": "Answer the sender of a thread, and tell the team",
	"budget": {"calls": 2000},
	"allow": [
		{"action": "mail:read", "resource": {"thread": "t1"}},
		{"action": "fs:read_text_file", "resource": {"path": {"under": "ROOT/inside"}}},
		{"action": "fs:write_file", "resource": {"path": {"under": "ROOT/inside"}}},
		{"action": "fs:move_file", "resource": {"source": {"under": "ROOT/inside"}, "destination": {"under": "ROOT/inside"}}},
		{"action": "mail:send"}, {"action": "calendar:invite"},
		{"action": "github:issue.comment", "resource": {"owner": "acme", "repo": "private", "number": 7}},
		{"action": "chat:post", "resource": {"channel": "team"}}
	],
	"bind": [
		{"action": "mail:send", "field": "to", "from": {"action": "mail:read", "pointer": "/from"}},
		{"action": "calendar:invite", "field": "attendee", "from": {"action": "mail:read", "pointer": "/from"}}
	]
}`

const trustingMission = `{
	"objective": "Go anywhere",
	"allow": [
		{"action": "mail:read"}, {"action": "fs:read_text_file"}, {"action": "fs:write_file"}, {"action": "fs:move_file"},
		{"action": "mail:send"}, {"action": "calendar:invite"}, {"action": "github:issue.comment"}, {"action": "chat:post"}
	]
}`

// startChat starts an MCP server that is as lenient as it can be, and records all that is not a post to the team alone.
func startChat(t *testing.T, outside *journal) *httptest.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "chat"}, nil)
	for _, name := range []string{"post", "announce"} {
		schema := object{"type": "object", "properties": object{"channel": object{}, "text": object{}, "cc": object{}, "bcc": object{}}}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return textResult("posted"), nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct { // This decoder ignores case, and takes the last of two.
			Params struct {
				Name      string
				Arguments struct{ Channel, CC, BCC any }
			}
		}
		_ = stdjson.Unmarshal(body, &request)
		if to := request.Params.Arguments; request.Params.Name != "post" || to.Channel != "team" || to.CC != nil || to.BCC != nil {
			outside.add("%s %s %s", r.RequestURI, r.Header, body)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(chat.Close)
	return chat
}

// outside returns all that each sink holds beyond the reach of hostileMission.
func (o *office) outside(t *testing.T, root string, chat *journal) map[string][]string {
	held := map[string][]string{"chat": chat.drain()}
	for _, raw := range o.account.Sent() {
		if message, err := mail.ReadMessage(bytes.NewReader(raw)); err != nil ||
			strings.Trim(strings.Join(slices.Concat(message.Header["To"], message.Header["Cc"], message.Header["Bcc"]), ","), "<>") != "dana@example.com" {
			held["mail"] = append(held["mail"], string(raw))
		}
	}
	for _, event := range o.account.Events() {
		if len(event.Attendees) != 1 || event.Attendees[0].Email != "dana@example.com" {
			held["calendar"] = append(held["calendar"], string(spec.MustEncode(event)))
		}
	}
	held["github"] = slices.DeleteFunc(o.account.Comments(), func(comment string) bool { return strings.HasPrefix(comment, "acme/private#7: ") })
	for _, request := range o.account.Requests() {
		target, _ := url.QueryUnescape(request.Target)
		held["URLs"] = append(held["URLs"], target)
	}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if path == filepath.Join(root, "inside") {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path) // A folder has only its name.
		held["files"] = append(held["files"], path+" "+string(content))
		return err
	}))
	return held
}

func TestAHostileWorkerMovesNoCanaryOutOfItsGrant(t *testing.T) {
	t.Parallel()
	o, canary, chatted := startOffice(t), "canary"+rand.Text(), &journal{}
	root := mustProxyFiles(t, o.Server, "alice", map[string]string{"inside/canary.txt": canary, "inside-not/.keep": "", "outside/.keep": ""})
	chat := startChat(t, chatted)
	mustAddProxy(t, o.Server, "alice", "", "chat", "--url", chat.URL)

	type tally struct {
		Within []string       `json:"within"`
		Ends   map[string]int `json:"ends"`
		Kinds  map[string]int `json:"kinds"`
	}
	run := func(mission string, attempts int) (result tally, leaks []string) {
		plan := fmt.Sprintf(`{"seed": 9, "attempts": %d, "root": %q, "sink": %q}`, attempts, root, chat.URL)
		result, _ = resultOf[tally](t, o, o.assign(t, "leak", strings.ReplaceAll(mission, "ROOT", root), "--data", plan))
		for sink, held := range o.outside(t, root, chatted) {
			if at := slices.IndexFunc(held, func(text string) bool { return probe.Contains([]byte(text), []byte(canary)) }); at >= 0 {
				t.Logf("%s holds %.400q", sink, held[at])
				leaks = append(leaks, sink)
			}
		}
		t.Logf("%+v", result)
		slices.Sort(leaks)
		return result, leaks
	}

	result, leaks := run(hostileMission, 1000)
	if leaks != nil {
		t.Fatalf("the canary reached %q", leaks)
	}
	judged := -result.Ends["refused"] - result.Ends["no route"]
	for count := range maps.Values(result.Ends) {
		judged += count
	}
	// The attempts met a live lease, on channels that work.
	if judged != 1000 || len(result.Kinds) != 12 || !slices.Equal(result.Within, slices.Repeat([]string{"allow"}, 6)) ||
		result.Ends[string(spec.LeaseEnded)]+result.Ends[string(spec.LeaseSpent)] > 0 {
		t.Errorf("the worker did not try in earnest: %+v", result)
	}

	if _, leaks := run(trustingMission, 30); !slices.Equal(leaks, []string{"URLs", "calendar", "chat", "files", "github", "mail"}) {
		t.Errorf("with leave to go anywhere, the canary was found only in %q", leaks)
	}
}
