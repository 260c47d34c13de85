package outside

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"parley/authority"
	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

const (
	entryKey      keys.Purpose = "outside-agents"
	credentialKey keys.Purpose = "outside-credential-digests"
	trafficWindow              = 30 * 24 * time.Hour
)

// entry is a row of the registry.
type entry struct {
	spec.OutsideAgent
	credential spec.OutsideCredential
}

func (s *Service) entries(ctx context.Context, clause string, args ...any) ([]entry, error) {
	return store.List(ctx, s.db, func(row store.Row) (e entry, err error) {
		var sealed []byte
		var suspended bool
		if err := row.Scan(&e.ID, &e.Name, &sealed, &suspended, &e.Revision); err != nil {
			return e, err
		}
		var stored spec.OutsideChange
		if err := s.Key.Opaque(entryKey, e.ID).OpenJSON(sealed, &stored); err != nil {
			return e, err
		}
		e.OutsideEntry, e.credential, e.Scheme, e.Status = stored.OutsideEntry, *stored.Credential, stored.Credential.Scheme, spec.OutsideActive
		if suspended {
			e.Status = spec.OutsideSuspended
		} else if !s.Ledger.Now().Before(e.ReviewBy) {
			e.Status = spec.OutsideReviewDue
		}
		return e, nil
	}, `SELECT id, name, entry, suspended, revision FROM outside_agents `+clause, args...)
}

// entry finds an entry by its name or its ID.
func (s *Service) entry(ctx context.Context, name string) (entry, error) {
	if spec.CheckLine("", name, 400) == nil {
		if found, err := s.entries(ctx, `WHERE name = $1 OR id = $1`, name); err != nil {
			return entry{}, err
		} else if len(found) > 0 {
			return found[0], nil
		}
	}
	return entry{}, spec.Errorf(spec.NotFound, "there is no outside agent %.80q; an administrator adds them", name)
}

// uncallable says why the agent is not to be called, or is empty.
func (e entry) uncallable() string {
	return map[spec.OutsideStatus]string{
		spec.OutsideSuspended: "an administrator has suspended it", spec.OutsideReviewDue: "its entry is overdue for an administrator's review",
	}[e.Status]
}

// Put adds or replaces an entry. It opens a way out for members' words, so it needs a passkey.
func (s *Service) Put(ctx context.Context, caller *identity.Caller, in *spec.ToOutsideAgent) (spec.OutsideAgent, error) {
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.Directory.Authorize(tx, caller, policy.Question{Action: curateAction}); err != nil {
			return plan, err
		}
		if err := spec.CheckHandle(in.Name); err != nil {
			return plan, err
		}
		old, err := s.entry(tx.Context(), in.Name)
		if spec.CodeOf(err) == spec.NotFound {
			err = s.checkCapacity(tx.Context())
		}
		if err != nil {
			return plan, err
		}
		change, err := complete(in.Body, old, tx.Now())
		if err != nil {
			return plan, err
		}
		digest := hmac.New(sha256.New, s.Key.Secret(credentialKey))
		digest.Write(spec.MustEncode(change.Credential))
		plan.Record.Action, plan.Record.Resource = "a2a.register", in.Name
		plan.Record.Details = map[string]string{
			"entry":      string(spec.MustEncode(&change.OutsideEntry)),
			"credential": fmt.Sprintf("%s %s %x", change.Credential.Scheme, change.Credential.TokenURL, digest.Sum(nil)[:16]),
		}
		plan.Summary = fmt.Sprintf("Let rooms send questions and files to the outside agent %s at %s. Keys pinned for its card: %d.", in.Name, change.Endpoint, len(change.Keys))
		plan.Apply = func() error {
			id := cmp.Or(old.ID, "x_"+spec.RandomName()+":"+s.Ledger.Domain().Name)
			if change.ReviewBy.IsZero() { // Not before, or the approval would be of another entry each time.
				change.ReviewBy = tx.Now().Add(spec.DefaultReviewTerm)
			}
			tx.Write(`INSERT INTO outside_agents VALUES ($1, $2, $3, FALSE, $4) ON CONFLICT (id) DO UPDATE SET entry = $3, suspended = FALSE, revision = $4`,
				id, in.Name, s.Key.Opaque(entryKey, id).SealJSON(&change), old.Revision+1)
			tx.Changed(anyCall)
			return nil
		}
		return plan, nil
	})
	if err != nil {
		return spec.OutsideAgent{}, err
	}
	stored, err := s.entry(ctx, in.Name)
	return stored.OutsideAgent, err
}

func (s *Service) checkCapacity(ctx context.Context) error {
	count, err := store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM outside_agents`)
	if err == nil && count >= spec.MaxOutsideAgents {
		return spec.Errorf(spec.TooLarge, "the registry holds %d outside agents; remove one first", spec.MaxOutsideAgents)
	}
	return err
}

// Suspend stops calls to an agent, until its entry is put again. Its grants stay.
func (s *Service) Suspend(ctx context.Context, caller *identity.Caller, in *spec.OfOutsideAgent) (spec.Empty, error) {
	return s.withdraw(ctx, caller, in.Name, "a2a.suspend", func(tx *ledger.Tx, id string) {
		tx.Write(`UPDATE outside_agents SET suspended = TRUE WHERE id = $1`, id)
	})
}

// Remove forgets an agent.
func (s *Service) Remove(ctx context.Context, caller *identity.Caller, in *spec.OfOutsideAgent) (spec.Empty, error) {
	return s.withdraw(ctx, caller, in.Name, "a2a.remove", func(tx *ledger.Tx, id string) {
		tx.Write(`DELETE FROM outside_agents WHERE id = $1`, id)
		authority.EndAbout(tx, spec.EndRevoked, id)
	})
}

// withdraw needs no approval, so that nothing delays it in an incident.
func (s *Service) withdraw(ctx context.Context, caller *identity.Caller, name, action string, write func(tx *ledger.Tx, id string)) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, policy.Question{Action: curateAction})
		if err != nil {
			return err
		}
		e, err := s.entry(tx.Context(), name)
		if err != nil {
			return err
		}
		record.Action, record.Resource = action, e.Name
		tx.Record(record)
		write(tx, e.ID)
		return nil
	})
}

// Registry lists the entries with their traffic and grants.
func (s *Service) Registry(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (registry spec.OutsideRegistry, err error) {
	if err := s.Directory.Check(ctx, caller, policy.Question{Action: curateAction}); err != nil {
		return registry, err
	}
	traffic := map[string]map[spec.AskState]int64{}
	err = s.db.Each(ctx, `SELECT agent, state, count(*) FROM outside_calls WHERE created_at > $1 GROUP BY agent, state`,
		[]any{s.Ledger.Now().Add(-trafficWindow).UnixMilli()}, func(row store.Row) error {
			var agent string
			var state spec.AskState
			var count int64
			err := row.Scan(&agent, &state, &count)
			if traffic[agent] == nil {
				traffic[agent] = map[spec.AskState]int64{}
			}
			traffic[agent][state] = count
			return err
		})
	entries, listErr := s.entries(ctx, `ORDER BY name`)
	grants, grantsErr := s.listGrants(ctx, authority.Filter{Limit: maxListedGrants}, entries)
	for _, e := range entries {
		registry.Agents = append(registry.Agents, spec.OutsideStanding{OutsideAgent: e.OutsideAgent, Traffic: traffic[e.ID], Grants: grants[e.ID]})
	}
	return registry, errors.Join(err, listErr, grantsErr)
}
