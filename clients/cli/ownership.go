package cli

import (
	"cmp"
	"fmt"

	"parley/spec"
)

var ownershipCommands = []command{
	{
		use: "transfer ROOM", short: "Agree to move a room to a partner; needs approval", run: inRoom(transfer),
		long: `Once enough of the room's approvers have run the same command, someone at the partner
runs 'parley room accept-transfer'. Everyone from this domain is then a guest in the room.`,
		example: "  parley room transfer project --to partner.example",
		flags: []flag{
			{"to", "the partner's `DOMAIN`"},
			{"history", "release the whole history, and not only what the partner's members have seen"},
			{"abort", "call the transfer off"},
		},
	},
	{
		use: "accept-transfer [ROOM]", short: "Take over a room that a partner offers; needs approval", run: acceptTransfer,
		long:  "Without ROOM, it lists the rooms on offer.",
		flags: []flag{{"decline", "refuse the room"}, {"timeout", "stop waiting for the room to move after this `DURATION` (default 2m)"}},
	},
	{
		use: "heir ROOM [PERSON...]", short: "Name the guests who may recover a room if this domain is lost; needs approval", run: inRoom(nameHeir),
		flags: []flag{{"withdraw", "name nobody"}},
	},
	{use: "recover ROOM", short: "Agree to take over a room whose owner is lost for good; needs approval", run: inRoom(func(s *session, room spec.RoomID) error {
		motion, err := call(s, spec.RecoverRoom, spec.InRoom{Room: room})
		return s.reportMotion(room, &motion, err, "")
	})},
	{use: "succeed ROOM", short: "Close the copy of a lost or forked room, and start one that follows it", run: inRoom(func(s *session, room spec.RoomID) error {
		successor, err := call(s, spec.SucceedRoom, spec.InRoom{Room: room})
		if err != nil {
			return err
		}
		return s.report(successor, "Closed %s. It goes on as %s", room, successor.RoomID)
	})},
}

var governanceFlags = []flag{
	{"approver", "a `PERSON` who has a say in moving the room; can be repeated (default: you alone)"},
	{"transfer-threshold", "`N` approvers must agree to move it (default: all)"},
	{"recovery-threshold", "`N` of an heir's recoverers must agree to recover it (default: as many as must agree to move it)"},
}

// governance returns nil for the server's default.
func (s *session) governance() (*spec.Governance, error) {
	transfer, err := s.number("transfer-threshold")
	if err != nil {
		return nil, err
	}
	recovery, err := s.number("recovery-threshold")
	if err != nil {
		return nil, err
	}
	if !s.has("approver") {
		if transfer+recovery > 0 {
			err = Usagef("a threshold needs --approver")
		}
		return nil, err
	}
	approvers, err := s.people(s.arguments["approver"])
	transfer = cmp.Or(transfer, len(approvers))
	return &spec.Governance{Approvers: approvers, TransferThreshold: transfer, RecoveryThreshold: cmp.Or(recovery, transfer)}, err
}

func nameHeir(s *session, room spec.RoomID) error {
	if s.has("PERSON") == s.has("withdraw") {
		return Usagef("give either the guests who may recover the room, or --withdraw")
	}
	recoverers, err := s.people(s.arguments["PERSON"])
	if err != nil {
		return err
	}
	motion, err := call(s, spec.NameHeir, spec.ToRoom[spec.NewHeir]{Room: room, Body: spec.NewHeir{Recoverers: recoverers}})
	return s.reportMotion(room, &motion, err, "")
}

func (s *session) reportMotion(room spec.RoomID, motion *spec.Motion, err error, onceCarried string) error {
	if err != nil {
		return s.unchanged(err)
	}
	result := struct {
		RoomID spec.RoomID `json:"room_id"`
		*spec.Motion
	}{room, motion}
	if !motion.Carried {
		onceCarried = "The others agree by running the same command."
	}
	return s.describe(result, row{"Motion", describeMotion(motion)}, row{"Next", onceCarried})
}

func describeMotion(motion *spec.Motion) string {
	if motion.Carried {
		return motion.Summary + " Carried."
	}
	return fmt.Sprintf("%s %d of %d agree: %s", motion.Summary, len(motion.Approvals), motion.Needed, join(motion.Approvals))
}
