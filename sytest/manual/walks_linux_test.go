package manual_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// terminal is where a reader types a walk-through.
type terminal struct {
	folder      string
	env         []string
	definitions string            // the functions and variables so far
	elided      map[string]string // what each word that ends in … has stood for
}

func newTerminal(t *testing.T) *terminal {
	t.Helper()
	binary, err := rig.Binary()
	require.NoError(t, err)
	home := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(home, "parley")))
	env := slices.Concat(rig.Command(t.Context()).Env, []string{"PATH=" + home + ":" + os.Getenv("PATH"), "XDG_CONFIG_HOME=" + filepath.Join(home, "config")})
	return &terminal{folder: t.TempDir(), env: env, elided: map[string]string{}}
}

func (term *terminal) shell(ctx context.Context, command string) *exec.Cmd {
	for word, value := range term.elided {
		command = strings.ReplaceAll(command, word, value)
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", term.definitions+command)
	cmd.Dir, cmd.Env = term.folder, term.env
	return cmd
}

var (
	definition = regexp.MustCompile(`^(export |\w+\(\))`)
	server     = regexp.MustCompile(`^parley (demo|serve) `)
)

// enter runs one step, and returns how it differs from the page.
func (term *terminal) enter(t *testing.T, s step) error {
	t.Helper()
	if definition.MatchString(s.command) {
		term.definitions += s.command + "\n"
		return nil
	}
	if command, ok := strings.CutSuffix(s.command, " &"); ok {
		return term.match(s.shown, term.start(t, command))
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		result := rig.Run(t, term.shell(t.Context(), "exec 2>&1\n"+s.command))
		err := fmt.Errorf("it exited with %d:\n%s", result.Code, result.Stdout)
		if result.Code == 0 {
			err = term.match(s.shown, result.Stdout)
		}
		if err == nil || !strings.HasSuffix(s.command, "# in a moment") || time.Now().After(deadline) {
			return err
		}
	}
}

// start runs a command until the test ends, and returns what it has printed once it is ready.
func (term *terminal) start(t *testing.T, command string) (printed string) {
	t.Helper()
	if server.MatchString(command) {
		command += " --listen " + rig.FreeAddress()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	cmd := term.shell(ctx, command)
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_, _ = io.Copy(io.Discard, stdout) // The program outlives its shell.
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if printed += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "ready") {
			break
		}
	}
	return printed
}

var elision = regexp.MustCompile(`[[:alnum:]]*…$`)

// match looks for the shown lines in the output, in their order. An … alone stands for
// any text, and at the end of a word for the rest of that word after its last punctuation.
func (term *terminal) match(shown []string, output string) error {
	lines := strings.Split(output, "\n")
	for _, want := range shown {
		words := strings.Fields(want)
		patterns := make([]string, len(words))
		for i, word := range words {
			if patterns[i] = elision.ReplaceAllString(regexp.QuoteMeta(word), `\S+`); word == "…" {
				patterns[i] = ".*"
			}
		}
		pattern := regexp.MustCompile(`^\s*(` + strings.Join(patterns, `)\s+(`) + `)\s*$`)
		found := slices.IndexFunc(lines, pattern.MatchString)
		if found < 0 {
			return fmt.Errorf("the page shows\n%sbut it printed\n%s", want, output)
		}
		for i, value := range pattern.FindStringSubmatch(lines[found])[1:] {
			if words[i] != "…" && strings.HasSuffix(words[i], "…") {
				term.elided[words[i]] = value
			}
		}
		lines = lines[found+1:]
	}
	return nil
}

func TestTheWalkThroughsRunAsShown(t *testing.T) {
	t.Parallel()
	walks := map[string][]block{}
	for _, p := range readPages(t) {
		require.NotContains(t, p.prose, "<!-- test", "%s has a mark that is on no block", p.path)
		for _, b := range p.blocks {
			walks[b.walk] = append(walks[b.walk], b)
		}
	}
	for _, name := range []string{"setup", "member", "developer", "operator", "partner", "legal"} {
		require.Contains(t, walks, name)
	}
	for name, blocks := range walks {
		if name == "" || name == "setup" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			term := newTerminal(t)
			for _, b := range slices.Concat(walks["setup"], blocks) {
				if b.file != "" {
					require.NoError(t, os.WriteFile(filepath.Join(term.folder, b.file), []byte(b.text), 0o600))
					continue
				}
				require.NotEmpty(t, steps(b.text))
				for _, s := range steps(b.text) {
					require.NoError(t, term.enter(t, s), s.command)
				}
			}
		})
	}
}

func TestAWalkThroughThatDiffersFails(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	for _, s := range steps("$ echo Sent e_123 today\nSent e_9… …\n$ echo e_9…\ne_123\n") {
		require.NoError(t, term.enter(t, s))
	}
	for _, planted := range []string{"$ parley nonesuch", "$ false; true", "$ echo one\ntwo", "$ echo one more\none", "$ echo a; echo b\nb\na", "$ echo t_1\ne_1…"} {
		require.Error(t, term.enter(t, steps(planted)[0]), planted)
	}
}
