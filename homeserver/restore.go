package homeserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2/maybe"

	"parley/homeserver/backup"
	"parley/internal/keys"
	"parley/internal/ledger"
	"parley/internal/store"
	"parley/spec"
)

// Restored is what a restore has done.
type Restored struct {
	*backup.Checked
	Incarnation spec.Incarnation
	// LacksEnclaveKey means that the domain has restricted rooms, and that their key is not in its place.
	LacksEnclaveKey bool
}

// Restore makes a domain from a backup, in a database and a data folder that have none. It changes nothing
// until all of the backup is verified. KeysPath is the domain key or its folder, unless that is in place already.
func Restore(ctx context.Context, options Options, file io.ReadSeeker, keysPath string) (r Restored, err error) {
	if err := options.checkVacant(); err != nil {
		return r, err
	}
	checked, key, placed, err := options.checkBackup(ctx, file, keysPath)
	if r.Checked = checked; err != nil {
		return r, err
	}
	for name, data := range r.Files {
		placed[filepath.Join(options.DataDir, name)] = data
	}
	if err := placed.dropExisting(); err != nil {
		return r, err
	}
	if options.Database == "" {
		if err := os.MkdirAll(options.DataDir, 0o700); err != nil {
			return r, err
		}
	}
	db, err := options.openDatabase(ctx)
	if err != nil {
		return r, err
	}
	err = r.Load(ctx, db, migrations(db.Dialect()), func() (err error) {
		if err := key.Follow(ctx, db, time.Now()); err != nil {
			return err
		}
		if r.Incarnation, err = ledger.Reincarnate(ctx, db, key.Signer(spec.ReceiptKey), time.Now()); err != nil {
			return err
		}
		if err := placed.write(); err != nil {
			return err
		}
		_, absent := os.Stat(options.enclaveKeyPath())
		r.LacksEnclaveKey, err = store.One(ctx, db, store.Value[bool], `SELECT fingerprint <> '' AND $1 FROM known_enclave`, absent != nil)
		return err
	})
	if err = errors.Join(err, db.Close()); err != nil && options.Database == "" {
		err = errors.Join(err, os.Remove(options.sqlitePath()))
	}
	return r, err
}

func (o Options) checkVacant() error {
	entries, err := os.ReadDir(o.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name := entry.Name(); name == lockFile || name == filepath.Base(o.sqlitePath()) {
			return fmt.Errorf("%s has a domain's data already. A restore overwrites nothing, so give it a new --data folder", o.DataDir)
		}
	}
	return err
}

// placement is files that a restore is to write, by their paths.
type placement map[string][]byte

// bringKeys loads the domain key, and plans a copy of it. The enclave's key comes along from the
// same folder, as bytes, unless another host is to run the enclave and so it is not there.
func (o Options) bringKeys(path string) (*keys.Domain, placement, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, domainKeyFile)
	}
	key, err := keys.Load(path)
	if err != nil {
		return nil, nil, fmt.Errorf("a backup opens only with its domain key; give --keys the path that 'admin backup' printed, or a copy of it: %w", err)
	}
	placed := placement{}
	if placed[o.KeyPath()], err = os.ReadFile(path); err != nil {
		return nil, nil, err
	}
	enclaveKey, err := os.ReadFile(filepath.Join(filepath.Dir(path), enclaveKeyFile))
	if err == nil {
		placed[o.enclaveKeyPath()] = enclaveKey
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	return key, placed, nil
}

// dropExisting leaves out the files that are there already, and refuses any that differs.
func (p placement) dropExisting() error {
	for path, data := range p {
		switch existing, err := os.ReadFile(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Equal(existing, data):
			return fmt.Errorf("%s exists already, and a restore overwrites nothing; move it away", path)
		default:
			delete(p, path)
		}
	}
	return nil
}

func (p placement) write() error {
	for path, data := range p {
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), maybe.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// CheckBackup verifies all of a backup, and changes nothing.
func CheckBackup(ctx context.Context, options Options, file io.ReadSeeker, keysPath string) (*backup.Checked, error) {
	checked, _, _, err := options.checkBackup(ctx, file, keysPath)
	return checked, err
}

func (o Options) checkBackup(ctx context.Context, file io.ReadSeeker, keysPath string) (*backup.Checked, *keys.Domain, placement, error) {
	key, placed, err := o.bringKeys(cmp.Or(keysPath, o.KeyPath()))
	if err != nil {
		return nil, nil, nil, err
	}
	stores, err := o.objectStores(key)
	if err != nil {
		return nil, nil, nil, err
	}
	checked, err := backup.Check(ctx, file, key, migrations(store.SQLite), stores)
	if err == nil && o.Domain != "" && o.Domain != checked.Domain {
		err = fmt.Errorf("this is a backup of %s, and not of %s", checked.Domain, o.Domain)
	}
	return checked, key, placed, err
}
