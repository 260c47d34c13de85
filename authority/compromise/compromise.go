// Package compromise revokes a credential that someone else may have held, and keeps what
// it sent in that time in quarantine until an administrator has judged each event.
//
// The revocation commits first, so the window cannot grow. The log is then searched in
// steps, by the request and, should that be cut short, by a background job.
package compromise

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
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

// Schema creates the table of windows.
var Schema = store.Migration{Name: "compromise/1", SQL: `
CREATE TABLE compromises (
    id TEXT PRIMARY KEY,
    harness TEXT NOT NULL, -- empty if it is a whole account, or a partner
    person TEXT NOT NULL,
    partner TEXT NOT NULL,
    from_time INTEGER NOT NULL,
    until_time INTEGER NOT NULL, -- 0 if only the revocation ends it
    source TEXT NOT NULL,
    confidence TEXT NOT NULL,
    declared_by TEXT NOT NULL,
    declared_at INTEGER NOT NULL,
    position INTEGER NOT NULL, -- of the declaration, in the log
    searched INTEGER NOT NULL
);
CREATE INDEX unsearched_compromises ON compromises (position) WHERE searched < position;`}

const (
	maxTextBytes = 500
	stepEntries  = 50_000
)

// Service is a domain's compromise windows.
type Service struct {
	Ledger    *ledger.Ledger
	Directory *identity.Directory
	Approvals *approval.Service
	Rooms     *roomserver.Service
	People    *people.Service
	// PartnerState says how the link with a domain stands.
	PartnerState func(*ledger.Tx, string) (spec.PeerState, error)
}

var managing = policy.Question{Action: policy.JudgeCompromise}

type window struct {
	spec.Compromise
	position, searched int64
}

func (s *Service) find(ctx context.Context, condition string, args ...any) ([]window, error) {
	const count = `(SELECT count(*) FROM quarantined WHERE compromise = c.id AND judgment = `
	return store.List(ctx, s.Ledger.DB(), func(row store.Row) (w window, err error) {
		var fromMS, untilMS, declaredMS int64
		err = row.Scan(&w.ID, &w.Harness, &w.Person, &w.Partner, &fromMS, &untilMS, &w.Source, &w.Confidence, &w.DeclaredBy, &declaredMS,
			&w.position, &w.searched, &w.Pending, &w.Released, &w.Rejected)
		w.From, w.Until, w.DeclaredAt, w.Searching = spec.TimeOf(fromMS), spec.TimeOf(untilMS), spec.TimeOf(declaredMS), w.searched < w.position
		if w.Harness == "" {
			w.Account = string(w.Person)
		}
		return w, err
	}, `SELECT c.*, `+count+`'pending'), `+count+`'released'), `+count+`'rejected') FROM compromises c WHERE `+condition+` ORDER BY position DESC`, args...)
}

var errNoSuchWindow = spec.Errorf(spec.NotFound, "there is no compromise window with this ID")

func (s *Service) load(ctx context.Context, id string) (window, error) {
	found, err := s.find(ctx, `id = $1`, id)
	if err != nil {
		return window{}, err
	} else if len(found) == 0 {
		return window{}, errNoSuchWindow
	}
	return found[0], nil
}

// Declare revokes a credential, and returns once its events in the window are in quarantine.
func (s *Service) Declare(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.NewCompromise]) (spec.Compromise, error) {
	id := spec.RandomName()
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (approval.Plan, error) { return s.plan(tx, caller, id, in.Body) })
	for more := true; more && err == nil; {
		more, err = s.Search(ctx)
	}
	if err != nil {
		return spec.Compromise{}, err
	}
	w, err := s.load(ctx, id)
	return w.Compromise, err
}

func checkText(field, text string) error {
	if text == "" {
		return spec.Errorf(spec.InvalidRequest, "give a %s, for the record", field)
	}
	return spec.CheckLine(field, text, maxTextBytes)
}

func (s *Service) plan(tx *ledger.Tx, caller *identity.Caller, id string, in spec.NewCompromise) (plan approval.Plan, err error) {
	if plan.Record, err = s.Directory.Authorize(tx, caller, managing); err != nil {
		return plan, err
	}
	switch {
	case in.From.UnixMilli() <= 0 || in.From.After(tx.Now()):
		return plan, spec.Errorf(spec.InvalidRequest, "from must be a time that has been")
	case !in.Until.IsZero() && in.Until.Before(in.From):
		return plan, spec.Errorf(spec.InvalidRequest, "until is before from")
	}
	if err := checkText("source", in.Source); err != nil {
		return plan, err
	}
	stolen, err := s.credential(tx, caller, in)
	from, until, untilMS := in.From.UTC().Format(time.RFC3339Nano), "its revocation", int64(0)
	if !in.Until.IsZero() {
		until, untilMS = in.Until.UTC().Format(time.RFC3339Nano), in.Until.UnixMilli()
	}
	plan.Summary = fmt.Sprintf("%s sent from %s until %s.", stolen.summary, from, until)
	plan.Record.Action, plan.Record.Resource, plan.Record.Details = "compromise.declare", cmp.Or(string(in.Harness), string(stolen.person), stolen.partner), map[string]string{
		"of": cmp.Or(string(stolen.person), stolen.partner), "thumbprint": stolen.thumbprint, "from": from, "until": until, "source": in.Source, "confidence": in.Confidence,
	}
	plan.Apply = func() error {
		tx.Write(`INSERT INTO compromises VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 0)`, id, in.Harness, stolen.person, stolen.partner,
			in.From.UnixMilli(), untilMS, in.Source, in.Confidence, caller.Person.ID, tx.Now().UnixMilli(), tx.NextPosition()-1)
		return stolen.revoke()
	}
	return plan, err
}

// Search is a background step that puts in quarantine what lies in the windows.
func (s *Service) Search(ctx context.Context) (more bool, err error) {
	unfinished, err := s.find(ctx, `searched < position`)
	if len(unfinished) == 0 {
		return false, err
	}
	w := unfinished[0]
	sought := roomserver.Window{Person: w.Person, Partner: w.Partner, Harness: w.Harness, From: w.From, Until: w.Until}
	found, reached, err := s.Rooms.Suspects(ctx, sought, w.searched, min(w.searched+stepEntries, w.position))
	if err == nil && len(found) > 0 {
		err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
			// Another search may have been first.
			found, _, err := s.Rooms.Suspects(tx.Context(), sought, w.searched, reached)
			if len(found) == 0 {
				return err
			}
			tx.Record(spec.AuditRecord{Action: "compromise.quarantine", Allowed: true, Resource: w.ID, Details: map[string]string{
				"credential": w.Credential(), "events": strconv.Itoa(len(found)),
			}})
			return s.Rooms.Judge(tx, w.ID, found, spec.JudgmentPending)
		})
	}
	if err != nil {
		return false, err
	}
	return true, s.Ledger.DB().Save(ctx, store.Exec(`UPDATE compromises SET searched = $2 WHERE id = $1 AND searched < $2`, w.ID, reached))
}
