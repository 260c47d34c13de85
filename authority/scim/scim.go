// Package scim lets the company's directory say who works there (RFC 7643 and 7644).
//
// The directory admits and ends people, and fills the rooms whose owners asked it to.
// It cannot open an account or give a role: a person's first sign-in makes theirs.
package scim

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/identity/people"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/roomserver"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the tables of the directory.
var Schema = store.Migration{Name: "scim/1", SQL: schema}

// Service is a domain's copy of its directory.
type Service struct {
	DB        *store.DB
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	People    *people.Service
	Rooms     *roomserver.Service
	// URL is where the directory calls.
	URL string
	// Issuer names the identity provider, if there is one.
	Issuer string

	build    sync.Once
	protocol http.Handler
	// filled means that the rooms have been looked at since anything that they follow changed.
	filled atomic.Bool
	// waiting is the rooms that could not take a change then.
	waiting atomic.Pointer[map[string]bool]
	// These belong to [Service.FillRooms].
	failure error
	retryAt time.Time
}

var managing = policy.Question{Action: policy.ManageProvisioning}

// Show says whether the directory has a token, and how much it has sent.
func (s *Service) Show(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Provisioning, error) {
	if err := s.Directory.Check(ctx, caller, managing); err != nil {
		return spec.Provisioning{}, err
	}
	return s.State(ctx)
}

// State is [Service.Show] for the server itself.
func (s *Service) State(ctx context.Context) (spec.Provisioning, error) {
	return store.One(ctx, s.DB, func(row store.Row) (p spec.Provisioning, err error) {
		var issuedMS int64
		err = row.Scan(&issuedMS, &p.Users, &p.Accounts, &p.Groups)
		p.URL, p.On, p.IssuedAt = s.URL, issuedMS > 0, spec.TimeOf(issuedMS)
		return p, err
	}, `
		SELECT (SELECT coalesce(max(issued_at), 0) FROM scim_token WHERE incarnation = $1), (SELECT count(*) FROM scim_users WHERE active),
			(SELECT count(*) FROM scim_users WHERE person <> ''), (SELECT count(*) FROM scim_groups)`, s.Ledger.Domain().Incarnation)
}

func digestOf(token string) []byte {
	digest := sha256.Sum256([]byte(token))
	return digest[:]
}

// Start issues the directory's token. Only its digest is kept.
func (s *Service) Start(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Provisioning, error) {
	token := "scim_" + rand.Text() + rand.Text()
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		if plan.Record, err = s.Directory.Authorize(tx, caller, managing); err != nil {
			return plan, err
		}
		plan.Record.Action = "provisioning.start"
		plan.Summary = "Make a SCIM token, in place of any earlier one. Whoever holds it can admit people, offboard them for good, and change who is in rooms that follow a group."
		plan.Apply = func() error {
			tx.Write(`DELETE FROM scim_token`)
			tx.Write(`INSERT INTO scim_token VALUES ($1, $2, $3)`, digestOf(token), s.Ledger.Domain().Incarnation, tx.Now().UnixMilli())
			return nil
		}
		return plan, nil
	})
	if err != nil {
		return spec.Provisioning{}, err
	}
	state, err := s.State(ctx)
	state.Token = token
	return state, err
}

// Stop ends the token. Nobody's access changes.
func (s *Service) Stop(ctx context.Context, caller *identity.Caller, _ *spec.Empty) (spec.Empty, error) {
	return spec.Empty{}, s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, managing)
		if err == nil {
			record.Action = "provisioning.stop"
			tx.Record(record)
			tx.Write(`DELETE FROM scim_token`)
		}
		return err
	})
}

var errNoToken = spec.Errorf(spec.Unauthenticated, "send 'Authorization: Bearer TOKEN' with the token that an administrator got from 'parley admin scim start'")

func (s *Service) authenticate(ctx context.Context, token string) error {
	_, err := store.One(ctx, s.DB, store.Value[int64], `SELECT issued_at FROM scim_token WHERE digest = $1 AND incarnation = $2`, digestOf(token), s.Ledger.Domain().Incarnation)
	if errors.Is(err, store.ErrNoRows) {
		return errNoToken
	}
	return err
}

// change runs one of the directory's commands, unless its token has ended meanwhile.
func (s *Service) change(r *http.Request, action, id string, decide func(*ledger.Tx) error) error {
	return s.Ledger.Do(r.Context(), func(tx *ledger.Tx) error {
		if err := s.authenticate(tx.Context(), tokenOf(r)); err != nil {
			return err
		}
		tx.Record(spec.AuditRecord{Action: action, Allowed: true, Resource: id})
		tx.Changed(changedID)
		return decide(tx)
	})
}
