package dist_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/stretchr/testify/require"

	"parley/sytest/rig"
)

// firstID starts the IDs of the package's users, which need no accounts to own files and processes.
const firstID = 61_000

// host is a folder that the package is unpacked in, and stands in for systemd there:
// it runs the units' own commands, as the units' own users if the test is root.
type host struct {
	root  string
	users []string
}

func mustUnpack(t *testing.T) *host {
	if _, err := exec.LookPath("dpkg-deb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this needs dpkg-deb")
	}
	program, err := rig.Binary()
	require.NoError(t, err)
	root, err := os.MkdirTemp("", "parley-deb-") //nolint:usetesting // Other users could not reach into t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })

	deb := filepath.Join(t.TempDir(), "parley.deb")
	build := exec.CommandContext(t.Context(), filepath.Join(checkout, "packaging", "build-deb"), program, "v1.2.0-rc.1", runtime.GOARCH, deb)
	build.Env = append(os.Environ(), "DPKG_DEB_COMPRESSOR_TYPE=none")
	mustRun(t, build)
	require.Equal(t, "1.2.0~rc.1\n", mustRun(t, exec.CommandContext(t.Context(), "dpkg-deb", "--field", deb, "Version")))
	mustRun(t, exec.CommandContext(t.Context(), "dpkg-deb", "--extract", deb, root))

	h := &host{root: root}
	for _, match := range regexp.MustCompile(`(?m)^u (\S+)`).FindAllStringSubmatch(h.read(t, "/usr/lib/sysusers.d/parley.conf"), -1) {
		h.users = append(h.users, match[1])
	}
	return h
}

var systemPath = regexp.MustCompile(`(^|[ ="])(/(usr|etc|var|run)/)`)

// within moves each of the system's paths in a text into the folder.
func (h *host) within(text string) string {
	return systemPath.ReplaceAllString(text, "${1}"+h.root+"$2")
}

func (h *host) read(t *testing.T, path string) string {
	text, err := os.ReadFile(h.within(path))
	require.NoError(t, err)
	return string(text)
}

// unit returns a unit's settings. One that is repeated has its values joined.
func (h *host) unit(t *testing.T, name string) map[string]string {
	options, err := unit.DeserializeOptions(strings.NewReader(h.read(t, "/usr/lib/systemd/system/"+name)))
	require.NoError(t, err)
	settings := map[string]string{}
	for _, option := range options {
		settings[option.Name] = strings.TrimSpace(settings[option.Name] + " " + option.Value)
	}
	return settings
}

func (h *host) id(t *testing.T, user string) int {
	require.Contains(t, h.users, user)
	if os.Geteuid() != 0 {
		return os.Geteuid()
	}
	return firstID + slices.Index(h.users, user)
}

func (h *host) folder(t *testing.T, path string, mode os.FileMode) string {
	mustRun(t, exec.CommandContext(t.Context(), "install", "-d", h.within(path)))
	require.NoError(t, os.Chmod(h.within(path), mode))
	return h.within(path)
}

// service prepares a service's folder, and returns what makes its command.
func (h *host) service(t *testing.T, name string) func(context.Context) *exec.Cmd {
	settings := h.unit(t, name)
	id := h.id(t, settings["User"])
	if state := settings["StateDirectory"]; state != "" {
		require.NoError(t, os.Chown(h.folder(t, "/var/lib/"+state, 0o700), id, -1))
	}
	variable, value, _ := strings.Cut(settings["Environment"], "=")
	words := strings.Fields(h.within(strings.ReplaceAll(settings["ExecStart"], "${"+variable+"}", value)))
	return func(ctx context.Context) *exec.Cmd {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		if cmd.Env, cmd.Dir = []string{}, h.root; id != os.Geteuid() {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)}}
		}
		return cmd
	}
}

// listen runs a socket's service for each connection. Nothing ends those but their connections.
func (h *host) listen(t *testing.T, socket string) {
	command := h.service(t, strings.TrimSuffix(socket, ".socket")+"@.service")
	path := h.within(h.unit(t, socket)["ListenStream"])
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	require.NoError(t, os.Chmod(path, 0o600))
	require.NoError(t, os.Chown(path, h.id(t, h.unit(t, "parley-role-.socket.d/role.conf")["SocketUser"]), -1))

	var running sync.WaitGroup
	running.Go(func() {
		for connection, err := listener.AcceptUnix(); err == nil; connection, err = listener.AcceptUnix() {
			file, _ := connection.File()
			_ = connection.Close()
			cmd := command(context.WithoutCancel(t.Context()))
			cmd.Stdin, cmd.Stdout, cmd.Stderr = file, file, t.Output()
			running.Go(func() {
				defer file.Close()
				_ = cmd.Run() // The core logs a role's failure.
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
}

// boot does what "systemctl start parley" does.
func (h *host) boot(t *testing.T) process {
	h.folder(t, "/run/parley-roles", 0o755)
	h.folder(t, "/var/tmp", 0o777)
	for wanted := range strings.FieldsSeq(h.unit(t, "parley.service")["Wants"]) {
		if strings.HasSuffix(wanted, ".socket") {
			h.listen(t, wanted)
		}
	}
	return mustStart(t, h.service(t, "parley.service")(t.Context()))
}
