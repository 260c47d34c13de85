package legal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"parley/internal/store"
	"parley/legal/bundle"
	"parley/spec"
)

// A step ends with the document that reaches one of these. A crash loses at most one step.
const (
	eventsPerStep    = 30_000
	documentsPerStep = 2000
)

// Export is a background step that takes each running export one step further, and erases those that are over.
func (s *Service) Export(ctx context.Context) (more bool, err error) {
	open, err := s.exports(ctx, `NOT swept`)
	for _, e := range open {
		switch {
		case e.State == spec.ExportFailed || e.State == spec.ExportRemoved:
			err = errors.Join(err, s.sweep(ctx, e))
		case s.Ledger.Now().After(e.ExpiresAt):
			err = errors.Join(err, s.end(ctx, e, spec.ExportRemoved, "it reached the end of its lifetime"))
		case e.State == spec.ExportRunning:
			stepErr := s.step(ctx, e)
			more, err = more || stepErr == nil, errors.Join(err, s.noteOutcome(ctx, e, stepErr))
		}
	}
	return more, err
}

// noteOutcome fails an export that can never finish, and otherwise says what it waits for.
func (s *Service) noteOutcome(ctx context.Context, e *export, outcome error) error {
	var waiting string
	switch {
	case ctx.Err() != nil || errors.Is(outcome, errOvertaken):
		return nil //nolint:nilerr // The next step starts from what is stored.
	case lasting(outcome):
		return s.end(ctx, e, spec.ExportFailed, outcome.Error())
	case spec.CodeOf(outcome) != "":
		waiting = outcome.Error()
	case outcome != nil:
		if waiting = "the server's storage is failing; its log has the cause"; e.Problem != waiting {
			slog.Error("an export is failing, and will keep trying", "error", outcome)
		}
	}
	if waiting == e.Problem {
		return nil
	}
	return s.db.Save(ctx, store.Exec(`UPDATE legal_exports SET waiting = $2 WHERE id = $1`, e.ExportID, waiting))
}

func (s *Service) step(ctx context.Context, e *export) error {
	m, err := s.approvedMatter(ctx, e)
	if err = cmp.Or(err, s.Admit(ctx)); err != nil {
		return err
	}
	if e.Plan == 0 {
		return s.plan(ctx, e, m)
	}
	scope, scopeText, err := s.scopeOf(ctx, e.ExportID)
	if err != nil {
		return err
	}
	if err := s.awaitArchives(ctx, e, scope); err != nil {
		return err
	}
	p, err := s.newPacker(ctx, e.ExportID)
	if err != nil {
		return err
	}
	g := &gatherer{Service: s, cursor: p.Next, export: e, scope: scope, holds: activeOf(m.holds), people: map[spec.PersonID]bundle.Person{}}
	if !g.settle() {
		return s.finish(ctx, e, scope, scopeText, narrow(activeOf(m.holds), e.Period), p)
	}
	if p.Count >= spec.MaxExportDocuments {
		return spec.Errorf(spec.TooLarge, "the export has more than %d documents; export shorter periods", spec.MaxExportDocuments)
	}
	written, err := writeDocuments(ctx, g, p)
	if err != nil {
		p.discard()
		return err
	}
	row, err := p.close()
	if err == nil {
		err = s.db.Commit(ctx, store.Exec(insertStep, e.ExportID, p.number, written, row))
	}
	if errors.Is(err, store.ErrRejected) {
		return errOvertaken
	}
	return err
}

// writeDocuments keeps to one goroutine, so that a core is left for sends. If a document cannot be
// gathered, the step ends with those that could, so that an export which waits writes nothing twice.
func writeDocuments(ctx context.Context, g *gatherer, p *packer) (written int64, err error) {
	for count := 0; g.settle() && written < eventsPerStep && count < documentsPerStep; count++ {
		room := g.Room
		d, err := g.next(ctx)
		if err != nil && written == 0 {
			return 0, err
		} else if err != nil {
			break
		}
		p.courtesy.Rest(ctx)
		written, p.Count, p.Next = written+int64(len(d.Entries)), p.Count+1, g.cursor
		id := g.scope.DocumentID(p.Count)
		if err := p.add(bundle.EvidenceFile(id), d.Encode); err != nil {
			return 0, err
		}
		evidence := p.Files[len(p.Files)-1].Sum
		summary, err := g.scope.Render(id, room, d, g.source(ctx), p.add)
		if err != nil {
			return 0, err
		}
		summary.Evidence = evidence
		p.Documents = append(p.Documents, summary)
		for _, tombstone := range d.Tombstones {
			p.Purges = append(p.Purges, tombstone.Position)
		}
	}
	return written, nil //nolint:nilerr // The next step meets that error again.
}
