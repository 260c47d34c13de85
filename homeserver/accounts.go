package homeserver

import (
	"context"
	"fmt"
	"time"

	"parley/homeserver/api"
	"parley/homeserver/pages"
	"parley/internal/identity/account"
	"parley/internal/identity/approval"
	"parley/internal/identity/enrolment"
	"parley/internal/identity/links"
	"parley/internal/identity/oidc"
	"parley/internal/identity/passkey"
	"parley/internal/identity/people"
	"parley/internal/keys"
	"parley/internal/store"
	"parley/spec"
)

// OIDC names the company's identity provider. Without an issuer there is none.
type OIDC = oidc.Config

// accounts is the services that make and end identities.
type accounts struct {
	approvals *approval.Service
	links     *links.Service
	people    *people.Service
	provider  *oidc.Provider
}

var accountMigrations = []store.Migration{account.Schema, passkey.Schema, approval.Schema, links.Schema}

func (s *Server) assembleAccounts(leaveRooms account.LeaveRooms) error {
	db, key, origin := s.storage.db, s.storage.key, s.options.Origin
	passkeys, err := passkey.NewRelyingParty(db, origin)
	if err != nil {
		return err
	}
	provider, err := oidc.New(s.options.OIDC, s.ledger, key, origin)
	if err != nil {
		return err
	}
	s.provider = provider
	s.approvals = approval.New(s.ledger, s.directory, passkeys, provider, key, origin)
	s.links = links.New(s.ledger, s.directory, passkeys, provider, s.approvals, s.disown, key, origin)
	s.routeCeremonies(provider, &enrolment.Service{Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Tokens: s.tokens})
	s.people = &people.Service{DB: db, Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Links: s.links, LeaveRooms: leaveRooms, Disown: s.disown}
	s.routePeople(s.people)
	return pages.Mount(s.mux, pages.Site{Domain: s.storage.domain.Name, Origin: origin, Provider: provider.Configured()})
}

func (s *Server) routeCeremonies(provider *oidc.Provider, enrolments *enrolment.Service) {
	api.HandleProof(s.api, spec.StartEnrolment, enrolments.Start)
	api.HandleProof(s.api, spec.CompleteEnrolment, enrolments.Complete)
	api.HandlePublic(s.api, spec.ViewTransaction, s.approvals.View)
	api.HandlePublic(s.api, spec.ApproveTransaction, s.approvals.Approve)
	api.HandlePublic(s.api, spec.DeclineTransaction, s.approvals.DeclineTicket)
	api.HandlePublic(s.api, spec.ViewLink, s.links.View)
	api.HandlePublic(s.api, spec.RedeemLink, s.links.Redeem)
	api.HandlePublic(s.api, spec.VisitProvider, provider.Visit)
	api.HandlePublic(s.api, spec.ReturnFromProvider, s.links.ReturnFromProvider)
}

func (s *Server) routePeople(service *people.Service) {
	api.Handle(s.api, spec.GetSelf, service.Self)
	api.Handle(s.api, spec.UpdateSelf, service.Rename)
	api.Handle(s.api, spec.ListHarnesses, service.Harnesses)
	api.Handle(s.api, spec.RevokeHarness, service.RevokeHarness)
	api.Handle(s.api, spec.ListPasskeys, service.Passkeys)
	api.Handle(s.api, spec.AddPasskey, service.AddPasskey)
	api.Handle(s.api, spec.RemovePasskey, service.RemovePasskey)
	api.Handle(s.api, spec.ListApprovals, s.approvals.List)
	api.Handle(s.api, spec.DeclineApproval, s.approvals.Decline)

	api.Handle(s.api, spec.ListPeople, service.List)
	api.Handle(s.api, spec.ListHarnessesOf, service.HarnessesOf)
	api.Handle(s.api, spec.SetRoles, service.SetRoles)
	api.Handle(s.api, spec.SetEmail, service.SetEmail)
	api.Handle(s.api, spec.Offboard, service.Offboard)
	api.Handle(s.api, spec.IssueRecoveryLink, service.IssueRecoveryLink)
	api.Handle(s.api, spec.Invite, s.links.Invite)
	api.Handle(s.api, spec.ListInvitations, s.links.ListInvitations)
	api.Handle(s.api, spec.WithdrawInvitation, s.links.Withdraw)
}

func (s *Server) accountJobs() []job {
	return []job{
		{"forget expired approvals", time.Hour, s.approvals.ForgetExpired},
		{"forget expired links", time.Hour, s.links.ForgetExpired},
	}
}

// FirstRunLink returns a one-time link that makes the first administrator, or ""
// once anyone has an account.
func (s *Server) FirstRunLink(ctx context.Context) (string, error) { return s.links.FirstRun(ctx) }

// RecoveryLink returns a one-time link that replaces a person's passkeys. It reads
// only the domain key, so it works beside a running server, but cannot tell
// whether anyone has the handle.
func RecoveryLink(options Options, handle string) (spec.OneTimeLink, error) {
	key, err := keys.Load(options.KeyPath())
	if err != nil {
		return spec.OneTimeLink{}, fmt.Errorf("a recovery link needs the domain key: %w", err)
	}
	return links.OperatorRecovery(key, options.Origin, handle, time.Now())
}
