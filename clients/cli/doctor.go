package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

var doctorCommand = command{use: "doctor", short: "Check this profile, its server and its agents, and say how to fix what is wrong", run: doctor, signedOut: true}

// check is one thing that doctor tries. An essential one ends the run if it fails.
type check struct {
	name      string
	essential bool
	fix       string // by default, the next step for the error
	run       func(*session) (found string, err error)
}

// checks run in order, before those of the profile's agents.
var checks = []check{
	{"profile", true, "", func(s *session) (string, error) {
		options := s.options()
		options.RetryFor = sdk.NoRetry
		return s.dir, s.open(options)
	}},
	{"permissions", false, "Run 'chmod -R go-rwx' on the profile. If someone else may have read the key, run 'parley logout' and sign in again.", checkPermissions},
	{"server", true, "", func(s *session) (string, error) {
		server, err := call(s, spec.GetServer, spec.Empty{})
		return server.Domain + " at " + s.client.Identity().URL, err
	}},
	{"keys", true, "Ask the operator whether the server was moved or set up anew. If so, run 'parley logout --local' and sign in again.", checkKeys},
	{"clock", false, "Turn on time synchronisation, here and on the server. Until then, requests are corrected for it.", func(s *session) (string, error) {
		if skew := s.client.ClockSkew().Abs(); skew > spec.ProofMaxSkew {
			return "", fmt.Errorf("this machine's clock is %s off the server's", skew.Round(time.Second))
		}
		return "agrees with the server's", nil
	}},
	{"sign-in", true, "", func(s *session) (string, error) {
		self, err := call(s, spec.GetSelf, spec.Empty{})
		return cellText(self.Person.Profile), err
	}},
	{"socket", false, "If the server is behind a proxy, let that pass WebSocket upgrades to " + spec.SocketPath + ".", func(s *session) (string, error) {
		socket, err := s.client.Connect(s.ctx, sdk.SocketOptions{})
		if err != nil {
			return "", err
		}
		return "the handshake succeeds", socket.Close()
	}},
}

func checkPermissions(s *session) (string, error) {
	for path, forbidden := range map[string]os.FileMode{s.dir: 0o022, filepath.Join(s.dir, sdk.ProfileFile): 0o077} {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		if info.Mode()&forbidden != 0 && runtime.GOOS != "windows" {
			return "", fmt.Errorf("other users have access to %s (%s)", path, info.Mode())
		}
	}
	return "only you can read the key", nil
}

func checkKeys(s *session) (string, error) {
	server, err := call(s, spec.GetServer, spec.Empty{})
	if err != nil {
		return "", err
	}
	pinned := s.client.Identity()
	if server.Origin != pinned.Origin {
		return "", fmt.Errorf("the server was %s, and now calls itself %s", pinned.Origin, server.Origin)
	}
	for _, key := range server.Keys {
		if !slices.ContainsFunc(pinned.Keys, func(known spec.PublicKey) bool {
			return known.Purpose == key.Purpose && bytes.Equal(known.Key, key.Key)
		}) {
			return "", fmt.Errorf("the server's %s key is not the one pinned at sign-in", key.Purpose)
		}
	}
	return "the same as at sign-in", nil
}

// allChecks looks for agents only once the checks that it depends on have passed.
func (s *session) allChecks(yield func(check) bool) {
	for _, check := range checks {
		if !yield(check) {
			return
		}
	}
	slices.Values(append(s.agentChecks(), s.updateChecks()...))(yield)
}

func doctor(s *session) error {
	type finding struct {
		Check  string `json:"check"`
		OK     bool   `json:"ok"`
		Detail string `json:"detail"`
		Fix    string `json:"fix,omitzero"`
	}
	var (
		findings []finding
		rows     []row
		first    error
	)
	for check := range s.allChecks {
		found, err := check.run(s)
		if err == nil {
			findings, rows = append(findings, finding{check.name, true, found, ""}), append(rows, row{"ok", check.name, found})
			continue
		}
		fix := cmp.Or(check.fix, nextStep(err), "Tell the server's operator.")
		findings = append(findings, finding{check.name, false, err.Error(), fix})
		rows = append(rows, row{"FAILED", check.name, err}, row{"", "fix", fix})
		if first = cmp.Or(first, fmt.Errorf("the %s check failed: %w", check.name, err)); check.essential {
			break
		}
	}
	return cmp.Or(first, s.describe(struct {
		OK     bool      `json:"ok"`
		Checks []finding `json:"checks"`
	}{first == nil, findings}, rows...))
}
