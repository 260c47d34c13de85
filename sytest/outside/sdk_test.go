package outside_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

const parrotToken = "parrot-token"

// parrot is the agent in node/a2a-agent.js.
type parrot struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
}

func startParrot(t *testing.T) (p parrot) {
	cmd := exec.CommandContext(t.Context(), "node", "a2a-agent.js", parrotToken)
	cmd.Dir, cmd.Stderr = "../node", t.Output()
	_, err := cmd.StdinPipe() // It ends when this closes, however the test does.
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	require.NoError(t, err, "'make test' installs what the agent needs")
	require.NoError(t, json.Unmarshal(line, &p))
	return p
}

// await repeats a request until its answer is true.
func (p parrot) await(t *testing.T, path string) {
	rig.Eventually(t, path, func() bool { return rig.MustGet(t, p.Origin+path).Body == "true" })
}

func TestTheOfficialJavaScriptSDK(t *testing.T) {
	p := startParrot(t)
	atDesk(t, func(t *testing.T, d desk) {
		for _, binding := range []string{"rest", "rpc"} {
			for mode, via := range map[string]spec.Variant{"stream": spec.ViaArtifactUpdate, "push": spec.ViaTask} {
				t.Run(binding+" "+mode, func(t *testing.T) {
					t.Parallel()
					d := deskAt(t, d.Server)
					name := d.register(spec.OutsideChange{
						OutsideEntry: spec.OutsideEntry{CardURL: p.Origin + "/" + binding + "/" + mode + "/", Keys: []spec.CardKey{{JWK: p.Key}}},
						Credential:   &spec.OutsideCredential{Scheme: spec.OutsideBearer, Secret: parrotToken},
					})
					require.Equal(t, []string{"at once"}, bodies(d.await(d.ask(name, "direct"), spec.AskResponse)))

					text := "slow-" + spec.RandomName()
					question := d.ask(name, text)
					d.await(question, spec.AskWorking)
					if mode == "push" {
						p.await(t, "/awaited/"+text)
					}
					p.await(t, "/release/"+text)
					q := d.await(question, spec.AskCompleted)
					require.Equal(t, []string{"you said " + text}, bodies(q))
					require.Contains(t, story(q), "artifact/"+string(via))
					require.Equal(t, "a,b\n", rig.MustDownload(t, d.bob, spec.FilesOf(q.Answers[0].Content)[0].ArtifactID))
					if mode == "push" {
						p.await(t, "/pushed/"+text)
					}

					question = d.ask(name, "vague")
					require.Equal(t, []string{"which one?"}, bodies(d.await(question, spec.AskInputRequired)))
					require.Equal(t, []string{"you said that one"}, bodies(d.await(d.reply(name, question, "that one"), spec.AskCompleted)))

					question = d.ask(name, "slow-"+spec.RandomName())
					d.await(question, spec.AskWorking)
					d.cancel(question)
					d.await(question, spec.AskCanceled)
				})
			}
		}
	})
}

func TestFromTheCommandLine(t *testing.T) {
	t.Parallel()
	p, d, folder := startParrot(t), deskAt(t, rig.MustStart(t, rig.Options{})), t.TempDir()
	saved := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte("\ufeff"+text+"\r\n"), 0o600))
		return filepath.Join(folder, name)
	}
	room := string(d.room)
	d.MustCLI(t, "alice", "a2a", "peer", "add", "parrot", p.Origin+"/rest/stream/", "--key", saved("keys.json", `{"keys":[`+p.Key+`]}`),
		"--auth", "bearer", "--secret", saved("token.txt", parrotToken))
	require.Contains(t, d.MustCLI(t, "alice", "a2a", "peer", "add", "parrot", "--description", "Says it again"), "ES256")
	require.Contains(t, d.MustCLI(t, "bob", "a2a", "agents", room), "not allowed")
	d.MustCLI(t, "alice", "a2a", "allow", room, "parrot", "--questions", "5")

	var first struct {
		Event string `json:"event_id"`
		State string `json:"state"`
	}
	require.NoError(t, json.Unmarshal([]byte(d.MustCLI(t, "bob", "a2a", "ask", room, "parrot", "vague", "--json")), &first))
	require.Equal(t, "input_required", first.State)
	shown := d.MustCLI(t, "bob", "a2a", "ask", room, "parrot", "red\x1b[31m", "--continue", first.Event, "--file", saved("notes.txt", "notes"))
	require.Contains(t, shown, "parrot (external, unverified)")
	require.Contains(t, shown, "you said red")
	require.NotContains(t, shown, "\x1b")
	require.Contains(t, d.MustCLI(t, "bob", "a2a", "agents", room), "2 of 5")
	require.Contains(t, d.MustCLI(t, "alice", "a2a", "peer", "list"), "completed")
	d.MustCLI(t, "alice", "a2a", "disallow", room, "parrot")
	require.Contains(t, d.CLI(t, "bob", "a2a", "ask", room, "parrot", "more").Stderr, "no grant")
}
