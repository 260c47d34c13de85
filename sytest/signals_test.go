package sytest_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

const caepEvent, riscEvent = "https://schemas.openid.net/secevent/caep/event-type/", "https://schemas.openid.net/secevent/risc/event-type/"

type claimSet = map[string]any

// transmitter plays the provider's transmitter of security events.
type transmitter struct {
	t         *testing.T
	url, kind string
	key       *ecdsa.PrivateKey
}

func startTransmitter(t *testing.T) transmitter {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(spec.MustEncode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), KeyID: "one"}}}))
	}))
	t.Cleanup(keys.Close)
	return transmitter{t, keys.URL, "secevent+jwt", key}
}

func (x transmitter) config() string {
	return fmt.Sprintf("[signals]\nissuer = %[1]q\njwks_url = %[1]q\naudience = 'parley'\n", x.url)
}

func (x transmitter) sign(event string, subject claimSet, changes ...claimSet) string {
	claims := claimSet{"iss": x.url, "aud": "parley", "jti": rand.Text(), "iat": time.Now().Unix(), "sub_id": subject, "events": claimSet{event: claimSet{}}}
	for _, change := range changes {
		maps.Copy(claims, change)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: x.key, KeyID: "one"}}, new(jose.SignerOptions).WithType(jose.ContentType(x.kind)))
	require.NoError(x.t, err)
	signed, err := signer.Sign(spec.MustEncode(claims))
	require.NoError(x.t, err)
	token, err := signed.CompactSerialize()
	require.NoError(x.t, err)
	return token
}

// push expects a token to be accepted, or refused with an error code.
func (x transmitter) push(s *rig.Server, token, refusal string) {
	x.t.Helper()
	request, err := http.NewRequestWithContext(x.t.Context(), http.MethodPost, s.URL+spec.SignalsPath, strings.NewReader(token))
	require.NoError(x.t, err)
	request.Header.Set("Content-Type", "application/secevent+jwt")
	if response := rig.MustDo(x.t, http.DefaultClient, request); refusal == "" {
		require.Equal(x.t, http.StatusAccepted, response.Status, "%s", response.Body)
	} else {
		require.Equal(x.t, http.StatusBadRequest, response.Status)
		require.Contains(x.t, response.Body, refusal)
	}
}

func checkSignals(t *testing.T, x transmitter, owner wirePerson, issuer string, hire func(name, domain string) employee) {
	s, e := owner.server, hire("sid", "open.example")
	sid := e.join(t, s)
	bySubject, byEmail := claimSet{"format": "iss_sub", "iss": issuer, "sub": e.Subject}, claimSet{"format": "email", "email": "SID@open.example"}
	const revoked = caepEvent + "session-revoked"

	forger, idToken := x, x
	forger.key, idToken.kind = startTransmitter(t).key, "JWT"
	for token, refusal := range map[string]string{
		"not a token": "invalid_request", forger.sign(revoked, bySubject): "invalid_key", idToken.sign(revoked, bySubject): "typ",
		x.sign(revoked, bySubject, claimSet{"iss": "https://other.example"}):             "invalid_issuer",
		x.sign(revoked, bySubject, claimSet{"aud": []string{"other"}}):                   "invalid_audience",
		x.sign(revoked, bySubject, claimSet{"iat": time.Now().AddDate(0, 0, -8).Unix()}): "7 days",
		// These are taken, and change nothing.
		x.sign(revoked, bySubject, claimSet{"iat": time.Now().Add(-time.Hour).Unix()}):                   "",
		x.sign(revoked, claimSet{"format": "iss_sub", "iss": "https://other.example", "sub": e.Subject}): "",
		x.sign(caepEvent+"token-claims-change", bySubject):                                               "",
	} {
		x.push(s, token, refusal)
		sid.get("/v1/me").ok()
	}

	token := x.sign(revoked, claimSet{"format": "complex", "user": bySubject})
	x.push(s, token, "")
	sid.isRevoked()
	sid = e.enrol(t, s, sid.passkey)
	s.MustRestart(t)
	x.push(s, token, "")
	sid.get("/v1/me").ok()

	asOktaSends := claimSet{"subject": claimSet{"user": claimSet{"format": "iss_sub", "iss": x.url, "sub": e.Subject}}, "event_timestamp": time.Now().UnixMilli()}
	x.push(s, x.sign("", nil, claimSet{"events": claimSet{revoked: asOktaSends}}), "")
	sid.isRevoked()
	sid = e.enrol(t, s, sid.passkey)

	x.push(s, x.sign("", nil, claimSet{"events": claimSet{riscEvent + "credential-compromise": claimSet{"subject": byEmail}}}), "")
	sid.isRevoked()
	sid = e.enrol(t, s, sid.passkey)
	x.push(s, x.sign(riscEvent+"account-purged", bySubject), "")
	sid.isRevoked()
	require.False(t, e.vouch(t, s, "#ticket").HasAccount)
}
