package sytest_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

func TestProofMustBeForExactlyThisRequest(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		token := owner.Tokens.AccessToken
		present := func(proof string) wireAnswer { return owner.present(http.MethodGet, "/v1/me", token, proof, nil) }
		claims := func() wireProof { return owner.claims(http.MethodGet, "/v1/me", token) }
		changed := func(change func(*wireProof)) string {
			c := claims()
			change(&c)
			return owner.sign(c)
		}
		p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
		require.NoError(t, err)
		own, public := jose.SigningKey{Algorithm: jose.ES256, Key: owner.key}, owner.key.Public()
		unsigned := base64.RawURLEncoding.EncodeToString(spec.MustEncode(map[string]string{"typ": "dpop+jwt", "alg": "none"})) +
			"." + strings.Split(owner.sign(claims()), ".")[1] + "."

		for _, wrong := range []struct{ cause, proof string }{
			{"missing", ""},
			{"another method", changed(func(c *wireProof) { c.Method = http.MethodPut })},
			{"or URL", changed(func(c *wireProof) { c.URL += "/harnesses" })},
			{"or URL", changed(func(c *wireProof) { c.URL = "https://chat.example.com/v1/me" })},
			{"another access token", changed(func(c *wireProof) { c.Token = "" })},
			{"another access token", owner.sign(owner.claims(http.MethodGet, "/v1/me", owner.Tokens.RefreshToken))},
			{"too old", changed(func(c *wireProof) { c.IssuedAt -= int64(spec.ProofMaxAge.Seconds()) + 2 })},
			{"from the future", changed(func(c *wireProof) { c.IssuedAt += 600 })},
			{"jti", changed(func(c *wireProof) { c.JTI = "1" })},
			{"ES256", unsigned},
			{"ES256", signProofWith(t, jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, "dpop+jwt", public, claims())},
			{"ES256", signProofWith(t, jose.SigningKey{Algorithm: jose.ES384, Key: p384}, "dpop+jwt", p384.Public(), claims())},
			{"public key", signProofWith(t, own, "dpop+jwt", owner.key, claims())},
			{"typ", signProofWith(t, own, "JWT", public, claims())},
			{"wrong signature", signProofWith(t, jose.SigningKey{Algorithm: jose.ES256, Key: newWireDevice(t, owner.server).key}, "dpop+jwt", public, claims())},
		} {
			present(wrong.proof).refused(spec.InvalidProof, wrong.cause)
		}
		present(changed(func(c *wireProof) { c.IssuedAt += 20 })).ok()
		present(changed(func(c *wireProof) { c.IssuedAt -= 20 })).ok()

		used, unused := owner.sign(claims()), owner.sign(claims())
		present(used).ok()
		present(used).refused(spec.InvalidProof, "already used")
		owner.server.Kill()
		owner.server.MustRestart(t)
		present(used).refused(spec.InvalidProof, "already used")
		present(unused).ok()
	})
}

func TestStolenTokensAreWorthless(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		s, tokens := owner.server, owner.Tokens
		for _, thief := range []*wireDevice{newWireDevice(t, s), owner.anotherDevice()} {
			thief.Tokens = tokens
			thief.get("/v1/me").refused(spec.InvalidProof, "not by the key")
			thief.refresh(tokens.RefreshToken).refused(spec.InvalidProof, "not by the key")
		}
		proof := func(token string) string { return owner.sign(owner.claims(http.MethodGet, "/v1/me", token)) }
		bearer := http.Header{"Authorization": {"Bearer " + tokens.AccessToken}}
		wireSend(t, http.MethodGet, s.URL+"/v1/me", bearer, nil).refused(spec.Unauthenticated, "bearer")
		bearer.Set("DPoP", proof(tokens.AccessToken))
		wireSend(t, http.MethodGet, s.URL+"/v1/me", bearer, nil).refused(spec.Unauthenticated, "bearer")
		owner.present(http.MethodGet, "/v1/me", tokens.RefreshToken, proof(tokens.RefreshToken), nil).refused(spec.Unauthenticated, "did not issue")
		owner.refresh(tokens.AccessToken).refused(spec.Unauthenticated, "unknown")

		abroad := *owner.wireDevice
		abroad.server = rig.MustStart(t, rig.Options{Serve: true})
		abroad.get("/v1/me").refused(spec.Unauthenticated, "did not issue")
		abroad.refresh(tokens.RefreshToken).refused(spec.Unauthenticated, "unknown")

		owner.get("/v1/me").ok()
		owner.refresh(tokens.RefreshToken).ok()
	})
}

func TestRefreshRotatesAndSurvivesALostReply(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		first := owner.Tokens.RefreshToken
		owner.refresh(first).ok() // This reply is lost.
		second := wireValue[spec.Tokens](owner.refresh(first))
		owner.Tokens = wireValue[spec.Tokens](owner.refresh(second.RefreshToken))
		owner.server.MustRestart(t)
		owner.refresh(first).refused(spec.Unauthenticated, "already replaced")
		owner.get("/v1/me").ok()
		owner.refresh(owner.Tokens.RefreshToken).ok()
	})
}

// startNodeScript runs a script of the node folder until the test ends.
func startNodeScript(t *testing.T, args ...string) (stdin io.Writer, nextLine func() string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = "node", &stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The context's end has killed it.
	lines := bufio.NewScanner(stdout)
	return stdin, func() string {
		t.Helper()
		if !lines.Scan() {
			t.Fatalf("node %s ended (%v); 'make test' installs what it needs:\n%s", args[0], cmd.Wait(), &stderr)
		}
		return lines.Text()
	}
}

func TestAnIndependentDPoPClientEnrols(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		stdin, nextLine := startNodeScript(t, "prove.js")
		thumbprint := nextLine()
		call := func(method, path, nonce, token string, body any) wireAnswer {
			fmt.Fprintf(stdin, "%s\n", spec.MustEncode(map[string]string{"htm": method, "htu": owner.server.URL + path, "nonce": nonce, "token": token}))
			return owner.present(method, path, token, nextLine(), body)
		}
		enrolment := wireValue[spec.Enrolment](call(http.MethodPost, spec.StartEnrolment.Path, "", "", wireEnrolment))
		enrolled := wireValue[spec.Enrolled](call(http.MethodPost, "/v1/enrolments/"+enrolment.ID+"/complete",
			spec.TransactionHash(enrolment.Transaction).String(), "", map[string]string{"code": owner.approve(enrolment.ApprovalURL)}))
		tokens := wireValue[spec.Tokens](call(http.MethodPost, spec.RefreshTokens.Path, "", "", spec.Refresh{RefreshToken: enrolled.Tokens.RefreshToken}))
		if self := wireValue[spec.Self](call(http.MethodGet, "/v1/me", "", tokens.AccessToken, nil)); self.Harness.Thumbprint != thumbprint {
			t.Errorf("the server knows the key as %s, and the client as %s", self.Harness.Thumbprint, thumbprint)
		}
		call(http.MethodGet, "/v1/me", "", owner.Tokens.AccessToken, nil).refused(spec.InvalidProof, "not by the key")
	})
}
