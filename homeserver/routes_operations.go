package homeserver

import (
	"net/http"
	"time"

	"parley/authority/scim"
	"parley/authority/signals"
	"parley/homeserver/api"
	"parley/homeserver/monitor"
	"parley/internal/fair"
	"parley/spec"
)

// Signals names the transmitter of security events. Without an issuer there is none.
type Signals struct{ Issuer, Audience, KeysURL string }

// routeOperations sets the quotas, and serves the company's directory and transmitter, and those who watch the server.
func (s *Server) routeOperations() {
	quotas := fair.NewQuotas(s.options.Rates, s.options.Amounts)
	s.rooms.Quotas, s.peers.Quotas = quotas, quotas
	provisioning := s.routeProvisioning()
	s.monitor = &monitor.Service{
		DB: s.storage.db, Ledger: s.ledger, Directory: s.directory, Witnesses: s.witnesses, Peers: s.peers, Roles: s.roles,
		Provisioning: provisioning, Policy: s.policy, SignIn: s.provider, Transmitter: s.routeSignals(),
		DataDir: s.options.DataDir, KeyFile: s.options.KeyPath(), CertFile: s.options.CertFile,
		Sockets: s.sockets.Count, SearchBacklog: s.search.Backlog, PurgeBacklog: s.rooms.PurgeBacklog,
	}
	api.Handle(s.api, spec.GetActivity, s.monitor.Activity)
	api.Handle(s.api, spec.GetCheckup, s.monitor.Checkup)
}

// Metrics returns the handler that Prometheus scrapes. It asks for no credential.
func (s *Server) Metrics() http.Handler { return s.monitor.Metrics() }

func (s *Server) routeProvisioning() *scim.Service {
	service := &scim.Service{
		DB: s.storage.db, Ledger: s.ledger, Directory: s.directory, Approvals: s.approvals, People: s.people, Rooms: s.rooms,
		URL: s.options.Origin.String() + spec.SCIMPath, Issuer: s.options.OIDC.Issuer,
	}
	s.provider.Roster = service
	s.ledger.Observe(service.Notice)
	api.Handle(s.api, spec.GetProvisioning, service.Show)
	api.Handle(s.api, spec.StartProvisioning, service.Start)
	api.Handle(s.api, spec.StopProvisioning, service.Stop)
	api.Handle(s.api, spec.ListGroups, service.Groups)
	api.Handle(s.api, spec.LinkGroup, service.Link)
	api.Handle(s.api, spec.UnlinkGroup, service.Unlink)
	s.mux.Handle(spec.SCIMPath+"/", service.Handler(s.gate.Anonymous))
	s.operationJobs = append(s.operationJobs, job{"have rooms follow their groups", time.Second, service.FillRooms})
	return service
}

func (s *Server) routeSignals() *signals.Transmitter {
	from := s.options.Signals
	if from.Issuer == "" {
		s.mux.Handle(spec.SignalsPath, http.NotFoundHandler())
		return nil
	}
	service := &signals.Service{
		Transmitter: &signals.Transmitter{Issuer: from.Issuer, Audience: from.Audience, KeysURL: from.KeysURL},
		Issuer:      s.options.OIDC.Issuer, DB: s.storage.db, Ledger: s.ledger, People: s.people,
	}
	s.mux.HandleFunc("POST "+spec.SignalsPath, func(w http.ResponseWriter, r *http.Request) {
		if err := s.gate.Anonymous(r); err != nil {
			api.WriteError(w, err)
			return
		}
		service.ServeHTTP(w, r)
	})
	s.operationJobs = append(s.operationJobs, job{"forget old signals", time.Hour, service.Forget})
	return service.Transmitter
}
