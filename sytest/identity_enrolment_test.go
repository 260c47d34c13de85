package sytest_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/clients/sdk/softkey"
	"parley/spec"
	"parley/sytest/rig"
)

func TestFirstRunLinkMakesOneAdministrator(t *testing.T) {
	t.Parallel()
	rig.EachDatabase(t, func(t *testing.T, database rig.Database) {
		s := rig.MustStart(t, rig.Options{Serve: true, Database: database})
		earlier := s.FirstRunLink()
		s.MustRestart(t)
		link := s.FirstRunLink()

		for cause, account := range map[string]spec.NewAccount{
			"e-mail":   {Email: "Owner <owner@example.com>", Handle: "owner", Name: "Owner"},
			"handle":   {Email: "owner@example.com", Handle: "оwner", Name: "Owner"}, // Cyrillic о
			"reserved": {Email: "owner@example.com", Handle: "room", Name: "Owner"},
			"control":  {Email: "owner@example.com", Handle: "owner", Name: "Own\u202eer"},
		} {
			_, err := softkey.New().Redeem(t.Context(), link, account)
			wireRefused(t, err, spec.InvalidRequest, cause)
		}
		_, err := softkey.New().Redeem(t.Context(), link[:len(link)-3], spec.NewAccount{})
		wireRefused(t, err, spec.NotFound, "all of it was copied")

		owner := redeemAndEnrol(t, s, link, spec.NewAccount{Email: " Owner@Example.com ", Handle: "@Owner", Name: " Owner "})
		if p := owner.Self.Person; p.Handle != "owner" || p.Name != "Owner" || p.Emails[0].Address != "owner@example.com" || !slices.Equal(p.Roles, []spec.DomainRole{spec.Admin}) {
			t.Errorf("the first account is %+v", p)
		}
		owner.viewLink(link).refused(spec.Expired, "already used")
		owner.viewLink(earlier).refused(spec.Expired, "first account")
		if s.MustRestart(t); s.FirstRunLink() != "" {
			t.Error("a server with an account printed a first-run link")
		}
	})
}

func TestInvitationWorksOnce(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		invite := func(email, handle string) wireAnswer {
			return owner.call(http.MethodPost, spec.Invite.Path, spec.NewInvitation{Email: email, Handle: handle})
		}
		invite("OWNER@example.com", "").refused(spec.Conflict, "@owner")
		invite("bob@example.com", "owner").refused(spec.Conflict, "taken")
		replaced := wireValue[spec.Invitation](invite("bob@example.com", "bob"))
		forBob := wireValue[spec.Invitation](invite("bob@example.com", "bob"))
		owner.viewLink(replaced.URL).refused(spec.Expired, "withdrawn")

		withdrawn := owner.invitation("dan@example.com")
		owner.viewLink(withdrawn.URL).ok()
		owner.call(http.MethodDelete, "/v1/admin/invitations/"+withdrawn.ID, nil).ok()
		owner.viewLink(withdrawn.URL).refused(spec.Expired, "withdrawn")
		open := wireValue[spec.InvitationList](owner.get(spec.ListInvitations.Path)).Invitations
		if len(open) != 1 || open[0].ID != forBob.ID || open[0].URL != "" {
			t.Errorf("the open invitations are %+v", open)
		}

		forCarol := owner.invitation("carol@example.com")
		_, err := softkey.New().Redeem(t.Context(), forCarol.URL, spec.NewAccount{Handle: "bob", Name: "Carol"})
		wireRefused(t, err, spec.Conflict, "taken")
		var racers sync.WaitGroup
		var winners atomic.Int32
		for _, handle := range []string{"c1", "c2", "c3", "c4"} {
			racers.Go(func() {
				if _, err := softkey.New().Redeem(t.Context(), forCarol.URL, spec.NewAccount{Handle: handle, Name: "Carol"}); err == nil {
					winners.Add(1)
				} else if spec.CodeOf(err) != spec.Expired {
					t.Error(err)
				}
			})
		}
		if racers.Wait(); winners.Load() != 1 {
			t.Errorf("one invitation made %d accounts", winners.Load())
		}

		bob := redeemAndEnrol(t, owner.server, forBob.URL, spec.NewAccount{Email: "ceo@example.com", Handle: "ceo", Name: "Bob"})
		if p := bob.Self.Person; p.Handle != "bob" || p.Emails[0].Address != "bob@example.com" || len(p.Roles) > 0 {
			t.Errorf("the invitation did not fix the account: %+v", p)
		}
	})
}

func TestEnrolmentBindsKeyTransactionAndCode(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		s := owner.server
		laptop, other := newWireDevice(t, s), newWireDevice(t, s)
		enrolment, second, others := laptop.start(), laptop.start(), other.start()
		laptop.complete(enrolment, "0000").refused(spec.InvalidRequest, "approve it first")

		view := wireValue[spec.TransactionView](wirePublic(t, s, spec.ViewTransaction, spec.Ticket{Ticket: fragmentOf(enrolment.ApprovalURL)}))
		if view.Transaction != enrolment.Transaction || view.Prompt.Challenge != spec.ApprovalChallenge(enrolment.Transaction) {
			t.Fatalf("the page shows %+v, but the harness was given %s", view, enrolment.Transaction)
		}
		s.MustRestart(t)
		approved, err := owner.passkey.ApproveVouched(t.Context(), enrolment.ApprovalURL, "")
		require.NoError(t, err)
		_, err = owner.passkey.Approve(t.Context(), enrolment.ApprovalURL)
		wireRefused(t, err, spec.Expired, "already answered")

		// Whoever sees the code has not got the key.
		other.complete(others, approved.Code).refused(spec.InvalidRequest, "approve it first")
		for range spec.MaxCodeAttempts {
			other.complete(enrolment, approved.Code).refused(spec.InvalidProof, "not by the key")
		}
		laptop.complete(spec.Enrolment{ID: enrolment.ID, Transaction: second.Transaction}, approved.Code).refused(spec.InvalidProof, "nonce")
		secondCode := owner.approve(second.ApprovalURL)
		for range spec.MaxCodeAttempts - 1 {
			laptop.complete(enrolment, secondCode).refused(spec.InvalidRequest, "code is wrong")
		}

		retyped := " " + strings.NewReplacer("-", " – ", "0", "o", "1", "l").Replace(strings.ToLower(approved.Code)) + "\r\n"
		laptop.Enrolled = wireValue[spec.Enrolled](laptop.complete(enrolment, retyped))
		if self := wireValue[spec.Self](laptop.get("/v1/me")); self.Person.Handle != "owner" || self.Harness != laptop.Self.Harness {
			t.Errorf("the new harness is %+v", self)
		}
		laptop.complete(enrolment, approved.Code).refused(spec.Expired, "was used")
		laptop.complete(second, secondCode).refused(spec.Conflict, "enrolled before")

		keys := wireValue[spec.ServerInfo](laptop.get(spec.GetServer.Path)).Keys
		statement, err := approved.Receipt.Verify(keys, enrolment.Transaction)
		require.NoError(t, err)
		if statement.Approver != owner.Self.Person.PersonID || statement.Beneficiary != laptop.Self.Harness.Thumbprint || statement.IndependentBoundaryProven {
			t.Errorf("the receipt says %+v", statement)
		}
		if _, err := approved.Receipt.Verify(keys, second.Transaction); err == nil {
			t.Error("the receipt verifies for another transaction")
		}

		code := owner.approve(others.ApprovalURL)
		for range spec.MaxCodeAttempts - 1 {
			other.complete(others, "wrong").refused(spec.InvalidRequest, "code is wrong")
		}
		s.MustRestart(t)
		other.complete(others, "wrong").refused(spec.Expired, "5 times")
		other.complete(others, code).refused(spec.Expired, "too often")
	})
}

func TestPolicyCanRefuseAnEnrolment(t *testing.T) {
	t.Parallel()
	owner := foundWireDomain(t, rig.Options{Config: `policy_files = ["extra.cedar"]`, Files: map[string]string{"extra.cedar": `
		@id("no-programs") @reason("Programs may not enrol.")
		forbid (principal, action == Action::"harness.enrol", resource) when { context.harness.kind == "sdk" };`}})
	program := newWireDevice(t, owner.server)
	enrolment := wireValue[spec.Enrolment](program.prove(spec.StartEnrolment.Path, "", spec.NewEnrolment{Name: "bot", Kind: spec.SDK, Custody: spec.CustodyFile}))
	code := owner.approve(enrolment.ApprovalURL)
	program.complete(enrolment, code).refused(spec.Forbidden, "Programs may not enrol")
	program.complete(enrolment, code).refused(spec.Expired, "was used")
}

func TestStrangersCannotGrowTheLog(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		s := owner.server
		position := func() int64 { return wireValue[spec.Status](owner.get(spec.GetStatus.Path)).LogPosition }
		before := position()
		stranger := newWireDevice(t, s)
		enrolment := stranger.start()
		ticket := spec.Ticket{Ticket: fragmentOf(enrolment.ApprovalURL)}
		stranger.complete(enrolment, "guess").refused(spec.InvalidRequest, "approve it first")
		stranger.prove(spec.StartEnrolment.Path, "", spec.NewEnrolment{Name: "a\x1b[2J", Kind: spec.CLI, Custody: spec.CustodyFile}).refused(spec.InvalidRequest, "control")
		stranger.prove(spec.StartEnrolment.Path, "", spec.NewEnrolment{Name: "b/a", Kind: spec.Agent, Custody: spec.CustodyFile}).refused(spec.InvalidRequest, "handle")
		wirePublic(t, s, spec.ApproveTransaction, spec.Consent{Ticket: ticket.Ticket, Credential: "{}"}).refused(spec.InvalidRequest, "passkey")
		wirePublic(t, s, spec.DeclineTransaction, ticket).refused(spec.InvalidRequest, "needs no declining")
		wirePublic(t, s, spec.DeclineTransaction, spec.Ticket{Ticket: "a.\x00"}).refused(spec.Expired, "expired")
		wirePublic(t, s, spec.RedeemLink, spec.Redemption{LinkUse: spec.LinkUse{Secret: ticket.Ticket}, PasskeyName: "x"}).refused(spec.NotFound, "did not issue")
		wirePublic(t, s, spec.VisitProvider, spec.ProviderPurpose{For: "x"}).refused(spec.NotFound, "no identity provider")
		if after := position(); after != before {
			t.Errorf("a stranger added %d entries", after-before)
		}
		if owner.approve(enrolment.ApprovalURL); position() == before {
			t.Error("an approval added no entry")
		}
	})
}

func TestCeremonyPagesAreLockedDown(t *testing.T) {
	t.Parallel()
	s := rig.MustStart(t, rig.Options{Serve: true})
	for _, path := range []string{"/signin", "/signup", "/approve", "/recover", "/passkey", "/oidc/callback", "/pages/device.js"} {
		response := rig.MustGet(t, s.URL+path)
		policy := response.Header.Get("Content-Security-Policy")
		if response.Status != http.StatusOK || response.Header.Get("Referrer-Policy") != "no-referrer" ||
			!strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s answered %d with %v", path, response.Status, response.Header)
		}
	}
}
