package cli

import (
	"errors"
	"io"
	"slices"
	"strings"

	"parley/spec"
)

var connectFlags = []flag{
	{"for", "also ask for the access that `ACTION` needs; can be repeated"},
	{"device", "type a code at the provider, and paste nothing back"},
	{"api-key", "read an API key from stdin"},
	noBrowserFlag,
}

var connectionCommands = []command{
	{
		use: "connect PROVIDER", short: "Connect an outside account, for leases to act in; needs approval", flags: connectFlags,
		long: `The server keeps the credential, and no agent ever sees it. Connect again for another account
at the same provider. 'parley connection providers' lists what the operator has enabled.`,
		example: "  parley connect google-calendar --for calendar:invite\n  parley connect github --api-key < token.txt",
		run:     func(s *session) error { return s.connect(spec.NewConnection{Provider: s.value("PROVIDER")}) },
	},
	{use: "connection", short: "Manage your connected accounts", subcommands: []command{
		{use: "list", short: "List your connected accounts", run: func(s *session) error {
			all, err := call(s, spec.ListConnections, spec.Empty{})
			return list(s, each(all.Connections, err), "ACCOUNT,STATE,BY,CONNECTED,ACTIONS", func(c *spec.Connection) row {
				return row{c.Name, c.State, c.Method, c.ConnectedAt, join(c.Actions)}
			})
		}},
		{use: "providers", short: "List the services that can be connected", run: func(s *session) error {
			all, err := call(s, spec.ListProviders, spec.Empty{})
			return list(s, each(all.Providers, err), "PROVIDER,TITLE,BY", func(p *spec.Provider) row { return row{p.Name, p.Title, join(p.Methods)} })
		}},
		{use: "actions [PROVIDER]", short: "List the actions that a mission can allow, and their fields", run: listProviderActions},
		{use: "renew ACCOUNT", short: "Sign in again, or grant more access; needs approval", flags: connectFlags, run: renewConnection},
		{use: "remove ACCOUNT", short: "Disconnect an account", run: removeConnection},
	}},
	effectCommands,
}

func (s *session) connect(asked spec.NewConnection) error {
	switch asked.Actions = s.arguments["for"]; {
	case s.has("device") && s.has("api-key"):
		return Usagef("--device does not go with --api-key")
	case s.has("device"):
		asked.Method = spec.ConnectDevice
	case s.has("api-key"):
		asked.Method = spec.ConnectAPIKey
	}
	connection, err := s.client.ConnectAccount(s.ctx, asked, s.consent)
	if errors.Is(err, io.EOF) {
		return errors.New("stdin ended before it gave what was asked for, so nothing was connected")
	} else if err != nil {
		return err
	}
	if missing := slices.DeleteFunc(asked.Actions, func(action string) bool { return slices.Contains(connection.Actions, action) }); len(missing) > 0 {
		s.tell("The provider did not grant the access for %s.", join(missing))
	}
	return s.report(connection, "Connected %s. Leases can use it for: %s", connection.Name, join(connection.Actions))
}

func (s *session) consent(attempt spec.ConnectionAttempt) (string, error) {
	if attempt.Method == spec.ConnectAPIKey && s.interactive() {
		return s.askSecret("The API key, which is not shown: ")
	} else if attempt.Method == spec.ConnectAPIKey {
		return s.readInput(spec.MaxBodyBytes)
	}
	s.tell("Open this page in a browser, on any machine:\n%s", attempt.URL)
	s.browse(attempt.URL)
	if attempt.Method == spec.ConnectDevice {
		s.tell("Type this code there. Waiting…\n%s", attempt.UserCode)
		return "", nil
	}
	return s.ask("The address that you are given at the end: ")
}

// connection finds ACCOUNT: a connection's name or ID, or a provider at which there is only one.
func (s *session) connection() (spec.Connection, error) {
	name := s.value("ACCOUNT")
	all, err := call(s, spec.ListConnections, spec.Empty{})
	found := slices.DeleteFunc(all.Connections, func(c spec.Connection) bool {
		return !slices.Contains([]string{c.Name, string(c.ID), c.Provider}, name)
	})
	switch {
	case err != nil:
		return spec.Connection{}, err
	case len(found) == 0:
		return spec.Connection{}, spec.Errorf(spec.NotFound, "you have no connection %q; 'parley connection list' shows yours", name)
	case len(found) > 1:
		return spec.Connection{}, Usagef("you have %d accounts at %s; name one, such as %s", len(found), name, found[0].Name)
	}
	return found[0], nil
}

func renewConnection(s *session) error {
	c, err := s.connection()
	if err != nil {
		return err
	}
	return s.connect(spec.NewConnection{Provider: c.Provider, Connection: c.ID})
}

func removeConnection(s *session) error {
	c, err := s.connection()
	if err != nil {
		return err
	}
	ended, err := call(s, spec.Disconnect, spec.ByID{ID: string(c.ID)})
	switch {
	case err != nil:
		return err
	case ended.Revoked:
		return s.report(ended, "Disconnected %s. Its credential is erased here, and revoked at the provider.", c.Name)
	}
	return s.report(ended, "%s", strings.TrimSpace("Disconnected "+c.Name+". Its credential is erased here, but you must revoke it at the provider yourself. "+ended.ManageURL))
}

func listProviderActions(s *session) error {
	all, err := call(s, spec.ListProviders, spec.Empty{})
	var actions []spec.ProviderAction
	for _, p := range all.Providers {
		if !s.has("PROVIDER") || p.Name == s.value("PROVIDER") {
			actions = append(actions, p.Actions...)
		}
	}
	return list(s, each(actions, err), "ACTION,DOES,FIELDS", func(a *spec.ProviderAction) row { return row{a.Action, a.Summary, a.Usage()} })
}
