package rig

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/pem"
	"testing"

	"parley/spec"
)

// MustFoundingKey derives one of a domain's first signing keys from its key file, as a thief of that could.
func MustFoundingKey(t testing.TB, file []byte, purpose spec.KeyPurpose) ed25519.PrivateKey {
	t.Helper()
	block, _ := pem.Decode(file)
	seed, err := hkdf.Expand(sha256.New, block.Bytes, "parley/signer/v1/"+string(purpose), ed25519.SeedSize)
	must(t, err)
	return ed25519.NewKeyFromSeed(seed)
}
