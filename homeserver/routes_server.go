package homeserver

import (
	"context"

	"parley/homeserver/api"
	"parley/internal/identity"
	"parley/internal/policy"
	"parley/spec"
)

func (s *Server) routeServer() {
	info := spec.ServerInfo{
		Domain: s.storage.domain.Name, Origin: s.options.Origin.String(), MinVersion: spec.OldestVersion, MaxVersion: spec.Version,
		Incarnation: s.storage.domain.Incarnation, Keys: s.storage.key.Keyring(), OIDC: s.options.OIDC.Issuer != "", Demo: s.options.Demo,
	}
	api.HandlePublic(s.api, spec.GetServer, func(context.Context, *spec.Empty) (spec.ServerInfo, error) {
		info := info
		info.Succession = s.storage.key.Succession()
		return info, nil
	})
	api.Handle(s.api, spec.Handshake, func(_ context.Context, _ *identity.Caller, in *spec.WithBody[spec.Offer]) (spec.Agreement, error) {
		return spec.Negotiate(in.Body, s.ledger.Profile())
	})
	api.HandleProof(s.api, spec.RefreshTokens, s.tokens.Refresh)
	api.Handle(s.api, spec.GetStatus, s.status)
	api.Handle(s.api, spec.ReadAudit, s.audit.Entries)
	api.Handle(s.api, spec.GetCheckpoint, s.audit.Checkpoint)
	api.Handle(s.api, spec.GetAuditProof, s.audit.Prove)
	api.Handle(s.api, spec.ListPolicies, s.audit.Policies)
}

func (s *Server) status(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (status spec.Status, err error) {
	if err := s.directory.Check(ctx, caller, policy.Question{Action: policy.InspectServer}); err != nil {
		return status, err
	}
	status = spec.Status{
		Release: s.options.Release, Database: string(s.storage.db.Dialect()), PolicyRevision: s.policy.Revision(),
		LogPosition: s.ledger.Position(), Sockets: s.sockets.Count(),
	}
	if status.Durability, err = s.storage.db.Durability(ctx); err != nil {
		return status, err
	}
	if status.SearchBacklog, err = s.search.Backlog(ctx); err != nil {
		return status, err
	}
	status.PurgeBacklog, err = s.rooms.PurgeBacklog(ctx)
	return status, err
}
