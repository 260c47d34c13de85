package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"parley/spec"
)

// Protocol is a model API.
type Protocol string

// The protocols that a broker speaks.
const (
	Anthropic Protocol = "anthropic" // Messages
	OpenAI    Protocol = "openai"    // Responses
)

// Price is what a model costs, in millionths of a US dollar for a million tokens.
type Price struct {
	InputMicros  int64 `json:"input_micros,omitzero"`
	OutputMicros int64 `json:"output_micros,omitzero"`
}

// DefaultPrice is well above that of most models, so that a spend limit errs on the safe side.
var DefaultPrice = Price{InputMicros: 15_000_000, OutputMicros: 75_000_000}

const (
	million = 1_000_000
	// With these bounds, no cost overflows.
	maxPriceMicros  = 10_000 * million
	maxReportTokens = 100 * million
)

// tokens counts one request's tokens by what they cost.
type tokens struct{ input, cacheWrite, output int64 }

// of rounds up. Reading a cache is charged as input and writing one as twice that, the most that either costs.
func (p Price) of(t tokens) spec.Usage {
	return spec.Usage{
		Tokens:      t.input + t.cacheWrite + t.output,
		SpendMicros: ((t.input+2*t.cacheWrite)*p.InputMicros + t.output*p.OutputMicros + million - 1) / million,
	}
}

// Provider is where a broker sends requests, and on what terms.
type Provider struct {
	Protocol Protocol
	URL      string // with or without /v1
	Key      string
	Model    string
	Price    Price
	// Functions lets a worker offer the model tools that the worker itself runs.
	// Without it, none is offered, and a model that calls one anyway has failed.
	Functions bool
}

// WithDefaults fills in the URL, model and price, or says what is wrong with them.
func (p Provider) WithDefaults() (Provider, error) {
	dialect, ok := dialects[p.Protocol]
	if !ok {
		return p, fmt.Errorf("the protocol %q is neither %s nor %s", p.Protocol, Anthropic, OpenAI)
	}
	p.URL = strings.TrimSuffix(strings.TrimRight(cmp.Or(p.URL, dialect.defaultURL), "/"), "/v1")
	p.Key = strings.TrimSpace(p.Key)
	p.Model = cmp.Or(p.Model, dialect.defaultModel)
	p.Price = Price{cmp.Or(p.Price.InputMicros, DefaultPrice.InputMicros), cmp.Or(p.Price.OutputMicros, DefaultPrice.OutputMicros)}

	address, err := url.Parse(p.URL)
	switch {
	case err != nil || address.Host == "" || address.User != nil || strings.ContainsAny(p.URL, "?#"):
		return p, errors.New("the provider's URL must be like https://host or https://host/path, with no password or query")
	case address.Scheme != "https" && (address.Scheme != "http" || !spec.IsLoopback(address.Hostname())):
		return p, errors.New("the provider's URL must use https unless it is on this machine, or the key would travel in clear")
	case min(p.Price.InputMicros, p.Price.OutputMicros) < 0 || max(p.Price.InputMicros, p.Price.OutputMicros) > maxPriceMicros:
		return p, fmt.Errorf("a price must be between $0 and $%d for a million tokens", maxPriceMicros/million)
	case strings.ContainsFunc(p.Key, func(r rune) bool { return r < ' ' || r > '~' }):
		return p, errors.New("the provider's key has a line break or another character that no key has: copy it again")
	}
	return p, spec.CheckName("the model", p.Model)
}

// MaxRequestBytes is the size of the largest request that leaves half of an allowance for the answer.
func (p Provider) MaxRequestBytes(allowance spec.Usage) int64 {
	// The cap on the spend keeps the product within an int64.
	affordable := min(allowance.SpendMicros, million*million) * million / (2 * p.Price.InputMicros)
	return min(allowance.Tokens/2, affordable/2, maxBodyBytes/2)
}
