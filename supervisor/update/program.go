package update

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	stagingPrefix = ".parley-update-"
	trialTimeout  = time.Minute
)

// Program is a file that holds a release.
type Program struct {
	Path, Release string

	file fs.FileInfo
}

// Running returns this process's program. Call it at the start, before anything can have replaced that.
func Running(release string) (Program, error) {
	path, err := os.Executable()
	if err != nil {
		return Program{}, err
	}
	return ProgramAt(path, release)
}

// ProgramAt returns the program that a path leads to.
func ProgramAt(path, release string) (p Program, err error) {
	if p.Path, err = filepath.EvalSymlinks(path); err == nil {
		p.Release = release
		p.file, err = os.Stat(p.Path)
	}
	return p, err
}

// Replaced reports whether the path now holds another file.
func (p Program) Replaced() bool {
	now, err := os.Stat(p.Path)
	return err == nil && !now.ModTime().Equal(p.file.ModTime())
}

// replace has download write a release beside the program, tries it, and then puts it in its place.
func (p Program) replace(ctx context.Context, release string, download func(path string) error) error {
	folder := filepath.Dir(p.Path)
	sweep(folder)
	staging, err := os.MkdirTemp(folder, stagingPrefix)
	if err != nil {
		return fmt.Errorf("%s is out, but this user cannot replace %s; install it as you did this one: %w", release, p.Path, err)
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, filepath.Base(p.Path))
	if err := download(staged); err != nil {
		return err
	}
	if err := settle(staged, p.file.Mode()); err != nil {
		return err
	}
	if err := try(ctx, staged, release); err != nil {
		return err
	}
	if p.Replaced() { // Perhaps by a newer release still.
		return fmt.Errorf("something else replaced %s meanwhile", p.Path)
	}
	return swap(staged, p.Path)
}

// sweep removes what an interrupted update left. One that is under way fails, and changes nothing.
func sweep(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagingPrefix) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// settle flushes the file, so that a power cut after the swap leaves one whole program or the other.
func settle(path string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(mode.Perm()), file.Sync(), file.Close())
}

func try(ctx context.Context, path, release string) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return fmt.Errorf("the build of %s does not run on this machine: %w", release, err)
	} else if !slices.Contains(strings.Fields(string(output)), release) {
		return fmt.Errorf("the build that is signed as %s says %.100q", release, output)
	}
	return nil
}
