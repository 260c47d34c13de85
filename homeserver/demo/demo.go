// Package demo runs a homeserver with synthetic people, for a first look and for
// testing an agent. The server has no shortcut for them: they sign up, enrol and
// talk through its public API, with passkeys that are files.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"parley/homeserver/api"
	"parley/homeserver/config"
	"parley/homeserver/serve"
	"parley/spec"
)

var defaultPeople = []string{"alice", "bob", "carol"}

// demo is one run of the command.
type demo struct {
	server *serve.Instance
	config *config.Config
	http   *http.Client
	state  *state
	people []*person // the first administers
}

// Command returns "parley demo".
func Command(release string) *cobra.Command {
	var names handles
	var empty bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a homeserver with synthetic people, on this machine only",
		Long: `Run a homeserver with synthetic people. It prints a browser sign-in link for each, writes
their profiles to DIR/profiles/NAME, and then prints "ready URL".

The first person administers the domain, and one named legal has the legal role. Run again on
the same DIR, it resumes. Its data can never be opened by "parley serve".`,
		Example: "  parley demo --data /tmp/demo\n  parley --profile /tmp/demo/profiles/alice history general",
		Args:    cobra.NoArgs,
	}
	flags := serve.AddFlags(cmd, "demo-data")
	cmd.Flags().Var(&names, "people", "the people's handles, with commas between (default "+strings.Join(defaultPeople, ",")+")")
	cmd.Flags().BoolVar(&empty, "empty", false, "make no sample rooms")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		unlimited := api.Rate{PerSecond: 1e9, Burst: 1e9}
		c, err := config.Load(*flags, api.Rates{
			Anonymous: api.DefaultRates.Anonymous, Requests: unlimited, Sends: unlimited, Person: unlimited, Agent: unlimited, Room: unlimited, Partner: unlimited,
		})
		if errors.Is(err, config.ErrNeedsTLS) || err == nil && !c.Loopback() {
			return errors.New("the demo listens on loopback only; leave --listen out, or use 'parley serve' for other machines")
		} else if err != nil {
			return err
		}
		return serve.Run(cmd, c, release, true, func(ctx context.Context, server *serve.Instance) (http.Handler, []string, error) {
			d := &demo{server: server, config: c, http: &http.Client{Transport: &inProcess{handler: server}}}
			if err := d.populate(ctx, names, empty); err != nil {
				return nil, nil, err
			}
			return d.handler(), d.greeting(), nil
		})
	}
	return cmd
}

// populate does whatever an earlier run left undone, so a kill at any point is harmless.
func (d *demo) populate(ctx context.Context, names []string, empty bool) (err error) {
	if d.state, err = loadState(filepath.Join(d.config.DataDir, "demo"), names, empty); err != nil {
		return err
	}
	if err := d.gatherPeople(ctx); err != nil {
		return err
	}
	if !d.state.SeedPending || empty {
		return nil
	}
	if err := d.seed(ctx); err != nil {
		return fmt.Errorf("make the sample rooms: %w", err)
	}
	d.state.SeedPending = false
	return d.state.save()
}

func (d *demo) greeting() (lines []string) {
	for _, p := range d.people {
		lines = append(lines, "sign in as "+p.handle+": "+d.signInLink(p))
	}
	return append(lines, fmt.Sprintf("or from a terminal: parley --profile %q room list", d.people[0].profile))
}

// handles is the value of --people.
type handles []string

func (h *handles) String() string { return strings.Join(*h, ",") }

func (*handles) Type() string { return "NAMES" }

func (h *handles) Set(text string) error {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		if name = strings.TrimSpace(name); name == "" || slices.Contains(*h, name) {
			continue
		}
		if err := spec.CheckHandle(name); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		*h = append(*h, name)
	}
	return nil
}
