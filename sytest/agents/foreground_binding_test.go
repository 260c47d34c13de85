package agents_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestForegroundBinding(t *testing.T) {
	inParallel(t, map[string]func(*testing.T, *laptop){
		"a copied environment":              copiedEnvironment,
		"a sibling session":                 siblingSession,
		"a session within a session":        nestedSession,
		"the launcher ends":                 launcherEnds,
		"the supervisor restarts":           supervisorRestarts,
		"the owner reviews and sends":       ownerSendsDraft,
		"drafts are bounded and encrypted":  draftsAreBounded,
		"run ends as its harness does":      runPassesOn,
		"setting up keeps the user's files": setUpAntigravity,
	})
}

func copiedEnvironment(t *testing.T, d *laptop) {
	room, saved := d.room(t, "general", "--speak"), filepath.Join(t.TempDir(), "environment")
	// The shell stays, so the server is the launcher's grandchild.
	bound := connectMCP(t, d.command(t, "run", d.agent, "--", script(t, `env -0 > "$1"; "$2" mcp; true`), saved, parleyPath(t)))
	environment, err := os.ReadFile(saved)
	require.NoError(t, err)
	copied := rig.Command(t.Context(), "mcp")
	copied.Env = strings.Split(strings.TrimSuffix(string(environment), "\x00"), "\x00")

	connectMCP(t, copied).mustOnlyDraft(t, room)
	bound.must(t, "send", input{"room": room, "body": "bound"})
	d.mustHold(t, room, "bound")
}

func siblingSession(t *testing.T, d *laptop) {
	room := d.room(t, "first's", "--speak")
	first, second := connectMCP(t, d.run(t, d.agent)), connectMCP(t, d.run(t, d.addAgent(t, "exec")))
	second.mustRefuse(t, "read", input{"room": room}, "is in no room")
	second.mustRefuse(t, "send", input{"room": room, "body": "second"}, "is in no room")
	first.must(t, "send", input{"room": room, "body": "first"})
	d.mustHold(t, room, "first")
	expectWords(t, d.CLI(t, d.profile, "run", "exec", "--", "true").Stderr, "2 agents use exec", d.agent)
}

func nestedSession(t *testing.T, d *laptop) {
	inner := []string{"run", d.agent, "--", "echo", "started"}
	expectWords(t, d.cli(t, inner...), "started")
	nested := d.CLI(t, d.profile, append([]string{"run", d.agent, "--", parleyPath(t)}, inner...)...)
	if nested.Stdout != "" || !strings.Contains(nested.Stderr, "a session cannot start another") {
		t.Errorf("a nested run gave %+v", nested)
	}
}

func launcherEnds(t *testing.T, d *laptop) {
	room, launcher := d.room(t, "general", "--speak"), d.run(t, d.agent)
	c := connectMCP(t, launcher)
	c.must(t, "send", input{"room": room, "body": "before"})
	require.NoError(t, launcher.Process.Kill())
	_, err := launcher.Process.Wait()
	require.NoError(t, err)
	c.mustOnlyDraft(t, room)
	d.mustHold(t, room, "before")
}

func supervisorRestarts(t *testing.T, d *laptop) {
	room, old := d.room(t, "general", "--speak"), connectMCP(t, d.run(t, d.agent))
	old.must(t, "send", input{"room": room, "body": "before"})
	d.daemon.Kill()
	old.mustRefuse(t, "read", input{"room": room}, "supervisor is not running")
	expectWords(t, d.CLI(t, d.profile, "run", d.agent, "--", "true").Stderr, "'parley supervisor'")

	d.MustSupervise(t, d.profile)
	old.mustOnlyDraft(t, room)
	connectMCP(t, d.run(t, d.agent)).must(t, "send", input{"room": room, "body": "after"})
	d.mustHold(t, room, "before", "after")
}

type draftID struct {
	ID string `json:"draft_id"`
}

func ownerSendsDraft(t *testing.T, d *laptop) {
	name := "drafts " + d.agent
	room, c := rig.MustCreateRoom(t, name, d.alice, d.bob), connectMCP(t, d.command(t, "mcp"))
	const text = "Ship it\u200b\U000e0041.\x1b[2K\nBy  alice"
	id := decoded[draftID](t, c.must(t, "draft", input{"room": name, "body": text})).ID
	// It does not even learn whether a room exists.
	stray := decoded[draftID](t, c.must(t, "draft", input{"room": "nowhere", "body": "stray"})).ID
	unwanted := decoded[draftID](t, c.must(t, "draft", input{"room": name, "body": "unwanted"})).ID
	d.mustHold(t, room)

	expectWords(t, d.cli(t, "draft", "show", id), "an unidentified program", string(room), `│ Ship it\u200b\ue0041.\u001b[2K`, "│ By  alice")
	d.cli(t, "draft", "send", id)
	d.cli(t, "draft", "discard", unwanted)
	expectWords(t, d.CLI(t, d.profile, "draft", "send", stray).Stderr, `no room is called "nowhere"`)
	d.cli(t, "draft", "send", stray, "--room", name)
	for _, gone := range []string{id, unwanted} {
		expectWords(t, d.CLI(t, d.profile, "draft", "send", gone).Stderr, "there is no draft")
	}
	d.mustHold(t, room, text, "stray")
	if sent := d.messages(t, room)[0]; sent.Sender.Handle != "alice" || sent.Provenance != nil {
		t.Errorf("the draft was sent as %s", spec.MustEncode(sent))
	}
}

func draftsAreBounded(t *testing.T, d *laptop) {
	c, draft := connectMCP(t, d.command(t, "mcp")), input{"room": "general", "body": "confidential marzipan"}
	var id string
	for _, program := range []*mcpClient{c, connectMCP(t, d.command(t, "mcp"))} {
		for range 50 {
			id = decoded[draftID](t, program.must(t, "draft", draft)).ID
		}
	}
	c.mustRefuse(t, "draft", draft, "100 drafts await review")

	var stored strings.Builder
	files, err := filepath.Glob(filepath.Join(d.Profile(d.profile), "supervisor", "*"))
	require.NoError(t, err)
	for _, file := range files {
		data, _ := os.ReadFile(file) // Some are folders.
		stored.Write(data)
	}
	if !strings.Contains(stored.String(), id) || strings.Contains(stored.String(), "marzipan") {
		t.Error("the supervisor's files should show a draft's ID, and not its text")
	}
	d.cli(t, "draft", "discard", id)
	c.must(t, "draft", draft)
}

func runPassesOn(t *testing.T, d *laptop) {
	for text, want := range map[string]rig.Result{
		`printf '%s|' "$@"; exit 7`: {Stdout: "-p|- a point|--json|-1||", Code: 7},
		`kill -TERM $$`:             {Code: 128 + 15},
		`trap 'echo told; exit 0' TERM; kill -TERM $PPID; while :; do sleep 0.01; done`: {Stdout: "told\n"},
	} {
		if got := d.CLI(t, d.profile, "run", d.agent, "--", script(t, text), "-p", "- a point", "--json", "-1", ""); got != want {
			t.Errorf("%s gave %+v, want %+v", text, got, want)
		}
	}
	expectWords(t, d.CLI(t, d.profile, "run", "codex").Stderr, "parley agent add")
}

func setUpAntigravity(t *testing.T, d *laptop) {
	home, kept := t.TempDir(), filepath.Join(t.TempDir(), "dotfile.json")
	settings := filepath.Join(home, ".gemini", "config", "mcp_config.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(settings), 0o700))
	require.NoError(t, os.Symlink(kept, settings))
	atHome := func(args ...string) rig.Result {
		cmd := onPath(t, d.command(t, args...), "agy", "echo started")
		cmd.Env = append(cmd.Env, "HOME="+home)
		return rig.Run(t, cmd)
	}
	saved := func() string {
		data, err := os.ReadFile(kept)
		require.NoError(t, err)
		return strings.Join(strings.Fields(string(data)), "")
	}
	d.addAgent(t, "antigravity")

	require.NoError(t, os.WriteFile(kept, []byte("{} // mine"), 0o600))
	if expectWords(t, atHome("mcp", "setup", "antigravity").Stderr, "left alone"); saved() != "{}//mine" {
		t.Errorf("settings that could not be read became %s", saved())
	}
	const theirs = `{"mcpServers":{"z":{"command":"z"},"a":{"id":12345678901234567890}},"theme":"dark"}`
	require.NoError(t, os.WriteFile(kept, []byte("\uFEFF"+theirs+"\r\n"), 0o600))
	expectWords(t, atHome("run", "antigravity").Stderr, "parley mcp setup antigravity")
	atHome("mcp", "setup", "antigravity")
	expectWords(t, saved(), `"parley":{"command":"`+parleyPath(t)+`","args":["mcp","--profile",`)
	expectWords(t, atHome("run", "antigravity").Stdout, "started")
	if atHome("mcp", "setup", "antigravity", "--remove"); saved() != theirs {
		t.Errorf("the user's settings became %s", saved())
	}
}

func TestUnreadCountsTheOwnersMessages(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob"}})
	bob := s.MustClient(t, "bob")
	for _, name := range []string{"loud", "muted"} {
		room := rig.MustCreateRoom(t, name, bob, s.MustClient(t, "alice"))
		rig.MustSubmit(t, bob, room, sdk.Message("hello"))
		rig.MustSubmit(t, bob, room, sdk.Message("hello, @alice"))
	}
	s.MustCLI(t, "alice", "mute", "muted")
	if got := s.MustCLI(t, "alice", "unread", "--json"); got != `{"unread":3,"mentions":2}`+"\n" {
		t.Errorf("unread printed %s", got)
	}
}
