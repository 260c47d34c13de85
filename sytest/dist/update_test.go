package dist_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/packaging/repository"
	"parley/packaging/repository/repositorytest"
	"parley/supervisor/update"
	"parley/sytest/rig"
)

// The other ways in which a repository can be wrong are tested in package update.
func TestUpdateMetadataThatIsAwayOrExpiredDegradesAndRecovers(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice"}})
	built, err := rig.Binary()
	require.NoError(t, err)
	alice := terminal{program: filepath.Join(t.TempDir(), "parley"), profile: filepath.Join(s.DataDir, "profiles", "alice")}
	mustRun(t, exec.CommandContext(t.Context(), "cp", built, alice.program))
	release := strings.Fields(alice.run(t, "--version"))[2]
	var status struct {
		Running bool           `json:"running"`
		PID     int            `json:"pid"`
		Release string         `json:"release"`
		Update  *update.Status `json:"update"`
	}
	state := func() update.State {
		status.Update = nil
		require.NoError(t, json.Unmarshal([]byte(alice.run(t, "--json", "supervisor", "status")), &status))
		if status.Update == nil {
			return "off"
		}
		return status.Update.State
	}

	r := repositorytest.MustStart(t)
	repositorytest.MustPublish(t, r, update.DefaultChannel, update.Number(release))
	var away atomic.Bool
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if away.Load() {
			http.Error(w, "away", http.StatusServiceUnavailable)
			return
		}
		http.FileServer(http.Dir(r.Dir)).ServeHTTP(w, request)
	}))
	defer mirror.Close()
	require.EqualValues(t, "off", state())
	require.Contains(t, rig.Run(t, alice.command(t, "supervisor", "update")).Stderr, "updates are off")
	alice.run(t, "supervisor", "update", "trust", mirror.URL, "--root", filepath.Join(r.Dir, "1.root.json"))
	alice.run(t, "room", "create", "work")
	alice.run(t, "agent", "add", "helper", "--harness", "exec", "--", "sh", "-c", `while read -r turn; do echo '{"body": "Still here"}'; done`)
	alice.run(t, "agent", "allow", "helper", "--room", "work")

	away.Store(true)
	supervisor := mustStart(t, alice.command(t, "supervisor"))
	supervisor.await(t, `"state":"update_degraded"`)
	require.Equal(t, update.Degraded, state())
	require.Contains(t, status.Update.Cause, "503")
	require.Contains(t, rig.Run(t, alice.command(t, "doctor")).Stdout, "update_degraded")
	alice.run(t, "send", "work", "@alice/helper are you there?")
	rig.Eventually(t, "the agent's answer", func() bool { return strings.Contains(alice.run(t, "history", "work"), "Still here") })

	away.Store(false)
	frozen := repository.Repository{Dir: r.Dir, Keys: r.Keys, Now: time.Now().AddDate(0, 0, -8)}
	require.NoError(t, frozen.Renew())
	require.Equal(t, 1, rig.Run(t, alice.command(t, "supervisor", "update")).Code)
	require.Equal(t, update.Degraded, state())
	require.Contains(t, status.Update.Cause, "expired")
	require.True(t, status.Running)
	require.Equal(t, release, status.Release)

	require.NoError(t, r.Renew())
	alice.run(t, "supervisor", "update")
	require.Equal(t, update.Current, state())
	require.Equal(t, supervisor.Process.Pid, status.PID)

	// The next release is a stand-in, which says how it was started.
	require.NoError(t, supervisor.Process.Signal(os.Interrupt))
	_ = supervisor.Wait()
	repositorytest.MustPublish(t, r, update.DefaultChannel, "v999.0.0")
	mustStart(t, alice.command(t, "supervisor")).await(t, `v999.0.0 --profile \S+ supervisor\n`)
}
