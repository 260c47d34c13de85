package doors_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

type object = map[string]any

// cleanups end what the tests share.
var cleanups struct {
	sync.Mutex
	list []func()
}

func atExit(cleanup func()) {
	cleanups.Lock()
	defer cleanups.Unlock()
	cleanups.list = append(cleanups.list, cleanup)
}

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
	for _, cleanup := range slices.Backward(cleanups.list) {
		cleanup()
	}
}

// journal records what reaches a sink.
type journal struct {
	mutex   sync.Mutex
	entries []string
}

func (j *journal) add(format string, args ...any) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entries = append(j.entries, fmt.Sprintf(format, args...))
}

// drain returns what has come since the last time.
func (j *journal) drain() (entries []string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	entries, j.entries = j.entries, nil
	return entries
}

func mustStartLease(t testing.TB, s *rig.Server, person, mission string) spec.GrantID {
	t.Helper()
	parsed, err := spec.ParseMission([]byte(mission))
	require.NoError(t, err)
	return rig.MustCall(t, s.MustClient(t, person), spec.StartLease, &spec.WithBody[spec.Mission]{Body: parsed}).LeaseID
}

// mustAddProxy runs "proxy add" with a secret in $UPSTREAM_KEY.
func mustAddProxy(t testing.TB, s *rig.Server, person, secret string, args ...string) string {
	t.Helper()
	add := s.Command(t.Context(), person, append([]string{"proxy", "add"}, args...)...)
	add.Env = append(add.Env, "UPSTREAM_KEY="+secret)
	result := rig.Run(t, add)
	if result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	return result.Stdout
}

// mustProxy connects an MCP client to "lease proxy" until the test ends.
func mustProxy(t testing.TB, s *rig.Server, person string, lease spec.GrantID, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	cmd := s.Command(t.Context(), person, "lease", "proxy", string(lease))
	cmd.Stderr, cmd.Cancel = t.Output(), func() error { return os.ErrProcessDone } // Closing its stdin ends it.
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, session.Close()) })
	return session
}

// answer is a tool's result, as far as tests look at it.
type answer struct {
	spec.GuardRecord
	text   string
	failed bool
}

func mustCallTool(t testing.TB, session *mcp.ClientSession, params mcp.CallToolParams) (a answer) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &params)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(spec.MustEncode(result.Meta["parley/decision"]), &a.GuardRecord))
	for _, block := range result.Content {
		a.text += block.(*mcp.TextContent).Text
	}
	a.failed = result.IsError
	return a
}

func toolNames(t testing.TB, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
