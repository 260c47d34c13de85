package outbound

import (
	"context"
	"crypto"
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"parley/gateway/egress"
	"parley/spec"
)

const (
	maxCardAge    = 5 * time.Minute
	maxRedirects  = 3
	maxSignatures = 10
)

// cachedCard is a checked card, kept for as long as its server allows, and only for the entry that it was checked against.
type cachedCard struct {
	card     *a2a.AgentCard
	revision int64
	until    time.Time
}

var maxAge = regexp.MustCompile(`(?:^|[ ,])max-age=(\d{1,9})`)

func (d *Dialler) card(ctx context.Context, agent spec.OutsideAgent) (*a2a.AgentCard, error) {
	if value, ok := d.cards.Load(agent.ID); ok {
		if cached := value.(cachedCard); cached.revision == agent.Revision && time.Now().Before(cached.until) {
			return cached.card, nil
		}
	}
	text, header, err := d.fetch(ctx, agent.CardURL, egress.Options{MaxBytes: spec.MaxCardBytes}, agent.CardURL, agent.Endpoint)
	if err != nil {
		return nil, faultf("its card could not be fetched: %s", explain(err))
	}
	card, err := checkCard(ctx, text, agent.Keys)
	control := header.Get("Cache-Control")
	if match := maxAge.FindStringSubmatch(control); err == nil && match != nil && !strings.Contains(control, "no-") {
		seconds, _ := strconv.Atoi(match[1])
		d.cards.Store(agent.ID, cachedCard{card, agent.Revision, time.Now().Add(min(time.Duration(seconds)*time.Second, maxCardAge))})
	}
	return card, err
}

// fetch gets a URL that is at one of the origins, and stays with them through redirects.
func (d *Dialler) fetch(ctx context.Context, address string, options egress.Options, origins ...string) ([]byte, http.Header, error) {
	listed := func(address string) error {
		if !slices.ContainsFunc(origins, func(origin string) bool { return sameOrigin(origin, address) }) {
			return faultf("it is at an origin that the registry does not list")
		}
		return nil
	}
	if err := listed(address); err != nil {
		return nil, nil, err
	}
	options.Redirects = maxRedirects
	client := d.guard.Client(options)
	guarded := client.CheckRedirect
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if err := listed(next.URL.String()); err != nil {
			return err
		}
		return guarded(next, via)
	}
	return egress.Fetch(ctx, client, address, http.Header{http.CanonicalHeaderKey(a2a.SvcParamVersion): {string(a2a.Version)}})
}

func sameOrigin(a, b string) bool {
	return egress.Origin(a) != "" && egress.Origin(a) == egress.Origin(b)
}

// checkCard reads a card, which must be signed by a pinned key if there are any. Keys that it names itself count for nothing.
func checkCard(ctx context.Context, text []byte, pinned []spec.CardKey) (*a2a.AgentCard, error) {
	var card a2a.AgentCard
	// This parser refuses a repeated name, by which the signed card and the one that is read could differ.
	if json.Unmarshal(text, &card) != nil {
		return nil, faultf("its card is not an Agent Card of A2A %s", a2a.Version)
	}
	if len(pinned) == 0 {
		return &card, nil
	}
	// The Go SDK signs a card as it serves it, and the JavaScript SDK signs it without its default values.
	var tree any
	_ = json.Unmarshal(text, &tree) // It has been parsed.
	for _, signed := range [][]byte{text, spec.MustEncode(withoutDefaults(tree))} {
		for _, signature := range card.Signatures[:min(len(card.Signatures), maxSignatures)] {
			if slices.ContainsFunc(pinned, func(key spec.CardKey) bool { return signedBy(ctx, signed, signature, key) }) {
				return &card, nil
			}
		}
	}
	return nil, faultf("its card is not signed by a key that the registry pins")
}

// withoutDefaults prunes a JSON value of all that is empty, and returns nil if that leaves nothing.
func withoutDefaults(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			if v[name] = withoutDefaults(member); v[name] == nil || member == false && (name == "required" || name == "pkceRequired") {
				delete(v, name)
			}
		}
		if len(v) == 0 {
			return nil
		}
	case []any:
		var kept []any
		for _, element := range v {
			if element = withoutDefaults(element); element != nil {
				kept = append(kept, element)
			}
		}
		if value = kept; kept == nil {
			return nil
		}
	case string:
		if v == "" {
			return nil
		}
	}
	return value
}

func signedBy(ctx context.Context, card []byte, signature a2a.AgentCardSignature, pinned spec.CardKey) bool {
	var key jose.JSONWebKey
	var header struct {
		Algorithm string `json:"alg"`
	}
	protected, _ := base64.RawURLEncoding.DecodeString(signature.Protected)
	if key.UnmarshalJSON([]byte(pinned.JWK)) != nil || json.Unmarshal(protected, &header) != nil || header.Algorithm != pinned.Algorithm {
		return false
	}
	only := a2acrypto.KeyResolverFunc(func(context.Context, string) (crypto.PublicKey, error) { return key.Key, nil })
	return a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: only}).Verify(ctx, card, &signature) == nil
}

// chooseInterface prefers HTTP+JSON, and takes no other version and no other origin.
func chooseInterface(card *a2a.AgentCard, endpoint string) (*a2a.AgentInterface, error) {
	refusal := faultf("its card offers neither HTTP+JSON nor JSON-RPC at A2A %s", a2a.Version)
	for _, binding := range []a2a.TransportProtocol{a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolJSONRPC} {
		for _, offered := range card.SupportedInterfaces {
			switch {
			case offered == nil || offered.ProtocolBinding != binding || !strings.HasPrefix(string(offered.ProtocolVersion)+".", string(a2a.Version)+"."):
			case !sameOrigin(offered.URL, endpoint):
				refusal = faultf("its card points away from the registered endpoint")
			case offered.Tenant != "" && !usableID(offered.Tenant):
				refusal = faultf("its card has a tenant that is no single path segment")
			default:
				return offered, nil
			}
		}
	}
	return nil, refusal
}

// usableID refuses an outsider's ID that could lead a request to another path.
func usableID(id string) bool {
	return len(id) <= spec.MaxForeignIDBytes && strings.Trim(id, ".") != "" && !strings.ContainsAny(id, `/\?#%`) && spec.CheckLine("", id, len(id)) == nil
}
