package published

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/go-jose/go-jose/v4"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"parley/authority"
	"parley/internal/identity/workloads"
	"parley/spec"
)

const (
	bearer = "bearer"
	// keyOverlap is how long a card is also signed by its last key, which thereby vouches for the next.
	keyOverlap   = 30 * 24 * time.Hour
	keyExtension = "urn:parley:a2a:card-key"
)

// keyName says from what a card's key derives.
type keyName struct{ epoch, domainKey int }

// cardKeys returns the key of a card, and then any that its owner or the domain has lately rotated away.
func (s *Service) cardKeys(r route) []keyName {
	now, names := s.Ledger.Now(), []keyName{{r.Terms.KeyEpoch, s.Key.Current()}}
	if now.Sub(r.Terms.KeyRotatedAt) < keyOverlap {
		names = append(names, keyName{r.Terms.KeyEpoch - 1, s.Key.Current()})
	}
	if previous, until := s.Key.Previous(); now.Sub(until) < keyOverlap {
		for _, name := range names {
			names = append(names, keyName{name.epoch, previous})
		}
	}
	return names
}

// cardKey is a route's own, so two cards do not show that they have one owner, and the gateway can sign none.
func (s *Service) cardKey(r route, name keyName) (ed25519.PrivateKey, jose.JSONWebKey) {
	private := s.Key.PrivateKey(fmt.Sprintf("a2a-card/%s/%d", r.Subject, name.epoch), name.domainKey)
	public := jose.JSONWebKey{Key: private.Public(), Algorithm: string(jose.EdDSA), Use: "sig"}
	thumbprint, _ := public.Thumbprint(crypto.SHA256) // It fails only for an unknown type of key.
	public.KeyID = spec.Hash(thumbprint).String()
	return private, public
}

func cardOf(t spec.CardTerms, base string) *a2a.AgentCard {
	description := cmp.Or(t.Description, "Answers requests in plain language.")
	card := &a2a.AgentCard{
		Name: t.Name, Description: description, Version: "1.0.0",
		SupportedInterfaces: []*a2a.AgentInterface{ // in order of preference
			a2a.NewAgentInterface(base, a2a.TransportProtocolHTTPJSON), a2a.NewAgentInterface(base+spec.A2ARPCPath, a2a.TransportProtocolJSONRPC),
		},
		Capabilities:      a2a.AgentCapabilities{Streaming: true, PushNotifications: true},
		DefaultInputModes: spec.A2AInputModes(t.NoFiles), DefaultOutputModes: []string{"text/plain", "application/json"},
		Skills: []a2a.AgentSkill{{ID: "answer", Name: t.Name, Description: description, Tags: []string{"conversation"}}},
		SecuritySchemes: a2a.NamedSecuritySchemes{
			bearer: a2a.HTTPAuthSecurityScheme{Scheme: "Bearer", Description: "A token from the agent's operator, good for this agent alone."},
		},
	}
	if !t.Open {
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{bearer: {"call"}}}
	}
	return card
}

// encode leaves out what is false or empty, as the SDK's tags mean it and as verifiers do.
func encode(card *a2a.AgentCard) []byte {
	text, _ := jsonv1.Marshal(card) // Its texts are checked.
	return text
}

func (s *Service) signed(ctx context.Context, r route, gatewayURL string) (spec.A2ARoute, error) {
	base := gatewayURL + spec.A2APath + r.Subject
	card, names := cardOf(r.Terms.CardTerms, base), s.cardKeys(r)
	if len(names) > 1 {
		_, newest := s.cardKey(r, names[0])
		card.Capabilities.Extensions = []a2a.AgentExtension{{
			URI: keyExtension, Description: "The card has a new key, which callers should pin.", Params: map[string]any{"kid": newest.KeyID},
		}}
	}
	unsigned := encode(card)
	var keys jose.JSONWebKeySet
	for _, name := range names {
		private, public := s.cardKey(r, name)
		signer, err := a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: private, KeyID: public.KeyID, JWKSURL: base + spec.A2AKeysPath})
		if err != nil {
			return spec.A2ARoute{}, err
		}
		signature, err := signer.Sign(ctx, unsigned)
		if err != nil {
			return spec.A2ARoute{}, err
		}
		card.Signatures, keys.Keys = append(card.Signatures, *signature), append(keys.Keys, public)
	}
	served := spec.A2ARoute{
		ID: r.Subject, Card: string(encode(card)), Keys: string(spec.MustEncode(keys)),
		Open: r.Terms.Open, Direct: r.Terms.Direct, NoFiles: r.Terms.NoFiles,
	}
	for _, c := range r.Terms.Callers {
		served.Checks = append(served.Checks, spec.A2ATokenCheck(c.Token))
	}
	return served, nil
}

// Routes tells the gateway what is published.
func (s *Service) Routes(ctx context.Context, _ *workloads.Caller, in *spec.A2ARoutesQuery) (list spec.A2ARoutes, err error) {
	url, urlErr := s.Gateway.URL()
	routes, err := s.routes.List(ctx, authority.Filter{Limit: maxRoutes})
	if err := errors.Join(urlErr, err); err != nil {
		return list, err
	}
	version := sha256.New()
	for _, r := range routes {
		fmt.Fprintln(version, url, r.Subject, spec.MustEncode(r.Terms), s.cardKeys(r))
	}
	list = spec.A2ARoutes{Version: spec.Hash(version.Sum(nil)).String(), RequestsPerSecond: s.Gateway.RequestsPerSecond}
	for i := 0; i < len(routes) && list.Version != in.Known; i++ {
		served, err := s.signed(ctx, routes[i], url)
		if err != nil {
			return list, err
		}
		list.Routes = append(list.Routes, served)
	}
	return list, nil
}
