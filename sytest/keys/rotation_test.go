package keys_test

import (
	"crypto/ed25519"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

func TestWhatWasPinnedOrSignedOutlivesEveryRotation(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob", "legal"}, Config: "[audit]\nwitness_dir = 'witness'"})
	alice, bob := s.MustClient(t, "alice"), s.MustClient(t, "bob")
	room := rig.MustCreateRoom(t, "plans", bob, alice)
	first, file := sdk.Message("before"), rig.MustSendFile(t, bob, room, "a.txt", "an old file")
	early := rig.MustSubmit(t, bob, room, first)
	checkpoint, err := alice.VerifyAudit(t.Context(), nil)
	require.NoError(t, err)
	s.MustCLI(t, "bob", "room", "create", "board", "--class", "c2")
	s.MustCLI(t, "bob", "send", "board", "restricted before")
	s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "m", "--room", string(room))
	invitation := rig.MustCall(t, alice, spec.Invite, body(spec.NewInvitation{Email: "new@example.com"}))
	founding, pinned := readKey(t, s), bob.Identity().Keys

	_, err = sdk.Call(t.Context(), alice.With(sdk.Options{}), spec.RotateDomainKey, body(spec.NewKey{Kind: spec.RoomKeyKind}))
	rig.MustBeRefused(t, "without a passkey", err, spec.ApprovalPending, "Rotate the room key")
	rotate(t, alice, spec.KeyKinds[1:]...)
	between := rig.MustSubmit(t, bob, room, sdk.Message("between"))
	require.NoError(t, viewLink(t, alice, invitation.URL))
	rig.MustExit(t, s.CLI(t, "alice", "admin", "keys", "rotate", "domain"), 0, "Copy it again")
	require.Error(t, viewLink(t, alice, invitation.URL), "a link that the old domain key made")
	late := rig.MustSubmit(t, bob, room, sdk.Message("after"))
	newFile := rig.MustSendFile(t, bob, room, "b.txt", "a new file")
	require.Len(t, early.Signature, ed25519.SignatureSize)
	require.NotEqual(t, between.Signature[ed25519.SignatureSize:], late.Signature[ed25519.SignatureSize:], "the keys that signed")
	require.Len(t, rig.MustAudit(t, alice, "domain.rotate_key"), len(spec.KeyKinds))

	current := readKey(t, s)
	require.NoError(t, s.Stop())
	writeKey(t, s, founding)
	require.Error(t, s.Start(t.Context()))
	require.Contains(t, s.Log(), "lacks the domain key")
	writeKey(t, s, current)
	s.MustRestart(t)

	require.Equal(t, pinned, rig.MustCall(t, bob, spec.GetServer, nil).Keys)
	require.Equal(t, early.Signature, rig.MustSubmit(t, bob, room, first).Signature, "a repeated send's receipt")
	require.Subset(t, said(t, alice, room), []string{"before", "between", "after"})
	require.Equal(t, "an old file", rig.MustDownload(t, alice, file.ArtifactID))
	require.Equal(t, "a new file", rig.MustDownload(t, alice, newFile.ArtifactID))
	_, err = alice.VerifyRoom(t.Context(), room)
	require.NoError(t, err)
	later, err := alice.VerifyAudit(t.Context(), &checkpoint)
	require.NoError(t, err)
	require.NotEqual(t, checkpoint.VerifierKey, later.VerifierKey)
	verifier, err := note.NewVerifier(later.VerifierKey)
	require.NoError(t, err)
	_, err = note.Open([]byte(later.Note), note.VerifierList(verifier))
	require.NoError(t, err, "as any log tool reads it")
	rig.Eventually(t, "the witness has taken a checkpoint of the new key", func() bool {
		return slices.ContainsFunc(rig.MustCall(t, alice, spec.GetAuditHealth, nil).Witnesses, func(w spec.Witness) bool { return w.Size >= later.Size })
	})
	_, err = sdk.Call(t.Context(), s.MustEnrol(t, "bob"), spec.GetSelf, nil)
	require.NoError(t, err, "a new device")
	s.MustCLI(t, "bob", "send", "board", "restricted after")
	s.MustCLI(t, "bob", "room", "add", "board", "alice")
	s.MustCLI(t, "bob", "send", "board", "for a device that the enclave has not met")
	require.Contains(t, s.MustCLI(t, "alice", "history", "board"), "has not met")

	export := filepath.Join(t.TempDir(), "export.zip")
	s.MustCLI(t, "legal", "legal", "export", "--matter", "m", "--format", "jsonl", "--out", export)
	rig.MustExit(t, rig.Run(t, rig.Command(t.Context(), "verify", export, "--fingerprint", pinned.EvidenceFingerprint())), 0, "")

	backup, restored := filepath.Join(t.TempDir(), "backup"), rig.MustNew(t, rig.Options{People: []string{"alice", "bob", "legal"}})
	s.MustCLI(t, "alice", "admin", "backup", "--out", backup)
	require.NoError(t, s.Stop())
	writeKey(t, s, founding)
	rig.MustExit(t, operate(t, restored, "restore", backup, "--keys", keyPath(s)), 1, "lacks the domain key")
	writeKey(t, s, current)
	rig.MustExit(t, operate(t, restored, "restore", backup, "--keys", keyPath(s)), 0, "Restored")
}

func viewLink(t *testing.T, c *sdk.Client, link string) error {
	_, token, _ := strings.Cut(link, "#")
	_, err := sdk.Call(t.Context(), c, spec.ViewLink, body(spec.LinkQuery{LinkUse: spec.LinkUse{Secret: token}}))
	return err
}

func TestReplicasAndPartnersFollowARotation(t *testing.T) {
	t.Parallel()
	domains := rig.MustFederate(t, rig.Options{Database: rig.Postgres}, rig.Options{})
	a, b := domains[0], domains[1]
	alice, guest := a.MustClient(t, "alice"), b.MustClient(t, "bob")
	room := share(t, a, b)
	say(t, alice, room, "before")
	known := func() string { return rig.MustCall(t, b.MustAdmin(t), spec.ListPeers, nil).Peers[0].Fingerprint }
	oldFingerprint := known()

	replica := a.MustReplicate(t)
	there := &http.Client{Transport: replica.Transport()}
	elsewhere, once := alice.With(sdk.Options{HTTP: there}), alice.With(sdk.Options{HTTP: there, RetryFor: sdk.NoRetry})
	old := rig.MustSubmit(t, elsewhere, room, sdk.Message("one")).Signature
	rotate(t, alice, spec.KeyKind(spec.ReceiptKey), spec.RoomKeyKind, spec.TokenKeyKind)
	say(t, alice, room, "two")
	require.Contains(t, said(t, elsewhere, room), "two")
	rig.Eventually(t, "the other replica signs with the new key", func() bool {
		return len(rig.MustSubmit(t, elsewhere, room, sdk.Message("three")).Signature) > len(old)
	})

	rig.MustExit(t, a.CLI(t, "alice", "admin", "keys", "rotate", "domain"), 1, "domain-key add")
	rig.MustExit(t, operate(t, a.Server, "domain-key", "add"), 0, "Copy the file to every replica")
	rotate(t, alice, spec.DomainKeyKind)
	rig.Eventually(t, "the replica that was not given the file holds work", func() bool { return strings.Contains(replica.Log(), "work is held") })
	_, err := once.Submit(t.Context(), room, sdk.Message("lost"))
	rig.MustBeRefused(t, "a send there", err, spec.KeyHold, "domain key")
	say(t, alice, room, "four")
	writeKey(t, replica, readKey(t, a.Server))
	rig.Eventually(t, "it goes on", func() bool { return strings.Contains(replica.Log(), "held work goes on") })
	say(t, elsewhere, room, "five")
	require.Contains(t, said(t, elsewhere, room), "four")

	rig.Eventually(t, "the partner has the new federation key", func() bool { return known() != oldFingerprint })
	rotate(t, b.MustAdmin(t), spec.DomainKeyKind)
	say(t, guest, room, "from the guest")
	rig.Eventually(t, "both have all", func() bool {
		return slices.Contains(said(t, guest, room), "five") && slices.Contains(said(t, guest, room), "from the guest")
	})
	_, err = guest.VerifyRoom(t.Context(), room)
	require.NoError(t, err)
	require.NotContains(t, said(t, alice, room), "lost")

	a.MustCLI(t, "alice", "room", "transfer", string(room), "--to", b.Name)
	rig.Eventually(t, "the partner takes the room", func() bool { return b.CLI(t, "bob", "room", "accept-transfer", string(room)).Code == 0 })
	rig.Eventually(t, "it has moved", func() bool {
		return rig.MustCall(t, alice, spec.GetRoom, &spec.InRoom{Room: room}).OwnerDomain == b.Name
	})
}
