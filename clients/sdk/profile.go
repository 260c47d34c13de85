package sdk

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"

	"parley/spec"
)

// ProfileFile is the file in a profile folder that holds the harness's key and tokens.
const ProfileFile = "profile.json"

const (
	lockFile = "profile.lock"
	lockWait = 2 * requestTimeout
)

// ErrNoProfile is the error for a folder that holds no harness.
var ErrNoProfile = errors.New("not signed in")

type profile struct {
	Identity
	Succession spec.Succession `json:"succession,omitempty"`
	PrivateKey []byte          `json:"private_key"`
	Tokens     tokens          `json:"tokens"`
}

// Open returns a client of the harness in a profile folder. Several processes
// can use one folder at once.
func Open(dir string, options Options) (*Client, error) {
	saved, err := readProfile(dir, options.Sealer)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), saved.PrivateKey)
	if err != nil {
		return nil, damaged(dir, err)
	}
	h, err := newHarness(saved.URL, key)
	if err != nil {
		return nil, damaged(dir, err)
	}
	saved.URL = h.identity.URL
	h.identity, h.dir, h.sealer = saved.Identity, dir, options.Sealer
	h.tokens.Store(&saved.Tokens)
	h.successors.Store(&saved.Succession)
	return newClient(h, options), nil
}

// Save writes the harness to a profile folder, in place of any that is there,
// and from then on keeps its tokens there.
func (c *Client) Save(dir string) error {
	c.refreshing <- struct{}{}
	defer func() { <-c.refreshing }()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	unlock, err := lockProfile(context.Background(), dir)
	if err != nil {
		return err
	}
	defer unlock()
	if c.options.Sealer != nil {
		c.sealer = c.options.Sealer
	}
	if err := c.writeProfile(dir, c.tokens.Load()); err != nil {
		return err
	}
	c.dir = dir
	return nil
}

func readProfile(dir string, sealer Sealer) (*profile, error) {
	data, err := os.ReadFile(filepath.Join(dir, ProfileFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: there is no profile in %s", ErrNoProfile, dir)
	} else if err != nil {
		return nil, err
	}
	if sealer != nil {
		if data, err = sealer.Unseal(data); err != nil {
			return nil, damaged(dir, err)
		}
	}
	var saved profile
	if json.Unmarshal(data, &saved) != nil { // The error could quote a secret.
		return nil, damaged(dir, errors.New("it is not the JSON of a profile"))
	}
	return &saved, nil
}

func damaged(dir string, cause error) error {
	return fmt.Errorf("%w: %s is damaged: %w", ErrNoProfile, filepath.Join(dir, ProfileFile), cause)
}

func (h *harness) writeProfile(dir string, held *tokens) error {
	key, err := h.signer.key.Bytes()
	if err != nil {
		return err
	}
	data := spec.MustEncode(profile{h.identity, h.succession(), key, *held})
	if h.sealer != nil {
		data = h.sealer.Seal(data)
	}
	return maybe.WriteFile(filepath.Join(dir, ProfileFile), data, 0o600)
}

func (h *harness) reloadTokens() error {
	saved, err := readProfile(h.dir, h.sealer)
	if err != nil {
		return err
	}
	if saved.Harness != h.identity.Harness {
		return fmt.Errorf("%s now holds another device's profile; start again", h.dir)
	}
	h.tokens.Store(&saved.Tokens)
	return h.learn(saved.Succession)
}

func lockProfile(ctx context.Context, dir string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(dir, lockFile))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot lock the profile in %s: %w", dir, err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// ConfigDir returns the folder in which a user's profiles are kept by default.
func ConfigDir() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "parley"), err
}
