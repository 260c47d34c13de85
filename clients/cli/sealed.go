package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"parley/spec"
)

var sealedRoomCommands = []command{
	{
		use: "devices ROOM", short: "List every device that holds a sealed room's keys", run: inRoom(listKeyholders),
		long: `The list comes from this device's own copy of the group, not from the server.
Compare a safety number with what "parley device number" shows on that device.`,
	},
	{
		use: "agents ROOM [PROVIDER...]", short: "Show or set whose models a sealed room admits", run: inRoom(ruleForAgents),
		long: `An agent shows what it reads to its model's provider, so a sealed room is for people
only until an owner names some. PROVIDER is a host name, or "local" for an agent whose
model, if it has one, runs on its own machine.`,
		example: `  parley room agents plans local
  parley room agents plans api.anthropic.com local
  parley room agents plans --none`,
		flags: []flag{{"none", "people only"}},
	},
}

var sealedDeviceCommands = []command{
	{use: "number", short: "Show this device's safety number", run: func(s *session) error {
		own, err := s.keys.OwnDevices(s.ctx)
		if err != nil {
			return err
		}
		return s.report(own[0], "%s", own[0].SafetyNumber)
	}},
	{
		use: "pass-history NUMBER...", short: "Give your new device what this one has read in sealed rooms", run: passHistory,
		long: `NUMBER is the safety number that the new device shows, with "parley device number" or
in the web client's settings. Take it from that device's own screen.`,
		flags: []flag{{"room", "only this `ROOM`"}},
	},
	{
		use: "archive on|off", short: "Keep what is deleted in encrypted rooms, as an archive that their members see", run: func(s *session) error {
			on := s.value("on|off") == "on"
			return s.confirm(s.keys.SetArchive(s.ctx, on), "This device is "+when(!on, "not ")+"an archive; each sealed room is told at its next commit")
		},
		long: `Leave "parley sync --follow" running, since what is deleted before this device reads it is
gone. "parley history ROOM --versions" prints what it has kept.`,
	},
}

// settle does at once what follows from a change to an encrypted room. If it fails, the next send or sync does the same.
func (s *session) settle(room spec.RoomID, change spec.EventType) {
	if room.Encrypted() && change == spec.RoomDelete {
		_ = s.keys.Forget(s.ctx, room)
	} else if spec.ClassOf(room) == spec.Sealed && slices.Contains([]spec.EventType{spec.MemberAdd, spec.MemberRemove, spec.MemberBan}, change) {
		_ = s.keys.Settle(s.ctx, room)
	}
}

// offerKeys leaves a new device signed in if it fails.
func (s *session) offerKeys(err error) {
	if err != nil {
		s.tell("Sealed rooms cannot add this device until it has opened one: %v", err)
	}
}

// countMentions does for an encrypted room what the server cannot. A room whose keys are held is still listed.
func (s *session) countMentions(room *spec.Room) {
	restricted := room.Class == spec.Restricted
	if !room.RoomID.Encrypted() || room.Unread == 0 || restricted && slices.Contains(s.heldBy, room.OwnerDomain) {
		return
	}
	var err error
	room.Mentions, err = s.keys.CountMentions(s.ctx, room.RoomID, room.ReadSeq)
	if restricted && spec.CodeOf(err) != "" {
		s.heldBy = append(s.heldBy, room.OwnerDomain)
		s.tell("Mentions in the restricted rooms of %s are not counted: %v", room.OwnerDomain, err)
	} else if err != nil {
		s.tell("Mentions in %s are not counted: %v", s.title(room), err)
	}
}

func listKeyholders(s *session, room spec.RoomID) error {
	s.settle(room, spec.MemberAdd)
	holders, err := s.keys.Keyholders(s.ctx, room)
	if err != nil {
		return err
	}
	if err := list(s, each(holders.Devices, nil), "MEMBER,DEVICE,SAFETY NUMBER", func(d *spec.Keyholder) row {
		return row{string(d.Address), deviceLabel(d) + when(d.Device == holders.Own, " (this one)"), d.SafetyNumber}
	}); err != nil || s.json {
		return err
	}
	s.printLine("")
	s.printf("At epoch %d, every member's device shows the room number %s", holders.Epoch, holders.RoomNumber)
	s.printf("%s", ruleText(holders.Providers))
	return nil
}

func deviceLabel(d *spec.Keyholder) string {
	return d.Name + when(d.Provider != "", " [agent, model provider: "+d.Provider+"]") + when(d.Archive, " [archive: keeps what is deleted]")
}

func ruleText(providers []string) string {
	if len(providers) == 0 {
		return "The room is for people only"
	}
	return "The room admits agents whose model provider is " + strings.Join(providers, " or ")
}

func ruleForAgents(s *session, room spec.RoomID) error {
	if s.has("none") && s.has("PROVIDER") {
		return Usagef("--none does not go with a PROVIDER")
	} else if !s.has("none") && !s.has("PROVIDER") {
		sealing, err := call(s, spec.GetSealing, spec.InRoom{Room: room})
		if err != nil {
			return err
		}
		return s.report(sealing, "%s", ruleText(sealing.Providers))
	}
	rule := spec.AgentRule{Providers: strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(s.arguments["PROVIDER"], " "), ",", " ")))}
	return s.submit(room, spec.Submission{Type: spec.SealedAgents, Content: spec.MustEncode(rule)}, ruleText(rule.Providers)+", by")
}

func passHistory(s *session) error {
	digits := func(text string) string { return strings.Join(strings.Fields(text), "") }
	own, err := s.keys.OwnDevices(s.ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(own, func(d spec.Keyholder) bool {
		return digits(d.SafetyNumber) == digits(strings.Join(s.arguments["NUMBER"], ""))
	})
	if at == 0 {
		return Usagef("that is this device's own number; run this on the device that has the history")
	} else if at < 0 {
		return errors.New("none of your devices has that safety number; give all 40 digits that 'parley device number' shows on the new one")
	}
	rooms, err := s.chosenRooms()
	if err != nil {
		return err
	}
	passed, err := s.keys.PassHistory(s.ctx, own[at].Device, rooms)
	if err != nil {
		return err
	}
	return s.report(map[string]int{"events": passed}, "Passed %s to %s, which takes them when it next opens a sealed room", count(passed, "event"), own[at].Name)
}

func (s *session) chosenRooms() (rooms []spec.RoomID, err error) {
	if room, err := s.optionalRoom(); room != "" || err != nil {
		return []spec.RoomID{room}, err
	}
	mine, err := call(s, spec.ListRooms, spec.Empty{})
	for _, room := range mine.Rooms {
		rooms = append(rooms, room.RoomID)
	}
	return rooms, err
}

// versionPages reads the page of a room that ends before a seq, from what a device has kept.
type versionPages func(ctx context.Context, room spec.RoomID, before int64) ([]spec.Event, error)

// versions reads all of a room, the newest first.
func versions(s *session, pages versionPages, room spec.RoomID) iter.Seq2[*spec.Event, error] {
	return func(yield func(*spec.Event, error) bool) {
		for before := int64(0); ; {
			page, err := pages(s.ctx, room, before)
			for event, err := range each(page, err) {
				if !yield(event, err) || err != nil {
					return
				}
				before = event.Seq
			}
			if len(page) == 0 {
				return
			}
		}
	}
}

// keyChangeText says which devices a commit gave keys to, and took them from. It is "" for one that only renews them.
func keyChangeText(event *spec.Event) string {
	var change spec.KeyChange
	_ = json.Unmarshal(event.Content, &change) // An invalid commit has no content.
	var lines []string
	for _, side := range []struct {
		verb    string
		devices []spec.Keyholder
	}{{"added", change.Added}, {"removed", change.Removed}} {
		for _, d := range side.devices {
			lines = append(lines, fmt.Sprintf("%s %s on %s", side.verb, d.Address, deviceLabel(&d)))
		}
	}
	if len(change.LeftOut) > 0 {
		lines = append(lines, "left out "+count(len(change.LeftOut), "device")+" whose keys it found invalid")
	}
	return strings.Join(lines, "\n")
}

// hintAtHistory is for the end of a room's history, some of which this device could not read.
func (s *session) hintAtHistory() {
	s.tell("Some of this was sent before this device had the room's keys. Another device of yours can pass it on:\n" +
		"run 'parley device number' here, and 'parley device pass-history NUMBER' there.")
}
