package peers_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

func TestTheFederationDemoSharesARoom(t *testing.T) {
	t.Parallel()
	binary, err := rig.Binary()
	require.NoError(t, err)
	folder := t.TempDir()
	port := func() string { return strings.TrimPrefix(rig.FreeAddress(), "127.0.0.1:") }
	demo := exec.Command("../../scripts/demo-federation", binary, folder)
	demo.Env, demo.Stderr = rig.Command(t.Context()).Env, os.Stderr
	demo.Env = append(demo.Env, "NORTH_PORT="+port(), "SOUTH_PORT="+port())
	stdout, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	defer func() {
		_ = demo.Process.Signal(syscall.SIGTERM)
		_ = demo.Wait() // It ends its servers, and then itself by the signal.
	}()
	for lines := bufio.NewScanner(stdout); !strings.Contains(lines.Text(), "Ctrl-C"); {
		if !lines.Scan() {
			t.Fatal("the demo ended")
		}
	}
	for _, profile := range []string{"north.test/profiles/alice", "south.test/profiles/bob"} {
		rig.Eventually(t, profile+" has both messages", func() bool {
			history := rig.Run(t, rig.Command(t.Context(), "--profile", filepath.Join(folder, profile), "history", "joint-project")).Stdout
			return strings.Contains(history, "Welcome") && strings.Contains(history, "Thank you")
		})
	}
}
