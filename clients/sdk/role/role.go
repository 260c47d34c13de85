// Package role makes a command of a workload's main function. The same command is
// run by a server, as its child, and by an operator on another host.
package role

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"parley/clients/sdk"
	"parley/spec"
)

// orphanTimeout is how long a child may outlast its server.
const orphanTimeout = 5 * time.Second

// Main does a role's work until ctx ends. It calls ready once it has started.
type Main func(ctx context.Context, core *sdk.Client, ready func()) error

// Command makes cmd run main with the credential that its --credential flag names.
func Command(role spec.WorkloadRole, cmd *cobra.Command, main Main) *cobra.Command {
	path := cmd.Flags().String("credential", "", "act with the key in `FILE`, which 'parley workload new "+string(role)+"' made")
	_ = cmd.MarkFlagRequired("credential") // Fails only for an unknown flag.
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil)).With("role", role))
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		r := run{cmd, role, main}
		if *path == "-" {
			r.asChild(ctx, stop)
			return nil
		}
		credential, err := os.ReadFile(*path)
		if err != nil {
			return err
		}
		return r.with(ctx, credential)
	}
	return cmd
}

type run struct {
	cmd  *cobra.Command
	role spec.WorkloadRole
	main Main
}

// asChild lasts as long as stdin is open, and leaves it to the server to log a failure.
func (r run) asChild(ctx context.Context, stop func()) {
	stdin := bufio.NewReader(r.cmd.InOrStdin())
	credential, _ := stdin.ReadBytes('\n') // What is cut short does not parse.
	go func() {
		_, _ = io.Copy(io.Discard, stdin)
		stop()
		time.Sleep(orphanTimeout)
		os.Exit(1)
	}()
	if err := r.with(ctx, credential); err != nil {
		fmt.Fprintln(r.cmd.OutOrStdout(), spec.ChildFailed+strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}

func (r run) with(ctx context.Context, text []byte) error {
	var brief spec.ChildBrief
	if json.Unmarshal(text, &brief) != nil { // The error could quote the key.
		return errors.New("the credential is not a file that 'parley workload new' made")
	}
	if brief.Role != r.role {
		return fmt.Errorf("the credential is for the role %q, and this is the %s", brief.Role, r.role)
	}
	if err := r.cmd.Flags().ParseAll(brief.Flags, setUnlessGiven); err != nil {
		return err
	}
	core, err := sdk.OpenWorkload(brief.WorkloadCredential, sdk.Options{Program: "parley-" + string(r.role) + "/" + r.cmd.Root().Version})
	if err == nil {
		err = r.main(ctx, core, func() { fmt.Fprintln(r.cmd.OutOrStdout(), spec.ChildReady) })
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // It was told to stop.
	}
	return err
}

// setUnlessGiven keeps a server from changing what a role's own unit says, such as where its key is.
func setUnlessGiven(flag *pflag.Flag, value string) error {
	if flag.Changed {
		return nil
	}
	return flag.Value.Set(value)
}
