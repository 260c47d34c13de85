package legal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // A server's machine need not have the zones.

	"parley/internal/identity"
	"parley/internal/identity/approval"
	"parley/internal/ledger"
	"parley/internal/policy"
	"parley/internal/store"
	"parley/spec"
)

// export is an export's row.
type export struct {
	spec.Export
	// Plan is the position of the record of its scope, once it has one.
	Plan int64 `json:"plan,omitzero"`
	Link *link `json:"link,omitzero"`

	position int64 // of the record that started it
}

func (s *Service) exports(ctx context.Context, where string, args ...any) ([]*export, error) {
	return store.List(ctx, s.db, func(row store.Row) (*export, error) {
		var e export
		var waiting string
		var written int64
		err := scanJSON(row, &e, &e.position, &waiting, &written)
		if e.State == spec.ExportRunning {
			e.Problem, e.Written = waiting, written
		}
		return &e, err
	}, `
		SELECT export, position, waiting, CAST((SELECT coalesce(sum(written), 0) FROM legal_export_steps WHERE export = e.id) AS BIGINT)
		FROM legal_exports e WHERE `+where+` ORDER BY position`, args...)
}

var errNoSuchExport = spec.Errorf(spec.NotFound, "there is no export with this ID")

func (s *Service) loadExport(ctx context.Context, id string) (*export, error) {
	found, err := s.exports(ctx, `id = $1`, id)
	if len(found) == 0 {
		return nil, cmp.Or(err, error(errNoSuchExport))
	}
	return found[0], nil
}

// findExport loads an export of a matter that the caller may know of.
func (s *Service) findExport(ctx context.Context, caller *identity.Caller, id string) (*export, error) {
	e, err := s.loadExport(ctx, id)
	if err == nil {
		_, err = s.findMatter(ctx, caller, func(m *matter) bool { return m.MatterID == e.Matter })
	}
	if errors.Is(err, errNoSuchMatter) {
		return nil, errNoSuchExport
	}
	return e, err
}

func (e *export) save(tx *ledger.Tx) {
	tx.Write(`UPDATE legal_exports SET state = $2, export = $3 WHERE id = $1`, e.ExportID, e.State, []byte(spec.MustEncode(e)))
}

var exporting = policy.Question{Action: policy.ExportMatter}

func zoneOf(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, spec.Errorf(spec.InvalidRequest, "%q is not a time zone's name, such as UTC, Europe/Paris or America/New_York", name)
	}
	return zone, nil
}

func selectionText(selection spec.Selection) string {
	text := "All that the matter's active holds cover" + periodText(selection.Period)
	if selection.Increment {
		text += ", less what its earlier exports had"
	}
	return text
}

// selectMatter finds the matter of a selection that can have something in it.
func (s *Service) selectMatter(ctx context.Context, caller *identity.Caller, selection spec.Selection) (*matter, error) {
	m, err := s.findMatter(ctx, caller, named(selection.Matter))
	if err == nil && m.ActiveHolds == 0 {
		return nil, spec.Errorf(spec.Conflict, "the matter has no active hold, and only what a hold covers can be exported")
	}
	return m, cmp.Or(err, checkPeriod(selection.Period))
}

// StartExport queues an export, once its person has approved it.
func (s *Service) StartExport(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.ExportOrder]) (spec.Export, error) {
	e := &export{Export: spec.Export{ExportID: "x_" + spec.RandomName(), ExportOrder: in.Body, State: spec.ExportRunning, RequestedBy: caller.Member}}
	e.TimeZone = cmp.Or(e.TimeZone, "UTC")
	err := s.Approvals.Guard(ctx, caller, func(tx *ledger.Tx) (plan approval.Plan, err error) {
		record, err := s.Directory.Authorize(tx, caller, exporting)
		if err != nil {
			return plan, err
		}
		m, err := s.selectMatter(tx.Context(), caller, in.Body.Selection)
		if err != nil {
			return plan, err
		}
		if _, err := zoneOf(e.TimeZone); err != nil {
			return plan, err
		}
		open, err := s.exports(tx.Context(), `matter = $1 AND state IN ('running', 'ready')`, m.MatterID)
		if len(open) >= spec.MaxOpenExports {
			return plan, spec.Errorf(spec.TooLarge, "the matter has %d exports on the server; remove one first", len(open))
		}
		e.Matter, e.Holds = m.MatterID, m.activeIDs()
		start := s.newAct(record, "legal.export.start", m.MatterID, map[string]string{
			"selection": selectionText(e.Selection), "holds": fmt.Sprint(e.Holds), "format": string(e.Format), "time_zone": e.TimeZone, "keep_sealed": fmt.Sprint(e.KeepSealed),
		})
		return approval.Plan{
			Record: start.AuditRecord, Summary: fmt.Sprintf("Export the matter %q as %s. %s, deleted messages included.", m.Name, e.Format, selectionText(e.Selection)),
			Apply: func() error {
				e.RequestedAt, e.ExpiresAt = tx.Now(), tx.Now().Add(spec.ExportLifetime)
				tx.Write(`INSERT INTO legal_exports VALUES ($1, $2, $3, $4, $5, '', FALSE, NULL, NULL)`,
					start.note(tx, e.ExportID), e.ExportID, e.Matter, e.State, []byte(spec.MustEncode(e)))
				return nil
			},
		}, err
	})
	return e.Export, err
}

// GetExport reports an export's progress.
func (s *Service) GetExport(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Export, error) {
	if err := s.Directory.Check(ctx, caller, reading); err != nil {
		return spec.Export{}, err
	}
	e, err := s.findExport(ctx, caller, in.ID)
	if err != nil {
		return spec.Export{}, err
	}
	return e.Export, nil
}

// changeExport runs a caller's command on an export, and saves what it made of it.
func (s *Service) changeExport(ctx context.Context, caller *identity.Caller, id, action string, change func(*ledger.Tx, *export) error) (changed *export, err error) {
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, exporting)
		if err != nil {
			return err
		}
		if changed, err = s.findExport(tx.Context(), caller, id); err != nil {
			return err
		}
		s.newAct(record, action, changed.Matter, map[string]string{"export": id, "device": caller.HarnessName}).record(tx, id)
		if err := change(tx, changed); err != nil {
			return err
		}
		changed.save(tx)
		return nil
	})
	return changed, err
}

// RemoveExport stops an export, and has the server's copy erased.
func (s *Service) RemoveExport(ctx context.Context, caller *identity.Caller, in *spec.ByID) (spec.Export, error) {
	e, err := s.changeExport(ctx, caller, in.ID, "legal.export.remove", func(_ *ledger.Tx, e *export) error {
		if e.State == spec.ExportRemoved {
			return spec.Errorf(spec.NoChange, "the export is removed already")
		}
		e.State, e.Problem = spec.ExportRemoved, ""
		return nil
	})
	if err != nil {
		return spec.Export{}, err
	}
	return e.Export, nil
}

// errOvertaken means that a person or another server has changed an export since a step began.
var errOvertaken = errors.New("the export has changed")

// advance is the server's own command on an export. Change returns the act that it records.
func (s *Service) advance(ctx context.Context, e *export, change func(tx *ledger.Tx, current *export) *act) (position int64, err error) {
	err = s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		current, err := s.loadExport(tx.Context(), e.ExportID)
		if err != nil {
			return err
		}
		if current.State != e.State || current.Plan != e.Plan {
			return errOvertaken
		}
		position = change(tx, current).record(tx, e.ExportID)
		current.save(tx)
		return nil
	})
	return position, err
}

// end gives an export a state in which the server keeps nothing of it.
func (s *Service) end(ctx context.Context, e *export, state spec.ExportState, why string) error {
	_, err := s.advance(ctx, e, func(_ *ledger.Tx, current *export) *act {
		current.State, current.Problem = state, why
		return s.newAct(serverAct, "legal.export.end", e.Matter, map[string]string{"export": e.ExportID, "reason": why})
	})
	return err
}
