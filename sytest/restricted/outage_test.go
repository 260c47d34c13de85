package restricted_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
	"parley/sytest/rig"
)

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db})
		alice, carol := s.MustClient(t, "alice"), s.MustClient(t, "carol")
		room := createRoom(t, spec.Shared, alice, s.MustClient(t, "bob"))
		want := []string{"before any kill"}
		s.MustCLI(t, "bob", "send", string(room), want[0])
		killed := 0
		for round := range 3 {
			// Each send needs a new key. The kill comes once its release is audited, and so may or may not be carried out.
			change(t, alice, room, []spec.EventType{spec.MemberAdd, spec.MemberRemove}[round%2], carol)
			want = append(want, fmt.Sprint("round ", round))
			send := []string{"send", string(room), want[round+1], "--key", want[round+1][6:]}
			releases := len(rig.MustAudit(t, alice, "key.release"))
			interrupted := s.Command(t.Context(), "bob", send...)
			require.NoError(t, interrupted.Start())
			rig.Eventually(t, "the release is audited", func() bool { return len(rig.MustAudit(t, alice, "key.release")) > releases })
			killed++
			enclave, err := os.FindProcess(s.MustAwaitRole(t, spec.RoleEnclave, killed))
			require.NoError(t, err)
			if require.NoError(t, enclave.Kill()); round > 0 {
				s.Kill()
				killed = len(s.RolePIDs(spec.RoleEnclave)) // It may just have started another, which has ended with it.
				s.MustRestart(t)
			}
			_ = interrupted.Wait() // It may have given up.
			s.MustCLI(t, "bob", send...)
			mustRead(t, s, s.MustProfile(t, "alice", s.URL), room, want...)
		}
	})
}

func TestWithoutItsKeyTheEnclaveHoldsAccess(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, db rig.Database) {
		s := rig.MustStart(t, rig.Options{Database: db, Config: "enclave_key_file = 'apart/enclave.key'"})
		keyFile, backup := filepath.Join(s.DataDir, "apart", "enclave.key"), filepath.Join(t.TempDir(), "enclave.age")
		enclave := func(stdin string, args ...string) rig.Result {
			cmd := rig.Command(t.Context(), slices.Concat([]string{"enclave"}, args, []string{"--key-file", keyFile})...)
			cmd.Stdin = strings.NewReader(stdin)
			return rig.Run(t, cmd)
		}
		alice := s.MustClient(t, "alice")
		room := createRoom(t, spec.Shared, alice, s.MustClient(t, "bob"))
		s.MustCLI(t, "alice", "send", string(room), "before")
		secret := enclave("", "backup", backup).Stdout
		rig.MustExit(t, enclave("", "backup", backup), 1, "exists already")

		require.NoError(t, os.Remove(keyFile))
		s.MustRestart(t)
		s.MustCLI(t, "alice", "send", string(room), "a device that has the key goes on")
		const held = "access to restricted rooms is held"
		s.MustCLI(t, "alice", "send", string(rig.MustCreateRoom(t, "elsewhere", alice, s.MustClient(t, "bob"))), "in another room")
		synced := s.CLI(t, "bob", "sync")
		rig.MustExit(t, synced, 0, held)
		rig.MustExit(t, synced, 0, "in another room")
		history := s.CLI(t, "bob", "history", string(room))
		rig.MustExit(t, history, 1, held)
		rig.MustExit(t, history, 1, "parley enclave restore")
		change(t, alice, room, spec.MemberAdd, s.MustClient(t, "carol"))
		impatient := deviceOf(t, alice.With(sdk.Options{RetryFor: sdk.NoRetry}))
		_, err := impatient.keys(room, "")
		rig.MustBeRefused(t, "a new key", err, spec.Unavailable, held)
		rig.MustExit(t, s.CLI(t, "bob", "room", "list"), 0, "(restricted)")
		if _, err := os.Stat(keyFile); !os.IsNotExist(err) {
			t.Fatalf("the enclave made itself another key (%v)", err)
		}

		rig.MustExit(t, enclave(secret[:40], "restore", backup), 1, "not the whole of a secret")
		rig.MustExit(t, enclave(secret, "restore", writeFile(t, "other.age", []byte("not a backup"))), 1, "is damaged")
		rig.MustExit(t, enclave("\ufeff "+strings.TrimSpace(secret)+"\r\n", "restore", backup), 0, keyFile)
		rig.MustExit(t, enclave(secret, "restore", backup), 1, "exists already")
		s.MustRestart(t)
		s.MustCLI(t, "alice", "send", string(room), "after")
		var late []string
		for _, l := range append(rig.MustList[line](t, s, "bob", "sync"), rig.MustList[line](t, s, "bob", "sync")...) {
			if l.Type == spec.Message {
				late = append(late, l.Body)
			}
		}
		if want := []string{"before", "a device that has the key goes on", "after"}; !slices.Equal(late, want) {
			t.Errorf("once the keys are back, sync prints %q, want %q", late, want)
		}
		mustRead(t, s, "bob", room, "before", "a device that has the key goes on", "after")

		// The key is lost for good. Another is refused, unless it names the one that it replaces.
		require.NoError(t, os.Remove(keyFile))
		rig.MustExit(t, enclave("", "replace", strings.Repeat("0", 32)), 0, keyFile)
		s.MustRestart(t)
		_, err = impatient.keys(room, "")
		rig.MustBeRefused(t, "another enclave", err, spec.Unavailable, "the domain's rooms depend on")
		require.NoError(t, os.Remove(keyFile))
		rig.MustExit(t, enclave("", "replace", regexp.MustCompile(`depend on (\w+)`).FindStringSubmatch(err.Error())[1]), 0, keyFile)
		s.MustRestart(t)
		deviceOf(t, alice).current(room) // This starts the new enclave, which ends the keys of the old.
		s.MustCLI(t, "alice", "send", string(room), "afresh")
		mustRead(t, s, "bob", room, "before", "a device that has the key goes on", "after", "afresh")
		gone := string(spec.BeforeDevice)
		mustRead(t, s, "carol", room, gone, gone, gone, "afresh")
	})
}

func TestAnEnclaveOnAnotherHostIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Config: externalEnclave})
	alice := s.MustAdmin(t)
	room := createRoom(t, spec.FromJoin, alice)
	_, err := deviceOf(t, alice.With(sdk.Options{RetryFor: sdk.NoRetry})).keys(room, "")
	rig.MustBeRefused(t, "a key", err, spec.Unavailable, "the enclave of localhost is not running")
	if releases := rig.MustAudit(t, alice, "key.release"); len(releases) > 0 {
		t.Errorf("with no enclave, the log has %+v", releases)
	}

	keys := member.New(alice, "")
	defer keys.Close()
	socket, err := alice.WithKeys(keys).Connect(t.Context(), sdk.SocketOptions{})
	require.NoError(t, err)
	defer socket.Close()
	pending, err := socket.Send(t.Context(), room, sdk.Message("sent in the outage"))
	require.NoError(t, err)
	_, credential := rig.MustWorkload(t, alice, spec.RoleEnclave, sdk.Options{})
	runEnclave(t, credential)
	_, err = pending.Wait(t.Context())
	require.NoError(t, err)
	mustRead(t, s, s.MustProfile(t, "alice", s.URL), room, "sent in the outage")
	if _, err := os.Stat(filepath.Join(s.DataDir, "keys", "enclave.key")); !os.IsNotExist(err) {
		t.Errorf("the core's folder has an enclave's key (%v)", err)
	}
}

func TestNoKeyIsReleasedPastTheAuditCeiling(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Config: "[audit]\nmax_backlog = 40"})
	alice := deviceOf(t, s.MustAdmin(t))
	room := createRoom(t, spec.FromJoin, alice.Client)
	witness := []string{"witness", "--once", "--credential", rig.MustCredential(t, alice.Client, spec.RoleWitness), "--data", t.TempDir()}
	rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), witness...)), 0, "")
	key := alice.current(room)
	for range 41 {
		require.NoError(t, alice.say(room, key, "talk goes on"))
	}
	_, err := device{alice.With(sdk.Options{RetryFor: sdk.NoRetry}), t, alice.address}.keys(room, key.ID)
	rig.MustBeRefused(t, "a key", err, spec.Unavailable, "witnessed")
	rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), witness...)), 0, "")
	if !alice.gets(room, key) {
		t.Error("the key is not released once the log has been witnessed")
	}
}
