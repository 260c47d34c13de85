package tokens

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	lru "github.com/hashicorp/golang-lru/v2"

	"parley/spec"
)

func TestARememberedHeaderSparesNoCheck(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	sign := func(payload string, options *jose.SignerOptions) []string {
		options.EmbedJWK = true
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, options.WithType("dpop+jwt"))
		if err != nil {
			t.Fatal(err)
		}
		signed, err := signer.Sign([]byte(payload))
		if err != nil {
			t.Fatal(err)
		}
		text, _ := signed.CompactSerialize()
		return strings.Split(text, ".")
	}
	headers, _ := lru.New[string, proofKey](rememberedHeaders)
	s, first, second := &Service{headers: headers}, sign("first", &jose.SignerOptions{}), sign("second", &jose.SignerOptions{})
	for want, parts := range map[string][]string{"first": first, "second": second} {
		if payload, _, err := s.openJWS(strings.Join(parts, ".")); err != nil || string(payload) != want || headers.Len() != 1 {
			t.Fatalf("got %q and %v, with %d headers remembered", payload, err, headers.Len())
		}
	}
	for name, parts := range map[string][]string{
		"another payload":     {first[0], second[1], first[2]},
		"a short signature":   {first[0], first[1], first[2][4:]},
		"a zero signature":    {first[0], first[1], strings.Repeat("A", len(first[2]))},
		"no signature":        first[:2],
		"a fourth part":       {first[0], first[1], first[2], ""},
		"a critical addition": sign("first", new(jose.SignerOptions).WithHeader("exp", 1).WithCritical("exp")),
	} {
		if _, _, err := s.openJWS(strings.Join(parts, ".")); spec.CodeOf(err) != spec.InvalidProof {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
