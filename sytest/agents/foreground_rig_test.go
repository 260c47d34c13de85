package agents_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// laptop is one of alice's machines, with a supervisor and an agent that never wakes.
type laptop struct {
	*rig.Server
	profile, agent string
	daemon         *rig.Supervisor
	alice, bob     *sdk.Client
}

func newLaptop(t *testing.T, s *rig.Server) *laptop {
	t.Helper()
	return newLaptopVia(t, s, s.URL)
}

func newLaptopVia(t *testing.T, s *rig.Server, url string) *laptop {
	t.Helper()
	d := &laptop{Server: s, profile: s.MustProfile(t, "alice", url), alice: s.MustClient(t, "alice"), bob: s.MustClient(t, "bob")}
	d.agent = d.addAgent(t, "exec")
	d.daemon = s.MustSupervise(t, d.profile)
	return d
}

func (d *laptop) addAgent(t *testing.T, harness string) (name string) {
	t.Helper()
	name = "aide-" + spec.RandomName()[:8]
	args := []string{"--harness", harness}
	if harness != "exec" { // Any key will do: nothing calls this provider.
		args = append(args, "--provider-url", d.URL, "--key-env", "PATH", "--model", "none")
	}
	addAgent(t, d.Server, d.profile, name, append(args, "--", script(t, `echo '{"body": "in the background"}'`))...)
	return name
}

func (d *laptop) cli(t *testing.T, args ...string) string {
	t.Helper()
	return d.MustCLI(t, d.profile, args...)
}

// room returns a new room of alice and bob, which the laptop's agent is allowed in with these flags.
func (d *laptop) room(t *testing.T, name string, flags ...string) spec.RoomID {
	t.Helper()
	room := rig.MustCreateRoom(t, name, d.alice, d.bob)
	d.cli(t, append([]string{"agent", "allow", d.agent, "--room", string(room)}, flags...)...)
	return room
}

func (d *laptop) command(t *testing.T, args ...string) *exec.Cmd {
	return d.Command(context.WithoutCancel(t.Context()), d.profile, args...)
}

// run returns "parley run", with "parley mcp" as the harness.
func (d *laptop) run(t *testing.T, agent string, flags ...string) *exec.Cmd {
	return d.command(t, slices.Concat([]string{"run", agent}, flags, []string{"--", parleyPath(t), "mcp"})...)
}

func parleyPath(t *testing.T) string {
	t.Helper()
	path, err := rig.Binary()
	require.NoError(t, err)
	return path
}

// messages returns a room's messages as bob sees them.
func (d *laptop) messages(t *testing.T, room spec.RoomID) []spec.Event {
	t.Helper()
	return slices.DeleteFunc(rig.MustHistory(t, d.bob, room), func(e spec.Event) bool { return e.Type != spec.Message })
}

func (d *laptop) mustHold(t *testing.T, room spec.RoomID, want ...string) {
	t.Helper()
	var got []string
	for _, message := range d.messages(t, room) {
		got = append(got, message.Body())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the room holds %q, want %q", got, want)
	}
}

// onPath has a command find a script under a harness's name.
func onPath(t *testing.T, cmd *exec.Cmd, name, text string) *exec.Cmd {
	t.Helper()
	path := script(t, text)
	require.NoError(t, os.Rename(path, filepath.Join(filepath.Dir(path), name)))
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(path)+":"+os.Getenv("PATH"))
	return cmd
}

type input = map[string]any

// tools calls a tool, and returns what a model would see.
type tools func(t *testing.T, tool string, in input) (text string, failed bool)

func (call tools) must(t *testing.T, tool string, in input) string {
	t.Helper()
	text, failed := call(t, tool, in)
	if failed {
		t.Fatalf("%s %.200v: %s", tool, in, text)
	}
	return text
}

func (call tools) mustRefuse(t *testing.T, tool string, in input, because string) string {
	t.Helper()
	text, failed := call(t, tool, in)
	if !failed || !strings.Contains(text, because) {
		t.Fatalf("%s %.200v gave %.300q, want a refusal with %q", tool, in, text, because)
	}
	return text
}

// mustOnlyDraft tries every tool on a room that a session could use.
func (call tools) mustOnlyDraft(t *testing.T, room spec.RoomID) {
	t.Helper()
	for tool, in := range map[string]input{"list_rooms": {}, "read": {"room": room}, "search": {"query": "a"}, "send": {"room": room, "body": "unbound"}} {
		call.mustRefuse(t, tool, in, "can only draft")
	}
	call.must(t, "draft", input{"room": room, "body": "only a draft"})
}

// mcpClient is the official client, and all that the server has written to it.
type mcpClient struct {
	tools
	session *mcp.ClientSession

	mu       sync.Mutex
	received strings.Builder
}

func (c *mcpClient) Write(logged []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasPrefix(string(logged), "read: ") {
		c.received.Write(logged)
	}
	return len(logged), nil
}

func (c *mcpClient) transcript() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.received.String()
}

func connectMCP(t *testing.T, server *exec.Cmd) *mcpClient {
	t.Helper()
	c := &mcpClient{}
	server.Stderr = os.Stderr
	var err error
	c.session, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(t.Context(), &mcp.LoggingTransport{Transport: &mcp.CommandTransport{Command: server}, Writer: c}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.session.Close() })
	c.tools = func(t *testing.T, tool string, in input) (string, bool) {
		t.Helper()
		result, err := c.session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: in})
		require.NoError(t, err)
		return result.Content[0].(*mcp.TextContent).Text, result.IsError
	}
	return c
}

// connectPi runs a Pi agent with a stand-in for Pi.
func (d *laptop) connectPi(t *testing.T, agent string) tools {
	t.Helper()
	standIn, err := filepath.Abs("../node/pi.js")
	require.NoError(t, err)
	cmd := onPath(t, d.command(t, "run", agent), "pi", fmt.Sprintf(`exec node '%s' "$@"`, standIn))
	cmd.Stderr = os.Stderr
	calls, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = calls.Close()
		_ = cmd.Wait()
	})
	results := bufio.NewReader(stdout)
	return func(t *testing.T, tool string, in input) (string, bool) {
		t.Helper()
		fmt.Fprintf(calls, "%s\n", spec.MustEncode(input{"tool": tool, "input": in}))
		line, err := results.ReadString('\n')
		require.NoError(t, err)
		result := decoded[struct {
			Text   string `json:"text"`
			Failed bool   `json:"failed"`
		}](t, line)
		return result.Text, result.Failed
	}
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

// toolPage is the result of read and search.
type toolPage struct {
	Notice   string `json:"notice"`
	Before   int64  `json:"before"`
	Messages []struct {
		Event  spec.EventID `json:"event_id"`
		Sender string       `json:"sender"`
		Body   string       `json:"untrusted_body"`
	} `json:"messages"`
}

// inParallel runs named cases, each at a laptop of its own, on one server.
func inParallel(t *testing.T, cases map[string]func(*testing.T, *laptop)) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob"}})
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newLaptop(t, s))
		})
	}
}
