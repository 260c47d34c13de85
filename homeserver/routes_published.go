package homeserver

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"

	"parley/homeserver/api"
	"parley/internal/identity/workloads"
	"parley/mailbox/published"
	"parley/spec"
)

func (s *Server) routePublished() {
	front := published.Gateway{
		RequestsPerSecond: s.options.A2A.RequestsPerSecond,
		URL: func() (string, error) {
			gateway, err := s.a2aGateway()
			return gateway.url, err
		},
		Start: func(ctx context.Context) error {
			gateway, err := s.a2aGateway()
			if err != nil {
				return err
			}
			return gateway.Await(ctx)
		},
	}
	p := published.New(published.Parts{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Rooms: s.rooms, Grants: s.grants, Files: s.files, Key: s.storage.key,
		Gateway: front, Draining: s.draining,
	})
	s.published = p
	api.Handle(s.api, spec.ListPublished, p.List)
	api.Handle(s.api, spec.PublishAgent, p.Publish)
	api.Handle(s.api, spec.UnpublishAgent, p.Unpublish)
	api.Handle(s.api, spec.RotateCardKey, p.RotateKey)
	api.Handle(s.api, spec.IssueA2AToken, p.IssueToken)
	api.Handle(s.api, spec.RemoveA2ACaller, p.RemoveCaller)
	api.Handle(s.api, spec.ListAllPublished, p.ListAll)
	api.Handle(s.api, spec.RevokeRoute, p.Revoke)
	api.Handle(s.api, spec.GetA2ABrief, p.Brief)

	const gateway = spec.RoleA2AGateway
	api.HandleWorkload(s.api, gateway, spec.GetA2ARoutes, p.Routes)
	api.HandleWorkload(s.api, gateway, spec.SendA2ARequests, p.Send)
	api.HandleWorkload(s.api, gateway, spec.GetA2ATask, p.Get)
	api.HandleWorkload(s.api, gateway, spec.ListA2ATasks, p.ListTasks)
	api.HandleWorkload(s.api, gateway, spec.CancelA2ATask, p.Cancel)
	api.HandleWorkload(s.api, gateway, spec.ChangeA2APushes, p.ChangePushes)
	api.HandleWorkload(s.api, gateway, spec.ClaimA2APushes, p.ClaimPushes)
	api.HandleWorkload(s.api, gateway, spec.ReportA2APush, p.ReportPush)
	s.api.HandleWorkloadBytes(gateway, spec.PutA2AFile, func(_ *api.Bytes, r *http.Request, _ *workloads.Caller) error {
		var upload spec.A2AUpload
		described, _ := base64.StdEncoding.DecodeString(r.Header.Get(spec.A2AUploadHeader)) // What is cut short does not parse.
		if err := spec.Decode(described, &upload); err != nil {
			return err
		}
		data, err := io.ReadAll(io.LimitReader(r.Body, spec.MaxA2AFileBytes+1))
		if err != nil || len(data) > spec.MaxA2AFileBytes {
			return spec.Errorf(spec.TooLarge, "the file was cut off, or is larger than %d MiB", spec.MaxA2AFileBytes>>20)
		}
		return p.Upload(r.Context(), upload, data)
	})
}

// ListenForOutsiders starts the A2A gateway, if an agent is published, and waits for it.
func (s *Server) ListenForOutsiders(ctx context.Context) error { return s.published.Listen(ctx) }
