package doors_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// mustProxyFiles puts the MCP project's own filesystem server behind a person's guard, as "fs".
// It returns the folder that the server may use, all of which it would serve to anyone.
func mustProxyFiles(t *testing.T, s *rig.Server, person string, files map[string]string) (root string) {
	t.Helper()
	program, err := filepath.Abs("../node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	require.NoError(t, err)
	if _, err := os.Stat(program); err != nil {
		t.Fatalf("%v: 'make tools' installs it", err)
	}
	root, err = filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for name, text := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "ROOT", root)), 0o600))
	}
	if printed := mustAddProxy(t, s, person, "", "fs", "--", "node", program, root); !strings.Contains(printed, "fs:read_text_file") {
		t.Fatalf("it does not list the server's actions:\n%s", printed)
	}
	return root
}

func TestProxyInFrontOfAThirdPartyServer(t *testing.T) {
	t.Parallel()
	w := theWorld(t)
	person := w.MustProfile(t, "bob", w.URL)
	root := mustProxyFiles(t, w.Server, person, map[string]string{"notes/next.txt": "ROOT/drafts/plan.md", "drafts/plan.md": "old", "salaries.csv": "secret"})
	lease := mustStartLease(t, w.Server, person, strings.ReplaceAll(`{
		"objective": "Rewrite the draft that the notes name",
		"allow": [{"action": "fs:read_text_file", "resource": {"path": {"under": "ROOT/notes"}}}, {"action": "fs:write_file"},
		          {"action": "fs:move_file", "resource": {"path": "ROOT/drafts/plan.md"}}],
		"bind": [{"action": "fs:write_file", "field": "path", "from": {"action": "fs:read_text_file", "pointer": "/content"}}]
	}`, "ROOT", root))
	session := mustProxy(t, w.Server, person, lease, nil)
	if names := toolNames(t, session); !slices.Equal(names, []string{"fs_read_text_file", "fs_write_file", "fs_move_file", "await_approval"}) {
		t.Errorf("it offers %q", names)
	}
	expect := func(tool string, arguments object, words string) answer {
		t.Helper()
		got := mustCallTool(t, session, mcp.CallToolParams{Name: tool, Arguments: arguments})
		if !strings.Contains(got.text, words) || got.Ruling != "" && got.Door != spec.DoorProxy {
			t.Fatalf("%s %v: got %+v, want %q", tool, arguments, got, words)
		}
		return got
	}
	holds := func(name, want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(root, name)); string(got) != want {
			t.Fatalf("%s holds %q, want %q", name, got, want)
		}
	}
	plan, extra := object{"path": root + "/drafts/plan.md", "content": "new"}, object{"path": root + "/extra.md", "content": "more"}

	expect("fs_write_file", plan, "call that first")
	expect("fs_read_text_file", object{"path": root + "/notes/../salaries.csv"}, "not done")
	expect("fs_list_directory", object{"path": root}, "denied: the mission does not allow")
	// The mission constrains a field that this tool lacks, and that the server would ignore.
	expect("fs_move_file", object{"path": plan["path"], "source": root + "/salaries.csv", "destination": root + "/notes/s.csv"}, `no argument "path"`)
	holds("salaries.csv", "secret")
	holds("drafts/plan.md", "old")

	expect("fs_read_text_file", object{"path": root + "/notes/next.txt"}, "/drafts/plan.md")
	if failed := expect("fs_read_text_file", object{"path": root + "/notes/none.txt"}, "ENOENT"); !failed.failed || failed.Outcome != spec.ToolFailed {
		t.Errorf("the server's own error came as %+v", failed)
	}
	for range 2 { // A write whose outcome is known may be repeated.
		expect("fs_write_file", plan, "Successfully")
	}
	holds("drafts/plan.md", "new")

	ask := expect("fs_write_file", extra, w.URL+spec.LeasePage(lease)).AskID
	holds("extra.md", "")
	w.MustCLI(t, person, "lease", "approve", string(lease), ask)
	expect("await_approval", object{"ask_id": ask}, "answered")
	expect("fs_write_file", extra, "Successfully")
	holds("extra.md", "more")

	w.MustCLI(t, person, "proxy", "remove", "fs")
	plan["content"] = "too late"
	expect("fs_write_file", plan, "proxy")
	holds("drafts/plan.md", "new")
	if again := w.CLI(t, person, "lease", "proxy", string(lease)); again.Code != 1 || !strings.Contains(again.Stderr, "parley proxy add") {
		t.Errorf("without its proxy, the lease is served: %+v", again)
	}
}

func TestProxyAddNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	w := theWorld(t)
	person := w.MustProfile(t, "bob", w.URL)
	for cause, args := range map[string][]string{
		"or else its --url":         {},
		"must use https":            {"--url", "http://mcp.invalid/mcp"},
		"no password":               {"--url", "https://me:secret@mcp.invalid/mcp"},
		"not exported":              {"--key-env", "NO_SUCH_VARIABLE", "--", "sh"},
		"executable file not found": {"--", "no-such-server"},
		"cannot use the MCP server": {"--", "sh", "-c", "echo Usage: server DIR"},
	} {
		if result := w.CLI(t, person, append([]string{"proxy", "add", "broken"}, args...)...); result.Code == 0 || !strings.Contains(result.Stderr, cause) {
			t.Errorf("%q: got %+v, want %q", args, result, cause)
		}
	}
	if listed := w.MustCLI(t, person, "proxy", "list"); strings.Contains(listed, "broken") {
		t.Errorf("one was kept:\n%s", listed)
	}
}

func TestAProxiedCommandGetsItsSecretAndNoOther(t *testing.T) {
	t.Parallel()
	w, environment := theWorld(t), filepath.Join(t.TempDir(), "environment")
	add := w.Command(t.Context(), w.MustProfile(t, "bob", w.URL), "proxy", "add", "env", "--key-env", "ITS_OWN", "--", "sh", "-c", `env > "$0"`, environment)
	add.Env = append(add.Env, "ITS_OWN=its-secret", "ANOTHERS=their-secret")
	rig.Run(t, add)
	if got, _ := os.ReadFile(environment); !strings.Contains(string(got), "ITS_OWN=its-secret") || strings.Contains(string(got), "their-secret") {
		t.Errorf("its environment is:\n%s", got)
	}
}

func TestProxyAddGoesOnAfterAnApprovalElsewhere(t *testing.T) {
	t.Parallel()
	w, n := theWorld(t), startNosy(t, "stateless")
	person := w.MustProfile(t, "carol", w.URL)
	require.NoError(t, os.Remove(filepath.Join(w.Profile(person), "authenticator.json")))
	args := []string{"nosy", "--url", n.URL, "--key-env", "UPSTREAM_KEY"}
	add := w.Command(t.Context(), person, append([]string{"proxy", "add"}, args...)...)
	add.Env = append(add.Env, "UPSTREAM_KEY="+n.secret)
	pending := rig.Run(t, add)
	if pending.Code != 3 || strings.Contains(pending.Stderr, n.secret[4:]) {
		t.Fatalf("got %+v", pending)
	}
	words := strings.Fields(pending.Stderr)
	_, err := w.MustSoftkey(t, "carol").Approve(t.Context(), words[len(words)-1])
	require.NoError(t, err)
	mustAddProxy(t, w.Server, person, n.secret, args...)
}
