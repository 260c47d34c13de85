package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"parley/spec"
)

var a2aCommands = command{use: "a2a", short: "Publish your agents to outsiders, and ask outside agents", subcommands: slices.Concat(publishCommands, askCommands)}

var publishCommands = []command{
	{
		use: "publish AGENT", short: "Give an agent an A2A address that outside clients can call", run: publish,
		long: `It prints the address of the agent's card, and a first caller's token. Requests and answers
appear in a room of their own, "A2A: AGENT". The agent sees one caller's conversation, and nothing else.

Publishing it again keeps the address, the callers and the terms that you do not name, and starts a
fresh budget.`,
		example: `  parley a2a publish helper
  parley a2a publish helper --name "Acme support" --description "Answers questions about orders" --spend 5`,
		flags: append([]flag{
			{"name", "call it `NAME` on its card (default: its name, without yours)"},
			{"description", "say on its card what it does, in this `TEXT`"},
			{"open", "let anyone who has the address call it, without a token"},
			{"direct", "answer a caller who waits with a Message, and no Task"},
			{"no-files", "refuse files"},
			{"reset", "start from the defaults, not from its present terms"},
		}, slices.DeleteFunc(slices.Clone(allowCommand.flags), func(f flag) bool {
			return !slices.Contains([]string{"turns", "per-hour", "tokens", "turn-tokens", "spend", "expires"}, f.name)
		})...),
	},
	{
		use: "revoke AGENT", short: "End an agent's A2A address, its callers' tokens and its tasks, for good", run: revokeRoute,
		long: "An administrator can name anyone's agent, as OWNER/AGENT.",
	},
	{use: "list", short: "List your published agents", run: listPublished, flags: []flag{{"all", "list everyone's, as an administrator"}}},
	{use: "caller", short: "Manage who may call a published agent", subcommands: []command{
		{use: "add AGENT NAME", short: "Make a token for a caller; one who has a token gets a new one, and keeps their tasks", run: addCaller},
		{use: "remove AGENT NAME", short: "End a caller's access", run: func(s *session) error {
			_, err := call(s, spec.RemoveA2ACaller, spec.OfA2ACaller{Agent: s.agentName(), Caller: s.value("NAME")})
			return s.confirm(err, "Removed")
		}},
		{use: "list AGENT", short: "List an agent's callers, with their traffic", run: listCallers},
	}},
	{use: "rotate-key AGENT", short: "Sign an agent's card with a new key", run: func(s *session) error {
		published, err := call(s, spec.RotateCardKey, spec.OfPublished{Agent: s.agentName()})
		if err != nil {
			return err
		}
		return s.report(published, "The card is now signed by the key %s, and for 30 days also by the last", published.CardKey)
	}},
}

func (s *session) agentName() string { return handle(s.value("AGENT")) }

// findPublished returns nil if the agent is not in the list.
func (s *session) findPublished(endpoint spec.Endpoint[spec.Empty, spec.PublishedList]) (*spec.Published, error) {
	all, err := call(s, endpoint, spec.Empty{})
	for _, p := range all.Agents {
		if name := s.agentName(); name == p.Agent.Handle || name == string(p.Agent.PersonID) || name == p.Agent.Name && endpoint.ID == spec.ListPublished.ID {
			return &p, nil
		}
	}
	return nil, err
}

func publish(s *session) error {
	current, err := s.findPublished(spec.ListPublished)
	if err != nil {
		return err
	}
	var card spec.CardTerms
	var terms spec.Terms
	if current != nil && !s.has("reset") {
		card, terms = current.CardTerms, current.Seat.Terms
	}
	if err := s.readLimits(&terms); err != nil {
		return err
	}
	card = spec.CardTerms{
		Name: cmp.Or(s.value("name"), card.Name), Description: cmp.Or(s.value("description"), card.Description),
		Open: card.Open || s.has("open"), Direct: card.Direct || s.has("direct"), NoFiles: card.NoFiles || s.has("no-files"),
	}
	published, err := call(s, spec.PublishAgent, spec.ToAgent[spec.Publishing]{
		Agent: s.agentName(), Body: spec.Publishing{CardTerms: card, Budget: terms.Budget, ExpiresAt: terms.ExpiresAt},
	})
	if err != nil {
		return err
	}
	result := struct {
		spec.Published
		Token          string `json:"token,omitzero"`
		Authentication string `json:"authentication"`
	}{Published: published, Authentication: "none: anyone who has the address can call"}
	if published.NewToken != nil {
		result.Token = published.NewToken.Token
	}
	if !published.Open {
		result.Authentication = fmt.Sprintf(`send "Authorization: Bearer TOKEN"; 'parley a2a caller add %s NAME' makes a token for each caller`, published.Agent.Name)
	}
	rows := []row{
		{"Published", fmt.Sprintf("@%s, as %q", published.Agent.Handle, published.Name)}, {"Card", published.CardURL}, {"Card key", published.CardKey},
		{"Callers", result.Authentication}, {"Token", when(result.Token != "", result.Token+" (shown only now)")},
	}
	seat := slices.DeleteFunc(s.grantRows(&published.Seat), func(r row) bool { return r[0] == "  May" })
	return s.describe(result, append(rows, seat...)...)
}

func revokeRoute(s *session) error {
	revoked, err := call(s, spec.UnpublishAgent, spec.OfPublished{Agent: s.agentName()})
	if spec.CodeOf(err) == spec.NotFound && strings.Contains(s.agentName(), "/") {
		if other, _ := s.findPublished(spec.ListAllPublished); other != nil { // Anyone but an administrator keeps the first refusal.
			revoked, err = call(s, spec.RevokeRoute, spec.ByID{ID: other.RouteID})
		}
	}
	if err != nil {
		return err
	}
	return s.report(revoked, "Revoked %s", revoked.CardURL)
}

func listPublished(s *session) error {
	endpoint := spec.ListPublished
	if s.has("all") {
		endpoint = spec.ListAllPublished
	}
	all, err := call(s, endpoint, spec.Empty{})
	return list(s, each(all.Agents, err), "AGENT,CALLERS,REQUESTS,SPENT,EXPIRES,CARD", func(p *spec.Published) row {
		return row{
			"@" + p.Agent.Handle, cmp.Or(when(p.Open, "anyone"), fmt.Sprint(len(p.Callers))), fmt.Sprintf("%d of %d", p.Grant.Uses, p.Grant.MaxUses),
			dollars(p.Seat.Used.SpendMicros) + " of " + dollars(p.Seat.Budget.SpendMicros), p.Grant.ExpiresAt, p.CardURL,
		}
	})
}

func addCaller(s *session) error {
	token, err := call(s, spec.IssueA2AToken, spec.OfA2ACaller{Agent: s.agentName(), Caller: s.value("NAME")})
	if err != nil {
		return err
	}
	return s.report(token, "Have %s send this header, which is shown only now: Authorization: Bearer %s", token.Caller, token.Token)
}

func listCallers(s *session) error {
	published, err := s.findPublished(spec.ListPublished)
	if published == nil {
		return cmp.Or(err, error(spec.Errorf(spec.NotFound, "you have not published %s; 'parley a2a list' shows what you have", s.agentName())))
	}
	return list(s, each(published.Callers, nil), "NAME,TASKS,LAST ACTIVE,ADDED", func(c *spec.A2ACaller) row { return row{c.Name, c.Tasks, c.LastTaskAt, c.CreatedAt} })
}
