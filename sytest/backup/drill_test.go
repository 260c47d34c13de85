package backup_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/probe"
	"parley/sytest/rig"
)

func TestRestoreDrill(t *testing.T) {
	t.Parallel()
	for _, move := range [][2]rig.Database{{rig.SQLite, rig.Postgres}, {rig.Postgres, rig.SQLite}} {
		t.Run(fmt.Sprintf("%s to %s", move[0], move[1]), func(t *testing.T) {
			t.Parallel()
			drill(t, move[0], move[1])
		})
	}
}

func drill(t *testing.T, from, to rig.Database) {
	s := rig.MustStart(t, rig.Options{Database: from, People: []string{"alice", "bob", "legal"}})
	s.MustCLI(t, "alice", "admin", "roles", "alice", "admin", "auditor")
	alice, bob := s.MustClient(t, "alice"), s.MustClient(t, "bob")
	room := rig.MustCreateRoom(t, "plans", alice, bob)
	kept := sdk.Message("kept in the backup")
	kept.Key = "kept"
	receipt := rig.MustSubmit(t, alice, room, kept)
	content := strings.Repeat("a line of the contract\n", 100_000)
	file := rig.MustSendFile(t, bob, room, "contract.txt", content)
	rig.MustAwaitFile(t, bob, file.ArtifactID)
	s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "acme", "--custodian", "bob")
	s.MustCLI(t, "bob", "delete", "plans", field(t, s.MustCLI(t, "bob", "send", "plans", "held though deleted", "--json"), "event_id"))
	s.MustExport(t, "acme", "jsonl")
	for _, class := range []string{"c2", "c3"} {
		s.MustCLI(t, "alice", "room", "create", class, "--class", class)
		s.MustCLI(t, "alice", "room", "add", class, "bob")
		s.MustCLI(t, "alice", "send", class, "encrypted before")
	}
	checkpoint, err := alice.VerifyAudit(t.Context(), nil)
	require.NoError(t, err)
	before := rig.MustCall(t, alice, spec.GetServer, nil)

	b, acknowledged := backUpUnderLoad(t, s, alice)
	stored, err := os.ReadFile(b.File)
	require.NoError(t, err)
	for _, secret := range []string{"plans", "alice@example.com", "CREATE TABLE", "manifest.json"} {
		assert.False(t, probe.Contains(stored, []byte(secret)), secret)
	}
	assert.True(t, probe.Contains(stored, []byte(before.Domain)), "the search finds what is in clear")
	lost := rig.MustSubmit(t, alice, room, sdk.Message("lost"))
	s.MustCLI(t, "alice", "send", "c3", "lost")
	s.MustRestore(t, b, to)

	alice, bob = s.MustClient(t, "alice"), s.MustClient(t, "bob")
	assert.Equal(t, []string{"kept in the backup"}, said(t, s, "bob", "plans"))
	assert.GreaterOrEqual(t, len(said(t, s, "alice", "busy")), acknowledged)
	assert.Equal(t, content, rig.MustDownload(t, bob, file.ArtifactID))
	assert.Contains(t, s.MustCLI(t, "bob", "search", "kept"), "kept in the backup")
	require.NoError(t, alice.VerifyReceipt(t.Context(), &receipt, room, kept))
	assert.Equal(t, receipt, rig.MustSubmit(t, alice, room, kept), "a repeated key gets its first receipt")

	again := rig.MustSubmit(t, alice, room, sdk.Message("after"))
	require.Equal(t, lost.Seq, again.Seq)
	incarnations := rig.MustCall(t, alice, spec.ListIncarnations, nil).Incarnations
	require.Len(t, incarnations, 1)
	next := incarnations[0]
	assert.True(t, before.Keys.Verify(spec.ReceiptKey, next.Preimage(), next.Signature))
	assert.Equal(t, before.Incarnation, next.Previous)
	assert.Contains(t, string(lost.Envelope), next.Previous)
	assert.Contains(t, string(again.Envelope), next.Name, "a seq that is used again says so")
	for _, known := range rig.MustCall(t, alice, spec.ListRooms, nil).Rooms {
		_, err := alice.VerifyRoom(t.Context(), known.RoomID)
		require.NoError(t, err, known.Name)
	}
	_, err = alice.VerifyAudit(t.Context(), &checkpoint)
	require.NoError(t, err)
	assert.Contains(t, rig.MustUnzip(t, s.MustExport(t, "acme", "jsonl")), "held though deleted")

	for _, class := range []string{"c2", "c3"} {
		s.MustCLI(t, "bob", "send", class, "encrypted after")
	}
	assert.Equal(t, []string{"encrypted before", "encrypted after"}, said(t, s, "alice", "c2"))
	assert.Equal(t, []string{"encrypted after"}, said(t, s, "alice", "c3"), "a new device reads a new group")
}

// backUpUnderLoad also returns how many messages in the room "busy" were acknowledged before it began.
func backUpUnderLoad(t *testing.T, s *rig.Server, sender *sdk.Client) (b rig.Backup, acknowledged int) {
	busy := rig.MustCreateRoom(t, "busy", sender)
	for ; acknowledged < 100; acknowledged++ { // The log then takes several steps to copy, and several entries.
		rig.MustSubmit(t, sender, busy, sdk.Message(strings.Repeat("x", 15_000)))
	}
	var sending sync.WaitGroup
	done := make(chan struct{})
	defer sending.Wait()
	defer close(done)
	sending.Go(func() {
		for range 500 {
			select {
			case <-done:
				return
			default:
				_, err := sender.Submit(t.Context(), busy, sdk.Message("meanwhile"))
				assert.NoError(t, err)
			}
		}
	})
	return s.MustBackUp(t), acknowledged
}

func TestARestoreVoidsWhatWasLive(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{})
	alice, phone := s.MustClient(t, "alice"), s.MustEnrol(t, "bob")
	room := rig.MustCreateRoom(t, "plans", alice, phone)
	cursor := rig.MustCall(t, phone, spec.ListRooms, nil).Cursor
	scanner, _ := rig.MustWorkload(t, alice, spec.RoleEnclave, sdk.Options{})
	invitation := rig.MustCall(t, alice, spec.Invite, &spec.WithBody[spec.NewInvitation]{Body: spec.NewInvitation{Email: "dan@example.com"}})
	recovery := parley(t, "recover", "carol", "--data", s.DataDir, "--listen", s.Address).Stdout
	view := func(link string) error {
		_, secret, _ := strings.Cut(strings.TrimSpace(link), "#")
		return rig.MustDo(t, http.DefaultClient, rig.NewRequest(t, nil, spec.ViewLink.Method, s.URL+spec.ViewLink.Path, fmt.Sprintf(`{"secret":%q}`, secret))).Refusal()
	}
	require.NoError(t, view(invitation.URL))
	require.NoError(t, view(recovery))
	rig.MustCall(t, scanner, spec.GetKnownEnclave, nil)

	mission := filepath.Join(t.TempDir(), "mission.json")
	require.NoError(t, os.WriteFile(mission, []byte(`{"objective": "Read", "expires_in": "1h", "allow": [{"action": "mail:read"}]}`), 0o600))
	lease := field(t, s.MustCLI(t, "alice", "lease", "start", mission, "--json"), "lease_id")
	useLease := []string{"lease", "run", lease, "mail:read", "--resource", "{}", "--", "echo", "{}"}
	s.MustCLI(t, "alice", useLease...)
	relationship := field(t, s.MustCLI(t, "alice", "relationship", "propose", "bob", "--json"), "relationship_id")
	s.MustCLI(t, "bob", "relationship", "accept", relationship)

	supervisor := s.MustSupervise(t, "bob")
	addAgent := func() {
		s.MustCLI(t, "bob", "agent", "add", "echo", "--harness", "exec", "--", "sh", "-c", `read turn; echo '{"body": "an answer"}'`)
		s.MustCLI(t, "bob", "agent", "allow", "echo", "--room", "plans")
	}
	answers := func(count int) {
		t.Helper()
		s.MustCLI(t, "alice", "send", "plans", "@bob/echo a question")
		rig.Eventually(t, "the agent's answer", func() bool { return len(said(t, s, "alice", "plans")) >= 2*count })
		assert.Equal(t, slices.Repeat([]string{"@bob/echo a question", "an answer"}, count), said(t, s, "alice", "plans"))
	}
	addAgent()
	answers(1)
	assert.Contains(t, s.MustCLI(t, "alice", "room", "members", string(room)), "echo")
	b := s.MustBackUp(t)
	answers(2)
	s.MustCLI(t, "alice", "admin", "uninvite", invitation.ID)
	require.NoError(t, supervisor.Stop())
	laptop := filepath.Join(t.TempDir(), "bob")
	require.NoError(t, os.Rename(s.Profile("bob"), laptop))
	s.MustRestore(t, b, rig.SQLite)

	_, err := sdk.Call(t.Context(), phone, spec.GetSelf, nil)
	assert.Contains(t, []spec.Code{spec.Revoked, spec.Unauthenticated}, spec.CodeOf(err), err)
	_, err = sdk.Call(t.Context(), scanner, spec.GetKnownEnclave, nil)
	assert.Contains(t, []spec.Code{spec.Revoked, spec.Unauthenticated}, spec.CodeOf(err), err)
	_, err = sdk.Call(t.Context(), s.MustClient(t, "bob"), spec.Sync, &spec.SyncQuery{Since: cursor})
	rig.MustBeRefused(t, "an old cursor", err, spec.InvalidCursor, "cursor")
	rig.MustBeRefused(t, "an invitation", view(invitation.URL), spec.Expired, "restored")
	rig.MustBeRefused(t, "a recovery link", view(recovery), spec.Expired, "restored")
	require.NoError(t, view(parley(t, "recover", "carol", "--data", s.DataDir, "--listen", s.Address).Stdout))
	rig.MustExit(t, s.CLI(t, "alice", useLease...), 1, "lease has ended")
	assert.Equal(t, "revoked", field(t, s.MustCLI(t, "alice", "relationship", "show", relationship, "--json"), "state"))
	assert.NotContains(t, s.MustCLI(t, "alice", "room", "members", string(room)), "echo")
	var live int
	require.NoError(t, s.MustOpenDatabase(t).QueryRowContext(t.Context(), `
		SELECT (SELECT count(*) FROM grants WHERE ended_at = 0) + (SELECT count(*) FROM key_packages k, devices d, harnesses h
			WHERE d.id = k.device AND h.id = d.harness AND h.revoked_at > 0)`).Scan(&live))
	assert.Zero(t, live)

	// Bob's machine was not lost. The demo enrols it again, and its supervisor still has the old agent's queue.
	require.NoError(t, s.Stop())
	require.NoError(t, os.RemoveAll(s.Profile("bob")))
	require.NoError(t, os.Rename(laptop, s.Profile("bob")))
	s.MustRestart(t)
	s.MustSupervise(t, "bob")
	addAgent()
	answers(2)
}
