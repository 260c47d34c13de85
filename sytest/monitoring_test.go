package sytest_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

var metricLabel = regexp.MustCompile(`\nparley_\w+\{(.*)\}`)

func TestMetricsHoldNoContentOrNames(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		const canary = "canaryword"
		server := rig.MustStart(t, rig.Options{Database: db, Domain: canary + ".test", People: []string{canary, canary + "2"}, Config: "metrics_listen = '127.0.0.1:0'"})
		admin, other := server.MustClient(t, canary), server.MustClient(t, canary+"2")
		room := rig.MustCreateRoom(t, canary, admin, other)
		rig.MustSubmit(t, admin, room, sdk.Message(canary))
		rig.MustAwaitFile(t, admin, rig.MustSendFile(t, admin, room, canary+".txt", canary).ArtifactID)
		_, err := sdk.Call(t.Context(), other, spec.GetCheckup, nil)
		rig.MustBeRefused(t, "a member's checkup", err, spec.Forbidden, "")
		rig.MustCall(t, admin, spec.RevokeHarness, &spec.ByID{ID: string(other.Identity().Harness)})

		var metrics string
		for _, line := range []string{
			"parley_database_up 1", `parley_people{state="active"} 2`, `parley_rooms{state="active"} 1`, `parley_files{state="released"} 1`,
			"parley_denials_total 1", "parley_revocation_seconds_count 1", "parley_scan_lag_seconds 0", "parley_outbox_backlog 0", `parley_held{state="clock_hold"} 0`,
		} {
			rig.Eventually(t, "the metrics have "+line, func() bool { // A latency may be counted after its answer has left.
				metrics = server.MustScrape(t)
				return strings.Contains(metrics, "\n"+line+"\n")
			})
		}
		require.NotContains(t, metrics, "parley_events_total 0")
		require.False(t, probe.Contains([]byte(metrics), []byte(canary)), "IDs carry the domain, so this finds those too")
		for _, label := range metricLabel.FindAllStringSubmatch(metrics, -1) {
			require.Regexp(t, `^(le="(\+Inf|[\d.]+)"|(state|kind|role|setting)="[a-z2_.-]+")$`, label[1], label[0])
		}
		server.MustSQL(t, `UPDATE artifacts SET state = '`+canary+`'`)
		rig.Eventually(t, "a planted canary to be found", func() bool { return probe.Contains([]byte(server.MustScrape(t)), []byte(canary)) })
		require.NotContains(t, rig.MustGet(t, server.URL+"/metrics").Body, "parley_events_total")
	})
}

func TestTheDoctorNamesCausesAndFixes(t *testing.T) {
	t.Parallel()
	server := rig.MustNew(t, rig.Options{Database: rig.Postgres, Config: "metrics_listen = '127.0.0.1:0'"})
	cable := server.MustInsertCable(t)
	require.NoError(t, server.Start(t.Context()))
	require.Contains(t, server.MustCLI(t, "alice", "admin", "doctor"), "Appoint another")
	finds := func(words ...string) {
		t.Helper()
		rig.Eventually(t, "the doctor to say "+words[0], func() bool {
			result := server.CLI(t, "alice", "admin", "doctor")
			return result.Code != 0 && strings.Contains(result.Stdout, words[0]) && strings.Contains(result.Stdout, words[1])
		})
	}
	ready := func(status int) {
		t.Helper()
		rig.Eventually(t, "readiness to change", func() bool { return rig.MustGet(t, server.URL+spec.ReadyPath).Status == status })
	}
	ready(http.StatusOK)
	require.NoError(t, os.Chmod(filepath.Join(server.DataDir, "keys", "domain.key"), 0o644))
	finds("every user has access", "chmod 600")

	cable.Unplug()
	ready(http.StatusServiceUnavailable)
	finds("storage is unavailable", "Check that the database runs")
	require.Contains(t, server.MustScrape(t), "parley_database_up 0")
	cable.Plug()
	ready(http.StatusOK)

	require.NoError(t, server.Stop())
	finds("server", "Start the server")
}

func TestTheDoctorFindsWhatWasPlanted(t *testing.T) {
	t.Parallel()
	noKeys := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(noKeys.Close)
	domains := rig.MustFederate(t, rig.Options{Config: transmitter{url: noKeys.URL}.config()}, rig.Options{})
	server, partner := domains[0], domains[1]
	alice := server.MustAdmin(t)
	says := func(check string, severity spec.Severity, words string) {
		t.Helper()
		rig.Eventually(t, "the check of "+check+" to say "+words, func() bool {
			return slices.ContainsFunc(rig.MustCall(t, alice, spec.GetCheckup, nil).Checks, func(d spec.Diagnosis) bool {
				return d.Check == check && d.Severity == severity && strings.Contains(d.Detail+d.Fix, words)
			})
		})
	}
	says("signals", spec.CheckFailed, "jwks_url")

	says("partners", spec.CheckPassed, "1 linked")
	server.MustCLI(t, "alice", "peer", "suspend", partner.Name)
	says("partners", spec.CheckWarns, "peer resume")

	says("background jobs", spec.CheckPassed, "none")
	server.MustSQL(t, `ALTER TABLE retention RENAME TO mislaid`)
	says("background jobs", spec.CheckFailed, "retention")
	server.MustSQL(t, `ALTER TABLE mislaid RENAME TO retention`)
	says("background jobs", spec.CheckPassed, "none")

	rig.MustAwaitFile(t, alice, rig.MustSendFile(t, alice, rig.MustCreateRoom(t, "files", alice), "a.txt", "text").ArtifactID)
	says("file scans", spec.CheckPassed, "no file")
	server.MustSQL(t, `UPDATE artifacts SET state = 'scanning', class = 'c3', due_at = 0; UPDATE log SET time = time - 3600000 WHERE room <> 0`)
	says("file scans", spec.CheckFailed, "has waited 1h")

	says("domain key", spec.CheckPassed, "in place")
	require.NoError(t, os.Remove(filepath.Join(server.DataDir, "keys", "domain.key")))
	says("domain key", spec.CheckFailed, "Put the file back")
}
