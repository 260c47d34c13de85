package sytest_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// roomLengths returns how many events each of a person's rooms has, by name.
func roomLengths(t *testing.T, c *sdk.Client) map[string]int64 {
	t.Helper()
	lengths := map[string]int64{}
	for _, room := range rig.MustCall(t, c, spec.ListRooms, nil).Rooms {
		lengths[room.Name] += room.LastSeq
	}
	return lengths
}

func TestTheDemoResumes(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		server := rig.MustStart(t, rig.Options{Database: db, People: []string{"alice", "bob", "carol", "dave", "legal"}, Seed: true})
		self := func(name string) spec.Self { return rig.MustCall(t, server.MustClient(t, name), spec.GetSelf, nil) }
		before := map[string]spec.Self{}
		for name, roles := range map[string][]spec.DomainRole{"alice": {spec.Admin}, "bob": nil, "carol": nil, "legal": {spec.Legal}} {
			if before[name] = self(name); !slices.Equal(before[name].Person.Roles, roles) || server.SignInLink(name) == "" {
				t.Errorf("%s has the roles %v, and the link %q", name, before[name].Person.Roles, server.SignInLink(name))
			}
		}
		alice := server.MustClient(t, "alice")
		rig.MustCall(t, alice, spec.RevokeHarness, &spec.ByID{ID: string(before["bob"].Harness.HarnessID)})
		rig.MustCall(t, alice, spec.Offboard, &spec.OfPerson{Person: "dave"})
		rooms := roomLengths(t, alice)
		if names := slices.Sorted(maps.Keys(rooms)); !slices.Equal(names, []string{"", "Launch review", "engineering", "general", "launch-plan"}) {
			t.Errorf("the sample rooms are %q", names)
		}
		if err := os.RemoveAll(server.Profile("carol")); err != nil {
			t.Fatal(err)
		}

		server.Address = "127.0.0.1:0"
		server.MustRestart(t)
		for name, keepsHarness := range map[string]bool{"alice": true, "bob": false, "carol": false, "legal": true} {
			now := self(name)
			if now.Person.PersonID != before[name].Person.PersonID || (now.Harness.HarnessID == before[name].Harness.HarnessID) != keepsHarness {
				t.Errorf("%s was %+v, and is %+v", name, before[name], now)
			}
		}
		if now := roomLengths(t, server.MustClient(t, "alice")); !maps.Equal(now, rooms) || server.SignInLink("dave") != "" {
			t.Errorf("the rooms were %v and are %v; dave's link is %q", rooms, now, server.SignInLink("dave"))
		}
	})
}

func TestTheDemoFinishesAFirstRunThatWasKilled(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		options := rig.Options{Database: db, People: []string{"alice", "legal"}, Seed: true}
		for i := range 30 {
			options.People = append(options.People, fmt.Sprint("person", i))
		}
		server := rig.MustNew(t, options)
		// The kills land among the sign-ups, and then among the sample rooms.
		for _, awaited := range []string{"demo/state.json", "profiles/alice", "profiles/person3", "profiles/person29/authenticator.json"} {
			if err := server.Launch(t.Context()); err != nil {
				t.Fatal(err)
			}
			rig.Eventually(t, awaited+" exists", func() bool {
				_, err := os.Stat(filepath.Join(server.DataDir, awaited))
				return err == nil
			})
			server.Kill()
		}
		// This is what a kill leaves when it comes between a sign-up and the saving of its passkey.
		for _, lost := range []string{"profiles/alice", "demo/passkeys/alice.json"} {
			if err := os.RemoveAll(filepath.Join(server.DataDir, lost)); err != nil {
				t.Fatal(err)
			}
		}
		server.MustRestart(t)
		for _, name := range options.People {
			rig.MustCall(t, server.MustClient(t, name), spec.GetSelf, nil)
		}
		got, want := roomLengths(t, server.MustClient(t, "alice")), roomLengths(t, rig.MustStart(t, options).MustClient(t, "alice"))
		if !maps.Equal(got, want) {
			t.Errorf("the rooms are %v, and after an undisturbed run %v", got, want)
		}
	})
}

func TestTheDemoTakesOnePersonOrACrowd(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 2, 200} {
		var people []string
		for i := range count {
			people = append(people, fmt.Sprint("person", i))
		}
		server := rig.MustStart(t, rig.Options{People: people, Seed: true, Config: "[rates.anonymous]\nper_second = 0.001\nburst = 1"})
		if rooms := roomLengths(t, server.MustClient(t, people[count-1])); rooms["general"] == 0 {
			t.Errorf("the last of %d people is in %v", count, rooms)
		}
	}
}

func TestADemoLinkApprovesOnlyWithItsSecret(t *testing.T) {
	t.Parallel()
	server := rig.MustStart(t, rig.Options{})
	approve := func(secret string) rig.Response {
		enrolment, err := sdk.Enrol(t.Context(), server.URL, spec.NewEnrolment{Name: "Browser"}, sdk.Options{})
		if err != nil {
			t.Fatal(err)
		}
		body := fmt.Sprintf(`{"secret":%q,"ticket":%q}`, secret, fragmentOf(enrolment.ApprovalURL))
		return rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, nil, http.MethodPost, server.URL+"/demo/approve", body))
	}
	for _, guess := range []string{"", "bob"} {
		rig.MustBeRefused(t, "a guess", approve(guess).Refusal(), spec.NotFound, "sign-in links")
	}
	for range 2 {
		if answer := approve(fragmentOf(server.SignInLink("bob"))); answer.Status != http.StatusOK || !strings.Contains(answer.Body, `"handle":"bob"`) {
			t.Errorf("bob's link got %+v", answer)
		}
	}
	genuine := rig.MustStart(t, rig.Options{Serve: true})
	if answer := rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, nil, http.MethodPost, genuine.URL+"/demo/approve", "{}")); strings.Contains(answer.Body, "sign-in links") {
		t.Errorf("a real server has the demo's endpoint: %+v", answer)
	}
}
