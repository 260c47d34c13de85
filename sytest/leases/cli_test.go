package leases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func commandLine(t *testing.T, d domain) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "mission.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	leaseOf := func(args ...string) string {
		var started spec.Lease
		require.NoError(t, json.Unmarshal([]byte(d.MustCLI(t, "bob", append([]string{"--json", "lease"}, args...)...)), &started))
		return string(started.LeaseID)
	}
	malformed := d.CLI(t, "bob", "lease", "start", file(strings.Replace(booking, `"deny"`, `"denny"`, 1)))
	require.Equal(t, 1, malformed.Code)
	require.Contains(t, malformed.Stderr, "line 5: denny is unknown")

	id := leaseOf("start", file(booking))
	// The command leaves a file, so that one which ran is noticed whatever is printed.
	run := func(wantCode int, action, resource, script string, flags ...string) rig.Result {
		t.Helper()
		mark := filepath.Join(t.TempDir(), "ran")
		args := append([]string{"lease", "run", id, action, "--resource", resource}, flags...)
		result := d.CLI(t, "bob", append(args, "--", "sh", "-c", `touch "$0"; `+script, mark)...)
		require.Equal(t, wantCode, result.Code, result.Stderr)
		_, err := os.Stat(mark)
		require.Equal(t, script != "", err == nil, "whether the command ran")
		return result
	}
	run(1, "calendar:invite", ann, "")
	require.Contains(t, run(1, "mail:read", thread, "echo '"+fromAnn+"'; exit 3").Stderr, "failed: exit status 3")
	run(1, "calendar:invite", ann, "")
	require.Contains(t, run(0, "mail:read", thread, "echo From: ann").Stderr, "no fact for attendee")
	require.Equal(t, fromAnn+"\n", run(0, "mail:read", thread, "echo '"+fromAnn+"'").Stdout)
	require.Equal(t, `calendar:invite {"attendee":"ann@example.com"}`, run(0, "calendar:invite", ann, `printf '%s %s' "$PARLEY_ACTION" "$PARLEY_RESOURCE"`).Stdout)
	require.Regexp(t, `(?s)^calendar:invite .*caller-asserted.*mail:read \{"thread":"t1"\}.*your passkey approved.*Book a call`, d.MustCLI(t, "bob", "lease", "why", id))
	run(1, "mail:delete", thread, "")
	run(1, "calendar:invite", `{"attendee": "eve@example.com", "attendee": "ann@example.com"}`, "")
	run(2, "calendar:invite", eve, "", "--resource", ann)

	// The demo's passkey answers what its person asks for, and never what a call does.
	require.Contains(t, run(3, "calendar:invite", eve, "").Stderr, "parley lease approve "+id)
	require.Contains(t, run(3, "calendar:invite", eve, "", "--json", "--wait", "1ms").Stdout, `"decision":"require_approval"`)
	require.Contains(t, d.MustCLI(t, "bob", "lease", "show", id), `Add calendar:invite where "attendee" = "eve@example.com"`)
	d.MustCLI(t, "bob", "lease", "approve", id)
	require.Contains(t, run(0, "calendar:invite", eve, "printf sent", "--json", "--key", "k").Stdout, `"result":"sent"`)
	run(1, "calendar:invite", eve, "", "--key", "k")

	waiting := d.Command(t.Context(), "bob", "lease", "run", id, "mail:read", "--resource", `{"thread": "t2"}`, "--wait", "10m", "--", "true")
	require.NoError(t, waiting.Start())
	rig.Eventually(t, "the ask arrives", func() bool {
		return len(rig.MustCall(t, d.bob, spec.GetLease, &spec.OfLease{Lease: spec.GrantID(id)}).Asks) > 0
	})
	d.MustCLI(t, "bob", "lease", "approve", id)
	require.NoError(t, waiting.Wait())

	child := leaseOf("delegate", id, file(booking))
	require.Contains(t, d.MustCLI(t, "bob", "lease", "revoke", child), "revoked")
	require.NotContains(t, d.MustCLI(t, "bob", "lease", "list"), child)
	require.Contains(t, d.MustCLI(t, "bob", "lease", "list", "--ended"), child)
	require.Equal(t, id, leaseOf("complete", id))
	run(1, "calendar:invite", ann, "")
	require.Contains(t, d.MustCLI(t, "bob", "lease", "log", id), "lease_ended")
}
