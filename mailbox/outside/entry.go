package outside

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/tls"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"parley/spec"
)

// The rules of an entry, as pure functions.

const (
	minRSABits    = 2048
	wellKnownCard = "/.well-known/agent-card.json"
)

// complete checks a change to an entry, and fills in the defaults.
func complete(change spec.OutsideChange, old entry, now time.Time) (_ spec.OutsideChange, err error) {
	if origin, err := originOf("card_url", change.CardURL); err != nil {
		return change, err
	} else if strings.EqualFold(origin, change.CardURL) || strings.HasSuffix(change.CardURL, "/") {
		change.CardURL = strings.TrimSuffix(change.CardURL, "/") + wellKnownCard
	}
	if change.Endpoint, err = originOf("endpoint", cmp.Or(change.Endpoint, change.CardURL)); err != nil {
		return change, err
	}
	for i, address := range change.FileOrigins {
		if change.FileOrigins[i], err = originOf("a file origin", address); err != nil {
			return change, err
		}
	}
	for i, key := range change.Keys {
		if change.Keys[i], err = pin(key.JWK); err != nil {
			return change, err
		}
	}
	if !change.ReviewBy.IsZero() && !change.ReviewBy.After(now) {
		return change, spec.Errorf(spec.InvalidRequest, "review_by has passed; give a date in the future")
	}
	if change.Credential == nil {
		if old.credential.Secret != "" && old.Endpoint != change.Endpoint {
			return change, spec.Errorf(spec.InvalidRequest, "the credential was given for %s; give one for the new endpoint, or the scheme none", old.Endpoint)
		}
		change.Credential = new(cmp.Or(old.credential, spec.OutsideCredential{Scheme: spec.OutsideAnonymous}))
	}
	line := func(field, text string) error { return spec.CheckLine(field, text, spec.MaxTopicRunes) }
	return change, cmp.Or(checkCredential(*change.Credential), line("audience", change.Audience), line("description", change.Description),
		line("owner", change.Owner), line("contact", change.Contact), line("rollover", change.Rollover))
}

// originOf refuses early what the gateway would refuse at each call.
func originOf(field, address string) (string, error) {
	u, err := url.Parse(address)
	if err == nil && u.Hostname() != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http" && spec.IsLoopback(u.Hostname())) {
		return u.Scheme + "://" + strings.ToLower(u.Host), nil
	}
	return "", spec.Errorf(spec.InvalidRequest, "%s must be an https URL with no user name", field)
}

// pin reads a public key, and settles the one algorithm that goes with it.
func pin(text string) (spec.CardKey, error) {
	var key jose.JSONWebKey
	if key.UnmarshalJSON([]byte(text)) != nil || !key.IsPublic() {
		return spec.CardKey{}, spec.Errorf(spec.InvalidRequest, "a card's key must be a public JWK, with no private part")
	}
	var algorithm string
	switch public := key.Key.(type) {
	case *ecdsa.PublicKey:
		algorithm = map[int]string{256: "ES256", 384: "ES384", 521: "ES512"}[public.Params().BitSize]
	case ed25519.PublicKey:
		algorithm = "EdDSA"
	case *rsa.PublicKey:
		if public.N.BitLen() >= minRSABits {
			algorithm = map[string]string{"": "RS256", "RS256": "RS256", "RS384": "RS384", "RS512": "RS512"}[key.Algorithm]
		}
	}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	if err != nil || algorithm == "" || key.Algorithm != "" && key.Algorithm != algorithm {
		return spec.CardKey{}, spec.Errorf(spec.InvalidRequest, "a card's key is for ES256, ES384, ES512, EdDSA, or RS256 to RS512 with at least %d bits", minRSABits)
	}
	return spec.CardKey{JWK: text, Thumbprint: spec.Hash(thumbprint).String(), Algorithm: algorithm}, nil
}

func checkCredential(c spec.OutsideCredential) error {
	switch oauth := c.Scheme == spec.OutsideOAuth; {
	case (c.Scheme == spec.OutsideAnonymous) != (c.Secret == ""):
		return spec.Errorf(spec.InvalidRequest, "every scheme but none needs a secret, and none takes no secret")
	case oauth != (c.ClientID != "") || oauth != (c.TokenURL != ""):
		return spec.Errorf(spec.InvalidRequest, "oauth needs a client_id and a token_url, which no other scheme takes")
	case oauth:
		_, err := originOf("token_url", c.TokenURL)
		return err
	case c.Scheme == spec.OutsideMTLS:
		if _, err := tls.X509KeyPair([]byte(c.Secret), []byte(c.Secret)); err != nil {
			return spec.Errorf(spec.InvalidRequest, "mtls needs a certificate and its key, together as PEM: %v", err)
		}
		return nil
	}
	return spec.CheckLine("the secret", c.Secret, len(c.Secret))
}
