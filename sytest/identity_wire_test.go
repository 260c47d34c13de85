package sytest_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

// The identity tests speak the wire protocol themselves, since the SDK would
// never send most of what they need to have refused.

// wireAnswer is a response to a hand-made request.
type wireAnswer struct {
	t      *testing.T
	status int
	body   []byte
}

func wireSend(t *testing.T, method, target string, header http.Header, body any) wireAnswer {
	t.Helper()
	var payload []byte
	if body != nil {
		payload = spec.MustEncode(body)
	}
	request := rig.NewRequest(t, nil, method, target, string(payload))
	maps.Copy(request.Header, header)
	response := rig.MustDo(t, http.DefaultClient, request)
	return wireAnswer{t, response.Status, []byte(response.Body)}
}

func (a wireAnswer) ok() {
	a.t.Helper()
	if a.status != http.StatusOK {
		a.t.Fatalf("refused with %d: %s", a.status, a.body)
	}
}

// refused checks the refusal's code, and that its message names the cause.
func (a wireAnswer) refused(code spec.Code, cause string) spec.Error {
	a.t.Helper()
	var refusal spec.Error
	if a.status == http.StatusOK || json.Unmarshal(a.body, &refusal) != nil {
		a.t.Fatalf("got %d %s, want %s", a.status, a.body, code)
	}
	wireRefused(a.t, &refusal, code, cause)
	return refusal
}

func wireRefused(t *testing.T, err error, code spec.Code, cause string) {
	t.Helper()
	if spec.CodeOf(err) != code || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %q (%v), want %s about %q", spec.CodeOf(err), err, code, cause)
	}
}

func wireValue[T any](a wireAnswer) (value T) {
	a.t.Helper()
	a.ok()
	require.NoError(a.t, json.Unmarshal(a.body, &value))
	return value
}

func wirePublic[In, Out any](t *testing.T, s *rig.Server, endpoint spec.Endpoint[spec.WithBody[In], Out], in In) wireAnswer {
	t.Helper()
	return wireSend(t, endpoint.Method, s.URL+endpoint.Path, http.Header{}, in)
}

func fragmentOf(link string) string {
	_, fragment, _ := strings.Cut(link, "#")
	return fragment
}

// wireProof is what a DPoP proof says.
type wireProof struct {
	JTI      string `json:"jti"`
	Method   string `json:"htm"`
	URL      string `json:"htu"`
	IssuedAt int64  `json:"iat"`
	Token    string `json:"ath,omitzero"`
	Nonce    string `json:"nonce,omitzero"`
}

// wireDevice is a harness.
type wireDevice struct {
	t      *testing.T
	server *rig.Server
	key    *ecdsa.PrivateKey
	spec.Enrolled
}

func newWireDevice(t *testing.T, s *rig.Server) *wireDevice {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return &wireDevice{t: t, server: s, key: key}
}

func (d *wireDevice) claims(method, path, token string) wireProof {
	path, _, _ = strings.Cut(path, "?")
	claims := wireProof{JTI: rand.Text(), Method: method, URL: d.server.URL + path, IssuedAt: time.Now().Unix()}
	if token != "" {
		claims.Token = spec.Hash(sha256.Sum256([]byte(token))).String()
	}
	return claims
}

func (d *wireDevice) sign(claims wireProof) string {
	return signProofWith(d.t, jose.SigningKey{Algorithm: jose.ES256, Key: d.key}, "dpop+jwt", d.key.Public(), claims)
}

func signProofWith(t *testing.T, key jose.SigningKey, typ jose.ContentType, headerKey any, claims wireProof) string {
	t.Helper()
	signer, err := jose.NewSigner(key, new(jose.SignerOptions).WithType(typ).WithHeader("jwk", jose.JSONWebKey{Key: headerKey}))
	require.NoError(t, err)
	signed, err := signer.Sign(spec.MustEncode(claims))
	require.NoError(t, err)
	proof, err := signed.CompactSerialize()
	require.NoError(t, err)
	return proof
}

// present sends a request with exactly this token and proof.
func (d *wireDevice) present(method, path, token, proof string, body any) wireAnswer {
	d.t.Helper()
	header := http.Header{"Dpop": {proof}}
	if token != "" {
		header.Set("Authorization", "DPoP "+token)
	}
	return wireSend(d.t, method, d.server.URL+path, header, body)
}

func (d *wireDevice) call(method, path string, body any) wireAnswer {
	d.t.Helper()
	token := d.Tokens.AccessToken
	return d.present(method, path, token, d.sign(d.claims(method, path, token)), body)
}

func (d *wireDevice) get(path string) wireAnswer {
	d.t.Helper()
	return d.call(http.MethodGet, path, nil)
}

func (d *wireDevice) prove(path, nonce string, body any) wireAnswer {
	d.t.Helper()
	claims := d.claims(http.MethodPost, path, "")
	claims.Nonce = nonce
	return d.present(http.MethodPost, path, "", d.sign(claims), body)
}

func (d *wireDevice) refresh(token string) wireAnswer {
	d.t.Helper()
	return d.prove(spec.RefreshTokens.Path, "", spec.Refresh{RefreshToken: token})
}

var wireEnrolment = spec.NewEnrolment{Name: "laptop", Kind: spec.CLI, Custody: spec.CustodyFile}

func (d *wireDevice) start() spec.Enrolment {
	d.t.Helper()
	return wireValue[spec.Enrolment](d.prove(spec.StartEnrolment.Path, "", wireEnrolment))
}

func (d *wireDevice) complete(enrolment spec.Enrolment, code string) wireAnswer {
	d.t.Helper()
	return d.prove("/v1/enrolments/"+enrolment.ID+"/complete", spec.TransactionHash(enrolment.Transaction).String(), map[string]string{"code": code})
}

func (d *wireDevice) revoke(other *wireDevice) wireAnswer {
	d.t.Helper()
	return d.call(http.MethodDelete, "/v1/harnesses/"+url.PathEscape(string(other.Self.Harness.HarnessID)), nil)
}

// wirePerson is someone with a passkey and a first device.
type wirePerson struct {
	*wireDevice
	passkey *softkey.Key
}

// foundWireDomain starts a real server, and returns its owner.
func foundWireDomain(t *testing.T, options rig.Options) wirePerson {
	t.Helper()
	options.Serve = true
	s := rig.MustStart(t, options)
	return redeemAndEnrol(t, s, s.FirstRunLink(), spec.NewAccount{Email: "owner@example.com", Handle: "owner", Name: "Owner"})
}

func redeemAndEnrol(t *testing.T, s *rig.Server, link string, account spec.NewAccount) wirePerson {
	t.Helper()
	person := wirePerson{&wireDevice{t: t, server: s}, softkey.New()}
	_, err := person.passkey.Redeem(t.Context(), link, account)
	require.NoError(t, err)
	person.wireDevice = person.anotherDevice()
	return person
}

func (p wirePerson) approve(approvalURL string) (code string) {
	p.t.Helper()
	code, err := p.passkey.Approve(p.t.Context(), approvalURL)
	require.NoError(p.t, err)
	return code
}

func (p wirePerson) anotherDevice() *wireDevice {
	p.t.Helper()
	device := newWireDevice(p.t, p.server)
	enrolment := device.start()
	device.Enrolled = wireValue[spec.Enrolled](device.complete(enrolment, p.approve(enrolment.ApprovalURL)))
	return device
}

// cannotEnrol checks that the person's passkey opens nothing any more.
func (p wirePerson) cannotEnrol() {
	p.t.Helper()
	_, err := p.passkey.Approve(p.t.Context(), newWireDevice(p.t, p.server).start().ApprovalURL)
	wireRefused(p.t, err, spec.Forbidden, "belongs to no account")
}

// stepUp makes a call that needs approval, approves it, and repeats it.
func (p wirePerson) stepUp(method, path string, body any) wireAnswer {
	p.t.Helper()
	p.approve(p.call(method, path, body).refused(spec.ApprovalPending, "passkey").ApprovalURL)
	return p.call(method, path, body)
}

func (p wirePerson) invitation(email string) spec.Invitation {
	p.t.Helper()
	return wireValue[spec.Invitation](p.call(http.MethodPost, spec.Invite.Path, spec.NewInvitation{Email: email}))
}

func (p wirePerson) hire(handle string) wirePerson {
	p.t.Helper()
	return redeemAndEnrol(p.t, p.server, p.invitation(handle+"@example.com").URL, spec.NewAccount{Handle: handle, Name: handle})
}

func (p wirePerson) setRoles(handle string, roles ...spec.DomainRole) {
	p.t.Helper()
	p.stepUp(http.MethodPut, "/v1/admin/people/"+handle+"/roles", spec.RoleList{Roles: roles}).ok()
}

func (p wirePerson) recoveryLink(handle string) string {
	p.t.Helper()
	return wireValue[spec.OneTimeLink](p.stepUp(http.MethodPost, "/v1/admin/people/"+handle+"/recovery", nil)).URL
}

func (p wirePerson) viewLink(link string) wireAnswer {
	p.t.Helper()
	return wirePublic(p.t, p.server, spec.ViewLink, spec.LinkQuery{LinkUse: spec.LinkUse{Secret: fragmentOf(link)}})
}

// withWireDomain runs a test on a new domain on each database.
func withWireDomain(t *testing.T, test func(t *testing.T, owner wirePerson)) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		test(t, foundWireDomain(t, rig.Options{Database: database}))
	})
}
