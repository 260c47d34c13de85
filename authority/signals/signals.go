// Package signals acts on the security events that the company's identity provider
// pushes: CAEP and RISC, as Security Event Tokens (RFC 8417) by RFC 8935.
//
// A signal only ever takes access away.
package signals

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/identity/account"
	"parley/internal/identity/people"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

//go:embed schema.sql
var schema string

// Schema creates the table of signals that have been received.
var Schema = store.Migration{Name: "signals/1", SQL: schema}

const (
	maxTokenBytes = 64 << 10
	// maxAge lets a transmitter deliver what it queued through a long outage.
	maxAge = 7 * 24 * time.Hour
)

// Service receives signals.
type Service struct {
	Transmitter *Transmitter
	// Issuer names the identity provider, whose subjects are people here.
	Issuer string
	DB     *store.DB
	Ledger *ledger.Ledger
	People *people.Service
}

// response is how much a signal takes away.
type response int

const (
	ignore response = iota
	signOut
	cutOff // agents and grants too
	offboard
)

const caep, risc = "https://schemas.openid.net/secevent/caep/event-type/", "https://schemas.openid.net/secevent/risc/event-type/"

func responseTo(eventType string, e event) response {
	switch eventType {
	case caep + "session-revoked", risc + "sessions-revoked":
		return signOut
	case caep + "credential-change":
		if e.ChangeType == "revoke" || e.ChangeType == "delete" {
			return signOut
		}
	case risc + "credential-compromise", risc + "account-disabled":
		return cutOff
	case risc + "account-purged":
		return offboard
	}
	return ignore
}

// fault is a refusal, in the words of RFC 8935.
type fault struct {
	Code        string `json:"err"`
	Description string `json:"description"`
}

func (f *fault) Error() string { return f.Description }

// ServeHTTP answers 202 once a signal has had its effect, and again for each repeat.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := s.receive(r.Context(), http.MaxBytesReader(w, r.Body, maxTokenBytes))
	if refusal, ok := errors.AsType[*fault](err); ok {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Language", "en")
		w.WriteHeader(http.StatusBadRequest)
		_ = json.MarshalWrite(w, refusal)
	} else if err != nil {
		if !errors.Is(err, errKeysPending) {
			slog.Error("cannot act on a security event", "error", err)
		}
		w.Header().Set("Retry-After", "10")
		http.Error(w, "send it again shortly", http.StatusServiceUnavailable)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
}

func (s *Service) receive(ctx context.Context, body io.Reader) error {
	text, err := io.ReadAll(body)
	if err != nil {
		return &fault{"invalid_request", "the token is cut short, or larger than 64 KiB"}
	}
	t, err := s.Transmitter.verify(ctx, strings.TrimSpace(string(text)), s.Ledger.Now())
	if err != nil {
		return err
	}
	digest := sha256.Sum256([]byte(t.Issuer + "\n" + t.ID))
	return s.Ledger.Do(ledger.Urgent(ctx), func(tx *ledger.Tx) error {
		seen, err := store.One(tx.Context(), s.DB, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM received_signals WHERE digest = $1)`, digest[:])
		if seen || err != nil {
			return err
		}
		tx.Write(`INSERT INTO received_signals VALUES ($1, $2)`, digest[:], t.IssuedAt.Time().UnixMilli())
		return s.act(tx, t)
	})
}

// act does to each person the most that any of a token's events asks.
func (s *Service) act(tx *ledger.Tx, t *token) error {
	var kinds []string
	responses := map[spec.PersonID]response{}
	for eventType, e := range t.Events {
		kinds = append(kinds, path.Base(eventType))
		named, err := s.find(tx.Context(), t.Subject, e.Subject)
		if err != nil {
			return err
		}
		for _, person := range named {
			responses[person] = max(responses[person], responseTo(eventType, e))
		}
	}
	slices.Sort(kinds)
	details := map[string]string{"events": strings.Join(kinds, " "), "jti": t.ID}
	if len(responses) == 0 {
		tx.Record(spec.AuditRecord{Action: "signal.receive", Allowed: true, Reason: "It names nobody who has an account.", Details: details})
	}
	for person, response := range responses {
		tx.Record(spec.AuditRecord{Action: "signal.receive", Allowed: true, Resource: string(person), Details: details})
		if err := s.respond(tx, person, response, t.IssuedAt.Time().Add(spec.ProofMaxSkew)); err != nil {
			return err
		}
	}
	return nil
}

// respond spares what was enrolled after a signal that came late.
func (s *Service) respond(tx *ledger.Tx, id spec.PersonID, r response, issued time.Time) error {
	person, err := account.Load(tx.Context(), s.DB, id)
	if err != nil || r == ignore || person.CreatedAt.After(issued) {
		return err
	}
	if r == offboard {
		if err := s.People.OffboardIn(tx, person, "The identity provider deleted their account."); !errors.Is(err, people.ErrLastAdmin) {
			return err
		}
	}
	return s.People.SignOut(tx, id, issued, r >= cutOff)
}

// find returns the people whom subject identifiers (RFC 9493) name.
func (s *Service) find(ctx context.Context, subjects ...*subject) (named []spec.PersonID, err error) {
	for _, id := range subjects {
		var found []spec.PersonID
		switch {
		case id == nil:
		case id.User != nil || len(id.Identifiers) > 0:
			found, err = s.find(ctx, append(id.Identifiers, id.User)...)
		// Okta's transmitter names its organisation as the issuer, also where people sign in at an authorization server under it.
		case id.Subject != "" && (id.Issuer == s.Issuer || id.Issuer == s.Transmitter.Issuer) && !strings.ContainsFunc(id.Subject, spec.IsControl):
			var person account.Account
			if person, err = account.OfSubject(ctx, s.DB, account.Subject{Issuer: s.Issuer, ID: id.Subject}); errors.Is(err, identity.ErrNoSuchPerson) {
				err = nil
			} else if !person.Offboarded() {
				found = append(found, person.PersonID)
			}
		case id.Email != "":
			address, _ := account.ParseEmail(id.Email) // What is no address is nobody's.
			found, err = store.List(ctx, s.DB, store.Value[spec.PersonID],
				`SELECT p.id FROM email_aliases e JOIN people p ON p.id = e.person WHERE e.address = $1 AND e.until_at = 0 AND p.offboarded_at = 0`, address)
		}
		if err != nil {
			return nil, err
		}
		named = append(named, found...)
	}
	return named, nil
}

// Forget is a background step that drops signals which could no longer be accepted.
func (s *Service) Forget(ctx context.Context) (more bool, err error) {
	return false, s.DB.Save(ctx, store.Exec(`DELETE FROM received_signals WHERE issued_at < $1`, s.Ledger.Now().Add(-2*maxAge).UnixMilli()))
}
