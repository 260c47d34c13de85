package objects

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// Folder is a store on a local disk. It is made when the first object is put.
type Folder string

// fanOut is how many of a name's characters choose its subfolder.
const fanOut = 2

func (f Folder) path(name string) string { return filepath.Join(string(f), name[:fanOut], name) }

// Put implements [Store]. A crash can leave part of an object, which nothing refers to yet.
func (f Folder) Put(_ context.Context, name string, data []byte) error {
	subfolder := filepath.Dir(f.path(name))
	if err := makeFolder(subfolder); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return syncFolder(subfolder)
}

// makeFolder is [os.MkdirAll], but what it makes survives a power cut.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" { // It has no such call, and journals names itself.
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Get implements [Store].
func (f Folder) Get(_ context.Context, name string, into []byte) error {
	file, err := os.Open(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return fill(into, file, info.Size())
}

// Read implements [Store].
func (f Folder) Read(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	return data, err
}

// Delete implements [Store].
func (f Folder) Delete(_ context.Context, name string) error {
	return unlessMissing(os.Remove(f.path(name)))
}

// Each implements [Store]. It passes over files that are not where an object would be.
func (f Folder) Each(_ context.Context, visit func(string, time.Time) error) error {
	return filepath.WalkDir(string(f), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || len(entry.Name()) < fanOut || path != f.path(entry.Name()) {
			return unlessMissing(err)
		}
		info, err := entry.Info()
		if err != nil {
			return unlessMissing(err)
		}
		return visit(entry.Name(), info.ModTime())
	})
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
