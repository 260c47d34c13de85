package dist_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestThePackageRunsTheFirstRunStory(t *testing.T) {
	t.Parallel()
	h := mustUnpack(t)
	users := []string{h.unit(t, "parley.service")["User"]}
	for _, role := range spec.WorkloadRoles {
		users = append(users, h.unit(t, "parley-role-"+string(role)+"@.service")["User"])
	}
	require.ElementsMatch(t, h.users, users, "each role has a user of its own")
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(users))), len(users))

	h.configure(t)
	core := h.boot(t)
	origin := core.await(t, `(?m)^ready (\S+)\n`)
	require.Contains(t, rig.MustGet(t, origin).Body, `src="/assets/`, "the web client is inside")

	owner := terminal{program: h.within("/usr/bin/parley"), folder: t.TempDir(), profile: filepath.Join(t.TempDir(), "owner")}
	passkey := softkey.New()
	_, err := passkey.Redeem(t.Context(), core.await(t, `owner's account: (\S+)\n`), spec.NewAccount{Handle: "owner", Name: "Owner", Email: "owner@example.com"})
	require.NoError(t, err)
	logIn(t, owner, origin, passkey)
	owner.run(t, "room", "create", "planning")
	owner.run(t, "send", "planning", "Hello")
	require.Contains(t, owner.run(t, "sync"), "Hello")

	harness := "#!/bin/sh\nwhile read -r turn; do echo '{\"body\": \"At your service\"}'; done\n"
	require.NoError(t, os.WriteFile(filepath.Join(owner.folder, "harness"), []byte(harness), 0o600))
	owner.run(t, "agent", "add", "helper", "--harness", "exec", "--", "sh", "-c", harness)
	owner.run(t, "agent", "allow", "helper", "--room", "planning")
	mustStart(t, owner.command(t, "supervisor")).await(t, `(?m)^ready$`)
	owner.run(t, "send", "planning", "@owner/helper are you there?")
	rig.Eventually(t, "the agent's answer", func() bool { return strings.Contains(owner.run(t, "history", "planning"), "At your service") })

	useEachRole(t, h, core, owner)
}

// configure edits the package's settings as an operator would. It takes the examples of a witness and
// of partners as they are, but for their ports.
func (h *host) configure(t *testing.T) {
	before, examples, found := strings.Cut(h.read(t, "/etc/parley/parley.toml"), "#[federation]")
	require.True(t, found)
	examples = regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(examples, "$1")
	examples = strings.Replace(examples, `":8448"`, `"`+rig.FreeAddress()+`"`, 1)
	certificate, key, _ := rig.MustSelfSign(t, "chat.example.com")
	for path, text := range map[string]string{
		"/etc/parley/parley.toml":        before + "listen = \"127.0.0.1:0\"\n[federation]" + h.within(examples),
		"/etc/parley-gateways/chain.pem": certificate, "/etc/parley-gateways/key.pem": key,
	} {
		require.NoError(t, os.WriteFile(h.within(path), []byte(text), 0o644))
		require.NoError(t, os.Chmod(h.within(path), 0o644))
	}
}

func logIn(t *testing.T, owner terminal, origin string, passkey *softkey.Key) {
	cmd := owner.command(t, "login", origin)
	keyboard, err := cmd.StdinPipe()
	require.NoError(t, err)
	login := mustStart(t, cmd)
	code, err := passkey.Approve(t.Context(), login.await(t, `(`+regexp.QuoteMeta(origin)+`/\S+)\n`))
	require.NoError(t, err)
	_, err = fmt.Fprintln(keyboard, code)
	require.NoError(t, err)
	login.await(t, "@owner")
	require.NoError(t, passkey.Save(filepath.Join(owner.profile, "authenticator.json"))) // For the approvals to come.
}

func useEachRole(t *testing.T, h *host, core process, owner terminal) {
	require.NotContains(t, core.printed(), string(spec.RoleScanner), "a role starts only when it is needed")
	artifact := regexp.MustCompile(`"artifact_id":\s*"([^"]+)"`).FindStringSubmatch(owner.run(t, "--json", "file", "send", "planning", "harness"))
	owner.run(t, "file", "get", artifact[1], "--out", "copy")
	owner.run(t, "room", "create", "board", "--class", "c2")
	owner.run(t, "send", "board", "For the board")
	require.Contains(t, owner.run(t, "history", "board"), "For the board")
	owner.run(t, "peer", "export", "--out", "peer.json")
	owner.run(t, "a2a", "publish", "helper")
	for _, role := range []spec.WorkloadRole{spec.RoleScanner, spec.RoleEnclave, spec.RoleWitness, spec.RolePartnerGateway, spec.RoleA2AGateway} {
		core.await(t, `"a role is ready","role":"`+string(role)+`","socket"`)
	}

	// The core names a file of its own for the enclave's key, and the unit overrules it.
	require.NoFileExists(t, h.within("/var/lib/parley/keys/enclave.key"))
	for path, user := range map[string]string{
		"/var/lib/parley/keys/domain.key": "parley", "/var/lib/parley-enclave/enclave.key": "parley-enclave", "/var/lib/parley-witness/witness.json": "parley-witness",
	} {
		var file syscall.Stat_t
		rig.Eventually(t, path, func() bool { return syscall.Stat(h.within(path), &file) == nil })
		require.EqualValues(t, h.id(t, user), file.Uid, path)
		require.EqualValues(t, 0o600, file.Mode&0o777, path)
	}

	// Only a call to a provider would start the effect worker, so here the test plays the core.
	admin, err := sdk.Open(owner.profile, sdk.Options{})
	require.NoError(t, err)
	for role, answer := range map[spec.WorkloadRole]string{spec.RoleEffectWorker: spec.ChildReady, spec.RoleScanner: spec.ChildFailed + "the credential is for the role"} {
		credential, err := sdk.NewWorkload(t.Context(), admin.Identity().URL, role, sdk.Options{})
		require.NoError(t, err)
		socket, err := net.Dial("unix", h.within("/run/parley-roles/effect-worker"))
		require.NoError(t, err)
		_, err = fmt.Fprintf(socket, "%s\n", spec.MustEncode(credential))
		require.NoError(t, err)
		line, _ := bufio.NewReader(socket).ReadString('\n')
		require.NoError(t, socket.Close())
		require.Contains(t, line, answer)
	}
}
