package roomserver

import (
	"cmp"
	"context"
	"strings"

	"parley/internal/identity"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// Members returns a page of a room's roster.
func (s *Service) Members(ctx context.Context, caller *identity.Caller, in *spec.MemberQuery) (page spec.MemberPage, err error) {
	view, err := s.View(ctx, caller, in.Room)
	if err != nil {
		return page, err
	}
	query := sortingMembers
	if view.Room.Members > maxSortedMembers {
		query = walkingPeople
	}
	page.Members, err = s.rosterBy(ctx, query, view.Room.Number, in.PageQuery, spec.Joined, spec.Invited, spec.Waiting, spec.Banned)
	if len(page.Members) == in.Limit {
		page.Next = page.Members[in.Limit-1].Handle
	}
	return page, err
}

// Waiting returns the people in the room's lobby.
func (v *View) Waiting(ctx context.Context) ([]spec.Member, error) {
	return v.service.roster(ctx, v.Room.Number, spec.PageQuery{Limit: spec.MaxInvitees}, spec.Waiting)
}

// nameMatches is the page condition on people p, for $2 (after), $3 and $4 (the query).
const nameMatches = `p.handle > $2 AND (p.handle LIKE $3 ESCAPE '\' OR lower(p.name) LIKE $3 ESCAPE '\' OR p.name LIKE $4 ESCAPE '\')`

func pageArgs(first any, page spec.PageQuery, more ...any) []any {
	return append([]any{first, page.After, store.Containing(strings.ToLower(page.Query)), store.Containing(page.Query), page.Limit}, more...)
}

// A page of a large room is found sooner among the domain's people, who are in order, than by sorting
// its members. PostgreSQL would turn a join round, since it plans for a room of average size.
const (
	maxSortedMembers = 1000
	sortingMembers   = `
		SELECT p.id, p.handle, p.name, m.membership, m.role FROM members m CROSS JOIN people p
		WHERE m.room = $1 AND p.id = m.person AND m.membership` + rosterPage
	walkingPeople = `
		SELECT p.id, p.handle, p.name, (SELECT membership` + theirSeat + `), (SELECT role` + theirSeat + `) FROM people p
		WHERE (SELECT membership` + theirSeat + `)` + rosterPage
	theirSeat  = ` FROM members WHERE room = $1 AND person = p.id`
	rosterPage = ` = ANY($6) AND ` + nameMatches + ` ORDER BY p.handle LIMIT $5`
)

func (s *Service) roster(ctx context.Context, room int64, page spec.PageQuery, memberships ...spec.Membership) ([]spec.Member, error) {
	return s.rosterBy(ctx, sortingMembers, room, page, memberships...)
}

func (s *Service) rosterBy(ctx context.Context, query string, room int64, page spec.PageQuery, memberships ...spec.Membership) ([]spec.Member, error) {
	return store.List(ctx, s.db, func(row store.Row) (m spec.Member, err error) {
		err = row.Scan(&m.PersonID, &m.Handle, &m.Name, &m.Membership, &m.Role)
		m.Role = cmp.Or(m.Role, spec.RoleMember)
		return m, err
	}, query, pageArgs(room, page, store.Strings(memberships))...)
}

// contactsOf selects the people who share a room with $1.
const contactsOf = `
	SELECT other.person FROM members mine CROSS JOIN rooms r CROSS JOIN members other
	WHERE mine.person = $1 AND mine.membership = 'joined' AND r.number = mine.room AND r.state <> 'deleted'
		AND other.room = mine.room AND other.membership = 'joined' `

const contactsPage = `
	SELECT p.id, p.handle, p.name FROM (SELECT DISTINCT person FROM (` + contactsOf + `) seats) contact CROSS JOIN people p
	WHERE p.id = contact.person AND p.id <> $1 AND p.owner = '' AND ` + nameMatches + ` ORDER BY p.handle LIMIT $5`

// Contacts lists the people whom the caller can already see in some roster.
func (s *Service) Contacts(ctx context.Context, caller *identity.Caller, in *spec.PageQuery) (list spec.ProfileList, err error) {
	if err := s.directory.Check(ctx, caller, policy.Question{Action: policy.LookUpPerson}); err != nil {
		return list, err
	}
	list.People, err = store.List(ctx, s.db, identity.ScanProfile, contactsPage, pageArgs(caller.Person.ID, *in)...)
	return list, err
}

// ContactsAmong returns those of the people who share a room with person.
func (s *Service) ContactsAmong(ctx context.Context, person spec.PersonID, people []string) ([]spec.PersonID, error) {
	return store.List(ctx, s.db, store.Value[spec.PersonID],
		`SELECT p.id FROM people p WHERE p.id = ANY($2) AND EXISTS (`+contactsOf+`AND other.person = p.id)`, person, people)
}
