package published

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

func named(name string) func(caller) bool { return func(c caller) bool { return c.Name == name } }

// issueToken adds a caller, or replaces the token of one, who keeps their tasks.
func (t *terms) issueToken(name string, now time.Time) spec.A2AToken {
	if !slices.ContainsFunc(t.Callers, named(name)) {
		t.Callers = append(t.Callers, caller{ID: spec.RandomName(), Name: name, CreatedAt: now})
	}
	token := "parley_a2a_" + rand.Text()
	t.Callers[slices.IndexFunc(t.Callers, named(name))].Token = spec.A2ATokenHash(token)
	return spec.A2AToken{Caller: name, Token: token}
}

// IssueToken gives a caller of the owner's agent a new token.
func (s *Service) IssueToken(ctx context.Context, owner *identity.Caller, in *spec.OfA2ACaller) (token spec.A2AToken, err error) {
	if spec.CheckHandle(in.Caller) != nil || in.Caller == spec.AnonymousCaller {
		return token, spec.Errorf(spec.InvalidRequest, "a caller's name is spelt like a handle, such as acme-billing, and is not %q", spec.AnonymousCaller)
	}
	_, err = s.alter(ctx, owner, mayPublish, "a2a.issue_token", s.ownRoute(owner, in.Agent), func(tx *ledger.Tx, r *route) error {
		if token = r.Terms.issueToken(in.Caller, tx.Now()); len(r.Terms.Callers) > spec.MaxA2ACallers {
			return spec.Errorf(spec.TooLarge, "an agent can have %d callers; remove one first", spec.MaxA2ACallers)
		}
		return nil
	})
	return token, err
}

// RemoveCaller ends a caller's token, and their access to their tasks.
func (s *Service) RemoveCaller(ctx context.Context, owner *identity.Caller, in *spec.OfA2ACaller) (spec.Empty, error) {
	_, err := s.alter(ctx, owner, mayWithdraw, "a2a.remove_caller", s.ownRoute(owner, in.Agent), func(_ *ledger.Tx, r *route) error {
		if !slices.ContainsFunc(r.Terms.Callers, named(in.Caller)) {
			return spec.Errorf(spec.NotFound, "the agent has no caller %.80q; 'parley a2a list' shows them", in.Caller)
		}
		r.Terms.Callers = slices.DeleteFunc(r.Terms.Callers, named(in.Caller))
		return nil
	})
	return spec.Empty{}, err
}

// List returns the caller's published agents.
func (s *Service) List(ctx context.Context, owner *identity.Caller, _ *spec.Empty) (spec.PublishedList, error) {
	return s.list(ctx, owner, mayWithdraw, owner.Person.ID)
}

// ListAll returns the domain's published agents.
func (s *Service) ListAll(ctx context.Context, admin *identity.Caller, _ *spec.Empty) (spec.PublishedList, error) {
	return s.list(ctx, admin, mayManage, "")
}

func (s *Service) list(ctx context.Context, who *identity.Caller, question policy.Question, owner spec.PersonID) (list spec.PublishedList, err error) {
	if err := s.Directory.Check(ctx, who, question); err != nil {
		return list, err
	}
	routes, err := s.routes.List(ctx, authority.Filter{Issuer: owner, Limit: maxRoutes})
	for _, r := range routes {
		published, err := s.describe(ctx, r)
		if err != nil {
			return list, err
		}
		list.Agents = append(list.Agents, published)
	}
	return list, err
}

func (s *Service) describe(ctx context.Context, r route) (spec.Published, error) {
	url, urlErr := s.Gateway.URL()
	agent, agentErr := s.Directory.Find(ctx, string(r.Holder))
	seat, seatErr := s.Grants.Held(ctx, r.Holder, r.Room)
	traffic := map[string]spec.A2ACaller{}
	trafficErr := s.db.Each(ctx, `SELECT caller, count(*), max(changed_at) FROM a2a_tasks WHERE route = $1 GROUP BY caller`, []any{r.Subject}, func(row store.Row) error {
		var id string
		var tasks, lastMS int64
		err := row.Scan(&id, &tasks, &lastMS)
		traffic[id] = spec.A2ACaller{Tasks: tasks, LastTaskAt: spec.TimeOf(lastMS)}
		return err
	})
	_, key := s.cardKey(r, s.cardKeys(r)[0])
	published := spec.Published{
		RouteID: r.Subject, CardURL: url + spec.A2APath + r.Subject + spec.A2ACardPath, CardKey: key.KeyID,
		Agent: agent.Profile, CardTerms: r.Terms.CardTerms, Grant: r.GrantState, Seat: seat,
	}
	for _, c := range r.Terms.callers() {
		shown := traffic[c.ID]
		shown.Name, shown.CreatedAt = c.Name, c.CreatedAt
		published.Callers = append(published.Callers, shown)
	}
	return published, errors.Join(urlErr, agentErr, seatErr, trafficErr)
}
