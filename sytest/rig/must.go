package rig

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
)

const maxShownLogBytes = 4000

// EachDatabase runs test on each database, in parallel.
func EachDatabase(t *testing.T, test func(*testing.T, Database)) {
	for _, database := range []Database{SQLite, Postgres} {
		t.Run(string(database), func(t *testing.T) {
			t.Parallel()
			test(t, database)
		})
	}
}

// MustNew is [New] for a server that is closed when the test ends. A test that fails shows its log.
func MustNew(t testing.TB, options Options) *Server {
	t.Helper()
	s, err := New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("close the server: %v", err)
		}
		if log := s.Log(); t.Failed() {
			t.Logf("the server's log ends:\n%s", log[max(0, len(log)-maxShownLogBytes):])
		}
	})
	return s
}

// MustStart is [MustNew] for a server that is ready.
func MustStart(t testing.TB, options Options) *Server {
	t.Helper()
	s := MustNew(t, options)
	s.MustRestart(t)
	return s
}

// MustRestart stops the server if it runs, and starts it on the same port.
func (s *Server) MustRestart(t testing.TB) {
	t.Helper()
	must(t, s.Stop())
	must(t, s.Start(t.Context()))
}

// MustClient is [Server.Client].
func (s *Server) MustClient(t testing.TB, name string) *sdk.Client {
	t.Helper()
	client, err := s.Client(name)
	must(t, err)
	return client
}

// MustEnrol is [Server.Enrol].
func (s *Server) MustEnrol(t testing.TB, name string) *sdk.Client {
	t.Helper()
	client, err := s.Enrol(t.Context(), name)
	must(t, err)
	return client
}

// MustSoftkey is [Server.Softkey].
func (s *Server) MustSoftkey(t testing.TB, name string) *softkey.Key {
	t.Helper()
	key, err := s.Softkey(name)
	must(t, err)
	return key
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end. It may exit with any code.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	must(t, cmd.Start())
	hung := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	defer hung.Stop()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		must(t, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// CLI runs the command line as one of a demo's people.
func (s *Server) CLI(t testing.TB, name string, args ...string) Result {
	t.Helper()
	return Run(t, s.Command(t.Context(), name, args...))
}

// MustCLI is [Server.CLI] for a command that succeeds, and returns its stdout.
func (s *Server) MustCLI(t testing.TB, name string, args ...string) string {
	t.Helper()
	result := s.CLI(t, name, args...)
	if result.Code != 0 {
		t.Fatalf("parley %q as %s exited with %d: %s", args, name, result.Code, result.Stderr)
	}
	return result.Stdout
}

// MustList returns the lines that [Server.MustCLI] prints with --json.
func MustList[T any](t testing.TB, s *Server, name string, args ...string) (items []T) {
	t.Helper()
	for line := range strings.Lines(s.MustCLI(t, name, append([]string{"--json"}, args...)...)) {
		var item T
		must(t, json.Unmarshal([]byte(line), &item))
		items = append(items, item)
	}
	return items
}

// MustShow is [MustList] for a command that prints one line.
func MustShow[T any](t testing.TB, s *Server, name string, args ...string) T {
	t.Helper()
	items := MustList[T](t, s, name, args...)
	if len(items) != 1 {
		t.Fatalf("parley %q as %s printed %d lines, want one", args, name, len(items))
	}
	return items[0]
}

// MustExit requires that a command ended with a code, and printed some text on either stream.
func MustExit(t testing.TB, result Result, code int, says string) {
	t.Helper()
	if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, says) {
		t.Fatalf("got %+v, want the exit code %d and %q", result, code, says)
	}
}

// Eventually waits until done reports true. It asks less and less often, since
// asking may cost a process, and takes the cores from the work that is awaited.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(min(5*time.Millisecond+time.Since(began)/4, 100*time.Millisecond)) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
