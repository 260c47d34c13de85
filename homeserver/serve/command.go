package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"parley/gateway/certfile"
	"parley/homeserver"
	"parley/homeserver/api"
	"parley/homeserver/config"
	"parley/internal/policy"
)

const defaultDataDir = "data"

// Commands returns the commands of a server's operator.
func Commands(release string) []*cobra.Command {
	return []*cobra.Command{serveCommand(release), checkCommand(), recoverCommand(), backupCommand(release), restoreCommand(), reincarnateCommand(), domainKeyCommand(), acceptClockCommand(), configCommand(), providerCommand()}
}

// AddFlags gives cmd the flags that every server command takes.
func AddFlags(cmd *cobra.Command, dataDir string) *config.Flags {
	var values config.Flags
	flags := cmd.Flags()
	flags.StringVar(&values.DataDir, "data", dataDir, "keep the domain's data in `DIR`")
	flags.StringVar(&values.File, "config", "", "read settings from `FILE` (default DIR/"+config.FileName+", if it exists)")
	flags.StringVar(&values.Listen, "listen", "", "listen on `ADDR`; port 0 takes a free one (default "+config.DefaultListen+")")
	flags.StringVar(&values.Domain, "domain", "", "give a new domain this `NAME`, for good (default localhost)")
	flags.StringVar(&values.Database, "database", "", "use the PostgreSQL database at `URL` (default SQLite, in DIR)")
	_ = errors.Join(cmd.MarkFlagDirname("data"), cmd.MarkFlagFilename("config", "toml")) // They fail only for an unknown flag.
	return &values
}

// Prepare readies a server. It returns the handler to serve, and the lines to print before "ready".
type Prepare func(context.Context, *Instance) (handler http.Handler, greeting []string, err error)

// Run serves in the foreground until it is interrupted. A second interrupt ends the process at once.
func Run(cmd *cobra.Command, c *config.Config, release string, demo bool, prepare Prepare) (err error) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	logTo(cmd.ErrOrStderr(), c.LogLevel)

	instance, err := Open(ctx, c, release, demo)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, instance.Close()) }()
	handler, greeting, err := prepare(ctx, instance)
	if err != nil {
		return err
	}
	return instance.Serve(ctx, handler, func() {
		for _, line := range append(greeting, "ready "+instance.Origin.String()) {
			fmt.Fprintln(cmd.OutOrStdout(), line)
		}
		_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // Without systemd it does nothing.
	})
}

func logTo(w io.Writer, level slog.Level) {
	slog.SetDefault(slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})))
}

func serveCommand(release string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a homeserver",
		Long: `Run a homeserver in the foreground. It prints "ready URL" once it serves, and logs to stderr.

Until someone has an account, it also prints the one-time link that creates the owner's.`,
		Example: "  parley serve --data ./data\n  parley serve --data /var/lib/parley --config /etc/parley/parley.toml",
		Args:    cobra.NoArgs,
	}
	flags := AddFlags(cmd, defaultDataDir)
	roleSockets := cmd.Flags().String("role-sockets", "", "have the service manager start each role, through the socket of its name in `DIR`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		}
		c.RoleSockets = *roleSockets
		return Run(cmd, c, release, false, func(ctx context.Context, instance *Instance) (http.Handler, []string, error) {
			link, err := instance.FirstRunLink(ctx)
			if link == "" {
				return instance, nil, err
			}
			return instance, []string{"create the owner's account: " + link}, err
		})
	}
	return cmd
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [POLICY_FILE...]",
		Short: "Check a server's settings and policies without starting it",
		Long: `Check a server's settings, its certificate files and its Cedar policies, with any further
policy files that are named. It does not open the database, so the server may be running.`,
		Example: "  parley check --data ./data\n  parley check --config /etc/parley/parley.toml draft.cedar",
	}
	flags := AddFlags(cmd, defaultDataDir)
	cmd.RunE = func(cmd *cobra.Command, drafts []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		}
		if c.TLS != nil {
			if _, err := certfile.Load(c.TLS.CertFile, c.TLS.KeyFile); err != nil {
				return err
			}
		}
		c.PolicyFiles = append(c.PolicyFiles, drafts...)
		options, err := optionsOf(c, c.Origin(c.Port()), "", false)
		if err != nil {
			return err
		}
		engine, err := policy.Load(c.Domain, options.Policies...)
		if err != nil {
			return err
		}
		policies := engine.List()
		fmt.Fprintf(cmd.OutOrStdout(), "settings: %s\nlisten:   %s\norigin:   %s\npolicies: %d, revision %s\n",
			cmp.Or(c.File, "the defaults"), c.Listen, c.Origin(c.Port()), len(policies.Policies), policies.Revision)
		return nil
	}
	return cmd
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover HANDLE",
		Short: "Print a link that replaces an administrator's lost passkeys",
		Long: `Print a one-time link that replaces a person's lost passkeys. It is for when no other administrator
can issue one. It needs only the domain key, so the server may be running; give the server's own flags.`,
		Example: "  parley recover --data ./data alice",
		Args:    cobra.ExactArgs(1),
	}
	flags := AddFlags(cmd, defaultDataDir)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		}
		if c.PublicURL == "" && c.Port() == 0 {
			return errors.New("the link needs the server's port: give it with --listen")
		}
		link, err := homeserver.RecoveryLink(homeserver.Options{DataDir: c.DataDir, KeyFile: c.KeyFile, Origin: c.Origin(c.Port())}, args[0])
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), link.URL)
		fmt.Fprintf(cmd.ErrOrStderr(), "Open it before %s. It works once.\n", link.ExpiresAt.Local().Format(time.RFC1123))
		return nil
	}
	return cmd
}
