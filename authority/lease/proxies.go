package lease

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/spec"
)

// A proxy runs beside the agent, and calls the guard with the same credential. What
// tells the two apart is a key of its own, which a passkey has approved for one service.

var serviceShape = spec.Pattern(`^[\w.-]{1,64}$`)

const maxUpstreamRunes = 4000

// AddProxy trusts a key as the proxy of a service, once the caller's passkey has approved that.
func (s *Service) AddProxy(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.NewProxy]) (proxy spec.Proxy, err error) {
	proxy.NewProxy = in.Body
	if !serviceShape().MatchString(proxy.Service) || len(proxy.Key) != ed25519.PublicKeySize {
		return proxy, spec.Errorf(spec.InvalidRequest, "a proxy needs an Ed25519 public key, and a service of up to 64 letters, digits, _ . or -")
	} else if err := spec.CheckLine("upstream", proxy.Upstream, maxUpstreamRunes); err != nil {
		return proxy, err
	}
	err = s.approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.directory.Authorize(tx, caller, own(policy.ManageProxies)); err != nil {
			return plan, err
		}
		if count, err := s.proxies.Count(tx.Context(), caller.Person.ID); err != nil || count >= spec.MaxListItems {
			return plan, cmp.Or(err, error(spec.Errorf(spec.TooLarge, "you have %d proxies; remove one first", count)))
		}
		plan.Record.Details = map[string]string{"service": proxy.Service, "proxy": fmt.Sprintf("%x", s.digest(proxy.NewProxy))}
		plan.Summary = fmt.Sprintf("Trust a proxy on this device, for a year, to report truly what %s:* returns. Your leases will take facts from it. It stands in front of %q.", proxy.Service, proxy.Upstream)
		plan.Apply = func() error {
			state := spec.GrantState{Issuer: caller.Person.ID, Holder: caller.Person.ID, ExpiresAt: tx.Now().Add(spec.MaxGrantLifetime)}
			proxy.GrantState = s.proxies.Issue(tx, state, proxy.NewProxy).GrantState
			return nil
		}
		return plan, nil
	})
	return proxy, err
}

// ListProxies returns the caller's proxies.
func (s *Service) ListProxies(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (list spec.ProxyList, err error) {
	if err := s.directory.Check(ctx, caller, own(policy.ManageProxies)); err != nil {
		return list, err
	}
	grants, err := s.proxies.List(ctx, authority.Filter{Issuer: caller.Person.ID})
	for _, grant := range grants {
		list.Proxies = append(list.Proxies, spec.Proxy{GrantState: grant.GrantState, NewProxy: grant.Terms})
	}
	return list, err
}

// RevokeProxy stops trusting a proxy.
func (s *Service) RevokeProxy(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Empty, error) {
	return spec.Empty{}, s.ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.directory.Authorize(tx, caller, own(policy.ManageProxies))
		if err != nil {
			return err
		}
		proxy, err := s.proxy(tx.Context(), caller.Person.ID, spec.GrantID(in.ID))
		if err != nil {
			return err
		}
		record.Action, record.Resource = "lease.proxy.revoke", in.ID
		tx.Record(record)
		authority.End(tx, spec.EndRevoked, proxy.GrantID)
		return nil
	})
}

func (s *Service) proxy(ctx context.Context, person spec.PersonID, id spec.GrantID) (authority.Grant[spec.NewProxy], error) {
	proxy, err := s.proxies.Get(ctx, id)
	if spec.CodeOf(err) == spec.NotFound || err == nil && proxy.Issuer != person {
		return proxy, spec.Errorf(spec.NotFound, "you have no such proxy")
	}
	return proxy, err
}

// checkProxy returns the ID of the proxy that signed a call, or its result.
func (s *Service) checkProxy(tx *ledger.Tx, call spec.GuardStatement, proof *spec.ProxyProof, outcome spec.CallOutcome, hash spec.Hash) (spec.GrantID, error) {
	switch proxy, err := s.proxy(tx.Context(), call.Person, proof.Proxy); {
	case err != nil:
		return "", err
	case !ed25519.Verify(proxy.Terms.Key, spec.ProxyPreimage(call.LeaseID, call.CallID, outcome, hash), proof.Signature):
		return "", spec.Errorf(spec.BadSignature, "the proxy did not sign this")
	case proxy.Over(tx.Now()) != "":
		return "", spec.Errorf(spec.Forbidden, "the proxy is no longer trusted: %s; add it again", proxy.Over(tx.Now()))
	case proxy.Terms.Service != serviceOf(call.Action):
		return "", spec.Errorf(spec.Forbidden, "the proxy is trusted only for %s:*", proxy.Terms.Service)
	}
	return proof.Proxy, nil
}
