package cli

import (
	"parley/clients/sdk"
	"parley/spec"
)

const domainRoles = "admin|auditor|legal|none"

var adminCommands = command{use: "admin", short: "Administer people; this gives no access to their messages", subcommands: []command{
	{use: "invite EMAIL", short: "Get a link with which someone makes an account", run: invite, flags: []flag{{"handle", "fix their `HANDLE`, which they otherwise choose"}}},
	{use: "invitations", short: "List open invitations", run: func(s *session) error {
		open, err := call(s, spec.ListInvitations, spec.Empty{})
		return list(s, each(open.Invitations, err), "EMAIL,HANDLE,EXPIRES,ID", func(i *spec.Invitation) row { return row{i.Email, i.Handle, i.ExpiresAt, i.ID} })
	}},
	{use: "uninvite ID", short: "Withdraw an invitation", run: byID(spec.WithdrawInvitation, "ID", "Withdrawn")},
	{use: "people [TEXT]", short: "List everyone, or those whose name contains some text", run: listPeople},
	{use: "devices PERSON", short: "List a person's devices, for \"device revoke\"", run: func(s *session) error {
		return s.listDevices(call(s, spec.ListHarnessesOf, s.ofPerson()))
	}},
	{use: "roles PERSON " + domainRoles + "...", short: "Set all of a person's roles; needs approval", run: setRoles},
	{use: "email PERSON EMAIL", short: "Change a person's e-mail address", run: func(s *session) error {
		return s.describePerson(call(s, spec.SetEmail, spec.ToPerson[spec.EmailChange]{Person: s.ofPerson().Person, Body: spec.EmailChange{Email: s.value("EMAIL")}}))
	}},
	{use: "offboard PERSON", short: "End a person's access for good; needs approval", run: func(s *session) error {
		return s.describePerson(call(s, spec.Offboard, s.ofPerson()))
	}},
	{use: "recover PERSON", short: "Get a link that replaces a person's lost passkeys; needs approval", run: func(s *session) error {
		return s.describeLink(call(s, spec.IssueRecoveryLink, s.ofPerson()))
	}},
	{use: "ownerless", short: "List the rooms that are left without an owner", run: listOwnerless},
	{use: "appoint ROOM_ID PERSON", short: "Make a member the owner of a room that has none", run: func(s *session) error {
		person, err := s.person(s.value("PERSON"))
		if err == nil {
			_, err = call(s, spec.AppointOwner, spec.ToRoom[spec.NewOwner]{Room: spec.RoomID(s.value("ROOM_ID")), Body: spec.NewOwner{Person: person}})
		}
		return s.confirm(err, "Appointed")
	}},
	allAgentsCommands,
	backupCommand,
	readmitCommand,
	keyCommands,
	compromiseCommands,
	{use: "status", short: "Report the server's storage and background work", run: showStatus},
	serverDoctorCommand,
	scimCommands,
}}

func (s *session) ofPerson() spec.OfPerson { return spec.OfPerson{Person: handle(s.value("PERSON"))} }

func invite(s *session) error {
	invitation, err := call(s, spec.Invite, body(spec.NewInvitation{Email: s.value("EMAIL"), Handle: handle(s.value("handle"))}))
	if err != nil {
		return err
	}
	return s.describe(invitation, row{"Send to", invitation.Email}, row{"One-time link", invitation.URL}, row{"Expires", invitation.ExpiresAt})
}

func listPeople(s *session) error {
	pages := sdk.Pages(s.ctx, s.client, spec.ListPeople, spec.PageQuery{Query: s.value("TEXT")}, func(query *spec.PageQuery, page *spec.PersonPage) bool {
		query.After = page.Next
		return page.Next != ""
	})
	people := sdk.Items(pages, func(page *spec.PersonPage) []spec.Person { return page.People })
	return list(s, people, "PERSON,EMAIL,ROLES,SIGN-IN,OFFBOARDED", func(p *spec.Person) row {
		if p.AwaitsReadmission {
			p.SignIn += ", once readmitted"
		}
		return row{p.Profile, emailOf(p), join(p.Roles), p.SignIn, p.OffboardedAt}
	})
}

func emailOf(person *spec.Person) string {
	if len(person.Emails) == 0 {
		return ""
	}
	return person.Emails[0].Address
}

func setRoles(s *session) error {
	var roles spec.RoleList
	for _, role := range s.arguments[domainRoles] {
		if role != "none" {
			roles.Roles = append(roles.Roles, spec.DomainRole(role))
		} else if len(s.arguments[domainRoles]) > 1 {
			return Usagef("none does not go with a role")
		}
	}
	return s.describePerson(call(s, spec.SetRoles, spec.ToPerson[spec.RoleList]{Person: s.ofPerson().Person, Body: roles}))
}

func (s *session) describePerson(person spec.Person, err error) error {
	if err != nil {
		return s.unchanged(err)
	}
	return s.describe(person, row{"Person", person.Profile}, row{"E-mail", emailOf(&person)}, row{"Roles", join(person.Roles)}, row{"Offboarded", person.OffboardedAt})
}

func listOwnerless(s *session) error {
	ownerless, err := call(s, spec.ListOwnerlessRooms, spec.Empty{})
	return list(s, each(ownerless.Rooms, err), "ROOM,ID,MEMBERS", func(room *spec.OwnerlessRoom) row {
		var handles []string
		for _, member := range room.Members {
			handles = append(handles, "@"+member.Handle)
		}
		return row{room.Name, room.RoomID, join(handles)}
	})
}

func showStatus(s *session) error {
	status, err := call(s, spec.GetStatus, spec.Empty{})
	if err != nil {
		return err
	}
	return s.describe(status,
		row{"Release", status.Release}, row{"Database", status.Database}, row{"Durability", joinPairs(status.Durability)},
		row{"Policy revision", status.PolicyRevision}, row{"Log position", status.LogPosition}, row{"Search backlog", status.SearchBacklog})
}
