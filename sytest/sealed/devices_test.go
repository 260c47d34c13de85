package sealed_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
	"parley/sytest/rig"
)

const beforeDevice = string(spec.BeforeDevice)

func TestANewDeviceJoinsByItselfAndIsGivenHistory(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		alice, bob, carol := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol")
		room, long := alice.createRoom(t, bob), strings.Repeat("長", spec.MaxBodyBytes/3)
		first := alice.say(t, room, "first")
		for range 5 { // More than one parcel holds.
			alice.say(t, room, long)
		}
		rig.MustSubmit(t, alice.Client, room, sdk.NewSubmission(spec.MessageEdit, spec.Refs{Target: first.EventID}, spec.TextContent{Body: "first, edited"}))

		laptop := enrol(t, s, "bob")
		alice.say(t, room, "second")
		laptop.mustRead(t, room, append(slices.Repeat([]string{beforeDevice}, 6), "second")...)
		if change := contentOf[spec.KeyChange](t, lastOf(t, bob.Client, room, spec.SealedCommit)); len(change.Added) != 1 || change.Added[0].Device != laptop.id(t) {
			t.Errorf("the room was told of %+v, want bob's laptop", change)
		}

		number := strings.TrimSpace(s.MustCLI(t, laptop.profile, "device", "number"))
		expectWords(t, s.MustCLI(t, "alice", "room", "devices", string(room)), number, laptop.keyholders(t, room).RoomNumber, "people only")
		expectRefusal(t, s.CLI(t, "alice", "device", "pass-history", number), "none of your devices")
		_, err := sdk.Call(t.Context(), carol.raw, spec.SendParcel, &spec.WithBody[spec.Parcel]{Body: spec.Parcel{ID: "x", To: laptop.id(t), Welcome: []byte{1}, Message: []byte{1}}})
		rig.MustBeRefused(t, "a parcel for someone else's device", err, spec.NotFound, "no such device")
		s.MustCLI(t, "bob", append([]string{"device", "pass-history"}, strings.Fields(number)...)...)
		laptop.mustRead(t, room, "first, edited", long, long, long, long, long, "second")

		// Nobody has added this one when it first speaks.
		phone := enrol(t, s, "bob")
		phone.say(t, room, "third")
		for _, d := range []*device{alice, bob, laptop} {
			if texts := textsOf(rig.MustHistory(t, d.Client, room)); texts[len(texts)-1] != "third" || len(d.keyholders(t, room).Devices) != 4 {
				t.Errorf("%s reads %.20q, with %+v", d.profile, texts, d.keyholders(t, room))
			}
		}
	})
}

func TestADeviceThatLosesItsStateRejoins(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice := open(t, s, "alice")
	room := alice.createRoom(t, open(t, s, "bob"))
	store, backup := filepath.Join(s.Profile("bob"), member.Folder), filepath.Join(t.TempDir(), "backup")
	s.MustCLI(t, "bob", "send", string(room), "one")

	// From a backup, it takes up its own ratchet where the log has it.
	must(t, os.CopyFS(backup, os.DirFS(store)))
	s.MustCLI(t, "bob", "send", string(room), "two")
	must(t, os.RemoveAll(store))
	must(t, os.CopyFS(store, os.DirFS(backup)))
	s.MustCLI(t, "bob", "send", string(room), "three")

	before := alice.keyholders(t, room).Devices[1]
	must(t, os.RemoveAll(store))
	s.MustCLI(t, "bob", "send", string(room), "four")
	alice.say(t, room, "five")
	alice.mustRead(t, room, "one", "two", "three", "four", "five")
	open(t, s, "bob").mustRead(t, room, beforeDevice, beforeDevice, beforeDevice, "four", "five")
	change := contentOf[spec.KeyChange](t, lastOf(t, alice.Client, room, spec.SealedCommit))
	if !slices.Equal(change.Removed, []spec.Keyholder{before}) || len(change.Added) != 1 || change.Added[0].SafetyNumber == before.SafetyNumber {
		t.Errorf("alice was told %+v, want a new safety number in place of %+v", change, before)
	}
}

func TestARemovedDeviceDecryptsNothingLater(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db, People: []string{"alice", "bob", "carol", "dave"}})
		alice, bob, carol, dave := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol"), open(t, s, "dave")
		stolen := enrol(t, s, "dave")
		room, said := alice.createRoom(t, bob, carol, dave), []string{"for all"}
		alice.say(t, room, said[0])
		for _, ending := range []struct {
			of  *device
			end func()
		}{
			{bob, func() { alice.change(t, room, spec.MemberRemove, bob) }},
			{stolen, func() {
				rig.MustCall(t, dave.raw, spec.RevokeHarness, &spec.ByID{ID: string(stolen.Identity().Harness)})
			}},
			{carol, func() { rig.MustCall(t, alice.raw, spec.Offboard, &spec.OfPerson{Person: "carol"}) }},
		} {
			ending.end()
			_, err := alice.raw.Submit(t.Context(), room, forge(t, alice, room, sdk.Message("")))
			rig.MustBeRefused(t, "a message of the epoch that "+ending.of.profile+" has", err, spec.StaleEpoch, "commit first")
			said = append(said, "after "+ending.of.profile)
			dave.say(t, room, said[len(said)-1])

			// The server colludes, and gives it all that alice is given.
			handed := ending.of.behind(t, func(r *http.Request) []byte {
				if r.Method != http.MethodGet {
					return []byte("{}")
				}
				answer, err := alice.raw.Do(t.Context(), r.Method, r.URL.RequestURI(), nil)
				must(t, err)
				return answer
			})
			handed.mustRead(t, room, append(slices.Clone(said[:len(said)-1]), beforeDevice)...)
		}
		alice.mustRead(t, room, said...)
		if holders := alice.keyholders(t, room).Devices; len(holders) != 2 {
			t.Errorf("the keys are with %+v, want alice and dave", holders)
		}
	})
}

func TestKeyPackagesAreUsedOnceAndNeverRunOut(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		alice, bob := open(t, s, "alice"), open(t, s, "bob")
		stock := func() int { return len(rig.MustCall(t, bob.raw, spec.GetStock, nil).SingleUse) }
		lastResort := func() string { return string(rig.MustCall(t, bob.raw, spec.ListOwnDevices, nil).Devices[0].LastResort) }
		offered, first := stock(), lastResort()
		var rooms []spec.RoomID
		for i := range offered + 2 {
			rooms = append(rooms, alice.createRoom(t, bob))
			if alice.say(t, rooms[i], "hello"); stock() != max(0, offered-i-1) {
				t.Fatalf("after %d rooms, %d of %d KeyPackages are left", i+1, stock(), offered)
			}
		}
		for _, room := range rooms {
			bob.mustRead(t, room, "hello")
		}
		if offered == 0 || stock() <= offered || lastResort() == first {
			t.Errorf("bob offered %d and now %d, and his last resort is the same: %t", offered, stock(), lastResort() == first)
		}
	})
}

func TestAnArchiveIsAVisibleMember(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, bob, carol := open(t, s, "alice"), open(t, s, "bob"), open(t, s, "carol")
	s.MustCLI(t, "carol", "device", "archive", "on")
	room := alice.createRoom(t, bob, carol)
	sent := spec.Refs{Target: alice.say(t, room, "as written").EventID}
	rig.MustSubmit(t, alice.Client, room, sdk.NewSubmission(spec.MessageEdit, sent, spec.TextContent{Body: "as edited"}))
	bob.mustRead(t, room, "as edited")
	carol.mustRead(t, room, "as edited")
	rig.MustSubmit(t, alice.Client, room, sdk.NewSubmission(spec.MessageDelete, sent, nil))

	carol.mustRead(t, room, "")
	expectWords(t, s.MustCLI(t, "carol", "history", string(room), "--versions"), "as written", "as edited")
	if kept := s.MustCLI(t, "bob", "history", string(room), "--versions"); strings.Contains(kept, "as written") || strings.Contains(kept, "as edited") {
		t.Errorf("an ordinary device keeps what was deleted:\n%s", kept)
	}
	expectWords(t, s.MustCLI(t, "bob", "history", string(room)), "added carol@localhost on Demo terminal [archive")

	for d, answer := range map[*device]string{bob: "stdin ended", carol: "would erase what may be the only copy"} {
		rig.MustCall(t, d.raw, spec.RevokeHarness, &spec.ByID{ID: string(d.Identity().Harness)})
		expectRefusal(t, s.CLI(t, d.profile, "login", s.URL), answer)
	}
}
