package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
)

var dmCommand = command{
	use: "dm PERSON...", short: "Start or find direct messages with one or more people", run: openDM,
	flags: []flag{{"class", "`c1|c2|c3`: who can read them (default c1). @handle then means the highest class that you have"}},
}

func openDM(s *session) error {
	people, err := s.people(s.arguments["PERSON"])
	if err != nil {
		return err
	}
	room, err := call(s, spec.OpenDM, body(spec.NewDM{People: people, Class: spec.Class(s.value("class"))}))
	if err != nil {
		return err
	}
	queued, err := s.acceptDM(&room)
	if err != nil {
		return err
	}
	return s.report(room, "Direct messages with %s are in %s%s", s.title(&room), room.RoomID,
		when(queued, ". Your acceptance is queued until "+room.OwnerDomain+" can be reached"))
}

// findDM opens a DM only to send to it: looking must not show up for the others.
func (s *session) findDM(rooms []spec.Room, names []string) (spec.RoomID, error) {
	people, err := s.people(names)
	if err != nil {
		return "", err
	}
	wanted := slices.Compact(slices.Sorted(slices.Values(append(people, s.client.Identity().Person))))
	slices.SortStableFunc(rooms, func(a, b spec.Room) int { // The most private first, then one in good standing, and then the one that 'dm' would open.
		return cmp.Or(cmp.Compare(spec.ClassOf(b.RoomID), spec.ClassOf(a.RoomID)), cmp.Compare(a.Standing, b.Standing), cmp.Compare(a.RoomID, b.RoomID))
	})
	for _, room := range rooms {
		if room.Kind == spec.KindDM && len(room.Participants) == len(wanted) &&
			!slices.ContainsFunc(room.Participants, func(p spec.Profile) bool { return !slices.Contains(wanted, p.PersonID) }) {
			return room.RoomID, nil
		}
	}
	if s.cmd.Name() != "send" {
		return "", spec.Errorf(spec.NotFound, "you have no direct messages with %s; 'parley dm' starts them", strings.Join(names, ", "))
	}
	room, err := call(s, spec.OpenDM, body(spec.NewDM{People: people}))
	return room.RoomID, err
}

// acceptDM takes up an invitation to a partner's DM, and reports whether that still waits for the partner.
func (s *session) acceptDM(room *spec.Room) (queued bool, err error) {
	if room.Kind != spec.KindDM || room.Membership != spec.Invited {
		return false, nil
	}
	receipt, err := s.client.Submit(s.ctx, room.RoomID, sdk.NewSubmission(spec.MemberJoin, spec.Refs{}, nil))
	if err != nil && spec.CodeOf(err) != spec.NoChange { // Another device may have been first.
		return false, err
	}
	*room, err = call(s, spec.GetRoom, spec.InRoom{Room: room.RoomID})
	return receipt.State == spec.Forwarding, err
}

// acceptToSend takes a message to a partner's DM for the acceptance of its invitation. A room's must be accepted outright.
func acceptToSend(s *session, id spec.RoomID, _ *spec.Submission) error {
	if !foreign(s, id) {
		return nil
	}
	room, err := call(s, spec.GetRoom, spec.InRoom{Room: id})
	if spec.CodeOf(err) == spec.NotFound {
		return nil // The send will say so, unless it repeats one that has a receipt.
	} else if err != nil {
		return err
	}
	if room.Kind != spec.KindDM && room.Membership == spec.Invited {
		return fmt.Errorf("nothing was sent: you are invited to the room, and accept with 'parley room join %s'", id)
	}
	queued, err := s.acceptDM(&room)
	if queued {
		return fmt.Errorf("nothing was sent: %s cannot be reached, so your acceptance of the invitation is queued; send again once it is back", room.OwnerDomain)
	}
	return err
}

// invitedDMs returns the DMs that partners have opened, whose tasks stay unseen until they are accepted.
func (s *session) invitedDMs() ([]spec.Room, error) {
	mine, err := call(s, spec.ListRooms, spec.Empty{})
	return slices.DeleteFunc(mine.Rooms, func(room spec.Room) bool { return room.Kind != spec.KindDM || room.Membership != spec.Invited }), err
}
