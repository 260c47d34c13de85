package legal

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"parley/internal/fair"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/legal/bundle"
	"parley/spec"
)

// An export waits in the object store as the bodies of its zip's files, end to end,
// compressed and then encrypted in parts. The zip's headers are made as it is downloaded.

const (
	partBytes  = 4 << 20
	insertStep = `INSERT INTO legal_export_steps VALUES ($1, $2, $3, $4)`
	// These are about the most work that one part takes.
	usualPacking, usualSending = 200 * time.Millisecond, 15 * time.Millisecond
)

// step is what one step of an export wrote. Its row is encrypted, since it has files' names.
type step struct {
	Parts     []part           `json:"parts"`
	Files     []packed         `json:"files"`
	Documents []bundle.Summary `json:"documents"`
	Purges    []int64          `json:"purges"`
	// Next and Count are where the next step starts, and how many documents come before.
	Next  cursor `json:"next"`
	Count int    `json:"count"`
}

type part struct {
	Name string `json:"name"`
	Size int    `json:"size"`
}

type packed struct {
	Name   string    `json:"name"`
	Method uint16    `json:"method"`
	CRC    uint32    `json:"crc"`
	Size   int64     `json:"size"`
	Packed int64     `json:"packed"`
	Sum    spec.Hash `json:"sum"`
}

// cipherFor binds a ciphertext to its place, so that no two can be swapped.
func (s *Service) cipherFor(place ...any) *keys.Opaque {
	return s.Key.Opaque(exportParts, fmt.Sprintln(place...))
}

func (s *Service) countSteps(ctx context.Context, export string) (int64, error) {
	return store.One(ctx, s.db, store.Value[int64], `SELECT count(*) FROM legal_export_steps WHERE export = $1`, export)
}

func (s *Service) loadStep(ctx context.Context, export string, number int64) (loaded *step, err error) {
	sealed, err := store.One(ctx, s.db, store.Value[[]byte], `SELECT step FROM legal_export_steps WHERE export = $1 AND number = $2`, export, number)
	if err != nil {
		return nil, err
	}
	if s.cipherFor(export, number).OpenJSON(sealed, &loaded) != nil {
		return nil, errAltered
	}
	return loaded, nil
}

var errAltered = spec.Errorf(spec.Conflict, "the server's copy of the export was altered or lost; start another")

func (s *Service) eachStep(ctx context.Context, export string, visit func(*step) error) error {
	count, err := s.countSteps(ctx, export)
	for number := int64(0); err == nil && number < count; number++ {
		var done *step
		if done, err = s.loadStep(ctx, export, number); err == nil {
			err = visit(done)
		}
	}
	return err
}

// packer writes one step.
type packer struct {
	step
	ctx      context.Context
	service  *Service
	courtesy *ledger.Courtesy
	export   string
	number   int64

	pending  []byte
	total    int64
	buffer   *bufio.Writer
	deflater *flate.Writer
}

func (s *Service) newPacker(ctx context.Context, export string) (p *packer, err error) {
	p = &packer{ctx: ctx, service: s, courtesy: s.Ledger.Courtesy(usualPacking), export: export, buffer: bufio.NewWriterSize(nil, 64<<10)}
	p.pending = make([]byte, 0, partBytes+p.buffer.Size())
	if p.number, err = s.countSteps(ctx, export); err == nil && p.number > 0 {
		last, err := s.loadStep(ctx, export, p.number-1)
		if err != nil {
			return nil, err
		}
		p.Next, p.Count = last.Next, last.Count
	}
	p.deflater, _ = flate.NewWriter(nil, flate.BestSpeed) // Fails only for an unknown level.
	return p, err
}

// add is a [bundle.Sink].
func (p *packer) add(name string, write func(*bufio.Writer) error) error {
	file, body, start := packed{Name: name, Method: zip.Store}, io.Writer(p), p.total
	if !strings.HasPrefix(name, "files/") { // Most of those are compressed already.
		p.deflater.Reset(p)
		file.Method, body = zip.Deflate, p.deflater
	}
	sum, crc, size := sha256.New(), crc32.NewIEEE(), new(bundle.ByteCount)
	p.buffer.Reset(io.MultiWriter(body, sum, crc, size))
	err := cmp.Or(write(p.buffer), p.buffer.Flush())
	if err == nil && file.Method == zip.Deflate {
		err = p.deflater.Close()
	}
	file.CRC, file.Size, file.Packed, file.Sum = crc.Sum32(), int64(*size), p.total-start, spec.Hash(sum.Sum(nil))
	p.Files = append(p.Files, file)
	return err
}

func (p *packer) Write(data []byte) (int, error) {
	if p.pending, p.total = append(p.pending, data...), p.total+int64(len(data)); len(p.pending) < partBytes {
		return len(data), nil
	}
	return len(data), p.store()
}

// A part's name ends with its export's ID, by which even one that a crash left unrecorded is found.
func (p *packer) store() error {
	name := spec.RandomName() + p.export
	defer p.courtesy.Rest(p.ctx)
	sealed := p.service.cipherFor(name).Seal(p.pending)
	p.Parts, p.pending = append(p.Parts, part{name, len(sealed)}), p.pending[:0]
	return p.service.Objects.Put(p.ctx, name, sealed)
}

// close stores what is pending, and returns the step's row.
func (p *packer) close() (row []byte, err error) {
	err = p.store()
	return p.service.cipherFor(p.export, p.number).SealJSON(&p.step), err
}

// discard deletes the parts of a step that will be tried again. The sweep finds any that stay.
func (p *packer) discard() {
	for _, stored := range p.Parts {
		_ = p.service.Objects.Delete(p.ctx, stored.Name)
	}
}

// partReader reads a step's parts as one stream.
type partReader struct {
	ctx      context.Context
	service  *Service
	courtesy *ledger.Courtesy
	parts    []part
	plain    []byte
	sealed   []byte // of the last part
}

func (r *partReader) Read(into []byte) (int, error) {
	for len(r.plain) == 0 {
		if len(r.parts) == 0 {
			return 0, io.EOF
		}
		r.courtesy.Rest(r.ctx)
		var ok bool
		next := r.parts[0]
		r.sealed = slices.Grow(r.sealed[:0], next.Size)[:next.Size]
		if err := r.service.Objects.Get(r.ctx, next.Name, r.sealed); err != nil {
			return 0, err
		}
		if r.plain, ok = r.service.cipherFor(next.Name).Open(r.sealed); !ok {
			return 0, errAltered
		}
		r.parts = r.parts[1:]
	}
	n := copy(into, r.plain)
	r.plain = r.plain[n:]
	return n, nil
}

func (s *Service) writeZip(ctx context.Context, w io.Writer, e *export) error {
	defer fair.SpareProcessor()()
	buffered := bufio.NewWriterSize(w, 256<<10)
	archive, courtesy := zip.NewWriter(buffered), s.Ledger.Courtesy(usualSending)
	if err := s.eachStep(ctx, e.ExportID, func(done *step) error {
		bodies := &partReader{ctx: ctx, service: s, courtesy: courtesy, parts: done.Parts}
		for _, file := range done.Files {
			header := &zip.FileHeader{
				Name: file.Name, Method: file.Method, CRC32: file.CRC, CompressedSize64: uint64(file.Packed), UncompressedSize64: uint64(file.Size), ReaderVersion: 20,
			}
			header.SetModTime(e.RequestedAt) //nolint:staticcheck // CreateRaw does not read Modified.
			body, err := archive.CreateRaw(header)
			if err == nil {
				_, err = io.CopyN(body, bodies, file.Packed)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	return cmp.Or(archive.Close(), buffered.Flush())
}

// sweep erases all that the server keeps of an export but its scope.
func (s *Service) sweep(ctx context.Context, e *export) error {
	err := s.Objects.Each(ctx, func(name string, _ time.Time) error {
		if !strings.HasSuffix(name, e.ExportID) {
			return nil
		}
		return s.Objects.Delete(ctx, name)
	})
	return errors.Join(err, s.db.Commit(ctx,
		store.Exec(`DELETE FROM legal_export_steps WHERE export = $1`, e.ExportID),
		store.Exec(`DELETE FROM legal_openings WHERE export = $1`, e.ExportID),
		store.Exec(`DELETE FROM legal_archives_heard WHERE export = $1`, e.ExportID),
		store.Exec(`UPDATE legal_exports SET swept = $2 WHERE id = $1`, e.ExportID, err == nil)))
}
