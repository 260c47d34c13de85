package serve

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"parley/homeserver"
	"parley/homeserver/api"
	"parley/homeserver/backup"
	"parley/homeserver/config"
	"parley/internal/policy"
	"parley/spec"
)

const afterRestore = `Every device, agent and grant has ended, and nobody can sign in until they are readmitted. Let an
administrator in with "parley recover HANDLE". They repeat the offboardings, removals and holds that
were lost, and then run "parley admin readmit --all".`

// report prints the result as --json asks.
func report(cmd *cobra.Command, result any, format string, args ...any) {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		format, args = "%s\n", []any{spec.MustEncode(result)}
	}
	fmt.Fprintf(cmd.OutOrStdout(), format, args...)
}

func contentsOf(b *backup.Checked) map[string]any {
	return map[string]any{"domain": b.Domain, "taken_at": b.TakenAt, "rows": b.Rows, "objects": b.Objects}
}

func describeBackup(b *backup.Checked) string {
	return fmt.Sprintf("%s as of %s: %d rows and %s", b.Domain, b.TakenAt.Local().Format(time.RFC1123), b.Rows, english.Plural(int(b.Objects), "object", ""))
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Verify a backup, and make a domain from it in a new folder and database",
		Long: `Verify a backup, and then make a domain from it. Nothing is overwritten: the folder may hold only
settings and keys, and a PostgreSQL database must be empty. A backup of either database restores to either.

` + afterRestore,
		Example: "  parley restore monday.backup --data /var/lib/parley --keys /mnt/safe/keys",
		Args:    cobra.ExactArgs(1),
	}
	flags := AddFlags(cmd, defaultDataDir)
	keys := cmd.Flags().String("keys", "", "take the keys from `PATH`, which 'admin backup' printed (default DIR/keys)")
	onlyCheck := cmd.Flags().Bool("check", false, "only verify the backup and the keys, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		}
		policies, err := config.ReadPolicies(c.PolicyFiles)
		if err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // So that the database is left empty.
		defer stop()
		if *onlyCheck {
			b, err := homeserver.CheckBackup(ctx, storageOf(c), file, *keys)
			if err == nil {
				report(cmd, contentsOf(b), "The backup is whole, and these keys open it. It has %s.\n", describeBackup(b))
			}
			return err
		}
		r, err := homeserver.Restore(ctx, storageOf(c), file, *keys)
		if err != nil {
			return err
		}
		start := map[bool]string{false: "serve", true: "demo"}[r.Demo]
		result := contentsOf(r.Checked)
		result["incarnation"] = r.Incarnation
		report(cmd, result, "Restored %s. Start it with 'parley %s'.\n%s\n", describeBackup(r.Checked), start, afterRestore)
		warn := func(applies bool, format string, args ...any) {
			if applies {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: "+format+"\n", args...)
			}
		}
		engine, err := policy.Load(r.Domain, policies...)
		warn(err != nil || engine.Revision() != r.PolicyRevision, "the policies here are not those that the server ran with; see 'parley config import'")
		warn(!r.Demo && c.Origin(c.Port()).String() != r.Origin, "the server was at %s; its passkeys work only under that host name", r.Origin)
		warn(r.LacksEnclaveKey, "restricted rooms cannot be read until their enclave has its key; see 'parley enclave restore'")
		return nil
	}
	return cmd
}

func reincarnateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reincarnate",
		Short: "Start a new incarnation after the database was put back in time",
		Long: `Start a new incarnation of a domain whose database was put back by other means than "parley restore",
such as PostgreSQL's point-in-time recovery. Stop every server first, and give the server's own flags.

` + afterRestore,
		Example: "  parley reincarnate --data /var/lib/parley --yes",
		Args:    cobra.NoArgs,
	}
	flags := AddFlags(cmd, defaultDataDir)
	sure := cmd.Flags().Bool("yes", false, "confirm that every device is to be signed out")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := config.Load(*flags, api.DefaultRates)
		if err != nil {
			return err
		} else if !*sure {
			return errors.New("this signs every device out and ends every grant, for good; add --yes to do it")
		}
		next, err := homeserver.Reincarnate(cmd.Context(), storageOf(c))
		if err == nil {
			report(cmd, next, "%s goes on from entry %d of its log, as the incarnation %s.\n%s\n", next.Domain, next.Fork, next.Name, afterRestore)
		}
		return err
	}
	return cmd
}
