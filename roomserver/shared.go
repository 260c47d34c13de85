package roomserver

import (
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"parley/internal/identity"
	"parley/internal/store"
	"parley/roomserver/rules"
	"parley/spec"
)

// registerAnnouncements adds the events by which servers tell a room of its ownership and its guests.
func (s *Service) registerAnnouncements() {
	ownership := Content(func(*spec.OwnershipContent) error { return nil })
	nothing := func(*Event) error { return nil }
	for _, name := range []spec.EventType{spec.TransferPropose, spec.TransferAbort, spec.TransferCommit, spec.RoomHeir, spec.RoomRecover, spec.RoomSucceed} {
		s.Register(EventType{Name: name, Parse: ownership, Apply: nothing, Subject: Optional, Internal: true, WhileArchived: true})
	}
	s.Register(EventType{Name: spec.GuestKey, Parse: Content(func(*spec.GuestKeyContent) error { return nil }), Apply: nothing, Subject: Always, Internal: true})
}

// Part is one feature's state for a room, as it goes to another domain. It names
// people by their addresses. Every part is bound by a transfer's manifest.
type Part struct {
	Name string
	// Live parts also travel with the relay, whenever they change.
	Live bool
	// Read returns the part for a partner, or nil if the room has none. It must
	// return the same bytes until something changes.
	Read func(ctx context.Context, view *PartnerView) (jsontext.Value, error)
	// Check, if set, is asked before this domain accepts a transfer. After a
	// temporary refusal, the owner thaws the room and offers it again later.
	Check func(ctx context.Context, room rules.Room, part jsontext.Value) error
	// Adopt stores the part: in a copy if it is live, and in any case when this domain takes the room over.
	Adopt func(c *Change, part jsontext.Value) error
}

// AddPart adds a feature's part. Call it before the ledger runs.
func (s *Service) AddPart(part Part) { s.parts = append(s.parts, part) }

// Parts reads the live parts, or all of them.
func (p *PartnerView) Parts(ctx context.Context, all bool) (map[string]jsontext.Value, error) {
	parts := map[string]jsontext.Value{}
	for _, part := range p.view.service.parts {
		if all || part.Live && p.Readers.Reads() {
			value, err := part.Read(ctx, p)
			if err != nil {
				return nil, err
			} else if value != nil {
				parts[part.Name] = value
			}
		}
	}
	return parts, nil
}

// State returns the room's state without its parts, with the seats that have changed after a revision.
func (p *PartnerView) State(ctx context.Context, since int64) (state *spec.SharedState, err error) {
	if p.Readers.Know() {
		state, err = p.settings(ctx)
	} else { // A partner can put off hearing of a removal for as long as it likes.
		state = &spec.SharedState{AsOf: min(p.AsOf, p.Readers.LastNotice()), Parted: true, Kind: p.Room.Kind, Class: p.Room.Class}
	}
	if err != nil {
		return nil, err
	}
	if state.Seats, err = p.seats(ctx, since); state.Parted { // Whoever has just been invited is in the next state.
		state.Seats = slices.DeleteFunc(state.Seats, knows)
		return state, err
	}
	// A seat may have changed since the view was taken. An earlier try that arrives late must not pass for as new, and undo that.
	for _, seat := range state.Seats {
		if seat.Revision > p.Room.Revision {
			state.AsOf = max(state.AsOf, seat.Revision)
		}
	}
	return state, err
}

func (p *PartnerView) settings(ctx context.Context) (*spec.SharedState, error) {
	s, room := p.view.service, p.Room
	state := &spec.SharedState{
		AsOf: p.AsOf, Name: room.Name, Topic: room.Topic, Kind: room.Kind, Class: room.Class, History: room.History, SharedFrom: room.SharedFrom,
		State: room.State, CreatedAt: room.CreatedAt, ExpiresAt: room.ExpiresAt, MembershipEpoch: room.MembershipEpoch, Revision: room.Revision,
		Members: room.Members, Partners: room.Partners(s.domain()), Transfer: room.Transfer.TransferTerms,
		Governance: spec.SharedGovernance{TransferThreshold: room.Governance.TransferThreshold, RecoveryThreshold: room.Governance.RecoveryThreshold},
	}
	labels, err := s.directory.Labels(ctx, slices.Concat(room.Governance.Approvers, room.Governance.Recoverers))
	if err != nil {
		return nil, err
	}
	for _, id := range room.Governance.Approvers {
		state.Governance.Approvers = append(state.Governance.Approvers, labels[id])
	}
	for _, id := range room.Governance.Recoverers {
		state.Governance.Recoverers = append(state.Governance.Recoverers, labels[id])
	}
	return state, nil
}

// seats lists the roster's rows that changed after a revision. Who left before the
// partner's time is history, which only the room's next owner needs.
func (p *PartnerView) seats(ctx context.Context, since int64) ([]spec.Seat, error) {
	leftFrom := p.Readers.Since()
	if p.Taking() {
		leftFrom = 0
	}
	return store.List(ctx, p.view.service.db, func(row store.Row) (seat spec.Seat, err error) {
		var stored memberRow
		var profile spec.Profile
		if err := row.Scan(append(stored.fields(), &seat.Revision, &profile.PersonID, &profile.Handle, &profile.Name)...); err != nil {
			return seat, err
		}
		member, err := stored.member(profile.PersonID)
		seat.Label = spec.Label{Address: profile.Address(), Name: profile.Name}
		seat.Membership, seat.Role, seat.Intervals, seat.Floor, seat.NoticeSeq = member.Membership, member.Role, member.Intervals, member.Floor, member.NoticeSeq
		return seat, err
	}, changedSeats, p.Room.Number, since, p.domain, p.Readers.Reads(), leftFrom)
}

const changedSeats = `
	SELECT ` + memberColumns + `, m.revision, p.id, p.handle, p.name FROM members m CROSS JOIN people p
	WHERE m.room + 0 = $1 AND m.revision > $2 AND (m.home = $3 OR $4 AND (m.membership <> 'none' OR m.revision >= $5)) AND p.id = m.person
	ORDER BY p.id`

// CheckParts asks each feature whether this domain can take a room over.
func (s *Service) CheckParts(ctx context.Context, room rules.Room, state *spec.SharedState) error {
	for _, name := range slices.Sorted(maps.Keys(state.Parts)) {
		i := slices.IndexFunc(s.parts, func(part Part) bool { return part.Name == name })
		if i < 0 {
			return spec.Errorf(spec.UnknownCriticalField, "%s does not know the room's feature %.80q", s.domain(), name)
		}
		if check := s.parts[i].Check; check != nil {
			if err := check(ctx, room, state.Parts[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Labels returns everyone whom an update or a state names.
func Labels(people map[spec.PersonID]spec.Label, state *spec.SharedState) []spec.Label {
	labels := slices.Collect(maps.Values(people))
	if state != nil {
		labels = slices.Concat(labels, state.Governance.Approvers, state.Governance.Recoverers)
		for _, seat := range state.Seats {
			labels = append(labels, seat.Label)
		}
	}
	return labels
}

func idsOf(roll *identity.Roll, labels []spec.Label) (ids []spec.PersonID) {
	for _, label := range labels {
		ids = append(ids, roll.Person(label.Address).PersonID)
	}
	return ids
}
