package lease

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"parley/authority"
	"parley/authority/lease/rules"
	"parley/internal/identity"
	"parley/internal/identity/tokens"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// attempt is a call on its way through the guard.
type attempt struct {
	*rules.Request
	caller *identity.Caller
	lease  spec.GrantID
	id     string
	key    string
	proxy  *spec.ProxyProof
}

func (s *Service) newAttempt(ctx context.Context, caller *identity.Caller, lease spec.GrantID, id string, in spec.GuardedCall, door spec.Door) (a attempt, err error) {
	a = attempt{caller: caller, lease: lease, id: id, key: in.Key, proxy: in.Proxy}
	if a.Request, err = rules.NewRequest(in.Action, in.Resource, door); err == nil && in.Key != "" {
		err = spec.CheckKey(in.Key)
	}
	if err != nil {
		return a, err
	}
	return a, s.checks.Admit(ctx)
}

// Guard judges a call whose effect runs outside the server.
func (s *Service) Guard(ctx context.Context, caller *identity.Caller, in *spec.ToGuardedCall[spec.GuardedCall]) (record spec.GuardRecord, err error) {
	door := spec.DoorSDK
	if in.Body.Proxy != nil {
		door = spec.DoorProxy // The proof is checked before anything rests on it.
	} else if in.Body.Door == spec.DoorRun {
		door = spec.DoorRun
	}
	a, err := s.newAttempt(ctx, caller, in.Lease, in.Call, in.Body, door)
	if err != nil {
		return record, err
	}
	err = tokens.Do(ctx, s.ledger, func(tx *ledger.Tx) (err error) {
		record, err = s.decide(tx, a)
		return err
	})
	s.Announce(record)
	return record, err
}

// Announce tells the person of a decision that has left an ask, once it is committed.
func (s *Service) Announce(record spec.GuardRecord) {
	if record.Ruling == spec.RulingAsk {
		s.checks.Notify(record.Person)
	}
}

// Broker judges a call that the server itself will make, within the command that reserves it.
// A refusal is in the record, and the command must commit so that its receipt is kept.
func (s *Service) Broker(tx *ledger.Tx, caller *identity.Caller, lease spec.GrantID, callID string, in spec.GuardedCall) (spec.GuardRecord, error) {
	in.Proxy = nil
	a, err := s.newAttempt(tx.Context(), caller, lease, callID, in, spec.DoorBroker)
	if err != nil {
		return spec.GuardRecord{}, err
	}
	return s.decide(tx, a)
}

func serviceOf(action string) string {
	service, _, _ := strings.Cut(action, ":")
	return service
}

// toolQuestion is in lower case, so that no other spelling gets past a forbid.
func toolQuestion(action string, door spec.Door, account string) policy.Question {
	action = strings.ToLower(action)
	return policy.Question{Action: policy.CallTool, Own: true, Tool: policy.Tool{Name: action, Service: serviceOf(action), Door: door, Account: account}}
}

// accountOf returns the connection that a resource names. Only the broker's word for that counts.
func accountOf(resource jsontext.Value, door spec.Door) string {
	var named struct {
		Account string `json:"account"`
	}
	if door != spec.DoorBroker || json.Unmarshal(resource, &named) != nil {
		return ""
	}
	return named.Account
}

// decide is the one guard behind every door.
func (s *Service) decide(tx *ledger.Tx, a attempt) (spec.GuardRecord, error) {
	caller, err := s.directory.Current(tx, a.caller)
	if err != nil {
		return spec.GuardRecord{}, err
	}
	leases, earlier, err := s.lineAndCall(tx.Context(), caller, a.lease, a.id)
	if err != nil {
		return spec.GuardRecord{}, err
	}
	c := call{Position: tx.NextPosition(), Account: accountOf(a.Resource, a.Door), Record: spec.GuardRecord{GuardStatement: spec.GuardStatement{
		Domain: s.ledger.Domain().Name, CallID: a.id, LeaseID: a.lease, MissionHash: leases[0].Mission.Digest, Person: caller.Person.ID,
		Holder: leases[0].Holder, Harness: caller.Harness.ID, Door: a.Door, Action: a.Action, RequestHash: a.Hash, Time: tx.Now(),
	}}}
	if a.proxy != nil {
		if c.Proxy, err = s.checkProxy(tx, c.Record.GuardStatement, a.proxy, "", a.Hash); err != nil {
			return spec.GuardRecord{}, err
		}
	}
	if earlier != nil {
		return s.again(tx, earlier.Record, c.Record)
	}
	if len(a.Resource) <= spec.MaxKeptResourceBytes {
		c.Record.Resource = a.Resource
	}

	audit := s.directory.Decide(caller, toolQuestion(a.Action, a.Door, c.Account))
	var key []byte
	if a.key != "" {
		key = s.digest("key", leases.root(), a.key)
	}
	verdict, err := s.objection(tx, leases, audit, a, key, &c.Record)
	if err != nil {
		return spec.GuardRecord{}, err
	}
	c.Record.Objection, c.Record.Reason, c.Record.PolicyRevision = verdict.Objection, verdict.Reason, audit.PolicyRevision
	switch {
	case audit.Allowed && verdict.Objection == "":
		c.Record.Ruling, err = spec.RulingAllow, s.charge(tx, leases, verdict.Uses, &c)
	case verdict.Askable():
		c.Record.Ruling, key = spec.RulingAsk, nil
	default:
		c.Record.Ruling, key = spec.RulingDeny, nil
	}
	s.keep(tx, &c, key, audit)
	return c.Record, err
}

// again answers a call that is repeated because its answer was lost.
func (s *Service) again(tx *ledger.Tx, was, is spec.GuardRecord) (spec.GuardRecord, error) {
	switch {
	case was.LeaseID != is.LeaseID || was.Harness != is.Harness || was.Door != is.Door || was.RequestHash != is.RequestHash:
		return spec.GuardRecord{}, spec.Errorf(spec.IdempotencyConflict, "the ID is that of another call")
	case was.Outcome != "":
		return spec.GuardRecord{}, spec.Errorf(spec.Conflict, "the call has run already")
	case was.Ruling == spec.RulingAllow:
		return was, s.StillAllowed(tx, was.CallID)
	}
	return was, nil
}

// standing objects to whatever stops a call before its lease's rules are looked at.
func (s *Service) standing(tx *ledger.Tx, leases line, decision spec.AuditRecord) (rules.Verdict, error) {
	if ended := rules.Ended(leases, tx.Now()); ended.Objection != "" {
		return ended, nil
	}
	for _, l := range leases {
		if !l.Holder.IsAgent() {
			continue
		}
		if reason, err := s.checks.Paused(tx.Context(), l.Holder); reason != "" || err != nil {
			return rules.Verdict{Objection: spec.HolderPaused, Reason: spec.Reasons[reason]}, err
		}
	}
	if !decision.Allowed {
		return rules.Verdict{Objection: spec.PolicyForbids, Reason: identity.Refusal(decision).Error()}, nil
	}
	return rules.Verdict{}, nil
}

func (s *Service) objection(tx *ledger.Tx, leases line, decision spec.AuditRecord, a attempt, key []byte, record *spec.GuardRecord) (rules.Verdict, error) {
	if verdict, err := s.standing(tx, leases, decision); verdict.Objection != "" || err != nil {
		return verdict, err
	}
	if key != nil {
		switch earlier, err := store.One(tx.Context(), s.db, unsealed[call](s), `SELECT sealed FROM lease_calls WHERE key_digest = $1`, key); {
		case err == nil && earlier.Record.RequestHash != a.Hash:
			return rules.Verdict{}, spec.Errorf(spec.IdempotencyConflict, "the key was used for another call")
		case err == nil:
			record.Earlier = earlier.Record.CallID
			reason := fmt.Sprintf("the call with this key was allowed before, as %s, and is not run again; its outcome: %s", record.Earlier, cmp.Or(earlier.Record.Outcome, spec.ToolUnknown))
			return rules.Verdict{Objection: spec.KeyUsed, Reason: reason}, nil
		case !errors.Is(err, store.ErrNoRows):
			return rules.Verdict{}, err
		}
	}
	verdict := rules.Judge(leases, a.Request, tx.Now())
	if verdict.Askable() {
		return s.ask(tx, leases, a.Request, verdict, record)
	}
	return verdict, nil
}

// charge counts an allowed call against each lease of its line. Nothing is ever refunded,
// since a caller's word that its effect failed proves nothing.
func (s *Service) charge(tx *ledger.Tx, leases line, uses []rules.Use, c *call) error {
	for i, use := range uses {
		l := leases[i]
		if err := authority.Use(tx, l.GrantState, use.CostMicros); err != nil {
			return err
		}
		if l.Count(use) {
			s.leases.Amend(tx, authority.Grant[terms]{GrantState: l.GrantState, Terms: terms{l.Mission.Mission, l.Calls}})
		}
		c.Record.Facts, c.Record.Yields = append(c.Record.Facts, use.Facts...), c.Record.Yields || use.Yields
	}
	c.Uses = uses
	return nil
}

// keep signs and stores a decision. The audit log commits to its receipt, and names no resource.
func (s *Service) keep(tx *ledger.Tx, c *call, key []byte, audit spec.AuditRecord) {
	r := &c.Record
	r.Receipt.Statement = spec.MustEncode(r.GuardStatement)
	r.Receipt.Signature = s.signer(r.Receipt.Preimage())
	audit.Allowed, audit.Resource, audit.Reason = r.Ruling == spec.RulingAllow, string(r.LeaseID), string(r.Objection)
	audit.Details = map[string]string{"call": r.CallID, "door": string(r.Door), "receipt": spec.Hash(sha256.Sum256(r.Receipt.Signature)).String()}
	if r.Ruling != spec.RulingDeny { // Otherwise it can be any text of the caller's.
		audit.Details["tool"] = r.Action
	}
	tx.Record(audit)
	// An allowed call has ended the batch by its charge. Refusals share commits.
	tx.Project(`INSERT INTO lease_calls VALUES ($1, $2, $3, $4, $5)`, r.CallID, r.LeaseID, c.Position, key, s.seal(c))
}
