package sdk

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"parley/spec"
)

const (
	// refreshMargin is how long before its expiry an access token is replaced.
	refreshMargin = 2 * time.Minute
	// skewTolerance is above the error of a Date header, which is cut to seconds and takes time to arrive.
	skewTolerance = 5 * time.Second
)

// harness is the state that all clients of one enrolment share.
type harness struct {
	identity Identity
	signer   *signer

	tokens   atomic.Pointer[tokens]
	skew     atomic.Int64
	verified atomic.Pointer[signedHead]
	partners atomic.Pointer[spec.PartnerList]
	hosts    hosts

	successors atomic.Pointer[spec.Succession]
	learning   sync.Mutex

	refreshing chan struct{} // a lock that a context can give up on; guards dir and sealer
	dir        string        // "" if the harness is only in memory
	sealer     Sealer        // nil if its profile is in clear
}

type tokens struct {
	Access    string    `json:"access_token"`
	Refresh   string    `json:"refresh_token"`
	RefreshAt time.Time `json:"refresh_at"` // by this machine's clock
}

func tokensOf(issued spec.Tokens) *tokens {
	lifetime := time.Duration(issued.ExpiresIn) * time.Second
	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	refreshAt := time.Now().Add(lifetime - min(refreshMargin, lifetime/2)).Round(0)
	return &tokens{Access: issued.AccessToken, Refresh: issued.RefreshToken, RefreshAt: refreshAt}
}

func (t *tokens) fresh() bool { return time.Now().Before(t.RefreshAt) }

// Credentials returns an access token and a proof for one request that the
// caller makes by hand. Path has no query.
func (c *Client) Credentials(ctx context.Context, method, path string) (spec.Credentials, error) {
	token, err := c.accessToken(ctx)
	if err != nil {
		return spec.Credentials{}, err
	}
	return c.credentialsWith(token, method, path)
}

func (c *Client) accessToken(ctx context.Context) (token string, err error) {
	if held := c.tokens.Load(); !held.fresh() {
		err = c.refresh(ctx, held.Access)
	}
	return c.tokens.Load().Access, err
}

func (c *Client) credentialsWith(token, method, path string) (spec.Credentials, error) {
	proof, err := c.prove(method, path, claims{TokenHash: sha256.Sum256([]byte(token))})
	return spec.Credentials{AccessToken: token, Proof: proof}, err
}

func (c *Client) prove(method, path string, with claims) (string, error) {
	with.Method, with.URL, with.IssuedAt = method, c.identity.Origin+path, time.Now().Add(c.ClockSkew()).Unix()
	return c.signer.sign(with)
}

// refresh replaces a stale access token, unless another goroutine or process has.
func (c *Client) refresh(ctx context.Context, stale string) error {
	select {
	case c.refreshing <- struct{}{}:
		defer func() { <-c.refreshing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c.dir != "" && c.tokens.Load().Access == stale {
		unlock, err := lockProfile(ctx, c.dir)
		if err != nil {
			return err
		}
		defer unlock()
		if err := c.reloadTokens(); err != nil {
			return err
		}
	}
	held := c.tokens.Load()
	if held.Access != stale && held.fresh() {
		return nil
	}
	once := Options{HTTP: c.options.HTTP, Program: c.options.Program, RetryFor: NoRetry} // The caller retries.
	issued, err := Call(ctx, c.With(once), spec.RefreshTokens, &spec.WithBody[spec.Refresh]{Body: spec.Refresh{RefreshToken: held.Refresh}})
	if err != nil {
		return err
	}
	// Tokens that could not be saved are not used: the saved ones work until they are.
	if c.dir != "" {
		if err := c.writeProfile(c.dir, tokensOf(issued)); err != nil {
			return err
		}
	}
	c.tokens.Store(tokensOf(issued))
	return nil
}

func (h *harness) observeClock(response *http.Response) {
	date, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return
	}
	skew := time.Until(date)
	if skew.Abs() < skewTolerance {
		skew = 0
	}
	h.skew.Store(int64(skew))
}
