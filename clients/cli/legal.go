package cli

import (
	"cmp"
	"strings"
	"time"

	"parley/clients/sdk"
	"parley/spec"
)

var (
	matterFlag  = flag{"matter", "the matter's `NAME` or ID"}
	periodFlags = []flag{
		{"from", "only what was sent from this `DATE` on"},
		{"through", "only what was sent up to this `DATE`; a day counts in full"},
	}
)

var legalCommands = command{use: "legal", short: "Preserve and export what was said; needs the legal role", subcommands: append([]command{
	{use: "matters", short: "List the matters", run: func(s *session) error {
		all, err := call(s, spec.ListMatters, spec.Empty{})
		return list(s, each(all.Matters, err), "MATTER,OPENED,ACTIVE HOLDS,ID", func(m *spec.Matter) row { return row{m.Name, m.OpenedAt, m.ActiveHolds, m.MatterID} })
	}},
	{use: "hold", short: "Place, list and release holds", subcommands: []command{
		{
			use: "place", short: "Preserve all that some people could read, and all of some rooms", run: placeHold,
			long:    "It takes effect at once, and custodians are not told. A new name opens a matter.",
			example: `  parley legal hold place --matter "Acme v. Us" --custodian bob --custodian eve@partner.example --basis "Subpoena 24-117"`,
			flags: append([]flag{
				matterFlag,
				{"custodian", "a `PERSON`, who may have left or be a guest; their agents are included; can be repeated"},
				{"room", "a room's `NAME` or ID; you need not be in it; can be repeated"},
				{"basis", "the `AUTHORITY` for the hold (default: your legal role)"},
			}, periodFlags...),
		},
		{use: "list", short: "List a matter's holds", flags: []flag{matterFlag}, run: func(s *session) error {
			matter, err := s.matter()
			return list(s, each(matter.Holds, err), "ID,COVERS,FROM,BEFORE,BASIS,RELEASED", func(h *spec.Hold) row {
				return row{h.HoldID, targetsOf(h), h.From, h.Until, h.Basis, h.ReleasedAt}
			})
		}},
		{use: "release HOLD REASON", short: "Release a hold; needs approval", run: func(s *session) error {
			release := spec.HoldRelease{ID: strings.TrimSpace(s.value("HOLD"))}
			release.Body.Reason = s.value("REASON")
			return s.describeHold(call(s, spec.ReleaseHold, release))
		}},
	}},
	{use: "rooms [TEXT]", short: "List the domain's rooms, or those whose name contains some text", run: func(s *session) error {
		rooms, err := s.allRooms(s.value("TEXT"))
		return list(s, each(rooms, err), "ROOM,CLASS,HOST,ID", func(r *spec.RoomLabel) row { return row{r.Name, r.Class, r.OwnerDomain, r.RoomID} })
	}},
	{use: "custody", short: "Print a matter's chain of custody", flags: []flag{matterFlag}, run: func(s *session) error {
		matter, err := s.matter()
		return list(s, each(matter.Custody, err), "ENTRY,TIME,WHO,ACTION,OF,DETAILS", func(c *spec.CustodyEntry) row {
			who := "the server"
			if c.Who != nil {
				who = "@" + c.Who.Handle
			}
			return row{c.Position, c.Time, who, c.Action, c.Subject, joinPairs(c.Details)}
		})
	}},
	archiveCommand,
	{use: "nominate PERSON", short: "Let an administrator give someone the legal role; needs approval", run: func(s *session) error {
		nominee, err := call(s, spec.Nominate, s.ofPerson())
		if err != nil {
			return s.unchanged(err)
		}
		return s.report(nominee, "Nominated. An administrator can now run 'parley admin roles %s legal'.", nominee.Handle)
	}},
}, exportCommands...)}

func (s *session) matter() (spec.MatterFile, error) {
	if err := s.require("matter"); err != nil {
		return spec.MatterFile{}, err
	}
	return call(s, spec.GetMatter, spec.MatterQuery{Matter: s.value("matter")})
}

func (s *session) allRooms(containing string) (rooms []spec.RoomLabel, err error) {
	for page, err := range sdk.Pages(s.ctx, s.client, spec.ListAllRooms, spec.PageQuery{Query: containing}, func(query *spec.PageQuery, page *spec.RoomLabelPage) bool {
		query.After = page.Next
		return page.Next != ""
	}) {
		if err != nil {
			return nil, err
		}
		rooms = append(rooms, page.Rooms...)
	}
	return rooms, nil
}

// anyRoom resolves the name of a room that the person need not be in.
func (s *session) anyRoom(text string) (spec.RoomID, error) {
	if text = strings.TrimSpace(text); spec.IsRoomID(text) {
		return spec.RoomID(text), nil
	}
	similar, err := s.allRooms(strings.TrimPrefix(text, "#"))
	var rooms []spec.Room
	for _, label := range similar {
		rooms = append(rooms, spec.Room{RoomID: label.RoomID, RoomSettings: spec.RoomSettings{Name: label.Name, Kind: label.Kind}})
	}
	if rooms = sdk.RoomsNamed(rooms, text); err != nil || len(rooms) != 1 {
		return "", cmp.Or(err, error(spec.Errorf(spec.NotFound, "%d rooms are called %q; give an ID from 'parley legal rooms'", len(rooms), text)))
	}
	return rooms[0].RoomID, nil
}

func placeHold(s *session) (err error) {
	hold := spec.NewHold{Key: sdk.NewKey(), Matter: s.value("matter"), Basis: s.value("basis")}
	hold.Period, err = s.period(time.Local)
	if err := cmp.Or(s.require("matter"), err); err != nil {
		return err
	}
	if !s.has("custodian") && !s.has("room") {
		return Usagef("give at least one --custodian or --room")
	}
	for _, names := range s.arguments["custodian"] {
		hold.Custodians = append(hold.Custodians, strings.Split(names, ",")...)
	}
	for _, name := range s.arguments["room"] {
		room, err := s.anyRoom(name)
		if err != nil {
			return err
		}
		hold.Rooms = append(hold.Rooms, room)
	}
	return s.describeHold(call(s, spec.PlaceHold, body(hold)))
}

func targetsOf(hold *spec.Hold) string {
	var targets []string
	for _, custodian := range hold.Custodians {
		targets = append(targets, "@"+custodian.Handle)
	}
	for _, room := range hold.Rooms {
		targets = append(targets, labelText(room))
	}
	return join(targets)
}

// labelText marks a room's name, and leaves what stands in for one as it is.
func labelText(room spec.RoomLabel) string {
	return when(room.RoomID != "" && room.Kind != spec.KindDM, "#") + room.Name
}

func (s *session) describeHold(hold spec.Hold, err error) error {
	if err != nil {
		return s.unchanged(err)
	}
	return s.describe(hold, row{"Hold", hold.HoldID}, row{"Covers", targetsOf(&hold)}, row{"From", hold.From}, row{"Before", hold.Until},
		row{"Basis", hold.Basis}, row{"Placed", hold.PlacedAt}, row{"Released", hold.ReleasedAt})
}
