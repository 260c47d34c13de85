package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"parley/spec"
)

// patience is how long a wait goes unexplained.
const patience = 3 * time.Second

func getFile(s *session) error {
	file, err := s.awaitRelease(spec.ArtifactID(s.value("ARTIFACT")))
	if err != nil {
		return err
	}
	if file.Unscanned {
		s.tell("This file is unscanned: only the room's members can read it.")
	}
	if s.value("out") == "-" {
		if isTerminal(s.cmd.OutOrStdout()) {
			return Usagef("a file's bytes could control this terminal; send them to a pipe, or name a file with --out")
		}
		return s.client.Download(s.ctx, &file, s.out)
	}
	path, err := destination(s.value("out"), file.Name)
	if err == nil {
		err = s.save(&file, path)
	}
	if err != nil {
		return err
	}
	return s.report(&struct {
		*spec.File
		Path string `json:"path"`
	}{withoutKey(&file), path}, "Saved %s, %s", path, sizeOf(file.Attachment))
}

// withoutKey keeps a file's key out of what scripts log.
func withoutKey(file *spec.File) *spec.File {
	file.Key = ""
	return file
}

func (s *session) awaitRelease(id spec.ArtifactID) (spec.File, error) {
	wait, err := s.duration("timeout", 10*time.Minute)
	if err != nil {
		return spec.File{}, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, wait)
	defer cancel()
	started, last := time.Now(), spec.FileState("")
	file, err := s.client.AwaitFile(ctx, id, func(state spec.FileState) {
		if last = state; time.Since(started) > patience {
			s.tell("The file is %s. Waiting…", state)
		}
	})
	switch {
	case ctx.Err() != nil && last != "":
		return file, fmt.Errorf("the file is still %s after %s, and so not released; try again later", last, wait)
	case err == nil && file.State != spec.FileReleased:
		return file, spec.Errorf(spec.FileInQuarantine, "%s is held (%s): %s. See: parley file show %s", cmp.Or(file.Name, "the file"), file.Reason, file.Explanation, id)
	}
	return file, err
}

// destination lets a sender's name choose neither the folder nor a file to replace.
func destination(out, name string) (string, error) {
	if info, err := os.Stat(cmp.Or(out, ".")); err != nil && strings.HasSuffix(filepath.ToSlash(out), "/") {
		return "", err
	} else if err != nil || !info.IsDir() {
		return out, nil //nolint:nilerr // It names a new file.
	}
	// A hidden file is often one that some program runs, such as .envrc.
	if spec.CheckFileName(name) != nil || !filepath.IsLocal(name) || filepath.Base(name) != name || out == "" && strings.HasPrefix(name, ".") {
		return "", fmt.Errorf("%q is not a name to save under unasked; choose one with --out", name)
	}
	path := filepath.Join(out, name)
	if _, err := os.Lstat(path); err == nil {
		return "", fmt.Errorf("%s exists; name it with --out to replace it", path)
	}
	return path, nil
}

// save gives the file its name only once it is whole and authentic.
func (s *session) save(file *spec.File, path string) error {
	return s.saveWhole(path, func(w io.Writer) error {
		return s.client.Download(s.ctx, file, &countingWriter{Writer: w, total: cmp.Or(file.PlainSize, file.Size), show: s.progress(file.Name)})
	})
}

type countingWriter struct {
	io.Writer
	done, total int64
	show        func(done, total int64)
}

func (c *countingWriter) Write(data []byte) (int, error) {
	before := c.done
	if c.done += int64(len(data)); c.done == c.total || before/spec.FilePartBytes != c.done/spec.FilePartBytes {
		c.show(c.done, c.total)
	}
	return c.Writer.Write(data)
}
