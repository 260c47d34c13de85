package spec

import (
	"crypto"
	"crypto/ecdsa"

	"github.com/go-jose/go-jose/v4"
)

// Thumbprint returns the name of a harness's or a workload's key, by RFC 7638.
func Thumbprint(key *ecdsa.PublicKey) (string, error) {
	digest, err := (&jose.JSONWebKey{Key: key}).Thumbprint(crypto.SHA256)
	if err != nil {
		return "", err
	}
	return Hash(digest).String(), nil
}
