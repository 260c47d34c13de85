package effect

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/authority/connection"
	"parley/authority/provider"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// draft is a call whose request has been built.
type draft struct {
	plan
	connection *connection.Connection
	twin       string
}

// Reserve has the guard judge a call. If it is allowed, the decision, the charge and the
// exact request are one commit. It does not wait for the effect.
func (s *Service) Reserve(ctx context.Context, caller *identity.Caller, in *spec.ToGuardedCall[spec.BrokeredCall]) (answer spec.Brokered, err error) {
	given, err := spec.CanonicalResource(in.Body.Resource)
	if err != nil {
		return answer, err
	}
	d, unfit := s.draft(ctx, caller.Person.ID, in.Body.Action, given)
	if unfit != nil && spec.CodeOf(unfit) == "" {
		return answer, unfit
	}
	var e *effect
	asked := spec.RequestHash(in.Body.Action, spec.MustEncode([]any{in.Lease, caller.Harness.ID, in.Body.Key, given}))
	err = tokens.Do(ctx, s.Ledger, func(tx *ledger.Tx) (err error) {
		if e, err = s.load(tx.Context(), in.Call); err == nil {
			answer.Decision, err = s.again(tx, caller, e, asked)
			return err
		} else if !errors.Is(err, errNoEffect) {
			return err
		}
		// A call that cannot be made is judged too, so that a denial is what its caller hears, and has a receipt.
		answer.Decision, err = s.Leases.Broker(tx, caller, in.Lease, in.Call, spec.GuardedCall{Action: in.Body.Action, Resource: d.Resource, Key: in.Body.Key})
		switch ruling := answer.Decision.Ruling; {
		case err != nil || ruling == spec.RulingDeny:
			return err
		case unfit != nil || ruling != spec.RulingAllow:
			return unfit // An error undoes the charge, or the ask.
		}
		d.Decision, d.Asked = answer.Decision, asked
		e, err = s.reserve(tx, caller, d)
		return err
	})
	s.Leases.Announce(answer.Decision)
	if err != nil || e == nil {
		return answer, err
	}
	s.announce(e)
	answer.Effect = &e.Effect
	return answer, nil
}

// again answers a call that is repeated because its answer was lost.
func (s *Service) again(tx *ledger.Tx, caller *identity.Caller, e *effect, asked spec.Hash) (spec.GuardRecord, error) {
	var p plan
	if _, err := s.Directory.Current(tx, caller); err != nil {
		return spec.GuardRecord{}, err
	}
	err := s.read(tx.Context(), e.CallID, "plan", &p)
	if err == nil && p.Asked != asked {
		return spec.GuardRecord{}, spec.Errorf(spec.IdempotencyConflict, "the ID is that of another call")
	}
	return p.Decision, err
}

// draft builds a call's request. With an error, it still has as much of the resource as is known.
func (s *Service) draft(ctx context.Context, person spec.PersonID, action string, given jsontext.Value) (d draft, err error) {
	d.Resource = given
	var fields map[string]jsontext.Value
	var account string
	if err := json.Unmarshal(given, &fields); err != nil {
		return d, err
	}
	if named := fields[spec.AccountField]; named != nil && (json.Unmarshal(named, &account) != nil || account == "") {
		return d, spec.Errorf(spec.InvalidRequest, `the field %q must be a connection's name, such as "gmail/dana@example.com"`, spec.AccountField)
	}
	if d.connection, err = s.Connections.Choose(ctx, person, action, account); err != nil {
		return d, err
	}
	profile := d.connection.Profile
	if profile == nil {
		return d, d.connection.Permits(action)
	}
	delete(fields, spec.AccountField)
	call, unfit := profile.Call(action, fields)
	if unfit == nil {
		fields = call.Resource
	}
	fields[spec.AccountField] = spec.MustEncode(d.connection.Name)
	resource, err := spec.CanonicalResource(spec.MustEncode(fields))
	if err != nil {
		return d, err
	}
	if d.Resource = resource; unfit != nil {
		return d, unfit
	}
	d.build(profile, profile.Operations[action], call)
	if profile.Operations[action].Writes() {
		// It is keyed, since it is stored in the clear and a request can be guessed.
		twin := hmac.New(sha256.New, s.Key.Secret("effect-twins"))
		_ = json.MarshalWrite(twin, []any{d.connection.Name, call.Request("")}, json.Deterministic(true)) // A hash takes any write.
		d.twin = hex.EncodeToString(twin.Sum(nil))
	}
	return d, d.connection.Permits(action)
}

func (d *draft) build(profile *provider.Profile, operation *provider.Operation, call provider.Call) {
	var random [16]byte
	rand.Read(random[:])
	mark := hex.EncodeToString(random[:])
	d.Request, d.Reconcile = call.Request(mark), call.Reconciliation(mark)
	d.TimeoutMS, d.Selectors = profile.Timeout.Milliseconds(), operation.Result
	if d.Reconcile != nil {
		d.Find = operation.Reconcile.Find
	}
}

const isOpen = `person = $1 AND state IN ('effect_prepared', 'processing', 'effect_unknown')`

func (s *Service) reserve(tx *ledger.Tx, caller *identity.Caller, d draft) (*effect, error) {
	if err := s.checkOpen(tx, caller.Person.ID, d.twin); err != nil {
		return nil, err
	}
	e := &effect{
		Effect: spec.Effect{
			CallID: d.Decision.CallID, LeaseID: d.Decision.LeaseID, Action: d.Decision.Action, Account: d.connection.Name,
			Resource: d.Decision.Resource, State: spec.EffectPrepared, CanCheck: d.Reconcile != nil, CreatedAt: tx.Now(), UpdatedAt: tx.Now(),
		},
		Person: caller.Person.ID, Caller: caller.Member.PersonID, Connection: d.connection.ID, Writes: d.twin != "", Incarnation: s.Ledger.Domain().Incarnation,
	}
	tx.Write(`INSERT INTO effects VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, NULL, FALSE)`, e.CallID, e.Person, e.LeaseID, e.Connection, d.twin, e.State,
		tx.Now().Add(spec.EffectPatience).UnixMilli(), tx.NextPosition(), s.sealer(e.CallID, "progress").SealJSON(e), s.sealer(e.CallID, "plan").SealJSON(d.plan))
	tx.Record(e.record(spec.AuditRecord{Harness: caller.Harness.ID}, "effect.reserve"))
	return e, nil
}

// checkOpen refuses one effect too many, and a write that repeats one whose outcome is
// open. That stops a blind retry whatever its key, and from any of the person's leases.
func (s *Service) checkOpen(tx *ledger.Tx, person spec.PersonID, twin string) error {
	underway, err := store.One(tx.Context(), s.Ledger.DB(), store.Value[int64], `SELECT COUNT(*) FROM effects WHERE `+isOpen+` AND state <> 'effect_unknown'`, person)
	if underway >= spec.MaxOpenEffects {
		return &spec.Error{Code: spec.RateLimited, Message: "too many of this person's brokered calls are under way", RetryAfterMS: pollInterval.Milliseconds()}
	}
	if err != nil || twin == "" {
		return err
	}
	twins, err := s.find(tx.Context(), isOpen+` AND twin = $2 LIMIT 1`, person, twin)
	if len(twins) == 0 {
		return err
	}
	// Being committed, the denial is decided again if a replica made the twin meanwhile, under this very key.
	denial := twins[0].record(spec.AuditRecord{Reason: "The same write may have taken place already."}, "effect.repeat")
	denial.Allowed = false
	tx.Record(denial)
	return twins[0].Err()
}
