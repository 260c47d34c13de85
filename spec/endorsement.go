package spec

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/mod/sumdb/note"
)

// A domain's founding keys are what clients, partners and witnesses pin, and they never change.
// After a rotation, the founding key of a purpose only endorses the key that signs. Each
// signature carries that endorsement, so it verifies for one who has not heard of the rotation.
// Whether its key was still in force is for [Succession] to say.

// endorsementBytes is a public key, its generation, and the founding key's signature.
const endorsementBytes = ed25519.PublicKeySize + 2 + ed25519.SignatureSize

// Signer returns a signature that [Keyring.Verify] takes.
type Signer func(message []byte) []byte

// SignerOf returns the signer of a founding key.
func SignerOf(key ed25519.PrivateKey) Signer {
	return func(message []byte) []byte { return ed25519.Sign(key, message) }
}

// Endorse returns the signer of a later key.
func Endorse(founding ed25519.PrivateKey, purpose KeyPurpose, generation uint16, key ed25519.PrivateKey) Signer {
	endorsement := binary.BigEndian.AppendUint16(key.Public().(ed25519.PublicKey), generation)
	endorsement = append(endorsement, ed25519.Sign(founding, endorsementPreimage(purpose, endorsement))...)
	return func(message []byte) []byte { return append(ed25519.Sign(key, message), endorsement...) }
}

func endorsementPreimage(purpose KeyPurpose, endorsement []byte) []byte {
	key, rest := endorsement[:ed25519.PublicKeySize], endorsement[ed25519.PublicKeySize:]
	return fmt.Appendf(nil, "parley/key-endorsement/v1\n%s\n%d\n%x\n", purpose, binary.BigEndian.Uint16(rest), key)
}

// lastEndorsed spares a run of signatures by one key their second verification.
var lastEndorsed atomic.Pointer[string]

// signing returns the key that stands for this one under an endorsement, which may be empty, or nil.
func (p PublicKey) signing(endorsement []byte) ed25519.PublicKey {
	switch {
	case len(p.Key) != ed25519.PublicKeySize:
		return nil
	case len(endorsement) == 0:
		return p.Key
	case len(endorsement) != endorsementBytes:
		return nil
	}
	claim := string(p.Purpose) + string(p.Key) + string(endorsement)
	if last := lastEndorsed.Load(); last == nil || *last != claim {
		if !ed25519.Verify(p.Key, endorsementPreimage(p.Purpose, endorsement), endorsement[endorsementBytes-ed25519.SignatureSize:]) {
			return nil
		}
		lastEndorsed.Store(&claim)
	}
	return endorsement[:ed25519.PublicKeySize]
}

// Verify reports whether a key with the given purpose, or one that it endorses, signed message.
func (k Keyring) Verify(purpose KeyPurpose, message, signature []byte) bool {
	return len(signature) >= ed25519.SignatureSize && slices.ContainsFunc(k, func(pinned PublicKey) bool {
		if pinned.Purpose != purpose {
			return false
		}
		key := pinned.signing(signature[ed25519.SignatureSize:])
		return key != nil && ed25519.Verify(key, message, signature[:ed25519.SignatureSize])
	})
}

// In a signed note the endorsement has a line of its own, so the note stays one that any log tool reads.
const endorsementLine, keyHashBytes = "/endorsement", 4

// SignNote returns text as a note that is signed with a domain's audit key.
func SignNote(text, domain string, keys Keyring, sign Signer) (string, error) {
	signed := sign([]byte(text))
	signature, endorsement := signed[:ed25519.SignatureSize], signed[ed25519.SignatureSize:]
	verifiers := auditVerifiers(domain, keys, endorsement)
	if len(verifiers) != 1 {
		return "", errors.New("the signer is not the domain's audit key")
	}
	hash := verifiers[0].KeyHash()
	line := func(name string, data []byte) note.Signature {
		return note.Signature{Name: name, Hash: hash, Base64: base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint32(nil, hash), data...))}
	}
	lines := []note.Signature{line(domain, signature)}
	if len(endorsement) > 0 {
		lines = append(lines, line(domain+endorsementLine, endorsement))
	}
	whole, err := note.Sign(&note.Note{Text: text, Sigs: lines})
	return string(whole), err
}

type auditVerifier struct {
	note.Verifier
	encoded string
}

func auditVerifiers(domain string, keys Keyring, endorsement []byte) (verifiers []auditVerifier) {
	for _, pinned := range keys {
		if pinned.Purpose == AuditKey {
			encoded, _ := note.NewEd25519VerifierKey(domain, pinned.signing(endorsement)) // NewVerifier refuses the "" of a failure.
			if verifier, err := note.NewVerifier(encoded); err == nil {
				verifiers = append(verifiers, auditVerifier{verifier, encoded})
			}
		}
	}
	return verifiers
}

// OpenNote returns a checkpoint's note and the verifier key that opens it, if a domain's audit key signed it.
func OpenNote(text, domain string, keys Keyring) (opened *note.Note, verifierKey string, err error) {
	err = errors.New("it names no key of the domain")
	for _, verifier := range auditVerifiers(domain, keys, noteEndorsement(text, domain)) {
		if opened, err = note.Open([]byte(text), note.VerifierList(verifier)); err == nil {
			return opened, verifier.encoded, nil
		}
	}
	return nil, "", fmt.Errorf("the checkpoint is not signed with the audit key of %s: %w", domain, err)
}

func noteEndorsement(text, domain string) (endorsement []byte) {
	_, err := note.Open([]byte(text), nil)
	if unverified := new(note.UnverifiedNoteError); errors.As(err, &unverified) {
		for _, line := range unverified.Note.UnverifiedSigs {
			if data, _ := base64.StdEncoding.DecodeString(line.Base64); line.Name == domain+endorsementLine { // Open has checked its form.
				endorsement = data[keyHashBytes:]
			}
		}
	}
	return endorsement
}

// NoteSigner returns what stands for a note's signature in [Succession.InForce].
func NoteSigner(text, domain string) []byte {
	return append(make([]byte, ed25519.SignatureSize), noteEndorsement(text, domain)...)
}
