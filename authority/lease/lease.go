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
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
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
	proxies   authority.Kind[spec.NewProxy]
	recent    *lru.Cache[spec.GrantID, remembered]
	signer    spec.Signer
	sealer    *keys.Opaque
	digestKey []byte
}

// remembered is what would cost too much to compile and decrypt for each call.
type remembered struct {
	mission *rules.Mission
	facts   []rules.Fact
	changed int64 // the facts are no older than this position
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
		leases: authority.KindOf[terms](grants, spec.LeaseGrant), proxies: authority.KindOf[spec.NewProxy](grants, spec.ProxyGrant),
		signer: key.Signer(spec.LeaseKey), sealer: key.Opaque("lease-records", ""), digestKey: key.Secret("lease-digests"),
	}
}

func own(action policy.Action) policy.Question { return policy.Question{Action: action, Own: true} }

var errNoLease = spec.Errorf(spec.NotFound, "you have no such lease; 'parley lease list' shows yours")

// line is a lease, and then each that it descends from.
type line []*rules.Lease

// line loads a lease that the caller issued or, for an agent, holds or has delegated.
func (s *Service) line(ctx context.Context, caller *identity.Caller, id spec.GrantID) (line, error) {
	leases, _, err := s.lineAndCall(ctx, caller, id, "")
	return leases, err
}

func (s *Service) lineAndCall(ctx context.Context, caller *identity.Caller, id spec.GrantID, callID string) (line, *call, error) {
	leases, c, err := s.load(ctx, id, callID)
	if spec.CodeOf(err) == spec.NotFound {
		return nil, nil, errNoLease
	} else if err != nil {
		return nil, nil, err
	}
	holds := func(l *rules.Lease) bool { return caller.Agent() == "" || l.Holder == caller.Agent() }
	if leases[0].Issuer != caller.Person.ID || !slices.ContainsFunc(leases, holds) {
		return nil, nil, errNoLease
	}
	return leases, c, nil
}

// load returns a lease's line and, if there is one, the call with an ID, whichever lease's it is.
// Every guarded call waits for this, so it makes one round trip for each lease.
func (s *Service) load(ctx context.Context, id spec.GrantID, callID string) (leases line, c *call, err error) {
	const more = `, (SELECT max(changed) FROM lease_facts WHERE lease = g.id), (SELECT sealed FROM lease_calls WHERE id = $3)`
	for len(leases) == 0 || id != "" {
		var changed int64
		var sealed []byte
		grant, err := s.leases.GetWith(ctx, id, more, []any{callID}, &changed, &sealed)
		if err == nil && sealed != nil {
			err = s.unseal(sealed, &c)
		}
		if err != nil {
			return nil, nil, err
		}
		known, err := s.recall(ctx, grant, changed)
		if err != nil {
			return nil, nil, err
		}
		leases = append(leases, &rules.Lease{GrantState: grant.GrantState, Calls: grant.Terms.Calls, Mission: known.mission, Facts: slices.Clone(known.facts)})
		id, callID = grant.Parent, ""
	}
	return leases, c, nil
}

func (s *Service) recall(ctx context.Context, grant authority.Grant[terms], changed int64) (known remembered, err error) {
	if known, _ = s.recent.Get(grant.GrantID); changed == known.changed {
		return known, nil
	}
	if known.mission == nil {
		if known.mission, err = rules.Compile(grant.Terms.Mission); err != nil {
			return known, fmt.Errorf("the mission of %s no longer compiles: %s", grant.GrantID, err.Error())
		}
	}
	known.facts, err = store.List(ctx, s.db, unsealed[rules.Fact](s), `SELECT sealed FROM lease_facts WHERE lease = $1 AND stale = FALSE ORDER BY position, id`, grant.GrantID)
	if known.changed = changed; err == nil {
		s.recent.Add(grant.GrantID, known)
	}
	return known, err
}

func (leases line) find(id spec.GrantID) *rules.Lease {
	return leases[slices.IndexFunc(leases, func(l *rules.Lease) bool { return l.GrantID == id })]
}

// root scopes idempotency keys and the number of asks, so that delegating gives no more of either.
func (leases line) root() spec.GrantID { return leases[len(leases)-1].GrantID }

// live refuses a lease that has ended.
func (leases line) live(tx *ledger.Tx) error {
	if ended := rules.Ended(leases, tx.Now()); ended.Objection != "" {
		return spec.Errorf(spec.Forbidden, "%s", ended.Reason)
	}
	return nil
}

func newFactID() string { return "f_" + spec.RandomName() }

func (s *Service) saveFact(tx *ledger.Tx, fact rules.Fact) {
	tx.Write(`INSERT INTO lease_facts VALUES ($1, $2, $3, $4, $5, $3) ON CONFLICT (id) DO UPDATE SET stale = $4, sealed = $5, changed = $3`,
		fact.FactID, fact.LeaseID, tx.NextPosition(), fact.Stale, s.seal(fact))
}

func (s *Service) seal(value any) []byte { return s.sealer.Seal(spec.MustEncode(value)) }

// unsealed returns the scanner of a row that is one sealed T.
func unsealed[T any](s *Service) func(store.Row) (T, error) {
	return func(row store.Row) (value T, err error) {
		sealed, err := store.Value[[]byte](row)
		if err == nil {
			err = s.unseal(sealed, &value)
		}
		return value, err
	}
}

func (s *Service) unseal(sealed []byte, into any) error {
	text, ok := s.sealer.Open(sealed)
	if !ok {
		return errors.New("a lease's record was altered")
	}
	return json.Unmarshal(text, into)
}

// digest stands for some values, to those who must not be able to guess them.
func (s *Service) digest(values ...any) []byte {
	mac := hmac.New(sha256.New, s.digestKey)
	mac.Write(spec.MustEncode(values))
	return mac.Sum(nil)
}
