package legal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"parley/internal/identity"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/legal/bundle"
	"parley/roomserver"
	"parley/roomserver/rules"
	"parley/spec"
)

// delivered returns what a matter's downloaded exports had in full of each room.
func (s *Service) delivered(ctx context.Context, matter string) (map[spec.RoomID][]rules.Interval, error) {
	earlier, err := s.exports(ctx, `matter = $1`, matter)
	had := map[spec.RoomID][]rules.Interval{}
	for _, e := range earlier {
		if !e.Downloaded {
			continue
		}
		scope, _, err := s.scopeOf(ctx, e.ExportID)
		if err != nil {
			return nil, err
		}
		var lacks map[spec.RoomID][]rules.Interval
		if err := s.db.Each(ctx, `SELECT lacks FROM legal_exports WHERE id = $1`, []any{e.ExportID}, func(row store.Row) error { return scanJSON(row, &lacks) }); err != nil {
			return nil, err
		}
		for _, room := range scope.Rooms {
			had[room.RoomID] = append(had[room.RoomID], rules.Subtract(room.Ranges(), rules.Merge(lacks[room.RoomID]))...)
		}
	}
	return had, err
}

func (s *Service) scopeOf(ctx context.Context, export string) (scope *bundle.Scope, text []byte, err error) {
	if text, err = store.One(ctx, s.db, store.Value[[]byte], `SELECT scope FROM legal_exports WHERE id = $1`, export); err == nil {
		err = json.Unmarshal(text, &scope)
	}
	return scope, text, err
}

// eachSelected visits the rooms of which a selection has something. A preview and an export both go by it.
func (s *Service) eachSelected(ctx context.Context, m *matter, selection spec.Selection, visit func(*roomserver.HeldView, spec.RoomLabel, []rules.Interval) error) (err error) {
	var had map[spec.RoomID][]rules.Interval
	if selection.Increment {
		if had, err = s.delivered(ctx, m.MatterID); err != nil {
			return err
		}
	}
	holds := narrow(activeOf(m.holds), selection.Period)
	rooms, err := s.Rooms.RoomsUnder(ctx, holds)
	for _, id := range rooms {
		view, err := s.Rooms.ViewHeld(ctx, id, holds)
		if err != nil {
			return err
		}
		ranges, rangesErr := view.Ranges(ctx)
		label, labelErr := view.Label(ctx)
		if ranges, err = rules.Subtract(ranges, rules.Merge(had[id])), cmp.Or(rangesErr, labelErr); err == nil && len(ranges) > 0 {
			err = visit(view, label, ranges)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// Preview counts what an export would have. Counts disclose something too, so it is recorded first.
func (s *Service) Preview(ctx context.Context, caller *identity.Caller, in *spec.WithBody[spec.Selection]) (preview spec.ExportPreview, err error) {
	var m *matter
	if err := s.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		record, err := s.Directory.Authorize(tx, caller, exporting)
		if err != nil {
			return err
		}
		if m, err = s.selectMatter(tx.Context(), caller, in.Body); err == nil {
			s.newAct(record, "legal.preview", m.MatterID, map[string]string{"selection": selectionText(in.Body)}).record(tx, "")
		}
		return err
	}); err != nil {
		return preview, err
	}
	err = s.eachSelected(ctx, m, in.Body, func(view *roomserver.HeldView, label spec.RoomLabel, ranges []rules.Interval) error {
		room := spec.RoomTally{RoomLabel: label}
		for _, seqs := range ranges {
			tally, tallyErr := view.Tally(ctx, seqs)
			files, filesErr := s.Files.Count(ctx, view.Number(), seqs.From, seqs.Until)
			if err := cmp.Or(tallyErr, filesErr); err != nil {
				return err
			}
			for _, sum := range []*spec.Tally{&room.Tally, &preview.Tally} {
				sum.Events, sum.Messages, sum.Files, sum.Erased = sum.Events+tally.Events, sum.Messages+tally.Messages, sum.Files+files, sum.Erased+tally.Erased
			}
		}
		preview.Rooms = append(preview.Rooms, room)
		return nil
	})
	return preview, err
}

// approvedMatter returns an export's matter with only the holds that its approval named.
func (s *Service) approvedMatter(ctx context.Context, e *export) (*matter, error) {
	matters, err := s.matters(ctx, "")
	if err != nil {
		return nil, err
	}
	m := matters[slices.IndexFunc(matters, func(m *matter) bool { return m.MatterID == e.Matter })]
	m.holds = slices.DeleteFunc(m.holds, func(h *hold) bool { return !slices.Contains(e.Holds, h.id) })
	if len(m.activeIDs()) != len(e.Holds) {
		return nil, spec.Errorf(spec.Conflict, "one of the matter's holds was released meanwhile; start another export")
	}
	return m, nil
}

// plan fixes an export's rooms, ranges and heads, and enters them in the audit log.
func (s *Service) plan(ctx context.Context, e *export, m *matter) error {
	zone, err := zoneOf(e.TimeZone)
	if err != nil {
		return err
	}
	scope := &bundle.Scope{
		Export: e.ExportID, Domain: s.Ledger.Domain().Name, Matter: m.Name, Format: e.Format,
		RequestedBy: string(e.RequestedBy.Address()), RequestedAt: e.RequestedAt, Criteria: []string{selectionText(e.Selection)},
		Zone: bundle.NewZone(zone, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), e.ExpiresAt), Partners: map[string]spec.Keyring{},
	}
	for _, h := range m.holds {
		described, err := s.describeHold(ctx, h)
		if err != nil {
			return err
		}
		scope.Criteria = append(scope.Criteria, "Hold "+h.id+": "+criteria(described))
	}
	own := s.Key.Keyring()
	keysOf := func(domain string) (keys spec.Keyring, err error) {
		if domain == scope.Domain {
			return own, nil
		}
		if keys = scope.Partners[domain]; keys == nil {
			keys, err = s.PartnerKeys(ctx, domain)
		}
		if keys = slices.DeleteFunc(keys, func(key spec.PublicKey) bool { return key.Purpose != spec.ReceiptKey }); len(keys) > 0 {
			scope.Partners[domain] = keys
		}
		return keys, err
	}
	if err := s.eachSelected(ctx, m, e.Selection, func(view *roomserver.HeldView, label spec.RoomLabel, ranges []rules.Interval) error {
		room := bundle.Room{RoomLabel: label}
		for _, seqs := range ranges {
			stretches, err := view.Stretches(ctx, seqs, keysOf)
			if err != nil {
				return err
			}
			room.Stretches = append(room.Stretches, stretches...)
		}
		room.Gaps = rules.Subtract(ranges, room.Ranges())
		scope.Rooms = append(scope.Rooms, room)
		return nil
	}); err != nil {
		return err
	}
	started, err := s.Audit.RecordAt(ctx, e.position)
	if err != nil {
		return err
	}
	text := []byte(spec.MustEncode(scope))
	_, err = s.advance(ctx, e, func(tx *ledger.Tx, current *export) *act {
		current.Plan, current.Events, current.Approval = tx.NextPosition(), scope.Events(), started.Details["approval"]
		tx.Write(`UPDATE legal_exports SET scope = $2 WHERE id = $1`, e.ExportID, text)
		return commitment(spec.ExportPlanAction, e.Matter, sha256.Sum256(text))
	})
	return err
}
