package agents_test

import (
	"bufio"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestSupervisorSocket(t *testing.T) {
	inParallel(t, map[string]func(*testing.T, *laptop){
		"a replayed frame":            replayedFrame,
		"a connection passed on":      passedConnection,
		"operations that don't exist": unknownOperations,
		"malformed frames":            malformedFrames,
		"a flood":                     socketFlood,
		"a replaced socket":           replacedSocket,
		"a long profile path":         longProfilePath,
		"a send outlives a crash":     sendOutlivesCrash,
	})
}

func (d *laptop) socketPath(t *testing.T) string {
	t.Helper()
	address, err := os.ReadFile(filepath.Join(d.Profile(d.profile), "supervisor", "ipc", "address.json"))
	require.NoError(t, err)
	return decoded[input](t, string(address))["socket"].(string)
}

// rawSocket speaks the supervisor's protocol by hand.
type rawSocket struct {
	*net.UnixConn
	answers  *bufio.Reader
	greeting input
	counter  int
}

func (d *laptop) dial(t *testing.T) *rawSocket {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: d.socketPath(t)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	raw := &rawSocket{UnixConn: conn, answers: bufio.NewReader(conn)}
	raw.greeting = decoded[input](t, raw.exchange(""))
	return raw
}

func (r *rawSocket) frame(operation string, in input) string {
	r.counter++
	return string(spec.MustEncode(input{"nonce": r.greeting["nonce"], "counter": r.counter, "operation": operation, "input": in})) + "\n"
}

// exchange returns the next line, or "" if the supervisor has hung up.
func (r *rawSocket) exchange(frame string) string {
	if frame != "" {
		_, _ = io.WriteString(r, frame)
	}
	line, _ := r.answers.ReadString('\n')
	return line
}

var aDraft = input{"room": "general", "body": "a draft"}

func (d *laptop) mustHaveDrafts(t *testing.T, want int) {
	t.Helper()
	if got := strings.Count(d.cli(t, "draft", "list", "--json"), "\n"); got != want {
		t.Errorf("there are %d drafts, want %d", got, want)
	}
}

func replayedFrame(t *testing.T, d *laptop) {
	first := d.dial(t)
	frame := first.frame("draft", aDraft)
	expectWords(t, first.exchange(frame), "drafted")
	expectWords(t, first.exchange(first.frame("draft", aDraft)), "drafted")
	expectWords(t, first.exchange(frame), "is a replay")
	expectWords(t, d.dial(t).exchange(frame), "is a replay")
	if answer := first.exchange(first.frame("draft", aDraft)); answer != "" {
		t.Errorf("after a replay, the connection still answers %s", answer)
	}
	d.mustHaveDrafts(t, 2)
}

func passedConnection(t *testing.T, d *laptop) {
	raw := d.dial(t)
	expectWords(t, raw.exchange(raw.frame("draft", aDraft)), "drafted")
	file, err := raw.File()
	require.NoError(t, err)
	defer file.Close()
	other := exec.Command("printf", "%s", raw.frame("draft", aDraft))
	other.Stdout = file
	require.NoError(t, other.Run())
	expectWords(t, raw.exchange(""), "another process")
	d.mustHaveDrafts(t, 1)
}

func unknownOperations(t *testing.T, d *laptop) {
	raw := d.dial(t)
	for _, operation := range []string{"sign", "token", "credentials", "proof", "key", ""} {
		expectWords(t, raw.exchange(raw.frame(operation, input{"bytes": "AAAA"})), "has no operation")
	}
	claim := maps.Clone(aDraft)
	claim["agent"] = d.agent
	expectWords(t, raw.exchange(raw.frame("draft", claim)), "unknown field")
	expectWords(t, raw.exchange(raw.frame("draft", aDraft)), "drafted")
}

func malformedFrames(t *testing.T, d *laptop) {
	for frame, code := range map[string]spec.Code{
		"hello\n":                       spec.MalformedJSON,
		"{\"nonce\":\"\xff\"}\n":        spec.MalformedJSON,
		strings.Repeat("[", 100) + "\n": spec.TooDeep,
		strings.Repeat(" ", 2<<20):      spec.TooLarge,
		`{"session":"theirs"}` + "\n":   spec.InvalidRequest,
	} {
		expectWords(t, d.dial(t).exchange(frame), string(code))
	}
	raw := d.dial(t)
	expectWords(t, raw.exchange(raw.frame("draft", aDraft)), "drafted")
}

func socketFlood(t *testing.T, d *laptop) {
	room, c := d.room(t, "general", "--speak"), connectMCP(t, d.run(t, d.agent))
	held := []*rawSocket{d.dial(t)}
	for held[len(held)-1].greeting["error"] == nil && len(held) < 100 {
		held = append(held, d.dial(t))
	}
	if len(held) != 17 {
		t.Fatalf("connection %d was the last", len(held))
	}
	answer := ""
	for sent := 0; sent < 10_000 && !strings.Contains(answer, string(spec.RateLimited)); sent++ {
		answer = held[0].exchange(held[0].frame("list_rooms", input{}))
	}
	expectWords(t, answer, "requests a second")
	c.must(t, "send", input{"room": room, "body": "unaffected"})
}

func replacedSocket(t *testing.T, d *laptop) {
	d.agent = d.addAgent(t, "pi")
	room := d.room(t, "general", "--speak")
	message, pi, unbound := input{"room": room, "body": "private"}, d.connectPi(t, d.agent), connectMCP(t, d.command(t, "mcp"))
	pi.must(t, "read", input{"room": room})

	// Paused, the supervisor cannot take its path back before the clients have tried it.
	require.NoError(t, syscall.Kill(d.daemon.PID(), syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(d.daemon.PID(), syscall.SIGCONT) }
	defer resume()
	require.NoError(t, os.Remove(d.socketPath(t)))
	other, err := net.ListenUnix("unix", &net.UnixAddr{Name: d.socketPath(t)})
	require.NoError(t, err)
	other.SetUnlinkOnClose(false)
	defer other.Close()
	heard := make(chan string)
	go func() {
		for conn, err := other.Accept(); err == nil; conn, err = other.Accept() {
			_, _ = io.WriteString(conn, `{"version":1,"nonce":"n"}`+"\n")
			line, _ := bufio.NewReader(conn).ReadString('\n')
			_ = conn.Close()
			heard <- line
		}
	}()
	for _, call := range []tools{pi, unbound.tools} {
		call.mustRefuse(t, "draft", message, "replaced the supervisor's socket")
		if line := <-heard; line != "" {
			t.Errorf("the other listener was told %s", line)
		}
	}
	careless := d.dial(t)
	careless.exchange(careless.frame("draft", message))
	expectWords(t, <-heard, "private")
	require.NoError(t, other.Close())

	resume()
	rig.Eventually(t, "the supervisor has its socket back", func() bool {
		_, failed := unbound.tools(t, "draft", message)
		return !failed
	})
	pi.must(t, "send", message)
	awaitLog(t, d.daemon, "socket was replaced")
}

func longProfilePath(t *testing.T, d *laptop) {
	require.NoError(t, d.daemon.Stop())
	long := strings.Repeat("long", 40)
	require.NoError(t, os.Rename(d.Profile(d.profile), d.Profile(long)))
	d.profile = long
	daemon := d.MustSupervise(t, long)
	connectMCP(t, d.run(t, d.agent)).must(t, "list_rooms", input{})
	folder := filepath.Dir(d.socketPath(t))
	if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the socket's folder is %v: %v", info, err)
	}
	require.NoError(t, daemon.Stop())
	if _, err := os.Stat(folder); err == nil {
		t.Errorf("%s was left behind", folder)
	}
}

func sendOutlivesCrash(t *testing.T, direct *laptop) {
	server, err := url.Parse(direct.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	var failing atomic.Bool
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !failing.Load() || r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/events") {
			proxy.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(strings.NewReader(string(body))); strings.Contains(string(body), "answer lost") {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(flaky.Close)
	d := newLaptopVia(t, direct.Server, flaky.URL)
	room, barred := d.room(t, "general", "--speak"), d.room(t, "barred")
	c := connectMCP(t, d.run(t, d.agent))

	failing.Store(true)
	for _, message := range []input{{"room": room, "body": "answer lost"}, {"room": room, "body": "request lost"}, {"room": barred, "body": "refused later"}} {
		expectWords(t, c.must(t, "send", message), "queued")
	}
	d.mustHold(t, room, "answer lost")
	d.daemon.Kill()
	failing.Store(false)
	d.MustSupervise(t, d.profile)
	rig.Eventually(t, "the refused message is a draft", func() bool { return strings.Contains(d.cli(t, "draft", "list"), "refused later") })
	d.mustHold(t, room, "answer lost", "request lost")
}
