package tokens

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

const (
	maxProofBytes = 4096
	minJTIBytes   = 16
	insertProof   = `INSERT INTO used_proofs VALUES ($1, $2)`
	// proofRetention outlasts a proof, so that neither a replica's skew nor a clock
	// that steps back a little brings a forgotten one back to life.
	proofRetention = spec.ProofMaxAge + 10*time.Minute
)

// Request is what a DPoP proof must be for.
type Request struct {
	Method string
	Path   string // unescaped
	Proof  string
}

// Proof is a verified DPoP proof.
type Proof struct {
	// Thumbprint identifies the P-256 key that signed it (RFC 7638).
	Thumbprint string
	Nonce      string
	jti        string
	issuedAt   int64
}

// Prove verifies and uses up the proof of a request that has no access token.
func (s *Service) Prove(ctx context.Context, request Request) (Proof, error) {
	proof, err := s.Verify(ctx, request)
	if err != nil {
		return Proof{}, err
	}
	return proof, s.Spend(ctx, proof)
}

// Verify is [Service.Prove] for a caller that spends the proof itself, once it knows the key.
func (s *Service) Verify(ctx context.Context, request Request) (Proof, error) {
	return s.verify(ctx, request, "")
}

func (s *Service) verify(ctx context.Context, request Request, accessToken string) (Proof, error) {
	if err := s.ledger.CheckClock(); err != nil && !ledger.IsUrgent(ctx) {
		return Proof{}, err
	}
	refuse := func(cause string) (Proof, error) { return Proof{}, invalidProof(cause) }
	if request.Proof == "" || len(request.Proof) > maxProofBytes {
		return refuse("is missing or too long")
	}
	payload, thumbprint, err := s.openJWS(request.Proof)
	if err != nil {
		return Proof{}, err
	}
	var c struct {
		JTI      string  `json:"jti"`
		Method   string  `json:"htm"`
		URL      string  `json:"htu"`
		IssuedAt float64 `json:"iat"`
		Token    string  `json:"ath"`
		Nonce    string  `json:"nonce"`
	}
	if json.Unmarshal(payload, &c) != nil || len(c.JTI) < minJTIBytes {
		return refuse("has malformed claims, or a jti shorter than 16 characters")
	}
	age := float64(s.ledger.Now().Unix()) - c.IssuedAt
	switch {
	case c.Method != request.Method || !s.addresses(c.URL, request.Path):
		return refuse("is for another method or URL; this server is " + s.origins[0])
	case age > spec.ProofMaxAge.Seconds() || age < -spec.ProofMaxSkew.Seconds():
		return refuse("is too old or from the future; check this machine's clock")
	case accessToken != "" && c.Token != spec.Hash(sha256.Sum256([]byte(accessToken))).String():
		return refuse("is for another access token")
	}
	return Proof{Thumbprint: thumbprint, Nonce: c.Nonce, jti: c.JTI, issuedAt: int64(c.IssuedAt)}, nil
}

func (s *Service) addresses(htu, path string) bool {
	target, err := url.Parse(htu)
	return err == nil && target.Path == path && slices.Contains(s.origins, target.Scheme+"://"+strings.ToLower(target.Host))
}

var errProofUsed = invalidProof("was already used; sign a new one for each request")

func (p Proof) name() string { return p.Thumbprint + p.jti }

func digestOf(name string) [16]byte {
	sum := sha256.Sum256([]byte(name))
	return [16]byte(sum[:])
}

// Spend is on disk before the request is served, or with [SpendLate] before it has any effect,
// so a proof works once across restarts and replicas. If it cannot be stored, the request is refused.
func (s *Service) Spend(ctx context.Context, proof Proof) error {
	if held := lateOf(ctx); held != nil {
		*held = late{s, proof}
		return nil
	}
	return s.spend(ctx, proof)
}

func (s *Service) spend(ctx context.Context, proof Proof) error {
	fresh, err := s.SpendNonce(ctx, proof.issuedAt, proof.name())
	if err == nil && !fresh {
		return errProofUsed
	}
	return err
}

// SpendNonce reports whether this is the first use of a name that was signed, with
// its time, no more than [spec.ProofMaxAge] ago.
func (s *Service) SpendNonce(ctx context.Context, signedAt int64, name string) (fresh bool, err error) {
	digest := digestOf(name)
	err = s.db.Save(ctx, store.Exec(insertProof, signedAt, digest[:]))
	if errors.Is(err, store.ErrRejected) {
		return false, nil
	}
	return err == nil, err
}

// ForgetOldProofs is a background step that deletes the oldest seconds of
// proofs that could no longer be accepted.
func (s *Service) ForgetOldProofs(ctx context.Context) (more bool, err error) {
	cutoff := s.ledger.Now().Add(-proofRetention).Unix()
	oldest, err := store.List(ctx, s.db, store.Value[int64], `SELECT issued_at FROM used_proofs WHERE issued_at < $1 ORDER BY issued_at LIMIT 2000`, cutoff)
	if len(oldest) == 0 {
		return false, err
	}
	return true, s.db.Save(ctx, store.Exec(`DELETE FROM used_proofs WHERE issued_at <= $1`, oldest[len(oldest)-1]))
}
