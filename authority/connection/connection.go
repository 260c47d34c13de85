// Package connection links people's outside accounts, and keeps their credentials.
//
// A credential is encrypted under a key that the database does not hold. Refresh tokens
// and clients' secrets never leave this package but for their provider; an access token
// or API key leaves only as the [Credential] of one job of the effect worker.
package connection

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"parley/authority/provider"
	"parley/gateway/egress"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/identity/sealed"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the table of connections.
var Schema = store.Migration{Name: "connections/1", SQL: schema}

var managing = policy.Question{Action: policy.ManageConnections, Own: true}

// Options is what the operator decides.
type Options struct {
	Providers map[string]*Provider // by name
	// Egress is the JSON form of an [egress.Policy].
	Egress []byte
}

// Service keeps connections.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	approvals *approval.Service
	key       *keys.Domain
	attempts  sealed.Codec[attempt]
	providers map[string]*Provider
	egress    *egress.Guard
	origin    string

	refreshing sync.RWMutex // read-locked by each refresh
	departures *ledger.Chore
}

// New returns the service of the server at origin.
func New(l *ledger.Ledger, directory *identity.Directory, approvals *approval.Service, key *keys.Domain, origin string, options Options) (_ *Service, err error) {
	var reach egress.Policy
	if options.Egress != nil {
		err = json.Unmarshal(options.Egress, &reach)
	}
	s := &Service{
		db: l.DB(), ledger: l, directory: directory, approvals: approvals, key: key, origin: origin,
		attempts:  sealed.Codec[attempt]{Opaque: key.Opaque("connection-attempts", l.Domain().Incarnation)},
		providers: options.Providers, egress: egress.New(reach), departures: ledger.NewChore(l, departureID),
	}
	return s, err
}

// Connection is a connection as it is stored.
type Connection struct {
	spec.Connection
	// Profile is nil if the operator has since removed the provider.
	Profile *provider.Profile

	person                                         spec.PersonID
	sealed                                         []byte
	revision, refreshAt, refreshingUntil, approved int64
}

func (s *Service) find(ctx context.Context, where string, args ...any) ([]*Connection, error) {
	return store.List(ctx, s.db, func(row store.Row) (*Connection, error) {
		var c Connection
		var scopes string
		var connectedMS int64
		err := row.Scan(&c.ID, &c.person, &c.Provider, &c.Account, &c.Method, &c.State, &scopes, &c.sealed, &c.revision, &c.refreshAt, &c.refreshingUntil, &c.approved, &connectedMS)
		c.Scopes, c.ConnectedAt = strings.Fields(scopes), spec.TimeOf(connectedMS)
		s.describe(&c)
		return &c, err
	}, `SELECT id, person, provider, account, method, state, scopes, secret, revision, refresh_at, refreshing_until, approved, connected_at FROM connections WHERE `+where, args...)
}

// describe fills in what follows from the provider's profile.
func (s *Service) describe(c *Connection) {
	c.Name, c.Actions = c.Provider+"/"+c.Account, nil
	p := s.providers[c.Provider]
	if p == nil || !slices.Contains(p.methods(), c.Method) {
		c.State = spec.ConnectionLapsed
		return
	}
	c.Profile = p.Profile
	for _, action := range slices.Sorted(maps.Keys(p.Operations)) {
		if c.Method == spec.ConnectAPIKey || p.Operations[action].Missing(c.Scopes) == "" {
			c.Actions = append(c.Actions, action)
		}
	}
}

var errNoConnection = spec.Errorf(spec.NotFound, "you have no such connection; it may have been disconnected")

// Get returns a connection, whoever's it is.
func (s *Service) Get(ctx context.Context, id spec.ConnectionID) (*Connection, error) {
	found, err := s.find(ctx, `id = $1`, id)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(errNoConnection))
	}
	return found[0], err
}

func (s *Service) own(ctx context.Context, caller *identity.Caller, id spec.ConnectionID) (*Connection, error) {
	c, err := s.Get(ctx, id)
	if err == nil && c.person != caller.Person.ID {
		return nil, errNoConnection
	}
	return c, err
}

func (s *Service) of(ctx context.Context, person spec.PersonID) ([]*Connection, error) {
	return s.find(ctx, `person = $1 ORDER BY provider, account`, person)
}

// List returns the caller's connections.
func (s *Service) List(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.ConnectionList, err error) {
	if err := s.directory.Check(ctx, caller, managing); err != nil {
		return list, err
	}
	all, err := s.of(ctx, caller.Person.ID)
	for _, c := range all {
		list.Connections = append(list.Connections, c.Connection)
	}
	return list, err
}

// Choose returns the connection in which a person's action takes place. Name can be
// empty if only one could be meant.
func (s *Service) Choose(ctx context.Context, person spec.PersonID, action, name string) (*Connection, error) {
	offering := s.offering(action)
	if len(offering) == 0 {
		return nil, spec.Errorf(spec.InvalidRequest, "no provider on this server has the action %.80q; 'parley connection actions' lists them", action)
	}
	all, err := s.of(ctx, person)
	all = slices.DeleteFunc(all, func(c *Connection) bool {
		return !slices.Contains(offering, c.Provider) || name != "" && c.Name != name
	})
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0 && name != "":
		return nil, spec.Errorf(spec.ConnectionNeeded, "no account %.300q is connected that can do %s; 'parley connection list' has their names", name, action)
	case len(all) == 0:
		return nil, spec.Errorf(spec.ConnectionNeeded, "no account is connected that can do %s; its owner can run: parley connect %s --for %[1]s", action, offering[0])
	case len(all) > 1:
		return nil, spec.Errorf(spec.InvalidRequest, "%d connected accounts can do %s; name one in the resource, as in \"%s\": \"%s/NAME\"", len(all), action, spec.AccountField, offering[0])
	}
	return all[0], nil
}

func (s *Service) offering(action string) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.providers)) {
		if s.providers[name].Operations[action] != nil {
			names = append(names, name)
		}
	}
	return names
}

// Permits returns why the connection cannot do an action now, if it cannot.
func (c *Connection) Permits(action string) error {
	switch {
	case c.State != spec.ConnectionActive:
		return c.lapsed()
	case !slices.Contains(c.Actions, action):
		return spec.Errorf(spec.ConnectionNeeded, "%s was connected without the scope for %s; its owner can run: parley connection renew %s --for %[2]s", c.Name, action, c.ID)
	}
	return nil
}

func (c *Connection) lapsed() error {
	return spec.Errorf(spec.ConnectionNeeded, "the credential of %s is no longer accepted; its owner can run: parley connection renew %s", c.Name, c.ID)
}

// record completes the audit record of something that happened to a connection.
func (c *Connection) record(record spec.AuditRecord, action string) spec.AuditRecord {
	record.Action, record.Allowed, record.Person, record.Resource = action, true, c.person, string(c.ID)
	record.Details = map[string]string{"account": c.Name, "method": string(c.Method), "scopes": strings.Join(c.Scopes, " ")}
	return record
}
