package legal_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestMain(m *testing.M) {
	defer rig.RemoveBinary()
	m.Run()
}

// firm is a demo that alice administers, and in which legal has the legal role.
type firm struct {
	*rig.Server
	t                        *testing.T
	alice, bob, carol, legal *sdk.Client
}

var staff = []string{"alice", "bob", "carol", "legal"}

func startFirm(t *testing.T, db rig.Database) firm {
	return firmOf(t, rig.MustStart(t, rig.Options{Database: db, People: staff}))
}

func firmOf(t *testing.T, s *rig.Server) firm {
	return firm{s, t, s.MustClient(t, "alice"), s.MustClient(t, "bob"), s.MustClient(t, "carol"), s.MustClient(t, "legal")}
}

func withFirm(t *testing.T, test func(*testing.T, firm)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) { test(t, startFirm(t, db)) })
}

func body[T any](value T) *spec.WithBody[T] { return &spec.WithBody[T]{Body: value} }

func (f firm) say(who *sdk.Client, room spec.RoomID, text string) spec.EventID {
	f.t.Helper()
	return rig.MustSubmit(f.t, who, room, sdk.Message(text)).EventID
}

func (f firm) act(who *sdk.Client, room spec.RoomID, eventType spec.EventType, target spec.EventID, content any) spec.EventID {
	f.t.Helper()
	return rig.MustSubmit(f.t, who, room, sdk.NewSubmission(eventType, spec.Refs{Target: target}, content)).EventID
}

func (f firm) edit(who *sdk.Client, room spec.RoomID, message spec.EventID, text string) spec.EventID {
	f.t.Helper()
	return f.act(who, room, spec.MessageEdit, message, spec.TextContent{Body: text})
}

func (f firm) delete(who *sdk.Client, room spec.RoomID, message spec.EventID) {
	f.t.Helper()
	f.act(who, room, spec.MessageDelete, message, nil)
}

// attach sends a file, and waits for its scan.
func (f firm) attach(who *sdk.Client, room spec.RoomID, name string, content []byte) (spec.EventID, spec.ArtifactID) {
	f.t.Helper()
	file, err := who.Upload(f.t.Context(), room, sdk.FileOf(name, content))
	require.NoError(f.t, err)
	message := rig.MustSubmit(f.t, who, room, sdk.MessageWith("", file)).EventID
	_, err = who.AwaitFile(f.t.Context(), file.ArtifactID, func(spec.FileState) {})
	require.NoError(f.t, err)
	return message, file.ArtifactID
}

func (f firm) place(hold spec.NewHold) spec.Hold {
	f.t.Helper()
	hold.Key = sdk.NewKey()
	return rig.MustCall(f.t, f.legal, spec.PlaceHold, body(hold))
}

func (f firm) hold(matter string, custodians ...string) spec.Hold {
	f.t.Helper()
	return f.place(spec.NewHold{Matter: matter, Custodians: custodians})
}

func release(t *testing.T, who *sdk.Client, hold spec.Hold) error {
	in := spec.HoldRelease{ID: hold.HoldID}
	in.Body.Reason = "Settled"
	_, err := sdk.Call(t.Context(), who, spec.ReleaseHold, &in)
	return err
}

// count runs a query as the server's operator could.
func (f firm) count(query string, args ...any) (n int) {
	f.t.Helper()
	db := f.MustOpenDatabase(f.t)
	defer db.Close()
	require.NoError(f.t, db.QueryRowContext(f.t.Context(), query, args...).Scan(&n))
	return n
}

// settle waits until the purge has come to everything.
func (f firm) settle() {
	f.t.Helper()
	rig.Eventually(f.t, "the purge is done", func() bool {
		return f.count(`SELECT (SELECT count(*) FROM purges) + (SELECT count(*) FROM spared WHERE due)`) == 0
	})
}

// stored reports whether the database still has an event's payload, or the key to it.
func (f firm) stored(room spec.RoomID, event spec.EventID) bool {
	f.t.Helper()
	return f.count(`SELECT count(*) FROM log WHERE room = (SELECT number FROM rooms WHERE id = $1) AND seq = $2 AND (secret IS NOT NULL OR payload IS NOT NULL)`, string(room), event.Seq()) == 1
}

// export is a zip that has passed "parley verify".
type export struct {
	path  string
	files map[string][]byte
	// verified is what the verifier printed.
	verified struct {
		Fingerprint                               string
		Events, Files, Omissions, Opened, Vouched int
		Partners                                  map[string]string `json:"partner_receipt_keys"`
	}
}

func (f firm) export(matter, format string, flags ...string) *export {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "export.zip")
	f.MustCLI(f.t, "legal", append([]string{"legal", "export", "--matter", matter, "--format", format, "--out", path}, flags...)...)
	return openExport(f.t, path)
}

// verify runs with no home and no profile, as on the other side's machine.
func verify(t *testing.T, path string, flags ...string) rig.Result {
	cmd := rig.Command(t.Context(), append([]string{"verify", path}, flags...)...)
	cmd.Env = []string{}
	return rig.Run(t, cmd)
}

func openExport(t *testing.T, path string) *export {
	t.Helper()
	e := &export{path: path, files: map[string][]byte{}}
	result := verify(t, path, "--json")
	require.Zero(t, result.Code, result.Stderr)
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &e.verified, json.MatchCaseInsensitiveNames(true)))
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		contents, err := file.Open()
		require.NoError(t, err)
		e.files[file.Name], err = io.ReadAll(contents)
		require.NoError(t, err)
	}
	return e
}

func (e *export) names(prefix, suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.files)), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix)
	})
}

type person struct{ Address, Name string }

// line is a line of the JSON Lines format.
type line struct {
	ID              spec.EventID `json:"event_id"`
	Room            spec.RoomID  `json:"room_id"`
	Time, Body      string
	Type            spec.EventType
	Sender, Subject person
	AgentOf         person `json:"agent_of"`
	Target          spec.EventID
	Deleted         bool
	Omitted         string
	Files           []struct{ Name, Path, Omitted string }
}

func (e *export) lines(t *testing.T) (lines []line) {
	t.Helper()
	for _, name := range e.names("jsonl/", "") {
		for text := range bytes.Lines(e.files[name]) {
			var l line
			require.NoError(t, json.Unmarshal(text, &l, json.MatchCaseInsensitiveNames(true)))
			lines = append(lines, l)
		}
	}
	return lines
}

func (e *export) line(t *testing.T, id spec.EventID) line {
	t.Helper()
	lines := e.lines(t)
	i := slices.IndexFunc(lines, func(l line) bool { return l.ID == id })
	require.GreaterOrEqual(t, i, 0, "the export lacks %s", id)
	return lines[i]
}

func (e *export) bodies(t *testing.T) (bodies []string) {
	t.Helper()
	for _, l := range e.lines(t) {
		if l.Body != "" {
			bodies = append(bodies, l.Body)
		}
	}
	return bodies
}

// noonZone names a time zone in which no test that starts now can cross midnight.
func noonZone() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }
