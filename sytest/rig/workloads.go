package rig

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
)

// MustWorkload returns a workload that admin has just registered, and its credential.
func MustWorkload(t testing.TB, admin *sdk.Client, role spec.WorkloadRole, options sdk.Options) (*sdk.Client, spec.WorkloadCredential) {
	t.Helper()
	credential, err := sdk.NewWorkload(t.Context(), admin.Identity().URL, role, options)
	must(t, err)
	client, err := sdk.OpenWorkload(credential, options)
	must(t, err)
	MustCall(t, admin, spec.RegisterWorkload, &spec.WithBody[spec.NewWorkload]{Body: spec.NewWorkload{Role: role, Name: "Test", Thumbprint: client.Identity().Thumbprint}})
	return client, credential
}

// MustCredential is [MustWorkload] for a role that is run by hand, and returns the path of its credential.
func MustCredential(t testing.TB, admin *sdk.Client, role spec.WorkloadRole) string {
	t.Helper()
	_, credential := MustWorkload(t, admin, role, sdk.Options{})
	path := filepath.Join(t.TempDir(), "credential.json")
	must(t, os.WriteFile(path, spec.MustEncode(credential), 0o600))
	return path
}

// RolePIDs returns the ID of each process that the server has started for a role.
func (s *Server) RolePIDs(role spec.WorkloadRole) (pids []int) {
	ready := regexp.MustCompile(`"a role is ready","role":"` + string(role) + `","pid":(\d+)`)
	for _, match := range ready.FindAllStringSubmatch(s.Log(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

// MustAwaitRole returns the nth of [Server.RolePIDs], counting from 1, once that process is ready.
func (s *Server) MustAwaitRole(t testing.TB, role spec.WorkloadRole, nth int) int {
	t.Helper()
	Eventually(t, "the "+string(role)+" is ready", func() bool { return len(s.RolePIDs(role)) >= nth })
	return s.RolePIDs(role)[nth-1]
}

// MustRunRole runs a role by hand until the test ends, and waits until it is ready.
func MustRunRole(t testing.TB, args ...string) {
	t.Helper()
	var stdout, stderr output
	p, err := launch(Command(context.WithoutCancel(t.Context()), args...), nil, &stdout, &stderr)
	must(t, err)
	if err := p.await(t.Context(), func() bool { return strings.Contains(stdout.String(), spec.ChildReady+"\n") }); err != nil {
		t.Fatalf("parley %q %v\n%s", args, err, stderr.String())
	}
	t.Cleanup(func() {
		if err := p.end(syscall.SIGTERM); err != nil {
			t.Errorf("parley %q ended with %v\n%s", args, err, stderr.String())
		}
	})
}
