package sealed_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"parley/clients/sdk"
	"parley/mls/engine"
	"parley/spec"
	"parley/sytest/rig"
)

var errCrash = errors.New("the process dies here")

// fragileHost is a device whose clock can be set, and which can die at any step that changes something.
type fragileHost struct {
	*sdk.Client
	t       *testing.T
	records map[string]string
	ahead   time.Duration
	// steps counts down to its death. A write and a submission are each two: before, and after.
	steps int
}

func (h *fragileHost) dead() bool {
	h.steps--
	return h.steps < 0
}

func (h *fragileHost) Now() time.Time          { return time.Now().Add(h.ahead) }
func (*fragileHost) Pause(time.Duration) error { return nil }

func (h *fragileHost) Get([]string) (map[string]string, error) { return h.records, nil }

func (h *fragileHost) Scan(from, until string, limit int) (entries [][2]string, err error) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(h.records))) {
		if from <= key && key < until && len(entries) < limit {
			entries = append(entries, [2]string{key, h.records[key]})
		}
	}
	return entries, nil
}

func (h *fragileHost) Write(changes map[string]*string) error {
	if h.dead() {
		return errCrash
	}
	for key, value := range changes {
		if delete(h.records, key); value != nil {
			h.records[key] = *value
		}
	}
	if h.dead() {
		return errCrash
	}
	return nil
}

func (h *fragileHost) Request(method, path string, body []byte) ([]byte, error) {
	if h.steps < 0 {
		return nil, errCrash
	} else if len(body) == 0 {
		body = nil
	}
	return h.Do(h.t.Context(), method, path, body)
}

func (h *fragileHost) Submit(room spec.RoomID, submissions []spec.Submission) (outcomes []engine.Outcome) {
	for _, submission := range submissions {
		outcome := engine.Outcome{Error: spec.Errorf(spec.Unavailable, "%v", errCrash)}
		if !h.dead() {
			receipt, err := h.Client.Submit(h.t.Context(), room, submission)
			if refusal, refused := errors.AsType[*spec.Error](err); !h.dead() {
				if outcome.Error = refusal; !refused {
					outcome.Receipt = &engine.Acceptance{State: receipt.State}
				}
			}
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// run is one process, which makes one call. It reports whether that lived to its end.
func (h *fragileHost) run(steps int, method string, result any, parameters ...any) bool {
	h.t.Helper()
	key, err := h.PublicKey()
	must(h.t, err)
	member, err := engine.Start(h, engine.Identity{Address: "bob@localhost", HarnessKey: key})
	must(h.t, err)
	h.steps = steps
	if err := member.Call(method, result, parameters...); h.steps >= 0 {
		must(h.t, err)
	}
	return h.steps >= 0
}

const immortal = 1 << 30

func (h *fragileHost) read(room spec.RoomID) []string {
	var opened []spec.Event
	h.run(immortal, "open", &opened, rig.MustHistory(h.t, h.Client, room))
	return textsOf(opened)
}

func newFragileHost(t *testing.T, s *rig.Server) *fragileHost {
	h := &fragileHost{Client: s.MustEnrol(t, "bob"), t: t, records: map[string]string{}}
	h.run(immortal, "publish", nil)
	return h
}

func TestADeviceCanDieAtAnyStepOfASend(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob, carol, fragile := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol"), newFragileHost(t, s)
	room := alice.createRoom(t, bob)
	var said []string
	for steps, lived := 0, false; !lived; steps++ {
		alice.change(t, room, []spec.EventType{spec.MemberAdd, spec.MemberRemove}[steps%2], carol) // So it must commit first.
		own, between := sdk.Message(spec.RandomName()), spec.RandomName()
		lived = fragile.run(steps, "send", nil, room, []spec.Submission{own})
		landed := len(textsOf(rig.MustHistory(t, alice.raw, room))) > len(said)
		alice.say(t, room, between)
		fragile.run(immortal, "send", nil, room, []spec.Submission{own})
		if said = append(said, between, spec.BodyOf(own.Content)); landed {
			slices.Reverse(said[len(said)-2:])
		}
	}
	if alice.mustRead(t, room, said...); len(said) < 2*8 || !slices.Equal(fragile.read(room), said) {
		t.Errorf("the device reads %q, want %q", fragile.read(room), said)
	}
}

func TestADeviceRenewsItsKeysEachWeek(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, fragile := open(t, s, "alice"), newFragileHost(t, s)
	room := alice.createRoom(t, open(t, s, "bob"))
	alice.say(t, room, "first")
	send := func() { fragile.run(immortal, "send", nil, room, []spec.Submission{sdk.Message("more")}) }
	read := func() {
		alice.say(t, room, "more")
		fragile.read(room)
	}
	for _, step := range []struct {
		days  int
		act   func()
		epoch spec.KeyEpoch
	}{{0, read, 1}, {6, send, 1}, {8, send, 2}, {9, read, 2}, {16, read, 3}, {17, send, 3}} {
		fragile.ahead = time.Duration(step.days) * 24 * time.Hour
		if step.act(); alice.keyholders(t, room).Epoch != step.epoch {
			t.Errorf("on day %d the epoch is %d, want %d", step.days, alice.keyholders(t, room).Epoch, step.epoch)
		}
	}
	alice.mustRead(t, room, append([]string{"first"}, slices.Repeat([]string{"more"}, 6)...)...)
}

func TestARoomOutlivesItsServersReturnToABackup(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob, carol := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol")
	room := alice.createRoom(t, bob)
	alice.say(t, room, "kept")
	database := filepath.Join(s.DataDir, "parley.db")
	must(t, s.Stop())
	backup, err := os.ReadFile(database)
	must(t, err)
	s.MustRestart(t)
	alice.change(t, room, spec.MemberAdd, carol)
	alice.say(t, room, "lost")
	bob.mustRead(t, room, "kept", "lost")
	must(t, s.Stop())
	must(t, os.WriteFile(database, backup, 0o600))
	s.MustForgetWatermark(t)
	s.MustRestart(t)

	bob.say(t, room, "again")
	alice.say(t, room, "and again")
	for _, d := range []*device{alice, bob} {
		d.mustRead(t, room, "kept", "again", "and again")
	}
}

func TestADeviceForgetsWhatTheRoomHas(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob := open(t, s, "alice"), open(t, s, "bob")
	room := alice.createRoom(t, bob)
	alice.say(t, room, "old news")
	alice.say(t, room, "fresh news")
	search := func() []string { return bodies(rig.MustList[line](t, s, "bob", "search", "news")) }
	if found := search(); len(found) != 2 {
		t.Fatalf("bob finds %q", found)
	}
	// This is all that retention does, and it adds no event.
	s.MustSQL(t, `UPDATE log SET hidden = 1 WHERE position = (SELECT min(position) FROM log WHERE type = 'message')`)
	if found := search(); !slices.Equal(found, []string{"fresh news"}) {
		t.Errorf("after the first has expired, bob finds %q", found)
	}

	kept := func() []spec.Event {
		events, err := bob.keys.Versions(t.Context(), room, 1000)
		must(t, err)
		return events
	}
	before := len(kept())
	s.MustCLI(t, "alice", "room", "delete", string(room))
	if s.MustCLI(t, "bob", "sync"); before == 0 || len(kept()) != 0 {
		t.Errorf("bob kept %d events, and after the room's deletion %d", before, len(kept()))
	}
}
