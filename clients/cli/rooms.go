package cli

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"parley/clients/sdk"
	"parley/spec"
)

const roomRoles = "owner|moderator|member"

var roomSettingFlags = []flag{
	{"topic", "what the room is for, as a line of `TEXT`"},
	{"visibility", "`private|open`: whether anyone in the domain may find and join it"},
	{"history", "`from_join|shared`: whether newcomers may read what came before them"},
	{"expires", "archive the room at this `DATE`"},
}

var roomCommands = command{use: "room", short: "Create, find and run rooms", subcommands: slices.Concat([]command{
	{
		use: "create NAME", short: "Create a room, by default a private one", run: createRoom,
		flags: slices.Concat([]flag{
			{"class", "`c1|c2|c3`: who can read its content (default c1: the members and the server; c2 is restricted: the members and the enclave; c3 is sealed: the members alone)"},
			{"key", "create it once however often it is repeated with this `KEY`"},
		}, roomSettingFlags, governanceFlags),
	},
	{use: "list", short: "List your rooms, DMs, meetings and invitations", run: func(s *session) error {
		mine, err := call(s, spec.ListRooms, spec.Empty{})
		s.explainLost(mine.Lost)
		for i := range mine.Rooms {
			s.countMentions(&mine.Rooms[i])
		}
		return s.listRooms(each(mine.Rooms, err))
	}},
	{use: "browse [TEXT]", short: "List the rooms that anyone may join", run: func(s *session) error {
		return s.listRooms(s.openRooms(s.value("TEXT")))
	}},
	{use: "show ROOM", short: "Describe a room", run: showRoom},
	{use: "members ROOM", short: "List a room's members", run: inRoom(listMembers)},
	{use: "join ROOM", short: "Join an open room, or accept an invitation", run: submits(spec.MemberJoin, "Joined")},
	{use: "leave ROOM", short: "Leave a room, or decline an invitation", run: submits(spec.MemberLeave, "Left")},
	{use: "add ROOM PERSON...", short: "Add people, or invite a partner's as your guests", run: submits(spec.MemberAdd, "Added", inviteGuests)},
	{use: "invite ROOM PERSON...", short: "Invite people, who join if they wish", run: submits(spec.MemberInvite, "Invited")},
	{use: "remove ROOM PERSON...", short: "Remove people, or withdraw their invitations", run: submits(spec.MemberRemove, "Removed")},
	{use: "ban ROOM PERSON...", short: "Remove people and keep them out", run: submits(spec.MemberBan, "Banned")},
	{use: "unban ROOM PERSON...", short: "Lift a ban", run: submits(spec.MemberUnban, "Unbanned")},
	{use: "role ROOM PERSON " + roomRoles, short: "Change a member's role", run: submits(spec.MemberRole, "Changed", content(func(s *session) (spec.RoleContent, error) {
		return spec.RoleContent{Role: spec.Role(s.value(roomRoles))}, nil
	}))},
	{
		use: "edit ROOM", short: "Change a room's settings", run: submits(spec.RoomUpdate, "Changed", content(roomChange)),
		flags: append([]flag{{"name", "the room's new `NAME`"}, {"no-expiry", "do not archive the room at any date"}}, roomSettingFlags...),
	},
	{use: "archive ROOM", short: "Make a room read-only", run: submits(spec.RoomArchive, "Archived")},
	{use: "unarchive ROOM", short: "Reopen an archived room", run: submits(spec.RoomUnarchive, "Reopened")},
	{
		use: "delete ROOM", short: "Delete a room and its messages for everyone", run: submits(spec.RoomDelete, "Deleted", confirmDeletion),
		flags: []flag{{"yes", "do not ask on a terminal"}},
	},
	{use: "verify ROOM", short: "Check a room's history against the server's signatures", run: inRoom(verifyRoom)},
	roomGroupCommands,
}, guestCommands, ownershipCommands, sealedRoomCommands)}

// inRoom resolves ROOM for a command.
func inRoom(run func(*session, spec.RoomID) error) func(*session) error {
	return func(s *session) error {
		room, err := s.room()
		if err != nil {
			return err
		}
		return run(s, room)
	}
}

func (s *session) getRoom() (spec.Room, error) {
	room, err := s.room()
	if err != nil {
		return spec.Room{}, err
	}
	return call(s, spec.GetRoom, spec.InRoom{Room: room})
}

func createRoom(s *session) error {
	expires, err := s.moment("expires")
	if err != nil {
		return err
	}
	governance, err := s.governance()
	if err != nil {
		return err
	}
	room, err := call(s, spec.CreateRoom, body(spec.NewRoom{
		Key: cmp.Or(s.value("key"), sdk.NewKey()), Name: s.value("NAME"), Topic: s.value("topic"), Class: spec.Class(s.value("class")),
		Visibility: spec.Visibility(s.value("visibility")), History: spec.HistoryMode(s.value("history")), ExpiresAt: expires, Governance: governance,
	}))
	if err != nil {
		return err
	}
	return s.report(room, "Created the %s room %s as %s", room.Visibility, s.title(&room), room.RoomID)
}

func roomChange(s *session) (spec.RoomChange, error) {
	expires, err := s.moment("expires")
	change := spec.RoomChange{
		Visibility: spec.Visibility(s.value("visibility")), History: spec.HistoryMode(s.value("history")),
		ExpiresAt: expires, NoExpiry: s.has("no-expiry"),
	}
	if s.has("name") {
		change.Name = new(s.value("name"))
	}
	if s.has("topic") {
		change.Topic = new(s.value("topic"))
	}
	if err == nil && change == (spec.RoomChange{}) {
		err = Usagef("give a flag that says what to change")
	}
	return change, err
}

func confirmDeletion(s *session, room spec.RoomID, _ *spec.Submission) error {
	if s.has("yes") || !s.interactive() {
		return nil
	}
	answer, err := s.ask(fmt.Sprintf("Delete %s and its messages for everyone? This cannot be undone. Type yes: ", s.titleOf(room)))
	if err != nil || answer != "yes" {
		return errors.New("the room was not deleted")
	}
	return nil
}

var classMarks = map[spec.Class]string{spec.Restricted: " (restricted)", spec.Sealed: " (sealed)"}

func (s *session) listRooms(rooms iter.Seq2[*spec.Room, error]) error {
	return list(s, rooms, "ROOM,MEMBERS,UNREAD,YOU,SHARED WITH,ID", func(room *spec.Room) row {
		unread := when(room.Unread > 0, fmt.Sprint(room.Unread)) + when(room.Mentions > 0, " ("+count(room.Mentions, "mention")+")")
		return row{s.title(room) + when(room.Kind == spec.KindMeeting, " (meeting)") + classMarks[spec.ClassOf(room.RoomID)], room.MemberCount, unread, standing(room), s.sharedWith(room), room.RoomID}
	})
}

// standing says where the person stands with a room.
func standing(room *spec.Room) string {
	text := string(room.Membership)
	switch room.Membership {
	case spec.Joined:
		text = string(room.Role)
	case spec.Outside:
		text = "not joined"
	}
	return text + when(room.Muted, ", muted") + when(room.State == spec.Archived, ", archived") + when(room.Standing != "", ", "+string(room.Standing))
}

func showRoom(s *session) error {
	room, err := s.getRoom()
	if err != nil {
		return err
	}
	s.countMentions(&room)
	result := struct {
		spec.Room
		Sharing *spec.Sharing `json:"sharing,omitzero"`
	}{Room: room}
	canHaveMotions := room.Governance.TransferThreshold > 1 && room.Kind != spec.KindDM
	if room.Membership == spec.Joined && (len(room.Partners) > 0 || canHaveMotions) {
		sharing, err := call(s, spec.GetSharing, spec.InRoom{Room: room.RoomID})
		if result.Sharing = &sharing; err != nil {
			return err
		}
	}
	return s.describe(result, append([]row{
		{"Room", s.title(&room)}, {"ID", room.RoomID}, {"Topic", room.Topic}, {"Kind", room.Kind},
		{"Visibility", room.Visibility}, {"History", room.History}, {"Class", room.Class},
		{"Owner", fmt.Sprintf("%s, epoch %d", room.OwnerDomain, room.OwnerEpoch)}, {"Created", room.CreatedAt}, {"Expires", room.ExpiresAt},
		{"Members", cmp.Or(join(room.Participants), fmt.Sprint(room.MemberCount))}, {"You", standing(&room)}, {"Invited by", inviter(&room)}, {"Unread", room.Unread},
	}, s.sharingRows(&room, result.Sharing)...)...)
}

func listMembers(s *session, room spec.RoomID) error {
	pages := sdk.Pages(s.ctx, s.client, spec.ListMembers, spec.MemberQuery{Room: room}, func(query *spec.MemberQuery, page *spec.MemberPage) bool {
		query.After = page.Next
		return page.Next != ""
	})
	members := sdk.Items(pages, func(page *spec.MemberPage) []spec.Member { return page.Members })
	return list(s, members, "PERSON,ROLE,STATE", func(m *spec.Member) row { return row{m.Profile, m.Role, m.Membership} })
}

func verifyRoom(s *session, room spec.RoomID) error {
	report, err := s.client.VerifyRoom(s.ctx, room)
	if err != nil {
		return err
	}
	var stretches []string
	for _, stretch := range report.Stretches {
		stretches = append(stretches, fmt.Sprintf("%d to %d", stretch.First, stretch.Last))
	}
	return s.report(report, "Verified %s (%s) against the signatures of %s%s", count(report.Events, "event"), join(stretches),
		join(report.Signers), when(report.Hidden > 0, fmt.Sprintf("; you may see only the hash of %d", report.Hidden)))
}
