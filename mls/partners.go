package mls

import (
	"context"
	"maps"
	"slices"

	"parley/internal/ledger"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// Partners makes the partner calls of sealed rooms, which [Service.Hear], [Service.PlanFor] and [Service.ClaimFor] answer.
type Partners interface {
	Tell(ctx context.Context, owner string, list *spec.GuestDevices) error
	Plan(ctx context.Context, owner string, asked *spec.GuestPlan) (spec.Plan, error)
	Claim(ctx context.Context, home string, asked *spec.KeyPackageClaim) (spec.ClaimedKeyPackages, error)
}

var errNotShared = spec.Errorf(spec.NotFound, "no such sealed room is shared between the two domains")

func checkList(home string, list *spec.GuestDevices) error {
	if max(len(list.Members), len(list.Devices)) > 2*spec.MaxSealedDevices {
		return spec.Errorf(spec.TooLarge, "a sealed room holds %d devices", spec.MaxSealedDevices)
	}
	addresses := slices.Clone(list.Members)
	for i := range list.Devices {
		if err := checkDevice(&list.Devices[i]); err != nil {
			return err
		}
		addresses = append(addresses, list.Devices[i].Credential.Address)
	}
	if slices.ContainsFunc(addresses, func(member spec.Address) bool { return !member.Valid() || member.Home() != home }) {
		return spec.Errorf(spec.ForgedSender, "%s can speak only for its own members' devices", home)
	}
	return nil
}

// hosted returns a sealed room that this domain owns, and that a partner has members in.
func (s *Service) hosted(ctx context.Context, partner string, id spec.RoomID) (rules.Room, error) {
	view, err := s.rooms.ViewFor(ctx, partner, id)
	switch {
	case err != nil && spec.CodeOf(err) != spec.NotFound:
		return rules.Room{}, err
	case err != nil || view.Room.Class != spec.Sealed || view.Room.Guests[partner] == 0 || view.Room.State == spec.Deleted:
		return rules.Room{}, errNotShared
	case view.Room.OwnerDomain != s.domain():
		return rules.Room{}, spec.Errorf(spec.Unavailable, "the room has moved; try again once its new owner has made itself known")
	}
	return view.Room, nil
}

// Hear takes a partner's list of its members' devices.
func (s *Service) Hear(ctx context.Context, home string, list *spec.GuestDevices) error {
	if _, err := s.hosted(ctx, home, list.Room); err != nil {
		return err
	}
	if err := checkList(home, list); err != nil {
		return err
	}
	return s.hear(ctx, home, list.Room, list)
}

// hear stores a list that has been checked. Without one, it notes that the home has been asked after its members.
func (s *Service) hear(ctx context.Context, home string, room spec.RoomID, list *spec.GuestDevices) error {
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		c, err := s.rooms.ChangeAsWorkload(tx, room, roomserver.PartnerWorkload, "")
		if err != nil {
			return err
		}
		homes, err := s.guestDevices(tx.Context(), c.Room.Number)
		if err != nil {
			return err
		}
		known, next := homes[home], homes[home]
		if list != nil && list.AsOfMS >= known.AsOfMS {
			next = *list
		}
		members, err := s.members(tx.Context(), c.Room)
		if list == nil {
			next.Members = membersFrom(home, members)
		}
		if err != nil || string(spec.MustEncode(next)) == string(spec.MustEncode(known)) {
			return err
		}
		tx.Record(spec.AuditRecord{Action: "sealed.devices", Allowed: true, Resource: string(room), Details: map[string]string{"partner": home}})
		saveList(c, home, &next)
		return nil
	})
}

func membersFrom(home string, members map[spec.Address]spec.PersonID) []spec.Address {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(member spec.Address) bool { return member.Home() != home })
}

// PlanFor is [Service.Plan] for a partner's member.
func (s *Service) PlanFor(ctx context.Context, home string, asked *spec.GuestPlan) (spec.Plan, error) {
	if err := s.Hear(ctx, home, &asked.Home); err != nil {
		return spec.Plan{}, err
	}
	room, err := s.hosted(ctx, home, asked.Home.Room)
	if err != nil {
		return spec.Plan{}, err
	}
	if !slices.ContainsFunc(asked.Home.Devices, func(d spec.OfferedDevice) bool {
		return d.Credential.ID() == asked.Device && d.Credential.Address == asked.Member
	}) {
		return spec.Plan{}, spec.Errorf(spec.ForgedSender, "the device is not that member's")
	}
	return s.plan(ctx, room, spec.AuditRecord{Person: spec.ForeignIDOf(s.domain(), asked.Member.Owner())}, asked.PlanRequest)
}

// ClaimFor gives a room's owner KeyPackages of this domain's members of it.
func (s *Service) ClaimFor(ctx context.Context, owner string, asked *spec.KeyPackageClaim) (answer spec.ClaimedKeyPackages, err error) {
	view, err := s.rooms.ViewFor(ctx, owner, asked.Room)
	if err != nil && spec.CodeOf(err) != spec.NotFound {
		return answer, err
	} else if err != nil || view.Room.Class != spec.Sealed || view.Room.OwnerDomain != owner {
		return answer, errNotShared
	}
	if answer.Home, err = s.ownList(ctx, view.Room); err != nil {
		return answer, err
	}
	var added []spec.DeviceID
	for _, device := range answer.Home.Devices {
		if id := device.Credential.ID(); !slices.Contains(asked.Except, id) {
			added = append(added, id)
		}
	}
	answer.SingleUse, err = s.claim(ctx, spec.AuditRecord{Resource: string(asked.Room), Details: map[string]string{"partner": owner}}, added)
	return answer, err
}

// ownList returns this domain's members of a room, and their devices. It counts those
// who are invited, since the owner knows that one has joined before their home does.
func (s *Service) ownList(ctx context.Context, room rules.Room) (list spec.GuestDevices, err error) {
	list, room.Kind = spec.GuestDevices{Room: room.ID, AsOfMS: s.ledger.Now().UnixMilli()}, spec.KindDM
	members, err := s.members(ctx, room)
	if err != nil {
		return list, err
	}
	list.Members = membersFrom(s.domain(), members)
	list.Devices, err = s.localDevices(ctx, room)
	return list, err
}

func saveList(c *roomserver.Change, home string, list *spec.GuestDevices) {
	c.Write(`INSERT INTO guest_devices VALUES ($1, $2, $3) ON CONFLICT (room, home) DO UPDATE SET devices = $3`,
		c.Room.Number, home, []byte(spec.MustEncode(list)))
	c.Changed(string(c.Room.ID))
}
