package tokens

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"math/big"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

// A device's proofs all have the same header, and reading it costs as much as checking
// the signature. So the keys of the latest headers are kept.
const rememberedHeaders = 256

const scalarBytes = 32

// proofKey is the key in a proof's header.
type proofKey struct {
	public     *ecdsa.PublicKey
	thumbprint string
}

func invalidProof(cause string) error {
	return spec.Errorf(spec.InvalidProof, "the DPoP proof %s", cause)
}

var errNotJWS = invalidProof("is not an ES256 JWS with a public key in its header")

// openJWS returns the payload of a compact JWS that the key in its header has signed, and that key's thumbprint.
func (s *Service) openJWS(jws string) (payload []byte, thumbprint string, err error) {
	parts := strings.Split(jws, ".")
	if len(parts) != 3 {
		return nil, "", errNotJWS
	}
	payload, payloadErr := base64.RawURLEncoding.DecodeString(parts[1])
	signature, signatureErr := base64.RawURLEncoding.DecodeString(parts[2])
	if payloadErr != nil || signatureErr != nil || len(signature) != 2*scalarBytes {
		return nil, "", errNotJWS
	}
	key, known := s.headers.Get(parts[0])
	if !known {
		if key, err = readHeader(parts[0]); err != nil {
			return nil, "", err
		}
		s.headers.Add(parts[0], key)
	}
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	if !ecdsa.Verify(key.public, digest[:], new(big.Int).SetBytes(signature[:scalarBytes]), new(big.Int).SetBytes(signature[scalarBytes:])) {
		return nil, "", invalidProof("has a wrong signature")
	}
	return payload, key.thumbprint, nil
}

func readHeader(encoded string) (proofKey, error) {
	var header struct {
		Algorithm jose.SignatureAlgorithm `json:"alg"`
		Type      string                  `json:"typ"`
		Key       jose.JSONWebKey         `json:"jwk"`
		Critical  jsontext.Value          `json:"crit"` // No extension is understood.
	}
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(text, &header) != nil || header.Algorithm != jose.ES256 || header.Critical != nil {
		return proofKey{}, errNotJWS
	}
	public, ok := header.Key.Key.(*ecdsa.PublicKey)
	if header.Type != "dpop+jwt" || !ok || public.Curve != elliptic.P256() {
		return proofKey{}, invalidProof("needs typ dpop+jwt and a public key on P-256 as its jwk")
	}
	thumbprint, err := header.Key.Thumbprint(crypto.SHA256)
	if err != nil {
		return proofKey{}, invalidProof("has an unusable key")
	}
	return proofKey{public, base64.RawURLEncoding.EncodeToString(thumbprint)}, nil
}
