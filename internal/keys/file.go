package keys

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
)

const (
	plainType   = "PARLEY DOMAIN KEY"
	wrappedType = "PARLEY WRAPPED DOMAIN KEY"
	// These headers say which KMS unwraps a key, so that every command that has the file can ask it.
	transitHeader, tokenHeader = "Transit-Key", "Token-File"
)

// ErrStaleFile marks a key file that is older than its database.
var ErrStaleFile = errors.New("is out of date")

// file is every domain key that a domain has had, the founding one first, and perhaps its next.
type file struct {
	path string
	kms  *Transit // nil if the keys are in the clear
	keys []domainKey
}

type domainKey struct {
	secret  []byte
	wrapped []byte // by the KMS
}

func (f *file) newest() uint8 { return uint8(len(f.keys) - 1) }

// Load reads the domain key at path. If a KMS wraps it and does not answer, the error is [ErrKMS].
func Load(path string) (*Domain, error) {
	f, err := readFile(context.Background(), path, nil)
	if err != nil {
		return nil, err
	}
	return fromFile(f), nil
}

// readFile asks the KMS for the newest key, and for any other that is not among those known.
func readFile(ctx context.Context, path string, known []domainKey) (*file, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, errForeign := &file{path: path}, fmt.Errorf("%s is not a Parley domain key", path)
	var blocks []*pem.Block
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	// The decoder passes over a damaged block, which would move the others to its place.
	if len(blocks) == 0 || len(blocks) > MaxDomainKeys+1 || len(blocks) != max(bytes.Count(data, []byte("-----BEGIN")), bytes.Count(data, []byte("-----END"))) {
		return nil, errForeign
	}
	if first := blocks[0]; first.Type == wrappedType {
		if f.kms, err = NewTransit(first.Headers[transitHeader], first.Headers[tokenHeader]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for i, block := range blocks {
		key := domainKey{secret: block.Bytes}
		switch {
		case block.Type != f.blockType():
			return nil, errForeign
		case f.kms == nil:
		case i < len(blocks)-1 && i < len(known) && bytes.Equal(known[i].wrapped, block.Bytes):
			key = known[i]
		default:
			key.wrapped = block.Bytes
			if key.secret, err = f.kms.unwrap(ctx, key.wrapped); err != nil {
				return nil, err
			}
		}
		if len(key.secret) != keyBytes {
			return nil, errForeign
		}
		f.keys = append(f.keys, key)
	}
	return f, nil
}

func (f *file) blockType() string {
	if f.kms != nil {
		return wrappedType
	}
	return plainType
}

// Reread takes up the keys that were added to the file, and shows that its KMS still unwraps them.
// Only a key that is not in use yet may have changed, and a KMS is never given up for a plain file.
func (d *Domain) Reread(ctx context.Context) error {
	d.reading.Lock()
	defer d.reading.Unlock()
	old := d.file.Load()
	f, err := readFile(ctx, old.path, old.keys)
	if err != nil {
		return err
	}
	used := d.Current() + 1
	switch {
	case old.kms != nil && f.kms == nil:
		return fmt.Errorf("%s is no longer wrapped by a KMS; put the wrapped file back", f.path)
	case len(f.keys) < used || !slices.EqualFunc(old.keys[:used], f.keys[:used], func(a, b domainKey) bool { return bytes.Equal(a.secret, b.secret) }):
		return fmt.Errorf("%s no longer holds the keys that are in use; put it back", f.path)
	}
	d.file.Store(f)
	return nil
}

// InKMS reports whether a KMS wraps the domain key.
func (d *Domain) InKMS() bool { return d.file.Load().kms != nil }

// Newest returns the place of the file's last key.
func (d *Domain) Newest() int { return int(d.file.Load().newest()) }

// Save writes the key to path, and returns once it would survive a power cut.
func (d *Domain) Save(path string) error {
	return d.rewrite(context.Background(), func(f *file) error {
		f.path = path
		return nil
	})
}

// Add puts a new domain key in the file, for a rotation to use.
func (d *Domain) Add(ctx context.Context) error {
	return d.rewrite(ctx, func(f *file) error {
		if len(f.keys) > MaxDomainKeys {
			return fmt.Errorf("the domain key can be rotated %d times", MaxDomainKeys)
		}
		f.keys = append(f.keys, domainKey{secret: randomKey()})
		return nil
	})
}

// WrapWith replaces the file at path by one that only a KMS can open.
func (d *Domain) WrapWith(ctx context.Context, kms *Transit, path string) error {
	return d.rewrite(ctx, func(f *file) error {
		f.kms, f.path = kms, path
		for i := range f.keys {
			f.keys[i].wrapped = nil
		}
		return nil
	})
}

func (d *Domain) rewrite(ctx context.Context, change func(*file) error) error {
	d.reading.Lock()
	defer d.reading.Unlock()
	f := *d.file.Load()
	f.keys = slices.Clone(f.keys)
	if err := change(&f); err != nil {
		return err
	}
	text, err := f.encode(ctx)
	if err != nil {
		return err
	}
	if err := writeDurably(f.path, text); err != nil {
		return err
	}
	d.file.Store(&f)
	return nil
}

func (f *file) encode(ctx context.Context) (text []byte, err error) {
	for i := range f.keys {
		key := &f.keys[i]
		block := &pem.Block{Type: f.blockType(), Bytes: key.secret}
		if f.kms != nil {
			if key.wrapped == nil {
				if key.wrapped, err = f.kms.wrap(ctx, key.secret); err != nil {
					return nil, err
				}
			}
			if block.Bytes = key.wrapped; i == 0 {
				block.Headers = map[string]string{transitHeader: f.kms.keyURL, tokenHeader: f.kms.tokenFile}
			}
		}
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return text, nil
}

func writeDurably(path string, text []byte) error {
	if err := maybe.WriteFile(path, text, 0o600); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
