// Release does the parts of a release that a shell script cannot: the update repository and the SBOM.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"parley/packaging/repository"
	"parley/supervisor/update"
)

func main() {
	root := &cobra.Command{Use: "release", Short: "Sign Parley's update repository; docs/releasing.md explains it", SilenceUsage: true}
	root.AddCommand(
		signing("root KEYS UPDATES", "Start the repository, or give it a new root that trusts the public keys in KEYS", 2,
			func(r repository.Repository, _ []string) error { return r.Rotate() }),
		signing("renew KEYS UPDATES", "Sign a timestamp that lasts seven days", 2,
			func(r repository.Repository, _ []string) error { return r.Renew() }),
		signing("publish KEYS UPDATES CHANNEL RELEASE BUILDS", "Offer the programs in BUILDS/OS_ARCH on a channel", 5, publish),
		&cobra.Command{
			Use: "sbom PROGRAM RELEASE NPM_SBOM", Short: "Print a CycloneDX list of a program's Go modules and npm packages", Args: cobra.ExactArgs(3),
			RunE: func(cmd *cobra.Command, args []string) error {
				return writeSBOM(cmd.OutOrStdout(), args[0], args[1], args[2])
			},
		},
	)
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func signing(use, short string, arguments int, run func(r repository.Repository, rest []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(arguments), RunE: func(_ *cobra.Command, args []string) error {
		return run(repository.Repository{Dir: args[1], Keys: &repository.Keys{Dir: args[0], Passphrase: askPassphrase}, Now: time.Now()}, args[2:])
	}}
}

func askPassphrase(path string) ([]byte, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, errors.New("it has a passphrase, and there is no terminal to ask at")
	}
	fmt.Fprintf(os.Stderr, "Passphrase of %s: ", path)
	defer fmt.Fprintln(os.Stderr)
	return term.ReadPassword(int(os.Stdin.Fd()))
}

func publish(r repository.Repository, args []string) error {
	channel, release, builds := args[0], args[1], args[2]
	paths, err := filepath.Glob(filepath.Join(builds, "*_*", "parley*"))
	if err != nil || len(paths) == 0 {
		return errors.Join(err, fmt.Errorf("%s has no program such as %s/parley", builds, update.Platform))
	}
	programs := map[string]string{}
	for _, path := range paths {
		programs[filepath.Base(filepath.Dir(path))] = path
	}
	return r.Publish(channel, release, programs)
}
