package keys

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"

	"parley/spec"
)

// Room is a room's key. It wraps the secret of each of the room's payloads.
type Room struct {
	secret   []byte
	wrapping *Wrapper
}

// NewRoom returns a fresh key for room, wrapped for storage.
func (d *Domain) NewRoom(room spec.RoomID) (wrapped []byte) {
	return wrap(d.wrapping, randomKey(), []byte(room))
}

// Room unwraps the stored key of room.
func (d *Domain) Room(room spec.RoomID, wrapped []byte) (*Room, error) {
	secret, err := d.wrapping.Open(nil, nil, wrapped, []byte(room))
	if err != nil {
		return nil, fmt.Errorf("unwrap the key of %s: %w", room, err)
	}
	return &Room{secret: secret, wrapping: d.wrapperOf(expand(secret, "parley/room-wrapping/v1"))}, nil
}

// Tag returns a value that only a holder of the room's key can compute from text.
func (r *Room) Tag(purpose, text string) []byte {
	mac := hmac.New(sha256.New, expand(r.secret, "parley/room-tag/v1/"+purpose))
	mac.Write([]byte(text))
	return mac.Sum(nil)[:16]
}

// Sealed is a payload at rest. Erasing Secret erases the payload and its salt.
type Sealed struct {
	Secret     []byte
	Ciphertext []byte
}

// A payload's key encrypts once, so its nonce can be fixed.
var payloadNonce [12]byte

// Seal encrypts a payload under a secret of its own.
func (r *Room) Seal(payload []byte) (sealed Sealed, salt []byte, digest spec.Hash) {
	return r.SealSalted(payload, nil)
}

// SealSalted is [Room.Seal] for a payload whose sender or owner may have chosen its salt.
func (r *Room) SealSalted(payload, chosen []byte) (sealed Sealed, salt []byte, digest spec.Hash) {
	secret := append(randomKey(), chosen...)
	aead, salt := payloadKeys(secret)
	digest = spec.Digest(salt, payload)
	return Sealed{
		Secret:     r.wrapping.Wrap(secret, nil),
		Ciphertext: aead.Seal(nil, payloadNonce[:], payload, digest[:]), //nolint:gosec // See payloadNonce.
	}, salt, digest
}

// Open decrypts the payload of the envelope that has digest. It fails for any other.
func (r *Room) Open(sealed Sealed, digest spec.Hash) (payload, salt []byte, err error) {
	secret, err := r.wrapping.Unwrap(sealed.Secret, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("unwrap a payload's secret: %w", err)
	}
	aead, salt := payloadKeys(secret)
	if payload, err = aead.Open(nil, payloadNonce[:], sealed.Ciphertext, digest[:]); err != nil {
		return nil, nil, fmt.Errorf("decrypt a payload: %w", err)
	}
	return payload, salt, nil
}

// payloadKeys is one hash, which is enough for a secret that is random and used
// for nothing else. HKDF would be a sixth of the cost of reading history.
func payloadKeys(secret []byte) (aead cipher.AEAD, salt []byte) {
	material := sha512.Sum512(append([]byte("parley/payload-keys/v1\n"), secret...))
	if salt = secret[keyBytes:]; len(salt) == 0 {
		salt = material[keyBytes:]
	}
	return must(cipher.NewGCM(must(aes.NewCipher(material[:keyBytes])))), salt
}
