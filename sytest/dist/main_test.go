// These tests cover what is shipped: the Debian package, the other systems' builds, and updates.
package dist_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

var checkout, _ = filepath.Abs("../..")

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// mustRun returns what a command printed.
func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := rig.Run(t, cmd)
	require.Zero(t, result.Code, "%s: %s", cmd, result.Stderr)
	return result.Stdout
}
