// Package cli is the command line of a Parley member. It reaches the server
// only through package sdk.
//
// Commands are rows of a table: a command's usage line gives its arguments, their
// checks and their completion. All that it prints goes through [session], which
// keeps other people's text from controlling the terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley/spec"
)

// AuthenticatorFile is a software passkey in a profile folder. Where there is
// one, it answers the profile's approvals.
const AuthenticatorFile = "authenticator.json"

// ServerGroup is the group, in the help, of the commands that run a server.
const ServerGroup = "server"

// The exit codes.
const (
	exitFailure         = 1
	exitUsage           = 2
	exitApprovalPending = 3
)

// New returns the root command.
func New(release string) *cobra.Command {
	root := &cobra.Command{
		Use: "parley", Version: release, SilenceErrors: true, SilenceUsage: true,
		Short: "Rooms, direct messages and meetings on your own server",
		Long: `Rooms, direct messages and meetings on your own server.

ROOM is a room's name or ID, or @handle for a direct message. PERSON is a handle,
or handle@domain for a partner's.
EVENT is an event's ID, or the number that "history" shows beside it.

Exit codes: 0 success, 1 refusal or failure, 2 wrong usage, 3 an approval is pending.`,
		Example: `  parley login https://chat.example.com
  parley room create general --visibility open
  parley send general "Hello, @bob"
  parley sync --follow`,
	}
	root.PersistentFlags().String("profile", "", "act as the device in `DIR` (default $PARLEY_PROFILE, or parley/default in your configuration folder)")
	root.PersistentFlags().Bool("json", false, "print one JSON object, or JSON Lines for a list")
	_ = root.MarkPersistentFlagDirname("profile")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w%s", err, when(strings.Contains(cmd.Use, "TEXT"), "; put -- before text that starts with a dash"))
	})
	for _, group := range []struct {
		id, title string
		commands  []command
	}{
		{"talk", "Messages", slices.Concat(messageCommands, readingCommands, []command{fileCommands, outboxCommand})},
		{"rooms", "Rooms", []command{roomCommands, dmCommand, meetingCommands}},
		{"tasks", "Tasks", []command{taskCommands}},
		{"agents", "Agents", append([]command{agentCommands, a2aCommands, leaseCommands, proxyCommands, supervisorCommand}, foregroundCommands...)},
		{"authority", "Relationships and elevation", []command{relationshipCommands, elevationCommands}},
		{"connections", "Outside accounts", connectionCommands},
		{"account", "Your account", slices.Concat(loginCommands, accountCommands, []command{doctorCommand, apiCommand})},
		{"domain", "Administration", []command{adminCommands, auditCommands, peerCommands, workloadCommands}},
		{"legal", "Retention and legal", []command{retentionCommands, legalCommands, verifyCommand}},
		{ServerGroup, "Servers", nil},
	} {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title + ":"})
		for _, c := range group.commands {
			built := c.build()
			built.GroupID = group.id
			root.AddCommand(built)
		}
	}
	return root
}

// Execute runs root with the program's arguments, reports any error, and
// returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	var started bool
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	root.SetArgs(shieldText(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	code, next := exitFailure, nextStep(err)
	if _, misused := errors.AsType[usageError](err); misused || !started {
		code, next = exitUsage, fmt.Sprintf("Usage: %s\nSee '%s --help'.", cmd.UseLine(), cmd.CommandPath())
	} else if spec.CodeOf(err) == spec.ApprovalPending {
		code = exitApprovalPending
	}
	message := strings.TrimSpace(err.Error())
	if refusal := spec.CodeOf(err); refusal != "" {
		message += " (" + string(refusal) + ")"
	}
	printIndented(root.ErrOrStderr(), "parley: "+message+"\n"+next)
	return code
}
