package published

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/roomserver"
	"parley/spec"
)

var (
	mayPublish = policy.Question{Action: "a2a.publish", Own: true}
	mayManage  = policy.Question{Action: "a2a.curate"}
	// An owner can always take back what they published, whatever policy has come to say of publishing.
	mayWithdraw = policy.Question{Action: policy.ManageAgent, Own: true}
)

var errUnreachable = spec.Errorf(spec.Conflict, "outsiders cannot reach this server yet: in its parley.toml, give [a2a] a listen address and a public_url; then restart it")

// Publish gives the caller's agent a route. If it has one, that keeps its address, callers and tasks.
// It lets strangers spend the owner's money and hear the agent, so it needs a passkey.
func (s *Service) Publish(ctx context.Context, owner *identity.Caller, in *spec.ToAgent[spec.Publishing]) (spec.Published, error) {
	if err := s.Directory.Check(ctx, owner, mayPublish); err != nil {
		return spec.Published{}, err
	}
	agent, err := account.FindAgent(ctx, s.db, owner.Person.ID, in.Agent)
	if err != nil {
		return spec.Published{}, err
	}
	asked := in.Body
	asked.Name = cmp.Or(strings.TrimSpace(asked.Name), agent.Name)
	if err := cmp.Or(spec.CheckName("name", asked.Name), spec.CheckLine("description", asked.Description, spec.MaxTopicRunes)); err != nil {
		return spec.Published{}, err
	}
	if url, err := s.Gateway.URL(); url == "" {
		return spec.Published{}, cmp.Or(err, error(errUnreachable))
	}
	if err := s.Gateway.Start(ctx); err != nil { // First, so that a port which is taken leaves no route behind.
		return spec.Published{}, err
	}
	var r route
	var token *spec.A2AToken
	err = s.Approvals.Guard(ctx, owner, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.Directory.Authorize(tx, owner, mayPublish); err != nil {
			return plan, err
		}
		terms, err := authority.Complete(spec.Terms{Budget: asked.Budget, ExpiresAt: asked.ExpiresAt}, tx.Now())
		plan.Record.Resource, plan.Record.Details = string(agent.PersonID), map[string]string{
			"agent": agent.Handle, "card": string(spec.MustEncode(asked.CardTerms)), "budget": string(spec.MustEncode(terms.Budget)), "expires": expiry(asked),
		}
		plan.Summary = summary(agent.Handle, asked, terms.Budget)
		plan.Apply = func() (err error) {
			r, token, err = s.publish(tx, owner, agent.Profile, asked)
			return err
		}
		return plan, err
	})
	if err != nil {
		return spec.Published{}, err
	}
	published, err := s.describe(ctx, r)
	published.NewToken = token
	return published, err
}

// expiry is the same each time that a request is repeated, as its approval must be.
func expiry(asked spec.Publishing) string {
	if asked.ExpiresAt.IsZero() {
		return fmt.Sprintf("in %d days", spec.DefaultGrantLifetime/(24*time.Hour))
	}
	return "on " + asked.ExpiresAt.UTC().Format(time.DateOnly)
}

func summary(handle string, asked spec.Publishing, budget spec.Budget) string {
	who := "outsiders who are given a token"
	if asked.Open {
		who = "anyone who has its address"
	}
	return fmt.Sprintf("Let %s call your agent %s, up to %d times and for up to $%.2f. That ends %s.", who, handle, budget.Turns, float64(budget.SpendMicros)/1e6, expiry(asked))
}

func (s *Service) publish(tx *ledger.Tx, owner *identity.Caller, agent spec.Profile, asked spec.Publishing) (r route, token *spec.A2AToken, err error) {
	live, liveErr := s.routes.List(tx.Context(), authority.Filter{Holder: agent.PersonID, Limit: 1})
	change, err := s.roomFor(tx, owner, agent)
	if err := errors.Join(liveErr, err); err != nil {
		return r, nil, err
	}
	record, err := change.Authorize(policy.AllowAgent)
	if err != nil {
		return r, nil, err
	}
	if r.Subject = spec.RandomName() + spec.RandomName(); len(live) > 0 {
		r = live[0]
		authority.End(tx, spec.EndReplaced, r.GrantID)
	}
	seat, err := s.Grants.Seat(change, agent.PersonID, spec.Terms{Budget: asked.Budget, ExpiresAt: asked.ExpiresAt})
	if err != nil {
		return r, nil, err
	}
	r.Terms.Source, r.Terms.CardTerms, r.Terms.RequestsPerHour = spec.ExternalLowTrust, asked.CardTerms, seat.Budget.TurnsPerHour
	if len(r.Terms.Callers) == 0 && !asked.Open {
		token = new(r.Terms.issueToken("caller", tx.Now()))
	}
	r = s.routes.Issue(tx, spec.GrantState{
		Issuer: owner.Person.ID, Holder: agent.PersonID, Subject: r.Subject, Room: seat.Room, Parent: seat.GrantID, ExpiresAt: seat.ExpiresAt, MaxUses: seat.Budget.Turns,
	}, r.Terms)
	record.Details = map[string]string{"agent": agent.Handle, "grant": string(seat.GrantID), "route": string(r.GrantID), "terms": string(spec.MustEncode(seat.Terms))}
	tx.Record(record)
	tx.Changed(anyRoute)
	return r, token, nil
}

// roomFor returns the room of the agent's last route, if that is still fit for one, or else a new room.
func (s *Service) roomFor(tx *ledger.Tx, owner *identity.Caller, agent spec.Profile) (*roomserver.Change, error) {
	last, err := s.routes.List(tx.Context(), authority.Filter{Holder: agent.PersonID, Ended: true, Limit: 1})
	if err != nil {
		return nil, err
	}
	for _, r := range last {
		view, err := s.Rooms.Peek(tx.Context(), owner, r.Room)
		if err != nil {
			return nil, err
		}
		if view != nil && view.Reads() && view.Room.Writable(tx.Now()) && len(view.Room.Partners(s.Ledger.Domain().Name)) == 0 {
			return s.Rooms.ChangeAs(tx, owner, r.Room, policy.AllowAgent)
		}
	}
	return s.Rooms.FoundIn(tx, owner, spec.RoomSettings{
		Name: "A2A: " + agent.Name, Kind: spec.KindRoom,
		Topic: "What outsiders ask " + agent.Handle + ", and its answers. They are external and unverified, and see nothing else of this room.",
	})
}
