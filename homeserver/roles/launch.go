package roles

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"parley/spec"
)

// stopTimeout is how long a child may take to end before it is killed, or left to itself.
const stopTimeout = 10 * time.Second

// process is one run of a child. Its stdin closes when the context that it was launched with ends.
type process struct {
	stdout io.Reader
	wait   func() error
	where  slog.Attr
}

// fork runs the child as the server's own user.
func (c *Child) fork(ctx context.Context, credential spec.WorkloadCredential) (*process, error) {
	cmd := exec.CommandContext(ctx, c.family.options.Program, slices.Concat(c.args, []string{"--credential=-"})...)
	cmd.Env, cmd.Stderr = []string{}, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Cancel, cmd.WaitDelay = stdin.Close, stopTimeout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	brief(stdin, spec.ChildBrief{WorkloadCredential: credential})
	return &process{stdout, cmd.Wait, slog.Int("pid", cmd.Process.Pid)}, nil
}

// activate has the service manager run the child, with this connection as its stdin and stdout.
// The unit there chooses the user and the command, so the server needs no privilege and passes only flags.
func (c *Child) activate(ctx context.Context, credential spec.WorkloadCredential) (*process, error) {
	path := filepath.Join(c.family.options.Sockets, string(c.role))
	socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	forget := context.AfterFunc(ctx, func() {
		_ = socket.CloseWrite()
		_ = socket.SetDeadline(time.Now().Add(stopTimeout))
	})
	flags := c.args
	for len(flags) > 0 && !strings.HasPrefix(flags[0], "-") {
		flags = flags[1:]
	}
	brief(socket, spec.ChildBrief{WorkloadCredential: credential, Flags: flags})
	return &process{socket, func() error { forget(); return socket.Close() }, slog.String("socket", path)}, nil
}

func brief(stdin io.Writer, b spec.ChildBrief) {
	_, _ = stdin.Write(append(spec.MustEncode(b), '\n')) // If the child has exited, its stdout ends too.
}
