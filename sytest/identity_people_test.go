package sytest_test

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"parley/spec"
	"parley/sytest/rig"
)

// wireSocket is a device's open socket.
type wireSocket struct {
	t *testing.T
	*rig.Wire
}

func (d *wireDevice) socket() wireSocket {
	d.t.Helper()
	socket, token := wireSocket{d.t, d.server.MustDial(d.t)}, d.Tokens.AccessToken
	credentials := spec.Credentials{AccessToken: token, Proof: d.sign(d.claims(http.MethodGet, spec.SocketPath, token))}
	require.NoError(d.t, socket.Hello(nil, spec.Hello{Credentials: credentials}))
	return socket
}

func (s wireSocket) isCut() {
	s.t.Helper()
	_, err := s.Read()
	wireRefused(s.t, err, spec.Revoked, "revoked")
}

func (s wireSocket) isOpen() {
	s.t.Helper()
	s.Write(`{"ping":true}`)
	if frame, err := s.Read(); !frame.Pong {
		s.t.Fatalf("the socket got %+v (%v), want a pong", frame, err)
	}
}

func (d *wireDevice) isRevoked() {
	d.t.Helper()
	d.get("/v1/me").refused(spec.Revoked, "revoked")
	d.refresh(d.Tokens.RefreshToken).refused(spec.Revoked, "revoked")
}

func TestRevocationEndsOneHarness(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		bob := owner.hire("bob")
		phone, offline := bob.anotherDevice(), bob.anotherDevice()
		phoneSocket, siblingSocket := phone.socket(), bob.socket()

		bob.revoke(owner.wireDevice).refused(spec.Forbidden, "policy")
		bob.revoke(phone).ok()
		phoneSocket.isCut()
		siblingSocket.isOpen()
		phone.isRevoked()
		phone.prove(spec.StartEnrolment.Path, "", wireEnrolment).refused(spec.Conflict, "enrolled before")

		owner.revoke(offline).ok()
		owner.server.Kill()
		owner.server.MustRestart(t)
		offline.isRevoked()
		harnesses := wireValue[spec.HarnessList](bob.get(spec.ListHarnesses.Path)).Harnesses
		if live := slices.DeleteFunc(slices.Clone(harnesses), func(h spec.Harness) bool { return !h.RevokedAt.IsZero() }); len(harnesses) != 3 || len(live) != 1 {
			t.Errorf("bob's harnesses are %+v", harnesses)
		}
	})
}

func TestRevokingALostDeviceVoidsItsInvitations(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		laptop := wirePerson{wireDevice: owner.anotherDevice()}
		link, kept := laptop.invitation("a@example.com").URL, owner.invitation("b@example.com").URL
		laptop.revoke(laptop.wireDevice).ok()
		owner.viewLink(link).ok() // It only signed out.
		owner.revoke(laptop.wireDevice).ok()
		owner.viewLink(link).refused(spec.Expired, "withdrawn")
		owner.viewLink(kept).ok()
	})
}

func TestOffboardingEndsEverything(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		owner.call(http.MethodPost, "/v1/admin/people/owner/offboard", nil).refused(spec.Conflict, "last administrator")
		owner.call(http.MethodPut, "/v1/admin/people/owner/roles", spec.RoleList{}).refused(spec.Conflict, "last administrator")

		bob := owner.hire("bob")
		owner.setRoles("bob", spec.Admin)
		links := []string{
			bob.invitation("friend@example.com").URL, bob.recoveryLink("owner"), owner.recoveryLink("bob"),
			wireValue[spec.OneTimeLink](bob.stepUp(http.MethodPost, spec.AddPasskey.Path, nil)).URL,
		}
		for _, link := range links {
			owner.viewLink(link).ok()
		}
		room := wireValue[spec.Room](owner.call(http.MethodPost, spec.OpenDM.Path, spec.NewDM{People: []spec.PersonID{bob.Self.Person.PersonID}}))
		members := func() int {
			return len(wireValue[spec.MemberPage](owner.get("/v1/rooms/" + string(room.RoomID) + "/members")).Members)
		}
		before := members()
		late, socket := newWireDevice(t, owner.server), bob.socket()
		enrolment := late.start()
		code := bob.approve(enrolment.ApprovalURL)

		gone := wireValue[spec.Person](owner.stepUp(http.MethodPost, "/v1/admin/people/bob/offboard", nil))
		if gone.OffboardedAt.IsZero() || len(gone.Roles) > 0 {
			t.Errorf("bob is %+v", gone)
		}
		if after := members(); before != 2 || after != 1 {
			t.Errorf("the room went from %d members to %d", before, after)
		}
		socket.isCut()
		bob.isRevoked()
		bob.cannotEnrol()
		late.complete(enrolment, code).refused(spec.Expired, "start again")
		for _, link := range links {
			owner.viewLink(link).refused(spec.Expired, "withdrawn")
		}
		owner.viewLink(operatorRecoveryLink(t, owner.server, "bob")).refused(spec.Expired, "withdrawn")
		owner.call(http.MethodPost, "/v1/admin/people/bob/recovery", nil).refused(spec.Conflict, "offboarded")

		// The address can be given out again. The handle and the identity cannot.
		owner.call(http.MethodPost, spec.Invite.Path, spec.NewInvitation{Email: "bob@example.com", Handle: "bob"}).refused(spec.Conflict, "taken")
		next := redeemAndEnrol(t, owner.server, owner.invitation("bob@example.com").URL, spec.NewAccount{Handle: "robert", Name: "Bob"})
		if p := next.Self.Person; p.PersonID == gone.PersonID || len(p.Roles) > 0 {
			t.Errorf("the address's next holder is %+v", p)
		}
	})
}

func operatorRecoveryLink(t *testing.T, s *rig.Server, handle string) string {
	t.Helper()
	result := rig.Run(t, rig.Command(t.Context(), "recover", handle, "--data", s.DataDir, "--listen", s.Address))
	link := regexp.MustCompile(`http\S+#\S+`).FindString(result.Stdout)
	if link == "" {
		t.Fatalf("parley recover gave %+v", result)
	}
	return link
}

func TestRecoveryReplacesPasskeysAndHarnesses(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		recoverWith := func(lost wirePerson, link string) wirePerson {
			socket := lost.socket()
			found := redeemAndEnrol(t, owner.server, link, spec.NewAccount{})
			if was, is := lost.Self.Person, found.Self.Person; is.PersonID != was.PersonID || !slices.Equal(is.Roles, was.Roles) {
				t.Errorf("%+v was recovered as %+v", was, is)
			}
			socket.isCut()
			lost.isRevoked()
			lost.cannotEnrol()
			found.viewLink(link).refused(spec.Expired, "already used")
			return found
		}
		bob := owner.hire("bob")
		bob.call(http.MethodPost, "/v1/admin/people/owner/recovery", nil).refused(spec.Forbidden, "policy")
		earlier, link := owner.recoveryLink("bob"), owner.recoveryLink("bob")
		owner.viewLink(earlier).refused(spec.Expired, "withdrawn")
		recoverWith(bob, link)

		owner.viewLink(operatorRecoveryLink(t, owner.server, "nobody")).refused(spec.NotFound, "no such person")
		elsewhere := rig.MustStart(t, rig.Options{Serve: true})
		owner.viewLink(operatorRecoveryLink(t, elsewhere, "owner")).refused(spec.NotFound, "did not issue")
		recovered := recoverWith(owner, operatorRecoveryLink(t, owner.server, "owner"))

		var issuers []string
		for _, entry := range wireValue[spec.AuditPage](recovered.get("/v1/audit/entries?from=1")).Entries {
			if entry.Decision.Action == "account.recover" {
				issuers = append(issuers, entry.Decision.Details["issuer"])
			}
		}
		if want := []string{string(owner.Self.Person.PersonID), "domain key"}; !slices.Equal(issuers, want) {
			t.Errorf("the audit log shows recoveries by %q, want %q", issuers, want)
		}
	})
}

func TestEmailHistoryIsKept(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		bob := owner.hire("bob")
		change := func(by wirePerson, email string) wireAnswer {
			return by.call(http.MethodPut, "/v1/admin/people/bob/email", spec.EmailChange{Email: email})
		}
		change(bob, "ceo@example.com").refused(spec.Forbidden, "policy")
		change(owner, "owner@example.com").refused(spec.Conflict, "@owner")
		change(owner, "robert@example.com").ok()
		emails := wireValue[spec.Self](bob.get("/v1/me")).Person.Emails
		if len(emails) != 2 || emails[0].Address != "robert@example.com" || !emails[0].Until.IsZero() ||
			emails[1].Address != "bob@example.com" || !emails[1].Until.Equal(emails[0].From) {
			t.Errorf("bob's addresses are %+v", emails)
		}
	})
}

func TestDirectoryDoesNotEnumerate(t *testing.T) {
	withWireDomain(t, func(t *testing.T, owner wirePerson) {
		bob, carol := owner.hire("bob"), owner.hire("carol")
		carol.call(http.MethodPut, "/v1/me", spec.ProfileChange{Name: "Élodie"}).ok()
		found := bob.get("/v1/people/carol")
		if wireValue[spec.Profile](found).Name != "Élodie" || bytes.Contains(found.body, []byte("example.com")) {
			t.Errorf("a colleague sees %s", found.body)
		}
		for _, guess := range []string{"car", "c%25", "caro_", "*"} {
			bob.get("/v1/people/"+guess).refused(spec.NotFound, "no such person")
		}
		for _, email := range []string{"carol@example.com", "nobody@example.com"} { // Each is taken for a partner's person.
			bob.get("/v1/people/"+email).refused(spec.UnknownPeer, "no link")
		}
		bob.get(spec.ListPeople.Path).refused(spec.Forbidden, "policy")
		for path, method := range map[string]string{"/harnesses": http.MethodGet, "/offboard": http.MethodPost, "/recovery": http.MethodPost} {
			present := bob.call(method, "/v1/admin/people/carol"+path, nil).refused(spec.Forbidden, "policy")
			bob.call(method, "/v1/admin/people/nobody"+path, nil).refused(spec.Forbidden, present.Message)
			owner.call(method, "/v1/admin/people/nobody"+path, nil).refused(spec.NotFound, "no such person")
		}

		handles := func(query string) (handles []string, next string) {
			page := wireValue[spec.PersonPage](owner.get(spec.ListPeople.Path + query))
			for _, person := range page.People {
				handles = append(handles, person.Handle)
			}
			return handles, page.Next
		}
		first, next := handles("?limit=2")
		rest, end := handles("?limit=2&after=" + next)
		matched, _ := handles("?q=%C3%A9lo")
		if got := slices.Concat(first, rest, matched); !slices.Equal(got, []string{"bob", "carol", "owner", "carol"}) || end != "" {
			t.Errorf("an administrator lists %q, then %q", got, end)
		}
	})
}
