package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"parley/clients/sdk"
	"parley/clients/sdk/softkey"
	"parley/mls/member"
	"parley/spec"
)

// retryFor rides out a restart of the server, without leaving a person waiting on one that is down.
const retryFor = 5 * time.Second

// session is one run of one command.
type session struct {
	arguments
	ctx    context.Context
	cmd    *cobra.Command
	json   bool
	out    *bufio.Writer // keeps its first error for Flush
	width  int           // of the terminal that out is, or 0
	stdin  *bufio.Reader
	dir    string
	client *sdk.Client
	keys   *member.Member
	heldBy []string // the domains that have failed to give a restricted room's keys
	titles map[spec.RoomID]string
}

func newSession(cmd *cobra.Command, given arguments) *session {
	s := &session{arguments: given, ctx: cmd.Context(), cmd: cmd, titles: map[spec.RoomID]string{}}
	s.out = bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
	s.json, _ = cmd.Flags().GetBool("json")
	if file, ok := cmd.OutOrStdout().(*os.File); ok {
		s.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return s
}

func (s *session) execute(c command) error {
	if c.profileless {
		return cmp.Or(c.run(s), s.out.Flush())
	}
	err := s.findProfile()
	if err == nil && !c.signedOut {
		err = s.open(s.options())
	}
	if err == nil {
		err = s.withHostKey(c.run(s))
	}
	if refusal, ok := errors.AsType[*spec.Error](err); ok && s.json && refusal.Code == spec.ApprovalPending {
		s.printJSON(refusal)
	}
	if s.keys != nil {
		defer s.keys.Close()
	}
	return cmp.Or(err, s.out.Flush())
}

func (s *session) findProfile() error {
	named := s.cmd.Flag("profile")
	if s.dir = unshield(named.Value.String()); named.Changed && s.dir == "" {
		return Usagef("--profile is empty") // An unset variable in a script must not select someone else.
	}
	if s.dir = cmp.Or(s.dir, os.Getenv("PARLEY_PROFILE")); s.dir != "" {
		return nil
	}
	config, err := sdk.ConfigDir()
	if err != nil {
		return fmt.Errorf("%w: %w", sdk.ErrNoProfile, err)
	}
	s.dir = filepath.Join(config, "default")
	return nil
}

func (s *session) options() sdk.Options {
	return sdk.Options{Program: "parley-cli/" + s.cmd.Root().Version, RetryFor: retryFor, Approve: s.approve}
}

func (s *session) open(options sdk.Options) (err error) {
	if s.client, err = sdk.Open(s.dir, options); err == nil {
		s.keys = member.New(s.client, "")
		s.client = s.client.WithKeys(s.keys)
	}
	return err
}

// authenticator returns the profile's software passkey for an approval, or nil if it has none.
func (s *session) authenticator(approvalURL string) (*softkey.Key, error) {
	if !strings.HasPrefix(approvalURL, s.client.Identity().Origin+"/") {
		return nil, fmt.Errorf("the server asks for an approval at %s, which is not its own page", approvalURL)
	}
	key, err := softkey.Load(filepath.Join(s.dir, AuthenticatorFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return key, err
}

func (s *session) approve(ctx context.Context, approvalURL string) error {
	key, err := s.authenticator(approvalURL)
	switch {
	case err != nil:
		return err
	case key != nil:
		_, err = key.Approve(ctx, approvalURL)
		return err
	case !s.interactive():
		return &spec.Error{Code: spec.ApprovalPending, Message: "this needs your approval", ApprovalURL: approvalURL}
	}
	s.tell("Approve this with your passkey, on any machine. Waiting…\n%s", approvalURL)
	return nil
}

// interruptible returns a context that a signal ends, in place of the process.
func (s *session) interruptible() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
}

// interactive reports whether a person is there to answer.
func (s *session) interactive() bool {
	return isTerminal(s.cmd.InOrStdin()) && isTerminal(s.cmd.ErrOrStderr())
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// call is [sdk.Call] with the session's client.
func call[In, Out any](s *session, endpoint spec.Endpoint[In, Out], in In) (Out, error) {
	return sdk.Call(s.ctx, s.client, endpoint, &in)
}

func body[T any](value T) spec.WithBody[T] { return spec.WithBody[T]{Body: value} }
