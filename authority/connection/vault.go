package connection

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/oauth2"

	"parley/internal/ledger"
	"parley/spec"
)

const (
	vaultPurpose = "connection-vault"
	// refreshMargin outlasts any request that is sent with a token.
	refreshMargin = time.Minute
	// storeMargin is how long a refresh has to store its token before another may start.
	storeMargin = 3 * time.Second
)

// ErrRefreshing means that someone else is renewing a credential. Ask again shortly.
var ErrRefreshing = errors.New("the credential is being refreshed")

// secret is what the vault holds for a connection. An API key is its access token.
type secret struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitzero"`
}

// seal binds a secret to its connection, so that none can be moved to another row. Unlike a ticket, it survives a restore.
func (s *Service) seal(id spec.ConnectionID, value secret) []byte {
	return s.key.Opaque(vaultPurpose, string(id)).SealJSON(value)
}

func (s *Service) open(c *Connection) (value secret, err error) {
	if s.key.Opaque(vaultPurpose, string(c.ID)).OpenJSON(c.sealed, &value) != nil {
		slog.Error("a stored credential does not decrypt", "connection", c.ID)
		return value, c.lapsed()
	}
	return value, nil
}

// Credential is what one request needs.
type Credential struct {
	Header   http.Header
	Revision int64
	Secrets  Secrets
}

func (p *Provider) credential(method spec.ConnectMethod, value secret) Credential {
	name, prefix := "Authorization", "Bearer "
	if method == spec.ConnectAPIKey {
		name, prefix = p.APIKey.Header, p.APIKey.Prefix
	}
	return Credential{Header: http.Header{http.CanonicalHeaderKey(name): {prefix + value.Access}}, Secrets: Secrets{value.Access, value.Refresh, p.ClientSecret}}
}

// Credential returns a connection's credential, which it first renews if need be.
func (s *Service) Credential(ctx context.Context, c *Connection) (Credential, error) {
	if c.State != spec.ConnectionActive {
		return Credential{}, c.lapsed()
	}
	value, err := s.open(c)
	revision := c.revision
	if err == nil && c.refreshAt != 0 && c.refreshAt <= s.ledger.Now().UnixMilli() {
		value, err = s.refresh(context.WithoutCancel(ctx), c, value)
		revision++
	}
	credential := s.providers[c.Provider].credential(c.Method, value)
	credential.Revision = revision
	return credential, err
}

// Rejected notes that the provider answered 401 to a revision of a credential, and
// reports whether a newer one can be had. It adds to a command that has a record.
func (s *Service) Rejected(tx *ledger.Tx, id spec.ConnectionID, revision int64) (renewable bool, err error) {
	c, err := s.Get(tx.Context(), id)
	if errors.Is(err, errNoConnection) {
		return false, nil
	} else if err != nil || c.revision != revision {
		return err == nil, err
	}
	value, _ := s.open(c) // One that does not open has no refresh token.
	if value.Refresh == "" {
		c.lapse(tx)
	} else {
		tx.Write(`UPDATE connections SET refresh_at = 1 WHERE id = $1`, id)
	}
	return value.Refresh != "", nil
}

func (c *Connection) lapse(tx *ledger.Tx) {
	tx.Record(c.record(spec.AuditRecord{}, "connection.lapse"))
	tx.Write(`UPDATE connections SET state = $2, refreshing_until = 0 WHERE id = $1`, c.ID, spec.ConnectionLapsed)
}

// refresh spends a refresh token. A provider that rotates them takes a second use for
// theft, so the right to spend one is first committed, which orders all replicas.
//
// After a crash that right runs out, and the old token is tried again. If the provider had
// already replaced it and allows no grace, the connection lapses: the new one is lost.
func (s *Service) refresh(ctx context.Context, c *Connection, old secret) (secret, error) {
	s.refreshing.RLock()
	defer s.refreshing.RUnlock()
	p := s.providers[c.Provider]
	err := s.change(ctx, c, func(tx *ledger.Tx, current *Connection) error {
		if current.refreshingUntil > tx.Now().UnixMilli() || current.State != spec.ConnectionActive {
			return ErrRefreshing
		}
		tx.Record(c.record(spec.AuditRecord{}, "connection.refresh"))
		tx.Write(`UPDATE connections SET refreshing_until = $2 WHERE id = $1`, c.ID, tx.Now().Add(p.Timeout.Duration+storeMargin).UnixMilli())
		return nil
	})
	if err != nil {
		return old, err
	}
	token, failure := s.config(p, nil).TokenSource(s.calling(ctx, p), &oauth2.Token{RefreshToken: old.Refresh}).Token()
	var renewed secret
	if failure == nil {
		renewed = secret{token.AccessToken, cmp.Or(token.RefreshToken, old.Refresh)}
	}
	// GitHub has its own name for invalid_grant.
	refused := oauthCode(failure) == "invalid_grant" || oauthCode(failure) == "bad_refresh_token"
	err = s.insist(ctx, c, func(tx *ledger.Tx, _ *Connection) error {
		switch {
		case refused:
			c.lapse(tx)
		case failure != nil:
			tx.Record(c.record(spec.AuditRecord{Reason: p.failure(failure).Error()}, "connection.refresh_failed"))
			tx.Write(`UPDATE connections SET refreshing_until = 0 WHERE id = $1`, c.ID)
		default:
			c.Scopes = p.granted(token, c.Scopes)
			tx.Record(c.record(spec.AuditRecord{}, "connection.refreshed"))
			tx.Write(`UPDATE connections SET secret = $2, refresh_at = $3, scopes = $4, state = $5, revision = revision + 1, refreshing_until = 0 WHERE id = $1`,
				c.ID, s.seal(c.ID, renewed), refreshTime(token, tx.Now()), strings.Join(c.Scopes, " "), spec.ConnectionActive)
		}
		return nil
	})
	switch {
	case errors.Is(err, errNoConnection) && failure == nil:
		s.revoke(ctx, p, renewed)
	case err == nil && refused:
		err = c.lapsed()
	case err == nil && failure != nil:
		slog.Warn("cannot refresh a connection", "connection", c.ID, "error", p.failure(failure))
		err = p.failure(failure)
	}
	return renewed, err
}

// change decides on a connection if it still has the secret that c has.
func (s *Service) change(ctx context.Context, c *Connection, decide func(tx *ledger.Tx, current *Connection) error) error {
	return s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		current, err := s.Get(tx.Context(), c.ID)
		if err != nil {
			return err
		} else if current.revision != c.revision {
			return ErrRefreshing
		}
		return decide(tx, current)
	})
}

// insist is change for a token that exists only in this process, and so outwaits the database.
func (s *Service) insist(ctx context.Context, c *Connection, decide func(*ledger.Tx, *Connection) error) error {
	_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
		if err = s.change(ctx, c, decide); errors.Is(err, ErrRefreshing) || errors.Is(err, errNoConnection) {
			err = backoff.Permanent(err)
		}
		return none, err
	}, backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// refreshTime is 0 for a token that cannot be renewed, which is used until it is rejected.
func refreshTime(token *oauth2.Token, now time.Time) int64 {
	if token.Expiry.IsZero() || token.RefreshToken == "" {
		return 0
	}
	return token.Expiry.Add(-min(refreshMargin, token.Expiry.Sub(now)/2)).UnixMilli()
}

// Close waits for the refreshes under way to store their tokens. Call it before the ledger stops.
func (s *Service) Close() {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
}
