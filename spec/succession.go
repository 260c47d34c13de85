package spec

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An endorsement proves nothing against a thief of the founding key, who can endorse a key of
// their own. So each key also names the next, and a verifier keeps the line that it has seen.
// From then on only the newest key can add to it, and a retired one speaks only for its time.

// RotationGrace is how long after a rotation the old key may still sign, on a replica that has yet to hear of it.
const RotationGrace = time.Minute

// ErrUnknownKey is for a signature by a later key than any in a [Succession].
var ErrUnknownKey = errors.New("it is signed by a key that no known key has named as its successor")

// Successor is a key that took the place of the last of its purpose.
type Successor struct {
	PublicKey
	Generation int    `json:"generation" doc:"From 1. The founding key is 0."`
	SinceMS    int64  `json:"since"`
	Signature  []byte `json:"signature" doc:"By the key before it."`
}

// Preimage returns the exact bytes that the key before it signs.
func (s Successor) Preimage() []byte {
	return fmt.Appendf(nil, "parley/key-succession/v1\n%s\n%d\n%d\n%x\n", s.Purpose, s.Generation, s.SinceMS, s.Key)
}

// Succession is every key that has followed a domain's founding ones, each purpose's in order.
type Succession []Successor

// Of returns the keys of one purpose, so that generation n is at n-1.
func (s Succession) Of(purpose KeyPurpose) Succession {
	return slices.DeleteFunc(slices.Clone(s), func(key Successor) bool { return key.Purpose != purpose })
}

// Extend returns the succession with what is new in listed. That must agree with it, and lead on from it.
func (s Succession) Extend(founding Keyring, listed Succession) (Succession, error) {
	s = slices.Clip(s)
	for _, first := range founding {
		line := append(Succession{{PublicKey: first}}, s.Of(first.Purpose)...)
		for _, next := range listed.Of(first.Purpose) {
			switch last := line[len(line)-1]; {
			case next.Generation > 0 && next.Generation < len(line) && bytes.Equal(next.Key, line[next.Generation].Key):
			case next.Generation == len(line) && SignedByAny([][]byte{last.Key}, next.Preimage(), [][]byte{next.Signature}):
				s, line = append(s, next), append(line, next)
			default:
				return nil, fmt.Errorf("generation %d of the %s key does not follow from those that are known", next.Generation, next.Purpose)
			}
		}
	}
	return s, nil
}

// InForce checks that a signature, which [Keyring.Verify] has taken, is by a key of the succession that was not retired by some time.
func (s Succession) InForce(purpose KeyPurpose, signature []byte, at time.Time) error {
	line, generation := s.Of(purpose), 0
	if len(signature) == ed25519.SignatureSize+endorsementBytes {
		key, rest := signature[ed25519.SignatureSize:][:ed25519.PublicKeySize], signature[ed25519.SignatureSize+ed25519.PublicKeySize:]
		if generation = int(binary.BigEndian.Uint16(rest)); generation > len(line) {
			return ErrUnknownKey
		} else if generation == 0 || !bytes.Equal(key, line[generation-1].Key) {
			return fmt.Errorf("it is signed by a %s key that the domain never had", purpose)
		}
	}
	if generation < len(line) && at.After(TimeOf(line[generation].SinceMS).Add(RotationGrace)) {
		return fmt.Errorf("it is signed by a %s key that was retired on %s", purpose, TimeOf(line[generation].SinceMS).Format(time.RFC3339))
	}
	return nil
}

// Newest checks that such a signature is by the last key of its purpose.
func (s Succession) Newest(purpose KeyPurpose, signature []byte) error {
	return s.InForce(purpose, signature, time.Unix(1<<60, 0))
}

// Fingerprints returns each that a domain's exports have had, the present one last. That of the
// founding keys stands first in all of them; what follows it names a later export key.
func (s Succession) Fingerprints(founding Keyring) []string {
	all := []string{founding.EvidenceFingerprint()}
	for _, key := range s.Of(ExportKey) {
		all = append(all, all[0]+"-"+Keyring{key.PublicKey}.EvidenceFingerprint())
	}
	return all
}

// Fingerprint is the last of [Succession.Fingerprints].
func (s Succession) Fingerprint(founding Keyring) string {
	all := s.Fingerprints(founding)
	return all[len(all)-1]
}
