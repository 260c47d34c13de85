package sytest_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

const oidcClientSecret = "client-secret-for-tests"

// employee is what the provider says of someone.
type employee struct {
	Subject  string `json:"sub"`
	Email    string `json:"email"`
	Verified bool   `json:"email_verified"`
	Name     string `json:"name"`
}

func oidcConfig(issuer, more string) string {
	return fmt.Sprintf("[oidc]\nissuer = %q\nclient_id = \"parley\"\nclient_secret = %q\n%s", issuer, oidcClientSecret, more)
}

func startProvider(t *testing.T, flags ...string) (issuer string) {
	t.Helper()
	_, nextLine := startNodeScript(t, append([]string{"provider.js"}, flags...)...)
	return nextLine()
}

// visit takes a browser through the provider, and returns what it comes back with.
// Tamper changes the request on its way there.
func (e employee) visit(t *testing.T, s *rig.Server, link string, tamper ...func(*url.URL)) spec.ProviderAnswer {
	t.Helper()
	visit := wireValue[spec.ProviderVisit](wirePublic(t, s, spec.VisitProvider, spec.ProviderPurpose{For: fragmentOf(link)}))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, visit.URL, nil)
	require.NoError(t, err)
	for _, change := range tamper {
		change(request.URL)
	}
	request.Host = ""
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	jar.SetCookies(request.URL, []*http.Cookie{{Name: "person", Value: base64.RawURLEncoding.EncodeToString(spec.MustEncode(e))}})
	response, err := (&http.Client{Jar: jar}).Do(request)
	require.NoError(t, err)
	response.Body.Close()
	back := response.Request.URL
	if !strings.HasPrefix(back.String(), s.URL+"/oidc/callback?code=") {
		t.Fatalf("the provider ended at %s with %s", back, response.Status)
	}
	query := back.Query()
	return spec.ProviderAnswer{Binding: visit.Binding, Code: query.Get("code"), State: query.Get("state"), Issuer: query.Get("iss")}
}

func (e employee) vouch(t *testing.T, s *rig.Server, link string) spec.Vouched {
	t.Helper()
	return wireValue[spec.Vouched](wirePublic(t, s, spec.ReturnFromProvider, e.visit(t, s, link)))
}

func (e employee) redeem(t *testing.T, s *rig.Server, link, handle string) (*softkey.Key, error) {
	t.Helper()
	key := softkey.New()
	_, err := key.RedeemVouched(t.Context(), link, spec.NewAccount{Handle: handle, Name: e.Name}, e.vouch(t, s, link).Voucher)
	return key, err
}

func (e employee) enrol(t *testing.T, s *rig.Server, key *softkey.Key) wirePerson {
	t.Helper()
	device := newWireDevice(t, s)
	enrolment := device.start()
	approved, err := key.ApproveVouched(t.Context(), enrolment.ApprovalURL, e.vouch(t, s, enrolment.ApprovalURL).Voucher)
	require.NoError(t, err)
	device.Enrolled = wireValue[spec.Enrolled](device.complete(enrolment, approved.Code))
	return wirePerson{device, key}
}

// join signs up with no invitation, and takes the handle that is offered.
func (e employee) join(t *testing.T, s *rig.Server) wirePerson {
	t.Helper()
	vouched := e.vouch(t, s, newWireDevice(t, s).start().ApprovalURL)
	use := spec.LinkUse{Secret: fragmentOf(vouched.SignUp), Voucher: vouched.Voucher}
	view := wireValue[spec.LinkView](wirePublic(t, s, spec.ViewLink, spec.LinkQuery{LinkUse: use}))
	key := softkey.New()
	_, err := key.RedeemVouched(t.Context(), vouched.SignUp, view.Account, vouched.Voucher)
	require.NoError(t, err)
	return e.enrol(t, s, key)
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	issuer, otherIssuer := startProvider(t), startProvider(t, "--claims-in-id-token")
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		owner := foundWireDomain(t, rig.Options{Database: database, Config: oidcConfig(issuer, `email_domains = ["Example.com"]`)})
		checkProviderAnswers(t, owner.server, otherIssuer)
		checkProviderAccounts(t, owner, string(database))
		checkInvitationOnly(t, foundWireDomain(t, rig.Options{Database: database, Config: oidcConfig(otherIssuer, "")}), string(database))
	})
}

func checkProviderAnswers(t *testing.T, s *rig.Server, otherIssuer string) {
	const link = "#ticket"
	eve := employee{"eve", "eve@example.com", true, "Eve"}
	answer := func(a spec.ProviderAnswer) wireAnswer { return wirePublic(t, s, spec.ReturnFromProvider, a) }
	with := func(name, value string) func(*url.URL) {
		return func(target *url.URL) {
			query := target.Query()
			query.Set(name, value)
			target.RawQuery = query.Encode()
		}
	}
	answer(eve.visit(t, s, link, with("state", "other"))).refused(spec.Forbidden, "state")
	answer(eve.visit(t, s, link, with("nonce", "other"))).refused(spec.Forbidden, "nonce")
	answer(eve.visit(t, s, link, with("code_challenge", spec.Hash{}.String()))).refused(spec.Forbidden, "invalid_grant")
	answer(employee{"unverified", "ceo@example.com", false, "Eve"}.visit(t, s, link)).refused(spec.Forbidden, "not verified")

	mixedUp := eve.visit(t, s, link, func(target *url.URL) { target.Host = strings.TrimPrefix(otherIssuer, "http://") })
	answer(mixedUp).refused(spec.Forbidden, "another issuer")
	mixedUp.Issuer = ""
	answer(mixedUp).refused(spec.Forbidden, "another issuer")

	mine, theirs := eve.visit(t, s, link), eve.visit(t, s, link)
	inOtherBrowser, injected := mine, mine
	inOtherBrowser.Binding, injected.Code = theirs.Binding, theirs.Code
	answer(inOtherBrowser).refused(spec.Forbidden, "state")
	answer(injected).refused(spec.Forbidden, "invalid_grant")
	answer(mine).ok()
	answer(mine).refused(spec.Forbidden, "invalid_grant")
}

// checkProviderAccounts takes a prefix for subjects, since servers share the provider.
func checkProviderAccounts(t *testing.T, owner wirePerson, prefix string) {
	s := owner.server
	for _, email := range []string{"x@other.example", "x@sub.example.com", "x@notexample.com"} {
		if vouched := (employee{prefix + "outsider", email, true, "X"}).vouch(t, s, "#ticket"); vouched.SignUp != "" || vouched.HasAccount {
			t.Errorf("%s got %+v", email, vouched)
		}
	}
	grace := employee{prefix + "grace", "Grace@example.com", true, "Grace"}
	spare := grace.vouch(t, s, "#ticket")
	person := grace.join(t, s)
	if p := person.Self.Person; p.Handle != "grace" || p.Name != "Grace" || p.SignIn != "oidc" || len(p.Roles) > 0 {
		t.Errorf("the first sign-in made %+v", p)
	}
	owner.setRoles("grace", spec.Auditor)

	// The provider alone adds no passkey, and the passkey alone no device.
	if again := grace.vouch(t, s, "#ticket"); again.SignUp != "" || !again.HasAccount {
		t.Errorf("a second sign-in got %+v", again)
	}
	_, err := softkey.New().RedeemVouched(t.Context(), spare.SignUp, spec.NewAccount{Handle: "other", Name: "Other"}, spare.Voucher)
	wireRefused(t, err, spec.Conflict, "account already")
	link := newWireDevice(t, s).start().ApprovalURL
	namesake := employee{prefix + "namesake", "grace@example.com", true, "Grace"}
	for cause, voucher := range map[string]string{
		"as well as a passkey": "", "another request": spare.Voucher, "not the account of @grace": namesake.vouch(t, s, link).Voucher,
	} {
		_, err := person.passkey.ApproveVouched(t.Context(), link, voucher)
		wireRefused(t, err, spec.Forbidden, cause)
	}

	// An address follows its subject, and takes no authority to its next holder.
	grace.Email = "g.hopper@example.com"
	moved := grace.enrol(t, s, person.passkey).Self.Person
	if moved.PersonID != person.Self.Person.PersonID || len(moved.Emails) != 2 || moved.Emails[0].Address != grace.Email {
		t.Errorf("after a change of address, grace is %+v", moved)
	}
	if p := namesake.join(t, s).Self.Person; p.PersonID == moved.PersonID || p.Handle != "grace2" || len(p.Roles) > 0 {
		t.Errorf("the address's next holder is %+v", p)
	}

	// An administrator's link is not enough either.
	recovery := owner.recoveryLink("grace")
	_, err = softkey.New().Redeem(t.Context(), recovery, spec.NewAccount{})
	wireRefused(t, err, spec.Forbidden, "as well as a passkey")
	_, err = namesake.redeem(t, s, recovery, "")
	wireRefused(t, err, spec.Forbidden, "not the account of @grace")
	key, err := grace.redeem(t, s, recovery, "")
	require.NoError(t, err)
	person.isRevoked()
	grace.enrol(t, s, key).get("/v1/me").ok()

	owner.stepUp(http.MethodPost, "/v1/admin/people/grace/offboard", nil).ok()
	if vouched := grace.vouch(t, s, "#ticket"); vouched.SignUp != "" || vouched.HasAccount {
		t.Errorf("someone offboarded got %+v", vouched)
	}
	key, err = grace.redeem(t, s, owner.invitation(grace.Email).URL, "hopper")
	require.NoError(t, err)
	if back := grace.enrol(t, s, key).Self.Person; back.PersonID == moved.PersonID || !grace.vouch(t, s, "#ticket").HasAccount {
		t.Errorf("invited back, grace is %+v", back)
	}
}

func checkInvitationOnly(t *testing.T, owner wirePerson, prefix string) {
	s, ada := owner.server, employee{prefix + "ada", "ada@example.com", true, "Ada"}
	if vouched := ada.vouch(t, s, "#ticket"); vouched.SignUp != "" {
		t.Error("with no e-mail domains, someone was let in uninvited")
	}
	link := owner.invitation(ada.Email).URL
	_, err := softkey.New().Redeem(t.Context(), link, spec.NewAccount{Handle: "ada", Name: "Ada"})
	wireRefused(t, err, spec.Forbidden, "as well as a passkey")
	_, err = employee{prefix + "eve", "eve@example.com", true, "Eve"}.redeem(t, s, link, "ada")
	wireRefused(t, err, spec.Forbidden, "invitation is for ada@example.com")
	key, err := ada.redeem(t, s, link, "ada")
	require.NoError(t, err)
	ada.enrol(t, s, key).get("/v1/me").ok()
}

func TestOnlySigningInWaitsForTheIdentityProvider(t *testing.T) {
	t.Parallel()
	issuer, grace := startProvider(t), employee{"grace", "grace@example.com", true, "Grace"}
	toggleOutage := func() { rig.MustGet(t, issuer+"/outage") }
	toggleOutage()
	owner := foundWireDomain(t, rig.Options{Config: oidcConfig(issuer, `email_domains = ["example.com"]`)})
	s := owner.server
	expectDoctor := func(want spec.Severity) {
		t.Helper()
		checks := wireValue[spec.Checkup](owner.get(spec.GetCheckup.Path)).Checks
		if !slices.ContainsFunc(checks, func(d spec.Diagnosis) bool { return d.Check == "identity provider" && d.Severity == want }) {
			t.Errorf("the identity provider is not %s in %+v", want, checks)
		}
	}
	wirePublic(t, s, spec.VisitProvider, spec.ProviderPurpose{For: "ticket"}).refused(spec.Unavailable, "cannot be reached")
	toggleOutage()
	person, earlier, link := grace.join(t, s), grace.vouch(t, s, "#ticket"), newWireDevice(t, s).start().ApprovalURL
	halfway := grace.visit(t, s, link)

	toggleOutage()
	expectDoctor(spec.CheckFailed)
	person.get("/v1/me").ok()
	wirePublic(t, s, spec.ReturnFromProvider, halfway).refused(spec.Unavailable, "cannot be reached")
	for cause, voucher := range map[string]string{"as well as a passkey": "", "another request": earlier.Voucher} {
		_, err := person.passkey.ApproveVouched(t.Context(), link, voucher)
		wireRefused(t, err, spec.Forbidden, cause)
	}

	toggleOutage()
	expectDoctor(spec.CheckPassed)
	grace.enrol(t, s, person.passkey).get("/v1/me").ok()
}
