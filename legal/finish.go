package legal

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"parley/internal/ledger"
	"parley/legal/bundle"
	"parley/roomserver"
	"parley/spec"
)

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
