package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"parley/supervisor/update"
)

// maxRootBytes is the most that the TUF client takes for a root.
const maxRootBytes = 512_000

var updateCommand = command{
	use: "update", short: "Replace this program if the trusted repository has a newer release", run: runUpdate, signedOut: true,
	long: "A supervisor does this itself every six hours, and restarts once no harness is at work.",
	subcommands: []command{
		{
			use: "trust URL", short: "Take updates from a TUF repository", run: trustUpdates, signedOut: true,
			example: "  parley supervisor update trust https://downloads.example.com/parley --root root.json",
			flags: []flag{
				{"root", "trust the keys in `FILE`, a root.json that did not come from URL"},
				{"channel", "follow the channel `NAME` (default " + update.DefaultChannel + ")"},
			},
		},
		{use: "off", short: "Take no more updates, and forget the repository", signedOut: true, run: func(s *session) error {
			return s.confirm(update.Of(s.dir).Forget(), "Updates are off")
		}},
	},
}

func trustUpdates(s *session) error {
	if s.value("root") == "" {
		return Usagef("--root is missing; get the repository's root.json from its publisher")
	}
	root, err := s.readTextFile(s.value("root"), maxRootBytes)
	if err == nil {
		err = update.Of(s.dir).Trust(s.value("URL"), cmp.Or(s.value("channel"), update.DefaultChannel), []byte(root))
	}
	return s.confirm(err, "Trusted; 'parley supervisor update' checks it now")
}

func runUpdate(s *session) error {
	program, err := update.Running(s.cmd.Root().Version)
	if err != nil {
		return err
	}
	status, err := update.Of(s.dir).Check(s.ctx, program)
	switch {
	case status.State == update.Degraded:
		return fmt.Errorf("%s: %w", status.State, err)
	case err != nil:
		return err
	case program.Replaced():
		return s.report(status, "Updated %s from %s to %s", program.Path, program.Release, status.Release)
	}
	return s.report(status, "%s is the newest release on %s", program.Release, status.Channel)
}

// updateStatus is nil while updates are off.
func (s *session) updateStatus() (status *update.Status, text string) {
	found, err := update.Of(s.dir).Status(time.Now())
	switch {
	case errors.Is(err, update.ErrOff):
		return nil, "off"
	case found.State == update.Degraded:
		return &found, fmt.Sprintf("%s: %s", found.State, found.Cause)
	}
	return &found, fmt.Sprintf("%s, on %s at %s", found.State, found.Channel, found.Repository)
}

func (s *session) updateChecks() []check {
	status, text := s.updateStatus()
	if status == nil {
		return nil
	}
	return []check{{"updates", false, "Run 'parley supervisor update'. If that fails too, tell the repository's publisher.", func(*session) (string, error) {
		if status.State == update.Degraded {
			return "", errors.New(text)
		}
		return text, nil
	}}}
}
