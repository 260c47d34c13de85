package peers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// procFile is empty for a process that has ended.
func procFile(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

// gatewayOf returns the ID of a server's gateway, or 0.
func gatewayOf(server *rig.Server) int {
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range all {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if strings.Contains(procFile(pid, "status"), fmt.Sprintf("\nPPid:\t%d\n", server.PID())) && strings.Contains(procFile(pid, "cmdline"), "\x00gateway\x00partner\x00") {
			return pid
		}
	}
	return 0
}

// belongings returns what a process was told, and the files that it has open.
func belongings(pid int) string {
	text := procFile(pid, "cmdline") + procFile(pid, "environ")
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		text += "\n" + target
	}
	return text
}

func TestTheGatewayIsAChildThatGetsNothing(t *testing.T) {
	t.Parallel()
	const secret = "PGAPPNAME=quince"
	server := rig.MustStart(t, rig.Options{Database: rig.Postgres, Env: []string{secret}})
	h := host{server, server.MustAdmin(t)}
	if rig.MustCall(t, h.admin, spec.ListPeers, nil); gatewayOf(server) != 0 {
		t.Fatal("the gateway runs before federation is used")
	}
	p := h.link(t)
	first := gatewayOf(server)
	if first == 0 || procFile(first, "environ") != "" {
		t.Fatalf("the gateway, process %d, has the environment %q", first, procFile(first, "environ"))
	}
	for _, private := range []string{secret, server.DatabaseURL, server.DataDir} {
		if !strings.Contains(belongings(server.PID()), private) || strings.Contains(belongings(first), private) {
			t.Errorf("only the server should have %q, and the gateway has %q", private, belongings(first))
		}
	}
	for _, child := range rig.MustCall(t, h.admin, spec.ListWorkloads, nil).Workloads {
		_, err := sdk.Call(t.Context(), h.admin, spec.RevokeWorkload, &spec.ByID{ID: child.ID})
		rig.MustBeRefused(t, "revoking a child", err, spec.Conflict, "restarting the server")
	}

	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	var second int
	rig.Eventually(t, "another gateway answers", func() bool {
		second = gatewayOf(server)
		return second != 0 && second != first && ping(t, p) == nil
	})
	require.NoError(t, syscall.Kill(server.PID(), syscall.SIGKILL))
	rig.Eventually(t, "the gateway has ended", func() bool { return procFile(second, "cmdline") == "" })
	server.Kill()
}
