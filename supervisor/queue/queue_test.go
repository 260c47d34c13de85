package queue

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"parley/spec"
)

const (
	self spec.PersonID = "a_self:test"
	room spec.RoomID   = "r_one:test"
)

var now = time.Unix(2_000_000_000, 0)

func TestMain(m *testing.M) {
	keyring.MockInit()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, profile string) *Queue {
	t.Helper()
	q, err := Open(profile)
	must(t, err)
	t.Cleanup(func() { q.Close() })
	return q
}

func newInbox(t *testing.T) Inbox {
	q := open(t, t.TempDir())
	must(t, q.exec(t.Context(), `INSERT INTO agents (id, name, settings, cursor) VALUES (?, 'self', x'', '')`, self))
	return q.Inbox(self)
}

func id(seq int) spec.EventID { return spec.EventID(fmt.Sprintf("e_%d_x:test", seq)) }

func message(seq int, thread spec.EventID, body string) spec.Event {
	event := spec.Event{EventID: id(seq), RoomID: room, Seq: int64(seq), Type: spec.Message, Refs: spec.Refs{Thread: thread}, Content: spec.MustEncode(spec.TextContent{Body: body})}
	if strings.HasPrefix(body, "@") {
		event.Mentions = []spec.PersonID{self}
	}
	return event
}

func deletion(seq int) spec.Event {
	return spec.Event{RoomID: room, Type: spec.MessageDelete, Refs: spec.Refs{Target: id(seq)}}
}

func store(t *testing.T, in Inbox, events ...spec.Event) {
	t.Helper()
	must(t, in.Store(t.Context(), &spec.SyncPage{Events: events, Cursor: "later"}, now))
}

func turnOf(t *testing.T, in Inbox, seq int) *Turn {
	t.Helper()
	turn, err := in.Turn(t.Context(), spec.Mention{Room: room, Event: id(seq)})
	must(t, err)
	return turn
}

func shown(t *testing.T, in Inbox, seq int) (seqs []int64) {
	t.Helper()
	messages, err := in.Conversation(t.Context(), turnOf(t, in, seq))
	must(t, err)
	for _, m := range messages {
		seqs = append(seqs, m.EventID.Seq())
	}
	return seqs
}

func TestAPageIsStoredWithItsCursorOrNotAtAll(t *testing.T) {
	in := newInbox(t)
	must(t, in.exec(t.Context(), `CREATE TRIGGER full BEFORE UPDATE ON agents BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`))
	if in.Store(t.Context(), &spec.SyncPage{Events: []spec.Event{message(1, "", "@")}, Cursor: "later"}, now) == nil || turnOf(t, in, 1) != nil {
		t.Fatal("events were stored without their cursor")
	}
	must(t, in.exec(t.Context(), `DROP TRIGGER full`))
	store(t, in, message(1, "", "@"))
	if cursor, _ := in.Cursor(t.Context()); cursor != "later" || turnOf(t, in, 1).Stage != Stored {
		t.Fatalf("the cursor is %q", cursor)
	}
}

func TestAConversationIsBoundedAndKeepsItsRoot(t *testing.T) {
	in := newInbox(t)
	large := strings.Repeat("x", 100<<10)
	store(t, in, message(1, "", "root"), message(2, id(1), large), message(3, id(1), large), message(4, id(1), large), message(5, id(1), "@"+large), message(6, id(1), "later"))
	if got := shown(t, in, 5); !slices.Equal(got, []int64{1, 3, 4, 5}) {
		t.Errorf("the thread shows %v", got)
	}
	var talk []spec.Event
	for seq := 10; seq < 50; seq++ {
		talk = append(talk, message(seq, "", "talk"))
	}
	store(t, in, append(talk, message(50, "", "@"))...)
	if got := shown(t, in, 50); len(got) != roomMessages+1 || got[0] != 30 || got[roomMessages] != 50 {
		t.Errorf("the room shows %v", got)
	}
}

func TestADeletionReachesTheFilesAndOutlastsAStepInFlight(t *testing.T) {
	in := newInbox(t)
	store(t, in, message(1, "", "@"))
	var sealed []byte
	must(t, in.db.QueryRowContext(t.Context(), `SELECT body FROM messages`).Scan(&sealed))
	onDisk := func() bool {
		files, _ := filepath.Glob(filepath.Join(in.dir, databaseFile+"*"))
		return slices.ContainsFunc(files, func(file string) bool {
			data, _ := os.ReadFile(file)
			return bytes.Contains(data, sealed)
		})
	}
	if !onDisk() {
		t.Fatal("the search misses a message that is kept")
	}
	inFlight := turnOf(t, in, 1)
	if store(t, in, deletion(1)); onDisk() {
		t.Error("the ciphertext is still there")
	}
	inFlight.Stage, inFlight.Answer, inFlight.Detail = Answered, &spec.Submission{Key: "k"}, "it said so"
	must(t, in.Save(t.Context(), inFlight))
	store(t, in, message(1, "", "@"))
	if turn := turnOf(t, in, 1); turn.Stage != Committed || turn.Answer != nil || turn.Detail != "" || shown(t, in, 1) != nil {
		t.Errorf("text came back: %+v", turn)
	}
}

func TestPruningSparesAMentionThatAwaitsItsAnswer(t *testing.T) {
	in := newInbox(t)
	store(t, in, message(1, "", "@"), message(2, "", "@"), message(3, "", "old"), message(4, "", "new"))
	answered := turnOf(t, in, 2)
	answered.Stage, answered.Due = Done, now
	begun := turnOf(t, in, 1)
	begun.Attempts = 1
	must(t, errors.Join(in.Save(t.Context(), answered), in.Save(t.Context(), begun)))
	for _, step := range []struct {
		at       time.Time
		bytes    int
		messages int
	}{{now, RetainBytes, 4}, {now, 2 * RowBytes, 2}, {now.Add(RetainFor + time.Second), RetainBytes, 1}} {
		must(t, in.Prune(t.Context(), step.at, step.bytes, MaxTurns))
		if backlog, err := in.Backlog(t.Context()); err != nil || backlog != (Backlog{step.messages, 1}) {
			t.Fatalf("after %+v it holds %+v: %v", step, backlog, err)
		}
	}
	if turnOf(t, in, 2) != nil || shown(t, in, 1) == nil {
		t.Error("the wrong turn was pruned")
	}
}

func TestATextOpensOnlyInItsOwnRow(t *testing.T) {
	in := newInbox(t)
	store(t, in, message(1, "", "secret"), message(2, "", "@"))
	if got := shown(t, in, 2); !slices.Equal(got, []int64{1, 2}) {
		t.Fatalf("in their own rows, %v open", got)
	}
	must(t, in.exec(t.Context(), `UPDATE messages SET body = (SELECT body FROM messages WHERE seq = 1) WHERE seq = 2`))
	if _, err := in.Conversation(t.Context(), turnOf(t, in, 2)); err == nil {
		t.Error("a moved ciphertext opened")
	}
}

func TestStateThatCannotBeReadIsRefusedAndLeftAlone(t *testing.T) {
	t.Setenv("PARLEY_KEYRING", "off")
	for cause, spoil := range map[string]func(*Queue) error{
		"newer release": func(q *Queue) error { return q.exec(t.Context(), `PRAGMA user_version = 1000`) },
		"no such file":  func(q *Queue) error { return os.Remove(filepath.Join(q.dir, keyFile)) },
		"damaged":       func(q *Queue) error { return os.WriteFile(filepath.Join(q.dir, keyFile), []byte("{"), 0o600) },
	} {
		profile := t.TempDir()
		open(t, profile)
		must(t, spoil(open(t, profile)))
		for range 2 {
			if _, err := Open(profile); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: %v", cause, err)
			}
		}
	}
}

func TestCustodySaysWhereTheKeyIs(t *testing.T) {
	t.Cleanup(keyring.MockInit)
	for name, c := range map[string]struct {
		variable, value string
		broken          bool
		want            spec.Custody
	}{
		"at a desktop":    {"DISPLAY", ":0", false, spec.CustodyKeyring},
		"when it fails":   {"DISPLAY", ":0", true, spec.CustodyFile},
		"over SSH":        {"SSH_CONNECTION", "x", false, spec.CustodyFile},
		"when told":       {"PARLEY_KEYRING", "off", false, spec.CustodyFile},
		"with no display": {"DISPLAY", "", false, map[bool]spec.Custody{true: spec.CustodyFile, false: spec.CustodyKeyring}[runtime.GOOS == "linux"]},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range map[string]string{"DBUS_SESSION_BUS_ADDRESS": "mock", "DISPLAY": ":0", "WAYLAND_DISPLAY": "", "SSH_CONNECTION": "", "PARLEY_KEYRING": ""} {
				t.Setenv(variable, value)
			}
			t.Setenv(c.variable, c.value)
			if keyring.MockInit(); c.broken {
				keyring.MockInitWithError(errors.New("locked"))
			}
			profile := t.TempDir()
			q := open(t, profile)
			if plain, err := open(t, profile).Unseal("p", q.Seal("p", []byte("text"))); string(plain) != "text" || q.Custody() != c.want {
				t.Fatalf("the custody is %s: %v", q.Custody(), err)
			}
			// Only a key that is really in the keyring is out of reach without it.
			keyring.MockInitWithError(errors.New("locked"))
			again, err := Open(profile)
			if err == nil {
				again.Close()
			}
			if (err != nil) != (c.want == spec.CustodyKeyring) {
				t.Errorf("without the keyring: %v", err)
			}
		})
	}
}
