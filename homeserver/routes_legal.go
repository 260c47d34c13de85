package homeserver

import (
	"context"
	"net/http"

	"parley/homeserver/api"
	"parley/legal"
	"parley/legal/bundle"
	"parley/spec"
)

func (s *Server) routeLegal() error {
	store, err := s.objectStore("exports")
	if err != nil {
		return err
	}
	s.legal = &legal.Service{
		Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, Audit: s.audit, Rooms: s.rooms, Key: s.storage.key,
		Files: s.files, Objects: store, Enclave: s.openRestricted, Archives: s.sealed.Archives,
		PartnerKeys: s.peers.KeysOf, Admit: s.witnesses.Admit, Origin: s.options.Origin.String(),
	}
	s.legal.Attach()
	s.people.CheckLegalAppointment = s.legal.CheckAppointment

	api.Handle(s.api, spec.ListMatters, s.legal.ListMatters)
	api.Handle(s.api, spec.GetMatter, s.legal.GetMatter)
	api.Handle(s.api, spec.ListAllRooms, s.legal.ListRooms)
	api.Handle(s.api, spec.PlaceHold, s.legal.PlaceHold)
	api.Handle(s.api, spec.ReleaseHold, s.legal.ReleaseHold)
	api.Handle(s.api, spec.Nominate, s.legal.Nominate)
	api.Handle(s.api, spec.PreviewExport, s.legal.Preview)
	api.Handle(s.api, spec.StartExport, s.legal.StartExport)
	api.Handle(s.api, spec.GetExport, s.legal.GetExport)
	api.Handle(s.api, spec.RemoveExport, s.legal.RemoveExport)
	api.Handle(s.api, spec.DownloadExport, s.legal.IssueLink)
	api.Handle(s.api, spec.ListArchiveRequests, s.legal.ListArchiveRequests)
	api.Handle(s.api, spec.AnswerArchiveRequest, s.legal.AnswerArchiveRequest)
	s.api.HandlePublicBytes(spec.GetExportZip, func(w *api.Bytes, r *http.Request) error {
		return s.legal.Download(r.Context(), r.PathValue("secret"), w.Open)
	})

	api.Handle(s.api, spec.GetRetention, s.legal.GetRetention)
	api.Handle(s.api, spec.SetRetention, s.legal.SetRetention)
	api.Handle(s.api, spec.GetRoomRetention, s.legal.GetRoomRetention)
	api.Handle(s.api, spec.SetRoomRetention, s.legal.SetRoomRetention)
	return nil
}

// openRestricted has the enclave decrypt, which checks the export's approval itself.
func (s *Server) openRestricted(ctx context.Context, export *spec.Export, room spec.RoomID, entries []*bundle.Entry) error {
	payloads := make([][]byte, len(entries))
	for i, entry := range entries {
		payloads[i] = entry.Payload
	}
	contents, err := s.restricted.Export(ctx, export.Approval, room, payloads)
	for i, content := range contents {
		entries[i].Opened = content
	}
	return err
}
