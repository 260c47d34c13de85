// Package oidc asks the company's identity provider who someone is, and turns its
// answer into a voucher for one ticket or link. A voucher alone opens nothing.
package oidc

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"parley/internal/identity/account"
	"parley/internal/identity/sealed"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/spec"
)

// CallbackPath is the page to which the provider sends a browser back.
const CallbackPath = "/oidc/callback"

const providerTimeout = 10 * time.Second

// Config names the provider. Without an issuer there is none.
type Config struct {
	Issuer       string
	ClientID     string
	ClientSecret string
	// EmailDomains lets anyone with a verified address in one of them make an
	// account. Everyone else needs an invitation.
	EmailDomains []string
}

// Check refuses settings that name no usable provider.
func (c Config) Check() error {
	if c.Issuer == "" {
		if c.ClientID != "" || c.ClientSecret != "" || len(c.EmailDomains) > 0 {
			return errors.New("oidc.issuer is not set, but other oidc settings are")
		}
		return nil
	}
	issuer, err := url.Parse(c.Issuer)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !spec.IsLoopback(issuer.Hostname())) {
		return fmt.Errorf("oidc.issuer %q is not an https URL", c.Issuer)
	}
	if c.ClientID == "" {
		return errors.New("oidc.client_id is not set")
	}
	for _, domain := range c.EmailDomains {
		if !spec.ValidDomain(strings.ToLower(domain)) {
			return fmt.Errorf("oidc.email_domains has %q, which is not a domain such as example.com", domain)
		}
	}
	return nil
}

// Provider is the identity provider, or the lack of one. It is first contacted
// when someone signs in, so the server starts and serves while it is down.
type Provider struct {
	// Roster is set before the first request.
	Roster Roster

	config   Config
	redirect string
	ledger   *ledger.Ledger
	client   *http.Client
	visits   sealed.Codec[visit]
	vouchers sealed.Codec[Voucher]

	discovering singleflight.Group
	discovered  atomic.Pointer[gooidc.Provider]
}

// visit is what one browser keeps while it is at the provider.
type visit struct {
	State, Nonce, Verifier string
	For                    spec.Hash
}

// Voucher is the provider's word for who someone is.
type Voucher struct {
	Subject account.Subject
	Email   string
	Name    string
	For     []spec.Hash
}

// New returns the provider that config names.
func New(config Config, l *ledger.Ledger, key *keys.Domain, origin *url.URL) (*Provider, error) {
	incarnation := l.Domain().Incarnation
	return &Provider{
		config: config, redirect: origin.String() + CallbackPath, ledger: l, client: &http.Client{Timeout: providerTimeout},
		visits:   sealed.Codec[visit]{Opaque: key.Opaque("provider-visits", incarnation)},
		vouchers: sealed.Codec[Voucher]{Opaque: key.Opaque("provider-vouchers", incarnation)},
	}, config.Check()
}

// Configured reports whether there is a provider.
func (p *Provider) Configured() bool { return p.config.Issuer != "" }

// Visit starts an authorization code flow.
func (p *Provider) Visit(ctx context.Context, in *spec.WithBody[spec.ProviderPurpose]) (spec.ProviderVisit, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return spec.ProviderVisit{}, err
	}
	v := visit{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), For: purpose(in.Body.For)}
	return spec.ProviderVisit{
		URL:     p.oauth(provider).AuthCodeURL(v.State, gooidc.Nonce(v.Nonce), oauth2.S256ChallengeOption(v.Verifier)),
		Binding: p.visits.Seal(v, p.ledger.Now().Add(spec.ProviderLifetime)),
	}, nil
}

// Seal returns the text of a voucher, which is also good for the given secrets.
func (p *Provider) Seal(voucher Voucher, alsoFor ...string) string {
	for _, secret := range alsoFor {
		voucher.For = append(voucher.For, purpose(secret))
	}
	return p.vouchers.Seal(voucher, p.ledger.Now().Add(spec.ProviderLifetime))
}

// Open returns the voucher behind text, if it is for this ticket or link.
func (p *Provider) Open(text, secret string) (Voucher, error) {
	if text == "" {
		return Voucher{}, spec.Errorf(spec.Forbidden, "this account needs your company's sign-in as well as a passkey; start with the company's")
	}
	voucher, _, err := p.vouchers.Open("company sign-in", text, p.ledger.Now())
	if err == nil && !slices.Contains(voucher.For, purpose(secret)) {
		return Voucher{}, spec.Errorf(spec.Forbidden, "the company sign-in was for another request; sign in again")
	}
	return voucher, err
}

// Confirm refuses unless the account is built in, or the voucher is for its person.
func (p *Provider) Confirm(person account.Account, text, secret string) error {
	if person.Subject == (account.Subject{}) {
		return nil
	}
	voucher, err := p.Open(text, secret)
	if err == nil && voucher.Subject != person.Subject {
		return spec.Errorf(spec.Forbidden, "you signed in at your company as %s, which is not the account of @%s", voucher.Email, person.Handle)
	}
	return err
}

func purpose(secret string) spec.Hash { return sha256.Sum256([]byte(secret)) }

func (p *Provider) oauth(provider *gooidc.Provider) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: p.redirect, Scopes: []string{gooidc.ScopeOpenID, "email", "profile"},
	}
}

// Reach asks the provider for its configuration now, whatever is remembered of it.
func (p *Provider) Reach(ctx context.Context) error {
	_, err := gooidc.NewProvider(gooidc.ClientContext(ctx, p.client), p.config.Issuer)
	return err
}

var errProviderDown = spec.Errorf(spec.Unavailable, "your company's identity provider cannot be reached; try again shortly")

func (p *Provider) discover(ctx context.Context) (*gooidc.Provider, error) {
	if !p.Configured() {
		return nil, spec.Errorf(spec.NotFound, "this server has no identity provider")
	}
	if provider := p.discovered.Load(); provider != nil {
		return provider, nil
	}
	_, err, _ := p.discovering.Do("", func() (any, error) {
		provider, err := gooidc.NewProvider(gooidc.ClientContext(context.WithoutCancel(ctx), p.client), p.config.Issuer)
		if err != nil {
			slog.Warn("cannot read the identity provider's configuration", "issuer", p.config.Issuer, "error", err)
			return nil, errProviderDown
		}
		p.discovered.Store(provider)
		return provider, nil
	})
	return p.discovered.Load(), err
}
