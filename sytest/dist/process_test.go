package dist_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// process is a command that runs beside the test, and the file that it prints to.
type process struct {
	*exec.Cmd
	output string
}

// mustStart runs a command until the test ends. A test that fails shows what it printed.
func mustStart(t *testing.T, cmd *exec.Cmd) process {
	t.Helper()
	p := process{cmd, filepath.Join(t.TempDir(), "output")}
	file, err := os.Create(p.output)
	require.NoError(t, err)
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // The test's context has ended, and so it was told to stop.
			t.Logf("%s printed:\n%s", cmd, p.printed())
		}
	})
	return p
}

func (p process) printed() string {
	text, _ := os.ReadFile(p.output)
	return string(text)
}

// await waits until the process has printed a match, and returns the match's last group.
func (p process) await(t *testing.T, pattern string) string {
	t.Helper()
	var match []string
	rig.Eventually(t, "output that matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.printed())
		return match != nil
	})
	return match[len(match)-1]
}

// terminal runs one copy of the program as one profile, in a folder of its own.
type terminal struct{ program, folder, profile string }

func (term terminal) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := rig.Command(t.Context(), append([]string{"--profile", term.profile}, args...)...)
	cmd.Path, cmd.Dir = term.program, term.folder
	return cmd
}

func (term terminal) run(t *testing.T, args ...string) string {
	t.Helper()
	return mustRun(t, term.command(t, args...))
}
