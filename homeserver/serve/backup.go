package serve

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"parley/homeserver"
	"parley/homeserver/api"
	"parley/homeserver/config"
)

func backupCommand(release string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a backup of a server that has stopped",
		Long: `Save a backup of a domain whose servers have all stopped, so that it lacks nothing: before an upgrade,
or to move to another database. Give the server's own flags. While it runs, use "parley admin backup".`,
		Example: "  parley backup last.backup --data /var/lib/parley",
		Args:    cobra.ExactArgs(1),
	}
	flags := AddFlags(cmd, defaultDataDir)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		}
		options := storageOf(c)
		options.Origin, options.Release = c.Origin(c.Port()), release
		if options.Policies, err = config.ReadPolicies(c.PolicyFiles); err != nil {
			return err
		}
		file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // So that no part of one is left.
		defer stop()
		if err := cmp.Or(homeserver.BackUp(ctx, options, file), file.Sync(), file.Close()); err != nil {
			return errors.Join(err, os.Remove(args[0]))
		}
		report(cmd, map[string]string{"path": args[0], "keys": options.KeysPath()}, "Saved %s. A restore also needs %s.\n", args[0], options.KeysPath())
		return nil
	}
	return cmd
}
