package cli

import (
	"strconv"
	"strings"

	"parley/spec"
)

var retentionRoomFlag = flag{"room", "of this `ROOM`, and not of the domain"}

var retentionCommands = command{use: "retention", short: "See and set how long messages and files are kept", subcommands: []command{
	{use: "show", short: "Print the limits", flags: []flag{retentionRoomFlag}, run: showRetention},
	{
		use: "set AGE", short: "Erase what is older than an age, from now on; needs approval", run: setRetention,
		long:    `AGE is such as 90d, 7y or 12h, or "forever". Where a room and its domain both have a limit, the shorter applies.`,
		example: "  parley retention set 90d --dry-run",
		flags:   []flag{retentionRoomFlag, {"dry-run", "only count what it would erase now"}},
	},
}}

var (
	agePattern = spec.Pattern(`^([1-9][0-9]{0,9}) ?(s|seconds?|h|hours?|d|days?|w|weeks?|y|years?)$`)
	// A year errs on the side of keeping. There is no m, which could be minutes or months.
	ageUnits = map[byte]int64{'s': 1, 'h': 3600, 'd': 86400, 'w': 7 * 86400, 'y': 366 * 86400}
)

func parseAge(text string) (seconds int64, err error) {
	if text = strings.ToLower(strings.TrimSpace(text)); text == "forever" {
		return 0, nil
	}
	if match := agePattern().FindStringSubmatch(text); match != nil {
		number, _ := strconv.ParseInt(match[1], 10, 64) // The pattern has bounded it.
		if seconds = number * ageUnits[match[2][0]]; seconds <= spec.MaxRetentionSeconds {
			return seconds, nil
		}
	}
	return 0, Usagef(`%q is not an age under 100 years, such as 90d, 7y or 12h, or "forever"`, text)
}

func limitText(seconds int64) string {
	if seconds == 0 {
		return "no limit"
	}
	return spec.AgeText(seconds)
}

func showRetention(s *session) error {
	var limits spec.Retention
	room, err := s.optionalRoom()
	if room != "" {
		limits, err = call(s, spec.GetRoomRetention, spec.InRoom{Room: room})
	} else if err == nil {
		limits, err = call(s, spec.GetRetention, spec.Empty{})
	}
	if err != nil {
		return err
	}
	return s.describe(limits, row{"Domain", limitText(limits.DomainSeconds)}, row{"Room", when(s.has("room"), limitText(limits.RoomSeconds))})
}

func setRetention(s *session) (err error) {
	change := spec.RetentionChange{DryRun: s.has("dry-run")}
	if change.Seconds, err = parseAge(s.value("AGE")); err != nil {
		return err
	}
	var effect spec.RetentionEffect
	room, err := s.optionalRoom()
	if room != "" {
		effect, err = call(s, spec.SetRoomRetention, spec.ToRoom[spec.RetentionChange]{Room: room, Body: change})
	} else if err == nil {
		effect, err = call(s, spec.SetRetention, body(change))
	}
	switch {
	case err != nil:
		return err
	case change.DryRun:
		return s.report(effect, "Nothing was changed. With %s, %s in %s would go now.", limitText(change.Seconds), count(effect.Events, "event"), count(effect.Rooms, "room"))
	}
	return s.report(effect, "Set to %s; %s will go now.", limitText(change.Seconds), count(effect.Events, "event"))
}
