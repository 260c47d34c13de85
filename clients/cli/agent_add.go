package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"parley/clients/sdk"
	"parley/mls/member"
	"parley/spec"
	"parley/supervisor/broker"
	"parley/supervisor/harness"
	"parley/supervisor/queue"
)

var addAgentCommand = command{
	use: "add NAME [COMMAND...]", short: "Enrol an agent that runs on this machine; needs approval", run: addAgent,
	long: `COMMAND, after --, is the program of an exec harness, or another path to a known one.
Adding a name again replaces its settings and its key, and keeps its grants.

The provider's key is taken once, and stored encrypted. Without --key-env or
--key-stdin it comes from ANTHROPIC_API_KEY or OPENAI_API_KEY, unless
--provider-url names another provider.`,
	example: `  parley agent add reviewer --harness claude
  parley agent add oncall --harness exec -- ./answer.py --brief`,
	flags: []flag{
		{"harness", "the program that takes its turns: `claude|codex|pi|antigravity|exec`"},
		{"instructions", "what it is for, as `TEXT` for its system prompt"},
		{"model", "the one `MODEL` that it may use"},
		{"provider-url", "the `URL` of the model's provider"},
		{"protocol", "what the provider speaks, for pi and exec: `anthropic|openai`"},
		{"price", "US dollars for a million tokens in and out, as `IN,OUT`"},
		{"key-env", "take the provider's key from the environment variable `NAME`"},
		{"key-stdin", "take the provider's key from the first line of stdin"},
		{"read-only", "let it read this `FILE` or folder; can be repeated"},
		{"timeout", "stop a turn after this `DURATION` (default 5m, or 1m without a model)"},
		noBrowserFlag,
	},
}

func addAgent(s *session) error {
	name := s.value("NAME")
	if err := spec.CheckHandle(name); err != nil {
		return Usagef("%q cannot be an agent's name: %v", name, err)
	}
	config, err := s.harnessConfig()
	if err != nil {
		return err
	}
	return s.withQueue(func(q *queue.Queue) error {
		description := spec.NewEnrolment{Name: name, Kind: spec.Agent, Custody: q.Custody()}
		enrolment, err := sdk.Enrol(s.ctx, s.client.Identity().URL, description, s.options())
		if err != nil {
			return err
		}
		client, err := s.approveEnrolment(enrolment)
		if err != nil {
			return err
		}
		identity := client.Identity()
		if identity.Person != s.client.Identity().Person {
			return fmt.Errorf("someone else approved the agent, so it is theirs and is not kept here; have them run 'parley agent remove %s', and approve as yourself", name)
		}
		agent := queue.Agent{Name: name, ID: identity.Agent.PersonID, Handle: identity.Agent.Handle, HarnessID: identity.Harness, Config: config}
		if err := q.AddAgent(s.ctx, agent, client); err != nil {
			return err
		}
		s.offerKeys(member.Enrol(s.ctx, client, config.ProviderHost()))
		if err := harness.Check(s.ctx, config); err != nil {
			s.tell("It cannot answer yet: %v", err)
		}
		return s.describe(struct {
			queue.Agent
			Custody spec.Custody `json:"custody"`
		}{agent, q.Custody()},
			row{"Added", "@" + agent.Handle}, row{"Harness", config.Kind}, row{"Model", config.Model}, row{"Keys kept in", custodies[q.Custody()]},
			row{"Next", "parley agent allow " + name + " --room ROOM"}, row{"Or", "parley task assign " + agent.Handle + " TEXT"},
			row{"Then", when(!queue.Served(s.dir), "parley supervisor install")})
	})
}

var custodies = map[spec.Custody]string{
	spec.CustodyKeyring: "files sealed by the OS keyring",
	spec.CustodyFile:    "files that only you can read; no OS keyring protects them",
}

func (s *session) harnessConfig() (config harness.Config, err error) {
	if err := s.require("harness"); err != nil {
		return config, err
	}
	config = harness.Config{
		Kind: harness.Kind(s.value("harness")), Command: s.arguments["COMMAND"], ReadOnly: s.arguments["read-only"],
		Model: s.value("model"), ProviderURL: s.value("provider-url"), Protocol: broker.Protocol(s.value("protocol")), Instructions: s.value("instructions"),
	}
	timeout, err := s.duration("timeout", 0)
	if err != nil {
		return config, err
	}
	config.TimeoutSeconds = int64((timeout + time.Second - 1) / time.Second)
	if s.has("price") {
		in, out, _ := strings.Cut(s.value("price"), ",")
		if config.Price = (broker.Price{InputMicros: parseDollars(in), OutputMicros: parseDollars(out)}); config.Price.InputMicros == 0 || config.Price.OutputMicros == 0 {
			return config, Usagef("--price takes two amounts above zero, such as 3,15 or 0.25,1.25, not %q", s.value("price"))
		}
	}
	if config.Profiles, err = s.servedProfiles(); err != nil {
		return config, err
	}
	if config, err = harness.Resolve(s.ctx, config); err != nil {
		return config, err
	}
	config.Key, err = s.providerKey(config)
	return config, err
}

func (s *session) providerKey(config harness.Config) (key string, err error) {
	variable := s.value("key-env")
	switch {
	case s.has("key-env") && s.has("key-stdin"):
		return "", Usagef("--key-env does not go with --key-stdin")
	case s.has("key-stdin"):
		key, err = s.askSecret("The provider's key: ")
	case s.has("key-env"):
		key = os.Getenv(variable)
	case s.has("provider-url"): // One provider's key is not sent to another unasked.
		return "", nil
	default:
		variable = config.KeyVariable()
		if key = os.Getenv(variable); key == "" {
			return "", nil
		}
		s.tell("Using the provider's key in $%s.", variable)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	// The variable is not named, in case the key itself was given for its name.
	source := cmp.Or(when(s.has("key-stdin"), "stdin"), "the environment variable")
	switch key = strings.TrimSpace(strings.TrimPrefix(key, byteOrderMark)); {
	case key == "":
		return "", fmt.Errorf("%s holds no key", source)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }):
		return "", fmt.Errorf("%s holds more than a key: it has a space, or a character that is not ASCII", source)
	}
	return key, nil
}
