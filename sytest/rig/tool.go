package rig

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// MustStartTool runs a program that 'make test' installs, until the test ends.
func MustStartTool(t testing.TB, name string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not on the PATH; see docs/development.md", name)
	}
	var log strings.Builder
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, log.String()[max(0, log.Len()-3000):])
		}
	})
}
