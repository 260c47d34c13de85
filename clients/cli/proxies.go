package cli

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"parley/clients/sdk"
	"parley/spec"
	"parley/supervisor/queue"
	"parley/supervisor/tools"
)

var proxyCommands = command{use: "proxy", short: "Put MCP servers behind the guard, for leases to use", subcommands: []command{
	{
		use: "add SERVICE [COMMAND...]", short: "Make an MCP server's tools the actions SERVICE:TOOL; needs approval", run: addProxy,
		long: `The server is COMMAND, after --, or else is at --url. It is started once, to list its
tools. Its secrets are taken now, stored encrypted, and never shown to an agent.`,
		example: `  parley proxy add fs -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  parley proxy add tracker --url https://mcp.example.com/mcp --key-env TRACKER_TOKEN`,
		flags: []flag{
			{"url", "the `URL` of a server that speaks streamable HTTP"},
			{"sse", "it speaks the older HTTP with SSE"},
			{"key-env", "give COMMAND the environment variable `NAME`, or send its value to the URL as a bearer token; can be repeated"},
			{"key-header", "send the value as the `HEADER`, and not as a bearer token"},
		},
	},
	{use: "list", short: "List the proxies that you have approved", run: func(s *session) error {
		local, err := s.localProxies()
		all, failed := call(s, spec.ListProxies, spec.Empty{})
		return list(s, each(all.Proxies, cmp.Or(err, failed)), "SERVICE,SERVER,ON,EXPIRES,ID", func(p *spec.Proxy) row {
			here := slices.ContainsFunc(local, func(l tools.Proxy) bool { return l.ID == p.GrantID })
			return row{p.Service, p.Upstream, cmp.Or(when(here, "this device"), "another device"), p.ExpiresAt, p.GrantID}
		})
	}},
	{use: "remove SERVICE", short: "Erase a proxy of this device, or revoke another's by its ID", run: removeProxy},
}}

var leaseProxyCommand = command{
	use: "proxy LEASE", short: "Serve a lease's tools as an MCP server on stdio", run: serveLease,
	long: `They are the tools that it allows of your proxies ('parley proxy add') and of your
connected accounts. The guard judges each call, and nothing but tool calls passes.`,
	example: `  claude mcp add notes -- parley lease proxy LEASE`,
}

func (s *session) localProxies() (proxies []tools.Proxy, err error) {
	if queue.Exists(s.dir) {
		err = s.withQueue(func(q *queue.Queue) (err error) {
			proxies, err = q.Proxies(s.ctx)
			return err
		})
	}
	return proxies, err
}

func (s *session) localProxy(serviceOrID string) (tools.Proxy, error) {
	proxies, err := s.localProxies()
	for _, proxy := range proxies {
		if proxy.Service == serviceOrID || proxy.ID != "" && string(proxy.ID) == serviceOrID {
			return proxy, nil
		}
	}
	return tools.Proxy{}, err
}

func (s *session) toolOptions() tools.Options {
	return tools.Options{Client: s.client, Release: s.cmd.Root().Version, Stderr: s.cmd.ErrOrStderr()}
}

func (s *session) upstream() (u tools.Upstream, err error) {
	u = tools.Upstream{Command: s.arguments["COMMAND"], URL: s.value("url"), SSE: s.has("sse"), Secrets: map[string]string{}}
	switch {
	case (u.URL == "") == (u.Command == nil):
		return u, Usagef("give the server's command, after --, or else its --url")
	case u.URL == "" && (u.SSE || s.has("key-header")):
		return u, Usagef("--sse and --key-header go with --url")
	case u.URL != "" && (len(s.arguments["key-env"]) > 1 || s.has("key-header") && !s.has("key-env")):
		return u, Usagef("a URL takes one --key-env, and --key-header needs it")
	}
	for _, name := range s.arguments["key-env"] {
		secret := strings.TrimSpace(os.Getenv(name))
		switch {
		case secret == "": // The variable is not named, in case the key itself was given for its name.
			return u, errors.New("--key-env names an environment variable that is empty, or not exported")
		case u.URL == "":
			u.Secrets[name] = secret
		case s.has("key-header"):
			u.Secrets[s.value("key-header")] = secret
		default:
			u.Secrets["Authorization"] = "Bearer " + strings.TrimPrefix(secret, "Bearer ")
		}
	}
	if u.URL != "" {
		return u, u.Check()
	}
	if u.Command[0], err = exec.LookPath(u.Command[0]); err == nil {
		u.Command[0], err = filepath.Abs(u.Command[0])
	}
	if u.Path = os.Getenv("PATH"); err == nil {
		u.Dir, err = os.Getwd()
	}
	return u, err
}

func addProxy(s *session) (err error) {
	proxy := tools.Proxy{Service: s.value("SERVICE")}
	if proxy.Upstream, err = s.upstream(); err != nil {
		return err
	}
	actions, err := tools.Actions(s.ctx, proxy, s.toolOptions())
	if err != nil {
		return err
	}
	old, err := s.localProxy(proxy.Service)
	if err != nil {
		return err
	} else if old.ID != "" {
		return fmt.Errorf("this device has a proxy of %[1]s already; run 'parley proxy remove %[1]s' first", old.Service)
	}
	if proxy.Key = old.Key; proxy.Key == nil {
		_, proxy.Key, _ = ed25519.GenerateKey(nil)
	}
	save := func(q *queue.Queue) error { return q.SaveProxy(s.ctx, proxy) }
	// The key is kept first, so that running this again after an approval asks for the same thing.
	if err := s.withQueue(save); err != nil {
		return err
	}
	approved, err := call(s, spec.AddProxy, body(spec.NewProxy{Service: proxy.Service, Upstream: proxy.String(), Key: proxy.Key.Public().(ed25519.PublicKey)}))
	if err != nil {
		return err
	}
	proxy.ID = approved.GrantID
	if err := s.withQueue(save); err != nil {
		return err
	}
	return s.describe(struct {
		spec.Proxy
		Actions []string `json:"actions"`
	}{approved, actions}, row{"Added", proxy.Service}, row{"Server", proxy.String()}, row{"Actions", join(actions)},
		row{"Next", "allow some of them in a mission, and run 'parley lease start FILE'"})
}

func removeProxy(s *session) error {
	named := s.value("SERVICE")
	local, err := s.localProxy(named)
	if err != nil {
		return err
	}
	if local.Key == nil {
		if _, err = call(s, spec.RevokeProxy, spec.ByID{ID: named}); spec.CodeOf(err) == spec.NotFound {
			err = spec.Errorf(spec.NotFound, "there is no proxy %q; 'parley proxy list' shows them", named)
		}
		return s.confirm(err, "Revoked")
	}
	if local.ID != "" {
		if _, err := call(s, spec.RevokeProxy, spec.ByID{ID: string(local.ID)}); err != nil && spec.CodeOf(err) != spec.NotFound {
			return err
		}
	}
	return s.confirm(s.withQueue(func(q *queue.Queue) error { return q.RemoveProxy(s.ctx, local.Service) }), "Removed")
}

func serveLease(s *session) error {
	lease, err := call(s, spec.GetLease, spec.OfLease{Lease: spec.GrantID(s.value("LEASE"))})
	if err != nil {
		return err
	} else if lease.State != spec.LeaseActive {
		return fmt.Errorf("the lease is %s; 'parley lease start' begins another", lease.State)
	}
	options := s.toolOptions()
	// No call of an agent's may reach this profile's software passkey.
	options.Client = s.client.With(sdk.Options{Program: s.options().Program, RetryFor: retryFor})
	options.Leases, options.Scope = []spec.Lease{lease}, spec.RandomName()
	if options.Proxies, err = s.localProxies(); err != nil {
		return err
	}
	ctx, stop := s.interruptible()
	defer stop()
	box, err := tools.Open(ctx, options)
	if err != nil {
		return err
	}
	defer box.Close()
	if box.List() == nil {
		return fmt.Errorf("the lease has no tool here: %w\n'parley proxy add' puts an MCP server behind the guard", errors.Join(box.Missing...))
	}
	for _, missing := range box.Missing {
		s.tell("parley: %v", missing)
	}
	if err := box.ServeStdio(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
