package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// saveWhole finds that it can write before write starts anything, and never leaves half a file under the name.
func (s *session) saveWhole(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Usagef("%s is a folder; give --out the name of a file", path)
	} else if err == nil && !info.Mode().IsRegular() { // A pipe or /dev/null must not be replaced.
		sink, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(sink), sink.Close())
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".parley-partial-*")
	if err != nil {
		return fmt.Errorf("cannot write beside %s: %w", path, errors.Unwrap(err))
	}
	ctx, stop := s.interruptible() // So that the partial file is removed.
	s.ctx, ctx = ctx, s.ctx
	defer func() { stop(); s.ctx = ctx }()
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := write(partial); err != nil {
		return err
	}
	if err := cmp.Or(partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// saveText writes a document to --out.
func (s *session) saveText(text string) error {
	return s.saveWhole(s.value("out"), func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
