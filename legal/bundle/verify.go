package bundle

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"parley/spec"
)

// Result describes an export that has been verified.
type Result struct {
	Export      string `json:"export_id"`
	Domain      string `json:"domain"`
	Fingerprint string `json:"fingerprint"`
	// PinRetired means that the domain has rotated its export key since the fingerprint that was given.
	PinRetired bool              `json:"pin_retired,omitzero"`
	Partners   map[string]string `json:"partner_receipt_keys,omitempty"`
	Manifest   string            `json:"manifest_sha256"`
	Matter     string            `json:"matter"`
	Format     spec.ExportFormat `json:"format"`
	SealedAt   time.Time         `json:"sealed_at"`
	Checkpoint int64             `json:"checkpoint_size"`
	Rooms      int               `json:"rooms"`
	Documents  int               `json:"documents"`
	Events     int64             `json:"events"`
	Files      int               `json:"files"`
	LeaseCalls int               `json:"lease_calls"`
	Omissions  int64             `json:"omissions"`
	// Opened counts encrypted events whose text rests on the word of the domain's
	// enclave or archive member, since only the ciphertext is in the room's chain.
	Opened int64 `json:"opened"`
	// Vouched counts events whose head the domain signed for its own copy, since it
	// does not have the keys of the earlier owner that sequenced them.
	Vouched int64 `json:"vouched"`
}

type verifier struct {
	*archive
	Result
	manifest Manifest
	scope    Scope
	log      *auditLog
}

// Verify checks an export, and names the first thing that fails. A pin that is
// not empty is the fingerprint that the domain's keys must have.
func Verify(ctx context.Context, zipFile io.ReaderAt, size int64, pin string) (result Result, err error) {
	v := &verifier{}
	if v.archive, err = openArchive(zipFile, size); err != nil {
		return result, err
	}
	if err := v.checkManifest(pin); err != nil {
		return result, err
	}
	if v.log, err = readAuditLog(v.archive, &v.manifest); err != nil {
		return result, err
	}
	scope, err := v.checkScope()
	if err != nil {
		return result, err
	}
	documents, err := v.checkDocuments(ctx)
	if err != nil {
		return result, err
	}
	leases, err := v.checkLeases()
	if err != nil {
		return result, err
	}
	if v.log.seal.digest != Seal(scope, documents, leases) {
		return result, errors.New("the evidence is not what the audit log recorded when the export was made: a label, an exclusion or an opened text has changed")
	}
	if err := v.scope.RenderIndexes(documents, leases, v.compare); err != nil || v.mismatch != nil {
		return result, cmp.Or(v.mismatch, err)
	}
	v.Export, v.Matter, v.Format, v.SealedAt, v.Checkpoint = v.scope.Export, v.scope.Matter, v.scope.Format, spec.TimeOf(v.log.seal.timeMS), v.log.tree.N
	v.Rooms, v.Documents, v.Events, v.Omissions = len(v.scope.Rooms), len(documents), v.scope.Events(), v.scope.Omissions(documents)
	return v.Result, v.checkAllUsed()
}

func (v *verifier) checkManifest(pin string) error {
	text, sum, err := v.read(ManifestFile, maxManifestBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &v.manifest); err != nil {
		return fmt.Errorf("%s: %w", ManifestFile, err)
	}
	if v.manifest.Version != Version {
		return fmt.Errorf("the export has version %d, and this program knows %d", v.manifest.Version, Version)
	}
	encoded, _, err := v.read(SignatureFile, maxManifestBytes)
	if err != nil {
		return err
	}
	signature, err := base64.StdEncoding.Strict().DecodeString(string(encoded))
	if err != nil || !v.manifest.Keys.Verify(spec.ExportKey, Preimage(text), signature) {
		return fmt.Errorf("%s is not signed with the domain's export key", ManifestFile)
	}
	succession, err := spec.Succession{}.Extend(v.manifest.Keys, v.manifest.Succession)
	if err == nil {
		err = succession.Newest(spec.ExportKey, signature)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", ManifestFile, err)
	}
	v.Domain, v.Fingerprint, v.Manifest = v.manifest.Domain, succession.Fingerprint(v.manifest.Keys), hex.EncodeToString(sum[:])
	if pin != "" {
		if err := v.checkPin(pin, succession.Fingerprints(v.manifest.Keys)); err != nil {
			return err
		}
	}
	return v.readSums(v.manifest.Sums)
}

// checkPin takes an earlier fingerprint, from whose key the signer's follows, and never a later one.
func (v *verifier) checkPin(pin string, fingerprints []string) error {
	bare := strings.NewReplacer(" ", "", ":", "", "-", "").Replace
	pin = strings.ToLower(bare(strings.TrimSpace(pin)))
	switch i := slices.IndexFunc(fingerprints, func(known string) bool { return bare(known) == pin }); {
	case i >= 0:
		v.PinRetired = i < len(fingerprints)-1
		return nil
	case len(pin) == 2*len(fingerprints[0]) && strings.HasPrefix(pin, fingerprints[0]):
		return fmt.Errorf("it is not signed by the export key that your fingerprint names, or by a later one. It was made before the domain rotated that key, or by someone who has the old one. "+
			"If you know that it is older than the rotation, check it with the fingerprint of that time; its own is %s", v.Fingerprint)
	}
	return fmt.Errorf("the export's keys have the fingerprint %s, and not the one that you gave", v.Fingerprint)
}

func (v *verifier) checkScope() (spec.Hash, error) {
	text, sum, err := v.read(ScopeFile, maxListBytes)
	if err != nil {
		return sum, err
	}
	if v.log.plan.digest != sum {
		return sum, fmt.Errorf("%s is not the list of rooms and ranges that the audit log recorded", ScopeFile)
	}
	if err := json.Unmarshal(text, &v.scope); err != nil {
		return sum, fmt.Errorf("%s: %w", ScopeFile, err)
	}
	v.Partners = map[string]string{}
	for domain, keys := range v.scope.Partners {
		for _, key := range keys {
			v.Partners[domain] = strings.TrimSpace(v.Partners[domain] + " " + base64.StdEncoding.EncodeToString(key.Key))
		}
	}
	return sum, nil
}

// checkDocuments follows the chains on this goroutine, while another renders the document before.
func (v *verifier) checkDocuments(ctx context.Context) (summaries []Summary, err error) {
	rendering, ctx := errgroup.WithContext(ctx)
	rendering.SetLimit(1)
	chain := &chainCheck{scope: &v.scope, keys: v.manifest.Keys, log: v.log}
	for number := 1; err == nil && ctx.Err() == nil; number++ {
		id := v.scope.DocumentID(number)
		if v.files[EvidenceFile(id)] == nil {
			err = chain.end()
			break
		}
		var d *Document
		var room int
		var evidence spec.Hash
		evidence, err = v.stream(EvidenceFile(id), maxEvidenceBytes, func(r io.Reader) (err error) {
			if d, err = decodeDocument(r); err == nil {
				room, err = chain.follow(d)
			}
			return err
		})
		if err == nil {
			rendering.Go(func() error {
				summary, err := v.scope.Render(id, room, d, v.openFile, v.compare)
				summary.Evidence, v.Files = evidence, v.Files+len(summary.Files)
				summaries = append(summaries, summary)
				return err
			})
		}
	}
	v.Opened, v.Vouched = chain.opened, chain.vouched
	if err == nil {
		err = context.Cause(ctx)
	}
	if renderErr := rendering.Wait(); err == nil {
		err = renderErr
	}
	return summaries, err
}

// openFile gives the bytes that an event's signature covers.
func (v *verifier) openFile(file *Attachment) (io.ReadCloser, error) {
	if uploaded := v.files[file.uploadedPath()]; uploaded != nil {
		return uploaded.Open()
	}
	return nil, fmt.Errorf("%s is missing", file.uploadedPath())
}
