package keys_test

import (
	"archive/zip"
	"crypto/ed25519"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk"
	"parley/spec"
	"parley/sytest/rig"
)

// redated returns a receipt for the same submission as of another time, from another signer.
func redated(t *testing.T, receipt spec.Receipt, sent spec.Submission, at time.Time, sign spec.Signer) *spec.Receipt {
	envelope, err := spec.ParseEnvelope(receipt.Envelope)
	require.NoError(t, err)
	envelope.TimeMS = at.UnixMilli()
	receipt.Envelope = spec.MustEncode(envelope)
	receipt.EventID = spec.EventIDOf(envelope.Domain, receipt.Seq, spec.Link(receipt.Previous, receipt.Seq, spec.EnvelopeHash(receipt.Envelope)))
	head, err := receipt.Head(receipt.RoomID, sent)
	require.NoError(t, err)
	receipt.Signature = sign(head.Preimage())
	return &receipt
}

// resigned returns a copy of an export whose manifest gives a succession, from another signer.
func resigned(t *testing.T, export string, succession spec.Succession, sign spec.Signer) string {
	from, err := zip.OpenReader(export)
	require.NoError(t, err)
	defer from.Close()
	source, err := from.Open("manifest.json")
	require.NoError(t, err)
	var manifest map[string]jsontext.Value
	require.NoError(t, json.UnmarshalRead(source, &manifest))
	manifest["succession"] = spec.MustEncode(succession)
	text := spec.MustEncode(manifest)
	replaced := map[string]string{"manifest.json": string(text), "manifest.sig": base64.StdEncoding.EncodeToString(sign(append([]byte("parley/export/v1\n"), text...)))}

	file, err := os.Create(filepath.Join(t.TempDir(), "forged.zip"))
	require.NoError(t, err)
	defer file.Close()
	to := zip.NewWriter(file)
	for _, entry := range from.File {
		if content, ok := replaced[entry.Name]; ok {
			w, err := to.Create(entry.Name)
			require.NoError(t, err)
			_, err = io.WriteString(w, content)
			require.NoError(t, err)
		} else {
			require.NoError(t, to.Copy(entry))
		}
	}
	require.NoError(t, to.Close())
	return file.Name()
}

func TestAStolenDomainKeySignsNothingAfterItsRotation(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{People: []string{"alice", "bob", "legal"}})
	alice, bob := s.MustClient(t, "alice"), s.MustClient(t, "bob")
	room, sent := rig.MustCreateRoom(t, "plans", bob), sdk.Message("before")
	early, stolen := rig.MustSubmit(t, bob, room, sent), readKey(t, s)
	_, own, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	founding, later := rig.MustFoundingKey(t, stolen, spec.ReceiptKey), time.Now().Add(24*time.Hour)
	forged := redated(t, early, sent, later, spec.SignerOf(founding))
	require.NoError(t, bob.VerifyReceipt(t.Context(), forged, room, sent), "the copy signs until it is rotated")

	rotate(t, alice, spec.DomainKeyKind)
	s.MustCLI(t, "bob", "send", "plans", "after")
	restarted, err := sdk.Open(s.Profile("bob"), sdk.Options{})
	require.NoError(t, err)
	require.NoError(t, restarted.VerifyReceipt(t.Context(), &early, room, sent))
	require.ErrorContains(t, restarted.VerifyReceipt(t.Context(), forged, room, sent), "retired")
	for generation, cause := range map[uint16]string{1: "never had", 2: "successor"} {
		endorsed := redated(t, early, sent, later, spec.Endorse(founding, spec.ReceiptKey, generation, own))
		require.ErrorContains(t, restarted.VerifyReceipt(t.Context(), endorsed, room, sent), cause)
	}
	_, err = restarted.VerifyRoom(t.Context(), room)
	require.NoError(t, err)

	checkpoint, err := alice.VerifyAudit(t.Context(), nil)
	require.NoError(t, err)
	domain, pinned := alice.Identity().Domain, alice.Identity().Keys
	opened, _, err := spec.OpenNote(checkpoint.Note, domain, pinned)
	require.NoError(t, err)
	note, err := spec.SignNote(opened.Text, domain, pinned, spec.Endorse(rig.MustFoundingKey(t, stolen, spec.AuditKey), spec.AuditKey, 1, own))
	require.NoError(t, err)
	require.ErrorContains(t, alice.CheckpointInForce(t.Context(), note), "never had")

	export := filepath.Join(t.TempDir(), "export.zip")
	s.MustCLI(t, "legal", "legal", "hold", "place", "--matter", "m", "--room", string(room))
	succession := restarted.Succession().Of(spec.ExportKey)
	present := succession.Fingerprint(pinned)
	require.Contains(t, s.MustCLI(t, "legal", "legal", "export", "--matter", "m", "--format", "jsonl", "--out", export), present)
	verify := func(file, fingerprint string) rig.Result {
		return rig.Run(t, rig.Command(t.Context(), "verify", file, "--fingerprint", fingerprint))
	}
	rig.MustExit(t, verify(export, present), 0, "Verified")
	rig.MustExit(t, verify(export, pinned.EvidenceFingerprint()), 0, "of a retired key")
	exporter := rig.MustFoundingKey(t, stolen, spec.ExportKey)
	asOfOld := resigned(t, export, nil, spec.SignerOf(exporter))
	rig.MustExit(t, verify(asOfOld, pinned.EvidenceFingerprint()), 0, "Verified")
	rig.MustExit(t, verify(asOfOld, present), 1, "someone who has the old one")
	rig.MustExit(t, verify(resigned(t, export, succession, spec.SignerOf(exporter)), present), 1, "retired")
	next := spec.Successor{PublicKey: spec.PublicKey{Purpose: spec.ExportKey, Key: own.Public().(ed25519.PublicKey)}, Generation: 2}
	next.Signature = ed25519.Sign(exporter, next.Preimage())
	rig.MustExit(t, verify(resigned(t, export, append(succession, next), spec.Endorse(exporter, spec.ExportKey, 2, own)), present), 1, "does not follow")
}
