// Package repository writes the TUF repository from which supervisors update: a folder
// of static files. It writes no metadata that a client would refuse for its signatures,
// and writes the timestamp last, so the folder can be served while it changes.
package repository

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"
	"github.com/theupdateframework/go-tuf/v2/metadata"
	"golang.org/x/mod/semver"

	"parley/spec"
	"parley/supervisor/update"
)

const (
	day = 24 * time.Hour
	// timestampLife is for how long a mirror can hide a release unnoticed.
	timestampLife = 7 * day
	// life is that of the other roles, whose keys can stay offline.
	life = 365 * day
)

// Repository is a folder, and the keys that are at hand to sign it.
type Repository struct {
	Dir  string
	Keys *Keys
	Now  time.Time
}

// Publish makes a release's programs, by platform, the ones that a channel offers.
func (r Repository) Publish(channel, release string, programs map[string]string) error {
	if !semver.IsValid(release) {
		return fmt.Errorf("%q is not a release's number, such as v1.2.0", release)
	}
	root, err := r.root()
	targets, failed := latest(r, metadata.TARGETS, metadata.Targets())
	if err := errors.Join(update.CheckChannel(channel), err, failed); err != nil {
		return err
	}
	for platform, program := range programs {
		name := update.Target(channel, platform)
		if before := targets.Signed.Targets[name]; before != nil && before.Custom != nil {
			var offered update.Custom
			if err := json.Unmarshal(*before.Custom, &offered); err != nil || semver.Compare(release, offered.Release) <= 0 {
				return errors.Join(err, fmt.Errorf("%s offers %s, and no supervisor would go from that to %s; tag a newer release", channel, offered.Release, release))
			}
		}
		if targets.Signed.Targets[name], err = r.addTarget(name, program, release); err != nil {
			return err
		}
	}
	return r.signAll(root, targets)
}

func (r Repository) addTarget(name, program, release string) (*metadata.TargetFiles, error) {
	data, err := os.ReadFile(program)
	if err != nil {
		return nil, err
	}
	target, err := metadata.TargetFile().FromBytes(name, data, "sha256")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(spec.MustEncode(update.Custom{Release: release}), &target.Custom); err != nil {
		return nil, err
	}
	folder, base := filepath.Split(name)
	return target, r.write(file{filepath.Join("targets", folder, hex.EncodeToString(target.Hashes["sha256"])+"."+base), data})
}

// Rotate writes the first root or the next, which trusts exactly the public keys at hand. A majority
// of the last root's keys must sign it too. It signs the other roles anew, so it also extends them all.
func (r Repository) Rotate() error {
	last, err := latest(r, metadata.ROOT, metadata.Root())
	targets, failed := latest(r, metadata.TARGETS, metadata.Targets())
	if err := errors.Join(err, failed); err != nil {
		return err
	}
	root := metadata.Root(r.expiry(life))
	root.Signed.Version = r.version(metadata.ROOT) + 1
	if err := r.Keys.entrust(&root.Signed); err != nil {
		return err
	}
	trusting := []*signedRoot{root}
	if root.Signed.Version > 1 {
		trusting = append(trusting, last)
	}
	data, err := sign(r.Keys, metadata.ROOT, root, trusting...)
	if err != nil {
		return err
	}
	return r.signAll(root, targets, file{versioned(metadata.ROOT, root.Signed.Version), data})
}

// Renew signs a new timestamp, which needs only that role's key.
func (r Repository) Renew() error {
	root, err := r.root()
	if err != nil {
		return err
	}
	timestamp, err := r.nextTimestamp(root, r.version(metadata.SNAPSHOT))
	if err != nil {
		return err
	}
	return r.write(timestamp)
}

// signAll writes nothing, not even the files that go first, unless every role could sign.
func (r Repository) signAll(root *signedRoot, targets *metadata.Metadata[metadata.TargetsType], first ...file) error {
	targets.Signed.Version, targets.Signed.Expires = r.version(metadata.TARGETS)+1, r.expiry(life)
	snapshot := metadata.Snapshot(r.expiry(life))
	snapshot.Signed.Version = r.version(metadata.SNAPSHOT) + 1
	snapshot.Signed.Meta["targets.json"] = metadata.MetaFile(targets.Signed.Version)

	signedTargets, targetsErr := sign(r.Keys, metadata.TARGETS, targets, root)
	signedSnapshot, snapshotErr := sign(r.Keys, metadata.SNAPSHOT, snapshot, root)
	timestamp, timestampErr := r.nextTimestamp(root, snapshot.Signed.Version)
	if err := errors.Join(targetsErr, snapshotErr, timestampErr); err != nil {
		return err
	}
	return r.write(append(first,
		file{versioned(metadata.TARGETS, targets.Signed.Version), signedTargets},
		file{versioned(metadata.SNAPSHOT, snapshot.Signed.Version), signedSnapshot}, timestamp)...)
}

func (r Repository) nextTimestamp(root *signedRoot, snapshotVersion int64) (next file, err error) {
	next.name = "timestamp.json"
	timestamp := metadata.Timestamp()
	if snapshotVersion > 1 || r.has(next.name) {
		if _, err := timestamp.FromFile(filepath.Join(r.Dir, next.name)); err != nil {
			return next, err
		}
		timestamp.Signed.Version++
	}
	timestamp.Signed.Expires = r.expiry(timestampLife)
	timestamp.Signed.Meta["snapshot.json"] = metadata.MetaFile(snapshotVersion)
	next.data, err = sign(r.Keys, metadata.TIMESTAMP, timestamp, root)
	return next, err
}

func (r Repository) expiry(life time.Duration) time.Time {
	return r.Now.Add(life).UTC().Truncate(time.Second)
}

func (r Repository) root() (*signedRoot, error) {
	if r.version(metadata.ROOT) == 0 {
		return nil, fmt.Errorf("%s has no root; put the published repository there, or start a new one with 'release root'", r.Dir)
	}
	return latest(r, metadata.ROOT, metadata.Root())
}

func versioned(role string, version int64) string { return fmt.Sprintf("%d.%s.json", version, role) }

func (r Repository) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.Dir, name))
	return err == nil
}

// version returns a role's newest, or 0.
func (r Repository) version(role string) (version int64) {
	for r.has(versioned(role, version+1)) {
		version++
	}
	return version
}

// latest returns a role's newest metadata, or else empty.
func latest[T metadata.Roles](r Repository, role string, empty *metadata.Metadata[T]) (*metadata.Metadata[T], error) {
	if version := r.version(role); version > 0 {
		return empty.FromFile(filepath.Join(r.Dir, versioned(role, version)))
	}
	return empty, nil
}

type file struct {
	name string
	data []byte
}

//nolint:gosec // A web server is to read these.
func (r Repository) write(files ...file) error {
	for _, f := range files {
		path := filepath.Join(r.Dir, f.name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), maybe.WriteFile(path, f.data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
