package cli

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
)

// room resolves the parameter ROOM.
func (s *session) room() (spec.RoomID, error) { return s.findRoom(s.value("ROOM")) }

// optionalRoom resolves --room, if it was given.
func (s *session) optionalRoom() (spec.RoomID, error) {
	if !s.has("room") {
		return "", nil
	}
	return s.findRoom(s.value("room"))
}

// findRoom resolves an ID, a name or "@person,@person". Open rooms that the
// person is not in are considered for joining, or if nothing else matches.
func (s *session) findRoom(text string) (spec.RoomID, error) {
	if text = strings.TrimSpace(text); spec.IsRoomID(text) {
		return spec.RoomID(text), nil
	}
	if text == "" {
		return "", Usagef("ROOM is empty")
	}
	mine, err := call(s, spec.ListRooms, spec.Empty{})
	if err != nil {
		return "", err
	}
	if strings.HasPrefix(text, "@") { // Never a room's name, or anyone could make one that catches a DM.
		return s.findDM(mine.Rooms, strings.Split(text, ","))
	}
	matches, joining := sdk.RoomsNamed(s.inUse(mine.Rooms), text), s.cmd.Name() == "join"
	if joining || len(matches) == 0 || s.cmd.Name() == "leave" {
		matches = sdk.RoomsNamed(mine.Rooms, text)
	}
	if joining || len(matches) == 0 {
		for room, err := range s.openRooms(strings.TrimPrefix(text, "#")) {
			if err != nil {
				return "", err
			}
			if !slices.ContainsFunc(matches, func(match spec.Room) bool { return match.RoomID == room.RoomID }) {
				matches = append(matches, *room)
			}
		}
		matches = sdk.RoomsNamed(matches, text)
	}
	switch len(matches) {
	case 0:
		s.explainLost(mine.Lost)
		return "", spec.Errorf(spec.NotFound, "no room is called %q; 'parley room list' shows yours", text)
	case 1:
		return matches[0].RoomID, nil
	}
	var choices strings.Builder
	for _, room := range matches {
		fmt.Fprintf(&choices, "\n%s  %s, %s, created %s%s", room.RoomID, count(room.MemberCount, "member"), standing(&room), cellText(room.CreatedAt),
			when(len(room.Partners) > 0, ", shared with "+s.sharedWith(&room)))
	}
	return "", fmt.Errorf("%q is ambiguous: %d rooms have that name. Use one of their IDs:%s", text, len(matches), &choices)
}

func (s *session) openRooms(containing string) iter.Seq2[*spec.Room, error] {
	return sdk.Items(sdk.Pages(s.ctx, s.client, spec.BrowseRooms, spec.PageQuery{Query: containing}, func(query *spec.PageQuery, page *spec.RoomPage) bool {
		query.After = page.Next
		return page.Next != ""
	}), func(page *spec.RoomPage) []spec.Room { return page.Rooms })
}

// handle returns a person's name or ID as the server takes it.
func handle(text string) string {
	return strings.ToLower(strings.TrimPrefix(strings.TrimSpace(text), "@"))
}

// person resolves a handle or an ID.
func (s *session) person(text string) (spec.PersonID, error) {
	if text = handle(text); spec.IsPersonID(text) {
		return spec.PersonID(text), nil
	}
	profile, err := call(s, spec.LookUpPerson, spec.OfPerson{Person: text})
	if spec.CodeOf(err) == spec.NotFound && !strings.Contains(text, "@") { // For an address, the server knows the cause.
		err = spec.Errorf(spec.NotFound, "nobody has the handle %q", text)
	}
	return profile.PersonID, err
}

func (s *session) people(names []string) (people []spec.PersonID, err error) {
	for _, list := range names {
		for name := range strings.SplitSeq(list, ",") {
			person, err := s.person(name)
			if err != nil {
				return nil, err
			}
			people = append(people, person)
		}
	}
	return people, nil
}

// optionalPerson resolves a parameter or flag, if it was given.
func (s *session) optionalPerson(name string) (spec.PersonID, error) {
	if !s.has(name) {
		return "", nil
	}
	return s.person(s.value(name))
}

// event resolves a parameter or flag, if it was given, that is an event's ID or seq.
func (s *session) event(room spec.RoomID, name string) (spec.EventID, error) {
	text := strings.TrimSpace(s.value(name))
	if id := spec.EventID(text); !s.has(name) || id.Seq() > 0 {
		return id, nil
	}
	seq, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seq < 1 {
		return "", Usagef("%q is neither an event's ID nor its number in 'parley history'", text)
	}
	page, err := call(s, spec.GetHistory, spec.HistoryQuery{Room: room, From: seq, Limit: 1})
	if err != nil {
		return "", err
	}
	if len(page.Events) == 0 || page.Events[0].Seq != seq {
		return "", spec.Errorf(spec.NotFound, "the room has no event %d that you may see", seq)
	}
	return page.Events[0].EventID, nil
}

// title returns what a room is called: for a DM, the others in it. Only a DM's
// starts with @.
func (s *session) title(room *spec.Room) string {
	if room.Kind != spec.KindDM {
		return "#" + room.Name
	}
	var others []string
	for _, person := range room.Participants {
		if person.PersonID != s.client.Identity().Person || len(room.Participants) == 1 {
			others = append(others, "@"+person.Handle)
		}
	}
	return strings.Join(others, ",")
}

// titleOf falls back on the ID, since an event can outlast the reader's sight of its room.
func (s *session) titleOf(id spec.RoomID) string {
	if _, known := s.titles[id]; !known {
		s.titles[id] = ""
		if room, err := call(s, spec.GetRoom, spec.InRoom{Room: id}); err == nil {
			s.titles[id] = s.title(&room)
		}
	}
	return cmp.Or(s.titles[id], string(id))
}
