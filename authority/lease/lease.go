// Package lease gives an agent a task, and not an account. A person approves a
// mission once; the guard then judges each call against it, charges its budget, signs
// a receipt, and takes from its result the facts that later calls may rest on.
//
// Every decision is a command of the sequencer, so any number of workers and servers
// see one budget, and a revocation is ordered against each call.
package lease

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"

	lru "github.com/hashicorp/golang-lru/v2"

	"parley/authority"
	"parley/authority/lease/rules"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of leases' facts, calls and asks.
var Schema = store.Migration{Name: "lease/1", SQL: schema}

const rememberedLeases = 128

// Checks are what the layers above know, and a lease must heed.
type Checks struct {
	// Notify tells a person's devices that what their leases ask for has changed.
	Notify func(spec.PersonID)
	// Admit refuses while nothing sensitive may happen.
	Admit func(context.Context) error
	// Paused says why an agent may not act now, or "".
	Paused func(context.Context, spec.PersonID) (spec.Reason, error)
	// Underway refuses a task that has ended, or that is not for the holder to work on.
	Underway func(ctx context.Context, task string, holder spec.PersonID) error
}

// Service is the leases of one domain.
type Service struct {
	checks    Checks
	db        *store.DB
	ledger    *ledger.Ledger
	directory *identity.Directory
	approvals *approval.Service
	leases    authority.Kind[terms]
	hidden    authority.Kind[terms]
	proxies   authority.Kind[spec.NewProxy]
	recent    *lru.Cache[spec.GrantID, remembered]
	signer    spec.Signer
	sealer    *keys.Opaque
	digestKey []byte
}

// terms are those of a lease's grant.
type terms struct {
	Mission spec.Mission  `json:"mission"`
	Calls   map[int]int64 `json:"calls"`
}

// New returns the service.
func New(l *ledger.Ledger, directory *identity.Directory, approvals *approval.Service, grants *authority.Service, key *keys.Domain, checks Checks) *Service {
	recent, _ := lru.New[spec.GrantID, remembered](rememberedLeases) // Fails only for a size below 1.
	return &Service{
		checks: checks, db: l.DB(), ledger: l, directory: directory, approvals: approvals, recent: recent,
		leases: authority.KindOf[terms](grants, spec.LeaseGrant), hidden: authority.KindOf[terms](grants, hiddenKind),
		proxies: authority.KindOf[spec.NewProxy](grants, spec.ProxyGrant),
		signer:  key.Signer(spec.LeaseKey), sealer: key.Opaque("lease-records", ""), digestKey: key.Secret("lease-digests"),
	}
}

func own(action policy.Action) policy.Question { return policy.Question{Action: action, Own: true} }

func newFactID() string { return "f_" + spec.RandomName() }

func (s *Service) saveFact(tx *ledger.Tx, fact rules.Fact) {
	tx.Write(`INSERT INTO lease_facts VALUES ($1, $2, $3, $4, $5, $3) ON CONFLICT (id) DO UPDATE SET stale = $4, sealed = $5, changed = $3`,
		fact.FactID, fact.LeaseID, tx.NextPosition(), fact.Stale, s.seal(fact))
}

func (s *Service) seal(value any) []byte { return s.sealer.SealJSON(value) }

// unsealed returns the scanner of a row that is one sealed T.
func unsealed[T any](s *Service) func(store.Row) (T, error) {
	return func(row store.Row) (value T, err error) {
		sealed, err := store.Value[[]byte](row)
		if err == nil {
			err = s.sealer.OpenJSON(sealed, &value)
		}
		return value, err
	}
}

// digest stands for some values, to those who must not be able to guess them.
func (s *Service) digest(values ...any) []byte {
	mac := hmac.New(sha256.New, s.digestKey)
	mac.Write(spec.MustEncode(values))
	return mac.Sum(nil)
}
