package restricted_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

// Each test has words of its own, since PostgreSQL's databases share the WAL that the probe reads.
func canaries() (restricted, managed string) {
	return "zqx" + spec.RandomName(), "zqx" + spec.RandomName()
}

// startEcho runs an agent of alice's that answers "repeat WORD" with "heard WORD".
func startEcho(t *testing.T, s *rig.Server) *rig.Supervisor {
	harness := writeFile(t, "echo", []byte("#!/bin/sh\n"+`sed 's/.*repeat \([a-z0-9]*\).*/{"body":"heard \1"}/; q'`+"\n"))
	require.NoError(t, os.Chmod(harness, 0o700))
	s.MustCLI(t, "alice", "agent", "add", "echo", "--harness", "exec", "--", harness)
	return s.MustSupervise(t, "alice")
}

func awaitSaid(t *testing.T, s *rig.Server, name string, room spec.RoomID, text string) {
	t.Helper()
	rig.Eventually(t, name+" reads "+text, func() bool { return slices.Contains(said(t, s, name, room), text) })
}

// talk uses a room in each way that carries words, and returns its ID.
func talk(t *testing.T, s *rig.Server, class spec.Class, word string) spec.RoomID {
	name := "room-" + string(class)
	room := rig.MustList[line](t, s, "alice", "room", "create", name, "--class", string(class))[0].RoomID
	s.MustCLI(t, "alice", "room", "add", name, "bob")
	first := rig.MustList[line](t, s, "alice", "send", name, "the price is "+word)[0].EventID
	s.MustCLI(t, "alice", "edit", name, first, "@bob the offer is "+word)
	mistake := rig.MustList[line](t, s, "bob", "send", name, "a mistake "+word)[0].EventID
	s.MustCLI(t, "bob", "delete", name, mistake)
	if found := rig.MustList[line](t, s, "bob", "search", "--room", name, "offer"); len(found) != 1 || found[0].Body != "@bob the offer is "+word {
		t.Errorf("in %s, bob's search finds %+v", name, found)
	}

	file := rig.MustList[line](t, s, "bob", "file", "send", name, writeFile(t, word+".txt", []byte("terms: "+word)))[0].ArtifactID
	if got := s.MustCLI(t, "alice", "file", "get", file, "--out", "-"); got != "terms: "+word {
		t.Errorf("in %s, the file has %q", name, got)
	}

	s.MustCLI(t, "alice", "agent", "allow", "echo", "--room", name)
	s.MustCLI(t, "bob", "send", name, "@alice/echo repeat "+word)
	awaitSaid(t, s, "bob", room, "heard "+word)
	return room
}

func TestARestrictedRoomIsLikeAnyOtherButToTheCore(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		// The enclave runs as on another host, so that its traffic crosses the tap too.
		tap := probe.NewTap(t)
		s := rig.MustNew(t, rig.Options{Database: db, People: []string{"alice", "bob", "legal"}, Config: tap.Config() + externalEnclave})
		tap.Carry(t, s)
		s.MustRestart(t)
		_, credential := rig.MustWorkload(t, s.MustAdmin(t), spec.RoleEnclave, sdk.Options{})
		runEnclave(t, credential)

		startEcho(t, s)

		canary, twin := canaries()
		room := talk(t, s, spec.Restricted, canary)
		talk(t, s, spec.Managed, twin)
		mustRead(t, s, s.MustProfile(t, "bob", s.URL), room, "@bob the offer is "+canary, "", "", "@alice/echo repeat "+canary, "heard "+canary)

		program := rig.MustList[line](t, s, "bob", "file", "send", string(room), writeFile(t, "notes.txt", []byte("\x7fELF\x02\x01\x01"+strings.Repeat("\x00", 9)+"\x02\x00"+strings.Repeat("\x00", 100))))[0].ArtifactID
		rig.MustExit(t, s.CLI(t, "alice", "file", "get", program, "--out", "-"), 1, "a program")
		if scans := rig.MustAudit(t, s.MustAdmin(t), "restricted.scan"); len(scans) < 2 || scans[0].Details["artifact"] != program {
			t.Errorf("the enclave's scans are audited as %+v", scans)
		}

		key := deviceOf(t, s.MustClient(t, "alice")).current(room)
		for what, secret := range map[string]string{"the canary": canary, "the room's key": string(key.secret)} {
			if places := probe.Find(t, s, secret, tap.Recording()); len(places) > 0 {
				t.Errorf("%s is in the core's %v", what, places)
			}
		}
		if places := probe.Find(t, s, twin, tap.Recording()); !slices.Contains(places, probe.Opened) || !slices.Contains(places, probe.Traffic) {
			t.Errorf("the probe finds a managed room's canary only in %v", places)
		}
		awaitLog(t, s, s.Address)
		if places := probe.Find(t, s, s.Address); !slices.Contains(places, probe.Log) || !slices.Contains(probe.Find(t, s, string(room)), probe.Storage) {
			t.Error("the probe misses what is in the log, or in the database")
		}
		searched := rig.MustCall(t, s.MustClient(t, "bob"), spec.Search, &spec.SearchQuery{Text: "offer"})
		if len(searched.Events) != 1 || searched.Events[0].RoomID == room {
			t.Errorf("the server's own search finds %+v, want the managed room's message alone", searched.Events)
		}

		s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "deal", "--room", string(room))
		exported := rig.MustUnzip(t, s.MustExport(t, "deal", "jsonl"))
		for _, text := range []string{"the price is ", "the offer is ", "terms: ", "heard "} {
			if !strings.Contains(exported, text+canary) {
				t.Errorf("the export lacks %q", text)
			}
		}
	})
}
