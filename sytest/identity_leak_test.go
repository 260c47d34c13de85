package sytest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestNoCredentialIsLoggedOrStored(t *testing.T) {
	t.Parallel()
	issuer := startProvider(t)
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		owner := foundWireDomain(t, rig.Options{Database: database, Config: "log_level = \"debug\"\n" + oidcConfig(issuer, "")})
		s := owner.server
		invitation := owner.invitation("ada@example.com").URL
		answer := employee{"ada", "ada@example.com", true, "Ada"}.visit(t, s, invitation)
		voucher := wireValue[spec.Vouched](wirePublic(t, s, spec.ReturnFromProvider, answer)).Voucher
		_, err := softkey.New().RedeemVouched(t.Context(), invitation, spec.NewAccount{Handle: "ada", Name: "Ada"}, voucher)
		require.NoError(t, err)

		device := newWireDevice(t, s)
		enrolment := device.start()
		code := owner.approve(enrolment.ApprovalURL)
		device.complete(enrolment, "mistyped-code").refused(spec.InvalidRequest, "wrong")
		tokens := wireValue[spec.Enrolled](device.complete(enrolment, code)).Tokens
		rotated := wireValue[spec.Tokens](device.refresh(tokens.RefreshToken))
		proof := device.sign(device.claims(http.MethodGet, "/v1/me", tokens.AccessToken))
		device.present(http.MethodGet, "/v1/me", tokens.AccessToken, proof, nil).ok()
		device.present(http.MethodGet, "/v1/me", tokens.AccessToken, proof, nil).refused(spec.InvalidProof, "already used")
		secrets := map[string]string{
			"first-run link": fragmentOf(s.FirstRunLink()), "invitation": fragmentOf(invitation), "recovery link": fragmentOf(owner.recoveryLink("ada")),
			"ticket": fragmentOf(enrolment.ApprovalURL), "code": code, "bare code": strings.ReplaceAll(code, "-", ""), "wrong code": "mistyped-code",
			"access token": tokens.AccessToken, "refresh token": tokens.RefreshToken, "rotated token": rotated.RefreshToken, "proof": proof,
			"provider's code": answer.Code, "binding": answer.Binding, "voucher": voucher, "client secret": oidcClientSecret,
		}
		owner.call(http.MethodPut, "/v1/me", spec.ProfileChange{Name: "planted in a record"}).ok()

		stored := string(s.MustReadStorage(t))
		require.NoError(t, s.Stop())
		if !strings.Contains(stored, "planted in a record") || !strings.Contains(s.Log(), s.Address) {
			t.Fatal("the search misses what is known to be there")
		}
		for name, secret := range secrets {
			if strings.Contains(stored, secret) || strings.Contains(s.Log(), secret) {
				t.Errorf("the %s is in the database or the log", name)
			}
		}
	})
}
