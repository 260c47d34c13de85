// Package tokens issues DPoP-bound tokens and authenticates requests (RFC 9449).
//
// A token is an encrypted reference to a harness. It is worth nothing without a
// fresh proof by that harness's key, and the harness's standing is read for
// every request, so a revocation holds at once.
package tokens

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"parley/internal/identity"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of refresh generations and used proofs.
var Schema = store.Migration{Name: "tokens/1", SQL: schema}

// Service issues and checks tokens and proofs.
type Service struct {
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	opaque    *keys.Opaque
	origins   []string
	headers   *lru.Cache[string, proofKey]
}

// New returns a service that accepts proofs addressed to any of origins.
func New(l *ledger.Ledger, directory *identity.Directory, key *keys.Domain, origins []string) *Service {
	headers, _ := lru.New[string, proofKey](rememberedHeaders) // Fails only for a size below 1.
	return &Service{db: l.DB(), ledger: l, directory: directory, opaque: key.Opaque(keys.Tokens, l.Domain().Incarnation), origins: origins, headers: headers}
}

// Access is what an access token stands for.
type Access struct {
	Harness   spec.HarnessID
	ExpiresAt time.Time
	token     string
}

type claims struct {
	Harness    spec.HarnessID `json:"h"`
	ExpiresMS  int64          `json:"e"`
	Generation int64          `json:"g,omitzero"` // from 1 in a refresh token; 0 in an access token
}

// Issue returns the first tokens of a harness.
func (s *Service) Issue(harness spec.HarnessID) spec.Tokens { return s.issue(harness, 1) }

func (s *Service) issue(harness spec.HarnessID, generation int64) spec.Tokens {
	encode := func(lifetime time.Duration, generation int64) string {
		return s.opaque.Encode(spec.MustEncode(claims{harness, s.ledger.Now().Add(lifetime).UnixMilli(), generation}))
	}
	return spec.Tokens{
		TokenType: "DPoP", ExpiresIn: int64(spec.AccessTokenLifetime.Seconds()),
		AccessToken: encode(spec.AccessTokenLifetime, 0), RefreshToken: encode(spec.RefreshTokenLifetime, generation),
	}
}

func (s *Service) decode(token string) (c claims, ok bool) {
	data, ok := s.opaque.Decode(token)
	return c, ok && json.Unmarshal(data, &c) == nil
}

// ErrExpired is the refusal for an access token that is past its time.
var ErrExpired = spec.Errorf(spec.TokenExpired, "the access token has expired; refresh it")

// Open reads an access token. It is cheap, so that a caller can apply a rate
// limit before [Service.Authenticate] checks a signature.
func (s *Service) Open(accessToken string) (Access, error) {
	c, ok := s.decode(accessToken)
	if !ok || c.Generation != 0 {
		return Access{}, spec.Errorf(spec.Unauthenticated, "this server did not issue the access token; sign in again")
	}
	access := Access{Harness: c.Harness, ExpiresAt: spec.TimeOf(c.ExpiresMS), token: accessToken}
	if !s.ledger.Now().Before(access.ExpiresAt) {
		return Access{}, ErrExpired
	}
	return access, nil
}

// Authenticate returns who is calling, and uses up the request's proof.
func (s *Service) Authenticate(ctx context.Context, access Access, request Request) (*identity.Caller, error) {
	proof, err := s.verify(ctx, request, access.token)
	if err != nil {
		return nil, err
	}
	caller, err := s.holder(ctx, access.Harness, proof)
	if err != nil {
		return nil, err
	}
	return caller, s.Spend(ctx, proof)
}

func (s *Service) holder(ctx context.Context, harness spec.HarnessID, proof Proof) (*identity.Caller, error) {
	caller, err := s.directory.Caller(ctx, harness)
	if err == nil && caller.Thumbprint != proof.Thumbprint {
		return nil, spec.Errorf(spec.InvalidProof, "the proof is not by the key that the token is bound to")
	}
	return caller, err
}

// Refresh rotates a harness's tokens. The token before the newest still works
// until the newest is used, so that a lost reply signs nobody out.
func (s *Service) Refresh(ctx context.Context, proof Proof, in *spec.WithBody[spec.Refresh]) (spec.Tokens, error) {
	c, ok := s.decode(in.Body.RefreshToken)
	if !ok || c.Generation == 0 || s.ledger.Now().UnixMilli() >= c.ExpiresMS {
		return spec.Tokens{}, spec.Errorf(spec.Unauthenticated, "the refresh token is unknown or has expired; sign in again")
	}
	caller, err := s.holder(ctx, c.Harness, proof)
	if err != nil {
		return spec.Tokens{}, err
	}
	err = s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		if _, err := s.directory.Current(tx, caller); err != nil {
			return err
		}
		newest, err := store.One(tx.Context(), s.db, store.Value[int64], `SELECT generation FROM refresh_generations WHERE harness = $1`, c.Harness)
		if errors.Is(err, store.ErrNoRows) {
			newest = 1
		} else if err != nil {
			return err
		}
		record := spec.AuditRecord{Action: "token.refresh", Person: caller.Person.ID, Harness: c.Harness}
		if record.Allowed = c.Generation == newest || c.Generation == newest-1; !record.Allowed {
			record.Reason = "The refresh token was replaced long ago. A copy of the harness's key may exist."
			tx.Record(record)
			return spec.Errorf(spec.Unauthenticated, "the refresh token was already replaced; sign in again")
		}
		tx.Record(record)
		tx.Write(`INSERT INTO refresh_generations VALUES ($1, $2) ON CONFLICT (harness) DO UPDATE SET generation = $2`, c.Harness, c.Generation+1)
		return nil
	})
	if err != nil {
		return spec.Tokens{}, err
	}
	return s.issue(c.Harness, c.Generation+1), nil
}
