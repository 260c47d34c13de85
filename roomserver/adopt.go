package roomserver

import (
	"cmp"
	"errors"
	"slices"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// A copy takes its state from the room's owner, as a whole. It cannot replay it
// from events, since it holds only those that its members may see.

// ChangeAsRelay starts the server's change to a room on a partner's word, or returns nil if there is no such room.
func (s *Service) ChangeAsRelay(tx *ledger.Tx, id spec.RoomID) (*Change, error) {
	change, err := s.ChangeAsWorkload(tx, id, "federation", "")
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	}
	return change, err
}

// Because names the command's latest audit record as the parent of the events that the server adds.
func (c *Change) Because() { c.actor.Parent = AuditParent(c.Tx) }

// NewCopy starts the copy of a partner's room. The command's next entry must be a record.
func (s *Service) NewCopy(tx *ledger.Tx, id spec.RoomID, ownership rules.Ownership, state *spec.SharedState) (*Change, error) {
	room := rules.Room{Number: tx.NextPosition(), ID: id, CreatedAt: state.CreatedAt, Sharing: rules.Sharing{Ownership: ownership}}
	room.Kind, room.Class, room.Visibility, room.State = state.Kind, spec.ClassOf(id), spec.Private, spec.Active
	created, err := s.newState(tx, room)
	return &Change{Tx: tx, Room: room, service: s, state: created, actor: workloadActor("federation", "")}, err
}

// Adopt gives a copy its owner's state, which [CheckState] has passed. It returns
// the seqs that this domain's members can see by the seats that it changed.
func (c *Change) Adopt(state *spec.SharedState, roll *identity.Roll, takingOver bool) (opened []rules.Interval, err error) {
	room := &c.Room
	if state.Kind != room.Kind || state.Class != room.Class {
		return nil, spec.Errorf(spec.ClassRefused, "a room's kind and class never change")
	}
	if state.Parted {
		room.Revision = state.AsOf
	} else {
		adoptSettings(room, state, roll)
	}
	c.Save()
	for _, seat := range state.Seats {
		member, err := c.adoptSeat(seat, roll.Person(seat.Address), takingOver)
		if err != nil {
			return nil, err
		}
		if member.Membership == spec.Joined && seat.Address.Home() == c.service.domain() {
			opened = append(opened, member.Visible()...)
		}
	}
	for _, part := range c.service.parts {
		if value := state.Parts[part.Name]; value != nil && (part.Live || takingOver) {
			if err := part.Adopt(c, value); err != nil {
				return nil, err
			}
		}
	}
	return rules.Merge(opened), nil
}

func adoptSettings(room *rules.Room, state *spec.SharedState, roll *identity.Roll) {
	room.RoomSettings = settingsOf(state)
	room.Governance = spec.Governance{
		Approvers: idsOf(roll, state.Governance.Approvers), Recoverers: idsOf(roll, state.Governance.Recoverers),
		TransferThreshold: state.Governance.TransferThreshold, RecoveryThreshold: state.Governance.RecoveryThreshold,
	}
	room.State, room.SharedFrom, room.MembershipEpoch, room.Members = state.State, state.SharedFrom, state.MembershipEpoch, state.Members
	room.Revision, room.Guests = state.Revision, map[string]int64{}
	for _, partner := range state.Partners {
		room.Guests[partner] = 1
	}
}

func (c *Change) adoptSeat(seat spec.Seat, person identity.Person, takingOver bool) (rules.Member, error) {
	after := rules.Member{Person: person.PersonID, Membership: seat.Membership, Role: seat.Role, Intervals: seat.Intervals, Floor: seat.Floor, NoticeSeq: seat.NoticeSeq}
	after, err := c.keepPast(after)
	if err != nil {
		return after, err
	}
	if err := c.rememberStays(after); err != nil {
		return after, err
	}
	if seat.Address.Home() != c.service.domain() {
		c.seat(after, after, seat.Revision)
		return after, nil
	}
	before, err := c.Member(person.PersonID)
	if err != nil {
		return after, err
	}
	if after.Membership == spec.Joined && before.Membership != spec.Joined {
		asked, err := store.One(c.Context(), c.DB(), store.Value[bool], `SELECT EXISTS (SELECT 1 FROM members WHERE room = $1 AND person = $2 AND asked)`, c.Room.Number, person.PersonID)
		if err != nil {
			return after, err
		}
		if !asked { // An owner cannot put anyone here in a room against their will, or this domain's.
			if !takingOver {
				c.Record(spec.AuditRecord{Action: "relay.seat", Person: person.PersonID, Resource: string(c.Room.ID), Reason: "They have not asked to join."})
				return before, nil
			}
			c.unwilling = append(c.unwilling, person.PersonID)
		}
	}
	// Holds reach back over past stays, so those are never forgotten.
	for _, past := range before.Intervals {
		if past.Until != rules.Forever {
			after.Intervals = rules.Merge(append(slices.Clone(after.Intervals), past))
		}
	}
	c.seat(before, after, seat.Revision)
	if after.Membership == spec.Joined && !person.PersonID.IsAgent() { // An agent's stands until its grant ends.
		c.Write(`UPDATE members SET asked = FALSE WHERE room = $1 AND person = $2`, c.Room.Number, person.PersonID)
	}
	return after, nil
}

// keepPast takes an owner's word only for its own time. It could otherwise have
// this domain send it, or anyone, the history that it was not given.
func (c *Change) keepPast(after rules.Member) (rules.Member, error) {
	last, self := c.Room.Last, c.service.domain()
	if last.Cutoff == 0 {
		return after, nil
	}
	before, err := c.Member(after.Person)
	stayed := before.Membership == spec.Joined && after.Membership == spec.Joined
	if spec.DomainOf(after.Person) == self && !stayed && last.From != self { // News of their coming or going may be late.
		return after, err
	}
	return after.WithPast(before, last.Cutoff), err
}

// PersonAt returns this domain's ID for an address that a part names.
func (c *Change) PersonAt(address spec.Address) (spec.PersonID, error) {
	if !address.Valid() {
		return "", spec.Errorf(spec.InvalidRequest, "%.80q is not an address", address)
	}
	if address.Home() != c.service.domain() {
		return spec.ForeignIDOf(c.service.domain(), address), nil
	}
	person, err := c.service.directory.Find(c.Context(), string(address))
	return person.PersonID, err
}

// Roster returns everyone who knows of the room, with this command's changes.
func (c *Change) Roster() ([]rules.Member, error) {
	stored, err := store.List(c.Context(), c.DB(), func(row store.Row) (rules.Member, error) {
		var stored memberRow
		var person spec.PersonID
		if err := row.Scan(append(stored.fields(), &person)...); err != nil {
			return rules.Member{}, err
		}
		return stored.member(person)
	}, `SELECT `+memberColumns+`, m.person FROM members m WHERE m.room = $1 AND m.membership IN ('joined', 'invited', 'waiting')`, c.Room.Number)
	roster := slices.DeleteFunc(stored, func(member rules.Member) bool { return c.edited[member.Person].Person != "" })
	for _, member := range c.edited {
		if member.Knows() {
			roster = append(roster, member)
		}
	}
	slices.SortFunc(roster, func(a, b rules.Member) int { return cmp.Compare(a.Person, b.Person) })
	return roster, err
}

// TakeOver makes a copy the room, once its ownership says so. The new owner alone has
// a role, and governs it. It returns the roster, and those on it who never asked to be.
func (c *Change) TakeOver(owner spec.PersonID, wholeHistory bool) (roster []rules.Member, unwilling []spec.PersonID, err error) {
	if roster, err = c.Roster(); err != nil {
		return nil, nil, err
	}
	room, first := &c.Room, c.Room.Last.Cutoff+1
	if room.SharedFrom != 0 && !wholeHistory {
		room.SharedFrom = first
	}
	room.Governance = rules.SoleGovernor(owner)
	room.Guests, room.Members, room.Owners, room.Revision = map[string]int64{}, 0, 0, first
	for i, before := range roster {
		after := before
		if room.IsGuest(after.Person) {
			room.Guests[spec.DomainOf(after.Person)]++
		}
		if after.Membership != spec.Joined {
			continue
		}
		if after.Role = spec.RoleMember; after.Person == owner {
			after.Role, room.Owners = spec.RoleOwner, 1
		}
		if !after.Person.IsAgent() {
			room.Members++
		}
		if room.SharedFrom != 0 && wholeHistory && !room.IsGuest(after.Person) {
			after.Intervals, after.Floor = rules.Merge(append(slices.Clone(after.Intervals), rules.Interval{From: room.SharedFrom, Until: rules.Forever})), 0
		}
		roster[i] = after
		c.seat(before, after, first)
	}
	c.Write(`UPDATE members SET notice_seq = 0 WHERE room = $1 AND notice_seq >= $2`, room.Number, first)
	c.Save()
	return roster, c.unwilling, nil
}
