// Package authority keeps grants: what a person lends, on what terms, and how much of
// it has been used. Every kind has the same row and the same life; see [Kind]. Grants
// on rooms, which memberships follow, are kept here too.
//
// A grant never says yes by itself. Policy decides what the issuer may do, and
// the grant only narrows that.
package authority

import (
	"context"
	_ "embed"
	"errors"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of grants.
var Schema = store.Migration{Name: "authority/1", SQL: schema}

// Service is the grants of one domain.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	rooms     *roomserver.Service
	key       *keys.Domain
	seats     Kind[spec.Terms]
}

// New returns a service that keeps agents' memberships in step with their grants.
func New(l *ledger.Ledger, directory *identity.Directory, rooms *roomserver.Service, key *keys.Domain) *Service {
	s := &Service{db: l.DB(), ledger: l, directory: directory, rooms: rooms, key: key}
	s.seats = KindOf[spec.Terms](s, spec.RoomGrant)
	for _, departure := range []spec.EventType{spec.MemberLeave, spec.MemberRemove, spec.MemberBan} {
		rooms.Extend(departure, s.depart)
		rooms.ExtendMirror(departure, endWithSeat)
	}
	rooms.ExtendForward(spec.MemberRemove, endWithSeat)
	rooms.Extend(spec.RoomDelete, endWithRoom)
	rooms.ExtendMirror(spec.RoomDelete, endWithRoom)
	return s
}

// live returns grants on rooms that have not ended.
func (s *Service) live(ctx context.Context, where string, args ...any) ([]spec.Grant, error) {
	return store.List(ctx, s.db, func(row store.Row) (g spec.Grant, err error) {
		seat, err := s.seats.scan(row, &g.RoomName, &g.Spent)
		g.GrantID, g.Issuer, g.Holder, g.Terms = seat.GrantID, seat.Issuer, seat.Holder, seat.Terms
		g.CreatedAt, g.Turns, g.Used = seat.CreatedAt, seat.Uses, seat.Used
		return g, err
	}, `SELECT `+columns+`, r.name, g.spent FROM grants g CROSS JOIN rooms r WHERE r.id = g.room AND g.kind = 'room' AND g.ended_at = 0 AND `+where, args...)
}

// Held returns an agent's grant in a room. If it has none, that is the zero grant, which allows nothing.
func (s *Service) Held(ctx context.Context, holder spec.PersonID, room spec.RoomID) (spec.Grant, error) {
	grants, err := s.live(ctx, `g.room = $1 AND g.holder = $2`, room, holder)
	if len(grants) == 0 {
		return spec.Grant{}, err
	}
	return grants[0], nil
}

// Issued returns a person's grants that have not ended, and what each holder has
// used under all that they ever issued.
func (s *Service) Issued(ctx context.Context, issuer spec.PersonID) ([]spec.Grant, map[spec.PersonID]spec.Usage, error) {
	grants, err := s.live(ctx, `g.issuer = $1 ORDER BY r.folded_name`, issuer)
	used := map[spec.PersonID]spec.Usage{}
	return grants, used, errors.Join(err, s.db.Each(ctx,
		`SELECT holder, CAST(sum(tokens) AS BIGINT), CAST(sum(spend_micros) AS BIGINT) FROM grants WHERE issuer = $1 AND kind IN ('room', 'task.process') GROUP BY holder`, []any{issuer},
		func(row store.Row) error {
			var holder spec.PersonID
			var usage spec.Usage
			err := row.Scan(&holder, &usage.Tokens, &usage.SpendMicros)
			used[holder] = usage
			return err
		}))
}

// Published reports whether a seat is that of an agent which outsiders call.
func (s *Service) Published(ctx context.Context, seat spec.GrantID) (bool, error) {
	return store.One(ctx, s.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM grants WHERE parent = $1 AND parent <> '' AND kind = $2 AND ended_at = 0)`, seat, spec.RouteGrant)
}
