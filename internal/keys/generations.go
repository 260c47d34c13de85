package keys

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"math"
	"sync"
	"time"

	"parley/internal/store"
	"parley/spec"
)

// Schema creates the table of rotations. It holds no secret.
var Schema = store.Migration{Name: "keys/1", SQL: `
CREATE TABLE key_rotations (
    kind TEXT NOT NULL,
    generation INTEGER NOT NULL,
    domain_key INTEGER NOT NULL, -- the place in the key file of what it derives from
    key_check BLOB NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (kind, generation)
);`}

// Limits of rotation.
const (
	MaxDomainKeys  = math.MaxUint8 // a ciphertext names its domain key in one byte
	MaxGenerations = 1000          // verifiers keep each
	versionBytes   = 3
)

// version says how a key is derived. The zero value is the founding one.
type version struct {
	domainKey  uint8
	generation uint16
}

func (v version) append(to []byte) []byte {
	return binary.BigEndian.AppendUint16(append(to, v.domainKey), v.generation)
}

func versionOf(data []byte) version { return version{data[0], binary.BigEndian.Uint16(data[1:])} }

// errMissing is the outcome of a read on a replica whose file is behind.
var errMissing = spec.Errorf(spec.KeyHold, "this server does not have the newest domain key yet")

func (d *Domain) derive(v version, label string) ([]byte, error) {
	keys := d.file.Load().keys
	if int(v.domainKey) >= len(keys) {
		return nil, errMissing
	}
	return expand(keys[v.domainKey].secret, fmt.Sprintf("%s\n%d", label, v.generation)), nil
}

// Rotation is one row of the history of a domain's keys.
type Rotation struct {
	Kind       spec.KeyKind
	Generation int64
	DomainKey  int
	Check      []byte
	TimeMS     int64
}

// Rotations returns the history, each kind's in order.
func Rotations(ctx context.Context, db *store.DB) ([]Rotation, error) {
	return store.List(ctx, db, func(row store.Row) (r Rotation, err error) {
		var domainKey int64
		err = row.Scan(&r.Kind, &r.Generation, &domainKey, &r.Check, &r.TimeMS)
		r.DomainKey = int(domainKey)
		return r, err
	}, `SELECT kind, generation, domain_key, key_check, time FROM key_rotations ORDER BY kind, generation`)
}

// CheckOf returns what shows that a file has the right domain key in some place, or nil if it has none there.
func (d *Domain) CheckOf(domainKey int) []byte {
	if keys := d.file.Load().keys; domainKey < len(keys) {
		return expand(keys[domainKey].secret, secretLabel(Check))
	}
	return nil
}

// schedule is what is in use. It never changes; a new one takes its place.
type schedule struct {
	rotations []Rotation
	versions  map[spec.KeyKind]version
	signers   map[spec.KeyPurpose]spec.Signer
	// succession costs a signature for each rotation, so it waits until it is asked for.
	succession func() spec.Succession
	// oldestToken is the first generation of which a token may still be unexpired.
	oldestToken uint16
}

// Follow puts to use the generations that db names. It reads the file again if one needs a domain key that is new.
func (d *Domain) Follow(ctx context.Context, db *store.DB, now time.Time) error {
	d.following.Lock()
	defer d.following.Unlock()
	rotations, err := Rotations(ctx, db)
	if err != nil {
		return err
	}
	next := &schedule{rotations: rotations, versions: map[spec.KeyKind]version{}, signers: map[spec.KeyPurpose]spec.Signer{}}
	for _, r := range rotations {
		if err := d.require(ctx, r); err != nil {
			return err
		}
		v := version{uint8(r.DomainKey), uint16(r.Generation)}
		next.versions[r.Kind] = v
		if r.Kind == spec.TokenKeyKind && now.Sub(spec.TimeOf(r.TimeMS)) > spec.RefreshTokenLifetime {
			next.oldestToken = v.generation
		}
	}
	for _, purpose := range signingPurposes {
		if v, rotated := next.versions[spec.KeyKind(purpose)]; rotated {
			next.signers[purpose] = spec.Endorse(d.founding(purpose), purpose, v.generation, d.signingKey(purpose, v))
		}
	}
	next.succession = sync.OnceValue(func() spec.Succession { return d.successionOf(rotations) })
	d.inUse.Store(next)
	return nil
}

func (d *Domain) signingKey(purpose spec.KeyPurpose, v version) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(must(d.derive(v, signerLabel(string(purpose)))))
}

func (d *Domain) successionOf(rotations []Rotation) (succession spec.Succession) {
	for _, purpose := range signingPurposes {
		last := d.founding(purpose)
		for _, r := range rotations {
			if r.Kind != spec.KeyKind(purpose) {
				continue
			}
			key := d.signingKey(purpose, version{uint8(r.DomainKey), uint16(r.Generation)})
			next := spec.Successor{PublicKey: spec.PublicKey{Purpose: purpose, Key: key.Public().(ed25519.PublicKey)}, Generation: int(r.Generation), SinceMS: r.TimeMS}
			next.Signature = ed25519.Sign(last, next.Preimage())
			succession, last = append(succession, next), key
		}
	}
	return succession
}

// Succession returns the signing keys that have followed the founding ones. The caller must not change it.
func (d *Domain) Succession() spec.Succession { return d.inUse.Load().succession() }

// SignerInUse returns the present signer of a purpose, and the succession that leads to it.
func (d *Domain) SignerInUse(purpose spec.KeyPurpose) (spec.Signer, spec.Succession) {
	now := d.inUse.Load()
	if sign := now.signers[purpose]; sign != nil {
		return sign, now.succession().Of(purpose)
	}
	return spec.SignerOf(d.founding(purpose)), nil
}

func (d *Domain) require(ctx context.Context, r Rotation) error {
	if bytes.Equal(d.CheckOf(r.DomainKey), r.Check) {
		return nil
	}
	if err := d.Reread(ctx); err != nil || bytes.Equal(d.CheckOf(r.DomainKey), r.Check) {
		return err
	}
	return fmt.Errorf("%s %w: it lacks the domain key of %s; copy the file from the server that has it",
		d.file.Load().path, ErrStaleFile, spec.TimeOf(r.TimeMS).Format(time.RFC3339))
}

// Current returns the place in the file of the domain key that is in use.
func (d *Domain) Current() int { return int(d.inUse.Load().versions[spec.DomainKeyKind].domainKey) }

// DomainKeyOf returns the domain key from which one generation of a kind derives.
func (d *Domain) DomainKeyOf(kind spec.KeyKind, generation int64) (domainKey int) {
	for _, r := range d.inUse.Load().rotations {
		if r.Kind == kind && r.Generation <= generation {
			domainKey = r.DomainKey
		}
	}
	return domainKey
}

// Previous returns the domain key that was in use before the present one, and until when. The time is zero if there was none.
func (d *Domain) Previous() (domainKey int, until time.Time) {
	present := 0
	for _, r := range d.inUse.Load().rotations {
		if r.Kind == spec.DomainKeyKind {
			domainKey, present, until = present, r.DomainKey, spec.TimeOf(r.TimeMS)
		}
	}
	return domainKey, until
}
