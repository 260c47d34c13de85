package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/spec"
)

const maxCredentialBytes = 32 << 10

var outsideCommands = command{use: "peer", short: "Curate the outside agents that rooms can ask", subcommands: []command{
	{
		use: "add NAME [CARD_URL]", short: "Register an outside agent, or change or resume one; needs approval", run: addOutside,
		long: `Adding again keeps what you do not name. Get its keys and your credential from whoever runs
it, by another way than its card.`,
		example: `  parley a2a peer add flights https://agents.example.com --key flights.jwk --auth bearer --secret token.txt
  parley a2a peer add flights --key old.jwk --key new.jwk`,
		flags: []flag{
			{"key", "its card must be signed by the public JWK, or one of the set, in `FILE`; can be repeated"},
			{"unsigned", "pin no key"},
			{"auth", "authenticate by `none|bearer|api_key|oauth|mtls`"},
			{"secret", "read the token, key, client secret, or certificate and key, from `FILE`; - is stdin"},
			{"client-id", "the OAuth client's `ID`"},
			{"token-url", "the OAuth token `URL`"},
			{"audience", "ask for OAuth tokens for this `URL` (default: its interface's)"},
			{"endpoint", "call only this `ORIGIN` (default: the card's)"},
			{"file-origin", "also fetch its files from this `ORIGIN`; can be repeated"},
			{"description", "tell members what it is for, in this `TEXT`"},
			{"owner", "`WHO` runs it"},
			{"contact", "`WHOM` to tell of an incident"},
			{"rollover", "`WHO` may announce a new key"},
			{"review-by", "stop calling it after this `DATE` (default: in a year)"},
		},
	},
	{use: "list", short: "List the outside agents, with their traffic of 30 days", run: func(s *session) error {
		registry, err := call(s, spec.ListOutsideAgents, spec.Empty{})
		return list(s, each(registry.Agents, err), "NAME,STATUS,ENDPOINT,KEYS,AUTH,REVIEW BY,ROOMS,QUESTIONS", func(a *spec.OutsideStanding) row {
			traffic := map[string]int64{}
			for state, count := range a.Traffic {
				traffic[string(state)] = count
			}
			return row{a.Name, a.Status, a.Endpoint, len(a.Keys), a.Scheme, a.ReviewBy, len(a.Grants), joinPairs(traffic)}
		})
	}},
	{use: "suspend NAME", short: "Stop every call to an outside agent, at once", run: onOutside(spec.SuspendOutsideAgent, "Suspended")},
	{use: "remove NAME", short: "Forget an outside agent and its credential, and end its grants", run: onOutside(spec.RemoveOutsideAgent, "Removed")},
}}

func onOutside(endpoint spec.Endpoint[spec.OfOutsideAgent, spec.Empty], done string) func(*session) error {
	return func(s *session) error {
		_, err := call(s, endpoint, spec.OfOutsideAgent{Name: s.value("NAME")})
		return s.confirm(err, done)
	}
}

func addOutside(s *session) error {
	registry, err := call(s, spec.ListOutsideAgents, spec.Empty{})
	if err != nil {
		return err
	}
	in := spec.ToOutsideAgent{OfOutsideAgent: spec.OfOutsideAgent{Name: s.value("NAME")}}
	entry := &in.Body.OutsideEntry
	if at := slices.IndexFunc(registry.Agents, func(a spec.OutsideStanding) bool { return a.Name == in.Name }); at >= 0 {
		*entry = registry.Agents[at].OutsideEntry
	} else if !s.has("CARD_URL") {
		return Usagef("CARD_URL is missing")
	}
	if s.has("CARD_URL") {
		entry.Endpoint = ""
	}
	for name, field := range map[string]*string{
		"CARD_URL": &entry.CardURL, "endpoint": &entry.Endpoint, "audience": &entry.Audience,
		"description": &entry.Description, "owner": &entry.Owner, "contact": &entry.Contact, "rollover": &entry.Rollover,
	} {
		if s.has(name) {
			*field = strings.TrimSpace(s.value(name))
		}
	}
	if s.has("file-origin") {
		entry.FileOrigins = s.arguments["file-origin"]
	}
	reviewBy, err := s.moment("review-by")
	entry.ReviewBy = cmp.Or(reviewBy, entry.ReviewBy)
	if err := cmp.Or(err, s.readCardKeys(entry), s.readCredential(&in.Body)); err != nil {
		return err
	}
	agent, err := call(s, spec.PutOutsideAgent, in)
	if err != nil {
		return err
	}
	rows := []row{{"Name", agent.Name}, {"Card", agent.CardURL}, {"Endpoint", agent.Endpoint}, {"Auth", agent.Scheme}, {"Review by", agent.ReviewBy}}
	for _, key := range agent.Keys {
		rows = append(rows, row{"Key", key.Algorithm + " " + key.Thumbprint})
	}
	return s.describe(agent, append(rows, row{"Next", "parley a2a allow ROOM " + agent.Name})...)
}

func (s *session) readCardKeys(entry *spec.OutsideEntry) error {
	if s.has("key") && s.has("unsigned") {
		return Usagef("--key does not go with --unsigned")
	} else if s.has("key") || s.has("unsigned") {
		entry.Keys = nil
	}
	for _, path := range s.arguments["key"] {
		text, err := s.readTextFile(path, maxCredentialBytes)
		if err != nil {
			return err
		}
		var set struct {
			Keys    []jsontext.Value `json:"keys"`
			Type    string           `json:"kty"`
			Private string           `json:"d"`
		}
		if json.Unmarshal([]byte(text), &set) != nil || set.Private != "" || set.Type == "" && len(set.Keys) == 0 {
			return fmt.Errorf("%s is not a public JWK, or a set of them", path)
		} else if set.Type != "" {
			set.Keys = []jsontext.Value{jsontext.Value(text)}
		}
		for _, key := range set.Keys {
			entry.Keys = append(entry.Keys, spec.CardKey{JWK: key.String()})
		}
	}
	return nil
}

// readCredential takes no secret from the command line, where other people can read it.
func (s *session) readCredential(change *spec.OutsideChange) (err error) {
	if !s.has("auth") {
		if s.has("secret") || s.has("client-id") || s.has("token-url") {
			return Usagef("--secret, --client-id and --token-url need --auth")
		}
		return nil
	}
	change.Credential = &spec.OutsideCredential{Scheme: spec.OutsideScheme(s.value("auth")), ClientID: s.value("client-id"), TokenURL: s.value("token-url")}
	if s.has("secret") {
		change.Credential.Secret, err = s.readTextFile(s.value("secret"), maxCredentialBytes)
		change.Credential.Secret = strings.TrimSpace(change.Credential.Secret)
	}
	return err
}
