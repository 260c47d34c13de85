// Package update keeps a supervisor's program current from a TUF repository that
// its owner has chosen. Until they have, it contacts nothing.
//
// Whatever goes wrong, the program stays as it is and the state is [Degraded].
package update

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"

	"parley/spec"
)

// DefaultChannel is the one that releases are published to, and followed on.
const DefaultChannel = "stable"

const (
	statusFile = "status.json"
	// rootFile is the newest root that has been verified. The TUF client replaces it at each rotation.
	rootFile = "root.json"
)

// State is how the last check went.
type State string

// The states.
const (
	Unchecked State = "unchecked"
	Current   State = "current"
	Degraded  State = "update_degraded"
)

// Status is the repository that a profile follows, and what it last said.
type Status struct {
	Repository string    `json:"repository"`
	Channel    string    `json:"channel"`
	State      State     `json:"state"`
	Cause      string    `json:"cause,omitzero"`
	CheckedAt  time.Time `json:"checked_at,omitzero"`
	// Release is what the channel offered when it was last verified, and TrustedUntil is when that word expires.
	Release      string    `json:"release,omitzero"`
	TrustedUntil time.Time `json:"trusted_until,omitzero"`
}

// Custom is what a target's metadata says beside its hash.
type Custom struct {
	Release string `json:"release"`
}

// Target names a channel's program for a platform, such as linux_amd64.
func Target(channel, platform string) string { return channel + "/" + platform + "/parley" }

var channelShape = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// CheckChannel refuses a name that could not be part of a URL.
func CheckChannel(name string) error {
	if !channelShape.MatchString(name) {
		return fmt.Errorf("%q is not a channel's name, which is up to 32 small letters, digits and dashes", name)
	}
	return nil
}

// ErrOff means that a profile follows no repository.
var ErrOff = errors.New("updates are off; 'parley supervisor update trust URL --root FILE' turns them on")

// Folder holds a profile's status and its verified metadata.
type Folder string

// Of returns a profile's folder, which exists only while updates are on.
func Of(profile string) Folder { return Folder(filepath.Join(profile, "updates")) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Trust starts afresh from a root that the owner has obtained by other means than the repository.
func (f Folder) Trust(repository, channel string, root []byte) error {
	address, err := url.Parse(repository)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Host == "" || address.User != nil || address.RawQuery+address.Fragment != "" {
		return errors.New("the repository must be a URL such as https://downloads.example.com/parley, with no password or query")
	}
	if err := CheckChannel(channel); err != nil {
		return err
	}
	if err := guarded(func() error { _, err := trustedmetadata.New(root); return err }); err != nil {
		return fmt.Errorf("the root is not a signed root.json of a TUF repository: %w", err)
	}
	if err := errors.Join(f.Forget(), os.MkdirAll(string(f), 0o700), maybe.WriteFile(f.path(rootFile), root, 0o600)); err != nil {
		return err
	}
	return f.save(Status{Repository: repository, Channel: channel, State: Unchecked})
}

// Forget turns updates off.
func (f Folder) Forget() error { return os.RemoveAll(string(f)) }

// Status contacts nothing. Metadata that has expired since the last check makes it [Degraded] too.
func (f Folder) Status(now time.Time) (status Status, err error) {
	data, err := os.ReadFile(f.path(statusFile))
	if errors.Is(err, fs.ErrNotExist) {
		return status, ErrOff
	} else if err == nil {
		err = json.Unmarshal(data, &status)
	}
	if err != nil {
		err = fmt.Errorf("cannot read %s; trust the repository again: %w", f.path(statusFile), err)
		return Status{State: Degraded, Cause: err.Error()}, err
	}
	if status.State == Current && now.After(status.TrustedUntil) {
		status.State, status.Cause = Degraded, "the metadata has expired since the last check"
	}
	return status, nil
}

func (f Folder) save(status Status) error {
	return maybe.WriteFile(f.path(statusFile), spec.MustEncode(status), 0o600)
}

// guarded runs the TUF client, which panics on metadata that has null for a role or a key.
func guarded(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the metadata is malformed: %v", cause)
		}
	}()
	return run()
}
