package spec_test

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"parley/spec"
)

// rotated returns a founding key, and the signer of a key that it has endorsed.
func rotated(purpose spec.KeyPurpose) (spec.Keyring, spec.Signer) {
	card, founding := sampleCard()
	later := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	return spec.Keyring{{Purpose: purpose, Key: card.FederationKey}}, spec.Endorse(founding, purpose, 1, later)
}

func FuzzOnlyASignatureVerifies(f *testing.F) {
	keys, sign := rotated(spec.ReceiptKey)
	f.Add([]byte("signed"), sign([]byte("signed")))
	f.Fuzz(func(t *testing.T, message, signature []byte) {
		if keys.Verify(spec.ReceiptKey, message, signature) != bytes.Equal(signature, sign(message)) || keys.Verify(spec.AuditKey, message, signature) {
			t.Fatal("the verifier and the signer disagree")
		}
	})
}

// signedEvent returns the first of the vectors' events as its sender and its readers get it.
func signedEvent(f *testing.F) (spec.Keyring, spec.Submission, spec.Receipt, spec.ChainPage) {
	keys, sign := rotated(spec.ReceiptKey)
	event := loadVectors(f).Events[0]
	envelope, err := spec.ParseEnvelope([]byte(event.Envelope))
	if err != nil {
		f.Fatal(err)
	}
	head := envelope.Head(1, event.Link, spec.AcceptedLocal)
	receipt := spec.Receipt{
		EventID: event.EventID, RoomID: head.Room, Seq: 1, State: head.State, Envelope: []byte(event.Envelope), Salt: event.Salt, Signature: sign(head.Preimage()),
	}
	entry := spec.ChainEntry{Seq: 1, EnvelopeHash: event.EnvelopeHash, Envelope: receipt.Envelope, Salt: event.Salt, Payload: []byte(event.Payload)}
	sent := spec.Submission{Type: envelope.Type, Key: envelope.Key, Refs: envelope.Refs, Content: entry.Payload}
	page := spec.ChainPage{Entries: []spec.ChainEntry{entry}, Head: head, Signature: receipt.Signature}
	if err := cmp.Or(receipt.Verify(keys, head.Room, sent), page.Verify(keys, head.Room)); err != nil {
		f.Fatal(err)
	}
	return keys, sent, receipt, page
}

func FuzzAReceiptSaysOnlyWhatWasSigned(f *testing.F) {
	keys, sent, want, _ := signedEvent(f)
	f.Add([]byte(spec.MustEncode(want)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got spec.Receipt
		if json.Unmarshal(data, &got) != nil || got.Verify(keys, want.RoomID, sent) != nil {
			return
		}
		if got.EventID != want.EventID || got.Seq != want.Seq || cmp.Or(got.OwnerState, got.State) != want.State || !bytes.Equal(got.Envelope, want.Envelope) {
			t.Fatalf("nobody signed %+v", got)
		}
	})
}

func FuzzAChainSaysOnlyWhatWasSigned(f *testing.F) {
	keys, _, _, want := signedEvent(f)
	f.Add([]byte(spec.MustEncode(want)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var got spec.ChainPage
		if json.Unmarshal(data, &got) != nil || got.Verify(keys, want.Head.Room) != nil {
			return
		}
		for _, entry := range got.Entries {
			signed := want.Entries[0]
			if got.Head != want.Head || entry.Seq != 1 || entry.EnvelopeHash != signed.EnvelopeHash || entry.Payload != nil && !bytes.Equal(entry.Payload, signed.Payload) {
				t.Fatalf("nobody signed %+v", got)
			}
		}
	})
}

func FuzzACheckpointSaysOnlyWhatWasSigned(f *testing.F) {
	keys, sign := rotated(spec.AuditKey)
	want := tlog.Tree{N: 7, Hash: tlog.RecordHash([]byte("root"))}
	body := fmt.Sprintf("a.test\n%d\n%s\n", want.N, want.Hash)
	signed, err := spec.SignNote(body, "a.test", keys, sign)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(signed, body)
	f.Fuzz(func(t *testing.T, text, body string) {
		if got, err := spec.OpenCheckpoint(text, "a.test", keys); err == nil && got != want || err != nil && text == signed {
			t.Fatalf("it is read as %v, %v", got, err)
		}
		// A witness also reads what a faulty server signs.
		if text, err := spec.SignNote(body, "a.test", keys, sign); err == nil {
			if got, err := spec.OpenCheckpoint(text, "a.test", keys); err == nil && got.N < 0 {
				t.Fatalf("the log has %d entries", got.N)
			}
		}
	})
}
