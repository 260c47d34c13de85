package cli

import (
	"strings"

	"parley/spec"
)

var scimCommands = command{use: "scim", short: "Let the company's directory admit and offboard people", subcommands: []command{
	{use: "start", short: "Get the directory's token, ending any earlier one; needs approval", run: func(s *session) error {
		started, err := call(s, spec.StartProvisioning, spec.Empty{})
		if err != nil {
			return err
		}
		return s.describe(started, row{"SCIM URL", started.URL}, row{"Token, shown once", started.Token})
	}},
	{use: "stop", short: "End the directory's token; nobody's access changes", run: func(s *session) error {
		_, err := call(s, spec.StopProvisioning, spec.Empty{})
		return s.confirm(err, "Stopped")
	}},
	{use: "status", short: "Say whether it is on, and how much the directory has sent", run: func(s *session) error {
		p, err := call(s, spec.GetProvisioning, spec.Empty{})
		if err != nil {
			return err
		}
		return s.describe(p, row{"On", p.On}, row{"SCIM URL", p.URL}, row{"Token issued", p.IssuedAt}, row{"People", p.Users}, row{"With an account", p.Accounts}, row{"Groups", p.Groups})
	}},
}}

var roomGroupCommands = command{use: "group", short: "Keep the members of a group of the company's directory in a room that you own", subcommands: []command{
	{use: "list ROOM", short: "List the groups, and which of them the room follows", run: func(s *session) error {
		_, all, err := s.groups()
		return list(s, each(all, err), "GROUP,MEMBERS,FOLLOWED,ID", func(g *spec.Group) row { return row{g.Name, g.Members, g.Linked, g.ID} })
	}},
	{use: "follow ROOM GROUP", short: "Add the group's members, now and as it changes", run: byGroup(spec.LinkGroup, "The room follows the group")},
	{use: "unfollow ROOM GROUP", short: "Stop that, and remove those whom the group brought", run: byGroup(spec.UnlinkGroup, "The room no longer follows the group")},
}}

func (s *session) groups() (spec.RoomID, []spec.Group, error) {
	room, err := s.room()
	if err != nil {
		return "", nil, err
	}
	all, err := call(s, spec.ListGroups, spec.InRoom{Room: room})
	return room, all.Groups, err
}

func byGroup(endpoint spec.Endpoint[spec.RoomGroup, spec.Empty], done string) func(*session) error {
	return func(s *session) error {
		room, all, err := s.groups()
		if err != nil {
			return err
		}
		name := strings.TrimSpace(s.value("GROUP"))
		for _, group := range all {
			if group.ID == name || strings.EqualFold(group.Name, name) {
				_, err := call(s, endpoint, spec.RoomGroup{Room: room, Group: group.ID})
				return s.confirm(err, done)
			}
		}
		return spec.Errorf(spec.NotFound, "the directory has no group %q; 'parley room group list' shows them", name)
	}
}
