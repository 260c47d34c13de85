package legal

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"parley/internal/ledger"
	"parley/internal/store"
	"parley/legal/bundle"
	"parley/roomserver"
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

// writeDocuments gathers on this goroutine, while another writes the document before. If one cannot
// be gathered, the step ends with those that could, so that an export which waits writes nothing twice.
func writeDocuments(ctx context.Context, g *gatherer, p *packer) (written int64, err error) {
	writing, gathering := errgroup.WithContext(ctx)
	writing.SetLimit(1)
	for count := 0; g.settle() && written < eventsPerStep && count < documentsPerStep; count++ {
		var d *bundle.Document
		room := g.Room
		if d, err = g.next(gathering); err != nil {
			break
		}
		written, p.Count, p.Next = written+int64(len(d.Entries)), p.Count+1, g.cursor
		id := g.scope.DocumentID(p.Count)
		writing.Go(func() error {
			if err := p.add(bundle.EvidenceFile(id), d.Encode); err != nil {
				return err
			}
			evidence := p.Files[len(p.Files)-1].Sum
			summary, err := g.scope.Render(id, room, d, g.source(ctx), p.add)
			summary.Evidence = evidence
			p.Documents = append(p.Documents, summary)
			for _, tombstone := range d.Tombstones {
				p.Purges = append(p.Purges, tombstone.Position)
			}
			return err
		})
	}
	if writeErr := writing.Wait(); writeErr != nil || written > 0 {
		err = writeErr
	}
	return written, err
}

// finish adds the leases, seals the evidence in the audit log, and adds the proofs, the indexes and the signed manifest.
func (s *Service) finish(ctx context.Context, e *export, scope *bundle.Scope, scopeText []byte, holds []roomserver.Hold, p *packer) error {
	var documents []bundle.Summary
	relied := map[int64]bool{e.Plan: true}
	if err := s.eachStep(ctx, e.ExportID, func(done *step) error {
		documents = append(documents, done.Documents...)
		for _, position := range done.Purges {
			relied[position] = true
		}
		return nil
	}); err != nil {
		return err
	}
	leases, err := s.writeLeases(ctx, scope, holds, p)
	if err != nil {
		p.discard()
		return err
	}
	seal, err := s.advance(ctx, e, func(*ledger.Tx, *export) *act {
		return commitment(spec.ExportSealAction, e.Matter, bundle.Seal(sha256.Sum256(scopeText), documents, leases))
	})
	if err != nil {
		return err
	}
	relied[seal] = true
	sink := bundle.Sink(p.add)
	if err := cmp.Or(
		sink.Bytes(bundle.ScopeFile, scopeText),
		sink(bundle.AuditFile, func(w *bufio.Writer) error { return s.writeProofs(ctx, w, slices.Sorted(maps.Keys(relied))) }),
		scope.RenderIndexes(documents, leases, sink),
	); err != nil {
		return err
	}
	manifest, err := s.sign(ctx, e, p)
	if err != nil {
		return err
	}
	row, err := p.close()
	if err != nil {
		return err
	}
	lacks := []byte(spec.MustEncode(scope.Lacks(documents)))
	_, err = s.advance(ctx, e, func(tx *ledger.Tx, current *export) *act {
		current.State, current.Problem, current.Written = spec.ExportReady, "", current.Events
		current.Omissions, current.Manifest = scope.Omissions(documents), hex.EncodeToString(manifest[:])
		tx.Write(`UPDATE legal_exports SET lacks = $2 WHERE id = $1`, e.ExportID, lacks)
		tx.Write(`DELETE FROM legal_openings WHERE export = $1`, e.ExportID)
		tx.Write(insertStep, e.ExportID, p.number, int64(0), row)
		return s.newAct(serverAct, "legal.export.ready", e.Matter, map[string]string{"export": e.ExportID, "manifest_sha256": current.Manifest})
	})
	return err
}

func (s *Service) writeProofs(ctx context.Context, w *bufio.Writer, positions []int64) error {
	prover, err := s.Audit.NewProver(ctx)
	if err != nil {
		return err
	}
	write := func(line bundle.AuditLine) error { return cmp.Or(json.MarshalWrite(w, line), w.WriteByte('\n')) }
	err = write(bundle.AuditLine{Checkpoint: prover.Checkpoint})
	for _, position := range positions {
		record, inclusion, err := prover.Prove(position)
		if err = cmp.Or(err, write(bundle.AuditLine{Position: position, Record: string(record), Inclusion: inclusion})); err != nil {
			return err
		}
	}
	return err
}

// sign adds the list of every file's hash and the manifest of that list, and returns the manifest's hash.
func (s *Service) sign(ctx context.Context, e *export, p *packer) (spec.Hash, error) {
	sink := bundle.Sink(p.add)
	if err := sink(bundle.SumsFile, func(w *bufio.Writer) error {
		list := func(done *step) (err error) {
			for _, file := range done.Files {
				_, err = w.WriteString(bundle.SumLine(file.Name, file.Sum))
			}
			return err
		}
		return cmp.Or(s.eachStep(ctx, e.ExportID, list), list(&p.step))
	}); err != nil {
		return spec.Hash{}, err
	}
	sums := p.Files[len(p.Files)-1].Sum
	sign, succession := s.Key.SignerInUse(spec.ExportKey)
	text := spec.MustEncode(bundle.Manifest{
		Version: bundle.Version, Domain: s.Ledger.Domain().Name, Keys: s.Key.Keyring(), Succession: succession, Sums: hex.EncodeToString(sums[:]),
	})
	signature := sign(bundle.Preimage(text))
	return sha256.Sum256(text), cmp.Or(sink.Bytes(bundle.ManifestFile, text), sink.Bytes(bundle.SignatureFile, base64.StdEncoding.AppendEncode(nil, signature)))
}
