package sealed_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// line is an event or a receipt, as the command line prints it.
type line struct {
	EventID    string          `json:"event_id"`
	RoomID     spec.RoomID     `json:"room_id"`
	Type       spec.EventType  `json:"type"`
	Sender     string          `json:"sender"`
	Body       string          `json:"body"`
	Thread     string          `json:"thread"`
	Mentions   []spec.PersonID `json:"mentions"`
	Reactions  []spec.Reaction `json:"reactions"`
	Replies    int             `json:"replies"`
	Deleted    bool            `json:"deleted"`
	Pinned     bool            `json:"pinned"`
	EditedAt   string          `json:"edited_at"`
	Unreadable string          `json:"unreadable"`
}

func messages(all []line) []line {
	return slices.DeleteFunc(all, func(l line) bool { return l.Type != spec.Message })
}

func bodies(all []line) (texts []string) {
	for _, l := range messages(all) {
		texts = append(texts, l.Body+l.Unreadable)
	}
	return texts
}

// converse has one conversation, and returns all that its members are then shown, without what names the room.
func converse(t *testing.T, s *rig.Server, class string) (shown []string) {
	room := "talk-" + class
	s.MustCLI(t, "alice", "room", "create", room, "--class", class)
	s.MustCLI(t, "alice", "send", room, "before bob came")
	s.MustCLI(t, "alice", "room", "add", room, "bob")
	send := func(who string, args ...string) string {
		return rig.MustList[line](t, s, who, append([]string{"send", room}, args...)...)[0].EventID
	}
	root, doomed := send("alice", "Plans for the Café, @bob and `@carol`"), send("alice", "a draft of the budget, @room")
	once := send("alice", "-1 東京の予算 \\ud800 \"quoted\" 👩‍👩‍👧\nsecond line", "--key", "once")
	if again := send("alice", "-1 東京の予算 \\ud800 \"quoted\" 👩‍👩‍👧\nsecond line", "--key", "once"); again != once {
		t.Errorf("one key made %s and %s", once, again)
	}
	expectRefusal(t, s.CLI(t, "alice", "send", room, "other words", "--key", "once"), "idempotency_conflict")
	s.MustCLI(t, "alice", "edit", room, doomed, "a second draft, @room")
	s.MustCLI(t, "alice", "edit", room, root, "New plans for the CAFÉ, @bob")

	note := func(args ...string) {
		for _, l := range messages(rig.MustList[line](t, s, "bob", args...)) {
			shown = append(shown, fmt.Sprint(args[0], l.Sender, l.Body, l.Thread != "", l.Mentions, l.Reactions, l.Deleted, l.Pinned, l.EditedAt != "", l.Unreadable))
		}
	}
	note("history", room)
	before := rig.MustList[spec.Room](t, s, "bob", "room", "show", room)[0]
	s.MustCLI(t, "alice", "delete", room, doomed)
	after := rig.MustList[spec.Room](t, s, "bob", "room", "show", room)[0]
	shown = append(shown, fmt.Sprint(before.Unread, before.Mentions, after.Unread, after.Mentions))

	send("bob", "in a thread", "--thread", root)
	for _, step := range [][]string{{"bob", "react", "👍"}, {"alice", "react", "👍"}, {"bob", "react", "🎉"}, {"bob", "unreact", "🎉"}} {
		s.MustCLI(t, step[0], step[1], room, root, step[2])
	}
	expectWords(t, s.MustCLI(t, "bob", "react", room, root, "👍"), "Nothing to do")
	expectRefusal(t, s.CLI(t, "bob", "react", room, root, "two words"), "single emoji")
	expectRefusal(t, s.CLI(t, "bob", "edit", room, root, "not mine"), "forbidden")
	s.MustCLI(t, "bob", "pin", room, root)
	note("history", room)
	note("history", room, "--thread", root)
	note("history", room, "--pinned")
	for _, words := range []string{"cafe", "予算", `"new plans"`, `"plans new"`, "draft", "caf", "before"} {
		for _, l := range rig.MustList[line](t, s, "bob", "search", words, "--room", room) {
			shown = append(shown, words+" finds "+l.Body)
		}
	}
	return shown
}

func TestASealedRoomReadsLikeAnyOther(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		sealed, managed := converse(t, s, "c3"), converse(t, s, "c1")
		if !slices.Equal(sealed, managed) || len(managed) != 13 {
			t.Errorf("a sealed room shows\n%s\nand a managed one\n%s", strings.Join(sealed, "\n"), strings.Join(managed, "\n"))
		}
		if found := bodies(rig.MustList[line](t, s, "bob", "search", "thread")); len(found) != 2 {
			t.Errorf("a search of all rooms finds %q, want one message of each", found)
		}

		s.MustCLI(t, "carol", "send", "@bob", "in clear")
		dm := rig.MustList[spec.Room](t, s, "carol", "dm", "bob", "--class", "c3")[0].RoomID
		if sent := rig.MustList[line](t, s, "carol", "send", "@bob", "between us")[0]; sent.RoomID != dm || spec.ClassOf(dm) != spec.Sealed {
			t.Errorf("the message went to %s, and the sealed DM is %s", sent.RoomID, dm)
		}
		if got := bodies(rig.MustList[line](t, s, "bob", "history", "@carol")); !slices.Equal(got, []string{"between us"}) {
			t.Errorf("the DM reads %q", got)
		}
	})
}

func TestSeveralProcessesShareOneDevice(t *testing.T) {
	t.Parallel()
	const senders, each = 3, 150
	s := rig.MustStart(t, rig.Options{})
	s.MustCLI(t, "alice", "room", "create", "busy", "--class", "c3")
	s.MustCLI(t, "alice", "room", "add", "busy", "bob")

	follower := s.Command(t.Context(), "alice", "--json", "sync", "--follow", "--since", "beginning")
	output, err := follower.StdoutPipe()
	must(t, err)
	must(t, follower.Start())
	defer func() { _, _ = follower.Process.Kill(), follower.Wait() }()

	var all sync.WaitGroup
	for sender := range senders {
		all.Go(func() {
			var input strings.Builder
			for n := range each {
				fmt.Fprintln(&input, sender, n)
			}
			send := s.Command(t.Context(), []string{"alice", "alice", "bob"}[sender], "send", "busy", "--lines")
			send.Stdin = strings.NewReader(input.String())
			if out, err := send.CombinedOutput(); err != nil {
				t.Errorf("send --lines: %v\n%s", err, out)
			}
		})
	}
	for range 2 { // Each change makes what is in flight stale.
		s.MustCLI(t, "alice", "room", "add", "busy", "carol")
		s.MustCLI(t, "alice", "room", "remove", "busy", "carol")
	}
	if all.Wait(); t.Failed() {
		return
	}

	var followed []line
	for scanner := bufio.NewScanner(output); len(followed) < senders*each && scanner.Scan(); {
		var l line
		if must(t, json.Unmarshal(scanner.Bytes(), &l)); l.Type == spec.Message {
			followed = append(followed, l)
		}
	}
	read := bodies(rig.MustList[line](t, s, "bob", "history", "busy"))
	if !slices.Equal(read, bodies(followed)) || len(read) != senders*each {
		t.Fatalf("bob reads %q, and alice's follower %q", read, bodies(followed))
	}
	var next [senders]int
	for _, text := range read {
		var sender, n int
		if _, err := fmt.Sscan(text, &sender, &n); err != nil || n != next[sender] {
			t.Fatalf("%q is out of order, after %v", text, next)
		}
		next[sender]++
	}
}

func TestACanaryIsNowhereInTheCore(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		tap := probe.NewTap(t)
		s := rig.MustNew(t, rig.Options{Database: db, Config: tap.Config()})
		tap.Carry(t, s)
		s.MustRestart(t)
		for class, wanted := range map[string][]string{"c3": nil, "c1": {probe.Opened, probe.Traffic}} {
			canary := "canary" + spec.RandomName()
			room := rig.MustShow[spec.Room](t, s, "alice", "room", "create", class, "--class", class).RoomID
			s.MustCLI(t, "alice", "room", "add", class, "bob")
			sent := rig.MustList[line](t, s, "alice", "send", class, canary+" @bob")[0].EventID
			s.MustCLI(t, "alice", "edit", class, sent, "still "+canary)
			s.MustCLI(t, "bob", "send", class, canary, "--thread", sent)
			if found := bodies(rig.MustList[line](t, s, "bob", "search", canary, "--room", class)); len(found) != 2 {
				t.Fatalf("%s: bob finds %q", class, found)
			}
			if places := probe.Find(t, s, canary, tap.Recording()); !slices.Equal(places, wanted) {
				t.Errorf("the %s canary is in %q, want %q", class, places, wanted)
			}
			files, _ := filepath.Glob(filepath.Join(s.Profile("bob"), "sealed", "*", "device.db*"))
			var store []byte
			for _, file := range files {
				data, err := os.ReadFile(file)
				must(t, err)
				store = append(store, data...)
			}
			if class == "c3" && !probe.Contains(store, []byte(room)) || probe.Contains(store, []byte(canary)) {
				t.Errorf("bob's device should have a sealed room's ID in clear, and not the %s canary", class)
			}
		}
	})
}

func TestTheServerSeesOnlyRouting(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob := open(t, s, "alice"), open(t, s, "bob")
	room := alice.createRoom(t, bob)
	texts := []string{"no", "@bob and @room, " + strings.Repeat("yes ", 50), strings.Repeat("x", spec.MaxBodyBytes)}
	var sizes []int
	for _, text := range texts {
		alice.say(t, room, text)
		event := lastOf(t, bob.raw, room, spec.Message)
		sealed := contentOf[spec.Ciphertext](t, event)
		if sizes = append(sizes, len(sealed.Ciphertext)); event.Mentions != nil || event.MentionsRoom || sealed.Wake != nil {
			t.Errorf("the server knows who is mentioned: %+v", event)
		}
	}
	if sizes[0] != sizes[1] || sizes[2] <= spec.MaxBodyBytes {
		t.Errorf("the ciphertexts' sizes are %v, want the short ones alike", sizes)
	}
	bob.mustRead(t, room, texts...)
}
