package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pkg/browser"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
)

var noBrowserFlag = flag{"no-browser", "only print the page, and open no browser"}

var loginCommands = []command{
	{
		use: "login URL", short: "Sign this device in to a server", run: login, signedOut: true,
		long: `It prints a page to open in a browser on any machine, so it works over SSH. Approve
there with your passkey, and type the code that the page shows.`,
		flags: []flag{
			{"name", "call this device `NAME` (default: after this machine)"},
			noBrowserFlag,
		},
	},
	{
		use: "logout", short: "Revoke this device, and delete its key", run: logout, signedOut: true,
		long:  "It also erases all that the device has kept of encrypted rooms, even if it is an archive.",
		flags: []flag{{"local", "only delete the key, for a server that is gone"}},
	},
	{use: "whoami", short: "Say who this profile acts as", run: func(s *session) error {
		self, err := call(s, spec.GetSelf, spec.Empty{})
		if err != nil {
			return err
		}
		return s.describeSelf(self)
	}},
}

// signedOut reports whether err means that the profile can never be used again.
func signedOut(err error) bool {
	return errors.Is(err, sdk.ErrNoProfile) || spec.CodeOf(err) == spec.Revoked || spec.CodeOf(err) == spec.Unauthenticated
}

func login(s *session) error {
	// A working key is not overwritten, since its device would stay enrolled.
	err := s.open(s.options())
	if err == nil {
		_, err = call(s, spec.GetSelf, spec.Empty{})
	}
	if s.client != nil && !signedOut(err) {
		return fmt.Errorf("%s is already signed in to %s; run 'parley logout' first, or choose another folder with --profile", s.dir, s.client.Identity().URL)
	} else if !signedOut(err) {
		return err
	}
	if err := s.spareArchive(); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	host, _ := os.Hostname()
	description := spec.NewEnrolment{Name: cmp.Or(s.value("name"), fmt.Sprintf("Terminal on %.60s", host)), Kind: spec.CLI}
	enrolment, err := sdk.Enrol(s.ctx, s.value("URL"), description, s.options())
	if err != nil {
		return err
	}
	if s.client, err = s.completeEnrolment(enrolment); err != nil {
		return err
	}
	if err := s.client.Save(s.dir); err != nil {
		return err
	}
	s.offerKeys(member.Enrol(s.ctx, s.client, ""))
	self, err := call(s, spec.GetSelf, spec.Empty{})
	if err != nil {
		return err
	}
	return s.describeSelf(self)
}

// spareArchive refuses to replace an archive's key, without which nothing opens what it has kept.
func (s *session) spareArchive() error {
	if s.client == nil {
		return nil
	}
	if archive, err := s.keys.IsArchive(s.ctx); !archive {
		return err
	}
	return fmt.Errorf("%s is an archive of sealed rooms, and signing in again would erase what may be the only copy; sign in with another --profile and give this one to 'parley legal archive', or erase it with 'parley logout'", s.dir)
}

func hasLocalBrowser() bool {
	desktop := runtime.GOOS != "linux" || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	return desktop && os.Getenv("SSH_CONNECTION") == ""
}

// approveEnrolment completes an enrolment that a signed-in profile has asked for.
func (s *session) approveEnrolment(enrolment *sdk.Enrolment) (*sdk.Client, error) {
	key, err := s.authenticator(enrolment.ApprovalURL)
	if err != nil {
		return nil, err
	} else if key == nil {
		return s.completeEnrolment(enrolment)
	}
	code, err := key.Approve(s.ctx, enrolment.ApprovalURL)
	if err != nil {
		return nil, err
	}
	return enrolment.Complete(s.ctx, code)
}

// browse opens a page, if a person is at this machine's screen.
func (s *session) browse(page string) {
	if s.interactive() && hasLocalBrowser() && !s.has("no-browser") {
		browser.Stdout, browser.Stderr = nil, nil
		go func() { _ = browser.OpenURL(page) }() // If it fails, the URL is on the screen.
	}
}

// completeEnrolment shows where to approve, and asks until the code is right or the server ends the enrolment.
func (s *session) completeEnrolment(enrolment *sdk.Enrolment) (*sdk.Client, error) {
	instructions := s.cmd.OutOrStdout()
	if s.json {
		instructions = s.cmd.ErrOrStderr()
	}
	printIndented(instructions, "Open this page in a browser, on any machine:\n"+enrolment.ApprovalURL)
	printIndented(instructions, "Approve only if it shows this key fingerprint:\n"+enrolment.Thumbprint)
	s.browse(enrolment.ApprovalURL)
	for {
		code, err := s.ask("Code from that page: ")
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("stdin ended without the right code; run '%s' again, and type the code that the page shows", s.cmd.CommandPath())
		} else if err != nil {
			return nil, err
		}
		if code == "" {
			continue
		}
		client, err := enrolment.Complete(s.ctx, strings.ToValidUTF8(code, "?"))
		if spec.CodeOf(err) != spec.InvalidRequest {
			return client, err
		}
		s.tell("That did not work: %v", err)
	}
}

func logout(s *session) error {
	file := filepath.Join(s.dir, sdk.ProfileFile)
	err := s.open(s.options())
	if _, missing := os.Stat(file); missing != nil {
		return err
	}
	if err == nil && !s.has("local") {
		_, err = call(s, spec.RevokeHarness, spec.ByID{ID: string(s.client.Identity().Harness)})
	}
	if err != nil && !signedOut(err) {
		return fmt.Errorf("the device is not revoked: %w\nTo delete its key all the same, use --local", err)
	}
	return s.confirm(errors.Join(os.Remove(file), member.Erase(s.dir)), "Signed out"+when(s.has("local"), "; the device stays enrolled until you revoke it from another"))
}

func (s *session) describeSelf(self spec.Self) error {
	result := struct {
		spec.Profile
		HarnessID spec.HarnessID `json:"harness_id"`
		URL       string         `json:"url"`
		spec.Self
	}{self.Person.Profile, self.Harness.HarnessID, s.client.Identity().URL, self}
	return s.describe(result,
		row{"Signed in as", self.Person.Profile}, row{"Server", self.Domain + " at " + result.URL}, row{"Roles", join(self.Person.Roles)},
		row{"Device", self.Harness.Name}, row{"Key fingerprint", self.Harness.Thumbprint}, row{"Profile", s.dir})
}
